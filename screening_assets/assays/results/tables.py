"""The tables that mean the same in every assay."""

from dataclasses import replace

from screening_assets.assays.comparisons import tables as comparisons
from screening_assets.study.schema import Column, Table
from screening_assets.study.tables.common import CONDITION, EXPERIMENT, PLATE, REASON, ROLE, VERSUS

SCORING_KEYS = ("dish_variance", "baseline")
"""The settings on which a plate's `contrasts` depend."""

_ASSAYS_OWN = "The assay's own measures of the effect."
_TREATMENT, _DOSE, _UNIT, _GROUP, _TIME = CONDITION

_REPLICATE = Column("replicate", "text", "The independent unit: well or dish.")
_REPLICATE_ID = Column("replicate_id", "text", "The well or the dish. Null where the plate names neither.")
_PROTOCOL = Column("protocol", "text", "How it was measured, where only what was measured alike may be compared.")
_READOUT = Column("readout", "text", "What was scored.")
_WEIGHT = Column("weight", "float", "The readout's relative share of the hit test. At 0 it is only reported.")
_MEASUREMENT = Column("measurement", "text", "The readout in plain words. Null for a score without a natural unit.")
_MEASUREMENT_UNIT = Column("measurement_unit", "text", "The measurement's unit.")
_TRANSFORM = Column("transform", "text", "How the score comes from the measurement: linear, log, or share of items.")
_AMOUNT = Column("amount", "bool", "Whether the measurement is a size, a count or a signal.")
_WORDING = Column("wording", "text", "How a summary says a rise and, after the bar, a fall.")
_DESCRIBED = (_READOUT, _MEASUREMENT, _MEASUREMENT_UNIT, _AMOUNT, _TRANSFORM)
_ABOUT = (*_DESCRIBED[1:], Column("offset", "float", "What is added before the logarithm is taken."), _WORDING)
_COMPARATOR = Column(
    "comparator", "text", "What it is compared with: its controls, its `versus`, or a library's samples."
)
_N = Column("n", "int", "Replicates with a usable score.")
_N_ITEMS = Column("n_items", "int", "Spheroids or cells in them. Repeated measurements count once.")
_N_EXPERIMENTS = Column("n_experiments", "int", "Experiments in which it was compared. One speaks only of itself.")
_DIFFERENCE = Column("difference", "float", "The readout's mean in the condition, less that in its comparator.")
_SHIFT = Column("shift", "float", "The difference in SDs between replicates.", "SD")
_P_READOUT = Column("p_value", "float", "Two-sided, for this readout alone, with no correction.")
_BULK_Z = Column("bulk_z", "float", "On library plates, the distance from the median sample.", "robust SD")
_EFFECT = Column("effect", "float", "The largest significant shift of any tested readout, else the largest.", "SD")
_TEST = (
    *CONDITION,
    ROLE,
    _COMPARATOR,
    _REPLICATE,
    _N,
    _N_ITEMS,
    Column("n_plates", "int", "Plates on which the condition was compared."),
    _EFFECT,
    Column("readout", "text", "The readout with that shift."),
    _DIFFERENCE,
    Column("p_value", "float", "Two-sided, for all readouts and plates together. Null where no test is valid."),
)
_TEST_TOO = (_N_EXPERIMENTS, _MEASUREMENT)
_P_TREATMENT = Column("p_value", "float", "For all doses, times and readouts together. Null where no test is valid.")
_TIME_DESCRIBED = replace(
    _TIME, description="The time that is described: the last at which the treatment is significant."
)
_CAVEAT = Column("reason", "text", "Why there is no test, or what to know about it.")
_EC50 = (
    Column("ec50", "float", "The dose midway between the curve's two plateaus.", "unit"),
    Column("ec50_low", "float", "The lower end of its 95% interval, or a lower bound.", "unit"),
    Column("ec50_high", "float", "The upper end, or an upper bound.", "unit"),
)
_IC50 = Column("ic50", "float", "The dose that leaves half of the measurement, if it is among those tested.", "unit")
_GR50 = Column("gr50", "float", "The dose that halves the growth rate.", "unit")
_SUMS = (
    Column("precision", "float", "The number of equal replicates that the condition's are worth."),
    Column("squares", "float", "Their weighted sum of squares about their mean."),
    Column("inverse_items", "float", "The weighted mean of one over each one's number of items."),
    Column("item_variance", "float", "The variance between the items of one replicate."),
)


