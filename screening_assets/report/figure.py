"""A figure: a Vega-Lite specification and the numbers that it draws."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from screening_assets.report.palette import INK, RULE

Row = dict[str, Any]
Spec = dict[str, Any]

_PLAIN_TYPES = frozenset({str, int, bool, type(None)})
_TEXT = {"labelFontSize": 11, "labelColor": INK, "titleFontSize": 12, "titleFontWeight": "normal", "titleColor": INK}
STYLE: Spec = {
    "font": "Arial, Helvetica, 'Liberation Sans', sans-serif",
    "background": "white",
    "padding": 6,
    # Vega-Lite would paste titles, which hold users' text, into the expressions that describe each mark.
    "aria": False,
    "view": {"stroke": None},
    "axis": _TEXT | {"grid": False, "domainColor": INK, "tickColor": INK, "gridColor": RULE, "labelLimit": 320},
    "axisQuantitative": {"tickCount": 5},
    "legend": _TEXT | {"labelLimit": 240, "symbolOpacity": 1, "gradientThickness": 10, "symbolLimit": 40},
    "header": _TEXT | {"labelFontSize": 12, "labelFontWeight": "bold", "labelPadding": 4, "labelLimit": 260},
    "title": {"fontSize": 12, "color": INK, "subtitleFontSize": 11},
    "text": {"fontSize": 11, "color": INK},
    "mark": {"color": INK},
    "point": {"filled": True, "opacity": 1},
}


@dataclass(frozen=True)
class Figure:
    """The title and the caption are plain text. A column of `rows` that starts with `_` serves only the drawing.

    Users' text belongs in `rows`, in titles and in scales' domains, and never in a field name or an expression.
    """

    title: str
    caption: str
    spec: Spec
    rows: Sequence[Row]

    @property
    def columns(self) -> dict[str, list[Any]]:
        """The rows as columns of `rounded` values."""
        names = dict.fromkeys(itertools.chain.from_iterable(self.rows))
        return {name: rounded([row.get(name) for row in self.rows]) for name in names}

    @property
    def numbers(self) -> pd.DataFrame:
        """What is drawn, as a table."""
        frame = pd.DataFrame(list(self.rows)).dropna(axis=1, how="all")
        return frame[[name for name in frame if not name.startswith("_")]]

    @property
    def svg(self) -> str:
        """The drawing."""
        import vl_convert

        columns = self.columns
        values = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return vl_convert.vegalite_to_svg(self.spec | {"data": {"values": values}, "config": STYLE})

    @property
    def png(self) -> bytes:
        """The drawing at screen resolution, for the Dagster UI."""
        import vl_convert

        return vl_convert.svg_to_png(self.svg, scale=1.25)


def records(frame: pd.DataFrame) -> list[Row]:
    """A table's rows, with None for all that is missing."""
    values, names = frame.to_numpy(object, copy=True), frame.columns.tolist()
    values[pd.isna(values)] = None
    return [dict(zip(names, row, strict=True)) for row in values.tolist()]


def rounded(values: list[Any]) -> list[Any]:
    """Values as JSON can hold them, to five significant digits."""
    if _PLAIN_TYPES.issuperset(map(type, values)):
        return values
    return [
        (float(f"{value:.5g}") if math.isfinite(value) else None) if isinstance(value, float) else value
        for value in values
    ]
