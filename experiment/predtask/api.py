"""predtask from Python: DataFrames in, DataFrames out. docs/python.md has examples.

Bad input raises `Refusal`, whose message says where, what and what to do.
"""

import csv
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from predtask.analysis.dataset import Dataset, add_sheets
from predtask.analysis.fitting import Results, fit_dataset
from predtask.design.optimized import load_optimized
from predtask.design.protocol import load_protocol
from predtask.errors import Refusal
from predtask.files.sheets import sheet_from_rows
from predtask.models.base import Model
from predtask.models.families import family_of
from predtask.models.learners import learner
from predtask.models.simulation import draw_values, parameter_ranges, planned_subject
from predtask.register.people import find_people
from predtask.register.tables import trial_columns, trial_rows
from predtask.study import Study
from predtask.tasks import task_named

__all__ = ["Refusal", "Results", "fit", "learner", "read_trials", "schedule", "simulate"]


def schedule(slot: int, *, task: str = "prediction", study: str | PathLike[str] = ".") -> pd.DataFrame:
    """The planned trials of a new participant in this slot."""
    conditions = Study(Path(study)).conditions
    design = load_optimized(conditions).design(load_protocol(conditions), slot)
    return pd.DataFrame([vars(trial) for run in task_named(task).schedule(design) for trial in run])


def read_trials(*paths: str | PathLike[str], task: str = "prediction") -> pd.DataFrame:
    """The recorded trials in data folders or journals, as `predtask table` prints them."""
    people = find_people(map(Path, paths or ["data"]))
    rows = [row for person in people for row in trial_rows(person, person.runs(task_named(task).name).values())]
    return pd.DataFrame(rows, columns=trial_columns(task_named(task)))


def simulate(
    model: str | Model,
    participants: int,
    *,
    parameters: Mapping[str, float | tuple[float, float]] | None = None,
    seed: int = 1,
    task: str = "prediction",
    study: str | PathLike[str] = ".",
) -> pd.DataFrame:
    """Simulated trials on the study's schedules, with each true parameter in a column `true_NAME`.

    A parameter is a value or a range to draw from. Those not given come from the model's typical ranges.
    """
    family, conditions = family_of(task_named(task)), Study(Path(study)).conditions
    protocol, optimized = load_protocol(conditions), load_optimized(conditions)
    player = family.model(model) if isinstance(model, str) else model
    settings = [f"{name}={':'.join(map(str, np.atleast_1d(value)))}" for name, value in (parameters or {}).items()]
    ranges = parameter_ranges(player, settings)
    frames = []
    for slot in range(1, participants + 1):
        rng = np.random.default_rng([seed, slot])
        values = draw_values(ranges, rng)
        trials = [trial for run in task_named(task).schedule(optimized.design(protocol, slot)) for trial in run]
        played = family.simulate(player, values, planned_subject(family, protocol, "", trials), rng)
        played = played.where(np.argsort(played["shown"]))
        columns = {
            name: played[name]
            for name in ("run", "trial", "pot", *family.required, *family.optional)
            if name in played.columns
        }
        truth = {f"true_{name}": value for name, value in values.items()}
        frames.append(pd.DataFrame({"participant": f"{slot:02}", **columns, "rehearsal": 1, **truth}))
    return pd.concat(frames, ignore_index=True)


def fit(
    trials: pd.DataFrame,
    models: Sequence[str | Model] = (),
    *,
    task: str = "prediction",
    scale: float | None = None,
    intervals: bool = False,
) -> Results:
    """Fit these models, or all of the task's. The result has the DataFrames `fits`, `latents`, `comparison` and
    `intervals`.
    """
    family = family_of(task_named(task))
    chosen = [family.model(model) if isinstance(model, str) else model for model in models]
    if len({model.name for model in chosen}) < len(set(chosen)):
        raise Refusal("Two of these models have the same name. Rename one.")
    # Through text, so that a DataFrame meets every check that a file does.
    rows = enumerate(csv.reader(trials.to_csv(index=False).splitlines(keepends=True)))
    dataset = Dataset(task_named(task), family)
    add_sheets(dataset, [sheet_from_rows(Path("trials"), [rows], family.required)], scale)
    return fit_dataset(dataset, chosen, intervals=intervals)
