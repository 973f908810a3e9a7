"""Numbers for wells with a known truth: two drugs crossed in a matrix, and profiles of many features."""

from itertools import product

import numpy as np
import pandas as pd


def surviving(dose: np.ndarray, *, ec50: float | np.ndarray, floor: float = 0.1, hill: float = 1.3) -> np.ndarray:
    """The fraction that a drug leaves."""
    return floor + (1 - floor) / (1 + (dose / ec50) ** hill)


def simulate_matrix(
    rng: np.random.Generator,
    *,
    doses: tuple[float, ...] = (0.1, 0.3, 1, 3, 10),
    experiments: int = 3,
    wells: int = 2,
    controls: int = 8,
    cv: float = 0.08,
    background_sd: float = 0.01,
    potency_sd: float = 0.0,
    condition_sd: float = 0.0,
    excess: float = 0.0,
) -> pd.DataFrame:
    """Sizes under drugs A and B, which are independent but for a share `excess` that only the two together remove.

    A well's noise has a part that scales (`cv`) and one that does not. From one experiment to the next, the plate's
    level changes, each drug's log EC50 by `potency_sd`, and each condition's log size by `condition_sd`.
    """
    pairs = np.array(list(product((0, *doses), repeat=2)), float)
    condition = np.repeat(np.arange(len(pairs)), [controls, *[wells] * (len(pairs) - 1)])
    a, b = pairs[condition].T
    ec50s = np.exp(rng.normal(0, potency_sd, (2, experiments, 1)))
    truth = surviving(a, ec50=ec50s[0]) * surviving(b, ec50=2 * ec50s[1], floor=0.3) * (1 - excess * (a * b > 0))
    truth = truth * np.exp(rng.normal(0, condition_sd, (experiments, len(pairs))))[:, condition]
    measured = truth * rng.normal(1, cv, truth.shape) + rng.normal(0, background_sd, truth.shape)
    plate = pd.DataFrame(
        {
            "treatment": np.select([a * b > 0, a > 0, b > 0], ["A + B", "A", "B"], "DMSO").astype(object),
            "dose": np.where(a > 0, a, b),
            "unit": "µM",
            "replicate_id": np.arange(len(a)).astype(str).astype(object),
            "role": np.where(a + b > 0, "sample", "control").astype(object),
            "combination": [f"A {x:g} µM + B {y:g} µM" if x * y else None for x, y in zip(a, b, strict=True)],
        }
    )
    names = np.repeat([f"P{number + 1}" for number in range(experiments)], len(plate)).astype(object)
    sizes = measured * rng.lognormal(7, 0.5, (experiments, 1))
    return pd.concat([plate] * experiments, ignore_index=True).assign(
        plate=names, experiment=names, group=None, time_h=np.nan, measurement="signal", size=sizes.ravel()
    )


def simulate_profiles(
    rng: np.random.Generator,
    *,
    plates: int = 3,
    controls: int = 12,
    drugs: int = 12,
    wells: int = 1,
    features: int = 60,
    mechanisms: int = 4,
    shift: float = 1.5,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Wells and their features. Drug i moves them by about `shift` SD each, in the direction of mechanism i % 4.

    The noise has heavy tails and three strong factors, as cell density gives, and every plate has its own offsets.
    """
    drug = np.tile(np.r_[np.full(controls, -1), np.repeat(np.arange(drugs), wells)], plates)
    plate = np.repeat(np.arange(plates), len(drug) // plates)
    noise = rng.standard_t(6, (len(drug), features)) + rng.normal(size=(len(drug), 3)) @ rng.normal(size=(3, features))
    effects = shift * rng.normal(size=(mechanisms, features))[drug % mechanisms] * (drug >= 0)[:, None]
    values = (30 + noise + effects + rng.normal(0, 2, (plates, features))[plate]) * rng.lognormal(0, 2, features)
    keys = pd.DataFrame(
        {
            "plate": [f"P{number + 1:03}" for number in plate],
            "treatment": [f"Drug {number}" if number >= 0 else "DMSO" for number in drug],
            "role": np.where(drug >= 0, "sample", "control").astype(object),
            "mechanism": np.where(drug >= 0, drug % mechanisms, -1),
        }
    )
    return keys.assign(dose=np.nan, unit=None, group=None, time_h=np.nan), values.astype(np.float32)
