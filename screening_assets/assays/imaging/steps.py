"""The bodies of the imaging assets: a job for each of a plate's files, and the rows that come back."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd
import pyarrow as pa

from screening_assets.assays.imaging import corrections
from screening_assets.assays.imaging.models import BUNDLED, model_folder, model_hash
from screening_assets.assays.imaging.tables import images_table, masks_table
from screening_assets.planning.asset import Output
from screening_assets.planning.incremental import per_file, work_key
from screening_assets.planning.step import Step
from screening_assets.study.records import LOST, Partition

_OTHER_PLANE = ("other_plane", "Another plane of this field is sharper.")
_NO_ITEMS = ("other_channel", "by_product", _OTHER_PLANE[0])
_NO_MASK = ("no_mask", "The plate brings its own masks, but none for this image. Add it, or remove them all.")
_MASK_LOST = (LOST, "Its stored mask is damaged or missing, and its file has left the inbox. Put the file back.")
_BLURRED = ("blurred", "The image is out of focus, compared with the plate's others.")


def inspect_plate(step: Step) -> pd.DataFrame:
    """A row per image, with all but one channel and plane of each field set aside."""
    from screening_assets.assays.imaging.measuring import ImageJob, inspect_images
    from screening_assets.ingest.images.masks import pair_masks
    from screening_assets.ingest.images.names import describe_images

    listing, channel = step.inventory.listing(step.plate.path, "images"), step.settings.channel
    contents = step.inventory.contents
    pictures, supplied = [file.path for file in listing.data], [file.path for file in listing.masks]
    paired = pair_masks(pictures, supplied) if pictures else dict(zip(supplied, supplied, strict=True))
    options = step.study.settings.read_options(step.assay, step.name)
    sidecars = () if step.plate.closed else step.plate.listing.metadata
    named = describe_images(pictures or supplied, options=options, listing=listing).set_index("file")
    if supplied:
        named.loc[~named.index.isin(paired) & (named["status"] == "ok"), ["status", "reason"]] = _NO_MASK
    usable = named[named["status"] == "ok"]
    stacked = set(usable.index[usable["field"].duplicated(keep=False)]) if pictures else set()
    jobs = {}
    for source, status in named["status"].items():
        mask = paired.get(source)
        files = (listing.folder / source if pictures else None, listing.folder / mask if mask else None)
        key = work_key(
            step, contents.get(mask or ""), status, channel, source in stacked, [file[:2] for file in sidecars]
        )
        jobs[source] = key, ImageJob(source, *files, channel, needs_sharpness=source in stacked)
    rows = per_file(step, images_table(step.assay), jobs, inspect_images, chunk=64)

    named = named.loc[rows["source"]].reset_index(drop=True)
    rows[["site", "channel", "plane"]] = named[["site", "channel", "plane"]]
    rows["mask_file"] = rows["source"].map(paired)
    rows["size_bytes"] = rows["source"].map({file.source: file.size_bytes for file in step.inventory.files})
    rows["content_hash"], rows["mask_hash"] = rows["source"].map(contents), rows["mask_file"].map(contents)
    rows.loc[rows["status"] == _OTHER_PLANE[0], ["status", "reason"]] = "ok", None
    by_name = named["status"] != "ok"
    rows.loc[by_name, ["status", "reason"]] = named.loc[by_name, ["status", "reason"]]
    planes = rows[(rows["status"] == "ok") & rows["source"].isin(stacked)].sort_values(
        "sharpness", ascending=False, kind="stable"
    )
    rows.loc[planes.index[named.loc[planes.index, "field"].duplicated()], ["status", "reason"]] = _OTHER_PLANE
    return rows


def _with_flagged(rows: pd.DataFrame, earlier: pd.DataFrame) -> pd.DataFrame:
    """The files that cannot be used keep a row in every later table. Further channels and planes are no items."""
    from screening_assets.study.reading import stack

    is_flagged = ~earlier["status"].isin(["ok", *_NO_ITEMS]) & ~earlier["source"].isin(rows["source"])
    return stack([rows, earlier.loc[is_flagged, ["source", "status", "reason"]]]).sort_values("source", kind="stable")


def outline_plate(step: Step) -> Output:
    """Write each usable image's mask and overlay."""
    from screening_assets.assays.imaging.measuring import OUTLINED, ImageJob, outline_images
    from screening_assets.segmentation.devices import choose_device

    images, table = step.read(images_table(step.assay), mapped=False), masks_table(step.assay)
    usable = images[images["status"].isin(["ok", LOST])]
    model = model_folder(step.study, step.assay, step.settings.model) if step.plate.entry == "raw" else None
    identity, folder, channel = model and model_hash(model), step.plate.path, step.settings.channel
    corrected = corrections.find(step.study, step.assay, usable["content_hash"])
    jobs, stems, drawn_by = {}, {}, {}
    for source, digest, mask, mask_digest in usable[["source", "content_hash", "mask_file", "mask_hash"]].to_numpy():
        correction = corrected.get(digest)
        drawn_by[source] = (
            corrections.CORRECTED if correction else (step.settings.model or BUNDLED) if model else "supplied"
        )
        key = work_key(
            step, source, digest, correction.content_hash if correction else [mask_digest, identity], channel
        )
        stem = stems[source] = f"{re.sub(r'[^A-Za-z0-9_-]+', '_', PurePosixPath(source).stem)[:80]}-{key[:12]}"
        files = (None if mask == source else folder / source, folder / mask if mask else None)
        job = ImageJob(source, *files, channel, mask=step.folder / f"{stem}.png", overlay=step.folder / f"{stem}.jpg")
        jobs[source] = key, replace(job, corrected_masks=correction.paths) if correction else job
    there = step.study.store.sound_files(step.node.recipe.partition(step.node.key))

    def intact(rows: pa.Table) -> pa.Table:
        pairs = zip(rows["source"].to_pylist(), rows["status"].to_pylist(), strict=True)
        kept = [
            status not in OUTLINED or {f"{stems[source]}.png", f"{stems[source]}.jpg"} <= there
            for source, status in pairs
        ]
        return rows.filter(pa.array(kept, pa.bool_()))

    device, batch_size = step.segmentation
    work = partial(outline_images, assay=step.assay, model=model, device=device, batch_size=batch_size)
    dropped = set(images["source"]).difference(jobs)
    on_gpu = bool(model) and (device if step.cluster.address else choose_device(device)) == "gpu"
    rows = per_file(step, table, jobs, work, chunk=batch_size, full_chunks=on_gpu, intact=intact, dropped=dropped)
    good, archived = rows["status"].isin(OUTLINED), rows["source"].isin(step.inventory.archived)
    stored = step.folder.relative_to(step.study.store.root).as_posix() + "/" + rows["source"].map(stems).astype(str)
    for column, suffix in (("mask", ".png"), ("overlay", ".jpg")):
        still_there = rows[column].where(rows[column].map(lambda path: bool(path) and Path(path).name in there), None)
        rows[column] = still_there.where(archived, (stored + suffix).where(good, None))
    rows.loc[good & rows["mask"].isna(), ["status", "reason"]] = _MASK_LOST
    rows["model"] = rows["model"].where(archived, rows["source"].map(drawn_by))
    recorded = rows["source"].map(usable.set_index("source")["pixel_size_um"])
    rows["pixel_size_um"] = rows["pixel_size_um"].where(archived, recorded)
    overlays = [step.study.store.root / path for path in rows["overlay"].dropna()]
    notes: dict[str, Any] = {} if model else {"supplied": "The plate came with its own masks."}
    if by_hand := list(rows.loc[rows["model"] == corrections.CORRECTED, "source"]):
        notes["corrected"] = by_hand
    return Output(
        {table: _with_flagged(rows, images)},
        notes,
        picture=lambda: _contact_sheet(overlays),
        files=[Path(path).name for path in (*rows["mask"].dropna(), *overlays)],
        run_notes={"device": ", ".join(sorted(set(rows["device"].dropna()))) or "none"},
    )


