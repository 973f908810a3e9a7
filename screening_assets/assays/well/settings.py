"""The [well] table of study.toml."""

from typing import Literal

from pydantic import Field

from screening_assets.study.settings.base import AssaySettings, Names


class WellSettings(AssaySettings):
    """Which numbers are analysed, and how."""

    size: str | None = Field(
        None, description="The column that growth, IC50 and synergy are about. Default: the only one, or a cell count."
    )
    report: Names | None = Field(
        None, description="The columns of a profile whose changes are quoted. Default: counts, areas and intensities."
    )
    subtract_blanks: bool = Field(True, description="Subtract the median of the wells whose role is blank.")
    growth_baseline: Literal["own", "replicated", "controls"] = Field(
        "replicated",
        description="Whose size at time 0 growth is counted from. `replicated`: the well's own where its plate has "
        "the condition twice or more, else the controls'.",
    )
