"""What each condition is compared with: the controls of its plate, group and time, or its `versus`."""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from screening_assets.errors import InputError
from screening_assets.ingest.doses import Part, split_parts
from screening_assets.stats.grouping import CONDITION, fold, group_rows, members, total

CONTROLS, SAMPLES = "controls", "the plate's samples"
NO_CONTROLS = "The plate has no controls in this group at this time."
LIBRARY_TREATMENTS = 50
_KEY = ["plate", *CONDITION, "role"]


@dataclass(frozen=True)
class Design:
    """The conditions in a table, and their comparators.

    An *arm* is a condition or, numbered after those, all the controls of one plate, group and time together. On a
    library plate without controls, the samples stand in for them.
    """

    conditions: pd.DataFrame
    condition: np.ndarray
    """Each row's condition."""
    controls: np.ndarray
    """For each condition, the arm of its matched controls."""
    comparator: np.ndarray
    """For each condition, the arm it is compared with, or -1."""
    label: np.ndarray
    reason: np.ndarray
    is_control: np.ndarray
    in_controls: np.ndarray
    """Whether a condition belongs to its arm of `controls`."""
    on_library: np.ndarray

    @property
    def n_arms(self) -> int:
        return int(self.controls.max(initial=-1)) + 1

    def arm_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows and the arms they are in. A control's row is in two."""
        controls = np.flatnonzero(self.in_controls[self.condition])
        rows = np.concatenate([np.arange(len(self.condition)), controls])
        return rows, np.concatenate([self.condition, self.controls[self.condition[controls]]])


@dataclass(frozen=True)
class Comparison:
    """One condition on one plate. Rows are positions in the table, whatever their status."""

    key: dict[str, Any]
    rows: np.ndarray
    comparator_rows: np.ndarray
    comparator: str
    reason: str | None
    """Why there is no comparator."""


def comparisons(items: pd.DataFrame) -> list[Comparison]:
    """Every sample and positive condition of each plate, with the rows it is to be compared with."""
    design = read_design(items)
    rows, arm = design.arm_rows()
    arms = [rows[inside] for inside in members(arm, design.n_arms)] + [rows[:0]]
    return [
        Comparison(key, arms[index], arms[design.comparator[index]], design.label[index], design.reason[index])
        for index, key in enumerate(design.conditions.to_dict("records"))
        if key["role"] in ("sample", "positive") and not pd.isna(key["treatment"])
    ]


def read_design(rows: pd.DataFrame, *, libraries: bool = True) -> Design:
    """Find the conditions among annotated items or replicates, and give each its comparator or a reason."""
    role = rows["role"].to_numpy()
    # A treatment that is `positive` in some wells and `sample` in others is still one condition.
    kind = (role == "control") + 2 * (role == "blank") + 3 * pd.isna(role)
    condition, first = group_rows(rows, ["plate", *CONDITION], kind)
    conditions = rows[_KEY].iloc[first].reset_index(drop=True)
    conditions.loc[np.unique(condition[role == "positive"]), "role"] = "positive"

    is_control = kind[first] == 1
    controls = len(first) + group_rows(conditions, ["plate", "group", "time_h"])[0]
    has_controls, is_sample = np.isin(controls, controls[is_control]), conditions["role"].to_numpy() == "sample"
    on_library = _on_library(conditions, controls, is_sample & libraries, has_controls)
    in_controls = is_control | (is_sample & on_library & ~has_controls)
    comparator = np.where(has_controls | on_library, controls, -1)
    label = np.where(on_library & ~has_controls, SAMPLES, CONTROLS).astype(object)
    reason = np.full(len(first), None, object)
    reason[comparator < 0] = NO_CONTROLS

    if named := _versus_by_condition(rows, condition):
        finder = _Finder(conditions, controls)
        for index, texts in named.items():
            found = {finder.find(index, text) for text in texts} - {(index, finder.label(index, index), None)}
            if len(found) > 1:
                comparator[index], reason[index] = -1, f"Its wells differ in `versus`: {', '.join(sorted(texts))}."
            elif found:
                comparator[index], label[index], reason[index] = found.pop()

    untested = kind[first] > 0
    comparator[untested] = -1
    reason[untested] = "Blanks are never tested."
    return Design(conditions, condition, controls, comparator, label, reason, is_control, in_controls, on_library)


def _on_library(
    conditions: pd.DataFrame, scan: np.ndarray, is_sample: np.ndarray, has_controls: np.ndarray
) -> np.ndarray:
    """Whether most of the plate can be taken to be inert: it has many treatments, and they are no dose series."""
    n_conditions = total(scan, is_sample, 0)[scan]
    if not (n_conditions >= LIBRARY_TREATMENTS).any():
        return np.zeros(len(scan), bool)
    one_each = group_rows(conditions, ["treatment"], scan, is_sample.astype(int))[1]
    n_treatments = total(scan[one_each], is_sample[one_each], 0)[scan]
    return (n_treatments >= LIBRARY_TREATMENTS) & ((n_conditions <= 2 * n_treatments) | ~has_controls)


