"""Cases that differ from a shrunk one in one respect, as evidence for its trigger."""

from collections.abc import Iterator

from msgspec.structs import replace

from sgcrypt.check import shrink
from sgcrypt.check.case import PLAIN, Case
from sgcrypt.check.subject import Subject
from sgcrypt.client.layout import Buffer, Layout


def variations(subject: Subject, case: Case) -> Iterator[Case]:
    """Those that still fail show what does not matter."""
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
    apart, blocks = Layout((Buffer("vmap"),)), Layout((Buffer("kmalloc", entry=block, gap=block),))
    yield replace(case, src=apart, dst=apart)
    if case.src == case.dst == PLAIN and case.length // block < 1 << 12:
        yield replace(case, src=blocks, dst=blocks)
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
