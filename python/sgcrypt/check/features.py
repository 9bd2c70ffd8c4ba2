"""The measurable properties of a case, in which a fault's trigger is stated.

Case files hold these names. A property that a plain case lacks is 0, and left out.
"""

import functools
import itertools
import math
from collections.abc import Container, Iterable, Mapping

from sgcrypt.check.case import Case
from sgcrypt.check.subject import GUARD, Subject
from sgcrypt.client import geometry
from sgcrypt.client.geometry import Machine, Span
from sgcrypt.client.layout import APART_BY_CHANCE, Buffer, Layout
from sgcrypt.sizes import count

Features = Mapping[str, int]

_NUMBERS = {
    "length": ("byte", "{amount}"),
    "assoc_length": ("byte", "{amount} of associated data"),
    "requests": ("request", "{amount}"),
    "pieces": ("update", "{amount} before the last"),
    "longest_piece": ("byte", "{amount} in one update"),
    "key_size": ("byte", "{amount} of key"),
    "carry": ("bit", "a carry out of {amount} of the counter"),
    "forged_byte": ("byte", "{amount} before the forged one"),
    "all_entries": ("entry", "{amount} in both lists together"),
    "entries": ("entry", "{amount} in {list}"),
    "longest_entry": ("byte", "{amount} in an entry of {list}"),
}
_PHRASES = {
    "encrypt": "encryption",
    "decrypt": "decryption",
    "partial_block": "a partial last block",
    "in_place": "a request in place",
    "out_of_place": "a request out of place",
    "two_lists": "two lists for the same memory",
    "splits_differ": "lists that are split differently",
    "short_tag": "a shortened tag",
    "forged": "a forgery",
    "no_sleep": "a request without MAY_SLEEP",
    "softirq": "softirq context",
    "no_backlog": "a request without MAY_BACKLOG",
    "in_flight": "requests in flight together",
    "parallel": "requests from several CPUs",
    "stepwise": "a hash in steps",
    "final": "a hash that ends in final",
    "finup": "a hash that ends in finup",
    "export": "an export and import",
    "partial_piece": "an update that ends within a block",
    "whole_piece": "an update that ends at a block boundary",
    "iv_misaligned": "an IV or digest that is not aligned to {boundary} bytes",
    "iv_nonlinear": "an IV or digest outside linear memory",
    "key_misaligned": "a key that is not aligned to {boundary} bytes",
    "key_nonlinear": "a key outside linear memory",
    "split_block": "a block split over entries of {list}",
    "split_tag": "the tag split over entries of {list}",
    "misaligned": "an entry of {list} whose start is not aligned to {boundary} bytes",
    "ragged": "an entry of {list} whose end is not aligned to {boundary} bytes",
    "page_offset": "{list} starting within a page",
    "spans_pages": "an entry of {list} that spans pages",
    "far_offset": "an entry of {list} whose offset is past its first page",
    "chained": "a chain in {list}",
    "spare": "{list} longer than the request",
    "overhang": "an entry of {list} that goes on past the request",
    "apart": "pages of {list} that are not adjacent",
    "nonlinear": "{list} outside linear memory",
    "highmem": "{list} in high memory",
    "slab": "{list} in allocations of the exact size",
}
_LISTS = {"src": "the source", "dst": "the destination", "any": "either list"}


def is_known(name: str) -> bool:
    side, _, rest = name.rpartition(".")
    return side in ("", *_LISTS) and (rest in _NUMBERS or rest in _PHRASES)


def is_number(name: str) -> bool:
    return name.rpartition(".")[2] in _NUMBERS


def describe(name: str, value: int = 1) -> str:
    """Such as "21 entries in the source"."""
    side, _, name = name.rpartition(".")
    noun, text = _NUMBERS.get(name) or ("", _PHRASES[name])
    return text.format(amount=count(value, noun), list=_LISTS.get(side), boundary=32 >> value)


def _misalignment(addresses: Iterable[int]) -> int:
    """0 if all are multiples of 16, and up to 4 if one is odd."""
    return 5 - math.gcd(16, *addresses).bit_length()


def _apart(before: Span, span: Span, page: int, mapped: Container[int]) -> bool:
    """Whether an entry starts a page that does not follow the page before it in the list."""
    if span.address % page:
        return False
    end = before.address + before.length
    jumps = (before.region, end) != (span.region, span.address)
    return span.region in mapped or (jumps and not end % page)


