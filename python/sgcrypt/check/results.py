"""The verdicts of a run, as its JSON report holds them."""

from typing import Literal

import msgspec

FORMAT = 1
UNFINISHED = "the run ended before it was done"


class Failure(msgspec.Struct):
    symptom: str
    length: int
    entries: int
    """In the longer of the case's lists."""
    case_file: str
    explanation: str
    depends_on: list[str]
    shrunk: bool
    intermittent: bool
    known: bool = False


class Result(msgspec.Struct):
    kernel: str
    page_size: int
    algorithm: str
    driver: str
    verdict: Literal["pass", "fail", "unchecked"] = "unchecked"
    reason: str = UNFINISHED
    """Why it is unchecked."""
    required: bool = True
    """Whether leaving it unchecked spoils the run."""
    reference: str = ""
    cases: int = 0
    largest_size: int = 0
    most_entries: int = 0
    seconds: float = 0
    failures: list[Failure] = []
    fixed: list[str] = []
    """Known cases that now pass."""
    left_out: list[str] = []
    kernel_spec: str = ""
    """The `--kernel` that was given, if any."""

    @property
    def new_failures(self) -> list[Failure]:
        return [failure for failure in self.failures if not failure.known]


class Report(msgspec.Struct):
    format: int
    seed: int
    results: list[Result]
    errors: list[str] = []
    """What kept the run, or a kernel's part of it, from being done."""

    def kernel_name(self, result: Result) -> str:
        """Its release, unless another kernel has that too, as a tree before and after a patch."""
        specs = {it.kernel_spec for it in self.results if it.kernel == result.kernel}
        return result.kernel_spec if len(specs) > 1 else result.kernel

    def by_kernel(self) -> dict[str, list[Result]]:
        groups: dict[str, list[Result]] = {}
        for result in self.results:
            groups.setdefault(self.kernel_name(result), []).append(result)
        return groups

    @property
    def exit_status(self) -> int:
        """0: nothing failed. 1: a fault was found. 2: could not run."""
        if any(result.new_failures for result in self.results):
            return 1
        unchecked = [result for result in self.results if result.verdict == "unchecked"]
        nothing = len(unchecked) == len(self.results)
        return 2 if nothing or self.errors or any(result.required for result in unchecked) else 0
