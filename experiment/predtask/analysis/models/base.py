"""What a model is, and what a task must provide so that its models can be fitted."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from predtask.analysis.models.kernels import Kernel, parameter_rows, run
from predtask.analysis.models.lanes import Array
from predtask.core.errors import Refusal, suggest
from predtask.core.files.sheets import Sheet

Columns = dict[str, NDArray[Any]]  # a value for each trial, by the column's name
Values = dict[str, float]  # by the parameter's name
Range = tuple[float, float]


class Parameter(NamedTuple):
    """The bounds of a free parameter, and where within them its values usually lie."""

    low: float
    high: float
    typical: Range  # simulated participants are drawn from it, and the hierarchical prior is centred on it
    bend: float = 0  # above 0, the search looks closer near `low`


@dataclass(frozen=True, eq=False)
class Model:
    """A learner with its free parameters, and the effort that the search should spend on them."""

    name: str
    learn: Kernel
    parameters: dict[str, Parameter]  # in the order in which the learner reads them
    closed_form: dict[str, Parameter] = field(default_factory=dict)  # free, but found without a search
    contains: "tuple[Model, Values] | None" = None  # a smaller model, and the values that turn this one into it
    screen: int = 256  # how many scattered points the search tries
    starts: int = 6  # how many of those it descends from
    guesses: int = 0  # further starts within the typical ranges, for a space too large to screen well
    traits: frozenset[str] = frozenset()  # for its family to read

    @property
    def free(self) -> dict[str, Parameter]:
        return self.parameters | self.closed_form

    def rows(self, values: Mapping[str, float]) -> Array:
        """Return the values as a kernel's `p`. Where a parameter has a habit's name, it isn't taken for that habit."""
        habits = {name: value for name, value in values.items() if name not in self.parameters}
        return parameter_rows(habits, [values[name] for name in self.parameters])


class Unsuited(NamedTuple):
    """Built-in models that can't apply to a design, and so are fitted only on request."""

    models: Sequence[Model]
    reason: str  # follows "since"
    goes_without_saying: bool = False  # as in the task's default study


@dataclass(frozen=True)
class Subject:
    """One participant's trials, with each series' rows together and in the order shown.

    A *series* is a sequence of trials within which a model learns, and after which it starts afresh. Besides its
    family's columns, a subject has `run`, `trial`, `series`, `fold` (the run, counted from 0) and `shown` (each row's
    place in the order shown).
    """

    id: str
    columns: Columns
    constants: Array  # what the kernels need to know of the task, such as its scale
    labels: Mapping[str, str] = field(default_factory=dict)  # its `session` and `group`, and what else may be compared

    @property
    def name(self) -> str:
        """The ID, with the session where each of a participant's sessions is a subject of its own."""
        return f"{self.id} ({self.labels['session']})" if "session" in self.labels else self.id

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name]

    def where(self, keep: NDArray[Any]) -> "Subject":
        """Return the subject with only these rows, which are given as a mask or as indices."""
        return replace(self, columns={name: column[keep] for name, column in self.columns.items()})

    @cached_property
    def firsts(self) -> NDArray[np.bool_]:
        """A mask of the rows that open a series."""
        series = self["series"]
        return np.concatenate([[True], series[1:] != series[:-1]])

    @property
    def slices(self) -> list[slice]:
        """Each series' rows."""
        edges = [*np.flatnonzero(self.firsts).tolist(), len(self["series"])]
        return [slice(start, stop) for start, stop in pairwise(edges)]

    @cached_property
    def positions(self) -> NDArray[np.int64]:
        """Each row's place in its series, from 0."""
        rows = np.arange(len(self["series"]))
        return rows - np.maximum.accumulate(np.where(self.firsts, rows, 0))


