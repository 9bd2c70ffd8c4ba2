"""Running a saved case again."""

from collections.abc import Callable

from msgspec.structs import replace

from sgcrypt.abi import lib
from sgcrypt.check.cases.case import Case
from sgcrypt.check.cases.casefile import CaseFile
from sgcrypt.check.diagnose import known
from sgcrypt.check.diagnose.confirm import Sighting
from sgcrypt.check.kinds import opaque
from sgcrypt.check.outcome import Outcome
from sgcrypt.check.report.explain import explain
from sgcrypt.check.run.lifetime import Target
from sgcrypt.check.run.runner import Runner
from sgcrypt.check.session.probe import Probe
from sgcrypt.client.kernel import Kernel
from sgcrypt.errors import InputError, SetupError, UnknownAlgorithmError


class Replay:
    """A saved case, bound to its driver, or to `driver` if that is given."""

    def __init__(self, kernel: Kernel, saved: CaseFile, driver: str | None = None) -> None:
        name = driver or saved.driver
        target = Target(saved.kind, saved.algorithm, name)
        try:
            self.runner = Runner(kernel, target, lib.SGCRYPT_MAX_LENGTH, tuple(kernel.modules))
        except UnknownAlgorithmError:
            raise UnknownAlgorithmError(
                f"{kernel.release} has no driver {name}: "
                "load it with --module, or name another with --driver"
            ) from None
        self.subject = self.runner.subject
        if not driver and self.subject.algorithm.driver != name:
            bound = self.subject.algorithm.driver
            raise InputError(f"`driver` {name} is an algorithm here: choose with --driver {bound}")
        if saved.kind != opaque.KIND and saved.case.steps:
            self._probe(saved.case)
        self.case = known.adapt(self.subject, saved.case)
        self._runs = known.runs_for(saved)
        self.outcome = Outcome()
        """Of the last run."""

    def _probe(self, case: Case) -> None:
        """Learn whether the driver takes the sizes of key and tag, and how fast it is."""
        legal = [step for step in case.steps if step.sends_request]
        keys = list(dict.fromkeys(step.key_size for step in legal))
        tags = {step.tag_size for step in legal if step.tag_size}
        probe = Probe(self.runner)
        probe.sizes(keys or None, tags)
        if not ({*keys} <= {*self.subject.key_sizes} and tags <= {*self.subject.tag_sizes}):
            raise SetupError("the case could not be run: the driver refuses its size of key or tag")
        probe.pace()
        if any(outcome.faults for outcome in probe.outcomes.values()):
            self.runner.refresh()

    def run(self, console: Callable[[], str] = str) -> str | None:
        """The explanation if it fails.

        A dead kernel's log is its whole console, so `console` gives what that has so far.
        """
        for run in range(1, self._runs + 1):
            self.runner.make_ready()
            earlier = console()
            outcome = self.runner.run(self.case, linger=run <= 2)
            if self.runner.kernel.device.link.dead:
                outcome = replace(outcome, log=outcome.log.removeprefix(earlier))
            self.outcome = outcome
            if outcome.skipped:
                raise SetupError(f"the case could not be run: {outcome.skipped}")
            if outcome.faults:
                more = [f"It failed at run {run:,}."] if run > 1 else []
                seen = Sighting(self.case, outcome.faults[0], outcome.log)
                return explain(self.runner.kernel, self.subject, seen, more)
        return None
