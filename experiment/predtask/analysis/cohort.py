"""Whose records an analysis may use: nobody excluded, and never two kinds of run together."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from predtask.errors import Refusal, count
from predtask.journal.reading import KINDS
from predtask.register.people import Person, Run, find_people


@dataclass
class Cohort:
    people: list[Person]
    kind: str
    notes: list[str] = field(default_factory=list)

    def runs(self, task: str) -> Iterator[tuple[Person, list[Run]]]:
        """Journals are read one person at a time, so that a large study needs little memory."""
        for person in self.people:
            runs = (self.of_kind(run) for run in person.runs(task).values())
            if kept := [run for run in runs if run.parts]:
                yield person, kept

    def of_kind(self, run: Run) -> Run:
        return replace(run, parts=[part for part in run.parts if part.header["kind"] == self.kind])


def choose_kind(present: Collection[str], wanted: str | None, notes: list[str]) -> str:
    """The kind asked for, or else the most real one there is."""
    if wanted and wanted not in present:
        raise Refusal(f"There are no {wanted} runs here. Leave out --kind, or give another folder.")
    kind = wanted or next((kind for kind in KINDS if kind in present), KINDS[0])
    for other in KINDS:
        if other in present and other != kind:
            notes.append(
                f"Left out: {other} runs, which are never pooled with {kind} ones. `--kind {other}` picks them."
            )
    return kind


def find_cohort(
    paths: Sequence[Path], tasks: Collection[str], kind: str | None = None, *, with_pilots: bool = False
) -> Cohort:
    notes: list[str] = []
    people = []
    for person in find_people(paths):
        if person.exclusion is None:
            people.append(person)
        else:
            notes.append(f"Left out: participant {person.id}, who is excluded ({person.exclusion}).")
    present = _kinds(people, tasks)
    chosen = choose_kind(
        present - {"pilot"} if with_pilots and "scanned" in present and kind != "pilot" else present, kind, notes
    )
    return Cohort([person for person in people if person.rehearsal == (chosen == "rehearsal")], chosen, notes)


def _kinds(people: Iterable[Person], tasks: Collection[str]) -> set[str]:
    kinds: set[str] = set()
    for entry in (entry for person in people for task in tasks for entry in person.journals(task)):
        if entry.header["kind"] not in kinds and (journal := entry.read()) and not journal.false_start:
            kinds.add(entry.header["kind"])
    return kinds


def listed(labels: Sequence[str], most: int = 8) -> str:
    more = f" and {count(len(labels) - most, 'other')}" if len(labels) > most else ""
    return ", ".join(labels[:most]) + more
