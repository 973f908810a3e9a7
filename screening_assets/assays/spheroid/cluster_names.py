"""Names that say what a cluster's spheroids look like."""

import pandas as pd

ClusterNames = dict[tuple[int, int], str]

_ROUND, _NEARLY_ROUND = 0.9, 0.8
"""Circularities."""
_CONVEX, _DENTED = 0.93, 0.85
"""Solidities."""
_LONG = 1.5
"""An aspect ratio."""
_DIFFERENCES = (
    ("area", 1.5, "small", "large"),
    ("aspect_ratio", 1.15, "shorter", "longer"),
    ("circularity", 1, "rougher", "smoother"),
)
"""Clusters that would have one name are told apart by the first of these columns that differs by its ratio."""


def cluster_names(clusters: pd.DataFrame, members: pd.DataFrame | None = None) -> ClusterNames:
    """Such as `2: round, in pieces`, by level and cluster. `members` may add `aspect_ratio` and `area`."""
    looks = clusters.set_index(["level", "cluster"])
    if members is not None:
        looks = looks.join(members.groupby(["level", "cluster"])[["aspect_ratio", "area"]].median())
    looks = looks.reindex(columns=["circularity", "solidity", "n_colonies", "aspect_ratio", "area"]).astype(float)
    words = pd.Series([_shape(row) for _, row in looks.iterrows()], looks.index, object)
    for _, alike in looks.groupby([looks.index.get_level_values("level"), words.to_numpy()]):
        for column, ratio, least, most in _DIFFERENCES:
            if alike[column].max() > ratio * alike[column].min():
                words[alike[column].idxmin()] += f", {least}"
                words[alike[column].idxmax()] += f", {most}"
                break
    return {
        (int(level), int(cluster)): f"{'N' * int(level > 1)}{int(cluster)}: {text}".rstrip(":, ").replace(": , ", ": ")
        for (level, cluster), text in words.items()
    }


def _shape(look: pd.Series) -> str:
    outline = "ragged" if look["solidity"] < _DENTED else "bumpy" if look["solidity"] < _CONVEX else ""
    if look["aspect_ratio"] >= _LONG:
        words = ["elongated", outline]
    elif outline:
        words = [outline]
    elif look["circularity"] >= _NEARLY_ROUND:
        words = ["round" if look["circularity"] >= _ROUND else "nearly round"]
    else:
        words = ["irregular" if look["circularity"] < _NEARLY_ROUND else ""]
    return ", ".join(filter(None, [*words, "in pieces" * bool(look["n_colonies"] >= 2)]))


def level_title(title: str, level: int) -> str:
    """A figure's title at one of the two levels."""
    return f"{title}: {'all' if level == 1 else 'non-circular'} spheroids"
