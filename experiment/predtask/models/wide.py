"""The wide learner behind the verdict: all the ways that we know to learn without reading the SD, and `scaling`.

It is there to soak up everything else, so its parameters overlap and mean little on their own.
"""

import math
from typing import NamedTuple

import numpy as np

from predtask.models.base import Subject
from predtask.models.lanes import LANES, Array, Lanes, absolute, clipped, compiled, exp, filled, inlined, lane, load
from predtask.models.matrix import (
    AS_REPEAT,
    BEFORE,
    COLUMNS,
    LOG_SD,
    OPENING,
    OPENS,
    PREDICTION,
    RETURNS,
    REWARD,
    ROLE,
    SCORED,
    SPREAD_OF_SD,
    habit_matrix,
)


class Trait(NamedTuple):
    start: float
    between: float  # a first guess at its SD between people
    doubt: float  # the SD of the prior on the group's mean
    # The learner is run only between these, and is extended linearly beyond. Outside, its beliefs can run away.
    low: float = -1
    high: float = 1


# Lengths are in hundredths of the scale.
TRAITS = {
    "gain": Trait(0.4, 0.2, 1, 0, 1.5),  # at first
    "first": Trait(0, 0.15, 1),  # added to the gain on the first reward
    "harmonic": Trait(0, 0.15, 1),  # and this over n on the nth
    "settling": Trait(
        -1, 0.7, 1, -4, 3
    ),  # the logit of how fast the gain moves towards its goal, which is the next three:
    "floor": Trait(0.2, 0.1, 1, -0.3, 1.2),
    "surprise": Trait(0, 0.04, 0.5),  # times the error's size, over 10
    "big_surprise": Trait(0, 0.03, 1),  # times a step that rises around an error of 15
    "reset": Trait(0, 0.1, 1),  # of the gain, on coming back to a pot
    "small_errors": Trait(0, 0.1, 1),  # these five change what an error counts for
    "middling_errors": Trait(0, 0.1, 1),
    "large_errors": Trait(0, 0.1, 1),
    "good_news": Trait(0, 0.1, 1),
    "same_sign": Trait(0, 0.03, 1, -0.3, 0.3),
    "nudge": Trait(0, 0.2, 3, 0, 3),  # a step of fixed size towards the reward
    "anchor": Trait(0, 0.15, 1, 0, 1.1),  # the belief moves to one's own answer
    "anchor_lapse": Trait(0, 0.03, 1, 0, 1),
    "anchor_repeat": Trait(0, 0.03, 1, 0, 0.5),
    "own_error": Trait(0, 0.03, 1, 0, 1),  # the error is taken from one's own answer
    "undo": Trait(0, 0.05, 1, 0, 1),  # a repeated answer means that the last reward taught less
    "to_middle": Trait(0, 0.07, 1, 0, 1),  # these four are slips of the belief on coming back to a pot
    "to_other_mean": Trait(0, 0.03, 1, 0, 1),
    "to_other_answer": Trait(0, 0.01, 1, 0, 1),
    "to_other_reward": Trait(0, 0.01, 1, 0, 1),
    "leak": Trait(0, 0.01, 0.5, 0, 0.5),  # to the middle, on every trial
    "caution": Trait(0, 0.05, 1),  # these four move the answer and not the belief
    "recency": Trait(0, 0.05, 1),
    "inertia": Trait(0, 0.07, 0.3),
    "offset": Trait(0, 0.5, 10, -20, 20),
    "errors_near_7": Trait(0, 0.02, 0.5),  # what an error counts for, in more detail
    "errors_near_13": Trait(0, 0.02, 0.5),
    "errors_near_20": Trait(0, 0.02, 0.5),
    "middling_at_first": Trait(0, 0.02, 1),  # and how that differs early in a pot
    "large_at_first": Trait(0, 0.02, 1),
    "middling_early": Trait(0, 0.02, 1),
    "large_early": Trait(0, 0.02, 1),
    # Where learning is noisy, an answer tells more of the belief after a large error.
    "anchor_by_sd": Trait(0, 0.02, 1),
    "anchor_by_error": Trait(0, 0.02, 1),
    # Run at any other value than 0, the other traits' slopes would hold a share of it.
    "scaling": Trait(0, 0, 100, 0, 0),
}
MEANT, OTHER_MEAN, OTHER_ANSWER, OTHER_REWARD, WIDE_COLUMNS = range(COLUMNS, COLUMNS + 5)  # further columns of the data
NUDGE = 1e-5


def in_hundredths(sds: Array | float, scale: float) -> Array:
    """ln(sd) as on a scale of 100, so that units don't matter. Below 2 it bends smoothly, to stay above 0."""
    sds = np.asarray(sds) * 100 / scale
    return np.where(sds < 2, math.log(2) * (sds / 2) ** (1 / math.log(2)), np.log(sds))


def wide_matrix(subject: Subject) -> Array:
    """In hundredths of the scale. MEANT is the probability that an answer was no lapse."""
    data = np.hstack([habit_matrix(subject), np.ones((len(subject["sd"]), WIDE_COLUMNS - COLUMNS))])
    data[:, [PREDICTION, REWARD, OPENING]] *= 100 / subject.constants[0]
    data[:, LOG_SD] = in_hundredths(subject["sd"], subject.constants[0])
    back = np.flatnonzero(data[:, RETURNS])
    order = np.argsort(subject["shown"])
    before = order[np.argsort(order)[back] - 1]
    firsts, known = before - subject.positions[before], ~np.isnan(data[:, REWARD])
    sums, counts = (np.concatenate([[0], np.cumsum(x)]) for x in (np.nan_to_num(data[:, REWARD]), known))
    seen = counts[before + 1] - counts[firsts]
    data[back, OTHER_MEAN] = np.where(seen, (sums[before + 1] - sums[firsts]) / np.maximum(seen, 1), 50)
    for ours, theirs in ((OTHER_ANSWER, PREDICTION), (OTHER_REWARD, REWARD)):
        data[back, ours] = np.where(np.isnan(data[before, theirs]), data[back, OTHER_MEAN], data[before, theirs])
    return data


