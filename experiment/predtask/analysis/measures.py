"""Each person's measures, for correlating with something else, and how reliable each is in these data.

A *reliability* is the share of a measure's variance that lies in true differences between people: 1, less the variance
of its error over its whole variance. Both are taken within each group and session, so that a difference between
groups can't pass for precision.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import fdtri

from predtask.analysis.behaviour import Behaviour, Score, behaviour_type
from predtask.analysis.comparisons.cells import labelled_cells
from predtask.analysis.comparisons.reliability import reliability_table
from predtask.analysis.findings import Findings
from predtask.analysis.fitting import Results
from predtask.analysis.models.base import Subject
from predtask.analysis.models.pooling.fit import PooledFit
from predtask.analysis.statistics import Array, correlation
from predtask.analysis.terms import Terms, fitted_terms, terms_of
from predtask.analysis.trials.rows import grouped

FEWEST_FOR_RELIABILITY = 10  # people; from fewer, the estimate can lie anywhere
KNOWN = 10**6  # the degrees of freedom of an error that isn't estimated from the spread between people
Method = Literal["split-half", "upper bound", "posterior"]


class Spread(NamedTuple):
    """A variance, with its degrees of freedom."""

    variance: float
    freedom: int = KNOWN


class PersonalMeasure(NamedTuple):
    """A column of measures.tsv. Its reliabilities are NaN where these data can't tell them."""

    score: Score
    method: Method
    reliability: float
    low: float  # of its 95% interval
    high: float
    retest: float  # Pearson's r between the first two sessions


class Measures:
    """The measures of the subjects who were analysed. `retests` are the rows of reliability.tsv, if there are any.

    The subjects whose names are `doubted` get their values, but count in no reliability: one person who answers at
    random differs so steadily from the rest that any measure would seem reliable.
    """

    def __init__(self, findings: Findings, retests: pd.DataFrame | None = None, doubted: Collection[str] = ()) -> None:
        self.behaviour, self.selection = behaviour_type(findings.selection.task)(findings), findings.selection
        self.sessions = self.selection.levels("session")[:2]
        rows = () if retests is None else retests[retests["sessions"] == ", ".join(self.sessions)].to_dict("records")
        self._retests: dict[object, float] = {(row["model"], row["parameter"]): row["r"] for row in rows}
        self._people = np.unique([each.id for each in self.selection.subjects], return_inverse=True)[1]
        self.counted = np.array([each.name not in doubted for each in self.selection.subjects])
        self._cells = np.zeros(len(self._people), dtype=np.int64)
        for number, cell in enumerate(labelled_cells(self.selection)):
            self._cells[cell.members] = number

    def model_free(self) -> Iterator[PersonalMeasure]:
        """Yield the measures that need no model."""
        halves = self._halves()
        for score in self.behaviour.personal():
            one, other = (each.get(score.name, np.full(len(self._people), np.nan)) for each in halves)
            # Half their difference errs just as their mean does, and holds nothing of the person.
            error = self._variance((one - other) / 2)
            yield self._measure(score, "split-half", error, self._variance((one + other) / 2))
        for score in self.behaviour.estimated():
            assert score.errors is not None
            known = score.errors[~np.isnan(score.values) & self.counted]
            error = Spread(float(known @ known) / max(len(known), 1))
            # Standard errors count the noise in the answers, but not the luck of a person's own rewards.
            yield self._measure(score, "upper bound", error, self._variance(score.values))

    def parameters(self, fit: PooledFit, terms: Terms) -> Iterator[PersonalMeasure]:
        """Yield the posterior means under a fit to all subjects at once.

        That fit knows nothing of groups or sessions, so it draws everyone towards one mean. Each group's own fit would
        write the groups' difference into every member's value.
        """
        for k, name in enumerate(fit.names):
            values, some = fit.people.estimate[:, k], self.counted | ~self.counted.any()
            spread, doubt = values[some].var(), float(fit.draws[some, :, k].var(axis=1, ddof=1).mean())
            # A shrunken estimate's noise is its posterior variance, times the weight of the person's own trials.
            weight = spread / max(spread + doubt, 1e-300)
            term = terms.measure(fit.model.name, name)
            term = term._replace(name=f"modelled {term.name}")
            score = Score(f"{fit.model.name}_{name}", term, values, source=(fit.model.name, name))
            yield self._measure(score, "posterior", Spread(weight * doubt), self._variance(values))

    def _measure(self, score: Score, method: Method, error: Spread, whole: Spread) -> PersonalMeasure:
        """Return the measure. The ratio of the two variances is off by a factor that has an F distribution."""
        share = error.variance / whole.variance if whole.variance > 0 else math.nan
        factors = np.array([1, *fdtri(whole.freedom, error.freedom, [0.975, 0.025])])
        reliability, low, high = (1 - share * factors).clip(0, 1).tolist()
        # Shrunken estimates also follow a person's other parameters, which would flatter their agreement.
        own = math.nan if method == "posterior" else self._retest(score.values)
        return PersonalMeasure(score, method, reliability, low, high, self._retests.get(score.source, own))

    def _variance(self, values: Array) -> Spread:
        """Return the variance within cells, which is NaN if too few people have a value."""
        known = ~np.isnan(values) & self.counted
        cells = self._cells[known]
        freedom = len(cells) - len(set(cells.tolist()))
        if min(len(set(self._people[known].tolist())), freedom + 1) < FEWEST_FOR_RELIABILITY:
            return Spread(math.nan)
        return Spread(float((_centred(values[known], cells) ** 2).sum() / freedom), freedom)

    def _retest(self, values: Array) -> float:
        if len(self.sessions) < 2:
            return math.nan
        places = np.full((2, self._people.max() + 1), -1)
        for place, subject in enumerate(self.selection.subjects):
            session = subject.labels.get("session")
            if session in self.sessions and self.counted[place] and not np.isnan(values[place]):
                places[self.sessions.index(session), self._people[place]] = place
        pairs = places[:, (places >= 0).all(axis=0)]
        if pairs.shape[1] < FEWEST_FOR_RELIABILITY:
            return math.nan
        return correlation(*(_centred(values[each], self._cells[each]) for each in pairs))

    def _halves(self) -> list[dict[str, Array]]:
        """Return the scores by their names in each half of everyone's trials, worked out just as in the whole."""
        if self._people.max() + 1 < FEWEST_FOR_RELIABILITY:
            return [{}, {}]
        behaviour, found = self.behaviour, []
        for subjects in zip(*(halves_of(each, behaviour) for each in self.selection.subjects), strict=True):
            half = type(behaviour)(type(behaviour.findings)(replace(self.selection, subjects=list(subjects))))
            found.append({score.name: score.values for score in half.personal()})
        return found


