"""A compiled global search within bounds: screen many points, then descend from the best few that lie apart.

It works in the unit cube. `space` has a row for each parameter: lowest, highest, and how strongly
the cube is bent to look closer near the lowest.
"""

import math
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import njit
from numba.core.errors import NumbaExperimentalFeatureWarning
from numpy.typing import NDArray

Array = NDArray[np.float64]
# (parameters, data, constants, latents to fill or an empty array) -> the negative log-likelihood
Kernel = Callable[[Array, Array, Array, Array], float]

# Passing a kernel by its signature lets one cached search serve every model, a user's own included.
warnings.filterwarnings("ignore", category=NumbaExperimentalFeatureWarning)
_VECTOR, _MATRIX = numba.float64[::1], numba.float64[:, ::1]
SIGNATURE = numba.float64(_VECTOR, _MATRIX, _VECTOR, _MATRIX)
_KERNEL = numba.types.FunctionType(SIGNATURE)
compiled = njit(cache=True, nogil=True, error_model="numpy")

STEP = 1e-7
CONVERGED = 1e-7
HALF_CHI_SQUARE_95 = 1.9207


@cache
def by_address(kernel: Any) -> Any:
    """The kernel, compiled and ready to be passed to the search. Left to numba, that costs 0.1 ms on every call."""
    kernel.compile(SIGNATURE.args)
    handle: Any = numba.types.CompileResultWAP(kernel.overloads[SIGNATURE.args])
    handle._numba_type_ = _KERNEL
    return handle


@cache
def screen_points(number: int, dimensions: int) -> Array:
    """Evenly scattered points, by Roberts' additive recurrence. Some lie on the faces, where optima often do."""
    root = 2.0
    for _ in range(60):
        root = (1 + root) ** (1 / (dimensions + 1))
    points = (0.5 + np.outer(np.arange(number), root ** -np.arange(1.0, dimensions + 1))) % 1
    return np.clip(points * 1.16 - 0.08, 0, 1)


@compiled
def _unbend(x: Array, space: Array, parameters: Array) -> None:
    for i in range(len(x)):
        low, high, bend = space[i, 0], space[i, 1], space[i, 2]
        share = math.expm1(bend * x[i]) / math.expm1(bend) if bend else x[i]
        parameters[i] = high if x[i] >= 1 else low + (high - low) * share


@compiled
def _bend(parameters: Array, space: Array) -> Array:
    x = np.empty(len(parameters))
    for i in range(len(x)):
        low, high, bend = space[i, 0], space[i, 1], space[i, 2]
        share = min(max((parameters[i] - low) / (high - low), 0.0), 1.0) if high > low else 0.0
        x[i] = math.log1p(share * math.expm1(bend)) / bend if bend else share
    return x


@compiled
def _newton_step(hessian: Array, gradient: Array, free: NDArray[np.bool_], work: Array, step: Array) -> None:
    """Solve for the free coordinates by elimination. The matrix is tiny and positive definite."""
    n = len(gradient)
    for i in range(n):
        step[i] = -gradient[i] if free[i] else 0.0
        for j in range(n):
            work[i, j] = hessian[i, j] if free[i] and free[j] else 1.0 * (i == j)
    for i in range(n):
        for j in range(n):
            if j != i:
                factor = work[j, i] / work[i, i]
                step[j] -= factor * step[i]
                for k in range(i, n):
                    work[j, k] -= factor * work[i, k]
    for i in range(n):
        step[i] /= work[i, i]


@compiled
def _learn_curvature(hessian: Array, moved: Array, change: Array, pushed: Array) -> None:
    """The BFGS update, with Powell's damping to keep the matrix positive definite."""
    n = len(moved)
    expected = seen = 0.0
    for i in range(n):
        pushed[i] = 0.0
        for j in range(n):
            pushed[i] += hessian[i, j] * moved[j]
        expected += moved[i] * pushed[i]
        seen += moved[i] * change[i]
    if not expected > 0:
        return
    if seen < 0.2 * expected:
        weight = 0.8 * expected / (expected - seen)
        for i in range(n):
            change[i] = weight * change[i] + (1 - weight) * pushed[i]
        seen = 0.2 * expected
    for i in range(n):
        for j in range(n):
            hessian[i, j] += change[i] * change[j] / seen - pushed[i] * pushed[j] / expected


