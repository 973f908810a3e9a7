"""What should shake the reader's trust: failures, failed checks, and files that could not be used."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from screening_assets.morphology.blur import flag_blurred
from screening_assets.report.blocks import Link, plate_link
from screening_assets.report.figure import records
from screening_assets.report.labels import capital
from screening_assets.report.results import AssayResults
from screening_assets.stats.words import counted
from screening_assets.study.folder import StudyFolder
from screening_assets.study.records import LeftOut, Partition

ROUTINE = {
    "border": "cut by the image's edge",
    "on_border": "cut by the image's edge",
    "debris": "too small to be more than debris",
    "empty": "with nothing in view",
    "outlier": "far from all the others",
    "excluded": "withdrawn by `exclude`",
    "no_hold": "without a hold",
    "copy": "that count elsewhere, being copies",
    "renamed": "that count under the plate's new name",
    "other_channel": "of another channel",
    "other_plane": "of another plane",
}
"""Statuses that every healthy plate has."""

CHECK_NAMES = {
    "controls_present": "Controls present",
    "controls_agree": "Controls agree",
    "objects_per_well": "Enough to measure",
    "focus": "Images in focus",
    "outlines": "Objects outlined",
    "flagged_share": "Most data usable",
    "edge_effect": "No edge effect",
    "row_column_effect": "No row or column effect",
    "z_prime": "Positive control works",
    "hidden_factors": "No hidden factor",
}
_STILL_USED = "These data are still used."
_REMEDIES = {
    "controls_present": "Name the controls in the plate map, or under `controls` in study.toml.",
    "controls_agree": _STILL_USED,
    "objects_per_well": "Look at the images: a drug may have killed the cells, or the outlines may have failed.",
    "flagged_share": "The plate's page names what could not be used.",
    "edge_effect": f"{_STILL_USED} Doubt hits that lie only on the edge.",
    "row_column_effect": f"{_STILL_USED} Doubt hits that lie only there.",
    "z_prime": f"{_STILL_USED} This plate may miss weak effects.",
    "hidden_factors": "If that column is a factor, make it part of `group` or `treatment` in the plate map.",
}
_HARMLESS = ("archived", "excluded", "renamed", "superseded")
_HAVE_A_CHECK = ("not_outlined", "blurred")
_NAMED_FILES = 5


@dataclass(frozen=True)
class Concern:
    """`level` is `missing` where results lack data, `doubt` where they may mislead, and `note` otherwise."""

    level: str
    where: str | Link
    what: str
    remedy: str = ""


def check_name(check: str) -> str:
    """A quality check, in words."""
    return CHECK_NAMES.get(check) or capital(check.replace("_", " "))


def exclude_line(entries: Sequence[str]) -> str:
    """The line of study.toml that withdraws these."""
    return f"exclude = {json.dumps(list(entries), ensure_ascii=False)}"


def unusable(items: pd.DataFrame) -> pd.DataFrame:
    """A row per plate, file and status that is neither `ok` nor routine, with its `count` of items and a `reason`."""
    rows = items.loc[~items["status"].isin(["ok", *ROUTINE]), ["plate", "file", "well", "status", "reason"]]
    found = rows.groupby(["plate", "file", "status"], dropna=False)
    return found.agg(well=("well", "first"), reason=("reason", "first"), count=("status", "size")).reset_index()


def find_concerns(study: StudyFolder, assays: Sequence[AssayResults]) -> list[Concern]:
    """The gravest first."""
    plates = {(results.assay, plate) for results in assays for plate in results.plates}
    found = [_left_out(entry, (entry.assay, entry.plate) in plates, study) for entry in study.store.left_out()]
    for results in assays:
        found += [*_failed_checks(results), *_unusable_files(results), *_map_problems(results), *_untested(results)]
    return sorted(found, key=lambda concern: ("missing", "doubt", "note").index(concern.level))


def _left_out(entry: LeftOut, has_page: bool, study: StudyFolder) -> Concern:
    name = (
        entry.plate or entry.treatment or (study.assays[entry.assay].title if entry.assay in study.assays else "Study")
    )
    level = "note" if entry.status in _HARMLESS else "doubt" if entry.status in ("outdated", "copy") else "missing"
    status = capital(entry.status.replace("_", " "))
    what = f"{status} at the step `{entry.asset}`" if entry.status == "failed" and entry.asset else status
    return Concern(level, plate_link(entry.assay, name) if has_page else name, f"{what}. {entry.reason}")


def _failed_checks(results: AssayResults) -> Iterator[Concern]:
    checks = results.table("quality")
    for row in records(checks[checks["passed"].eq(False)]):
        remedy = _about_blur(results, row["plate"]) if row["check"] == "focus" else _REMEDIES.get(row["check"], "")
        yield Concern("doubt", plate_link(results.assay, row["plate"]), results.in_words(row["detail"]), remedy)


def blurred_images(results: AssayResults, plate: str) -> pd.DataFrame:
    """The plate's rows of `masks` that are out of focus."""
    masks = results.table("masks")
    masks = masks[masks["plate"] == plate]
    return masks[flag_blurred(masks["focus"].to_numpy(float))]


