"""Who seems not to have done the task. docs/reference/screening.md gives the rules, and how often they are right.

following.py judges the answers, and attendance.py counts missing runs and failed checks. No rule fits a model, or
looks at an effect that a study tests.
"""

import math
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from predtask.analysis.models.base import Subject
from predtask.analysis.screening.attendance import FailedChecks, Runs, failed_checks, runs_of
from predtask.analysis.screening.following import Following, judge_type, run_names
from predtask.analysis.trials.selection import Selection, subject_cells
from predtask.analysis.wording import series
from predtask.core.errors import count, listed

Rule = Literal["chance", "misses", "missing_runs", "failed_checks"]
FURTHER_COLUMNS = ("rules", "agreement", "missed", "missing_runs", "failed_checks")
MOST_RUNS_NAMED = 6


class Limits(NamedTuple):
    """Where the rules draw their lines. A study's plan may set these."""

    most_misses: float = 0.2  # as a share of a person's trials
    most_missing_runs: int = 0
    most_failed_checks: int = 1  # comprehension questions at the last try, and attention items


class Reason(NamedTuple):
    """Why one subject is suggested for leaving out."""

    rule: Rule
    words: str


class Conduct(NamedTuple):
    """All that the rules look at in one subject."""

    judged: dict[tuple[str, ...], Following]  # by the runs that were judged together
    trials: int
    missed: int
    runs: Runs
    checks: FailedChecks

    @property
    def agreement(self) -> float:
        """The agreement with the rewards in the worst run, or NaN if none could be judged."""
        return min((each.agreement for each in self.judged.values()), default=math.nan)


class Screening:
    """The screening of a selection's subjects. It fits no model."""

    def __init__(self, selection: Selection, limits: Limits = Limits()) -> None:  # noqa: B008
        self.selection, self.limits, self.judge = selection, limits, judge_type(selection.task)

    @cached_property
    def conduct(self) -> dict[str, Conduct]:
        """Each subject's conduct, by name."""
        selection, answer = self.selection, self.selection.family.required[0]
        runs, checks = runs_of(selection), failed_checks(selection)
        return {
            x.name: Conduct(
                self._judged(x), len(x[answer]), int(np.isnan(x[answer]).sum()), runs[x.name], checks[x.name]
            )
            for x in selection.subjects
        }

    def _judged(self, subject: Subject) -> dict[tuple[str, ...], Following]:
        judge, names = self.judge(subject), run_names(subject)
        runs = (tuple(names[run] for run in np.unique(subject["fold"][rows])) for rows in judge.stretches)
        return dict(zip(runs, map(judge.following, judge.stretches), strict=True))

    @cached_property
    def reasons(self) -> dict[str, list[Reason]]:
        """The reasons, by the name of each subject who is suggested."""
        return {name: found for name, conduct in self.conduct.items() if (found := list(self._reasons(conduct)))}

    def _reasons(self, conduct: Conduct) -> Iterator[Reason]:
        limits, runs, checks = self.limits, conduct.runs, conduct.checks
        if poor := {names: each for names, each in conduct.judged.items() if not each.beats_chance}:
            names, manners = [name for own in poor for name in own], {each.manner for each in poor.values()}
            where = count(len(names), "run")
            if len(names) <= MOST_RUNS_NAMED:
                where = f"run{'s' * (len(names) > 1)} {series(names)}"
            manner = (len(manners) == 1 and manners.pop()) or "followed the rewards no better than chance"
            yield Reason("chance", f"{self.judge.answers} {manner} in {where}")
        if conduct.missed / conduct.trials > limits.most_misses:
            yield Reason("misses", f"missed {conduct.missed} of {count(conduct.trials, 'trial')}")
        if runs.missing > limits.most_missing_runs:
            yield Reason("missing_runs", f"lacks all or most of {runs.missing} of {count(runs.due, 'run')}")
        if sum(checks) > limits.most_failed_checks:
            yield Reason("failed_checks", checks.words)

    def words(self, name: str) -> str:
        """Return all the reasons of one subject."""
        return "; ".join(reason.words for reason in self.reasons.get(name, ()))

    @property
    def unjudged(self) -> list[str]:
        """The subjects with too few answers to tell whether they follow the rewards."""
        return [name for name, conduct in self.conduct.items() if not conduct.judged]

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows of screening.tsv."""
        rows = []
        for subject in self.selection.subjects:
            name, conduct = subject.name, self.conduct[subject.name]
            rules = ", ".join(reason.rule for reason in self.reasons.get(name, ())) or None
            further = (
                rules,
                conduct.agreement,
                conduct.missed / conduct.trials,
                conduct.runs.missing,
                sum(conduct.checks),
            )
            cells = {"suggested": int(name in self.reasons), "reasons": self.words(name) or None}
            rows.append(subject_cells(subject) | cells | dict(zip(FURTHER_COLUMNS, further, strict=True)))
        columns = ["participant", "suggested", "reasons", *self.selection.label_columns, *FURTHER_COLUMNS]
        return pd.DataFrame(rows, columns=columns)

    @property
    def at_chance(self) -> set[str]:
        """The names of the subjects whose answers followed the rewards no better than chance."""
        return {name for name, own in self.reasons.items() if any(each.rule == "chance" for each in own)}

    def notes(self, left_out: Collection[str] = ()) -> list[str]:
        """Return what `fit` prints of it. Those who are `left_out` already need no considering."""
        names = [name for name in self.reasons if name not in left_out]
        return (
            [f"Consider leaving out {listed(names)}: screening.tsv says why. The results include them."]
            if names
            else []
        )
