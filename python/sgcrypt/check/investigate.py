"""From a case that failed once to a fault: confirmed, shrunk, and with its trigger."""

import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sgcrypt.check import depends, trigger
from sgcrypt.check.case import Case
from sgcrypt.check.features import Features, features
from sgcrypt.check.outcome import FATAL, Failed, Outcome, Passed
from sgcrypt.check.runner import Runner
from sgcrypt.check.shrink import Shrinker
from sgcrypt.check.trigger import Trigger
from sgcrypt.check.variations import variations
from sgcrypt.errors import InputError

LONG = 4
"""How many deadlines a hang has to outlast, on a fresh kernel, to count."""
_REPEAT_SECONDS = 2.0
_MOST_REPEATS = 30
_SUSPECTS = 3
_VARIATION_SECONDS = 12.0


class _OutOfTimeError(Exception):
    pass


@dataclass
class Finding:
    case: Case
    failed: Failed
    intermittent: bool = False
    shrunk: bool = False
    trigger: Trigger | None = None
    depends: list[str] = field(default_factory=list)


class Evidence:
    """The cases that have passed, and the triggers of the faults that are already known."""

    def __init__(self, runner: Runner) -> None:
        self._subject = runner.subject
        self.passed: list[Case] = []
        self.triggers: list[Trigger] = []
        self._measured: list[Features] = []

    def passing(self) -> list[Features]:
        self._measured += [
            features(self._subject, it, passed=True) for it in self.passed[len(self._measured) :]
        ]
        return self._measured

    def explained(self, case: Case) -> bool:
        """Whether the case would meet a known fault."""
        measured = features(self._subject, case) if self.triggers else {}
        return any(trigger.matches(known, measured) for known in self.triggers)


def recur(
    runner: Runner, case: Case, repeat: bool = True, fresh: bool = True
) -> tuple[Outcome, int]:
    """Run a case on a fresh kernel, and for a while again if it passes. Also gives the tries."""
    if fresh:
        runner.refresh()
    result, tries = runner.run(case, LONG, linger=True), 1
    end = time.monotonic() + _REPEAT_SECONDS
    while (
        repeat and isinstance(result, Passed) and tries < _MOST_REPEATS and time.monotonic() < end
    ):
        result, tries = runner.run(case, LONG, linger=tries % 2 == 0), tries + 1
    return result, tries


def confirm(runner: Runner, case: Case, failed: Failed, before: Sequence[Case]) -> Finding | None:
    """None for a hang that was only slowness. `before` are the cases that ran before this one."""
    result, tries = recur(runner, case)
    if isinstance(result, Failed):
        return Finding(case, result, intermittent=tries > 1 and case.requests == 1)
    # A late callback or a stray write may have come from an earlier case.
    for suspect in reversed(before[-_SUSPECTS:]):
        if isinstance(result := recur(runner, suspect, repeat=False)[0], Failed):
            return Finding(suspect, result)
    return None if failed.symptom == "hang" else Finding(case, failed, intermittent=True)


class Investigation:
    """Improves `finding` in place until `deadline`, and calls `changed` when it has."""

    def __init__(
        self,
        runner: Runner,
        evidence: Evidence,
        finding: Finding,
        deadline: float,
        changed: Callable[[], None],
    ) -> None:
        self._runner, self._subject, self._evidence = runner, runner.subject, evidence
        self._finding, self._deadline, self._changed = finding, deadline, changed
        self._outcomes: dict[Case, Outcome | None] = {finding.case: finding.failed}
        self._careful = False

    def _run(self, case: Case) -> Outcome:
        """A race needs a few tries."""
        racy = self._finding.intermittent or case.requests > 1
        linger = self._finding.failed.symptom == "wrong completion"
        for _ in range(5 if racy else 1):
            result = self._runner.run(case, 2 if self._careful else 1, linger)
            if not isinstance(result, Passed):
                break
        if self._careful and isinstance(result, Failed):
            self._runner.refresh()
        return result

    def _attempt(self, wanted: Case) -> Case | None:
        case = self._subject.usable(wanted)
        if case and case not in self._outcomes:
            if time.monotonic() > self._deadline:
                raise _OutOfTimeError
            self._outcomes[case] = None
            with contextlib.suppress(InputError):
                if not self._evidence.explained(case):
                    self._outcomes[case] = self._run(case)
            if isinstance(self._outcomes[case], Passed):
                self._evidence.passed.append(case)
        return case if case and isinstance(self._outcomes[case], Failed) else None

    def _shrink(self) -> bool:
        """Whether the result fails on a fresh kernel too."""
        finding, complete = self._finding, False
        shrinker = Shrinker(self._subject, finding.case, self._attempt)
        with contextlib.suppress(_OutOfTimeError):
            complete = bool(shrinker.run())
        result: Outcome = finding.failed
        if shrinker.best != finding.case:
            result, tries = recur(self._runner, shrinker.best)
            if finding.intermittent and tries == 1:
                again = (recur(self._runner, shrinker.best, repeat=False)[0] for _ in range(3))
                finding.intermittent = not all(isinstance(it, Failed) for it in again)
        if isinstance(result, Failed):
            finding.case, finding.failed, finding.shrunk = shrinker.best, result, complete
            self._changed()
        return isinstance(result, Failed)

    def _vary(self) -> None:
        finding, failing = self._finding, [self._finding.case]
        self._deadline = time.monotonic() + _VARIATION_SECONDS
        self._runner.refresh()
        with contextlib.suppress(_OutOfTimeError):
            for case in variations(self._subject, finding.case):
                failing += filter(None, [self._attempt(case)])
        # Those met on the way down are evidence too, unless they failed in another way.
        failing += [
            case
            for case, result in self._outcomes.items()
            if isinstance(result, Failed) and result.symptom == finding.failed.symptom
        ]
        measured = [features(self._subject, case) for case in dict.fromkeys(failing)]
        passing = self._evidence.passing()
        finding.trigger = trigger.learn(self._subject, measured, passing)
        finding.depends = depends.describe(
            finding.trigger, measured, passing, self._subject.rules.block
        )

    def run(self) -> None:
        if self._finding.failed.symptom not in FATAL:
            self._runner.refresh()
        if not self._shrink():
            # An earlier attempt had damaged the kernel, or a deadline was too short.
            self._careful = True
            self._outcomes = {self._finding.case: self._finding.failed}
            self._shrink()
        self._vary()
        self._runner.refresh()
        self._changed()
