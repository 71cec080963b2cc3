"""The bandit models' likelihoods. docs/bandit.md gives their equations and says which are ours."""

import math

import numpy as np

from predtask.models.base import Model, Parameter
from predtask.models.search import Array, compiled

ARMS = 4
SIGMA0 = 4.0  # choices depend only on its ratio to `drift`, so it is fixed, as Daw et al. (2006) fixed it
FIRST, CHOICE, REWARD = range(3)  # the columns of the data; choices count from 0
TRUE_ZETA, TRUE_THETA, TRUE_DRIFT, TRUE_NOISE = range(4)  # the constants
LATENTS = (
    *("prediction_error", "learning_rate", "chosen_sd", "mean_sd", "mean_reward", "explored"),
    *(f"{name}_{arm + 1}" for name in ("mean", "sd", "p") for arm in range(ARMS)),
)
ERROR, RATE, CHOSEN_SD, MEAN_SD, MEAN_REWARD, EXPLORED, MEANS = range(7)
SDS, CHANCES = MEANS + ARMS, MEANS + 2 * ARMS
TINY = 1e-300


@compiled
def _softmax(m: Array, beta: float, bias: Array, log_p: Array) -> None:
    """p(i) is proportional to exp(beta*m[i] + bias[i]), where m holds the arms' believed means. Arm 1's bias is 0."""
    top, total = -math.inf, 0.0
    for arm in range(ARMS):
        log_p[arm] = beta * m[arm] + (bias[arm - 1] if arm else 0.0)
        top = max(top, log_p[arm])
    for arm in range(ARMS):
        total += math.exp(log_p[arm] - top)
    top += math.log(total)
    for arm in range(ARMS):
        log_p[arm] -= top


@compiled
def _greedy(m: Array, epsilon: float, log_p: Array) -> None:
    """p(i) = epsilon/4, plus an equal share of 1 - epsilon for each arm whose believed mean m[i] is the highest."""
    best, ties = m.max() - 1e-9, 0
    for arm in range(ARMS):
        ties += m[arm] > best
    for arm in range(ARMS):
        log_p[arm] = math.log(epsilon / ARMS + (1 - epsilon) * (m[arm] > best) / ties + TINY)


@compiled
def _filter(
    greedy: bool,
    sharpness: float,
    bias: Array,
    theta: float,
    zeta: float,
    mu0: float,
    drift: float,
    noise: float,
    data: Array,
    out: Array,
) -> float:
    """Score the choice, let the chosen arm learn, then let all arms drift (Pearson et al. 2011, supplement).

    Each arm's believed mean m starts at mu0, and its variance v at SIGMA0^2.

        learn:  a = v/(v + noise^2);  m += a*(reward - m);  v *= 1 - a
        drift:  m = (1 - zeta)*m + zeta*theta;  v = (1 - zeta)^2*v + drift^2

    zeta is the rate of decay towards theta. `sharpness` is epsilon for a `greedy` chooser, and else the softmax's beta.
    With no `noise` the gain a is 1, and a softmax chooser then has no uncertainty to report.
    """
    m, v, log_p, total = np.empty(ARMS), np.empty(ARMS), np.empty(ARMS), 0.0
    uncertain = greedy or noise > 0
    for row in range(len(data)):
        if data[row, FIRST]:
            m[:], v[:] = mu0, SIGMA0**2
        if greedy:
            _greedy(m, sharpness, log_p)
        else:
            _softmax(m, sharpness, bias, log_p)
        if len(out):
            for arm in range(ARMS):
                out[row, MEANS + arm], out[row, SDS + arm] = m[arm], math.sqrt(v[arm]) if uncertain else math.nan
                out[row, CHANCES + arm] = math.exp(log_p[arm])
            out[row, MEAN_REWARD], out[row, MEAN_SD] = m.mean(), out[row, SDS:CHANCES].mean()
        if not math.isnan(data[row, CHOICE]):
            arm = int(data[row, CHOICE])
            total -= log_p[arm]
            error, gain = data[row, REWARD] - m[arm], v[arm] / (v[arm] + noise**2) if noise else 1.0
            if len(out):
                out[row, ERROR], out[row, RATE] = error, math.nan if math.isnan(error) else gain
                out[row, CHOSEN_SD], out[row, EXPLORED] = out[row, SDS + arm], m[arm] < m.max() - 1e-9
            if not math.isnan(error):
                m[arm] += gain * error
                v[arm] *= 1 - gain
        for arm in range(ARMS):
            m[arm] = (1 - zeta) * m[arm] + zeta * theta
            v[arm] = (1 - zeta) ** 2 * v[arm] + drift**2
    return total


