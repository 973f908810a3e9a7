"""`screening segment`: outlines and features of a folder of images, with no study."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from screening_assets.cli.console import stderr

_MOST_REASONS = 10


class ImageAssay(StrEnum):
    spheroid = "spheroid"
    cell = "cell"


def segment(
    assay: ImageAssay,
    images: Annotated[Path, typer.Argument(exists=True, help="An image, or a folder of images.", show_default=False)],
    out: Annotated[
        Path, typer.Argument(file_okay=False, help="Gets masks/, overlays/ and features.csv.", show_default=False)
    ],
    model: Annotated[
        Path | None, typer.Option(help="A folder from `screening train`. Default: the bundled network.")
    ] = None,
    device: Annotated[str, typer.Option(help="auto, cpu or gpu.")] = "auto",
    pixel_size_um: Annotated[
        float | None, typer.Option(min=1e-6, help="Default: from the images, else pixels.")
    ] = None,
    channel: Annotated[str | None, typer.Option(help="The channel to analyse, by name or number.")] = None,
    each: Annotated[
        bool, typer.Option("--each", help="A row for every spheroid, not only an image's largest.")
    ] = False,
) -> None:
    """Outline the spheroids or cells in some images, and measure them."""
    from screening_assets.assays.imaging.standalone import find_images, segment_images
    from screening_assets.cli.progress import progress_bar

    jobs = find_images(images, out, pixel_size_um=pixel_size_um, channel=channel)
    with progress_bar() as bar:
        task = bar.add_task("Segmenting", total=len(jobs))
        features = segment_images(
            assay.value,
            jobs,
            out,
            model=model,
            device=device,
            each=each,
            done=lambda n: bar.advance(task, n),
        )
    unusable = features[~features["file"].isin(job.source for job in jobs if job.mask and job.mask.exists())]
    for reason in unusable["reason"][:_MOST_REASONS]:
        stderr.print(
            "Left out: " + re.sub(r"`channel = (.*?)`", r"`--channel \1`", reason.replace(" in study.toml", ""))
        )
    if len(unusable) > _MOST_REASONS:
        stderr.print(f"... and {len(unusable) - _MOST_REASONS:,} more, each with its reason in features.csv.")
    print(f"{(features['status'] == 'ok').sum():,} objects in {len(jobs):,} images: {out / 'features.csv'}")
    if len(unusable) == len(jobs):
        raise typer.Exit(1)
