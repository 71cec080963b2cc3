"""Simulate participants, fit them, and see what comes back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from predtask.analysis.jobs import run_jobs
from predtask.design.base import Design
from predtask.errors import Refusal
from predtask.files.sheets import read_sheet
from predtask.files.tsv import Row
from predtask.models.base import Family, Model, Range, Subject, Values
from predtask.models.families import family_of
from predtask.models.fitter import Fitter
from predtask.models.prediction import correlation
from predtask.models.simulation import draw_values, parameter_ranges, planned_subject
from predtask.tasks.base import Task

SLOTS = 24  # one round of the counterbalancing


@dataclass(frozen=True)
class Population:
    """Where simulated participants' parameters come from."""

    model: Model
    ranges: Mapping[str, Range]
    pilot: Sequence[Values] = ()  # whole participants, drawn with replacement; `ranges` goes over them

    def draw(self, rng: np.random.Generator) -> Values:
        return (self.pilot[int(rng.integers(len(self.pilot)))] if self.pilot else {}) | draw_values(self.ranges, rng)

    def describe(self) -> str:
        stated = [
            f"{name} {low:g}" + (f" to {high:g}" if high > low else "") for name, (low, high) in self.ranges.items()
        ]
        return ", ".join([f"{len(self.pilot)} pilot fits"] * bool(self.pilot) + stated)


def populations(family: Family, settings: Sequence[str], pilot: Path | None) -> dict[str, Population]:
    """One for each of the family's models. A setting holds for every model with that parameter."""
    named = {setting: setting.partition("=")[0].strip() for setting in settings}
    for setting, name in named.items():
        if not any(name in model.free for model in family.models.values()):
            parameter_ranges(family.model(family.default_model), [setting])  # refuses, naming the nearest
    fitted = read_pilot(pilot, family) if pilot else {}
    found = {}
    for model in family.models.values():
        ranges = parameter_ranges(model, [setting for setting, name in named.items() if name in model.free])
        if model.name in fitted:
            ranges = {name: span for name, span in ranges.items() if name in named.values()}
        found[model.name] = Population(model, ranges, fitted.get(model.name, ()))
    return found


def read_pilot(path: Path, family: Family) -> dict[str, list[Values]]:
    sheet = read_sheet(
        path / "fits.tsv" if path.is_dir() else path, ["model", "scope"], remedy="Give the fits.tsv of a fit."
    )
    fitted: dict[str, list[Values]] = {}
    for model in family.models.values():
        keys = zip(sheet.columns["model"], sheet.columns["scope"], strict=True)
        rows = [row for row, (name, scope) in enumerate(keys) if (name.lower(), scope.lower()) == (model.name, "all")]
        if not rows:
            continue
        columns = {name: sheet.numbers(name) for name in model.free if name in sheet.columns}
        for row in rows:
            for name, bounds in model.free.items():
                if name not in columns or not bounds.low <= columns[name][row] <= bounds.high:
                    raise sheet.refusal(row, f"`{name}` is missing or out of bounds. Give fits.tsv as `fit` wrote it.")
        fitted[model.name] = [{name: columns[name][row] for name in model.free} for row in rows]
    if not fitted:
        raise Refusal(f"{sheet.path} holds no fit of this task's models. Check --task, or give another file.")
    return fitted


@dataclass
class SimulatedStudy:
    """A study's schedules, and simulated participants to run through them."""

    task: Task
    designs: Sequence[Design]
    seed: int
    _planned: list[Subject] = field(init=False)

    def __post_init__(self) -> None:
        self.family = family_of(self.task)
        schedules = ([trial for run in self.task.schedule(design) for trial in run] for design in self.designs)
        self._planned = [planned_subject(self.family, self.designs[0].protocol, "", trials) for trials in schedules]

    def fits(self, population: Population, people: int, models: Sequence[Model], label: str) -> pd.DataFrame:
        """A row for each simulated person and fitted model, with the truth beside the estimates."""

        def one(person: int) -> list[Row]:
            rng = np.random.default_rng([self.seed, person, *population.model.name.encode()])
            truth = population.draw(rng)
            planned = self._planned[person % len(self._planned)]
            fitter = Fitter(self.family, self.family.simulate(population.model, truth, planned, rng))
            known = {"person": person + 1, "true_model": population.model.name} | {
                f"true_{name}": x for name, x in truth.items()
            }
            return [known | {"model": fit.model.name} | fit.criteria | fit.values for fit in map(fitter.fit, models)]

        return pd.DataFrame([row for rows in run_jobs(one, range(people), label) for row in rows])


def parameter_recovery(fits: pd.DataFrame, models: Sequence[Model]) -> pd.DataFrame:
    rows = []
    for model in models:
        own = fits[(fits["true_model"] == model.name) & (fits["model"] == model.name)]
        for name in model.free:
            true, found = own[f"true_{name}"].to_numpy(), own[name].to_numpy()
            figures = {
                "r": correlation(true, found),
                "rmse": np.sqrt(np.mean((found - true) ** 2)),
                "bias": np.mean(found - true),
            }
            rows.append({"model": model.name, "parameter": name, "n": len(own)} | figures)
    return pd.DataFrame(rows)


def confusion(fits: pd.DataFrame) -> pd.DataFrame:
    """For each true model, the share of people whom each model fits best."""
    names = list(fits["model"].unique())
    rows = []
    for criterion in ("aic", "bic"):
        for true_model, group in fits.groupby("true_model", sort=False):
            winners = group.pivot(index="person", columns="model", values=criterion)[names].idxmin(axis=1)
            rows.append(
                {"criterion": criterion, "true_model": true_model} | {name: (winners == name).mean() for name in names}
            )
    return pd.DataFrame(rows)
