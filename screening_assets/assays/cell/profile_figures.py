"""Figures of the population data (pDs): their principal components, clustering, stability and tests."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import dendrogram

from screening_assets.focus.pds import families, value_columns
from screening_assets.focus.profiles import link
from screening_assets.report import charts
from screening_assets.report.figure import Figure, Row, Spec, records
from screening_assets.report.figures.conditions import choose
from screening_assets.report.palette import CONTROL, OTHER, RULE, SHAPES, Palette

Label = Callable[[str], str]

_KINDS = {"raw": "Raw pDs", "bootstrap": "Bootstrap pDs", "focused": "Focused pDs"}
_MOST_VALUES = 28
_MOST_DRAWS = 120
_MOST_UNNAMED = 1500
_SIGNIFICANT = 0.05


def _value_name(value: str, label: Label) -> str:
    summary, _, parameter = value.partition("_")
    return f"{label(parameter)}, {'mean' if summary == 'mean' else 'SD'}"


def _size(profiles: pd.DataFrame) -> np.ndarray:
    return np.linalg.norm(profiles[value_columns(profiles)].fillna(0).to_numpy(float), axis=1)


def _most_varied(values: pd.DataFrame) -> pd.DataFrame:
    values = values.astype(float).dropna(axis=1, how="all")
    return values.loc[:, values.columns.isin(values.abs().mean().nlargest(_MOST_VALUES).index)]


def principal_components(profiles: pd.DataFrame, palette: Palette) -> Figure:
    """The three kinds of pD on their first two principal components."""
    profiles = profiles.assign(kind=pd.Series(families(profiles), profiles.index).map(_KINDS))
    sizes, coloured = _size(profiles), profiles["treatment"].map(palette.__getitem__) != OTHER
    shown, note = choose(profiles, sizes + sizes.max() * coloured, most=15)
    rest = profiles.drop(shown.index)
    rows = records(rest[["kind", "pc1", "pc2"]].iloc[:: 1 + len(rest) // _MOST_UNNAMED].assign(part="other"))
    rows += records(shown[["kind", "condition", "pc1", "pc2"]].assign(part="named"))
    named = shown.drop_duplicates("place")
    colours = {row.condition: palette[row.treatment] for row in named.itertuples()}
    turns = named.groupby(np.array([*colours.values()])).cumcount()
    shapes = {name: SHAPES[turn % len(SHAPES)] for name, turn in zip(colours, turns, strict=True)}
    marks = {"color": charts.legend("condition", colours), "shape": charts.legend("condition", shapes)}
    plots = []
    for kind in (kind for kind in _KINDS.values() if (profiles["kind"] == kind).any()):
        shares = profiles.loc[profiles["kind"] == kind, ["pc1_share", "pc2_share"]].astype(float).max().fillna(0)
        place = {"x": charts.quantity("pc1", f"PC1 ({shares.iloc[0]:.0%})")}
        place["y"] = charts.quantity("pc2", f"PC2 ({shares.iloc[1]:.0%})")
        others = charts.layer({"type": "point", "size": 8, "color": RULE}, part="other", **place)
        points = charts.layer({"type": "point", "size": 26, "opacity": 0.8}, part="named", **place, **marks)
        only = {"title": kind, "transform": [{"filter": {"field": "kind", "equal": kind}}]}
        plots.append(charts.plot(others, points, width=215, height=215) | only)
    caption = (
        "A point is a well (raw) or a draw of 100 cells, less its comparator's mean. Among the focused pDs, the "
        "comparators' are pseudo-focused. Draws are not replicates: their spread is no error bar."
    )
    spec = {"concat": plots, "columns": 3, "usermeta": {"panel_px": 330}}
    return Figure("Principal components of the pDs", caption + note.replace("shown", "named"), spec, rows)


def clustered_heat_map(profiles: pd.DataFrame, palette: Palette, label: Label, *, kind: str) -> Figure:
    """Drawn pDs of one kind, in the order of their tree."""
    own = profiles[families(profiles) == kind]
    shown, note = choose(own, _size(own), most=16)
    shown = shown.groupby("place").head(max(2, _MOST_DRAWS // shown["place"].nunique()))
    values = shown[value_columns(shown)].astype(float)
    tree = dendrogram(link(values.fillna(0).to_numpy()), no_plot=True)
    shown, values = shown.iloc[tree["leaves"]], _most_varied(values.iloc[tree["leaves"]])
    columns = [_value_name(value, label) for value in values]

    rows: list[Row] = []
    for place, (draw, line) in enumerate(zip(shown.itertuples(), values.to_numpy().tolist(), strict=True)):
        about = {"row": place, "_end": place + 1, "condition": draw.condition}
        rows.append(about | {"part": "draw", "_colour": palette[draw.treatment]})
        rows += [about | {"part": "value", "value": name, "sds": sds} for name, sds in zip(columns, line, strict=True)]
    for branch, (places, heights) in enumerate(zip(tree["icoord"], tree["dcoord"], strict=True)):
        corners = enumerate(zip(places, heights, strict=True))
        rows += [{"part": "tree", "_branch": branch, "_step": n, "_row": y / 10, "_height": x} for n, (y, x) in corners]

    y = charts.quantity("row", domain=[0, len(shown)], reverse=True, nice=False) | {"axis": None}
    band = {"y": y, "y2": {"field": "_end"}}
    branches = charts.layer(
        {"type": "line", "strokeWidth": 0.6, "color": CONTROL},
        part="tree",
        x=charts.quantity("_height", reverse=True, nice=False) | {"axis": None},
        y=y | {"field": "_row"},
        detail={"field": "_branch"},
        order={"field": "_step", "type": "quantitative"},
    )
    conditions = charts.distinct(records(shown.sort_values("place")[["condition"]]), "condition")
    x = charts.names("condition", conditions, labelAngle=-90, labelFontSize=10, grid=True)
    members = charts.layer("rect", part="draw", x=x, color=charts.OWN_COLOUR, **band)
    reach = float(np.nanpercentile(values.abs(), 98)) or 1
    colour = charts.diverging("sds", ["Difference from", "the comparator", "(SDs of its cells)"], reach, type="symlog")
    x = charts.names("value", columns, labelAngle=-90, labelFontSize=10)
    heat = charts.layer("rect", part="value", x=x, color=colour, **band)
    widths = (60, 12 * len(conditions), 12 * len(columns))
    plots = [charts.plot(each, width=w, height=360) for each, w in zip((branches, members, heat), widths, strict=True)]
    spec = {"hconcat": plots, "spacing": 6, "resolve": {"scale": {"color": "independent"}}}
    caption = "A row is one draw, and like rows are joined by Ward's clustering. The marks give each row's condition."
    return Figure(f"{_KINDS[kind]}, clustered", caption + note, spec, rows)


def _matrices(rows: list[Row], colour: Spec) -> Spec:
    squares = charts.matrix(rows, x="value", y="condition", colour=colour, cell_px=(13, 15))
    spec = charts.panels(squares, "kind", charts.distinct(rows, "kind"), columns=2)
    return spec | {"usermeta": {"panel_px": squares["width"] + 140}}


def stability_matrix(stability: pd.DataFrame, label: Label) -> Figure | None:
    """The coefficient of variation of each value, for each kind of pD."""
    shown, note = choose(stability, stability["average_cv"].where(stability["kind"] == "raw"))
    values, rows = _most_varied(shown[value_columns(shown)]), []
    for kind, title in _KINDS.items():
        typical = stability.loc[families(stability) == kind, "average_cv"].astype(float).dropna()
        own = families(shown) == kind
        heading = f"{title}: median CV {typical.median():.1%}" if len(typical) else title
        rows += [
            {"kind": heading, "condition": condition, "value": _value_name(value, label), "cv_percent": 100 * cv}
            for (condition, value), cv in values[own]
            .groupby(shown["condition"][own], sort=False)
            .mean()
            .stack()
            .items()
        ]
    if not rows:
        return None
    colour = charts.quantity("cv_percent", "CV (%)", scheme="viridis", domain=[0, 25], clamp=True)
    caption = "How much each value varies between a condition's wells (raw) or between its draws, averaged over plates."
    return Figure("Stability of the pDs", caption + note.replace("changed", "variable"), _matrices(rows, colour), rows)


def significance_matrix(significance: pd.DataFrame, label: Label) -> Figure:
    """Dunnett's p-values, with the direction of each change."""
    strength = -np.log10(significance["p_value"].clip(lower=1e-300))
    shown, note = choose(significance.assign(signed=strength * np.sign(significance["difference"])), strength)
    table = shown.pivot_table("signed", ["kind", "condition"], "value", sort=False)
    rows = [
        {
            "kind": _KINDS[kind],
            "condition": condition,
            "value": _value_name(value, label),
            "direction": "higher" if signed > 0 else "lower",
            "p_value": 10 ** -abs(signed),
            "_verdict": _verdict(signed),
        }
        for (kind, condition, value), signed in _most_varied(table).stack().items()
    ]
    shades = ("#b2182b", "#f4a582", "#f3f4f6", "#92c5de", "#2166ac")
    colour = charts.legend("_verdict", dict(zip(map(_verdict, (9, 2, 0, -2, -9)), shades, strict=True)))
    caption = (
        "Dunnett's test with wells as replicates; over several plates, the geometric mean of its p-values. Focused "
        "pDs are compared with pseudo-focused ones. With no effect, one square in twenty is coloured by chance, and on "
        "a library plate also whatever sets the control wells apart from all others."
    )
    return Figure("Which values changed", caption + note, _matrices(rows, colour), rows)


def _verdict(signed: float) -> str:
    if 10 ** -abs(signed) >= _SIGNIFICANT:
        return "p ≥ 0.05"
    return f"{'Higher' if signed > 0 else 'Lower'}, p < {0.001 if abs(signed) > 3 else _SIGNIFICANT}"
