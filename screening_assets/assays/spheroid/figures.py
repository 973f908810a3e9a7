"""The spheroid assay's part of the report: HETEROID's clusters at both levels, and how the drugs fill them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from PIL import Image

from screening_assets.assays.spheroid.proportion_figures import cluster_name, level_title, proportion_panels
from screening_assets.heteroid.model import IDENTITY
from screening_assets.morphology import BOX
from screening_assets.report.figures.gallery import Strip, box_sides, cut_tile, draw_strips
from screening_assets.report.labels import condition_name, plain, printable
from screening_assets.report.palette import DIVERGING, INK, MARKERS, OTHER, Palette, cluster_colour
from screening_assets.report.panel import Panel, image_panel, new_figure, to_panel

_PER_CLUSTER = 5
_TILE_PX = 150


def panels(table: Callable[[str], pd.DataFrame], palette: Palette) -> Iterator[Panel]:
    """Every figure for which the study has data."""
    clusters, members = table("cluster_model"), table("cluster_members")
    if members.empty:
        return
    spheroids = table("features")[[*IDENTITY, "treatment", "dose", "unit", *BOX]]
    layout = table("embedding")
    if len(layout):
        layout = layout.merge(spheroids[[*IDENTITY, "treatment"]], how="left", on=IDENTITY)
    pictured = members[[*IDENTITY, "level", "cluster", "typical_rank"]].merge(
        spheroids.dropna(subset=list(BOX)), on=IDENTITY
    )
    if len(pictured):
        pictured = pictured.merge(
            table("masks")[["plate", "source", "width", "overlay"]].dropna(), on=["plate", "source"]
        )
    scaling, search, counts = table("cluster_scaling"), table("cluster_search"), table("cluster_counts")
    for level, count in members.groupby("level")["cluster"].nunique().items():
        if (layout["level"] == level).any():
            yield umap(layout, level=level, palette=palette)
        yield silhouettes(search, members, clusters, level=level)
        if (pictured["level"] == level).any():
            yield representatives(pictured, level=level)
        if count > 1:
            yield profiles(members, scaling, level=level)
            yield from proportion_panels(counts, palette, level=level)


def umap(layout: pd.DataFrame, *, level: int, palette: Palette | None = None) -> Panel:
    """The UMAP by cluster and, given a palette and a `treatment` column, by treatment."""
    layout = layout[layout["level"] == level]
    figure, grid = new_figure(1, 2 if palette else 1, size=(10.5 if palette else 5.5, 4), squeeze=False)

    def draw(axes: Axes, rows: pd.DataFrame, label: str, colour: str, shape: int) -> None:
        marker = MARKERS[shape % len(MARKERS)]
        axes.scatter(rows["umap_1"], rows["umap_2"], s=12, color=colour, marker=marker, label=label, alpha=0.8, lw=0)

    for cluster, rows in layout.groupby("cluster"):
        draw(grid[0, -1], rows, cluster_name(level, cluster), cluster_colour(cluster), int(cluster) - 1)
    grid[0, -1].set_title("By cluster")
    if palette:
        named = layout["treatment"].map(palette.named).astype(bool)
        if not named.all():
            draw(grid[0, 0], layout[~named], "Others" if named.any() else "No treatment named", OTHER, 0)
        for i, (treatment, rows) in enumerate(layout[named].groupby("treatment")):
            draw(grid[0, 0], rows, plain(treatment, width=18), palette[treatment], i)
        grid[0, 0].set_title("By treatment")
    for axes in grid.flat:
        axes.set(xlabel="UMAP 1", ylabel="UMAP 2", xticks=[], yticks=[])
        handles, labels = axes.get_legend_handles_labels()
        axes.legend(
            handles[:18], labels[:18], loc="upper left", bbox_to_anchor=(1, 1), markerscale=1.6, handletextpad=0
        )
    caption = (
        f"Each of the {len(layout):,} spheroids that the clusters were fitted on lies near those of like shape. "
        "The axes have no unit, and the distances between islands mean little."
    )
    return to_panel(figure, level_title("UMAP", level), caption)


def silhouettes(search: pd.DataFrame, members: pd.DataFrame, clusters: pd.DataFrame, *, level: int) -> Panel:
    """Silhouette and number of clusters against k, and the silhouette plot of the chosen clusters."""
    search, members, clusters = (rows[rows["level"] == level] for rows in (search, members, clusters))
    title, reason = level_title("Choice of clusters", level), " ".join(clusters["reason"].dropna().unique())
    if search.empty:
        figure, axes = new_figure(size=(6.4, 0.8))
        axes.text(0.5, 0.5, reason, ha="center", va="center", wrap=True)
        axes.set_axis_off()
        return to_panel(figure, title, reason)
    split = len(clusters) > 1
    figure, grid = new_figure(1, 2 + split, size=(7 + 3.5 * split, 3.6))
    grid[0].set_prop_cycle(color=[str(grey) for grey in np.linspace(0, 0.72, search["resolution"].nunique())])
    for i, (resolution, rows) in enumerate(search.groupby("resolution")):
        look = {"marker": MARKERS[i], "markersize": 4, "linewidth": 1}
        (line,) = grid[0].plot(rows["neighbours"], rows["silhouette"], **look)
        grid[1].plot(rows["neighbours"], rows["n_clusters"], color=line.get_color(), label=f"{resolution:g}", **look)
    grid[0].set(xlabel="Nearest neighbours, k", ylabel="Mean silhouette", title="Silhouette against k")
    grid[1].set(xlabel="Nearest neighbours, k", ylabel="Clusters", title="Clusters against k", ylim=(0, None))
    grid[1].yaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    grid[1].legend(title="Resolution", ncols=2)
    caption = "The curves are averages over the training halves of the random splits."
    if split:
        start, middles = 0.0, []
        for cluster, rows in members.groupby("cluster"):
            ordered = np.sort(rows["silhouette"].to_numpy(float))[::-1]
            grid[2].fill_betweenx(start + np.arange(len(rows)), ordered, color=cluster_colour(cluster), lw=0)
            middles.append(start + len(rows) / 2)
            start += len(rows) + 0.02 * len(members)
        grid[2].axvline(members["silhouette"].mean(), color=INK, linestyle="--", linewidth=0.8)
        grid[2].set_yticks(middles, [cluster_name(level, cluster) for cluster in clusters["cluster"]])
        grid[2].set(xlabel="Silhouette of each spheroid", title="Silhouette plot", ylim=(start, 0), xlim=(None, 1))
        kept = ", ".join(
            f"{row.consistency:.1%} in {cluster_name(level, row.cluster).lower()}" for row in clusters.itertuples()
        )
        caption += f" The dashed line is the mean. On the test halves, spheroids got their majority label: {kept}."
    return to_panel(figure, title, f"{caption} {reason}".strip())


def representatives(pictured: pd.DataFrame, *, level: int) -> Panel:
    """The spheroids nearest each cluster's centre, cut from their overlays at one scale."""
    chosen = pictured[pictured["level"] == level].sort_values("typical_rank").groupby("cluster").head(_PER_CLUSTER)
    chosen = chosen.assign(window=1.15 * box_sides(chosen).groupby(chosen["width"]).transform("max"))

    def tile(row: dict[str, Any]) -> tuple[Image.Image, str, str]:
        picture = cut_tile(row, window_px=row["window"], tile_px=_TILE_PX)
        return picture, printable(condition_name(row), width=26), printable(f"{row['plate']}/{row['source']}", width=26)

    strips = [
        Strip(cluster_name(level, cluster), cluster_colour(cluster), list(map(tile, rows.to_dict("records"))))
        for cluster, rows in chosen.groupby("cluster")
    ]
    caption = "The spheroids nearest each cluster's centre, as outlined. Images of one size are shown at one scale."
    return image_panel(draw_strips(strips), level_title("Representative spheroids", level), caption)


