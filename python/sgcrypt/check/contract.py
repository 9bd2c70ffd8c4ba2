"""What a driver may be given, and what it may be blamed for. docs/contract.md has the sources."""

import errno
import re
import struct
from typing import Any, Literal, NamedTuple

from sgcrypt.check.case import Case
from sgcrypt.client.device import Algorithm
from sgcrypt.client.geometry import Machine
from sgcrypt.client.layout import Memory
from sgcrypt.references import AUTH_KEY_SIZE

NOT_FOR_DMA: tuple[Memory, ...] = ("stack", "module")

_UNCHECKABLE = {
    r"^(seqiv|echainiv)\(": "it makes its own IVs",
    r"^kw\(": "its IV is part of its output",
    r"\barc4\b": "its transform keeps state from one request to the next",
}

_REPORT = re.compile(r"^(WARNING|BUG|UBSAN|Oops|Internal error)\b|kernel BUG|Kernel panic", re.M)
_STACK_DUMP = re.compile(r"\bCPU: \d+ .*PID: \d+|Call [Tt]race")
SHARED_CACHE_LINE = "cacheline tracking EEXIST"
"""DMA debugging warns of two written entries in one cache line, which is the caller's doing."""


class Counter(NamedTuple):
    """Where in the IV a mode counts blocks of `block` bytes."""

    start: int
    size: int
    order: Literal["big", "little"]
    block: int

    def read(self, iv: bytes) -> int:
        return int.from_bytes(iv[self.start : self.start + self.size], self.order)

    def write(self, iv: bytes, value: int) -> bytes:
        field = (value % (1 << 8 * self.size)).to_bytes(self.size, self.order)
        return iv[: self.start] + field + iv[self.start + self.size :]


