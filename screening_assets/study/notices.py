"""What the user is told of a plate whose files have left, or whose data are there twice."""

from collections.abc import Collection, Mapping, Sequence

from screening_assets.errors import some
from screening_assets.study.copies import COPY, RENAMED
from screening_assets.study.methods import OF_THE_RELEASE
from screening_assets.study.reading import EXCLUDED
from screening_assets.study.records import LOST, Record
from screening_assets.study.superseded import SUPERSEDED

Notice = tuple[str, str]
"""A status and a reason."""
REFUSED = "refused"


def of_exclusion(plate: str, named: Sequence[str]) -> Notice:
    """Why a whole plate is withdrawn. `named` are its names in `exclude`."""
    if plate in named:
        return "excluded", EXCLUDED
    return "still_excluded", f"It is {named[0]} renamed, which `exclude` withdraws. For it to count, remove that entry."


def of_copies(plate_map: Record | None) -> list[Notice]:
    """Whether some or all of a plate's data count elsewhere."""
    notes = plate_map.notes if plate_map else {}
    if notes.get("renamed"):
        return [(RENAMED, f"Its data count once, as {notes['counted in']}. Use that in study.toml and in platemaps/.")]
    if notes.get("copy"):
        return [(COPY, f"It is a copy, and its data count once, as {notes['counted in']}. Delete the copy.")]
    if notes.get("copies", 0) > notes.get("given up", 0):
        return [
            (COPY, f"Copies are left out: {notes['example']} Delete the copies, or whichever is in the wrong place.")
        ]
    return []


def of_stored_plate(
    plate: str,
    records: Mapping[str, Record | None],
    *,
    archived: Sequence[str] | None,
    outdated: Collection[str],
    counts: bool,
    was_measured: bool,
) -> list[Notice]:
    """What became of a plate that has lost files. `archived` are those, or None for all; `records` are by asset."""
    inventory = records.get("files")
    notes = inventory.notes if inventory else {}
    withdraw = f'exclude = ["{plate}"]' if archived is None else f'exclude = ["{plate}/{[*archived, ""][0]}"]'
    if not counts and not was_measured and not any(r and not r.fingerprint for r in records.values()):
        return [("incomplete", "Its files left the inbox before they were all measured. Put them back.")]
    found = of_copies(records.get("plate_map"))
    if notes.get("superseded"):
        found += [(SUPERSEDED, f"All its files were replaced. The earlier measurements are in {notes['superseded']}.")]
    chosen = [key if key in ("map", "model") else f"`{key}`" for key in outdated if key not in OF_THE_RELEASE]
    if counts and (chosen or (outdated and archived)):
        changed = some(dict.fromkeys(chosen)) or "release"
        text = f"It cannot follow the changed {changed}, as its files have left the inbox."
        text += " Its own comparisons count, but it stays out of what pools absolute values." * bool(chosen)
        text += " Its new files are not measured." * (archived is not None)
        found += [("outdated", f"{text} Put the files back, or withdraw them with {withdraw}.")]
    elif counts and archived is None:
        found += [("archived", f"Its files left the inbox. Its results still count. To withdraw it: {withdraw}.")]
    elif counts and archived:
        text = f"{some(archived, 3)} left the inbox. The stored results still count."
        text += " Until all tables are there or withdrawn, none is read again." * bool(notes.get("closed"))
        found += [("archived", f"{text} To withdraw a file: {withdraw}.")]
    damaged = [asset for asset, record in records.items() if not record or not record.fingerprint or record.lost]
    if damaged and archived != []:
        text = f"Stored results are damaged or missing ({some(damaged)}), and the files to make them from have left."
        text += " The rest counts." if counts else " The plate no longer counts."
        found += [(LOST, f"{text} Put the files back, restore results/ from a backup, or set {withdraw}.")]
    return [*found, (REFUSED, notes["question"])] if notes.get("question") else found
