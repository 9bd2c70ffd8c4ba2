"""Finding out what a driver takes, and what its algorithm does not define."""

import contextlib
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from sgcrypt.abi import lib
from sgcrypt.check.cases.case import Case, history
from sgcrypt.check.kinds.subject import Changes, key_for_kernel
from sgcrypt.check.outcome import Outcome
from sgcrypt.check.run.runner import Runner
from sgcrypt.client.batch import CommandError
from sgcrypt.client.layout import Layout
from sgcrypt.client.stage import Stage
from sgcrypt.client.transform import KMALLOC
from sgcrypt.errors import DeviceError, Error, UnknownAlgorithmError

_USUAL_KEYS = (16, 32, 24, 64)
_ANY_KEYS = (*range(1, 73), 0, 127, 128, 129, 144, 145, 255, 256, 257, 1023, 1088, 4097)
_MOST_FAILURES = 2
"""Past these, further sizes would only repeat them, at a restore each."""
_REPEATS = 5


def _ranges(sizes: Iterable[int]) -> str:
    """Such as "1 to 3, 5, 6"."""
    texts = []
    for _, group in itertools.groupby(enumerate(sorted(sizes)), lambda pair: pair[1] - pair[0]):
        run = [str(size) for _, size in group]
        texts += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else run
    return ", ".join(texts)


