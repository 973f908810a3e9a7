"""The copy of a plate's map that is kept with its results, so that the map outlives the plate's folder."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from screening_assets import atomic
from screening_assets.ingest.listing import FileStat
from screening_assets.study.records import content_hash, fingerprint

_INDEX = "files.json"
"""Format 1 listed the raw files here."""
_OUTSIDE = "platemaps-"


@dataclass(frozen=True)
class MapFiles:
    """A plate's own maps, in its folder or in the copy, and the one under platemaps/, which wins."""

    folder: Path
    names: tuple[str, ...] = ()
    outside: Path | None = None

    @classmethod
    def kept_in(cls, folder: Path) -> "MapFiles":
        """The copy in a `plate_map` partition's folder."""
        names = sorted(path.name for path in folder.glob("[!.]*") if path.name != _INDEX and path.stat().st_size)
        outside = next((folder / name for name in names if name.startswith(_OUTSIDE)), None)
        return cls(folder, tuple(name for name in names if not name.startswith(_OUTSIDE)), outside)

    @property
    def stats(self) -> tuple[FileStat, ...]:
        """The own maps, for a listing."""
        return tuple(FileStat(name, 1, 0) for name in self.names)

    def hashes(self) -> list[str]:
        """Of the maps that are in effect."""
        return [
            content_hash(path) for path in ([self.outside] if self.outside else [self.folder / n for n in self.names])
        ]

    def keep_in(self, folder: Path) -> list[str]:
        """Write the copy, and return the names of its files."""
        contents = {name: (self.folder / name).read_bytes() for name in self.names}
        if self.outside:
            contents[f"{_OUTSIDE}copy{self.outside.suffix}"] = self.outside.read_bytes()
        for name, content in contents.items():
            if not (folder / name).exists() or (folder / name).read_bytes() != content:
                atomic.write_bytes(folder / name, content)
        return list(contents)


def files_hash(folder: Path, names: Iterable[str]) -> str:
    """Of the copy, by which damage to it is seen."""
    return fingerprint([content_hash(folder / name) for name in sorted(names)])
