"""Pictures of a self-organizing map of cells: figures 1 and 2 of Weber et al. 2023."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import patheffects, ticker
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.sparse.csgraph import connected_components

from screening_assets.mechanics.population import CellMap
from screening_assets.mechanics.population.cells import log_scale, measured
from screening_assets.mechanics.population.maps import STIFFNESS
from screening_assets.report.labels import plain, printable
from screening_assets.report.palette import MARKERS, OTHER, SEQUENTIAL, Palette, cluster_colour
from screening_assets.report.panel import DPI, Panel, to_panel

_SYMBOLS = {
    "indentation_m": "δ (µm)",
    "e_inf_pa": "E∞ (Pa)",
    "e1_pa": "E₁ (Pa)",
    "e2_pa": "E₂ (Pa)",
    "e_inst_pa": "E_inst (Pa)",
    "tau1_s": "τ₁ (s)",
    "tau2_s": "τ₂ (s)",
    "eta1_pa_s": "η₁ (Pa·s)",
    "eta2_pa_s": "η₂ (Pa·s)",
}
_EMPTY = "#dddddd"
_MOST_DOTS = 4000
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_BESIDE = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
_HALO = (patheffects.withStroke(linewidth=3, foreground="white"),)


def property_name(name: str) -> str:
    """A property's symbol, with the unit that `shown` gives it."""
    return _SYMBOLS.get(name) or printable(name, width=16)


def property_label(name: str) -> str:
    """`property_name` as a matplotlib label."""
    return plain(property_name(name))


def shown(name: str, values: Any) -> Any:
    """A property's values in the unit of its label."""
    return values * 1e6 if name == "indentation_m" else values


def u_matrix(cell_map: CellMap) -> Panel:
    """Each node's distance from its neighbours, with the clusters' borders."""
    sheet, summary = _Sheet(cell_map), cell_map.summary.iloc[0]
    figure, (axes,) = sheet.figure(6.5)
    sheet.paint(axes, cell_map.nodes["neighbour_distance"], title="Mean distance to the neighbours (SD)")
    sheet.number_clusters(axes)
    caption = (
        f"A map of {summary['n_cells']:,.0f} cells on {sheet.grid.columns} × {sheet.grid.rows} nodes. Bright nodes "
        "differ most from their neighbours. Lines border the clusters, which are numbered from the softest. "
        f"{'Opposite edges are joined. ' * sheet.grid.toroidal}Quantization error "
        f"{summary['quantization_error']:.2f} SD, topographic error {summary['topographic_error']:.2f}."
    )
    return to_panel(figure, "U-matrix", caption)


