"""A data folder of simulated participants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from predtask.analysis.jobs import run_jobs
from predtask.design.base import Design, PlannedTrial
from predtask.design.optimized import OptimizedSchedules
from predtask.design.protocol import Protocol
from predtask.errors import Refusal
from predtask.files import tsv
from predtask.files.tsv import Row
from predtask.journal.disk import write_new
from predtask.journal.headers import Group, PartLabel
from predtask.journal.reading import Entry
from predtask.models.base import Range
from predtask.models.families import family_of, named_model
from predtask.models.simulation import Cell, answers, dealt, values_by_session
from predtask.register.folder import journal_files
from predtask.register.person import Person
from predtask.runs.parts import plan_part
from predtask.runs.simulated import play, save
from predtask.study import create_data_folder
from predtask.tasks import TASKS
from predtask.tasks.base import Task

PROCESSES_FROM = 100  # participants; for fewer, starting them costs more than it saves


@dataclass(frozen=True)
class Simulation:
    task: str
    protocol: Protocol
    optimized: OptimizedSchedules
    model: str  # as --model names it, since a model of one's own can't be sent to another process
    ranges: Mapping[Cell, Mapping[str, Range]]
    seed: int
    folder: Path

    def write(self, numbers: range) -> None:
        """Write a participant for each number, and truth.tsv with their parameters."""
        if (self.folder / "truth.tsv").exists() or journal_files(self.folder):
            raise Refusal(f"{self.folder} holds recordings already, which are never overwritten. Choose another --out.")
        for _, session in self.ranges:  # a bad protocol must leave nothing behind
            self._runs(self.optimized.design(self.protocol, numbers[0], session))
        create_data_folder(self.folder)
        people = run_jobs(self.participant, numbers, "Simulating", processes=len(numbers) >= PROCESSES_FROM)
        truth = [row for rows in people for row in rows]
        write_new(self.folder / "truth.tsv", tsv.table(list(truth[0]), truth).encode())

    def _runs(self, design: Design) -> list[Sequence[PlannedTrial]]:
        return runs_played(TASKS[self.task], design)

    def participant(self, number: int) -> list[Row]:
        task, person, truth = TASKS[self.task], Person(f"{number:02}", rehearsal=True), list[Row]()
        family, rng = family_of(task), np.random.default_rng([self.seed, number])
        model, (group, slot) = named_model(family, self.model), dealt(self.protocol, number)
        if group:
            person.add_note(self.folder, Group(group=group))
        for session, values in values_by_session(self.ranges, group, rng).items():
            design = self.optimized.design(self.protocol, slot, session)
            for trials in self._runs(design):
                goals = answers(family, model, values, self.protocol, trials, rng)
                setup = replace(
                    plan_part(task, design, trials, scanned=task.scanned),
                    source="emulated" if task.scanned else "none",
                    simulated={"model": model.name, "values": values},
                )
                header = person.new_header()
                about = PartLabel(kind="rehearsal", session=session, task=task.name, run=trials[0].run, slot=slot)
                path = save(self.folder, header, about, setup, play(task, setup, goals, rng))
                person.entries.append(Entry(path, header, about, person.id))
            labels = {name: label for name, label in (("session", session), ("group", group)) if label}
            truth.append({"participant": person.id, "model": model.name, **values, **labels})
        return truth


def runs_played(task: Task, design: Design) -> list[Sequence[PlannedTrial]]:
    """Those among the session's steps. A task that is in no session's is played whole in each."""
    protocol = design.protocol
    anywhere = any(step.kind == task.name for session in protocol.sessions for step in protocol.steps(session))
    runs = {step.run for step in protocol.steps(design.session) if step.kind == task.name}
    if anywhere and not runs:
        return []
    return [trials for trials in task.schedule(design) if not anywhere or trials[0].run in runs]
