"""The spheroid assay's part of the report: HETEROID's clusters at both levels, and how the drugs fill them."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from screening_assets.assays.spheroid.cluster_names import ClusterNames, cluster_names, level_title
from screening_assets.assays.spheroid.proportion_figures import proportions, shapes_of
from screening_assets.heteroid.model import IDENTITY
from screening_assets.report import charts
from screening_assets.report.blocks import Block, Heading, Paragraph
from screening_assets.report.figure import Figure, records
from screening_assets.report.figures.gallery import BOX, IMAGE, box_sides, calibrated, gallery
from screening_assets.report.labels import condition_name
from screening_assets.report.palette import OTHER, Palette, dose_colours, series_colour
from screening_assets.report.results import AssayResults, Words, by_treatment

WORDS = {
    "major_axis_length": Words("length"),
    "minor_axis_length": Words("width"),
    "extent": Words("share of its box filled"),
    "actual_area": Words("area without holes"),
    "actual_equivalent_diameter": Words("diameter without holes"),
    "actual_circularity": Words("circularity without holes"),
    "n_holes": Words("holes"),
    "n_colonies": Words("pieces"),
    "total_area": Words("area of all pieces"),
    "intensity_mean": Words("brightness"),
    "intensity_deviation": Words("unevenness of brightness"),
}
TERMS = {
    "UMAP": "A map on which things that are alike lie close together. Its axes have no unit.",
    "Silhouette": "How much nearer a spheroid is to its own cluster than to the next: 1 is distinct, 0 on the border.",
    "Resolution": "The setting of the Leiden clustering that decides how finely it divides.",
    "Circularity": "4π × area / perimeter²: 1 for a disc, and less for a ragged or long outline.",
    "Solidity": "The area over that of the convex hull: 1 for an outline without dents.",
}
_PER_CLUSTER = 6


def methods(results: AssayResults) -> str:
    """How the shapes were analysed."""
    return (
        "Shapes were clustered at two levels after HETEROID (Vaidyanathan et al. 2021): Leiden communities chosen "
        f"by silhouette, and judged over {results.settings.repeats} random splits into halves."
    )


def assay_blocks(results: AssayResults) -> Iterator[Block]:
    """The paper's figures, for the clusters of all spheroids and for those of the non-circular ones."""
    clusters, members = results.table("cluster_model"), results.table("cluster_members")
    if members.empty:
        return
    spheroids, names, layout = _members(results), _names(results), results.table("embedding")
    for level, count in members.groupby("level")["cluster"].nunique().items():
        yield Heading("Kinds of shape" if level == 1 else "Finer kinds among the non-circular spheroids")
        if pictures := representatives(spheroids, results.images, names, level=level):
            yield pictures
        if count > 1:
            yield from proportions(results.table("cluster_counts"), names, results.palette, level=level)
            yield profiles(members, results.table("cluster_scaling"), names, results.label, level=level)
        if (layout["level"] == level).any():
            yield umap(layout, level=level, names=names)
            treated = layout.merge(spheroids[[*IDENTITY, "level", "treatment"]], on=[*IDENTITY, "level"])
            yield _umap_by_treatment(treated, results.palette, level=level)
        if (results.table("cluster_search")["level"] == level).any():
            yield silhouettes(results.table("cluster_search"), members, clusters, level=level, names=names)
        else:
            yield Paragraph([_reasons(clusters[clusters["level"] == level])])


def treatment_blocks(results: AssayResults) -> Iterator[tuple[str, Block]]:
    """Each treatment's kinds of shape, at its last time point."""
    shares = results.table("proportions")
    shares = shares[(shares["level"] == 1) & (shares["n"] > 0) & (shares["role"] != "control")]
    if shares["cluster"].nunique() > 1:
        names = _names(results)
        for treatment, rows in by_treatment(results.as_typed(shares)).items():
            last = max(row["time_h"] or 0 for row in rows)
            yield treatment, shapes_of([row for row in rows if (row["time_h"] or 0) == last], names)


