"""Finding the wells or images that a condition was compared with."""

from collections.abc import Iterable, Sequence

from screening_assets.report.figure import Row
from screening_assets.report.results import grouped
from screening_assets.stats.design import CONTROLS
from screening_assets.stats.grouping import fold


class Comparators:
    """Indexes rows that have a plate, an experiment, a role and a condition."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows: dict[tuple, list[Row]] = {}
        for row in rows:
            dose = "" if row["dose"] is None else f" {row['dose']:g} {row['unit'] or ''}".rstrip()
            for name in [f"{row['treatment']}{dose}", *[CONTROLS] * (row["role"] == "control")]:
                for place in _places(row):
                    self._rows.setdefault((place, row["time_h"], fold(f"{row['group'] or ''}: {name}")), []).append(row)

    def of(self, row: Row, comparator: str | None) -> list[Row]:
        """Those of the `comparator` that a table names for this row: on its plate, else in its experiment."""
        name = comparator or CONTROLS
        # The comparator's group is named only where it is another than the condition's own.
        names = [fold(text) for text in (f"{row['group'] or ''}: {name}", name, f"{row['group'] or ''}: {CONTROLS}")]
        keys = ((place, row["time_h"], name) for name in names for place in _places(row))
        return next((self._rows[key] for key in keys if key in self._rows), [])

    def responses(self, points: Sequence[Row]) -> list[Row]:
        """For rows of `responses`: their comparators' rows, under the group that they serve and in percent of it."""
        references: dict[tuple, Row] = {}
        for (_, group, name), rows in grouped(points, "plate", "group", "comparator").items():
            found = [row for row in self.of(rows[0], name) if row["value"] is not None]
            total = sum(row["value"] for row in found)
            for row in found:
                percent = row["percent_of_control"]
                if row["role"] != "control":
                    # A `versus` is stored in percent of its own comparator.
                    percent = 100 * row["value"] * len(found) / total if total else None
                if percent is not None:
                    references[group, id(row)] = {**row, "group": group, "percent_of_control": percent}
        return list(references.values())


def _places(row: Row) -> list[tuple[str, str]]:
    return [(column, row[column]) for column in ("plate", "experiment") if row.get(column) is not None]
