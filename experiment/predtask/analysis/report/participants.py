"""The report's section with each participant's trials, and what a task must provide for it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from predtask.analysis.fitting import Results
from predtask.analysis.models.base import Subject, Values
from predtask.analysis.models.fitter import Fit
from predtask.analysis.report.blocks import Block, Card, Column, Figure, Section, Table
from predtask.analysis.report.figures import Axis, Chart, Mark, draw
from predtask.analysis.report.page import file_label
from predtask.analysis.screening.attendance import sessions_of
from predtask.analysis.screening.following import run_names
from predtask.analysis.terms import fitted_terms
from predtask.analysis.trials.selection import subject_cells
from predtask.core.errors import count
from predtask.records.scan.quality import MANY_MISSES

MANY_LAPSES = 0.1  # the share of answers above which a person is flagged; a few lapses are usual, and are modelled
MOST_RUNS = 12  # in one picture
SHORT_RUN, LONG_RUN = 60, 130  # trials, up to which three runs or two stand side by side
HEIGHT = 70  # of a chart, in points


class Drawn(NamedTuple):
    """One run's rows of portraits.tsv."""

    columns: Mapping[str, Column]
    rows: NDArray[Any]

    def column(self, name: str) -> Column:
        whole = self.columns[name]
        return whole._replace(values=whole.values[self.rows])


class Portrait(ABC):
    """How a task shows one participant. Its `report` has a subclass, as `PORTRAIT`.

    It covers everyone who was screened, and so those whom the study's plan leaves out too.
    """

    beliefs: ClassVar[Mapping[str, int]]  # the latents that are drawn: their columns in portraits.tsv, and their places
    key: ClassVar[str]  # a sentence that says what the dots are

    def __init__(self, results: Results) -> None:
        self.results, self.subjects = results, results.screened.selection.subjects
        leading = results.hierarchy.leading
        self.fits: dict[str, Fit] = {
            each.subject.name: fit
            for each in results.individual.subjects
            if (fit := each.whole.get(leading.model.name) if leading else each.best)
        }

    @abstractmethod
    def flags(self, subject: Subject, estimate: Values) -> list[str]:
        """Return a few words for each sign that many of a fitted subject's answers weren't meant.

        `estimate` has their parameters under the leading hierarchical fit, and is empty if there is none.
        """

    @abstractmethod
    def marks(self, run: Drawn) -> list[Mark]:
        """Return what one run's chart shows."""

    @abstractmethod
    def limits(self, subject: Subject) -> Sequence[float]:
        """Return the points that every chart of this subject reaches."""

    @abstractmethod
    def legend(self, *, with_beliefs: bool) -> dict[str, str]:
        """Return the names of the colours."""

    @cached_property
    def table(self) -> Table:
        """The trials that the pictures show, subject by subject in the order shown."""
        selection, parts = self.results.screened.selection, []
        for subject in self.subjects:
            order, fit = np.argsort(subject["shown"]), self.fits.get(subject.name)
            runs, blank = subject["fold"][order], np.full(len(order), np.nan)
            own = {"run": subject["run"][order], "place": 1 + np.arange(len(runs)) - np.searchsorted(runs, runs)}
            own |= {name: subject[name][order] for name in selection.family.required[:2]}
            parts.append(own | {name: fit.latents[order, at] if fit else blank for name, at in self.beliefs.items()})
        cells = pd.DataFrame(map(subject_cells, self.subjects)).loc[np.repeat(range(len(parts)), self._lengths)]
        trials = {name: np.concatenate([own[name] for own in parts]) for name in parts[0]}
        frame = cells.assign(**trials)[["participant", *trials, *selection.label_columns]]
        return Table("portraits", frame.reset_index(drop=True), shown=False)

    @cached_property
    def _lengths(self) -> list[int]:
        return [len(each["fold"]) for each in self.subjects]

    @cached_property
    def _columns(self) -> dict[str, Column]:
        return {name: self.table[name] for name in self.table.frame}

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *np.cumsum(self._lengths).tolist()]

    def figure(self, place: int, prefix: str, opening: str = "") -> Figure:
        """Return the picture of the subject at this place in `subjects`, whose caption begins with `opening`."""
        subject, fit = self.subjects[place], self.fits.get(self.subjects[place].name)
        names, lengths = run_names(subject), np.bincount(subject["fold"])
        runs = np.split(self._starts[place] + np.arange(lengths.sum()), lengths.cumsum()[:-1])
        x, y = (
            Axis("Trial in the run", limits=(1, lengths.max()), whole=True),
            Axis("Points", limits=self.limits(subject)),
        )
        charts = [
            Chart(x, y, self.marks(Drawn(self._columns, rows)), f"Run {name}")
            for name, rows in zip(names[:MOST_RUNS], runs, strict=False)
        ]
        caption = [opening, self.key]
        if fit and np.isfinite(fit.latents[:, list(self.beliefs.values())]).any():
            model = fitted_terms(self.results).model(fit.model.name)
            caption.append(f"A line is the belief of the {model} model, fitted to this person alone.")
        legend = self.legend(with_beliefs=len(caption) > 2)
        caption += [f"Only the first {MOST_RUNS} of {len(names)} runs are drawn."] * (len(names) > MOST_RUNS)
        across = 3 if lengths.max() <= SHORT_RUN else 2 if lengths.max() <= LONG_RUN else 1
        name, text = f"{prefix}_{file_label(place + 1, subject.name)}", " ".join(caption).strip()
        return draw(name, text, charts, legend=legend, across=across, height=HEIGHT, wide=True, lettered=False)


