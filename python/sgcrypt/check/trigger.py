"""What a failure depends on: the fewest conditions that tell the failing cases from the passing."""

import math
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from sgcrypt.check import features, shrink
from sgcrypt.check.case import PLAIN, Case
from sgcrypt.check.features import Features
from sgcrypt.check.subject import Subject
from sgcrypt.client.layout import Buffer, Layout, Value
from sgcrypt.errors import InputError


class Condition(Value, frozen=True):
    feature: str
    at_least: int = 0
    at_most: int | None = None
    multiple_of: int = 1

    def __post_init__(self) -> None:
        if not features.is_known(self.feature):
            raise InputError(f"`feature` {self.feature!r} is unknown")
        if self.multiple_of < 1:
            raise InputError("`multiple_of` must be at least 1")

    def holds(self, case: Features) -> bool:
        value = case.get(self.feature, 0)
        too_high = self.at_most is not None and value > self.at_most
        return value >= self.at_least and not too_high and not value % self.multiple_of


Trigger = tuple[Condition, ...]

_WAYS = ("encrypt", "decrypt", "in_place", "out_of_place")


def matches(trigger: Iterable[Condition], case: Features) -> bool:
    return all(condition.holds(case) for condition in trigger)


def akin(one: Trigger, other: Trigger) -> bool:
    """Whether two triggers rest on the same thing, whichever list or direction they name."""

    def topics(trigger: Trigger) -> dict[str, int]:
        named = {it.feature.rpartition(".")[2].removeprefix("all_"): it.at_least for it in trigger}
        return {name: least for name, least in named.items() if name not in _WAYS}

    ours, theirs = topics(one), topics(other)
    shared = {
        name
        for name in ours.keys() & theirs.keys()
        # A threshold moves by a tag or an entry from one direction to the other.
        if abs(ours[name] - theirs[name]) <= (64 if "length" in name or "longest" in name else 2)
    }
    return bool(shared - {"length"}) or shared == ours.keys() == theirs.keys()


