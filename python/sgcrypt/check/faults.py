"""The faults of one driver: each investigated, saved, and told from those that are known."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec.structs import replace

from sgcrypt import files
from sgcrypt.check import casefile, shrink, trigger
from sgcrypt.check.casefile import CaseFile
from sgcrypt.check.explain import explain
from sgcrypt.check.features import features
from sgcrypt.check.investigate import Evidence, Finding, Investigation, recur
from sgcrypt.check.outcome import Failed, Skipped
from sgcrypt.check.replay import adapt
from sgcrypt.check.results import Failure, Result
from sgcrypt.check.runner import Runner, slowdown
from sgcrypt.check.settings import Settings
from sgcrypt.errors import InputError

_LAST_SHRINK_SECONDS = 8.0


def _is_same(one: Finding, other: Finding) -> bool:
    """A fault can be met by more ways in than its trigger covers."""
    if one.failed.cause and other.failed.cause:
        return one.failed.cause == other.failed.cause
    triggers = one.trigger or (), other.trigger or ()
    return one.failed.symptom == other.failed.symptom and trigger.akin(*triggers)


class Faults:
    """Keeps the failures of `result`, and tells `changed` of each step forward.

    `blank` is the case file of any case of the driver.
    """

    def __init__(
        self,
        runner: Runner,
        settings: Settings,
        blank: CaseFile,
        known: Mapping[Path, CaseFile],
        result: Result,
        changed: Callable[[Result], None],
    ) -> None:
        self._runner, self._out, self._blank = runner, settings.out, blank
        self._result, self._changed = result, changed
        self._known = {path: it for path, it in known.items() if it.driver == blank.driver}
        self._findings: list[Finding] = []
        self.evidence = Evidence(runner)
        self.seconds_left = settings.fault_seconds

    def lists(self, failed: Failed) -> bool:
        """Whether a failure names the cause of a fault that is already listed."""
        return bool(failed.cause) and any(it.failed.cause == failed.cause for it in self._findings)

    def _failure(self, finding: Finding, path: Path) -> Failure:
        subject, case = self._runner.subject, finding.case
        return Failure(
            symptom=finding.failed.symptom,
            length=case.length,
            entries=max(shrink.entry_count(subject, case, side) for side in subject.lists(case)),
            case_file=str(path),
            explanation=explain(self._runner, finding),
            depends_on=finding.depends,
            shrunk=finding.shrunk,
            intermittent=finding.intermittent,
        )

    def _record(self, finding: Finding, index: int) -> None:
        """Save a finding as failure number `index`, in place of what was known of it."""
        content = replace(
            self._blank,
            case=finding.case,
            symptom=finding.failed.symptom,
            trigger=finding.trigger,
            depends_on=tuple(finding.depends),
            intermittent=finding.intermittent,
        )
        path = casefile.save(self._out, content)
        failure, failures = self._failure(finding, path), self._result.failures
        if index < len(failures) and failures[index].case_file != str(path):
            self._forget(failures[index])
        if finding.failed.trace:
            files.write_whole(path.with_suffix(".log"), finding.failed.trace.encode())
        failures[index : index + 1] = [failure]
        self._result.verdict, self._result.reason = "fail", ""
        self._changed(self._result)

    def _forget(self, failure: Failure) -> None:
        path = Path(failure.case_file)
        if not any(path.resolve() == it.resolve() for it in self._known):
            for suffix in (".json", ".log"):
                path.with_suffix(suffix).unlink(missing_ok=True)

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

    def add(self, finding: Finding) -> None:
        """List a finding as it is."""
        self._record(finding, len(self._result.failures))

    def investigate(self, finding: Finding) -> None:
        """List a finding, and then shrink it."""
        index, started = len(self._result.failures), time.monotonic()
        self._record(finding, index)
        deadline = started + max(self.seconds_left, _LAST_SHRINK_SECONDS) * slowdown()
        Investigation(
            self._runner, self.evidence, finding, deadline, lambda: self._record(finding, index)
        ).run()
        self.seconds_left -= (time.monotonic() - started) / slowdown()
        failures = self._result.failures
        self._recognise(finding, failures[index])
        self.evidence.triggers.append(finding.trigger or ())
        if any(_is_same(finding, it) for it in self._findings):
            self._forget(failures.pop())
        self._findings.append(finding)

    def replay_known(self) -> None:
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
                    self.evidence.triggers.append(known.trigger)
                    self._findings.append(finding)
            elif isinstance(result, Failed):
                self.investigate(Finding(case, result))
            elif isinstance(result, Skipped):
                self._result.left_out.append(f"the known case {path}: {result.reason}")
            else:
                self._result.fixed.append(str(path))
            self._runner.refresh()
