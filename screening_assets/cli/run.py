"""`screening init` and `screening run`."""

from typing import Annotated

import typer

from screening_assets.cli.console import StudyPath, printable, stderr

_MOST_ARCHIVED_SHOWN = 3


def init(folder: StudyPath) -> None:
    """Make a study: its folders, a commented study.toml and a plate-map template."""
    from screening_assets.api import Study
    from screening_assets.assays.registry import catalog

    study = Study.init(folder)
    print(f"Made the study {study.path}")
    inboxes = ", ".join(f"inbox/{assay}" for assay in catalog().assays)
    print(f"Put each plate's folder in one of {inboxes}, with its platemap.csv")
    print(f"(see platemaps/_template.csv). Then: screening check {folder}, and screening run {folder}")


def run(
    folder: StudyPath,
    assay: Annotated[list[str] | None, typer.Option(help="Look only at this assay's plates.")] = None,
    plate: Annotated[list[str] | None, typer.Option(help="Look only at this plate.")] = None,
    treatment: Annotated[
        list[str] | None, typer.Option(help="Backfill this treatment, from the plates that hold it.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Compute again what is up to date.")] = False,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Try again what failed on the same inputs.")
    ] = False,
) -> None:
    """Bring every asset up to date, and print what each drug did."""
    from screening_assets.api import Study
    from screening_assets.cli.progress import ProgressListener, progress_bar

    study = Study.open(folder)
    with progress_bar() as bar:
        result = study.run(
            assay=assay or (),
            plate=plate or (),
            treatment=treatment or (),
            force=force,
            retry_failed=retry_failed,
            listener=ProgressListener(bar),
        )
    stderr.print(f"Computed {len(result.computed):,} asset partitions." if result.computed else "Nothing was due.")
    _print_results(study.path)
    for failure in result.failed:
        where = " ".join(
            filter(None, (f"{failure.assay}/{failure.asset}".lstrip("/"), failure.plate, failure.treatment))
        )
        stderr.print(f"Failed: {where}: {failure.reason}")
    if result.failed:
        raise typer.Exit(2 if result.wrong_settings else 1)


def _print_results(root: StudyPath) -> None:
    from screening_assets.assays.registry import open_study
    from screening_assets.assays.results.printout import treatment_lines

    study = open_study(root)
    notes = [e for e in study.store.left_out() if not e.treatment and e.status not in ("failed", "refused", "excluded")]
    if (archived := sum(entry.status == "archived" for entry in notes)) > _MOST_ARCHIVED_SHOWN:
        notes = [entry for entry in notes if entry.status != "archived"]
        stderr.print(f"{archived} plates are archived and still count. `screening status` says how to withdraw one.")
    for entry in notes:
        stderr.print(f"Note: {' '.join(filter(None, (entry.assay, entry.plate)))}: {entry.reason}")
    assays = [assay for assay in study.assays if study.store.keys(study.catalog.tables[f"{assay}_plate_map"])]
    if not assays and not study.store.left_out():
        example = study.inboxes(next(iter(study.assays)))[0] / "P001"
        stderr.print(f"The study has no plates. Give each a folder of its own, such as {example}.")
    for assay in assays:
        print("", *map(printable, treatment_lines(study, assay)), sep="\n")
    if study.report.exists():
        print(f"\nReport: {study.report}")
