"""Notes that name whom the comparisons leave out, and which comparisons can't be made."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from predtask.analysis.comparisons.contrasts import Hypothesis
from predtask.analysis.comparisons.effects import Comparisons
from predtask.analysis.comparisons.factors import Mask, complete_cases
from predtask.analysis.models.base import Subject
from predtask.analysis.wording import named


def omissions(found: Comparisons, subjects: Sequence[Subject]) -> list[str]:
    """Return a sentence or two for each thing that is left out."""
    notes = [*_unanswered(found), *_incomplete(found, subjects), *_partial(found, subjects)]
    if not found.planned:
        return notes
    return [*_of_planned(found, subjects), *(f"Among the exploratory tests: {note}" for note in notes)]


def _of_planned(found: Comparisons, subjects: Sequence[Subject]) -> Iterator[str]:
    """Yield a note on each planned test that can't use everyone."""
    used: dict[int, Mask] = {}
    for outcome in found.planned:
        if outcome.effect:
            used[outcome.test] = outcome.effect.contrast.rows | used.get(outcome.test, False)
    for number, rows in used.items():
        if not rows.all():
            yield f"Planned test {number} is made without {_names(subjects, ~rows)}, for want of a value that it needs."


def _unanswered(found: Comparisons) -> Iterator[str]:
    by_reason = defaultdict(list)
    for question, measure in found.unanswered:
        which = "" if measure is None else f" in `{measure.parameter}`"
        by_reason[which, question.reason].append(question)
    for (which, reason), questions in by_reason.items():
        for title in _titles(found, questions):
            yield f"{title} can't be compared{which}: {reason}"


def _incomplete(found: Comparisons, subjects: Sequence[Subject]) -> Iterator[str]:
    columns = list(dict.fromkeys(each.contrast.column for each in found.exploratory if len(each.contrast.terms) == 1))
    for factor in found.comparer.factors:
        if columns and not factor.known.all():
            yield (
                f"{named(columns)} {'is' if len(columns) == 1 else 'are'} compared without "
                f"{_names(subjects, ~factor.known)}, whose `{factor.name}` is missing."
            )


def _partial(found: Comparisons, subjects: Sequence[Subject]) -> Iterator[str]:
    """Yield notes on complete cases who lack one side of a difference, or a model-free measure."""
    by_names = defaultdict(list)
    for contrast in dict.fromkeys(each.contrast for each in found.exploratory):
        if contrast.unpaired.any():
            by_names[_names(subjects, contrast.unpaired)].append(contrast)
    for names, questions in by_names.items():
        for title in _titles(found, questions):
            yield f"{title} is compared without {names}, since it is taken within people, and they have only one side."
    by_lack = defaultdict(list)
    for measure in (each.measure for each in found.exploratory):
        if measure.free and (unmeasured := complete_cases(found.comparer.factors) & ~measure.measured).any():
            lack = "whose trials give no value to compare" if measure.free.called else f"who are in no {measure.model}"
            by_lack[f"{_names(subjects, unmeasured)}, {lack}"].append(measure.parameter)
    for lack, measures in by_lack.items():
        yield f"{named(measures)} {'are' if len(set(measures)) > 1 else 'is'} compared without {lack}."


def _titles(found: Comparisons, questions: Sequence[Hypothesis]) -> list[str]:
    """Return a title for each column of these questions. It lists them, unless they are all that the column has."""
    asked = [*(each.contrast for each in found.exploratory), *(question for question, _ in found.unanswered)]
    titles = []
    for column, terms in {each.column: each.terms for each in questions}.items():
        names = list(dict.fromkeys(each.name for each in questions if each.column == column))
        title = f"`{column}`" if len(terms) == 1 else f"The interaction `{column}`"
        every = set(names) == {each.name for each in asked if each.column == column}
        titles.append(title if every else f"{title} ({'; '.join(names)})")
    return titles


def _names(subjects: Sequence[Subject], rows: Mask) -> str:
    """Return everyone's name: the participant where all of their sessions are meant, and otherwise the session."""
    chosen = [subjects[place] for place in np.flatnonzero(rows).tolist()]
    sessions, meant = Counter(each.id for each in subjects), Counter(each.id for each in chosen)
    return ", ".join(dict.fromkeys(each.id if meant[each.id] == sessions[each.id] else each.name for each in chosen))
