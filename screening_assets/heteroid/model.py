"""HETEROID's two-level cluster model: fitting it, and saving it as tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from screening_assets.errors import UsageError
from screening_assets.heteroid.features import (
    COUNTS,
    ROUNDNESS,
    SIZES,
    length_units,
    roundness,
    smallest_scale,
    transform,
)
from screening_assets.heteroid.offsets import describe_controls, remove_offsets
from screening_assets.heteroid.partitions import RESOLUTIONS, Clustering, choose_partition
from screening_assets.stats.grouping import fullest_columns

MIN_SPHEROIDS = 60
MIN_SILHOUETTE = 0.25
MAX_FITTED = 1000
IDENTITY = ["plate", "source", "object"]
_CONDITION = ["treatment", "dose", "group", "time_h"]
_VARIANCE_KEPT = 0.99
_COLUMNS = {
    "clusters": "level cluster n circularity solidity n_colonies noncircular silhouette consistency neighbours "
    "resolution reason",
    "search": "level neighbours resolution n_clusters silhouette",
    "scaling": "level feature centre scale length_unit",
    "members": "level cluster plate source object silhouette consistency typical_rank",
}


@dataclass(frozen=True)
class ClusterModel:
    """A fitted model. Every field is a plain table, with a `level` column where the two levels differ."""

    clusters: pd.DataFrame
    """A row per cluster: its size, median shape, silhouette and consistency, and any `reason`."""
    search: pd.DataFrame
    """The mean silhouette of each k and resolution on the training halves."""
    scaling: pd.DataFrame
    """The features in use, with their centre and scale."""
    controls: pd.DataFrame
    """Quantiles of the study's controls, for plate offsets."""
    members: pd.DataFrame
    """The spheroids it was fitted on, with their clusters and standardised features."""


def fit_clusters(
    items: pd.DataFrame,
    *,
    further: Sequence[str] = (),
    noncircular: Sequence[int] | None = None,
    resolution: float | None = None,
    repeats: int = 100,
    seed: int = 0,
) -> ClusterModel:
    """Cluster spheroids by roundness, then the non-circular ones by all features (Vaidyanathan et al. 2021).

    `items` has a row per spheroid, with its features and plate-map columns. `further` names other columns to cluster
    on, at both levels. `noncircular` overrides the choice of clusters for level 2. A fixed `resolution` replaces the
    search from 1 down to 0.01; the paper's is 1. The result does not depend on the order of the rows.
    """
    items = _fittable(items)
    values = transform(items, further=further)
    unit, in_unit = _commonest_unit(items, values)
    values.loc[~in_unit, list(SIZES)] = np.nan
    controls = describe_controls(items, values)
    values = remove_offsets(items, values, controls)
    options = {"resolutions": RESOLUTIONS if resolution is None else [resolution], "repeats": repeats}

    first = _fit_level(items, values, [*ROUNDNESS, *further], rng=np.random.default_rng([seed, 1]), **options)
    clusters, members = first["clusters"], first["members"]
    clusters["noncircular"] = _choose_noncircular(clusters, noncircular)
    rows = members.index[members["cluster"].isin(clusters.loc[clusters["noncircular"], "cluster"])]
    levels = [first]
    if len(rows):
        rng = np.random.default_rng([seed, 2])
        levels.append(_fit_level(items.loc[rows], values.loc[rows], list(values), rng=rng, **options))

    tables = {}
    for name, columns in _COLUMNS.items():
        rows_of_both = [
            row | {"level": i} for i, level in enumerate(levels, 1) for row in level[name].to_dict("records")
        ]
        table = pd.DataFrame(rows_of_both)
        tables[name] = table.reindex(columns=list(dict.fromkeys([*columns.split(), *table.columns])))
    tables["scaling"]["length_unit"] = [unit if name in SIZES else None for name in tables["scaling"]["feature"]]
    tables["clusters"] = tables["clusters"].astype({"noncircular": "boolean", "neighbours": "Int64"})
    return ClusterModel(controls=controls, **tables)


def is_measured(items: pd.DataFrame) -> pd.Series:
    """Which rows can have a cluster: a spheroid needs no place on a plate map to have a shape."""
    return items["status"].isin(["ok", "unmapped"])


def _fittable(items: pd.DataFrame) -> pd.DataFrame:
    """Mapped spheroids outside blank wells, and all those of a plate that has no map, in a fixed order."""
    mapped = items["status"] == "ok"
    has_map = items["plate"].isin(items.loc[mapped, "plate"])
    used = is_measured(items) & (mapped | ~has_map) & (items["role"] != "blank")
    return items[used].sort_values(IDENTITY).reset_index(drop=True)


def _commonest_unit(items: pd.DataFrame, values: pd.DataFrame) -> tuple[str | None, pd.Series]:
    units = length_units(items)
    unit = next(iter(units[values[list(SIZES)].notna().any(axis=1)].mode()), "")
    return unit or None, units == unit


