"""The settings of a whole study."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, create_model

from screening_assets.ingest.options import DEFAULT_CONTROLS, ReadOptions
from screening_assets.study.settings.base import AssaySettings, Names, Section

READ_KEYS = ("columns", "defaults", "roles", "folders", "pattern", "channel", "features", "scan_interval_h")


class ComputeSettings(Section):
    """Where the work is done."""

    device: Literal["auto", "cpu", "gpu"] = Field("auto", description="Where the networks run.")
    batch_size: int = Field(8, ge=1, description="Images that go through a network together.")
    dask_scheduler: str | None = Field(None, description="A Dask scheduler's address. Default: this machine's cores.")


class Settings(Section):
    """The top of study.toml. `settings_model` adds a table for each assay."""

    seed: int = Field(0, ge=0, lt=2**31, description="Seeds every random step.")
    controls: Names = Field(DEFAULT_CONTROLS, description="Treatments that are controls, in any case.")
    exclude: Names = Field((), description="Withdrawn plates, wells (P009/B04) or files (P009/name or glob).")
    settle_seconds: float = Field(60, ge=0, description="A watched plate is taken once it has been still this long.")
    schedule: str = Field("0 2 * * *", description="When the full rescan runs: a cron line, in this machine's time.")
    simulated: bool = Field(False, description="Makes the report say that the data are simulated.")
    compute: ComputeSettings = ComputeSettings()

    @classmethod
    def assays(cls) -> list[str]:
        """The names of the assays' tables."""
        return [name for name in cls.model_fields if name not in Settings.model_fields]

    def of(self, assay: str) -> AssaySettings:
        """One assay's settings."""
        settings: AssaySettings = getattr(self, assay)
        return settings

    def read_options(self, assay: str, plate: str) -> ReadOptions:
        """How one plate's map, file names and table are read."""
        given = self.of(assay).for_plate(plate).model_dump(include=set(READ_KEYS), exclude_none=True)
        return ReadOptions(controls=self.controls, **given)

    def exclusions(self, plate: str) -> tuple[str, ...]:
        """What is withdrawn of one plate: wells and files, or the empty string for all of it."""
        return tuple(sorted(part for name, part in self.withdrawn if name.casefold() == plate.casefold()))

    @property
    def withdrawn(self) -> list[tuple[str, str]]:
        """Each entry of `exclude`, as a plate and a part of it."""
        return [entry.strip().replace("\\", "/").partition("/")[::2] for entry in self.exclude]


def settings_model(assays: Mapping[str, type[AssaySettings]]) -> type[Settings]:
    """All of study.toml, with these assays."""
    tables: dict[str, Any] = {name: (model, model()) for name, model in assays.items()}
    return create_model("StudySettings", __base__=Settings, **tables)
