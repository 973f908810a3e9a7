"""Curves of a power-law sample with known truth, under each way of controlling the pause.

The hereditary integral is summed over every past sample. Nothing here is shared with the fit.
"""

from typing import Literal, NamedTuple

import numpy as np

from screening_assets.compiled import compiled
from screening_assets.simulate.force_curves import Protocol, Recording, StageKind, contact_law, record, strain_at

Control = Literal["height", "force", "indentation"]

_CONTROLS = ("height", "force", "indentation")
_LONGEST_APPROACH_S = 10.0


class PowerLawCell(NamedTuple):
    """E(t) = e_power_pa·(t / 1 s)^−fluidity."""

    e_power_pa: float
    fluidity: float


def simulate_power_law(
    cell: PowerLawCell, protocol: Protocol, *, rng: np.random.Generator, control: Control = "height", sag: float = 0.0
) -> Recording:
    """Approach to the first setpoint, keep `control` constant, and retract.

    With `sag`, the piezo is in open loop: it goes on by that share of its travel in contact, logarithmically in time.
    """
    prefactor, power, radius_m = contact_law(protocol)
    step_m, held = protocol.speed_m_s / protocol.rate_hz, round(protocol.hold_s * protocol.rate_hz)
    edges_s = np.arange(round(_LONGEST_APPROACH_S * protocol.rate_hz) + held + 1) / protocol.rate_hz
    mean_modulus = np.diff(edges_s ** (1 - cell.fluidity)) * protocol.rate_hz / (1 - cell.fluidity) * cell.e_power_pa
    sagged = sag * np.log1p(np.linspace(0, 100, held)) / np.log1p(100)
    travel_m, force_n = _press(
        prefactor * mean_modulus,
        (power, radius_m, protocol.spring_constant_n_m),
        step_m,
        protocol.setpoints_n[0],
        _CONTROLS.index(control),
        sagged,
    )
    free_m, turn = np.arange(0, -protocol.gap_m, -step_m)[::-1], len(travel_m) - held
    back_m = np.arange(travel_m[-1] - step_m, -protocol.gap_m, -step_m)
    pause: StageKind = "creep" if control == "force" else "hold"
    paths: list[tuple[StageKind, np.ndarray, np.ndarray]] = [
        ("approach", np.r_[free_m, travel_m[:turn]], np.r_[0 * free_m, force_n[:turn]]),
        (pause, travel_m[turn:], force_n[turn:]),
        # The retract is only a plausible shape.
        ("retract", back_m, force_n[-1] * (2 * back_m / travel_m[-1] - 1).clip(0) ** power),
    ]
    indentation_m = travel_m[turn - 1] - force_n[turn - 1] / protocol.spring_constant_n_m
    return Recording(record(paths, protocol, rng=rng), protocol, (float(indentation_m),))


@compiled()
def _press(
    stiffness: np.ndarray,
    probe: tuple[float, float, float],
    step_m: float,
    setpoint_n: float,
    control: int,
    sagged: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The base's travel and the force from the contact on. Each sample's indentation is found by bisection."""
    power, radius_m, spring_constant = probe
    travel_m, force_n, added = np.zeros(len(stiffness)), np.zeros(len(stiffness)), np.zeros(len(stiffness))
    depth = strain = 0.0
    turn = now = 0
    while turn == 0 or now < turn + len(sagged):
        past_n = 0.0
        for earlier in range(now):
            past_n += added[earlier] * stiffness[now - earlier]
        if turn == 0 or control != 2:
            base_m = (now + 1) * step_m if turn == 0 else turn * step_m * (1 + sagged[now - turn])
            low, high = 0.0, 2 * max(base_m, depth)
            for _ in range(36):
                depth = (low + high) / 2
                wanted_n = force_n[turn - 1] if turn and control == 1 else spring_constant * (base_m - depth)
                if past_n + stiffness[0] * (strain_at(depth, power, radius_m) - strain) > wanted_n:
                    high = depth
                else:
                    low = depth
        added[now] = strain_at(depth, power, radius_m) - strain
        strain += added[now]
        force_n[now] = past_n + stiffness[0] * added[now]
        travel_m[now] = depth + force_n[now] / spring_constant
        now += 1
        if turn == 0 and (force_n[now - 1] >= setpoint_n or now + len(sagged) == len(stiffness)):
            turn = now
    return travel_m[:now], force_n[:now]
