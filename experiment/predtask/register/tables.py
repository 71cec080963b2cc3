"""The trial and pulse tables."""

from collections.abc import Iterable, Iterator

from predtask.files.tsv import Row
from predtask.register.people import Person, Run
from predtask.scan.account import scan_of
from predtask.tasks.base import Task

IDENTITY = ("participant", "task", "run", "part")
ANSWER_COLUMNS = ("participant", "step", "sitting", "id", "question", "choice", "answer", "right", "rehearsal")
PULSE_COLUMNS = (*IDENTITY, "volume", "time", "status")


def live_columns(task: Task) -> tuple[str, ...]:
    """The columns that are known as soon as a trial is finished."""
    more = ("kind", "slot", "attempt", "carried")
    return (*IDENTITY, "trial", *task.table_columns, "rehearsal", *task.more_columns, *more)


def trial_columns(task: Task) -> tuple[str, ...]:
    return (*live_columns(task), "unscanned", "excluded")


def trial_rows(person: Person, runs: Iterable[Run]) -> Iterator[Row]:
    for run in runs:
        for part in run.parts:
            shared = part.header | {"participant": person.id, "excluded": person.exclusion is not None}
            scanned_until = scan_of(part).scanned_until
            for trial in part.trials:
                yield shared | trial | {"unscanned": trial["outcome_onset"] > scanned_until}


def pulse_rows(person: Person, runs: Iterable[Run]) -> Iterator[Row]:
    for run in runs:
        for part in run.parts:
            for volume, time, status in scan_of(part).account.pulses:
                rounded = None if time is None else round(time, 5)
                yield part.header | {"participant": person.id, "volume": volume, "time": rounded, "status": status}


def answer_rows(person: Person) -> Iterator[Row]:
    for step in ("comprehension", "debriefing"):
        for sitting, note in enumerate(person.notes(step), start=1):
            for answer in note["answers"]:
                yield {
                    "participant": person.id,
                    "step": step,
                    "sitting": sitting,
                    "rehearsal": person.rehearsal,
                } | answer
