"""What the user is told of a plate that is withdrawn, has lost files, or has data that are there twice."""

from collections.abc import Collection, Mapping

from screening_assets.errors import some
from screening_assets.study.copies import COPY, RENAMED
from screening_assets.study.methods import OF_THE_RELEASE
from screening_assets.study.plates import ARCHIVED, Plate
from screening_assets.study.reading import EXCLUDED
from screening_assets.study.records import LOST
from screening_assets.study.superseded import SUPERSEDED

Notice = tuple[str, str]
"""A status and a reason."""
REFUSED = "refused"


def about(plate: Plate, states: Mapping[str, str], outdated: Collection[str]) -> list[Notice]:
    """`states` are those of the assets that read its files, and `outdated` is what they could not follow."""
    if plate.excluded:
        names = [name for name, part in plate.withdrawals if not part]
        renamed = f"It is {names[0]} renamed, which `exclude` withdraws. For it to count, remove that entry."
        return [("excluded", EXCLUDED) if plate.name in names else ("still_excluded", renamed)]
    if plate.away and plate.away != ARCHIVED and "blocked" in states.values() and "failed" not in states.values():
        return [plate.away]
    found = _of_copies(plate)
    if folder := plate.note("files", "superseded"):
        found.append((SUPERSEDED, f"New measurements replaced its earlier ones, which are kept in {folder}."))
    if not plate.renamed and (plate.away == ARCHIVED or plate.note("files", "archived")):
        found += _of_files_that_left(plate, states, outdated)
    if (question := plate.note("files", "question")) and not plate.away:
        found.append((REFUSED, question))
    return found


def _of_copies(plate: Plate) -> list[Notice]:
    notes = record.notes if (record := plate.record("plate_map")) else {}
    if notes.get("renamed"):
        return [(RENAMED, f"Its data count once, as {notes['counted in']}. Use that in study.toml and in platemaps/.")]
    if notes.get("copy"):
        return [(COPY, f"It is a copy, and its data count once, as {notes['counted in']}. Delete the copy.")]
    if notes.get("copies", 0) > notes.get("given up", 0):
        return [(COPY, f"Some of its data are copies. {notes['example']} Delete whichever is in the wrong place.")]
    return []


def _of_files_that_left(plate: Plate, states: Mapping[str, str], outdated: Collection[str]) -> list[Notice]:
    is_whole = plate.away == ARCHIVED or plate.note("files", "closed") == "whole"
    if not (files := [] if is_whole else plate.archived) and not is_whole:
        return []
    withdraw = f'exclude = ["{"/".join([plate.name, *files[:1]])}"]'
    counts = "blocked" not in (states["plate_map"], states[plate.study.assays[plate.assay].items.asset])
    if not (counts or plate.note("files", "measured") or plate.record("quality")):
        return [("incomplete", "Its files left the inbox before they were all measured. Put them back.")]

    found = []
    chosen = [key if key in ("map", "model") else f"`{key}`" for key in outdated if key not in OF_THE_RELEASE]
    if counts and (chosen or (outdated and files)):
        text = f"It cannot follow the changed {some(dict.fromkeys(chosen)) or 'release'}, as its files have left."
        text += " Its own comparisons count, but it stays out of what pools absolute values." * bool(chosen)
        text += " Its new files are not measured." * bool(files)
        found.append(("outdated", f"{text} Put the files back, or withdraw them with {withdraw}."))
    elif counts:
        text = f"{some(files, 3) or 'Its files'} left the inbox. The stored results still count."
        text += " Until all its tables are there or withdrawn, none is read again." * bool(
            files and plate.entry == "table"
        )
        found.append((ARCHIVED[0], f"{text} To withdraw {'a file' if files else 'it'}: {withdraw}."))
    records = {asset: plate.record(asset) for asset, state in states.items() if state in ("current", "blocked")}
    damaged = [asset for asset, record in records.items() if not record or not record.fingerprint or record.lost]
    if damaged or not counts:
        text = f"Stored results are damaged or missing ({some(damaged) or 'its table'}), and its raw files have left."
        text += " The rest counts." if counts else " The plate no longer counts."
        found.append((LOST, f"{text} Put the files back, restore results/ from a backup, or set {withdraw}."))
    return found
