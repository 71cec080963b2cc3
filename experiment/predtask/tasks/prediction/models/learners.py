"""The learning rules of the prediction task. docs/reference/models.md says how they relate to the papers.

    m       the belief about the pot's mean, in points
    d       the model's error, reward - m, in points
    k       the learning rate, or gain
    sd      the pot's SD, in points
    scale   the length of the scale, in points

Each rule has two functions, which `_follow` applies to the trials. `begin(p, log_sd, scale)` gives the rule's state at
a series' start, from the parameters in the order of its `Model`. `learn(state, d)` gives the next state, k and the
scaled error. The belief moves by the product of those two. kernels.py gives the shapes of a kernel's arguments.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from predtask.analysis.models import lanes
from predtask.analysis.models.base import Model, Parameter
from predtask.analysis.models.kernels import FORGETTING, OWN, Kernel
from predtask.analysis.models.lanes import Array, Lanes, filled, inlined, lane, load, rarely, store
from predtask.tasks.prediction.models import matrix
from predtask.tasks.prediction.models.observers import BELIEF, INVERSE_SD, LEAST_NOISE

LATENTS = ("model_prediction", "model_error", "learning_rate", "scaled_error", "model_sd")
MEAN, ERROR, RATE, SCALED_ERROR, SPREAD = range(5)  # their columns in a learner's `out`
D = math.log(25)  # the ln(sd) at which `adaptive_ph` leaves errors as they are
GUESS_WEIGHT = 2  # `bayes_variance` trusts its first guess of the SD as much as this many rewards

State = Any  # a tuple of Lanes
Step = tuple[State, Lanes, Lanes]
Given = tuple[Array, Array, float, float, Array, Array]  # a kernel's arguments, with the scale's ends for the constants


@inlined
def _no_sd(state: State) -> Lanes:
    """Return 1, for a learner that leaves the SD of its answers to the observer."""
    return filled(1.0)


@inlined
def _middle_opening(data: Array) -> int:
    """Return the row nearest to the middle at which a series opens, or 0."""
    middle = len(data) // 2
    for away in range(middle):
        if data[middle - away, matrix.ROLE] == matrix.OPENS:
            return middle - away
        if data[middle + away, matrix.ROLE] == matrix.OPENS:
            return middle + away
    return 0


@njit(inline="always")
def _take_trial(
    begin: Callable[..., State],
    learn: Callable[..., Step],
    inverse_sd: Callable[..., Lanes],
    anchor: Lanes,
    given: Given,
    number: int,
    before: tuple[Lanes, State],
) -> tuple[Lanes, State]:
    """Return the belief m and the rule's state after one trial. m starts at a series' first prediction.

    m += forgetting*(middle - m)        on coming back from another series; the prediction is scored against this m
    m += anchor*(prediction - m)        once the prediction is made, unless `anchor` is None
    m += k*scaled error                 once the reward is shown; m is then clipped to the scale
    """
    (p, data, low, high, beliefs, out), (m, state) = given, before
    row = np.uintp(number)  # an unsigned index needs no check for counting from the end
    role, reward = data[row, matrix.ROLE], data[row, matrix.REWARD]
    if rarely(role == matrix.BEFORE):
        return m, state
    if rarely(role == matrix.OPENS):
        m, state = filled(data[row, matrix.OPENING]), begin(p, data[row, matrix.LOG_SD], high - low)
    elif rarely(data[row, matrix.RETURNS]):
        m += load(p, FORGETTING) * ((low + high) / 2 - m)
    per_sd = inverse_sd(state)
    store(beliefs, (row, BELIEF), m)
    store(beliefs, (row, INVERSE_SD), per_sd)
    if rarely(len(out)):
        out[row, MEAN], out[row, SPREAD] = lane(m, 0), 1 / lane(per_sd, 0)
    if anchor is not None and role == matrix.SCORED:
        m += anchor * (data[row, matrix.PREDICTION] - m)
    if rarely(math.isnan(reward)):
        return m, state
    d = reward - m
    state, k, scaled = learn(state, d)
    if rarely(len(out)):
        out[row, ERROR], out[row, RATE], out[row, SCALED_ERROR] = lane(d, 0), lane(k, 0), lane(scaled, 0)
    return lanes.clipped(m + k * scaled, low, high), state


@njit(inline="always")
def _follow(
    begin: Callable[..., State],
    learn: Callable[..., Step],
    inverse_sd: Callable[..., Lanes],
    anchor: Lanes,
    p: Array,
    data: Array,
    constants: Array,
    beliefs: Array,
    out: Array,
) -> None:
    """Apply a rule to all trials. `inverse_sd(state)` gives 1/SD of the learner's answers."""
    (low, high), cut = matrix.ends(constants), _middle_opening(data)
    given = p, data, low, high, beliefs, out
    # A trial must wait for the one before it, which leaves most of the processor idle. So two halves take turns.
    first = second = filled(0.0), begin(p, 1.0, high - low)
    for turn in range(max(cut, len(data) - cut)):
        if turn < cut:
            first = _take_trial(begin, learn, inverse_sd, anchor, given, turn, first)
        if cut + turn < len(data):
            second = _take_trial(begin, learn, inverse_sd, anchor, given, cut + turn, second)


