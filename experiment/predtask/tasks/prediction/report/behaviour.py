"""How well people predicted, and how far they followed the rewards."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from predtask.analysis.behaviour import Behaviour, Score, mean_of
from predtask.analysis.comparisons.factors import MOST_LEVELS
from predtask.analysis.models.base import Subject
from predtask.analysis.terms import Term
from predtask.tasks.prediction.findings import PredictionFindings
from predtask.tasks.prediction.models.variant import column_or_blanks
from predtask.tasks.prediction.terms import TERMS
from predtask.tasks.prediction.updates import SETTINGS, PotCondition, after_gaps

FROM_MEAN = Term("error", "points", "the mean distance of a prediction from the true mean")
FROM_REWARD = Term("error", "points", "the mean distance of a prediction from the reward that followed it")
UNCORRECTED = "It also follows the noise in the answers."
NOISY_RATES = (
    "Where the mean is steady, noise in the answers raises this learning rate, and most at a small SD. So it can fall "
    "with the SD in people who don't scale."
)


class PredictionBehaviour(Behaviour):
    """The prediction task's scores."""

    findings: PredictionFindings

    def described(self) -> Iterator[Score]:
        yield from super().described()
        yield self._error()
        rates, term = self.findings.by_condition, TERMS.measure("learning", "learning_rate")
        yield Score("learning_rate", term, rates.mean(), caution=NOISY_RATES if self.findings.variant.is_steady else "")
        for setting in (name for name in SETTINGS if 1 < len(rates.levels(name)) <= MOST_LEVELS):
            for level in rates.levels(setting):
                values = rates.mean((rates.conditions[setting] == level).to_numpy())
                yield Score("learning_rate", term, values, f"{'SD' if setting == 'sd' else setting} {level:g}")

    def personal(self) -> Iterator[Score]:
        yield from super().personal()
        yield self._error()
        if not self.findings.variant.is_steady:
            for (table, name), values in self.findings.personal.items():
                column = name if table == "learning" else f"{table}_{name}"
                yield Score(column, TERMS.measure(table, name), values.to_numpy(), caution=UNCORRECTED)

    def estimated(self) -> Iterator[Score]:
        if not self.findings.variant.can_scale:
            return
        own: dict[str, tuple[float, float]] = {}
        for found in (each for each in self.findings.scalings if not each.obstacle):
            own |= zip(found.ids, zip(found.own, found.information**-0.5, strict=True), strict=True)
        values, errors = np.array([own.get(each.name, (np.nan, np.nan)) for each in self.subjects]).T
        yield Score(
            "scaling", TERMS.measure("verdict", "scaling"), values, errors=errors, source=("verdict", "scaling")
        )

    def omitted(self) -> list[str]:
        if not self.findings.variant.is_steady:
            return ["`updating_corrected_people.tsv` has the measures of updating, corrected for noise in the answers."]
        return ["The learning rate without a model is left out, since about a steady mean it mostly shows noise."]

    def kinds_of_series(self, subject: Subject) -> Sequence[Hashable]:
        return [PotCondition.of(subject, rows) for rows in subject.slices]

    def part(self, subject: Subject, rows: Sequence[slice]) -> Subject:
        """Count the trials within each pot, or those of a pot that is left out would pass for gaps in the others."""
        trials = np.cumsum(1 + after_gaps(subject))
        renumbered = replace(subject, columns=subject.columns | {"trial": trials, "fold": subject["series"]})
        return super().part(renumbered, rows)

    def _error(self) -> Score:
        has_means = all(not np.isnan(column_or_blanks(each, "ev")).any() for each in self.subjects)
        errors = [mean_of(np.abs(each["prediction"] - each["ev" if has_means else "reward"])) for each in self.subjects]
        return Score("error", FROM_MEAN if has_means else FROM_REWARD, np.array(errors))


BEHAVIOUR = PredictionBehaviour
