"""Whether choices follow the rewards better than chance.

An arm is worth what it last paid, and a choice's regret is how much more the best arm is worth. The agreement is 1
less the subject's regret, as a share of that of somebody with their habits who ignores the rewards: who likes each arm
as much, and stays as often.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from predtask.analysis.models.base import Subject
from predtask.analysis.screening.following import AGAINST, LEAST_AGREEMENT, Following, Judge, Rows
from predtask.analysis.statistics import Array
from predtask.tasks.bandit.models.choosers import ARMS

# Whoever has tried every arm and keeps to the best has done the task, though a habit could explain it too.
MOSTLY_BEST = 0.75
ONE_ARM = 0.9  # the share of choices from which on they are said to keep to one arm
SWEEPS = 30  # of iterative scaling


class BanditJudge(Judge):
    """Holds the choices to what each arm last paid."""

    fewest = 100
    answers = "choices"
    method = (
        "In each run, we took how much less the chosen arm had last paid than the best arm. On average, this had to be "
        f"at least {LEAST_AGREEMENT:.0%} smaller than for somebody who ignores the rewards but likes each arm as much "
        f"and stays as often, unless {MOSTLY_BEST:.0%} of the choices were of the best arm after trying all."
    )

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self._arms = np.nan_to_num(subject["choice"]).astype(int) - 1  # a miss is -1
        self._paid, self._last = last_rewards(subject), self._arms[_latest(self._arms >= 0)]

    @cached_property
    def telling(self) -> NDArray[np.bool_]:
        return np.asarray((self._arms >= 0) & ~np.isnan(self._paid).all(axis=1))

    @cached_property
    def _habits(self) -> Array:
        """The chance of each arm on each row, from one liking for each arm and one urge to stay for each stretch."""
        rows = np.concatenate(self.stretches)
        owners = np.repeat(np.arange(len(self.stretches)), list(map(len, self.stretches)))
        moves = np.zeros((len(self.stretches), ARMS, ARMS))  # by stretch, last arm and next arm
        np.add.at(moves, (owners, self._last[rows], self._arms[rows]), 1)
        fitted, stays = np.ones_like(moves), np.eye(ARMS, dtype=bool)

        def shortfall(axes: tuple[int, ...], cells: NDArray[np.bool_] | bool = True) -> Array:
            seen, expected = (x.sum(axes, keepdims=True, where=cells) for x in (moves, fitted))
            return np.asarray(seen / (expected + 1e-12))

        for _ in range(SWEEPS):
            fitted *= shortfall((0, 1))
            fitted *= np.where(stays, shortfall((1, 2), stays), shortfall((1, 2), ~stays))
            fitted *= shortfall((2,))
        chances = np.zeros((len(self._arms), ARMS))
        chances[rows] = fitted[owners, self._last[rows]]
        return np.asarray(chances / (chances.sum(axis=1, keepdims=True) + 1e-12))

    def following(self, rows: Rows) -> Following:
        paid, arms = self._paid[rows], self._arms[rows]
        # An untried arm is worth as much as the tried ones on average.
        worth = np.where(np.isnan(paid), np.nanmean(paid, axis=1, keepdims=True), paid)
        regrets = worth.max(axis=1, keepdims=True) - worth
        own, by_chance = regrets[np.arange(len(rows)), arms], (self._habits[rows] * regrets).sum()
        agreement = round(float(1 - own.sum() / by_chance), 6) + 0.0 if by_chance > 1e-9 else 0.0
        if agreement >= LEAST_AGREEMENT or np.mean((own == 0) & ~np.isnan(paid).any(axis=1)) >= MOSTLY_BEST:
            return Following(agreement, True)
        if np.bincount(arms).max() >= ONE_ARM * len(arms):
            return Following(agreement, False, "kept to one arm")
        return Following(agreement, False, AGAINST if agreement <= -LEAST_AGREEMENT else "")


def _latest(happened: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Return, for each row, the last earlier one on which something happened, or -1."""
    return np.concatenate([[-1], np.maximum.accumulate(np.where(happened, np.arange(len(happened)), -1))[:-1]])


def last_rewards(subject: Subject) -> Array:
    """Return what each arm had last paid before each trial of its run, shaped (trials, arms), or NaN if nothing yet."""
    rewards = subject["reward"]
    sources = np.column_stack([_latest((subject["choice"] == arm + 1) & ~np.isnan(rewards)) for arm in range(ARMS)])
    run_starts = np.arange(len(rewards)) - subject.positions
    return np.where(sources >= run_starts[:, np.newaxis], rewards[sources], np.nan)


JUDGE = BanditJudge
