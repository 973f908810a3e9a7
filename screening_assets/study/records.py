"""What the store knows of each partition besides its rows."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

FORMAT_VERSION = 2
"""Version 1 had no checksums, no `files` asset and no `method` in its records. It is read as it is."""
LOST = "lost"
"""The status of a row whose result is missing and cannot be made again."""


class Partition(NamedTuple):
    """One result of one asset. The report has the empty string for its assay."""

    assay: str
    asset: str
    key: str

    @property
    def asset_path(self) -> str:
        """The asset's key, and its folder under results/."""
        return f"{self.assay}/{self.asset}" if self.assay else self.asset


@dataclass(frozen=True)
class Record:
    """Kept in the footer of a partition's main Parquet file, which is written last."""

    name: str
    """The plate or treatment as the user spells it."""
    fingerprint: str
    """Of the code version, settings and inputs that the result was computed from."""
    digest: str
    """Of the result itself, so that a recomputation which changes nothing makes nothing else due."""
    rows: int
    tables: dict[str, int] = field(default_factory=dict)
    """The side tables, with their sizes in bytes."""
    files: int = 0
    """How many masks and pictures the partition's folder holds."""
    notes: dict[str, Any] = field(default_factory=dict)
    stamp: str = ""
    """Of the raw files that were read."""
    method: dict[str, Any] | None = None
    """The settings, model and code version that decided a measurement's values. Unknown in format 1."""
    lost: int = 0
    """How many of its rows have the status `lost`."""
    makeshift: bool = False
    """Whether some rows are to be made again when their files are back."""


@dataclass(frozen=True)
class Failure:
    """Why a partition could not be computed from the inputs with this fingerprint."""

    name: str
    fingerprint: str
    message: str
    cause: str
    """`input` and `fault` wait for a change; `settings` and `system` are tried again by every run."""
    time: float
    trace: str = ""


@dataclass(frozen=True)
class LeftOut:
    """Something that is missing from the results, or a plate that is archived or outdated."""

    assay: str
    plate: str | None
    treatment: str | None
    asset: str | None
    status: str
    reason: str


def fingerprint(value: object) -> str:
    """A short hash of anything JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def content_hash(path: Path) -> str:
    """SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
