"""The rows that are loops in C, all in one guest."""

import functools
from collections.abc import Iterator
from pathlib import Path

from bench.measure import Row, Timer, compare, require
from sgcrypt import Kernel, references, sources

HERE = Path(__file__).parent
BULK = 4 << 20
SIZES = [64 << 2 * step for step in range(9)]
_PARAMETER = "/sys/module/timing/parameters/time"
_BATCH = 256


@functools.cache
def last_block(size: int) -> str:
    return references.TABLE["cbc(aes)"].function(bytes(16), bytes(16), bytes(size))[-16:].hex()


def _count(size: int) -> int:
    """Enough for a tenth of a second or so."""
    return max(2, (8 << 20) // (size + 128))


class Loops:
    def __init__(self, kernel: Kernel) -> None:
        self._link = link = kernel.device.link
        program = link.target.build_program(HERE / "loops.c", include=[sources.KMOD])
        link.write_file("/tmp/loops", program.read_bytes())
        kernel.modprobe("algif_skcipher")
        kernel.insmod(HERE / "module")

    def _user(self, way: str, size: int, piece: int, count: int) -> float:
        status, output = self._link.run(["/tmp/loops", way, *map(str, (size, count, piece))])
        require(status == 0 and output.split()[1] == last_block(size), f"{way}: {output}")
        return float(output.split()[0]) / 1e9

    def device(self, size: int, batch: int = 1) -> Timer:
        return lambda: self._user("device", size, min(batch, _count(size)), _count(size))

    def af_alg(self, size: int) -> Timer:
        """In the fastest of its ways, for this size."""
        pieces = {min(size, piece) for piece in (1 << 16, 1 << 18, 1 << 20)}
        count = max(2, _count(size) // (4 if size < 4096 else 1))
        timers = [
            functools.partial(self._user, way, size, piece, count)
            for way in ("copy", "splice")
            for piece in pieces
        ]
        return min(timers, key=lambda timer: min(timer(), timer()))

    def kernel(self, way: str, size: int, count: int | None = None) -> Timer:
        def timer() -> float:
            self._link.write_file(_PARAMETER, f"{way} {size} {count or _count(size)}".encode())
            return int(self._link.read_file(_PARAMETER)) / 1e9

        return timer

    def rows(self) -> Iterator[Row]:
        small = self.af_alg(64)
        yield compare("small", self.device(64), small, 9)
        yield compare("batch", self.device(64, _BATCH), small, 9)
        yield compare("bulk", self.device(BULK), self.af_alg(BULK), 15)
        yield compare("limit", self.device(BULK), self.kernel("cipher", BULK), 15)
        lists = (self.kernel(way, 1 << 20, 2000) for way in ("sgbuf", "extract"))
        yield compare("list", next(lists), next(lists), 15)

    def throughput(self) -> dict[str, list[float]]:
        """Bytes a second at each of `SIZES`, the best of three."""
        ways = {
            "the cipher alone": lambda size: self.kernel("cipher", size),
            "sgcrypt, batched": lambda size: self.device(size, _BATCH),
            "sgcrypt, one request a call": self.device,
            "AF_ALG": self.af_alg,
        }
        return {name: [size / _best(way(size)) for size in SIZES] for name, way in ways.items()}


def _best(timer: Timer) -> float:
    return min(timer() for _ in range(3))
