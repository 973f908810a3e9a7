"""The quality check on settings that the files overrode."""

import numpy as np
import pandas as pd

from screening_assets.assays.afm.curve_tables import CURVE_FITS
from screening_assets.assays.results.extension import Extension, Tables
from screening_assets.errors import some
from screening_assets.mechanics.options import FitOptions
from screening_assets.planning.step import Step

CHECKS = {"calibration": "The tip, spring constant and sensitivity in study.toml are the ones that were used."}


def unused_settings(curves: pd.DataFrame, options: FitOptions) -> dict[str, str]:
    """A sentence for each setting that differs from what some usable curves were fitted with."""
    curves, found = curves[curves["status"] == "ok"], {}
    for key, column in (("spring_constant", "spring_constant_n_m"), ("sensitivity_nm_v", "sensitivity_nm_v")):
        if (given := getattr(options, key)) is None:
            continue
        used = curves.loc[~np.isclose(curves[column], given, rtol=0.01), column]
        start = f"{key} = {given:g} was not used for {len(used):,} of {len(curves):,} curves"
        if used.notna().any():
            recorded = some(dict.fromkeys(f"{value:.3g}" for value in np.unique(used.dropna())))
            found[key] = f"{start}, whose files record {recorded}. Set recalibrate = true to use it, or remove it."
        elif len(used):
            found[key] = f"{start}, whose files give a force and no sensitivity to replace. Remove it."
    if options.tip and len(other := curves.loc[curves["tip"] != str(options.tip), "tip"]):
        found["tip"] = f"tip was not used for {len(other):,} curves, whose files record a {some(other.unique())}."
    return found


def _check(step: Step, tables: Tables) -> Tables:
    unused = unused_settings(step.read(CURVE_FITS), step.settings.fit_options())
    detail = " ".join(unused.values()) or "No file contradicts the settings."
    verdict = pd.DataFrame({"plate": [step.name], "check": "calibration", "passed": not unused, "detail": detail})
    return {"quality": pd.concat([tables["quality"], verdict], ignore_index=True)}


CALIBRATION = Extension(_check, reads=["maxwell_fits"], settings=["tip", "spring_constant", "sensitivity_nm_v"])
