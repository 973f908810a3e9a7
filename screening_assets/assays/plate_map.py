"""Each assay's `plate_map`: what every file or well was treated with."""

from dataclasses import replace
from typing import Any

import pandas as pd

from screening_assets.assays.files import files_of
from screening_assets.errors import InputError, UsageError, some
from screening_assets.ingest.listing import Listing
from screening_assets.planning.asset import Output, Recipe, asset
from screening_assets.planning.planner import Planner
from screening_assets.planning.retry import retrying
from screening_assets.planning.step import Step
from screening_assets.study.copies import COPY, RENAMED, Copy
from screening_assets.study.exclusions import withdrawn
from screening_assets.study.keys import treatment_key
from screening_assets.study.plates import ARCHIVED, Plate
from screening_assets.study.records import Partition
from screening_assets.study.settings.study import READ_KEYS
from screening_assets.study.stored_map import MapFiles, files_hash
from screening_assets.study.tables.inputs import plate_map_table, sources_table

_OF_THE_LAYOUT = ("entry", "file_names", "problems", "confounders", "map copy")


def plate_recipes(assay: str) -> list[Recipe]:
    """The two assets that every assay starts with: `files` and `plate_map`."""

    def map_hashes(planner: Planner, key: str) -> object:
        try:
            return _map_files(planner.plates[assay][key]).hashes()
        except (InputError, OSError) as error:
            return str(error)

    def watched(planner: Planner, key: str) -> object:
        return [map_hashes(planner, key), planner.plates[assay][key].exclusions, planner.copies(assay).get(key)]

    @asset(
        assay,
        "plate",
        settings=["controls", *READ_KEYS],
        files=["listed"],
        offline=_can_be_mapped,
        watches=watched,
        method=lambda planner, key: (
            {"map": map_hashes(planner, key)} if planner.plates[assay][key].entry == "table" else {}
        ),
    )
    def plate_map(step: Step) -> Output:
        """What each well or file was treated with: from the plate map, a table's own columns, or folder names."""
        plate = step.plate
        mapped, sources, notes, files = _read(step) if _can_be_read(step) else _as_stored(step)
        sources, given_up = _with_copies(sources, step.planner.copies(assay).get(plate.key, {}))
        found = withdrawn(sources, step.name, plate.exclusions, is_table=plate.entry == "table")
        if found.problems:
            raise UsageError(" ".join(found.problems))
        sources = sources.assign(excluded=found.whole, excluded_objects=found.objects_as_text())
        counted = ~sources["excluded"] & ~sources["status"].isin([COPY, RENAMED])
        tested = sources[counted & sources["role"].isin(["sample", "positive"])]
        treatments = {treatment_key(name): name for name in sorted(tested["treatment"].dropna().unique(), reverse=True)}
        notes |= given_up | {"treatments": treatments, "mixtures": _mixtures(tested)}
        return Output({plate_map_table(assay): mapped, sources_table(assay): sources}, notes, files=files)

    return [files_of(assay), plate_map]


def _can_be_mapped(plate: Plate) -> bool:
    """Without its folder, a plate is mapped by the names of its files. A table needs what was stored of its rows."""
    return plate.entry != "table" or plate.study.store.has(sources_table(plate.assay), plate.key)


def _map_files(plate: Plate) -> MapFiles:
    """The maps in effect. Once any of a plate's files have left, the stored copy stands in for a map that has too."""
    outside = plate.study.outside_map(plate.name)
    is_open = plate.away in (None, ARCHIVED) and isinstance(plate.seen, Listing) and not plate.note("files", "map gone")
    if is_open and (plate.listing.maps or not plate.note("files", "archived")):
        return MapFiles(plate.listing.folder, tuple(file.path for file in plate.listing.maps), outside)
    kept = MapFiles.kept_in(plate.study.store.folder(Partition(plate.assay, "plate_map", plate.key)))
    return replace(kept, outside=outside or (None if kept.names else kept.outside))


