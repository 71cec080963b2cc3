"""All that can be checked before a window opens: who, on which rig, with which schedule, and which run."""

import contextlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from predtask.design.base import PlannedTrial
from predtask.design.steps import Step
from predtask.errors import Refusal, count, say, warn
from predtask.files.text import MB
from predtask.journal.headers import Group, Note, PartLabel, SlotCorrection, VisitNote
from predtask.journal.identity import PartId
from predtask.journal.reading import read_journal
from predtask.journal.records import Setup
from predtask.journal.repair import repair
from predtask.register.corrections import check_not_withdrawn
from predtask.register.locks import lock_path, locked
from predtask.register.people import everyone_so_far, find_person
from predtask.register.person import Person
from predtask.register.progress import OPEN, Progress
from predtask.register.runs import Run
from predtask.register.slots import check_slot_is_free
from predtask.rig.settings import load_rig
from predtask.runs.parts import plan_part
from predtask.scenes.appearance import load_appearance
from predtask.study import Study
from predtask.tasks import TASKS
from predtask.tasks.base import Task
from predtask.visit.planning import design_for, group_for, schedule_for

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
    allow_incomplete: bool = False
    session: str | None = None
    group: str | None = None

    @property
    def is_rehearsed(self) -> bool:
        return any(option is not None for option in (self.simulate, self.speed, self.trials))

    @property
    def rig_name(self) -> str | None:
        return self.rig or self.study.site.rig or ("emulated" if self.is_rehearsed else None)


def where_recorded(request: Request) -> tuple[Path, bool]:
    """The data folder, and whether this is a rehearsal."""
    rehearsal = request.is_rehearsed or load_rig(request.study, request.rig_name or "desk").scanner.source == "emulated"
    return request.data or request.study.data(rehearsal=rehearsal), rehearsal


