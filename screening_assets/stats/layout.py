"""The study as the model sees it: cells, the factors that they belong to, and the contrasts that are wanted.

A *cell* is the replicates of one condition, or of its comparator, on one plate and readout. An *arm* is the same over
all plates. A *family* is a comparator with all that is compared with it, in one group, at one time and on one readout.
Each family has a model of its own; they are numbered through, and fitted at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from screening_assets.stats.design import CONTROLS, NO_CONTROLS, SAMPLES
from screening_assets.stats.grouping import CONDITION, floats, group_codes, group_rows, largest, ratio, smallest, total

USUAL_RATIO = 1 / 9
"""The variance between replicates over that within them, as far as weights need it before it is estimated."""
MIXED_COMPARATORS = "Its plates compare it with different things. Give it the same `versus` on all of them."
_SUMS = ("n_items", "score", "precision", "inverse_items", "squares", "item_variance")


@dataclass(frozen=True)
class Cells:
    """A value per cell. Those of conditions come first, and then those of comparators."""

    row: np.ndarray
    """A row of the contrasts that describes it."""
    arm: np.ndarray
    family: np.ndarray
    experiment: np.ndarray
    plate: np.ndarray
    is_comparator: np.ndarray
    is_bulk: np.ndarray
    """It is the median of a library plate's samples."""
    beside_comparator: np.ndarray
    n: np.ndarray
    n_items: np.ndarray
    score: np.ndarray
    precision: np.ndarray
    inverse_items: np.ndarray
    squares: np.ndarray
    item_variance: np.ndarray

    @property
    def df(self) -> np.ndarray:
        """Of `squares`."""
        return np.where(self.is_bulk, 0, self.n - 1.0)

    def variance(self, between: np.ndarray) -> np.ndarray:
        """Of each cell's mean, in units of the items' variance, given each family's ratio `between` replicates."""
        return (between[self.family] + self.inverse_items) / self.precision


@dataclass(frozen=True)
class Layout:
    """Arms are numbered as the tests are, a condition and readout each; after them comes each family's comparator."""

    cells: Cells
    test: np.ndarray
    """Each row's test, or -1 for a row of controls."""
    first: np.ndarray
    """Each test's first row."""
    family: np.ndarray
    """Each arm's family."""
    series: np.ndarray
    """The same for the arms of one treatment in one family."""
    condition: np.ndarray
    """The same for the arms of one condition, over all readouts."""
    readout: np.ndarray
    """For each family, the same where others may stand in for it: on one readout."""
    paired: np.ndarray
    """The rows that have both a score and a comparator."""
    own: sparse.csr_array
    other: sparse.csr_array
    """For each paired row, the weights of the cells that give its score, and its comparator's."""
    borrowed: np.ndarray
    """Whether a paired row's controls are on other plates."""
    reason: np.ndarray
    """Why a row is not paired."""

    @property
    def n_tests(self) -> int:
        return len(self.first)

    @property
    def n_families(self) -> int:
        return len(self.family) - self.n_tests


