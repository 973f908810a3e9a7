"""Calibration and power of the hit test, coverage of EC50 intervals, and the quality checks, on simulated plates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from screening_assets import stats
from screening_assets.simulate.scores import Arm, controls, simulate_scores, skewed

DRUG = Arm("drug")
HALVED = np.log(0.5) / 0.15


def p_values(
    arms: Sequence[Arm], *, runs: int, seed: int = 0, plates: int = 1, repeats: int = 1, **options: Any
) -> np.ndarray:
    """The p-value of the treatment `drug` in each of `runs` independent experiments of `plates` plates."""
    rng = np.random.default_rng(seed)
    options = {"scores": 3, **options}
    readouts = [stats.Readout(f"s{index}") for index in range(options["scores"])]
    found = []
    for start in range(0, runs, 500):
        items = simulate_scores(arms, rng=rng, plates=min(500, runs - start) * plates, **options)
        if repeats > 1:
            items = items.assign(specimen=items.index.astype(str)).loc[items.index.repeat(repeats)]
            items["s0"] += rng.normal(0, 0.1, len(items))
        contrasts = stats.compare_plate(stats.summarise_replicates(items, readouts))
        contrasts = contrasts[contrasts["treatment"] == "drug"]
        run = contrasts["plate"].str[1:].astype(int) // plates
        found.append(stats.combine_plates(contrasts.assign(group=run.astype(str)))["p_value"])
    return np.concatenate(found)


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
MISASSUMED = {
    f"1 dish against 1 on {plates} plates, 25% between dishes but 10% assumed": (
        [controls(1), Arm("drug", 1)],
        {**DISHES, "items": 15, "plates": plates, "between": 0.25},
    )
    for plates in (3, 8)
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
    contrasts = stats.compare_plate(stats.summarise_replicates(items, [stats.Readout("s0"), stats.Readout("s1")]))
    run = contrasts["plate"].str[1:].astype(int) // plates
    return stats.fit_dose_response(contrasts.assign(group=run.astype(str))).query("readout == 'effect'")


def coverage(fits: pd.DataFrame, ec50: float) -> float:
    """The share of fits that give an interval around `ec50`."""
    return float(((fits["ec50_low"] <= ec50) & (ec50 <= fits["ec50_high"])).mean())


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


def main(runs: int = 4000) -> None:
    """Print each figure beside its target."""
    print(f"| No effect, {runs} runs | p < 0.05 (at most 7%) | p < 0.001 |\n|---|---|---|")
    for name, (arms, options) in (NULLS | MISASSUMED).items():
        p = p_values(arms, runs=runs, **options)
        print(f"| {name} | {np.mean(p < 0.05):.1%} | {np.mean(p < 0.001):.2%} |", flush=True)
    print("\n| Effect, 1000 runs | p < 0.05 |\n|---|---|")
    for name, (arms, options) in EFFECTS.items():
        print(f"| {name} | {np.mean(p_values(arms, runs=1000, **options) < 0.05):.0%} |", flush=True)
    print("\n| Planted EC50, 500 runs | Inside its interval (at least 90%) |\n|---|---|")
    for name, (arms, options) in SERIES.items():
        print(f"| {name} | {coverage(ec50_fits(arms, runs=500, **options), 0.5):.1%} |", flush=True)
    print(f"A flat series gets an EC50 in {ec50_fits(dose_series(1, height=0), runs=500)['ec50'].notna().mean():.1%}.")
    plates = [screening_plate(seed) for seed in range(100)]
    print(
        f"\nClean plates that fail no check: {sum(not failed_checks(plate) for plate in plates)} of 100 (at least 90)."
    )
    for check, plant in FAULTS.items():
        print(f"{check} finds its fault in {sum(check in failed_checks(plant(plate)) for plate in plates[:50])} of 50.")


if __name__ == "__main__":
    main()