def _members(results: AssayResults) -> pd.DataFrame:
    about = [*IDENTITY, "treatment", "dose", "unit", "time_h", "aspect_ratio", "area", *BOX]
    members = results.table("cluster_members")[[*IDENTITY, "level", "cluster", "typical_rank"]]
    return members.merge(results.table("features")[about], on=IDENTITY)


def _names(results: AssayResults) -> ClusterNames:
    return cluster_names(results.table("cluster_model"), _members(results))


def _reasons(clusters: pd.DataFrame) -> str:
    return " ".join(clusters["reason"].dropna().unique())


def _scatter(layout: pd.DataFrame, by: str, entries: list[str], colours: dict[str, str], title: str) -> Figure:
    blank = {"ticks": False, "labels": False}
    points = charts.layer(
        {"type": "point", "size": 22, "opacity": 0.85},
        x=charts.quantity("umap_1", "UMAP 1", axis=blank, nice=False, padding=8),
        y=charts.quantity("umap_2", "UMAP 2", axis=blank, nice=False, padding=8),
        **charts.colours_and_shapes(by, colours),
    )
    rows = records(layout[["plate", "source", "umap_1", "umap_2"]].assign(**{by: entries}))
    caption = f"Each of {len(layout):,} spheroids lies near those of like shape. Distances between islands mean little."
    return Figure(title, caption, charts.plot(points, width=290, height=270), rows)


def umap(layout: pd.DataFrame, *, level: int, names: ClusterNames | None = None) -> Figure:
    """The UMAP, by cluster."""
    layout = layout[layout["level"] == level]
    named = {each: names[level, each] if names else f"Cluster {each}" for each in sorted(set(layout["cluster"]))}
    colours = {name: series_colour(cluster) for cluster, name in named.items()}
    return _scatter(layout, "cluster", [*layout["cluster"].map(named)], colours, level_title("UMAP by cluster", level))


def _umap_by_treatment(layout: pd.DataFrame, palette: Palette, *, level: int) -> Figure:
    layout = layout[layout["level"] == level]
    layout = layout.iloc[np.argsort([palette[name] != OTHER for name in layout["treatment"]], kind="stable")]
    return _scatter(layout, "treatment", *palette.legend(layout["treatment"]), level_title("UMAP by treatment", level))


def silhouettes(
    search: pd.DataFrame,
    members: pd.DataFrame,
    clusters: pd.DataFrame,
    *,
    level: int,
    names: ClusterNames | None = None,
) -> Figure:
    """Silhouette and number of clusters against k, and the silhouette plot of the chosen clusters."""
    names = names or cluster_names(clusters)
    search, members, clusters = (rows[rows["level"] == level] for rows in (search, members, clusters))
    if search.empty:
        note = charts.layer({"type": "text", "align": "left", "x": 0}, text={"field": "reason"})
        return Figure("Clusters", _reasons(clusters), charts.plot(note, height=20), [{"reason": _reasons(clusters)}])
    resolutions = [f"{value:g}" for value in sorted(set(search["resolution"]))]
    rows = records(
        search.drop(columns="level").assign(part="search", resolution=search["resolution"].map("{:g}".format))
    )
    colour = charts.legend(
        "resolution", dict(zip(resolutions, dose_colours(len(resolutions)), strict=True)), "Resolution"
    )

    def against_k(y: dict[str, object]) -> dict[str, object]:
        x = charts.quantity("neighbours", "Nearest neighbours, k")
        return charts.plot(
            charts.layer({"type": "line", "point": True}, part="search", x=x, y=y, color=colour), width=200
        )

    count = charts.quantity("n_clusters", "Clusters", axis={"tickMinStep": 1, "format": "d"}, zero=True)
    plots = [against_k(charts.quantity("silhouette", "Mean silhouette")), against_k(count)]
    caption = "The curves are averages over the training halves of the random splits."
    if len(clusters) > 1:
        ranked = members.sort_values(["cluster", "silhouette"], ascending=[True, False])
        place = np.arange(len(ranked)) + 0.02 * len(ranked) * (ranked["cluster"].to_numpy() - 1)
        named = [names[level, cluster] for cluster in ranked["cluster"]]
        rows += records(ranked[["silhouette"]].assign(part="spheroid", cluster=named, _place=place))
        colours = {names[level, cluster]: series_colour(cluster) for cluster in clusters["cluster"]}
        shapes = charts.layer(
            {"type": "area", "orient": "horizontal"},
            part="spheroid",
            x=charts.quantity("silhouette", "Silhouette of each spheroid", zero=True, domainMax=1) | {"stack": None},
            y=charts.quantity("_place", reverse=True, nice=False) | {"axis": None},
            color=charts.legend("cluster", colours, "Cluster"),
        )
        plots.append(charts.plot(shapes, charts.guide("x", float(members["silhouette"].mean())), width=200))
        kept = "; ".join(f"{row.consistency:.1%} in {names[level, row.cluster]}" for row in clusters.itertuples())
        caption += f" The dashed line is the mean. On the test halves, spheroids kept their cluster: {kept}."
    spec = {
        "concat": plots,
        "columns": 3,
        "resolve": {"scale": {"color": "independent"}},
        "usermeta": {"panel_px": 330},
    }
    return Figure(level_title("Choice of clusters", level), f"{caption} {_reasons(clusters)}".strip(), spec, rows)


