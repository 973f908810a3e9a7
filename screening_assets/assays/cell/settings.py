"""The [cell] table of study.toml."""

from pydantic import Field

from screening_assets.study.settings.base import ImageSettings


class CellSettings(ImageSettings):
    """How cells are ranked and profiled."""

    top_fraction: float = Field(0.5, gt=0, le=1, description="The most distant share of cells: the anomaly iDs.")
