"""Do people scale their prediction errors by the SD? docs/verdict.md gives the method and its error rates.

Everyone's answers are regressed, in one mixed model, on the wide learner's traits and on the earlier rewards. The
measure is the coefficient of `scaling`, and its standard error comes from leaving out one person at a time.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import stdtr, stdtrit

from predtask.analysis.jobs import one_blas_thread
from predtask.models.base import Subject
from predtask.models.history import history
from predtask.models.lanes import Array
from predtask.models.matrix import AS_LAPSE, AS_REPEAT, LOG_SD, PREDICTION, ROLE, SCORED, SPREAD_OF_SD, previous_answers
from predtask.models.wide import MEANT, TRAITS, answers_and_slopes, wide_matrix

FEWEST_PEOPLE = 5
FEWEST_ANSWERS = 5
NEEDED = f"at least {FEWEST_ANSWERS} answers that differ from the pot's last, at each of two SDs"
ALLOWANCE = 0.04  # added to the interval on each side, for the bias that learners outside the wide one leave
STEPS = 9
KEPT = 100  # people whose last equations stay in memory, at 0.4 MB each
TAME, BRAKE = 0.2, 3  # a cautious step's priors are narrower by the first, and it is damped by the second times them
LEAST_NOISE = 0.7  # in hundredths of the scale; below it, the wide learner's own misfit is what remains
HISTORY_SD = 2.0  # of the prior on each weight of the history, which is 0.2 of a reward
_START, _BETWEEN, _DOUBT, _LOW, _HIGH = np.array(list(TRAITS.values()), dtype=float).T
_ROOT_TAU = math.sqrt(math.tau)
_OWN = len(TRAITS) - 1  # each person has their own value of all but `scaling`


class Verdict(NamedTuple):
    n: int
    mean: float
    low: float
    high: float
    t: float
    p_above: float
    scales: bool | None  # None where there are too few people to say


@dataclass(frozen=True)
class Scaling:
    """The group's, and what each person adds to it."""

    ids: list[str]  # the subjects' names
    mean: float
    error: float
    own: Array  # each person's estimate: unshrunken, and so very noisy
    information: Array  # and its precision, as far as response noise goes

    @property
    def verdict(self) -> Verdict:
        n = len(self.ids)
        if n < FEWEST_PEOPLE or not self.error > 0:
            return Verdict(n, self.mean, math.nan, math.nan, math.nan, math.nan, None)
        reach, t = float(half_width(self.error, n)), (self.mean - ALLOWANCE) / self.error
        return Verdict(
            n, self.mean, self.mean - reach, self.mean + reach, t, float(stdtr(n - 1, -t)), self.mean > reach
        )


def half_width(error: Array | float, people: int) -> Array:
    """Of the 95% interval. The verdict is Yes just when that lies above 0."""
    return np.asarray(stdtrit(people - 1, 0.975) * error + ALLOWANCE)


class _Person:
    """One person's part in the regression. Repeated answers are left out, and lapses count for next to nothing."""

    def __init__(self, subject: Subject) -> None:
        self.data, per_point = wide_matrix(subject), 100 / subject.constants[0]
        self.scored = self.data[:, ROLE] == SCORED
        self.rows = np.flatnonzero(self.scored & (self.data[:, AS_REPEAT] == 0))
        self.answers, self.spread_of_sd = self.data[self.rows, PREDICTION], self.data[self.rows, SPREAD_OF_SD]
        self.previous = previous_answers(subject)[self.rows] * per_point
        self.as_lapse = self.data[self.rows, AS_LAPSE] / per_point
        self.own, self.noise, self.lapse = np.zeros(_OWN), math.nan, 0.03

    @property
    def tells(self) -> bool:
        return bool((np.unique(self.spread_of_sd, return_counts=True)[1] >= FEWEST_ANSWERS).sum() >= 2)

    def linearise(self, group: Array, usual_log_sd: float, growth: float) -> None:
        traits = group + np.append(self.own, 0)
        at = traits.clip(_LOW, _HIGH)
        found = answers_and_slopes(at, self.data, usual_log_sd)[self.rows]
        self.slopes, expected = found[:, :-1], found[:, -1] + found[:, :-1] @ (traits - at)
        self.residuals = self.answers - expected
        relative = np.exp(growth * self.spread_of_sd)
        away = self.residuals / relative
        if math.isnan(self.noise):
            self.noise = max(1.5 * float(np.median(np.abs(away))), LEAST_NOISE)
        for _ in range(2):
            density = (1 - self.lapse) * np.exp(-0.5 * (away / self.noise) ** 2) / (self.noise * relative * _ROOT_TAU)
            self.meant = density / (density + self.lapse * self.as_lapse)
            self.noise = max(math.sqrt(self.meant @ away**2 / max(self.meant.sum() - 4, 1)), LEAST_NOISE)
            self.lapse = min((len(away) - self.meant.sum() + 0.5) / (len(away) + 20), 0.5)
        self.data[self.rows, MEANT] = self.meant
        self.weights, self.squares = self.meant / (self.noise * relative) ** 2, self.meant * (away / self.noise) ** 2
        # An answer that is known to be no repeat lies a little further from the last one.
        gap = (found[:, -1] - self.previous) / (self.noise * relative)
        self.sticking = self.noise * gap[:, np.newaxis] * np.exp(-np.outer(gap**2, [0.5, 0.15])) / 2

    def equations(self, between: Array, with_history: bool) -> tuple[Array, Array, Array]:
        """The normal equations for the group's step, with the person's own traits solved out of them.

        Gives the matrix with the right-hand side as its last column; how the traits follow; and their variances.
        """
        own = self.slopes[:, :_OWN]
        shared = [self.slopes, self.sticking, self.history] if with_history else [self.slopes]
        columns = np.column_stack([*shared, self.residuals + own @ self.own]) * np.sqrt(self.weights)[:, np.newaxis]
        products = columns.T @ columns
        covariance = np.linalg.inv(products[:_OWN, :_OWN] + np.diag(between**-2))
        follow = covariance @ products[:_OWN]
        return (products - products[:, :_OWN] @ follow)[:-1], follow, covariance.diagonal()

    @property
    def history(self) -> Array:
        return history(self.data)[self.data[self.scored, AS_REPEAT] == 0]


