"""In silico FOCUS (Imai et al. 2022), with wells as replicates and controls that are scored as drugs are."""

from screening_assets.focus.effects import estimate_effects
from screening_assets.focus.scoring import ScoredPlate, score_plate
from screening_assets.focus.unit_space import fit_unit_spaces

__all__ = ["ScoredPlate", "estimate_effects", "fit_unit_spaces", "score_plate"]