def fans(cell_map: CellMap) -> Panel:
    """Each node's codebook as a fan of one sector per property."""
    sheet, names = _Sheet(cell_map), list(cell_map.scaling["property"])
    figure, (axes,) = sheet.figure(9, key=1)
    sheet.outline(axes)
    handles = []
    for index, name in enumerate(names):
        values = log_scale(cell_map.nodes, name) if _is_logarithmic(cell_map, name) else cell_map.nodes[name].to_numpy()
        radius = 0.08 + 0.39 * (values - values.min()) / (np.ptp(values) or 1)
        angles = 2 * np.pi * np.linspace(index, index + 1, 2 + 24 // len(names)) / len(names)
        sector = np.vstack([[0, 0], np.column_stack([np.sin(angles), np.cos(angles)])])
        colour = cluster_colour(index + 1)
        axes.add_collection(PolyCollection(sheet.centres[:, None] + radius[:, None, None] * sector, fc=colour, lw=0))
        handles.append(Patch(color=colour, label=property_label(name).partition(" (")[0]))
    axes.legend(handles=handles, **_BESIDE)
    caption = (
        "What each node stands for. A sector is shortest where the property is lowest on the map and longest where it "
        "is highest, with moduli and viscosities on a log scale. The sectors run clockwise from the top."
    )
    return to_panel(figure, "Codebook fans", caption)


def counts(cell_map: CellMap, cells: pd.DataFrame) -> Panel:
    """The number of these cells on each node."""
    sheet, number = _Sheet(cell_map), cell_map.count(cells)
    figure, (axes,) = sheet.figure(6.5)
    ticks = ticker.MaxNLocator(5, integer=True)
    sheet.paint(axes, number, title="Cells", hidden=number == 0, norm=Normalize(0, max(number.max(), 1)), ticks=ticks)
    sheet.number_clusters(axes)
    return to_panel(figure, "Cells per node", f"Where {number.sum():,} cells lie on the map. Grey nodes have none.")


def treatment_map(cell_map: CellMap, cells: pd.DataFrame, palette: Palette) -> Panel:
    """A dot per cell on its node, coloured by treatment."""
    sheet, placed = _Sheet(cell_map), cells[measured(cells) & cells["node"].notna().to_numpy()]
    dots = placed.sample(min(len(placed), _MOST_DOTS), random_state=0)
    on_node = dots.groupby("node")["node"]
    turn, of = on_node.cumcount().to_numpy(), on_node.transform("size").to_numpy()
    spiral = 0.42 * np.sqrt(turn / np.maximum(of - 1, 3)) * np.exp(1j * _GOLDEN_ANGLE * turn)
    xy = sheet.centres[dots["node"].to_numpy(int) - 1] + np.column_stack([spiral.real, spiral.imag])

    figure, (axes,) = sheet.figure(8.5, key=1.9)
    sheet.outline(axes)
    named = dots["treatment"].map(palette.named).to_numpy(bool)
    if not named.all():
        axes.scatter(*xy[~named].T, s=12, lw=0, color=OTHER, label="others")
    for index, name in enumerate(sorted(set(dots["treatment"][named]))):
        label = plain(name, width=20)
        look = {"color": palette[name], "marker": MARKERS[index % len(MARKERS)], "label": label}
        axes.scatter(*xy[(dots["treatment"] == name).to_numpy()].T, s=14, lw=0, **look)
    sheet.number_clusters(axes)
    axes.legend(markerscale=1.6, **_BESIDE)
    drawn = "Each cell" if len(dots) == len(placed) else f"A random {len(dots):,} of {len(placed):,} cells, each"
    caption = f"{drawn} on its nearest node. The map was trained without knowing the treatments."
    return to_panel(figure, "Treatment map", caption)


def component_planes(cell_map: CellMap) -> Panel:
    """A map per property."""
    sheet, names = _Sheet(cell_map), list(cell_map.scaling["property"])
    figure, planes = sheet.figure(2.8, count=len(names))
    for axes, name in zip(planes, names, strict=True):
        _plane(sheet, axes, cell_map, name)
    caption = (
        "Each property over the same map, with moduli and viscosities on a log scale. Properties that vary together "
        "have like patterns. Lines border the clusters, and grey nodes have no cells."
    )
    return to_panel(figure, "Component planes", caption)


def codebook(cell_map: CellMap) -> Panel:
    """A treatment's own map: where its cells lie, beside the stiffness there."""
    sheet, nodes = _Sheet(cell_map), cell_map.nodes
    figure, (left, right) = sheet.figure(3.2, count=2)
    share = 100 * nodes["n_treated"] / nodes["n_cells"].clip(lower=1)
    sheet.paint(
        left, share, title="Treated cells (%)", hidden=nodes["n_cells"] == 0, norm=Normalize(0, 100), cmap="cividis"
    )
    names = list(cell_map.scaling["property"])
    _plane(sheet, right, cell_map, next((name for name in STIFFNESS if name in names), names[0]))
    return to_panel(figure, "Codebook", "The treatment's cells and their controls. Grey nodes have no cells.")


def _is_logarithmic(cell_map: CellMap, name: str) -> bool:
    return name in _SYMBOLS and "_pa" in name and bool((cell_map.nodes[name] > 0).all())


def _plane(sheet: "_Sheet", axes: Axes, cell_map: CellMap, name: str) -> None:
    values, empty = shown(name, cell_map.nodes[name]), cell_map.nodes["n_cells"] == 0
    if _is_logarithmic(cell_map, name):
        ticks = [float(f"{tick:.2g}") for tick in np.geomspace(values[~empty].min(), values[~empty].max(), 9)[1::2]]
        sheet.paint(axes, values, title=property_label(name), hidden=empty, norm=LogNorm(), ticks=ticks)
    else:
        sheet.paint(axes, values, title=property_label(name), hidden=empty, ticks=ticker.MaxNLocator(4))


class _Sheet:
    """A map's tiles and cluster borders, turned so that its longer side lies across the page."""

    def __init__(self, cell_map: CellMap) -> None:
        self.grid = grid = cell_map.grid
        period = np.array([grid.columns, grid.rows * grid.row_pitch])
        order = [1, 0] if period[1] > period[0] else [0, 1]
        sides = 6 if grid.hexagonal else 4
        angles = (2 * np.arange(sides) + 1) * np.pi / sides
        corners = np.column_stack([np.cos(angles), np.sin(angles)]) / (2 * math.cos(math.pi / sides))
        self.centres = grid.positions[:, order]
        self.tiles = self.centres[:, None] + corners[:, order]

        self.clusters = cell_map.nodes.get("cluster", pd.Series(0, cell_map.nodes.index)).to_numpy()
        node, neighbour = np.nonzero(grid.adjacent & (self.clusters[:, None] != self.clusters))
        step = grid.positions[neighbour] - grid.positions[node]
        step -= period * np.round(step / period) * grid.toroidal
        half_edge = step[:, ::-1] * [-1, 1] * math.tan(math.pi / sides) / 2
        middle = grid.positions[node] + step / 2
        self.borders = np.stack([middle - half_edge, middle + half_edge], axis=1)[..., order]

    def figure(self, width: float, *, count: int = 1, key: float = 0.8) -> tuple[Figure, list[Axes]]:
        """Room for `count` maps, three abreast, each at most `width` inches wide with `key` inches to its right.

        They are placed by hand, because matplotlib's layout engines take as long as the drawing.
        """
        extent = np.ptp(self.tiles.reshape(-1, 2), axis=0)
        size = extent * min(width / extent[0], 0.6 * width / extent[1])
        slot, columns = np.maximum(size + np.array([key, 0.4]), [0, width / 3]), min(count, 3)
        page = slot * [columns, math.ceil(count / columns)]
        figure = Figure(figsize=tuple(page), dpi=DPI)
        corners = [[0.05 + slot[0] * (k % columns), page[1] - slot[1] * (k // columns + 0.5)] for k in range(count)]
        lift = np.array([0, -0.12 - size[1] / 2])
        return figure, [figure.add_axes((*(corner + lift) / page, *size / page)) for corner in corners]

    def outline(self, axes: Axes) -> None:
        """Draw empty tiles."""
        self._add(axes, PolyCollection(self.tiles, facecolor="white", edgecolor=_EMPTY, linewidth=0.6))

    def paint(
        self, axes: Axes, values: Any, *, hidden: Any = False, title: str, ticks: Any = None, **colouring: Any
    ) -> None:
        """Colour the tiles, and add a colour bar."""
        colouring.setdefault("cmap", SEQUENTIAL)
        tiles = PolyCollection(self.tiles, array=np.ma.array(values, mask=hidden), edgecolor="face", **colouring)
        tiles.set_cmap(tiles.get_cmap().with_extremes(bad=_EMPTY))
        self._add(axes, tiles)
        bar = axes.inset_axes((1.02, 0.05, 0.03, 0.9))
        axes.figure.colorbar(tiles, cax=bar, ticks=ticks, format="{x:g}").minorticks_off()
        axes.set_title(title, y=1)

    def number_clusters(self, axes: Axes) -> None:
        """Write the cluster's number in the middle of each patch: a torus may be cut open through a cluster."""
        apart = np.linalg.norm(self.centres[:, None] - self.centres, axis=2)
        _, patches = connected_components((apart < 1.01) & (self.clusters[:, None] == self.clusters))
        sizes = np.bincount(patches)
        for patch, size in enumerate(sizes):
            inside = patches == patch
            middle = (np.exp(-(apart**2) / 4) @ inside * inside).argmax()
            if size >= min(4, sizes[patches[self.clusters == self.clusters[middle]]].max()):
                look = {"ha": "center", "va": "center", "size": 13, "weight": "bold", "path_effects": _HALO}
                axes.text(*self.centres[middle], f"{self.clusters[middle]:.0f}", **look)

    def _add(self, axes: Axes, tiles: PolyCollection) -> None:
        axes.add_collection(tiles)
        axes.add_collection(LineCollection(self.borders, color="black", linewidth=1.3, capstyle="round"))
        axes.margins(0.01)
        axes.autoscale_view()
        axes.set_aspect("equal", anchor="W")
        axes.set_axis_off()