class Probe:
    """Fills in a runner's subject. A driver may refuse any key size and any tag size."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._subject, self._device = runner, runner.subject, runner.kernel.device
        self.outcomes: dict[Case, Outcome] = {}
        """Of the cases that were not refused. Each fault in them has to be accounted for."""
        self.not_covered: list[str] = []
        self.is_keyed = False

    def _takes(self, **changes: Any) -> bool:
        """A size whose case fails counts as taken, so that the failure is looked into."""
        failures = sum(bool(outcome.faults) for outcome in self.outcomes.values())
        if failures >= _MOST_FAILURES or not self._runner.can_restore:
            return bool(self._subject.reference.key_sizes) or changes.get("key") in self._usual
        case = history(self._subject.step(length=self._subject.legal_length(64), **changes))
        outcome = self._runner.run(case)
        others = tuple(fault for fault in outcome.faults if fault.sort != "set-up")
        is_refused = outcome.undefined or others != outcome.faults
        if others or not is_refused:
            self.outcomes[case] = Outcome(others, log=outcome.log) if is_refused else outcome
        return not is_refused

    @property
    def _usual(self) -> list[str | None]:
        return [self._subject.key(size) for size in _USUAL_KEYS]

    def _key_candidates(self) -> Sequence[int | None]:
        algorithm, known = self._subject.algorithm, self._subject.reference.key_sizes
        if algorithm.max_key_size or algorithm.kind in ("skcipher", "function"):
            span = range(algorithm.min_key_size, algorithm.max_key_size + 1)
            sizes = [size for size in known or dict.fromkeys((*_USUAL_KEYS, *span)) if size in span]
            return sizes if algorithm.max_key_size or algorithm.kind == "skcipher" else [None]
        optional = [] if algorithm.needs_key else [None]
        return [*optional, *(dict.fromkeys((*_USUAL_KEYS, *_ANY_KEYS)) if known is None else known)]

    def _note(self, what: str, missing: Sequence[int]) -> None:
        if missing and "illegal" in self._subject.fields:
            sizes = _ranges(missing)
            self.not_covered.append(
                f"{what} of {sizes} bytes, which the driver or the reference refuses"
            )

    def sizes(
        self, keys: Sequence[int | None] | None = None, tags: Iterable[int] | None = None
    ) -> None:
        """Which of these, or of all that might be, the driver takes."""
        subject = self._subject
        with contextlib.suppress(UnknownAlgorithmError, DeviceError):
            subject.has_shash = "shash" in subject.fields and bool(
                self._device.bind("shash", subject.algorithm.driver)
            )
        candidates = self._key_candidates() if keys is None else keys
        taken = [size for size in candidates if self._takes(key=subject.key(size))]
        self._note(
            "keys", [size for size in subject.reference.key_sizes or () if size not in taken]
        )
        subject.key_sizes = taken or subject.key_sizes
        self.is_keyed = bool(taken)
        if taken and "tag_size" in subject.fields and self._runner.can_restore:
            self._runner.make_ready()
            sizes = list(range(1, subject.algorithm.tag_size + 1) if tags is None else tags)
            if self._runner.generic:  # What that refuses is tried as illegal input.
                sizes = [size for size in sizes if not self._generic_refuses({"tag_size": size})]
            subject.tag_sizes = [size for size in sizes if self._takes(tag_size=size)]
            self._note("tags", [size for size in sizes if size not in subject.tag_sizes])

    def pace(self) -> None:
        """Repeat a case that passed. A kernel's first request is slow, and deadlines that went by
        it alone would allow a crowd many minutes."""
        if not self.outcomes or not all(outcome.passed for outcome in self.outcomes.values()):
            return
        case = next(iter(self.outcomes))
        for _ in range(_REPEATS):
            if (outcome := self._runner.run(case)).faults:
                self.outcomes[case] = outcome
                return

    def _generic_refuses(self, changes: Changes) -> bool:
        subject, stage = self._subject, Stage(self._device.machine)
        assert self._runner.generic
        stage.bind(transform := stage.handle(), subject.type, self._runner.generic)
        if "tag_size" in changes:
            stage.add("set_tag", transform, changes["tag_size"])
        else:
            key = key_for_kernel(
                subject.algorithm.name, subject.machine, bytes.fromhex(changes["key"])
            )
            flags = lib.SGCRYPT_SET_FORBID_WEAK if changes.get("forbid_weak") else 0
            stage.set_key(transform, key, Layout((KMALLOC,)), flags)
        try:
            self._device.execute(stage)
        except CommandError as error:
            return error.command in ("set_key", "set_tag")
        return False

    def illegal_input(self) -> None:
        """Ask the kernel's generic driver, as testmgr does."""
        subject, sizes = self._subject, [size for size in self._subject.key_sizes[:4] if size]
        if "illegal" not in subject.fields or not (sizes or subject.tag_sizes):
            return
        if not self._runner.generic:
            self.not_covered.append(
                "illegal keys and tag sizes, as the kernel has no generic driver to ask"
            )
            return
        near = {size + step for size in sizes for step in (-8, -4, -1, 1, 2, 4, 8)} | {0}
        odd = sorted(near - {*(subject.reference.key_sizes or ())}, key=lambda size: size % 2 == 0)
        steps: list[Changes] = [{"key": subject.key(size)} for size in odd if size >= 0 and sizes]
        steps += [{"key": bytes(size).hex(), "forbid_weak": True} for size in sizes]
        steps = [step | {"illegal": "key"} for step in steps]
        tags = range(1, subject.algorithm.tag_size + 2) if "tag_size" in subject.fields else ()
        steps += [{"tag_size": size, "illegal": "tag"} for size in tags]
        subject.illegal = list(filter(self._generic_refuses, steps))

    def power(self) -> None:
        """Only the kernel's own software is sure to have no device that powers down."""
        kernel, algorithm = self._runner.kernel, self._subject.algorithm
        owners = {driver.module for driver in kernel.drivers() if driver.name == algorithm.driver}
        software = set() if algorithm.asynchronous and "(" not in algorithm.driver else {"kernel"}
        with contextlib.suppress(Error):  # A real machine may have no headers, and a board no tree.
            target = self._device.link.target
            software |= set(target.modules_under("crypto", f"arch/{target.arch.kbuild}/crypto"))
        self._subject.may_power_down = not owners <= software - set(kernel.modules)

    def run(self) -> None:
        self.sizes()
        if self.is_keyed and self._runner.can_restore:
            self._runner.make_ready()
            self.illegal_input()
            self.power()
