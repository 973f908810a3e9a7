"""Pictures of a self-organizing map of cells: figures 1 and 2 of Weber et al. 2023."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from screening_assets.mechanics.population import CellMap
from screening_assets.mechanics.population.cells import measured
from screening_assets.mechanics.population.maps import STIFFNESS
from screening_assets.report import charts
from screening_assets.report.figure import Figure, Row, Spec
from screening_assets.report.palette import COLOURS, Palette
from screening_assets.report.results import AssayResults

_EMPTY = "#dddddd"
_MOST_DOTS = 3000
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_AT = {"x": charts.as_given("_x"), "y": charts.as_given("_y")}


def u_matrix(cell_map: CellMap) -> Figure:
    """Each node's distance from its neighbours, with the clusters' borders."""
    layout, summary = _Layout(cell_map, 400), cell_map.summary.iloc[0]
    rows = layout.rows(distance_sd=cell_map.nodes["neighbour_distance"])
    spec = layout.plot(layout.painted("distance_sd", ["Distance to the", "neighbours (SD)"]))
    caption = (
        f"A self-organizing map of {summary['n_cells']:,.0f} cells on {layout.grid.columns} × {layout.grid.rows} "
        "nodes. Bright nodes differ most from their neighbours. Lines border the clusters, which are numbered from the "
        f"softest. {'Opposite edges are joined. ' * layout.grid.toroidal}Quantization error "
        f"{summary['quantization_error']:.2f} SD, topographic error {summary['topographic_error']:.2f}."
    )
    return Figure("U-matrix", caption, spec, rows)


def counts(cell_map: CellMap, cells: pd.DataFrame) -> Figure:
    """The number of these cells on each node."""
    layout, number = _Layout(cell_map, 400), cell_map.count(cells)
    spec = layout.plot(layout.painted("cells", "Cells", zero=True))
    caption = f"Where {number.sum():,} cells lie on the map. Grey nodes have none."
    return Figure("Cells per node", caption, spec, layout.rows(cells=np.where(number > 0, number, np.nan)))


def fans(cell_map: CellMap, results: AssayResults) -> Figure:
    """Each node's codebook as a fan of one sector per property."""
    layout, names = _Layout(cell_map, 640), list(cell_map.scaling["property"])
    rows = layout.rows()
    for index, name in enumerate(names):
        values = cell_map.nodes[name].to_numpy(float)
        scaled = np.log(values) if _is_logarithmic(cell_map, name) else values
        radii = layout.pitch * (0.08 + 0.39 * (scaled - scaled.min()) / (np.ptp(scaled) or 1))
        sector: Row = {"part": "sector", "property": results.axis_title(name)}
        sector |= {"_from": 2 * math.pi * index / len(names), "_to": 2 * math.pi * (index + 1) / len(names)}
        rows += [
            node | sector | {"value": value * results.factor(name), "_radius": radius}
            for node, value, radius in zip(layout.nodes, values.tolist(), radii.tolist(), strict=True)
        ]
    colours = {results.axis_title(name): COLOURS[index % len(COLOURS)] for index, name in enumerate(names)}
    angles = {"theta": charts.as_given("_from"), "theta2": {"field": "_to"}, "radius": charts.as_given("_radius")}
    sectors = charts.layer("arc", part="sector", color=charts.legend("property", colours), **angles, **_AT)
    caption = (
        "What each node stands for. A sector is shortest where the property is lowest on the map and longest where it "
        "is highest, with moduli and viscosities on a log scale. The sectors run clockwise from the top."
    )
    return Figure("Codebook fans", caption, layout.plot(sectors, empty="white", numbered=False), rows)


