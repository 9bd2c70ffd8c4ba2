"""Asking a driver which key and tag sizes it takes. It may refuse any."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from sgcrypt.check.case import Case
from sgcrypt.check.outcome import Failed, Skipped
from sgcrypt.check.runner import Runner
from sgcrypt.check.subject import Subject

_Size = TypeVar("_Size", bound=int | None)

_USUAL_KEYS = (16, 32, 24, 64)
_ANY_KEYS = (*range(1, 73), 0, 127, 128, 129, 144, 145, 255, 256, 257, 1023, 1088, 4097)


def _key_candidates(subject: Subject) -> Sequence[int | None]:
    algorithm, known = subject.algorithm, subject.reference.key_sizes
    optional = [] if algorithm.needs_key else [None]
    if algorithm.kind in ("skcipher", "function"):
        span = range(algorithm.min_key_size, algorithm.max_key_size + 1)
        return [size for size in known or dict.fromkeys((*_USUAL_KEYS, *span)) if size in span]
    return [*optional, *(dict.fromkeys((*_USUAL_KEYS, *_ANY_KEYS)) if known is None else known)]


def _taken(runner: Runner, sizes: Iterable[_Size], case: Callable[[_Size], Case]) -> list[_Size]:
    """A size whose case fails counts as taken, so that the sweep meets the failure."""
    taken = []
    failures = 0
    for size in sizes:
        # Past a few failures, the rest would only repeat them, at a restore each.
        result = runner.run(case(size), patience=3) if failures < 2 else None
        if isinstance(result, Failed):
            failures += 1
            runner.refresh()
        if not isinstance(result, Skipped):
            taken.append(size)
    return taken


def _listed(sizes: Sequence[int]) -> str:
    runs: list[list[int]] = []
    for size in sorted(sizes):
        if runs and runs[-1][-1] == size - 1:
            runs[-1].append(size)
        else:
            runs.append([size])
    return ", ".join(
        f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs
    )


def probe(runner: Runner) -> list[str]:
    """Fill in the subject's key and tag sizes. Gives what is not covered."""
    subject, notes = runner.subject, []
    length = subject.legal_length(64)
    keys = _taken(
        runner,
        _key_candidates(subject),
        lambda it: subject.base(key=subject.key(it), length=length),
    )
    subject.key_sizes = keys
    missing = [it for it in subject.reference.key_sizes or () if it not in keys]
    if missing and subject.kind != "function":
        notes.append(f"keys of {_listed(missing)} bytes, which the driver or the reference refuses")
    if subject.algorithm.name == "xts(aes)" and subject.kind != "function":
        notes.append("keys of 48 bytes, which the reference lacks")
    if keys and subject.kind == "aead":
        sizes = range(1, subject.algorithm.tag_size + 1)
        subject.tag_sizes = _taken(runner, sizes, lambda it: subject.base(tag_size=it))
        if missing := [it for it in sizes if it not in subject.tag_sizes]:
            notes.append(
                f"tags of {_listed(missing)} bytes, which the driver or the reference refuses"
            )
    return notes
