"""How well HETEROID recovers planted truth, and whether its tests hold their level.

Run with `python -m benchmarks.spheroid_accuracy`. The tests run the same checks with fewer repeats.
"""

from collections.abc import Sequence

import cv2
import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from screening_assets import heteroid, stats
from screening_assets.morphology.spheroids import FEATURES, measure_spheroids
from screening_assets.simulate import spheroid_truth as truth

ROUND = truth.CONTROL._replace(shares=(1, 0, 0, 0))
PAPER_PLATES = truth.split_conditions(truth.PAPER_CONDITIONS, plates=3)


def measured_from_masks(items: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """The same spheroids, with their features measured on drawn masks."""
    masks = (truth.draw_mask(kind, shape=(208, 282), rng=rng) for kind in items["type"])
    measured = pd.concat([measure_spheroids(cv2.connectedComponents(mask.view(np.uint8))[1]) for mask in masks])
    return items.assign(**{name: measured[name].to_numpy() for name in (*FEATURES, "total_area", "status")})


def clustered(items: pd.DataFrame, model: heteroid.ClusterModel) -> pd.DataFrame:
    """The items with their `cluster` and `subcluster`."""
    return items.join(heteroid.assign_clusters(items, model)[["cluster", "subcluster"]])


def recovery(seed: int, *, masks: bool = False, repeats: int = 100) -> dict[str, float]:
    """Cluster the paper's 856 spheroids, on three plates with offsets, and score the result against the truth."""
    rng = np.random.default_rng(seed)
    items = truth.simulate_plates(PAPER_PLATES, rng=rng, plate_sd=0.5)
    items = measured_from_masks(items, rng) if masks else items
    model = heteroid.fit_clusters(items, repeats=repeats, seed=seed)
    items = clustered(items, model)
    first = model.clusters[model.clusters["level"] == 1]
    kind = items.groupby("cluster")["type"].agg(lambda kinds: truth.TYPES.index(kinds.mode()[0]))
    shares = {(c.treatment, np.nan_to_num(c.dose)): c.shares for c in truth.PAPER_CONDITIONS}
    covered = [
        row.proportion_low <= shares[row.treatment, np.nan_to_num(row.dose)][kind[row.cluster]] <= row.proportion_high
        for row in heteroid.estimate_proportions(heteroid.count_clusters(items, first)).itertuples()
    ]
    return {
        "clusters": len(first),
        "ari": adjusted_rand_score(items["type"], items["cluster"]),
        "consistency": first["consistency"].min(),
        "coverage": float(np.mean(covered)),
    }


def clusters_in_one_population(seed: int, *, repeats: int = 100) -> int:
    """How many clusters are reported for one type, with plate and dish effects. The type and the size vary by seed."""
    shares = tuple(np.eye(4)[seed % 4])
    conditions = [c._replace(shares=shares, n=c.n // (1, 3, 8)[seed % 3]) for c in truth.PAPER_CONDITIONS]
    plates = truth.split_conditions(conditions, plates=3)
    items = truth.simulate_plates(plates, rng=np.random.default_rng(seed), plate_sd=0.5, dish_variance=0.1)
    return int(heteroid.fit_clusters(items, repeats=repeats, seed=seed).clusters["level"].eq(1).sum())


def one_drug_plate(seed: int, *, controls: int = 4, repeats: int = 100) -> float:
    """The error in a strong drug's share of round spheroids, when it comes on a plate of its own with few controls."""
    drug = truth.Condition("new drug", 1, 60, (0.1, 0.1, 0.0, 0.8))
    plates = [*PAPER_PLATES, [truth.CONTROL._replace(n=controls), drug]]
    items = truth.simulate_plates(plates, rng=np.random.default_rng(seed), plate_sd=0.5)
    treated = clustered(items, heteroid.fit_clusters(items, repeats=repeats, seed=seed)).query(
        "treatment == 'new drug'"
    )
    return float(abs((treated["cluster"] == 1).mean() - (treated["type"] == "round").mean()))


def experiments(
    control: truth.Condition, *, runs: int, per_dish: int, plates: int = 1, area: float = 1.0, seed: int = 0
) -> pd.DataFrame:
    """Many drugs that change at most the area, each on plates of its own with fresh controls."""
    drugs = [control._replace(treatment=f"drug {run}", dose=1, area=area) for run in range(runs)]
    layout: list[Sequence[truth.Condition]] = [[control, drug] for drug in drugs for _ in range(plates)]
    items = truth.simulate_plates(
        layout, rng=np.random.default_rng(seed), per_dish=per_dish, dish_variance=0.1, plate_sd=1
    )
    return items.assign(well=items["dish"]) if per_dish == 1 else items


def share_significant(items: pd.DataFrame) -> float:
    """The share of conditions with p < 0.05. Each is alone in its group, so that is also its q-value."""
    drug = items[items["role"] != "control"].groupby("plate")["treatment"].first()
    replicates = heteroid.summarise_plate(items.assign(group=items["plate"].map(drug)))
    effects = stats.combine_plates(stats.compare_plate(replicates, dish_variance=0.1))
    return float((effects["p_value"] < 0.05).mean())


def share_of_proportions_significant(items: pd.DataFrame) -> float:
    """The same for differences in cluster proportions, with the true types as clusters."""
    items = items.assign(cluster=pd.Categorical(items["type"], truth.TYPES).codes + 1)
    clusters = pd.DataFrame({"level": 1, "cluster": [1, 2, 3, 4]})
    counts = pd.concat([heteroid.count_clusters(plate, clusters) for _, plate in items.groupby("plate")])
    return float((heteroid.estimate_proportions(counts)["p_value"].dropna() < 0.05).mean())


# Name: the controls, the spheroids per dish and the plates per drug.
NULL_DESIGNS = {
    "3 wells against 3, round": (ROUND._replace(n=3), 1, 1),
    "3 wells against 3, mixed types": (truth.CONTROL._replace(n=3), 1, 1),
    "1 dish of 25 against 1, round": (ROUND._replace(n=25), 25, 1),
    "1 dish of 25 against 1, mixed types": (truth.CONTROL._replace(n=25), 25, 1),
    "3 dishes of 20 against 3, mixed types": (truth.CONTROL._replace(n=60), 20, 1),
    "1 dish of 25 against 1 on 3 plates, mixed types": (truth.CONTROL._replace(n=25), 25, 3),
}


def main() -> None:
    """Print each figure beside its target."""
    for masks, seeds in ((False, 5), (True, 2)):
        runs = pd.DataFrame([recovery(seed, masks=masks) for seed in range(seeds)])
        print(f"Four planted types, {'masks' if masks else 'feature tables'}, {seeds} seeds")
        print(f"  clusters {sorted(set(runs['clusters']))} (4); lowest ARI {runs['ari'].min():.3f} (0.9)")
        print(f"  lowest consistency {runs['consistency'].min():.1%} (96%)")
        print(f"  coverage {runs['coverage'].mean():.1%}, lowest {runs['coverage'].min():.1%} (85%)")
    ones = sum(clusters_in_one_population(seed, repeats=10) == 1 for seed in range(24))
    print(f"One population is one cluster in {ones} of 24 runs")
    errors = [one_drug_plate(seed, repeats=2) for seed in range(10)]
    print(f"One-drug plate with 4 controls: largest error in the round share over 10 seeds {max(errors):.3f}")
    for name, (control, per_dish, plates) in NULL_DESIGNS.items():
        items = experiments(control, runs=1000, per_dish=per_dish, plates=plates)
        first = items[items["plate"] <= "P0300"]
        proportions = f", proportions {share_of_proportions_significant(first):.1%}" if control.shares[1] else ""
        print(f"No effect, {name}: p < 0.05 for hits {share_significant(items):.1%}{proportions} (7%)")
    for name, control in (("round", ROUND), ("mixed types", truth.CONTROL)):
        power = share_significant(experiments(control._replace(n=3), runs=1000, per_dish=1, area=0.5))
        print(f"Halved area, 3 wells against 3, {name}: a hit in {power:.1%} (80%)")


if __name__ == "__main__":
    main()
