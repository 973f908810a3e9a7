"""Which of a plate's files, wells and objects the entries of `exclude` withdraw."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from screening_assets.ingest.listing import TABLE_SUFFIXES
from screening_assets.ingest.wells import parse_well

_OBJECT = re.compile(r"(.+?)\s*#\s*(\d{1,9})")


@dataclass
class Withdrawn:
    """What some entries match among the rows of a plate's `sources`."""

    whole: np.ndarray
    objects: dict[int, set[int]] = field(default_factory=dict)
    """The numbers of single objects, by row."""
    problems: list[str] = field(default_factory=list)

    def objects_as_text(self) -> list[str | None]:
        """The column `excluded_objects`."""
        return [" ".join(map(str, sorted(self.objects.get(row, ())))) or None for row in range(len(self.whole))]


def names_file(entry: str, file: str) -> bool:
    """Whether an entry is a file's path, a folder above it, or a glob that matches it."""
    return file == entry or file.startswith(f"{entry.rstrip('/')}/") or fnmatchcase(file, entry)


def withdrawn(sources: pd.DataFrame, plate: str, entries: Iterable[str], *, is_table: bool = False) -> Withdrawn:
    """Match the entries for one plate. One that came as tables may also name a table that has left."""
    files = [file or "" for file in sources["file"]]

    def matching(entry: str) -> np.ndarray:
        by_name = np.array([names_file(entry, file) for file in files], bool)
        return by_name | (sources["well"] == well).to_numpy() if (well := parse_well(entry)) else by_name

    found = Withdrawn(np.zeros(len(sources), bool))
    for entry in filter(None, entries):
        matches, single = matching(entry), _OBJECT.fullmatch(entry)
        said = f'study.toml: `exclude` has "{plate}/{entry}"'
        if matches.any():
            found.whole |= matches
        elif single and len(rows := np.flatnonzero(matching(single[1]))):
            if len(rows) > 1:
                rows = rows[(sources["status"].iloc[rows] == "ok").to_numpy()]
            if len(rows) == 1:
                found.objects.setdefault(int(rows[0]), set()).add(int(single[2]))
            else:
                found.problems.append(f"{said}, but {single[1]} is not one image. Name the object's file.")
        elif not (parse_well(entry) or (is_table and entry.lower().endswith(TABLE_SUFFIXES))):
            found.problems.append(f"{said}, which is no well or file of that plate.")
    return found
