"""A trigger in words: what a failure depends on, and what it does not."""

from collections.abc import Sequence

from sgcrypt.check import features
from sgcrypt.check.features import Features
from sgcrypt.check.trigger import Condition, Trigger, matches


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
