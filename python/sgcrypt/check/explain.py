"""A failure in words and pictures."""

import textwrap

from sgcrypt import drawing
from sgcrypt.check import trace
from sgcrypt.check.case import Case
from sgcrypt.check.investigate import Finding
from sgcrypt.check.outcome import Failed
from sgcrypt.check.runner import Runner
from sgcrypt.check.subject import GUARD, Subject
from sgcrypt.client.layout import Buffer
from sgcrypt.client.transform import KMALLOC
from sgcrypt.errors import Error
from sgcrypt.sizes import count

_SCHEDULES = {"together": "in flight together", "parallel": "from every CPU", "serial": "in turn"}
_FIX = (
    "Build each list with sgbuf_alloc_table(&table, buf, len, SGBUF_PER_PAGE, GFP_KERNEL), and "
    "give the cipher one request for the whole buffer."
)
_MISTAKES = {
    "does not exist": "sg_set_buf(), sg_init_one() and virt_to_page() take linear memory only.",
    "another page": "vmalloc pages are not adjacent: one vmalloc_to_page() covers one page.",
    "wrong offset": "The first entry has to start at offset_in_page(buf).",
    "is missing": (
        "An unaligned buffer can touch one page more than len / PAGE_SIZE + 1: "
        "sgbuf_count() gives the number of entries."
    ),
    "is empty": "The crypto API does not allow an empty entry.",
}


def _place(name: str, buffer: Buffer) -> list[str]:
    return (
        [] if buffer == KMALLOC else [f"{name} in {buffer.memory} memory at offset {buffer.offset}"]
    )


def summary(subject: Subject, case: Case) -> str:
    """A case in one line."""
    parts = [f"{case.operation} {count(case.length, 'byte')}"]
    if case.assoc_length:
        parts.append(f"{count(case.assoc_length, 'byte')} of associated data")
    if case.tag_size:
        parts.append(f"a tag of {count(case.tag_size, 'byte')}")
    if case.key_size != subject.key_sizes[0]:
        parts.append(f"a key of {count(case.key_size or 0, 'byte')}")
    if case.iv != subject.iv():
        parts.append(f"IV {case.iv}")
    if case.in_place != "no":
        parts.append(f"in place with {case.in_place}")
    if case.finish != "digest":
        parts.append(
            f"as {' + '.join(map(str, case.hash_pieces)) or 'no updates'}, ending in {case.finish}"
        )
    parts += ["with export and import"] * case.export
    parts += _place("digest" if subject.kind == "hash" else "IV", case.iv_at) + _place(
        "key", case.key_at
    )
    parts += {"process": [], "atomic": ["without MAY_SLEEP"], "softirq": ["in softirq context"]}[
        case.context
    ]
    parts += ["without MAY_BACKLOG"] * (not case.backlog)
    if case.requests > 1:
        parts.append(f"{case.requests} requests {_SCHEDULES[case.schedule]}")
    return ", ".join(parts)


def _pictures(subject: Subject, case: Case, failed: Failed) -> list[str]:
    lines: list[str] = []
    lists = subject.lists(case)
    if case.in_place != "no":
        lists = {"src and dst": lists["dst"]}
    for name, (layout, size) in lists.items():
        cells = drawing.cells(layout, size, subject.machine, GUARD)
        mark = failed.byte if failed.side and failed.side in name else None
        if mark is not None and failed.symptom != "stray write":
            where = drawing.locate(cells, mark, subject.machine.page_size)
            lines.insert(0, f"the first wrong byte is in {failed.side} {where}")
        lines.append(drawing.draw(name, cells, layout.chain, mark))
    return lines


def _restarts_iv(runner: Runner, case: Case, failed: Failed) -> bool:
    """Whether the output from the first wrong block on is that of a new request."""
    subject = runner.subject
    if failed.symptom != "wrong output" or not (failed.byte and case.iv and failed.got):
        return False
    if subject.kind == "aead" or case.requests > 1:
        return False
    start = failed.byte // subject.rules.block * subject.rules.block
    plan = runner.plan(case)
    given, skip = plan.blocks[0].data[start:][: len(failed.got) + 64], failed.byte - start
    got = plan.blocks[-2].parts[1].content[start:][:skip] + failed.got  # type: ignore[index]
    size = len(got) // subject.rules.block * subject.rules.block or len(got)
    plain, sealed = (given, got) if case.operation == "encrypt" else (got, given)
    try:
        key, iv = bytes.fromhex(case.key or ""), bytes.fromhex(case.iv)
        return size >= 4 and subject.reference.function(key, iv, plain[:size]) == sealed[:size]
    except (Error, ValueError):  # Too little is left to be a request of its own.
        return False


def explain(runner: Runner, finding: Finding) -> str:
    subject, case, failed = runner.subject, finding.case, finding.failed
    lines = [summary(subject, case), f"{failed.symptom}: {failed.detail}"]
    if _restarts_iv(runner, case, failed):
        lines.append("from there on, the output is that of a new request: the IV was restarted")
    lines += _pictures(subject, case, failed)
    if finding.depends:
        lines += ["It depends on:", *(f"  - {line}" for line in finding.depends)]
    if finding.intermittent:
        lines.append("It is intermittent: the same case also passes.")
    if subject.kind == "function":
        causes = [text for key, text in _MISTAKES.items() if key in failed.detail]
        lines += textwrap.wrap(" ".join([*causes, _FIX]), 88)
    if log := trace.excerpt(runner.kernel, failed.trace):
        lines += ["Trace:", textwrap.indent(log, "  ")]
    return "\n".join(lines)
