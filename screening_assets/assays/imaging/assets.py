"""From images to features, for spheroids and cells: `segmentation_model`, `images`, `masks` and `features`."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from screening_assets.assays.imaging import corrections
from screening_assets.assays.imaging.models import BUNDLED, model_folder, model_hash
from screening_assets.assays.imaging.steps import inspect_plate, measure_plate, outline_plate
from screening_assets.assays.imaging.tables import images_table, model_table
from screening_assets.assays.supplied import SUPPLIED, supplied_table
from screening_assets.errors import UsageError
from screening_assets.planning.asset import Output, Recipe, asset
from screening_assets.planning.planner import Planner
from screening_assets.planning.step import Step
from screening_assets.segmentation.model import CARD_FILE, WEIGHTS_FILE
from screening_assets.study.settings.study import READ_KEYS


def _model_identity(planner: Planner, assay: str, name: str | None) -> str:
    try:
        return model_hash(model_folder(planner.study, assay, name))
    except (UsageError, OSError) as error:
        return str(error)


def _models_named(planner: Planner, assay: str) -> list[str | None]:
    section: Any = planner.study.settings.of(assay)
    return list(dict.fromkeys([section.model, *(keys["model"] for keys in section.plates.values() if "model" in keys)]))


def imaging_recipes(assay: str, *, measuring_keys: Sequence[str] = (), masks_suffice: bool = False) -> list[Recipe]:
    """The four assets. With `masks_suffice`, an archived plate can be measured again from its stored masks."""

    def all_models(planner: Planner, key: str) -> object:
        return [(name, _model_identity(planner, assay, name)) for name in _models_named(planner, assay)]

    def what_draws(planner: Planner, key: str) -> object:
        plate = planner.plates[assay][key]
        name = planner.study.settings.of(assay).for_plate(plate.name).model  # type: ignore[attr-defined]
        model = [name, _model_identity(planner, assay, name)] if plate.entry == "raw" else None
        has_corrections = corrections.exist(planner.study, assay)
        images = planner.study.store.try_read(images_table(assay), key, ["content_hash"]) if has_corrections else None
        found = {} if images is None else corrections.find(planner.study, assay, images["content_hash"])
        return [model, {digest: correction.content_hash for digest, correction in found.items()}]

    def model_used(planner: Planner, key: str) -> dict[str, str]:
        plate = planner.plates[assay][key]
        name = planner.study.settings.of(assay).for_plate(plate.name).model  # type: ignore[attr-defined]
        if plate.entry != "raw":
            return {"model": "supplied"} if plate.entry == "masks" else {}
        return {"model" if name else "bundled model": _model_identity(planner, assay, name)}

    @asset(assay, "study", settings=[], watches=all_models)
    def segmentation_model(step: Step) -> Output:
        """The network that outlines the objects: the bundled one, or one trained on the lab's own images."""
        folders = {name: model_folder(step.study, assay, name) for name in _models_named(step.planner, assay)}
        rows = [
            {
                "model": name or BUNDLED,
                "content_hash": model_hash(folder),
                "size_bytes": (folder / WEIGHTS_FILE).stat().st_size,
                "card": (folder / CARD_FILE).read_text(encoding="utf-8"),
            }
            for name, folder in folders.items()
        ]
        return Output({model_table(assay): pd.DataFrame(rows)}, {"models": [row["model"] for row in rows]})

    @asset(assay, "plate", settings=["pattern", "channel", "folders"], files=["listed"])
    def images(step: Step) -> Output:
        """Every image of the plate, with its size, its pixel size, and a hash that shows if it changes."""
        return (
            Output({}, SUPPLIED) if step.plate.entry == "table" else Output({images_table(assay): inspect_plate(step)})
        )

    @asset(
        assay,
        "plate",
        reads=["images"],
        shown_after=["segmentation_model"],
        settings=["channel"],
        files=["listed"],
        watches=what_draws,
        method=model_used,
        segments=True,
        version=2,
    )
    def masks(step: Step) -> Output:
        """The outline of every object in every image, and a numbered overlay to check it by."""
        return Output({}, SUPPLIED) if step.plate.entry == "table" else outline_plate(step)

    @asset(
        assay,
        "plate",
        reads=["masks"],
        settings=[*READ_KEYS, "pixel_size_um", *measuring_keys],
        files=["listed"],
        version=2,
        offline=lambda plate: masks_suffice and plate.entry != "table",
    )
    def features(step: Step) -> Output:
        """The size and shape of each outlined object and, for cells, its brightness and texture."""
        return (
            supplied_table(step, step.declared.items)
            if step.plate.entry == "table"
            else measure_plate(step, measuring_keys, masks_suffice=masks_suffice)
        )

    return [segmentation_model, images, masks, features]
