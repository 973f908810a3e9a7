"""The colours of treatments, clusters and scales, which are the same in every figure."""

import zlib
from collections.abc import Iterable, Mapping

import pandas as pd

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
_CLUSTER_COLOURS = ("#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#aa3377", "#000000", "#ee7733", "#bbbbbb")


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
