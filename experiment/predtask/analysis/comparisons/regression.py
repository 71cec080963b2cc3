"""One coefficient of a regression in which people, not sessions, are the independent units.

The standard error is the cluster jackknife's, CR3, which leaves out one person at a time. The degrees of freedom are
those of Bell and McCaffrey (2002), which fall as the coefficient comes to rest on few people. For single sessions
the error is HC3. tests/analysis/test_regression.py checks both against R's clubSandwich.
"""

import numpy as np
from numpy.typing import NDArray

from predtask.analysis.statistics import Array, orth

People = NDArray[np.int64]  # for each row, the number of the person whose it is
NEGLIGIBLE = 1e-6  # as a share of the whole; below it lies rounding error


def is_explained(tested: Array, others: Array) -> bool:
    """Return whether the column `tested` is a weighted sum of the columns of `others`."""
    return bool(np.linalg.norm(_unexplained(tested, others)) <= NEGLIGIBLE * np.linalg.norm(tested))


def _unexplained(tested: Array, others: Array) -> Array:
    basis = orth(others)
    return np.asarray(tested - basis @ (basis.T @ tested))


class Regression:
    """The coefficient of the column `tested`, adjusted for the columns of `others`, which must not explain it.

    Each row is weighted by one over its person's number of rows, so that every person counts once. All that depends
    on the design alone is worked out here, and `fit` then takes any outcome.

    Attributes
    ----------
    weights : array
        The coefficient is ``weights @ outcome``.
    freedom : float
        The degrees of freedom of its t test. It is 0 if the coefficient can't be had without one of the people,
        since nothing then shows how noisy that person is.
    weightiest : int
        The person who adds most to the coefficient's variance.
    """

    def __init__(self, tested: Array, others: Array, people: People) -> None:
        numbers, self._person, sizes = np.unique(people, return_inverse=True, return_counts=True)
        self._root_weights = sizes[self._person] ** -0.5
        tested, others = tested * self._root_weights, others * self._root_weights[:, np.newaxis]
        # By the Frisch-Waugh-Lovell theorem, only the part of `tested` that the others leave bears on its coefficient.
        unexplained = _unexplained(tested, others)
        weights = unexplained / (unexplained @ unexplained)
        self.weights = weights * self._root_weights
        self._basis = np.column_stack([orth(others), unexplained / np.linalg.norm(unexplained)])
        self._loads = np.bincount(self._person, weights**2)  # what each person adds, if all are equally noisy
        self.weightiest = int(numbers[self._loads.argmax()])
        self._jackknifed, self._halfway, estimable = self._corrected_for_leverage(weights)
        self._expected_squares = np.bincount(self._person, self._jackknifed * weights)  # of each person's shift
        self.freedom = self._bell_mccaffrey() if estimable else 0.0

    def _corrected_for_leverage(self, weights: Array) -> tuple[Array, Array, bool]:
        """Return (I - H_g)^-1 w_g and (I - H_g)^-½ w_g for each person g, where H_g is their block of the hat matrix.

        Times the person's residuals, the first gives the coefficient's shift when they are left out. The flag is
        false if some weight lies where a person's residual is always 0.
        """
        whole, halfway, hidden = np.empty(len(weights)), np.empty(len(weights)), 0.0
        order = np.argsort(self._person, kind="stable")
        for rows in np.split(order, np.cumsum(np.bincount(self._person))[:-1]):
            own = self._basis[rows]
            left, directions = np.linalg.eigh(np.eye(len(rows)) - own @ own.T)
            along, seen = weights[rows] @ directions, left > NEGLIGIBLE
            whole[rows] = directions[:, seen] @ (along[seen] / left[seen])
            halfway[rows] = directions[:, seen] @ (along[seen] / np.sqrt(left[seen]))
            hidden += along[~seen] @ along[~seen]
        return whole, halfway, bool(hidden <= NEGLIGIBLE * self._loads.sum())

    def _bell_mccaffrey(self) -> float:
        """Return tr(B)² / tr(B²), where B is the covariance of the people's CR2 scores if all are equally noisy.

        B has the loads on its diagonal, and -p_g·p_h elsewhere. It is never formed, since it has people² entries.
        """
        p = np.zeros((len(self._loads), self._basis.shape[1]))
        np.add.at(p, self._person, self._basis * self._halfway[:, np.newaxis])
        off_diagonal = ((p.T @ p) ** 2).sum() - ((p**2).sum(axis=1) ** 2).sum()
        return float(self._loads.sum() ** 2 / (self._loads @ self._loads + off_diagonal))

    def residuals(self, outcome: Array) -> Array:
        """Return what the whole regression leaves of the outcome, by row."""
        weighted = outcome * self._root_weights
        return np.asarray(weighted - self._basis @ (self._basis.T @ weighted)) / self._root_weights

    def variances(self, outcome: Array) -> tuple[float, float]:
        """Return the coefficient's jackknife variance, and its variance if all people are equally noisy."""
        shifts = np.bincount(self._person, self._jackknifed * self._root_weights * self.residuals(outcome))
        counted = self._loads > NEGLIGIBLE**2 * self._loads.sum()
        pooled = np.mean(shifts[counted] ** 2 / self._expected_squares[counted])
        return float(shifts @ shifts), float(pooled * self._loads.sum())

    def fit(self, outcome: Array) -> tuple[float, float]:
        """Return the coefficient, with the larger of its two variances.

        With a skewed outcome, the few people of a small group often lie close together and away from the mean, and
        the jackknife alone then finds a difference too often.
        """
        return float(self.weights @ outcome), max(self.variances(outcome))
