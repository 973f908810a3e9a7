"""A dynamic set of plates and one of treatments for each assay."""

import dagster as dg

from screening_assets.assays.registry import catalog
from screening_assets.planning.asset import Recipe

PARTITIONS = {
    (assay, scope): dg.DynamicPartitionsDefinition(name=f"{assay}_{scope}s")
    for assay in catalog().assays
    for scope in ("plate", "treatment")
}


def partitions_of(recipe: Recipe) -> dg.DynamicPartitionsDefinition | None:
    """An asset's partitions. A study-level asset has none."""
    return PARTITIONS.get((recipe.assay, recipe.scope))


def partition_key(recipe: Recipe, key: str) -> str | None:
    """One of our keys, as Dagster knows it."""
    return None if recipe.scope == "study" else key


def asset_key(path: str) -> dg.AssetKey:
    """One of our asset paths, as Dagster knows it."""
    return dg.AssetKey(path.split("/"))
