"""What growth, synergy and similarity add to an assay's potencies and to its line for each drug."""

from typing import Any

import numpy as np
import pandas as pd

from screening_assets.assays.results.extension import Extension, Tables, own_rows
from screening_assets.planning.step import Step
from screening_assets.stats import add_to_summary
from screening_assets.stats.grouping import look_up, values_at


def _with_gr(step: Step, tables: Tables) -> Tables:
    fits, curves = tables["dose_response"], own_rows(step, "gr_curves")
    if fits.empty or curves.empty:
        return {}
    gr50, gr_max = values_at(curves, ["gr50", "gr_max"], look_up(fits, curves, ["group", "time_h", "measurement"]))
    return {"dose_response": fits.assign(gr50=gr50, gr_max=gr_max)}


def _with_comparisons(step: Step, tables: Tables) -> Tables:
    from screening_assets.stats.similarity import resemblances
    from screening_assets.stats.synergy import departures
    from screening_assets.stats.words import dose_text

    treatments = tables["treatments"]
    curves, pairs, nearest = (step.read(step.table(name)) for name in ("gr_curves", "synergy", "similarity"))

    def own(table: pd.DataFrame, column: str, key: list[str]) -> list[Any]:
        values = [*table[column], None]
        return [values[at] for at in look_up(treatments, table, key)]

    timed = ["treatment", "group", "time_h"]
    gr50 = np.array(own(curves, "gr50", timed), float)
    doses = zip(gr50, treatments["unit"], treatments["typed_unit"], strict=True)
    summarised, is_hit = treatments.assign(gr50=gr50), treatments["hit"].eq(True).fillna(False)
    for phrases in (
        [f"GR50 {dose_text(dose, *units, digits=2)}" if dose > 0 else None for dose, *units in doses],
        own(departures(pairs), "phrase", timed),
        [name and f"most like {name}" for name in own(resemblances(nearest), "resembles", timed[:2])],
    ):
        summarised = add_to_summary(
            summarised, [text if hit else None for text, hit in zip(phrases, is_hit, strict=True)]
        )
    return {"treatments": summarised}


DOSE_RESPONSE = Extension(_with_gr, reads=("growth",))
HITS = Extension(_with_comparisons, reads=("growth", "synergy", "similarity"))
