"""A batch with objects of its own: data is placed, listed, run, read back and freed."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sgcrypt import abi
from sgcrypt.abi import Bytes, lib
from sgcrypt.client import geometry
from sgcrypt.client.batch import Batch
from sgcrypt.client.geometry import Machine, Region
from sgcrypt.client.layout import PAGE_BY_PAGE, Layout
from sgcrypt.errors import InputError

FIRST_HANDLE = 4096
"""Handles below this are for objects that outlive a batch."""


class Entry(NamedTuple):
    """An entry of a list, as the kernel built it."""

    pfn: int
    offset: int
    length: int


class Placed:
    """Buffers in the kernel, one for each region from `handle` on, filled with `poison`."""

    def __init__(self, regions: list[Region], handle: int, poison: int, chain: int) -> None:
        self.regions, self.handle, self.poison, self.chain = regions, handle, poison, chain
        self.images: list[int] = []
        """Where `Stage.read` has put each region's image in the result."""

    @property
    def place(self) -> tuple[int, int]:
        """Buffer and offset of the first byte."""
        return self.handle, self.regions[0].start

    def image(self, index: int, result: memoryview) -> memoryview:
        region = self.regions[index]
        return result[self.images[index] : self.images[index] + region.size - region.low]

    def listed(self, result: memoryview) -> list[Bytes]:
        """The bytes of each region that are in the list."""
        return [
            it.gather(result[image - it.low + it.start : image - it.low + it.end])
            for it, image in zip(self.regions, self.images, strict=True)
        ]

    def _pieces(self, result: memoryview, start: int, end: int) -> Iterator[Bytes]:
        at = 0
        for listed in self.listed(result):
            yield listed[max(0, start - at) : max(0, end - at)]
            at += len(listed)

    def data(self, result: memoryview, start: int, end: int) -> bytes:
        """The list's bytes from `start` to `end`."""
        return b"".join(self._pieces(result, start, end))

    def take(self, result: memoryview, start: int, end: int) -> bytes:
        """The same bytes without a second copy of them in memory. This uses the result up."""
        size, memory = _move_to_front(result, self._pieces(result, start, end)), result.obj
        assert isinstance(memory, bytearray)
        result.release()
        return memory.take_bytes(size)


def _move_to_front(whole: memoryview, pieces: Iterable[Bytes]) -> int:
    """Gives their size. Pieces that lie in `whole` have to come in their order there."""
    size = 0
    for piece in pieces:
        whole[size : size + len(piece)] = piece
        size += len(piece)
    return size


class Stage(Batch):
    def __init__(self, machine: Machine, guard: int = 0) -> None:
        super().__init__()
        self._machine, self._guard = machine, guard
        self.handles = 0

    def handle(self, count: int = 1) -> int:
        """The first of `count` new handles."""
        self.handles += count
        if FIRST_HANDLE + self.handles > lib.SGCRYPT_MAX_HANDLES:
            most = lib.SGCRYPT_MAX_HANDLES - FIRST_HANDLE
            raise InputError(f"one operation can have at most {most} buffers and lists")
        return FIRST_HANDLE + self.handles - count

    def place(
        self, layout: Layout, size: int, data: Bytes = b"", poison: int = 0, flags: int = 0
    ) -> Placed:
        """Make the buffers for `size` bytes, and put `data` at their start."""
        regions = geometry.regions(layout, size, self._machine, self._guard)
        placed = Placed(regions, self.handle(len(regions)), poison, layout.chain)
        rest = memoryview(data)
        for handle, region in enumerate(regions, placed.handle):
            is_paired = region.pages_before and region.memory in PAGE_BY_PAGE
            paired = lib.SGCRYPT_BUFFER_PAIRED if is_paired else 0
            self.buffer(handle, region.memory, region.size, poison, flags | paired)
            part, rest = rest[: region.length], rest[region.length :]
            if part and region.gap:
                whole = bytes(part).ljust(region.length, bytes([poison]))
                self.write(handle, region.start, region.spread(whole, poison))
            else:
                self.write(handle, region.start, part)
        return placed

    def make_list(self, placed: Placed) -> int:
        segments = [
            abi.SEGMENT.pack(
                handle, start, length, count, it.piece + it.gap, it.max_entry, it.pages_before, 0
            )
            for handle, it in enumerate(placed.regions, placed.handle)
            for start, length, count in it.runs()
        ]
        handle = self.handle()
        self.list(handle, segments, placed.chain)
        return handle

    def set_key(self, transform: int, key: bytes, where: Layout, flags: int = 0) -> int:
        """Gives the command's position. The key is wiped at once: a driver has to keep a copy."""
        placed = self.place(where, len(key), key, flags=lib.SGCRYPT_BUFFER_SECRET)
        position = self.position
        self.add("set_key", transform, *placed.place, len(key), flags=flags)
        self.add("free", placed.handle, 1)
        return position

    def request(self, transform: int) -> int:
        handle = self.handle()
        self.add("request", handle, transform)
        return handle

    def read_back(self, placed: Placed) -> None:
        placed.images = [
            self.read(handle, region.low, region.size - region.low)
            for handle, region in enumerate(placed.regions, placed.handle)
        ]

    def ask_entries(self, handle: int, placed: Placed) -> int:
        """Read a list back, for `entries`."""
        page = self._machine.page_size
        most = sum(
            count * (length // page + 2 + (length // it.max_entry if it.max_entry else 0))
            for it in placed.regions
            for _, length, count in it.runs()
        )
        most = min(most, lib.SGCRYPT_MAX_ENTRIES)
        return self.ask("entries", handle, abi.LIST_INFO.size + most * abi.ENTRY.size, most)


def entries(result: memoryview, offset: int) -> list[Entry]:
    start = offset + abi.LIST_INFO.size
    end = start + abi.LIST_INFO.unpack(result, offset).count * abi.ENTRY.size
    return list(map(Entry._make, abi.ENTRY.format.iter_unpack(result[start:end])))