@compiled
def _descend(kernel: Kernel, data: Array, constants: Array, space: Array, x: Array, held: int, known: Array) -> float:
    """Projected quasi-Newton descent from `x`, in place. Coordinate `held` stays put, if it isn't -1.

    It gives up on nearing a row of `known`, the optima found so far, each with its value last.
    """
    n = len(x)
    none = np.empty((0, 0))
    parameters, trial, step = np.empty(n), np.empty(n), np.empty(n)
    gradient, change, moved = np.zeros(n), np.empty(n), np.empty(n)
    hessian, work, free = np.zeros((n, n)), np.empty((n, n)), np.empty(n, np.bool_)
    _unbend(x, space, parameters)
    value = kernel(parameters, data, constants, none)
    fresh, stalls = True, 0
    for _ in range(60 * n):
        steepest = 1e-9
        for i in range(n):
            slope = 0.0
            if i != held:
                here, h = x[i], STEP if x[i] < 0.5 else -STEP
                x[i] = here + h
                _unbend(x, space, parameters)
                slope = (kernel(parameters, data, constants, none) - value) / h
                x[i] = here
            change[i], gradient[i] = slope - gradient[i], slope
            free[i] = i != held and not (x[i] <= 0 and slope > 0) and not (x[i] >= 1 and slope < 0)
            steepest = max(steepest, abs(slope) * free[i])
        if fresh:
            for i in range(n):
                for j in range(n):
                    hessian[i, j] = 10 * steepest * (i == j)
        else:
            _learn_curvature(hessian, moved, change, step)
        for _ in range(n):
            _newton_step(hessian, gradient, free, work, step)
            blocked = False
            for i in range(n):
                if (x[i] <= 0 and step[i] < 0) or (x[i] >= 1 and step[i] > 0):
                    free[i], blocked = False, True
            if not blocked:
                break
        length, promise, lower = 1.0, 0.0, value
        for i in range(n):
            promise -= gradient[i] * step[i]
            length = min(length, 0.3 / max(abs(step[i]), 1e-300))
        while length * promise > CONVERGED / 100:
            for i in range(n):
                trial[i] = min(max(x[i] + length * step[i], 0.0), 1.0)
            _unbend(trial, space, parameters)
            attempt = kernel(parameters, data, constants, none)
            if attempt < value:
                lower = attempt
                break
            length *= 0.3
        gain, value = value - lower, lower
        for i in range(n):
            moved[i] = trial[i] - x[i] if gain > 0 else 0.0
            x[i] = trial[i] if gain > 0 else x[i]
        # A stall may only mean that the curvature was learnt wrongly, so it gets one fresh start.
        fresh = not gain > CONVERGED
        stalls = stalls + 1 if fresh else 0
        if stalls == 2:
            break
        for row in range(len(known)):
            if value >= known[row, n] and _distance(x, known[row]) < 0.03:
                return value
    return value


@compiled
def _distance(one: Array, other: Array) -> float:
    furthest = 0.0
    for i in range(len(one)):
        furthest = max(furthest, abs(one[i] - other[i]))
    return furthest


@njit((_KERNEL, _MATRIX, _VECTOR, _MATRIX, _MATRIX, _MATRIX, numba.int64), cache=True, nogil=True)
def minimize(
    kernel: Kernel, data: Array, constants: Array, space: Array, screen: Array, given: Array, starts: int
) -> Array:
    """The best parameters, from each of the `given` ones and from `starts` of the screened points."""
    n = len(space)
    none, parameters, values = np.empty((0, 0)), np.empty(n), np.empty(len(screen))
    for row in range(len(screen)):
        _unbend(screen[row], space, parameters)
        value = kernel(parameters, data, constants, none)
        values[row] = math.inf if math.isnan(value) else value
    apart = 1.2 * len(screen) ** (-1 / n)
    optima = np.empty((len(given) + starts, n + 1))
    best = 0
    for number in range(len(optima)):
        if number < len(given):
            x = _bend(given[number], space)
        else:
            x = screen[values.argmin()].copy()
            for row in range(len(screen)):
                if _distance(x, screen[row]) < apart:
                    values[row] = math.inf
        optima[number, n] = _descend(kernel, data, constants, space, x, -1, optima[:number])
        for i in range(n):
            optima[number, i] = x[i]
        if optima[number, n] < optima[best, n] - 1e-9 or math.isnan(optima[best, n]):
            best = number
    _unbend(optima[best, :n].copy(), space, parameters)
    return parameters


@njit((_KERNEL, _MATRIX, _VECTOR, _MATRIX, _VECTOR), cache=True, nogil=True)
def profile_intervals(kernel: Kernel, data: Array, constants: Array, space: Array, best: Array) -> Array:
    """Each parameter's 95% interval: the values at which, with the others refitted, the likelihood ratio test
    passes.
    """
    n = len(space)
    none, parameters, limits = np.empty((0, 0)), np.empty(n), np.empty((n, 2))
    ceiling = kernel(best, data, constants, none) + HALF_CHI_SQUARE_95
    for i in range(n):
        for side in range(2):
            inside, outside, stride = _bend(best, space), float(side), 0.08
            # Walk outwards, each fit starting from the last, then halve the step that crossed.
            while abs(outside - inside[i]) > (0 if stride else 5e-4):
                x = inside.copy()
                reach = min(max(inside[i] + stride * (2 * side - 1), 0.0), 1.0)
                x[i] = reach if stride else (inside[i] + outside) / 2
                if _descend(kernel, data, constants, space, x, i, none) <= ceiling:
                    inside, stride = x, stride * 1.5
                else:
                    outside, stride = x[i], 0.0
            _unbend(inside, space, parameters)
            limits[i, side] = parameters[i]
    return limits
