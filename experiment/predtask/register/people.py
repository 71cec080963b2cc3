"""Who has done what, worked out from the journals and notes alone, so that copying folders together just works."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from predtask.design.base import Design, OptimizedSchedule
from predtask.design.protocol import Protocol
from predtask.errors import Refusal, say
from predtask.files.tsv import Row
from predtask.journal.reading import Entry, Journal, Setup, encode, new_header, open_entry
from predtask.journal.writer import write_new
from predtask.study import create_data_folder
from predtask.tasks import TASKS


def parse_id(text: str) -> str:
    label = re.sub(r"^sub-", "", text.strip(), flags=re.IGNORECASE)
    if not re.fullmatch(r"[A-Za-z0-9]{1,40}", label):
        raise Refusal(f"The participant ID {text[:60]!r} is not valid. Use 1 to 40 letters and digits, such as 007.")
    return label


def natural(text: str) -> list[Any]:
    """A sort key that puts 2 before 10."""
    pieces = re.split(r"([0-9]+)", text.lower())
    return [(len(piece.lstrip("0")), piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def recorded_design(header: Row, setup: Setup) -> Design:
    try:
        optimized = OptimizedSchedule.model_validate(setup.optimized) if setup.optimized else None
        return Design(Protocol.model_validate(setup.protocol), header["slot"], optimized)
    except ValidationError:
        raise Refusal(
            f"Participant {header['participant']}'s journal {header['id']} holds a protocol that this "
            f"predtask can't read. "
            "Use the version that recorded it, or a later one."
        ) from None


@dataclass(frozen=True)
class Run:
    """One attempt at a run: its parts in order, false starts left out."""

    task: str
    number: int
    attempt: int
    parts: list[Journal]

    @property
    def trials(self) -> list[Row]:
        return [trial for part in self.parts for trial in part.trials]

    @property
    def length(self) -> int:
        return len(self.parts[-1].setup.trials)

    @property
    def done(self) -> bool:
        return self.parts[-1].completes_run


@dataclass
class Person:
    """A participant's real records, or their rehearsals: the two never mix."""

    id: str
    rehearsal: bool
    entries: list[Entry] = field(default_factory=list)  # oldest first

    def journals(self, task: str | None = None) -> list[Entry]:
        return [entry for entry in self.entries if "task" in entry.header and task in (None, entry.header["task"])]

    def notes(self, kind: str) -> list[Row]:
        return [entry.header for entry in self.entries if entry.header.get("note") == kind]

    def latest(self, kind: str) -> Row | None:
        return next(reversed(self.notes(kind)), None)

    @property
    def exclusion(self) -> str | None:
        note = self.latest("exclusion")
        return note["reason"] if note and note["excluded"] else None

    @property
    def details(self) -> Row:
        return {key: value for note in self.notes("details") for key, value in note["details"].items()}

    def founding_journal(self) -> Journal | None:
        """The journal that fixes the slot and the protocol: the first in which something happened.

        A scanned task's goes first, in case practice on another computer was given another slot.
        """
        for entry in sorted(self.journals(), key=lambda entry: not _is_scanned(entry)):
            journal = entry.read()
            if journal and not journal.false_start:
                return journal
        return None

    @property
    def slot(self) -> int | None:
        try:
            founding = self.founding_journal()
        except Refusal:  # damaged further down, but its first line still names the slot
            return int(self.journals()[0].header["slot"])
        return founding.header["slot"] if founding else None

    def attempts(self, task: str) -> list[Run]:
        """Every attempt at every run of a task, in order of run."""
        grouped: dict[tuple[int, int], list[Journal]] = defaultdict(list)
        for entry in self.journals(task):
            journal = entry.read()
            if journal and not journal.false_start:
                grouped[entry.header["run"], entry.header["attempt"]].append(journal)
        runs = []
        for (number, attempt), parts in sorted(grouped.items()):
            parts.sort(key=lambda part: part.header["part"])
            _check_no_overlap(parts)
            runs.append(Run(task, number, attempt, parts))
        return runs

    def runs(self, task: str) -> dict[int, Run]:
        """The attempts that count: each run's latest."""
        return {run.number: run for run in self.attempts(task)}

    def folder(self, data: Path) -> Path:
        return data / f"sub-{self.id}"

    def add_note(self, data: Path, kind: str, **fields: Any) -> None:
        header = new_header(self.id, rehearsal=self.rehearsal, note=kind, **fields)
        path = self.folder(data) / "notes" / f"{kind}_{header['id']}.jsonl"
        create_data_folder(data)
        write_new(path, encode(header))
        self.entries.append(Entry(path, header))


