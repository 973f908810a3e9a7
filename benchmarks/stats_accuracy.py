"""Calibration and power of the hit test, coverage of EC50 intervals, and the quality checks, on simulated plates."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import t as student

from screening_assets import stats
from screening_assets.simulate.scores import Arm, controls, simulate_scores, skewed

DRUG = Arm("drug")
HALVED = np.log(0.5) / 0.15


def fitted(
    arms: Sequence[Arm], *, runs: int, seed: int = 0, plates: int = 1, repeats: int = 1, **options: Any
) -> tuple[stats.Model, pd.DataFrame]:
    """The model of `runs` independent studies of `plates` plates, each study a group, and their replicates."""
    rng = np.random.default_rng(seed)
    options = {"scores": 3, **options}
    items = simulate_scores(arms, rng=rng, plates=runs * plates, **options)
    if repeats > 1:
        items = items.assign(specimen=items.index.astype(str)).loc[items.index.repeat(repeats)]
        items["s0"] += rng.normal(0, 0.1, len(items))
    readouts = [stats.Readout(f"s{index}") for index in range(options["scores"])]
    replicates = in_groups(stats.summarise_replicates(items, readouts), plates)
    return stats.fit_model(stats.compare_plate(replicates)), replicates


def in_groups(replicates: pd.DataFrame, plates: int) -> pd.DataFrame:
    """Make each run of `plates` plates a group."""
    run = pd.factorize(replicates["plate"], sort=True)[0] // plates
    return replicates.assign(group=np.array([f"{index:05}" for index in range(run.max() + 1)], object)[run])


def p_values(model: stats.Model) -> tuple[np.ndarray, np.ndarray]:
    """In each run, the p-value of the highest dose of the treatment `drug`, and of that treatment."""
    conditions, treatments = (
        tests[tests["treatment"] == "drug"] for tests in (stats.condition_tests(model), stats.treatment_tests(model))
    )
    return conditions.drop_duplicates("group", keep="last")["p_value"].to_numpy(), treatments["p_value"].to_numpy()


def textbook_p_values(replicates: pd.DataFrame) -> np.ndarray:
    """The highest dose against the control on `s0`, by the randomised-block ANOVA of each run's plate means."""
    means = replicates[replicates["readout"] == "s0"].fillna({"dose": 0}).groupby(["group", "plate", "dose"])["score"]
    table = means.mean().to_numpy().reshape(replicates["group"].nunique(), -1, replicates["dose"].nunique() + 1)
    _, plates, conditions = table.shape
    residuals = table - table.mean(1, keepdims=True) - table.mean(2, keepdims=True) + table.mean((1, 2), keepdims=True)
    df = (plates - 1) * (conditions - 1)
    error = np.sqrt(2 / plates * (residuals**2).sum((1, 2)) / df)
    return 2 * student.sf(np.abs((table[..., -1] - table[..., 0]).mean(1)) / error, df)


def six_doses(wells: int, top: float = 0) -> list[Arm]:
    """Controls and a series whose shift is logistic in the dose, half in its middle and `top` at its end."""
    doses = np.array([0.03, 0.1, 0.3, 1, 3, 10])
    shape = 1 / (1 + (0.55 / doses) ** 2)
    shifts = zip(doses, top * shape / shape[-1], strict=True)
    return [controls(wells), *(Arm("drug", wells, shift, columns={"dose": dose}) for dose, shift in shifts)]


def others(count: int, **options: Any) -> list[Arm]:
    """Further drugs on the plate."""
    return [Arm(f"other {index}", **options) for index in range(count)]


