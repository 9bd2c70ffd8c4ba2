"""Checking one driver: the sweep, the random cases, and each fault that they meet."""

import collections
import contextlib
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from msgspec.structs import replace

from sgcrypt.check import casefile, outcome, shrink, trigger
from sgcrypt.check.case import Case
from sgcrypt.check.casefile import CaseFile
from sgcrypt.check.explain import explain
from sgcrypt.check.features import features
from sgcrypt.check.generate import generate
from sgcrypt.check.investigate import Evidence, Finding, Investigation, confirm, recur
from sgcrypt.check.outcome import Failed, Passed, Skipped
from sgcrypt.check.probe import probe
from sgcrypt.check.replay import adapt
from sgcrypt.check.results import Failure, Result
from sgcrypt.check.runner import Runner, find, slowdown
from sgcrypt.check.selection import Task
from sgcrypt.check.settings import Settings
from sgcrypt.check.sweep import sweep
from sgcrypt.client.kernel import Kernel
from sgcrypt.errors import Error, InputError
from sgcrypt.sizes import count, format_size

_COPIES = 6
"""How many times its size a case may need in the kernel, for its buffers and the relay's."""
_LAST_SHRINK_SECONDS = 8.0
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
        origin: Mapping[str, object],
        known: Mapping[Path, CaseFile],
        changed: Callable[[Result], None],
    ) -> None:
        self._kernel, self._task, self._settings = kernel, task, settings
        self._origin, self._changed = origin, changed
        self._known = {path: it for path, it in known.items() if it.driver == task.driver}
        self._result = blank_result(kernel, task)
        self._skipped: collections.Counter[str] = collections.Counter()
        self._fault_seconds = settings.fault_seconds
        self._last: Case | None = None
        self._findings: list[Finding] = []

    def _case_file(self, case: Case) -> CaseFile:
        task = self._task
        fields = {
            "kind": task.kind,
            "algorithm": task.algorithm,
            "driver": task.driver,
            **self._origin,
        }
        return CaseFile(format=casefile.FORMAT, case=case, kernel=self._kernel.release, **fields)  # type: ignore[arg-type]

    def _journal_path(self) -> Path:
        return self._settings.out / f"{casefile.stem(self._task.driver)}-in-flight.json"

    def _journal(self, case: Case) -> None:
        """A real machine may take this process with it, or not come back."""
        self._last = case
        casefile.write_whole(self._journal_path(), casefile.encode(self._case_file(case)))

    def _failure(self, finding: Finding, path: Path) -> Failure:
        subject, case = self._runner.subject, finding.case
        entries = max(shrink.entry_count(subject, case, side) for side in subject.lists(case))
        return Failure(
            *(finding.failed.symptom, case.length, entries, str(path)),
            *(
                explain(self._runner, finding),
                finding.depends,
                finding.shrunk,
                finding.intermittent,
            ),
        )

    def _record(self, finding: Finding, index: int) -> None:
        """Save a finding as failure number `index`, in place of what was known of it."""
        content = replace(
            self._case_file(finding.case),
            symptom=finding.failed.symptom,
            trigger=finding.trigger,
            depends_on=tuple(finding.depends),
            intermittent=finding.intermittent,
        )
        path = casefile.save(self._settings.out, content)
        failure, failures = self._failure(finding, path), self._result.failures
        if index < len(failures) and failures[index].case_file != str(path):
            self._forget(failures[index])
        if finding.failed.trace:
            casefile.write_whole(path.with_suffix(".log"), finding.failed.trace.encode())
        failures[index : index + 1] = [failure]
        self._result.verdict, self._result.reason = "fail", ""
        self._changed(self._result)

    def _forget(self, failure: Failure) -> None:
        path = Path(failure.case_file)
        if not any(path.resolve() == it.resolve() for it in self._known):
            for suffix in (".json", ".log"):
                path.with_suffix(suffix).unlink(missing_ok=True)

    def _replay_known(self) -> None:
        for path, known in self._known.items():
            try:
                case = adapt(self._runner.subject, known.case)
                result, _ = recur(self._runner, case)
            except InputError as error:
                result = Skipped(str(error))
            self._result.cases += not isinstance(result, Skipped)
            if isinstance(result, Failed) and result.symptom == known.symptom:
                finding = Finding(
                    case, result, known.intermittent, True, known.trigger, list(known.depends_on)
                )
                self._result.failures.append(replace(self._failure(finding, path), known=True))
                if known.trigger is not None:
                    self._evidence.triggers.append(known.trigger)
                    self._findings.append(finding)
            elif isinstance(result, Failed):
                self._investigate(Finding(case, result))
            elif isinstance(result, Skipped):
                self._result.left_out.append(f"the known case {path}: {result.reason}")
            else:
                self._result.fixed.append(str(path))
            self._runner.refresh()

    def _recognise(self, finding: Finding, failure: Failure) -> None:
        """A recorded fault can have moved, or be intermittent, so that its own case passed."""
        measured = features(self._runner.subject, finding.case)
        for path, known in self._known.items():
            same = known.case == finding.case or (
                known.trigger is not None and trigger.matches(known.trigger, measured)
            )
            if same and known.symptom == finding.failed.symptom:
                failure.known = True
                self._result.fixed = [it for it in self._result.fixed if it != str(path)]

    def _investigate(self, finding: Finding) -> None:
        index, started = len(self._result.failures), time.monotonic()
        self._record(finding, index)
        deadline = started + max(self._fault_seconds, _LAST_SHRINK_SECONDS) * slowdown()
        Investigation(
            self._runner, self._evidence, finding, deadline, lambda: self._record(finding, index)
        ).run()
        self._fault_seconds -= (time.monotonic() - started) / slowdown()
        failures = self._result.failures
        self._recognise(finding, failures[index])
        self._evidence.triggers.append(finding.trigger or ())
        if any(self._is_same(finding, it) for it in self._findings):
            self._forget(failures.pop())
        self._findings.append(finding)

    @staticmethod
    def _is_same(one: Finding, other: Finding) -> bool:
        """A fault can be met by more ways in than its trigger covers."""
        if one.failed.cause and other.failed.cause:
            return one.failed.cause == other.failed.cause
        triggers = one.trigger or (), other.trigger or ()
        return one.failed.symptom == other.failed.symptom and trigger.akin(*triggers)

    def _count(self, case: Case, passed: Passed) -> None:
        result = self._result
        result.largest_size = max(result.largest_size, case.length)
        result.most_entries = max(result.most_entries, passed.entries)
        self._evidence.passed.append(case)

    def _run_case(self, case: Case) -> None:
        try:
            result = self._runner.run(case)
        except InputError:  # Its buffers are too much for the stack together.
            return
        causes = {it.failed.cause for it in self._findings}
        if isinstance(result, Failed) and result.cause and result.cause in causes:
            result = _LISTED
        elif isinstance(result, Failed) and not self._kernel.device.link.can_restore:
            self._record(Finding(case, result), len(self._result.failures))
        elif isinstance(result, Failed) and self._fault_seconds <= 0 and self._result.new_failures:
            result = _NO_TIME
        elif isinstance(result, Failed):
            if finding := confirm(self._runner, case, result, self._evidence.passed):
                self._investigate(finding)
            else:
                result = Passed(0)
        if isinstance(result, Skipped):
            self._skipped[result.reason] += 1
            return
        self._result.cases += 1
        if isinstance(result, Passed):
            self._count(case, result)

    def _run_cases(self, cases: Iterable[Case]) -> None:
        for case in cases:
            if self._evidence.explained(case):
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
        self._evidence = Evidence(runner)
        if not kernel.device.link.disposable:
            runner.before_each = self._journal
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
        self._replay_known()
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
        if self._last and not self._kernel.device.link.dead:
            with contextlib.suppress(OSError):
                self._journal_path().unlink()
                self._settings.out.rmdir()
        elif self._last:
            reason += f"; the last case sent is in {self._journal_path()}"
        result.left_out += [f"{count(n, 'case')}: {why}" for why, n in self._skipped.items() if n]
        if result.new_failures or (result.failures and not reason):
            result.left_out += [f"the rest: {reason}"] if reason else []
            result.verdict, result.reason = "fail", ""
        else:
            result.verdict, result.reason = "unchecked" if reason else "pass", reason
        result.seconds = round(time.monotonic() - started, 1)
        return result
