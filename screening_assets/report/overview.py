"""The first page: a line for each treatment in each assay and group, and what sets them side by side."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from screening_assets.ingest.doses import convert
from screening_assets.report.blocks import Block, Cell, Choice, Marked, Page, TextTable, attempt, treatment_link
from screening_assets.report.figure import Row, records
from screening_assets.report.figures.comparisons import volcano
from screening_assets.report.figures.dose_response import potency
from screening_assets.report.labels import capital, condition_name, q_statement, signed, time_label
from screening_assets.report.results import AssayResults, by_treatment, grouped
from screening_assets.report.treatment_tables import further_evidence, verdict
from screening_assets.stats.grouping import fold

Line = dict[str, Any]

_LIBRARY_FROM = 30
_MOST_VOLCANOES = 6


def overview_lines(assays: Sequence[AssayResults]) -> list[Line]:
    """Hits first and strongest first, with each treatment's lines together."""
    lines = [(rank, line) for results in assays for rank, line in enumerate(_lines(results))]
    best: dict[str, tuple] = {}
    for rank, line in lines:
        key = ({True: 0, False: 1, None: 2}[line["hit"]], rank)
        best[line["address"]] = min(best.get(line["address"], key), key)
    return sorted((line for _, line in lines), key=lambda line: (best[line["address"]], line["address"]))


def _lines(results: AssayResults) -> Iterator[Line]:
    treatments, changes, hits = (results.as_typed(results.table(name)) for name in ("treatments", "changes", "hits"))
    changes = changes[changes["readout"].isin(treatments["readout"])].dropna(subset="change_percent")
    changed, tested = by_treatment(changes), by_treatment(hits)
    for row in records(treatments):
        key = fold(row["treatment"])
        own, conditions = (
            [
                each
                for each in table.get(key, ())
                if fold(each["group"]) == fold(row["group"]) and each["time_h"] == row["time_h"]
            ]
            for table in (changed, tested)
        )
        own = sorted((each for each in own if each["readout"] == row["readout"]), key=lambda each: each["dose"] or 0)
        kinds = [kind for kind in ("ec50", "ic50", "gr50") if row[kind] is not None]
        when = None if row["time_h"] is None else time_label(row["time_h"])
        yield {
            "name": row["treatment"],
            "address": treatment_link(row["treatment"]).address,
            "assay": results.declared.title,
            "group": row["group"],
            "role": row["role"],
            "hit": row["hit"],
            "q": q_statement(row["q_value"]),
            "summary": capital(row["summary"] or row["reason"] or ""),
            "evidence": row["reason"] if row["hit"] is None and row["summary"] else further_evidence(row),
            "potencies": [
                f"{kind.upper()} {potency(row, kind)}" for kind in ("ec50", "ic50", "gr50") if potency(row, kind)
            ],
            "potency": convert(row[kinds[0]], row["unit"])[0] if kinds else None,
            "measurement": ", ".join(filter(None, [row["measurement"], when])),
            "curve": _small_curve(own),
            "doses": [_dose(condition, own) for condition in conditions if condition["dose"]],
        }


def _small_curve(changes: Sequence[Row]) -> list[list[float]]:
    """Each dose's place from 0 to 1 on a log scale, and its change in percent."""
    logs = [math.log(row["dose"] or 1) for row in changes]
    span = max(logs, default=0) - min(logs, default=0)
    return [
        [round((x - min(logs)) / span, 2) if span else 0.5, round(row["change_percent"], 3)]
        for x, row in zip(logs, changes, strict=True)
    ]


def _dose(condition: Row, changes: Sequence[Row]) -> list[Any]:
    """A dose, its unit, and what a search for it shows."""
    change = next((row for row in changes if row["dose"] == condition["dose"]), None)
    words = [f"{change['measurement']} {signed(change['change_percent'])}%"] if change else []
    words.append(verdict(condition["hit"]).text.lower())
    name = condition_name({"dose": condition["dose"], "unit": condition["unit"]})
    return [condition["dose"], condition["unit"], f"At {name}: {', '.join(words)}"]


def overview_page(assays: Sequence[AssayResults]) -> Page:
    """The blocks that stand above the list of treatments."""
    blocks = [block for results in assays for block in attempt(_volcanoes, results)]
    return Page("", "", "Overview", blocks + attempt(_side_by_side, assays))


def _volcanoes(results: AssayResults) -> Iterator[Block]:
    treatments, changes = results.table("treatments"), results.table("changes")
    if treatments["treatment"].nunique() < _LIBRARY_FROM:
        return
    changes = changes.dropna(subset="change_percent")
    leading = Counter(treatments.loc[treatments["hit"].eq(True), "readout"].dropna())
    readouts = sorted(changes["readout"].unique(), key=lambda readout: -leading[readout])[:_MOST_VOLCANOES]
    described = treatments[["treatment", "group", "time_h", "hit", "p_value"]].dropna(subset="p_value")
    clearest = changes[changes["readout"].isin(readouts)].sort_values("p_value").drop(columns="p_value")
    clearest = clearest.merge(described, on=["treatment", "group", "time_h"])
    clearest = clearest.drop_duplicates(["treatment", "group", "readout"])
    points = grouped(records(clearest), "readout")
    figures = {capital(points[name][0]["measurement"]): volcano(points[name]) for name in readouts if name in points}
    if figures:
        yield Choice(f"{results.declared.title}, measurement", figures)


def _side_by_side(assays: Sequence[AssayResults]) -> Iterator[Block]:
    verdicts = [by_treatment(results.table("treatments")) for results in assays]
    shared = [key for key, count in Counter(key for table in verdicts for key in table).items() if count > 1]

    def cell(rows: Sequence[Row]) -> Cell:
        if not rows:
            return None
        word, hits = verdict(rows[0]["hit"]), sum(row["hit"] is True for row in rows)
        groups = f" in {hits} of {len(rows)} groups" if hits and len(rows) > 1 else ""
        change = rows[0]["largest_change_percent"]
        what = f": {rows[0]['measurement']} {signed(change)}%" if hits and change is not None else ""
        return Marked(word.text + groups + what, word.style)

    names = {key: rows[0]["treatment"] for table in verdicts for key, rows in table.items()}
    rows = [[treatment_link(names[key]), *(cell(table.get(key, ())) for table in verdicts)] for key in shared]
    if rows:
        header = ["Treatment", *(results.declared.title for results in assays)]
        yield TextTable("The assays side by side", "Treatments that more than one assay holds.", header, rows)
