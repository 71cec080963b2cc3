"""Differences between groups and sessions, and slopes on covariates. docs/reference/designs.md gives the method.

factors.py reads the columns to compare, cells.py gives each subject a share of each measure, contrasts.py says which
questions the design can answer, and regression.py answers them. This module puts those together, and makes the table.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from predtask.analysis.comparisons.cells import Measure
from predtask.analysis.comparisons.contrasts import Comparer, Contrast, Unanswered
from predtask.analysis.comparisons.factors import Mask, complete_cases
from predtask.analysis.comparisons.regression import Regression
from predtask.analysis.findings import ModelFreeMeasure
from predtask.analysis.statistics import Array, holm
from predtask.core.errors import count

EFFECT_COLUMNS = [
    "column", "contrast", "model", "parameter", "n", "estimate", "low", "high", "p", "p_uncorrected", "adjusted_for",
    "planned",
]  # fmt: skip
LEVEL = 0.05


class Estimate(NamedTuple):
    """A difference, slope or mean, with what its t test needs."""

    people: int
    value: float
    variance: float  # the part that the spread of the shares shows
    hidden_variance: float  # the part that it doesn't show, from `Measure.cell_variances`
    freedom: float  # the degrees of freedom

    @property
    def error(self) -> float:
        """The standard error."""
        return math.sqrt(self.variance + self.hidden_variance)

    @property
    def margin(self) -> float:
        """Half of the 95% interval's width."""
        return float(stdtrit(self.freedom, 0.975) * self.error)

    @property
    def p(self) -> float:
        """The two-sided p, uncorrected. The least error keeps rounding in a constant measure from being a finding."""
        return float(2 * stdtr(self.freedom, -abs(self.value) / max(self.error, 1e-12)))


class Effect(NamedTuple):
    """The answer to one question, for one measure."""

    contrast: Contrast
    measure: Measure
    estimate: Estimate

    @property
    def planned(self) -> bool:
        """Whether it is one of the plan's primary tests."""
        return self.contrast.planned

    @property
    def subject(self) -> tuple[frozenset[str], str | None, str]:
        """What it is about: its columns, its model if it needs one, and its measure."""
        columns, measure = frozenset(each.name for each in self.contrast.terms), self.measure
        return columns, None if measure.is_model_free else measure.model, measure.parameter


class Outcome(NamedTuple):
    """What came of one contrast of a primary test, or of the verdict in one group and session."""

    test: int  # its number in the plan
    contrast: str = ""
    n: int | None = None
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan  # uncorrected
    effect: Effect | None = None  # a verdict has none
    reason: str | None = None  # why it can't be made


def estimate(comparer: Comparer, regression: Regression, rows: Mask, measure: Measure) -> Estimate:
    """Return the result of a regression of these rows' shares."""
    coefficient, variance = regression.fit(measure.shares[rows])
    cell_weights = np.bincount(measure.cells[rows], regression.weights, len(measure.cell_variances))
    hidden = float(cell_weights**2 @ measure.cell_variances)
    return Estimate(comparer.count(rows), coefficient, variance, hidden, regression.freedom)


