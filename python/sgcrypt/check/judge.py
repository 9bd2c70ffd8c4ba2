"""Comparing what a driver did with a plan."""

import errno
from collections.abc import Iterator
from typing import Any

from sgcrypt.abi import Bytes, lib
from sgcrypt.check import contract
from sgcrypt.check.case import Case
from sgcrypt.check.outcome import Failed
from sgcrypt.check.plan import Block, Part, Step
from sgcrypt.client.geometry import Region
from sgcrypt.client.stage import Placed

_SHOWN = 16
_FIELDS = {
    name.removeprefix("SGCRYPT_CHANGED_").lower(): getattr(lib, name)
    for name in dir(lib)
    if name.startswith("SGCRYPT_CHANGED_")
}

LIST_PROBLEMS = (
    "",
    "lies outside kernel memory",
    "names a page that does not exist",
    "is on another page than the buffer",
    "is on the right page, but at the wrong offset",
    "is empty",
    "is missing: the list ends before the request does",
    "has no end mark",
)
"""By the values of enum sgbuf_problem."""


def first_difference(a: bytes, b: bytes) -> int:
    """For two strings of the same length that differ."""
    low, high = 0, len(a)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if a[low:middle] == b[low:middle] else (low, middle)
    return low


def _errno(value: int) -> str:
    signed = -value if value < 1 << 31 else (1 << 32) - value
    return f"-{errno.errorcode[value]}" if value in errno.errorcode else str(signed)


def _who(case: Case, request: int) -> str:
    return f"request {request + 1} of {case.requests}: " if case.requests > 1 else ""


def judge_result(step: Step, status: Any, case: Case) -> Failed | None:
    who = _who(case, step.request)
    if status.problem:
        side, problem = "dst" if status.in_dst else "src", LIST_PROBLEMS[status.problem]
        where = f"in call {status.calls} to the cipher, entry {status.entry} of the {side} list"
        return Failed("wrong list", f"{where} (byte {status.byte}) {problem}", cause=problem)
    if status.result == step.error:
        return None
    came = f"{step.action} gave {_errno(status.result)}, expected {_errno(step.error)}"
    if step.error and not status.result and case.forgery:
        forged = f"byte {case.forgery.byte} of the {case.forgery.part} was forged"
        return Failed("forgery accepted", f"{who}{came}: {forged}")
    return Failed("wrong return code", who + came)


def judge_manners(step: Step, status: Any, case: Case) -> Failed | None:
    """What a driver has to get right besides its result."""
    who = _who(case, step.request)
    if wrong := contract.wrong_completion(status, case):
        return Failed("wrong completion", f"{who}{step.action} {wrong}")
    if status.changed & lib.SGCRYPT_STATE_OVERRUN:
        return Failed("stray write", f"{who}export wrote past the driver's own state size")
    if status.changed:
        fields = ", ".join(name for name, bit in _FIELDS.items() if status.changed & bit)
        return Failed("request changed", f"{who}the driver left these fields changed: {fields}")
    return None


def _likeness(block: Block, part: Part, got: bytes, at: int, given: bytes) -> str:
    """What wrong bytes are instead, where that can be told."""
    window = got[at : at + _SHOWN]
    if part.symptom == "source changed" or (len(window) < 4 and len(got) >= 4):
        return ""
    if window == bytes([block.poison]) * len(window):
        return "; these were never written"
    if window == given[part.start + at : part.start + at + len(window)]:
        return "; these are still the input"
    return ""


def _wrong_part(block: Block, part: Part, got: bytes, case: Case, given: bytes) -> Failed:
    assert part.content is not None
    at = first_difference(got, part.content)
    last = len(got) - 1 - first_difference(got[::-1], part.content[::-1])
    which = (
        f"byte {part.start + at:,} is"
        if at == last
        else f"bytes {part.start + at:,} to {part.start + last:,} are"
    )
    detail = (
        f"{_who(case, block.request)}{block.name} {which} wrong"
        f"{_likeness(block, part, got, at, given)}\n"
        f"expected {part.content[at : at + _SHOWN].hex(' ')}\n"
        f"     got {got[at : at + _SHOWN].hex(' ')}"
    )
    return Failed(
        part.symptom, detail, block.name if block.lists else "", part.start + at, got[at : at + 64]
    )


def _stray(region: Region, image: Bytes, poison: int, listed: Bytes) -> tuple[int, int] | None:
    """The address and value of the first byte outside the entries that is not poison."""
    head, tail = region.start - region.low, region.end - region.low
    for at, guard in ((region.low, bytes(image[:head])), (region.end, bytes(image[tail:]))):
        if guard.count(poison) != len(guard):
            rest = guard.lstrip(bytes([poison]))
            return at + len(guard) - len(rest), rest[0]
    if region.gap:
        got, wanted = bytes(image[head:tail]), bytes(region.spread(listed, poison))
        if got != wanted:
            at = first_difference(got, wanted)
            return region.start + at, got[at]
    return None


def _stray_write(block: Block, region: Region, before: int, address: int, value: int) -> Failed:
    """`before` is how many listed bytes the regions before this one hold."""
    stride = region.piece + region.gap
    piece = max(0, min(address, region.end - 1) - region.start) // stride
    if address < region.start:
        place, byte = f"{region.start - address} before", before
    else:
        byte = before + min(region.length, (piece + 1) * region.piece) - 1
        end = min(region.end, region.start + piece * stride + region.piece)
        place = f"{address - end + 1} past"
    what = (
        f"the entry with {block.name} byte {max(0, byte):,}" if block.lists else f"the {block.name}"
    )
    detail = f"the byte {place} {what} was {block.poison:#04x}, and is now {value:#04x}"
    return Failed("stray write", detail, block.name if block.lists else "", max(0, byte))


def judge_block(
    block: Block, placed: Placed, result: memoryview, case: Case, given: bytes
) -> Iterator[Failed]:
    """`given` is the request's input."""
    listed = placed.listed(result)
    content = b"".join(listed)
    for part in block.parts:
        if part.content is not None and not content.startswith(part.content, part.start):
            yield _wrong_part(block, part, content[part.start :][: part.length], case, given)
    if rest := content[block.size :].lstrip(bytes([block.poison])):
        byte = len(content) - len(rest)
        detail = f"{block.name} byte {byte:,} is listed, but past the request's {block.size:,}"
        yield Failed("stray write", f"{detail}, and was changed", block.name, byte)
    before = 0
    for index, region in enumerate(placed.regions):
        if stray := _stray(region, placed.image(index, result), block.poison, listed[index]):
            yield _stray_write(block, region, before, *stray)
        before += region.length
