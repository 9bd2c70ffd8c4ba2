"""A case spelled out: the memory to set up, the calls to make, and what should come of them.

The runner and the C reproducer both carry out plans, and know no types of algorithm.
"""

import errno
from collections.abc import Callable
from typing import NamedTuple

import msgspec

from sgcrypt.check.case import Case, pattern
from sgcrypt.check.outcome import Symptom
from sgcrypt.check.subject import Subject
from sgcrypt.client.layout import Layout

# Different, so that poison copied from one buffer to another is seen.
_POISON = {"src": 0xA5, "dst": 0x5A, "iv": 0xC3, "digest": 0xC3}
_STRIDE = 101
"""Between the data of one request and the next, in the pattern."""


class Part(NamedTuple):
    """What `length` listed bytes from `start` have to be afterwards. None is unspecified."""

    start: int
    length: int
    content: bytes | None
    symptom: Symptom = "wrong output"


class Block(msgspec.Struct):
    """The memory behind a list, an IV or a digest. What `parts` do not cover has to stay poison."""

    name: str
    request: int
    layout: Layout
    size: int
    data: bytes
    parts: list[Part]
    lists: int = 1

    @property
    def poison(self) -> int:
        return _POISON[self.name]


class Step(msgspec.Struct):
    """A call into the driver. `src`, `dst` and `iv` are blocks, and `dst` uses its last list."""

    request: int
    slot: int
    """Which request structure it uses."""
    action: str
    iv: int
    src: int | None = None
    dst: int | None = None
    length: int = 0
    assoc_length: int = 0
    from_slot: int | None = None
    error: int = 0


class Plan(msgspec.Struct):
    key: bytes | None
    blocks: list[Block]
    rounds: list[list[Step]]
    """The steps of a round are in flight together."""

    @property
    def slots(self) -> int:
        return 1 + max(step.slot for steps in self.rounds for step in steps)

    def add(self, block: Block) -> int:
        self.blocks.append(block)
        return len(self.blocks) - 1


Compute = Callable[..., bytes]


def _flip(data: bytes, byte: int) -> bytes:
    return data[:byte] + bytes([data[byte] ^ 1]) + data[byte + 1 :]


def _own_iv(iv: bytes, request: int) -> bytes:
    """Each request gets another. The first byte, which means something to CCM, stays."""
    if not request or len(iv) < 3:
        return iv
    return iv[:1] + (int.from_bytes(iv[1:3]) ^ request).to_bytes(2) + iv[3:]


def _seal(
    subject: Subject, compute: Compute, case: Case, iv: bytes, text: bytes, start: int
) -> tuple[bytes, bytes, bytes, bool]:
    """Associated data, plaintext and ciphertext with any forgery, and whether they are authentic.

    A forged text is the true ciphertext of another plaintext under the first one's tag. So the
    reference alone says whether a short tag happens to fit.
    """
    key, tag_size, copied = (
        bytes.fromhex(case.key or ""),
        subject.tag_size(case),
        subject.rules.iv_copy,
    )
    assoc = pattern(start + 7, case.assoc_length - copied)
    if copied:
        assoc += subject.reference.iv_copy(key, iv)
    sealed = compute(key, iv, assoc, text, tag_size)
    if not case.forgery:
        return assoc, text, sealed, True
    if case.forgery.part == "tag":
        return assoc, text, _flip(sealed, len(text) + case.forgery.byte), False
    if case.forgery.part == "text":
        text = _flip(text, case.forgery.byte)
    else:
        assoc = _flip(assoc, case.forgery.byte)
    other = compute(key, iv, assoc, text, tag_size)
    forged = other[: len(text)] + sealed[len(text) :]
    return assoc, text, forged, forged == other


