"""The tables that mean the same in every assay."""

from screening_assets.study.schema import Column, Table
from screening_assets.study.tables.common import CONDITION, PLATE, REASON, ROLE, VERSUS

_LAST_PLATE_ASSET = {"spheroid": "cluster_assignments", "cell": "anomalies", "afm": "cluster_assignments"}
_ASSAYS_OWN = "The assay's own measures of the effect."

_REPLICATE = Column("replicate", "text", "The independent unit: well or dish.")
_READOUT = Column("readout", "text", "What was scored.")
_WEIGHT = Column("weight", "float", "The readout's relative share of the hit test. At 0 it is only reported.")
_COMPARATOR = Column("comparator", "text", "What the condition is compared with: its controls, or its `versus`.")
_N = Column("n", "int", "Replicates with a usable score.")
_N_ITEMS = Column("n_items", "int", "Spheroids or cells in them. Repeated measurements count once.")
_DIFFERENCE = Column("difference", "float", "The readout's mean in the condition, less that in its comparator.")
_P_READOUT = Column("p_value", "float", "Two-sided, for this readout alone, with no correction.")
_BULK_Z = Column("bulk_z", "float", "On library plates, the distance from the median sample.", "robust SD")
_TEST = (
    *CONDITION,
    ROLE,
    _COMPARATOR,
    _REPLICATE,
    _N,
    _N_ITEMS,
    Column("n_plates", "int", "Plates on which the condition could be tested."),
    Column("effect", "float", "The largest shift of any tested readout, in SDs between replicates.", "SD"),
    Column("readout", "text", "The readout with that shift."),
    _DIFFERENCE,
    Column("p_value", "float", "Two-sided, for all readouts and plates together. Null where no test is valid."),
)
_BEYOND_BULK = Column(
    "bulk_z",
    "float",
    "On library plates, how far the condition's significant readouts lie from the median sample, at most.",
    "robust SD",
)


def replicates(assay: str) -> Table:
    """A row per replicate, time point and readout."""
    columns = (
        PLATE,
        *CONDITION,
        ROLE,
        VERSUS,
        _REPLICATE,
        Column("replicate_id", "text", "The well or the dish. Null where the plate names neither."),
        _READOUT,
        _WEIGHT,
        Column("n", "int", "Items behind the score; 1 for a score of the whole well."),
        Column("score", "float", "The readout's mean over those items."),
        Column("sd", "float", "Its standard deviation among them."),
    )
    return Table(assay, _LAST_PLATE_ASSET[assay], "replicates", "Each well's or dish's score on each readout.", columns)


def contrasts(assay: str) -> Table:
    """A row per plate, condition and readout."""
    columns = (
        PLATE,
        *CONDITION,
        ROLE,
        _COMPARATOR,
        _REPLICATE,
        _READOUT,
        _WEIGHT,
        _N,
        _N_ITEMS,
        Column("n_comparator", "int", "Replicates of the comparator."),
        Column("comparator_score", "float", "Their mean score."),
        _DIFFERENCE,
        Column("se", "float", "The difference's standard error."),
        Column("df", "float", "That error's degrees of freedom."),
        Column("least_difference", "float", "The difference; for erratic replicates, that of the least moved one."),
        Column("null_se", "float", "The standard error that the difference would have without any effect."),
        Column("null_df", "float", "That error's degrees of freedom."),
        Column("scale", "float", "The standard deviation of one replicate of the comparator."),
        Column("assumed", "bool", "Whether `dish_variance` stood in for an estimate."),
        _P_READOUT,
        _BULK_Z,
        Column("precision", "float", "The summed weights of the condition's replicates."),
        Column("squares", "float", "Their weighted sum of squares about their mean."),
        Column("comparator_precision", "float", "The summed weights of the comparator's replicates."),
        Column("comparator_squares", "float", "Their weighted sum of squares about their mean."),
        REASON,
    )
    description = "Each condition against its comparator on one plate, readout by readout."
    return Table(assay, _LAST_PLATE_ASSET[assay], "contrasts", description, columns)


def effects(assay: str, *extra: Column) -> Table:
    """A row per condition, with the assay's `extra` columns."""
    description = "The hit test of each condition over all its plates, before the correction for testing many."
    return Table(assay, "effects", "effects", description, (*_TEST, _BEYOND_BULK, REASON, *extra), further=_ASSAYS_OWN)


def readout_effects(assay: str) -> Table:
    """A row per condition and readout."""
    columns = (
        *CONDITION,
        _READOUT,
        _WEIGHT,
        _N,
        _DIFFERENCE,
        Column("low", "float", "The lower end of the difference's 95% interval."),
        Column("high", "float", "The upper end."),
        Column("shift", "float", "The difference in SDs between replicates.", "SD"),
        _P_READOUT,
        _BULK_Z,
    )
    return Table(assay, "effects", "readout_effects", "How far each readout moved, over all plates.", columns)


def dose_response(assay: str) -> Table:
    """A row per treatment, group, time point and readout."""
    treatment, _, unit, group, time_h = CONDITION
    columns = (
        treatment,
        group,
        time_h,
        Column("readout", "text", "What was fitted. `effect` is the tested readout with the clearest curve, in SDs."),
        Column("ec50", "float", "The dose of half the full effect.", "unit"),
        Column("ec50_low", "float", "The lower end of its 95% interval, or a lower bound.", "unit"),
        Column("ec50_high", "float", "The upper end, or an upper bound.", "unit"),
        unit,
        Column("hill", "float", "The curve's slope."),
        Column("bottom", "float", "The fitted response at no dose, relative to the comparator's mean."),
        Column("top", "float", "The fitted response at a saturating dose."),
        Column("midpoint", "float", "The best-fitting curve's midpoint, even where it is no EC50 to quote.", "unit"),
        Column("fitted_readout", "text", "The readout behind the curve: for `effect`, the one that was picked."),
        Column("scale", "float", "What `bottom` and `top` are multiplied by to be in that readout's units."),
        Column("n_doses", "int", "Doses above zero."),
        Column("n", "int", "Replicates in the fit, the comparator's included."),
        Column("p_value", "float", "The curve against a flat line."),
        REASON,
    )
    return Table(assay, "dose_response", "dose_response", "Four-parameter logistic fits to the replicates.", columns)


def hits(assay: str, *extra: Column) -> Table:
    """A row per non-control condition, with the assay's `extra` columns."""
    columns = (
        *_TEST,
        Column("q_value", "float", "Benjamini-Hochberg, across the assay's conditions."),
        Column("hit", "bool", "q ≤ 0.05 and, on library plates, `bulk_z` ≥ 3. Null where no test is valid."),
        REASON,
        _BEYOND_BULK,
        *extra,
    )
    return Table(assay, "hits", "hits", "Which conditions changed the cells.", columns, further=_ASSAYS_OWN)


def quality(assay: str) -> Table:
    """A row per plate and check."""
    columns = (
        PLATE,
        Column("check", "text", "The check's name."),
        Column("passed", "bool", "A check that does not apply to the plate passes."),
        Column("detail", "text", "What was found."),
    )
    return Table(assay, "quality", "quality", "Each plate's quality checks.", columns)


def tables(assay: str) -> tuple[Table, ...]:
    """The tables that every assay has."""
    return replicates(assay), contrasts(assay), effects(assay), dose_response(assay), hits(assay), quality(assay)
