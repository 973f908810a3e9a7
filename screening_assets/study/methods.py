"""How a measurement was made, and whether that is how it would be made now."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from screening_assets.study.exclusions import names_file, withdrawn
from screening_assets.study.folder import StudyFolder
from screening_assets.study.inventory import Inventory
from screening_assets.study.settings import AssaySettings
from screening_assets.study.tables.inputs import sources_table

OF_THE_RELEASE = ("version", "bundled model")
"""What an upgrade changes. That alone makes no plate outdated."""


def method_of(
    study: StudyFolder, assay: str, plate: str, entry: str, *, asset: str, keys: Iterable[str], version: int
) -> dict[str, Any]:
    """The code version, and those of an asset's settings that decide a plate's values and are not at their defaults.

    The settings on reading count only for a supplied table: other plates can be mapped again from their files' names.
    """
    declared, on_reading = study.assays[assay], {*AssaySettings.INPUT_KEYS, "controls"}
    method: dict[str, Any] = {}
    if entry == "table" and asset in ("plate_map", declared.items.asset):
        keys = on_reading.intersection(keys) if declared.files else keys
    elif entry != "table" and asset not in ("files", "plate_map", declared.files and declared.files.asset):
        keys, method["version"] = set(keys) - on_reading, version
    else:
        return method
    for section in (study.settings, study.settings.of(assay).for_plate(plate)):
        method |= section.model_dump(mode="json", include=set(keys), exclude_defaults=True)
    return method


def without_release(method: Mapping[str, Any]) -> dict[str, Any]:
    """What the user chose."""
    return {key: value for key, value in method.items() if key not in OF_THE_RELEASE}


def changes(stored: Mapping[str, Any] | None, wanted: Mapping[str, Any]) -> dict[str, Any]:
    """The stored values of all that differs. A map that is no longer there has not changed.

    A result of format 1 is taken to have followed the settings as they are when it is first seen.
    """
    stored = without_release(wanted) if stored is None else stored
    differing = {key for key in stored.keys() | wanted.keys() if stored.get(key) != wanted.get(key)}
    return {key: stored.get(key) for key in sorted(differing) if key != "map" or wanted.get(key)}


def archived_sources(study: StudyFolder, assay: str, key: str, entries: Collection[str]) -> list[str]:
    """A plate's files that have left the inbox, and that these entries of `exclude` do not withdraw."""
    inventory = Inventory.read(study.store, study.assays[assay], key)
    archived = inventory.archived.difference(inventory.names("masks") if inventory.names("data") else ())
    if entries and (sources := study.store.try_read(sources_table(assay), key)) is not None:
        archived -= set(sources["source"][withdrawn(sources, key, entries).whole])
    return sorted(source for source in archived if not any(names_file(entry, source) for entry in entries))