@inlined
def _begin_rw(p: Array, log_sd: float, scale: float) -> State:
    return (load(p, OWN),)


@inlined
def _learn_rw(state: State, d: Lanes) -> Step:
    return state, state[0], d


@Kernel
def rw(p: Array, data: Array, constants: Array, beliefs: Array, out: Array) -> None:
    """Learn by the Rescorla-Wagner rule, whose learning rate is constant: m += alpha*d."""
    _follow(_begin_rw, _learn_rw, _no_sd, None, p, data, constants, beliefs, out)


@inlined
def _pearce_hall_state(p: Array, c: Lanes, per_w: Lanes, scale: float) -> State:
    """Return the first k, the weights of |d| and of the last k in the next one, and 1/w."""
    gamma = load(p, OWN + 1)
    return load(p, OWN), gamma * c / scale * per_w, 1 - gamma, per_w


@inlined
def _pearce_hall(state: State, d: Lanes) -> Step:
    """Take one step of the Pearce-Hall rule or a relative (Diederen et al. 2016, supplement, equations 4 and 5).

        k = gamma*(c/scale)*|d|/w + (1 - gamma)*k
        m += k*d/w

    k starts at alpha, and is updated before it is used. The divisor w and the constant c depend on the model.
    """
    k, from_error, kept, per_w = state
    k = from_error * lanes.absolute(d) + kept * k
    return (k, from_error, kept, per_w), k, d * per_w


@inlined
def _begin_ph(p: Array, log_sd: float, scale: float) -> State:
    return _pearce_hall_state(p, 1.0, filled(1.0), scale)


@Kernel
def ph(p: Array, data: Array, constants: Array, beliefs: Array, out: Array) -> None:
    """Learn by the Pearce-Hall rule, with c = w = 1. The parameters are alpha and gamma."""
    _follow(_begin_ph, _pearce_hall, _no_sd, None, p, data, constants, beliefs, out)


@inlined
def _begin_adaptive_ph(p: Array, log_sd: float, scale: float) -> State:
    nu = load(p, OWN + 2)
    return _pearce_hall_state(p, 1.0, 1 / (1 - nu + nu * (log_sd / D)), scale)


@Kernel
def adaptive_ph(p: Array, data: Array, constants: Array, beliefs: Array, out: Array) -> None:
    """Learn by the Pearce-Hall rule with errors that are scaled by the pot's SD (Diederen et al. 2016).

        w = 1 - nu + nu*ln(sd)/D        c = 1

    The parameters are alpha, gamma and nu. At nu = 0 the model is `ph`.
    """
    _follow(_begin_adaptive_ph, _pearce_hall, _no_sd, None, p, data, constants, beliefs, out)


@inlined
def _begin_flexible(p: Array, log_sd: float, scale: float) -> State:
    c, scaling = load(p, OWN + 2), load(p, OWN + 4)
    per_w = lanes.exp(scaling * -math.log(log_sd / math.log(10)))
    return _pearce_hall_state(p, c, per_w, scale)


@Kernel
def flexible(p: Array, data: Array, constants: Array, beliefs: Array, out: Array) -> None:
    """Learn by the Pearce-Hall rule with a free c, and a belief that is drawn towards the person's own prediction.

        w = (ln(sd)/ln(10))**scaling

    The parameters are alpha, gamma, c, anchor and scaling. This model is our own.
    """
    _follow(_begin_flexible, _pearce_hall, _no_sd, load(p, OWN + 3), p, data, constants, beliefs, out)


