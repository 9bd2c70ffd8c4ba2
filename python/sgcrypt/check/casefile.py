"""Case files: a failure as readable JSON, which every later release has to open."""

import hashlib
import json
import re
from pathlib import Path
from typing import Literal

import msgspec

from sgcrypt import files
from sgcrypt.check.case import Case
from sgcrypt.check.outcome import Symptom
from sgcrypt.check.trigger import Trigger
from sgcrypt.client.layout import Value
from sgcrypt.errors import InputError

FORMAT = 1
MAX_BYTES = 1 << 20


class CaseFile(Value, frozen=True, kw_only=True):
    format: int
    kind: Literal["skcipher", "aead", "hash", "function"]
    algorithm: str
    driver: str
    case: Case
    symptom: Symptom | None = None
    """None for a case that was only in flight."""
    trigger: Trigger | None = None
    """None until the failure has been shrunk."""
    depends_on: tuple[str, ...] = ()
    """The trigger, for people."""
    intermittent: bool = False
    kernel: str = ""
    """The release on which it failed."""
    kernel_spec: str = ""
    """The `--kernel` that gave that release, if it is a stock one."""
    devices: tuple[str, ...] = ()
    parameters: dict[str, str] = {}  # noqa: RUF012


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        names = [name for name, _ in pairs]
        raise ValueError(f"`{next(it for it in fields if names.count(it) > 1)}` is given twice")
    return fields


def load(path: Path) -> CaseFile:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    try:
        if len(data) > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES} bytes")
        fields = json.loads(data, object_pairs_hook=_without_repeats)
        version = fields.get("format") if isinstance(fields, dict) else None
        if type(version) is int and version != FORMAT:
            raise ValueError(f"`format` is {version}, and this release reads {FORMAT}")
        return msgspec.convert(fields, CaseFile, strict=False)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"{path} is not a usable case file: {error}") from None


def stem(driver: str) -> str:
    """A driver's name, safe as that of a file."""
    return re.sub(r"[^\w-]+", "_", driver, flags=re.ASCII).strip("_-")


def save(folder: Path, content: CaseFile) -> Path:
    """The name follows from the content, so a run never overwrites another's different case."""
    data = files.as_json(content)
    path = folder / f"{stem(content.driver)}-{hashlib.sha256(data).hexdigest()[:8]}.json"
    files.write_whole(path, data)
    return path
