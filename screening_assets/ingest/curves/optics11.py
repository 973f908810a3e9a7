"""The text files of Optics11's Chiaro, Piuma and Pavone nanoindenters."""

import io
import re

import numpy as np

from screening_assets.ingest.curves.columns import split_segments
from screening_assets.ingest.curves.curve import Curve, positive, reporting_damage

SIGNATURE = re.compile(rb"^Time \(s\)\tLoad \(uN\)", re.MULTILINE)


def read_optics11(content: bytes) -> Curve:
    """The one curve of a file, with its probe's spring constant and radius."""
    # The software writes numbers in the computer's locale, and a comma is never its separator.
    header, _, table = content.decode("latin-1").replace(",", ".").partition("Time (s)\t")
    names, _, rows = table.partition("\n")
    with reporting_damage():
        if len(rows.rstrip().rpartition("\n")[2].split()) < len(names.strip().split("\t")):
            raise ValueError("its last line is incomplete")
        piezo = 1 + names.strip().split("\t").index("Piezo (nm)")
        time_s, load_un, piezo_nm = np.loadtxt(io.StringIO(rows), usecols=(0, 1, piezo), ndmin=2, comments=None).T
        spring_constant, radius_um = (_entry(header, name) for name in ("k (N/m)", "Tip radius (um)"))
        segments = split_segments(time_s, piezo_nm * -1e-9, load_un * 1e-6)
        if not any(segment.kind == "retract" for segment in segments):
            raise ValueError("it ends before the retract")
    return Curve(
        "optics11",
        segments,
        spring_constant_n_m=spring_constant,
        tip_radius_m=radius_um and radius_um * 1e-6,
    )


def _entry(header: str, name: str) -> float | None:
    match = re.search(rf"{re.escape(name)}[\t ]+(\S+)", header)
    return positive(match[1]) if match else None