def replicates(assay: str, scored_by: str = "replicates") -> Table:
    """A row per replicate, time point and readout."""
    columns = (
        PLATE,
        *CONDITION,
        ROLE,
        VERSUS,
        _REPLICATE,
        _REPLICATE_ID,
        _READOUT,
        _WEIGHT,
        Column("n", "int", "Items behind the score; 1 for a score of the whole well."),
        Column("score", "float", "The readout's mean over those items."),
        Column("sd", "float", "Its standard deviation among them."),
        Column("baseline", "float", "The score that the same specimens, or else the same well, had before treatment."),
        EXPERIMENT,
        _PROTOCOL,
        *_ABOUT,
    )
    return Table(assay, scored_by, "replicates", "Each well's or dish's score on each readout.", columns)


def contrasts(assay: str, scored_by: str = "replicates", *extra: Column) -> Table:
    """A row per plate, condition and readout, with the assay's `extra` columns."""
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
        Column("se", "float", "The difference's standard error, from this plate alone."),
        Column("df", "float", "That error's degrees of freedom."),
        Column("least_difference", "float", "The difference; for erratic replicates, that of the least moved one."),
        Column("null_se", "float", "The standard error that the difference would have without any effect."),
        Column("null_df", "float", "That error's degrees of freedom."),
        Column("scale", "float", "The standard deviation of one replicate of the comparator."),
        Column("assumed", "bool", "Whether `dish_variance` stood in for an estimate, on this plate alone."),
        _P_READOUT,
        _BULK_Z,
        Column("score", "float", "The condition's mean score."),
        Column("lowest", "float", "Its lowest replicate's."),
        Column("highest", "float", "Its highest replicate's."),
        *_SUMS,
        *(Column(f"comparator_{own.name}", own.kind, "The same for the comparator.") for own in (_N_ITEMS, *_SUMS)),
        EXPERIMENT,
        _PROTOCOL,
        *_ABOUT,
        Column("at_baseline", "bool", "Whether this was measured before treatment."),
        Column("since_baseline", "bool", "Whether the scores allow for what was measured before treatment."),
        Column("library", "text", "On a library plate: `B-score`, or `median` where the layout allows no polish."),
        Column("dish_variance", "float", "The setting of that name."),
        REASON,
        *extra,
    )
    description = "Each condition beside its comparator on one plate, readout by readout: what the model is fitted to."
    return Table(assay, scored_by, "contrasts", description, columns)