def make_subject(
    label: str, columns: Mapping[str, Any], runs: Sequence[Any], series: Sequence[Any], constants: Array
) -> Subject:
    """Make a subject from columns in the order shown. `runs` and `series` hold a key of any kind for each row."""

    def numbered(keys: Sequence[Any]) -> NDArray[np.int64]:
        numbers: dict[Any, int] = {}
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys])

    arrays = {name: np.asarray(column) for name, column in columns.items()}
    arrays |= {"fold": numbered(runs), "series": numbered(series), "shown": np.arange(len(runs))}
    return Subject(label, arrays, constants).where(np.argsort(arrays["series"], kind="stable"))


class Family(ABC):
    """The models of one task, and all that is particular to its data.

    To give a task models, subclass this in its folder's models/family.py, and name an instance there `FAMILY`. Set the
    attributes that have no value here, and write the abstract methods. kernels.py describes the learners and observers.
    """

    models: dict[str, Model]
    default_model: str  # that of the default study; `usual_model` gives any design's
    required: tuple[str, ...]  # columns of a table; the first is the answer
    optional: tuple[str, ...] = ()  # columns that are used where a source has them
    texts: tuple[str, ...] = ()  # those among them that hold words, and not numbers
    latents: tuple[str, ...]  # the model's variables on each trial, in the order of a learner's `out`
    habits: dict[str, Parameter]  # what people do besides learning; each is absent at 0
    with_habits: Kernel  # the observer that allows for them
    held_out_unit: str  # what `held_out_error` measures, for the report
    built_in_columns: int | None = None  # how many of the matrix's first columns its own kernels read; None for all
    takes_sds = False  # whether each trial has an `sd`, which `--sd` can give for a table
    arms = 0  # how many options there are, if the answer is a choice; a table may then name them
    takes_own_models = False  # whether a user's `api.learner` can be fitted to these data
    free_names: tuple[str, ...] = ()  # built-in models whose place a user's own of that name may take
    nan_hint = ""  # a sentence on what usually makes a model give NaN

    def model(self, name: str) -> Model:
        """Return the built-in model of this name, or refuse the name."""
        if name.lower() not in self.models:
            raise Refusal(f"There is no model `{name}` for this task. {suggest(name, self.models)}")
        return self.models[name.lower()]

    def without(self, names: Collection[str]) -> Self:
        """Return the family without the built-in models of these names."""
        family = copy(self)
        family.models = {name: model for name, model in self.models.items() if name not in names}
        return family

    def unsuited(self, subjects: Sequence[Subject]) -> list[Unsuited]:
        """Return the models that can't apply to these subjects' design. They need not have answered yet."""
        return []

    def usual_model(self, subjects: Sequence[Subject]) -> Model:
        """Return the model that stands for people in these subjects' design, where the user names none."""
        return self.model(self.default_model)

    @abstractmethod
    def constants(self, stated: Values, scale: float | None) -> Array:
        """Return the kernels' `constants`, from the task's `stated` ones and the user's --scale, if they gave one."""

    @abstractmethod
    def read(self, sheet: Sheet, ends: Range) -> Columns:
        """Return a table's checked columns under the family's names, or refuse the first bad cell."""

    def typed(self, cells: Mapping[str, Sequence[Any]]) -> Columns:
        """Return a journal's or a schedule's values as columns of the same types as `read` gives."""

        def column(name: str, values: Sequence[Any]) -> NDArray[Any]:
            if name in self.texts:
                return np.array([value or "" for value in values], dtype=object)
            is_number = name in self.required or name in self.optional or None in values
            return np.array(values, dtype=float if is_number else None)

        return {name: column(name, values) for name, values in cells.items()}

    def completed(self, columns: Columns, *, ours: bool) -> Columns:
        """Return one run's columns, with any that every subject has. A run is `ours` if predtask recorded it."""
        return columns

    @abstractmethod
    def example(self) -> Subject:
        """Return a few made-up trials. Installing predtask fits every model to them, and so compiles its kernels."""

    def compile_others(self) -> None:  # noqa: B027
        """Call any compiled code of the task's analysis that a fit doesn't reach, so that installing compiles it."""

    def mismatches(self, subject: Subject, everyone: Sequence[Subject]) -> list[str]:
        """Return a description of each series whose rewards are plainly not what the table says of them."""
        return []

    def remarks(self, subjects: Sequence[Subject]) -> list[str]:
        """Return what a reader should know of these data before any fit."""
        return []

    def series_within_run(self, columns: Mapping[str, Any]) -> Sequence[Any]:
        """Return a key for each row, which tells its series from the run's others."""
        return [0] * len(columns[self.required[0]])

    def further_columns(self, subjects: Sequence[Subject]) -> tuple[str, ...]:
        """Return the columns beyond the `required` ones without which a table of these trials would be misread."""
        return ()

    @abstractmethod
    def matrix(self, subject: Subject) -> Array:
        """Return the kernels' `data`, of shape (trials, columns)."""

    def habit_matrix(self, subject: Subject) -> Array:
        """Return the kernels' `data`, with any further columns that the observer `with_habits` reads."""
        return self.matrix(subject)

    @abstractmethod
    def observer(self, model: Model) -> Kernel:
        """Return the observer of each person's own fit, which has no habits."""

    def habits_of(self, model: Model, subjects: Sequence[Subject] | None = None) -> dict[str, Parameter]:
        """Return the habits that the model can have, and that these participants' trials could show."""
        return {name: habit for name, habit in self.habits.items() if name not in model.free}

    @abstractmethod
    def scored(self, subject: Subject) -> NDArray[np.bool_]:
        """Return a mask of the rows whose answers count in the likelihood."""

    def bounds(self, model: Model, subject: Subject) -> dict[str, Parameter]:
        """Return every free parameter's bounds for these data."""
        return model.free

    def scopes(self, model: Model, subject: Subject) -> dict[str, Subject]:
        """Return the sets of trials that the model is fitted to, by their name in the tables' column `scope`."""
        return {"all": subject}

    def obstacle(self, model: Model, subject: Subject) -> str | None:
        """Return why the model can't be fitted to these data, or None if it can."""
        if self.scored(subject).sum() <= len(model.free):
            return "too few trials were answered"
        return None

    def describe(self, model: Model, subject: Subject, latents: Array) -> Values:
        """Return the closed-form parameters and `r2` at the best fit. Fill in any `latents` that depend on them."""
        return {}

    def closed_form_intervals(self, model: Model, values: Values, n: int) -> dict[str, Range]:
        """Return the 95% intervals of the closed-form parameters, after a fit to `n` scored trials."""
        return {}

    @abstractmethod
    def losses(self, subject: Subject, latents: Array) -> Array:
        """Return each scored trial's loss, by which a left-out run is judged."""

    def held_out_error(self, losses: Array) -> float:
        """Return the one figure that stands for the losses of all left-out runs."""
        return float(losses.mean())

    @abstractmethod
    def simulate(self, model: Model, values: Values, planned: Subject, rng: np.random.Generator) -> Subject:
        """Return the planned trials with the answers that the model gives."""

    @abstractmethod
    def replicate(self, model: Model, values: Values, subject: Subject, data: Array, rng: np.random.Generator) -> Array:
        """Draw an answer of the model's to each trial, given the participant's real trials up to there."""

    def trace(
        self, model: Model, values: Mapping[str, float], subject: Subject, data: Array | None = None
    ) -> tuple[float, Array]:
        """Return the log-likelihood under `observer`, and the model's variables, of shape (trials, latents)."""
        data = self.matrix(subject) if data is None else data
        latents = np.full((len(data), len(self.latents)), np.nan)
        likelihoods, _ = run(model.learn, self.observer(model), model.rows(values), data, subject.constants, latents)
        return float(likelihoods[0]), latents

    def pooled_latents(self, model: Model, values: Values, subject: Subject) -> Array:
        """Return the model's variables at a hierarchical fit's values, habits included."""
        return self.trace(model, values, subject, self.habit_matrix(subject))[1]
