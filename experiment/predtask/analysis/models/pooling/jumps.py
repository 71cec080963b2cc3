"""Jumps between the modes of a person's posterior, from a mixture of Gaussians that is fitted to their earlier draws.

Real people who misfit a model often have two modes, such as precise with many lapses, and noisy with few.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from predtask.analysis.models.lanes import LANES, Array, Lanes, compiled, exp, filled, greater, inlined, load, log

COMPONENTS = 6
WIDENING = 1.15  # than the draws, since a proposal must cover its target


class Mixtures(NamedTuple):
    """A mixture of Gaussians over z for each person who needs jumps.

    All components are equally likely to be proposed, so that a mode which was seen rarely is tried again.
    """

    of_person: NDArray[np.int64]  # (people,): which mixture is the person's, or -1
    means: Array  # (mixtures, COMPONENTS, parameters)
    roots: Array  # (mixtures, COMPONENTS, parameters, parameters): the Cholesky factors of the covariances
    inverses: Array  # of the roots
    log_heights: Array  # (mixtures, COMPONENTS): the log density at each mean, up to a constant

    @classmethod
    def of(cls, draws: Mapping[int, Array], people: int, count: int) -> "Mixtures":
        """Fit a mixture to each of these people's `draws`, which have the shape (draws, `count` parameters)."""
        of_person = np.full(people, -1)
        of_person[list(draws)] = range(len(draws))
        means, roots = np.empty((len(draws), COMPONENTS, count)), np.empty((len(draws), COMPONENTS, count, count))
        for place, own in enumerate(draws.values()):
            means[place], roots[place] = _fitted(own)
        roots *= WIDENING
        log_heights = -np.log(roots.diagonal(axis1=2, axis2=3)).sum(axis=2)
        return cls(of_person, means, roots, np.linalg.inv(roots).astype(float), log_heights)


def _fitted(draws: Array) -> tuple[Array, Array]:
    """Return the components' means and Cholesky factors, by expectation-maximisation from draws that lie far apart.

    Each covariance is drawn towards the components' common one, so that a component with few draws stays proper.
    """
    count, variances = draws.shape[1], draws.var(axis=0) + 1e-12
    columns = np.ascontiguousarray(draws.T)  # NumPy is several times as fast with the long axis last
    distances = [(1 / variances) @ (columns - draws.mean(axis=0)[:, np.newaxis]) ** 2]
    for _ in range(COMPONENTS - 1):
        far = draws[np.argsort(np.min(distances, axis=0))[int(0.98 * len(draws))]]
        distances.append((1 / variances) @ (columns - far[:, np.newaxis]) ** 2)
    responsibilities = softmax(-np.array(distances) / 2, axis=0)
    for _ in range(8):
        sizes = responsibilities.sum(axis=1)[:, np.newaxis] + 1e-9
        means = responsibilities @ draws / sizes
        deviations = columns - means[..., np.newaxis]
        squares = (deviations * responsibilities[:, np.newaxis]) @ deviations.mT
        usual = squares.sum(axis=0) / len(draws) + 1e-6 * np.diag(variances)
        roots = np.linalg.cholesky((squares + 2 * count * usual) / (sizes[..., np.newaxis] + 2 * count))
        standardised = np.linalg.inv(roots) @ deviations
        misfit = np.einsum("ckn,ckn->cn", standardised, standardised) / 2
        heights = sizes / roots.diagonal(axis1=1, axis2=2).prod(axis=1, keepdims=True)
        responsibilities = softmax(np.log(heights) - misfit, axis=0)
    return means, roots


@compiled
def draw(rng: np.random.Generator, mixtures: Mixtures, which: int, z: Array) -> None:
    """Fill `z`, of shape (parameters, LANES), with a draw in each lane from the mixture `which`."""
    for place in range(LANES):
        component = rng.integers(0, COMPONENTS)
        for k in range(len(z)):
            z[k, place] = mixtures.means[which, component, k]
        for j in range(len(z)):
            step = rng.standard_normal()
            for k in range(j, len(z)):
                z[k, place] += mixtures.roots[which, component, k, j] * step


@inlined
def log_density(mixtures: Mixtures, which: int, z: Array) -> Lanes:
    """Return the log density of `z` under the mixture `which`, up to a constant."""
    top, total = filled(-1e300), filled(0.0)
    for component in range(COMPONENTS):
        own = filled(mixtures.log_heights[which, component])
        for k in range(len(z)):
            e = filled(0.0)
            for j in range(k + 1):
                e += mixtures.inverses[which, component, k, j] * (load(z, j) - mixtures.means[which, component, j])
            own -= 0.5 * e * e
        higher = greater(top, own)
        top, total = higher, total * exp(top - higher) + exp(own - higher)
    return top + log(total)
