"""What each person did, in plain numbers that need no model: misses, response times, and the task's own scores."""

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from predtask.analysis.findings import Findings
from predtask.analysis.models.base import Subject
from predtask.analysis.statistics import Array
from predtask.analysis.terms import Term
from predtask.analysis.trials.rows import RT
from predtask.core.task import Task


class Score(NamedTuple):
    """A number for each subject, or NaN where there is none."""

    name: str  # in tables
    term: Term
    values: Array
    condition: str = ""  # such as `SD 5`, where it is of only some trials
    caution: str = ""  # a sentence on what it must not be taken for
    errors: Array | None = None  # each value's standard error, where halves of the trials can't give one
    source: tuple[str, str] | None = None  # its `model` and `parameter` in other tables, if it is in any


def mean_of(values: Array) -> float:
    """Return the mean of the values that are known, or NaN if none is."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else math.nan


class Behaviour:
    """The scores of one study's subjects. A task adds its own in report/behaviour.py, as a subclass `BEHAVIOUR`."""

    def __init__(self, findings: Findings) -> None:
        self.findings, self.selection, self.subjects = findings, findings.selection, findings.selection.subjects

    def described(self) -> Iterator[Score]:
        """Yield the scores that describe the sample."""
        answer = self.selection.family.required[0]
        misses = [100 * np.isnan(each[answer]).mean() for each in self.subjects]
        yield Score("misses", Term("missed trials", "%", "the share of trials without an answer"), np.array(misses))
        yield self._response_time()

    def personal(self) -> Iterator[Score]:
        """Yield the scores that may tell people apart, and that half of a person's trials can give too."""
        yield self._response_time()

    def estimated(self) -> Iterator[Score]:
        """Yield those that may tell people apart, and come with their `errors`."""
        yield from ()

    def omitted(self) -> list[str]:
        """Return sentences on the scores that describe the sample, but are unfit for telling people apart."""
        return []

    def kinds_of_series(self, subject: Subject) -> Sequence[Hashable]:
        """Return a key for each of the subject's series. Two halves of the trials share out each kind evenly."""
        return [0] * len(subject.slices)

    def part(self, subject: Subject, rows: Sequence[slice]) -> Subject:
        """Return the subject with only these stretches of its series."""
        return subject.where(np.r_[tuple(rows)])

    def _response_time(self) -> Score:
        answer, medians = self.selection.family.required[0], []
        for each in self.subjects:
            times = each[RT][~np.isnan(each[RT] + each[answer])] if RT in each.columns else []
            medians.append(np.median(times) if len(times) else math.nan)
        term = Term("response time", self.selection.rt_unit, "the median over a person's answers")
        return Score("response_time", term, np.array(medians))


def behaviour_type(task: Task) -> type[Behaviour]:
    """Return the class that works out the task's scores."""
    return task.part("report.behaviour").BEHAVIOUR if task.has_part("report.behaviour") else Behaviour