def _of_the_model(assay: str) -> list[Table]:
    variances = (
        _GROUP,
        _TIME,
        _COMPARATOR,
        _READOUT,
        _WEIGHT,
        _MEASUREMENT,
        Column("item_sd", "float", "The SD of the score between the items of one replicate."),
        Column("replicate_sd", "float", "Its SD between replicates."),
        Column("replicate_df", "float", "The degrees of freedom of the error."),
        Column("experiment_sd", "float", "The SD of a condition from one experiment to the next, beyond the error."),
        Column("experiment_df", "float", "The degrees of freedom of `experiment : condition`."),
        Column("plate_sd", "float", "The SD between the plates of one experiment."),
        Column("bulk_sd", "float", "On library plates, the robust SD between the samples."),
        Column("assumed", "bool", "Whether `dish_variance` stood in for an estimate."),
    )
    readout_effects = (
        *CONDITION,
        _READOUT,
        _WEIGHT,
        _N,
        _DIFFERENCE,
        Column("low", "float", "The lower end of the difference's 95% interval."),
        Column("high", "float", "The upper end."),
        _SHIFT,
        _P_READOUT,
        _BULK_Z,
    )
    changes = (
        *CONDITION,
        _MEASUREMENT,
        _MEASUREMENT_UNIT,
        Column(
            "control", "float", "The comparator's level: a geometric mean for sizes and moduli.", "measurement_unit"
        ),
        Column("treated", "float", "The condition's level, allowing for plates and baselines.", "measurement_unit"),
        Column("change_percent", "float", "The change from control. Null where the measurement has no true zero.", "%"),
        Column("change_low", "float", "The lower end of its 95% interval.", "%"),
        Column("change_high", "float", "The upper end.", "%"),
        _P_READOUT,
        _SHIFT,
        _N,
        _N_EXPERIMENTS,
        _READOUT,
        _WEIGHT,
        _AMOUNT,
        _TRANSFORM,
        _WORDING,
    )
    responses = (
        PLATE,
        EXPERIMENT,
        *CONDITION,
        ROLE,
        _REPLICATE_ID,
        _COMPARATOR,
        *_DESCRIBED,
        Column("n", "int", "Items behind the value."),
        Column("value", "float", "As measured. An amount is 0 where every item was lost.", "measurement_unit"),
        Column("percent_of_control", "float", "Of its comparator, allowing for baselines and library positions.", "%"),
    )
    point = (
        _DIFFERENCE,
        Column("precision", "float", "The weight of that difference."),
        Column("squares", "float", "The replicates' weighted sum of squares."),
        Column("n", "float", "Their number."),
    )
    dose_points = (
        PLATE,
        EXPERIMENT,
        *CONDITION,
        _COMPARATOR,
        _READOUT,
        _WEIGHT,
        _MEASUREMENT,
        _TRANSFORM,
        Column("zero", "float", "Where the measurement is 0, on the curve's scale."),
        Column("scale", "float", "The standard deviation of one replicate."),
        _N_EXPERIMENTS,
        Column("block", "int", "The same for the points that share a baseline."),
        *point,
        _STARTS_FROM,
        *(Column(f"start_{own.name}", "float", "The same for the start of the curve, at dose 0.") for own in point),
    )
    tables = {
        "model": ("How much each readout varies between items, replicates and experiments.", variances),
        "tests": (
            "Each condition's test, before the correction for testing many.",
            (*_TEST, _BULK_Z, REASON, *_TEST_TOO),
        ),
        "treatment_tests": (
            "Each treatment's test, before the correction for testing many.",
            (_TREATMENT, _GROUP, ROLE, _P_TREATMENT, _TIME_DESCRIBED, _CAVEAT),
        ),
        "readout_effects": ("How far each readout's score moved, over all plates.", readout_effects),
        "changes": ("How much each measurement changed, in its own unit and in percent.", changes),
        "responses": ("Each well's or dish's measurements, and their percent of control.", responses),
        "dose_points": ("The means to which the dose-response curves are fitted.", dose_points),
    }
    return [Table(assay, "model", name, *declared) for name, declared in tables.items()]


_STARTS_FROM = Column("starts_from", "text", "For a combination, the partner at a fixed dose, which alone is dose 0.")


def effects(assay: str, *extra: Column) -> Table:
    """A row per condition, with the assay's `extra` columns."""
    description = "The hit test of each condition over all its plates, before the correction for testing many."
    columns = (*_TEST, _BULK_Z, REASON, *extra, *_TEST_TOO)
    return Table(assay, "effects", "effects", description, columns, further=_ASSAYS_OWN)


