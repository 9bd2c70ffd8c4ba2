"""`sgcrypt kernels` and `sgcrypt doctor`."""

import os
from typing import Annotated

import typer

from sgcrypt.cli import options as o


def kernels(
    clear: Annotated[bool, o.option("--clear", None, "Empty the cache.")] = False,
) -> None:
    """List the stock kernels, and those that are cached."""
    from sgcrypt import cache
    from sgcrypt.cli import display
    from sgcrypt.kernels import offered
    from sgcrypt.sizes import format_size

    if clear:
        cache.clear()
    rows = display.table("Name", "Architecture", "Page", "Cached", "On disk", right=["On disk"])
    for it in offered():
        size = f"{it.size >> 20:,} MiB" if it.release else ""
        rows.add_row(it.name, it.arch.name, format_size(it.page_size), it.release or "no", size)
    display.console().print(rows)
    print(f"Cache: {cache.root()}")


def doctor(
    specs: Annotated[
        list[str] | None,
        o.option("--kernel", "SPEC", "What is needed for this kernel. Repeatable."),
    ] = None,
) -> None:
    """Say what is missing, and how to install it.

    Exits with 2 if the kernels named, or else the default one, cannot be used.
    """
    from sgcrypt import cache
    from sgcrypt.kernels import DEFAULT, missing_tools, offered
    from sgcrypt.transport.local import DEVICE

    lacking = {spec: missing_tools(spec) for spec in specs or [it.name for it in offered()]}
    for spec, missing in lacking.items():
        programs = ", ".join(program for program, _ in missing)
        packages = " ".join(dict.fromkeys(package for _, package in missing))
        print(
            f"{spec}: lacks {programs}; run: apt install {packages}"
            if missing
            else f"{spec}: ready"
        )
    usable = os.access("/dev/kvm", os.R_OK | os.W_OK)
    print(f"KVM: {'used if a trial boot proves it' if usable else 'absent, so QEMU emulates'}")
    loaded = os.access(DEVICE, os.R_OK | os.W_OK)
    print(f"--local: {'ready' if loaded else 'needs root, and `make && insmod sgcrypt.ko`'}")
    print(f"Cache: {cache.root()}")
    raise typer.Exit(2 if any(lacking[spec] for spec in specs or [DEFAULT]) else 0)
