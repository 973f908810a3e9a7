"""The compiled loops of the fit. They use no array routines, which would multiply the time to compile them."""

import math

import numpy as np

from screening_assets.compiled import compiled

LOG_TAU1, LOG_TAU2, E_INF, E1, E2, CONTACT, OFFSET, TILT = range(8)
"""The parameters. The baseline is OFFSET + TILT·depth, and the indentation is depth − CONTACT."""
PARAMETERS = 8
FLUIDITY = LOG_TAU1
"""A power law has its exponent here, and its modulus at 1 s in E_INF."""
NO_MEMORY = np.empty((0, 0, 2))

BIN_GROWTH = 0.1
RATE_STEP = 1.25

_compiled = compiled(error_model="numpy")


@_compiled
def average_bins(time: np.ndarray, height: np.ndarray, force: np.ndarray, from_end: bool) -> np.ndarray:
    """The fields of `bins.Bins`, as rows, in order of distance from the segment's start or from its end.

    Each run of samples is as long as BIN_GROWTH times that distance.
    """
    samples = len(time)
    out = np.empty((5, int(2 * (math.log(samples + 1) + 2) / BIN_GROWTH)))
    done = size = 0
    while done < samples:
        count = min(1 + int(BIN_GROWTH * done), samples - done)
        first = samples - done - count if from_end else done
        done += count
        t = z = f = tt = tz = tf = ff = 0.0
        for i in range(first, first + count):
            dt, dz, df = time[i] - time[first], height[i] - height[first], force[i] - force[first]
            t, z, f, tt, tz, tf, ff = t + dt, z + dz, f + df, tt + dt * dt, tz + dt * dz, tf + dt * df, ff + df * df
        tt, tz, tf, ff = tt - t * t / count, tz - t * z / count, tf - t * f / count, ff - f * f / count
        sides = 2 if tt > 0 else 1
        lever = (1.0 if from_end else -1.0) / math.sqrt(tt * count) if tt > 0 else 0.0
        for _ in range(sides):
            out[0, size] = time[first] + t / count + lever * tt
            out[1, size] = height[first] + z / count + lever * tz
            out[2, size] = force[first] + f / count + lever * tf
            out[3, size] = count / sides
            out[4, size] = (ff - count * (lever * tf) ** 2) / sides
            lever, size = -lever, size + 1
    return out[:, :size]


@_compiled
def fading(time: np.ndarray) -> np.ndarray:
    """How a ladder of Maxwell arms forgets, as [point, arm, (kept, mean kept)]. The first point holds the arms' rates.

    A power law is a sum of such arms, since t^−β = ∫ s^β e^(−st) d(ln s) / Γ(β). With arms RATE_STEP apart in ln s,
    the trapezoid rule is good to 0.1%, and a fit costs points × arms in place of points².
    """
    span = shortest = time[-1] - time[0]
    for i in range(1, len(time)):
        shortest = min(shortest, max(time[i] - time[i - 1], 1e-7 * span))
    arms = int(math.log(1e4 * span / shortest) / RATE_STEP) + 2 if span > 0 else 1
    out = np.empty((len(time), arms, 2))
    for arm in range(arms):
        rate = out[0, arm, 0] = 1e-3 / span * math.exp(RATE_STEP * arm)
        for i in range(1, len(time)):
            x = max((time[i] - time[i - 1]) * rate, 1e-12)
            lost = -math.expm1(-x) if x < 40 else 1.0
            out[i, arm, 0], out[i, arm, 1] = 1 - lost, lost / x
    return out


@_compiled
def predict(points: np.ndarray, law: np.ndarray, arms: int, memory: np.ndarray, p: np.ndarray, out: np.ndarray) -> None:
    """Fill each row of `out` with the force's derivatives by the parameters, and then the force (Lee and Radok 1960).

    The rows of `points` are time, depth, force and weight.
    `law` is m and then the coefficients c of g(δ) = δ^m·Σ cⱼ·δ^(j(m − 1)); m = 0 stands for g = 1. The integral over
    dg is exact where g is linear between points. Whatever g is at the first point was applied as a step.
    The sample is a spring beside `arms` Maxwell arms or, given the `memory` of `fading`, a power law.
    """
    time, depth, m = points[0], points[1], law[0]
    for i in range(len(time)):
        indentation = depth[i] - p[CONTACT]
        g, slope = 1.0 if m == 0 else 0.0, 0.0
        if m > 0 and indentation > 0:
            radius = indentation if m == 2 else math.sqrt(indentation) if m == 1.5 else 1.0
            power = radius
            for j in range(len(law) - 1):
                g += law[j + 1] * power * indentation
                slope += law[j + 1] * power * (m + j * (m - 1))
                power *= radius
        # The TILT column holds g's slope until the arms are done.
        out[i, E_INF], out[i, TILT] = g, slope
        out[i, LOG_TAU1] = out[i, LOG_TAU2] = out[i, E1] = out[i, E2] = 0.0
    if len(memory):
        _relax_as_power_law(time, memory, p, out)
    for i in range(len(time)):
        out[i, CONTACT] = -p[E_INF] * out[i, TILT]
        out[i, PARAMETERS] = p[E_INF] * out[i, E_INF] + p[OFFSET] + p[TILT] * depth[i]
    for arm in range(arms):
        rate, modulus = math.exp(-p[LOG_TAU1 + arm]), p[E1 + arm]
        strain, by_depth, by_tau = out[0, E_INF], out[0, TILT], 0.0
        for i in range(len(time)):
            if i > 0:
                x = max((time[i] - time[i - 1]) * rate, 1e-12)
                lost = -math.expm1(-x)
                kept, mean_kept, added = 1 - lost, lost / x, out[i, E_INF] - out[i - 1, E_INF]
                by_tau = kept * (by_tau + x * strain) + (mean_kept - kept) * added
                strain = kept * strain + mean_kept * added
                by_depth = kept * by_depth + mean_kept * (out[i, TILT] - out[i - 1, TILT])
            out[i, LOG_TAU1 + arm], out[i, E1 + arm] = modulus * by_tau, strain
            out[i, CONTACT] -= modulus * by_depth
            out[i, PARAMETERS] += modulus * strain
    for i in range(len(time)):
        out[i, OFFSET], out[i, TILT] = 1.0, depth[i]


