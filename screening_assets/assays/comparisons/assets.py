"""The assets `growth`, `synergy` and `similarity`."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from screening_assets.assays.comparisons import tables
from screening_assets.planning.asset import Output, Recipe, asset
from screening_assets.planning.step import Step
from screening_assets.study.assay import Assay
from screening_assets.study.reading import stack

if TYPE_CHECKING:
    from screening_assets.stats.growth import Baseline
    from screening_assets.stats.profiles import Profiles

_BASELINE_KEYS = ["baseline", "growth_baseline"]


def comparison_recipes(declared: Assay) -> list[Recipe]:
    """The assets of one assay."""
    assay, measured = declared.name, declared.measured
    summarised = any(table.name == "replicate_profiles" for table in declared.tables)

    @asset(assay, "study", reads=["model"], settings=_BASELINE_KEYS)
    def growth(step: Step) -> Output:
        """How each well grew, as a rate against the controls' (GR), and the dose that halves that rate."""
        from screening_assets.stats.growth import fit_gr, growth_rates

        sizes = _sizes(step)
        if sizes["time_h"].nunique() < 2:
            return Output({})
        rates = growth_rates(sizes, baseline=_baseline(step))
        kept = [column.name for column in tables.growth(assay).columns]
        return Output({tables.growth(assay): rates[kept], tables.gr_curves(assay): fit_gr(rates)})

    @asset(assay, "study", reads=["model", "plate_map"], settings=_BASELINE_KEYS)
    def synergy(step: Step) -> Output:
        """Whether two drugs together do more than each alone leads one to expect (Bliss and HSA)."""
        from screening_assets.stats.synergy import estimate_synergy

        notes = [step.notes("plate_map", plate) for plate in step.names("plate_map")]
        if not any(" + " in name for note in notes for name in note["treatments"].values()):
            return Output({})
        sizes = _sizes(step)
        pairs = estimate_synergy(sizes.assign(combination=_combinations(sizes, notes)), baseline=_baseline(step))
        return Output({tables.synergy(assay): pairs})

    @asset(assay, "plate", reads=[measured.asset, "plate_map"], settings=[])
    def replicate_profiles(step: Step) -> Output:
        """Each well's or dish's median of every feature, from which treatments are compared with each other."""
        from screening_assets.assays.comparisons.profiles import KEYS, replicate_medians
        from screening_assets.study.profiles import feature_names

        items = step.read(measured)
        own = replicate_medians(items, feature_names(declared, measured, items), last_only=True)
        frame = pd.concat([own.keys[KEYS], pd.DataFrame(own.values, columns=own.features)], axis=1)
        return Output({tables.replicate_profiles(assay): frame})

    profiled = ["replicate_profiles"] if summarised else [measured.asset, "plate_map"]

    @asset(assay, "study", reads=["model", *profiled], settings=[], pools=True)
    def similarity(step: Step) -> Output:
        """Which of the active conditions change the cells in the same way."""
        from screening_assets import stats
        from screening_assets.assays.comparisons.profiles import active_profiles
        from screening_assets.stats.design import CONTROLS, SAMPLES
        from screening_assets.stats.profiles import FEWEST_FEATURES, stack_profiles
        from screening_assets.stats.similarity import nearest_conditions, similarity_matrix

        plates = step.names(profiled[0])
        if not summarised:
            plates = [plate for plate in plates if len(step.notes(profiled[0], plate)["features"]) >= FEWEST_FEATURES]
        if not plates:
            return Output({})
        called = stats.call_hits(step.read(step.table("tests")))
        # A profile is a difference from the controls, so on top of another drug it would show that drug's effect.
        active = called[called["hit"].eq(True) & called["comparator"].isin([CONTROLS, SAMPLES])]
        if active["treatment"].nunique() < 2:
            return Output({})
        wells = stack_profiles((_stored_profiles if summarised else _own_profiles)(step, plate) for plate in plates)
        groups = list(active_profiles(wells, active))
        if not groups:
            return Output({})
        return Output(
            {
                tables.similarity(assay): stack([nearest_conditions(group) for group in groups]),
                tables.similarity_matrix(assay): stack([similarity_matrix(group) for group in groups]),
            }
        )

    return [growth, synergy, *[replicate_profiles] * summarised, similarity]


def _baseline(step: Step) -> "Baseline":
    """With `baseline` off, the drug may have acted by the first scan, so that only the controls show the start."""
    return step.settings.growth_baseline if step.settings.baseline else "controls"


def _sizes(step: Step) -> pd.DataFrame:
    """Each replicate's size, count or signal. Of several, a plate's first is taken."""
    responses = step.read(step.table("responses"))
    sizes = responses[responses["amount"].eq(True) & (responses["transform"] != "share")]
    first = sizes.drop_duplicates("plate").set_index("plate")["readout"]
    sizes = sizes[sizes["readout"] == sizes["plate"].map(first)].reset_index(drop=True)
    return sizes.assign(size=sizes["value"], experiment=sizes["experiment"].where(pd.notna, sizes["plate"]))


def _combinations(sizes: pd.DataFrame, notes: list[dict[str, Any]]) -> np.ndarray:
    """Each row's compounds with their doses, from the plate maps' notes. None for a single drug."""
    from screening_assets.stats.grouping import group_rows
    from screening_assets.study.keys import treatment_key

    known = {(key, dose): text for note in notes for key, own in note["mixtures"].items() for dose, text in own.items()}
    condition, first = group_rows(sizes, ["treatment", "dose"])
    heads = sizes.iloc[first][["treatment", "dose"]].to_numpy()
    return np.array([known.get((treatment_key(name), f"{dose:g}")) for name, dose in heads], object)[condition]


def _own_profiles(step: Step, plate: str) -> "Profiles":
    from screening_assets.assays.comparisons.profiles import replicate_medians

    wells = step.declared.measured
    return replicate_medians(step.read(wells, plate), step.notes(wells.asset, plate)["features"], last_only=True)


def _stored_profiles(step: Step, plate: str) -> "Profiles":
    from screening_assets.assays.comparisons.profiles import KEYS
    from screening_assets.stats.profiles import Profiles

    frame = step.read(tables.replicate_profiles(step.assay), plate)
    features = frame.drop(columns=KEYS)
    return Profiles(frame[KEYS], features.to_numpy(np.float32), list(features))
