"""The plates that a study knows: those in its inboxes, and those of which only results are left."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from screening_assets.errors import InputError
from screening_assets.ingest.listing import Listing
from screening_assets.planning.retry import retrying
from screening_assets.study.folder import PlateFolder, StudyFolder
from screening_assets.study.records import Partition, Record, fingerprint

ARCHIVED = ("archived", "Its files are no longer in the inbox. Its stored results still count.")
NO_FILES = ("no_files", "The folder holds no images, curves or feature table yet.")
SETTLING = ("settling", "Its files are still arriving, or have not been still for `settle_seconds` yet.")
PARTS = ("data", "masks", "tables", "maps")


@dataclass
class Plate:
    """One plate, as seen at one moment. Its folder is listed when first needed, and only once."""

    study: StudyFolder
    assay: str
    key: str
    name: str
    folder: PlateFolder | None
    stored: Record | None
    """The record of its plate map."""
    held: tuple[str, str] | None = None
    """A status and a reason, if this run is not to look at the folder."""

    @cached_property
    def excluded(self) -> bool:
        """Whether the whole plate is withdrawn."""
        return "" in self.study.settings.exclusions(self.name)

    @cached_property
    def _seen(self) -> Listing | Exception:
        try:
            return retrying(self.folder.listing) if self.folder else FileNotFoundError(self.name)
        except (InputError, OSError) as error:
            return error

    @property
    def listing(self) -> Listing:
        """The folder's files. Raises what kept it from being listed."""
        if isinstance(self._seen, Exception):
            raise self._seen
        return self._seen

    @property
    def away(self) -> tuple[str, str] | None:
        """Why the folder is not to be read, as a status and a reason. Stored results then stand as they are."""
        if self.folder is None:
            return ARCHIVED
        if self.held:
            return self.held
        seen = self._seen
        if self.stored and (isinstance(seen, OSError) or (isinstance(seen, Listing) and seen.entry == "empty")):
            return ARCHIVED
        return NO_FILES if isinstance(seen, Listing) and seen.entry == "empty" and not seen.unknown else None

    @property
    def entry(self) -> str:
        """How the plate entered: `raw`, with its own `masks`, or as a `table`."""
        if self.away or isinstance(self._seen, Exception):
            return str(self.stored.notes["entry"]) if self.stored else "empty"
        return "masks" if self._seen.masks and not self._seen.tables else self._seen.entry

    @cached_property
    def _stamps(self) -> dict[str, str]:
        if isinstance(self._seen, Exception):
            return dict.fromkeys((*PARTS, "names"), str(self._seen))
        files = {part: getattr(self._seen, part) for part in PARTS}
        stamps = {part: fingerprint(files[part]) for part in PARTS}
        return stamps | {"names": fingerprint([[f.path for f in files[part]] for part in PARTS])}

    def stamp(self, parts: Sequence[str] = PARTS) -> str:
        """A hash of the names, sizes and time stamps in some parts of the listing."""
        return fingerprint([self._stamps[part] for part in parts if part != "listed"])


def find_plates(study: StudyFolder, assay: str) -> dict[str, Plate]:
    """An assay's plates by key, in the order of their keys."""
    folders = {folder.key: folder for folder in study.plates(assay)}
    renamed = {key.casefold() for key in folders}
    plates = {}
    for key in sorted(folders.keys() | study.store.stored_keys(assay, "plate_map")):
        folder, stored = folders.get(key), study.store.record(Partition(assay, "plate_map", key))
        if folder:
            plates[key] = Plate(study, assay, key, folder.name, folder, stored)
        elif stored and key.casefold() not in renamed:
            plates[key] = Plate(study, assay, key, stored.name, None, stored)
    return plates