def _centred(values: Array, cells: NDArray[np.int64]) -> Array:
    """Return each value less the mean of its cell."""
    return np.asarray(values - np.bincount(cells, values)[cells] / np.bincount(cells)[cells])


def halves_of(subject: Subject, behaviour: Behaviour) -> Sequence[Subject]:
    """Return two halves of the trials, which take each kind of series in turn. One left over is cut in the middle.

    Odd and even trials would not do: they share a belief and a run of luck, which would pass for a trait.
    """
    first: list[slice] = []
    second: list[slice] = []
    for alike in grouped(zip(behaviour.kinds_of_series(subject), subject.slices, strict=True)).values():
        if len(alike) % 2:
            whole = alike.pop()
            middle = (whole.start + whole.stop + 1) // 2
            alike += [slice(whole.start, middle), slice(middle, whole.stop)]
        first += alike[::2]
        second += alike[1::2]
    return [behaviour.part(subject, sorted(rows, key=lambda each: each.start)) for rows in (first, second)]


def personal_measures(results: Results) -> tuple[Measures, list[PersonalMeasure]]:
    """Return the maker of the measures, and those that anyone has. The parameters are the leading model's."""
    selection, doubted = results.groups.selection, results.screened.at_chance
    is_doubted, retests = [each.name in doubted for each in selection.subjects], results.reliability
    if any(is_doubted):
        rest = [x._replace(shares=np.where(is_doubted, np.nan, x.shares)) for x in results.differences.measures]
        retests = reliability_table(selection, rest)
    maker, leading = Measures(results.groups.findings, retests, doubted), results.hierarchy.leading
    found = list(maker.model_free())
    if leading:
        free = results.groups.findings.measure
        for name, each in zip(leading.names, maker.parameters(leading, fitted_terms(results)), strict=True):
            if free and name in results.stand_ins:
                trait = terms_of(results.selection.task).measure(free.table, free.name).name
                caution = f"It is no measure of {trait}, since it also takes up whatever else the model misses."
                each = each._replace(score=each.score._replace(caution=caution))
            found.append(each)
    return maker, [each for each in found if not np.isnan(each.score.values).all()]
