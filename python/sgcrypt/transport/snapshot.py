"""A stopped guest on disk: its memory as a sparse file, and the state of its devices.

QEMU maps the memory copy-on-write, so a restore takes the same time for a guest of any size.
"""

from pathlib import Path
from typing import NamedTuple

from sgcrypt import cache
from sgcrypt.errors import SetupError
from sgcrypt.transport.qemu import Memory, Qemu, copy_memory


class Snapshot(NamedTuple):
    memory: Path
    state: bytes


def _seal(folder: Path, state: bytes) -> str:
    """Reading all of the memory would take longer than the restore, so its time stands for it."""
    memory = (folder / "memory").stat()
    return cache.digest(state, folder / "initramfs", f"{memory.st_size} {memory.st_mtime_ns}")


def save(qemu: Qemu, memory: Memory, folder: Path) -> None:
    if qemu.command("query-migrate").get("blocked-reasons"):
        (folder / "unsaveable").touch()
        return
    state = qemu.save()
    copy_memory(memory.path, folder / "memory")
    (folder / "state").write_bytes(state)
    (folder / "seal").write_bytes(_seal(folder, state).encode())


def read(folder: Path) -> Snapshot | None:
    """None for a guest with a device that QEMU cannot save, which boots every time."""
    if (folder / "unsaveable").exists():
        return None
    state = (folder / "state").read_bytes()
    if (folder / "seal").read_bytes() != _seal(folder, state).encode():
        raise SetupError(f"the snapshot in {folder} is damaged")
    return Snapshot(folder / "memory", state)
