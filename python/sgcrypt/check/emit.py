"""A case as a stand-alone kernel module, to attach to a bug report.

csrc/repro.c carries out any plan. This writes the plan as the tables that it includes.
"""

import errno
from collections.abc import Iterable
from pathlib import Path

from sgcrypt import files, sources
from sgcrypt.check.case import Case
from sgcrypt.check.explain import summary
from sgcrypt.check.plan import Block, Plan, Step
from sgcrypt.check.runner import Runner
from sgcrypt.check.subject import Subject
from sgcrypt.client.layout import Layout
from sgcrypt.errors import InputError

_MARK = b"Written by sgcrypt replay --emit-c."
_MAKEFILE = (
    b"""\
# %s
obj-m := repro.o

ifeq ($(KERNELRELEASE),)
KDIR ?= /lib/modules/$(shell uname -r)/build

modules clean:
\t$(MAKE) -C $(KDIR) M=$(CURDIR) $@
endif
"""
    % _MARK
)
_SAFE = frozenset(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 ()-_,.+")
_ESCAPES = [chr(byte) if byte in _SAFE else f"\\{byte:03o}" for byte in range(256)]


def _string(text: str) -> str:
    """Whatever it holds, it stays a string."""
    return '"' + "".join(_ESCAPES[byte] for byte in text.encode()) + '"'


class _Tables:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self.definitions: list[str] = []
        self._names: dict[bytes, str] = {}

    def data(self, data: bytes | None) -> str:
        if not data:
            return "NULL"
        if data not in self._names:
            self._names[data] = name = f"data{len(self._names)}"
            rows = (
                '\t"\\x' + data[at : at + 20].hex("x").replace("x", "\\x") + '"'
                for at in range(0, len(data), 20)
            )
            self.definitions.append(f"static const u8 {name}[] =\n" + "\n".join(rows) + ";")
        return self._names[data]

    def block(self, block: Block) -> str:
        regions = [
            f"{{ IN_{it.memory.upper()}, .size = {it.size}, "
            f".start = {it.start}, .length = {it.length},\n"
            f"\t\t\t  .piece = {it.piece}, .gap = {it.gap}, .max_entry = {it.max_entry}U, "
            f".pages_before = {it.pages_before} }}"
            for it in self._subject.regions(block.layout, block.size)
        ]
        parts = [
            f"{{ {it.start}, {it.length}, {self.data(it.content)} }}"
            for it in block.parts
            if it.length
        ]
        return (
            f"{{\n\t\t.name = {_string(block.name)}, .request = {block.request}, "
            f".poison = {block.poison:#x},\n"
            f"\t\t.lists = {block.lists}, .chain = {block.layout.chain},\n"
            f"\t\t.data = {self.data(block.data)}, .data_length = {len(block.data)},\n"
            f"\t\t.nparts = {len(parts)}, .parts = {{ {', '.join(parts)} }},\n"
            f"\t\t.nregions = {len(regions)}, "
            f".regions = (struct region[]){_array(regions, 3)},\n\t}}"
        )


def _array(items: Iterable[str], depth: int = 1) -> str:
    indent = "\t" * depth
    return "{\n" + "".join(f"{indent}{item},\n" for item in items) + indent[1:] + "}"


def _step(step: Step, last: bool) -> str:
    src, dst, other = (-1 if it is None else it for it in (step.src, step.dst, step.from_slot))
    error = f"-{errno.errorcode[step.error]}" if step.error else "0"
    return (
        f"{{ {step.action.upper()}, .request = {step.request}, .slot = {step.slot}, "
        f".src = {src}, .dst = {dst}, .iv = {step.iv},\n"
        f"\t  .length = {step.length}, .assoc_length = {step.assoc_length}, .from_slot = {other}, "
        f".error = {error}, .wait = {str(last).lower()} }}"
    )


def _header(subject: Subject, case: Case, plan: Plan) -> str:
    tables, key = _Tables(subject), plan.key or b""
    key_block = Block("iv", 0, Layout((case.key_at,)), len(key), key, [], lists=0)
    blocks = [tables.block(block) for block in plan.blocks]
    key_table = tables.block(key_block).replace('"iv"', '"key"')
    steps = [_step(step, step is steps[-1]) for steps in plan.rounds for step in steps]
    flags = ["CRYPTO_TFM_REQ_MAY_SLEEP"] * (case.context == "process")
    flags += ["CRYPTO_TFM_REQ_MAY_BACKLOG"] * case.backlog
    constants = {
        "SUMMARY": _string(summary(subject, case)),
        "DRIVER": _string(subject.algorithm.driver),
        "TYPE": subject.kind.upper(),
        "PAGE_SIZE": subject.machine.page_size,
        "HAS_KEY": int(plan.key is not None),
        "TAG_SIZE": case.tag_size or 0,
        "FLAGS": f"({' | '.join(flags) or 0})",
        "SOFTIRQ": int(case.context == "softirq"),
        "PARALLEL": int(case.schedule == "parallel"),
        "REQUESTS": case.requests,
        "SLOTS": plan.slots,
    }
    sections = [
        f"/* SPDX-License-Identifier: GPL-2.0-only */\n/* {_MARK.decode()} */",
        "\n".join(f"#define CASE_{name} {value}" for name, value in constants.items()),
        *tables.definitions,
        f"static struct block keys[] = {_array([key_table])};",
        f"static struct block blocks[] = {_array(blocks)};",
        f"static struct step steps[] = {_array(steps)};",
    ]
    return "\n\n".join(sections) + "\n"


def emit(runner: Runner, case: Case, folder: Path) -> None:
    if runner.subject.kind == "function":
        raise InputError("--emit-c is for drivers: a function can only be called by its own module")
    contents = {
        "case.h": _header(runner.subject, case, runner.plan(case)).encode(),
        "repro.c": (sources.ROOT / "repro.c").read_bytes(),
        "Makefile": _MAKEFILE,
    }
    for path in (folder / name for name in (*contents, "Kbuild")):
        if path.exists() and _MARK not in path.read_bytes():
            raise InputError(
                f"{path} is there already, and is not a reproducer: choose another folder"
            )
    for name, content in contents.items():
        files.write_whole(folder / name, content)