def treatment_map(cell_map: CellMap, cells: pd.DataFrame, palette: Palette) -> Figure:
    """A dot per cell on its node, coloured by treatment."""
    layout, placed = _Layout(cell_map, 640), cells[measured(cells) & cells["node"].notna().to_numpy()]
    dots = placed.sample(min(len(placed), _MOST_DOTS), random_state=0)
    on_node = dots.groupby("node")["node"]
    turn, of = on_node.cumcount().to_numpy(), on_node.transform("size").to_numpy()
    spiral = 0.38 * layout.pitch * np.sqrt(turn / np.maximum(of - 1, 3)) * np.exp(1j * _GOLDEN_ANGLE * turn)
    nodes = dots["node"].to_numpy(int)
    places = layout.centres[nodes - 1] + np.column_stack([spiral.real, spiral.imag])
    entries, colours = palette.legend(dots["treatment"])
    rows = layout.rows() + [
        {"part": "cell", "node": node, "treatment": entry, "_x": x, "_y": y}
        for node, entry, (x, y) in zip(nodes.tolist(), entries, places.tolist(), strict=True)
    ]
    look = charts.colours_and_shapes("treatment", colours)
    spec = layout.plot(charts.layer({"type": "point", "size": 42}, part="cell", **look, **_AT), empty="white")
    drawn = "Each cell" if len(dots) == len(placed) else f"A random {len(dots):,} of {len(placed):,} cells, each"
    caption = f"{drawn} on its nearest node. The map was trained without knowing the treatments."
    return Figure("Treatment map", caption, spec, rows)


def component_planes(cell_map: CellMap, results: AssayResults) -> Figure:
    """A map per property."""
    layout, names = _Layout(cell_map, 235), list(cell_map.scaling["property"])
    occupied = cell_map.nodes[names].where(cell_map.nodes["n_cells"] > 0)
    rows, plots = layout.rows(), []
    for index, name in enumerate(names):
        part, title = f"plane {index + 1}", results.axis_title(name)
        values = zip(layout.nodes, (occupied[name] * results.factor(name)).tolist(), strict=True)
        rows += [node | {"part": part, "property": title, "value": value} for node, value in values]
        tiles = layout.painted("value", None, part=part, type="log" if _is_logarithmic(cell_map, name) else "linear")
        if _is_logarithmic(cell_map, name):
            tiles["encoding"]["color"]["legend"] |= charts.log_legend(occupied[name])
        plots.append(layout.plot(tiles, numbered=False) | {"title": title})
    caption = (
        "Each property over the same map, with moduli and viscosities on a log scale. Properties that vary together "
        "have like patterns. Lines border the clusters, and grey nodes have no cells."
    )
    return Figure("Component planes", caption, _side_by_side(plots), rows)


def codebook(cell_map: CellMap) -> Figure:
    """A treatment's own map: where its cells lie, beside the stiffness there."""
    layout, nodes = _Layout(cell_map, 235), cell_map.nodes.where(cell_map.nodes["n_cells"] > 0)
    columns = {"treated_percent": 100 * nodes["n_treated"] / nodes["n_cells"]}
    layers = [layout.painted("treated_percent", "Treated (%)", domain=[0, 100], scheme="cividis")]
    if stiffness := next((name for name in STIFFNESS if name in set(cell_map.scaling["property"])), None):
        columns["stiffness_pa"] = nodes[stiffness]
        layers.append(layout.painted("stiffness_pa", "Stiffness (Pa)"))
    spec = _side_by_side([layout.plot(each, numbered=False) for each in layers])
    caption = "The treatment's cells and their controls. Grey nodes have no cells."
    return Figure("Codebook", caption, spec, layout.rows(**columns))


def _side_by_side(plots: list[Spec]) -> Spec:
    return {
        "concat": plots,
        "columns": 3,
        "resolve": {"scale": {"color": "independent"}},
        "usermeta": {"panel_px": 320},
    }


def _is_logarithmic(cell_map: CellMap, name: str) -> bool:
    return name.endswith(("_pa", "_pa_s")) and bool((cell_map.nodes[name] > 0).all())


