"""Refusing a caller's value in words that help."""

import difflib
from collections.abc import Sequence

from sgcrypt.errors import InputError

_LARGEST = (1 << 32) - 1


def require_count(name: str, value: object, least: int = 0, most: int = _LARGEST) -> None:
    if type(value) is not int or not least <= value <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most}, not {value!r}")


def did_you_mean(name: str, known: Sequence[str]) -> str:
    """The end of a message about an unknown name."""
    near = difflib.get_close_matches(name.lower(), known, n=4)
    return f"; did you mean {', '.join(near)}?" if near else ""
