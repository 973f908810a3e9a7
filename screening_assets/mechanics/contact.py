"""Where the tip meets the sample, found from the end of the approach so that a bent baseline cannot mislead it."""

from typing import NamedTuple

import numpy as np

from screening_assets.mechanics.kernels import best_pair

BASELINE_M = 3e-6
MAX_TILT_SHARE = 0.2
"""Over the indentation, a true baseline changes by less than this share of the load."""


class Contact(NamedTuple):
    """An elastic first estimate, which the viscoelastic fit refines."""

    depth_m: float
    offset: float
    tilt: float
    load: float
    """The force above the baseline at the end of the approach."""
    first: int
    """The first point of the stretch that was fitted."""


def find_contact(
    depth_m: np.ndarray, force: np.ndarray, weights: np.ndarray, *, exponent: float, noise_variance: float
) -> Contact | None:
    """Fit a line and a contact together, to the shortest stretch that reaches back to a flat baseline.

    The depth is the tip's own position, and is 0 at the end of the approach. None means that the force never rises
    clear of the noise, or that the approach began in contact.
    """
    reach_m, settled, found = BASELINE_M, False, None
    for _ in range(20):
        first = int(np.argmax(depth_m > -reach_m))
        found = _scan(depth_m, force, weights, exponent=exponent, first=first)
        is_flat = found is not None and abs(found.tilt * found.depth_m) < MAX_TILT_SHARE * found.load
        if found is not None and is_flat:
            indentation_m = -found.depth_m
            wanted_m = indentation_m + min(max(BASELINE_M, indentation_m), 10 * indentation_m)
            if (settled and wanted_m < 1.2 * reach_m) or (first == 0 and wanted_m > reach_m):
                break
            reach_m, settled = wanted_m, True
        elif first == 0:
            return None
        else:
            reach_m, settled = 1.5 * reach_m, False
    if found is None or not is_flat:
        return None
    free = depth_m[found.first :] <= found.depth_m
    has_baseline = free.sum() >= 3 and depth_m[0] < 1.15 * found.depth_m
    return found if has_baseline and found.load**2 > 9 * noise_variance and (~free).sum() >= 4 else None


def _scan(
    depth_m: np.ndarray, force: np.ndarray, weights: np.ndarray, *, exponent: float, first: int
) -> Contact | None:
    depth_m = depth_m[first:]
    candidates = depth_m[depth_m < 0]
    columns = np.empty((len(candidates) + 1, len(depth_m)))
    columns[0] = depth_m
    columns[1:] = np.maximum(depth_m - candidates[:, None], 0) ** exponent
    _, row, offset, tilt, stiffness = best_pair(columns, force[first:], weights[first:], 1)
    if row < 0:
        return None
    contact_m = float(candidates[int(row) - 1])
    return Contact(contact_m, float(offset), float(tilt), float(stiffness * (-contact_m) ** exponent), first)
