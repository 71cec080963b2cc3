"""The family of prediction models: its data, its scopes and its simulated participants."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from predtask.analysis.models.base import (
    Columns,
    Family,
    Model,
    Parameter,
    Range,
    Subject,
    Unsuited,
    Values,
    make_subject,
)
from predtask.analysis.models.kernels import Kernel
from predtask.analysis.models.lanes import Array
from predtask.analysis.models.search import HALF_CHI_SQUARE_95
from predtask.analysis.statistics import correlation
from predtask.core.errors import Refusal
from predtask.core.files.sheets import Sheet
from predtask.tasks.prediction.models import learners, matrix, observers, reading, rewards
from predtask.tasks.prediction.models.learners import MEAN, SPREAD
from predtask.tasks.prediction.models.matrix import CENTRED_LOG_SD, OPENING, PREDICTION, SCORED
from predtask.tasks.prediction.models.observers import LEAST_NOISE
from predtask.tasks.prediction.models.variant import Variant, column_or_blanks, cued_sds
from predtask.tasks.prediction.verdict import reference

FIRST_PREDICTIONS = (0.4, 0.6)  # of a simulated participant, as shares of the scale
MOST_SD_SCOPES = 12
NOISE_RATIOS = np.geomspace(0.05, 20, 12001)
SHORTFALLS = np.log(NOISE_RATIOS) + (NOISE_RATIOS**-2 - 1) / 2  # of one trial's log-likelihood, at those ratios


class PredictionFamily(Family):
    """The models of how people predict a pot's rewards. Their constants are the scale's top and its bottom."""

    models = {model.name: model for model in learners.MODELS}  # noqa: RUF012
    built_in_columns = matrix.BLOCK
    takes_sds = True
    default_model = "adaptive_ph"
    required = ("prediction", "reward", "sd")
    optional = ("ev", "start", "control", "changepoint", "cued_sd", "twin", "mean", "hazard", "drift", "oddball", "cue")
    texts = ("twin", "mean", "cue")
    latents = learners.LATENTS
    habits = {  # noqa: RUF012
        "noise_growth": Parameter(-2, 2, (0, 0.5)),
        "lapse": Parameter(0, 1, (0, 0.02)),
        "repeat": Parameter(0, 1, (0, 0.1)),
        "forgetting": Parameter(-1, 1, (0, 0.1)),  # below 0, a belief drifts away from the middle
    }
    with_habits = observers.with_habits
    held_out_unit = "root mean square error, in points"
    takes_own_models = True
    free_names = ("kalman", "vkf")
    nan_hint = "A missed answer's `trial.prediction` is NaN, for one."

    def constants(self, stated: Values, scale: float | None) -> Array:
        return np.array([stated["scale"] if scale is None else scale, stated.get("scale_low", 0)], dtype=float)

    def read(self, sheet: Sheet, ends: Range) -> Columns:
        return reading.read_columns(sheet, ends)

    def completed(self, columns: Columns, *, ours: bool) -> Columns:
        return reading.completed(columns, ours=ours)

    def example(self) -> Subject:
        rows = np.arange(20.0)
        columns = {"prediction": 40 + rows, "reward": 60 - rows, "sd": np.full(20, 5.0)}
        return make_subject("", columns, [0] * 20, [0] * 20, np.array([100.0, 0.0]))

    def compile_others(self) -> None:
        rows = np.arange(20.0)
        reference.follow_best(reference.CANDIDATES, rows, rows, rows)
        reference.carried(np.ones((20, 2)), rows, rows == 0)

    def mismatches(self, subject: Subject, everyone: Sequence[Subject]) -> list[str]:
        return [each.text for each in rewards.mismatches(subject, everyone) if not each.mean_moves]

    def remarks(self, subjects: Sequence[Subject]) -> list[str]:
        return rewards.remarks(subjects)

    def series_within_run(self, columns: Mapping[str, Any]) -> Sequence[Any]:
        return reading.pot_keys(columns)

    def unsuited(self, subjects: Sequence[Subject]) -> list[Unsuited]:
        variant = Variant.of(subjects)

        def having(trait: str) -> list[Model]:
            return [model for model in self.models.values() if trait in model.traits]

        found = [] if variant.has_cue else [Unsuited(having("across_sds"), "no cue tells the SD")]
        if variant.can_scale:
            found.append(Unsuited(having("unscaled"), "`flexible` contains it", goes_without_saying=True))
        if variant.moves:
            return [Unsuited(having("fixed_mean"), "the rewards' mean moves"), *found]
        return [Unsuited(having("moving_mean"), "nothing shows that the mean moves", "" not in variant.means), *found]

    def usual_model(self, subjects: Sequence[Subject]) -> Model:
        variant = Variant.of(subjects)
        if variant.can_scale:
            return learners.ADAPTIVE_PH
        if "changepoint" in variant.means:
            return learners.NASSAR
        return learners.KALMAN if variant.moves else learners.PH

    def further_columns(self, subjects: Sequence[Subject]) -> tuple[str, ...]:
        has_twins = any((cued_sds(each) != each["sd"]).any() for each in subjects)
        return ("pot", "cued_sd", "twin") if has_twins else ()

    def matrix(self, subject: Subject) -> Array:
        return matrix.plain_matrix(subject)

    def habit_matrix(self, subject: Subject) -> Array:
        return matrix.habit_matrix(subject)

    def observer(self, model: Model) -> Kernel:
        return observers.at_best_noise if model.closed_form else observers.at_own_noise

    def habits_of(self, model: Model, subjects: Sequence[Subject] | None = None) -> dict[str, Parameter]:
        hidden = {
            "noise_growth": subjects and all(np.ptp(cued_sds(each)) == 0 for each in subjects),
            "forgetting": subjects and not any(matrix.returns(each).any() for each in subjects),
        }
        return {name: habit for name, habit in super().habits_of(model).items() if not hidden.get(name)}

    def scored(self, subject: Subject) -> NDArray[np.bool_]:
        """Return a mask of every prediction but each series' first."""
        return np.asarray(matrix.roles(subject) == SCORED)

    def bounds(self, model: Model, subject: Subject) -> dict[str, Parameter]:
        """Return the bounds, with those of the parameters that are in points fitted to the subject's scale."""
        bottom, top = matrix.ends(subject.constants)
        scale, bounds = float(top - bottom), model.free
        for name, (low, high, (least, most), bend) in bounds.items():
            if high == math.inf:
                bounds[name] = Parameter(low, scale, (least * scale / 100, most * scale / 100), bend)
        return bounds

    def scopes(self, model: Model, subject: Subject) -> dict[str, Subject]:
        sds = np.unique(subject["sd"]) if "by_sd" in model.traits else np.empty(0)
        by_sd = {f"sd-{sd:g}": subject.where(subject["sd"] == sd) for sd in sds if len(sds) <= MOST_SD_SCOPES}
        return {"all": subject} | by_sd

    def obstacle(self, model: Model, subject: Subject) -> str | None:
        if "across_sds" in model.traits and len(set(cued_sds(subject)[self.scored(subject)])) == 1:
            return "it needs two SDs or more"
        return super().obstacle(model, subject)

    def describe(self, model: Model, subject: Subject, latents: Array) -> Values:
        scored = self.scored(subject)
        given, modelled = subject["prediction"][scored], latents[scored, MEAN]
        values = {"r2": correlation(given, modelled) ** 2}
        if model.closed_form:
            errors = given - modelled
            values["noise"] = max(math.sqrt(errors @ errors / len(errors)), LEAST_NOISE)
            latents[~np.isnan(latents[:, MEAN]), SPREAD] = values["noise"]
        return values

    def closed_form_intervals(self, model: Model, values: Values, n: int) -> dict[str, Range]:
        """Return the interval of `noise`.

        At r times the best noise, the log-likelihood falls short of its maximum by n*(ln(r) + (r^-2 - 1)/2).
        """
        if not model.closed_form:
            return {}
        inside = NOISE_RATIOS[n * SHORTFALLS <= HALF_CHI_SQUARE_95] * values["noise"]
        return {"noise": (max(inside[0], LEAST_NOISE), inside[-1])}

    def losses(self, subject: Subject, latents: Array) -> Array:
        return np.asarray((subject["prediction"] - latents[:, MEAN])[self.scored(subject)] ** 2)

    def held_out_error(self, losses: Array) -> float:
        return math.sqrt(losses.mean())

    def expected(self, model: Model, values: Values, subject: Subject, data: Array) -> tuple[Array, Array]:
        """Return the mean and the SD, in points, of each trial's answer if it is neither a lapse nor a repeat."""
        latents = self.trace(model, values, subject, data)[1]
        growth = np.exp(_habit(model, values, "noise_growth") * data[:, CENTRED_LOG_SD])
        return latents[:, MEAN], latents[:, SPREAD] * values.get("noise", 1) * growth

    def pooled_latents(self, model: Model, values: Values, subject: Subject) -> Array:
        latents = super().pooled_latents(model, values, subject)
        latents[:, SPREAD] = self.expected(model, values, subject, self.habit_matrix(subject))[1]
        return latents

    def replicate(self, model: Model, values: Values, subject: Subject, data: Array, rng: np.random.Generator) -> Array:
        chance = _Chance.drawn(
            model, values, subject, matrix.idle_answers(subject), rng.standard_normal(len(data)), rng
        )
        fresh = chance.answers(*self.expected(model, values, subject, data))
        return np.where(chance.repeats, matrix.previous_answers(subject), fresh)

    def simulate(self, model: Model, values: Values, planned: Subject, rng: np.random.Generator) -> Subject:
        """Work out all answers at once, and again until none changes, since a model may build on earlier answers.

        Chance is drawn beforehand, and an answer depends only on those before it. So each pass settles at least one
        more, and the result is that of answering one trial at a time. Most models need two passes.
        """
        (low, high), first = matrix.ends(planned.constants), planned.firsts
        subject = Subject(planned.id, planned.columns | {"prediction": np.zeros(len(first))}, planned.constants)
        data, noise = self.matrix(subject), rng.standard_normal(len(first))
        data[first, OPENING] = low + np.round((high - low) * rng.uniform(*FIRST_PREDICTIONS, first.sum()))
        chance = _Chance.drawn(model, values, subject, column_or_blanks(planned, "start"), noise, rng)
        openings = np.where(chance.lapses, chance.left_at, data[:, OPENING])
        # A repeat takes its answer from the last row that has one of its own.
        sources = np.maximum.accumulate(np.where(chance.repeats & ~first, 0, np.arange(len(first))))
        for _ in range(len(first)):
            answers = np.where(first, openings, chance.answers(*self.expected(model, values, subject, data)))[sources]
            if np.array_equal(answers, data[:, PREDICTION], equal_nan=True):
                break
            data[:, PREDICTION] = answers
        if np.isnan(answers).any():
            raise Refusal(f"`{model.name}` fails or gives NaN at {values}. Correct its update or its bounds.")
        subject["prediction"][:] = answers
        if (at_last := column_or_blanks(planned, "starts_at_last", False) & ~first).any():
            subject.columns["start"] = np.where(at_last, np.roll(answers, 1), planned["start"])
        return subject


