"""The `screening` command. Each subcommand imports what it needs only when it runs."""

import atexit
import gc
import io
import os
import sys

import typer

from screening_assets import __version__
from screening_assets.cli import check, correct, demo, query, run, segment, serve, train
from screening_assets.errors import ScreeningError, UsageError

app = typer.Typer(
    help="Label-free drug screening: from a folder of plates to a list of hits.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _command in (
    demo.demo,
    run.init,
    check.check,
    run.run,
    serve.serve,
    query.status,
    query.sql,
    query.export,
    correct.correct,
    segment.segment,
    train.train,
    train.evaluate,
):
    app.command()(_command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"screening_assets {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Print the version."),
) -> None:
    pass


def main() -> None:
    """Run the command line. A user's mistake gives one message and no traceback."""
    # Work is spread over files, and matrices are small: BLAS threads would only spin against each other.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Most objects come from imports and last for ever. Searching them for cycles slows every short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A console that is not UTF-8 gets the code of a character that it lacks.
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="screening")
    except (ScreeningError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
