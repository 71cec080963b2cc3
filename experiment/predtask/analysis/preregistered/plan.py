"""A study's plan, with its names checked against the task's measures and models."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from predtask.analysis.comparisons.effects import LEVEL, Effect
from predtask.analysis.findings import findings_type
from predtask.analysis.models.base import Model
from predtask.analysis.models.families import family_of, named_model
from predtask.analysis.screening import Limits, Rule
from predtask.analysis.terms import Term, terms_of
from predtask.analysis.trials.levels import AS_LEVELS, AS_REAL, DESIGN_COLUMNS
from predtask.core.design.analysis_plan import LeaveOut, StatedPlan, StatedTest, plan_file, stated_plan
from predtask.core.design.protocol import Protocol
from predtask.core.errors import Refusal, suggest
from predtask.core.files.sheets import column_key
from predtask.core.registry import MAIN, task_named
from predtask.core.study import Study
from predtask.core.task import Task

RULES: dict[str, Rule] = {
    "chance": "chance",
    "most_misses": "misses",
    "most_missing_runs": "missing_runs",
    "most_failed_checks": "failed_checks",
}


class Column(NamedTuple):
    """A column that the plan names."""

    name: str
    as_levels: bool = False  # whether its numbers are categories
    is_real: bool = False  # whether its far values are no codes

    @property
    def option(self) -> str:
        """The column as `--compare` would name it."""
        return ":".join([self.name, *[AS_LEVELS] * self.as_levels, *[AS_REAL] * self.is_real])


def columns_in(text: str | None) -> tuple[Column, ...]:
    """Return the columns of a text such as `age`, `dose:levels` or `group:session`."""
    columns: list[Column] = []
    for part in map(column_key, text.split(":") if text else ()):
        if columns and part in (AS_LEVELS, AS_REAL):
            last = columns.pop()
            columns.append(last._replace(as_levels=True) if part == AS_LEVELS else last._replace(is_real=True))
        else:
            columns.append(Column(part))
    return tuple(columns)


class PrimaryTest(NamedTuple):
    """One test of the plan. It makes several where a column has more than two categories."""

    number: int  # in the file, from 1
    measure: str
    model: str | None  # None for a measure that needs no model
    by: tuple[Column, ...]  # none for the task's verdict, and two for an interaction
    hypothesis: str

    @property
    def key(self) -> tuple[object, ...]:
        """What is tested. Two tests with one key give the same answer."""
        return self.measure, self.model, frozenset((each.name, each.as_levels) for each in self.by)

    def is_like(self, columns: Iterable[str], model: str | None, measure: str) -> bool:
        """Return whether a simulated study's test stands for this one. Its score stands for any further column."""

        def kinds(names: Iterable[str]) -> list[str]:
            return sorted(name if name in DESIGN_COLUMNS else "" for name in names)

        return (kinds(columns), model, measure) == (kinds(each.name for each in self.by), self.model, self.measure)


@dataclass(frozen=True)
class Plan:
    """The planned analysis of one task."""

    task: Task
    tests: Sequence[PrimaryTest]
    covariates: Sequence[Column]
    leave_out: LeaveOut
    models: Sequence[Model] = ()  # those that the tests name
    file: Path = Path()

    @classmethod
    def of(cls, stated: StatedPlan) -> "Plan":
        """Return a plan as it is stated, with its spellings evened out, but with no name checked except the task's."""
        task = task_named(stated.task) if stated.task else MAIN
        tests = [_as_stated(task, number, test) for number, test in enumerate(stated.test, start=1)]
        covariates = dict.fromkeys(column for text in stated.adjust_for for column in columns_in(text))
        return cls(task, tests, list(covariates), stated.leave_out)

    @property
    def rules(self) -> dict[Rule, float | None]:
        """The rules for leaving people out, each with its limit if it has one."""
        stated = self.leave_out.model_dump(exclude_defaults=True)
        return {RULES[key]: None if value is True else value for key, value in stated.items()}

    @property
    def limits(self) -> Limits:
        """Where the screening draws its lines."""
        return Limits(**self.leave_out.model_dump(exclude_defaults=True, exclude={"chance"}))

    @property
    def places(self) -> dict[Column, str]:
        """Every column that the plan needs, with the place where it is first named."""
        named = [(column, f"test {test.number}") for test in self.tests for column in test.by]
        named += [(column, "`adjust_for`") for column in self.covariates]
        return {column: f"{self.file}, {next(x for each, x in named if each == column)}" for column, _ in named}

    @property
    def has_verdict(self) -> bool:
        """Whether the task's verdict is a primary test."""
        return any(not test.by for test in self.tests)

    def size(self, protocol: Protocol) -> int:
        """Return how many tests a whole study makes, if no column but `group` and `session` has over two categories."""
        levels = {"group": len(protocol.groups), "session": len(protocol.sessions_with(self.task.name))}
        verdicts = math.prod(max(size, 1) for size in levels.values())
        pairs = {name: max(math.comb(size, 2), 1) for name, size in levels.items()}
        return sum(math.prod(pairs.get(x.name, 1) for x in test.by) if test.by else verdicts for test in self.tests)

    def level_of(self, effect: Effect, protocol: Protocol) -> float | None:
        """Return the level that is sure to make a simulated effect a finding, or None if it isn't planned."""
        return LEVEL / self.size(protocol) if any(test.is_like(*effect.subject) for test in self.tests) else None

    @contextmanager
    def named_in_refusals(self, compared: Collection[str]) -> Iterator[None]:
        """Give the plan's place to a refusal that takes its column for a `--compare`, unless that is `compared`."""
        try:
            yield
        except Refusal as refusal:
            said = str(refusal)
            for column, place in self.places.items():
                is_meant = said.startswith(f"--compare {column.name}:") or f"--compare {column.name}." in said
                if is_meant and column.name not in compared:
                    raise Refusal(f"{place}: {said.replace('--compare ', '')}") from None
            raise


