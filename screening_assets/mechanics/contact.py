"""Where the tip meets the sample, found from the end of the approach so that a bent baseline cannot mislead it."""

from typing import NamedTuple

import numpy as np

from screening_assets.mechanics.kernels import best_contact

BASELINE_M = 3e-6
MAX_TILT_SHARE = 0.2
"""Over the indentation, a true baseline changes by less than this share of the load."""
MAX_WAVE_SHARE = 0.5
"""Farther from the sample, it changes by less than this share of the load over the same distance."""
MIN_LOAD_SD = 5


class Contact(NamedTuple):
    """A first estimate, which each model's fit refines."""

    depth_m: float
    offset: float
    tilt: float
    load: float
    """The force above the baseline at the end of the approach."""
    first: int
    """The first point of the stretch that was fitted."""


def find_contact(points: np.ndarray, *, exponent: float, noise_variance: float) -> Contact | None:
    """Fit a line and a contact together, to the shortest stretch that reaches back to a flat baseline.

    The depth is the tip's own position, and is 0 at the end of the approach. None means that the force never rises
    clear of the noise and of the baseline's waves, or that the approach began in contact.
    """
    depth_m = points[1]
    reach_m, settled = BASELINE_M, False
    for _ in range(20):
        first = int((depth_m > -reach_m).argmax())
        found = Contact._make((*best_contact(points, exponent, first), first))
        if is_flat := abs(found.tilt * found.depth_m) < MAX_TILT_SHARE * found.load:
            indentation_m = -found.depth_m
            wanted_m = indentation_m + min(max(BASELINE_M, indentation_m), 10 * indentation_m)
            if (settled and wanted_m < 1.2 * reach_m) or (first == 0 and wanted_m > reach_m):
                break
            reach_m, settled = wanted_m, True
        elif first == 0:
            # A baseline as long as the indentation shows its tilt well enough to be allowed more of it.
            is_long = depth_m[0] < 1.8 * found.depth_m
            is_flat = is_long and abs(found.tilt * found.depth_m) < 1.5 * MAX_TILT_SHARE * found.load
            break
        else:
            reach_m, settled = 1.5 * reach_m, False
    free = int(np.count_nonzero(depth_m[found.first :] <= found.depth_m))
    has_baseline = is_flat and free >= 3 and depth_m[0] < 1.15 * found.depth_m
    has_load = found.load**2 > MIN_LOAD_SD**2 * noise_variance and len(depth_m) - found.first - free >= 4
    return found if has_baseline and has_load and not _is_a_wave(points, found) else None


def _is_a_wave(points: np.ndarray, contact: Contact) -> bool:
    """Light reflected by the dish makes the baseline wave, and the last wave looks like a very soft sample."""
    depth_m, force = np.maximum.accumulate(points[1]), points[2]
    before = int(depth_m.searchsorted(contact.depth_m))
    earlier = np.interp(depth_m[:before] + contact.depth_m, depth_m, force)
    return bool(np.abs(force[:before] - earlier).max(initial=0) > MAX_WAVE_SHARE * contact.load)
