"""Checking one driver: the sweep and the random cases, and the verdict."""

import collections
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from sgcrypt.check import casefile, outcome
from sgcrypt.check.case import Case
from sgcrypt.check.casefile import CaseFile
from sgcrypt.check.faults import Faults
from sgcrypt.check.generate import generate
from sgcrypt.check.investigate import Finding, confirm
from sgcrypt.check.journal import Journal
from sgcrypt.check.outcome import Failed, Outcome, Passed, Skipped
from sgcrypt.check.probe import probe
from sgcrypt.check.results import Result
from sgcrypt.check.runner import Runner, find
from sgcrypt.check.selection import Task
from sgcrypt.check.settings import Settings
from sgcrypt.check.sweep import sweep
from sgcrypt.client.kernel import Kernel
from sgcrypt.errors import Error, InputError
from sgcrypt.sizes import count, format_size

_COPIES = 6
"""How many times its size a case may need in the kernel, for its buffers and the relay's."""
_NO_TIME = Skipped("the first of them failed too, and the time for shrinking was used up")
_LISTED = Skipped("they would meet a fault that is listed")


def blank_result(kernel: Kernel, task: Task) -> Result:
    result = Result(
        kernel.release, kernel.page_size, task.algorithm, task.driver, required=task.required
    )
    result.reason = task.reason or result.reason
    return result


class DriverCheck:
    """`origin` has what case files say of the kernel. `changed` is told of each step forward."""

    def __init__(
        self,
        kernel: Kernel,
        task: Task,
        settings: Settings,
        origin: Mapping[str, Any],
        known: Mapping[Path, CaseFile],
        changed: Callable[[Result], None],
    ) -> None:
        self._kernel, self._task, self._settings = kernel, task, settings
        self._known, self._changed = known, changed
        self._result = blank_result(kernel, task)
        self._skipped: collections.Counter[str] = collections.Counter()
        fields = {"kind": task.kind, "algorithm": task.algorithm, "driver": task.driver, **origin}
        self._blank = CaseFile(
            format=casefile.FORMAT, case=Case("digest", 0), kernel=kernel.release, **fields
        )
        self._journal = Journal(settings.out, self._blank)

    def _follow_up(self, case: Case, failed: Failed) -> Outcome:
        """What a failure turns out to be."""
        faults = self._faults
        if faults.lists(failed):
            return _LISTED
        if not self._kernel.device.link.can_restore:
            faults.add(Finding(case, failed))
        elif faults.seconds_left <= 0 and self._result.new_failures:
            return _NO_TIME
        elif finding := confirm(self._runner, case, failed, faults.evidence.passed):
            faults.investigate(finding)
        else:
            return Passed(0)
        return failed

    def _run_case(self, case: Case) -> None:
        try:
            came = self._runner.run(case)
        except InputError:  # Its buffers are too much for the stack together.
            return
        if isinstance(came, Failed):
            came = self._follow_up(case, came)
        if isinstance(came, Skipped):
            self._skipped[came.reason] += 1
            return
        result = self._result
        result.cases += 1
        if isinstance(came, Passed):
            result.largest_size = max(result.largest_size, case.length)
            result.most_entries = max(result.most_entries, came.entries)
            self._faults.evidence.passed.append(case)

    def _run_cases(self, cases: Iterable[Case]) -> None:
        for case in self._runner.look_ahead(cases):
            if self._faults.evidence.explained(case):
                self._skipped[_LISTED.reason] += 1
            elif self._skipped[_NO_TIME.reason]:
                self._skipped[_NO_TIME.reason] += 1
            else:
                self._run_case(case)

    def _start(self) -> None:
        kernel, task, result = self._kernel, self._task, self._result
        algorithm = find(kernel, task.kind, task.driver, task.algorithm)
        room = 1 << (kernel.device.describe().available // _COPIES).bit_length() >> 1
        self._runner = runner = Runner(kernel, algorithm, min(self._settings.max_size, room))
        limit = runner.subject.reference.max_length or self._settings.max_size
        if room < min(limit, self._settings.max_size):
            result.left_out.append(f"sizes over {format_size(room)}, which free memory cannot hold")
        elif limit < self._settings.max_size:
            runner.subject.max_size = limit
            result.left_out.append(f"sizes over {format_size(limit)}, where the reference stops")
        self._faults = Faults(
            runner, self._settings, self._blank, self._known, result, self._changed
        )
        if not kernel.device.link.disposable:
            runner.before_each = self._journal.write
        result.reference = "an independent library"
        if runner.oracle:
            itself = runner.oracle.driver == task.driver
            result.reference = (
                f"{'itself' if itself else runner.oracle.driver}, on the plainest layout"
            )

    def _check(self) -> str:
        """Gives the reason if the driver stays unchecked."""
        self._start()
        subject, settings = self._runner.subject, self._settings
        self._result.left_out += probe(self._runner)
        if not subject.key_sizes:
            return "it refuses every key that was tried, so it may be keyed by hardware"
        self._faults.replay_known()
        self._run_cases(sweep(subject))
        self._run_cases(generate(subject, settings.seed, settings.cases))
        if self._skipped[outcome.NO_ROOM.reason] > self._result.cases:
            return outcome.NO_ROOM.reason
        return "" if self._result.cases else "no case could be run"

    def run(self) -> Result:
        result, started = self._result, time.monotonic()
        try:
            reason = self._check()
        except Error as error:
            reason = str(error)
        if self._journal.written and self._kernel.device.link.dead:
            reason += f"; the last case sent is in {self._journal.path}"
        elif self._journal.written:
            self._journal.discard()
        result.left_out += [f"{count(n, 'case')}: {why}" for why, n in self._skipped.items() if n]
        if result.new_failures or (result.failures and not reason):
            result.left_out += [f"the rest: {reason}"] if reason else []
            result.verdict, result.reason = "fail", ""
        else:
            result.verdict, result.reason = "unchecked" if reason else "pass", reason
        result.seconds = round(time.monotonic() - started, 1)
        return result
