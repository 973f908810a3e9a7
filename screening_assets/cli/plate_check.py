"""What `screening check` says of a plate."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from screening_assets import stats
from screening_assets.cli.console import printable
from screening_assets.cli.plate_grid import print_design
from screening_assets.errors import InputError, ScreeningError, some
from screening_assets.ingest.curves import describe_file
from screening_assets.ingest.images.items import open_images, spread
from screening_assets.ingest.images.pixels import read_header, read_planes
from screening_assets.ingest.layout import Layout
from screening_assets.ingest.listing import Listing
from screening_assets.stats.design import NO_CONTROLS
from screening_assets.study.exclusions import withdrawn
from screening_assets.study.folder import PlateFolder, StudyFolder

_N_OPENED = 20
"""How many of a plate's files are opened. The run reads them all."""
_N_LISTED = 100
_FORMATS = {
    "images": "Images are read from TIFF, PNG, JPEG, BMP, ND2, CZI, LIF and OME-Zarr; a table is called "
    "features.csv, a map platemap.csv.",
    "curves": "Curves are read from JPK, Bruker, Asylum, Optics11 and CSV files; a table is called features.csv, "
    "a map platemap.csv.",
    "wells": "Wells are read from CSV, TSV, text, Excel and Parquet files: a long table, a plate reader's grid or "
    "Incucyte's export. A map is called platemap.csv.",
}


@dataclass(frozen=True)
class Verdict:
    """Whether a plate would fail, how many lesser problems it has, and what its folder was found to hold."""

    failed: bool = False
    n_problems: int = 0
    listing: Listing | None = None


def check_plate(study: StudyFolder, plate: PlateFolder) -> Verdict:
    """Print how a plate is understood."""
    print(printable(f"{plate.assay}/{plate.name}"))
    if "" in study.settings.exclusions(plate.name, plate.assay):
        _say("Left out", "`exclude` withdraws this plate.\n")
        return Verdict()
    try:
        listing = plate.listing()
        verdict = replace(_describe(study, plate, open_images(listing)), listing=listing)
    except (ScreeningError, OSError) as error:
        _say("Error", str(error))
        verdict = Verdict(failed=True)
    print()
    return verdict


def _describe(study: StudyFolder, plate: PlateFolder, listing: Listing) -> Verdict:
    _say("Holds", _contents(listing))
    if listing.metadata:
        _say("Metadata", some((file.path for file in listing.metadata), _N_LISTED))
    if listing.by_products:
        _say("Ignored", f"{some((file.path for file in listing.by_products), _N_LISTED)}: no images of the plate.")
    if listing.unknown:
        _say("Not read", f"{some((file.path for file in listing.unknown), _N_LISTED)}. {_FORMATS[listing.kind]}")
    if listing.entry == "empty" and listing.unknown:
        raise InputError(f"{plate.name} holds no file that the {plate.assay} assay reads. Export it in another format.")

    layout = study.layout(plate.assay, plate.name, listing)
    if listing.entry != "table" and (listing.kind == "images" or layout.convention != "none"):
        _say("File names", "no wells in them" if layout.convention == "none" else layout.convention)
    _say("Treatments", f"from {layout.origin}" if layout.origin else "none given")
    if layout.columns:
        _say("Columns", ", ".join(f"{ours} = {' + '.join(theirs)}" for ours, theirs in layout.columns.items()))
    if layout.features:
        _say("Features", f"{len(layout.features):,}: {some(layout.features, _N_LISTED)}")
    if len(times := layout.sources["time_h"].dropna().sort_values().unique()):
        _say("Times (h)", some((f"{time_h:g}" for time_h in times), 12))
    for reason, rows in layout.sources[~layout.sources["status"].isin(["ok", "unmapped"])].groupby("status"):
        _say("Skipped", f"{len(rows):,} as {reason}, such as {rows['source'].iloc[0]}. {rows['reason'].iloc[0]}")
    entries = study.settings.exclusions(plate.name, plate.assay)
    usable = layout.sources[(layout.sources["status"] == "ok") & ~withdrawn(layout.sources, plate.name, entries).whole]
    comparisons = stats.comparisons(usable.assign(plate=plate.name)) if len(usable) else []
    notes = list(layout.notes)
    if usable["experiment"].notna().all() and any(it.reason == NO_CONTROLS for it in comparisons):
        comparisons = [it for it in comparisons if it.reason != NO_CONTROLS]
        notes.append(
            "Where the plate has no controls, those of its experiment's other plates are used. That gives changes "
            "and curves, and a p-value only if something shows how much plates differ."
        )
    unreadable, is_any_read = _open_some(study, plate, listing, layout)
    problems = [*layout.problems, *_design_problems(layout, comparisons), *unreadable]
    for note in notes:
        _say("Note", note)
    print_design(layout)
    for problem in problems:
        _say("Problem", problem)
    # A plate of controls alone, or one that uses another's, is of use beside that other.
    has_design = any(not it.reason for it in comparisons) or (len(usable) and not comparisons)
    if len(layout.sources) and not (is_any_read and has_design):
        cause = "no treatment has data and controls" if is_any_read else "none of the files opened can be used"
        _say("Error", f"Nothing on this plate can be tested: {cause}.")
        return Verdict(failed=True, n_problems=len(problems))
    return Verdict(n_problems=len(problems))