@_compiled
def _relax_as_power_law(time: np.ndarray, memory: np.ndarray, p: np.ndarray, out: np.ndarray) -> None:
    """Replace g and its slope in `out` by their integrals over t^−β, and fill in the force's derivative by β."""
    arms, nudge = memory.shape[1], 1e-6
    weights, state = np.empty((2, arms + 2)), np.empty((2, arms))
    for row in range(2):
        beta = p[FLUIDITY] + nudge * row
        scale = RATE_STEP / math.gamma(beta)
        for arm in range(arms):
            weights[row, arm] = scale * memory[0, arm, 0] ** beta
        # The arms below the ladder add up to a spring, and those above it to a dashpot.
        weights[row, arms] = weights[row, 0] / math.expm1(beta * RATE_STEP)
        weights[row, arms + 1] = weights[row, arms - 1] / memory[0, arms - 1, 0] / math.expm1((1 - beta) * RATE_STEP)
    for arm in range(arms + 2):
        weights[1, arm] = (weights[1, arm] - weights[0, arm]) / nudge
    last_g, last_slope = out[0, E_INF], out[0, TILT]
    for arm in range(arms):
        state[0, arm], state[1, arm] = last_g, last_slope
    for i in range(1, len(time)):
        g, slope, per_s = out[i, E_INF], out[i, TILT], 1 / max(time[i] - time[i - 1], 1 / memory[0, arms - 1, 0])
        added, steepened, last_g, last_slope = g - last_g, slope - last_slope, g, slope
        strain = weights[0, arms] * g + weights[0, arms + 1] * added * per_s
        by_beta = weights[1, arms] * g + weights[1, arms + 1] * added * per_s
        by_depth = weights[0, arms] * slope + weights[0, arms + 1] * steepened * per_s
        for arm in range(arms):
            state[0, arm] = memory[i, arm, 0] * state[0, arm] + memory[i, arm, 1] * added
            state[1, arm] = memory[i, arm, 0] * state[1, arm] + memory[i, arm, 1] * steepened
            strain += weights[0, arm] * state[0, arm]
            by_beta += weights[1, arm] * state[0, arm]
            by_depth += weights[0, arm] * state[1, arm]
        out[i, E_INF], out[i, TILT], out[i, FLUIDITY] = strain, by_depth, p[E_INF] * by_beta


