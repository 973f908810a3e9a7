"""Learning each positive condition against its comparator (Imai et al. 2022, step 6: models A and B).

The model is a diagonal linear discriminant on the wells' focused pDs. It has nothing to tune, and stays sound with
three wells and hundreds of values.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from screening_assets.focus.cells import describe
from screening_assets.focus.pds import families, value_columns
from screening_assets.stats import CONDITION
from screening_assets.stats.grouping import group_rows, look_up, ratio, total

_MODEL = ["model", "unit_space", "n_positive", "n_comparator", "sensitivity", "specificity", "accuracy"]
_MODEL += ["n_blind", "blind_accuracy", "reason"]
_PREDICTION = ["model", "unit_space", *CONDITION, "role", "n", "called_positive"]
_PREDICTION += ["progress", "progress_low", "progress_high"]
_PRIOR_WELLS = 4
_FEWEST_WELLS = 2


def classify(relative: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Train, cross-validate and apply a model for each positive condition in `relative_pds`.

    Returns a row per model, and a row per model and other condition with the same comparator. Cross-validation holds
    out one whole well at a time. The other positives are the blind test.
    """
    wells = relative.loc[relative["draw"].isna()]
    models, predictions = [], []
    for _, stratum in wells.groupby(wells["unit_space"].map(str.casefold)):
        focused, raw = (stratum.loc[families(stratum) == kind] for kind in ("focused", "raw"))
        positives = raw.loc[(raw["role"] == "positive") & ~raw["is_comparator"].astype(bool)]
        for positive in positives.iloc[group_rows(positives, CONDITION)[1]].to_dict("records"):
            names = {"model": describe(positive), "unit_space": positive["unit_space"]}
            model, calls = _train(_Wells(focused, positive, value_columns(wells)))
            models.append(names | model)
            if calls is not None:
                means = [name for name in value_columns(wells) if name.startswith("mean_")]
                progress = _progress(_Wells(raw, positive, means))
                predictions.append(progress.merge(calls, "left", on=CONDITION).assign(**names)[_PREDICTION])
    scored = [frame for frame in predictions if len(frame)] or [pd.DataFrame(columns=_PREDICTION)]
    return pd.DataFrame(models, columns=_MODEL), pd.concat(scored, ignore_index=True)


class _Wells:
    """The wells that have all the values which the positive's wells have."""

    def __init__(self, pds: pd.DataFrame, positive: dict[str, Any], columns: list[str]) -> None:
        comparator = pds["is_comparator"].to_numpy(bool)
        is_positive = (look_up(pds, pd.DataFrame([positive]), CONDITION) == 0) & ~comparator
        values = pds[columns].to_numpy(float)
        values = values[:, np.isfinite(values[is_positive]).all(axis=0)]
        kept = np.isfinite(values).all(axis=1)
        self.pds, self.values = pds.loc[kept], values[kept]
        self.positive, self.comparator = is_positive[kept], comparator[kept]
        self.other = ~self.positive & ~self.comparator

    def position(self) -> np.ndarray:
        return _position(self.values, self.values[self.comparator], self.values[self.positive])

    def others(self) -> tuple[np.ndarray, pd.DataFrame]:
        """The condition of each well that is in neither class, and those conditions."""
        condition, first = group_rows(self.pds.loc[self.other], CONDITION)
        return condition, self.pds.loc[self.other, [*CONDITION, "role"]].iloc[first].reset_index(drop=True)


def _position(values: np.ndarray, comparator: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Where wells lie on the discriminant: the comparator's mean is 0 and the positive's 1."""
    start, step = comparator.mean(axis=0), positive.mean(axis=0) - comparator.mean(axis=0)
    squares = len(comparator) * comparator.var(axis=0) + len(positive) * positive.var(axis=0)
    # A value's variance over a few wells can be tiny by chance, so each is drawn towards the typical one.
    typical = np.median(squares) / max(len(comparator) + len(positive) - 2, 1)
    weights = step / (squares + _PRIOR_WELLS * typical + 1e-12)
    return ratio((values - start) @ weights, step @ weights)


def _train(wells: _Wells) -> tuple[dict[str, Any], pd.DataFrame | None]:
    comparator, positive = wells.values[wells.comparator], wells.values[wells.positive]
    counts = {"n_positive": len(positive), "n_comparator": len(comparator)}
    if not (len(positive) and len(comparator) and positive.shape[1]):
        return counts | {"reason": "The positive or its comparator has no well with enough cells."}, None
    called = wells.position()[wells.other] > 0.5
    blind = called[wells.pds["role"].to_numpy()[wells.other] == "positive"]
    model: dict[str, Any] = counts | {"n_blind": len(blind), "blind_accuracy": blind.mean() if len(blind) else np.nan}
    if min(len(positive), len(comparator)) < _FEWEST_WELLS:
        model["reason"] = f"Cross-validation needs {_FEWEST_WELLS} wells of the positive and of its comparator."
    else:
        hit = [_position(well, comparator, np.delete(positive, i, 0)) > 0.5 for i, well in enumerate(positive)]
        false = [_position(well, np.delete(comparator, i, 0), positive) > 0.5 for i, well in enumerate(comparator)]
        model |= {"sensitivity": np.mean(hit), "specificity": 1 - np.mean(false), "reason": None}
        model["accuracy"] = (model["sensitivity"] + model["specificity"]) / 2
    condition, others = wells.others()
    shares = ratio(total(condition, called, len(others)), np.bincount(condition, minlength=len(others)))
    return model, others[CONDITION].assign(called_positive=shares)


def _progress(wells: _Wells) -> pd.DataFrame:
    """Progress is measured on the means of all cells, where rescuing a third of them gives a third."""
    position = wells.position()
    condition, others = wells.others()
    n = np.bincount(condition, minlength=len(others))
    progress = ratio(total(condition, position[wells.other], len(others)), n)
    squares = total(condition, (position[wells.other] - progress[condition]) ** 2, len(others))
    comparator, positive = position[wells.comparator], position[wells.positive]
    df = n.sum() - len(others) + len(comparator) - 1
    margin = np.full(len(others), np.nan)
    if df > 0:
        pooled = (squares.sum() + comparator @ comparator) / df
        # Wells with responders differ more than the plate's, by how many each happened to get.
        own = np.fmax(ratio(squares, n - 1), pooled)
        positives = max(positive.var(ddof=1), pooled) if len(positive) > 1 else pooled
        error = own / n + pooled * (1 - progress) ** 2 / len(comparator) + positives * progress**2 / len(positive)
        margin = stdtrit(np.fmin(df, ratio(n - 1, 1 - ratio(pooled, own))), 0.975) * np.sqrt(error)
    return others.assign(n=n, progress=progress, progress_low=progress - margin, progress_high=progress + margin)
