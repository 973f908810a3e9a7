"""Scoring a plate: each cell's distance, and each condition against its comparator (Imai et al. 2022, steps 2, 3)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from screening_assets import stats
from screening_assets.focus import readouts
from screening_assets.focus.cells import Plate, Stratum, arrange
from screening_assets.focus.mixtures import Mixture, Reference
from screening_assets.focus.unit_space import Standardiser, fit_scalings, held_out_distances, most_distant
from screening_assets.stats.design import CONTROLS
from screening_assets.stats.grouping import floats, group_rows, look_up, smallest, values_at

# With fewer wells, their distances from each other repeat the same difference and understate the wells' spread.
_FEWEST_WELLS_TO_TEST_DISTANCES = 3
_WORTH_A_LOOK = 0.05
_MAP = ["plate", "experiment", *stats.CONDITION, "role", "versus", "well", "dish", "specimen", "status"]


@dataclass(frozen=True)
class Ranked:
    """A sample's usable cells, well by well, with their distances from one unit space."""

    key: dict[str, Any]
    rows: list[np.ndarray]
    distances: list[np.ndarray]
    far_limit: float


@dataclass(frozen=True)
class ScoredPlate:
    """A plate's `replicates` and `contrasts` for the hit test, and the ranking of its cells."""

    replicates: pd.DataFrame
    contrasts: pd.DataFrame
    plate: Plate
    spaces: pd.DataFrame
    samples: list[Ranked]
    top_fraction: float

    @cached_property
    def anomalies(self) -> pd.DataFrame:
        """The plate's cells with `unit_space`, `distance`, `anomaly` and `far_out`, or a status that says why not."""
        cells = self.plate.cells
        space, distance = np.full(len(cells), None, object), np.full(len(cells), np.nan)
        anomaly, far_out = np.zeros((2, len(cells)), bool)
        # Targets come last: a well that is also a `versus` is shown against its own comparator.
        for sample in sorted(self.samples, key=lambda sample: not sample.key["is_comparator"]):
            rows, distances = np.concatenate(sample.rows), np.concatenate(sample.distances)
            space[rows], distance[rows] = sample.key["unit_space"], distances
            anomaly[rows], far_out[rows] = most_distant(distances, self.top_fraction), distances > sample.far_limit

        unscored = np.isnan(distance)
        status, reason = (cells[name].to_numpy(object, copy=True) for name in ("status", "reason"))
        left = self.plate.usable & unscored
        status[left], reason[left] = "no_controls", "The plate has nothing to compare this cell with."
        for stratum in self.plate.strata:
            rows = np.concatenate([well for sample in (*stratum.references, *stratum.targets) for well in sample.wells])
            if len(rows := rows[left[rows]]):
                causes = self.spaces.loc[self.spaces["unit_space"] == stratum.name, "reason"]
                status[rows], reason[rows] = "no_unit_space", f"No parameter can be used. {causes.iloc[0]}"
        blank = left & (cells["role"] == "blank").to_numpy()
        status[blank], reason[blank] = "blank", "Blanks are never scored."
        flags = {"anomaly": anomaly, "far_out": far_out}
        return cells.drop(columns=self.plate.parameters).assign(
            status=status,
            reason=reason,
            unit_space=space,
            distance=distance,
            **{name: pd.arrays.BooleanArray(values, unscored) for name, values in flags.items()},
        )


def score_plate(
    cells: pd.DataFrame,
    spaces: pd.DataFrame | None = None,
    *,
    top_fraction: float = 0.5,
    dish_variance: float = 0.1,
    baseline: bool = True,
) -> ScoredPlate:
    """Rank one plate's annotated cells by their distance from their comparator, and test each condition.

    Every numeric column that is not bookkeeping is a parameter. `spaces` is `fit_unit_spaces(cells)`, if at hand.
    A comparator well is scored against the comparator's other wells, so that it is treated exactly as a drug well is.
    """
    plate = arrange(cells)
    spaces = fit_scalings(plate) if spaces is None else spaces
    used = set(spaces.loc[spaces["used"].to_numpy(bool), "parameter"]) or set(plate.parameters)
    replicate = stats.replicate_ids(plate.cells)
    plain = readouts.mean_scores(plate, replicate, [name for name in plate.parameters if name in used])
    plain = dict([readouts.count_scores(plate.cells, replicate), *plain.items()])
    standardisers = [Standardiser(spaces[spaces["unit_space"] == s.name], plate.parameters) for s in plate.strata]
    samples: list[Ranked] = []
    replicates, contrasts = [], []
    # A well that serves as a `versus` has one set of distances as a target and another as the comparator, so each
    # `versus` is tested on a table of its own.
    for table in dict.fromkeys([CONTROLS, *(stratum.table for stratum in plate.strata)]):
        distances = np.full((len(plate.cells), len(readouts.DISTANCE_READOUTS)), np.nan)
        for stratum, standardise in zip(plate.strata, standardisers, strict=True):
            if stratum.table == table:
                samples += _score_distances(plate, stratum, standardise, top_fraction, distances)
        scores = dict(zip(readouts.DISTANCE_READOUTS, distances.T, strict=True)) | plain
        columns = pd.DataFrame({readout.name: values for readout, values in scores.items()})
        summary = stats.summarise_replicates(pd.concat([plate.cells.filter(_MAP), columns], axis=1), list(scores))
        tested = stats.compare_plate(summary, dish_variance=dish_variance, baseline=baseline)
        replicates.append(summary[_table_of(summary, plate) == table])
        contrasts.append(tested[_table_of(tested, plate) == table])
    described = _with_mixtures(_stack(contrasts), plate, standardisers)
    return ScoredPlate(_stack(replicates), described, plate, spaces, samples, top_fraction)


