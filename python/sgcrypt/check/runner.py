"""Running cases on one driver, each under a deadline that follows the driver's speed."""

import contextlib
import errno
import functools
import itertools
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator

from sgcrypt import references
from sgcrypt.check import contract, outcome
from sgcrypt.check.case import Case
from sgcrypt.check.oracle import Oracle, OracleRefusesError, leaves
from sgcrypt.check.outcome import Failed, Outcome, Skipped
from sgcrypt.check.plan import Plan, make_plan
from sgcrypt.check.subject import Subject
from sgcrypt.check.trial import Trial
from sgcrypt.client.batch import CommandError
from sgcrypt.client.device import Algorithm
from sgcrypt.client.kernel import Kernel
from sgcrypt.errors import (
    DeviceError,
    InputError,
    KernelDiedError,
    KernelHangError,
    UnknownAlgorithmError,
)

_RETRIES = 3
_MOST_AHEAD = 1 << 17
_SLACK = 5
"""A deadline is this many times what the driver should need, on top of `Link.latency`."""


def find(kernel: Kernel, kind: str, driver: str, algorithm: str) -> Algorithm:
    """Bind a driver. Few have an alias of their own, so their algorithm's modules are tried too."""
    try:
        found = kernel.device.bind(kind, driver)
    except UnknownAlgorithmError:
        stems = [algorithm, *leaves(algorithm), *(it.split("-")[0] for it in leaves(driver))]
        kernel.modprobe(*(f"crypto-{stem}" for stem in dict.fromkeys(stems)))
        # cbc(ecb(x-generic)) exists only once cbc(x) has been asked for.
        with contextlib.suppress(UnknownAlgorithmError):
            kernel.device.bind(kind, algorithm)
        found = kernel.device.bind(kind, driver)
    if found.name != algorithm:
        raise InputError(f"{driver} is a driver of {found.name} here, not of {algorithm}")
    return found


def slowdown() -> float:
    """How many times longer than alone things take on this host at present."""
    return max(1, os.getloadavg()[0] / (os.cpu_count() or 1))


def cost(subject: Subject, case: Case) -> float:
    """Roughly how long a case takes, in small requests."""
    steps = (1 + len(case.pieces) + (case.finish != "digest")) * (3 if case.export else 1)
    entries = sum(
        (size if buffer.length is None else buffer.length) // buffer.entry
        for layout, size in subject.lists(case).values()
        for buffer in layout.buffers
        if buffer.entry
    )
    return case.requests * (steps + (case.length + case.assoc_length) / 16384 + entries / 64)


def _died(error: KernelDiedError) -> Failed:
    hung = isinstance(error, KernelHangError)
    # A hung guest is stopped by an NMI, and the panic that this causes is not the driver's.
    report = contract.kernel_report(error.log.partition("NMI received")[0] if hung else error.log)
    if report and not (hung and "NMI" in report):
        return Failed("crash", report, trace=error.log)
    complaint = re.search(r"(?m)^QEMU: (?!.*warning).*", error.log)
    cause = complaint[0] if complaint and hung else ""
    return Failed("hang" if hung else "crash", str(error), trace=error.log, cause=cause)


