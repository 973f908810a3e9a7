"""One assay's stored tables, as the report and its figures read them."""

from collections.abc import Mapping

import pandas as pd

from screening_assets.report.palette import Palette
from screening_assets.study.folder import StudyFolder
from screening_assets.study.reading import read_table


class AssayResults:
    """Reads each table once. `earlier` holds the colours that other assays gave their treatments."""

    def __init__(self, study: StudyFolder, assay: str, *, earlier: Mapping[str, str] = {}) -> None:
        self.study = study
        self.assay = assay
        self.declared = study.assays[assay]
        self._tables: dict[str, pd.DataFrame] = {}
        hits = self.stored("hits")
        self.palette = Palette.of(self.stored("sources"), hits=hits["treatment"][hits["hit"].eq(True)], earlier=earlier)

    def stored(self, name: str) -> pd.DataFrame:
        """A table by its name without the assay, per-item tables with their plate map."""
        if name not in self._tables:
            self._tables[name] = read_table(self.study.store, self.study.catalog.tables[f"{self.assay}_{name}"])
        return self._tables[name].copy(deep=False)

    def table(self, name: str) -> pd.DataFrame:
        """The same, with absolute paths to masks and overlays."""
        frame = self.stored(name)
        if name == "masks":
            for column in ("mask", "overlay"):
                frame[column] = frame[column].map(lambda path: str(self.study.store.root / path), na_action="ignore")
        return frame

    @property
    def measured(self) -> pd.DataFrame:
        """A row per spheroid, cell or hold."""
        return self.stored(self.declared.items.name)

    def with_overlays(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Rows with a `plate` and a `source`, and now also an `overlay` relative to results/, or None."""
        if not self.declared.segments:
            return rows.assign(overlay=None)
        overlays = self.stored("masks")[["plate", "source", "overlay"]]
        joined = rows.merge(overlays, on=["plate", "source"], how="left")
        return joined.assign(overlay=[path if isinstance(path, str) else None for path in joined["overlay"]])
