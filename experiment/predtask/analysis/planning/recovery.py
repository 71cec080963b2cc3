"""Simulate participants, fit them, and see what comes back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from predtask.analysis.findings import findings_type
from predtask.analysis.individual import fit_cells, parameter_column
from predtask.analysis.jobs import run_jobs
from predtask.analysis.models.base import Family, Model, Range, Subject, Values
from predtask.analysis.models.cohort import Plans, PlayedSession, SessionPlan, SimulatedCohort
from predtask.analysis.models.families import family_of, named_models, suited_models, taken_names
from predtask.analysis.models.fitter import Fitter
from predtask.analysis.models.simulation import is_labelled, parameter_ranges
from predtask.analysis.pooled import Pooled, pool_models
from predtask.analysis.preregistered.plan import study_plan
from predtask.analysis.statistics import Array, correlation
from predtask.analysis.trials.selection import Selection
from predtask.analysis.wording import span
from predtask.core.design.base import Design
from predtask.core.design.loading import load_protocol
from predtask.core.design.optimized import load_optimized
from predtask.core.design.protocol import known_label
from predtask.core.errors import Refusal, listed
from predtask.core.files.sheets import Sheet, read_sheet
from predtask.core.files.tsv import Row
from predtask.core.study import Study
from predtask.core.task import Task

SLOTS = 24  # one round of the counterbalancing
STUDY_SIZE = 27  # as in the paper


@dataclass(frozen=True)
class Population:
    """Where simulated participants' parameters come from."""

    model: Model
    ranges: Mapping[str, Range]
    pilot: Sequence[Values] = ()  # whole participants, drawn with replacement; `ranges` goes over them

    def varies(self, name: str) -> bool:
        """Return whether these people differ in a parameter."""
        if name in self.ranges:
            return self.ranges[name][0] < self.ranges[name][1]
        return len({person.get(name) for person in self.pilot}) > 1

    def describe(self) -> str:
        """Return the ranges in words."""
        stated = [f"{name} {span(ends)}" for name, ends in self.ranges.items()]
        return ", ".join([f"{len(self.pilot)} pilot fits", *stated] if self.pilot else stated)

    def cohort(self, plans: Plans, sessions: Sequence[str | None] = (None,)) -> SimulatedCohort:
        """Return one group of such people, who play these plans in each of the sessions."""
        return SimulatedCohort(plans, self.model, {(None, each): self.ranges for each in sessions}, self.pilot)


def populations(
    family: Family, models: Sequence[Model], settings: Sequence[str], pilot: Path | None
) -> dict[str, Population]:
    """Return a population for each of the family's models and any further `models`, by name.

    A setting, such as `nu=0:1`, holds for every model with that parameter.
    """
    every = list((family.models | {model.name: model for model in models}).values())
    known = {model: model.free | family.habits_of(model) for model in every}
    named = {setting: setting.partition("=")[0].strip() for setting in settings}
    for setting, name in named.items():
        if not any(name in free for free in known.values()):
            # This refuses the setting, and suggests the nearest name.
            parameter_ranges(family.model(family.default_model), [setting], family.habits)
    fitted = read_pilot(pilot, every) if pilot else {}
    found = {}
    for model in every:
        own = [setting for setting, name in named.items() if name in known[model]]
        ranges = parameter_ranges(model, own, family.habits_of(model))
        if model.name in fitted:
            ranges = {name: ends for name, ends in ranges.items() if name in named.values()}
        found[model.name] = Population(model, ranges, fitted.get(model.name, ()))
    return found


def read_pilot(path: Path, models: Sequence[Model]) -> dict[str, list[Values]]:
    """Return each person's fitted parameters from a pilot's fits.tsv, by model."""
    file = path / "fits.tsv" if path.is_dir() else path
    sheet = read_sheet(file, ["model", "scope"], remedy="Give the fits.tsv of a fit.")
    pairs = zip(sheet.columns["model"], sheet.columns["scope"], strict=True)
    keys, fitted = [(name.lower(), scope.lower()) for name, scope in pairs], {}
    for model in models:
        if rows := [row for row, key in enumerate(keys) if key == (model.name.lower(), "all")]:
            fitted[model.name] = _pilot_values(sheet, model, rows)
    if not fitted:
        raise Refusal(f"{sheet.path} holds no fit of this task's models. Check --task, or give another file.")
    return fitted


def _pilot_values(sheet: Sheet, model: Model, rows: Sequence[int]) -> list[Values]:
    titles = {name: parameter_column(name).lower() for name in model.free}
    columns = {name: sheet.numbers(title) for name, title in titles.items() if title in sheet.columns}
    for row, (name, bounds) in product(rows, model.free.items()):
        if name not in columns or not bounds.low <= columns[name][row] <= bounds.high:
            raise sheet.refusal(row, f"`{name}` is missing or out of bounds. Give fits.tsv as `fit` wrote it.")
    return [{name: columns[name][row] for name in model.free} for row in rows]


