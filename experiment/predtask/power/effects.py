"""How many people a difference between groups or sessions needs, or a slope on a covariate."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from predtask.analysis.cells import SCALING
from predtask.analysis.effects import LEVEL, Estimate, estimates
from predtask.analysis.groups import Groups
from predtask.analysis.pooled import pool_models
from predtask.analysis.simulated import runs_played
from predtask.design.optimized import OptimizedSchedules
from predtask.design.protocol import Protocol
from predtask.errors import Refusal
from predtask.models.base import Model, Subject, Values
from predtask.models.families import family_of
from predtask.models.simulation import dealt, planned_subject, ranges_by_cell, values_by_session
from predtask.power.recovery import SLOTS
from predtask.tasks.base import Task
from predtask.trials.selection import Selection

COLUMNS = ["column", "contrast", "parameter", "effect", "participants", "fewest", "most", "participants_90"]
FEWEST_POOL, MOST_POOL = 100, 600
SIZES = np.arange(10, 5001, 2)
COVARIATE = "covariate"


class PlannedEffect:
    def __init__(
        self,
        task: Task,
        protocol: Protocol,
        optimized: OptimizedSchedules,
        model: Model,
        settings: Sequence[str],
        covariate: str | None,
    ) -> None:
        """`covariate` is such as `nu=0.4`: a score that correlates by 0.4 with each person's true `nu`."""
        self._task, self._protocol, self._optimized, self.model = task, protocol, optimized, model
        self._family, self._planned = family_of(task), cache(self._plan)
        self._ranges = ranges_by_cell(self._family, model, settings, protocol)
        first = next(iter(self._ranges.values()))
        self._changed = {name for name in first if len({ranges[name] for ranges in self._ranges.values()}) > 1}
        self._related, self._r = None, 0.0
        if covariate:
            self._related, _, text = (piece.strip() for piece in covariate.partition("="))
            varying = [name for name, (low, high) in first.items() if high > low]
            try:
                self._r = float(text.replace(",", "."))
            except ValueError:
                self._r = math.nan
            if self._related not in varying or not 0 < abs(self._r) <= 1:
                raise Refusal(
                    f"--covariate {covariate}: write a parameter that varies between people ({', '.join(varying)}) and "
                    f"a correlation, such as {varying[-1] if varying else 'nu'}=0.4."
                )

    def _plan(self, slot: int, session: str | None) -> Subject | None:
        trials = [
            each
            for run in runs_played(self._task, self._optimized.design(self._protocol, slot, session))
            for each in run
        ]
        return planned_subject(self._family, self._protocol, "", trials) if trials else None

    def _person(self, number: int, seed: int) -> list[tuple[Subject, Values]]:
        # A slot's people in each group share their luck, so that the pool shows the effect more exactly.
        group, slot = dealt(self._protocol, number)
        rng, found = np.random.default_rng([seed, slot]), []
        sessions = values_by_session(self._ranges, group, rng)
        labels = {"group": group} if group else {}
        if self._related:
            session, values = next(iter(sessions.items()))
            low, high = self._ranges[group, session][self._related]
            standard = (values[self._related] - (low + high) / 2) / ((high - low) / math.sqrt(12) or 1)
            labels[COVARIATE] = f"{self._r * standard + math.sqrt(1 - self._r**2) * rng.standard_normal():.6f}"
        for session, values in sessions.items():
            if planned := self._planned((slot - 1) % SLOTS + 1, session):
                played = self._family.simulate(self.model, values, planned, rng)
                own = labels | ({"session": session} if session else {})
                found.append((replace(played, id=str(number), labels=own), values))
        return found

    def needed(self, pool: int, seed: int) -> pd.DataFrame:
        """From one large simulated study, compared as `fit` would. Only the effects that it shows clearly get a row."""
        people = min(max(pool, FEWEST_POOL), MOST_POOL)
        subjects, truths = zip(
            *(pair for number in range(1, people + 1) for pair in self._person(number, seed)), strict=True
        )
        orders = [self._protocol.sessions, self._protocol.groups]
        selection = Selection(self._task, self._family, list(subjects), orders=orders)
        usual = [each.name for each in Groups(selection).compared]
        groups = Groups(selection, usual + [COVARIATE] * bool(self._related))
        whole = pool_models(self._family, subjects, [self.model], {self.model.name: truths}).leading
        found, rows = estimates(selection, groups.compared, groups.held, groups.measures(whole)), []
        families = [measure.parameter == SCALING for _, measure, _ in found]
        for (contrast, measure, each), family in zip(found, families, strict=True):
            if measure.parameter in (SCALING, self._related, *self._changed) and abs(each.value) > 3 * math.sqrt(
                each.variance
            ):
                level, sure = LEVEL / len(set(families)) / families.count(family), 2 * math.sqrt(each.variance)
                cases = (0, 0.8), (sure, 0.8), (-sure, 0.8), (0, 0.9)
                sizes = [_people(each, abs(each.value) + more, power, level, fixed=family) for more, power in cases]
                rows.append((contrast.column, contrast.name, measure.parameter, each.value, *sizes))
        return pd.DataFrame(rows, columns=COLUMNS)


def _people(found: Estimate, effect: float, power: float, level: float, *, fixed: bool) -> float:
    """The doubt of the verdict's measure is `fixed`: more people don't shrink it."""
    scale = found.people / (SIZES - 4)  # as in the verdict, a small study pays for its fits
    errors = np.sqrt(found.variance * scale + found.doubt * (1 if fixed else scale))
    enough = SIZES[effect / errors - stdtrit(SIZES - 4, 1 - level / 2) >= ndtri(power)]
    return float(enough[0]) if len(enough) else math.nan