class _Layout:
    """A map's tiles and cluster borders in pixels, turned so that its longer side lies across the page."""

    def __init__(self, cell_map: CellMap, width_px: float) -> None:
        self.grid = grid = cell_map.grid
        period = np.array([grid.columns, grid.rows * grid.row_pitch])
        order = [1, 0] if period[1] > period[0] else [0, 1]
        sides = 6 if grid.hexagonal else 4
        angles = (2 * np.arange(sides) + 1) * np.pi / sides
        self.corners = (np.column_stack([np.cos(angles), np.sin(angles)]) / (2 * math.cos(math.pi / sides)))[:, order]
        corner = grid.positions[:, order].min(axis=0) + self.corners.min(axis=0)
        extent = np.ptp(grid.positions[:, order], axis=0) + np.ptp(self.corners, axis=0)
        self.pitch = float(min(width_px / extent[0], 0.65 * width_px / extent[1]))
        self.size = (extent * self.pitch).tolist()
        self.centres = (grid.positions[:, order] - corner) * self.pitch
        self.nodes = [{"node": n, "_x": x, "_y": y} for n, (x, y) in enumerate(self.centres.tolist(), 1)]

        self.clusters = cell_map.nodes.get("cluster", pd.Series(0, cell_map.nodes.index)).to_numpy()
        node, neighbour = np.nonzero(grid.adjacent & (self.clusters[:, None] != self.clusters))
        step = grid.positions[neighbour] - grid.positions[node]
        step -= period * np.round(step / period) * grid.toroidal
        half_edge = step[:, ::-1] * [-1, 1] * math.tan(math.pi / sides) / 2
        middle = grid.positions[node] + step / 2
        self.borders = (np.stack([middle - half_edge, middle + half_edge], axis=1)[..., order] - corner) * self.pitch

    def rows(self, **columns: Sequence[float] | np.ndarray | pd.Series) -> list[Row]:
        """A row per node with these columns, and the rows that draw the borders and the clusters' numbers."""
        values = pd.DataFrame({"cluster": self.clusters} | {name: np.asarray(v, float) for name, v in columns.items()})
        rows: list[Row] = [n | v | {"part": "node"} for n, v in zip(self.nodes, values.to_dict("records"), strict=True)]
        ends = self.borders.reshape(-1, 4).tolist()
        rows += [{"part": "border"} | dict(zip(("_x", "_y", "_x2", "_y2"), each, strict=True)) for each in ends]
        return rows + [self.nodes[at] | {"part": "number", "cluster": int(self.clusters[at])} for at in self._middles()]

    def _middles(self) -> list[int]:
        """A node in the middle of each patch of a cluster: a torus may be cut open through one."""
        apart = np.linalg.norm(self.centres[:, None] - self.centres, axis=2) / self.pitch
        _, patches = connected_components((apart < 1.01) & (self.clusters[:, None] == self.clusters))
        sizes, middles = np.bincount(patches), []
        for patch, size in enumerate(sizes):
            inside = patches == patch
            middle = int((np.exp(-(apart**2) / 4) @ inside * inside).argmax())
            if self.clusters[middle] and size >= min(4, sizes[patches[self.clusters == self.clusters[middle]]].max()):
                middles.append(middle)
        return middles

    def _tile(self, **look: Any) -> Spec:
        # Vega scales a symbol's path by half the root of its size.
        path = "M" + "L".join(f"{2 * x:.4f},{2 * y:.4f}" for x, y in self.corners) + "Z"
        return {"type": "point", "shape": path, "size": (self.pitch + 0.4) ** 2} | look

    def painted(self, field: str, title: str | list[str] | None, *, part: str = "node", **scale: Any) -> Spec:
        """Tiles coloured by a column, with a colour bar."""
        look: Spec = {"scheme": "viridis", "nice": False} | scale
        colour = charts.quantity(field, **look) | {"title": title}
        colour["legend"] = {"gradientLength": min(self.size[1], 130) - 10, "format": charts.PLAIN}
        return charts.layer(self._tile(), part=part, color=colour, **_AT)

    def plot(self, content: Spec, *, empty: str = _EMPTY, numbered: bool = True) -> Spec:
        """A layer between the empty tiles and the borders."""
        ground = charts.layer(self._tile(color=empty, stroke=_EMPTY, strokeWidth=0.6), part="node", **_AT)
        line = {"type": "rule", "color": "black", "strokeWidth": 1.4, "strokeCap": "round"}
        borders = charts.layer(line, part="border", x2={"field": "_x2"}, y2={"field": "_y2"}, **_AT)
        text = {"type": "text", "fontSize": 15, "fontWeight": "bold"}
        halo = text | {"stroke": "white", "strokeWidth": 3, "strokeJoin": "round"}
        numbers = [charts.layer(mark, part="number", text={"field": "cluster"}, **_AT) for mark in (halo, text)]
        return charts.plot(ground, content, borders, *numbers * numbered, width=self.size[0], height=self.size[1])
