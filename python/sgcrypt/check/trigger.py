"""What a failure depends on: the fewest conditions that tell the failing cases from the passing."""

import math
from collections.abc import Iterable, Sequence

from sgcrypt.check import features
from sgcrypt.check.features import Features
from sgcrypt.check.subject import Subject
from sgcrypt.client.layout import Value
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
