"""An assay's answer in the terminal: a line per treatment."""

import pandas as pd

from screening_assets.errors import some
from screening_assets.stats.effects import BEFORE, UNEVEN
from screening_assets.stats.words import counted, dose_text, number
from screening_assets.study.folder import StudyFolder
from screening_assets.study.reading import read_table

_MOST_LINES = 40
_MOST_NAMED = 8


def treatment_lines(study: StudyFolder, assay: str) -> list[str]:
    """A heading, each treatment's summary with the hits first, and then what could not be tested and why."""
    treatments, conditions = (
        read_table(study.store, study.catalog.tables[f"{assay}_{name}"]) for name in ("treatments", "hits")
    )
    if treatments.empty:
        return [f"{assay}: no treatment was tested. `screening status` says why."]
    n_hits, n_untested = treatments["hit"].eq(True).sum(), treatments["p_value"].isna().sum()
    verb = "is a hit" if 1 in (n_hits, len(treatments)) else "are hits"
    heading = f"{assay}: {n_hits:,} of {counted(len(treatments), 'treatment')} {verb}"
    lines = [heading + f", and {n_untested:,} could not be tested" * bool(n_untested)]
    shown = treatments.head(_MOST_LINES if len(treatments) <= _MOST_LINES else min(n_hits, _MOST_LINES))
    for name, hit, summary in zip(_names(shown), shown["hit"].eq(True), shown["summary"], strict=True):
        lines.append(f"  {'*' if hit else ' '} {name}: {summary}")
    if more := len(treatments) - len(shown):
        lines.append(f"    ... and {more:,} more, in the report and in the table {assay}_treatments")

    untested = conditions[conditions["p_value"].isna() & (conditions["role"] != "blank")]
    untested = untested[~untested["reason"].isin((BEFORE, UNEVEN))]
    wholly = set(_names(treatments[treatments["p_value"].isna()]))
    typed = dict(zip(_names(treatments), treatments["typed_unit"], strict=True))
    for reason, rows in untested.groupby("reason", sort=False):
        names = [
            name if name in wholly else name + _place(row, typed.get(name))
            for name, row in zip(_names(rows), rows.to_dict("records"), strict=True)
        ]
        lines.append(f"  Not tested: {some(list(dict.fromkeys(names)), _MOST_NAMED)}. {reason}")
    for reason, rows in treatments[treatments["p_value"].notna()].groupby("reason", sort=False):
        lines.append(f"  Note on {some(_names(rows), _MOST_NAMED)}. {reason}")
    return lines


def _names(rows: pd.DataFrame) -> list[str]:
    return [
        name if pd.isna(group) else f"{name} in {group}"
        for name, group in zip(rows["treatment"], rows["group"], strict=True)
    ]


def _place(row: dict, typed: str | None) -> str:
    parts = [] if pd.isna(row["dose"]) else [dose_text(row["dose"], row["unit"], typed)]
    parts += [] if pd.isna(row["time_h"]) else [f"{number(row['time_h'], 4)} h"]
    return f" at {' and '.join(parts)}" if parts else ""