def _is_scanned(entry: Entry) -> bool:
    return entry.header["task"] in TASKS and TASKS[entry.header["task"]].scanned


def _check_no_overlap(parts: list[Journal]) -> None:
    holder: dict[tuple[str, int], Journal] = {}
    for part in parts:
        for key in [("part", part.header["part"]), *(("trial", trial["trial"]) for trial in part.trials)]:
            if holder.setdefault(key, part) is not part:
                raise Refusal(
                    f"{holder[key].path} and {part.path} both record the same run, perhaps on two computers. "
                    "Move the one that shouldn't count out of the data folder."
                )


def journal_files(path: Path) -> list[Path]:
    # Copying from a Mac leaves hidden `._` twins of every file.
    return sorted(file for file in path.rglob("*.jsonl") if not file.name.startswith("."))


def find_people(paths: Iterable[Path], *, only_strict_for: str | None = None) -> list[Person]:
    """Everyone with records in these folders or journals.

    With `only_strict_for`, damage outside that person's folder is a warning: it must not cost their scanner hour.
    """
    files: dict[Path, None] = {}
    for path in paths:
        if not path.exists():
            raise Refusal(f"{path} doesn't exist. Give a data folder or a journal.")
        # A journal on its own still answers to its participant's exclusion and corrected ID.
        files |= dict.fromkeys(journal_files(path) if path.is_dir() else [path, *journal_files(path.parent / "notes")])
    entries: dict[str, Entry] = {}
    for file in files:
        try:
            entry = open_entry(file)
        except Refusal as refusal:
            if only_strict_for is None or f"sub-{only_strict_for}".lower() in (part.lower() for part in file.parts):
                raise
            say(f"Warning: {refusal}")
            continue
        # A file that was copied twice counts once; a copy made during the run is the shorter one.
        if entry and ((twin := entries.get(entry.header["id"])) is None or _size(entry) > _size(twin)):
            entries[entry.header["id"]] = entry
    return _grouped(sorted(entries.values(), key=lambda entry: entry.started))


def people_so_far(data: Path, *, only_strict_for: str | None = None) -> list[Person]:
    """Everyone in a study's data folder, which doesn't exist before its first run."""
    return find_people([data], only_strict_for=only_strict_for) if data.exists() else []


def _size(entry: Entry) -> int:
    return entry.path.stat().st_size


def _grouped(entries: list[Entry]) -> list[Person]:
    renames = [entry.header for entry in entries if entry.header.get("note") == "rename"]
    corrected = {record: note["participant"] for note in renames for record in note["records"]}
    people: dict[tuple[str, bool], Person] = {}
    for entry in entries:
        label = parse_id(corrected.get(entry.header["id"]) or entry.header["participant"])
        rehearsal = entry.header["rehearsal"]
        people.setdefault((label.lower(), rehearsal), Person(label, rehearsal)).entries.append(entry)
    return sorted(people.values(), key=lambda person: (person.rehearsal, natural(person.id)))


def find_person(people: list[Person], label: str, *, rehearsal: bool) -> Person:
    """The person with this ID, in any letter case; a new one if there is none."""
    known = (person for person in people if (person.id.lower(), person.rehearsal) == (label.lower(), rehearsal))
    return next(known, Person(label, rehearsal))
