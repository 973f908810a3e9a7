"""Normalising and comparing well profiles, beside pycytominer."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.harness import Ratio, best_time
from screening_assets.simulate.well_tables import simulate_profiles
from screening_assets.stats.profiles import Profiles, condition_profiles
from screening_assets.stats.similarity import N_NEAREST, nearest_conditions


def compare(wells: Profiles, what: str) -> Ratio:
    """Both normalise by plate, take each condition's median and find its nearest others. Only we whiten."""
    from pycytominer import aggregate, normalize

    about = wells.keys[["plate", "role", "treatment", "dose"]].fillna({"dose": 0}).add_prefix("Metadata_")
    frame = pd.concat([about, pd.DataFrame(wells.values, columns=wells.features)], axis=1)
    options = {"features": wells.features, "meta_features": list(about), "samples": "Metadata_role == 'control'"}

    def peer() -> None:
        plates = [normalize(rows, method="mad_robustize", **options) for _, rows in frame.groupby("Metadata_plate")]
        scaled = pd.concat(plates, ignore_index=True)
        treated = scaled[scaled["Metadata_role"] != "control"]
        medians = aggregate(treated, strata=["Metadata_treatment", "Metadata_dose"], features=wells.features)
        values = medians[wells.features].to_numpy()
        unit = values / np.linalg.norm(values, axis=1, keepdims=True)
        np.argpartition(-unit @ unit.T, N_NEAREST, axis=1)

    ours = best_time(lambda: nearest_conditions(condition_profiles(wells)))
    return Ratio(what, ours, "pycytominer", best_time(peer, repeats=1), 2)


def run() -> Iterator[Ratio]:
    """A few wells on each of many plates, and a screen of full plates."""
    for plates, controls, drugs in ((50, 6, 20), (12, 64, 320)):
        design = {"plates": plates, "controls": controls, "drugs": drugs, "features": 500}
        keys, values = simulate_profiles(np.random.default_rng(1), **design)
        wells = Profiles(keys, values, [f"Cells_{number}" for number in range(values.shape[1])])
        yield compare(wells, f"Similar drugs among {len(keys):,} wells of 500 features")
