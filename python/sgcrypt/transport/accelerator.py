"""Whether KVM has been seen to work here.

/dev/kvm can exist and still wedge a guest, so it counts only after a guest has booted on it.
"""

import os
from pathlib import Path

from sgcrypt import cache, tools
from sgcrypt.errors import InputError
from sgcrypt.kernels import Target

TRIAL_SECONDS = 8.0


def identity(target: Target) -> str:
    """What changes with the QEMU binary, this machine's kernel or its processor."""
    binary = Path(tools.require(target.arch.qemu)).stat()
    with Path("/proc/cpuinfo").open(encoding="utf-8") as lines:
        first = lines.read(8192).partition("\n\n")[0].splitlines()
    cpu = [line for line in first if line.startswith(("model name", "flags", "Features", "CPU "))]
    return cache.digest(f"{binary.st_size} {binary.st_mtime_ns} {os.uname().release}", *cpu)


def _answer(target: Target) -> Path:
    return cache.root() / "accelerators" / identity(target)


def known(target: Target) -> str | None:
    """ "kvm" or "tcg", or None while KVM is there but has not been tried."""
    if chosen := os.environ.get("SGCRYPT_ACCEL"):
        if chosen not in ("kvm", "tcg"):
            raise InputError(f"SGCRYPT_ACCEL is {chosen!r}: it takes kvm or tcg")
        return chosen
    if not target.arch.native or not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return "tcg"
    return next((name for name in ("kvm", "tcg") if (_answer(target) / name).exists()), None)


def remember(target: Target, name: str) -> None:
    cache.entry("accelerators", identity(target), lambda folder: (folder / name).touch())
