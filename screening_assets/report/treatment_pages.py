"""A page per treatment: what it did in each assay, and the evidence."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial

import pandas as pd

from screening_assets.report import treatment_tables
from screening_assets.report.blocks import (
    Block,
    Choice,
    Heading,
    Link,
    Page,
    Paragraph,
    attempt,
    plate_link,
    treatment_link,
)
from screening_assets.report.comparators import Comparators
from screening_assets.report.figure import Row, records
from screening_assets.report.figures.comparisons import synergy_matrix
from screening_assets.report.figures.dose_response import dose_response
from screening_assets.report.figures.plate import shape_of, wells_of
from screening_assets.report.figures.time_course import change_over_time, growth_curves
from screening_assets.report.labels import capital
from screening_assets.report.results import AssayResults, by_treatment, grouped
from screening_assets.report.typical_images import TypicalImages, image_bytes
from screening_assets.stats.grouping import fold
from screening_assets.stats.words import counted

IMAGE_BYTES = 5_000_000
"""For the typical images of all treatments together. Hits come first."""

_MOST_MEASUREMENTS = 16
_MANY_TREATMENTS = 100
_MOST_CHANGED = 3
_NEAR = ("plate", "experiment")
"""Where a treatment's controls are sought."""


class TreatmentPages:
    """Makes the pages one at a time, hits first, and counts those whose images had to be left out."""

    def __init__(self, assays: Sequence[AssayResults], *, capped: bool) -> None:
        self._assays = [_Evidence(results) for results in assays]
        self._room = IMAGE_BYTES if capped else math.inf
        self.without_images = 0

    def __iter__(self) -> Iterator[Page]:
        ranked = sorted(
            (not rows[0]["hit"], rank, key, rows[0]["treatment"])
            for assay in self._assays
            for rank, (key, rows) in enumerate(assay.verdicts.items())
        )
        for key, name in {key: name for _, _, key, name in ranked}.items():
            blocks: list[Block] = []
            for assay in (assay for assay in self._assays if key in assay.verdicts):
                results = assay.results
                blocks.append(Heading(Link(results.declared.title, f"assay/{results.assay}")))
                blocks += assay.summaries(key)
                makers: list[Callable[[str], Iterable[Block]]] = [
                    *(assay.responses, assay.time_courses, assay.synergy, assay.changes_table),
                    partial(self._images, assay),
                    *(assay.own_blocks, assay.dose_tables, assay.similar, assay.wells),
                ]
                blocks += [block for make in makers for block in attempt(make, key)]
            yield Page(treatment_link(name).address, "Treatment", name, blocks)

    def _images(self, assay: "_Evidence", key: str) -> Iterator[Block]:
        if assay.results.images.empty or key not in assay.images:
            return
        if self._room <= 0:
            self.without_images += 1
            text = "Its images are left out, to keep this file small enough to mail. They are in the study's results."
            yield Paragraph([text], "quiet")
        elif figure := assay.images.beside_controls(key, assay.described(assay.conditions, key)):
            self._room -= image_bytes(figure)
            yield figure


