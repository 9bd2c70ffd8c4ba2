"""What users wait for. These have no baseline."""

import json
import os
import sys
from pathlib import Path

import sgcrypt
from bench.in_guest import HERE
from bench.measure import wall
from bench.workflows import COMMAND, run

_PLANTED = HERE.parent / "tests/modules/planted"
_ONE_REQUEST = """
import re, sys, time, sgcrypt
with sgcrypt.boot() as kernel:
    aes, data = kernel.skcipher("cbc(aes)", key=bytes(16)), b"x" * int(sys.argv[1])
    start = time.perf_counter()
    aes.encrypt(data, iv=bytes(16))
print(time.perf_counter() - start)
print(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1])
"""


def _check_seconds(folder: Path, *arguments: str | Path, status: int) -> float:
    report = folder / "report.json"
    run(*COMMAND, "check", *arguments, "--out", folder / "faults", "--json", report, status=status)
    return float(json.loads(report.read_text())["results"][0]["seconds"])


def _entries(counts: list[int]) -> dict[str, float]:
    with sgcrypt.boot() as kernel:
        aes, src = kernel.skcipher("cbc(aes)", key=bytes(16)), sgcrypt.Buffer("vmalloc", entry=16)

        def seconds(count: int) -> float:
            timer = wall(lambda: aes.encrypt(bytes(16 * count), iv=bytes(16), src=src))
            return min(timer() for _ in range(3))

        return {f"{count:,} entries, s": seconds(count) for count in counts}


def measure(folder: Path) -> dict[str, float]:
    found = {"--help, s": min(wall(lambda: run(*COMMAND, "--help"))() for _ in range(5))}
    cold = "env", f"SGCRYPT_CACHE={folder / 'cache'}", *COMMAND, "explain"
    found["first run, empty cache, s"] = wall(lambda: run(*cold))()
    found["sgcrypt check, s"] = wall(lambda: run(*COMMAND, "check"))()
    found["one sound driver, s"] = _check_seconds(folder, "cbc-aes-aesni", status=0)
    for name, driver in (("crash", "chain-oops"), ("hang", "fifo-spin")):
        options = "--module", _PLANTED, f"--param=only={driver}"
        found[f"a driver with a {name}, s"] = _check_seconds(folder, *options, status=1)
    found |= _entries([5_000, 50_000])
    for mebibytes in (16, 160):
        seconds, peak = run(sys.executable, "-c", _ONE_REQUEST, str(mebibytes << 20)).split()
        found[f"{mebibytes} MiB, s"] = float(seconds)
        found[f"{mebibytes} MiB, Python's peak MiB"] = int(peak) / 1024
    found["cores"] = len(os.sched_getaffinity(0))
    return found
