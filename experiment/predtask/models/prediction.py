"""The family of prediction models: its data, its scopes and its simulated participants."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from predtask.design.protocol import TaskConstants
from predtask.errors import Refusal
from predtask.files.sheets import Sheet
from predtask.models import learners, rewards
from predtask.models.base import Columns, Family, Model, Parameter, Range, Subject, Values
from predtask.models.learners import LEAST_NOISE, MEAN, PREDICTION, SPREAD
from predtask.models.search import HALF_CHI_SQUARE_95, Array

FIRST_PREDICTIONS = (0.4, 0.6)  # of a simulated participant, as shares of the scale
MOST_SD_SCOPES = 12


class PredictionFamily(Family):
    models = {model.name: model for model in learners.MODELS}  # noqa: RUF012
    default_model = "adaptive_ph"
    required = ("prediction", "reward", "sd")
    optional = ("ev", "start")
    latents = learners.LATENTS
    held_out_unit = "root mean square error, in points"

    def constants(self, stated: TaskConstants, scale: float | None) -> Array:
        return np.array([scale or stated.scale], dtype=float)

    def read(self, sheet: Sheet, scale: float) -> Columns:
        remedy = "Correct it, or give the top of the scale with --scale."
        columns = {name: sheet.numbers(name, 0, scale, remedy=remedy) for name in ("prediction", "reward")}
        remedy = "The models take its logarithm, so it must be above 1; rescale the data if need be."
        columns["sd"] = sheet.numbers("sd", 1 + 1e-5, scale, required=True, remedy=remedy)
        if "ev" in sheet.columns:
            columns["ev"] = sheet.numbers("ev")
        with contextlib.suppress(KeyError, Refusal):  # elsewhere `start` may well be a time of day
            columns["start"] = sheet.numbers("start", 0, scale)
        arrays = {name: np.array(column) for name, column in columns.items()}
        if "pot" in sheet.columns:
            if "" in sheet.columns["pot"]:
                raise sheet.refusal(sheet.columns["pot"].index(""), "`pot` is empty. Name the row's pot.")
            arrays["pot"] = np.array([name.lower() for name in sheet.columns["pot"]], dtype=object)
        return arrays

    def mismatches(self, subject: Subject) -> list[str]:
        return [each.text for each in rewards.mismatches(subject) if not each.mean_moves]

    def remarks(self, subjects: Sequence[Subject]) -> list[str]:
        return rewards.remarks(subjects)

    def series_within_run(self, columns: Mapping[str, Any]) -> Sequence[Any]:
        if "pot" in columns:
            return list(columns["pot"])
        evs = np.nan_to_num(columns["ev"], nan=-1) if "ev" in columns else np.zeros(len(columns["sd"]))
        return list(zip(columns["sd"], evs, strict=True))

    def matrix(self, subject: Subject) -> Array:
        return np.column_stack([subject.firsts, subject["prediction"], subject["reward"], np.log(subject["sd"])])

    def scored(self, subject: Subject) -> NDArray[np.bool_]:
        """Every prediction but each series' first."""
        scored = ~np.isnan(subject["prediction"])
        rows = np.flatnonzero(scored)
        scored[rows[np.diff(subject["series"][rows], prepend=-1) != 0]] = False
        return scored

    def bounds(self, model: Model, subject: Subject) -> dict[str, Parameter]:
        scale = float(subject.constants[0])
        return {name: p._replace(high=scale) if p.high == math.inf else p for name, p in model.free.items()}

    def scopes(self, model: Model, subject: Subject) -> dict[str, Subject]:
        sds = np.unique(subject["sd"]) if "by_sd" in model.traits else np.empty(0)
        by_sd = {f"sd-{sd:g}": subject.where(subject["sd"] == sd) for sd in sds if len(sds) <= MOST_SD_SCOPES}
        return {"all": subject} | by_sd

    def obstacle(self, model: Model, subject: Subject) -> str | None:
        if "across_sds" in model.traits and len(set(subject["sd"][self.scored(subject)])) == 1:
            return "it needs two SDs or more"
        return super().obstacle(model, subject)

    def describe(self, model: Model, subject: Subject, latents: Array) -> Values:
        scored = self.scored(subject)
        given, modelled = subject["prediction"][scored], latents[scored, MEAN]
        values = {"r2": correlation(given, modelled) ** 2}
        if model.closed_form:
            values["noise"] = max(math.sqrt(np.mean((given - modelled) ** 2)), LEAST_NOISE)
            latents[~np.isnan(latents[:, MEAN]), SPREAD] = values["noise"]
        return values

    def closed_form_intervals(self, model: Model, values: Values, n: int) -> dict[str, Range]:
        if not model.closed_form:
            return {}
        ratios = np.geomspace(0.05, 20, 12001)
        inside = ratios[n * (np.log(ratios) + (ratios**-2 - 1) / 2) <= HALF_CHI_SQUARE_95] * values["noise"]
        return {"noise": (max(inside[0], LEAST_NOISE), inside[-1])}

    def losses(self, subject: Subject, latents: Array) -> Array:
        return np.asarray((subject["prediction"] - latents[:, MEAN])[self.scored(subject)] ** 2)

    def held_out_error(self, losses: Array) -> float:
        return math.sqrt(losses.mean())

    def simulate(self, model: Model, values: Values, planned: Subject, rng: np.random.Generator) -> Subject:
        """Answers are filled in one position at a time, since a model may build on the one before."""
        scale, positions = planned.constants[0], planned.positions
        subject = Subject(
            planned.id, planned.columns | {"prediction": np.full(len(positions), np.nan)}, planned.constants
        )
        data, jitter = self.matrix(subject), rng.standard_normal(len(positions))
        data[positions == 0, PREDICTION] = np.round(scale * rng.uniform(*FIRST_PREDICTIONS, subject.firsts.sum()))
        for position in range(1, positions.max() + 1):
            rows = positions == position
            latents = self.trace(model, values, subject, data)[1][rows]
            spread = values["noise"] if model.closed_form else latents[:, SPREAD]
            data[rows, PREDICTION] = np.clip(np.round(latents[:, MEAN] + spread * jitter[rows]), 0, scale)
        subject["prediction"][:] = data[:, PREDICTION]
        return subject


def correlation(xs: Array, ys: Array) -> float:
    """Pearson's r, or NaN where either side is constant."""
    if len(xs) < 2 or min(np.ptp(xs), np.ptp(ys)) < 1e-9:
        return math.nan
    xs, ys = xs - xs.mean(), ys - ys.mean()
    return float((xs * ys).sum() / math.sqrt((xs * xs).sum() * (ys * ys).sum()))