def _add_cipher(
    plan: Plan, subject: Subject, compute: Compute, case: Case, request: int, iv: bytes
) -> tuple[Step, bytes | None]:
    """Add one request's data. Gives its step, without the IV's block, and its output IV."""
    text = pattern(request * _STRIDE, case.length)
    if subject.kind == "aead":
        assoc, text, sealed, authentic = _seal(subject, compute, case, iv, text, request * _STRIDE)
    else:
        assoc, sealed, authentic = b"", compute(bytes.fromhex(case.key or ""), iv, text), True
    given, wanted = (text, sealed) if case.operation == "encrypt" else (sealed, text)
    data, (src_size, dst_size) = assoc + given, subject.sizes(case)
    end = len(assoc) + len(wanted)
    output = [
        Part(0, len(assoc), None),
        Part(len(assoc), len(wanted), wanted if authentic else None, "wrong output"),
        Part(end, dst_size - end, None),
    ]
    if case.in_place == "no":
        unchanged = [Part(0, src_size, data, "source changed")]
        src = plan.add(Block("src", request, case.src, src_size, data, unchanged))
        dst = plan.add(Block("dst", request, case.dst, dst_size, b"", output))
    else:
        lists = 1 if case.in_place == "one list" else 2
        src = dst = plan.add(Block("dst", request, case.src, dst_size, data, output, lists))
    slot = 0 if case.schedule == "serial" else request
    step = Step(request, slot, case.operation, -1, src, dst, len(given), len(assoc))
    step.error = 0 if authentic else errno.EBADMSG
    return step, subject.rules.output_iv(iv, sealed)


def _plan_cipher(plan: Plan, subject: Subject, compute: Compute, case: Case) -> None:
    steps: list[Step] = []
    first, output_iv = bytes.fromhex(case.iv), None
    for request in range(case.requests):
        # One after another, each request takes the IV where the last one left it.
        carried = output_iv if case.schedule == "serial" else None
        iv = carried or _own_iv(first, request)
        step, output_iv = _add_cipher(plan, subject, compute, case, request, iv)
        if not carried:
            block = plan.add(Block("iv", request, Layout((case.iv_at,)), len(iv), iv, [], lists=0))
        plan.blocks[block].parts = [Part(0, len(iv), output_iv, "wrong output IV")]
        step.iv = block
        steps.append(step)
    plan.rounds = [[step] for step in steps] if case.schedule == "serial" else [steps]


def _add_hash(plan: Plan, compute: Compute, case: Case, request: int) -> list[Step]:
    message = pattern(request * _STRIDE, case.length)
    digest = compute(None if case.key is None else bytes.fromhex(case.key), message)
    wanted = [Part(0, len(digest), digest, "wrong output")]
    out = plan.add(
        Block("digest", request, Layout((case.iv_at,)), len(digest), b"", wanted, lists=0)
    )
    slot, steps, at = 0 if case.schedule == "serial" else request * (1 + case.export), [], 0
    other = slot + 1

    def call(action: str, length: int | None = None) -> None:
        nonlocal slot, other, at
        src = None
        if length is not None:
            piece, at = message[at : at + length], at + length
            unchanged = [Part(0, length, piece, "source changed")]
            src = plan.add(Block("src", request, case.src.fit(length), length, piece, unchanged))
        steps.append(Step(request, slot, action, out, src, length=length or 0))
        if case.export and action in ("init", "update"):
            steps.append(Step(request, slot, "export", out))
            steps.append(Step(request, other, "import", out, from_slot=slot))
            slot, other = other, slot

    pieces = case.hash_pieces
    last = None if case.finish == "final" else pieces.pop()
    if case.finish != "digest":
        call("init")
    for length in pieces:
        call("update", length)
    call(case.finish, last)
    return steps


def make_plan(subject: Subject, compute: Compute, case: Case) -> Plan:
    """`compute` is the reference's function."""
    key = None if case.key is None else bytes.fromhex(case.key)
    plan = Plan(key and subject.rules.key_for_kernel(key), [], [])
    if subject.kind != "hash":
        _plan_cipher(plan, subject, compute, case)
        return plan
    hashes = [_add_hash(plan, compute, case, request) for request in range(case.requests)]
    if case.schedule == "serial":
        plan.rounds = [[step] for steps in hashes for step in steps]
    else:
        plan.rounds = [list(steps) for steps in zip(*hashes, strict=True)]
    return plan
