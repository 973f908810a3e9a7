"""The [spheroid] table of study.toml."""

from typing import Literal

from pydantic import Field, PositiveInt

from screening_assets.study.settings.base import ImageSettings, Names


class SpheroidSettings(ImageSettings):
    """How spheroids are measured and clustered."""

    INPUT_KEYS = ImageSettings.INPUT_KEYS | {"objects", "min_area_px"}

    objects: Literal["largest", "each"] = Field("largest", description="A row per image, or per separate organoid.")
    min_area_px: float | None = Field(
        None, gt=0, description="Smaller specks and pinholes are ignored. Default: relative to the object's size."
    )
    reference_plates: Names | None = Field(
        None, description="The plates that the clusters are fitted on. Default: all."
    )
    noncircular_clusters: tuple[PositiveInt, ...] | None = Field(
        None, description="The clusters that are split again at level 2. Default: by circularity and solidity."
    )
    resolution: float | None = Field(
        None, gt=0, description="A fixed Leiden resolution; 1 is the published rule. Default: searched, from 1 to 0.01."
    )
    repeats: int = Field(100, ge=1, le=10_000, description="How many random splits into halves judge the clusters.")
    umap: Literal["builtin", "umap-learn"] = Field(
        "builtin", description="What draws the UMAP. umap-learn first compiles for about a minute."
    )
