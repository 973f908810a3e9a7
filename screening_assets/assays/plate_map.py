"""Each assay's `plate_map`: what every file or well was treated with."""

import json
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from screening_assets import atomic
from screening_assets.errors import InputError, UsageError
from screening_assets.ingest.listing import FileStat, Listing
from screening_assets.planning.asset import Output, Recipe, asset
from screening_assets.planning.planner import Planner
from screening_assets.planning.retry import retrying
from screening_assets.planning.step import Step
from screening_assets.study.keys import treatment_key
from screening_assets.study.records import content_hash
from screening_assets.study.settings.study import READ_KEYS
from screening_assets.study.tables.inputs import plate_map_table, sources_table

_NAMES = "files.json"


def plate_map_of(assay: str) -> Recipe:
    """An assay's `plate_map` asset."""

    def watched(planner: Planner, key: str) -> object:
        name = planner.plates[assay][key].name
        try:
            outside = planner.study.outside_map(name)
            return [outside and content_hash(outside), planner.study.settings.exclusions(name)]
        except (InputError, OSError) as error:
            return str(error)

    @asset(
        assay,
        "plate",
        settings=["controls", *READ_KEYS],
        files=["names", "maps", "tables"],
        offline=lambda plate: True,
        watches=watched,
    )
    def plate_map(step: Step) -> Output:
        """What each well or file was treated with: from the plate map, a table's own columns, or folder names."""
        plate, store = step.plate, step.study.store
        if plate.away and plate.entry == "table":
            # The table's own columns are gone with it, so only `exclude` can still change anything.
            assert step.node.record
            notes, files = step.node.record.notes, []
            mapped, sources = (store.read(table(assay), plate.key) for table in (plate_map_table, sources_table))
        else:
            listing = _remembered(step) if plate.away else plate.listing
            if listing.entry == "empty":
                raise InputError(
                    f"{step.name} holds no file that the {assay} assay reads, only others such as "
                    f"{listing.unknown[0].path}. Export it in a format that docs/inputs.md lists."
                )
            layout = retrying(lambda: step.study.layout(assay, step.name, listing))
            mapped, sources, files = layout.plate_map, layout.sources, _remember(step, listing)
            notes = {
                "entry": plate.entry,
                "file_names": layout.convention,
                "problems": list(layout.problems),
                "confounders": list(layout.confounders),
            }
        sources = sources.assign(excluded=_excluded(sources, step.name, step.study.settings.exclusions(step.name)))
        tested = sources[~sources["excluded"] & sources["role"].isin(["sample", "positive"])]
        treatments = {treatment_key(name): name for name in sorted(tested["treatment"].dropna().unique(), reverse=True)}
        notes = notes | {"treatments": treatments, "mixtures": _mixtures(tested)}
        return Output({plate_map_table(assay): mapped, sources_table(assay): sources}, notes, files=files)

    return plate_map


def _mixtures(tested: pd.DataFrame) -> dict[str, dict[str, str]]:
    """What each dose of a combination is made of. Plates must agree on it before they are pooled."""
    mixtures: dict[str, dict[str, str]] = {}
    rows = tested.reindex(columns=["treatment", "dose", "combination"]).dropna().drop_duplicates()
    for treatment, dose, combination in rows.to_numpy():
        mixtures.setdefault(treatment_key(treatment), {})[f"{dose:g}"] = combination
    return mixtures


def _remember(step: Step, listing: Listing) -> list[str]:
    """Keep the file names and the map, so that a map can still be corrected when the plate is archived."""
    if listing.tables:
        return []
    names = {part: [file.path for file in getattr(listing, part)] for part in ("data", "masks", "maps")}
    atomic.write_bytes(step.folder / _NAMES, json.dumps({"kind": listing.kind} | names).encode())
    for name in names["maps"]:
        atomic.write_bytes(step.folder / name, (listing.folder / name).read_bytes())
    return [_NAMES, *names["maps"]]


def _remembered(step: Step) -> Listing:
    names = json.loads((step.folder / _NAMES).read_bytes())
    kind = names.pop("kind")
    return Listing(
        step.folder, kind, **{part: tuple(FileStat(p, 1, 0) for p in paths) for part, paths in names.items()}
    )


def _excluded(sources: pd.DataFrame, plate: str, entries: tuple[str, ...]) -> np.ndarray:
    from screening_assets.ingest.wells import parse_well

    excluded = np.zeros(len(sources), bool)
    files = [file or "" for file in sources["file"]]
    for entry in entries:
        well = parse_well(entry)
        matches = np.array(
            [f == entry or f.startswith(f"{entry.rstrip('/')}/") or fnmatchcase(f, entry) for f in files], bool
        )
        if well:
            matches |= (sources["well"] == well).to_numpy()
        if not matches.any() and not well:
            raise UsageError(f'study.toml: `exclude` has "{plate}/{entry}", which is no well or file of that plate.')
        excluded |= matches
    return excluded
