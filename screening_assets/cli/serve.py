"""`screening serve`."""

from typing import Annotated

import typer

from screening_assets.cli.console import StudyPath, stderr


def serve(
    folder: StudyPath,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The web page's port.")] = 3000,
    host: Annotated[
        str, typer.Option(help="Any address but this machine's own shares the page, read-only.")
    ] = "127.0.0.1",
    allow_launch: Annotated[
        bool, typer.Option("--allow-launch", help="Let anyone who reaches a shared page start runs. It has no login.")
    ] = False,
) -> None:
    """Watch the inboxes, and show the lineage and the runs in the Dagster UI."""
    from screening_assets.api import Study
    from screening_assets.defs.server import serve_study

    serve_study(Study.open(folder).path, host=host, port=port, allow_launch=allow_launch, say=stderr.print)
