"""Plates as they lie on the bench: heat maps, and the wells of one treatment."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from screening_assets.ingest.wells import ROW_LETTERS, well_position
from screening_assets.report import charts
from screening_assets.report.figure import Figure, Row, Spec
from screening_assets.report.labels import dose_label, one_line
from screening_assets.report.palette import CONTROL, INK, OTHER, dose_colours
from screening_assets.stats.positions import plate_format, well_positions

Shape = tuple[int, int]

_ROLES = {"control": "circle", "positive": "cross"}
_CLIPPED_FROM_WELLS = 200
_CLIPPING = [
    {"joinaggregate": [{"op": quartile, "field": "value", "as": f"_{quartile}"} for quartile in ("q1", "q3")]},
    {"calculate": "3 * (datum._q3 - datum._q1) || MAX_VALUE", "as": "_reach"},
    {
        "calculate": "isValid(datum.value) ? "
        "clamp(datum.value, datum._q1 - datum._reach, datum._q3 + datum._reach) : null",
        "as": "_shade",
    },
]
"""Tukey's outer fences, so that a few strong hits do not hide the patterns among the other wells."""


def shape_of(wells: Sequence[str]) -> Shape:
    """The rows and columns of the smallest standard plate that has these wells."""
    return plate_format(*well_positions(np.asarray(wells)))


@cache
def _place(well: str) -> dict[str, object]:
    row, column = well_position(well)
    return {"well": well, "_row": ROW_LETTERS[row - 1], "_column": column}


def _axes(shape: Shape, pitch: float, **look: Any) -> Spec:
    rows, columns = ROW_LETTERS[: shape[0]], list(range(1, shape[1] + 1))
    every, look = int(-(-14 // pitch)), {"labelFontSize": 10, "labelPadding": 3} | look
    return {
        "x": charts.names("_column", columns, orient="top", labelAngle=0, values=columns[::every], **look),
        "y": charts.names("_row", rows, values=rows[::every], **look),
    }


def heat_map(wells: Sequence[Row], values: Sequence[float], shape: Shape, title: str) -> Figure:
    """A value for each of `wells`, which have a `well`, a `condition` and a `role`."""
    rows = [
        _place(well["well"]) | {"condition": well["condition"], "role": well["role"], "value": value}
        for well, value in zip(wells, values, strict=True)
    ]
    pitch = min(40, 576 // shape[1])
    place = _axes(shape, pitch)
    clipped = len(rows) >= _CLIPPED_FROM_WELLS
    colour = charts.quantity("_shade" if clipped else "value", scheme="viridis", nice=False)
    colour["legend"] = {"format": ",.4~r", "gradientLength": 130}
    mark = {"type": "point", "size": pitch**2 / 8, "color": "white", "stroke": INK, "strokeWidth": 0.6}
    marked = {role: look for role, look in _ROLES.items() if any(well["role"] == role for well in wells)}
    roles = charts.layer(mark, shape=charts.legend("role", marked), **place)
    spec = charts.plot(
        charts.layer({"type": "rect", "color": "#e4e6e9", "stroke": "white"}, **place),
        charts.layer({"type": "rect", "stroke": "white"}, color=colour, **place),
        *[roles | {"transform": [{"filter": {"field": "role", "oneOf": list(marked)}}]}] * bool(marked),
        width=pitch * shape[1],
        height=pitch * shape[0],
    )
    spec |= {
        "params": [{"name": "measurement", "value": title}],
        "title": {"text": {"expr": "measurement"}, "anchor": "start", "frame": "group"},
        "transform": _CLIPPING if clipped else [],
        "view": {"stroke": OTHER},
    }
    caption = "Grey wells have no value." + " Wells far from all the rest get the colour of the scale's end." * clipped
    return Figure("Heat map", caption, spec, rows)


def wells_of(treated: Sequence[Row], controls: Sequence[Row], shapes: dict[str, Shape]) -> Figure:
    """Where a treatment's wells and its controls lie. Rows have a `plate`, a `well`, a `dose` and a `unit`."""
    ordered = sorted(treated, key=lambda row: (row["unit"] or "", row["dose"] or 0))
    reference = "Control" if all(row["role"] == "control" for row in controls) else "Comparator"
    named = [(row, reference) for row in controls]
    named += [(row, dose_label(row["dose"], row["unit"]) if row["dose"] else "Treated") for row in ordered]
    rows = [{"plate": one_line(row["plate"], width=200), "dose": dose} | _place(row["well"]) for row, dose in named]
    doses = charts.distinct(rows[len(controls) :], "dose")
    colours = ({reference: CONTROL} if controls else {}) | dict(zip(doses, dose_colours(len(doses)), strict=True))
    shape = max(shapes[row["plate"]] for row in treated)
    pitch = min(18, 240 // shape[1])
    outlines = dict.fromkeys(colours, "circle") | ({reference: "square"} if controls else {})
    wells = charts.layer(
        {"type": "point", "size": max(0.7 * pitch**2, 30)},
        color=charts.legend("dose", colours),
        shape=charts.legend("dose", outlines),
        **_axes(shape, pitch, grid=True),
    )
    inner = charts.plot(wells, width=pitch * shape[1], height=pitch * shape[0]) | {"view": {"stroke": CONTROL}}
    spec = charts.panels(inner, "plate", sorted(charts.distinct(rows, "plate")), columns=4)
    return Figure("Its wells", "The treatment's wells, and those that they are compared with.", spec, rows)
