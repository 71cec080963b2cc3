"""Measures to compare, each worked out within its own cell of the design, such as one group's second session.

A person's *share* of a cell's mean is a jackknife pseudo-value: the shares average to the mean, and spread as its error
does. Unlike pooled estimates they aren't drawn towards one another, so they can go into a regression.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from predtask.analysis.jobs import one_blas_thread, run_jobs
from predtask.analysis.pooled import pool_models
from predtask.analysis.verdict import ALLOWANCE, FEWEST_PEOPLE, Scaling, measure_scaling
from predtask.models.base import Family, Subject
from predtask.models.lanes import Array
from predtask.models.pooling.fit import PooledFit, moments

Cell = tuple[str | None, ...]
VERDICT, SCALING = "verdict", "scaling"  # what the tables call its model, and its parameter


class Measure(NamedTuple):
    model: str
    parameter: str
    shares: Array  # by subject; NaN where there is none
    cells: Array  # the number of each subject's
    doubts: Array  # by cell: the variance of its mean that the shares don't show


def cells_of(subjects: Sequence[Subject], columns: Sequence[str]) -> dict[Cell, list[int]]:
    cells = defaultdict(list)
    for place, subject in enumerate(subjects):
        cells[tuple(subject.labels[name].lower() if name in subject.labels else None for name in columns)].append(place)
    return cells


def large_cells(subjects: Sequence[Subject], columns: Sequence[str]) -> list[list[int]]:
    """Split by as many of the columns as leave five people in each. Those who lack a label may be fewer."""
    cells = cells_of(subjects, columns)
    if columns and any(len(own) < FEWEST_PEOPLE and None not in cell for cell, own in cells.items()):
        return large_cells(subjects, columns[:-1])
    small = [place for own in cells.values() if len(own) < FEWEST_PEOPLE for place in own]
    large = sorted((own for own in cells.values() if len(own) >= FEWEST_PEOPLE), key=len) or [[]]
    return [sorted(large[0] + small), *large[1:]]


@dataclass
class Measurer:
    """Remembers each cell's fits, since the tables and the comparisons mostly want the same cells."""

    family: Family
    subjects: Sequence[Subject]
    _scalings: dict[tuple[int, ...], Scaling] = field(default_factory=dict)
    _fits: dict[tuple[int, ...], PooledFit | None] = field(default_factory=dict)

    def scaling(self, members: Sequence[int]) -> Scaling:
        if (key := tuple(members)) not in self._scalings:
            self._scalings[key] = measure_scaling([self.subjects[n] for n in members if "sd" in self.family.required])
        return self._scalings[key]

    def fits(self, cells: Sequence[Sequence[int]], whole: PooledFit) -> list[PooledFit | None]:
        """Each cell's own population under the model that was fitted to the `whole`; None where it didn't converge."""

        def one(members: tuple[int, ...]) -> PooledFit | None:
            if len(members) == len(self.subjects):
                return whole
            own, starts = [self.subjects[n] for n in members], {whole.model.name: list(map(whole.values, members))}
            return pool_models(self.family, own, [whole.model], starts, whole.names).leading

        with one_blas_thread():
            new = [key for key in map(tuple, cells) if key not in self._fits]
            self._fits |= zip(new, run_jobs(one, new, "Pooling each group"), strict=True)
        return [self._fits[tuple(members)] for members in cells]

    def measures(self, columns: Sequence[str], whole: PooledFit | None) -> list[Measure]:
        cells, numbers = large_cells(self.subjects, columns), np.empty(len(self.subjects))
        shares, places = np.full(len(self.subjects), np.nan), {each.name: n for n, each in enumerate(self.subjects)}
        for number, members in enumerate(cells):
            numbers[members] = number
            if len((found := self.scaling(members)).ids) >= FEWEST_PEOPLE:
                weights = found.information / found.information.mean()
                shares[[places[name] for name in found.ids]] = found.mean + (found.own - found.mean) * weights
        # Each cell's people may leave a bias of their own.
        measures = [Measure(VERDICT, SCALING, shares, numbers, np.full(len(cells), ALLOWANCE**2 / 2))]
        fits = [fit for fit in self.fits(cells, whole) if fit] if whole else []
        if whole and len(fits) == len(cells):
            for name in (name for name in whole.names if name != SCALING and all(name in fit.names for fit in fits)):
                shares, doubts = np.empty(len(self.subjects)), np.empty(len(cells))
                for number, (members, fit) in enumerate(zip(cells, fits, strict=True)):
                    shares[members], doubts[number] = _shares(fit, fit.names.index(name))
                measures.append(Measure(whole.model.name, name, shares, numbers, doubts))
        return [each for each in measures if not np.isnan(each.shares).all()]


def _shares(fit: PooledFit, k: int) -> tuple[Array, float]:
    """By the infinitesimal jackknife: a person moves the mean by its posterior covariance with their log-likelihood."""
    draws, sites = fit.populations, fit.sites
    means = moments(fit.space, *np.split(draws, 2, axis=1))[0][:, k]
    middle, towards = (
        draws.mean(axis=0),
        (means - means.mean()) @ (draws - draws.mean(axis=0)) / len(draws) / means.std(),
    )

    def log_likelihoods(population: Array) -> Array:
        mu, tau = np.split(population, 2)
        precision, pull = sites.curvature + np.diag(tau**-2), sites.pull + mu / tau**2
        fitted = (pull * np.linalg.solve(precision, pull[..., np.newaxis])[..., 0]).sum(axis=1)
        return np.asarray(fitted - np.linalg.slogdet(precision)[1]) / 2

    # One posterior SD along `towards` is far enough to stand for the whole posterior.
    influence = (log_likelihoods(middle + towards / 2) - log_likelihoods(middle - towards / 2)) * means.std()
    influence -= influence.mean()
    # Where the prior gives most of the posterior's variance, as for a habit that nobody has, the shares don't show it.
    return fit.mean.estimate[k] + len(influence) * influence, max(means.var() - 2 * influence @ influence, 0.0)