@compiled
def kalman(p: Array, data: Array, constants: Array, out: Array) -> float:
    """`_filter` with a softmax. p holds beta, theta, zeta, mu0, drift and the biases of arms 2 to 4."""
    return _filter(False, p[0], p[5:], p[1], p[2], p[3], p[4], SIGMA0, data, out)


@compiled
def reduced_kalman(p: Array, data: Array, constants: Array, out: Array) -> float:
    """`kalman` with the gain a = 1, so that m = reward. p holds beta, theta, zeta, mu0 and the biases."""
    return _filter(False, p[0], p[4:], p[1], p[2], p[3], 0.0, 0.0, data, out)


@compiled
def bayes_greedy(p: Array, data: Array, constants: Array, out: Array) -> float:
    """`_filter` with the task's own settings, and greedy choices. p holds epsilon, the share of random ones."""
    theta = constants[TRUE_THETA]
    return _filter(
        True, p[0], p, theta, constants[TRUE_ZETA], theta, constants[TRUE_DRIFT], constants[TRUE_NOISE], data, out
    )


@compiled
def heuristic(p: Array, data: Array, constants: Array, out: Array) -> float:
    """p(stay) = 1/(1 + exp(-beta*(last reward - threshold))); else arm i in proportion to exp(bias[i]).

    p holds beta, the threshold in points, and the biases of arms 2 to 4. Arm 1's is 0.
    """
    weights, log_p = np.ones(ARMS), np.empty(ARMS)
    for arm in range(1, ARMS):
        weights[arm] = math.exp(p[1 + arm])
    everything, total, last, pull = weights.sum(), 0.0, -1, 0.0
    for row in range(len(data)):
        last = -1 if data[row, FIRST] else last
        log_stay = min(pull, 0.0) - math.log1p(math.exp(-abs(pull)))
        log_leave = log_stay - pull - math.log(everything - weights[last]) if last >= 0 else -math.log(everything)
        for arm in range(ARMS):
            log_p[arm] = log_stay if arm == last else log_leave + (p[1 + arm] if arm else 0.0)
            if len(out):
                out[row, CHANCES + arm] = math.exp(log_p[arm])
        if not math.isnan(data[row, CHOICE]):
            arm = int(data[row, CHOICE])
            total -= log_p[arm]
            if len(out) and last >= 0:
                out[row, EXPLORED] = arm != last
            if not math.isnan(data[row, REWARD]):
                last, pull = arm, p[0] * (data[row, REWARD] - p[1])
    return total


BETA = Parameter(0, 2, (0.08, 0.25), bend=4)
LEVEL = Parameter(-math.inf, math.inf, (40, 60))  # its bounds come from the participant's rewards
BIASES = {f"bias_{arm}": Parameter(-5, 5, (-0.5, 0.5)) for arm in range(2, ARMS + 1)}
BELIEFS = {
    "beta": BETA,
    "theta": LEVEL,
    "zeta": Parameter(0, 1, (0.01, 0.15), bend=4),
    "mu0": LEVEL._replace(typical=(40, 80)),
}
DRIFT = {"drift": Parameter(0, 100, (1.5, 8), bend=5)}
MODELS = (
    Model("kalman", kalman, BELIEFS | DRIFT | BIASES, screen=512, starts=8, guesses=6),
    Model("reduced_kalman", reduced_kalman, BELIEFS | BIASES, screen=512, starts=6, guesses=4),
    Model("bayes_greedy", bayes_greedy, {"epsilon": Parameter(0, 1, (0.05, 0.4))}, screen=16, starts=5),
    Model("heuristic", heuristic, {"beta": BETA, "threshold": LEVEL} | BIASES, screen=128, starts=4, guesses=2),
)