def dose_response(assay: str) -> Table:
    """A row per treatment, group, time point and readout."""
    columns = (
        _TREATMENT,
        _GROUP,
        _TIME,
        Column("readout", "text", "What was fitted. `effect` is the tested readout with the clearest curve, in SDs."),
        *_EC50,
        _UNIT,
        Column("hill", "float", "The curve's slope."),
        Column("bottom", "float", "The fitted score at no dose, less the comparator's."),
        Column("top", "float", "The same at a saturating dose. Null for the logarithm of nothing."),
        Column("midpoint", "float", "The best-fitting curve's midpoint, even where it is no EC50 to quote.", "unit"),
        Column("fitted_readout", "text", "The readout behind the curve: for `effect`, the one that was picked."),
        Column("scale", "float", "What `bottom` and `top` are multiplied by to be in that readout's units."),
        Column("n_doses", "int", "Doses above zero."),
        Column("n", "int", "Replicates in the fit, the comparator's included."),
        Column("p_value", "float", "The curve against a flat line."),
        REASON,
        _MEASUREMENT,
        _IC50,
        Column("ic50_low", "float", "The lower end of its 95% interval, or a lower bound.", "unit"),
        Column("ic50_high", "float", "The upper end, or an upper bound.", "unit"),
        Column("emax_percent", "float", "The change from dose 0 to the highest dose.", "%"),
        Column("bottom_percent", "float", "The curve at no dose, in percent of control.", "%"),
        Column("top_percent", "float", "The curve at a saturating dose.", "%"),
        _STARTS_FROM,
        _GR50,
        Column("gr_max", "float", "The lower mean GR of the two highest doses: 1 is untreated growth, 0 stasis."),
    )
    return Table(assay, "dose_response", "dose_response", "Four-parameter logistic fits to the replicates.", columns)


def hits(assay: str, *extra: Column) -> Table:
    """A row per non-control condition, with the assay's `extra` columns."""
    columns = (
        *_TEST,
        Column("q_value", "float", "Benjamini-Hochberg, across the assay's conditions."),
        Column("hit", "bool", "q ≤ 0.05. False before treatment, and null where no test is valid."),
        REASON,
        _BULK_Z,
        *extra,
        *_TEST_TOO,
    )
    return Table(assay, "hits", "hits", "Which conditions changed the cells.", columns, further=_ASSAYS_OWN)


def treatments(assay: str) -> Table:
    """A row per treatment and group."""
    columns = (
        _TREATMENT,
        _GROUP,
        Column("hit", "bool", "q ≤ 0.05. Null where no test is valid."),
        _P_TREATMENT,
        Column("q_value", "float", "Benjamini-Hochberg, across the assay's treatments."),
        _TIME_DESCRIBED,
        Column("measurement", "text", "The measurement that the potency and the largest change belong to."),
        Column("lowest_active_dose", "float", "The lowest dose that is a hit by itself, at any time.", "unit"),
        Column("largest_change_percent", "float", "That measurement's largest change at any dose.", "%"),
        *_EC50,
        _IC50,
        _GR50,
        _UNIT,
        Column("summary", "text", "What the treatment did, in one sentence."),
        ROLE,
        replace(_DOSE, description="The dose that is described: the highest, unless a lower one did clearly more."),
        Column("typed_unit", "text", "The molar unit that the plate map uses, where it is not µM."),
        Column("readout", "text", "The readout behind `measurement`."),
        _EFFECT,
        _N,
        _N_EXPERIMENTS,
        Column("evidence", "text", "Those two in words, as in `6 wells, 1 experiment`."),
        _CAVEAT,
    )
    return Table(assay, "hits", "treatments", "One verdict and one sentence for each treatment.", columns)


def quality(assay: str) -> Table:
    """A row per plate and check."""
    columns = (
        PLATE,
        Column("check", "text", "The check's name."),
        Column("passed", "bool", "A check that does not apply to the plate passes."),
        Column("detail", "text", "What was found."),
    )
    return Table(assay, "quality", "quality", "Each plate's quality checks.", columns)


def tables(assay: str, *, scored_by: str = "replicates", of_wells: bool = False) -> tuple[Table, ...]:
    """The tables that every assay has. `scored_by` is the plate asset that stores the replicates' scores.

    `of_wells` says that the assay's items are whole wells, and so are their own profiles.
    """
    of_plates = replicates(assay, scored_by), contrasts(assay, scored_by), quality(assay)
    answers = effects(assay), dose_response(assay), hits(assay), treatments(assay)
    return *of_plates, *_of_the_model(assay), *answers, *comparisons.tables(assay, of_wells=of_wells)
