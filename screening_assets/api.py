"""A study, from Python."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from screening_assets.assays.registry import catalog, open_study
from screening_assets.study.records import LeftOut

if TYPE_CHECKING:
    import pandas as pd

    from screening_assets.planning.session import Listener
    from screening_assets.planning.status import Status


@dataclass(frozen=True)
class RunResult:
    """What a run did."""

    computed: tuple[tuple[str, str], ...]
    """The asset and the partition key of everything that was computed."""
    failed: tuple[LeftOut, ...]
    """What has failed, in this run or before it. Everything else was done."""
    wrong_settings: bool
    """Whether a failure is to be mended in study.toml."""

    @property
    def ok(self) -> bool:
        """Whether every plate was processed."""
        return not self.failed


@dataclass(frozen=True)
class Study:
    """A study folder. Every call reads its settings and results afresh."""

    path: Path

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """Open an existing study, and check its settings."""
        return cls(open_study(path).root)

    @classmethod
    def init(cls, path: str | os.PathLike[str]) -> Self:
        """Make the folders, a commented study.toml and a plate-map template. Nothing that exists is changed."""
        from screening_assets.study.template import write_template

        write_template(Path(path).expanduser(), catalog().assays)
        return cls.open(path)

    def run(
        self,
        *,
        assay: str | Sequence[str] = (),
        plate: str | Sequence[str] = (),
        treatment: str | Sequence[str] = (),
        force: bool = False,
        retry_failed: bool = False,
        listener: "Listener | None" = None,
    ) -> RunResult:
        """Bring every asset up to date. A plate that fails raises nothing: it is in the result's `failed`."""
        from screening_assets.defs.update import update
        from screening_assets.planning.left_out import failures
        from screening_assets.planning.selection import Selection
        from screening_assets.planning.session import Listener
        from screening_assets.study.records import Record

        assays, plates, treatments = (
            [names] if isinstance(names, str) else names for names in (assay, plate, treatment)
        )
        session = update(self.path, Selection(assays, plates, treatments, force, retry_failed), listener or Listener())
        outcomes = session.outcomes.items()
        return RunResult(
            tuple(partition for partition, outcome in outcomes if isinstance(outcome, Record)),
            tuple(failures(session.planner)),
            any(getattr(outcome, "cause", "") == "settings" for _, outcome in outcomes),
        )

    def status(self) -> "Status":
        """What is current, due, failed or left out, and why."""
        from screening_assets.planning.status import status

        return status(open_study(self.path))

    def table(self, name: str) -> "pd.DataFrame":
        """One of the views, such as `cell_hits`."""
        from screening_assets.study.sql import view

        return view(open_study(self.path), name)

    def sql(self, query: str) -> "pd.DataFrame":
        """The result of a DuckDB query over the views."""
        from screening_assets.study import sql

        return sql.query(open_study(self.path), query)

    def export(self, out: str | os.PathLike[str]) -> None:
        """Write the tables as a workbook (.xlsx), as AnnData (.h5ad), or as a folder of CSV files."""
        from screening_assets.study.export import export

        export(open_study(self.path), Path(out))

    def export_figures(self, out: str | os.PathLike[str]) -> list[Path]:
        """Write every figure of the report as SVG, PDF and 300 dpi PNG, each beside a CSV of its numbers."""
        from screening_assets.report.export import export_figures

        return export_figures(open_study(self.path), Path(out))
