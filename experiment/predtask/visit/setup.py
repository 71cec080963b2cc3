"""All that can be checked before a window opens: who, on which rig, with which schedule, and which run."""

import contextlib
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from predtask.design.base import MAX_SLOT, Design
from predtask.design.optimized import fingerprint, load_optimized
from predtask.design.protocol import load_protocol
from predtask.errors import Refusal, count, say
from predtask.files.text import MB
from predtask.files.tsv import Row
from predtask.journal.reading import Setup, new_header
from predtask.journal.writer import bring_home
from predtask.register.people import Person, find_person, people_so_far, recorded_design
from predtask.register.progress import OPEN, Progress, Step
from predtask.register.status import lock_path, locked, next_free_slot, slot_holders
from predtask.rig.settings import load_rig
from predtask.runs.parts import plan_part
from predtask.scenes.appearance import Appearance, load_appearance
from predtask.study import Study
from predtask.tasks import TASKS
from predtask.tasks.base import Task

LEAST_FREE_SPACE = 20 * MB  # a whole visit needs about 1 MB


@dataclass(frozen=True)
class Request:
    study: Study
    participant: str
    slot: int | None = None
    share_slot: bool = False
    rig: str | None = None
    data: Path | None = None
    yes: bool = False
    simulate: str | None = None
    speed: float | None = None
    trials: int | None = None
    theme: str | None = None
    language: str | None = None
    protocol: str | None = None  # `recorded` or `current`, where the two differ


@dataclass(frozen=True)
class Part:
    task: Task
    header: Row
    setup: Setup

    @property
    def title(self) -> str:
        part = f", part {self.header['part']}" if self.header["part"] > 1 else ""
        return f"{self.task.name} run {self.header['run']}{part}"


def design_for(study: Study, person: Person, slot: int | None, which_protocol: str | None) -> Design:
    """A new participant's plan comes from the study; once they have started, it comes from their first journal."""
    founding = person.founding_journal()
    if founding is None:
        return load_optimized(study.conditions).design(load_protocol(study.conditions), slot or _slot_in(person.id))
    recorded = recorded_design(founding.header, founding.setup)
    if slot not in (None, recorded.slot):
        raise Refusal(f"Participant {person.id}'s first run fixed their slot at {recorded.slot}. Leave out --slot.")
    if which_protocol == "recorded":
        return recorded
    current = load_protocol(study.conditions)
    if (changed := current.differences(recorded.protocol)) and which_protocol is None:
        raise Refusal(
            f"The conditions have changed since participant {person.id}'s first run ({', '.join(changed[:4])}). "
            "Add `--protocol recorded` to go on as they began, or `--protocol current` to switch."
        )
    return Design(
        current, recorded.slot, recorded.optimized if fingerprint(current) == fingerprint(recorded.protocol) else None
    )


def _slot_in(label: str) -> int:
    digits = re.search(r"[0-9]+$", label)
    if not digits or not 0 < int(digits[0]) <= MAX_SLOT:
        raise Refusal(
            f"The ID {label} doesn't end in a slot number. Give --slot; `predtask status` names the next free one."
        )
    return int(digits[0])


def nearest_folder(path: Path) -> Path:
    return next(folder for folder in (path.absolute(), *path.absolute().parents) if folder.exists())


def check_space(data: Path) -> int:
    free = shutil.disk_usage(nearest_folder(data)).free
    if free < LEAST_FREE_SPACE:
        raise Refusal(f"The disk that holds {data} has only {free // MB} MB free. Free some space on it.")
    return free