CELLS = {"items": (10, 60), "between": 0.05, "noise": skewed}
DISHES = {"items": 25, "replicate": "dish"}
NULLS: dict[str, tuple[list[Arm], dict[str, Any]]] = {
    "3 wells against 3, one spheroid each": ([controls(), DRUG], {}),
    "the same, skewed": ([controls(), DRUG], {"noise": skewed}),
    "1 well against 12, one spheroid each, skewed": ([controls(12), Arm("drug", 1)], {"noise": skewed}),
    "1 well against 12, skewed, unequal counts": ([controls(12), Arm("drug", 1)], CELLS),
    "3 wells against 12, skewed, unequal counts": ([controls(12), DRUG], CELLS),
    "6 wells against 12, skewed, unequal counts": ([controls(12), Arm("drug", 6)], CELLS),
    "3 wells with a tenth of the controls' cells": ([controls(6), Arm("drug", items=4)], CELLS),
    "3 against 3 beside 8 inert drugs, skewed": ([controls(), DRUG, *others(8)], {"noise": skewed}),
    "beside 4 drugs whose wells vary 5 times as much": ([controls(), DRUG, *others(4, shift=9, spread=5)], {}),
    "beside 4 drugs whose wells vary a tenth as much": ([controls(), DRUG, *others(4, shift=9, spread=0.1)], {}),
    "beside 4 drugs whose wells vary half as much": ([controls(), DRUG, *others(4, shift=9, spread=0.5)], {}),
    "1 dish against 1": ([controls(1), Arm("drug", 1)], DISHES),
    "the same, skewed, each cell measured 5 times": (
        [controls(1), Arm("drug", 1)],
        {**DISHES, "noise": skewed, "repeats": 5},
    ),
    "2 dishes against 2": ([controls(2), Arm("drug", 2)], DISHES),
    "3 dishes against 3, 40% between dishes": ([controls(), DRUG], {**DISHES, "between": 0.4}),
    "1 dish against 1 on 3 plates": ([controls(1), Arm("drug", 1)], {**DISHES, "plates": 3}),
    "3 wells against 3 on 2 plates": ([controls(), DRUG], {"plates": 2}),
}
NULLS["1 dish against 1 on 8 plates, 25% between dishes"] = (
    [controls(1), Arm("drug", 1)],
    {**DISHES, "items": 15, "plates": 8, "between": 0.25},
)
for _what, _one, _three in (
    ("one dose", [controls(1), Arm("drug", 1)], [controls(), DRUG]),
    ("six doses", six_doses(1), six_doses(3)),
):
    for _share in (0, 0.25, 0.5):
        NULLS[f"{_what}, a dish each on 3 plates, {_share:.0%} between dishes"] = (
            _one,
            {**DISHES, "items": 15, "plates": 3, "between": _share},
        )
    for _plates in (2, 3):
        for _items in (1, 15):
            NULLS[f"{_what}, 3 wells of {_items} on {_plates} plates, day-to-day SD 0.3"] = (
                _three,
                {"items": _items, "plates": _plates, "day_sd": 0.3},
            )
POWER: dict[str, tuple[list[Arm], dict[str, Any]]] = {
    "0.6 SD; a dish each on 3 plates; no variance between dishes": (
        six_doses(1, 0.6),
        {**DISHES, "items": 15, "plates": 3, "between": 0, "scores": 1},
    ),
    "0.9 SD; a dish each on 6 plates; a quarter between dishes": (
        six_doses(1, 0.9),
        {**DISHES, "items": 15, "plates": 6, "between": 0.25, "scores": 1},
    ),
}
HALVING = Arm("drug", shift=HALVED)
EFFECTS: dict[str, tuple[list[Arm], dict[str, Any]]] = {
    "halved area (CV 15%), 3 wells against 3": ([controls(), HALVING], {"scores": 2}),
    "beside 4 inert drugs": ([controls(), HALVING, *others(4)], {"scores": 2}),
    "and one that varies 5 times as much": (
        [controls(), HALVING, *others(4), Arm("wild", shift=20, spread=5)],
        {"scores": 2},
    ),
    "beside 4 that vary 5 times as much": ([controls(), HALVING, *others(4, shift=20, spread=5)], {"scores": 2}),
    "a shift of 20 SD that varies 5 times as much": ([controls(6), Arm("drug", shift=20, spread=5)], {"scores": 2}),
    "1 dish against 1, moved by 2 SD of its cells": ([controls(1), Arm("drug", 1, shift=2)], DISHES),
}


DOSES = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30)


def dose_series(
    ec50: float, *, height: float = 8, hill: float = 1.2, doses: Sequence[float] = DOSES, wells: int = 3
) -> list[Arm]:
    """Controls and a drug whose full effect is `height` SDs."""
    shifts = {dose: height / (1 + (ec50 / dose) ** hill) for dose in doses}
    drugs = [Arm("drug", wells, shift, columns={"dose": dose, "unit": "µM"}) for dose, shift in shifts.items()]
    return [controls(wells), *drugs]


