"""Faults that a team has recorded, and that do not fail its runs."""

from pathlib import Path

from sgcrypt.check import casefile
from sgcrypt.check.casefile import CaseFile


def load(folder: Path | None) -> dict[Path, CaseFile]:
    paths = sorted(folder.rglob("*")) if folder else []
    return {
        path: casefile.load(path)
        for path in paths
        if path.suffix.lower() == ".json" and path.name[0] != "."
    }
