"""Making a failing case as small and as plain as it can be.

An attempt can cost a restore or a deadline. So this bisects each size, which finds a threshold
exactly in a few attempts, where Hypothesis's shrinker would take hundreds.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from sgcrypt.check.case import PLAIN, Case
from sgcrypt.check.subject import Subject
from sgcrypt.client import geometry
from sgcrypt.client.layout import APART_BY_CHANCE, Buffer, Layout

_REST = PLAIN.buffers[0]
_PRIMES = (2, 3, 5, 7, 11, 13)
_SIDES = ("src", "dst")


class _Knob(NamedTuple):
    """A number that can be lowered to `least`, in steps of `step`."""

    value: int
    least: int
    step: int
    turn: Callable[[int], Case]


def with_length(case: Case, length: int) -> Case:
    """The case at another length, with what lay within the old one moved within the new."""
    pieces: list[int] = []
    for piece in case.pieces:
        pieces.append(min(piece, length - sum(pieces)))
    forgery = case.forgery
    if forgery and forgery.part == "text" and forgery.byte >= min(length, case.length - 1):
        forgery = replace(forgery, byte=max(0, length - 1))
    return replace(case, length=length, pieces=tuple(pieces), forgery=forgery)


def _with_assoc(subject: Subject, case: Case, size: int) -> Case:
    forgery = case.forgery
    if forgery and forgery.part == "assoc":
        forgery = replace(forgery, byte=max(0, min(forgery.byte, size - subject.rules.iv_copy - 1)))
    return replace(case, assoc_length=size, forgery=forgery)


def _with_buffer(case: Case, side: str, index: int, *new: Buffer) -> Case:
    layout: Layout = getattr(case, side)
    buffers = (*layout.buffers[:index], *new, *layout.buffers[index + 1 :])
    return replace(case, **{side: replace(layout, buffers=buffers)})


def counted(layout: Layout, count: int, entry: int) -> Layout:
    """A list of `count` entries, in the form in which their number is one length."""
    first = Buffer("kmalloc", (count - 1) * entry, entry=entry, gap=entry)
    return replace(layout, buffers=(first, _REST))


def entry_count(subject: Subject, case: Case, side: str) -> int:
    layout, size = subject.lists(case).get(side, (PLAIN, 0))
    return len(geometry.spans(subject.regions(layout, size), subject.machine.page_size))


def on_one_side(subject: Subject, case: Case) -> Iterator[Case]:
    """Where both lists have several entries: as many in all, in the source or the destination."""
    counts = [entry_count(subject, case, side) for side in _SIDES]
    for side in _SIDES if min(counts) > 1 else ():
        longer = with_length(case, max(case.length, subject.legal_length(sum(counts))))
        lists = {"src": PLAIN, "dst": PLAIN, side: counted(PLAIN, sum(counts) - 1, 1)}
        yield replace(longer, in_place="no", **lists)


def _plainer_buffers(buffer: Buffer) -> Iterator[Buffer]:
    yield replace(_REST, length=buffer.length)
    if buffer.memory != "kmalloc":
        yield replace(buffer, memory="kmalloc")
    if buffer.memory in (*APART_BY_CHANCE, "highmem"):
        yield replace(buffer, memory="vmap")
    yield replace(buffer, offset=0)
    yield replace(buffer, pages_before=0)
    if buffer.entry:
        yield replace(buffer, entry=None, gap=0, merge=buffer.memory == "kmalloc")


def _plainer_lists(subject: Subject, case: Case, side: str) -> Iterator[Case]:
    layout: Layout = getattr(case, side)
    if subject.is_plain(case, side):
        return
    yield replace(case, **{side: PLAIN})
    if len(layout.buffers) > 1 or layout.buffers[0].entry:
        yield replace(case, **{side: Layout((replace(_REST, offset=1),))})
    yield replace(case, **{side: replace(layout, chain=0)})
    yield replace(case, **{side: replace(layout, spare=0)})
    count = entry_count(subject, case, side)
    for entry in (1, subject.rules.block) if count > 2 else ():
        if layout.buffers == counted(layout, count, entry).buffers:
            break
        yield replace(case, **{side: counted(layout, count, entry)})
    for index, buffer in enumerate(layout.buffers):
        if buffer.length is not None and len(layout.buffers) > 1:
            yield _with_buffer(case, side, index)
        yield from (_with_buffer(case, side, index, it) for it in _plainer_buffers(buffer))


def _plainer(subject: Subject, case: Case) -> Iterator[Case]:
    base = subject.base()
    kept: dict[str, Any] = {"length": case.length, "operation": case.operation}
    yield replace(base, **kept)
    yield replace(case, finish="digest", pieces=(), export=False)
    if case.in_place != "no":
        yield replace(case, in_place="no")
        yield replace(case, in_place="no", dst=case.src)
        yield replace(case, in_place="one list")
    for name in (field.name for field in msgspec.structs.fields(Case)):
        if name not in ("length", "in_place", *_SIDES):
            yield replace(case, **{name: getattr(base, name)})
    for name in ("iv_at", "key_at"):
        buffer = getattr(case, name)
        yield replace(case, **{name: replace(buffer, offset=0)})
        yield replace(case, **{name: replace(buffer, memory="kmalloc")})
    if case.context == "softirq":
        yield replace(case, context="atomic")
    if case.forgery:
        yield replace(case, forgery=replace(case.forgery, part="tag", byte=0))
    yield replace(case, src=PLAIN, dst=PLAIN)
    if not any(subject.is_plain(case, side) for side in _SIDES):
        yield from (replace(case, **{side: PLAIN}) for side in _SIDES)
        yield from on_one_side(subject, case)
    for side in _SIDES:
        yield from _plainer_lists(subject, case, side)
    yield replace(case, pieces=case.pieces[: len(case.pieces) // 2])
    for index, piece in enumerate(case.pieces[:8]):
        rest = case.pieces[:index] + case.pieces[index + 1 :]
        yield replace(case, pieces=rest, length=case.length - piece)


def _buffer_knobs(case: Case, side: str, index: int) -> Iterator[_Knob]:
    buffer = getattr(case, side).buffers[index]
    for name, least, step in (
        ("length", 1, buffer.entry or 1),
        ("offset", 1, 1),
        ("pages_before", 1, 1),
    ):

        def turn(value: int, name: str = name) -> Case:
            return _with_buffer(case, side, index, replace(buffer, **{name: value}))

        yield _Knob(getattr(buffer, name) or 0, least, step, turn)


def _list_knobs(case: Case, side: str) -> Iterator[_Knob]:
    layout: Layout = getattr(case, side)
    yield _Knob(layout.chain, 1, 1, lambda it: replace(case, **{side: replace(layout, chain=it)}))
    yield _Knob(layout.spare, 1, 1, lambda it: replace(case, **{side: replace(layout, spare=it)}))
    for index in range(len(layout.buffers)):
        yield from _buffer_knobs(case, side, index)


def _piece_knob(case: Case, index: int) -> _Knob:
    def turn(piece: int) -> Case:
        pieces = (*case.pieces[:index], piece, *case.pieces[index + 1 :])
        return replace(case, pieces=pieces, length=case.length - case.pieces[index] + piece)

    return _Knob(case.pieces[index], 0, 1, turn)


def _knobs(subject: Subject, case: Case) -> list[_Knob]:
    rules, forgery = subject.rules, case.forgery

    def length(value: int) -> Case:
        return with_length(case, value)

    def assoc(value: int) -> Case:
        return _with_assoc(subject, case, value)

    # Whole blocks first, which keeps a partial last block as it is.
    near = max(rules.min_length, case.length - rules.block)
    knobs = [
        _Knob(case.requests, 2, 1, lambda it: replace(case, requests=it)),
        _Knob(case.length, rules.min_length, rules.block, length),
        _Knob(case.length, near, rules.unit, length),
        _Knob(case.assoc_length, rules.assoc_lengths[0], 1, assoc),
    ]
    if case.key_size != subject.key_sizes[0] and subject.reference.key_sizes is None:
        knobs.append(_Knob(case.key_size or 0, 0, 1, lambda it: replace(case, key=subject.key(it))))
    if forgery:
        knobs.append(
            _Knob(forgery.byte, 0, 1, lambda it: replace(case, forgery=replace(forgery, byte=it)))
        )
    knobs += [knob for side in _SIDES for knob in _list_knobs(case, side)]
    return knobs + [_piece_knob(case, index) for index in range(min(8, len(case.pieces)))]


class Shrinker:
    """`attempt` gives the tidied case if it fails. `best` is the smallest so far."""

    def __init__(
        self, subject: Subject, case: Case, attempt: Callable[[Case], Case | None]
    ) -> None:
        self._subject, self.best, self._attempt = subject, case, attempt
        self._seen = {case}

    def _try(self, case: Case) -> bool:
        failing = None if case in self._seen else self._attempt(case)
        if failing is None or failing in self._seen:
            return False
        self._seen.add(failing)
        self.best = failing
        return True

    def _lower(self, knob: _Knob) -> None:
        """Bisect the number of steps down from the knob's value."""
        failing, passing = 0, (knob.value - knob.least) // knob.step

        def fails(steps: int) -> bool:
            return self._try(knob.turn(knob.value - steps * knob.step))

        if passing <= 0 or fails(passing) or passing == 1 or not fails(1):
            return
        failing = 1
        while passing - failing > 1:
            middle = (failing + passing) // 2
            failing, passing = (middle, passing) if fails(middle) else (failing, middle)

    def _divide(self) -> bool:
        """A fault at exact multiples of some size has passing lengths between them."""
        case = self.best
        factors = (prime for prime in _PRIMES if case.length and not case.length % prime)
        return any(self._try(with_length(case, case.length // prime)) for prime in factors)

    def run(self) -> Case:
        before = None
        while before != self.best:
            before = self.best
            while any(map(self._try, _plainer(self._subject, self.best))):
                pass
            index = 0
            while index < len(knobs := _knobs(self._subject, self.best)):
                self._lower(knobs[index])
                index += 1
            while self._divide():
                pass
        return self.best
