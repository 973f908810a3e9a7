"""From AFM files to viscoelastic properties: `curves` and `maxwell_fits`."""

from functools import partial
from typing import Any

from screening_assets.assays.afm.curve_tables import (
    CURVE_FITS,
    CURVES,
    FIT_TRACES,
    FITTED,
    MAXWELL_FITS,
    SHORTENED_FITS,
)
from screening_assets.assays.afm.settings import AfmSettings
from screening_assets.assays.supplied import SUPPLIED, supplied_table
from screening_assets.errors import UsageError
from screening_assets.planning.asset import Output, asset
from screening_assets.planning.incremental import per_file, work_key
from screening_assets.planning.step import Step

_FILES_PER_TASK = 64


@asset("afm", "plate", settings=[], files=["data", "names"], version=2)
def curves(step: Step) -> Output:
    """Every force curve of the plate, with its segments, its calibration, and a hash that shows if it changes."""
    from screening_assets.assays.afm.curve_files import inspect_curves

    if step.plate.entry == "table":
        return Output({}, SUPPLIED)
    listing = step.plate.listing
    jobs = {file.path: (work_key(step, file), (file.path, listing.folder / file.path)) for file in listing.data}
    return Output({CURVES: per_file(step, CURVES, jobs, inspect_curves, chunk=_FILES_PER_TASK, holds_gil=True)})


@asset("afm", "plate", reads=["curves"], settings=sorted(AfmSettings.INPUT_KEYS), files=["tables"], version=2)
def maxwell_fits(step: Step) -> Output:
    """Stiffness and viscosity: a Hertz fit of every curve, and a power law and a Maxwell model of each hold."""
    from screening_assets.mechanics import trace_examples
    from screening_assets.mechanics.population import shorter_holds

    if step.plate.entry == "table":
        return supplied_table(step, MAXWELL_FITS)
    folder, options = step.plate.listing.folder, step.settings.fit_options()
    listed = step.read(CURVES, mapped=False)
    shorter = shorter_holds(listed)
    jobs = {
        source: (work_key(step, digest, repr(options), shorter[source]), (source, folder / source, shorter[source]))
        for source, digest in listed[["source", "content_hash"]].drop_duplicates().to_numpy()
    }
    fits = {}
    for table in FITTED:
        due = {source: job for source, job in jobs.items() if table is not SHORTENED_FITS or shorter[source]}
        work = partial(_fit_table, table=table, options=options)
        fits[table] = per_file(step, table, due, work, chunk=_FILES_PER_TASK, holds_gil=True)
    if (fits[CURVE_FITS]["status"] == "no_tip").any():
        raise UsageError(
            f"The curves of {step.name} do not record the tip, on which every modulus depends. Give it under [afm] "
            'in study.toml, such as: tip = { shape = "pyramid", half_angle_deg = 22 }'
        )
    return Output(fits | {FIT_TRACES: trace_examples(folder, fits[CURVE_FITS], options)})


def _fit_table(files: Any, *, table: Any, options: Any) -> Any:
    from screening_assets.assays.afm.curve_files import fit_curves

    rows = fit_curves(files, options=options)
    return next(frame for each, frame in rows.items() if each.name == table.name)


RECIPES = [curves, maxwell_fits]
