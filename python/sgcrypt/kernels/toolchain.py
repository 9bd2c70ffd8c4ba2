"""The compiler that built a stock kernel, unpacked so that it runs on any host.

Another version of gcc warns, or makes modules that crash. The suite's programs may
need a newer C library than the host has, so each runs through the suite's own loader.
"""

import os
import re
import shutil
from pathlib import Path

from sgcrypt.kernels.apt import Archive, Package
from sgcrypt.kernels.arch import Arch, host_arch

_BINUTILS = ("ar", "as", "ld", "nm", "objcopy", "objdump", "readelf", "strip")
_NEEDED = re.compile(r"(cpp-|zlib|lib(?!cc1|gprofng|ssl)).*(?<!-dev)(?<!-cross)")

_WRAPPER = """#!/bin/sh
here=${{0%/*}}
lib=$here/{lib}
exec "$lib/{loader}" --library-path "$lib" --argv0 "$0" "$0.elf" {args}"$@"
"""


def packages(archive: Archive, arch: Arch, gcc: int, kbuild: str) -> list[Package]:
    """The compiler, binutils and kbuild's own programs, with the libraries that they load."""
    triplet = arch.cross.rstrip("-").replace("_", "-")
    # Before trixie, the native compiler's package has no triplet in its name.
    compiler = max(archive.search(f"gcc-{gcc}(-{triplet})?", host_arch()), default=f"gcc-{gcc}")
    names = [compiler, f"binutils-{triplet}", kbuild]
    return archive.closure(names, host_arch(), _NEEDED.fullmatch)


def install(root: Path, kdir: Path, arch: Arch, gcc: int) -> None:
    """Move what `packages` put under `root` into `kdir`, and have its kbuild use that."""
    lib, programs = kdir / "toolchain/lib", kdir / "toolchain/bin"
    _install_libraries(root, lib)
    programs.mkdir()
    for name in (f"gcc-{gcc}", *_BINUTILS):
        shutil.copy(root / "usr/bin" / (arch.cross + name), programs)
    shutil.copy(programs / f"{arch.cross}as", programs / "as")
    shutil.move(next(root.glob(f"usr/lib*/gcc*/*/{gcc}/cc1")), programs)
    for folder in ("scripts", "tools"):
        (kdir / folder).unlink(missing_ok=True)
        shutil.move(next(root.glob(f"usr/lib/linux-kbuild-*/{folder}")), kdir)
    for folder in ("scripts", "tools", "toolchain/bin"):
        for program in list(filter(_is_program, (kdir / folder).rglob("*"))):
            _wrap(program, lib, '-B"$here/" ' if program.name.endswith(f"gcc-{gcc}") else "")
    with (kdir / ".kernelvariables").open("a") as variables:
        variables.write(
            f"override CROSS_COMPILE := $(abspath $(objtree))/toolchain/bin/{arch.cross}\n"
        )


def _install_libraries(root: Path, lib: Path) -> None:
    lib.mkdir(parents=True)
    triplet = host_arch().cross.rstrip("-")
    for path in [*root.glob(f"lib/{triplet}/*.so*"), *root.glob(f"usr/lib/{triplet}/*.so*")]:
        shutil.move(path, lib / path.name)


def _is_program(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or not os.access(path, os.X_OK):
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def _wrap(program: Path, lib: Path, args: str) -> None:
    loader = next(lib.glob("ld*.so.*")).name
    program.rename(f"{program}.elf")
    relative = os.path.relpath(lib, program.parent)
    program.write_text(_WRAPPER.format(lib=relative, loader=loader, args=args))
    program.chmod(0o755)
