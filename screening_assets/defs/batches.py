"""Grouping due partitions into as few Dagster runs as keeps failures apart."""

from collections.abc import Iterable
from dataclasses import dataclass

from screening_assets.planning.asset import Recipe
from screening_assets.planning.planner import Node, Planner


@dataclass(frozen=True)
class Batch:
    """One run: several assets of one partition, or several partitions of one asset."""

    recipes: tuple[Recipe, ...]
    keys: tuple[str, ...]


def next_batches(planner: Planner, wanted: Iterable[Node]) -> list[Batch]:
    """The runs that can start now, for the due partitions of the first asset that has any, and what follows them."""
    pending = {node for node in wanted if node.pending}
    place = {recipe: index for index, recipe in enumerate(planner.graph.order)}
    ordered = sorted(pending, key=lambda node: place[node.recipe])
    due = [node for node in ordered if node.state == "due"]
    if not due:
        return []
    first = due[0].recipe
    if first.files:
        # A plate whose folder is read gets a run of its own, which goes as far down its assets as it can.
        keys = dict.fromkeys(node.key for node in due if node.recipe.files and node.recipe.assay == first.assay)
        plates = [node for node in ordered if (node.recipe.assay, node.recipe.scope) == (first.assay, "plate")]
        return [_chain([node for node in plates if node.key == key]) for key in keys]
    siblings = {node.key for node in due if node.recipe is first}
    if len(siblings) > 1:
        return [Batch((first,), tuple(key for key in planner.keys(first) if key in siblings))]
    tier = (first.assay, first.scope, due[0].key)
    return [_chain([node for node in ordered if (node.recipe.assay, node.recipe.scope, node.key) == tier])]


def _chain(nodes: list[Node]) -> Batch:
    """Those of one partition's nodes that wait for nothing but each other."""
    chain: list[Node] = []
    for node in nodes:
        if all(parent in chain for parent in node.waits_for):
            chain.append(node)
    return Batch(tuple(node.recipe for node in chain), (chain[0].key,))