def _can_be_read(step: Step) -> bool:
    """Whether the map can be worked out anew: not for a table that has left, nor from a copy that is damaged."""
    plate, store = step.plate, step.study.store
    if not plate.closed or plate.entry == "table":
        return not plate.closed
    copied, is_replaced = plate.note("plate_map", "map copy"), plate.study.outside_map(plate.name)
    if not copied or is_replaced or _map_files(plate).folder != step.folder:
        return True
    is_whole = copied == files_hash(step.folder, store.sound_files(step.node.recipe.partition(plate.key)))
    return is_whole or not store.has(sources_table(step.assay), plate.key)


def _read(step: Step) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any], list[str]]:
    plate, maps = step.plate, _map_files(step.plate)
    if plate.entry == "table":
        listing = plate.listing
    else:
        listing = replace(step.inventory.listing(maps.folder, step.declared.raw), maps=maps.stats)
    layout = retrying(lambda: step.study.layout(step.assay, step.name, listing, map_file=maps.outside))
    if not (maps.names or maps.outside or (layout.sources["status"] == "ok").any()):
        # The map may only be the first of the plate's files to be moved away.
        maps = MapFiles.kept_in(step.folder)
    files = maps.keep_in(step.folder)
    notes = (
        plate.entry,
        layout.convention,
        list(layout.problems),
        list(layout.confounders),
        files_hash(step.folder, files),
    )
    return layout.plate_map, layout.sources, dict(zip(_OF_THE_LAYOUT, notes, strict=True)), files


def _as_stored(step: Step) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any], list[str]]:
    """The stored map, in which only `exclude` and copies can still change anything."""
    store, key, table = step.study.store, step.plate.key, sources_table(step.assay)
    record = step.node.record or store.footer(str(store.path(table, key)))
    assert record
    sources = store.read(table, key)
    sources.loc[sources["status"].isin([COPY, RENAMED]), ["status", "reason"]] = "ok", None
    if (mapped := store.try_read(plate_map_table(step.assay), key)) is None:
        mapped = sources[sources["status"] == "ok"]
        mapped = mapped.drop(columns=["source", "status", "reason", "excluded", "excluded_objects"]).drop_duplicates()
    files = sorted(store.sound_files(step.node.recipe.partition(key)))
    return mapped, sources, {name: record.notes.get(name) for name in _OF_THE_LAYOUT}, files


def _with_copies(sources: pd.DataFrame, copies: dict[str, Copy]) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The sources with those marked that count elsewhere, and notes on them."""
    verdicts = [
        copy if (copy := copies.get(source)) and (status == "ok" or copy.status == RENAMED) else (status, reason)
        for source, status, reason in sources[["source", "status", "reason"]].to_numpy()
    ]
    marked = [verdict for verdict in verdicts if isinstance(verdict, Copy)]
    if not marked:
        return sources, {}
    sources = sources.assign(status=[status for status, _ in verdicts], reason=[reason for _, reason in verdicts])
    n_renamed = sum(copy.status == RENAMED for copy in marked)
    source, first = next((s, v) for s, v in zip(sources["source"], verdicts, strict=True) if isinstance(v, Copy))
    notes: dict[str, Any] = {"copies": len(marked), "given up": n_renamed, "example": f"{source}: {first.reason}"}
    notes["counted in"] = some(dict.fromkeys(copy.plate for copy in marked))
    if not (sources["status"] == "ok").any():
        notes["renamed" if n_renamed == len(marked) else "copy"] = True
    return sources, notes


def _mixtures(tested: pd.DataFrame) -> dict[str, dict[str, str]]:
    """What each dose of a combination is made of. Plates must agree on it before they are pooled."""
    mixtures: dict[str, dict[str, str]] = {}
    rows = tested.reindex(columns=["treatment", "dose", "combination"]).dropna().drop_duplicates()
    for treatment, dose, combination in rows.to_numpy():
        mixtures.setdefault(treatment_key(treatment), {})[f"{dose:g}"] = combination
    return mixtures
