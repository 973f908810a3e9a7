"""The colours of treatments, clusters, experiments and doses."""

from collections.abc import Iterable

import pandas as pd

CONTROL = "#6b6b6b"
OTHER = "#b9c2cc"
INK = "#1f2933"
RULE = "#e3e7eb"
HIT = "#b4451f"
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),  # Okabe and Ito's
    *("#332288", "#882255", "#999933", "#44aa99", "#aa4499", "#117733"),  # Paul Tol's muted set
)
"""Colours that people with a colour-vision deficiency can tell apart."""
SHAPES = ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "triangle-left", "triangle-right")
_SERIES = ("#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#aa3377", "#000000", "#ee7733", "#bbbbbb")
_DOSES = (
    *("#d8d335", "#a5db36", "#6ccd5a", "#3fbc73", "#22a884", "#21918c"),
    *("#2a788e", "#355f8d", "#414487", "#482475", "#440154"),
)


class Palette:
    """One colour per treatment, whatever its letter case, and no colour twice. Controls are grey.

    `treatments` come in order of importance: where there are more of them than colours, the rest are `OTHER`.
    """

    def __init__(self, treatments: Iterable[str] = (), *, controls: Iterable[str] = ()) -> None:
        self._colours = {name.casefold(): CONTROL for name in controls}
        names = [name for name in dict.fromkeys(name.casefold() for name in treatments) if name not in self._colours]
        self._colours.update(zip(names, COLOURS, strict=False))

    @classmethod
    def of(cls, rows: pd.DataFrame, *, hits: Iterable[str] = ()) -> "Palette":
        """For a table with `treatment` and `role`: positives, then `hits`, then the rest if all can have a colour."""
        rows = rows[["treatment", "role"]].dropna().drop_duplicates()

        def having(role: str) -> list[str]:
            return sorted({name.casefold() for name in rows["treatment"][rows["role"] == role]})

        treated = [*having("positive"), *(name.casefold() for name in hits), *having("sample")]
        controls = set(having("control")).difference(treated)
        if len(set(treated)) > len(COLOURS):
            treated = treated[: len(treated) - len(having("sample"))]
        return cls(treated, controls=controls)

    def __getitem__(self, treatment: str | None) -> str:
        return self._colours.get(treatment.casefold(), OTHER) if isinstance(treatment, str) else OTHER

    def legend(self, treatments: Iterable[str | None]) -> tuple[list[str], dict[str, str]]:
        """Each of these treatments' entry in a legend, which is "Others" without a colour, and the entries' colours."""
        entries = ["Others" if self[name] == OTHER else str(name) for name in treatments]
        order = sorted(set(entries), key=lambda name: (self[name] != CONTROL, self[name] == OTHER, name))
        return entries, {name: self[name] for name in order}


def series_colour(number: float) -> str:
    """The colour of a cluster or an experiment, counted from 1. These never use the treatments' colours."""
    return _SERIES[(int(number) - 1) % len(_SERIES)]


def dose_colours(count: int) -> list[str]:
    """From light to dark, for rising doses."""
    last = len(_DOSES) - 1
    return [_DOSES[round(last * index / (count - 1))] for index in range(count)] if count > 1 else [_DOSES[7]]
