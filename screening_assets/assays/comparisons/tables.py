"""The tables of growth, synergy and similarity."""

from screening_assets.study.schema import Column, Table
from screening_assets.study.tables.common import CONDITION, PLATE, REASON, ROLE

_TREATMENT, _, _UNIT, _GROUP, _TIME = CONDITION
_MEASUREMENT = Column("measurement", "text", "The size, count or signal that the row is about.")
_PAIR = (
    *CONDITION,
    Column("other", "text", "The other treatment."),
    Column("other_dose", "float", "Its dose.", "other_unit"),
    Column("other_unit", "text", "That dose's unit."),
    Column("other_time_h", "float", "Its time point.", "h"),
    Column("similarity", "float", "The cosine of the two profiles: 1 is the same change, 0 unrelated, -1 opposite."),
)


def growth(assay: str) -> Table:
    """A row per replicate and time."""
    columns = (
        PLATE,
        Column("experiment", "text", "The independent repeat."),
        *CONDITION,
        ROLE,
        Column("replicate_id", "text", "The well or the dish."),
        _MEASUREMENT,
        Column("measurement_unit", "text", "Its unit."),
        Column("size", "float", "Its value.", "measurement_unit"),
        Column("relative_size", "float", "As a multiple of the size at time 0 or, without that, at the first scan."),
        Column("gr", "float", "Growth-rate inhibition: 1 is untreated growth, 0 stasis, and -1 complete loss."),
        REASON,
    )
    return Table(assay, "growth", "growth", "How each well or dish grew, controls included.", columns)


def gr_curves(assay: str) -> Table:
    """A row per treatment, group and time."""
    columns = (
        _TREATMENT,
        _GROUP,
        _TIME,
        _MEASUREMENT,
        Column("gr50", "float", "The dose at which the fitted GR is 0.5.", "unit"),
        _UNIT,
        Column("gr_max", "float", "The lower mean GR of the two highest doses."),
    )
    return Table(assay, "growth", "gr_curves", "Each treatment's potency and efficacy against growth.", columns)


def synergy(assay: str) -> Table:
    """A row per pair of doses, group and time."""
    drugs = (
        column
        for side, which in (("a", "first"), ("b", "second"))
        for column in (
            Column(f"drug_{side}", "text", f"The {which} drug, in alphabetical order."),
            Column(f"dose_{side}", "float", "Its dose.", f"unit_{side}"),
            Column(f"unit_{side}", "text", "That dose's unit."),
            Column(f"percent_{side}", "float", "What that dose leaves alone.", "% of control"),
        )
    )
    excesses = (
        column
        for model, expected in (("bliss", "independent drugs would give"), ("hsa", "the stronger drug gives alone"))
        for column in (
            Column(f"{model}_excess", "float", f"Inhibition beyond what {expected}. Positive is synergy.", "points"),
            Column(f"{model}_low", "float", "The lower end of its 95% interval.", "points"),
            Column(f"{model}_high", "float", "The upper end.", "points"),
        )
    )
    columns = (
        *drugs,
        _GROUP,
        _TIME,
        Column("treatment", "text", "The combination's name in the other tables."),
        _MEASUREMENT,
        Column("n", "int", "Replicates of the combination."),
        Column("n_experiments", "int", "The experiments that they come from."),
        Column("percent_of_control", "float", "What the two leave together.", "% of control"),
        *excesses,
        REASON,
    )
    return Table(assay, "synergy", "synergy", "Each combination of two drugs against the two alone.", columns)


def replicate_profiles(assay: str) -> Table:
    """A row per replicate at the plate's last time."""
    description = "Each well's or dish's median of every feature, at the plate's last time point."
    columns = (PLATE, *CONDITION, ROLE)
    return Table(assay, "replicate_profiles", "replicate_profiles", description, columns, further="The features.")


def similarity(assay: str) -> Table:
    """A row per active condition and one of its nearest others."""
    columns = (*_PAIR, Column("rank", "int", "1 for the most similar."))
    description = "For each active condition, the ten most similar active conditions of other treatments."
    return Table(assay, "similarity", "similarity", description, columns)


def similarity_matrix(assay: str) -> Table:
    """A row per pair of conditions in the heat map."""
    columns = (
        *_PAIR,
        Column("row", "int", "The condition's place in the clustered order of its group, from 0."),
        Column("column", "int", "The other's place."),
    )
    description = "Every pair among the 120 strongest active conditions of a group: the clustered heat map."
    return Table(assay, "similarity", "similarity_matrix", description, columns)


def tables(assay: str, *, of_wells: bool = False) -> tuple[Table, ...]:
    """The tables of every assay. One `of_wells` has its profiles already, as its items."""
    shared = growth(assay), gr_curves(assay), synergy(assay), similarity(assay), similarity_matrix(assay)
    return shared if of_wells else (*shared, replicate_profiles(assay))