def ec50_fits(arms: Sequence[Arm], *, runs: int, seed: int = 0, plates: int = 1, **options: Any) -> pd.DataFrame:
    """The fit to `effect` in each of `runs` independent experiments."""
    items = simulate_scores(arms, rng=np.random.default_rng(seed), plates=runs * plates, scores=2, **options)
    replicates = stats.summarise_replicates(items, [stats.Readout("s0"), stats.Readout("s1")])
    return stats.fit_dose_response(stats.compare_plate(in_groups(replicates, plates))).query("readout == 'effect'")


def area_fits(left: float, *, runs: int, seed: int = 0, plates: int = 1, cv: float = 0.15) -> pd.DataFrame:
    """Fits to areas that fall to the share `left` with an EC50 of 0.5 µM, in 3 wells at each of 8 doses."""
    items = simulate_scores(dose_series(1, height=0), rng=np.random.default_rng(seed), plates=runs * plates)
    dose = items["dose"].fillna(0)
    items["log_area"] = np.log(1e5 * (left + (1 - left) / (1 + (dose / 0.5) ** 1.2))) + cv * items["s0"]
    area = stats.Readout("log_area", measurement="area", transform="log", amount=True)
    replicates = in_groups(stats.summarise_replicates(items, [area]), plates)
    return stats.fit_dose_response(stats.compare_plate(replicates)).query("readout == 'log_area'")


def coverage(fits: pd.DataFrame, truth: float, potency: str = "ec50") -> float:
    """The share of fits that give an interval around `truth`."""
    return float(((fits[f"{potency}_low"] <= truth) & (truth <= fits[f"{potency}_high"])).mean())


SERIES: dict[str, tuple[list[Arm], dict[str, Any]]] = {
    "8 doses in 3 wells, 8 SD high": (dose_series(0.5), {}),
    "the same, skewed, 30 SD high": (dose_series(0.5, height=30), {"noise": skewed}),
    "5 doses, falling, steep": (dose_series(0.5, height=-10, hill=2.5, doses=(0.03, 0.2, 0.6, 2, 10)), {}),
    "1 dish a dose on 3 plates": (dose_series(0.5, height=3, wells=1), {**DISHES, "plates": 3}),
}


def screening_plate(seed: int) -> pd.DataFrame:
    """A clean 96-well plate of skewed cells: 12 controls, 6 positives and 26 drugs in triplicate, placed at random."""
    rng = np.random.default_rng(seed)
    positive = Arm("positive", 6, shift=4, columns={"role": "positive"})
    drugs = [*others(22), *(Arm(f"active {index}", shift=index, spread=1 + index / 2) for index in range(1, 5))]
    items = simulate_scores([controls(12), positive, *drugs], rng=rng, scores=3, **CELLS)
    wells = rng.permutation([f"{row}{column:02}" for row in "ABCDEFGH" for column in range(1, 13)])
    return items.assign(well=wells.astype(object)[pd.factorize(items["well"])[0]])


def plant_edge(items: pd.DataFrame) -> pd.DataFrame:
    """Raise the outer wells by 2 SD of a well."""
    return items.assign(s1=items["s1"] + 0.56 * items["well"].str.contains("^[AH]|01|12"))


def plant_row(items: pd.DataFrame) -> pd.DataFrame:
    """Lower one row by 4 SD of a well."""
    return items.assign(s2=items["s2"] - 1.12 * items["well"].str.startswith("D"))


def plant_swap(items: pd.DataFrame) -> pd.DataFrame:
    """Exchange a control well and a positive one in the plate map."""
    swapped = items.copy()
    one, other = (items["well"] == items.loc[items["role"] == role, "well"].iloc[0] for role in ("control", "positive"))
    swapped.loc[one, ["treatment", "role"]] = "positive"
    swapped.loc[other, ["treatment", "role"]] = ["DMSO", "control"]
    return swapped


def failed_checks(items: pd.DataFrame, **options: Any) -> dict[str, str]:
    """The checks that a plate fails, with their details."""
    readouts = [stats.Readout(name) for name in ("s0", "s1", "s2")]
    verdicts = stats.check_plate(items, stats.summarise_replicates(items, readouts), **options)
    return dict(verdicts.loc[~verdicts["passed"], ["check", "detail"]].to_numpy())


