"""Whether a subject's answers follow their rewards better than chance, run by run. Each task says how that is told."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from predtask.analysis.models.base import Subject
from predtask.core.task import Task

Rows = NDArray[np.intp]
# Two standard errors above chance for a run of random answers, and half of what a slow and noisy learner reaches.
LEAST_AGREEMENT = 0.2
AGAINST = "went against the rewards"  # the manner of answers that are as far below chance


class Following(NamedTuple):
    """How well the answers on some trials follow the rewards."""

    agreement: float  # 1 less their distance from what the rewards suggest, as a share of the distance by chance
    beats_chance: bool
    manner: str = ""  # what the answers did instead, if that is plain


class Judge(ABC):
    """Judges one subject. A task with models has a screening.py, whose `JUDGE` is a subclass.

    It may look at nothing that a study tests, such as how the learning differs between conditions.
    """

    fewest: ClassVar[int]  # answers that can be judged together
    answers: ClassVar[str]  # what a sentence calls them
    method: ClassVar[str]  # a sentence for Methods

    def __init__(self, subject: Subject) -> None:
        self.subject = subject

    @property
    @abstractmethod
    def telling(self) -> NDArray[np.bool_]:
        """A mask of the answers that earlier rewards could have guided."""

    @cached_property
    def stretches(self) -> list[Rows]:
        """The telling rows, run by run. A run with too few is joined to the next, and a last one to the one before."""
        rows, runs = np.flatnonzero(self.telling), self.subject["fold"][self.telling]
        found, waiting = [], rows[:0]
        for run in np.unique(runs):
            waiting = np.concatenate([waiting, rows[runs == run]])
            if len(waiting) >= self.fewest:
                found.append(waiting)
                waiting = rows[:0]
        return [*found[:-1], np.concatenate([found[-1], waiting])] if found else []

    @abstractmethod
    def following(self, rows: Rows) -> Following:
        """Judge one of the `stretches`."""


def judge_type(task: Task) -> type[Judge]:
    """Return the class that judges the task's answers."""
    return task.part("screening").JUDGE


def run_names(subject: Subject) -> Sequence[str]:
    """Return each run's label, with its session where the subject has several."""
    firsts = np.unique(subject["fold"], return_index=True)[1]
    sessions = subject["session"][firsts].tolist() if "session" in subject.columns else []
    if len(set(sessions)) > 1:
        return [f"{run} ({session})" for run, session in zip(subject["run"][firsts], sessions, strict=True)]
    return [str(run) for run in subject["run"][firsts]]