def _fit_level(
    items: pd.DataFrame, values: pd.DataFrame, wanted: list[str], *, rng: np.random.Generator, **options: Any
) -> dict[str, pd.DataFrame]:
    features = list(compress(wanted, fullest_columns(values[wanted].notna().to_numpy())))
    if not features:
        why = f"There are no clusters: no spheroid has any of the features {', '.join(wanted)}."
        clusters = pd.DataFrame([{"cluster": None, "n": 0, "circularity": np.nan, "solidity": np.nan, "reason": why}])
        empty = pd.DataFrame({"cluster": []})
        return {"clusters": clusters, "members": empty, "search": pd.DataFrame(), "scaling": pd.DataFrame()}
    rows = rng.permutation(values.index[values[features].notna().all(axis=1)])[:MAX_FITTED]
    items, values = items.loc[rows], values.loc[rows]
    centre = values[features].mean()
    scale = np.maximum(values[features].std(ddof=0), [smallest_scale(name) for name in features])
    standard = (values[features] - centre) / scale

    partition, search = None, pd.DataFrame()
    reason: str | None = (
        f"One cluster: {len(rows)} spheroids are too few to look for more, which takes {MIN_SPHEROIDS}."
    )
    if len(rows) >= MIN_SPHEROIDS:
        smooth = values[features].copy()
        for name in smooth.columns.intersection(COUNTS):
            smooth[name] = np.log(np.maximum(np.exp(smooth[name]) + rng.uniform(-0.5, 0.5, len(rows)), 0.5))
        partition, search = choose_partition(
            principal_components(standard.to_numpy()), smooth_points=(smooth / scale).to_numpy(), rng=rng, **options
        )
        partition, reason = _judge(partition, items)

    labels = partition.labels if partition else np.zeros(len(rows), int)
    ranking = np.argsort([-roundness(values[labels == label]) for label in range(labels.max() + 1)], kind="stable")
    cluster = np.argsort(ranking)[labels] + 1
    from_centre = ((standard - standard.groupby(cluster).transform("mean")) ** 2).sum(axis=1)
    members = items[IDENTITY].assign(
        cluster=cluster,
        silhouette=partition.silhouettes.astype(float) if partition else np.nan,
        consistency=partition.consistency if partition else np.nan,
        typical_rank=from_centre.groupby(cluster).rank(method="first").astype(int),
    )
    shapes = values[["circularity", "solidity"]].assign(n_colonies=np.expm1(values["n_colonies"]).round(6))
    clusters = shapes.groupby(cluster).median().join(members.groupby("cluster")[["silhouette", "consistency"]].mean())
    clusters = clusters.assign(
        n=np.bincount(cluster)[1:],
        neighbours=partition.neighbours if partition else None,
        resolution=partition.resolution if partition else np.nan,
        reason=reason,
    )
    return {
        "clusters": clusters.rename_axis("cluster").reset_index(),
        "members": members.join(standard).sort_index(),
        "search": search,
        "scaling": pd.DataFrame({"feature": features, "centre": centre.to_numpy(), "scale": scale.to_numpy()}),
    }


def principal_components(standard: np.ndarray) -> np.ndarray:
    """Centred points on the fewest components that keep 99% of their variance."""
    left, spread, _ = np.linalg.svd(standard, full_matrices=False)
    variance = np.cumsum(spread**2)
    return (left * spread)[:, : np.searchsorted(variance, _VARIANCE_KEPT * variance[-1]) + 1]


def _judge(partition: Clustering | None, items: pd.DataFrame) -> tuple[Clustering | None, str | None]:
    """Keep a partition only if it shows something: Leiden cuts even one population, with a fair silhouette."""
    if partition is None:
        return None, "One cluster: no neighbour graph splits the spheroids."
    if (silhouette := partition.silhouettes.mean()) < MIN_SILHOUETTE:
        return None, f"One cluster: the best split has a silhouette of {silhouette:.2f}, under {MIN_SILHOUETTE}."
    if partition.has_gap:
        return partition, None
    if _differs_by_condition(partition.labels, items):
        return (
            partition,
            "The clusters are grades of one continuous range of shapes, along which the conditions differ.",
        )
    return None, "One cluster: the shapes form one population, with no gap in it and no clear difference by condition."


def _differs_by_condition(labels: np.ndarray, items: pd.DataFrame) -> bool:
    """Whether the condition explains clearly more of the clusters than differences between dishes could."""
    condition = items.groupby(_CONDITION, dropna=False).ngroup().to_numpy()
    observed = pd.crosstab(condition, labels).to_numpy()
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / len(labels)
    chi2, freedom = ((observed - expected) ** 2 / expected).sum(), (len(observed) - 1) * (observed.shape[1] - 1)
    return bool(freedom and chdtrc(freedom, chi2) < 0.001 and (chi2 - freedom) / len(labels) > 0.1)


def _choose_noncircular(clusters: pd.DataFrame, override: Sequence[int] | None) -> pd.Series:
    """Clusters that are clearly less round than the roundest, or that are far from round by any standard."""
    if override is not None:
        found = clusters["cluster"].dropna().tolist()
        if len(found) > 1 and (unknown := sorted(set(override) - set(found))):
            raise UsageError(
                f"noncircular_clusters names cluster {unknown[0]}, but the study has clusters 1 to {len(found)}. "
                "Correct it under [spheroid] in study.toml, or remove it to let circularity and solidity decide."
            )
        return clusters["cluster"].isin(override)
    circularity, solidity = clusters["circularity"], clusters["solidity"]
    return (circularity < np.fmax(circularity.max() - 0.15, 0.6)) | (solidity < np.fmax(solidity.max() - 0.07, 0.85))
