"""A driver under test, and what is known of the cases that it takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from msgspec.structs import replace

from sgcrypt.abi import lib
from sgcrypt.check.case import PAGES, PLAIN, Case, pattern
from sgcrypt.check.contract import NOT_FOR_DMA, Rules
from sgcrypt.client import geometry
from sgcrypt.client.device import Algorithm
from sgcrypt.client.geometry import Machine
from sgcrypt.client.layout import Layout, Memory
from sgcrypt.errors import InputError
from sgcrypt.references import Reference

GUARD = 64
"""Bytes of poison before and after each buffer."""

Operation = Literal["encrypt", "decrypt", "digest"]


@dataclass
class Subject:
    algorithm: Algorithm
    machine: Machine
    reference: Reference
    max_size: int
    key_sizes: Sequence[int | None] = (None,)
    """Those that the driver takes, the usual one first. None is no key."""
    tag_sizes: Sequence[int] = ()
    rules: Rules = field(init=False)

    def __post_init__(self) -> None:
        self.rules = Rules(self.algorithm, self.machine)
        self.kind = self.algorithm.kind

    @cached_property
    def operations(self) -> tuple[Operation, ...]:
        if self.kind == "hash":
            return ("digest",)
        if self.algorithm.flags & lib.SGCRYPT_NO_DECRYPT:
            return ("encrypt",)
        return (
            ("decrypt",)
            if self.algorithm.flags & lib.SGCRYPT_NO_ENCRYPT
            else ("encrypt", "decrypt")
        )

    @cached_property
    def memories(self) -> tuple[Memory, ...]:
        """What data may lie in."""
        extra: dict[Memory, bool] = {"highmem": self.machine.highmem, "slab": self.machine.kasan}
        extra |= dict.fromkeys(NOT_FOR_DMA, not self.algorithm.asynchronous)
        return ("kmalloc", "vmalloc", "vmap", *(memory for memory, legal in extra.items() if legal))

    def key(self, size: int | None, variant: int = 0) -> str | None:
        return None if size is None else pattern(1000 + variant, size).hex()

    def iv(self, variant: int = 0) -> str:
        """One whose counter, if it has one, is far from a carry."""
        iv, counter = pattern(2000 + variant, self.algorithm.iv_size), self.rules.counter
        if counter:
            iv = counter.write(iv, counter.read(iv) >> 32 << 32)
        return (b"\3" + iv[1:] if self.rules.counts_length else iv).hex()

    def iv_before_carry(self, bits: int, blocks: int) -> str:
        """One whose counter is `blocks` short of a carry out of its low `bits`."""
        iv, counter = bytes.fromhex(self.iv()), self.rules.counter
        assert counter
        return counter.write(
            iv, (counter.read(iv) >> bits + 1 << bits + 1) + (1 << bits) - blocks
        ).hex()

    def base(self, **changes: Any) -> Case:
        """The plainest case, but for `changes`."""
        fields: dict[str, Any] = {
            "operation": self.operations[0],
            "length": self.rules.block,
            "key": self.key(self.key_sizes[0]),
            "iv": self.iv(),
            "assoc_length": self.rules.assoc_lengths[0],
        }
        return Case(**fields | changes)

    def legal_length(self, length: int) -> int:
        """The least legal length from this one on."""
        return max(self.rules.min_length, length + -length % self.rules.unit)

    def tag_size(self, case: Case) -> int:
        return (case.tag_size or self.algorithm.tag_size) if self.kind == "aead" else 0

    def sizes(self, case: Case) -> tuple[int, int]:
        """How many bytes the source and the destination list need."""
        if self.kind == "hash":
            return max(case.hash_pieces, default=0), 0
        short = case.assoc_length + case.length
        long = short + self.tag_size(case)
        if case.in_place != "no":
            return long, long
        return (short, long) if case.operation == "encrypt" else (long, short)

    def _fit(self, layout: Layout, size: int) -> Layout:
        return PAGES if size > self.machine.kmalloc_max and layout == PLAIN else layout.fit(size)

    def tidy(self, case: Case) -> Case:
        """The same case, without what makes no difference to it."""
        src_size, dst_size = self.sizes(case)
        has_dst = case.in_place == "no" and self.kind != "hash"
        return replace(
            case,
            src=self._fit(case.src, src_size),
            dst=self._fit(case.dst, dst_size) if has_dst else PLAIN,
            schedule=case.schedule if case.requests > 1 else "together",
        )

    def is_plain(self, case: Case, side: str) -> bool:
        """Whether a list of a tidy case is the plainest that its size allows."""
        return bool(getattr(self.tidy(replace(case, **{side: PLAIN})), side) == getattr(case, side))

    def lists(self, case: Case) -> dict[str, tuple[Layout, int]]:
        """Layout and size of each list that a case has."""
        src_size, dst_size = self.sizes(case)
        src = {"src": (case.src, src_size)}
        if self.kind == "hash":
            return src
        return src | {"dst": (case.dst if case.in_place == "no" else case.src, dst_size)}

    def regions(self, layout: Layout, size: int) -> list[geometry.Region]:
        return geometry.regions(layout, size, self.machine, GUARD)

    def objection(self, case: Case) -> str | None:
        """Why a case cannot be held against this driver, or None."""
        if objection := self.rules.objection(case):
            return objection
        if case.operation not in self.operations:
            return f"{self.algorithm.driver} does not {case.operation}"
        if case.length > (self.reference.max_length or case.length):
            return f"the reference stops at a `length` of {self.reference.max_length}"
        if self.kind == "function" and not _suits_function(case):
            return "a function takes one buffer on each side, one call at a time"
        return None

    def usable(self, case: Case) -> Case | None:
        """The case, tidied, if it is legal and within the limits."""
        if max(case.length, case.assoc_length) > self.max_size or self.objection(case):
            return None
        try:
            case = self.tidy(case)
            for layout, size in self.lists(case).values():
                self.regions(layout, size)
        except InputError:  # That kind of memory cannot hold it.
            return None
        return case


def _suits_function(case: Case) -> bool:
    return (
        (case.context, case.backlog, case.requests) == ("process", True, 1)
        and case.in_place != "two lists"
        and all(
            len(it.buffers) == 1
            and not (it.chain or it.buffers[0].entry or it.buffers[0].pages_before)
            for it in (case.src, case.dst)
        )
    )
