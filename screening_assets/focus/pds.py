"""Population data (pDs): the mean and SD of each parameter over a set of cells (Imai et al. 2022, step 4)."""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from screening_assets.focus.cells import SAMPLE, describe
from screening_assets.focus.scoring import Ranked, ScoredPlate
from screening_assets.focus.unit_space import most_distant
from screening_assets.stats.grouping import group_rows

DRAWS = 10
CELLS_PER_DRAW = 100
PD = ["plate", *SAMPLE, "kind", "replicate_id", "draw", "n"]
"""The columns that name a pD."""

_WITHOUT_SD = "length_width_ratio"
_FEWEST_CELLS_IN_A_WELL = 5


def population_data(scored: ScoredPlate, *, seed: int = 0) -> pd.DataFrame:
    """All the pDs of a plate, with values `mean_<parameter>` and `sd_<parameter>`.

    `kind` is `raw` (a well's cells), `bootstrap` (draws from a condition's pooled cells) or `focused` (draws from their
    anomaly iDs, and each well's own anomaly iDs). A comparator's cells go through the same selection, which gives
    `pseudo_focused` pDs. A pD of a well has a `replicate_id`, a drawn one a `draw`.
    """
    cells, parameters = scored.plate.cells, scored.plate.parameters
    names = np.where(cells["well"].isna(), cells["dish"], cells["well"])
    units = cells["length_unit"].to_numpy() if "length_unit" in cells else np.full(len(cells), None)
    rows, blocks = [], [np.empty((0, 2 * len(parameters)))]
    for sample in scored.samples:
        first, total = sample.rows[0][0], sum(map(len, sample.rows))
        few = f"The condition has {total} cells on this plate, and a stable pD needs {CELLS_PER_DRAW}."
        shared = {"plate": cells["plate"].iat[first], **sample.key, "length_unit": units[first]}
        shared["reason"] = few if total < CELLS_PER_DRAW else None
        # Seeded by the condition, so that its draws do not depend on what else is on the plate.
        rng = np.random.default_rng([seed, zlib.crc32(f"{shared['plate']}/{describe(sample.key)}".casefold().encode())])
        for kind, well, chosen in _selections(sample, scored.top_fraction):
            own = shared | {"kind": kind, "n": len(chosen)}
            if well is None:
                rows += [own | {"draw": draw + 1} for draw in range(DRAWS)]
                blocks.append(_summarise(scored.plate.values[rng.choice(chosen, (DRAWS, CELLS_PER_DRAW))]))
            else:
                rows.append(own | {"replicate_id": names[well]})
                blocks.append(_summarise(scored.plate.values[chosen][None]))
    keys = pd.DataFrame(rows, columns=[*PD, "length_unit", "reason"]).astype({"replicate_id": object, "draw": float})
    values = pd.DataFrame(
        np.concatenate(blocks), columns=[f"{s}_{name}" for s in ("mean", "sd") for name in parameters]
    )
    return pd.concat([keys, values.drop(columns=f"sd_{_WITHOUT_SD}", errors="ignore")], axis=1)


def _selections(sample: Ranked, top_fraction: float) -> Iterator[tuple[str, int | None, np.ndarray]]:
    """Each kind of pD with a row of its well (None for the pooled wells), and the rows of its cells."""
    focused = "pseudo_focused" if sample.key["is_comparator"] else "focused"
    for rows, distances in zip(sample.rows, sample.distances, strict=True):
        yield "raw", rows[0], rows
        yield focused, rows[0], rows[most_distant(distances, top_fraction)]
    pool = np.concatenate(sample.rows)
    yield "bootstrap", None, pool
    yield focused, None, pool[most_distant(np.concatenate(sample.distances), top_fraction)]


def _summarise(sets: np.ndarray) -> np.ndarray:
    mean = sets.mean(axis=1)
    return np.hstack([mean, sets.std(axis=1, ddof=1) if sets.shape[1] > 1 else np.full_like(mean, np.nan)])


def with_comparators(pds: pd.DataFrame) -> dict[str, np.ndarray]:
    """For each treatment of one plate, in lower case, the rows of its pDs and then those of its comparators."""
    is_comparator, space = pds["is_comparator"].to_numpy(bool), pds["unit_space"].to_numpy()
    comparators = pds.groupby(np.where(is_comparator, space, None)).indices
    treatments = pds.groupby(np.where(is_comparator, None, pds["treatment"].map(str.casefold))).indices
    return {
        name: np.concatenate([rows, *(comparators[own] for own in dict.fromkeys(space[rows]))])
        for name, rows in treatments.items()
    }


def distinct(pds: pd.DataFrame) -> pd.DataFrame:
    """Several treatments' pDs in a standard order, with the comparators that they share once."""
    return pds.iloc[group_rows(pds, PD)[1]].reset_index(drop=True)


def value_columns(pds: pd.DataFrame) -> list[str]:
    """The names of the pD's values."""
    return [name for name in pds.columns if name.startswith(("mean_", "sd_"))]


def families(pds: pd.DataFrame) -> np.ndarray:
    """`kind`, with pseudo-focused pDs among the focused ones that they are compared with."""
    kind = pds["kind"].to_numpy()
    return np.where(kind == "pseudo_focused", "focused", kind)


def relative_pds(pds: pd.DataFrame, spaces: pd.DataFrame) -> pd.DataFrame:
    """Each pD less its comparator's mean pD of the same kind, in SDs of the comparator's cells.

    These can be compared between plates, whatever their offsets and units. Wells with hardly any cells are dropped,
    and a parameter that is not in the unit space is NaN. `spaces` is `fit_unit_spaces` with a `plate` column.
    """
    pds = pds.loc[pds["draw"].notna() | (pds["n"] >= _FEWEST_CELLS_IN_A_WELL)].reset_index(drop=True)
    columns = value_columns(pds)
    values = pds[columns].astype(float)
    set_of = pds.groupby([pds["plate"], pds["unit_space"], families(pds), pds["draw"].isna()]).ngroup()
    centres = values.where(pds["is_comparator"].astype(bool), axis=0).groupby(set_of).transform("mean")
    relative = (values - centres) / _cell_sds(spaces, pds, [name.partition("_")[2] for name in columns])
    keep = relative.notna().any(axis=1)
    return pd.concat([pds[PD], relative.dropna(axis=1, how="all")], axis=1).loc[keep].reset_index(drop=True)


def _cell_sds(spaces: pd.DataFrame, pds: pd.DataFrame, parameters: Sequence[str]) -> np.ndarray:
    centre = np.where(spaces["log"].astype(bool), spaces["centre"].astype(float), 0.0)
    sds = spaces.assign(sd=spaces["scale"].astype(float) * np.exp(centre))
    wide = sds.pivot(index=["plate", "unit_space"], columns="parameter", values="sd")
    return wide.reindex(index=pd.MultiIndex.from_frame(pds[["plate", "unit_space"]]), columns=parameters).to_numpy(
        float
    )