class Rules:
    """The rules that follow from an algorithm's name and sizes."""

    def __init__(self, algorithm: Algorithm, machine: Machine) -> None:
        self._algorithm, self._machine = algorithm, machine
        self._template = template = algorithm.name.partition("(")[0]
        steals = template in ("xts", "cts", "hctr2", "adiantum")
        self.min_length = max(16 * (template != "cts"), algorithm.block_size) if steals else 0
        self.unit = 1 if steals or algorithm.kind == "hash" else algorithm.block_size
        """Lengths are multiples of this."""
        block = max(algorithm.chunk_size, algorithm.block_size)
        self.block = block if block > 1 else 16
        is_aead = algorithm.kind == "aead"
        copies_iv = template in ("rfc4106", "rfc4309", "rfc4543", "rfc7539esp", "essiv")
        self.iv_copy = algorithm.iv_size if is_aead and copies_iv else 0
        """The associated data ends in so many bytes of IV."""
        self.assoc_lengths: range | tuple[int, ...] = (0,)
        if template in ("rfc4106", "rfc4309", "rfc4543"):
            self.assoc_lengths = (16, 20)
        elif is_aead:
            self.assoc_lengths = range(8 if template == "authencesn" else self.iv_copy, 1 << 32)
        self.counter = {
            "ctr": Counter(0, algorithm.iv_size, "big", algorithm.iv_size),
            "chacha20": Counter(0, 4, "little", 64),
            "xchacha20": Counter(24, 4, "little", 64),
            "xchacha12": Counter(24, 4, "little", 64),
        }.get(template)
        self.counts_length = template == "ccm"
        """Whether iv[0] is one less than the size of a length field."""
        self.has_output_iv = template in ("cbc", "ctr") and algorithm.kind == "skcipher"

    def output_iv(self, iv: bytes, ciphertext: bytes) -> bytes | None:
        """None where it is not specified."""
        if not self.has_output_iv:
            return None
        if self.counter:
            return self.counter.write(iv, self.counter.read(iv) - -len(ciphertext) // len(iv))
        return ciphertext[-len(iv) :] or iv

    def key_for_kernel(self, key: bytes) -> bytes:
        """authenc's keys start with a netlink attribute that says where the second one begins."""
        if not re.search(r"\bauthenc(esn)?\(", self._algorithm.name):
            return key
        header = struct.pack(">HH" if self._machine.big_endian else "<HH", 8, 1)
        return header + max(0, len(key) - AUTH_KEY_SIZE).to_bytes(4, "big") + key

    def objection(self, case: Case) -> str | None:
        """Why a case does not count against the driver, or None if it does."""
        algorithm = self._algorithm
        if (case.operation == "digest") != (algorithm.kind == "hash"):
            return f"`operation` {case.operation} is not for a {algorithm.kind}"
        if case.length % self.unit or case.length < self.min_length:
            return f"{algorithm.name} does not take a `length` of {case.length}"
        if case.assoc_length not in self.assoc_lengths:
            return f"{algorithm.name} does not take an `assoc_length` of {case.assoc_length}"
        if len(case.iv) != 2 * algorithm.iv_size:
            return f"`iv` must have {algorithm.iv_size} bytes"
        if case.key is None and algorithm.needs_key:
            return f"{algorithm.name} needs a `key`"
        if self.counts_length:
            field = int(case.iv[:2], 16) + 1
            if not 2 <= field <= 8 or case.length >> 8 * field:
                return "the first byte of `iv` leaves no room for the length"
        if algorithm.asynchronous and any(
            buffer.memory in NOT_FOR_DMA for buffer in (*case.src.buffers, *case.dst.buffers)
        ):
            return "an asynchronous driver may use DMA, so no stack or module `memory`"
        written = case.dst if case.in_place == "no" else case.src
        if not self._machine.module_dst and any(it.memory == "module" for it in written.buffers):
            return "on this kernel, module `memory` cannot be a destination"
        if case.iv_at.entry or case.key_at.entry:
            return "`iv_at` and `key_at` take no entry"
        return self._objection_to_steps(case) or self._objection_to_forgery(case)

    def _objection_to_steps(self, case: Case) -> str | None:
        stepwise = case.pieces or case.export
        if self._algorithm.kind != "hash":
            return "`pieces` and `export` are for hashes" if stepwise else None
        if sum(case.pieces) > case.length:
            return "`pieces` are longer than `length`"
        if stepwise and case.finish == "digest":
            return "`finish` must be final or finup after pieces or an export"
        return None if case.in_place == "no" else "a hash is never `in_place`"

    def _objection_to_forgery(self, case: Case) -> str | None:
        if self._algorithm.kind != "aead":
            return (
                "`forgery` and `tag_size` are for AEADs" if case.forgery or case.tag_size else None
            )
        if not case.forgery:
            return None
        if (
            case.operation != "decrypt"
            or case.forgery.byte >= self.forgeable(case)[case.forgery.part]
        ):
            return "`forgery` must be within what is decrypted"
        return None

    def forgeable(self, case: Case) -> dict[str, int]:
        """How many bytes of each part can be forged."""
        tag_size = case.tag_size or self._algorithm.tag_size
        return {"tag": tag_size, "text": case.length, "assoc": case.assoc_length - self.iv_copy}


def uncheckable(algorithm: str) -> str | None:
    """Why no driver of this algorithm can be checked."""
    return next((why for name, why in _UNCHECKABLE.items() if re.search(name, algorithm)), None)


def may_refuse(result: int, case: Case) -> bool:
    """Whether a driver is free to end a legal request with this errno."""
    return result == errno.ENOMEM or (result == errno.ENOSPC and not case.backlog)


def wrong_completion(status: Any, case: Case) -> str | None:
    """What is wrong with the callbacks that a request got."""
    queued = status.returned == errno.EBUSY
    callbacks = int(queued or status.returned == errno.EINPROGRESS)
    # Under load, a later step of a request may be backlogged though its first was not.
    more_allowed = callbacks and case.backlog and case.requests > 1
    if queued and not case.backlog:
        return "returned -EBUSY without MAY_BACKLOG"
    if status.callbacks == callbacks and (
        status.notices == queued or (more_allowed and status.notices > queued)
    ):
        return None
    returned = f"-{errno.errorcode.get(status.returned, status.returned)}" if status.returned else 0
    return (
        f"returned {returned}, so expected {callbacks} final and {int(queued)} -EINPROGRESS "
        f"callbacks; got {status.callbacks} and {status.notices}"
    )


def kernel_report(log: str) -> str | None:
    """The first line of the first WARN, BUG, oops or sanitizer report. Other lines are no fault."""
    for block in log.split("[ cut here ]"):
        match = _REPORT.search(block)
        if match and SHARED_CACHE_LINE not in block and _STACK_DUMP.search(block, match.start()):
            start = block.rfind("\n", 0, match.start()) + 1
            return block[start:].partition("\n")[0]
    return None
