"""Which drivers a run checks."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sgcrypt import references
from sgcrypt.check import contract
from sgcrypt.check.oracle import generic_driver, leaves
from sgcrypt.client import registry
from sgcrypt.client.device import Algorithm
from sgcrypt.client.kernel import Kernel
from sgcrypt.client.registry import Driver
from sgcrypt.errors import DeviceError, InputError, UnknownAlgorithmError
from sgcrypt.transport.devices import DEVICES

_KINDS = ("skcipher", "aead", "hash")

_INSTANCES = (
    *registry.COMMON,
    *("rfc3686(ctr(aes))", "essiv(cbc(aes),sha256)", "lrw(aes)", "hctr2(aes)", "pcbc(aes)"),
    *("adiantum(xchacha12,aes)", "cfb(aes)", "ofb(aes)", "cbc(sm4)", "ctr(sm4)", "cbc(camellia)"),
    *("cbc(des3_ede)", "gcm(aes)", "ccm(aes)", "rfc4106(gcm(aes))", "rfc4309(ccm(aes))"),
    *("rfc4543(gcm(aes))", "rfc7539(chacha20,poly1305)", "rfc7539esp(chacha20,poly1305)"),
    *("authenc(hmac(sha256),cbc(aes))", "essiv(authenc(hmac(sha256),cbc(aes)),sha256)"),
    *("hmac(sha1)", "hmac(sha256)", "hmac(sha512)", "cmac(aes)", "xcbc(aes)"),
    *("cryptd(cbc(aes))", "cryptd(gcm(aes))", "cryptd(sha256)"),
)
"""A template has no driver until it is asked for, so `--all` asks for each of these."""

_NOT_ALGORITHMS = re.compile(
    r"tcrypt|.*(test|kunit|rng|drbg).*|af_alg|(algif|async)_.*|xor|crypto_user"
)
"""Other modules in the kernel's crypto folder. Its tests and entropy source can take minutes."""


class Task(NamedTuple):
    """A driver to check. With a `reason`, one to list as unchecked."""

    kind: str
    algorithm: str
    driver: str
    required: bool
    reason: str = ""


def _task(driver: Driver, required: bool) -> Task:
    reason = contract.uncheckable(driver.algorithm) or ""
    if driver.internal:
        reason = "it is internal: only its wrapper can be used"
    elif not driver.kind:
        reason = f"it is of type {driver.type}, not a cipher on lists, an AEAD or a hash"
    return Task(driver.kind or driver.type, driver.algorithm, driver.name, required, reason)


def _bind(kernel: Kernel, name: str) -> Algorithm | None:
    for kind in _KINDS:
        with contextlib.suppress(UnknownAlgorithmError, DeviceError):
            return kernel.device.bind(kind, name)
    return None


def _instantiate(kernel: Kernel, name: str) -> Task | None:
    """Make the best driver of an algorithm, and the generic one. Gives the best.

    The kernel may not list it for long, or at all: a new driver unregisters every instance that is
    built on one which it outranks.
    """
    found = _bind(kernel, name)
    if not found:
        return None
    if found.name == name:
        generic_driver(kernel, found.kind, name)
    return Task(found.kind, found.name, found.driver, False)


def _functions(kernel: Kernel) -> list[Task]:
    tasks = []
    for module in kernel.modules.values():
        for name in module.info.get("sgcrypt_function", []):
            try:
                tasks.append(
                    Task("function", kernel.device.bind("function", name).name, name, True)
                )
            except UnknownAlgorithmError:
                raise InputError(
                    f"{name} is offered as a cipher that the kernel does not have"
                ) from None
    return tasks


def _named(kernel: Kernel, name: str) -> list[Task]:
    if functions := [it for it in _functions(kernel) if name in (it.driver, it.algorithm)]:
        return functions
    best = None
    if not any(it.name == name != it.algorithm for it in kernel.drivers()):
        stems = (stem for leaf in leaves(name) for stem in (leaf, *leaf.split("-")[:3]))
        kernel.modprobe(*(f"crypto-{it}" for it in dict.fromkeys((name, *stems))))
        best = _instantiate(kernel, name)
    listed = kernel.drivers()
    tasks = [_task(it, True) for it in listed if it.name == name != it.algorithm] or [
        _task(it, False) for it in listed if it.algorithm == name
    ]
    if best and all(task.driver != best.driver for task in tasks):
        tasks.append(best)
    if not tasks:
        raise registry.unknown(kernel.device.link, name, also=references.TABLE)
    usable = [task._replace(required=True) for task in tasks if not task.reason]
    return (
        usable + [task for task in tasks if task.reason]
        if usable
        else [tasks[0]._replace(required=True)]
    )


def _listed(kernel: Kernel) -> list[Task]:
    return [_task(driver, False) for driver in kernel.drivers() if driver.kind]


def _everything(kernel: Kernel) -> Iterator[Task]:
    """With repeats."""
    with contextlib.suppress(InputError):  # Prebuilt files alone say nothing of a board's modules.
        target = kernel.device.link.target
        # Before 6.10, POWER's own drivers are among those for devices.
        folders = "crypto", f"arch/{target.arch.kbuild}/crypto", "drivers/crypto/vmx"
        names = target.modules_under(*folders)
        kernel.modprobe(*(name for name in names if not _NOT_ALGORITHMS.fullmatch(name)))
    yield from _listed(kernel)
    for name in _INSTANCES:
        best = _instantiate(kernel, name)
        yield from _listed(kernel)  # A name that does not bind may still have made an instance.
        if best:
            yield best
    yield from _functions(kernel)


def _added(kernel: Kernel, devices: Sequence[str], before: Iterable[Driver]) -> list[Task]:
    owners = {*kernel.modules, *(DEVICES[device].module for device in devices)}
    old = {driver.name for driver in before}

    def is_added(driver: Driver) -> bool:
        # A driver that forgot its cra_module passes for part of the kernel.
        unowned = driver.module == "kernel" and driver.name not in old and "(" not in driver.name
        return driver.module in owners or unowned

    tasks = [_task(it, False) for it in kernel.drivers() if is_added(it)] + _functions(kernel)
    if not tasks:
        raise InputError(
            f"{', '.join(sorted(owners))} registered no driver and offers no function; "
            "to check a template, name an instance of it"
        )
    return [task._replace(required=not task.reason) for task in tasks]


def _standard(kernel: Kernel) -> Iterator[Task]:
    for name in registry.COMMON:
        found = _bind(kernel, name)
        yield Task(
            "skcipher",
            name,
            found.driver if found else name,
            False,
            "" if found else "the kernel lacks it",
        )


def select(
    kernel: Kernel,
    names: Sequence[str],
    everything: bool = False,
    devices: Sequence[str] = (),
    before: Iterable[Driver] | None = None,
) -> list[Task]:
    """`before` are the drivers from before the kernel's modules were loaded."""
    tasks = [task for name in names for task in _named(kernel, "".join(name.split()))]
    if everything:
        tasks += _everything(kernel)
    elif not names and (kernel.modules or devices):
        tasks += _added(kernel, devices, kernel.drivers() if before is None else before)
    elif not names:
        tasks += _standard(kernel)
    unique: dict[str, Task] = {}
    for task in tasks:
        unique.setdefault(task.driver, task)
    return list(unique.values())
