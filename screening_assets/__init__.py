"""Label-free drug screening: from a folder of plates to a list of hits."""

__version__ = "0.1.0"
