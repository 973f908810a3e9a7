"""The text and the tables on a treatment's page."""

from collections.abc import Sequence

from screening_assets.report.blocks import Cell, Marked, Paragraph, TextTable, treatment_link
from screening_assets.report.figure import Row
from screening_assets.report.figures.dose_response import potency
from screening_assets.report.labels import capital, condition_name, number, p_value, q_statement, signed
from screening_assets.report.results import grouped, with_unit
from screening_assets.stats.words import counted

_SIMILAR = 5


def verdict(hit: bool | None) -> Marked:
    """Whether something is a hit, in a word."""
    return Marked("Untested", "untested") if hit is None else Marked("Hit", "hit") if hit else Marked("No hit", "none")


def further_evidence(treatment: Row) -> str | None:
    """The numbers of replicates and experiments, unless the summary gives them."""
    return None if (treatment["evidence"] or "") in (treatment["summary"] or "") else treatment["evidence"]


def summary(row: Row) -> Paragraph:
    """A row of `treatments`."""
    group = row["group"] and Marked(row["group"], "strong")
    evidence = [further_evidence(row), q_statement(row["q_value"])]
    notes = [row["role"] == "positive" and "positive control", *evidence]
    caveat = row["reason"] if row["reason"] and row["reason"] not in (row["summary"] or "") else None
    details = Marked(" · ".join(filter(None, [*notes, caveat])), "detail")
    return Paragraph([verdict(row["hit"]), group, Marked(row["summary"] or "", "summary"), details], "verdict")


def clearest_first(changed: Sequence[Row]) -> list[Row]:
    """Rows of `changes` by their p-values and, without those, by their size."""
    return sorted(
        changed, key=lambda row: (1 if row["p_value"] is None else row["p_value"], -abs(row["change_percent"] or 0))
    )


def changes(changed: Sequence[Row], leading: list[str]) -> TextTable:
    """Rows of `changes`: the `leading` readouts first, and then the clearest."""
    clearest = clearest_first(changed)
    order = {readout: at for at, readout in enumerate(dict.fromkeys([*leading, *(row["readout"] for row in clearest)]))}
    rows: list[list[Cell]] = []
    for row in sorted(changed, key=lambda row: order[row["readout"]]):
        change = "" if row["change_percent"] is None else f"{signed(row['change_percent'])}%"
        interval = None if row["change_low"] is None else f"{signed(row['change_low'])} to {signed(row['change_high'])}"
        rows.append(
            [
                with_unit(row["measurement"], row["measurement_unit"]),
                condition_name(row, treatment=False),
                *(_level(row, column) for column in ("control", "treated")),
                Marked(change, "strong") if row["p_value"] is not None and row["p_value"] < 0.05 else change,
                interval,
                p_value(row["p_value"]),
            ]
        )
    header = ["Measurement", "Condition", "Control", "Treated", "Change", "95% interval", "p"]
    return TextTable("Changes", "Bold changes have p < 0.05, each tested on its own.", header, rows)


def _level(change: Row, column: str) -> str:
    is_share = change["transform"] == "share" and change[column] is not None
    return f"{change[column]:.0%}" if is_share else number(change[column])


def potencies(fits: Sequence[Row]) -> TextTable:
    """Rows of `dose_response`."""
    rows: list[list[Cell]] = [
        [
            capital(fit["measurement"]),
            condition_name(fit, treatment=False),
            *(potency(fit, kind) for kind in ("ec50", "ic50", "gr50")),
            None if fit["emax_percent"] is None else f"{signed(fit['emax_percent'])}%",
            None if fit["hill"] is None else number(fit["hill"], 2),
        ]
        for fit in fits
    ]
    header = ["Measurement", "Condition", "EC50", "IC50", "GR50", "At the top dose", "Hill slope"]
    return TextTable("Potency", "Each measurement has its own. In brackets are 95% intervals.", header, rows)


def conditions(tested: Sequence[Row]) -> TextTable:
    """Rows of `hits`."""
    rows: list[list[Cell]] = [
        [
            condition_name(row, treatment=False),
            verdict(row["hit"]),
            row["comparator"],
            f"{counted(int(row['n'] or 0), row['replicate'] or 'replicate')}, "
            f"{counted(int(row['n_experiments'] or 0), 'experiment')}",
            p_value(row["p_value"]),
            p_value(row["q_value"]),
            row["reason"],
        ]
        for row in tested
    ]
    header = ["Condition", "Verdict", "Against", "Replicates", "p", "q", "Note"]
    return TextTable("Each condition on its own", "The test of all measurements together.", header, rows)


def similar(pairs: Sequence[Row]) -> TextTable:
    """The nearest other treatments in rows of `similarity`, each at its most similar dose."""
    nearest = grouped(sorted(pairs, key=lambda row: -row["similarity"]), "other")
    rows: list[list[Cell]] = [
        [
            treatment_link(row["other"]),
            condition_name({"dose": row["other_dose"], "unit": row["other_unit"]}),
            number(row["similarity"], 2),
            condition_name(row, treatment=False),
        ]
        for row, *_ in list(nearest.values())[:_SIMILAR]
    ]
    header = ["Treatment", "Its dose", "Similarity", "To this treatment at"]
    return TextTable("Treatments that act alike", "The nearest among the active conditions.", header, rows)
