"""What running a case can come to."""

from typing import Literal

import msgspec

Symptom = Literal[
    "wrong output", "wrong output IV", "wrong return code", "forgery accepted", "stray write",
    "source changed", "list changed", "request changed", "wrong completion", "wrong list",
    "kernel warning", "crash", "hang",
]  # fmt: skip
"""Case files hold these."""

FATAL = ("crash", "hang", "kernel warning")
"""After these the kernel is restored at once."""


class Passed(msgspec.Struct, frozen=True):
    entries: int
    """In the longest list."""


class Skipped(msgspec.Struct, frozen=True):
    """Nothing was learned, and the driver is not to blame."""

    reason: str


class Failed(msgspec.Struct, frozen=True):
    symptom: Symptom
    detail: str
    """What was expected, and what came."""
    side: str = ""
    """The list, "src" or "dst", that `byte` is in."""
    byte: int | None = None
    got: bytes = b""
    """What came, from `byte` on."""
    trace: str = ""
    cause: str = ""
    """What tells this fault from others by itself, such as the line of a warning."""


Outcome = Passed | Skipped | Failed

REFUSED_KEY = Skipped("the driver refuses the key")
REFUSED_TAG = Skipped("the driver refuses the tag size")
NO_MEMORY = Skipped("the kernel lacked the memory")
NO_ROOM = Skipped("the driver kept answering -ENOMEM or -ENOSPC")