def _contact_sheet(overlays: Sequence[Path]) -> bytes | None:
    from screening_assets.report.contact_sheet import contact_sheet

    return contact_sheet(overlays) if overlays else None


def measure_plate(step: Step, keys: Sequence[str], *, masks_suffice: bool) -> Output:
    """The features of the objects in the stored masks."""
    from screening_assets.assays.imaging.measuring import ImageJob, measure_images
    from screening_assets.morphology.blur import flag_blurred

    store, settings, archived = step.study.store, step.settings, step.inventory.archived
    masks = step.read(masks_table(step.assay), mapped=False)
    dropped = archived.difference(masks.loc[masks["status"].isin(["ok", LOST]), "source"])
    if not masks_suffice:
        masks.loc[flag_blurred(masks["focus"].to_numpy()), ["status", "reason"]] = _BLURRED
    options = {key: getattr(settings, key) for key in keys}
    images = set() if masks_suffice else set(step.inventory.names("data"))
    sound = store.sound_files(Partition(step.assay, "masks", step.node.key)) if archived and masks_suffice else set()
    jobs, offline = {}, set()
    for source, mask, recorded in masks.loc[masks["status"] == "ok", ["source", "mask", "pixel_size_um"]].to_numpy():
        size = settings.pixel_size_um or (None if pd.isna(recorded) else recorded)
        image = step.plate.path / source if source in images else None
        job = ImageJob(source, image, channel=settings.channel, mask=store.root / mask, pixel_size_um=size)
        jobs[source] = work_key(step, Path(mask).name, size, options), job
        if Path(mask).name in sound:
            offline.add(source)
    work = partial(measure_images, assay=step.assay, **options)
    rows = per_file(step, step.declared.items, jobs, work, chunk=16, offline=offline, dropped=dropped)
    return Output({step.declared.items: _with_flagged(rows, masks)})
