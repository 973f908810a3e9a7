"""The settings of a whole study."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, NamedTuple

from pydantic import Field, create_model

from screening_assets.ingest.options import DEFAULT_CONTROLS, ReadOptions
from screening_assets.study.settings.base import AssaySettings, Names, Section

READ_KEYS = ("columns", "defaults", "roles", "folders", "pattern", "channel", "features", "scan_interval_h")


class PlatePart(NamedTuple):
    """An entry such as `cell:P1/B02`. The assay and the part may be empty."""

    assay: str
    plate: str
    part: str

    def names(self, assay: str, plate: str) -> bool:
        """Whether it is about this plate."""
        return self.assay in ("", assay) and self.plate.casefold() == plate.casefold()


class ComputeSettings(Section):
    """Where the work is done."""

    device: Literal["auto", "cpu", "gpu"] = Field("auto", description="Where the networks run.")
    batch_size: int = Field(8, ge=1, description="Images that go through a network together.")
    dask_scheduler: str | None = Field(None, description="A Dask scheduler's address. Default: this machine's cores.")


class Settings(Section):
    """The top of study.toml. `settings_model` adds a table for each assay."""

    seed: int = Field(0, ge=0, lt=2**31, description="Seeds every random step.")
    controls: Names = Field(DEFAULT_CONTROLS, description="Treatments that are controls, in any case.")
    exclude: Names = Field(
        (),
        description="Withdrawn plates, wells (P009/B04), files (P009/name or glob) or objects (P009/B04.tif#7). "
        "cell:P009 is that plate in one assay only.",
    )
    keep_archived: Names = Field(
        (), description="Plates whose new files add to those that left the inbox, where the names cannot tell."
    )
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

    def exclusions(self, plate: str, assay: str = "") -> tuple[str, ...]:
        """What is withdrawn of one plate: wells, files and objects, or the empty string for all of it."""
        return tuple(sorted(entry.part for entry in self.withdrawn if entry.names(assay, plate)))

    def keeps_archived(self, plate: str, assay: str) -> bool:
        """Whether `keep_archived` names a plate."""
        return any(self._parse(entry).names(assay, plate) for entry in self.keep_archived)

    @cached_property
    def withdrawn(self) -> list[PlatePart]:
        """The entries of `exclude`."""
        return [self._parse(entry) for entry in self.exclude]

    def _parse(self, entry: str) -> PlatePart:
        assay, colon, rest = entry.partition(":")
        if not (colon and (assay := assay.strip().lower()) in self.assays()):
            assay, rest = "", entry
        plate, _, part = rest.strip().replace("\\", "/").partition("/")
        return PlatePart(assay, plate, part)


def settings_model(assays: Mapping[str, type[AssaySettings]]) -> type[Settings]:
    """All of study.toml, with these assays."""
    tables: dict[str, Any] = {name: (model, model()) for name, model in assays.items()}
    return create_model("StudySettings", __base__=Settings, **tables)
