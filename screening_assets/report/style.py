"""The look of every figure: colours, labels, and the `Panel` that the report and the Dagster UI both show.

Figures are made without pyplot, so drawing keeps no global state and needs no display.
"""

import io
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from PIL import Image

CONTROL = "#6b6b6b"
OTHER = "#b9c2cc"
INK = "#1f2933"
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),  # Okabe and Ito's
    *("#332288", "#882255", "#999933", "#44aa99", "#aa4499", "#117733"),  # Paul Tol's muted set
)
"""Colours that people with a colour-vision deficiency can tell apart."""
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "*")
SEQUENTIAL = "viridis"
DIVERGING = "RdBu_r"
DPI = 110
FONT_FILE = f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans.ttf"

_CLUSTER_COLOURS = ("#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#aa3377", "#000000", "#ee7733", "#bbbbbb")
_GLYPHS = frozenset(FT2Font(FONT_FILE).get_charmap())

matplotlib.rcParams.update(
    {
        "font.size": 9,
        "axes.titlesize": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": CONTROL,
        "legend.frameon": False,
        "legend.fontsize": 8,
        "image.cmap": SEQUENTIAL,
    }
)


@dataclass(frozen=True)
class Panel:
    """A finished figure. The title and the caption are plain text."""

    title: str
    caption: str
    png: bytes


class Palette:
    """One colour per treatment, whatever its letter case. Controls are grey.

    `treatments` come in order of importance: where there are more of them than colours, the rest share `OTHER`.
    Those in `earlier`, the colours of another assay's palette, keep their colour. A palette that was given no
    treatments picks a colour from the name.
    """

    def __init__(
        self, treatments: Iterable[str] = (), *, controls: Iterable[str] = (), earlier: Mapping[str, str] = {}
    ) -> None:
        self.colours = {name.casefold(): CONTROL for name in controls}
        names = [name for name in dict.fromkeys(name.casefold() for name in treatments) if name not in self.colours]
        kept = {earlier[name] for name in names if name in earlier}
        self.colours |= {name: earlier[name] for name in names if name in earlier}
        free = [colour for colour in COLOURS if colour not in kept]
        self.colours.update(zip([name for name in names if name not in earlier], free, strict=False))
        self._open = not names

    @classmethod
    def of(cls, rows: pd.DataFrame, *, hits: Iterable[str] = (), earlier: Mapping[str, str] = {}) -> "Palette":
        """For a table with `treatment` and `role`. Positives come first, then the samples in alphabetical order.

        Where colours are short, `hits` come before the other samples.
        """
        rows = rows[["treatment", "role"]].dropna().drop_duplicates()

        def having(role: str) -> list[str]:
            return sorted({name.casefold() for name in rows["treatment"][rows["role"] == role]})

        treated = [*having("positive"), *having("sample")]
        if len(set(treated)) > len(COLOURS):
            treated = [*having("positive"), *hits, *treated]
        return cls(treated, controls=set(having("control")) - {name.casefold() for name in treated}, earlier=earlier)

    def __getitem__(self, treatment: str | None) -> str:
        if not isinstance(treatment, str):
            return OTHER
        name = treatment.casefold()
        fallback = COLOURS[zlib.crc32(name.encode()) % len(COLOURS)] if self._open else OTHER
        return self.colours.get(name, fallback)

    def named(self, treatment: str) -> bool:
        """Whether the treatment has a colour of its own, and so deserves a place in a legend."""
        return self[treatment] != OTHER


def cluster_colour(number: int) -> str:
    """The colour of a cluster, counted from 1. Clusters do not use the treatments' colours."""
    return _CLUSTER_COLOURS[(int(number) - 1) % len(_CLUSTER_COLOURS)]


def printable(text: object, *, width: int = 32) -> str:
    """Text on one line, shortened in the middle to `width`, with a mark for each letter that the font lacks."""
    line = "".join(letter if ord(letter) in _GLYPHS else "□" for letter in " ".join(str(text).split()))
    return line if len(line) <= width else f"{line[: width * 2 // 3]}…{line[-(width - width * 2 // 3 - 1) :]}"


def plain(text: object, *, width: int = 32) -> str:
    """Users' text as a matplotlib label: never read as mathematics, nor hidden from a legend by a leading `_`."""
    label = printable(text, width=width).replace("$", r"\$")
    return f" {label}" if label.startswith("_") else label


def time_label(time_h: float) -> str:
    """A time point, in hours."""
    return f"{time_h:.4g} h"


def condition_name(row: Mapping[str, Any] | pd.Series, *, treatment: bool = True) -> str:
    """A condition in words, such as `AR-97Q: DHT 10 µM, 48 h`, from whichever of its columns `row` has."""

    def given(column: str) -> bool:
        return not pd.isna(row.get(column))

    words = [row["treatment"]] if treatment and given("treatment") else []
    if given("dose"):
        words += [f"{row['dose']:g}", row["unit"]] if given("unit") else [f"{row['dose']:g}"]
    name = ", ".join(filter(None, [" ".join(words), time_label(row["time_h"]) if given("time_h") else ""]))
    return ": ".join(filter(None, [row["group"] if given("group") else "", name]))


def condition_label(row: Mapping[str, Any] | pd.Series, *, width: int = 40) -> str:
    """`condition_name` as a matplotlib label."""
    return plain(condition_name(row), width=width)


def new_figure(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] = (6.4, 4.2), **options: Any
) -> tuple[Figure, Any]:
    """A figure of `size` inches and its axes, as `Figure.subplots(rows, columns, **options)` gives them."""
    figure = Figure(figsize=size, dpi=DPI, layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def to_panel(figure: Figure, title: str, caption: str) -> Panel:
    """Draw a figure."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return image_panel(np.asarray(canvas.buffer_rgba())[..., :3], title, caption)


def image_panel(rgb: np.ndarray | Image.Image, title: str, caption: str) -> Panel:
    """A panel of a picture that is already drawn, as 8-bit RGB."""
    image = rgb if isinstance(rgb, Image.Image) else Image.fromarray(rgb)
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=3)
    return Panel(title, caption, buffer.getvalue())