def _z_scores(plate: Plate, wells: list[np.ndarray], standardise: Standardiser) -> list[np.ndarray]:
    return [standardise(plate.values[rows]) for well in wells if len(rows := plate.usable_rows(well))]


def _score_distances(
    plate: Plate, stratum: Stratum, standardise: Standardiser, top_fraction: float, scores: np.ndarray
) -> list[Ranked]:
    """Fill in the scores of a stratum's cells, and return its samples that have any."""
    if not standardise.parameters:
        return []
    samples = [*stratum.references, *stratum.targets]
    rows = [[usable for well in sample.wells if len(usable := plate.usable_rows(well))] for sample in samples]
    z = [_z_scores(plate, wells, standardise) for wells in rows]
    split = len(stratum.references)
    own, other = held_out_distances([well for wells in z[:split] for well in wells], z[split:])
    far_limit = float(np.quantile(np.concatenate(own), 1 - readouts.FAR_OUT_SHARE))
    remaining = iter(own)
    distances = [[next(remaining) for _ in wells] for wells in rows[:split]] + other
    if len(own) >= _FEWEST_WELLS_TO_TEST_DISTANCES:
        ranks = [readouts.distance_scores(well, far_limit, top_fraction) for wells in distances for well in wells]
        scores[np.concatenate([well for wells in rows for well in wells])] = np.concatenate(ranks)
    ranked = zip(samples, rows, distances, strict=True)
    return [Ranked(sample.key, wells, d, far_limit) for sample, wells, d in ranked if wells]


def _with_mixtures(contrasts: pd.DataFrame, plate: Plate, standardisers: list[Standardiser]) -> pd.DataFrame:
    """Add the columns of `Mixture` to the conditions whose cells may have changed, or that the plate cannot test."""
    shapes = contrasts[contrasts["readout"] != readouts.COUNT]
    condition, first = group_rows(shapes, stats.CONDITION)
    least = smallest(condition, floats(shapes, "p_value"), len(first))
    changed = shapes.iloc[first[~(least > _WORTH_A_LOOK)]]
    keys, found = [], []
    for stratum, standardise in zip(plate.strata, standardisers, strict=True):
        if not (standardise.parameters and stratum.targets):
            continue
        positions = look_up(pd.DataFrame([target.key for target in stratum.targets]), changed, stats.CONDITION)
        if (positions >= 0).any():
            on_library = changed["library"].iloc[positions[positions >= 0]].notna().any()
            wells = stratum.bulk_wells if on_library else stratum.reference_wells
            reference = Reference(_z_scores(plate, wells, standardise))
            for target, position in zip(stratum.targets, positions, strict=True):
                if position >= 0 and (z := _z_scores(plate, target.wells, standardise)):
                    keys.append(position)
                    found.append(reference.compare(z))
    mixtures = pd.DataFrame(found, columns=Mixture._fields, dtype=float)
    values = values_at(mixtures, Mixture._fields, look_up(contrasts, changed.iloc[keys], stats.CONDITION))
    return contrasts.assign(**dict(zip(Mixture._fields, values, strict=True)))


def _table_of(frame: pd.DataFrame, plate: Plate) -> np.ndarray:
    """For each row, the table on which its condition is tested."""
    keys = [t.key | {"table": s.table} for s in plate.strata if s.table != CONTROLS for t in s.targets]
    if not keys:
        return np.full(len(frame), CONTROLS, object)
    tables = np.array([*(key["table"] for key in keys), CONTROLS], object)
    found = look_up(frame, pd.DataFrame(keys), stats.CONDITION)
    return tables[np.where(frame["role"].isin(["sample", "positive"]), found, -1)]


def _stack(frames: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)
