"""Elastic and viscoelastic properties of cells from AFM force curves."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from screening_assets.mechanics.options import CURVE_PROPERTIES, PROPERTIES, FitOptions, Tip

if TYPE_CHECKING:
    from screening_assets.mechanics.examples import trace_examples
    from screening_assets.mechanics.fitting import CurveFit, fit_curve, fit_curves, fit_file
    from screening_assets.mechanics.relaxation import HoldFit, fit_hold

__all__ = [
    "CURVE_PROPERTIES",
    "PROPERTIES",
    "CurveFit",
    "FitOptions",
    "HoldFit",
    "Tip",
    "fit_curve",
    "fit_curves",
    "fit_file",
    "fit_hold",
    "trace_examples",
]

# Reading the settings needs only the options, and should not wait for numba.
_MODULES = {
    "CurveFit": "fitting",
    "HoldFit": "relaxation",
    "fit_curve": "fitting",
    "fit_curves": "fitting",
    "fit_file": "fitting",
    "fit_hold": "relaxation",
    "trace_examples": "examples",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