def _versus_by_condition(rows: pd.DataFrame, condition: np.ndarray) -> dict[int, set[str]]:
    named: dict[int, set[str]] = defaultdict(set)
    versus = rows["versus"].to_numpy()
    for row in group_rows(rows, ["versus"], condition)[1]:
        if fold(versus[row]):
            named[int(condition[row])].add(versus[row])
    return named


class _Finder:
    """Looks up a `versus` among the conditions of the same plate and time."""

    def __init__(self, conditions: pd.DataFrame, controls: np.ndarray) -> None:
        self.rows = conditions.to_dict("records")
        self.controls = controls
        self.scan = group_rows(conditions, ["plate", "time_h"])[0]
        self.by_name: dict[tuple[int, str, str], list[int]] = defaultdict(list)
        self.by_compounds: dict[tuple[int, str, tuple[str, ...]], list[int]] = defaultdict(list)
        self.controls_of: dict[tuple[int, str], list[int]] = defaultdict(list)
        compounds = cache(lambda treatment: _compounds(_parts(treatment)))
        for index, row in enumerate(self.rows):
            if row["role"] in ("control", "positive", "sample") and not pd.isna(row["treatment"]):
                self.by_compounds[self.scan[index], fold(row["group"]), compounds(row["treatment"])].append(index)
                self.by_name[self.scan[index], fold(row["group"]), fold(row["treatment"])].append(index)
            if row["role"] == "control":
                self.controls_of[self.scan[index], fold(row["group"])].append(index)

    def find(self, index: int, text: str) -> tuple[int, str, str | None]:
        """The arm that `text` names, its label, and the reason if there is none."""
        # Names may hold colons themselves, so each colon is tried as the end of a group's name.
        readings = [(self.rows[index]["group"], text)]
        readings += [(text[:at], text[at + 1 :]) for at, letter in enumerate(text) if letter == ":"]
        for group, name in readings:
            controls = self.controls_of.get((self.scan[index], fold(group)), [])
            found = self._named(self.scan[index], fold(group), name)
            if not found and fold(name) in ("control", CONTROLS):
                found = controls
            if not found:
                continue
            if found == controls or (len(found) > 1 and set(found) <= set(controls)):
                return int(self.controls[found[0]]), self._in_group(index, found[0], CONTROLS), None
            if len(found) > 1:
                return -1, text, f"`versus` names {text!r}, which the plate has at several doses. Add the dose."
            return found[0], self.label(index, found[0]), None
        return -1, text, f"`versus` names {text!r}, which is not on this plate at this time."

    def _named(self, scan: int, group: str, text: str) -> list[int]:
        if whole := self.by_name.get((scan, group, fold(text))):
            return whole
        parts = _parts(text)
        # A mixture is named by its compounds, and has the dose of the one that varies.
        return [
            index
            for index in self.by_compounds.get((scan, group, _compounds(parts)), [])
            if any(_has_dose(self.rows[index], part) for part in parts)
            and {fold(part) for part in _parts(self.rows[index]["treatment"]) if part.dose} <= set(map(fold, parts))
        ]

    def label(self, index: int, found: int) -> str:
        row = self.rows[found]
        dose = "" if pd.isna(row["dose"]) else f" {row['dose']:g} {row['unit'] or ''}".rstrip()
        return self._in_group(index, found, f"{row['treatment']}{dose}")

    def _in_group(self, index: int, found: int, name: str) -> str:
        group = self.rows[found]["group"]
        return name if fold(group) == fold(self.rows[index]["group"]) else f"{group}: {name}"


def _parts(text: str) -> list[Part]:
    try:
        return split_parts(text.strip(), mark=".?")
    except InputError:
        return [Part(text)]


def _compounds(parts: list[Part]) -> tuple[str, ...]:
    return tuple(sorted(fold(name) for part in parts for name in part.name.split(" + ")))


def _has_dose(row: dict[str, Any], part: Part) -> bool:
    same_unit = part.dose == 0 or fold(row["unit"]) == fold(part.unit)
    return part.dose is not None and same_unit and math.isclose(row["dose"], part.dose, rel_tol=1e-5)


def partner_of(treatment: str, mixtures: Collection[str] = ()) -> Part | None:
    """What stays the same in a dose series of a combination, given what its doses are made of. None if nothing does.

    The plate map names a combination by its compounds, with the dose of any that tells it from another combination.
    """
    if " + " not in treatment:
        return None
    made_of = [_parts(mixture) for mixture in mixtures]
    if len(made_of) > 1:
        fixed = [part for part in made_of[0] if all(part in other for other in made_of)]
    else:
        fixed = [part for part in _parts(treatment) if part.dose is not None]
    if len(fixed) > 1:
        return Part(" + ".join(part.name for part in fixed))
    return fixed[0] if fixed else None
