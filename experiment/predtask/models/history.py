"""What a learner could make of a pot's earlier rewards, without its SD: the verdict's regressors for the group."""

import math

import numpy as np

from predtask.models.lanes import Array, compiled
from predtask.models.matrix import OPENING, OPENS, REWARD, ROLE, SCORED, SPREAD_OF_SD

EARLY, LAGS = 10, 10  # each of the first counts of rewards has its own weights, for each of the latest rewards
STRETCH, STRETCHES = 4, 4  # later counts share them in stretches, and the last one has all the rest
_EACH = LAGS + 3
WIDTH = (EARLY + STRETCHES) * _EACH + 8


@compiled
def history(data: Array) -> Array:
    """A row for each scored trial of a `wide_matrix`, in tenths of the scale.

    The rewards by position and lag cover every learner whose answer is a fixed weighting of them. The medians and
    extremes cover those who go by rank.
    """
    out, rewards = np.zeros((int((data[:, ROLE] == SCORED).sum()), WIDTH)), np.empty(len(data))
    scored, n, opening = 0, 0, 0.0
    for row in range(len(data)):
        if data[row, ROLE] == OPENS:
            n, opening = 0, (data[row, OPENING] - 50) / 10
        if data[row, ROLE] == SCORED:
            line, scored = out[scored], scored + 1
            if n:
                first = _EACH * (n - 1 if n <= EARLY else EARLY + min((n - EARLY - 1) // STRETCH, STRETCHES - 1))
                for lag in range(min(n, LAGS)):
                    line[first + lag] = rewards[n - 1 - lag]
                line[first + LAGS] = opening
                if n > LAGS:
                    line[first + LAGS + 1], line[first + LAGS + 2] = (
                        rewards[0],
                        rewards[max(n - 40, 0) : n - LAGS].mean(),
                    )
                for place, length in enumerate((3, 5, 40)):
                    recent = rewards[max(n - length, 0) : n]
                    line[place - 8] = np.median(recent) - recent.mean()
                    line[place - 5] = (recent.max() + recent.min()) / 2 - recent.mean()
                line[-2] = recent.max() - recent.min()
            line[-1] = data[row, SPREAD_OF_SD]
        if not math.isnan(data[row, REWARD]):
            rewards[n], n = (data[row, REWARD] - 50) / 10, n + 1
    return out
