"""The prediction models' likelihoods. docs/models.md gives their conventions and sources."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from numba import float64, njit
from numba.core.errors import NumbaError

from predtask.errors import Refusal
from predtask.models.base import Model, Parameter
from predtask.models.search import Array, compiled

FIRST, PREDICTION, REWARD, LOG_SD = range(4)  # the columns of the data
LATENTS = ("model_prediction", "model_error", "learning_rate", "scaled_error", "model_sd")
MEAN, ERROR, RATE, SCALED_ERROR, SPREAD = range(5)
LEAST_NOISE = 0.3  # the rounding error of a whole-number scale
D = math.log(25)
LOG_TAU = math.log(math.tau)


@compiled
def _at_best_noise(squares: float, n: int) -> float:
    """The negative Gaussian log-likelihood, (n*ln(2*pi*v) + squares/v)/2, at the best variance v = squares/n.

    `squares` is the sum of the n squared differences between prediction and belief.
    """
    variance = max(squares / max(n, 1), LEAST_NOISE**2)
    return 0.5 * (n * (LOG_TAU + math.log(variance)) + squares / variance)


@compiled
def _pearce_hall(
    alpha: float,
    gamma: float,
    nu: float,
    c: float,
    anchor: float,
    scaling: float,
    data: Array,
    scale: float,
    out: Array,
) -> float:
    """The Pearce-Hall rule and its relatives (Diederen et al. 2016, supplement, equations 4 and 5).

    The belief m starts at a series' first prediction, and the gain k at alpha. Then, on each trial:

        m += anchor*(prediction - m)
        d  = reward - m
        k  = gamma*(c/scale)*|d|/w + (1 - gamma)*k
        m += k*d/w, clipped to the scale

    The error d is divided by w = 1 - nu + nu*ln(sd)/D, or with `scaling` by w = (ln(sd)/ln(10))**scaling.
    sd is the pot's SD and scale the top of the scale, both in points, and D is ln(25).
    """
    squares, n = 0.0, 0
    m = k = shrink = pull = math.nan
    started = False
    for row in range(len(data)):
        prediction, reward = data[row, PREDICTION], data[row, REWARD]
        answered = not math.isnan(prediction)
        if data[row, FIRST] or not started:
            started = answered
            if not started:
                continue
            log_sd = data[row, LOG_SD]
            shrink = (log_sd / math.log(10)) ** -scaling if scaling else 1 / (1 - nu + nu * log_sd / D)
            m, k, pull = prediction, alpha, gamma * c / scale * shrink
        elif answered:
            squares += (prediction - m) ** 2
            n += 1
        if len(out):
            out[row, MEAN] = m
        if anchor and answered:
            m += anchor * (prediction - m)
        if not math.isnan(reward):
            d = reward - m
            k = pull * abs(d) + (1 - gamma) * k
            m += k * (d * shrink)
            if not 0 <= m <= scale:  # rarely true, and as a branch it costs less than a clip on every trial
                m = scale if m > 0 else 0.0
            if len(out):
                out[row, ERROR], out[row, RATE], out[row, SCALED_ERROR] = d, k, d * shrink
    return _at_best_noise(squares, n)


@compiled
def rw(p: Array, data: Array, constants: Array, out: Array) -> float:
    """Rescorla-Wagner: m += alpha*(reward - m), where m is the belief and the rate alpha = p[0]."""
    return _pearce_hall(p[0], 0.0, 0.0, 1.0, 0.0, 0.0, data, constants[0], out)


@compiled
def ph(p: Array, data: Array, constants: Array, out: Array) -> float:
    """Pearce-Hall: k = gamma*|d|/scale + (1 - gamma)*k, then m += k*d.

    m is the belief, d = reward - m, and the gain k starts at alpha. p holds alpha and gamma.
    """
    return _pearce_hall(p[0], p[1], 0.0, 1.0, 0.0, 0.0, data, constants[0], out)


@compiled
def adaptive_ph(p: Array, data: Array, constants: Array, out: Array) -> float:
    """`ph` with d/w in place of the error d, where w = 1 - nu + nu*ln(sd)/ln(25). p holds alpha, gamma and nu."""
    return _pearce_hall(p[0], p[1], p[2], 1.0, 0.0, 0.0, data, constants[0], out)


@compiled
def flexible(p: Array, data: Array, constants: Array, out: Array) -> float:
    """`_pearce_hall` with w = (ln(sd)/ln(10))**scaling. p holds alpha, gamma, c, anchor and scaling."""
    return _pearce_hall(p[0], p[1], 0.0, p[2], p[3], p[4], data, constants[0], out)


@compiled
def bayes(p: Array, data: Array, constants: Array, out: Array) -> float:
    """A Bayesian mean tracker: k = v/(v + sigma^2), then m += k*(reward - m) and v *= 1 - k.

    m is the believed mean, and v its variance, which starts at sigma0^2. sigma is the rewards' assumed SD.
    A prediction is Gaussian around m, with variance sigma^2 + v. p holds sigma and sigma0, in points.
    """
    sigma2, total = p[0] ** 2, 0.0
    m = v = math.nan
    started = False
    for row in range(len(data)):
        prediction, reward = data[row, PREDICTION], data[row, REWARD]
        if data[row, FIRST] or not started:
            started = not math.isnan(prediction)
            if not started:
                continue
            m, v = prediction, p[1] ** 2
        elif not math.isnan(prediction):
            total += 0.5 * (LOG_TAU + math.log(sigma2 + v) + (prediction - m) ** 2 / (sigma2 + v))
        if len(out):
            out[row, MEAN], out[row, SPREAD] = m, math.sqrt(sigma2 + v)
        if not math.isnan(reward):
            d, k = reward - m, v / (v + sigma2)
            m, v = min(max(m + k * d, 0.0), constants[0]), v * (1 - k)
            if len(out):
                out[row, ERROR], out[row, RATE], out[row, SCALED_ERROR] = d, k, d
    return total


# An upper bound of infinity stands for the top of the scale.
NOISE = {"noise": Parameter(LEAST_NOISE, math.inf, (4, 4))}
ALPHA = Parameter(0, 1, (0.2, 0.8), bend=1)
GAMMA = Parameter(0, 1, (0.05, 0.6), bend=3)
BY_SD, ACROSS_SDS = frozenset({"by_sd"}), frozenset({"across_sds"})

BAYES = Model(
    "bayes",
    bayes,
    {"sigma": Parameter(LEAST_NOISE, math.inf, (3, 6), 5), "sigma0": Parameter(LEAST_NOISE, math.inf, (3, 10), 5)},
    screen=96,
    starts=3,
    traits=BY_SD,
)
RW = Model("rw", rw, {"alpha": ALPHA._replace(typical=(0.1, 0.6), bend=2)}, NOISE, screen=24, starts=2, traits=BY_SD)
PH = Model("ph", ph, {"alpha": ALPHA, "gamma": GAMMA}, NOISE, (RW, {"gamma": 0}), screen=96, starts=5, traits=BY_SD)
ADAPTIVE_PH = Model(
    "adaptive_ph",
    adaptive_ph,
    PH.parameters | {"nu": Parameter(0, 1, (0, 1))},
    NOISE,
    (PH, {"nu": 0}),
    screen=192,
    starts=7,
    traits=ACROSS_SDS,
)
FLEXIBLE = Model(
    "flexible",
    flexible,
    {
        "alpha": ALPHA._replace(high=1.5),
        "gamma": GAMMA,
        "c": Parameter(0, 6, (0.5, 2.5), bend=1),
        "anchor": Parameter(0, 1, (0, 1), bend=2),
        "scaling": Parameter(-3, 3, (0, 1)),
    },
    NOISE,
    (PH, {"c": 1, "anchor": 0, "scaling": 0}),
    screen=1024,
    starts=20,
    traits=ACROSS_SDS,
)
MODELS = (BAYES, RW, PH, ADAPTIVE_PH, FLEXIBLE)

Update = Callable[[Array, float, float, float, float], tuple[float, float]]


def _check_own_model(name: str, bounds: Mapping[str, tuple[float, float]]) -> None:
    if not bounds:
        raise Refusal(f"`{name}` has no free parameter. Give at least one, with its bounds.")
    for parameter, (low, high) in bounds.items():
        if parameter in ("noise", "r2"):
            raise Refusal(f"Every fit of `{name}` gives `{parameter}` already. Call your parameter something else.")
        if not (low <= high and math.isfinite(high - low)):
            raise Refusal(
                f"The bounds of `{parameter}` in `{name}` are {low} and {high}. Give two numbers, the lower first."
            )


def learner(name: str, update: Update, bounds: Mapping[str, tuple[float, float]]) -> Model:
    """A prediction model of your own, for `fit` and `simulate`.

    Parameters
    ----------
    name : str
        What the tables call it.
    update : callable
        ``update(parameters, mean, state, reward, sd)`` returns the new mean and state; numba must be able to compile
        it. ``parameters`` is an array in the order of `bounds`. ``mean``, ``reward`` and ``sd`` are in points.
        ``state`` is one number for the rule to keep, and is NaN on a series' first update.
    bounds : mapping
        Each free parameter's ``(low, high)``. fits.tsv has columns such as ``k`` of its own, and calls a
        parameter of that name ``parameter_k``.

    Returns
    -------
    Model
        With Gaussian response noise as a further parameter, ``noise``.

    Raises
    ------
    Refusal
        If the bounds are not finite and rising, or the update can't be compiled.
    """
    _check_own_model(name, bounds)
    step = njit(update)
    try:
        step.compile((float64[::1], float64, float64, float64, float64))
    except NumbaError as error:
        cause = next((line for line in str(error).splitlines()[1:] if line.strip()), str(error))
        raise Refusal(
            f"numba can't compile the update of `{name}`: {cause}. Use only numbers, `math` and NumPy in it."
        ) from None

    @njit(nogil=True, error_model="numpy")
    def kernel(p: Array, data: Array, constants: Array, out: Array) -> float:
        squares, n = 0.0, 0
        m = state = np.nan
        for row in range(len(data)):
            prediction, reward = data[row, PREDICTION], data[row, REWARD]
            if data[row, FIRST] or math.isnan(m):
                m, state = prediction, np.nan
            elif not math.isnan(prediction):
                squares += (prediction - m) ** 2
                n += 1
            before = m
            if not math.isnan(m + reward):
                m, state = step(p, m, state, reward, math.exp(data[row, LOG_SD]))
                if math.isnan(m):
                    return math.inf
                m = min(max(m, 0.0), constants[0])
            if len(out):
                d = reward - before
                out[row, MEAN], out[row, ERROR], out[row, SCALED_ERROR] = before, d, d
                out[row, RATE] = (m - before) / d if d else np.nan
        return _at_best_noise(squares, n)

    parameters = {key: Parameter(low, high, (low, high)) for key, (low, high) in bounds.items()}
    return Model(name, kernel, parameters, NOISE, screen=256 * len(bounds), starts=4 * len(bounds))