@inlined
def _bump(x: Lanes, middle: float, width: float) -> Lanes:
    away = (x - middle) * (1 / width)
    height = 1 / (1 + away * away)
    return height * height


@compiled
def _answers(p: Array, data: Array, usual_log_sd: float, out: Array, first: int) -> None:
    """Each lane's expected answers go into `out`'s columns, from `first`."""
    gain, first_gain, harmonic, settling = load(p, 0), load(p, 1), load(p, 2), 1 / (1 + exp(0 - load(p, 3)))
    floor, surprise, big_surprise, reset = load(p, 4), load(p, 5), load(p, 6), load(p, 7)
    small, middling, large, good_news, same_sign = load(p, 8), load(p, 9), load(p, 10), load(p, 11), load(p, 12)
    nudge, anchor, anchor_lapse, anchor_repeat = load(p, 13), load(p, 14), load(p, 15), load(p, 16)
    own_error, undo, to_middle, to_mean, to_answer = load(p, 17), load(p, 18), load(p, 19), load(p, 20), load(p, 21)
    to_reward, leak, caution, recency, inertia = load(p, 22), load(p, 23), load(p, 24), load(p, 25), load(p, 26)
    offset, near_7, near_13, near_20, scaling = load(p, 27), load(p, 28), load(p, 29), load(p, 30), load(p, 37)
    middling_at_first, large_at_first, middling_early, large_early = load(p, 31), load(p, 32), load(p, 33), load(p, 34)
    anchor_by_sd, anchor_by_error = load(p, 35), load(p, 36)
    m = k = shrink = step = sign = size = filled(0.0)
    n, last_answer, last_meant, last_reward = 0, 0.0, 0.0, 0.0
    for row in range(len(data)):
        role, answer, reward, meant = data[row, ROLE], data[row, PREDICTION], data[row, REWARD], data[row, MEANT]
        if role == BEFORE:
            continue
        if role == OPENS:
            last_answer = last_reward = data[row, OPENING]
            m, k, n, last_meant = filled(last_answer), gain, 0, 1.0
            step = sign = size = filled(0.0)
            shrink = exp(scaling * -math.log(data[row, LOG_SD] / usual_log_sd))
        elif data[row, RETURNS]:
            slip = to_middle * (50 - m) + to_mean * (data[row, OTHER_MEAN] - m)
            m += slip + to_answer * (data[row, OTHER_ANSWER] - m) + to_reward * (data[row, OTHER_REWARD] - m)
            k += reset * (gain - k)
        base = m
        if role == SCORED:
            expected = m + caution * (50 - m) + recency * (last_reward - m) + inertia * last_meant * (last_answer - m)
            for place in range(LANES):
                out[row, first + place] = lane(expected + offset, place)
            pull = anchor + anchor_by_sd * data[row, SPREAD_OF_SD] + anchor_by_error * (size / (size + 1.5) - 0.4)
            pull = clipped(pull, -0.02, 1.2) * meant + anchor_lapse * (1 - meant)
            if data[row, AS_REPEAT]:
                m, pull = m - undo * step, pull + anchor_repeat
            m += pull * (answer - m)
            base, last_answer, last_meant = m + own_error * meant * (answer - m), answer, meant
        step = filled(0.0)
        if not math.isnan(reward):
            d, n, last_reward = reward - base, n + 1, reward
            size, squared = absolute(d) / 10, d * d / 100
            felt = size * shrink
            k += settling * (floor + surprise * felt + big_surprise * felt * felt / (felt * felt + 2.25) - k)
            now = d / (absolute(d) + 1)
            at_first, early = 1.0 * (n == 1), 1 / (1 + (n / 3.5) ** 3)
            counts = 1 + small / (1 + 16 * squared * squared) + now * (good_news + same_sign * sign)
            counts += (middling + middling_at_first * at_first + middling_early * early) * (size / (size + 1.5) - 0.4)
            counts += (large + large_at_first * at_first + large_early * early) * (1 - 40 / (squared * squared + 40))
            counts += near_7 * _bump(size, 0.7, 0.4) + near_13 * _bump(size, 1.3, 0.5) + near_20 * _bump(size, 2.0, 0.6)
            rate = clipped(k + harmonic / n + first_gain * at_first, -0.1, 1.8)
            step, sign = (rate * counts * d + nudge * now) * shrink, now
            m = clipped(m + step + leak * (50 - m), 0.0, 100.0)


@compiled
def answers_and_slopes(values: Array, data: Array, usual_log_sd: float) -> Array:
    """For each row of one person: the derivative of the expected answer by each trait, and last the answer itself."""
    count = len(values)
    p, out = np.empty((count, LANES)), np.zeros((len(data), (count // LANES + 1) * LANES))
    for first in range(0, count + 1, LANES):
        for trait in range(count):
            for place in range(LANES):
                p[trait, place] = values[trait] + NUDGE * (trait == first + place)
        _answers(p, data, usual_log_sd, out, first)
    for row in range(len(data)):
        for trait in range(count):
            out[row, trait] = (out[row, trait] - out[row, count]) / NUDGE
    return out[:, : count + 1]