class VisitSetup(contextlib.ExitStack):
    """One participant on one rig. Making one changes nothing on disk."""

    def __init__(self, request: Request) -> None:
        super().__init__()
        study = request.study
        rehearsing = any(option is not None for option in (request.simulate, request.speed, request.trials))
        self.request, self.speed = request, request.speed or 1.0
        self.rig_name = request.rig or study.site.rig or ("emulated" if rehearsing else None)
        self.rig = load_rig(study, self.rig_name or "desk")
        self.rehearsal = rehearsing or self.rig.scanner.source == "emulated"
        self.data = request.data or study.data(rehearsal=self.rehearsal)
        self._locked = False
        if lock_path(self.data, request.participant).exists():
            self._lock()
        self._everyone = self._read_people()
        self.person = find_person(self._everyone, request.participant, rehearsal=self.rehearsal)
        if reason := self.person.exclusion:
            raise Refusal(
                f"Participant {self.person.id} is excluded ({reason}). "
                f"`predtask exclude {self.person.id} --undo` lifts that."
            )
        self.design = design_for(study, self.person, request.slot, request.protocol)
        self._check_slot_is_free()
        self.appearance = self._choose_appearance()

    def _read_people(self) -> list[Person]:
        return people_so_far(self.data, only_strict_for=self.request.participant)

    def _lock(self) -> None:
        if not self._locked:
            self.enter_context(locked(self.data, self.request.participant))
            self._locked = True

    def _check_slot_is_free(self) -> None:
        if self.rehearsal or self.request.share_slot or self.person.slot is not None:
            return
        holders = slot_holders(self._everyone)
        if taken_by := holders.get(self.design.slot):
            raise Refusal(
                f"Slot {self.design.slot} belongs to participant {taken_by[0]}. Use the next free one with "
                f"`--slot {next_free_slot(holders)}`, or add --share-slot if you mean it."
            )

    def _choose_appearance(self) -> Appearance:
        """A person keeps the theme and language that they were last given."""
        request, site = self.request, self.request.study.site
        last = next((entry.header for entry in reversed(self.person.journals())), {})
        self.appearance_names = {
            "theme": request.theme or last.get("theme") or site.theme,
            "language": request.language or last.get("language") or site.language,
        }
        return load_appearance(
            request.study, self.design.protocol, self.appearance_names["theme"], self.appearance_names["language"]
        )

    def claim(self) -> None:
        """Take the participant's records for this process alone, and make sure that they can be written."""
        check_space(self.data)
        self._lock()
        known = {entry.header["id"] for entry in self.person.entries}
        self.refresh()
        if known != {entry.header["id"] for entry in self.person.entries}:
            raise Refusal(f"Another predtask has just recorded participant {self.person.id}. Run this command again.")
        for entry in self.person.journals():
            bring_home(entry)

    def refresh(self) -> None:
        self.person = find_person(self._read_people(), self.person.id, rehearsal=self.rehearsal)

    def note(self, kind: str, **fields: object) -> None:
        self.person.add_note(self.data, kind, **fields)

    def show_history(self) -> bool:
        """List the earlier runs, and say whether there were any."""
        runs = [run for task in TASKS for run in self.person.attempts(task)]
        if runs:
            say(f"Participant {self.person.id} (slot {self.design.slot}) is already known:")
        for run in sorted(runs, key=lambda run: run.parts[0].header["started"]):
            when = run.parts[0].header["started"][:16].replace("T", " ")
            say(f"  {when}  {run.task} run {run.number}, {len(run.trials)} of {count(run.length, 'trial')}")
        return bool(runs)

    def part(self, task: Task, number: int | None, *, resume: bool | None) -> Part:
        """What to record next. With `resume` None, an interrupted run is carried on and any other is begun."""
        if task.scanned and self.rig_name is None:
            raise Refusal(
                f"A real {task.name} run needs a rig. Give `--rig scanner`, or `--rig desk` for a pilot, "
                "or name a default as `rig` in conditions/study.toml."
            )
        schedule, progress, who = task.schedule(self.design), Progress(self.person), f"participant {self.person.id}"
        states = {run: progress.state(Step(task.name, run)) for run in range(1, len(schedule) + 1)}
        wanted = [("interrupted",), OPEN] if resume else [OPEN]
        number = number or next((run for kinds in wanted for run, state in states.items() if state in kinds), None)
        if number is None:
            raise Refusal(f"Every {task.name} run of {who} is already recorded, and none is overwritten. Check the ID.")
        if number not in states:
            raise Refusal(
                f"The {task.name} task has {count(len(states), 'run')}, so there is no run {number}. Correct --run."
            )
        step = Step(task.name, number)
        earlier = progress.current(step)
        if earlier and earlier.done:
            raise Refusal(
                f"Run {number} of {task.name} is already recorded for {who}, and is never overwritten. "
                "Check the ID, or leave out --run for the next one."
            )
        if earlier and earlier.trials and resume is False:
            raise Refusal(
                f"Run {number} of {task.name} was interrupted for {who} after {count(len(earlier.trials), 'trial')}. "
                "Add --resume to carry it on."
            )
        if (
            resume
            and not earlier
            and not any(entry.header["run"] == number for entry in self.person.journals(task.name))
        ):
            raise Refusal(
                f"There is no interrupted {task.name} run of {who} to resume. Check the ID, or leave out --resume."
            )
        link = self.rig.scanner
        scanned = task.scanned and link.source != "none"
        design = recorded_design(earlier.parts[-1].header, earlier.parts[-1].setup) if earlier else self.design
        setup = plan_part(
            task,
            design,
            schedule[number - 1],
            scanned=scanned,
            earlier=earlier,
            speed=self.speed,
            limit=self.request.trials,
        )
        header = new_header(
            self.person.id,
            rehearsal=self.rehearsal,
            kind="rehearsal" if self.rehearsal else "scanned" if scanned else "pilot",
            task=task.name,
            run=number,
            attempt=progress.attempt(step),
            part=earlier.parts[-1].header["part"] + 1 if earlier else 1,
            slot=design.slot,
            **self.appearance_names,
        )
        setup = replace(
            setup,
            source=link.source if scanned else "none",
            pulses_per_volume=link.pulses_per_volume,
            discard=link.discard,
            stop_when_silent=link.when_pulses_stop == "stop",
            rig=self.rig.model_dump(mode="json"),
            appearance=self.appearance.model_dump(mode="json"),
        )
        return Part(task, header, setup)
