"""`screening check`."""

from typing import Annotated

import typer

from screening_assets.cli.console import StudyPath, printable, stderr


def check(
    folder: StudyPath,
    plate: Annotated[list[str] | None, typer.Option(help="Look only at this plate.")] = None,
) -> None:
    """Show how every plate, map and file name is understood, and each problem. Nothing is computed or written."""
    from screening_assets.assays.registry import open_study
    from screening_assets.cli.inbox_check import check_inboxes
    from screening_assets.cli.plate_check import check_plate
    from screening_assets.errors import UsageError
    from screening_assets.study.checks import exclusion_problems

    study = open_study(folder)
    plates = [found for assay in study.assays for found in study.plates(assay)]
    names = {found.name.casefold() for found in plates}
    for name in plate or []:
        if name.casefold() not in names:
            raise UsageError(f'No inbox has a plate "{name}". A plate has the name of its folder.')
    asked = {name.casefold() for name in plate} if plate else names

    results = [check_plate(study, found) for found in plates if found.name.casefold() in asked]
    listings = [result.listing for result in results if result.listing]
    n_problems = sum(result.n_problems for result in results) + (0 if plate else check_inboxes(study, names, listings))
    n_failed = sum(result.failed for result in results)
    mistyped = exclusion_problems(study)
    for problem in mistyped:
        print(printable(f"Error: {problem}"))
    if not plates:
        stderr.print(f"The study has no plates. Give each a folder, such as {study.inboxes('spheroid')[0] / 'P001'}.")
    print(f"Plates: {len(results)}. Cannot be used: {n_failed}. Other problems: {n_problems + len(mistyped)}.")
    if n_failed or mistyped:
        raise typer.Exit(1)
