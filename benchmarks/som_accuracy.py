"""How well the AFM maps and hit test recover planted truth: `python -m benchmarks.som_accuracy`."""

import time
import tracemalloc

import numpy as np
import pandas as pd

from screening_assets import stats
from screening_assets.mechanics import population
from screening_assets.simulate.afm_properties import Drug, simulate_properties
from screening_assets.som import Training

NULL_DESIGNS = {
    "3 dishes, alike": {"dishes": 3, "dish_variance": 0},
    "3 dishes, 10% of the variance": {"dishes": 3, "dish_variance": 0.1},
    "3 dishes, 10%, five holds a cell": {"dishes": 3, "dish_variance": 0.1, "repeats": 5},
    "1 dish, alike": {"dishes": 1, "dish_variance": 0},
    "1 dish, 10% of the variance": {"dishes": 1, "dish_variance": 0.1},
    "1 dish, 10%, five holds a cell": {"dishes": 1, "dish_variance": 0.1, "repeats": 5},
}


def contrasts_of(cells: pd.DataFrame) -> pd.DataFrame:
    """Each condition against its controls, as the assets do it."""
    return stats.compare_plate(population.score_replicates(cells), dish_variance=0.1)


def paper_experiment(seed: int, *, dishes: int = 3, options: population.MapOptions | None = None) -> dict[str, float]:
    """The hits and clusters of 1,036 simulated cells. A cluster is a drug's own if 90% of its cells had that drug."""
    cells, _ = population.collect_cells(simulate_properties(rng=seed, dishes=dishes))
    hit = stats.call_hits(stats.combine_plates(contrasts_of(cells))).set_index("treatment")["hit"]
    cell_map = population.cluster_map(population.fit_cell_map(cells, rng=seed, options=options), cells, rng=seed)
    shares = population.clusters_by_treatment(cell_map.place(cells)).set_index(["treatment", "cluster"])
    stiff = shares.loc["Resveratrol"]
    own = stiff[stiff["share_of_cluster"] >= 0.9]
    return {
        "stiff cells have a cluster": len(own) > 0,
        "softener is a hit": hit["Estrogen"],
        "stiffener is a hit": hit["Resveratrol"],
        "inert drug is no hit": not hit["Tamoxifen"],
        "purity of the stiffest cluster": stiff["share_of_cluster"].iloc[-1],
        "stiff cells in their own clusters": own["share_of_condition"].sum(),
        "softened cells' share of cluster 1": shares.loc[("Estrogen", 1), "share_of_cluster"],
        "outliers": (cells["status"] == "outlier").sum(),
        **cell_map.summary.iloc[0][["quantization_error", "topographic_error"]],
    }


def planted_plates(
    count: int, *, stiffening: float = 1, cells: int = 60, seed: int = 0, **design: float
) -> pd.DataFrame:
    """The contrasts of `count` plates, each with a drug of its own and fresh controls."""
    rng = np.random.default_rng(seed)
    plates = [
        simulate_properties(
            [Drug("DMSO", cells, role="control"), Drug(f"drug{k}", cells, (stiffening, stiffening))],
            rng=rng,
            plate=f"plate{k}",
            **design,
        )
        for k in range(count)
    ]
    return contrasts_of(population.collect_cells(pd.concat(plates, ignore_index=True))[0])


def false_positive_rate(count: int, **design: float) -> float:
    """The share of inert drugs with p < 0.05. A missing p-value counts against us."""
    return float(1 - (stats.combine_plates(planted_plates(count, **design))["p_value"] >= 0.05).mean())


def interval_coverage(count: int, **design: float) -> float:
    """The share of 95% intervals for E_inst that hold a planted doubling."""
    folds = population.fold_changes(stats.combine_readouts(planted_plates(count, stiffening=2, **design)))
    folds = folds[folds["property"] == "e_inst_pa"]
    return float(((folds["low"] < 2) & (folds["high"] > 2)).mean())


def main() -> None:
    """Print each figure beside its target."""
    for name, design in NULL_DESIGNS.items():
        rate, coverage = false_positive_rate(1000, cells=259, **design), interval_coverage(500, seed=1, **design)
        print(
            f"{name}: {rate:.1%} of 1,000 nulls have p < 0.05 (at most 7%); intervals cover {coverage:.1%}", flush=True
        )

    few = Training(restarts=5)
    for name, dishes, options in (
        ("defaults", 3, None),
        ("5 restarts", 3, population.MapOptions(training=few)),
        ("5 restarts, one dish", 1, population.MapOptions(training=few)),
        ("5 restarts, log scale", 3, population.MapOptions(training=few, scale="log")),
    ):
        runs = pd.DataFrame([paper_experiment(seed, dishes=dishes, options=options) for seed in range(20)])
        print(
            f"\n1,036 cells, {name}: all four right in {runs.iloc[:, :4].all(axis=1).sum()} of 20 seeds (at least 16)"
        )
        print(runs.astype(float).agg(["mean", "min", "max"]).T.round(3), flush=True)

    drugs = [Drug("DMSO", 50_000, role="control"), Drug("soft", 49_000, (0.5, 0.5)), Drug("stiff", 1000, (3, 6))]
    cells, _ = population.collect_cells(simulate_properties(drugs, rng=0))
    tracemalloc.start()
    start = time.process_time()
    cell_map = population.fit_cell_map(cells, rng=0)
    seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"\n100,000 cells, best of 50: {seconds:.0f} CPU s, {peak / 1e6:.0f} MB at the peak")
    print(cell_map.summary.iloc[0].to_string())


if __name__ == "__main__":
    main()
