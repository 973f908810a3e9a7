"""In silico FOCUS (Imai et al. 2022), with wells as replicates and controls that are scored as drugs are."""

from screening_assets.focus.classifier import classify
from screening_assets.focus.dunnett import compare_values
from screening_assets.focus.effects import describe_responses, estimate_effects, say_responses
from screening_assets.focus.pds import population_data, relative_pds
from screening_assets.focus.profiles import map_profiles, measure_stability
from screening_assets.focus.scoring import ScoredPlate, score_plate
from screening_assets.focus.summaries import distance_percentiles, example_cells
from screening_assets.focus.unit_space import fit_unit_spaces

__all__ = [
    "ScoredPlate",
    "classify",
    "compare_values",
    "describe_responses",
    "distance_percentiles",
    "estimate_effects",
    "example_cells",
    "fit_unit_spaces",
    "map_profiles",
    "measure_stability",
    "population_data",
    "relative_pds",
    "say_responses",
    "score_plate",
]
