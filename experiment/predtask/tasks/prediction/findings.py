"""The prediction task's model-free findings: the verdict on scaling, and how people update their predictions."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from predtask.analysis.findings import ModelFreeMeasure
from predtask.analysis.models.base import Subject
from predtask.analysis.trials.selection import subject_cells
from predtask.analysis.wording import series
from predtask.core.errors import listed
from predtask.tasks.prediction.models.variant import Variant, column_or_blanks, cued_sds
from predtask.tasks.prediction.rates import ConditionRates
from predtask.tasks.prediction.updates import SETTINGS, TERMS, UPDATES_PER_SLOPE, PotCondition, pot_rates, update_terms
from predtask.tasks.prediction.verdict.findings import ScalingFindings

OF_UPDATES: dict[str, Any] = {
    "learning": ("participant", "pot", "sd", "n", "learning_rate"),
    "updates": ("participant", "n", "error", "changepoint", "uncertainty"),
}
CALLED = {"learning": "the noise-corrected learning rates", "updates": "the updates' noise-corrected coefficients"}
MOST_NAMED = 40
CUE_ASSUMED = (
    "The table doesn't say whether there was a cue, so this takes each pot's `sd` to have been shown as one. If it "
    "wasn't, add `--cue none`."
)


class PredictionFindings(ScalingFindings):
    """All that the trials show without a fitted model."""

    columns = {**ScalingFindings.columns, **OF_UPDATES}  # noqa: RUF012
    corrects_noise: ClassVar = False

    @cached_property
    def variant(self) -> Variant:
        return Variant.of(self.selection.subjects)

    @property
    def asks_about_scaling(self) -> bool:
        """Whether the report and the notes speak of scaling. Where the design can't test it, moving means take over."""
        return self.variant.can_scale or self.variant.is_steady

    @property
    def assumes_cue(self) -> bool:
        """Whether what is said of scaling rests on a cue that the trials don't state, by `cue` or by `cued_sd`."""
        subjects = self.selection.subjects
        is_stated = "" not in self.variant.cues or any((cued_sds(each) != each["sd"]).any() for each in subjects)
        return self.variant.can_scale and not is_stated

    @cached_property
    def rates(self) -> pd.DataFrame:
        """The rows of learning.tsv with each pot's settings, indexed by the subject's place."""
        subjects = self.selection.subjects
        rows = [
            (n, subject_cells(each) | rate._asdict() | rate.condition._asdict())
            for n, each in enumerate(subjects)
            for rate in pot_rates(each, corrected=self.corrects_noise)
        ]
        columns = self._labelled(["pot", *PotCondition._fields, "n", "learning_rate"])
        table = pd.DataFrame([row for _, row in rows], [n for n, _ in rows], columns)
        return table.astype(dict.fromkeys(SETTINGS, float))

    @cached_property
    def by_condition(self) -> ConditionRates:
        subjects, unfinished = self.selection.subjects, {label for label, _ in self.selection.unfinished}
        finished = [self.selection.cohort is not None and each.id not in unfinished for each in subjects]
        return ConditionRates(self.rates, [int(each.firsts.sum()) for each in subjects], finished)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """The rows of updates.tsv, indexed by the subject's place. Only a design with oddballs has their column."""
        rows = {}
        for place, subject in enumerate(self.selection.subjects):
            if (column_or_blanks(subject, "hazard") > 0).any():
                n, terms = update_terms(subject, corrected=self.corrects_noise)
                rows[place] = subject_cells(subject) | {"n": n} | terms
        names = [name for name in TERMS if name != "oddball" or "oddball" in self.variant.means]
        return pd.DataFrame(list(rows.values()), list(rows), self._labelled(["n", *names]))

    def _labelled(self, names: Sequence[str]) -> list[str]:
        return ["participant", *names, *self.selection.label_columns]

    def table(self, name: str) -> pd.DataFrame:
        if name not in OF_UPDATES:
            return super().table(name)
        table = self.rates[self._labelled(OF_UPDATES[name][1:])] if name == "learning" else self.coefficients
        return table.reset_index(drop=True)

    @cached_property
    def personal(self) -> pd.DataFrame:
        """Each subject's value of each measure of updating, by their place. A column is a table and a name.

        `learning_rate` is the mean over the conditions. `rate_by_sd` is the rate at the study's largest SD less that
        at its smallest, and likewise for the pots' other settings. Whoever lost a condition that a measure rests on
        has no value of it, and nor has someone with too few updates for the coefficients.
        """
        rates = self.by_condition
        found = {("learning", "learning_rate"): rates.mean()}
        found |= {("learning", f"rate_by_{name}"): rates.change(name) for name in SETTINGS if rates.levels(name)[1:]}
        whole = np.flatnonzero(~rates.lost[:, rates.conditions["hazard"] > 0].any(axis=1))
        terms = self.coefficients[self.coefficients.index.isin(whole) & ~self._are_few]
        found |= {("updates", name): terms[name] for name in TERMS if name in terms}
        return pd.DataFrame(found, range(len(self.selection.subjects))).dropna(axis=1, how="all")

    @property
    def _are_few(self) -> "pd.Series[bool]":
        """Whether each row of `coefficients` rests on too few updates to count."""
        return self.coefficients["n"] < UPDATES_PER_SLOPE * self.coefficients.filter(TERMS).notna().sum(axis=1)

    @cached_property
    def corrected(self) -> pd.DataFrame:
        """`personal`, corrected for noise in the answers. Otherwise a noisier group would seem to learn differently."""
        return _CorrectedFindings(self.selection).personal.reindex(columns=self.personal.columns)

    @property
    def measures(self) -> Sequence[ModelFreeMeasure]:
        """Scaling, where the design can show it; and the measures of updating, unless the means are steady.

        Errors about a steady mean are small, so there the measures of updating mostly show the noise in the answers.
        """
        names = () if self.variant.is_steady else self.personal.columns
        of_updates = [ModelFreeMeasure(name, table, 0.0, "", (), CALLED[table]) for table, name in names]
        return [*(super().measures if self.variant.can_scale else ()), *of_updates]

    def shares_of(self, measure: ModelFreeMeasure, members: Sequence[int]) -> Mapping[str, float]:
        if measure.table not in OF_UPDATES:
            return super().shares_of(measure, members)
        values = self.corrected[measure.table, measure.name]
        return {self.selection.subjects[place].name: values[place] for place in members}

    def planned_design(self) -> Iterator[str]:
        def stated(name: str, mean: str | None = None) -> list[float]:
            own = (each[name][each["mean"] == mean] if mean else each[name] for each in self.selection.subjects)
            return [x for x in np.unique(np.concatenate(list(own))).tolist() if x > 0]

        sds = stated("sd")
        yield f"Rewards will come from distributions with {'SDs' if sds[1:] else 'an SD'} of {series(sds)} points."
        for sentence, values in (
            (
                "Where a mean jumps, it will do so with a probability of {} on each trial.",
                stated("hazard", "changepoint"),
            ),
            ("Where there are oddballs, a reward will be one with a probability of {}.", stated("hazard", "oddball")),
            ("Where a mean drifts, its steps will have an SD of {} points.", stated("drift")),
        ):
            if values:
                yield sentence.format(series(values).replace(" and ", " or "))

    def notes(self, everyone: Sequence[Subject]) -> list[str]:
        notes = super().notes(everyone) if self.asks_about_scaling else []
        if not self.variant.is_steady:
            notes += self._on_conditions()
        if self.coefficients.empty:
            if self.variant.means & {"changepoint", "oddball"}:
                notes.append("updates.tsv needs the chance of a change point on each trial. Give it with --hazard.")
            elif self.variant.moves and "" in self.variant.means:
                notes.append(
                    "The table doesn't say how the mean moves. If it jumps, give the chance of that on each trial "
                    "with --hazard, for updates.tsv. If it walks, give the SD of its steps in a column `drift`."
                )
        elif lacking := [self.selection.subjects[n].name for n in self.coefficients.query("error.isna()").index]:
            notes.append(f"updates.tsv has no values for {listed(lacking)}, whose updates are too few or too alike.")
        if few := [self.selection.subjects[n].name for n in self.coefficients.index[self._are_few]]:
            notes.append(
                f"The coefficients of {listed(few)} in updates.tsv count in no mean or comparison, since that takes "
                f"{UPDATES_PER_SLOPE} updates for each coefficient."
            )
        return notes

    def _on_conditions(self) -> Iterator[str]:
        rates = self.by_condition
        if places := np.flatnonzero(rates.lost.any(axis=1)).tolist():
            example = rates.conditions[rates.lost[places[0]]].iloc[0]
            stated = ", ".join(f"`{name}` {example[name]:g}" for name in SETTINGS if example[name] > 0)
            names = [self.selection.subjects[place].name for place in places]
            yield (
                f"There is no learning rate in one of the design's conditions for {listed(names, MOST_NAMED)} "
                f"({names[0]} has none at {stated}). They are left out of each mean and comparison without a model "
                "that needs it."
            )
        if not self.personal.empty and self.corrected.isna().all(axis=None):
            yield (
                f"No measure of updating can be corrected for noise in the answers, which takes {UPDATES_PER_SLOPE} "
                "updates in each condition. So none is compared between people."
            )
        if len(set(rates.parts)) > 1:
            yield (
                "Some people have no condition in common with others. So a difference between them in a measure "
                "without a model may come from their pots' settings."
            )

    def summary(self) -> list[str]:
        lines = super().summary() if self.asks_about_scaling else []
        if lines and self.assumes_cue:
            lines.append(CUE_ASSUMED)
        if not self.variant.is_steady and not self.personal.empty:
            means = ", ".join(f"`{name}` {mean:z.2f}" for (_, name), mean in self.by_person.mean().items())
            lines.append(f"Means without a model: {means}.")
        return lines

    @property
    def by_person(self) -> pd.DataFrame:
        """`personal`, with each person's sessions averaged."""
        return self.personal.groupby(pd.Series([each.id for each in self.selection.subjects])).mean()


class _CorrectedFindings(PredictionFindings):
    """The same findings with the corrected form of each measure of updating, as updates.py defines it."""

    corrects_noise = True


FINDINGS = PredictionFindings
