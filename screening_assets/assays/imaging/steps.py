"""The bodies of the imaging assets: a job for each of a plate's files, and the rows that come back."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePosixPath

import pandas as pd
import pyarrow as pa

from screening_assets.assays.imaging.models import BUNDLED, model_folder, model_hash
from screening_assets.assays.imaging.tables import images_table, masks_table
from screening_assets.planning.asset import Output
from screening_assets.planning.incremental import per_file, work_key
from screening_assets.planning.step import Step

_OTHER_PLANE = ("other_plane", "Another plane of this field is sharper.")
_NO_MASK = ("no_mask", "The plate brings its own masks, but none for this image. Add it, or remove them all.")
_BLURRED = ("blurred", "The image is out of focus, compared with the plate's others.")


def inspect_plate(step: Step) -> pd.DataFrame:
    """A row per image, with all but one channel and plane of each field set aside."""
    from screening_assets.assays.imaging.measuring import ImageJob, inspect_images
    from screening_assets.ingest.images.masks import pair_masks
    from screening_assets.ingest.images.names import describe_images

    listing, channel = step.plate.listing, step.settings.channel
    stats = {file.path: file for file in (*listing.data, *listing.masks)}
    pictures, supplied = [file.path for file in listing.data], [file.path for file in listing.masks]
    paired = pair_masks(pictures, supplied) if pictures else dict(zip(supplied, supplied, strict=True))
    named = describe_images(pictures or supplied, options=step.study.settings.read_options(step.assay, step.name))
    named = named.set_index("file")
    if supplied:
        named.loc[~named.index.isin(paired) & (named["status"] == "ok"), ["status", "reason"]] = _NO_MASK
    usable = named[named["status"] == "ok"]
    stacked = set(usable.index[usable["field"].duplicated(keep=False)]) if pictures else set()
    jobs = {}
    for source, status in named["status"].items():
        mask = paired.get(source)
        files = (listing.folder / source if pictures else None, listing.folder / mask if mask else None)
        key = work_key(step, stats[source], stats.get(mask or ""), status, channel, source in stacked)
        jobs[source] = key, ImageJob(source, *files, channel, needs_sharpness=source in stacked)
    rows = per_file(step, images_table(step.assay), jobs, inspect_images, chunk=64)

    named = named.loc[rows["source"]].reset_index(drop=True)
    rows[["site", "channel", "plane"]] = named[["site", "channel", "plane"]]
    rows["mask_file"] = rows["source"].map(paired)
    rows.loc[rows["status"] == _OTHER_PLANE[0], ["status", "reason"]] = "ok", None
    by_name = named["status"] != "ok"
    rows.loc[by_name, ["status", "reason"]] = named.loc[by_name, ["status", "reason"]]
    planes = rows[(rows["status"] == "ok") & rows["source"].isin(stacked)].sort_values(
        "sharpness", ascending=False, kind="stable"
    )
    rows.loc[planes.index[named.loc[planes.index, "field"].duplicated()], ["status", "reason"]] = _OTHER_PLANE
    return rows


def _passed_on(rows: pd.DataFrame) -> pd.DataFrame:
    """The files that cannot be used keep a row in every later table. Further channels and planes are no items."""
    return rows.loc[~rows["status"].isin(["ok", "other_channel", _OTHER_PLANE[0]]), ["source", "status", "reason"]]


def outline_plate(step: Step) -> Output:
    """Write each usable image's mask and overlay."""
    from screening_assets.assays.imaging.measuring import ImageJob, outline_images
    from screening_assets.study.reading import stack

    images, table = step.read(images_table(step.assay), mapped=False), masks_table(step.assay)
    usable = images[images["status"] == "ok"]
    model = model_folder(step.study, step.assay, step.settings.model) if step.plate.entry == "raw" else None
    identity, folder, channel = model and model_hash(model), step.plate.listing.folder, step.settings.channel
    jobs, stems = {}, {}
    for source, digest, mask, mask_digest in usable[["source", "content_hash", "mask_file", "mask_hash"]].to_numpy():
        key = work_key(step, source, digest, mask_digest, identity, channel)
        stem = stems[source] = f"{re.sub(r'[^A-Za-z0-9_-]+', '_', PurePosixPath(source).stem)[:80]}-{key[:12]}"
        files = (None if mask == source else folder / source, folder / mask if mask else None)
        jobs[source] = (
            key,
            ImageJob(source, *files, channel, False, step.folder / f"{stem}.png", step.folder / f"{stem}.jpg"),
        )
    there = {path.name for path in step.folder.glob("*")}

    def intact(rows: pa.Table) -> pa.Table:
        pairs = zip(rows["source"].to_pylist(), rows["status"].to_pylist(), strict=True)
        kept = [status != "ok" or {f"{stems[source]}.png", f"{stems[source]}.jpg"} <= there for source, status in pairs]
        return rows.filter(pa.array(kept, pa.bool_()))

    device, batch_size = step.segmentation
    work = partial(outline_images, assay=step.assay, model=model, device=device, batch_size=batch_size)
    rows = per_file(step, table, jobs, work, chunk=batch_size, intact=intact)
    good = rows["status"] == "ok"
    stored = step.folder.relative_to(step.study.store.root).as_posix() + "/" + rows["source"].map(stems).astype(str)
    rows["mask"], rows["overlay"] = (stored + ".png").where(good, None), (stored + ".jpg").where(good, None)
    rows["model"] = (step.settings.model or BUNDLED) if model else "supplied"
    rows["pixel_size_um"] = rows["source"].map(usable.set_index("source")["pixel_size_um"])
    overlays = [step.study.store.root / path for path in rows.loc[good, "overlay"]]
    return Output(
        {table: stack([rows, _passed_on(images)]).sort_values("source")},
        {} if model else {"supplied": "The plate came with its own masks."},
        picture=lambda: _contact_sheet(overlays),
        files=[Path(path).name for path in (*rows.loc[good, "mask"], *overlays)],
        run_notes={"device": ", ".join(sorted(set(rows["device"].dropna()))) or "none"},
    )


def _contact_sheet(overlays: Sequence[Path]) -> bytes | None:
    from screening_assets.report.contact_sheet import contact_sheet

    return contact_sheet(overlays) if overlays else None


def measure_plate(step: Step, keys: Sequence[str]) -> Output:
    """The features of the objects in the stored masks."""
    from screening_assets.assays.imaging.measuring import ImageJob, measure_images
    from screening_assets.morphology.blur import flag_blurred
    from screening_assets.study.reading import stack

    masks, settings = step.read(masks_table(step.assay), mapped=False), step.settings
    if step.assay == "cell":
        masks.loc[flag_blurred(masks["focus"].to_numpy()), ["status", "reason"]] = _BLURRED
    options = {key: getattr(settings, key) for key in keys}
    listed = {file.path for file in step.plate.listing.data} if step.assay == "cell" else set()
    jobs = {}
    for source, mask, recorded in masks.loc[masks["status"] == "ok", ["source", "mask", "pixel_size_um"]].to_numpy():
        size = settings.pixel_size_um or (None if pd.isna(recorded) else recorded)
        image = step.plate.listing.folder / source if source in listed else None
        job = ImageJob(source, image, channel=settings.channel, mask=step.study.store.root / mask, pixel_size_um=size)
        jobs[source] = work_key(step, mask, size, options), job
    rows = per_file(step, step.declared.items, jobs, partial(measure_images, assay=step.assay, **options), chunk=16)
    return Output({step.declared.items: stack([rows, _passed_on(masks)]).sort_values("source", kind="stable")})