def model_free_terms(task: Task) -> dict[str, Term]:
    """Return every measure that some design of the task has without a model, by its name."""
    terms, family = terms_of(task), family_of(task)
    parameters = {name for model in family.models.values() for name in model.free} | family.habits.keys()
    found = {main.name: Term(main.name)} if (main := findings_type(task).measure) else {}
    for key, term in terms.measures.items():
        owner, _, name = key.rpartition(".")
        if owner in terms.tables or not (owner or name in parameters):
            found[name] = term
    return found


def _as_stated(task: Task, number: int, test: StatedTest) -> PrimaryTest:
    model = test.model if test.model is None or ".py:" in test.model.lower() else test.model.lower()
    model = None if model in findings_type(task).columns else model  # effects.tsv has such a table in `model`
    return PrimaryTest(number, test.measure.lower(), model, columns_in(test.by), " ".join(test.hypothesis.split()))


def study_plan(study: Study, task: Task | None = None, given: Sequence[Model] = ()) -> Plan | None:
    """Return the study's plan, or None if it has none for this task. Refuse a mistake, with its place.

    A test may name one of the `given` models of the user's own.
    """
    stated, file = stated_plan(study), plan_file(study)
    if stated.is_empty:
        return None
    with _at(f"{file}, `task`"):
        plan = Plan.of(stated)
        family_of(plan.task)
    if task and task.name != plan.task.name:
        return None
    tests: list[PrimaryTest] = []
    models: dict[str, Model] = {}
    for test in plan.tests:
        with _at(f"{file}, test {test.number}"):
            if test.model:
                model = _model(study, plan.task, test.model, given)
                models[model.name] = model
                test = test._replace(model=model.name, measure=_parameter(plan.task, model, test.measure))
            else:
                _check_model_free(plan.task, test.measure)
            _check_question(plan, test, tests)
        tests.append(test)
    if crossed := [text for text in stated.adjust_for if len(columns_in(text)) > 1]:
        raise Refusal(f"{file}, `adjust_for`: {crossed[0]!r} is not one column. Give each column by itself.")
    return Plan(plan.task, tests, plan.covariates, plan.leave_out, list(models.values()), file)


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        said = str(refusal).removeprefix("--model ")
        raise Refusal(f"{place}: {said[0].lower() if said.startswith('The') else said[0]}{said[1:]}") from None


def _model(study: Study, task: Task, name: str, given: Sequence[Model]) -> Model:
    """Return the model that a test names. The path of a file starts from the study folder."""
    family = family_of(task)
    if ".py:" in name.lower():
        model = named_model(family, str(study.folder / name))
        return next((each for each in given if each.name == model.name and each not in family.models.values()), model)
    own = {model.name.lower(): model for model in given}
    return own[name] if name in own and name not in family.models else family.model(name)


def _parameter(task: Task, model: Model, name: str) -> str:
    """Return the name of a model's parameter or habit, as the model spells it."""
    known = {each.lower(): each for each in (*model.free, *family_of(task).habits_of(model))}
    if name in known:
        return known[name]
    remedy = "That measure needs no model, so take `model` out." if name in model_free_terms(task) else None
    raise Refusal(f"`{model.name}` has no parameter `{name}`. {remedy or suggest(name, known.values())}")


def _check_model_free(task: Task, name: str) -> None:
    family, free = family_of(task), model_free_terms(task)
    if name in free:
        return
    owners = {each: model for model in reversed(family.models.values()) for each in (*model.free, *family.habits)}
    usual = family.model(family.default_model)
    owners |= dict.fromkeys((*usual.free, *family.habits), usual)
    if name in owners:
        raise Refusal(
            f'`{name}` is a parameter, so it needs its model. Add one, as in `model = "{owners[name].name}"`.'
        )
    raise Refusal(f"there is no measure `{name}`. {suggest(name, dict.fromkeys([*free, *owners]))}")


def _check_question(plan: Plan, test: PrimaryTest, earlier: Sequence[PrimaryTest]) -> None:
    main, names = findings_type(plan.task).measure, [each.name for each in test.by]
    if not names and (test.model or not main or test.measure != main.name):
        raise Refusal('it needs a column to be tested by. Add one, as in `by = "group"`.')
    if len(names) > 2 or "" in names or len(set(names)) < len(names):
        raise Refusal('`by` takes one column, or two for their interaction. Write it as in `by = "group:session"`.')
    if both := [each.name for each in plan.covariates if each.name in names]:
        raise Refusal(f"`{both[0]}` is in `adjust_for` too, whose columns are never tested. Take it out of one.")
    if same := [each.number for each in earlier if each.key == test.key]:
        raise Refusal(f"it is the same as test {same[0]}. Take one out.")
