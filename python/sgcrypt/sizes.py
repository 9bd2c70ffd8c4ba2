"""Sizes and numbers, as people type and read them."""

import re
from fractions import Fraction

from sgcrypt.errors import InputError

_SIZE = re.compile(
    r"\+?(?:0x(?P<hex>[0-9a-f]+)|(?P<decimal>\d+(?:_\d+)*(?:\.\d+)?|\d{1,3}(?:,\d{3})+))"
    r"\s*(?:(?P<unit>[kmg])i?)?(?:b|bytes?)?",
    re.IGNORECASE,
)
_SHIFTS = {"k": 10, "m": 20, "g": 30}


def parse_size(text: str) -> int:
    """4096, 4k, 4 MiB, 1.5M or 0x1000. Units are powers of 1024, as on a kernel's command line."""
    match = _SIZE.fullmatch(text.strip()) if len(text) < 64 else None
    if not match:
        raise InputError(f"{text!r} is not a size: write it as 4096, 4k, 4 MiB or 0x1000")
    number, unit = match["decimal"], (match["unit"] or "").lower()
    if number and (re.fullmatch(r"\d+\.\d{3}", number) or (unit and "," in number)):
        raise InputError(f"{text!r} is ambiguous: write it without the separator")
    size = Fraction(number.replace(",", "").replace("_", "") if number else int(match["hex"], 16))
    size *= 1 << _SHIFTS.get(unit, 0)
    if size.denominator != 1:
        raise InputError(f"{text!r} is not a whole number of bytes")
    return int(size)


def format_size(size: int) -> str:
    """In the largest unit that divides it."""
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if size and not size % (1 << shift):
            return f"{size >> shift:,} {unit}"
    return count(size, "byte")


def count(number: int, noun: str) -> str:
    """Such as "1 entry" or "4,096 entries"."""
    plural = noun[:-1] + "ies" if noun.endswith("ry") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"