def lay_out(contrasts: pd.DataFrame, *, each_plate: bool = False) -> Layout:
    """Find the cells in the plates' contrasts, and pair each condition with its comparator."""

    def keyed(*codes: np.ndarray, columns: Sequence[str] = ()) -> np.ndarray:
        return group_rows(contrasts, columns, *codes)[0]

    role, label = contrasts["role"].to_numpy(), contrasts["comparator"].to_numpy()
    named = keyed(columns=("experiment",)) * contrasts["experiment"].notna().to_numpy()
    plate = keyed(columns=("plate",))
    experiment = keyed(np.where(contrasts["experiment"].isna(), plate + 1, 0), named)
    plate = keyed(plate, experiment, columns=("protocol",))
    apart = plate if each_plate else np.zeros(len(contrasts), np.int64)
    versus = np.where((label == CONTROLS) | (label == SAMPLES), 0, keyed(columns=("comparator",)) + 1)
    readout, scan = keyed(columns=("readout", "transform")), keyed(apart, columns=("group", "time_h"))
    treatment = keyed(columns=("treatment", "unit"))
    condition = keyed(apart, (role == "blank").astype(int), columns=CONDITION)

    wanted = np.flatnonzero(role != "control")
    test = np.full(len(contrasts), -1)
    test[wanted], first = group_codes(condition[wanted], readout[wanted])
    first = wanted[first]
    family, first_of_family = group_rows(contrasts, [], scan, versus, readout)

    scored, matched = floats(contrasts, "n") > 0, floats(contrasts, "n_comparator") > 0
    reason = contrasts["reason"].to_numpy(object, copy=True)
    lacking = (reason == NO_CONTROLS) & scored
    if lacking.any():
        # Other plates' controls are a last resort, since the variance between plates would blunt a sound test.
        together = keyed(test + 1, experiment)
        lacking &= total(together, matched & scored, 0)[together] == 0
    reason[matched] = None
    reason[~matched & pd.isna(reason)] = "Nothing usable was measured in what this condition is compared with."
    reason[~scored & (matched | pd.isna(contrasts["reason"]).to_numpy())] = (
        "Nothing usable was measured in this condition."
    )
    kinds = np.where((matched | lacking) & scored & (test >= 0), versus, np.nan)
    mixed = (largest(condition, kinds, len(kinds)) > smallest(condition, kinds, len(kinds)))[condition] & (test >= 0)
    reason[mixed] = MIXED_COMPARATORS
    measured = np.flatnonzero(scored & (test >= 0) & (matched | lacking) & ~mixed)

    holding = np.flatnonzero(matched & ~mixed)
    cell_of, held = group_codes(family[holding], plate[holding])
    comparator = np.full(len(contrasts), -1)
    comparator[holding] = len(measured) + cell_of
    row = np.concatenate([measured, holding[held]])
    is_comparator = np.arange(len(row)) >= len(measured)

    def sides(own: str, other: str) -> np.ndarray:
        return np.where(is_comparator, floats(contrasts, other)[row], floats(contrasts, own)[row])

    cells = Cells(
        row=row,
        arm=np.where(is_comparator, len(first) + family[row], test[row]),
        family=family[row],
        experiment=group_codes(family[row], experiment[row])[0],
        plate=group_codes(family[row], plate[row])[0],
        is_comparator=is_comparator,
        is_bulk=is_comparator & contrasts["library"].notna().to_numpy()[row],
        beside_comparator=matched[row],
        n=sides("n", "n_comparator"),
        **{name: sides(name, f"comparator_{name}") for name in _SUMS},
    )
    other = indicator(comparator[measured], len(row))
    if lacking.any():
        other = other + _controls_elsewhere(contrasts, cells, lacking[measured])
    found = other.sum(axis=1) > 0
    paired = measured[found]
    reason[paired] = None

    arm_family = np.append(family[first], np.arange(len(first_of_family)))
    arm_family[test[measured]] = family[measured]
    conditions = keyed(scan, versus)[first_of_family] + condition.max(initial=0) + 1
    return Layout(
        cells,
        test,
        first,
        family=arm_family,
        series=group_codes(arm_family, np.append(treatment[first] + 1, np.zeros(len(first_of_family), int)))[0],
        condition=np.append(condition[first], conditions),
        readout=keyed(apart, readout)[first_of_family],
        paired=paired,
        own=indicator(np.flatnonzero(found), len(row)),
        other=other[np.flatnonzero(found)],
        borrowed=lacking[paired],
        reason=reason,
    )


def _controls_elsewhere(contrasts: pd.DataFrame, cells: Cells, lacking: np.ndarray) -> sparse.csr_array:
    """For each condition's cell that is `lacking`, the mean of its experiment's controls that were measured alike."""
    rows = contrasts.iloc[cells.row]
    alike = group_rows(rows, ["protocol", "measurement_unit"], cells.experiment)[0]
    current = ~rows["outdated"].to_numpy(bool) if "outdated" in rows else np.ones(len(rows), bool)
    lends = cells.is_comparator & current
    share = ratio(lends.astype(float), total(alike, lends, 0)[alike])
    wanting = np.where(lacking & current[: len(lacking)], alike[: len(lacking)], -1)
    return indicator(wanting, len(alike)) @ indicator(np.where(lends, alike, -1), len(alike), share).T


def indicator(columns: np.ndarray, width: int, weights: np.ndarray | None = None) -> sparse.csr_array:
    """A matrix with a 1, or a weight, in each row's column. A row whose column is -1 is empty."""
    there = columns >= 0
    values = np.ones(there.sum()) if weights is None else weights[there]
    return sparse.csr_array((values, columns[there], np.append(0, np.cumsum(there))), shape=(len(columns), width))