def _habit(model: Model, values: Values, name: str) -> float:
    """Return a habit's value, or 0 if it isn't given or if the model has a parameter of that name."""
    return 0 if name in model.parameters else values.get(name, 0)


class _Chance(NamedTuple):
    """What chance does to each of a simulated participant's answers."""

    noise: Array  # standard normal
    lapses: NDArray[np.bool_]
    repeats: NDArray[np.bool_]  # among the answers that aren't lapses
    left_at: Array  # by a lapse: the marker's start, or anywhere if that isn't known or is the last answer
    ends: Range

    @classmethod
    def drawn(
        cls, model: Model, values: Values, subject: Subject, idle: Array, noise: Array, rng: np.random.Generator
    ) -> "_Chance":
        rows, (low, high) = len(noise), matrix.ends(subject.constants)
        lapse, repeat = _habit(model, values, "lapse"), _habit(model, values, "repeat")
        if not (lapse or repeat):
            return cls(noise, np.zeros(rows, bool), np.zeros(rows, bool), noise, (low, high))
        left_at = np.where(np.isnan(idle), low + np.round((high - low) * rng.random(rows)), idle)
        lapses = rng.random(rows) < lapse
        return cls(noise, lapses, (rng.random(rows) < repeat) & ~lapses, left_at, (low, high))

    def answers(self, mean: Array, sd: Array) -> Array:
        """Return each trial's answer if it is no repeat, given its expected `mean` and `sd`."""
        return np.where(self.lapses, self.left_at, np.round(mean + sd * self.noise).clip(*self.ends))


FAMILY = PredictionFamily()
