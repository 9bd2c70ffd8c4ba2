"""A report on the terminal."""

import collections
import shlex
import sys
import textwrap
from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sgcrypt.check.results import Failure, Report, Result
from sgcrypt.sizes import count, format_size

_STYLES = {"pass": "green", "FAIL": "bold red", "known": "yellow", "unchecked": "yellow"}


def console() -> Console:
    """Text is never taken for markup, and a pipe gets whole lines."""
    return Console(
        markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 400
    )


def table(*headings: str, right: Sequence[str] = ()) -> Table:
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for heading in headings:
        made.add_column(
            Text(heading), justify="right" if heading in right else "left", overflow="fold"
        )
    return made


def _word(result: Result) -> str:
    if result.verdict != "fail":
        return result.verdict
    return "FAIL" if result.new_failures else "known"


def _verdict(result: Result | None) -> Text:
    return Text(_word(result), _STYLES[_word(result)]) if result else Text("-")


def progress(report: Report, result: Result) -> str:
    return (
        f"{result.driver} on {report.kernel_name(result)}: {_word(result)} ({result.seconds:g} s)"
    )


def _one_kernel(results: Sequence[Result]) -> Table:
    numbers = "Cases", "Largest", "Entries"
    made = table("Driver", "Algorithm", "Verdict", *numbers, right=numbers)
    for it in results:
        reach = f"{it.cases:,}", format_size(it.largest_size), f"{it.most_entries:,}"
        made.add_row(it.driver, it.algorithm, _verdict(it), *(reach if it.cases else ()))
    return made


def _many_kernels(kernels: Mapping[str, Sequence[Result]]) -> Table:
    rows: dict[tuple[str, str], dict[str, Result]] = collections.defaultdict(dict)
    for kernel, results in kernels.items():
        for result in results:
            rows[result.algorithm, result.driver][kernel] = result
    made = table("Driver", "Algorithm", *kernels)
    for (algorithm, driver), row in sorted(rows.items()):
        made.add_row(driver, algorithm, *(_verdict(row.get(kernel)) for kernel in kernels))
    return made


def _show_failure(out: Console, where: str, failure: Failure, options: Sequence[str]) -> None:
    word = "known" if failure.known else "FAIL"
    out.print(Text.assemble((word, _STYLES[word]), f" {where}"))
    lines = failure.explanation.splitlines()
    if failure.known:
        lines = lines[:2]
    elif not failure.shrunk:
        lines.append("It is not fully shrunk.")
    command = "sgcrypt", "replay", failure.case_file, *options
    lines.append(f"Run it again: {shlex.join(command)}")
    out.print(textwrap.indent("\n".join(lines), "  ") + "\n", soft_wrap=True)


def _notes(report: Report, name_kernel: bool) -> list[str]:
    """Each remark once, with the drivers that it is about."""
    remarks: dict[str, list[str]] = collections.defaultdict(list)
    for it in report.results:
        texts = [f"left out {text}" for text in it.left_out] + [
            f"now fixed: {path}" for path in it.fixed
        ]
        texts += [f"unchecked, as {it.reason}"] if it.reason else []
        texts += [f"compared with {it.reference}"] if "plainest" in it.reference else []
        for text in texts:
            remarks[text].append(
                f"{it.driver} ({report.kernel_name(it)})" if name_kernel else it.driver
            )
    return [f"{', '.join(drivers)}: {text}" for text, drivers in remarks.items()]


def show(report: Report, options: Mapping[str, Sequence[str]]) -> None:
    """`options` has those that a replay needs, for each `kernel_spec`."""
    out, results, kernels = console(), report.results, report.by_kernel()
    for result in results:
        where = f"{result.driver} on {report.kernel_name(result)}"
        for failure in result.failures:
            _show_failure(out, where, failure, options[result.kernel_spec])
    if len(kernels) == 1:
        page_size = format_size(results[0].page_size)
        out.print(f"Linux {results[0].kernel}, pages of {page_size}, seed {report.seed}")
    if results:
        out.print(_one_kernel(results) if len(kernels) == 1 else _many_kernels(kernels))
        for note in _notes(report, len(kernels) > 1):
            out.print(note, soft_wrap=True)
        words = collections.Counter(map(_word, results))
        tally = ", ".join(f"{words[word]} {word.lower()}" for word in _STYLES if words[word])
        out.print(f"{count(len(results), 'driver')}: {tally}")
    for error in report.errors:
        print(f"sgcrypt: {error}", file=sys.stderr)