def _about_blur(results: AssayResults, plate: str) -> str:
    items, blurred = results.items, blurred_images(results, plate)
    used = blurred[blurred["source"].isin(items.loc[(items["plate"] == plate) & (items["status"] == "ok"), "source"])]
    if used.empty:
        return "They are not used. Take them again if their wells matter."
    controls = (used["role"] == "control").sum()
    among = f", among them {controls} of the controls" if controls else ""
    line = exclude_line([f"{results.plate_in_settings(plate)}/{file}" for file in used["file"]])
    return f"{counted(len(used), 'blurred image')} in use{among}. To withdraw them, put `{line}` in study.toml."


def _unusable_files(results: AssayResults) -> Iterator[Concern]:
    """Files of which nothing could be used. A few bad curves or rows in a file are on the plate's page."""
    items = results.items
    files = pd.MultiIndex.from_frame(items.loc[items["status"] == "ok", ["plate", "file"]].drop_duplicates())
    lost = unusable(items)
    lost = lost[~lost["status"].isin(_HAVE_A_CHECK)]
    lost = lost[~pd.MultiIndex.from_frame(lost[["plate", "file"]]).isin(files)]
    for (plate, status), rows in lost.groupby(["plate", "status"]):
        names = rows["file"].dropna().tolist()
        more = f", and {len(names) - _NAMED_FILES} more on the plate's page" * (len(names) > _NAMED_FILES)
        listed = ", ".join(names[:_NAMED_FILES]) + more
        what = f"{counted(len(rows), 'file')} not used ({status.replace('_', ' ')}): {listed}."
        reasons = rows["reason"].dropna().unique()
        yield Concern("doubt", plate_link(results.assay, plate), what, reasons[0] if len(reasons) == 1 else "")


def _map_problems(results: AssayResults) -> Iterator[Concern]:
    store = results.study.store
    for key in store.keys(results.study.catalog.tables[f"{results.assay}_plate_map"]):
        if record := store.record(Partition(results.assay, "plate_map", key)):
            link = plate_link(results.assay, record.name)
            yield from (Concern("doubt", link, problem) for problem in record.notes.get("problems", ()))


def _untested(results: AssayResults) -> Iterator[Concern]:
    where = Link(results.declared.title, f"assay/{results.assay}")
    treatments = results.table("treatments")
    untested = treatments[treatments["hit"].isna()]
    for reason, rows in untested.groupby(untested["reason"].fillna("")):
        names = rows["treatment"].unique().tolist()
        more = f" and {len(names) - _NAMED_FILES:,} more" * (len(names) > _NAMED_FILES)
        yield Concern("doubt", where, f"Not tested: {', '.join(names[:_NAMED_FILES])}{more}.", str(reason))
