"""Potencies, or the reason why the data give none."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from screening_assets.stats.changes import percent_levels
from screening_assets.stats.design import partner_of
from screening_assets.stats.grouping import CONDITION, floats, fold, group_rows, look_up, members, pick, total
from screening_assets.stats.layout import USUAL_RATIO
from screening_assets.stats.logistic import Curve, Levels, Means, fit_logistic, logistic
from screening_assets.stats.model import Model, fit_model

EFFECT = "effect"
FEWEST_DOSES = 4
SERIES = ["treatment", "group", "time_h", "unit"]
"""The columns that name a dose series."""

_TREND = 0.01
_PLATEAU = 0.75
_BEYOND = 10
"""An interval that reaches this many times past the tested doses counts as open."""
_CURVE = ("ec50", "ec50_low", "ec50_high", "ic50", "ic50_low", "ic50_high", "hill", "bottom", "top", "midpoint")
_NUMBERS = (*_CURVE, "bottom_percent", "top_percent", "emax_percent", "p_value", "scale")
_SIDE = ("difference", "precision", "squares", "n")
_USED = ("dose", "weight", "scale", "zero", "block", "n_experiments", *_SIDE, *(f"start_{name}" for name in _SIDE))


def fit_dose_response(contrasts: pd.DataFrame) -> pd.DataFrame:
    """Fit a four-parameter logistic curve to each treatment's replicates: `fit_curves` of the model's `dose_points`."""
    model = fit_model(contrasts)
    return fit_curves(dose_points(model), model.estimates)


def dose_points(model: Model, combinations: Mapping[str, Mapping[str, str]] | None = None) -> pd.DataFrame:
    """What the curves are fitted to: each plate's conditions that have a dose, each with the start of its curve.

    A curve starts from the comparator. That of "A + B at a fixed dose" starts from B alone, or has no start where that
    was not measured. `combinations` gives, by treatment and dose, what a combination is made of, if its name does not.
    """
    rows = model.contrasts
    level, log = percent_levels(model), (rows["transform"] == "log").to_numpy()
    offset = floats(rows, "offset")
    own, other = (1 / (USUAL_RATIO + floats(rows, f"{side}inverse_items")) for side in ("", "comparator_"))
    shared = np.where(rows["borrowed"], 0, group_rows(rows, ["plate"])[0] + 1)
    points = rows[["plate", "experiment", *CONDITION, "comparator", "readout", "weight", "measurement"]].assign(
        transform=rows["transform"],
        zero=np.where(log, offset / (level + offset), -level),
        scale=pick(model.estimates["scale"], model.estimate_of),
        n_experiments=pick(model.estimates["n_experiments"], model.estimate_of),
        block=group_rows(rows, ["experiment", "protocol", "comparator"], shared)[0],
        difference=rows["difference"],
        precision=own * rows["precision"],
        squares=own * rows["squares"],
        n=rows["n"],
        starts_from=None,
        start_difference=0.0,
        start_precision=other * rows["comparator_precision"],
        start_squares=np.where(rows["library"].isna(), other * rows["comparator_squares"], 0),
        start_n=np.where(rows["library"].isna(), rows["n_comparator"], 1.0),
    )
    paired = points[rows["paired"]]
    points = paired[(paired["dose"] >= 0) & ~rows["at_baseline"][rows["paired"]].astype(bool)].reset_index(drop=True)
    made_of = {fold(name): list(doses.values()) for name, doses in (combinations or {}).items()}
    for name in points["treatment"].unique():
        if partner := partner_of(name, made_of.get(fold(name), ())):
            at = np.flatnonzero(points["treatment"] == name)
            alone = paired[paired["treatment"].map(fold) == fold(partner.name)]
            if partner.dose is not None:
                alone = alone[np.isclose(alone["dose"], partner.dose, rtol=1e-5, atol=0)]
            found = look_up(points.iloc[at], alone, ["block", "group", "time_h", "readout"])
            points.loc[at, "starts_from"] = str(partner)
            for column in _SIDE:
                points.loc[at, f"start_{column}"] = pick(
                    alone[column], found if alone["dose"].nunique() < 2 else 0 * found - 1
                )
    return points


def fit_curves(points: pd.DataFrame, conditions: pd.DataFrame) -> pd.DataFrame:
    """A row per dose series of `conditions` and readout, and one for the readout `effect`.

    That is the tested readout that follows the dose most clearly, in SDs between replicates and turned so that it
    rises. A series of under four doses has only that row.
    """
    conditions = conditions[conditions["role"] != "blank"]
    keys = conditions[SERIES].iloc[group_rows(conditions, SERIES)[1]]
    series = look_up(points, keys, SERIES)
    points, series = points[series >= 0], series[series >= 0]
    one_per_dose = group_rows(points, ["dose"], series)[1]
    n_doses = total(series[one_per_dose], floats(points, "dose")[one_per_dose] > 0, len(keys)).astype(int)
    columns = {name: floats(points, name) for name in _USED}
    columns |= {name: points[name].to_numpy() for name in ("readout", "measurement", "starts_from", "transform")}
    columns["kind"] = group_rows(points, ["readout", "transform"])[0]

    rows = []
    for key, inside, count in zip(keys.to_dict("records"), members(series, len(keys)), n_doses, strict=True):
        part = {name: values[inside] for name, values in columns.items()} if count >= FEWEST_DOSES else None
        rows += [key | fit for fit in (_fit_series(part) if part else [_too_few(count)])]

    def column(name: str, kind: type) -> np.ndarray:
        return np.array([row.get(name, 0 if kind is int else None) for row in rows], kind)

    kinds = {"treatment": object, "group": object, "time_h": float, "readout": object, "unit": object}
    kinds |= dict.fromkeys(_NUMBERS, float) | {"n_doses": int, "n": int}
    kinds |= dict.fromkeys(("measurement", "fitted_readout", "starts_from", "reason"), object)
    return pd.DataFrame({name: column(name, kind) for name, kind in kinds.items()})


def _too_few(n_doses: int) -> dict[str, Any]:
    reason = (
        f"A curve needs {FEWEST_DOSES} doses with a comparator, and there {'is' if n_doses == 1 else 'are'} {n_doses}."
    )
    return {"readout": EFFECT, "n_doses": n_doses, "reason": reason}


def _fit_series(columns: dict[str, np.ndarray]) -> Iterator[dict[str, Any]]:
    rows, tested = [], []
    for kind in np.unique(columns["kind"]):
        part = {name: values[columns["kind"] == kind] for name, values in columns.items()}
        doses = np.unique(part["dose"][part["dose"] > 0])
        about = {name: part[name][0] for name in ("readout", "measurement", "starts_from")}
        about |= {"fitted_readout": about["readout"], "n_doses": len(doses), "scale": 1.0}
        if len(doses) < FEWEST_DOSES:
            rows.append(_too_few(len(doses)) | about)
            continue
        means = _means(part)
        levels = Levels.of(means)
        curve = fit_logistic(means, levels)
        about |= {"n": means.n, "emax_percent": _emax(means, levels)}
        rows.append(about | _judge(curve, means, doses))
        if part["weight"][0] > 0 and (scale := part["scale"][0]) > 0:
            shift = np.mean(part["difference"] ** 2) / scale**2
            tested.append(((-curve.p_value if curve else -1, shift), scale, curve, means, doses, about))

    if not tested:
        yield {"readout": EFFECT, "reason": "No readout could be tested at enough doses."}
    else:
        _, scale, curve, means, doses, about = max(tested, key=lambda entry: entry[0])
        if curve is not None:
            scale *= -1 if curve.top < curve.bottom else 1
            # Picking the clearest of several readouts is that many chances of a trend.
            curve = replace(curve, p_value=min(1.0, curve.p_value * len(tested)))
        row = about | _judge(curve, means, doses) | {"readout": EFFECT, "scale": scale}
        yield row | {name: row[name] / scale for name in ("bottom", "top") if name in row}
    yield from rows


def _means(part: dict[str, np.ndarray]) -> Means:
    started = np.isfinite(part["start_difference"])
    # Without a start, a plate's own baseline could not be told from the response.
    block = np.unique(np.where(started, part["block"], -1), return_inverse=True)[1]
    starts = np.flatnonzero(started)[np.unique(block[started], return_index=True)[1]]

    transform, zero = part["transform"][0], part["zero"].mean()

    def both(name: str) -> np.ndarray:
        return np.concatenate([part[name], part[f"start_{name}"][starts]])

    return Means(
        dose=np.concatenate([part["dose"], np.zeros(len(starts))]),
        response=both("difference"),
        weight=both("precision"),
        plate=np.concatenate([block, block[starts]]),
        squares=both("squares").sum(),
        n=int(both("n").sum()),
        log=transform == "log",
        zero=float(np.nan_to_num(zero) if transform == "log" else zero),
        may_be_negative=transform == "linear" or (np.isnan(zero) and transform == "share"),
        repeated=bool(part["n_experiments"].max() > 1),
    )


def _percent(level: float, means: Means) -> float:
    """A level on the curve's scale, in percent of the comparator's."""
    return 100 * (level - means.zero) / (means.log - means.zero)


def _emax(means: Means, levels: Levels) -> float:
    ends = np.array([levels.mean[0] if levels.doses[0] == 0 else 0, levels.mean[-1]])
    start, last = (_percent(level, means) for level in (np.exp(ends) if means.log else ends))
    return 100 * (last if means.may_be_negative else max(last, 0)) / start - 100 if start > 0 else np.nan


def _judge(curve: Curve | None, means: Means, doses: np.ndarray) -> dict[str, Any]:
    """The columns of one fit."""
    if curve is None:
        return {"reason": "There are too few replicates to tell a curve from noise."}
    row = {"p_value": curve.p_value}
    if curve.p_value > _TREND:
        return row | {"reason": "The response is flat: no logistic curve fits clearly better than a level line."}
    for name, level in {"bottom": curve.bottom, "top": curve.top}.items():
        score = level if not means.log else np.log(level) if level > 1e-9 else np.nan
        row |= {name: score, f"{name}_percent": _percent(level, means)}
    return row | {"hill": curve.hill, "midpoint": curve.midpoint} | _ic50(curve, doses) | _ec50(curve, doses)


def _ic50(curve: Curve, doses: np.ndarray) -> dict[str, Any]:
    """Only where the curve crosses half between the tested doses; beyond them there is a bound."""
    dose, low, high = curve.halved
    if dose > doses[-1]:
        return {"ic50_low": doses[-1]}
    if dose < doses[0]:
        return {"ic50_high": doses[0]}
    return {
        "ic50": dose,
        "ic50_low": low if low >= doses[0] / _BEYOND else np.nan,
        "ic50_high": high if high <= doses[-1] * _BEYOND else np.nan,
    }


def _ec50(curve: Curve, doses: np.ndarray) -> dict[str, Any]:
    """Only where the doses show both ends of the curve."""
    no_plateau = not curve.high <= doses[-1] * _BEYOND or logistic(doses[-1], curve.midpoint, curve.hill) < _PLATEAU
    no_foot = not curve.low >= doses[0] / _BEYOND or curve.midpoint < doses[0]
    if no_plateau and no_foot:
        return {"reason": "The response changes with dose, but the data bound the EC50 on neither side."}
    if no_plateau:
        reason = "The response reaches no plateau, so there is only a lower bound. Add higher doses."
        return {"ec50_low": min(curve.low, doses[-1]), "reason": reason}
    if no_foot:
        reason = "The lowest dose may already give half the effect, so there is only an upper bound. Add lower doses."
        return {"ec50_high": max(curve.high, doses[0]), "reason": reason}
    return {"ec50": curve.midpoint, "ec50_low": curve.low, "ec50_high": curve.high, "reason": None}
