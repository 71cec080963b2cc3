"""A data folder of simulated participants."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from predtask.analysis.jobs import run_jobs
from predtask.design.optimized import OptimizedSchedules
from predtask.design.protocol import Protocol
from predtask.errors import Refusal
from predtask.files import tsv
from predtask.files.tsv import Row
from predtask.journal.disk import write_new
from predtask.journal.headers import PartLabel, new_header
from predtask.models.base import Range
from predtask.models.families import family_of, named_model
from predtask.models.simulation import answers, draw_values
from predtask.register.folder import journal_files
from predtask.runs.parts import plan_part
from predtask.runs.simulated import play, save
from predtask.study import create_data_folder
from predtask.tasks import TASKS

PROCESSES_FROM = 100  # participants; for fewer, starting them costs more than it saves


@dataclass(frozen=True)
class Simulation:
    task: str
    protocol: Protocol
    optimized: OptimizedSchedules
    model: str  # as --model names it, since a model of one's own can't be sent to another process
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
        design = self.optimized.design(self.protocol, slot)
        model, values = named_model(family, self.model), draw_values(self.ranges, rng)
        earlier: list[str] = []
        for run, trials in enumerate(task.schedule(design), start=1):
            goals = answers(family, model, values, self.protocol, trials, rng)
            setup = replace(
                plan_part(task, design, trials, scanned=task.scanned),
                source="emulated" if task.scanned else "none",
                simulated={"model": model.name, "values": values},
            )
            header = new_header(label, rehearsal=True, after=earlier)
            about = PartLabel(kind="rehearsal", task=task.name, run=run, slot=slot)
            save(self.folder, header, about, setup, play(task, setup, goals, rng))
            earlier.append(header.id)
        return {"participant": label, "model": model.name, **values}
