"""Stress-relaxation curves with known truth: a cantilever pressed into a five-element Maxwell body, step by step.

Nothing here is shared with the fit, so that each checks the other.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from screening_assets.compiled import compiled

_SUBSTEPS = 4

StageKind = Literal["approach", "hold", "creep", "retract"]


class Cell(NamedTuple):
    """A spring beside two Maxwell arms."""

    e_inf_pa: float
    e1_pa: float
    e2_pa: float
    tau1_s: float
    tau2_s: float


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """How a curve is taken. The defaults are those of Weber et al. 2023."""

    tip: Literal["pyramid", "three-sided", "cone", "sphere", "paraboloid", "punch"] = "pyramid"
    half_angle_deg: float = 22.0
    radius_m: float = 5e-6
    poisson_ratio: float = 0.5
    spring_constant_n_m: float = 0.12
    speed_m_s: float = 5e-6
    setpoints_n: tuple[float, ...] = (1e-9,)
    """The approach goes on to each force in turn, and holds its height there."""
    hold_s: float = 10.0
    """0 gives a plain approach and retract."""
    rate_hz: float = 1024.0
    gap_m: float = 48e-6
    """From the start of the approach to the cell."""
    force_noise_n: float = 10e-12
    height_noise_m: float = 0.0
    tilt_n_m: float = 0.0
    bend_n: float = 0.0
    """The amplitude of a wave in the baseline, with a period of 40 µm and a random phase."""


class Stage(NamedTuple):
    """One segment of a recording, sampled at the protocol's rate."""

    kind: StageKind
    height_m: np.ndarray
    force_n: np.ndarray


class Recording(NamedTuple):
    """What the instrument saw, and the true indentation at the start of each hold."""

    stages: tuple[Stage, ...]
    protocol: Protocol
    indentations_m: tuple[float, ...]


def simulate_curve(cell: Cell, protocol: Protocol, *, rng: np.random.Generator) -> Recording:
    """Approach to each setpoint and hold there, then retract."""
    prefactor, power, radius_m = contact_law(protocol)
    law = (prefactor, power, radius_m)
    body = (np.array(cell, np.float64), *law, protocol.spring_constant_n_m, 1 / protocol.rate_hz)
    state = np.zeros(4)
    step_m = protocol.speed_m_s / protocol.rate_hz
    paths: list[tuple[StageKind, np.ndarray, np.ndarray]] = []
    indentations_m = []
    position_m = -protocol.gap_m - step_m * rng.random()
    start_m = state[0] = position_m
    for setpoint_n in protocol.setpoints_n:
        farthest_m = (setpoint_n / (prefactor * cell.e_inf_pa)) ** (1 / power) * (1.5 if radius_m else 1)
        farthest_m += setpoint_n / protocol.spring_constant_n_m
        travel_m = np.arange(position_m + step_m, farthest_m + 2 * step_m, step_m)
        force_n = _press(travel_m, setpoint_n, state, *body)
        paths.append(("approach", travel_m[: len(force_n)], force_n))
        position_m = travel_m[len(force_n) - 1]
        indentations_m.append(float(position_m - force_n[-1] / protocol.spring_constant_n_m))
        travel_m = np.full(round(protocol.hold_s * protocol.rate_hz), position_m)
        paths.append(("hold", travel_m, _press(travel_m, math.inf, state, *body)))
    travel_m = np.arange(position_m - step_m, start_m, -step_m)
    paths.append(("retract", travel_m, _press(travel_m, math.inf, state, *body)))
    return Recording(record(paths, protocol, rng=rng), protocol, tuple(indentations_m))


