"""What a task can say of a study without fitting a model: tables, notes, and measures to compare between groups."""

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, NamedTuple

import pandas as pd

from predtask.analysis.models.base import Model, Subject
from predtask.analysis.trials.selection import Selection
from predtask.core.registry import TASKS
from predtask.core.task import Task


class ModelFreeMeasure(NamedTuple):
    """A measure that needs no fitted model, and is compared between groups beside the model's parameters.

    Notes and reports make their sentences from the two names, as in "the TABLE's measure, `NAME`".
    """

    name: str  # what effects.tsv has in its column `parameter`
    table: str  # the table that states it, and what effects.tsv has in its column `model`
    cell_bias_variance: float  # of the bias in one cell's mean, which more people don't shrink
    lacking: str  # what a sentence calls two groups that both lack the trait
    follows: tuple[str, ...]  # it differs between simulated people only if one of these parameters does
    called: str = (
        ""  # what a sentence calls the table's measures, if each person has a value that serves as their share
    )

    @property
    def title(self) -> str:
        """What a sentence calls the measure."""
        return self.called or f"the {self.table}'s measure"


class Findings:
    """A task's model-free findings on one study. This base class has none.

    To offer some, a task's folder has a findings.py, whose `FINDINGS` is a subclass. Each key of `columns` is then
    written as KEY.tsv, and is an attribute of `Results`. The task's `Chapter` says what the report makes of them.
    If they use numba, the task's `Family.compile_others` compiles their loops ahead of the first fit.
    """

    columns: ClassVar[Mapping[str, Sequence[str]]] = {}  # of each table, by its name, without `session` and `group`
    measure: ClassVar[ModelFreeMeasure | None] = None  # the main one, which `shares` and `stand_ins` are about

    def __init__(self, selection: Selection) -> None:
        self.selection = selection

    def table(self, name: str) -> pd.DataFrame:
        """Return the table that `columns` has under this name."""
        raise NotImplementedError

    def shares(self, members: Sequence[int]) -> Mapping[str, float]:
        """Return each subject's share of one cell's mean of `measure`, by name; none if the cell can't show it.

        `members` are the cell's places in `selection.subjects`. comparisons/cells.py says what a share is.
        """
        return {}

    @property
    def measures(self) -> Sequence[ModelFreeMeasure]:
        """The measures that this study's design has. Their tests are corrected together."""
        return [self.measure] if self.measure else []

    @property
    def main_measure(self) -> ModelFreeMeasure | None:
        """`measure` as this study has it, or None if its design can't show it."""
        return next((each for each in self.measures if self.measure and each[:2] == self.measure[:2]), None)

    def shares_of(self, measure: ModelFreeMeasure, members: Sequence[int]) -> Mapping[str, float]:
        """Return the same as `shares`, for any of the `measures`."""
        return self.shares(members)

    def stand_ins(self, model: Model, subject: Subject) -> set[str]:
        """Return the model's parameters that pass for `measure` on such trials, and so are never a finding."""
        return set()

    def planned_design(self) -> Iterable[str]:
        """Return sentences for a preregistration on the design of these trials, beyond their number."""
        return ()

    def notes(self, everyone: Sequence[Subject]) -> list[str]:
        """Return sentences on whom the findings leave out. `everyone` includes those whom no model was fitted to."""
        return []

    def summary(self) -> list[str]:
        """Return the lines that `fit` prints."""
        return []


def findings_type(task: Task) -> type[Findings]:
    """Return the class that works out the task's model-free findings."""
    return task.part("findings").FINDINGS if task.has_part("findings") else Findings


def model_free_tables() -> dict[str, Sequence[str]]:
    """Return the columns of every task's model-free tables, by the table's name."""
    return {name: columns for task in TASKS.values() for name, columns in findings_type(task).columns.items()}
