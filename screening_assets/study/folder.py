"""The layout of a study folder, and the plates in its inboxes."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from screening_assets.errors import InputError, UsageError
from screening_assets.ingest.listing import MAP_SUFFIXES, Kind, Listing, list_plate
from screening_assets.study.assay import Assay, Catalog
from screening_assets.study.keys import slug
from screening_assets.study.settings import Settings, load_settings
from screening_assets.study.store import Store

if TYPE_CHECKING:
    from screening_assets.ingest.layout import Layout

SETTINGS_FILE = "study.toml"
_SYSTEM_FOLDERS = {"lost+found", "System Volume Information", "$RECYCLE.BIN", "__MACOSX", "@eaDir", "#recycle"}


@dataclass(frozen=True)
class PlateFolder:
    """A folder in an inbox."""

    assay: str
    name: str
    path: Path
    raw: Kind
    twin: Path | None = None
    """Another folder of the same name, which makes both unusable."""

    @property
    def key(self) -> str:
        """The plate's partition key."""
        return slug(self.name)

    def listing(self) -> Listing:
        """The plate's files, with their sizes and time stamps."""
        if self.twin is not None:
            raise InputError(f"{self.path} and {self.twin} are two plates of one name. Rename one of the two folders.")
        return list_plate(self.path, kind=self.raw)


@dataclass(frozen=True)
class StudyFolder:
    """A study on disk, with its settings as they were when it was opened."""

    root: Path
    settings: Settings
    catalog: Catalog

    @classmethod
    def open(cls, path: str | os.PathLike[str], catalog: Catalog) -> Self:
        """Read the settings of the study at `path`."""
        root = Path(path).expanduser().resolve()
        if not any((root / name).exists() for name in (SETTINGS_FILE, "inbox", "results")):
            raise UsageError(
                f"{path} is not a study: it has no {SETTINGS_FILE}. Make one with `screening init {path}`."
            )
        return cls(root, load_settings(root / SETTINGS_FILE, catalog.settings), catalog)

    @property
    def assays(self) -> dict[str, Assay]:
        """The installed assays, by name."""
        return self.catalog.assays

    @cached_property
    def store(self) -> Store:
        """The results."""
        return Store(self.root / "results")

    @property
    def report(self) -> Path:
        """The HTML report."""
        return self.root / "results" / "report.html"

    @property
    def dagster_home(self) -> Path:
        """Dagster's run history. It can be deleted: the results do not depend on it."""
        return self.root / ".dagster"

    def model(self, name: str) -> Path:
        """The folder of a segmentation model trained on the lab's images."""
        return self.root / "models" / name

    def inboxes(self, assay: str) -> list[Path]:
        """The folders that hold an assay's plates."""
        given = self.settings.of(assay).inbox or (f"inbox/{assay}",)
        return list(dict.fromkeys(self.root / Path(inbox).expanduser() for inbox in given))

    def plates(self, assay: str) -> list[PlateFolder]:
        """The plates that can be seen now. An inbox that is away holds none."""
        found: dict[str, PlateFolder] = {}
        for inbox in self.inboxes(assay):
            for name in _subfolders(inbox):
                first = found.get(name.casefold())
                found[name.casefold()] = (
                    PlateFolder(assay, first.name, first.path, first.raw, twin=inbox / name)
                    if first
                    else PlateFolder(assay, name, inbox / name, self.assays[assay].raw)
                )
        return sorted(found.values(), key=lambda plate: plate.key)

    @cached_property
    def _outside_maps(self) -> dict[str, list[Path]]:
        maps: dict[str, list[Path]] = {}
        for path in sorted((self.root / "platemaps").glob("*")):
            if path.suffix.lower() in MAP_SUFFIXES:
                maps.setdefault(path.stem.casefold(), []).append(path)
        return maps

    def outside_map(self, plate: str) -> Path | None:
        """The plate's map under platemaps/, if it has one."""
        maps = self._outside_maps.get(plate.casefold(), [])
        if len(maps) > 1:
            raise InputError(f"platemaps/{maps[0].name} and {maps[1].name} are both maps of {plate}. Keep one.")
        return maps[0] if maps else None

    def layout(self, assay: str, plate: str, listing: Listing, *, map_file: Path | None = None) -> "Layout":
        """What each of a plate's items was treated with."""
        from screening_assets.ingest.layout import read_layout

        return read_layout(
            listing,
            plate=plate,
            options=self.settings.read_options(assay, plate),
            known=self.assays[assay].known_features,
            outside_map=map_file or self.outside_map(plate),
        )


def _subfolders(inbox: Path) -> list[str]:
    try:
        with os.scandir(inbox) as entries:
            names = [entry.name for entry in entries if entry.is_dir()]
    except OSError:
        return []
    return sorted(name for name in names if not name.startswith(".") and name not in _SYSTEM_FOLDERS)
