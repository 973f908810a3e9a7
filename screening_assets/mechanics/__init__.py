"""Viscoelastic properties of cells from AFM stress-relaxation curves."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from screening_assets.mechanics.options import PROPERTIES, FitOptions, Tip

if TYPE_CHECKING:
    from screening_assets.mechanics.examples import trace_examples
    from screening_assets.mechanics.fitting import fit_curve, fit_file
    from screening_assets.mechanics.relaxation import HoldFit, fit_hold

__all__ = ["PROPERTIES", "FitOptions", "HoldFit", "Tip", "fit_curve", "fit_file", "fit_hold", "trace_examples"]

# Reading the settings needs only the options, and should not wait for numba.
_MODULES = {
    "HoldFit": "relaxation",
    "fit_curve": "fitting",
    "fit_file": "fitting",
    "fit_hold": "relaxation",
    "trace_examples": "examples",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