def variations(subject: Subject, case: Case) -> Iterator[Case]:
    """Neighbours of a shrunk case. Those that still fail show what does not matter."""
    block, page = subject.rules.block, subject.machine.page_size
    yield from (replace(case, operation=it) for it in subject.operations)
    for length in (case.length + subject.rules.unit, case.length + block, 2 * case.length):
        yield shrink.with_length(case, subject.legal_length(length))
    yield shrink.with_length(case, case.length + -case.length % block)
    yield shrink.with_length(case, subject.legal_length(case.length + 4 * page + 5))
    if subject.kind != "hash":
        odd = case.dst if case.src == PLAIN else case.src
        yield replace(case, src=case.dst, dst=case.src)
        yield replace(case, src=odd, dst=odd, in_place="no")
        yield replace(case, src=odd, in_place="one list")
    # The same length in other entries, and the same number of entries at another length.
    for layout in (Layout((Buffer("vmap"),)), Layout((Buffer("kmalloc", entry=block, gap=block),))):
        if (case.src == case.dst == PLAIN and case.length // block < 1 << 12) or not layout.buffers[
            0
        ].entry:
            yield replace(case, src=layout, dst=layout)
    if case.src == case.dst == PLAIN and case.length > block:
        halves = Layout(
            (Buffer("kmalloc", entry=min(page, max(block, case.length // 2 // block * block))),)
        )
        yield from (replace(case, **{side: halves}) for side in subject.lists(case))
    for side in subject.lists(case):
        layout, count = getattr(case, side), shrink.entry_count(subject, case, side)
        if count > 1 and layout != PLAIN:
            longer = shrink.with_length(case, max(case.length, subject.legal_length(count * block)))
            yield replace(longer, **{side: shrink.counted(layout, count, block)})
        sized = zip(layout.buffers, layout.lengths(subject.lists(case)[side][1]), strict=True)
        flush = tuple(replace(buffer, offset=-length % 16) for buffer, length in sized)
        yield replace(case, **{side: replace(layout, buffers=flush)})
        if len(layout.buffers) == 1 and (offset := layout.buffers[0].offset):
            for aligned in (offset // 16 * 16, 16):
                moved = replace(layout, buffers=(replace(layout.buffers[0], offset=aligned),))
                yield replace(case, **{side: moved})
    if case.src == case.dst == PLAIN:
        flush_with_end = Layout((replace(PLAIN.buffers[0], offset=-case.length % 16),))
        yield replace(case, src=flush_with_end, dst=flush_with_end)
    yield from shrink.on_one_side(subject, case)
    if case.finish != "digest":
        yield replace(case, finish="final" if case.finish == "finup" else "finup")
    yield replace(case, key=subject.key(subject.key_sizes[-1]))


def _common(
    failing: Sequence[Features], plain: Features, block: int, bounded: bool
) -> list[Condition]:
    """All that failing cases share and the plainest case lacks, with bounds on the length."""
    shared = {name: min(case.get(name, 0) for case in failing) for name in failing[0]}
    found = [
        Condition(name, least)
        for name, least in shared.items()
        if least > (plain.get(name, 0) if name in ("key_size", "assoc_length") else 0)
        # So short an entry or update only says that there is data, as the length does.
        and not ("longest" in name and least <= block)
    ]
    lengths = [case.get("length", 0) for case in failing]
    if math.gcd(*lengths) >= block:
        found.append(Condition("length", min(lengths), multiple_of=math.gcd(*lengths)))
    return [*found, Condition("length", at_most=max(lengths))] if bounded else found


def _rank(condition: Condition) -> tuple[bool, bool, bool]:
    """Between conditions that explain as much, the plainer and the more general."""
    side = condition.feature.rpartition(".")[0]
    general = side not in ("src", "dst") and condition.feature != "all_entries"
    return condition.multiple_of == 1, condition.feature == "length", general


def learn(subject: Subject, failing: Sequence[Features], passing: Sequence[Features]) -> Trigger:
    """`failing` starts with the shrunk case."""
    plain, block = features.features(subject, subject.base()), subject.rules.block
    # Only short requests fail if none of the long variations did.
    lengths = [case.get("length", 0) for case in failing]
    bounded = max(lengths) < lengths[0] + subject.machine.page_size

    def common(cases: Sequence[Features]) -> list[Condition]:
        return _common(cases, plain, block, bounded)

    # A case that has all that the shrunk one has, and passes, was luck.
    kept = [failing[0]]
    exact = common(kept)
    passing = [case for case in passing if not matches(exact, case)]
    for case in failing[1:]:
        # One that cannot be told from the passing cases fails for another reason.
        wider = common([*kept, case])
        if not any(matches(wider, other) for other in passing):
            kept.append(case)

    excluded = {
        condition: {index for index, case in enumerate(passing) if not condition.holds(case)}
        for condition in common(kept)
    }
    # Drop conditions while the others still exclude every pass: upper bounds first, then those
    # that explain the least.
    chosen = sorted(excluded, key=lambda it: (it.at_most is None, len(excluded[it]), _rank(it)))
    for condition in sorted(chosen, key=lambda it: it.at_most is None and it.multiple_of == 1):
        others = [excluded[it] for it in chosen if it is not condition]
        if excluded[condition] <= set().union(*others):
            chosen.remove(condition)
    return tuple(reversed(chosen))


def _statement(condition: Condition, trigger: Trigger, passing: Sequence[Features]) -> str:
    name, least = condition.feature, condition.at_least
    if condition.multiple_of > 1:
        return f"needs a multiple of {features.describe(name, condition.multiple_of)}"
    if not features.is_number(name):
        return f"needs {features.describe(name)}"
    others = [it for it in trigger if it is not condition]
    values = [case.get(name, 0) for case in passing if matches(others, case)]
    if condition.at_most is not None:
        above = min(value for value in values if value > condition.at_most)
        return f"fails with {features.describe(name, condition.at_most)}, passes with {above:,}"
    below = max((value for value in values if value < least), default=0)
    if name.endswith(("entries", "requests")):
        below = max(1, below)
    return f"passes with {features.describe(name, below)}, fails with {least:,}"


def _irrelevant(trigger: Trigger, failing: Sequence[Features]) -> list[str]:
    """What was varied, is not in the trigger, and made no difference."""
    topics = {
        "length": ("length", "partial_block", "longest_entry", "longest_piece"),
        "the direction": ("encrypt", "decrypt"),
        "the key size": ("key_size",),
        "working in place": ("in_place", "out_of_place", "two_lists", "splits_differ"),
    }
    needed = {condition.feature.rpartition(".")[2] for condition in trigger}
    same = [case for case in failing if matches(trigger, case)]

    def varies(name: str) -> bool:
        return len({case.get(name, 0) for case in same}) > 1

    found = [
        topic for topic, names in topics.items() if varies(names[0]) and not needed & set(names)
    ]
    if varies("src.entries") and not any(
        "." in it.feature or it.feature in ("splits_differ", "all_entries") for it in trigger
    ):
        found.append("the layout")
    return found


def describe(
    trigger: Trigger, failing: Sequence[Features], passing: Sequence[Features], block: int
) -> list[str]:
    """In sentences, such as "passes with 20 entries in the source, fails with 21"."""

    def is_trivial(it: Condition) -> bool:
        """It only says that there is some data."""
        return it.feature == "length" and 0 < it.at_least <= block and it.multiple_of == 1

    telling = tuple(it for it in trigger if not is_trivial(it)) or trigger
    lines = [_statement(condition, trigger, passing) for condition in telling]
    lines = lines or ["every case that was tried fails"]
    return lines + [f"{topic} does not matter" for topic in _irrelevant(telling, failing)]