def representatives(spheroids: pd.DataFrame, images: pd.DataFrame, names: ClusterNames, *, level: int) -> Figure | None:
    """The spheroids nearest each cluster's centre, at one scale."""
    pictured = spheroids[spheroids["level"] == level].dropna(subset=BOX).merge(images[IMAGE], on=["plate", "source"])
    if pictured.empty:
        return None
    each = min(_PER_CLUSTER, pictured["cluster"].value_counts().min())
    chosen = pictured.sort_values(["cluster", "typical_rank"]).groupby("cluster").head(each)
    tiles = [row | {"label": names[level, row["cluster"]], "note": condition_name(row)} for row in records(chosen)]
    return gallery(
        level_title("Representative spheroids", level),
        "The spheroids nearest each cluster's centre, as outlined, and all at one scale.",
        tiles,
        window=1.15 * box_sides(chosen).max(),
        in_um=calibrated(chosen),
        columns=each,
    )


def profiles(
    members: pd.DataFrame, scaling: pd.DataFrame, names: ClusterNames, label: Callable[[str], str], *, level: int
) -> Figure:
    """What sets the clusters apart: each one's mean of every standardised feature."""
    features = scaling.loc[scaling["level"] == level, "feature"].tolist()
    means = members[members["level"] == level].groupby("cluster")[features].mean()
    rows = [
        {"cluster": names[level, cluster], "measurement": label(feature), "sds_from_mean": float(mean)}
        for (cluster, feature), mean in means.stack().items()
    ]
    colour = charts.diverging("sds_from_mean", ["SDs from", "the mean"], 2.5)
    spec = charts.matrix(rows, x="measurement", y="cluster", colour=colour, cell_px=(26, 26))
    caption = "How far each cluster's mean lies from that of all these spheroids. Sizes and counts are on a log scale."
    return Figure(level_title("What sets the clusters apart", level), caption, spec, rows)


def cluster_sizes(assigned: pd.DataFrame) -> Figure:
    """How many of a plate's spheroids are in each cluster."""
    sizes = assigned["cluster"].value_counts().sort_index()
    rows = [{"cluster": f"{each:.0f}", "spheroids": n, "_colour": series_colour(each)} for each, n in sizes.items()]
    rows.append({"cluster": "none", "spheroids": len(assigned) - int(sizes.sum()), "_colour": OTHER})
    x = charts.names("cluster", charts.distinct(rows, "cluster"), "Cluster (1 is the roundest)", labelAngle=0)
    bars = charts.layer("bar", x=x, y=charts.quantity("spheroids", "Spheroids", zero=True), color=charts.OWN_COLOUR)
    caption = "How many of the plate's spheroids are in each cluster."
    return Figure("Spheroids by cluster", caption, charts.plot(bars, height=160), rows)
