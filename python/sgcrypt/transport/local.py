"""This machine's own /dev/sgcrypt, after `insmod`."""

import contextlib
import errno
import mmap
import os
import queue
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from sgcrypt import abi, tools
from sgcrypt.abi import Bytes, ffi, lib
from sgcrypt.errors import DeviceError, KernelDiedError, KernelHangError, SetupError
from sgcrypt.transport.link import TIMEOUT, Link, Step, refusal
lazy from sgcrypt import kernels
lazy from sgcrypt.kernels import Target

DEVICE = "/dev/sgcrypt"

ffi.cdef(
    "int init_module(const char *image, unsigned long size, const char *parameters);"
    "int delete_module(const char *name, unsigned int flags);"
)

_Calls = queue.SimpleQueue[Callable[[], int] | None]


def _work(calls: _Calls, errors: queue.SimpleQueue[int]) -> None:
    while call := calls.get():
        errors.put(ffi.errno if call() < 0 else 0)


@contextlib.contextmanager
def _refusals(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise refusal(what, error.errno or 0) from None


def _open(path: str, flags: int) -> int:
    try:
        return os.open(path, flags)
    except FileNotFoundError:
        raise SetupError(f"{path} does not exist: run `make` and `insmod sgcrypt.ko`") from None
    except PermissionError:
        raise SetupError(f"{path} needs root (CAP_SYS_ADMIN)") from None


class LocalLink(Link):
    """System calls are made by a thread of their own, as a request cannot be interrupted."""

    def __init__(self, reset: str | None = None) -> None:
        super().__init__(reset)
        self._device: int | None = _open(DEVICE, os.O_RDWR)
        self._kmsg = _open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
        os.lseek(self._kmsg, 0, os.SEEK_END)
        self._start_worker()

    @property
    def target(self) -> Target:
        return kernels.resolve("host", bootable=False)

    def _start_worker(self) -> None:
        self._calls: _Calls = queue.SimpleQueue()
        self._errors: queue.SimpleQueue[int] = queue.SimpleQueue()
        threading.Thread(target=_work, args=(self._calls, self._errors), daemon=True).start()
        self.dead = False

    def _system_call(self, call: Callable[[], int], timeout: float = TIMEOUT) -> int:
        """Gives errno, or 0. An oops ends the thread, so it looks like a hang with a trace."""
        if self.dead:
            raise KernelDiedError("an earlier request has not ended, or the device is closed")
        logged, self.dead = self.logged, True
        self._calls.put(call)
        try:
            error = self._errors.get(timeout=timeout)
        except queue.Empty:
            self.poll_log()
            trace = "\n".join(self.log_since(logged))
            raise KernelHangError(
                f"the kernel did not answer within {timeout:.3g} s", trace
            ) from None
        self.dead = False
        self.poll_log()
        return error

    def _descriptor(self) -> int:
        if self._device is None:
            self._device = _open(DEVICE, os.O_RDWR)
        return self._device

    def ioctl(self, parts: Sequence[Bytes], output: memoryview, timeout: float) -> tuple[int, int]:
        message, device = bytearray().join(parts), self._descriptor()
        bases = ffi.from_buffer(message), ffi.from_buffer(output)
        addresses = (int(ffi.cast("uintptr_t", base)) for base in bases)
        abi.BATCH.format.pack_into(message, 0, *addresses, *abi.BATCH.unpack(message)[2:])
        error = self._system_call(
            lambda: lib.ioctl(device, lib.SGCRYPT_IOC_BATCH, bases[0]), timeout
        )
        ffi.release(bases[1])  # The worker keeps its last call, and the output is the caller's.
        return error, abi.BATCH.unpack(message).failed

    def map(self, handle: int, size: int) -> mmap.mmap:
        """A shared buffer, in this process."""
        with _refusals("mmap"):
            return mmap.mmap(self._descriptor(), size, offset=handle * mmap.PAGESIZE)

    def close_device(self) -> None:
        if self._device is not None:
            os.close(self._device)
            self._device = None

    def insmod(self, image: bytes, parameters: str) -> None:
        text = parameters.encode()
        if error := self._system_call(lambda: lib.init_module(image, len(image), text)):
            raise refusal("insmod", error)

    def rmmod(self, name: str) -> None:
        if error := self._system_call(lambda: lib.delete_module(name.encode(), os.O_NONBLOCK)):
            raise refusal(f"rmmod {name}", error)

    def read_file(self, path: str) -> bytes:
        with _refusals(path):
            return Path(path).read_bytes()

    def write_file(self, path: str, content: bytes) -> None:
        with _refusals(path):
            Path(path).write_bytes(content)

    def run(self, argv: Sequence[str], timeout: float = TIMEOUT) -> tuple[int, str]:
        try:
            done = subprocess.run(
                [tools.require(argv[0]), *argv[1:]],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=timeout,
                text=True,
                errors="replace",
            )
        except subprocess.TimeoutExpired as error:
            raise DeviceError(str(error), errno.ETIMEDOUT) from None
        return done.returncode, done.stdout

    def poll_log(self) -> None:
        while True:
            try:
                self.add_log(os.read(self._kmsg, 8192))
            except BlockingIOError:
                return
            except BrokenPipeError:  # Records were overwritten before they were read.
                continue

    def restore(self, steps: Sequence[Step] = ()) -> None:
        if self.dead:
            self.run_reset()
            self._calls.put(None)
            self._start_worker()
        self.close_device()

    def close(self) -> None:
        if self._kmsg >= 0:
            self.dead = True
            self._calls.put(None)
            self.close_device()
            os.close(self._kmsg)
            self._kmsg = -1
