"""Each dish's scores for the shared hit test, with plain words for what they measure."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from screening_assets import stats
from screening_assets.mechanics.population.cells import ON_LOG_SCALE, log_scale, properties_of
from screening_assets.mechanics.population.protocols import COVERAGE, FROM_PAUSE, name_protocols
from screening_assets.stats.grouping import group_rows, mean

LOG = "log_"
LOST = ("no_contact", "too_stiff", "too_deep", "saturated", "poor_fit", "unresolved", "no_relaxation")
"""The statuses that a drug can cause, by detaching or changing the cells. Only archived plates have the last two."""

_LOSS_WEIGHT = 4
_STIFF = "{fold} times as stiff", "{percent} softer"
_VISCOUS = "{fold} times as viscous", "{percent} less viscous"
_SLOW = "relaxation takes {fold} times as long", "relaxation is {percent} shorter"
_FLUID = "more fluid (fluidity {treated} against {control})", "more solid (fluidity {treated} against {control})"
# Stiffness gets the most weight. What mostly follows from the others gets little, but may be all that a table has.
_MEASUREMENTS = {
    "e_inst_pa": (4, "instantaneous stiffness", "Pa", _STIFF),
    "e_hertz_pa": (2, "stiffness", "Pa", _STIFF),
    "e_inf_pa": (1, "long-term stiffness", "Pa", _STIFF),
    "fluidity": (1, "fluidity", None, _FLUID),
    "tau1_s": (1, "fast relaxation time", "s", _SLOW),
    "tau2_s": (1, "slow relaxation time", "s", _SLOW),
    "e_power_pa": (0.2, "stiffness at 1 s", "Pa", _STIFF),
    "e1_pa": (0.2, "stiffness that relaxes fast", "Pa", _STIFF),
    "e2_pa": (0.2, "stiffness that relaxes slowly", "Pa", _STIFF),
    "eta1_pa_s": (0.2, "viscosity of the fast relaxation", "Pa·s", _VISCOUS),
    "eta2_pa_s": (0.2, "viscosity of the slow relaxation", "Pa·s", _VISCOUS),
    "indentation_m": (0.2, "indentation", "µm", ("", "")),
}


def score_replicates(cells: pd.DataFrame, *, clusters: Iterable[int] = ()) -> pd.DataFrame:
    """Each dish's mean log properties, its share of cells that gave a modulus, and its share in each of `clusters`.

    A dish meets only controls that were measured with its protocol. A property is left out of a condition in which too
    few cells have it, since those few would be a selection. Clusters never make a hit, so hits do not rest on the map.
    """
    approach, whole = name_protocols(cells)
    names = properties_of(cells) or ["e_inst_pa"]
    cells, intact = stats.with_loss(cells, lost=LOST, measurement="cells measurable", weight=_LOSS_WEIGHT)
    of_approach, scores = [intact], {}
    of_pause: list[stats.Readout] = []
    for name in names:
        # The indentation comes from the Maxwell fit's contact point where there is a hold.
        depends_on_pause = name in FROM_PAUSE or name == "indentation_m"
        (of_pause if depends_on_pause else of_approach).append(readout := _readout(name))
        values = log_scale(cells.reindex(columns=list({name, "e_inst_pa"})), name) + np.log(1e6) * (
            readout.unit == "µm"
        )
        scores[readout.name] = _where_common(values, cells.assign(protocol=whole if depends_on_pause else approach))
    for cluster in sorted(set(clusters)):
        of_pause.append(stats.Readout(f"cluster_{cluster}_share", 0))
        scores[of_pause[-1].name] = (cells["cluster"] == cluster).astype(float).where(cells["cluster"].notna())
    scored = cells.assign(**scores)
    parts = ((whole, of_pause), (approach, of_approach))
    return pd.concat(
        [stats.summarise_replicates(scored.assign(protocol=words), readouts) for words, readouts in parts if readouts],
        ignore_index=True,
    )


def _readout(name: str) -> stats.Readout:
    weight, measurement, unit, (more, less) = _MEASUREMENTS.get(name, (1, name.replace("_", " "), None, ("", "")))
    if name in ON_LOG_SCALE:
        return stats.Readout(
            LOG + name, weight, measurement=measurement, unit=unit, transform="log", more=more, less=less
        )
    return stats.Readout(name, weight, measurement=measurement, more=more, less=less)


def _where_common(values: np.ndarray, cells: pd.DataFrame) -> np.ndarray:
    condition, first = group_rows(cells, ["plate", *stats.CONDITION, "role", "protocol"])
    share = mean(condition, np.where(cells["status"] == "ok", np.isfinite(values), np.nan), len(first))
    return np.where(share[condition] >= COVERAGE, values, np.nan)