@_compiled
def refine(
    points: np.ndarray,
    law: np.ndarray,
    arms: int,
    memory: np.ndarray,
    p: np.ndarray,
    bounds: np.ndarray,
    out: np.ndarray,
) -> float:
    """Move `p` to the least squares within `bounds` (Levenberg-Marquardt), leave its `predict` in `out`, and return χ².

    A parameter whose two bounds are equal stays as it is.
    """
    size = PARAMETERS
    normal, system, trial = np.empty((size, size + 1)), np.empty((size, size + 1)), np.empty(size)
    for j in range(size):
        trial[j] = p[j]
    best, damping = math.inf, 1e-4
    for _ in range(200):
        predict(points, law, arms, memory, trial, out)
        chi2 = 0.0
        for i in range(len(out)):
            chi2 += points[3, i] * (points[2, i] - out[i, size]) ** 2
        if chi2 < best:
            settled = best - chi2 < 1e-8 * chi2 and damping < 1
            best, damping = chi2, max(damping / 8, 1e-12)
            for j in range(size):
                p[j] = trial[j]
            if settled:
                return best
            for j in range(size):
                for k in range(j, size + 1):
                    total = 0.0
                    if bounds[0, j] < bounds[1, j] and (k == size or bounds[0, k] < bounds[1, k]):
                        for i in range(len(out)):
                            total += points[3, i] * out[i, j] * (out[i, k] if k < size else points[2, i] - out[i, k])
                    normal[j, k] = total
        elif damping > 1e6 or chi2 - best < 1e-12 * best:
            break
        else:
            damping = max(damping * 10, 1e-6)
        for j in range(size):
            for k in range(j, size + 1):
                system[j, k] = normal[j, k]
            pull = normal[j, size]
            stuck = (p[j] <= bounds[0, j] and pull <= 0) or (p[j] >= bounds[1, j] and pull >= 0) or normal[j, j] == 0
            system[j, j] = math.inf if stuck else normal[j, j] * (1 + damping)
        for j in range(size):
            for row in range(j + 1, size):
                for k in range(row, size + 1):
                    system[row, k] -= system[j, row] / system[j, j] * system[j, k]
        for j in range(size - 1, -1, -1):
            for k in range(j + 1, size):
                system[j, size] -= system[j, k] * system[k, size]
            system[j, size] /= system[j, j]
            trial[j] = min(max(p[j] + system[j, size], bounds[0, j]), bounds[1, j])
    predict(points, law, arms, memory, p, out)
    return best


@_compiled
def best_pair(columns: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The two rows of `columns` that, with a constant, best explain `values`: [i, j, constant, factor i, factor j].

    Both factors are positive, or else one row stands alone, as i = j with half its factor each. j is -1 where no row
    has a positive factor.
    """
    rows, size = columns.shape
    means, spreads, links = np.empty(rows), np.empty(rows), np.empty(rows)
    total = mean = 0.0
    for k in range(size):
        total, mean = total + weights[k], mean + weights[k] * values[k]
    mean /= total
    best = np.empty(5)
    best[0], best[1], best[2], best[3], best[4], most = 0.0, -1.0, mean, 0.0, 0.0, 0.0
    for j in range(rows):
        centre = spread = link = 0.0
        for k in range(size):
            centre += weights[k] * columns[j, k] / total
        for k in range(size):
            spread += weights[k] * (columns[j, k] - centre) ** 2
            link += weights[k] * (columns[j, k] - centre) * (values[k] - mean)
        means[j], spreads[j], links[j] = centre, spread, link
        for i in range(j + 1):
            cross = 0.0
            for k in range(size):
                cross += weights[k] * (columns[i, k] - means[i]) * (columns[j, k] - centre)
            determinant = spreads[i] * spread - cross * cross
            a = b = link / spread / 2
            if i < j:
                if determinant <= 1e-10 * spreads[i] * spread:
                    continue
                a = (links[i] * spread - link * cross) / determinant
                b = (link * spreads[i] - links[i] * cross) / determinant
            if a > 0 and b > 0 and a * links[i] + b * link > most:
                most = a * links[i] + b * link
                best[0], best[1], best[2], best[3], best[4] = i, j, mean - a * means[i] - b * centre, a, b
    return best


@_compiled
def best_contact(points: np.ndarray, exponent: float, first: int) -> tuple[float, float, float, float]:
    """The straight baseline and elastic contact that best explain the points from `first` on, trying each point as the
    contact: its depth, the baseline's offset and tilt, and the load at depth 0. The load is 0 if the force never rises.
    """
    depth, force, weights = points[1], points[2], points[3]
    total = z = f = zz = zf = 0.0
    for i in range(first, len(depth)):
        total, z, f = total + weights[i], z + weights[i] * depth[i], f + weights[i] * force[i]
    z, f = z / total, f / total
    for i in range(first, len(depth)):
        zz, zf = zz + weights[i] * (depth[i] - z) ** 2, zf + weights[i] * (depth[i] - z) * (force[i] - f)
    best, most = (0.0, 0.0, 0.0, 0.0), 0.0
    for j in range(first, len(depth)):
        g, gg, gz, gf = 0.0, 0.0, 0.0, 0.0
        for i in range(first, len(depth)):
            indentation = depth[i] - depth[j]
            if indentation > 0:
                shape = indentation * (
                    indentation if exponent == 2 else math.sqrt(indentation) if exponent > 1 else 1.0
                )
                weighted = weights[i] * shape
                g, gg = g + weighted, gg + weighted * shape
                gz, gf = gz + weighted * (depth[i] - z), gf + weighted * (force[i] - f)
        # What is left of the contact's shape, and of its link with the force, once the line is taken out.
        spread, link = gg - g * g / total - gz * gz / zz, gf - gz * zf / zz
        if depth[j] < 0 and link > 0 and spread > 1e-10 * gg and link * link / spread > most:
            most, stiffness = link * link / spread, link / spread
            tilt = (zf - stiffness * gz) / zz
            best = (depth[j], f - stiffness * g / total - tilt * z, tilt, stiffness * (-depth[j]) ** exponent)
    return best
