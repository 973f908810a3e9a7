"""The hit test that all assays share, dose-response fits and quality checks. See docs/statistics.md."""

from screening_assets.stats.checks import CHECKS
from screening_assets.stats.contrasts import compare_plate
from screening_assets.stats.design import Comparison, comparisons
from screening_assets.stats.dose_response import fit_dose_response
from screening_assets.stats.effects import combine_plates, combine_readouts
from screening_assets.stats.grouping import CONDITION
from screening_assets.stats.hits import adjust_fdr, call_hits
from screening_assets.stats.quality import check_plate
from screening_assets.stats.replicates import Readout, replicate_ids, summarise_replicates

__all__ = [
    "CHECKS",
    "CONDITION",
    "Comparison",
    "Readout",
    "adjust_fdr",
    "call_hits",
    "check_plate",
    "combine_plates",
    "combine_readouts",
    "compare_plate",
    "comparisons",
    "fit_dose_response",
    "replicate_ids",
    "summarise_replicates",
]
