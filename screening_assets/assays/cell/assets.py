"""From cells' parameters to anomalies, population data and effects."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from screening_assets.assays.cell import ASSAY, tables
from screening_assets.assays.imaging.assets import imaging_recipes
from screening_assets.assays.results.assets import result_recipes
from screening_assets.assays.results.extension import Extension, Tables, own_rows
from screening_assets.assays.results.tables import SCORING_KEYS
from screening_assets.planning.asset import Output, asset
from screening_assets.planning.step import Step
from screening_assets.study.reading import concatenate

_CELLS = ["features", "plate_map"]
_PDS = ["focused_pds", "unit_space"]


@asset("cell", "plate", reads=_CELLS, settings=[], version=2)
def unit_space(step: Step) -> Output:
    """What a normal cell looks like on this plate, learnt from the controls (or from each `versus`)."""
    from screening_assets import focus

    spaces = focus.fit_unit_spaces(step.read(tables.FEATURES))
    left_out = sorted(spaces.loc[~spaces["used"].astype(bool), "parameter"].unique())
    return Output({tables.UNIT_SPACE: spaces}, {"parameters left out": left_out})


@asset("cell", "plate", reads=[*_CELLS, "unit_space"], settings=["seed", "top_fraction", *SCORING_KEYS], version=2)
def anomalies(step: Step) -> Output:
    """How far each cell is from normal, whether it is among the most unusual, and how each well scores."""
    from screening_assets import focus

    options = step.settings.model_dump(include={"top_fraction", *SCORING_KEYS})
    scored = focus.score_plate(step.read(tables.FEATURES), step.read(tables.UNIT_SPACE), **options)
    distances = focus.distance_percentiles(scored)
    return Output(
        {
            tables.ANOMALIES: scored.anomalies[[column.name for column in tables.ANOMALIES.columns]],
            tables.DISTANCES: distances,
            tables.EXAMPLES: focus.example_cells(scored),
            tables.PLATE_PDS: focus.population_data(scored, seed=step.seed),
            tables.REPLICATES: scored.replicates,
            tables.CONTRASTS: scored.contrasts,
        },
        {"cells scored": int(scored.anomalies["distance"].count())},
        _picture("distance_distributions", distances.assign(plate=step.name)),
    )


@asset("cell", "treatment", reads=["anomalies", "plate_map"], settings=[])
def focused_pds(step: Step) -> Output:
    """Summaries of this treatment's cells: of all of them, and of the most unusual, beside its comparator's."""
    from screening_assets.focus.pds import with_comparators

    def index(plate: str) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
        pds = step.read(tables.PLATE_PDS, plate)
        return pds, with_comparators(pds)

    own = (pds.iloc[rows.get(step.name.casefold(), [])] for pds, rows in step.per_plate("cell pDs", index).values())
    return Output({tables.FOCUSED_PDS: concatenate(tables.FOCUSED_PDS, own)})


def _describe_responses(step: Step, found: Tables) -> Tables:
    from screening_assets import focus

    by_readout, contrasts = own_rows(step, "readout_effects"), step.own_rows(tables.CONTRASTS)
    return {"effects": focus.describe_responses(found["effects"], by_readout, contrasts)}


def _say_responses(step: Step, found: Tables) -> Tables:
    from screening_assets import focus

    return dict(zip(("hits", "treatments"), focus.say_responses(found["hits"], found["treatments"]), strict=True))


@asset("cell", "study", reads=_PDS, settings=[])
def profiles(step: Step) -> Output:
    """Which treatments change cells in the same way (PCA and clustering), how stably, and in which values."""
    from screening_assets import focus

    pds, relative = _population_data(step)
    mapped = focus.map_profiles(relative)
    return Output(
        {
            tables.PROFILES: mapped,
            tables.STABILITY: focus.measure_stability(pds),
            tables.SIGNIFICANCE: focus.compare_values(relative),
        },
        picture=_picture("principal_components", mapped),
    )


@asset("cell", "study", reads=_PDS, settings=[])
def classifier(step: Step) -> Output:
    """How well each positive control can be recognised, and how far each treatment has moved cells towards it."""
    from screening_assets import focus

    models, predictions = focus.classify(_population_data(step)[1])
    saved = {tables.CLASSIFIER: models, tables.PREDICTIONS: predictions}
    return Output(saved, picture=_picture("progress_towards_positives", predictions))


def _population_data(step: Step) -> tuple[pd.DataFrame, pd.DataFrame]:
    from screening_assets.focus.pds import distinct, relative_pds

    pds = distinct(step.read(tables.FOCUSED_PDS))
    return pds, relative_pds(pds, step.read(tables.UNIT_SPACE))


def _picture(figure: str, table: pd.DataFrame) -> Callable[[], bytes] | None:
    def draw() -> bytes:
        from screening_assets.assays.cell import figures as cell
        from screening_assets.report.palette import Palette

        return getattr(cell, figure)(table, Palette.of(table)).png

    return draw if len(table) else None


RECIPES = [
    *imaging_recipes("cell"),
    unit_space,
    anomalies,
    focused_pds,
    profiles,
    classifier,
    *result_recipes(
        ASSAY,
        fewest_items=100,
        effects=[Extension(_describe_responses, reads=["anomalies"])],
        hits=[Extension(_say_responses)],
    ),
]
