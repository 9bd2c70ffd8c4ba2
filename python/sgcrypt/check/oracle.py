"""The reference for an algorithm that no library has: the kernel's generic driver."""

import contextlib
import functools
import re
from typing import Any

from sgcrypt.check.case import PAGES, PLAIN
from sgcrypt.check.contract import Rules
from sgcrypt.client.cipher import Aead, Skcipher
from sgcrypt.client.device import Algorithm
from sgcrypt.client.hash import Hash
from sgcrypt.client.kernel import Kernel
from sgcrypt.client.transform import KMALLOC
from sgcrypt.errors import DeviceError, Error, InputError, UnknownAlgorithmError

_LEAF = re.compile(r"[\w-]+(?![\w(-])")
_GENERIC = ("-generic", "-lib")
_REMEMBERED = 1 << 17


class OracleRefusesError(Error):
    """The generic driver does not take this input, so nothing says what is right."""


def leaves(name: str) -> list[str]:
    """The names in "gcm_base(ctr(aes),ghash)" that are not templates."""
    return _LEAF.findall(name)


def generic_driver(kernel: Kernel, kind: str, algorithm: str) -> str | None:
    """Make the driver that has a generic one for each of its parts, if the kernel can."""
    kernel.modprobe(*(f"crypto-{leaf}-generic" for leaf in leaves(algorithm)))
    parts = {it.algorithm: it.name for it in kernel.drivers() if it.name.endswith(_GENERIC)}
    # The instance may take another name than this, so it is looked up afterwards.
    with contextlib.suppress(UnknownAlgorithmError, DeviceError):
        kernel.device.bind(kind, _LEAF.sub(lambda leaf: parts.get(leaf[0], leaf[0]), algorithm))
    found = [
        it
        for it in kernel.drivers()
        if (it.algorithm, it.kind) == (algorithm, kind)
        and any(leaf.endswith(_GENERIC) for leaf in leaves(it.name))
    ]
    return min(found, key=lambda it: it.priority).name if found else None


class Oracle:
    """Computes what `Reference.function` does, on the plainest layout."""

    def __init__(self, kernel: Kernel, algorithm: Algorithm) -> None:
        self._device, self._rules = kernel.device, Rules(algorithm, kernel.device.machine)
        self._kind = "skcipher" if algorithm.kind == "function" else algorithm.kind
        own = algorithm.name if algorithm.kind == "function" else algorithm.driver
        self.driver = generic_driver(kernel, self._kind, algorithm.name) or own
        self._remembered = functools.lru_cache(256)(self._compute)
        self._transform = functools.lru_cache(4)(self._bind)

    def _bind(self, key: bytes | None, tag_size: int | None) -> Any:
        key = key and self._rules.key_for_kernel(key)
        kind = {"skcipher": Skcipher, "aead": Aead, "hash": Hash}[self._kind]
        return kind(self._device, self.driver, key, KMALLOC, tag_size)

    def _compute(self, key: bytes | None, *rest: Any) -> bytes:
        size = sum(len(it) for it in rest if isinstance(it, bytes))
        layout = PLAIN if size < self._device.machine.kmalloc_max // 2 else PAGES
        if self._kind == "hash":
            return bytes(self._transform(key, None).digest(rest[0], src=layout).data)
        where = {"iv": rest[0], "src": layout, "dst": layout}
        if self._kind == "skcipher":
            return bytes(self._transform(key, None).encrypt(rest[1], **where).data)
        return bytes(self._transform(key, rest[3]).encrypt(rest[2], assoc=rest[1], **where).data)

    def __call__(self, *arguments: Any) -> bytes:
        size = sum(len(it) for it in arguments if isinstance(it, bytes))
        try:
            return (self._remembered if size < _REMEMBERED else self._compute)(*arguments)
        except (InputError, DeviceError) as error:
            raise OracleRefusesError(str(error)) from None
