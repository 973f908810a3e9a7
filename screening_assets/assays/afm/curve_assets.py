"""From AFM files to viscoelastic properties: `curves` and `maxwell_fits`."""

from functools import partial

import pandas as pd

from screening_assets.assays.afm.curve_tables import CURVE_FITS, CURVES, FIT_TRACES, FITTED, MAXWELL_FITS
from screening_assets.assays.afm.settings import AfmSettings
from screening_assets.assays.supplied import SUPPLIED, supplied_table
from screening_assets.errors import UsageError
from screening_assets.planning.asset import Output, asset
from screening_assets.planning.incremental import per_file, per_file_tables, work_key
from screening_assets.planning.step import Step
from screening_assets.study.reading import stack
from screening_assets.study.records import LOST

_FILES_PER_TASK = 64


@asset("afm", "plate", settings=[], files=["listed"], version=2)
def curves(step: Step) -> Output:
    """Every force curve of the plate, with its segments, its calibration, and a hash that shows if it changes."""
    from screening_assets.assays.afm.curve_files import inspect_curves

    if step.plate.entry == "table":
        return Output({}, SUPPLIED)
    folder = step.plate.path
    jobs = {source: (work_key(step), (source, folder / source)) for source in step.inventory.names("data")}
    rows = per_file(step, CURVES, jobs, inspect_curves, chunk=_FILES_PER_TASK, holds_gil=True)
    return Output({CURVES: rows.assign(content_hash=rows["source"].map(step.inventory.contents))})


@asset("afm", "plate", reads=["curves"], settings=sorted(AfmSettings.INPUT_KEYS), files=["listed"], version=2)
def maxwell_fits(step: Step) -> Output:
    """Stiffness and viscosity: a Hertz fit of every curve, and a power law and a Maxwell model of each hold."""
    from screening_assets.assays.afm.curve_files import fit_curves
    from screening_assets.mechanics import trace_examples
    from screening_assets.mechanics.population import shorter_holds

    if step.plate.entry == "table":
        return supplied_table(step, MAXWELL_FITS)
    folder, options = step.plate.path, step.settings.fit_options()
    listed = step.read(CURVES, mapped=False)
    shorter = shorter_holds(listed)
    jobs = {
        source: (work_key(step, repr(options), shorter[source]), (source, folder / source, shorter[source]))
        for source in listed["source"].unique()
    }
    work = partial(fit_curves, options=options)
    fits = per_file_tables(step, FITTED, jobs, work, chunk=_FILES_PER_TASK, holds_gil=True)
    present = fits[CURVE_FITS][~fits[CURVE_FITS]["source"].isin(step.inventory.archived)]
    if (present["status"] == "no_tip").any():
        raise UsageError(
            f"The curves of {step.name} do not record the tip, on which every modulus depends. Give it under [afm] "
            'in study.toml, such as: tip = { shape = "pyramid", half_angle_deg = 22 }'
        )
    traces = trace_examples(folder, present, options)
    return Output(fits | {FIT_TRACES: _with_archived_traces(step, traces, fits[MAXWELL_FITS])})


def _with_archived_traces(step: Step, traces: pd.DataFrame, fits: pd.DataFrame) -> pd.DataFrame:
    kept = step.inventory.archived.intersection(fits.loc[fits["status"] != LOST, "source"])
    stored = step.study.store.try_read(FIT_TRACES, step.node.key) if kept else None
    if stored is None:
        return traces
    return stack([traces, stored[stored["source"].isin(kept)]]).sort_values("source", kind="stable")


RECIPES = [curves, maxwell_fits]
