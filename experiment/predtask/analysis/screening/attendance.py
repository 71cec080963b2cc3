"""What each subject left undone: runs that are missing, and checks that were failed."""

from collections.abc import Iterator
from statistics import median, median_high
from typing import NamedTuple

import numpy as np

from predtask.analysis.models.base import Subject
from predtask.analysis.trials.rows import grouped
from predtask.analysis.trials.selection import Selection
from predtask.core.errors import count
from predtask.core.questionnaires.items import FAILED, VERSION
from predtask.records.journal.headers import Comprehension
from predtask.records.register.person import Person
from predtask.records.register.sittings import sittings_of


class Runs(NamedTuple):
    """How many runs a subject has, and should have. One counts if half as many trials were answered as a run has."""

    done: int
    due: int

    @property
    def missing(self) -> int:
        return max(self.due - self.done, 0)


class FailedChecks(NamedTuple):
    """A subject's wrong answers to questions that have a right one."""

    comprehension: int = 0  # at the last try
    attention: int = 0

    @property
    def words(self) -> str:
        kinds = {"comprehension question": self.comprehension, "attention item": self.attention}
        return "failed " + " and ".join(count(number, kind) for kind, number in kinds.items() if number)


def runs_of(selection: Selection) -> dict[str, Runs]:
    """Return each subject's runs, by name. As many are due as the protocol plans, or as half of their peers have."""
    found, answer = dict[str, Runs](), selection.family.required[0]
    peers = grouped(((each.labels.get("session"), each.labels.get("protocol")), each) for each in selection.subjects)
    for alike in peers.values():
        enough = median(length for each in alike for length in np.bincount(each["fold"]).tolist()) / 2
        done = [int((np.bincount(each["fold"], ~np.isnan(each[answer])) >= enough).sum()) for each in alike]
        usual = median_high(done)
        found |= {x.name: Runs(own, max(usual, _planned(selection, x))) for x, own in zip(alike, done, strict=True)}
    return found


def _planned(selection: Selection, subject: Subject) -> int:
    """Return how many runs were planned for a subject whose journals show that some are undone, and else 0."""
    sessions = sessions_of(subject)
    if not any((subject.id, session) in selection.unfinished for session in sessions):
        return 0
    task = selection.task.name
    return min(sum(len(protocol.rounds(task, session)) for session in sessions) for protocol in selection.protocols)


def sessions_of(subject: Subject) -> list[str | None]:
    """Return the sessions that the subject's trials are from. None stands for a study without sessions."""
    return list(dict.fromkeys(subject["session"].tolist())) if "session" in subject.columns else [None]


def failed_checks(selection: Selection) -> dict[str, FailedChecks]:
    """Return the checks that each subject failed in their own sessions, by name."""
    if not selection.cohort:
        return {each.name: FailedChecks(attention=sum(_exported_failures(each))) for each in selection.subjects}
    people = {person.id: person for person in selection.cohort.people}
    return {each.name: _noted_failures(people[each.id], sessions_of(each)) for each in selection.subjects}


def _noted_failures(person: Person, sessions: list[str | None]) -> FailedChecks:
    last_tries = {note.session: note for note in person.sittings(Comprehension) if note.session in sessions}
    notes = (sitting.note for sitting in sittings_of(person) if sitting.note.session in sessions)
    return FailedChecks(
        sum(answer.right is False for note in last_tries.values() for answer in note.answers),
        sum(note.questionnaire.failures(note.choices) for note in notes),
    )


def _exported_failures(subject: Subject) -> Iterator[int]:
    """Yield the failed attention items of each questionnaire whose scores came with a BIDS export."""
    for name, cell in subject.labels.items():
        if name.endswith(f"_{FAILED}") and name.removesuffix(FAILED) + VERSION in subject.labels and cell.isdecimal():
            yield int(cell)
