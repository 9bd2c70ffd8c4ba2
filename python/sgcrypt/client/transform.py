"""What ciphers, AEADs and hashes share: an algorithm and a key in the kernel."""

import errno
from dataclasses import dataclass, field
from typing import Literal

from sgcrypt.abi import Bytes, lib
from sgcrypt.client import registry
from sgcrypt.client.batch import CommandError
from sgcrypt.client.device import Device, Handle
from sgcrypt.client.layout import Buffer, Layout
from sgcrypt.client.stage import Entry, Stage
from sgcrypt.errors import InputError, UnknownAlgorithmError

KMALLOC = Buffer("kmalloc")
VMALLOC = Buffer("vmalloc")

Context = Literal["process", "atomic", "softirq"]
CONTEXT_FLAGS = {
    "process": 0,
    "atomic": lib.SGCRYPT_RUN_NO_SLEEP,
    "softirq": lib.SGCRYPT_RUN_SOFTIRQ,
}


@dataclass(frozen=True)
class Result:
    """The output, the IV as the driver left it, and the lists that the driver was given."""

    data: bytes = field(repr=False)
    iv: bytes
    src_entries: list[Entry] = field(repr=False)
    dst_entries: list[Entry] = field(repr=False)


def as_bytes(name: str, value: object) -> memoryview:
    try:
        view = memoryview(value)  # type: ignore[arg-type]
    except TypeError:
        raise InputError(f"{name} must be bytes, not {type(value).__name__}") from None
    return view.cast("B") if view.c_contiguous and view.nbytes else memoryview(bytes(view))


def context_flags(context: Context) -> int:
    if context not in CONTEXT_FLAGS:
        raise InputError(f"unknown context {context!r}: there is {', '.join(CONTEXT_FLAGS)}")
    return int(CONTEXT_FLAGS[context])


def single(buffer: Buffer) -> Layout:
    """The layout of a key, an IV or a digest, which a driver reaches through one pointer."""
    if not isinstance(buffer, Buffer) or buffer.entry:
        raise InputError("a key, an IV or a digest takes one Buffer, without entry")
    return Layout((buffer,))


def require_size(size: int) -> None:
    if size > lib.SGCRYPT_MAX_LENGTH:
        raise InputError(f"a request of {size} bytes is over the limit, {lib.SGCRYPT_MAX_LENGTH}")


class Transform:
    """It is bound again when needed, so it outlives a restore of its kernel."""

    kind: str

    def __init__(
        self,
        device: Device,
        name: str,
        key: Bytes | None,
        key_at: Buffer,
        tag_size: int | None = None,
    ) -> None:
        self._device, self._name, self._key_at = device, name, single(key_at)
        self._key = None if key is None else bytes(as_bytes("key", key))
        self._tag_size = tag_size
        self._handle: Handle | None = None
        self.handle()

    @property
    def driver(self) -> str:
        return self.algorithm.driver

    def handle(self) -> int:
        """The transform's number in the kernel."""
        with self._device.lock:
            if not self._handle or not self._device.holds(self._handle):
                handle = self._device.new_handle()
                try:
                    self.algorithm = self._device.bind(self.kind, self._name, handle)
                except UnknownAlgorithmError:
                    raise registry.unknown(self._device.link, self._name, self.kind) from None
                self._configure(handle.number)
                self._handle = handle
            return self._handle.number

    def close(self) -> None:
        """Free the transform now, so that its driver's module can be unloaded."""
        self._handle = None
        self._device.collect()

    def _configure(self, handle: int) -> None:
        algorithm, stage = self.algorithm, Stage(self._device.machine)
        if self._key is not None:
            stage.set_key(handle, self._key, self._key_at)
        elif algorithm.needs_key:
            raise InputError(f"{algorithm.name} needs a key")
        if self._tag_size is not None:
            stage.add("set_tag", handle, self._tag_size)
        try:
            self._device.execute(stage)
        except CommandError as error:
            if error.errno == errno.ENOMEM or error.command not in ("set_key", "set_tag"):
                raise
            raise InputError(f"{algorithm.name} ({self.driver}) {self._refusal(error)}") from None

    def _refusal(self, error: CommandError) -> str:
        least, most = self.algorithm.min_key_size, self.algorithm.max_key_size
        if error.command == "set_tag":
            return (
                f"refuses a tag of {self._tag_size} bytes; its largest is {self.algorithm.tag_size}"
            )
        if error.errno == errno.ENOSYS:
            return "takes no key"
        sizes = (
            f"; its keys have {least}{f' to {most}' if most > least else ''} bytes" if most else ""
        )
        return f"refuses this key of {len(self._key or b'')} bytes{sizes}"