@dataclass
class SimulatedStudy:
    """A study's schedules, and simulated participants to run through them."""

    task: Task
    designs: Sequence[Design]
    seed: int

    def __post_init__(self) -> None:
        self.family, self.protocol = family_of(self.task), self.designs[0].protocol
        self._plans = [SessionPlan(self.task, design) for design in self.designs]

    def plan(self, slot: int) -> SessionPlan:
        """Return the plan of a slot. Slots from 1 up take the study's designs in turn."""
        return self._plans[(slot - 1) % len(self._plans)]

    def session(self, population: Population, number: int, rng: np.random.Generator) -> PlayedSession:
        """Return what one person plays, counting from 0."""
        return population.cohort(lambda slot, *_: self.plan(slot)).person(number + 1, rng)[0]

    def person(self, population: Population, number: int) -> tuple[Subject, Values]:
        """Return the trials and the true parameters of one person, counting from 0."""
        rng = np.random.default_rng([self.seed, number, *population.model.name.encode()])
        played = self.session(population, number, rng)
        return played.subject, played.values

    def fits(self, population: Population, people: int, models: Sequence[Model], label: str) -> pd.DataFrame:
        """Return a row for each simulated person and fitted model, with the truth beside the estimates."""

        def fit_person(number: int) -> list[Row]:
            subject, truth = self.person(population, number)
            known = {"person": number + 1, "true_model": population.model.name}
            known |= {f"true_{name}": x for name, x in truth.items()}
            return [known | fit_cells(fit) for fit in map(Fitter(self.family, subject).fit, models)]

        return pd.DataFrame([row for rows in run_jobs(fit_person, range(people), label) for row in rows])

    def pooled(self, population: Population, people: int, models: Sequence[Model], fits: pd.DataFrame) -> Pooled:
        """Return the hierarchical fits to the population's first so many people, starting from their own `fits`."""
        own = fits[(fits["true_model"] == population.model.name) & (fits["person"] <= people)]
        starts = {}
        for model in models:
            rows = own[own["model"] == model.name].to_dict("records")
            starts[model.name] = [{name: row[parameter_column(name)] for name in model.free} for row in rows]
        subjects = [self.person(population, number)[0] for number in range(people)]
        return pool_models(self.family, subjects, models, starts, only_contenders=len(models) > 1)


@dataclass
class RecoveryRequest:
    """What `recover` is asked to simulate. Each field is one of its options, and making one refuses a bad option.

    Attributes
    ----------
    first, later : SimulatedStudy
        The session that is asked for, or else the first with the task; and another with as many runs, or None.
    everyone, chosen : dict of Population
        By name: of all the models, and of those that `--model` names.
    models : list of Model
        Those that `--model` names, by default those that suit the design.
    notes : list of str
        Which models are left out, and why.
    expected : Population
        The people for whom the study is planned.
    measure : ModelFreeMeasure or None
        The task's main model-free measure, if the design has it.
    plan : Plan or None
        The study's planned analysis of this task, whose primary tests have a level of their own.
    """

    task: Task
    study: Study
    participants: int  # of each model
    names: Sequence[str]  # of the models
    settings: Sequence[str]
    pilot: Path | None
    covariate: str | None
    pool: int  # people of each kind, for the power
    session: str | None
    seed: int

    def __post_init__(self) -> None:
        self.family, self.protocol = family_of(self.task), load_protocol(self.study)
        self.optimized = load_optimized(self.study.conditions)
        self.first, self.later = self._sessions()
        planned = [self.first.plan(slot).unanswered for slot in range(1, SLOTS + 1)]
        findings = findings_type(self.task)(Selection(self.task, self.family, planned))
        self.measure = findings.main_measure
        self.models, self.notes = (named_models(self.family, self.names), []) if self.names else self._suited(planned)
        self.family = self.family.without(taken_names(self.family, self.models))
        for_all = [each for each in self.settings if not is_labelled(each)]
        self.everyone = populations(self.family, self.models, for_all, self.pilot)
        self.chosen = {model.name: self.everyone[model.name] for model in self.models}
        is_named = self.names and self.names[0].lower() != "all"
        self.expected = self.everyone[(self.models[0] if is_named else self.family.usual_model(planned)).name]
        self.has_labelled_settings = len(for_all) < len(self.settings)
        self.has_effect = bool(self.covariate) or self.has_labelled_settings
        self.plan = study_plan(self.study, self.task, self.models)

    def _suited(self, planned: Sequence[Subject]) -> tuple[list[Model], list[str]]:
        """Return the models that `fit` would fit to such a study, and notes on the others."""
        models, notes = suited_models(self.family, planned)
        people = populations(self.family, [], [], None)[self.family.usual_model(planned).name]
        played = [self.first.person(people, number)[0] for number in range(SLOTS)]
        obstacles = {model: [self.family.obstacle(model, each) for each in played] for model in models}
        notes += [f"`{model.name}` is left out: {found[0]}." for model, found in obstacles.items() if all(found)]
        if not (models := [model for model in models if not all(obstacles[model])]):
            raise Refusal(f"No model can be fitted to so few trials. Give the {self.task.name} task more.")
        for setting in self.settings:
            name = setting.partition("=")[0].strip()
            owners = [model for model in self.family.models.values() if name in model.free]
            if owners and not set(owners) & set(models):
                problem = f"no model that suits this design has `{name}`"
                raise Refusal(f"--set {setting}: {problem}. Name one, as in `--model {owners[0].name}`.")
        return models, notes

    def _sessions(self) -> tuple[SimulatedStudy, SimulatedStudy | None]:
        protocol, task = self.protocol, self.task.name
        sessions = protocol.sessions_with(task)
        session = known_label("session", self.session, protocol.sessions) if self.session else sessions[0]
        if session not in sessions:
            choices = listed([str(each) for each in sessions])
            raise Refusal(f"--session {session}: its steps have no {task} run. Choose {choices}.")

        def on_all_slots(label: str | None) -> SimulatedStudy:
            designs = [self.optimized.design(protocol, slot, label) for slot in range(1, SLOTS + 1)]
            return SimulatedStudy(self.task, designs, self.seed)

        runs = len(protocol.rounds(task, session))
        alike = [each for each in sessions if each != session and len(protocol.rounds(task, each)) == runs]
        return on_all_slots(session), on_all_slots(alike[0]) if alike else None


