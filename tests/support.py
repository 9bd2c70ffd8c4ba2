"""What several test files need."""

import itertools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from sgcrypt import sources
from sgcrypt.kernels.catalog import NAMES

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
MODULES = ROOT / "tests/modules"
KEY, IV = bytes(range(32)), bytes(range(100, 116))
COMMAND = [sys.executable, "-m", "sgcrypt"]
QUICK = ("--max-size", "64k", "--cases", "20")
SEEDS = range(1, 6)

KERNELS = [
    pytest.param(name, marks=() if name in ("6.1", "6.12", "6.1-arm64") else pytest.mark.matrix)
    for name in NAMES
]
"""Every stock kernel. Most are left to `make test-all`."""


def slow_ones(*values):
    """Parameters that are left to `make test-all`."""
    return [pytest.param(value, marks=pytest.mark.matrix) for value in values]


def with_seeds(names, quick=()):
    """Each name with each of five seeds. `quick` has the pairs that are in `make test`.

    `make test-all` has one pair for every name, and takes the seeds in turn. The other pairs are
    left to `make test-seeds`.
    """
    chosen = dict(zip(names, itertools.cycle(SEEDS), strict=False)) | dict(quick)

    def marks(name, seed):
        if (name, seed) in quick:
            return ()
        return pytest.mark.matrix if seed == chosen[name] else pytest.mark.seeds

    return [pytest.param(*pair, marks=marks(*pair)) for pair in itertools.product(names, SEEDS)]


def cbc(data, key=KEY, iv=IV):
    return Cipher(algorithms.AES(key), modes.CBC(iv)).encryptor().update(data)


def sgcrypt(*arguments, cwd=None, env=None, status=None):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=3600,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert status in (None, done.returncode), done.stdout + done.stderr
    return done


def check(folder, *arguments, status=None):
    """Run `sgcrypt check`. Gives the process, and the results by driver."""
    report = folder / "report.json"
    done = sgcrypt("check", *arguments, "--json", report, "--out", folder / "out", status=status)
    return done, {it["driver"]: it for it in json.loads(report.read_text())["results"]}


def parameter_options(parameters):
    return [f"--param={name}={value}" for name, value in parameters.items()]


def run_in_guest(kernel, source, *arguments):
    """Build a C program, and run it there. Gives its exit status and output."""
    link = kernel.device.revive()
    program = link.target.build_program(source, include=[sources.KMOD])
    link.write_file("/tmp/program", program.read_bytes())
    return link.run(["/tmp/program", *arguments], timeout=900)


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def descendants(pid):
    threads = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for file in threads for child in file.read_text().split()]
    return children + [it for child in children for it in descendants(child)]
