"""The parts of the report that belong to the prediction task."""

from typing import TypeVar, cast

import numpy as np

from predtask.analysis.models.base import Subject
from predtask.analysis.predictive import Check, binned_trials
from predtask.analysis.report import pooled
from predtask.analysis.report.blocks import Block, Highlight, Section
from predtask.analysis.report.chapter import Chapter
from predtask.analysis.statistics import Array
from predtask.analysis.terms import fitted_terms
from predtask.tasks.prediction.findings import PredictionFindings
from predtask.tasks.prediction.models.matrix import previous_answers, returns
from predtask.tasks.prediction.models.variant import column_or_blanks
from predtask.tasks.prediction.report import paper, paper_figures, updates, verdict

T = TypeVar("T")
MOST_POINTS = 24  # along one axis of the predictive checks
MOST_PLACES = 8  # in a block
UNTESTED = "None of this bears on scaling, which these data can't test."


class PredictionChapter(Chapter):
    """The verdict on scaling, how people follow a moving mean, the paper's own analyses, and each pot's trials."""

    @property
    def _found(self) -> PredictionFindings:
        return cast(PredictionFindings, self.results.groups.findings)

    @property
    def _leads_with_scaling(self) -> bool:
        """Whether scaling is a main finding. It yields to moving means where the design can't test it."""
        variant = self._found.variant
        if variant.is_steady or not variant.can_scale:
            return variant.is_steady
        return "" not in variant.cues or bool(self.results.verdict["scales"].notna().any())

    def _in_order(self, of_scaling: list[T], of_updates: list[T]) -> list[T]:
        """Return scaling first, unless the design can't test it or its cue is only assumed."""
        is_first = self._leads_with_scaling and not self._found.assumes_cue
        return of_scaling + of_updates if is_first else of_updates + of_scaling

    def findings(self) -> list[Block]:
        of_scaling = verdict.findings(self.results) if self._found.asks_about_scaling else []
        of_updates = updates.findings(self._found)
        return self._in_order(of_scaling, of_updates)

    @property
    def _on_scaling(self) -> tuple[str, str]:
        """What the best model doesn't show of scaling, in a few words and at length."""
        if not self._leads_with_scaling:
            return "", UNTESTED if self._found.variant.can_scale else ""
        best = self.results.hierarchy.best
        return verdict.on_best_model(best.model if best else None, self.results.verdict, fitted_terms(self.results))

    def qualified(self, best_model: Highlight) -> Highlight:
        return best_model._replace(headline=best_model.headline + self._on_scaling[0])

    def on_best_model(self) -> list[str]:
        return list(filter(None, self._on_scaling[1:]))

    def cautions(self) -> list[str]:
        terms = fitted_terms(self.results)
        tested, leading = f" {verdict.ONLY_TEST}" if self._leads_with_scaling else "", self.results.hierarchy.leading
        return [
            f"This model's {terms.measure(leading.model.name, name).name} is no evidence of scaling, wherever its "
            f"interval lies. It also takes up what the model misses in people who never use the SD.{tested}"
            for name in sorted(self.results.stand_ins)
            if leading
        ]

    def opening_sections(self) -> list[Section]:
        of_scaling = [verdict.section(self.results)] if self._found.asks_about_scaling else []
        of_updates = [updates.section(self._found)]
        return self._in_order(of_scaling, of_updates)

    def sections(self) -> list[Section]:
        results, fitted, variant = self.results, self.results.groups.selection.subjects, self._found.variant
        scalings = self._found.scalings if variant.can_scale else []
        performance = paper_figures.performance(paper.performance(fitted, *scalings), variant.moves)
        further = paper_figures.carry_over(results.selection.subjects)
        if variant.can_scale:
            further += paper_figures.by_sd(results.fits) + paper_figures.variance_explained(results.fits)
        return [
            pooled.checks(results, of_predictions),
            Section("How accurate were people?", performance),
            Section("How did they learn within a pot?", paper_figures.model_free(fitted) if variant.is_steady else []),
            Section("What do the other analyses of Diederen et al. show?", further),
        ]


def of_predictions(subject: Subject, answers: Array, longest: int) -> Check:
    """Return the predictive checks of the steps, errors and repeats in these `answers`, shaped (sets, trials)."""
    previous, reward = previous_answers(subject), np.roll(subject["reward"], 1)
    error, ones = reward - previous, np.ones(len(previous))
    measures = {"step / last error": ((answers - previous) * error, error**2)}
    if not np.isnan(column_or_blanks(subject, "ev")).all():
        measures["|prediction - EV|"] = np.abs(answers - subject["ev"]), ones
    else:
        measures["|prediction - last reward|"] = np.abs(answers - reward), ones
    measures["share of repeats"] = 1.0 * (answers == previous), ones
    axes = {"trial": binned_trials(subject, longest, MOST_POINTS), "SD": subject["sd"]}
    if (back := returns(subject)).any():
        rows = np.arange(len(back))
        opened = np.maximum.accumulate(np.where(back | subject.firsts, rows, 0))
        axes["place in a later block"] = np.where(back[opened], np.minimum(rows - opened + 1, MOST_PLACES), np.nan)
    return Check(measures, axes)
