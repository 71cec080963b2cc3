"""Whether predictions follow the rewards better than chance.

A *follower* is an average of the pot's earlier rewards. The agreement is 1 less the answers' mean distance from it, as
a share of their distance if they are paired with the trials at random. So it is about 0 for anybody who ignores the
rewards, whatever they do instead. Each run is held to the follower that suits it best, so no speed of learning is
favoured. Nothing here reads the SD or the cue.
"""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from predtask.analysis.models.base import Subject
from predtask.analysis.screening.following import AGAINST, LEAST_AGREEMENT, Following, Judge, Rows
from predtask.analysis.statistics import Array
from predtask.tasks.prediction.models.matrix import ends
from predtask.tasks.prediction.models.variant import column_or_blanks

RATES = (0.1, 0.3, 0.6, 1.0)  # of the followers that start in the scale's middle; one more is the running mean
MIDDLING = RATES.index(0.3)
# A follower's values must lie this far apart on average, as a share of the scale: twice the usual noise in answers.
LEAST_SPREAD = 0.1
PLAINLY = 0.8  # the share of answers from which on a reason says what they did instead


class PredictionJudge(Judge):
    """Holds the predictions to averages of the earlier rewards."""

    fewest = 25
    answers = "predictions"
    method = (
        "In each run, we took the mean distance of the predictions from a moving average of the pot's earlier rewards "
        f"(the best of {len(RATES) + 1}, from slow to fast). It had to be at least {LEAST_AGREEMENT:.0%} smaller than "
        "by chance. For that we paired predictions and trials at random: within the run, or across runs if its rewards "
        "stayed at one level. If all runs had the same level, chance was a prediction anywhere on the scale."
    )

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        low, high = ends(subject.constants)
        self._least_spread = LEAST_SPREAD * (high - low)
        self._anywhere = np.linspace(low, high, 101)
        self._followers = _followers(subject, (low + high) / 2)

    @cached_property
    def telling(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.subject["prediction"] + self._followers[-1])

    def following(self, rows: Rows) -> Following:
        distances = np.abs(self._followers[:, rows] - self.subject["prediction"][rows]).mean(axis=1)
        agreements = 1 - distances / np.maximum(self._by_chance(rows), 1e-9)
        best = round(float(agreements.max()), 9) + 0.0  # one answer throughout gives exactly 0
        return Following(best, True) if best >= LEAST_AGREEMENT else Following(best, False, self._manner(rows, best))

    def _by_chance(self, rows: Rows) -> list[float]:
        """Return the answers' distance from each follower by chance, on the strictest view that the rewards allow.

        Where a run's rewards stay at one level, a learner can only find that level. So its answers are then paired
        with the trials of all runs. Where all runs have the same level, chance is to answer anywhere on the scale.
        """
        for pool in (self._followers[:, rows], self._followers[:, self.telling]):
            if _mean_distance(pool[MIDDLING], pool[MIDDLING]) >= self._least_spread:
                return [_mean_distance(self.subject["prediction"][rows], values) for values in pool]
        return [_mean_distance(self._anywhere, values) for values in self._followers[:, rows]]

    def _manner(self, rows: Rows, agreement: float) -> str:
        answers = self.subject["prediction"][rows]
        if np.mean(answers == column_or_blanks(self.subject, "start")[rows]) >= PLAINLY:
            return "stayed where the marker started"
        if np.mean(np.abs(answers - np.median(answers)) <= self._least_spread / 2) >= PLAINLY:
            return "stayed near one value, whatever the rewards,"
        return AGAINST if agreement <= -LEAST_AGREEMENT else ""


def _followers(subject: Subject, middle: float) -> Array:
    """Return each follower's value before each trial. The last is the running mean, which is NaN before any reward."""
    rows: list[list[float]] = []
    values, mean, seen = [middle] * len(RATES), math.nan, 0
    for is_first, reward in zip(subject.firsts.tolist(), subject["reward"].tolist(), strict=True):
        if is_first:
            values, mean, seen = [middle] * len(RATES), math.nan, 0
        rows.append([*values, mean])
        if not math.isnan(reward):
            values = [value + rate * (reward - value) for value, rate in zip(values, RATES, strict=True)]
            mean, seen = mean + (reward - mean) / (seen + 1) if seen else reward, seen + 1
    return np.array(rows).T


def _mean_distance(these: Array, those: Array) -> float:
    """Return the mean distance between any of `these` and any of `those`, without making all the pairs."""
    those = np.sort(those)
    below, sums = np.searchsorted(those, these), np.concatenate([[0], those.cumsum()])
    total = these @ (2 * below - len(those)) + (sums[-1] - 2 * sums[below]).sum()
    return float(total / (len(these) * len(those)))


JUDGE = PredictionJudge
