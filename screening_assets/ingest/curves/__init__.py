"""Force curves from JPK, Bruker Nanoscope, Asylum, Optics11 and CSV files."""

from screening_assets.ingest.curves.curve import Curve, Samples, Segment
from screening_assets.ingest.curves.reading import describe_file, read_curves

__all__ = ["Curve", "Samples", "Segment", "describe_file", "read_curves"]