class Runner:
    def __init__(self, kernel: Kernel, algorithm: Algorithm, max_size: int) -> None:
        self.kernel = kernel
        self.before_each: Callable[[Case], None] = lambda case: None
        self.oracle = None if algorithm.name in references.TABLE else Oracle(kernel, algorithm)
        reference = (
            references.Reference(self.oracle) if self.oracle else references.TABLE[algorithm.name]
        )
        self.subject = Subject(algorithm, kernel.device.machine, reference, max_size)
        self._pace = 0.5
        """Seconds for each unit of `cost`."""
        self._paced = 0
        """How often it has been measured. The first time is slow, as QEMU translates."""
        self._spoiled = False
        self._ready: dict[Case, Trial] = {}

    def refresh(self) -> None:
        """Have the next case run on a fresh kernel."""
        self._spoiled = True

    def _prepare(self) -> None:
        if self._spoiled or self.kernel.device.link.dead:
            self.kernel.restore()
            if not self.kernel.device.link.disposable:
                self._poke("clear_warn_once")
            algorithm = self.subject.algorithm
            find(self.kernel, algorithm.kind, algorithm.driver, algorithm.name)
            self._spoiled = False

    def _poke(self, name: str) -> None:
        """Let a warning that the kernel gives only once come again, if it has debugfs."""
        with contextlib.suppress(DeviceError):
            self.kernel.device.link.write_file(f"/sys/kernel/debug/{name}", b"1")

    def calibrate(self, case: Case) -> None:
        """Measure the driver on a small request with the key of `case`, for that one's deadline."""
        small = self.subject.base(key=case.key, length=self.subject.legal_length(64))
        for _ in range(2):
            if isinstance(self.run(small, patience=3), Failed):
                self.refresh()
                return

    def plan(self, case: Case) -> Plan:
        return make_plan(self.subject, self.subject.reference.function, case)

    def look_ahead(self, cases: Iterable[Case]) -> Iterator[Case]:
        """The same cases. While the kernel runs one, the next is made ready, if it is small."""
        link = self.kernel.device.link
        for case, upcoming in itertools.pairwise(itertools.chain(cases, [None])):
            assert case
            # An oracle needs the kernel itself.
            if upcoming and not self.oracle and upcoming.length <= _MOST_AHEAD:
                link.meanwhile = functools.partial(self._make_ready, upcoming)
            try:
                yield case
            finally:
                link.meanwhile = None

    def _make_ready(self, case: Case) -> None:
        with contextlib.suppress(InputError, ValueError):  # `run` will meet it again.
            self._ready = {case: Trial(self.subject, case, self.plan(case), linger=False)}

    def run(self, case: Case, patience: float = 1, linger: bool = False) -> Outcome:
        """`patience` multiplies the deadline. An impossible layout raises `InputError`."""
        self._prepare()
        self.before_each(case)
        ready = None if linger else self._ready.pop(case, None)
        try:
            plan = ready.plan if ready else self.plan(case)
        except OracleRefusesError:
            return Skipped("the generic driver refuses the input too")
        except InputError:
            raise
        except ValueError as error:
            return Skipped(f"the reference refuses the input ({error})")
        except KernelDiedError as error:
            if self.oracle and self.oracle.driver == self.subject.algorithm.driver:
                return _died(error)
            return Skipped("the generic driver crashed or hung")
        for _ in range(_RETRIES):
            trial, ready = ready or Trial(self.subject, case, plan, linger), None
            result = self._attempt(case, trial, patience)
            if result != outcome.NO_ROOM:
                break
        if isinstance(result, Failed) and result.symptom in outcome.FATAL:
            self.refresh()
        return result

    def _attempt(self, case: Case, trial: Trial, patience: float) -> Outcome:
        device, units = self.kernel.device, cost(self.subject, case)
        link, started = device.link, time.monotonic()
        logged, link.trace_hangs = link.logged, patience > 1
        deadline = patience * (link.latency + _SLACK * self._pace * units)
        if patience > 1:  # Its answer will be believed, so allow for a busy host.
            deadline = (deadline + 1) * slowdown()
        try:
            reply = device.execute(trial.stage, deadline)
        except KernelDiedError as error:
            return _died(error)
        except CommandError as error:
            result = self._refusal(error)
        else:
            pace = (time.monotonic() - started) / units
            self._pace = pace if self._paced < 2 else max(pace, 0.9 * self._pace)
            self._paced += 1
            result = trial.verdict(reply)
        if link.logged == logged:
            return result
        log = "\n".join(link.log_since(logged))
        if contract.SHARED_CACHE_LINE in log:
            self._poke("dma-api/num_errors")
        report = contract.kernel_report(log)
        if not report:
            return result
        place = re.search(r"[\w/.-]+\.[ch]:\d+", report) if report.startswith("WARNING") else None
        return Failed("kernel warning", report, trace=log, cause=place[0] if place else "")

    def _refusal(self, error: CommandError) -> Outcome:
        if error.errno in (errno.ENOMEM, errno.EDQUOT):
            return outcome.NO_MEMORY
        if error.errno == errno.E2BIG:
            raise InputError(str(error))
        if error.command in ("set_key", "set_tag"):
            return outcome.REFUSED_KEY if error.command == "set_key" else outcome.REFUSED_TAG
        if error.command == "bind":
            return Failed("wrong return code", f"a new transform was refused ({error})")
        return Failed("crash", f"the kernel is damaged: it refused a sound command ({error})")
