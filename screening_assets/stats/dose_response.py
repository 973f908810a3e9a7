"""EC50s, or the reason why the data give none."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from screening_assets.stats.grouping import floats, group_rows, members, total
from screening_assets.stats.logistic import Curve, Means, fit_logistic, logistic

EFFECT = "effect"
FEWEST_DOSES = 4
SERIES = ["treatment", "group", "time_h", "unit"]
"""The columns that name a dose series."""

_TREND = 0.01
_PLATEAU = 0.75
_BEYOND = 10
"""An interval that reaches this many times past the tested doses counts as open."""
_NUMBERS = ("ec50", "ec50_low", "ec50_high", "hill", "bottom", "top", "midpoint", "p_value")
_USED = ("dose", "weight", "n", "n_comparator", "difference", "scale", "precision", "squares")


def fit_dose_response(contrasts: pd.DataFrame) -> pd.DataFrame:
    """Fit a four-parameter logistic curve to each treatment's replicates, with their comparators as dose 0.

    Returns a row per dose series and readout, and one for the readout `effect`: the tested readout that follows
    the dose most clearly, in SDs between replicates and turned so that it rises. A series of under four doses has only
    that row.
    """
    series, first = group_rows(contrasts, SERIES)
    treated = contrasts["role"].to_numpy() != "blank"
    dose = floats(contrasts, "dose")
    usable = treated & np.isfinite(floats(contrasts, "difference")) & (dose >= 0)
    one_per_dose = group_rows(contrasts, ["dose"], series, usable.astype(int))[1]
    n_doses = total(series[one_per_dose], (usable & (dose > 0))[one_per_dose], len(first)).astype(int)

    rows = []
    keys = {name: contrasts[name].to_numpy()[first] for name in SERIES}
    for index, inside in enumerate(members(series, len(first))):
        if treated[inside].any():
            enough = n_doses[index] >= FEWEST_DOSES
            fits = _fit_series(contrasts.iloc[inside[usable[inside]]]) if enough else [_too_few(n_doses[index])]
            rows += [{name: values[index] for name, values in keys.items()} | fit for fit in fits]

    def column(name: str, kind: type) -> np.ndarray:
        return np.array([row.get(name, 0 if kind is int else None) for row in rows], kind)

    kinds = {"treatment": object, "group": object, "time_h": float, "readout": object, "unit": object}
    kinds |= dict.fromkeys((*_NUMBERS, "scale"), float) | {
        "fitted_readout": object,
        "n_doses": int,
        "n": int,
        "reason": object,
    }
    return pd.DataFrame({name: column(name, kind) for name, kind in kinds.items()})


def _too_few(n_doses: int) -> dict[str, Any]:
    reason = (
        f"A curve needs {FEWEST_DOSES} doses with a comparator, and there {'is' if n_doses == 1 else 'are'} {n_doses}."
    )
    return {"readout": EFFECT, "n_doses": n_doses, "reason": reason}


def _fit_series(contrasts: pd.DataFrame) -> Iterator[dict[str, Any]]:
    columns = {name: floats(contrasts, name) for name in (*_USED, "comparator_precision", "comparator_squares")}
    columns["baseline"] = group_rows(contrasts, ["plate", "comparator"])[0]
    readout, first = group_rows(contrasts, ["readout"])
    rows, tested = [], []
    for name, inside in zip(contrasts["readout"].to_numpy()[first], members(readout, len(first)), strict=True):
        part = {key: values[inside] for key, values in columns.items()}
        doses = np.unique(part["dose"][part["dose"] > 0])
        about = {"readout": name, "fitted_readout": name, "n_doses": len(doses), "scale": 1.0}
        if len(doses) < FEWEST_DOSES:
            rows.append(_too_few(len(doses)) | about)
            continue
        means = _means(part)
        curve = fit_logistic(means)
        rows.append(about | {"n": means.n} | _judge(curve, doses))
        if part["weight"][0] > 0 and np.isfinite(part["scale"]).any():
            scale = np.sqrt(np.nanmean(part["scale"] ** 2))
            shift = np.mean(part["difference"] ** 2) / scale**2
            tested.append(((-curve.p_value if curve else -1, shift), scale, curve, doses, rows[-1]))

    if not tested:
        yield {"readout": EFFECT, "reason": "No readout could be tested at enough doses."}
    else:
        _, scale, curve, doses, row = max(tested, key=lambda entry: entry[0])
        if curve is not None:
            scale *= 1 if curve.top >= curve.bottom else -1
            # Picking the clearest of several readouts is that many chances of a trend.
            p_value = min(1.0, curve.p_value * len(tested))
            curve = replace(curve, bottom=curve.bottom / scale, top=curve.top / scale, p_value=p_value)
        yield row | _judge(curve, doses) | {"readout": EFFECT, "scale": scale}
    yield from rows


def _means(part: dict[str, np.ndarray]) -> Means:
    _, one_each, baseline = np.unique(part["baseline"], return_index=True, return_inverse=True)
    zeros = np.zeros(len(one_each))
    return Means(
        dose=np.concatenate([part["dose"], zeros]),
        response=np.concatenate([part["difference"], zeros]),
        weight=np.concatenate([part["precision"], part["comparator_precision"][one_each]]),
        plate=np.concatenate([baseline, baseline[one_each]]),
        squares=part["squares"].sum() + part["comparator_squares"][one_each].sum(),
        n=int(part["n"].sum() + part["n_comparator"][one_each].sum()),
    )


def _judge(curve: Curve | None, doses: np.ndarray) -> dict[str, Any]:
    """The columns of one fit: an EC50 only where the doses show both ends of the curve."""
    row: dict[str, Any] = dict.fromkeys(_NUMBERS)
    if curve is None:
        return row | {"reason": "There are too few replicates to tell a curve from noise."}
    row["p_value"] = curve.p_value
    if curve.p_value > _TREND:
        return row | {"reason": "The response is flat: no logistic curve fits clearly better than a level line."}
    row |= {"hill": curve.hill, "bottom": curve.bottom, "top": curve.top, "midpoint": curve.midpoint}
    no_plateau = not curve.high <= doses[-1] * _BEYOND or logistic(doses[-1], curve.midpoint, curve.hill) < _PLATEAU
    no_foot = not curve.low >= doses[0] / _BEYOND or curve.midpoint < doses[0]
    if no_plateau and no_foot:
        return row | {"reason": "The response changes with dose, but the data bound the EC50 on neither side."}
    if no_plateau:
        reason = "The response reaches no plateau, so there is only a lower bound. Add higher doses."
        return row | {"ec50_low": min(curve.low, doses[-1]), "reason": reason}
    if no_foot:
        reason = "The lowest dose may already give half the effect, so there is only an upper bound. Add lower doses."
        return row | {"ec50_high": max(curve.high, doses[0]), "reason": reason}
    return row | {"ec50": curve.midpoint, "ec50_low": curve.low, "ec50_high": curve.high, "reason": None}
