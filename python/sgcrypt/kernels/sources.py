"""Source files read into memory, so that what is hashed is what is built."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from sgcrypt import cache
from sgcrypt.errors import InputError

MAX_BYTES = 256 << 20

_IGNORED_FILE = re.compile(
    r".*\.(o|ko|ko\.\w+|mod|mod\.c|o\.d|dwo)|\..*\.(cmd|d|sw.)|Module\.symvers|modules\.order|\.git"
)
_IGNORED_FOLDER = re.compile(r"\..*|__pycache__|sgcrypt-out")


class File(NamedTuple):
    name: str
    content: bytes
    executable: bool


def read_folder(folder: Path) -> list[File]:
    """Everything under a folder but build products and hidden folders. Links are followed."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    return read(folder, _walk(folder, {cache.root()}))


def read(folder: Path, paths: Iterable[Path]) -> list[File]:
    """Some files, named relative to a folder."""
    files, total = [], 0
    try:
        for path in paths:
            status = path.stat()
            if (total := total + status.st_size) > MAX_BYTES:
                raise InputError(f"{folder} is too big for a source: over {MAX_BYTES >> 20} MiB")
            name = str(path.relative_to(folder))
            files.append(File(name, path.read_bytes(), bool(status.st_mode & 0o100)))
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from error
    return files


def digest(files: Iterable[File]) -> str:
    return cache.digest(*(part for f in files for part in (f.name, f.content, str(f.executable))))


def write(files: Iterable[File], folder: Path) -> None:
    folder.mkdir(parents=True)
    for file in files:
        path = folder / file.name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.content)
        path.chmod(0o755 if file.executable else 0o644)


def _walk(folder: Path, barred: set[Path]) -> Iterator[Path]:
    """`barred` has the folders above this one, since a link back to them would never end."""
    if (real := folder.resolve()) in barred:
        return
    for item in sorted(os.scandir(folder), key=lambda item: item.name):
        if item.is_dir() and not _IGNORED_FOLDER.fullmatch(item.name):
            yield from _walk(folder / item.name, barred | {real})
        elif item.is_file() and not _IGNORED_FILE.fullmatch(item.name):
            yield folder / item.name
