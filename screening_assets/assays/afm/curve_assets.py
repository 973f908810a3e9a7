"""From AFM files to viscoelastic properties: `curves` and `maxwell_fits`."""

from functools import partial

from screening_assets.assays.afm.curve_tables import CURVES, FIT_TRACES, MAXWELL_FITS
from screening_assets.assays.afm.settings import AfmSettings
from screening_assets.assays.supplied import SUPPLIED, supplied_table
from screening_assets.errors import UsageError
from screening_assets.planning.asset import Output, asset
from screening_assets.planning.incremental import per_file, work_key
from screening_assets.planning.step import Step

_FILES_PER_TASK = 64


@asset("afm", "plate", settings=[], files=["data", "names"])
def curves(step: Step) -> Output:
    """Every force curve of the plate, with its segments, its calibration, and a hash that shows if it changes."""
    from screening_assets.assays.afm.curve_files import inspect_curves

    if step.plate.entry == "table":
        return Output({}, SUPPLIED)
    listing = step.plate.listing
    jobs = {file.path: (work_key(step, file), (file.path, listing.folder / file.path)) for file in listing.data}
    return Output({CURVES: per_file(step, CURVES, jobs, inspect_curves, chunk=_FILES_PER_TASK, holds_gil=True)})


@asset("afm", "plate", reads=["curves"], settings=sorted(AfmSettings.INPUT_KEYS), files=["tables"])
def maxwell_fits(step: Step) -> Output:
    """The stiffness and viscosity of each cell, from a five-element Maxwell model fitted to its stress relaxation."""
    from screening_assets.assays.afm.curve_files import fit_curves
    from screening_assets.mechanics import trace_examples

    if step.plate.entry == "table":
        return supplied_table(step, MAXWELL_FITS)
    folder, options = step.plate.listing.folder, step.settings.fit_options()
    files = step.read(CURVES, mapped=False)[["source", "content_hash"]].drop_duplicates().to_numpy()
    jobs = {source: (work_key(step, digest, repr(options)), (source, folder / source)) for source, digest in files}
    fits = per_file(
        step, MAXWELL_FITS, jobs, partial(fit_curves, options=options), chunk=_FILES_PER_TASK, holds_gil=True
    )
    if (fits["status"] == "no_tip").any():
        raise UsageError(
            f"The curves of {step.name} do not record the tip, on which every modulus depends. Give it under [afm] "
            'in study.toml, such as: tip = { shape = "pyramid", half_angle_deg = 22 }'
        )
    return Output({MAXWELL_FITS: fits, FIT_TRACES: trace_examples(folder, fits, options)})


RECIPES = [curves, maxwell_fits]
