"""The device's and the relay's interfaces, as cffi reads them from their C headers.

cffi would store fields in the host's byte order, so its view of each structure is turned into a
little-endian `struct.Struct`.
"""

import re
import struct
from collections import namedtuple
from typing import Any

import cffi

from sgcrypt import sources

Bytes = bytes | bytearray | memoryview

_TYPES = "typedef uint16_t __le16; typedef uint32_t __le32; typedef uint64_t __le64;"
_CODES = {2: "H", 4: "I", 8: "Q"}

ffi = cffi.FFI()
ffi.cdef(_TYPES + "int ioctl(int fd, unsigned long request, void *argument);")
for _header in (sources.KMOD / "uapi/sgcrypt.h", sources.ROOT / "relay.h"):
    # cffi takes constants, but not include guards or includes.
    ffi.cdef(
        re.sub(r"(?m)^#(ifndef.*|endif|include.*|define \w+)$", "", _header.read_text("utf-8"))
    )

lib: Any = ffi.dlopen(None)
"""The headers' constants, and `ioctl`."""


def _codes(ctype: Any) -> str:
    sizes = ((field.type.kind, ffi.sizeof(field.type)) for _, field in ctype.fields)
    return "".join(f"{size}s" if kind == "array" else _CODES[size] for kind, size in sizes)


class Record:
    """A C structure: `pack` takes its fields in order, `unpack` gives them by name."""

    def __init__(self, name: str) -> None:
        ctype: Any = ffi.typeof(f"struct {name}")
        self.format = struct.Struct("<" + _codes(ctype))
        self.size = self.format.size
        self.pack = self.format.pack
        self._fields: Any = namedtuple(name, [field for field, _ in ctype.fields])  # type: ignore[misc]

    def unpack(self, data: Bytes, offset: int = 0) -> Any:
        return self._fields._make(self.format.unpack_from(data, offset))


BATCH = Record("sgcrypt_batch")
KERNEL_INFO = Record("sgcrypt_kernel_info")
TRANSFORM_INFO = Record("sgcrypt_transform_info")
SEGMENT = Record("sgcrypt_segment")
ENTRY = Record("sgcrypt_entry")
LIST_INFO = Record("sgcrypt_list_info")
STATUS = Record("sgcrypt_status")
RELAY_CALL = Record("relay_call")
RELAY_REPLY = Record("relay_reply")
COMMAND_SIZE = ffi.sizeof("struct sgcrypt_command")


def _commands() -> dict[str, tuple[int, struct.Struct]]:
    command: Any = ffi.typeof("struct sgcrypt_command")
    head, found = "<", {}
    for name, field in command.fields:
        if field.type.kind != "struct":
            head += _CODES[ffi.sizeof(field.type)]
            continue
        codes = head + _codes(field.type)
        padded = struct.Struct(f"{codes}{COMMAND_SIZE - struct.calcsize(codes)}x")
        found[name] = getattr(lib, f"SGCRYPT_OP_{name.upper()}"), padded
    return found


COMMANDS = _commands()
"""For each command: its op, and a format that packs op, flags, handle and arguments."""


def constant(group: str, name: str) -> int:
    """`SGCRYPT_<group>_<name>`."""
    return int(getattr(lib, f"SGCRYPT_{group}_{name.upper()}"))


def text(field: bytes) -> str:
    """A C string."""
    return field.partition(b"\0")[0].decode(errors="replace")
