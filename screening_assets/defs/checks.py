"""Quality control, as Dagster asset checks on each assay's `quality` asset."""

import warnings

import dagster as dg

# The UI ignores a partition's check unless it has this, and Dagster exports no way to make one.
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationTargetMaterializationData

from screening_assets.assays.results import tables as results
from screening_assets.defs.metadata import markdown_text
from screening_assets.defs.partitions import asset_key, partitions_of
from screening_assets.planning.asset import Recipe
from screening_assets.planning.planner import Node
from screening_assets.study.store import Store


def check_specs(recipe: Recipe) -> list[dg.AssetCheckSpec]:
    """The checks that an asset evaluates for each plate."""
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return [
            dg.AssetCheckSpec(
                name, asset=asset_key(recipe.path), description=text, partitions_def=partitions_of(recipe)
            )
            for name, text in recipe.checks.items()
        ]


def check_evaluations(instance: dg.DagsterInstance, store: Store, node: Node) -> list[dg.AssetCheckEvaluation]:
    """The stored verdicts on a plate, as events about its latest materialization."""
    if not node.recipe.checks:
        return []
    own = dg.AssetRecordsFilter(asset_key(node.recipe.path), asset_partitions=[node.key])
    targets = [
        AssetCheckEvaluationTargetMaterializationData(storage_id=r.storage_id, run_id=r.run_id, timestamp=r.timestamp)
        for r in instance.fetch_materializations(own, limit=1).records
    ]
    verdicts = store.read(results.quality(node.recipe.assay), node.key)
    return [
        dg.AssetCheckEvaluation(
            asset_key=asset_key(node.recipe.path),
            check_name=check,
            passed=bool(passed),
            severity=dg.AssetCheckSeverity.WARN,
            description=markdown_text(f"{node.name}: {detail}"),
            partition=node.key,
            target_materialization_data=next(iter(targets), None),
        )
        for check, passed, detail in zip(verdicts["check"], verdicts["passed"], verdicts["detail"], strict=True)
    ]
