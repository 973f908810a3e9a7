"""`screening correct`: mending the outlines of single images by hand."""

from typing import Annotated

import typer

from screening_assets.cli.console import StudyPath


def correct(
    folder: StudyPath,
    plate: Annotated[str, typer.Argument(help="A plate's name, or cell:NAME.", show_default=False)],
    files: Annotated[list[str], typer.Argument(help="Images, as the results name them.", show_default=False)],
) -> None:
    """Put images and their present masks in corrections/, to be edited in Fiji, napari or Cellpose."""
    from screening_assets.assays.imaging.drafts import write_drafts
    from screening_assets.assays.registry import open_study

    for draft in write_drafts(open_study(folder), plate, files):
        print(f"{draft.source}\n  Image: {draft.image}\n  Mask:  {draft.mask}")
        if not draft.new:
            print("  This mask was there already, and is unchanged.")
    print("Edit each mask and save it under its name. The next run measures those images again.")
