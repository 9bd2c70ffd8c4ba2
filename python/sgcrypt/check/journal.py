"""The case in flight, on disk: a real machine may take this process with it, or not come back."""

import contextlib
from pathlib import Path

from msgspec.structs import replace

from sgcrypt import files
from sgcrypt.check import casefile
from sgcrypt.check.case import Case
from sgcrypt.check.casefile import CaseFile


class Journal:
    """`blank` is the case file of any case of the driver."""

    def __init__(self, folder: Path, blank: CaseFile) -> None:
        self.path = folder / f"{casefile.stem(blank.driver)}-in-flight.json"
        self.written = False
        self._blank = blank

    def write(self, case: Case) -> None:
        self.written = True
        files.write_whole(self.path, files.as_json(replace(self._blank, case=case)))

    def discard(self) -> None:
        """Its folder goes too, if nothing else is there."""
        with contextlib.suppress(OSError):
            self.path.unlink()
            self.path.parent.rmdir()
