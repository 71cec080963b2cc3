"""Journals of simulated participants, played through the real task on a clock that jumps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from predtask.analysis.jobs import run_jobs
from predtask.design.base import Design
from predtask.design.optimized import OptimizedSchedules
from predtask.design.protocol import Protocol
from predtask.errors import Refusal
from predtask.files import tsv
from predtask.files.tsv import Row
from predtask.journal.reading import Setup, append, new_header
from predtask.journal.writer import write_new
from predtask.models.base import Range
from predtask.models.families import family_of
from predtask.models.simulation import answers, draw_values
from predtask.register.people import journal_files
from predtask.register.tables import live_columns
from predtask.runs.parts import journal_path, plan_part
from predtask.runs.recorder import Recorder
from predtask.study import create_data_folder
from predtask.tasks import TASKS
from predtask.tasks.base import Input, Task

ANSWER_TIMES = (0.3, 0.75)  # as shares of the time limit
PROCESSES_FROM = 100  # participants; for fewer, starting them costs more than it saves


class Memory:
    saved = True

    def __init__(self) -> None:
        self.records: list[Row] = []

    def add(self, record: Row, *, durable: bool = False) -> None:
        self.records.append(record)


def play(
    task: Task,
    protocol: Protocol,
    setup: Setup,
    goals: Sequence[int | None],
    rng: np.random.Generator,
    pulses: Sequence[float] | None = None,
) -> list[Row]:
    """The records of one part. `goals` holds each trial's answer, or None for a miss."""
    memory = Memory()
    recorder = Recorder(task, protocol, setup, memory)
    recorder.arm(0)
    if pulses is None:
        pulses = [volume * setup.tr for volume in range(setup.volumes or 0)]
    coming = [Input(time, "pulse") for time in pulses]
    now, planned_for = coming[0].time if coming else 0.0, None
    while not recorder.done:
        arrived = [event for event in coming[:8] if event.time <= now]
        del coming[: len(arrived)]
        recorder.step(now, arrived)
        recorder.shown(now)
        upcoming = [now + 1]
        if player := recorder.player:
            trial = player.trial
            if player.asking and planned_for is not trial and (goal := goals[trial.plan.trial - 1]) is not None:
                planned_for, click = trial, now + trial.time_limit / setup.speed * rng.uniform(*ANSWER_TIMES)
                x, y = trial.way_to(goal)
                moves = [Input(now + (click - now) * share, "move", x=x / 2, y=y / 2) for share in (0.4, 0.8)]
                coming = sorted([*coming, *moves, Input(click, "click")], key=lambda event: event.time)
            upcoming.append(recorder.end if player.finished else player.next_change)
        now = max(now, min([*upcoming, *(event.time for event in coming[:1])]))
    recorder.close(now, str(recorder.ending))
    return memory.records


def save(folder: Path, task: Task, header: Row, setup: Setup, records: list[Row]) -> Path:
    path = journal_path(folder / f"sub-{header['participant']}", header)
    content = bytearray()
    for record in [header, setup.record(), *records]:
        append(content, record)
    write_new(path, bytes(content), durable=False)
    rows = (header | record for record in records if record["type"] == "trial")
    write_new(path.with_suffix(".tsv"), tsv.table(live_columns(task), rows).encode(), durable=False)
    return path


@dataclass(frozen=True)
class Simulation:
    task: str
    protocol: Protocol
    optimized: OptimizedSchedules
    model: str
    ranges: Mapping[str, Range]
    seed: int
    folder: Path

    def write(self, slots: range) -> list[Row]:
        """Write a participant for each slot, and truth.tsv with their parameters."""
        if (self.folder / "truth.tsv").exists() or journal_files(self.folder):
            raise Refusal(f"{self.folder} holds recordings already, which are never overwritten. Choose another --out.")
        TASKS[self.task].schedule(
            self.optimized.design(self.protocol, slots[0])
        )  # a bad protocol must leave nothing behind
        create_data_folder(self.folder)
        truth = run_jobs(self.participant, slots, "Simulating", processes=len(slots) >= PROCESSES_FROM)
        write_new(self.folder / "truth.tsv", tsv.table(list(truth[0]), truth).encode())
        return truth

    def participant(self, slot: int) -> Row:
        task, label = TASKS[self.task], f"{slot:02}"
        family, rng = family_of(task), np.random.default_rng([self.seed, slot])
        design: Design = self.optimized.design(self.protocol, slot)
        values = draw_values(self.ranges, rng)
        for run, trials in enumerate(task.schedule(design), start=1):
            goals = answers(family, family.model(self.model), values, self.protocol, trials, rng)
            setup = replace(
                plan_part(task, design, trials, scanned=task.scanned),
                source="emulated" if task.scanned else "none",
                simulated={"model": self.model, "values": values},
            )
            header = new_header(
                label, rehearsal=True, kind="rehearsal", task=task.name, run=run, attempt=1, part=1, slot=slot
            )
            save(self.folder, task, header, setup, play(task, self.protocol, setup, goals, rng))
        return {"participant": label, "model": self.model, **values}
