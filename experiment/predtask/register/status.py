"""The study's register: slots, the status table, and the correction of an ID."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from predtask.errors import Refusal
from predtask.files.tsv import Row
from predtask.register.people import Person, find_people, find_person, people_so_far, recorded_design
from predtask.register.progress import OPEN, Progress, visit_steps
from predtask.scan.quality import findings
from predtask.study import create_data_folder
from predtask.tasks import TASKS

STATUS_COLUMNS = ("participant", "slot", "progress", "next", "pay", "flags", "excluded", "rehearsal")
DETAILS = ("age", "sex", "handedness")


def lock_path(data: Path, label: str) -> Path:
    return data / f".sub-{label.lower()}.lock"


@contextlib.contextmanager
def locked(data: Path, label: str) -> Iterator[None]:
    """Keep other processes from this person's records. The system lets go of the lock if we are killed."""
    create_data_folder(data)
    lock = FileLock(lock_path(data, label), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise Refusal(f"Another predtask is recording participant {label}. Let it finish, or end it first.") from None
    try:
        yield
    finally:
        lock.release()


def slot_holders(people: Iterable[Person]) -> dict[int, list[str]]:
    """Who has which slot. Rehearsals take none, and an exclusion frees one."""
    holders = defaultdict(list)
    for person in people:
        if not person.rehearsal and person.exclusion is None and (slot := person.slot) is not None:
            holders[slot].append(person.id)
    return dict(holders)


def next_free_slot(holders: dict[int, list[str]]) -> int:
    return next(slot for slot in itertools.count(1) if slot not in holders)


def status_row(person: Person, holders: dict[int, list[str]]) -> Row:
    row: Row = {
        "participant": person.id,
        "slot": person.slot,
        "excluded": person.exclusion,
        "rehearsal": person.rehearsal,
    }
    try:
        return row | person.details | _progress(person, holders)
    except Refusal as refusal:  # one damaged journal must not hide everyone else
        return row | {"flags": str(refusal)}


def _progress(person: Person, holders: dict[int, list[str]]) -> Row:
    progress, founding = Progress(person), person.founding_journal()
    row: Row = {}
    flags, done = [], []
    for task in TASKS:
        runs = list(progress.runs(task).values())
        if runs:
            done.append(
                f"{task} "
                + ",".join(f"{run.number}" + ("" if run.done else f" ({len(run.trials)}/{run.length})") for run in runs)
            )
        for run in runs:
            marks = [finding.flag for part in run.parts for finding in findings(part) if finding.serious]
            marks += ["resumed"] * (len(run.parts) > 1) + ["repeated"] * (run.attempt > 1)
            marks += ["desk pilot"] * (
                TASKS[task].scanned and any(part.header["kind"] == "pilot" for part in run.parts)
            )
            flags += [f"{task}-{run.number}: {', '.join(dict.fromkeys(marks))}"] if marks else []
    if founding:
        protocol = recorded_design(founding.header, founding.setup).protocol
        states = {step: progress.state(step) for step in visit_steps(protocol)}
        flags += [f"{step.name}: skipped" for step, state in states.items() if state == "skipped"]
        done += [step.name for step, state in states.items() if state == "done" and step.run is None]
        row["next"] = next((step.name for step, state in states.items() if state in OPEN), "done")
    if (quiz := person.latest("comprehension")) and (wrong := sum(each["right"] is False for each in quiz["answers"])):
        flags.append(f"comprehension: {wrong} wrong")
    sharing = holders.get(person.slot or 0, [])
    if not person.rehearsal and person.id in sharing and len(sharing) > 1:
        flags.append(f"shares its slot with {', '.join(label for label in sharing if label != person.id)}")
    payment = progress.payment()
    return row | {
        "progress": "; ".join(done) or None,
        "pay": payment and payment["total"],
        "flags": "; ".join(flags) or None,
    }


def known_person(data: Path, label: str) -> Person:
    """The real participant with this ID, or failing that the rehearsed one."""
    people = people_so_far(data, only_strict_for=label)
    for rehearsal in (False, True):
        if (person := find_person(people, label, rehearsal=rehearsal)).entries:
            return person
    raise Refusal(f"{data} holds no participant {label}. `predtask status` lists who is there.")


def rename(data: Path, old: str, new: str) -> Path:
    """Give all of a person's records another ID. A note does it; no journal's content changes."""
    if old.lower() == new.lower():
        raise Refusal("IDs that differ only in letter case are one person already. Give another new ID.")
    person = known_person(data, old)
    with locked(data, old), locked(data, new):
        target = find_person(find_people([data], only_strict_for=new), new, rehearsal=person.rehearsal)
        _check_mergeable(person, target)
        target.add_note(data, "rename", was=person.id, records=[entry.header["id"] for entry in person.entries])
        # From here on the ID is corrected; moving the files only keeps a person in one folder.
        for entry in person.entries:
            folder = target.folder(data) / ("notes" if "note" in entry.header else "")
            for path in filter(Path.exists, (entry.path, entry.path.with_suffix(".tsv"))):
                tail = path.name.split("_", 1)[-1]
                moved = folder / (f"sub-{target.id}_{tail}" if path.name.startswith("sub-") else path.name)
                if not moved.exists():
                    path.rename(moved)
        for emptied in (person.folder(data) / "notes", person.folder(data)):
            with contextlib.suppress(OSError):
                emptied.rmdir()
    return target.folder(data)


def _check_mergeable(person: Person, target: Person) -> None:
    for task in TASKS.values():
        ours, theirs = person.runs(task.name), target.runs(task.name)
        if both := sorted(ours.keys() & theirs.keys()):
            raise Refusal(
                f"{person.id} and {target.id} both have {task.name} run {both[0]}, so they are two people. "
                f"Choose a free ID."
            )
        if task.scanned and ours and theirs and person.slot != target.slot:
            raise Refusal(
                f"{person.id} and {target.id} have {task.name} runs from different slots, which can't be joined. "
                "Keep both IDs, and exclude the one that shouldn't count."
            )
