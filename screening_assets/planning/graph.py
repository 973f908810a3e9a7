"""The asset graph: which assets there are, and in what order they can be computed."""

from collections.abc import Iterable
from functools import cache
from graphlib import TopologicalSorter

from screening_assets.planning.asset import Recipe
from screening_assets.study.assay import Catalog


class Graph:
    """Recipes in an order that puts each after all it reads."""

    def __init__(self, recipes: Iterable[Recipe]) -> None:
        self.by_path = {recipe.path: recipe for recipe in recipes}
        self.parents = {r: [self.by_path[path] for path in r.qualified(r.reads)] for r in self.by_path.values()}
        for recipe, parents in self.parents.items():
            if recipe.files and recipe.name != "files":
                parents.insert(0, self.by_path[f"{recipe.assay}/files"])
        edges = {r: [*(self.by_path[p] for p in r.qualified(r.shown_after)), *self.parents[r]] for r in self.parents}
        self.order = list(TopologicalSorter(edges).static_order())
        self.descendants: dict[Recipe, set[Recipe]] = {recipe: set() for recipe in self.order}
        for recipe in reversed(self.order):
            for parent in self.parents[recipe]:
                self.descendants[parent] |= {recipe, *self.descendants[recipe]}


@cache
def asset_graph(catalog: Catalog) -> Graph:
    """Every asset of the installed assays."""
    return Graph(catalog.recipes())
