"""The settings that decide how a plate folder is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

DEFAULT_CONTROLS = ("DMSO", "vehicle", "control", "ctrl", "ctl", "negative", "untreated")
ROLES = ("control", "positive", "sample", "blank")
DEFAULTABLE = (
    "treatment",
    "dose",
    "unit",
    "role",
    "group",
    "versus",
    "time_h",
    "time_d",
    "dish",
    "specimen",
    "experiment",
)
"""The keys of `defaults`."""
MAP_COLUMNS = ("plate", "well", "row", "column", "file", *DEFAULTABLE)
"""The keys of `columns`."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """One plate's input settings, under their names in study.toml."""

    controls: Sequence[str] = DEFAULT_CONTROLS
    columns: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    """Our column's name to the file's. Several are joined; an empty list means that the file has none."""
    defaults: Mapping[str, str | float] = field(default_factory=dict)
    roles: Mapping[str, str] = field(default_factory=dict)
    folders: Sequence[str] | None = None
    """What each level of subfolders means. By default: treatment, dish."""
    pattern: str | None = None
    channel: str | int | None = None
    features: Sequence[str] | None = None
    scan_interval_h: float | None = None
    """The time between scans, where names or tables only number them."""
