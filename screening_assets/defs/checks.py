"""Quality control, as Dagster asset checks on each assay's `quality` asset."""

import warnings

import dagster as dg

from screening_assets.defs.asset import Recipe
from screening_assets.defs.metadata import markdown_text
from screening_assets.defs.partitions import asset_key, partitions_of
from screening_assets.defs.planner import Node
from screening_assets.study.store import Store
from screening_assets.study.tables import results


def check_specs(recipe: Recipe) -> list[dg.AssetCheckSpec]:
    """The checks that an asset evaluates for each plate."""
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return [
            dg.AssetCheckSpec(
                name, asset=asset_key(recipe.path), description=text, partitions_def=partitions_of(recipe)
            )
            for name, text in recipe.checks.items()
        ]


def check_evaluations(store: Store, node: Node) -> list[dg.AssetCheckEvaluation]:
    """The stored verdicts on a plate, as events."""
    if not node.recipe.checks:
        return []
    verdicts = store.read(results.quality(node.recipe.assay), node.key)
    return [
        dg.AssetCheckEvaluation(
            asset_key=asset_key(node.recipe.path),
            check_name=check,
            passed=bool(passed),
            severity=dg.AssetCheckSeverity.WARN,
            description=markdown_text(f"{node.name}: {detail}"),
            partition=node.key,
        )
        for check, passed, detail in zip(verdicts["check"], verdicts["passed"], verdicts["detail"], strict=True)
    ]