class _Evidence:
    """One assay's tables, divided among its treatments. Methods take a treatment's folded name."""

    def __init__(self, results: AssayResults) -> None:
        self.results = results
        self.verdicts, self.conditions, self.changes, self.fits = (
            by_treatment(results.as_typed(results.table(name)))
            for name in ("treatments", "hits", "changes", "dose_response")
        )

    def described(self, table: dict[str, list[Row]], key: str) -> list[Row]:
        """A treatment's rows at the time that its summary describes, in each group."""
        times = {fold(row["group"]): row["time_h"] for row in self.verdicts[key]}
        rows = [row for row in table.get(key, ()) if row["time_h"] == times.get(fold(row["group"]))]
        return sorted(rows, key=lambda row: (row["group"] or "", row["unit"] or "", row.get("dose") or 0))

    def summaries(self, key: str) -> Iterator[Block]:
        return map(treatment_tables.summary, sorted(self.verdicts[key], key=lambda row: row["group"] or ""))

    def _readouts(self, key: str) -> list[str]:
        """Those to draw: the ones that the summaries lead with, and then the others by their clearest change."""
        changes = treatment_tables.clearest_first(self.described(self.changes, key))
        known = {row["readout"] for row in changes}
        leading = [row["readout"] for row in self.verdicts[key] if row["readout"] in known]
        amounts = [row["readout"] for row in changes if row["amount"] and row["transform"] != "share"]
        readouts = list(dict.fromkeys([*leading, *amounts[:1], *(row["readout"] for row in changes)]))
        readouts = readouts or self._first_readout
        if len(self.verdicts) <= _MANY_TREATMENTS:
            return readouts[:_MOST_MEASUREMENTS]
        return readouts[: _MOST_CHANGED if any(row["hit"] for row in self.verdicts[key]) else 1]

    @cached_property
    def _first_readout(self) -> list[str]:
        """What is drawn of a treatment that has nothing to be compared with."""
        responses = self.results.table("responses").drop_duplicates("readout")
        return list(responses.sort_values("amount", ascending=False, kind="stable")["readout"][:1])

    @cached_property
    def _responses(self) -> tuple[dict[str, list[Row]], dict[str, Comparators]]:
        """Only the rows that are drawn, since there may be millions."""
        responses = self.results.table("responses")
        wanted = {(key, readout) for key in self.verdicts for readout in self._readouts(key)}
        folded = responses["treatment"].map({name: fold(name) for name in responses["treatment"].unique()})
        times = pd.Series([row["time_h"] for rows in self.verdicts.values() for row in rows], dtype=float)
        usable = responses["time_h"].isin(times) & responses["readout"].isin({readout for _, readout in wanted})
        own = usable & pd.MultiIndex.from_arrays([folded, responses["readout"]]).isin(wanted)
        named = " ".join(map(fold, responses["comparator"].unique()))
        versus = folded.isin([key for key in self.verdicts if key in named])
        others = grouped(records(responses[usable & ((responses["role"] == "control") | versus)]), "readout")
        drawn = responses[own & (responses["role"] != "control")].dropna(subset="value")
        comparators = {readout: Comparators(rows) for readout, rows in others.items()}
        return by_treatment(self.results.as_typed(drawn)), comparators

    def responses(self, key: str) -> Iterator[Block]:
        own, comparators = self._responses
        points = grouped(self.described(own, key), "readout")
        changes, fits = (grouped(self.described(table, key), "readout") for table in (self.changes, self.fits))
        figures = {
            capital(points[readout][0]["measurement"]): dose_response(
                points[readout],
                comparators[readout].responses(points[readout]) if readout in comparators else [],
                changes.get(readout, []),
                fits.get(readout, []),
                library=any(row["bulk_z"] is not None for row in self.conditions.get(key, ())),
            )
            for readout in self._readouts(key)
            if readout in points
        }
        if figures:
            yield Choice("Measurement", figures)

    @cached_property
    def _growth(self) -> tuple[dict[str, list[Row]], dict[tuple, list[Row]]]:
        if not self.results.has("growth"):
            return {}, {}
        growth = self.results.table("growth").dropna(subset=["size", "time_h"])
        control = growth["role"] == "control"
        controls = records(growth[control])
        near = {(at, *key): rows for at in _NEAR for key, rows in grouped(controls, at, "group").items() if key[0]}
        return by_treatment(self.results.as_typed(growth[~control])), near

    def time_courses(self, key: str) -> Iterator[Block]:
        treated, controls = self._growth
        grown = treated.get(key, [])
        if len({row["time_h"] for row in grown}) > 1:
            beside = (
                [row for key in grouped(grown, at, "group") for row in controls.get((at, *key), ())] for at in _NEAR
            )
            yield growth_curves(grown, next(filter(None, beside), []))
        timed = [row for row in self.changes.get(key, ()) if None not in (row["time_h"], row["change_percent"])]
        courses = grouped(timed, "readout")
        figures = {
            capital(courses[readout][0]["measurement"]): change_over_time(courses[readout])
            for readout in self._readouts(key)
            if len({row["time_h"] for row in courses.get(readout, ())}) > 1
            if not (grown and courses[readout][0]["measurement"] == grown[0]["measurement"])
        }
        if figures:
            yield Choice("Measurement", figures)

    @cached_property
    def _pairs(self) -> dict[str, list[list[Row]]]:
        """Each pair of drugs at its last time in each group, under both drugs and under their mixtures."""
        pairs: dict[str, list[list[Row]]] = {}
        if self.results.has("synergy"):
            scored = records(self.results.table("synergy").dropna(subset="bliss_excess"))
            for rows in grouped(scored, "drug_a", "drug_b", "group").values():
                last = max(grouped(rows, "time_h").values(), key=lambda scan: scan[0]["time_h"] or 0)
                names = {fold(row.get(column)) for row in last for column in ("drug_a", "drug_b", "treatment")}
                for name in sorted(names):
                    pairs.setdefault(name, []).append(last)
        return pairs

    def synergy(self, key: str) -> Iterator[Block]:
        yield from map(synergy_matrix, self._pairs.get(key, ()))

    @cached_property
    def images(self) -> TypicalImages:
        return TypicalImages(self.results)

    @cached_property
    def _own_blocks(self) -> dict[str, list[Block]]:
        blocks: dict[str, list[Block]] = {}
        for treatment, block in self.results.own("treatment_blocks", lambda results: ())(self.results):
            blocks.setdefault(fold(treatment), []).append(block)
        return blocks

    def own_blocks(self, key: str) -> list[Block]:
        return self._own_blocks.get(key, [])

    def changes_table(self, key: str) -> Iterator[Block]:
        if changes := self.described(self.changes, key):
            yield treatment_tables.changes(changes, self._readouts(key))

    def dose_tables(self, key: str) -> Iterator[Block]:
        fits = [fit for fit in self.described(self.fits, key) if fit["measurement"] and fit["readout"] != "effect"]
        if fits := [fit for fit in fits if any(fit[kind] is not None for kind in ("ec50", "ic50", "gr50"))]:
            leading = self._readouts(key)
            yield treatment_tables.potencies(
                sorted(fits, key=lambda fit: [*leading, fit["readout"]].index(fit["readout"]))
            )
        conditions = self.described(self.conditions, key)
        if len(conditions) > 1:
            yield treatment_tables.conditions(conditions)

    @cached_property
    def _similar(self) -> dict[str, list[Row]]:
        return (
            by_treatment(self.results.table("similarity").query("similarity > 0"))
            if self.results.has("similarity")
            else {}
        )

    def similar(self, key: str) -> Iterator[Block]:
        if key in self._similar:
            yield treatment_tables.similar(self._similar[key])

    @cached_property
    def _layout(self) -> tuple[dict[str, list[Row]], Comparators, dict[str, tuple[int, int]]]:
        sources = self.results.table("sources")
        wells = sources.loc[
            ~sources["excluded"].astype(bool), ["plate", "well", "treatment", "dose", "unit", "group", "role"]
        ]
        wells = wells.drop_duplicates().assign(time_h=None)
        placed = sources.dropna(subset="well").groupby("plate")["well"].unique()
        controls = Comparators(records(wells.dropna(subset="well")))
        treated = self.results.as_typed(wells[wells["role"] != "control"])
        return by_treatment(treated), controls, placed.map(shape_of).to_dict()

    def wells(self, key: str) -> Iterator[Block]:
        treated, controls, shapes = self._layout
        rows = treated.get(key, [])
        plates = [plate_link(self.results.assay, plate) for plate in sorted(grouped(rows, "plate"))]
        if placed := [row for row in rows if row["well"]]:
            named = {fold(row["group"]): row["comparator"] for row in self.conditions.get(key, ())}
            firsts = [own[0] for own in grouped(placed, "plate", "group").values()]
            beside = {id(well): well for row in firsts for well in controls.of(row, named.get(fold(row["group"])))}
            yield wells_of(placed, list(beside.values()), shapes)
        yield Paragraph([f"On {counted(len(plates), 'plate')}:", *plates], "links")