def profiles(members: pd.DataFrame, scaling: pd.DataFrame, *, level: int) -> Panel:
    """What sets the clusters apart: each one's mean of every standardised feature."""
    features = scaling.loc[scaling["level"] == level, "feature"].tolist()
    means = members[members["level"] == level].groupby("cluster")[features].mean()
    figure, axes = new_figure(size=(3.5 + 0.42 * min(len(features), 30), 1.7 + 0.35 * len(means)))
    image = axes.imshow(means.to_numpy(float), cmap=DIVERGING, vmin=-2.5, vmax=2.5, aspect="auto")
    axes.set_xticks(range(len(features)), [plain(name.replace("_", " ")) for name in features], rotation=40, ha="right")
    axes.set_yticks(range(len(means)), [cluster_name(level, cluster) for cluster in means.index])
    figure.colorbar(image, label="SD from the mean", aspect=10)
    caption = "The mean of each standardised feature. Sizes, counts and the aspect ratio are taken as logarithms."
    return to_panel(figure, level_title("What sets the clusters apart", level), caption)


def cluster_sizes(assigned: pd.DataFrame) -> Panel:
    """How many of a plate's spheroids are in each cluster."""
    sizes = assigned["cluster"].value_counts().sort_index()
    figure, axes = new_figure(size=(4.5, 2.6))
    names = [*(str(int(cluster)) for cluster in sizes.index), "none"]
    axes.bar(names, [*sizes, len(assigned) - sizes.sum()], color=[*map(cluster_colour, sizes.index), OTHER])
    axes.set(xlabel="Cluster (1 is the roundest)", ylabel="Spheroids")
    return to_panel(figure, "Spheroids by cluster", "How many of the plate's spheroids are in each cluster.")