def record(
    paths: Iterable[tuple[StageKind, np.ndarray, np.ndarray]], protocol: Protocol, *, rng: np.random.Generator
) -> tuple[Stage, ...]:
    """What the instrument shows of each stage's true travel past the surface and true force."""
    offset_n, phase, surface_m = rng.normal(0, 100e-12), rng.uniform(0, 2 * math.pi), rng.uniform(15e-6, 25e-6)
    stages = []
    for kind, travel_m, force_n in paths:
        baseline_n = offset_n + protocol.tilt_n_m * travel_m
        baseline_n += protocol.bend_n * np.sin(2 * math.pi * travel_m / 40e-6 + phase)
        height_m = surface_m - travel_m + rng.normal(0, protocol.height_noise_m, len(travel_m))
        stages.append(Stage(kind, height_m, force_n + baseline_n + rng.normal(0, protocol.force_noise_n, len(force_n))))
    return tuple(stage for stage in stages if len(stage.force_n))


def contact_law(protocol: Protocol) -> tuple[float, float, float]:
    """C and m of F = C·E·δ^m, and the radius of a true sphere or else 0."""
    slope = math.tan(math.radians(protocol.half_angle_deg))
    prefactor, power = {
        "pyramid": (slope / math.sqrt(2), 2.0),
        "three-sided": (0.8887 * slope, 2.0),
        "paraboloid": (4 * math.sqrt(protocol.radius_m) / 3, 1.5),
        "cone": (2 * slope / math.pi, 2.0),
        "sphere": (4 * math.sqrt(protocol.radius_m) / 3, 1.5),
        "punch": (2 * protocol.radius_m, 1.0),
    }[protocol.tip]
    return prefactor / (1 - protocol.poisson_ratio**2), power, protocol.radius_m if protocol.tip == "sphere" else 0.0


@compiled()
def strain_at(depth_m: float, power: float, radius_m: float) -> float:
    """δ^m or, for a sphere, what takes its place in Sneddon's (1965) solution through the contact radius a."""
    if radius_m == 0 or depth_m < 1e-4 * radius_m:
        return max(depth_m, 0.0) ** power
    # With a = R·tanh(w), δ = R·w·tanh(w).
    w = max(math.sqrt(depth_m / radius_m), depth_m / radius_m)
    for _ in range(6):
        a = math.tanh(w)
        w -= (w * a - depth_m / radius_m) / (a + w * (1 - a * a))
    a = math.tanh(w)
    return 0.75 * radius_m**1.5 * ((1 + a * a) * w - a)


@compiled()
def _press(
    travel_m: np.ndarray,
    setpoint_n: float,
    state: np.ndarray,
    cell: np.ndarray,
    prefactor: float,
    power: float,
    radius_m: float,
    spring_constant: float,
    interval_s: float,
) -> np.ndarray:
    """The force at each position of the cantilever's base, until it reaches the setpoint.

    `state` is the base's position, the indentation and the two dashpots' extensions. Each dashpot moves by an Euler
    step; the indentation then follows from the balance of the cell's force with the cantilever's, by Newton's method.
    The tip cannot pull, which makes the retract a plausible shape but not an exact one.
    """
    position, depth, dashpot1, dashpot2 = state[0], state[1], state[2], state[3]
    stiffness = prefactor * (cell[0] + cell[1] + cell[2])
    step_s = interval_s / _SUBSTEPS
    strain = strain_at(depth, power, radius_m)
    force_n = np.zeros(len(travel_m))
    count = 0
    while count < len(travel_m) and (count == 0 or force_n[count - 1] < setpoint_n):
        move = (travel_m[count] - position) / _SUBSTEPS
        for _ in range(_SUBSTEPS):
            position += move
            if position <= 0:
                depth = strain = 0.0
                continue
            dashpot1 += (strain - dashpot1) * step_s / cell[3]
            dashpot2 += (strain - dashpot2) * step_s / cell[4]
            slack = prefactor * (cell[1] * dashpot1 + cell[2] * dashpot2)
            depth = depth if depth > 0 else position
            for _ in range(50):
                strain = strain_at(depth, power, radius_m)
                excess = stiffness * strain - slack - spring_constant * (position - depth)
                if abs(excess) < 1e-15:
                    break
                depth -= excess / (power * stiffness * strain / depth + spring_constant)
        force_n[count] = max(spring_constant * (position - depth), 0.0) if position > 0 else 0.0
        count += 1
    state[0], state[1], state[2], state[3] = position, depth, dashpot1, dashpot2
    return force_n[:count]
