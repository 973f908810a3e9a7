"""Label-free drug screening: from a folder of plates to a list of hits."""

from importlib import import_module

__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    # On first use only, so that importing one method does not import the whole platform.
    if name == "Study":
        return import_module("screening_assets.api").Study
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