FAULTS = {"edge_effect": plant_edge, "row_column_effect": plant_row, "controls_agree": plant_swap}


def calibration(runs: int) -> None:
    """False positives."""
    print(f"| No effect, {runs} runs | Condition: p < 0.05 | p < 0.001 | Treatment: p < 0.05 | p < 0.001 |")
    for name, (arms, options) in NULLS.items():
        rates = (
            f"{np.mean(p < 0.05):.1%} | {np.mean(p < 0.001):.2%}"
            for p in p_values(fitted(arms, runs=runs, **options)[0])
        )
        print(f"| {name} | {' | '.join(rates)} |", flush=True)


def libraries(runs: int) -> None:
    """False positives among inert samples, on plates with row and column effects."""
    rng = np.random.default_rng(0)
    for rows, columns, plates in ((8, 12, 1), (8, 12, 2), (16, 24, 1), (16, 24, 2)):
        size = rows * columns
        items = simulate_scores(others(size, replicates=1), rng=rng, plates=plates * (10 * runs // size), scores=3)
        row, column = np.divmod(items.index % size, columns)
        items["well"] = [f"{chr(ord('A') + down)}{across + 1:02}" for down, across in zip(row, column, strict=True)]
        items["s0"] += 3 * np.sin(row) + 0.2 * column
        replicates = stats.summarise_replicates(items, [stats.Readout(f"s{index}") for index in range(3)])
        p = stats.combine_plates(stats.compare_plate(in_groups(replicates, plates)))["p_value"]
        print(f"| A library on {plates} x {size} wells | {np.mean(p < 0.05):.1%} | {np.mean(p < 0.001):.2%} |")


def power(runs: int) -> None:
    """True positives."""
    print(f"| Six doses, {runs} runs | Highest dose | The same by the textbook | Treatment |")
    for name, (arms, options) in POWER.items():
        model, replicates = fitted(arms, runs=runs, **options)
        condition, treatment = p_values(model)
        rates = (f"{np.mean(p < 0.05):.0%}" for p in (condition, textbook_p_values(replicates), treatment))
        print(f"| {name} | {' | '.join(rates)} |", flush=True)
    for name, (arms, options) in EFFECTS.items():
        print(f"| {name} | {np.mean(p_values(fitted(arms, runs=runs, **options)[0])[0] < 0.05):.0%} |", flush=True)


def potency(runs: int) -> None:
    """Planted EC50s and IC50s."""
    runs //= 4
    print(f"| Planted EC50, {runs} runs | Inside its interval | Bias | IC50 inside its interval |")
    for left, cv, plates in ((0.7, 0.05, 1), (0.7, 0.15, 1), (0.2, 0.15, 1), (0.01, 0.15, 1), (0.01, 0.15, 3)):
        fits = area_fits(left, runs=runs, cv=cv, plates=plates)
        ic50 = f"{coverage(fits, 0.5 * (0.5 / (0.5 - left)) ** (1 / 1.2), 'ic50'):.1%}" if left < 0.5 else ""
        inside, bias = coverage(fits.dropna(subset="ec50"), 0.5), np.exp(np.log(fits["ec50"] / 0.5).mean()) - 1
        print(
            f"| leaves {left:.0%}, CV {cv:.0%}, {plates} plates; given in {fits['ec50'].notna().mean():.0%} "
            f"| {inside:.1%} | {bias:+.1%} | {ic50} |"
        )
    for name, (arms, options) in SERIES.items():
        print(f"| {name} | {coverage(ec50_fits(arms, runs=runs, **options), 0.5):.1%} |", flush=True)
    print(f"A flat series gets an EC50 in {ec50_fits(dose_series(1, height=0), runs=runs)['ec50'].notna().mean():.1%}.")


def quality(runs: int) -> None:
    """The quality checks."""
    plates = [screening_plate(seed) for seed in range(runs // 20)]
    print(f"Clean plates that fail no check: {np.mean([not failed_checks(plate) for plate in plates]):.0%}.")
    for check, plant in FAULTS.items():
        found = [check in failed_checks(plant(plate)) for plate in plates[::2]]
        print(f"{check} finds its fault in {np.mean(found):.0%}.")


if __name__ == "__main__":
    for part in (calibration, libraries, power, potency, quality):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part(2000)