@inlined
def _begin_anchored(p: Array, log_sd: float, scale: float) -> State:
    return _pearce_hall_state(p, load(p, OWN + 2), filled(1.0), scale)


@Kernel
def anchored(p: Array, data: Array, constants: Array, beliefs: Array, out: Array) -> None:
    """Learn as `flexible` does with w = 1, and so without the SD. The parameters are alpha, gamma, c and anchor."""
    _follow(_begin_anchored, _pearce_hall, _no_sd, load(p, OWN + 3), p, data, constants, beliefs, out)


@inlined
def _begin_bayes(p: Array, log_sd: float, scale: float) -> State:
    """Return the belief's variance v, the rewards' variance, and how many rewards the second is worth."""
    sigma, sigma0 = load(p, OWN), load(p, OWN + 1)
    return sigma0 * sigma0, sigma * sigma, filled(GUESS_WEIGHT)


@inlined
def _learn_bayes(state: State, d: Lanes) -> Step:
    v, variance, weight = state
    k = v / (v + variance)
    return (k * variance, variance, weight), k, d


@inlined
def _inverse_predictive_sd(state: State) -> Lanes:
    v, variance, _ = state
    return 1 / lanes.sqrt(v + variance)


@Kernel
def bayes(p: Array, data: Array, constants: Array, beliefs: Array, out: Array) -> None:
    """Learn as a Bayesian who tracks the mean of Gaussian rewards.

        k = v/(v + sigma^2)        m += k*d        v *= 1 - k

    v is the belief's variance, which starts at sigma0^2, and sigma is the rewards' assumed SD. Both parameters are in
    points. A prediction is Gaussian around the belief, with the variance sigma^2 + v.
    """
    _follow(_begin_bayes, _learn_bayes, _inverse_predictive_sd, None, p, data, constants, beliefs, out)


@inlined
def _learn_bayes_variance(state: State, d: Lanes) -> Step:
    v, variance, weight = state
    k = v / (v + variance)
    v, left = k * variance, (1 - k) * d
    return (v, variance + (left * left + v - variance) / (weight + 1), weight + 1), k, d


@Kernel
def bayes_variance(p: Array, data: Array, constants: Array, beliefs: Array, out: Array) -> None:
    """Learn as `bayes` does, with sigma as only the first guess at a pot's SD. This model is our own.

    After each update, sigma^2 becomes the running mean of (reward - m)^2 + v. That is one variational step under an
    inverse-gamma prior.
    """
    _follow(_begin_bayes, _learn_bayes_variance, _no_sd, None, p, data, constants, beliefs, out)


@inlined
def _begin_running_mean(p: Array, log_sd: float, scale: float) -> State:
    return (filled(0.0),)


@inlined
def _learn_running_mean(state: State, d: Lanes) -> Step:
    n = state[0] + 1
    return (n,), 1 / n, d


@Kernel
def running_mean(p: Array, data: Array, constants: Array, beliefs: Array, out: Array) -> None:
    """Learn the mean of the rewards so far: the nth reward gives m += d/n."""
    _follow(_begin_running_mean, _learn_running_mean, _no_sd, None, p, data, constants, beliefs, out)


@inlined
def _begin_nassar(p: Array, log_sd: float, scale: float) -> State:
    """Return tau, the factors of the error's density with and without a change of the mean, and 1/sd."""
    hazard, sd = load(p, OWN), math.exp(log_sd)
    return load(p, OWN + 1), hazard / scale + 1e-200, (1 - hazard) / (sd * math.sqrt(math.tau)), filled(1 / sd)


@inlined
def _learn_nassar(state: State, d: Lanes) -> Step:
    tau, changed, unchanged, per_sd = state
    rest, z = 1 - tau, d * per_sd
    omega = changed / (changed + unchanged * lanes.sqrt(rest) * lanes.exp(-0.5 * z * z * rest))
    k = omega + (1 - omega) * tau
    u = k + omega * (1 - omega) * (z * rest) * (z * rest)
    return (u / (u + 1), changed, unchanged, per_sd), k, d


@Kernel
def nassar(p: Array, data: Array, constants: Array, beliefs: Array, out: Array) -> None:
    """Learn by the reduced Bayesian model of Nassar et al. (2010, 2012), which knows the SD and expects changes.

        omega = (hazard/scale) / (hazard/scale + (1 - hazard)*Normal(d; 0, sd/sqrt(1 - tau)))
        k = omega + (1 - omega)*tau
        tau = u/(u + 1), where u = k + omega*(1 - omega)*(d*(1 - tau)/sd)^2

    omega is the probability that the mean has just changed, and `hazard` is its prior. tau is the share of the
    uncertainty that is about the mean, and starts at the parameter `uncertainty`.
    """
    _follow(_begin_nassar, _learn_nassar, _no_sd, None, p, data, constants, beliefs, out)


