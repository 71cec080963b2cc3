"""Searching for the reward orders that tell most about `nu`, within every rule of the protocol."""

import math

import numpy as np

from predtask.design.orders import Ranks, Twins
from predtask.models import learners
from predtask.models.learners import ADAPTIVE_PH, FIRST, LOG_SD, MEAN, PREDICTION, REWARD
from predtask.models.prediction import FIRST_PREDICTIONS
from predtask.models.search import Array, compiled, screen_points

LEARNERS = 48  # the imagined participants over whom an order is judged
WEIGHTS = np.array([0.05, 0.05, 1.0])  # of the variances of alpha, gamma and nu
PRIOR = 2  # a weak prior precision, over a parameter's range; it keeps hopeless cases from ruling the mean
WARMTH = 0.002  # at first, a swap that costs this share of the variance is still often taken


@compiled
def _information(rewards: Array, log_sd: float, people: Array, constants: Array) -> Array:
    """Each person's Fisher information from one pot, at unit noise. A row of `people` is alpha, gamma, nu,
    first answer.
    """
    n, step = len(rewards), 1e-5
    data, means = np.full((n, 4), np.nan), np.empty((4, n, len(learners.LATENTS)))
    for row in range(n):
        data[row, FIRST], data[row, REWARD], data[row, LOG_SD] = row == 0, rewards[row], log_sd
    information, nudged = np.zeros((len(people), 3, 3)), np.empty(3)
    for person in range(len(people)):
        data[0, PREDICTION] = people[person, 3]
        for moved in range(4):
            for i in range(3):
                nudged[i] = people[person, i] + step * (i == moved)
            learners.adaptive_ph(nudged, data, constants, means[moved])
        for row in range(n):
            for i in range(3):
                nudged[i] = (means[i, row, MEAN] - means[3, row, MEAN]) / step
            for i in range(3):
                for j in range(3):
                    information[person, i, j] += nudged[i] * nudged[j]
    return information


def search_orders(twins: Twins, swaps: int, rng: np.random.Generator) -> Ranks:
    """Anneal by swapping two rewards of a pot, towards the least expected variance of the fitted parameters."""
    protocol = twins.protocol
    typical = [parameter.typical for parameter in ADAPTIVE_PH.parameters.values()]
    low, high = np.array([*typical, [share * protocol.scale for share in FIRST_PREDICTIONS]]).T
    people = low + (high - low) * screen_points(LEARNERS, 4)
    prior = np.diag(PRIOR / (high - low)[:3] ** 2)
    noise, constants = ADAPTIVE_PH.free["noise"].typical[0], np.array([float(protocol.scale)])
    pots_of = {slot: {place.pot for run in runs for place in run} for slot, runs in twins.layouts.items()}

    def information(pot: str, order: list[int]) -> Array:
        log_sd = math.log(protocol.pots[pot].sd)
        rewards = {slot: np.array(twins.rewards(slot, pot, order), dtype=float) for slot in pots_of}
        return (
            np.array(
                [_information(rewards[slot], log_sd, people, constants) * (pot in pots_of[slot]) for slot in pots_of]
            )
            / noise**2
        )

    def cost(total: Array) -> float:
        return math.log((np.diagonal(np.linalg.inv(total + prior), axis1=-2, axis2=-1) @ WEIGHTS).mean())

    ranks = twins.random_ranks()
    parts = {pot: information(pot, order) for pot, order in ranks.items()}
    pots, total = list(ranks), np.sum(list(parts.values()), axis=0)
    current = cost(total)
    for swap in range(swaps):
        pot = pots[swap % len(pots)]
        order = ranks[pot].copy()
        one, other = rng.integers(len(order), size=2)
        order[one], order[other] = order[other], order[one]
        part = information(pot, order)
        proposed = cost(total - parts[pot] + part)
        bearable = current + WARMTH * (1 - swap / swaps) * rng.exponential()
        if proposed < bearable and not twins.broken_rule(ranks | {pot: order}, pot):
            total, current = total - parts[pot] + part, proposed
            ranks[pot], parts[pot] = order, part
    return ranks
