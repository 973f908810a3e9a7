"""`screening demo`."""

from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from screening_assets import atomic
from screening_assets.cli.console import stderr
from screening_assets.cli.run import run
from screening_assets.errors import UsageError


class Size(StrEnum):
    small = "small"
    paper = "paper"


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A new or empty folder.")] = Path("demo"),
    size: Annotated[Size, typer.Option(help="`paper` has the papers' numbers of images and curves.")] = Size.small,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the simulation.")] = 0,
) -> None:
    """Simulate an experiment of each assay as instrument files, run them, and print a line for each drug."""
    simulate(folder, size=size.value, seed=seed)
    run(folder)
    stderr.print(f"To see the lineage: screening serve {folder}")


def simulate(folder: Path, *, size: str, seed: int) -> None:
    """Write the demo's files, unless they are there. The study.toml is whole only when the files are."""
    from screening_assets.assays.registry import catalog
    from screening_assets.parallel import map_in_threads

    heading = f"# Simulated by `screening demo --size {size} --seed {seed}`.\nsimulated = true\n"
    settings = folder / "study.toml"
    written = settings.read_text(encoding="utf-8", errors="replace") if settings.is_file() else ""
    if folder.exists() and not written.startswith(heading) and (folder.is_file() or any(folder.iterdir())):
        raise UsageError(
            f"{folder} holds something other than this demo. Name a new folder, so that nothing is mixed up."
        )
    if written not in ("", heading):
        return
    stderr.print(f"Simulating the experiments in {folder}")
    atomic.write_bytes(settings, heading.encode())
    writers = [import_module(assay.demo).write_demo for assay in catalog().assays.values() if assay.demo]
    sections = map_in_threads(lambda write: write(folder, size=size, seed=seed), writers)
    atomic.write_bytes(settings, "\n".join([heading, *sections]).encode())