@functools.lru_cache(4096)
def _of_list(
    layout: Layout, size: int, machine: Machine, text: range, block: int, passed: bool
) -> tuple[dict[str, int], int, int]:
    """Also gives a fingerprint of where it is split, and its entries with the spare ones."""
    page, regions = machine.page_size, geometry.regions(layout, size, machine, GUARD)
    spans = geometry.spans(regions, page)
    cuts = [cut for cut in itertools.accumulate(span.length for span in spans) if cut < size]
    used, memories = spans[: len(cuts) + 1], {region.memory for region in regions}
    apart = ("vmap", "highmem", *(() if passed else APART_BY_CHANCE))
    mapped = {index for index, it in enumerate(regions) if it.memory in apart}
    found = {
        "entries": len(used) if len(used) > 1 else 0,
        "longest_entry": max(span.length for span in used),
        "split_block": any(cut in text and (cut - text.start) % block for cut in cuts),
        "split_tag": any(cut > text.stop for cut in cuts),
        "misaligned": _misalignment(span.address for span in used),
        "ragged": _misalignment(span.address + span.length for span in used),
        "page_offset": bool(used[0].address % page) or regions[0].memory in ("stack", "slab"),
        "spans_pages": any(span.address % page + span.length > page for span in used),
        "far_offset": any(region.pages_before for region in regions),
        "chained": 0 < layout.chain < len(used),
        "spare": sum(region.length for region in regions) > size,
        "overhang": sum(span.length for span in used) > size,
        "apart": any(_apart(*pair, page, mapped) for pair in itertools.pairwise(used)),
        "nonlinear": bool(memories - {"kmalloc", "slab"}),
        "highmem": "highmem" in memories,
        "slab": "slab" in memories,
    }
    return found, hash(tuple(cut for cut in cuts if cut < text.stop)), len(spans)


def _of_place(name: str, buffer: Buffer) -> dict[str, int]:
    return {
        f"{name}_misaligned": _misalignment([buffer.offset]),
        f"{name}_nonlinear": buffer.memory not in ("kmalloc", "slab"),
    }


def _carry(subject: Subject, case: Case) -> int:
    """How many low bits of the counter the request carries out of, in whole bytes."""
    if not (counter := subject.rules.counter):
        return 0
    first = counter.read(bytes.fromhex(case.iv))
    last = first - -case.length // counter.block
    return max(0, (first ^ last).bit_length() - 1) // 8 * 8


def _of_hash(case: Case, block: int) -> dict[str, int]:
    ends = [end for end in itertools.accumulate(case.pieces) if end]
    return {
        "stepwise": case.finish != "digest",
        "final": case.finish == "final",
        "finup": case.finish == "finup",
        "export": case.export,
        "pieces": len(case.pieces),
        "longest_piece": max(case.hash_pieces, default=0) if case.finish != "digest" else 0,
        "partial_piece": any(end % block for end in ends),
        "whole_piece": any(not end % block for end in ends),
    }


def features(subject: Subject, case: Case, passed: bool = False) -> Features:
    """Some pages are apart only by chance, so a case that `passed` shows nothing about those."""
    block = subject.rules.block
    found: dict[str, int] = {
        "length": case.length,
        "assoc_length": case.assoc_length,
        "partial_block": bool(case.length % block),
        "key_size": case.key_size or 0,
        "short_tag": subject.tag_size(case) < subject.algorithm.tag_size and subject.kind == "aead",
        "forged": case.forgery is not None,
        "forged_byte": case.forgery.byte if case.forgery else 0,
        "carry": _carry(subject, case),
        "no_sleep": case.context != "process",
        "softirq": case.context == "softirq",
        "no_backlog": not case.backlog,
        "requests": case.requests if case.requests > 1 else 0,
        "in_flight": case.requests > 1 and case.schedule != "serial",
        "parallel": case.schedule == "parallel",
        **_of_place("iv", case.iv_at),
        **_of_place("key", case.key_at),
    }
    splits, listed = set(), 0
    for side, (layout, size) in subject.lists(case).items():
        text = range(case.assoc_length, case.assoc_length + case.length)
        measured, split, entries = _of_list(layout, size, subject.machine, text, block, passed)
        splits.add(split)
        listed += entries
        for name, value in measured.items():
            found[f"{side}.{name}"] = value
            if subject.kind != "hash":
                found[f"any.{name}"] = max(value, found.get(f"any.{name}", 0))
    if subject.kind == "hash":
        found |= _of_hash(case, block)
    else:
        found["all_entries"] = listed if listed > 2 else 0
        found[case.operation] = len(subject.operations) > 1
        found["out_of_place" if case.in_place == "no" else "in_place"] = True
        found |= {"two_lists": case.in_place == "two lists", "splits_differ": len(splits) > 1}
    return {name: int(value) for name, value in found.items() if value}
