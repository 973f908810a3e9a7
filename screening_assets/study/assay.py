"""What an assay declares, and the catalog of a study's assays."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any

from screening_assets.ingest.listing import Kind
from screening_assets.study.schema import Table
from screening_assets.study.settings import AssaySettings, settings_model
from screening_assets.study.tables.inputs import files_table, plate_map_table, sources_table


@dataclass(frozen=True, kw_only=True, eq=False)
class Assay:
    """One kind of measurement. Declaring it must be cheap, since every command reads every declaration."""

    name: str
    """Of its inbox, its table in study.toml, its assets' group and its views' prefix."""
    title: str
    package: str
    """Holds the modules that are loaded when needed: `assets`, with the list `RECIPES`, and `figures`."""
    settings: type[AssaySettings] = AssaySettings
    tables: Sequence[Table]
    """All that its assets write, except the plate map's. Of two tables of one name, the later stands."""
    items: Table
    """A row per thing measured."""
    item_name: str
    """What one of those is called."""
    specimens: Table | None = None
    """A row per cell or spheroid, where that is not `items`."""
    verdicts: Table | None = None
    """Each specimen's cluster or score."""
    files: Table | None = None
    """A row per raw file, with its hash."""
    raw: Kind = "images"
    known_features: tuple[str, ...] | None = None
    """The columns taken from a supplied table. Default: any numeric one."""
    demo: str | None = None
    """The module whose `write_demo` simulates its part of `screening demo`."""

    @property
    def measured(self) -> Table:
        """The table that profiles and exports are made from."""
        return self.specimens or self.items

    @property
    def segments(self) -> bool:
        """Whether it outlines objects in images."""
        return any(table.name == "masks" for table in self.tables)

    def module(self, name: str) -> ModuleType:
        """One of the package's modules."""
        return import_module(f"{self.package}.{name}")


class Catalog:
    """The installed assays, with all their tables and settings. `recipes` loads their assets' declarations."""

    def __init__(self, assays: Iterable[Assay], *, tables: Iterable[Table], recipes: Callable[[], list[Any]]) -> None:
        self.assays = {assay.name: assay for assay in assays}
        self.recipes = recipes
        self.settings = settings_model({name: assay.settings for name, assay in self.assays.items()})
        self.tables = {
            table.view: table
            for name, assay in self.assays.items()
            for table in (files_table(name), plate_map_table(name), sources_table(name), *assay.tables)
        }
        """The assays' tables, by their names in SQL."""
        self._by_asset: dict[tuple[str, str], list[Table]] = {}
        for table in sorted((*self.tables.values(), *tables), key=lambda table: table.name != table.asset):
            self._by_asset.setdefault((table.assay, table.asset), []).append(table)

    def tables_of(self, assay: str, asset: str) -> list[Table]:
        """The tables that an asset writes, its main one first."""
        return self._by_asset[assay, asset]