class Comparisons:
    """Every question of the design, asked of every measure, beside the outcomes of the study's plan.

    Attributes
    ----------
    planned : list of Outcome
        Those of the plan's primary tests, which have their own covariates, cells and models.
    exploratory : list of Effect
        All that the plan doesn't ask: by question, and then by measure. `comparer` is theirs.
    measures : list of Measure
        Each once: the exploratory tests', and then any that only the plan has.
    effects : list of Effect
        The planned ones, and then the exploratory.
    tested : list of Measure
        The measure of each of the `effects`.
    unanswered : list of (Unanswered, Measure or None)
        The measure is None where the question has no answer for any measure.
    """

    def __init__(self, comparer: Comparer, measures: Sequence[Measure], planned: Sequence[Outcome] = ()) -> None:
        self.comparer, self.planned = comparer, planned
        self.effects = [each.effect for each in planned if each.effect]
        self.exploratory: list[Effect] = []
        taken = {each.subject for each in self.effects}
        self.unanswered: list[tuple[Unanswered, Measure | None]] = []
        of_design, complete = comparer.contrasts(np.ones(len(comparer.people), bool)), complete_cases(comparer.factors)
        # A measure that some complete cases lack needs regressions of its own.
        lacking = (complete & ~each.measured for each in measures)
        of_measures = [comparer.contrasts(~rows) if rows.any() else of_design for rows in lacking]
        for question, *by_measure in zip(of_design, *of_measures, strict=True):
            if isinstance(question, Unanswered):
                self.unanswered.append((question, None))
                continue
            for contrast, measure in zip(by_measure, measures, strict=True):
                if isinstance(contrast, Unanswered):
                    self.unanswered.append((contrast, measure))
                else:
                    result = estimate(comparer, contrast.regression, contrast.rows, measure)
                    if (effect := Effect(contrast, measure, result)).subject not in taken:
                        self.exploratory.append(effect)
        self.effects += self.exploratory
        self.tested = [each.measure for each in self.effects]
        by_name = {each[:2]: each for each in measures}
        self.measures = list((by_name | {each[:2]: each for each in self.tested if each[:2] not in by_name}).values())

    @property
    def model_free(self) -> list[ModelFreeMeasure]:
        """The model-free measures that were tested."""
        return list(dict.fromkeys(each.free for each in self.tested if each.free))

    @property
    def families(self) -> Counter[bool]:
        """How many exploratory tests each family has, by `is_model_free`.

        The tests of the model-free measures are one family, and all others a second. Each family gets Holm's
        correction, and the two share the level equally.
        """
        return Counter(each.measure.is_model_free for each in self.exploratory)

    @property
    def planned_ps(self) -> Array:
        """The p of each `planned` outcome, corrected among these alone. One that can't be made still counts."""
        ps = np.array([each.p for each in self.planned], dtype=float)
        return np.where(np.isnan(ps), np.nan, holm(np.nan_to_num(ps, nan=1)))

    @property
    def correction(self) -> str:
        """A sentence on how the p values were corrected. It is empty if nothing was tested."""
        families, planned = self.families, len(self.planned)
        how = f"for {count(families.total(), 'test')}"
        if len(families) > 1:
            how = (
                f"within two families, and doubled since there are two: {count(families[True], 'test')} of measures "
                f"that need no model, and {families[False]} of the model's parameters"
            )
        if not planned:
            single = "There is one test, so its p value needs no correction." if families else ""
            return f"The p values are corrected by Holm's method {how}." if families.total() > 1 else single
        first = f"The {planned} planned tests are corrected among themselves by Holm's method"
        if planned == 1:
            first = "The one planned test needs no correction"
        if families.total() <= 1:
            return f"{first}{', and the one exploratory test is uncorrected' if families else ''}."
        return f"{first}; the exploratory ones are corrected apart, by Holm's method {how}."

    @property
    def table(self) -> pd.DataFrame:
        """The rows of effects.tsv."""
        corrected = np.array([each.estimate.p for each in self.exploratory])
        for family in self.families:
            rows = [each.measure.is_model_free == family for each in self.exploratory]
            corrected[rows] = np.minimum(len(self.families) * holm(corrected[rows]), 1)
        of_planned = [p for each, p in zip(self.planned, self.planned_ps, strict=True) if each.effect]
        lines = []
        for (contrast, measure, found), p in zip(self.effects, [*of_planned, *corrected], strict=True):
            names = contrast.column, contrast.name, measure.model, measure.parameter
            figures = found.people, found.value, found.value - found.margin, found.value + found.margin, p, found.p
            lines.append((*names, *figures, ", ".join(contrast.adjusted_for) or None, int(contrast.planned)))
        return pd.DataFrame(lines, columns=EFFECT_COLUMNS)
