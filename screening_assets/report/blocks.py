"""What a page of the report is made of. All text is plain text, in which backticks mark code."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from screening_assets.report.figure import Figure
from screening_assets.study.keys import slug, treatment_key


@dataclass(frozen=True)
class Link:
    """Text that leads to a page of the report."""

    text: str
    address: str


@dataclass(frozen=True)
class Marked:
    """Text in a style of the page: a class of report.css."""

    text: str
    style: str


Cell = str | Link | Marked | None


@dataclass(frozen=True)
class Heading:
    """Starts a section."""

    text: str | Link


@dataclass(frozen=True)
class Paragraph:
    """Running text. `style` is a class of report.css."""

    parts: Sequence[Cell]
    style: str = ""


@dataclass(frozen=True)
class TextTable:
    """A table to read. Columns with no text in them are not shown, and a long table starts folded."""

    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class Choice:
    """Figures of which the reader sees one at a time, the first at first."""

    label: str
    figures: dict[str, Figure]


@dataclass(frozen=True)
class Variants:
    """A choice among figures that differ only in their column `value` and in the parameter `measurement`, which names
    it. Hundreds of these cost little more than their numbers. `figure` is the first."""

    label: str
    figure: Figure
    values: dict[str, list[float | None]]


@dataclass(frozen=True)
class ThumbnailSheet:
    """A plate's images, to tick. Each has `file`, `well`, `condition`, `problem`, `image` and `overlay`."""

    plate: str
    """As `exclude` names it."""
    caption: str
    images: Sequence[dict[str, Any]]
    wide: bool


@dataclass(frozen=True)
class Fault:
    """Stands where something could not be drawn."""

    message: str


Block = Heading | Paragraph | TextTable | Figure | Choice | Variants | ThumbnailSheet | Fault


@dataclass(frozen=True)
class Page:
    """One page, found at `report.html#<address>`."""

    address: str
    kind: str
    title: str
    blocks: list[Block] = field(default_factory=list)


def treatment_link(treatment: str) -> Link:
    """Leads to a treatment's page."""
    return Link(treatment, f"drug/{treatment_key(treatment)}")


def plate_link(assay: str, plate: str) -> Link:
    """Leads to a plate's page."""
    return Link(plate, f"plate/{assay}/{slug(plate)}")


def first_figure(block: Block) -> Figure | None:
    """The figure that a block shows before the reader chooses another."""
    if isinstance(block, Choice):
        return next(iter(block.figures.values()))
    return block.figure if isinstance(block, Variants) else block if isinstance(block, Figure) else None


def attempt(make: Callable[..., Iterable[Block]], *arguments: Any) -> list[Block]:
    """The blocks that `make` yields, ending in a `Fault` if it raises: one broken figure must not cost the report."""
    blocks: list[Block] = []
    try:
        blocks.extend(make(*arguments))
    except Exception as error:
        logging.getLogger(__name__).exception("A part of the report could not be drawn.")
        blocks.append(Fault(f"{type(error).__name__}: {error}"))
    return blocks
