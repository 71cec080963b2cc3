"""Planning comparisons: how many people an effect needs, and the smallest difference that so many people detect."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from predtask.analysis.comparisons.effects import LEVEL, Effect
from predtask.analysis.groups import Groups
from predtask.analysis.models.cohort import PlayedSession, SimulatedCohort, study_plans
from predtask.analysis.models.simulation import is_labelled, ranges_by_cell
from predtask.analysis.planning.recovery import SLOTS, RecoveryRequest
from predtask.analysis.pooled import pool_models
from predtask.analysis.statistics import FEWEST_PEOPLE, Array
from predtask.analysis.trials.selection import Selection
from predtask.core.errors import Refusal
from predtask.core.files.sheets import parse_number

NEEDED_COLUMNS = [
    "column", "contrast", "parameter", "effect", "participants", "fewest", "most", "participants_90", "model",
    "counted", "per_group", "level",
]  # fmt: skip
DETECTABLE_COLUMNS = [
    "column", "contrast", "model", "parameter", "per_group", "in_all", "difference", "sd_between_people", "level"
]  # fmt: skip
# The size of the one simulated study. An effect's size needs more people to pin it down than a standard error does.
FEWEST_POOL, MOST_POOL, MOST_POOL_WITHOUT_EFFECT = 100, 600, 240
FEWEST_POOL_PER_GROUP = 30
FEWEST_PLANNED, MOST_PLANNED = 10, 5000  # participants in all
GROUP_SIZES = (10, 20, 30, 50, 100)
PEOPLE_SPENT = 4  # a small study pays for its fits as if it had this many people fewer
POWER = 0.8
COVARIATE = "covariate"


class PlannedTest(NamedTuple):
    """One test that `fit` would make, as it came out in the simulated study."""

    effect: Effect
    level: float  # after the correction for the number of tests
    groups: float  # how many groups' people the contrast takes

    def detectable(self, per_group: Array, power: float = POWER) -> Array:
        """Return the smallest true effect that the test finds with this power, for each size of group.

        It is (t + z) times the standard error, where t is the two-sided critical value and z the normal quantile of
        the power. More people don't shrink the model-free measure's allowance for bias.
        """
        found, freedom = self.effect.estimate, per_group * self.groups - PEOPLE_SPENT
        scale = found.people / freedom
        hidden = found.hidden_variance * (1 if self.effect.measure.is_model_free else scale)
        errors = np.sqrt(found.variance * scale + hidden)
        return np.asarray((stdtrit(freedom, 1 - self.level / 2) + ndtri(power)) * errors)


class PlannedComparisons:
    """One large simulated study with the protocol's groups and sessions, compared as `fit` would compare it.

    A `covariate` such as `nu=0.4` is a score that correlates by 0.4 with each person's true `nu`.
    """

    def __init__(self, asked: RecoveryRequest) -> None:
        self.asked, population, model = asked, asked.expected, asked.expected.model
        known = model.free | asked.family.habits_of(model)
        own = [each for each in asked.settings if is_labelled(each) or each.partition("=")[0].strip() in known]
        ranges = ranges_by_cell(asked.family, model, own, asked.protocol, only_set=bool(population.pilot))
        plans = study_plans(asked.task, asked.protocol, asked.optimized, SLOTS)
        self._cohort = SimulatedCohort(plans, model, ranges, population.pilot)
        self._changed = {name for name in known if len({cell.get(name) for cell in ranges.values()}) > 1}
        by_cell = [replace(population, ranges=each) for each in ranges.values()]
        self._varying = [name for name in known if any(each.varies(name) for each in by_cell)]
        self._related, self._r = _read_covariate(asked.covariate, self._varying) if asked.covariate else ("", 0.0)
        self.groups = len(asked.protocol.groups) or 1
        people = min(max(asked.pool, FEWEST_POOL), MOST_POOL if asked.has_effect else MOST_POOL_WITHOUT_EFFECT)
        self.people = self.groups * max(people // self.groups, FEWEST_POOL_PER_GROUP)

    @cached_property
    def _selection(self) -> Selection:
        """The simulated trials, as `fit` would read them, with the covariate's scores."""
        asked, subjects = self.asked, [each.subject for each in self._sessions]
        if self._related:
            scores = self._scores(self._related)
            subjects = [replace(each, labels={**each.labels, COVARIATE: f"{scores[each.id]:.6f}"}) for each in subjects]
        return Selection(asked.task, asked.family, subjects, orders=[asked.protocol.sessions, asked.protocol.groups])

    @property
    def stand_ins(self) -> set[str]:
        """The model's parameters that pass for the model-free measure, which `fit` never reports as findings."""
        return Groups(self._selection).findings.stand_ins(self._cohort.model, self._selection.subjects[0])

    @cached_property
    def _sessions(self) -> list[PlayedSession]:
        def person(number: int) -> list[PlayedSession]:
            # Where a difference is planted, a slot's people share their random numbers, so that it shows more exactly.
            stream = self._cohort.seat(number)[1] if self._changed else number
            return self._cohort.person(number, np.random.default_rng([self.asked.seed, stream]))

        return [played for number in range(1, self.people + 1) for played in person(number)]

    def _scores(self, parameter: str) -> Mapping[str, float]:
        """Return a score for each person that correlates with the parameter, within their group's first session."""
        people = self._truth.drop_duplicates("person").set_index("person")
        by_group = people.groupby("group")[parameter]
        spread = by_group.transform("std")
        standard = ((people[parameter] - by_group.transform("mean")) / spread.where(spread > 1e-9)).fillna(0)
        noise = np.random.default_rng([self.asked.seed, 0]).standard_normal(len(people))
        noise -= standard.to_numpy() * (standard @ noise) / max(standard @ standard, 1)  # so that r holds exactly
        return dict(self._r * standard + math.sqrt(1 - self._r**2) * noise / noise.std())

    @cached_property
    def _truth(self) -> pd.DataFrame:
        """Each simulated session's person, labels and true parameters."""
        rows = [{"person": each.subject.id, **each.subject.labels, **each.values} for each in self._sessions]
        return pd.DataFrame([{"group": "", "session": ""} | row for row in rows])

    @cached_property
    def _tests(self) -> list[PlannedTest]:
        model, selection = self._cohort.model, self._selection
        usual = [each.name for each in Groups(selection).compared]
        groups = Groups(selection, [*usual, COVARIATE] if self._related else usual)
        if not groups.compared:
            return []
        starts = {model.name: [each.values for each in self._sessions]}
        whole = pool_models(selection.family, selection.subjects, [model], starts).leading
        found = groups.compare(whole)
        levels = {family: LEVEL / len(found.families) / size for family, size in found.families.items()}

        def level(effect: Effect) -> float:
            of_plan = self.asked.plan and self.asked.plan.level_of(effect, self.asked.protocol)
            return of_plan or levels[effect.measure.is_model_free]

        return [
            PlannedTest(each, level(each), self.groups * each.estimate.people / self.people) for each in found.effects
        ]

    def needed(self) -> pd.DataFrame:
        """Return the participants in all that each effect needs. Only effects that show clearly get a row."""
        fewest = max(FEWEST_PEOPLE, math.ceil(FEWEST_PLANNED / self.groups))
        sizes, rows = np.arange(fewest, MOST_PLANNED // self.groups + 1, dtype=float), []
        for test in self._tests:
            contrast, measure, found = test.effect
            effect, error = abs(found.value), math.sqrt(found.variance)
            planted = measure.is_model_free or measure.parameter in (self._related, *self._changed)
            if planted and effect > 3 * error:
                cases = (effect, POWER), (effect + 2 * error, POWER), (effect - 2 * error, POWER), (effect, 0.9)
                enough = [sizes[test.detectable(sizes, power) <= size] for size, power in cases]
                in_all = [self.groups * each[0] if len(each) else math.nan for each in enough]
                row = contrast.column, contrast.name, measure.parameter, found.value, *in_all, measure.model
                rows.append((*row, "in all", in_all[0] / self.groups, test.level))
        return pd.DataFrame(rows, columns=NEEDED_COLUMNS)

    def detectable(self) -> pd.DataFrame:
        """Return the smallest differences that groups of several sizes detect.

        A parameter in which the simulated people don't differ is left out, since its figure would be far too small.
        """
        rows = []
        for test in self._tests:
            contrast, measure, _ = test.effect
            if contrast.column != COVARIATE and (measure.is_model_free or measure.parameter in self._varying):
                names = contrast.column, contrast.name, measure.model, measure.parameter
                sd = math.nan if measure.is_model_free else self._true_sd(measure.parameter)
                differences = test.detectable(np.array(GROUP_SIZES, dtype=float))
                for n, difference in zip(GROUP_SIZES, differences, strict=True):
                    rows.append((*names, n, n * self.groups, difference, sd, test.level))
        return pd.DataFrame(rows, columns=DETECTABLE_COLUMNS)

    def _true_sd(self, parameter: str) -> float:
        """Return the SD of a parameter's true values within a group and session."""
        return math.sqrt(self._truth.groupby(["group", "session"])[parameter].var().mean())


def _read_covariate(covariate: str, varying: Sequence[str]) -> tuple[str, float]:
    name, _, text = (piece.strip() for piece in covariate.partition("="))
    r = parse_number(text) or 0.0
    if name not in varying or not 0 < abs(r) <= 1:
        raise Refusal(
            f"--covariate {covariate}: write a parameter that varies between people ({', '.join(varying)}) and "
            f"a correlation, such as {varying[-1] if varying else 'nu'}=0.4."
        )
    return name, r
