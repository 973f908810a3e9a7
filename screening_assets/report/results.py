"""A study's stored tables, as the report and its figures read them."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from importlib.util import find_spec
from typing import Any, NamedTuple

import pandas as pd

from screening_assets.ingest.doses import MICROMOLAR, convert
from screening_assets.report.figure import Row, records
from screening_assets.report.labels import capital, one_line
from screening_assets.report.palette import Palette
from screening_assets.stats.grouping import fold
from screening_assets.study.folder import StudyFolder
from screening_assets.study.reading import read_table
from screening_assets.study.tables.inputs import plate_map_table

_DOSE_COLUMN = re.compile(r"dose|midpoint|(ec|ic|gr)50(_low|_high)?")
_NAME = re.compile(r"\w+_\w+")
_IMAGE_COLUMNS = ["plate", "source", "file", "well", "overlay", "mask", "width", "height", "um_per_px"]


class Words(NamedTuple):
    """How a column is shown. Its values are multiplied by `factor` to be in `unit`. Default: the declared unit."""

    label: str
    unit: str | None = None
    factor: float = 1


class AssayResults:
    """One assay's tables, each read once.

    The assay's `figures` module is optional, and so is all that it may define: `WORDS` (by column), `TERMS` (for the
    glossary), `methods(results)`, `assay_blocks(results)`, and `treatment_blocks(results)` and `plate_blocks(results)`,
    which yield a name with each block. `unused_settings(results)` says, by key, where a setting did not apply.
    """

    def __init__(self, study: StudyFolder, assay: str) -> None:
        self.study = study
        self.assay = assay
        self.declared = study.assays[assay]
        self.settings: Any = study.settings.of(assay)
        self.palette = Palette()
        self.shared_plates: set[str] = set()
        self._tables: dict[str, pd.DataFrame] = {}
        self._module = self.declared.module("figures") if find_spec(f"{self.declared.package}.figures") else None

    def own(self, name: str, default: Any) -> Any:
        """Something that the assay's `figures` module may define."""
        return getattr(self._module, name, default)

    def has(self, name: str) -> bool:
        """Whether the assay declares a table, and it has rows."""
        return f"{self.assay}_{name}" in self.study.catalog.tables and len(self.table(name)) > 0

    def table(self, name: str) -> pd.DataFrame:
        """A table by its name without the assay. Per-item tables come with their plate map."""
        if name not in self._tables:
            self._tables[name] = read_table(self.study.store, self.study.catalog.tables[f"{self.assay}_{name}"])
        return self._tables[name].copy(deep=False)

    @property
    def items(self) -> pd.DataFrame:
        """A row per thing measured."""
        return self.table(self.declared.items.name)

    @cached_property
    def plates(self) -> list[str]:
        """The plates that have a map."""
        return list(self.table("sources")["plate"].unique())

    def as_typed(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Rows with each treatment's molar doses and potencies in the unit that its plate map used, as in `summary`."""
        treatments = self.table("treatments").dropna(subset="typed_unit")
        if treatments.empty:
            return rows
        units = dict(zip(treatments["treatment"].str.casefold(), treatments["typed_unit"], strict=True))
        typed = rows["treatment"].str.casefold().map(units).where(rows["unit"] == MICROMOLAR)
        micromolar = typed.map({unit: convert(1, unit)[0] for unit in set(units.values())}).fillna(1)
        doses = {name: rows[name].astype(float) / micromolar for name in rows if _DOSE_COLUMN.fullmatch(name)}
        return rows.assign(unit=typed.astype(object).where(typed.notna(), rows["unit"]), **doses)

    def plate_in_settings(self, plate: str) -> str:
        """A plate as `exclude` and `screening correct` take it: with its assay, if two plates have the name."""
        return f"{self.assay}:{plate}" if plate.casefold() in self.shared_plates else plate

    @cached_property
    def images(self) -> pd.DataFrame:
        """The rows of `masks` that have an overlay, with absolute paths and the `um_per_px` that is in force."""
        if not self.declared.segments:
            return pd.DataFrame(columns=_IMAGE_COLUMNS)
        masks = self.table("masks").dropna(subset=["overlay", "mask", "width"])
        paths = {name: [self.study.store.root / path for path in masks[name]] for name in ("mask", "overlay")}
        set_sizes = {plate: getattr(self.settings.for_plate(plate), "pixel_size_um", None) for plate in self.plates}
        return masks.assign(
            **paths, um_per_px=masks["plate"].map(set_sizes).astype(float).fillna(masks["pixel_size_um"])
        )

    def label(self, column: str) -> str:
        """A column of measurements, in words."""
        return capital(one_line(self._words(column).label))

    def factor(self, column: str) -> float:
        """What turns a column's values into the unit of its `axis_title`."""
        return self._words(column).factor

    def axis_title(self, column: str, length_unit: str | None = None) -> str:
        """A column's label with its unit."""
        unit = self._words(column).unit
        if unit is None:
            unit = next((each.unit for each in self.declared.measured.columns if each.name == column), "")
        if "length_unit" in unit:
            unit = unit.replace("length_unit", length_unit) if length_unit else ""
        return with_unit(self.label(column), unit)

    def _words(self, column: str) -> Words:
        words: Words | None = self.own("WORDS", {}).get(column) or self._readouts.get(self.readout_of(column) or "")
        return words or Words(column.replace("_", " "))

    @cached_property
    def _readouts(self) -> dict[str, Words]:
        named = records(self.table("replicates").drop_duplicates("readout").dropna(subset="measurement"))
        return {row["readout"]: Words(row["measurement"], row["measurement_unit"]) for row in named}

    def readout_of(self, column: str) -> str | None:
        """The tested measurement that is this column, its logarithm or its mean."""
        return next((name for name in (column, f"log_{column}", f"mean_{column}") if name in self._readouts), None)

    def in_words(self, sentence: str) -> str:
        """A check's finding, with words for the names of readouts."""
        return _NAME.sub(lambda name: self._words(name[0]).label if name[0] in self._scores else name[0], sentence)

    @cached_property
    def _scores(self) -> set[str]:
        return set(self.table("replicates")["readout"].unique())


def with_unit(label: str, unit: str | None) -> str:
    """Such as `Area (µm²)`."""
    return capital(one_line(label)) + (f" ({one_line(unit)})" if unit else "")


def read_results(study: StudyFolder) -> list[AssayResults]:
    """The assays that have plates, with one palette for them all."""
    assays = [AssayResults(study, assay) for assay in study.assays if study.store.keys(plate_map_table(assay))]
    if assays:
        roles = pd.concat([results.table("sources")[["treatment", "role"]] for results in assays])
        hits = [results.table("treatments").query("hit == True")["treatment"].tolist() for results in assays]
        # Each assay's strongest hit gets a colour before any assay's second.
        ranked = sorted((rank, name) for names in hits for rank, name in enumerate(names))
        palette = Palette.of(roles, hits=[name for _, name in ranked])
        plates = Counter(plate.casefold() for results in assays for plate in results.plates)
        for results in assays:
            results.palette, results.shared_plates = palette, {plate for plate, count in plates.items() if count > 1}
    return assays


def by_treatment(table: pd.DataFrame, column: str = "treatment") -> dict[str, list[Row]]:
    """A table's rows under each treatment's folded name."""
    spellings = grouped(records(table), column)
    found: dict[str, list[Row]] = {}
    for name, rows in spellings.items():
        found.setdefault(fold(name), []).extend(rows)
    return found


def grouped(rows: Iterable[Row], *columns: str) -> dict[Any, list[Row]]:
    """Rows by their value in one column, or by their values in several, in the order in which those first occur."""
    found: dict[Any, list[Row]] = {}
    for row in rows:
        key = row[columns[0]] if len(columns) == 1 else tuple(row[name] for name in columns)
        found.setdefault(key, []).append(row)
    return found
