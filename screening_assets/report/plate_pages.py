"""A page per plate, and the page that lists the plates and their checks."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from screening_assets.report.blocks import (
    Block,
    Cell,
    Heading,
    Link,
    Marked,
    Page,
    Paragraph,
    TextTable,
    Variants,
    attempt,
    plate_link,
    treatment_link,
)
from screening_assets.report.concerns import ROUTINE, Concern, check_name, unusable
from screening_assets.report.figure import Row, records, rounded
from screening_assets.report.figures.plate import heat_map, shape_of
from screening_assets.report.labels import capital, condition_name, number, time_label
from screening_assets.report.results import AssayResults, grouped, with_unit
from screening_assets.report.thumbnails import Thumbnails
from screening_assets.stats.words import counted
from screening_assets.study.profiles import feature_names

HEAT_MAP_VALUES = 1_000_000
"""For all the heat maps of an assay. Only hundreds of measurements or times reach it."""

_MOST_TIMES = 5
_TABLE_MEASUREMENTS = 5


def _outcome(check: Row) -> Marked:
    if not check["passed"]:
        return Marked("Failed", "failed")
    return Marked("Does not apply", "quiet") if check["detail"].startswith("Not applicable") else Marked("Passed", "")


def _concerns_table(concerns: Sequence[Concern], *, placed: bool) -> TextTable:
    weights = {
        "missing": Marked("Missing", "failed"),
        "doubt": Marked("Check", "doubt"),
        "note": Marked("Note", "none"),
    }
    rows = [[weights[each.level], each.where if placed else None, each.what, each.remedy] for each in concerns]
    return TextTable("What to know before trusting the results", "", ["", "Where", "What", "What to do"], rows)


def plates_page(assays: Sequence[AssayResults], concerns: Sequence[Concern]) -> Page:
    """Every concern, and every plate."""
    blocks: list[Block] = [_concerns_table(concerns, placed=True)] if concerns else []
    for results in assays:
        checks, items = grouped(records(results.table("quality")), "plate"), results.items
        usable = items.loc[items["status"] == "ok", "plate"].value_counts()
        treatments = results.table("sources").groupby("plate")["treatment"].nunique()
        rows: list[list[Cell]] = []
        for plate in results.plates:
            failed = [check_name(row["check"]) for row in checks.get(plate, ()) if not row["passed"]]
            outcome = Marked(f"Failed: {'; '.join(failed)}", "failed") if failed else "All passed"
            counts = f"{treatments[plate]:,}", f"{usable.get(plate, 0):,}"
            rows.append([plate_link(results.assay, plate), *counts, outcome if plate in checks else "Not checked"])
        header = ["Plate", "Treatments", f"Usable {results.declared.item_name}s", "Checks"]
        blocks.append(TextTable(results.declared.title, "", header, rows))
    return Page("plates", "Quality", "Plates and checks", blocks)


class PlatePages:
    """One assay's plates."""

    def __init__(self, results: AssayResults, concerns: Sequence[Concern], thumbnails: Thumbnails) -> None:
        self._results, self._concerns, self._thumbnails = results, concerns, thumbnails
        self._indexed: dict[str, tuple[pd.DataFrame, dict[str, np.ndarray]]] = {}

    def __iter__(self) -> Iterator[Page]:
        for plate in self._results.plates:
            link = plate_link(self._results.assay, plate)
            own = [concern for concern in self._concerns if concern.where == link]
            blocks: list[Block] = [_concerns_table(own, placed=False)] if own else []
            for make in (
                self._contents,
                self._measurements,
                self._own_blocks,
                self._checks,
                self._treatments,
                self._images,
            ):
                blocks += attempt(make, plate)
            yield Page(link.address, f"Plate · {self._results.declared.title}", plate, blocks)

    def _rows(self, table: str, plate: str) -> pd.DataFrame:
        if table not in self._indexed:
            rows = self._results.table(table)
            if table == self._results.declared.items.name:
                rows = rows[["plate", "file", "well", "status", "reason"]]
            self._indexed[table] = rows, rows.groupby("plate").indices
        rows, indices = self._indexed[table]
        return rows.take(indices.get(plate, []))

    def _contents(self, plate: str) -> Iterator[Block]:
        results = self._results
        statuses = self._rows(results.declared.items.name, plate)["status"].value_counts()
        usual = [f"{statuses[status]:,} {words}" for status, words in ROUTINE.items() if status in statuses]
        aside = f" Set aside, as is usual: {'; '.join(usual)}." if usual else ""
        yield Paragraph([f"{counted(statuses.get('ok', 0), results.declared.item_name)} measured.{aside}"])

    def _treatments(self, plate: str) -> Iterator[Block]:
        names = self._rows("sources", plate)["treatment"].dropna().unique()
        links: list[Link] = [treatment_link(name) for name in sorted(names) if name.casefold() in self._treated]
        yield Paragraph([f"{counted(len(links), 'treatment')}:", *links], "links")

    @cached_property
    def _treated(self) -> set[str]:
        return set(self._results.table("treatments")["treatment"].str.casefold())

    def _measurements(self, plate: str) -> Iterator[Block]:
        sources = self._rows("sources", plate)
        placed = sources.dropna(subset="well").drop_duplicates("well")
        values = self._values(plate, by_well=len(placed) > 0)
        if values.empty:
            return
        if placed.empty:
            yield self._replicates_table(plate, values)
            return
        wells = [row | {"condition": condition_name(row | {"time_h": None})} for row in records(placed)]
        times = values.index.unique("time_h").sort_values()[::-1]
        times = times[np.unique(np.linspace(0, len(times) - 1, _MOST_TIMES).round().astype(int))]
        options: dict[str, np.ndarray] = {}
        for time_h in times:
            table = values.xs(time_h, level="time_h").reindex(placed["well"]).dropna(axis=1, how="all")
            when = "" if time_h == -np.inf else f", {time_label(time_h)}"
            options |= {name + when: column for name, column in zip(table, table.to_numpy(float).T, strict=True)}
        room = max(1, HEAT_MAP_VALUES // len(self._results.plates) // len(wells))
        if shown := {title: rounded(column.tolist()) for title, column in list(options.items())[:room]}:
            first = next(iter(options))
            yield Variants(
                "Measurement", heat_map(wells, options[first].tolist(), shape_of(placed["well"]), first), shown
            )
        if len(options) > room:
            yield Paragraph([f"There is room here for only {room} heat maps. The tables have every value."], "quiet")

    def _values(self, plate: str, *, by_well: bool) -> pd.DataFrame:
        """A row per replicate and time, and a column for each tested measurement, each other one, and each score."""
        results = self._results

        def wide(rows: pd.DataFrame, titles: pd.Series, column: str) -> pd.DataFrame:
            keys = [rows["replicate_id"].fillna("").rename("replicate"), rows["time_h"].fillna(-np.inf), titles]
            return rows[column].groupby(keys).first().unstack()[titles.unique()]

        responses = self._rows("responses", plate).sort_values("amount", ascending=False, kind="stable")
        measurements = records(responses.drop_duplicates("readout"))
        titles = {row["readout"]: with_unit(row["measurement"], row["measurement_unit"]) for row in measurements}
        parts = [wide(responses, responses["readout"].map(titles), "value")] if len(responses) else []
        if by_well and plate in self._medians.index:
            medians, unit = self._medians.loc[plate], self._length_units.get(plate)
            medians = medians.loc[:, [results.readout_of(name) not in titles for name in medians]]
            parts.append(medians.set_axis([results.axis_title(name, unit) for name in medians], axis=1))
        scores = self._rows("replicates", plate)
        scores = scores[scores["measurement"].isna() & (scores["weight"] > 0)]
        if by_well and len(scores):
            parts.append(wide(scores, scores["readout"].map(lambda name: f"{results.label(name)} (score)"), "score"))
        values = pd.concat(parts, axis=1) if parts else pd.DataFrame()
        return values.loc[:, ~values.columns.duplicated()]

    @cached_property
    def _medians(self) -> pd.DataFrame:
        """Of the features, by plate, well and time: of one more than there is room for, so that the page can say so."""
        results, table = self._results, self._results.declared.measured
        items = results.table(table.name)
        wells = len(items[["plate", "well"]].drop_duplicates())
        names = feature_names(results.declared, table, items)[: 1 + HEAT_MAP_VALUES // max(wells, 1)]
        values = items[names].to_numpy(float) * [results.factor(name) for name in names]
        values[(items["status"] != "ok").to_numpy()] = np.nan
        keys = [items["plate"], items["well"].rename("replicate"), items["time_h"].fillna(-np.inf)]
        return pd.DataFrame(values, items.index, names).groupby(keys).median()

    @cached_property
    def _length_units(self) -> dict[str, str]:
        items = self._results.items
        return items["length_unit"].groupby(items["plate"]).first().to_dict() if "length_unit" in items else {}

    def _replicates_table(self, plate: str, values: pd.DataFrame) -> TextTable:
        responses = self._rows("responses", plate)
        keys = ["replicate_id", "treatment", "dose", "group", "time_h"]
        titles = list(values.columns[:_TABLE_MEASUREMENTS])
        rows = []
        for (replicate, *_), own in grouped(records(responses), *keys).items():
            found = {with_unit(row["measurement"], row["measurement_unit"]): row["value"] for row in own}
            rows.append([replicate, condition_name(own[0]), *(number(found.get(title)) for title in titles)])
        return TextTable("Replicates", "The plate has no wells to map.", ["Replicate", "Condition", *titles], rows)

    @cached_property
    def _assays_blocks(self) -> list[tuple[str, Block]]:
        return list(self._results.own("plate_blocks", lambda results: ())(self._results))

    def _own_blocks(self, plate: str) -> list[Block]:
        return [block for name, block in self._assays_blocks if name == plate]

    def _checks(self, plate: str) -> Iterator[Block]:
        checks = records(self._rows("quality", plate))
        rows: list[list[Cell]] = [
            [
                check_name(row["check"]),
                _outcome(row),
                capital(self._results.in_words(row["detail"]).removeprefix("Not applicable: ")),
            ]
            for row in checks
        ]
        if rows:
            yield TextTable("Quality checks", "", ["Check", "Outcome", "What was found"], rows)
        declared = self._results.declared
        lost = [
            [row["file"], capital(row["status"].replace("_", " ")), f"{row['count']:,}", row["reason"]]
            for row in records(unusable(self._rows(declared.items.name, plate)))
        ]
        if lost:
            yield TextTable("Not used", "", ["File", "Problem", f"{capital(declared.item_name)}s", "Why"], lost)

    def _images(self, plate: str) -> Iterator[Block]:
        if sheet := self._thumbnails.sheet(self._results, plate):
            yield Heading("Images and outlines")
            yield sheet
