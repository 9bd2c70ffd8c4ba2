"""The names of stock kernels, and which of Debian's kernels each one means."""

import difflib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from sgcrypt.errors import InputError
from sgcrypt.kernels.arch import ARCHES, Arch

DEFAULT = "6.12"
HOST = "host"
NAMES = (
    "6.1",
    "6.12",
    "7.3",
    "6.1-arm64",
    "6.12-arm64-16k",
    "6.1-ppc64el",
    "6.1-s390x",
    "6.1-armhf",
    "6.12-debug",
)


@dataclass(frozen=True)
class Flavour:
    name: str
    debian: str
    """How Debian's releases of it end."""
    arch: Arch
    page_size: int = 4096


DEBUG = Flavour("debug", "debug", ARCHES["amd64"])
_FLAVOURS = (
    Flavour("amd64", "amd64", ARCHES["amd64"]),
    Flavour("arm64", "arm64", ARCHES["arm64"]),
    Flavour("arm64-16k", "arm64-16k", ARCHES["arm64"], 16384),
    Flavour("armhf", "armmp-lpae", ARCHES["armhf"]),
    Flavour("ppc64el", "powerpc64le", ARCHES["ppc64el"], 65536),
    Flavour("s390x", "s390x", ARCHES["s390x"]),
    DEBUG,
)
_BY_NAME = {name: flavour for flavour in _FLAVOURS for name in (flavour.name, flavour.debian)}

_SPEC = re.compile(
    r"(?P<series>6\.1|6\.12|7\.3)"
    r"(?P<pin>\.\d+(?:-\d+|\+deb\d+[.+\d]*)?)?"
    rf"(?:-(?P<flavour>{'|'.join(_BY_NAME)}))?",
    re.ASCII,
)


@dataclass(frozen=True)
class Wanted:
    """A stock kernel, as far as its name tells."""

    series: str
    pin: str
    """An upstream version, a release without its flavour, or "" for the newest."""
    flavour: Flavour

    @property
    def key(self) -> str:
        return f"{self.pin or self.series}-{self.flavour.name}"

    @property
    def suite(self) -> str:
        newer = self.series == "7.3" or self.flavour.name == "arm64-16k" or "+deb13" in self.pin
        return "trixie" if newer else "bookworm"

    def accepts(self, release: str, version: str) -> bool:
        """Whether this means the kernel with that `uname -r` and upstream version."""
        stem = release.removesuffix(f"-{self.flavour.debian}")
        in_series = f"{version}.".startswith(f"{self.series}.")
        return stem != release and in_series and self.pin in ("", version, stem)


def is_stock(spec: str) -> bool:
    return bool(_SPEC.fullmatch(spec))


def parse(spec: str | Path) -> Wanted | None:
    """The stock kernel that a spec names, or None for the host or a path."""
    if isinstance(spec, Path) or spec == HOST:
        return None
    if match := _SPEC.fullmatch(spec):
        series, pin = match["series"], match["pin"]
        wanted = Wanted(series, series + pin if pin else "", _BY_NAME[match["flavour"] or "amd64"])
        if _exists(wanted):
            return wanted
    if os.sep in spec or (spec and Path(spec).is_dir()):
        return None
    near = difflib.get_close_matches(spec, [*NAMES, HOST])
    hint = f" Did you mean {' or '.join(near)}?" if near else ""
    raise InputError(
        f"unknown kernel {spec!r}.{hint} Give one of {', '.join(NAMES)}, an exact version of one, "
        f"{HOST}, or the path of a built tree."
    )


def _exists(wanted: Wanted) -> bool:
    if wanted.flavour == DEBUG:
        return wanted.series == "6.12"
    return (wanted.series, wanted.flavour.name) != ("6.1", "arm64-16k")
