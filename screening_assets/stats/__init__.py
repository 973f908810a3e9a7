"""The model that all assays share, with its verdicts, changes, potencies and quality checks. See docs/statistics.md."""

from screening_assets.stats.changes import measured_changes, replicate_responses
from screening_assets.stats.checks import CHECKS
from screening_assets.stats.contrasts import adjust_scores, compare_plate
from screening_assets.stats.design import Comparison, comparisons
from screening_assets.stats.dose_response import dose_points, fit_curves, fit_dose_response
from screening_assets.stats.effects import (
    combine_plates,
    combine_readouts,
    condition_tests,
    readout_effects,
    treatment_tests,
)
from screening_assets.stats.grouping import CONDITION
from screening_assets.stats.hits import adjust_fdr, call_hits
from screening_assets.stats.methods import describe_methods
from screening_assets.stats.model import Model, fit_model
from screening_assets.stats.quality import check_plate
from screening_assets.stats.readouts import Readout, with_loss
from screening_assets.stats.replicates import replicate_ids, summarise_replicates
from screening_assets.stats.summary import add_to_summary, summarise_treatments

__all__ = [
    "CHECKS",
    "CONDITION",
    "Comparison",
    "Model",
    "Readout",
    "add_to_summary",
    "adjust_fdr",
    "adjust_scores",
    "call_hits",
    "check_plate",
    "combine_plates",
    "combine_readouts",
    "compare_plate",
    "comparisons",
    "condition_tests",
    "describe_methods",
    "dose_points",
    "fit_curves",
    "fit_dose_response",
    "fit_model",
    "measured_changes",
    "readout_effects",
    "replicate_ids",
    "replicate_responses",
    "summarise_replicates",
    "summarise_treatments",
    "treatment_tests",
    "with_loss",
]
