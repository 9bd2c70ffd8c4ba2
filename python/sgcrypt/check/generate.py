"""Random cases, from Hypothesis, that combine what the sweep tries alone."""

import contextlib
import functools
import random
from collections.abc import Iterator
from typing import Any

import hypothesis
from hypothesis import strategies as st
from hypothesis.internal.conjecture import providers

from sgcrypt.check import jobs
from sgcrypt.check.case import Case, Forgery
from sgcrypt.check.subject import Subject
from sgcrypt.client.layout import Buffer, Layout
from sgcrypt.errors import SetupError
from sgcrypt.strategies import CHOICES, choose_layout, size_from

_USUAL_SIZE = 1 << 17
"""Few cases are larger than this: the sweep has the large ones, and they cost the most."""
_ALL_DRAWN = "all drawn"
_TOGETHER = 16
"""Cases in each message from the process that draws them."""
_BYTES = 96
"""In a draw. Few cases need a second."""
_DRAW = st.binary(min_size=_BYTES, max_size=_BYTES)


class _Dice:
    """Many small decisions from few draws. Zeros give the plainest case."""

    def __init__(self, draw: st.DrawFn) -> None:
        self._draw, self._value, self._range = draw, 0, 0

    def below(self, count: int) -> int:
        if self._range < count << 8:
            self._value, self._range = int.from_bytes(self._draw(_DRAW)), 1 << 8 * _BYTES
        self._range //= count
        self._value, roll = divmod(self._value, count)
        return roll

    def choose(self) -> int:
        return self.below(CHOICES)

    def size(self, most: int) -> int:
        return size_from(self.choose(), most)

    def one_in(self, count: int) -> bool:
        return self.below(count) == count - 1

    def pick(self, *options: Any) -> Any:
        return options[self.below(len(options))]


def _circumstances(dice: _Dice, subject: Subject, length: int) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "key": subject.key(dice.pick(*subject.key_sizes), dice.below(64)),
        "iv": subject.iv(dice.below(64)),
    }
    for name in ("iv_at", "key_at"):
        if dice.one_in(4):
            small = len(fields["key"] or "") <= 256
            memory = dice.pick("kmalloc", "stack" if small else "slab", "vmap")
            fields[name] = Buffer(memory, offset=dice.below(16))
    if subject.rules.counter and dice.one_in(3):
        bits = 8 * (1 + dice.below(subject.rules.counter.size))
        blocks = 1 + dice.below(min(255, 1 + length // subject.rules.counter.block))
        fields["iv"] = subject.iv_before_carry(bits, blocks)
    if subject.kind != "function":
        fields["backlog"] = not dice.one_in(8)
        if length <= _USUAL_SIZE:
            fields["context"] = dice.pick("process", "process", "atomic", "softirq")
        if length <= 4096 and dice.one_in(8):
            fields["requests"] = 2 + dice.below(6)
            fields["schedule"] = dice.pick("together", "parallel", "serial")
    return fields


def _aead(dice: _Dice, subject: Subject, operation: str, length: int) -> dict[str, Any]:
    legal = subject.rules.assoc_lengths
    most = max(0, min(subject.max_size, _USUAL_SIZE) - legal[0])
    assoc = dice.pick(*legal) if isinstance(legal, tuple) else legal[0] + dice.size(most)
    fields = {"assoc_length": assoc, "tag_size": dice.pick(None, *subject.tag_sizes)}
    if operation == "decrypt" and dice.one_in(3):
        room = subject.rules.forgeable(subject.base(length=length, **fields))
        part = dice.pick(*(name for name, size in room.items() if size))
        fields["forgery"] = Forgery(part, dice.below(room[part]))
    return fields


def _hash(dice: _Dice, length: int) -> dict[str, Any]:
    if (finish := dice.pick("digest", "final", "finup")) == "digest":
        return {}
    pieces: list[int] = []
    for _ in range(dice.below(6)):
        pieces.append(dice.size(length - sum(pieces)))
    return {"finish": finish, "pieces": tuple(pieces), "export": dice.one_in(2)}


def _layout(dice: _Dice, subject: Subject, size: int) -> Layout:
    layout = choose_layout(dice.choose, size, subject.memories, subject.machine.page_size)
    if subject.kind != "function":
        return layout
    last = layout.buffers[-1]
    return Layout((Buffer(last.memory, offset=last.offset),))


@st.composite
def cases(draw: st.DrawFn, subject: Subject) -> Case:
    dice, unit = _Dice(draw), subject.rules.unit
    most = subject.max_size if dice.one_in(16) else min(subject.max_size, _USUAL_SIZE)
    length = subject.legal_length(dice.size(most // unit) * unit)
    fields = {"operation": dice.pick(*subject.operations), "length": length}
    fields |= _circumstances(dice, subject, length)
    if subject.kind == "aead":
        fields |= _aead(dice, subject, fields["operation"], length)
    size = length + fields.get("assoc_length", 0) + subject.algorithm.tag_size
    fields["src"] = _layout(dice, subject, size)
    if subject.kind == "hash":
        fields |= _hash(dice, length)
    elif dice.one_in(3):
        fields["in_place"] = dice.pick(
            "one list", "one list" if subject.kind == "function" else "two lists"
        )
    else:
        fields["dst"] = _layout(dice, subject, size)
    return subject.base(**fields)


def _backend(seed: int) -> str:
    """A Hypothesis backend whose bytes are uniform, and follow from the seed alone.

    The default one favours small draws, repeats cases with slight changes, and mixes in constants
    from whatever local modules have been imported.
    """
    rng = random.Random(seed)

    class Uniform(providers.HypothesisProvider):
        def draw_bytes(self, min_size: int = 0, max_size: int = 0) -> bytes:
            return rng.randbytes(max_size)

    providers.AVAILABLE_PROVIDERS["sgcrypt"] = Uniform
    return "sgcrypt"


def _draw(subject: Subject, seed: int, count: int, send: jobs.Send) -> None:
    """Shrinking is not left to Hypothesis: see shrink.py."""
    left = count
    drawn: list[Case] = []

    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        backend=_backend(seed),
        max_examples=max(1, count),
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(cases(subject))
    def collect(case: Case) -> None:
        nonlocal left
        left -= 1
        if left >= 0 and (usable := subject.usable(case)):
            drawn.append(usable)
        if len(drawn) == _TOGETHER:
            send(drawn)
            drawn.clear()

    collect()
    send(drawn)
    send(_ALL_DRAWN)


def generate(subject: Subject, seed: int, count: int) -> Iterator[Case]:
    """The same seed gives the same cases. Another process draws them while the first ones run."""
    job = functools.partial(_draw, subject, seed, count)
    with contextlib.closing(jobs.run([job], 1)) as messages:
        for _, message in messages:
            if message is None:
                raise SetupError("the process that draws random cases died")
            if message == _ALL_DRAWN:
                return
            yield from message