def portrait_of(results: Results) -> Portrait:
    """Return the task's portraits of these results' subjects."""
    return results.selection.task.part("report").PORTRAIT(results)


def section(results: Results) -> Section:
    """Return the section, with a card for each participant."""
    portrait = portrait_of(results)
    cards = [_card(portrait, place) for place in range(len(portrait.subjects))]
    flagged = zip(portrait.subjects, cards, strict=True)
    flags = [subject_cells(subject) | {"flag": flag} for subject, card in flagged for flag in card.flags]
    columns = ["participant", "flag", *results.screened.selection.label_columns]
    blocks: list[Block] = [
        "Each participant unfolds on screen to a picture of their trials. An amber flag marks something unusual, and "
        "leaves nobody out. Each person's own fits are in fits.tsv, with 95% profile-likelihood intervals "
        "in intervals.tsv.",
        Table("intervals", results.intervals, shown=False),
        Table("flags", pd.DataFrame(flags, columns=columns), shown=False),
        portrait.table,
    ]
    return Section("Participants", blocks, cards)


def _card(portrait: Portrait, place: int) -> Card:
    subject, results = portrait.subjects[place], portrait.results
    conduct = results.screened.conduct[subject.name]
    summary = f"{count(conduct.trials, 'trial')}, {conduct.missed} missed"
    if subject.name not in portrait.fits and subject.name not in results.left_out_by_plan:
        summary += ", too few to fit"
    return Card(subject.name, summary, list(_flags(portrait, subject)), [portrait.figure(place, "participant")])


def _flags(portrait: Portrait, subject: Subject) -> Iterator[str]:
    results, screened, name = portrait.results, portrait.results.screened, subject.name
    conduct, selection = screened.conduct[name], screened.selection
    rules = {reason.rule for reason in screened.reasons.get(name, ())}
    if rules:
        fate = "left out by the plan" if name in results.left_out_by_plan else "consider leaving out"
        yield f"{fate} ({screened.words(name)})"
    if conduct.missed > MANY_MISSES * conduct.trials and "misses" not in rules:
        yield f"many misses ({conduct.missed} of {conduct.trials})"
    if conduct.checks.attention and "failed_checks" not in rules:
        yield conduct.checks.words
    yield from selection.family.mismatches(subject, selection.subjects)
    # Beside answers that follow no reward, a count of lapses from some model's belief means nothing.
    if name in portrait.fits and "chance" not in rules:
        yield from portrait.flags(subject, results.hierarchy.estimates.get(name, {}))
    yield from filter(None, (selection.unfinished.get((subject.id, session)) for session in sessions_of(subject)))