def pooled_recovery(asked: RecoveryRequest, fits: pd.DataFrame) -> pd.DataFrame:
    """Return how well each population's own model recovers its parameters and habits, when fitted hierarchically."""

    def recover(population: Population) -> list[tuple[object, ...]]:
        model, truths, rows = population.model, own_fits(fits, population.model.name), list[tuple[object, ...]]()
        for fit in asked.first.pooled(population, asked.participants, [model], fits).converged:
            for name, estimate, low, high in zip(fit.names, *(each.T for each in fit.people), strict=True):
                if name in model.free or name in population.ranges:
                    true = truths[f"true_{name}"].to_numpy()
                    rows.append((model.name, name, *_accuracy(true, estimate), np.mean((low <= true) & (true <= high))))
        return rows

    found = [row for rows in run_jobs(recover, list(asked.chosen.values()), "Pooling each kind") for row in rows]
    return pd.DataFrame(found, columns=["model", "parameter", "pooled_r", "pooled_rmse", "coverage"])


def named_by_evidence(asked: RecoveryRequest, people: int, fits: pd.DataFrame) -> pd.DataFrame:
    """Return which model the report would name, in one study of each kind of people."""
    rows = []
    for population in asked.chosen.values():
        pooled = asked.first.pooled(population, people, asked.models, fits)
        rival = next(fit for fit in pooled.ranked if fit.model is not population.model)
        lead = pooled.fits[population.model.name].evidence - rival.evidence
        rows.append((population.model.name, pooled.best.model.name if pooled.best else "none", rival.model.name, lead))
    return pd.DataFrame(rows, columns=["true_model", "named", "nearest_rival", "lead"])


def parameter_recovery(fits: pd.DataFrame, models: Sequence[Model]) -> pd.DataFrame:
    """Return how closely each person's own fit finds each parameter of their true model."""
    rows = []
    for model in models:
        own = own_fits(fits, model.name)
        for name in model.free:
            true, found = own[f"true_{name}"].to_numpy(), own[parameter_column(name)].to_numpy()
            rows.append((model.name, name, len(own), *_accuracy(true, found), np.mean(found - true)))
    return pd.DataFrame(rows, columns=["model", "parameter", "n", "r", "rmse", "bias"])


def own_fits(fits: pd.DataFrame, model: str) -> pd.DataFrame:
    """Return the fits of a model to the people who truly follow it."""
    return fits[(fits["true_model"] == model) & (fits["model"] == model)]


def _accuracy(true: Array, found: Array) -> tuple[float, float]:
    """Return the correlation of estimates with the truth, and their root mean squared error."""
    return correlation(true, found), np.sqrt(np.mean((found - true) ** 2))


def confusion(fits: pd.DataFrame) -> pd.DataFrame:
    """Return for each true model the share of its people whom each model fits best, by AIC and by BIC."""
    names, rows = list(fits["model"].unique()), []
    for criterion in ("aic", "bic"):
        for true_model, group in fits.groupby("true_model", sort=False):
            winners = group.pivot(index="person", columns="model", values=criterion)[names].idxmin(axis=1)
            rows.append((criterion, true_model, *((winners == name).mean() for name in names)))
    return pd.DataFrame(rows, columns=["criterion", "true_model", *names])
