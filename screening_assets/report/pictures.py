"""The report's figures of one plate or one treatment, as pictures for the Dagster UI."""

import numpy as np
import pandas as pd

from screening_assets.report.comparators import Comparators
from screening_assets.report.figure import records
from screening_assets.report.figures.dose_response import dose_response
from screening_assets.report.figures.plate import heat_map, shape_of
from screening_assets.report.results import with_unit
from screening_assets.stats.readouts import natural


def plate_picture(replicates: pd.DataFrame) -> bytes | None:
    """A heat map of the first measurement of a plate's `replicates`, at its last time. None without wells."""
    wells = replicates[(replicates["replicate"] == "well") & replicates["measurement"].notna()].dropna(subset="score")
    if wells.empty:
        return None
    wells = _latest(
        wells[wells["readout"] == wells.sort_values("amount", ascending=False, kind="stable")["readout"].iloc[0]]
    )
    rows = records(wells[["role"]].assign(well=wells["replicate_id"], condition=wells["treatment"]))
    title = with_unit(*wells[["measurement", "measurement_unit"]].iloc[0])
    return heat_map(
        rows, natural(wells["score"].to_numpy(), wells).tolist(), shape_of(wells["replicate_id"]), title
    ).png


def treatment_picture(changes: pd.DataFrame, fits: pd.DataFrame, responses: pd.DataFrame) -> bytes | None:
    """The response of a treatment's most changed measurement at its last time, from its rows of `changes` and
    `dose_response` and from the whole of `responses`. None if it has no comparator."""
    changes = _latest(changes.dropna(subset="change_percent"))
    if changes.empty:
        return None
    lead = (
        changes.assign(size=changes["change_percent"].abs() * (changes["p_value"] < 0.05)).nlargest(1, "size").iloc[0]
    )

    def drawn(rows: pd.DataFrame) -> pd.DataFrame:
        return rows[(rows["readout"] == lead["readout"]) & np.isclose(rows["time_h"], lead["time_h"], equal_nan=True)]

    responses = drawn(responses)
    own = responses[
        (responses["treatment"].str.casefold() == lead["treatment"].casefold()) & (responses["role"] != "control")
    ]
    if not (points := records(own.dropna(subset="percent_of_control"))):
        return None
    near = responses["plate"].isin(own["plate"]) | responses["experiment"].isin(own["experiment"].dropna())
    references = Comparators(records(responses[near])).responses(points)
    return dose_response(points, references, records(drawn(changes)), records(drawn(fits)), library=False).png


def _latest(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[~(rows["time_h"] < rows["time_h"].max())]
