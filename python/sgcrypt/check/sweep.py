"""The fixed cases: each boundary and each oddity, so that finding a fault is not luck."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from sgcrypt.check.case import PLAIN, Case, Forgery
from sgcrypt.check.runner import cost
from sgcrypt.check.subject import Subject
from sgcrypt.client.layout import Buffer, Layout, Memory

_Changes = Iterator[dict[str, Any]]

_REST = PLAIN.buffers[0]
_APART = Layout((Buffer("vmap"),))
_SMALL = 1 << 16
"""Up to this size, boundaries are tried in every combination. Above it, combinations take turns."""
_MOST_ENTRY_BITS = 16
_COMPOSITE = (2520, 55440)
"""Numbers of blocks with many divisors, for drivers that cut requests up at an odd size."""


def _one(memory: Memory, chain: int = 0, spare: int = 0, **fields: Any) -> Layout:
    return Layout((Buffer(memory, **fields),), chain, spare)


def _cut(*lengths: int) -> Layout:
    """Entries of these lengths, then the rest. Each is an allocation of its own."""
    return Layout((*(replace(_REST, length=length) for length in lengths), _REST))


def _powers(most: int, first: int = 0) -> list[int]:
    return [1 << bits for bits in range(first, most.bit_length())]


def _sides(subject: Subject, layout: Layout) -> list[dict[str, Any]]:
    """A layout as the source, as the destination, and in place."""
    if subject.kind == "hash":
        return [{"src": layout}]
    return [{"src": layout}, {"dst": layout}, {"src": layout, "in_place": "one list"}]


def _each_way(subject: Subject, changes: Iterable[dict[str, Any]]) -> _Changes:
    return ({"operation": operation} | it for it in changes for operation in subject.operations)


def _take_turns(subject: Subject, changes: Iterable[dict[str, Any]]) -> _Changes:
    """Each change once, the direction changing from one to the next."""
    operations = itertools.cycle(subject.operations)
    return ({"operation": next(operations)} | it for it in changes)


def _around(subject: Subject, length: int) -> list[int]:
    return sorted(
        {length + sign * step for sign in (-1, 0, 1) for step in (subject.rules.unit, 16)}
    )


def _lengths(subject: Subject) -> _Changes:
    block, most = subject.rules.block, subject.max_size
    small = {*range(min(block, 64) * 2 + 2), *(block * count for count in range(18))}
    small |= {length for power in _powers(_SMALL) for length in _around(subject, power)}
    small |= {power * 3 for power in _powers(_SMALL // 2)} | {16 * _COMPOSITE[0]}
    places = ["no"] if subject.kind == "hash" else ["no", "one list"]
    yield from _each_way(
        subject, ({"length": it, "in_place": to} for it in sorted(small) for to in places)
    )

    unit = subject.rules.unit
    large = [power + step for power in _powers(most - 1, 17) for step in (-unit, 0, unit)]
    # The largest size is a multiple of the large powers themselves.
    large = [it for it in large if it % (2 << 20)] + [16 * _COMPOSITE[1]]
    ways = itertools.cycle(itertools.product(places, subject.operations))
    for length, (in_place, operation) in zip(large, ways, strict=False):
        yield {"length": length, "in_place": in_place, "operation": operation}
    # The largest size decides every cap below it, so it goes both ways.
    yield from _each_way(subject, [{"length": most // unit * unit, "src": _APART, "dst": _APART}])


def _entry_lengths(subject: Subject) -> _Changes:
    most = min(subject.max_size, subject.machine.kmalloc_max)
    for power in _powers(min(most, _SMALL)):
        for entry in {power - 1, power, power + 1} - {0}:
            layout = _one("kmalloc", entry=entry, gap=7)
            length = subject.legal_length(max(64, 2 * entry + 16))
            sides = [*_sides(subject, layout), {"src": layout, "dst": layout}]
            yield from _take_turns(subject, ({"length": length} | it for it in sides[entry % 2 :]))
    # The lengths of `_lengths` have been single entries. These are followed by another.
    large = (power + step for power in _powers(min(most - 1, 1 << 20), 17) for step in (-1, 1))
    both = (
        {"length": subject.legal_length(it + 16), "src": _cut(it), "dst": _cut(it)} for it in large
    )
    yield from _take_turns(subject, both)


def _entry_counts(subject: Subject) -> _Changes:
    block, turns = subject.rules.block, itertools.count(step=5)
    for power in _powers(1 << _MOST_ENTRY_BITS, 1):
        for count, entry in itertools.product((power - 1, power, power + 1), (1, block)):
            if count > 1025 and entry > 1 and count != (1 << 14) + 1:
                continue
            first = Buffer("kmalloc", (count - 1) * entry, entry=entry, gap=entry)
            layout, length = Layout((first, _REST)), subject.legal_length(count * entry)
            sides = [{"length": length} | it for it in _sides(subject, layout)]
            if count > 1025 and count != (1 << _MOST_ENTRY_BITS) + 1:
                sides = [sides[next(turns) % len(sides)]]
            yield from _take_turns(subject, sides[::-1] if count % 2 else sides)


def _odd_layouts(subject: Subject) -> Iterator[Layout]:
    page, block = subject.machine.page_size, subject.rules.block
    for offset in (1, 2, 3, 4, 8, 15, 32, page - block, page - 8, page - 1):
        yield _one("kmalloc", offset=offset, merge=True)
    for memory, offset in itertools.product(subject.memories, (0, 5, page - 1)):
        yield _one(memory, offset=offset)
    for pages, offset in ((1, 0), (1, page - 1), (17, 5)):
        yield _one("kmalloc", pages_before=pages, offset=offset, merge=True)
    yield from (_cut(1), _cut(8), _cut(10), _cut(block), _cut(block + 1), _cut(block, 3, block))
    yield Layout((_REST, replace(_REST, length=1)))
    yield Layout((_REST, replace(_REST, length=6, offset=1)))
    yield from (replace(PLAIN, spare=spare) for spare in (1, block, page + 3))
    yield _one("kmalloc", entry=block, gap=block, spare=3 * block)
    yield _one("kmalloc", entry=block, gap=0)
    yield _one("kmalloc", entry=3, gap=2, offset=1)
    yield from (_one("kmalloc", entry=block, gap=block, chain=chain) for chain in (1, 2, 127))
    yield replace(_cut(5), chain=1)
    if subject.machine.kasan:
        yield from (_one("slab", entry=entry) for entry in (5, block, block + 1))


def _oddities(subject: Subject) -> _Changes:
    page, block = subject.machine.page_size, subject.rules.block
    short = [subject.legal_length(it) for it in (2, 2 * block + 1)]
    long = subject.legal_length(2 * page + 3 * block + 5)
    for layout in _odd_layouts(subject):
        sides = _sides(subject, layout)
        yield from _each_way(subject, ({"length": it} | side for it in short for side in sides))
        sides += [{"src": layout, "in_place": "two lists"}, {"src": layout, "dst": layout}]
        yield from _take_turns(subject, ({"length": long} | side for side in sides))
    for pages, layout in itertools.product((1, 2, 3, 17), (_APART, _one("vmap", offset=100))):
        yield from _each_way(
            subject, ({"length": pages * page} | it for it in _sides(subject, layout))
        )
    splits = (_cut(block), _cut(block + 4), _cut(2 * block), _one("kmalloc", entry=5, gap=3))
    for src, dst in itertools.permutations(splits, 2):
        yield from _take_turns(subject, [{"length": 4 * block, "src": src, "dst": dst}])
    for layout in (
        _one("vmap", offset=1),
        _one("vmap", chain=7, spare=16),
        _one("kmalloc", entry=1000, gap=9),
    ):
        yield from _each_way(subject, [{"length": 1 << 17, "src": layout, "dst": layout}])
    for memory in subject.memories:
        yield {"length": subject.rules.min_length, "src": _one(memory, spare=block)}


def _circumstances(subject: Subject) -> _Changes:
    """All that is neither size nor layout, each alone."""
    page, block = subject.machine.page_size, subject.rules.block
    places = [Buffer("kmalloc", offset=offset) for offset in (1, 2, 4, 8, page - 3)]
    places += [
        Buffer("stack"),
        Buffer("stack", offset=1),
        Buffer("slab"),
        Buffer("vmap", offset=page - 3),
    ]
    changes: list[dict[str, Any]] = [{name: it} for name in ("iv_at", "key_at") for it in places]
    changes += [{"context": "softirq"}, {"context": "atomic"}, {"backlog": False}]
    changes += [{"in_place": "two lists"}, {"requests": 2, "schedule": "serial"}]
    for length in (0, block, 3 * block + 1, page + block):
        yield from _each_way(
            subject, ({"length": subject.legal_length(length)} | it for it in changes)
        )
    yield from _take_turns(subject, ({"length": (1 << 17) + block} | it for it in changes[-5:] * 2))
    scattered = _one("kmalloc", entry=7, gap=2)
    for context in ("softirq", "atomic"):
        yield from _each_way(
            subject, [{"length": 64 * block, "src": scattered, "dst": _APART, "context": context}]
        )
    keys = ({"key": subject.key(size), "length": 9 * block} for size in subject.key_sizes)
    yield from _each_way(subject, keys)


def _crowds(subject: Subject) -> _Changes:
    block = subject.rules.block
    yield from _each_way(
        subject, ({"requests": count, "length": 2 * block} for count in (2, 3, 17, 130))
    )
    crowds: list[dict[str, Any]] = [
        {"requests": 520, "in_place": "no" if subject.kind == "hash" else "one list"},
        {"requests": 130, "backlog": False},
        {"requests": 70, "context": "softirq"},
        {"requests": 8, "src": _one("kmalloc", entry=5, gap=3), "length": 4 * block},
        {"requests": 4, "schedule": "serial", "length": 4 * block},
    ]
    yield from _take_turns(subject, crowds)
    yield from _each_way(subject, [{"requests": 16, "schedule": "parallel", "length": 1 << 14}])


def _counters(subject: Subject) -> _Changes:
    if not (counter := subject.rules.counter):
        return
    blocks = _one("kmalloc", entry=counter.block, gap=1)
    for bits in range(8, 8 * counter.size + 1, 8):
        for before, after in ((1, 0), (1, 1), (3, 1), (5, 12), (256, 2)):
            iv, length = (
                subject.iv_before_carry(bits, min(before, 255)),
                (before + after) * counter.block,
            )
            yield from (_each_way if before == 3 else _take_turns)(
                subject,
                [
                    {"iv": iv, "length": length},
                    {"iv": iv, "length": length, "src": blocks, "dst": blocks},
                ],
            )
        yield {"iv": subject.iv_before_carry(bits, 1), "length": counter.block + 1}


def _aeads(subject: Subject) -> _Changes:
    rules, block, most = subject.rules, subject.rules.block, subject.max_size
    least, tag = rules.assoc_lengths[0], subject.algorithm.tag_size
    sizes = {
        *range(35),
        *(power + step for power in _powers(_SMALL) for step in (-1, 0, 1)),
        0xFF00,
    }
    for size in sorted(sizes):
        yield from _each_way(
            subject, ({"assoc_length": size, "length": it} for it in (0, 2 * block))
        )
    large = [power + step for power in _powers(min(most, 1 << 20), 17) for step in (-1, 1)]
    yield from _take_turns(subject, ({"assoc_length": size} for size in large))
    yield from _each_way(subject, [{"assoc_length": min(most, (4 << 20) + 1)}])

    assoc = least + 4 if isinstance(rules.assoc_lengths, tuple) else least + 21
    for at in (
        1,
        assoc - 1,
        assoc,
        assoc + 1,
        assoc + block,
        assoc + block + 1,
        assoc + block + tag - 1,
    ):
        yield from _each_way(
            subject, ({"assoc_length": assoc} | it for it in _sides(subject, _cut(at)))
        )
    for layout in _odd_layouts(subject):
        yield from _take_turns(
            subject, ({"assoc_length": assoc} | it for it in _sides(subject, layout))
        )
    yield from _each_way(subject, [{"assoc_length": assoc, "in_place": "two lists"}])
    crossing = _one("vmap", offset=subject.machine.page_size - 3)
    yield from _each_way(subject, ({"length": 0} | it for it in _sides(subject, crossing)))
    for size, in_place in itertools.product(subject.tag_sizes, ("no", "one list")):
        yield from _each_way(subject, [{"tag_size": size, "in_place": in_place}])
    if rules.counts_length:
        for field in range(2, 9):
            iv = f"{field - 1:02x}{subject.iv()[2:]}"
            yield from _each_way(subject, ({"iv": iv, "length": it} for it in (33, 0xFFFF)))
    yield from ({"operation": "decrypt"} | it for it in _forgeries(subject, assoc))


def _forgeries(subject: Subject, assoc: int) -> _Changes:
    tag, copied, unit = subject.algorithm.tag_size, subject.rules.iv_copy, subject.rules.unit
    yield from ({"forgery": Forgery("tag", byte)} for byte in range(tag))
    yield from (
        {"tag_size": size, "forgery": Forgery("tag", size - 1)} for size in subject.tag_sizes
    )
    for layout in (_one("kmalloc", entry=3, gap=1), Layout((_REST, replace(_REST, length=1)))):
        yield from ({"forgery": Forgery("tag", tag - 1)} | it for it in _sides(subject, layout))
    yield from (
        {"forgery": Forgery("tag")} | it for it in ({"context": "softirq"}, {"requests": 3})
    )
    for length in (0, *(subject.legal_length(it + 1) for it in _powers(_SMALL * 2))):
        for in_place in ("no", "one list"):
            case = {"length": length, "assoc_length": assoc, "in_place": in_place}
            yield case | {"forgery": Forgery("tag")}
            yield case | {"forgery": Forgery("text", max(0, length - 1))}
        yield {"length": length, "assoc_length": assoc, "forgery": Forgery("assoc")}
        if length > copied:
            yield {"assoc_length": length, "forgery": Forgery("assoc", length - copied - 1)}
    top, big = subject.max_size // unit * unit, min(subject.max_size, (4 << 20) + 1)
    yield {"length": subject.legal_length((1 << 20) + 1), "forgery": Forgery("tag")}
    yield {"length": top, "forgery": Forgery("text", max(0, top - 1))}
    yield {"assoc_length": big, "forgery": Forgery("assoc", max(0, big - copied - 1))}


def _hash_pieces(subject: Subject) -> _Changes:
    block, page = subject.rules.block, subject.machine.page_size
    sizes = (0, 1, block - 1, block, block + 1, 2 * block, page + 1)
    ways = [
        {"finish": finish, "export": export}
        for finish in ("final", "finup")
        for export in (False, True)
    ]
    splits = [(), *((it,) for it in sizes)]
    for pieces, rest, way in itertools.product(splits, sizes, ways):
        yield {"pieces": pieces, "length": sum(pieces) + rest} | way
    runs = [
        (1,) * (block + 2),
        (block,) * 5,
        (3, block - 3, block),
        (block - 1, 1, 0, 1),
        (7,) * 40,
    ]
    runs += [(1, power + 1) for power in _powers(min(subject.max_size // 2, 1 << 18), 8)]
    for pieces, way in itertools.product(runs, ways):
        yield {"pieces": pieces, "length": sum(pieces) + 5} | way
    short = {"pieces": (block + 3,), "length": 3 * block}
    for layout, way in zip(_odd_layouts(subject), itertools.cycle(ways)):
        yield short | way | {"src": layout}
    others: list[dict[str, Any]] = [
        *({"requests": 3, "schedule": it} for it in ("together", "parallel", "serial")),
        *({"iv_at": it} for it in (Buffer("kmalloc", offset=1), Buffer("stack", offset=2))),
        *({"context": "softirq"}, {"requests": 70}, {"key": subject.key(subject.key_sizes[-1])}),
    ]
    yield from (short | way | other for way in ways for other in others)
    yield {"pieces": (1,), "length": subject.max_size, "finish": "final"}


def _pointers(subject: Subject) -> _Changes:
    """For a function: every kind of memory, at offsets and lengths around page boundaries."""
    page, block = subject.machine.page_size, subject.rules.block
    lengths = (1, 3 * block, page - block, page, page + 1, 2 * page - block, 2 * page, 3 * page + 5)
    for memory, offset in itertools.product(
        subject.memories, (0, 1, block, page - block, page - 1)
    ):
        layout = _one(memory, offset=offset, merge=memory == "kmalloc")
        for length in map(subject.legal_length, lengths):
            sides = [*_sides(subject, layout), {"src": layout, "dst": layout}]
            yield from ({"length": length} | it for it in sides)


def sweep(subject: Subject) -> list[Case]:
    """The cheapest first, so that the first case to meet a fault is already small."""
    groups = [
        _lengths,
        _entry_lengths,
        _entry_counts,
        _oddities,
        _circumstances,
        _crowds,
        _counters,
    ]
    groups += {"aead": [_aeads], "hash": [_hash_pieces], "function": [_pointers]}.get(
        subject.kind, []
    )
    base = subject.base()
    changes = (it for group in groups for it in group(subject) if it.get("length", 0) >= 0)
    cases = dict.fromkeys(filter(None, (subject.usable(replace(base, **it)) for it in changes)))
    return sorted(cases, key=lambda case: (int(cost(subject, case)), case.length))
