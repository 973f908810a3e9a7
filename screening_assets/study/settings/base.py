"""The settings that the assays share."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from screening_assets.ingest.options import DEFAULTABLE, MAP_COLUMNS, ROLES


def nearest(misspelt: str, valid: Iterable[str]) -> str:
    """The valid name that was most likely meant."""
    return get_close_matches(misspelt.lower(), list(valid), n=1, cutoff=0)[0]


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
"""A list of names, of which a single one may be written without brackets."""


class Section(BaseModel):
    """A table of study.toml."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class AssaySettings(Section):
    """Where an assay's plates are and how to read them."""

    INPUT_KEYS: ClassVar[frozenset[str]] = frozenset(
        {"folders", "features", "columns", "defaults", "roles", "pattern", "scan_interval_h"}
    )
    """Keys on how a plate is read and measured. They may differ by plate; all others concern the analysis."""

    inbox: Names | None = Field(None, description="Folders that hold plates. Default: inbox/<assay> in the study.")
    folders: Names | None = Field(None, description="What each level of subfolders means. Default: treatment, dish.")
    features: Names | None = Field(None, description="The columns of a supplied feature table to analyse.")
    columns: dict[str, str | tuple[str, ...]] = Field({}, description="Our column = the file's. A list is joined.")
    defaults: dict[str, str | int | float] = Field({}, description="Values for absent columns and blank cells.")
    roles: dict[str, str] = Field({}, description="The map's own codes for control, positive, sample and blank.")
    pattern: str | None = Field(None, description="A regular expression with named groups that reads file names.")
    scan_interval_h: float | None = Field(
        None, gt=0, description="Hours between scans, where file names or tables only number them."
    )
    dish_variance: float = Field(
        0.1, ge=0, lt=1, description="The share of variance between dishes, assumed where nothing is replicated."
    )
    baseline: bool = Field(True, description="Compare wells and specimens by their change since a scan at time 0.")
    growth_baseline: Literal["own", "replicated", "controls"] = Field(
        "own",
        description="Whose size at time 0 growth is counted from. `replicated`: the well's own where its plate has the "
        "condition twice or more, else the controls'.",
    )
    plates: dict[str, dict[str, Any]] = Field({}, description="Input settings for the plates that match a glob.")

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"this is not a regular expression ({error})") from error
        return pattern

    @field_validator("columns", "defaults", "roles")
    @classmethod
    def _names_are_ours(cls, given: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        valid = {"columns": MAP_COLUMNS, "defaults": DEFAULTABLE, "roles": ROLES}[str(info.field_name)]
        for name in given.values() if info.field_name == "roles" else given:
            if name not in valid:
                raise ValueError(f"`{name}` is none of {', '.join(valid)}. Did you mean `{nearest(name, valid)}`?")
        return given

    @model_validator(mode="after")
    def _overrides_are_inputs(self) -> Self:
        for glob, overrides in self.plates.items():
            for key in overrides.keys() & type(self).model_fields.keys() - self.INPUT_KEYS:
                raise ValueError(f'`{key}` applies to the whole assay. Move it out of plates."{glob}"')
        return self

    def overridden(self, overrides: dict[str, Any]) -> Self:
        """These settings with some keys replaced."""
        return self.model_validate(self.model_dump(exclude_unset=True, exclude={"plates"}) | overrides)

    def for_plate(self, plate: str) -> Self:
        """The settings of one plate. Of several matching `plates` tables, the later wins."""
        matching = [keys for glob, keys in self.plates.items() if glob == plate or fnmatchcase(plate, glob)]
        return self.overridden({key: value for keys in matching for key, value in keys.items()}) if matching else self

    @classmethod
    def analysis_keys(cls) -> frozenset[str]:
        """The keys that concern the statistics, and so never repeat a measurement."""
        return frozenset(cls.model_fields) - cls.INPUT_KEYS - {"inbox", "plates"}


class ImageSettings(AssaySettings):
    """The settings of an assay that segments images."""

    INPUT_KEYS = AssaySettings.INPUT_KEYS | {"channel", "pixel_size_um", "model"}

    channel: str | int | None = Field(None, description="The transmitted-light channel, where the files do not tell.")
    pixel_size_um: float | None = Field(None, gt=0, description="Default: OME or ImageJ metadata; else pixels.")
    model: str | None = Field(None, description="A folder under models/. Default: the bundled network.")
