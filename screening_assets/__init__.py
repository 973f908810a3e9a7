"""Label-free drug screening: from a folder of plates to a list of hits."""

from importlib import import_module

__version__ = "0.1.0"
_HOMES = {
    "Study": "api",
    "build_definitions": "defs.automation",
    "ComputeResource": "defs.resources",
    "SegmentationResource": "defs.resources",
}


def __getattr__(name: str) -> object:
    # On first use only, so that importing one method does not import the whole platform.
    if name in _HOMES:
        return getattr(import_module(f"screening_assets.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
