"""Running a saved case again."""

from msgspec.structs import replace

from sgcrypt.abi import lib
from sgcrypt.check.case import Case
from sgcrypt.check.casefile import CaseFile
from sgcrypt.check.explain import explain
from sgcrypt.check.investigate import Finding, recur
from sgcrypt.check.outcome import Failed, Skipped
from sgcrypt.check.runner import Runner, find
from sgcrypt.check.subject import Subject
from sgcrypt.client.kernel import Kernel
from sgcrypt.client.layout import Buffer, Layout
from sgcrypt.errors import InputError, SetupError, UnknownAlgorithmError


def adapt(subject: Subject, case: Case) -> Case:
    """A saved case for this kernel, whose pages may be smaller. An illegal one is refused."""

    def buffer(it: Buffer) -> Buffer:
        return replace(it, offset=it.offset % subject.machine.page_size)

    def layout(it: Layout) -> Layout:
        return replace(it, buffers=tuple(map(buffer, it.buffers)))

    if objection := subject.objection(case):
        raise InputError(f"the case is not one that a driver can be blamed for: {objection}")
    places = {"iv_at": buffer(case.iv_at), "key_at": buffer(case.key_at)}
    return replace(case, src=layout(case.src), dst=layout(case.dst), **places)


class Replay:
    """A saved case, bound to its driver, or to `driver` if that is given."""

    def __init__(self, kernel: Kernel, saved: CaseFile, driver: str | None = None) -> None:
        name = driver or saved.driver
        try:
            algorithm = find(kernel, saved.kind, name, saved.algorithm)
        except UnknownAlgorithmError:
            raise UnknownAlgorithmError(
                f"{kernel.release} has no driver {name}: "
                "load it with --module, or name another with --driver"
            ) from None
        if not driver and algorithm.driver != name:
            raise InputError(
                f"`driver` {name} is an algorithm here: choose with --driver {algorithm.driver}"
            )
        self.runner = Runner(kernel, algorithm, lib.SGCRYPT_MAX_LENGTH)
        self.runner.subject.key_sizes = (saved.case.key_size,)
        self.case = adapt(self.runner.subject, saved.case)
        self._saved = saved

    def run(self) -> str | None:
        """The explanation if it fails."""
        saved = self._saved
        racy = saved.intermittent or self.case.requests > 1
        self.runner.calibrate(self.case)
        result, _ = recur(self.runner, self.case, repeat=racy, fresh=False)
        if isinstance(result, Skipped):
            raise SetupError(f"the case could not be run: {result.reason}")
        return (
            explain(self.runner, Finding(self.case, result)) if isinstance(result, Failed) else None
        )