@inlined
def _begin_capped(p: Array, log_sd: float, scale: float) -> State:
    cap = lanes.greater(load(p, OWN + 1), 1e-12 * scale)  # its lower bound is 0
    return load(p, OWN), cap, 2 / cap


@inlined
def _learn_capped(state: State, d: Lanes) -> Step:
    alpha, cap, steepness = state
    tanh = 1 - 2 / (lanes.exp(steepness * d) + 1)
    return state, alpha, cap * tanh


@Kernel
def capped(p: Array, data: Array, constants: Array, beliefs: Array, out: Array) -> None:
    """Learn by the Rescorla-Wagner rule with an error that saturates: m += alpha*cap*tanh(d/cap), the cap in points.

    It never uses the SD. Yet it learns less for each point of error where the SD is large, since large errors are
    common there. That makes it the plainest rival to the models that scale. This model is our own.
    """
    _follow(_begin_capped, _learn_capped, _no_sd, None, p, data, constants, beliefs, out)


@inlined
def _begin_kalman(p: Array, log_sd: float, scale: float) -> State:
    """Return the first k, and the variance of the mean's step as a share of the rewards'."""
    step = load(p, OWN) * math.exp(-log_sd)
    return load(p, OWN + 1), step * step


@inlined
def _learn_kalman(state: State, d: Lanes) -> Step:
    k, step = state
    v = k + step  # in units of sd^2, in which the variance that an update leaves is k
    return (v / (v + 1), step), k, d


@Kernel
def kalman(p: Array, data: Array, constants: Array, beliefs: Array, out: Array) -> None:
    """Learn by the Kalman filter of a mean that walks, which knows the rewards' SD.

        k = v/(v + sd^2)        m += k*d        v = (1 - k)*v + drift^2

    v is the belief's variance, and `drift` the SD that the learner assumes of the mean's step, in points. The first k
    is the parameter `uncertainty`. Only ratios of variances move the belief, so the rewards' SD can't be fitted too.
    """
    _follow(_begin_kalman, _learn_kalman, _no_sd, None, p, data, constants, beliefs, out)


@inlined
def _begin_vkf(p: Array, log_sd: float, scale: float) -> State:
    """Return the belief's variance w, the volatility v, the rewards' variance, and lambda."""
    drift, sigma = load(p, OWN + 1), load(p, OWN + 2)
    return sigma * sigma, drift * drift, sigma * sigma, load(p, OWN)


@inlined
def _learn_vkf(state: State, d: Lanes) -> Step:
    w, v, variance, rate = state
    k = (w + v) / (w + v + variance)
    after, step = k * variance, k * d
    return (after, v + rate * (step * step + after + w - 2 * (1 - k) * w - v), variance, rate), k, d


@Kernel
def vkf(p: Array, data: Array, constants: Array, beliefs: Array, out: Array) -> None:
    """Learn by the volatile Kalman filter (Piray and Daw 2020, equations 9 to 13), which also learns the volatility.

        k = (w + v)/(w + v + sigma^2)        m += k*d        w' = (1 - k)*(w + v)
        v += lambda*((k*d)^2 + w' + w - 2*(1 - k)*w - v)

    w is the belief's variance, which starts at sigma^2 as in the authors' code. v is the variance of the mean's step,
    which starts at drift^2. The parameters are lambda, and drift and sigma in points. It isn't told the rewards' SD.
    """
    _follow(_begin_vkf, _learn_vkf, _no_sd, None, p, data, constants, beliefs, out)


