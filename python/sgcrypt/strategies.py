"""Hypothesis strategies for buffers and layouts.

Each shrinks towards one plain kmalloc buffer, and holds any request of up to `max_size` bytes.
"""

from collections.abc import Callable, Sequence

from hypothesis import strategies as st

from sgcrypt.client.layout import Buffer, Layout, Memory

DATA_MEMORY: tuple[Memory, ...] = ("kmalloc", "vmalloc", "vmap")
"""What any driver may be given. Synchronous ones also take "stack" and "module"."""

_ROOM = {"kmalloc": 3 << 20, "slab": 1 << 16, "module": 1 << 17, "stack": 96}
"""A buffer's share of the kinds of memory that have a limit."""
_MOST_ENTRIES = 1 << 15
_GAPS = (0, 1, 3, 16, 64)

CHOICES = 1 << 40
Choose = Callable[[], int]
"""Gives the next number below `CHOICES`."""

_CHOICE = st.integers(0, CHOICES - 1)


def size_from(choice: int, most: int) -> int:
    """From one choice, a size as likely to have any number of bits, and often round."""
    choice, bits = divmod(choice, most.bit_length() + 1)
    choice, near = divmod(choice, 6)
    power = 1 << bits >> 1
    return max(
        0, min(most, power + (choice % power if near > 2 and power else (0, 1, -1)[near % 3]))
    )


def sizes(most: int) -> st.SearchStrategy[int]:
    """Sizes of every magnitude from 0 to `most`, favouring powers of two and their neighbours."""
    return _CHOICE.map(lambda choice: size_from(choice, most))


def _buffer(
    choose: Choose, size: int, length: int | None, memories: Sequence[Memory], page_size: int
) -> Buffer:
    """A buffer for up to `size` bytes. A draw is the cost here, so each decides several things."""
    fitting = [it for it in memories if size <= _ROOM.get(it, size)] or ["vmalloc"]
    choice, index = divmod(choose(), len(fitting))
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
    entry = max(1 + size // most_entries, size_from(choose(), size // 2))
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
    return _buffer(lambda: draw(_CHOICE), max_size, None, memory, page_size)


def choose_layout(
    choose: Choose, max_size: int, memory: Sequence[Memory], page_size: int
) -> Layout:
    choice, count = divmod(choose(), 6)
    choice, chained = divmod(choice, 4)
    choice, longer = divmod(choice, 4)
    spare = 1 + choice % 300 if longer == 3 else 0
    chain = (1, 2, 3, 7, 127)[choice % 5] if chained == 3 else 0
    lengths = [max(1, size_from(choose(), max_size)) for _ in range((0, 0, 0, 1, 1, 3)[count])]
    first = [_buffer(choose, length, length, memory, page_size) for length in lengths]
    return Layout(
        (*first, _buffer(choose, max_size + spare, None, memory, page_size)), chain, spare
    )


@st.composite
def layouts(
    draw: st.DrawFn,
    max_size: int = 1 << 16,
    *,
    memory: Sequence[Memory] = DATA_MEMORY,
    page_size: int = 4096,
) -> Layout:
    """A list over up to four such buffers, which may be chained, and longer than the request."""
    return choose_layout(lambda: draw(_CHOICE), max_size, memory, page_size)
