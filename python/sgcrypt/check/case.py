"""A case: one use of one transform, small enough to store and to read."""

import hashlib
from typing import Annotated, Literal

import msgspec
from msgspec.structs import force_setattr

from sgcrypt.abi import lib
from sgcrypt.client.layout import Buffer, Layout, Value
from sgcrypt.client.transform import KMALLOC, Context
from sgcrypt.errors import InputError

MAX_REQUESTS = 1024
MAX_PIECES = 1024

Size = Annotated[int, msgspec.Meta(ge=0, le=lib.SGCRYPT_MAX_LENGTH)]

PLAIN = Layout((Buffer("kmalloc", merge=True),))
"""One aligned entry."""
PAGES = Layout((Buffer("vmalloc"),))
"""The plainest list for more than kmalloc can give."""


class Forgery(Value, frozen=True):
    """One bit of this byte of the tag, text or associated data is not what was sealed."""

    part: Literal["tag", "text", "assoc"]
    byte: Size = 0


class Case(Value, frozen=True, repr_omit_defaults=True):
    operation: Literal["encrypt", "decrypt", "digest"]
    length: Size
    """Of the plaintext or the message."""
    key: str | None = None
    """In hex. None sets no key."""
    iv: str = ""
    assoc_length: Size = 0
    tag_size: Annotated[int, msgspec.Meta(ge=1, le=256)] | None = None
    """None is the largest."""
    forgery: Forgery | None = None
    src: Layout = PLAIN
    """For a hash, the layout of each piece."""
    dst: Layout = PLAIN
    in_place: Literal["no", "one list", "two lists"] = "no"
    iv_at: Buffer = KMALLOC
    """For a hash, where the digest goes."""
    key_at: Buffer = KMALLOC
    context: Context = "process"
    backlog: bool = True
    requests: Annotated[int, msgspec.Meta(ge=1, le=MAX_REQUESTS)] = 1
    """How many like this go to the one transform, each with data of its own."""
    schedule: Literal["together", "parallel", "serial"] = "together"
    """All in flight from one task, or from every CPU, or each once the last is complete."""
    pieces: Annotated[tuple[Size, ...], msgspec.Meta(max_length=MAX_PIECES)] = ()
    """The lengths of a hash's first updates. The rest of the message goes with `finish`."""
    finish: Literal["digest", "final", "finup"] = "digest"
    export: bool = False
    """Move the state to another request after `init` and after each update."""

    def __post_init__(self) -> None:
        for name in ("key", "iv"):
            if text := getattr(self, name):
                try:
                    clean = bytes.fromhex(text.strip().lower().removeprefix("0x")).hex()
                except ValueError:
                    raise InputError(f"`{name}` is not pairs of hex digits") from None
                force_setattr(self, name, clean)

    @property
    def key_size(self) -> int | None:
        return None if self.key is None else len(self.key) // 2

    @property
    def hash_pieces(self) -> list[int]:
        """The lengths of all the requests that carry a hash's message."""
        rest = self.length - sum(self.pieces)
        return [*self.pieces, rest] if rest or self.finish != "final" else list(self.pieces)


_pool = b""


def pattern(start: int, length: int) -> bytes:
    """Part of the one endless stream that all data is taken from. Case files depend on it."""
    global _pool
    if start + length > len(_pool):
        size = start + length
        _pool = hashlib.shake_128(b"sgcrypt").digest(size + min(3 * size, 1 << 20))
    return _pool[start : start + length]