# An upper bound of infinity stands for the scale's length. The typical range is then for a length of 100.
NOISE = {"noise": Parameter(LEAST_NOISE, math.inf, (4, 4))}
ALPHA = Parameter(0, 1, (0.2, 0.8), bend=1)
SIGMA = Parameter(LEAST_NOISE, math.inf, (3, 6), bend=5)
OF_BAYES = {"sigma": SIGMA, "sigma0": SIGMA._replace(typical=(3, 10))}
OF_BAYES_VARIANCE = {"sigma": SIGMA._replace(typical=(5, 15)), "sigma0": SIGMA._replace(typical=(5, 20))}
OF_PH = {"alpha": ALPHA, "gamma": Parameter(0, 1, (0.05, 0.6), bend=3)}
OF_ADAPTIVE_PH = OF_PH | {"nu": Parameter(0, 1, (0, 1))}
OF_ANCHORED = OF_PH | {
    "alpha": ALPHA._replace(high=1.5),
    "c": Parameter(0, 6, (0.5, 2.5), bend=1),
    "anchor": Parameter(0, 1, (0, 1), bend=2),
}
OF_FLEXIBLE = OF_ANCHORED | {"scaling": Parameter(-3, 3, (0, 1))}
OF_NASSAR = {"hazard": Parameter(0, 1, (0.02, 0.2), bend=6), "uncertainty": Parameter(0, 0.99, (0.3, 0.9))}
OF_CAPPED = {"alpha": ALPHA, "cap": Parameter(0, math.inf, (10, 30), bend=4)}
DRIFT = Parameter(0, math.inf, (1, 8), bend=5)
OF_KALMAN = {"drift": DRIFT, "uncertainty": OF_NASSAR["uncertainty"]}
OF_VKF = {"lambda": Parameter(0, 1, (0.05, 0.5), bend=2), "drift": DRIFT, "sigma": SIGMA._replace(typical=(4, 12))}

# A model uses the SD if it is told it or estimates it. A user's own model has neither trait, since that isn't known.
USES_SD, IGNORES_SD = frozenset({"uses_sd"}), frozenset({"ignores_sd"})
BY_SD = IGNORES_SD | {"by_sd"}  # it is also fitted to each SD apart, as in the paper
SCALES = USES_SD | {"across_sds"}  # it has a parameter for scaling, which takes two SDs or more to fit
FIXED = frozenset({"fixed_mean"})  # its learning rate falls to 0, so it can't follow a mean that moves
MOVING = frozenset({"moving_mean"})  # it is made for a mean that moves
UNSCALED = IGNORES_SD | {"unscaled"}  # it takes the place of a model that scales, where that can't be fitted

BAYES = Model("bayes", bayes, OF_BAYES, screen=96, starts=3, traits=BY_SD | FIXED)
RW = Model("rw", rw, {"alpha": Parameter(0, 1, (0.1, 0.6), bend=2)}, NOISE, screen=24, starts=2, traits=BY_SD)
PH = Model("ph", ph, OF_PH, NOISE, (RW, {"gamma": 0}), screen=96, starts=5, traits=BY_SD)
WITHOUT_NU, WITHOUT_EXTRAS = (PH, {"nu": 0.0}), (PH, {"c": 1.0, "anchor": 0.0, "scaling": 0.0})
ADAPTIVE_PH = Model("adaptive_ph", adaptive_ph, OF_ADAPTIVE_PH, NOISE, WITHOUT_NU, screen=192, starts=7, traits=SCALES)
FLEXIBLE = Model("flexible", flexible, OF_FLEXIBLE, NOISE, WITHOUT_EXTRAS, screen=1024, starts=20, traits=SCALES)
RUNNING_MEAN = Model("running_mean", running_mean, {}, NOISE, traits=IGNORES_SD | FIXED)
BAYES_VARIANCE = Model(
    "bayes_variance", bayes_variance, OF_BAYES_VARIANCE, NOISE, screen=192, starts=5, traits=USES_SD | FIXED
)
NASSAR = Model("nassar", nassar, OF_NASSAR, NOISE, screen=192, starts=5, traits=USES_SD)
CAPPED = Model("capped", capped, OF_CAPPED, NOISE, screen=96, starts=4, traits=IGNORES_SD)
KALMAN = Model("kalman", kalman, OF_KALMAN, NOISE, screen=96, starts=3, traits=USES_SD | MOVING)
VKF = Model("vkf", vkf, OF_VKF, NOISE, screen=256, starts=6, traits=IGNORES_SD | MOVING)
AS_PH = (PH, {"c": 1.0, "anchor": 0.0})
ANCHORED = Model("anchored", anchored, OF_ANCHORED, NOISE, AS_PH, screen=384, starts=6, traits=UNSCALED)
MODELS = (BAYES, RW, PH, ADAPTIVE_PH, FLEXIBLE, RUNNING_MEAN, BAYES_VARIANCE, NASSAR, CAPPED, KALMAN, VKF, ANCHORED)
