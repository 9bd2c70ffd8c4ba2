"""Hypothesis strategies for buffers and layouts.

Each shrinks towards one plain kmalloc buffer, and holds any request of up to `max_size` bytes.
"""

from collections.abc import Sequence

from hypothesis import strategies as st

from sgcrypt.client.layout import Buffer, Layout, Memory

DATA_MEMORY: tuple[Memory, ...] = ("kmalloc", "vmalloc", "vmap")
"""What any driver may be given. Synchronous ones also take "stack" and "module"."""

_ROOM = {"kmalloc": 3 << 20, "slab": 1 << 16, "module": 1 << 17, "stack": 96}
"""A buffer's share of the kinds of memory that have a limit."""
_MOST_ENTRIES = 1 << 15
_GAPS = (0, 1, 3, 16, 64)

_CHOICE = st.integers(0, (1 << 40) - 1)


def _size(choice: int, most: int) -> int:
    """From one draw, a size that is as likely to have any number of bits, and is often round."""
    choice, bits = divmod(choice, most.bit_length() + 1)
    choice, near = divmod(choice, 6)
    power = 1 << bits >> 1
    return max(
        0, min(most, power + (choice % power if near > 2 and power else (0, 1, -1)[near % 3]))
    )


def sizes(most: int) -> st.SearchStrategy[int]:
    """Sizes of every magnitude from 0 to `most`, favouring powers of two and their neighbours."""
    return _CHOICE.map(lambda choice: _size(choice, most))


def draw_size(draw: st.DrawFn, most: int) -> int:
    """`draw(sizes(most))`, without the cost of a new strategy."""
    return _size(draw(_CHOICE), most)


def _buffer(
    draw: st.DrawFn, size: int, length: int | None, memories: Sequence[Memory], page_size: int
) -> Buffer:
    """A buffer for up to `size` bytes. A draw is the cost here, so each decides several things."""
    fitting = [it for it in memories if size <= _ROOM.get(it, size)] or ["vmalloc"]
    choice, index = divmod(draw(_CHOICE), len(fitting))
    memory = fitting[index]
    choice, cut = divmod(choice, 4)
    choice, edge = divmod(choice, 4)
    choice, far = divmod(choice, 8)
    choice, gap = divmod(choice, len(_GAPS))
    offset = (0, choice % 64, page_size - 1 - choice % 64, choice % page_size)[edge]
    pages_before = 1 + choice % 3 if far == 7 and memory == "kmalloc" else 0
    if cut < 2:
        merge = cut == 0 and memory == "kmalloc"
        return Buffer(memory, length, offset, merge, pages_before=pages_before)
    most_entries = 256 if memory == "slab" else _MOST_ENTRIES
    entry = max(1 + size // most_entries, draw_size(draw, size // 2))
    spread = size + size // entry * _GAPS[gap]
    gap = _GAPS[gap] if spread <= _ROOM.get(memory, size + (1 << 20)) else 0
    return Buffer(memory, length, offset, entry=entry, gap=gap, pages_before=pages_before)


@st.composite
def buffers(
    draw: st.DrawFn,
    max_size: int = 1 << 16,
    *,
    memory: Sequence[Memory] = DATA_MEMORY,
    page_size: int = 4096,
) -> Buffer:
    """A buffer without a length: any memory, any offset, cut into entries in any way."""
    return _buffer(draw, max_size, None, memory, page_size)


def draw_layout(draw: st.DrawFn, max_size: int, memory: Sequence[Memory], page_size: int) -> Layout:
    choice, count = divmod(draw(_CHOICE), 6)
    choice, chained = divmod(choice, 4)
    choice, longer = divmod(choice, 4)
    spare = 1 + choice % 300 if longer == 3 else 0
    chain = (1, 2, 3, 7, 127)[choice % 5] if chained == 3 else 0
    lengths = [max(1, draw_size(draw, max_size)) for _ in range((0, 0, 0, 1, 1, 3)[count])]
    first = [_buffer(draw, length, length, memory, page_size) for length in lengths]
    return Layout((*first, _buffer(draw, max_size + spare, None, memory, page_size)), chain, spare)


@st.composite
def layouts(
    draw: st.DrawFn,
    max_size: int = 1 << 16,
    *,
    memory: Sequence[Memory] = DATA_MEMORY,
    page_size: int = 4096,
) -> Layout:
    """A list over up to four such buffers, which may be chained, and longer than the request."""
    return draw_layout(draw, max_size, memory, page_size)
