"""Who came, who was left out at which stage, and who those analysed are. Each person counts once."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from predtask.analysis.comparisons.factors import MOST_LEVELS
from predtask.analysis.fitting import Results
from predtask.analysis.models.base import Subject
from predtask.analysis.trials.levels import DESIGN_COLUMNS
from predtask.analysis.trials.rows import grouped
from predtask.records.register.person import DETAILS

ALL, NO_GROUP = "(all)", "(no group)"  # in place of a group's label
# The stages at which people are left out, in order, with words that can follow "who".
STAGES = {
    "withdrew": "withdrew",
    "other_kind": "had only runs of another kind, such as pilots",
    "excluded": "had been excluded by the researchers",
    "caught": "answered online as no person could",
    "rejected": "had been rejected in review",
    "turned_away": "failed the online comprehension questions",
    "unfinished": "did not finish the online visit",
    "no_trials": "had no trials of this task to analyse",
    "plan": "met a rule of the analysis plan for leaving people out",
    "too_few": "answered too few trials for any model",
}
ANALYSED = "analysed"


class Trait(NamedTuple):
    """One thing that is known of people, such as their age."""

    name: str
    session: str | None  # where it differs between a person's sessions
    levels: Sequence[str]  # empty for a number
    values: Mapping[str, float | str]  # by participant, where it is known


class Sample:
    """The people of one analysis.

    Attributes
    ----------
    subjects : list of Subject
        Those who were analysed.
    group_of : dict
        Each analysed person's group, or `ALL` for everyone where the study has no groups to speak of.
    counts : Counter
        How many people ended at each stage, or were `ANALYSED`, by that and their group.
    groups : list of str
        The groups of everyone who came, in order.
    """

    def __init__(self, results: Results) -> None:
        self._results, everyone = results, results.screened.selection
        self.subjects, self.sessions = results.groups.selection.subjects, results.groups.selection.levels("session")
        absences, levels = results.selection.absences, everyone.levels("group")
        self._spelt = {each.group.lower(): each.group for each in absences if each.group}
        self._spelt |= {level.lower(): level for level in levels}
        self._is_grouped = 0 < len(self._spelt) <= MOST_LEVELS
        analysed, kept = _by_person(self.subjects), _by_person(results.selection.subjects)
        self.group_of = {label: self._group(own) for label, own in analysed.items()}
        self.counts = Counter((str(each.cause), self._named(each.group)) for each in absences)
        self.counts.update((ANALYSED, group) for group in self.group_of.values())
        for label, own in _by_person(everyone.subjects).items():
            if label not in analysed:
                self.counts["too_few" if label in kept else "plan", self._group(own)] += 1
        found = {group for _, group in self.counts}
        self.groups = [*(x for x in levels if x in found), *sorted(found - {*levels}, key=lambda x: (x == NO_GROUP, x))]

    def _named(self, group: str | None) -> str:
        return (self._spelt[group.lower()] if group else NO_GROUP) if self._is_grouped else ALL

    def _group(self, sessions: Sequence[Subject]) -> str:
        """Return a person's group. One who changed groups between sessions counts under both names together."""
        groups = {self._named(each.labels.get("group")) for each in sessions}
        return " + ".join(sorted(groups - {NO_GROUP} or groups))

    def cell_of(self, subject: Subject) -> tuple[str, str | None]:
        """Return a subject's group and session."""
        return self._named(subject.labels.get("group")), subject.labels.get("session")

    def total(self, stage: str) -> int:
        """Return how many people ended at a stage, in all groups."""
        return sum(self.counts[stage, group] for group in self.groups)

    @property
    def sessions_left_out(self) -> int:
        """How many sessions the plan's rules left out, of people who were analysed in another."""
        dropped, everyone = set(self._results.left_out_by_plan), self._results.screened.selection.subjects
        return sum(each.name in dropped and each.id in self.group_of for each in everyone)

    @property
    def excluded_runs(self) -> list[int]:
        """How many runs were excluded, for each analysed person who has any."""
        counts = (self._results.selection.excluded_runs[label.lower()] for label in self.group_of)
        return [each for each in counts if each]

    def traits(self) -> Iterator[Trait]:
        """Yield the register's details, and the columns that were compared or adjusted for.

        A table's other columns are passed over, since nothing has checked them for codes such as 99.
        """
        results, cohort = self._results, self._results.selection.cohort
        contrasts = [effect.contrast for effect in results.differences.effects]
        factors = {x.name: x for each in contrasts for x in (*each.terms, *each.others)}
        factors |= {each.name: each for each in results.groups.compared}
        details = {x.id: vars(x.details) for x in (cohort.people if cohort else ()) if x.id in self.group_of}
        for name in dict.fromkeys([*DETAILS, *factors]):
            if name in factors and name not in (*DESIGN_COLUMNS, "protocol"):
                factor = factors[name]
                known = [(self.subjects[n], float(factor.values[n])) for n in np.flatnonzero(factor.known)]
                cells = [(each, factor.levels[int(x)] if factor.levels else x) for each, x in known]
                yield from self._by_session(name, factor.levels, cells)
            elif values := {label: own[name] for label, own in details.items() if own.get(name) is not None}:
                yield Trait(name, None, sorted({x for x in values.values() if isinstance(x, str)}), values)

    def _by_session(
        self, name: str, levels: Sequence[str], cells: Sequence[tuple[Subject, float | str]]
    ) -> Iterator[Trait]:
        values = {each.id: value for each, value in cells}
        if all(values[each.id] == value for each, value in cells):
            yield Trait(name, None, levels, values)
            return
        for session in self.sessions:
            yield Trait(name, session, levels, {x.id: own for x, own in cells if x.labels.get("session") == session})


def _by_person(subjects: Sequence[Subject]) -> dict[str, list[Subject]]:
    return grouped((each.id, each) for each in subjects)
