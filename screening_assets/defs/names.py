"""What a study's assets, partitions and runs are called in Dagster."""

from dataclasses import dataclass

import dagster as dg

from screening_assets.planning.asset import Recipe
from screening_assets.planning.graph import Graph

GPU_POOL = "gpu"
STUDY_TAG = "screening/study"
TAKES_TAG = "screening/takes"
"""On a run that nobody launched by hand: the stamps of the plates that it may read, `settled`, or `none`."""


@dataclass(frozen=True)
class Names:
    """A study that shares its instance with another has a prefix."""

    prefix: str = ""

    @property
    def location(self) -> str:
        """The code location of `screening serve`, and the value of `STUDY_TAG`."""
        return "_".join(filter(None, ("screening_assets", self.prefix)))

    @property
    def report_url(self) -> str:
        """Where `screening serve` shows the report."""
        return f"/{self.location}/report.html"

    def key(self, recipe: Recipe) -> dg.AssetKey:
        """An asset's key."""
        return dg.AssetKey(list(filter(None, (self.prefix, recipe.assay, recipe.name))))

    def partitions(self, recipe: Recipe) -> dg.DynamicPartitionsDefinition | None:
        """An assay has a set of plates and a set of treatments."""
        name = "_".join(filter(None, (self.prefix, recipe.assay, f"{recipe.scope}s")))
        return None if recipe.scope == "study" else dg.DynamicPartitionsDefinition(name=name)


def step_name(recipe: Recipe) -> str:
    """The op of an asset."""
    return recipe.path.replace("/", "__")


def lineage(graph: Graph, recipe: Recipe) -> list[Recipe]:
    """An asset's parents as Dagster draws them. The report reads all, but hangs only from the last of each line."""
    parents = [*graph.parents[recipe], *(graph.by_path[path] for path in recipe.qualified(recipe.shown_after))]
    if not recipe.tolerant:
        return parents
    above_others = {path for other in graph.order for path in other.qualified(other.shown_after)}
    return [parent for parent in parents if graph.descendants[parent] == {recipe} and parent.path not in above_others]