def _solved(equations: Array, group: Array, cautious: bool) -> tuple[Array, Array]:
    """The step, and the matrix with the priors in it.

    A `cautious` step has narrower priors and a brake. They keep the learner tame where its traits overlap; the last
    step, which is linear, has neither, and so takes out their bias.
    """
    further = len(equations) - len(group)
    doubt = np.append(_DOUBT[:_OWN] * (TAME if cautious else 1), 1 if cautious else _DOUBT[_OWN])
    precisions = np.append(doubt, np.full(further, HISTORY_SD)) ** -2
    matrix = equations[:, :-1] + np.diag(precisions * (1 + BRAKE * cautious))
    return np.linalg.solve(matrix, equations[:, -1] + precisions * np.append(_START - group, np.zeros(further))), matrix


def _fit_wide_learner(people: Sequence[_Person]) -> tuple[Array, Array]:
    """By Gauss-Newton steps. Gives the group's traits and their SDs between people, and leaves everyone linearised."""
    usual_log_sd = float(np.mean([each.data[:, LOG_SD].mean() for each in people]))
    group, between, growth = _START.copy(), _BETWEEN[:_OWN], 0.0
    spreads = np.concatenate([each.spread_of_sd for each in people])
    for number in range(STEPS):
        for each in people:
            each.linearise(group, usual_log_sd, growth)
        matrices, follows, variances = zip(*(each.equations(between, False) for each in people), strict=True)
        step, share = _solved(np.sum(matrices, axis=0), group, True)[0], 0.6 if number < 2 else 0.8
        group += share * step
        for each, follow in zip(people, follows, strict=True):
            each.own += share * (follow[:, -1] - follow[:, :-1] @ step - each.own)
        squares = sum(each.own**2 for each in people) + sum(variances)
        between = np.sqrt((squares + 3 * _BETWEEN[:_OWN] ** 2) / (len(people) + 3))  # the guess counts for three people
        excess = np.concatenate([each.squares - each.meant for each in people])
        growth = float(np.clip(growth + 0.5 * spreads @ excess / (spreads @ spreads), -1.5, 1.5))
    for each in people:
        each.linearise(group, usual_log_sd, growth)
    return group, between


def measure_scaling(subjects: Sequence[Subject]) -> Scaling:
    """From the participants who answered at two SDs or more."""
    everyone = [(each.name, _Person(each)) for each in subjects]
    ids, people = [label for label, each in everyone if each.tells], [each for _, each in everyone if each.tells]
    if not people:
        return Scaling([], math.nan, math.nan, np.empty(0), np.empty(0))
    with one_blas_thread():
        group, between = _fit_wide_learner(people)
        kept = [each.equations(between, True)[0] for each in people[:KEPT]]

        def parts() -> Iterator[Array]:
            return chain(kept, (each.equations(between, True)[0] for each in people[KEPT:]))

        step, matrix = _solved(reduce(np.add, parts()), group, False)
        unit = np.linalg.solve(matrix, np.eye(len(matrix))[_OWN])  # weighs out the slope that only `scaling` explains
        shifts, information = np.empty(len(people)), np.empty(len(people))
        for place, part in enumerate(parts()):
            rest = cho_factor(matrix - part[:, :-1], check_finite=False)
            shifts[place] = cho_solve(rest, part[:, -1] - part[:, :-1] @ step, check_finite=False)[_OWN]
            information[place] = max(unit @ part[:, :-1] @ unit / unit[_OWN] ** 2, 1e-9)
    mean = float(group[_OWN] + step[_OWN])
    error = math.sqrt(((shifts - shifts.mean()) ** 2).sum() * (1 - 1 / len(people)))
    return Scaling(ids, mean, error, mean + shifts * (information.sum() - information) / information, information)
