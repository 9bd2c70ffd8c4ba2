"""A report on the terminal."""

import collections
import shlex
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path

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


def progress(result: Result) -> str:
    return f"{result.driver} on {result.kernel}: {_word(result)} ({result.seconds:g} s)"


def _one_kernel(results: Sequence[Result]) -> Table:
    numbers = "Cases", "Largest", "Entries"
    made = table("Driver", "Algorithm", "Verdict", *numbers, right=numbers)
    for it in results:
        reach = f"{it.cases:,}", format_size(it.largest_size), f"{it.most_entries:,}"
        made.add_row(it.driver, it.algorithm, _verdict(it), *(reach if it.cases else ()))
    return made


def _many_kernels(results: Sequence[Result], kernels: Sequence[str]) -> Table:
    rows: dict[tuple[str, str], dict[str, Result]] = collections.defaultdict(dict)
    for result in results:
        rows[result.algorithm, result.driver][result.kernel] = result
    made = table("Driver", "Algorithm", *kernels)
    for (algorithm, driver), row in sorted(rows.items()):
        made.add_row(driver, algorithm, *(_verdict(row.get(kernel)) for kernel in kernels))
    return made


def _show_failure(out: Console, result: Result, failure: Failure, modules: Sequence[Path]) -> None:
    word = "known" if failure.known else "FAIL"
    out.print(Text.assemble((word, _STYLES[word]), f" {result.driver} on {result.kernel}"))
    lines = failure.explanation.splitlines()
    if failure.known:
        lines = lines[:2]
    elif not failure.shrunk:
        lines.append("It is not fully shrunk.")
    command = [
        "sgcrypt",
        "replay",
        failure.case_file,
        *(it for path in modules for it in ("--module", str(path))),
    ]
    lines.append(f"Run it again: {shlex.join(command)}")
    out.print(textwrap.indent("\n".join(lines), "  ") + "\n", soft_wrap=True)


def _notes(results: Sequence[Result], name_kernel: bool) -> list[str]:
    """Each remark once, with the drivers that it is about."""
    remarks: dict[str, list[str]] = collections.defaultdict(list)
    for it in results:
        texts = [f"left out {text}" for text in it.left_out] + [
            f"now fixed: {path}" for path in it.fixed
        ]
        texts += [f"unchecked, as {it.reason}"] if it.reason else []
        texts += [f"compared with {it.reference}"] if "plainest" in it.reference else []
        for text in texts:
            remarks[text].append(f"{it.driver} ({it.kernel})" if name_kernel else it.driver)
    return [f"{', '.join(drivers)}: {text}" for text, drivers in remarks.items()]


def show(report: Report, modules: Sequence[Path]) -> None:
    out, results = console(), report.results
    kernels = list(dict.fromkeys(result.kernel for result in results))
    for result in results:
        for failure in result.failures:
            _show_failure(out, result, failure, modules)
    if len(kernels) == 1:
        out.print(
            f"Linux {kernels[0]}, pages of {format_size(results[0].page_size)}, seed {report.seed}"
        )
    if results:
        out.print(_one_kernel(results) if len(kernels) == 1 else _many_kernels(results, kernels))
        for note in _notes(results, len(kernels) > 1):
            out.print(note, soft_wrap=True)
        words = collections.Counter(map(_word, results))
        tally = ", ".join(f"{words[word]} {word.lower()}" for word in _STYLES if words[word])
        out.print(f"{count(len(results), 'driver')}: {tally}")
    for error in report.errors:
        print(f"sgcrypt: {error}", file=sys.stderr)
