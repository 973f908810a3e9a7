"""What an asset's body is given: its settings, and its inputs and nothing else."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from screening_assets.planning.cluster import Cluster
from screening_assets.planning.planner import Node, Planner
from screening_assets.study.assay import Assay
from screening_assets.study.folder import StudyFolder
from screening_assets.study.inventory import Inventory
from screening_assets.study.plates import Plate
from screening_assets.study.reading import concatenate, read_partition
from screening_assets.study.schema import Table

T = TypeVar("T")


class Memo:
    """The values last worked out from plates, so that the treatments of one plate share them."""

    def __init__(self, capacity: int = 48) -> None:
        self._values: OrderedDict[Hashable, Any] = OrderedDict()
        self._capacity = capacity

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The remembered value, or `compute()`."""
        value: T = self._values[key] if key in self._values else compute()
        self._values[key] = value
        self._values.move_to_end(key)
        if len(self._values) > self._capacity:
            self._values.popitem(last=False)
        return value


@dataclass(frozen=True)
class Step:
    """The computation of one partition."""

    planner: Planner
    node: Node
    memo: Memo
    cluster: Cluster
    progress: Callable[[int, int], None]
    """Reports how many of how many files are done."""
    segmentation: tuple[str, int] = ("auto", 1)
    """The device and the batch size."""
    run_notes: dict[str, Any] = field(default_factory=dict)
    """Facts about this computation, for the UI."""

    @property
    def study(self) -> StudyFolder:
        """The study."""
        return self.planner.study

    @property
    def assay(self) -> str:
        """The asset's assay."""
        return self.node.recipe.assay

    @property
    def declared(self) -> Assay:
        """What the assay declares."""
        return self.study.assays[self.assay]

    def table(self, name: str) -> Table:
        """One of the assay's tables."""
        return self.study.catalog.tables[f"{self.assay}_{name}"]

    @property
    def name(self) -> str:
        """The plate or treatment, as the user spells it."""
        return self.node.name

    @property
    def plate(self) -> Plate:
        """The plate of a plate asset."""
        return self.planner.plates[self.assay][self.node.key]

    @cached_property
    def inventory(self) -> Inventory:
        """The plate's raw files, with those that have left the inbox."""
        return Inventory.read(self.study.store, self.declared, self.node.key)

    def outdated(self) -> set[str]:
        """The plates whose absolute values must not be pooled with the others'."""
        return {self.planner.plates[self.assay][key].name for key in self.planner.outdated(self.assay)}

    @property
    def settings(self) -> Any:
        """The assay's settings; in a plate asset, with that plate's overrides."""
        section = self.study.settings.of(self.assay)
        return section.for_plate(self.name) if self.node.recipe.scope == "plate" else section

    @property
    def seed(self) -> int:
        """The study's seed."""
        return self.study.settings.seed

    @property
    def folder(self) -> Path:
        """Where this partition's masks or pictures go."""
        return self.study.store.folder(self.node.recipe.partition(self.node.key))

    @property
    def forced(self) -> bool:
        """Whether earlier work must not be reused."""
        return (self.node.recipe, self.node.key) in self.planner.forced

    def _inputs(self, asset: str, plate: str | None = None) -> list[Node]:
        recipe = self.planner.graph.by_path[f"{self.assay}/{asset}"]
        if recipe not in self.node.inputs:
            raise LookupError(f"{self.node.recipe.path} must name {asset} in `reads`")
        return [node for node in self.node.inputs[recipe] if plate in (None, node.name)]

    def names(self, asset: str) -> list[str]:
        """The plates or treatments of an input asset that this partition reads."""
        return [node.name for node in self._inputs(asset)]

    def notes(self, asset: str, plate: str | None = None) -> dict[str, Any]:
        """The notes of an input's only partition, or of one plate."""
        (node,) = self._inputs(asset, plate)
        return node.record.notes if node.record else {}

    def read(self, table: Table, plate: str | None = None, *, mapped: bool = True) -> pd.DataFrame:
        """An input table: of this plate or treatment, of the plates that hold the treatment, or of the whole study.

        With `plate`, of that plate alone. Per-item tables come with their plate map, unless not `mapped`.
        """
        if not mapped:
            return concatenate(table, (self.study.store.read(table, n.key) for n in self._inputs(table.asset, plate)))
        if table.per_item:
            self._inputs("plate_map")
        return concatenate(table, (self._partition(table, node) for node in self._inputs(table.asset, plate)))

    def _partition(self, table: Table, node: Node) -> pd.DataFrame:
        def load() -> pd.DataFrame:
            return read_partition(self.study.store, table, node.key)

        return self.memo.get((table.view, node.key), load) if self.node.recipe.scope == "treatment" else load()

    def per_plate(self, label: str, compute: Callable[[str], T]) -> dict[str, T]:
        """`compute(plate)` for each plate that holds this treatment, worked out once for all its treatments."""
        return {
            plate: self.memo.get((label, plate), lambda plate=plate: compute(plate))  # type: ignore[misc]
            for plate in self.names("plate_map")
        }

    def own_rows(self, table: Table) -> pd.DataFrame:
        """This treatment's rows of a plate table, from every plate that holds it."""

        def split(plate: str) -> tuple[pd.DataFrame, dict[Any, Any]]:
            rows = self.read(table, plate)
            return rows, rows.groupby(rows["treatment"].str.casefold()).indices

        plates = self.per_plate(f"{table.view} by treatment", split).values()
        return concatenate(
            table, (rows.take(at.get(self.name.casefold(), [])).reset_index(drop=True) for rows, at in plates)
        )
