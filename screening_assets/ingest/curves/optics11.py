"""The text files of Optics11's Chiaro, Piuma and Pavone nanoindenters."""

import re

import numpy as np

from screening_assets.ingest.curves.columns import Run, find_runs, split_segments
from screening_assets.ingest.curves.curve import Curve, position, positive, reporting_damage

SIGNATURE = re.compile(rb"^Time \(s\)\tLoad \(uN\)", re.MULTILINE)


def read_optics11(text: str) -> Curve:
    """The one curve of a file, with its probe's spring constant and radius."""
    # The software writes numbers in the computer's locale, and a comma is never its separator.
    header, _, table = text.replace(",", ".").partition("Time (s)\t")
    names, _, rows = table.partition("\n")
    with reporting_damage():
        if len(rows.rstrip().rpartition("\n")[2].split()) < len(names.strip().split("\t")):
            raise ValueError("its last line is incomplete")
        piezo = 1 + names.strip().split("\t").index("Piezo (nm)")
        time_s, load_un, piezo_nm = np.loadtxt(
            rows.rstrip().splitlines(), delimiter="\t", usecols=(0, 1, piezo), ndmin=2, comments=None
        ).T
        spring_constant, radius_um = (positive(_entry(header, name)) for name in ("k (N/m)", "Tip radius (um)"))
        place = position(_entry(header, "X-position (um)"), _entry(header, "Y-position (um)"), unit_m=1e-6)
        height_m, force_n = piezo_nm * -1e-9, load_un * 1e-6
        runs = _controlled_runs(_entry(header, "Control mode:"), time_s, height_m, force_n, spring_constant)
        segments = split_segments(time_s, height_m, force_n, runs)
        if not any(segment.kind == "retract" for segment in segments):
            raise ValueError("it ends before the retract")
    return Curve(
        "optics11",
        segments,
        spring_constant_n_m=spring_constant,
        tip_radius_m=radius_um and radius_um * 1e-6,
        position_m=place,
    )


def _controlled_runs(
    mode: str | None, time_s: np.ndarray, height_m: np.ndarray, force_n: np.ndarray, spring_constant: float | None
) -> list[Run] | None:
    """Under indentation or load control the piezo moves throughout, so the pause is found in what was held."""
    if mode == "Indentation" and spring_constant:
        return find_runs(time_s, height_m + force_n / spring_constant)
    if mode == "Load":
        runs = find_runs(time_s, -force_n)
        loading = next(number for number, (kind, _) in enumerate(runs) if kind == "approach")
        return [("approach", 0), *(("creep" if kind == "pause" else kind, at) for kind, at in runs[loading + 1 :])]
    return None


def _entry(header: str, name: str) -> str | None:
    match = re.search(rf"{re.escape(name)}[\t ]+(\S+)", header)
    return match[1] if match else None