def _say(label: str, text: str) -> None:
    # Messages stay on one line, so that they can be searched for; only long lists are folded.
    lines = textwrap.wrap(text, 105, break_long_words=False) if label == "Features" else [text.rstrip("\n")]
    print(f"  {label + ':':<12}" + f"\n{'':14}".join(map(printable, lines)) + "\n" * text.endswith("\n"))


def _contents(listing: Listing) -> str:
    if listing.tables:
        return f"a feature table ({some(file.path for file in listing.tables)})"
    kinds = ("image" if listing.kind == "images" else "curve file", listing.data), ("mask", listing.masks)
    counts = [f"{len(files):,} {kind}{'s' * (len(files) > 1)}" for kind, files in kinds if files]
    return " and ".join(counts) or "no data yet"


def _design_problems(layout: Layout, comparisons: Sequence[stats.Comparison]) -> Iterator[str]:
    for header in layout.confounders:
        remedy = (
            'Say what the subfolders mean, as in `folders = ["group"]`, or give each plate a folder of its own.'
            if header == "folder"
            else f'If it matters, make it part of the group, as in `columns = {{ group = "{header}" }}`.'
        )
        yield f'"{header}" varies between the replicates of a condition, which are pooled. {remedy}'
    untested: dict[str, dict[str, None]] = defaultdict(dict)
    for comparison in comparisons:
        if comparison.reason:
            untested[comparison.reason][comparison.key["treatment"]] = None
    for reason, treatments in untested.items():
        remedy = (
            "Write `versus` as a treatment and its dose, as in `DHT 10 nM` or `group: DHT 10 nM`."
            if "versus" in reason
            else "Add the control's name to `controls` in study.toml, give the map a `role` column, "
            "or give this plate and the controls' plate one `experiment`."
        )
        yield f"Cannot be tested: {some(treatments)}. {reason} {remedy}"


def _open_some(study: StudyFolder, plate: PlateFolder, listing: Listing, layout: Layout) -> tuple[list[str], bool]:
    """Print what the headers of a few files say. Returns the problems that they show, and whether any can be used."""
    if listing.entry == "table":
        return [], True
    files = layout.sources["source"][layout.sources["status"].isin(["ok", "unmapped"])].tolist()
    paths = [listing.folder / file for file in spread(files, _N_OPENED)]
    settings = study.settings.of(plate.assay).for_plate(plate.name).model_dump()
    if listing.kind == "curves":
        kinds, problems, is_any_read = _open_curves(paths, has_tip=settings["tip"] is not None)
    else:
        if settings.get("model") and not listing.masks:
            from screening_assets.assays.imaging.models import model_folder

            model_folder(study, plate.assay, settings["model"])
        kinds, problems, is_any_read = _open_images(paths, settings["channel"], settings["pixel_size_um"])
    if kinds:
        _say("Headers", f"{some(sorted(kinds), 3)} ({len(paths)} of {len(files):,} opened)")
    return problems, is_any_read or not paths


def _open_images(
    paths: Sequence[Path], channel: str | int | None, pixel_size_um: float | None
) -> tuple[set[str], list[str], bool]:
    kinds: set[str] = set()
    problems: dict[object, str] = {}
    is_any_read = False
    for path in paths:
        try:
            header = read_header(path)
            size = pixel_size_um or header.pixel_size_um
            kind = f"{header.width} × {header.height} {header.bit_depth}-bit "
            kinds.add(kind + (f"at {size:g} µm per pixel" if size else "with no pixel size"))
            if not is_any_read:
                # Only reading a plane shows whether the channel is clear.
                next(read_planes(path, channel=channel))
                is_any_read = True
        except InputError as error:
            # A question is asked once.
            problems.setdefault(error.status if error.status in ("ambiguous_channel", "stack") else path, str(error))
    return kinds, list(problems.values()), is_any_read


def _open_curves(paths: Sequence[Path], *, has_tip: bool) -> tuple[set[str], list[str], bool]:
    kinds, problems, tips = set(), [], []
    for path in paths:
        curve = describe_file(path)[0]
        if curve["status"] != "ok":
            problems.append(f"{path.name}: {curve['reason']}")
            continue
        kinds.add(f"{curve['format']} [{curve['segments']}]")
        tips.append(has_tip or curve["tip_radius_m"] > 0)
    if not all(tips):
        problems.append(
            'The files record no tip. Set it under [afm] in study.toml, as in `tip = { shape = "pyramid", '
            "half_angle_deg = 22 }`."
        )
    return kinds, problems, any(tips)
