"""The decorator for hot loops: compiled on first use, free of the GIL, and cached on disk where that is possible."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` with these further options."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:
            # Neither the package's folder nor the user's home can be written to, as in many containers.
            return numba.njit(nogil=True, **options)(function)

    return decorate