@dataclass(frozen=True)
class Part:
    """A part of a run that is about to be recorded."""

    id: PartId
    label: PartLabel
    setup: Setup[PlannedTrial]

    @property
    def task(self) -> Task:
        return TASKS[self.id.task]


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
        self.request, self.speed = request, request.speed or 1.0
        self.rig_name = request.rig_name
        self.rig = load_rig(study, self.rig_name or "desk")
        self.data, self.rehearsal = where_recorded(request)
        self._locked = False
        if lock_path(self.data, request.participant).exists():
            self._lock()
        everyone = self._read_people()
        self.person = find_person(everyone, request.participant, rehearsal=self.rehearsal)
        check_not_withdrawn(self.person)
        if reason := self.person.exclusion:
            raise Refusal(
                f"Participant {self.person.id} is excluded ({reason}). "
                f"`predtask exclude {self.person.id} --undo` lifts that."
            )
        self.group = group_for(study, self.person, request.group)
        self.design = design_for(
            study,
            self.person,
            everyone,
            slot=request.slot,
            which_protocol=request.protocol,
            session=request.session,
            group=self.group,
        )
        self.session, self.steps = self.design.session, self.design.protocol.steps(self.design.session)
        if not (self.rehearsal or request.share_slot or self.person.slot == self.design.slot):
            check_slot_is_free(self.design.slot, everyone, self.group)
        if self.design.protocol.groups and not self.group:
            warn(
                f"Participant {self.person.id} has no group, so their slot isn't counted in one. Add --group if you "
                "know it."
            )
        # A person keeps the theme and language that they were last given.
        last = next((entry.about for entry in reversed(self.person.journals())), None)
        self._theme = request.theme or (last and last.theme) or study.site.theme
        self._language = request.language or (last and last.language) or study.site.language
        self.appearance = load_appearance(
            study, self.design.protocol, self._theme, self._language, self.rig.controls.handling
        )

    @property
    def progress(self) -> Progress:
        return Progress(self.person, self.session)

    @property
    def doubt(self) -> str | None:
        """Why this may be the wrong session."""
        protocol, begun = self.design.protocol, self.person.sessions
        for earlier in protocol.sessions[: self.design.day] if self.session not in begun else ():
            if earlier not in begun:
                return f"This computer has nothing of participant {self.person.id}'s session {earlier}."
            if step := Progress(self.person, earlier).next_step(protocol):
                return f"Participant {self.person.id}'s session {earlier} stopped before {step.name}."
        return None

    def _read_people(self) -> list[Person]:
        return everyone_so_far(self.data, only_strict_for=self.request.participant)

    def _lock(self) -> None:
        if not self._locked:
            self.enter_context(locked(self.data, self.request.participant))
            self._locked = True

    def claim(self) -> None:
        """Take the participant's records for this process alone, and make sure that they can be written."""
        check_space(self.data)
        self._lock()
        known = self.person.record_ids
        self.refresh()
        if known != self.person.record_ids:
            raise Refusal(f"Another predtask has just recorded participant {self.person.id}. Run this command again.")
        for journal in filter(None, map(read_journal, self.person.journals())):
            repair(journal)
        if self.group and self.person.group is None:
            self.note(Group(group=self.group))
            say(f"Participant {self.person.id} has slot {self.design.slot} of group {self.group}.")
        if self.person.slot not in (None, self.design.slot):
            self.note(SlotCorrection(slot=self.design.slot))
            say(f"Participant {self.person.id} now has slot {self.design.slot}.")

    def refresh(self) -> None:
        self.person = find_person(self._read_people(), self.person.id, rehearsal=self.rehearsal)

    def note(self, note: Note) -> None:
        self.person.add_note(self.data, replace(note, session=self.session) if isinstance(note, VisitNote) else note)

    def show_history(self) -> bool:
        """List the earlier runs, and say whether there were any."""
        runs = [run for task in TASKS for run in self.person.attempts(task)]
        if runs:
            say(f"Participant {self.person.id} (slot {self.person.slot}) is already known:")
        for run in sorted(runs, key=lambda run: run.parts[0].entry.place_in_history):
            when = f"{run.parts[0].entry.header.started:%Y-%m-%d %H:%M}"
            when += f"  session {run.id.session}," if run.id.session else " "
            say(f"  {when} {run.id.task} run {run.id.run}, {len(run.trials)} of {count(run.length, 'trial')}")
        return bool(runs)

    def part(self, task: Task, number: int | None, *, resume: bool | None) -> Part:
        """What to record next. With `resume` None, an interrupted run is carried on and any other is begun."""
        if task.scanned and self.rig_name is None:
            raise Refusal(
                f"A real {task.name} run needs a rig. Give `--rig scanner`, or `--rig desk` for a pilot, "
                "or name a default as `rig` in conditions/study.toml."
            )
        progress, who = (
            self.progress,
            f"participant {self.person.id}" + (f" in session {self.session}" if self.session else ""),
        )
        schedule, check = (
            schedule_for(task, self.design, progress),
            "the ID and --session" if self.session else "the ID",
        )
        states = {run: progress.state(Step(task.name, run)) for run in range(1, len(schedule) + 1)}
        wanted = [("interrupted",), OPEN] if resume else [OPEN]
        number = number or next((run for kinds in wanted for run, state in states.items() if state in kinds), None)
        if number is None:
            raise Refusal(
                f"Every {task.name} run of {who} is already recorded, and none is overwritten. Check {check}."
            )
        if number not in states:
            raise Refusal(
                f"The {task.name} task has {count(len(states), 'run')}, so there is no run {number}. Correct --run."
            )
        step = Step(task.name, number)
        earlier = progress.current(step)
        if earlier and earlier.done:
            raise Refusal(
                f"Run {number} of {task.name} is already recorded for {who}, and is never overwritten. "
                f"Check {check}, or leave out --run for the next one."
            )
        if earlier and earlier.trials and resume is False:
            raise Refusal(
                f"Run {number} of {task.name} was interrupted for {who} after {count(len(earlier.trials), 'trial')}. "
                "Add --resume to carry it on."
            )
        if (
            resume
            and not earlier
            and not any(
                entry.about.run == number for entry in replace(self.person, session=self.session).journals(task.name)
            )
        ):
            raise Refusal(
                f"There is no interrupted {task.name} run of {who} to resume. Check the ID, or leave out --resume."
            )
        if earlier:
            self._check_nothing_is_shown_twice(earlier)
        return self._next_part(task, step, progress, schedule[number - 1])

    def _check_nothing_is_shown_twice(self, earlier: Run) -> None:
        for gap in self.person.gaps(earlier):
            if earlier.parts[-1].is_cut_short and not self.request.allow_incomplete:
                raise Refusal(f"{gap.text} If the rest is lost, add --allow-incomplete to go on from what is here.")
            warn(gap.text)

    def _next_part(self, task: Task, step: Step, progress: Progress, trials: Sequence[PlannedTrial]) -> Part:
        link, earlier = self.rig.scanner, progress.current(step)
        scanned = task.scanned and link.source != "none"
        design = earlier.parts[-1].design if earlier else self.design
        setup = replace(
            plan_part(
                task, design, trials, scanned=scanned, earlier=earlier, speed=self.speed, limit=self.request.trials
            ),
            source=link.source if scanned else "none",
            pulses_per_volume=link.pulses_per_volume,
            discard=link.discard,
            stop_when_silent=link.when_pulses_stop == "stop",
            controls=self.rig.controls,
            rig=self.rig.model_dump(mode="json"),
            appearance=self.appearance.model_dump(mode="json"),
        )
        label = PartLabel(
            kind="rehearsal" if self.rehearsal else "scanned" if scanned else "pilot",
            session=self.session,
            task=task.name,
            run=trials[0].run,
            attempt=progress.attempt(step),
            part=earlier.parts[-1].id.part + 1 if earlier else 1,
            slot=design.slot,
            theme=self._theme,
            language=self._language,
        )
        return Part(label.part_id(self.person.id), label, setup)
