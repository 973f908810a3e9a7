"""PCA, hierarchical clustering and stability of pDs (Imai et al. 2022, step 5)."""

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.special import stdtr

from screening_assets.focus.cells import SAMPLE
from screening_assets.focus.pds import families, value_columns
from screening_assets.stats.grouping import group_rows, ratio
from screening_assets.stats.variance import satterthwaite

_MOST_LINKED = 2000
_MOST_CLUSTERS = 12
_COMPARISONS_OF_KINDS = 3


def map_profiles(relative: pd.DataFrame) -> pd.DataFrame:
    """Place the raw, the bootstrap and the drawn focused pDs of `relative_pds`, each kind on its own.

    Adds `pc1`, `pc2`, their shares of the variance, and `cluster`. A value that a plate lacks counts as unchanged.
    """
    shown = relative.loc[relative["draw"].notna() | (relative["kind"] == "raw")].reset_index(drop=True)
    family, values = families(shown), shown[value_columns(shown)].fillna(0).to_numpy(float)
    placed = np.full((len(shown), 5), np.nan)
    for kind in np.unique(family):
        rows = np.flatnonzero(family == kind)
        if len(rows) > 2:
            placed[rows] = np.column_stack([*_principal_components(values[rows]), _clusters(values[rows])])
    return shown.assign(**dict(zip(("pc1", "pc2", "pc1_share", "pc2_share", "cluster"), placed.T, strict=True)))


def _principal_components(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centred = np.pad(values - values.mean(axis=0), ((0, 0), (0, max(2 - values.shape[1], 0))))
    variances, axes = np.linalg.eigh(centred.T @ centred)
    axes = axes[:, :-3:-1]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])
    return centred @ axes, np.tile(ratio(variances[:-3:-1], variances.sum()), (len(values), 1))


def link(values: np.ndarray) -> np.ndarray:
    """The tree of some relative pDs, as `scipy.cluster.hierarchy` describes one."""
    return linkage(values, "ward")


def _clusters(values: np.ndarray) -> np.ndarray:
    """Cut the tree where its height grows by the largest factor. Clusters are numbered from the least changed.

    A tree takes quadratic memory, so in a large study it links a sample, and the rest join the nearest cluster.
    """
    by_size = np.argsort(np.linalg.norm(values, axis=1), kind="stable")
    linked = by_size[np.linspace(0, len(values) - 1, min(len(values), _MOST_LINKED)).round().astype(int)]
    tree = link(values[linked])
    heights = tree[: -_MOST_CLUSTERS - 1 : -1, 2]
    found = fcluster(tree, 2 + np.argmax(np.nan_to_num(ratio(heights[:-1], heights[1:]))), "maxclust") - 1
    centres = np.array([values[linked[found == cluster]].mean(axis=0) for cluster in range(found.max() + 1)])
    sizes = (centres**2).sum(axis=1)
    clusters = (sizes - 2 * values @ centres.T).argmin(axis=1)
    clusters[linked] = found
    return np.argsort(np.argsort(sizes))[clusters] + 1


def measure_stability(pds: pd.DataFrame) -> pd.DataFrame:
    """Each value's coefficient of variation among a condition's pDs of one kind, and their `average_cv`.

    `p_value` is Welch's test of a kind's CVs against the focused pDs', with Bonferroni's correction. As in the paper it
    treats a pD's values as independent, so it describes the method and is no evidence about a drug.
    """
    pds = pds.loc[pds["draw"].notna() | (pds["kind"] == "raw")]
    keys = ["plate", *SAMPLE, "kind"]
    group, first = group_rows(pds, keys)
    grouped = pds[value_columns(pds)].astype(float).groupby(group)
    size = grouped.mean().abs()
    cvs = grouped.std() / size.where(size > 0)
    table = pds[keys].iloc[first].reset_index(drop=True)

    mean, n = cvs.mean(axis=1).to_numpy(), cvs.count(axis=1).to_numpy()
    error = ratio(cvs.var(axis=1).to_numpy(), n)
    sample, is_focused = group_rows(table, keys[:-1])[0], families(table) == "focused"
    other = np.flatnonzero(is_focused)[np.searchsorted(sample[is_focused], sample)]
    df = satterthwaite(error, n - 1.0, error[other], n[other] - 1.0)
    p_value = 2 * stdtr(df, -np.abs(ratio(mean - mean[other], np.sqrt(error + error[other]))))
    p_value = np.where(is_focused, np.nan, np.minimum(_COMPARISONS_OF_KINDS * p_value, 1))
    return pd.concat([table.assign(average_cv=mean, p_value=p_value), cvs.reset_index(drop=True)], axis=1)
