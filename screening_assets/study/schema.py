"""How a table is declared. Storage, SQL views, Dagster metadata, exports and the docs all read the declaration."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["text", "int", "float", "bool"]


@dataclass(frozen=True)
class Column:
    """One column. Any column may hold nulls."""

    name: str
    kind: Kind
    description: str
    unit: str = ""


@dataclass(frozen=True)
class Table:
    """A table written by the asset `<assay>/<asset>`, and seen in SQL as `<assay>_<name>`.

    An asset writes one table of its own name, and may write others beside it.
    """

    assay: str
    asset: str
    name: str
    description: str
    columns: tuple[Column, ...]
    per_item: bool = False
    """Rows carry `source` and no map columns: reading the table joins in the plate map."""
    further: str = ""
    """What any undeclared columns are. Without it, an undeclared column is an error."""

    @property
    def view(self) -> str:
        """The table's name in SQL and in exports."""
        return f"{self.assay}_{self.name}"
