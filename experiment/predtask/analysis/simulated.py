"""A data folder of simulated participants."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from predtask.analysis.jobs import run_jobs
from predtask.analysis.models.cohort import SimulatedCohort, study_plans, usual_model
from predtask.analysis.models.families import family_of, named_model
from predtask.analysis.models.simulation import ranges_by_cell
from predtask.core.design.analysis_plan import plan_record
from predtask.core.design.loading import load_protocol
from predtask.core.design.optimized import load_optimized
from predtask.core.design.steps import QUESTIONNAIRE
from predtask.core.errors import Refusal
from predtask.core.files import tsv
from predtask.core.files.disk import write_new
from predtask.core.files.tsv import Row
from predtask.core.questionnaires.loading import load_questionnaire
from predtask.core.questionnaires.timing import timing_of
from predtask.core.registry import TASKS
from predtask.core.study import Study, create_data_folder
from predtask.core.task import Task
from predtask.core.texts.changes import read_texts
from predtask.records.journal.headers import Group, PartLabel, QuestionnaireAnswers
from predtask.records.journal.reading import Entry
from predtask.records.register.folder import journal_files
from predtask.records.register.person import Person
from predtask.visit.runs.parts import plan_part
from predtask.visit.runs.simulated import play, save

PROCESSES_FROM = 100  # participants; for fewer, starting them costs more than it saves


class Simulation:
    """What `predtask simulate` is asked for, in a form that can be sent to other processes.

    So the task and the model are kept by name. The `model` is as `--model` names it, by default the task's usual one.
    """

    def __init__(
        self, folder: Path, task: Task, study: Study, model: str | None, settings: Sequence[str], seed: int
    ) -> None:
        family = family_of(task)
        self.folder, self.task, self.seed = folder, task.name, seed
        self.protocol, self.optimized = load_protocol(study), load_optimized(study.conditions)
        self.model = model or usual_model(task, self.protocol).name
        self.ranges = ranges_by_cell(family, named_model(family, self.model), settings, self.protocol)
        self.language, self.analysis_plan = study.site.language, plan_record(study)
        self.questionnaires = {
            name: load_questionnaire(study, name, read_texts(study, self.language).language)
            for name in self.protocol.topics(QUESTIONNAIRE)
        }

    def write(self, numbers: range) -> None:
        """Write a participant for each number, and truth.tsv with their parameters."""
        if (self.folder / "truth.tsv").exists() or journal_files(self.folder):
            raise Refusal(f"{self.folder} holds recordings already, which are never overwritten. Choose another --out.")
        self._cohort().person(numbers[0], np.random.default_rng(self.seed))  # a bad protocol must leave nothing behind
        create_data_folder(self.folder)
        people = run_jobs(self.participant, numbers, "Simulating", processes=len(numbers) >= PROCESSES_FROM)
        truth = [row for rows in people for row in rows]
        write_new(self.folder / "truth.tsv", tsv.table(list(truth[0]), truth).encode())

    def _cohort(self) -> SimulatedCohort:
        task = TASKS[self.task]
        plans = study_plans(task, self.protocol, self.optimized)
        return SimulatedCohort(plans, named_model(family_of(task), self.model), self.ranges)

    def participant(self, number: int) -> list[Row]:
        """Write one participant's journals, and return their rows of truth.tsv."""
        task, person, truth = TASKS[self.task], Person(f"{number:02}", rehearsal=True), list[Row]()
        cohort, rng = self._cohort(), np.random.default_rng([self.seed, number])
        (group, slot), model = cohort.seat(number), cohort.model.name
        if group:
            person.add_note(self.folder, Group(group=group))
        for played in cohort.person(number, rng):
            design = played.plan.design
            for trials in played.plan.runs:
                run = trials[0].run
                goals = [int(answer) for answer in played.column(family_of(task).required[0], run)]
                setup = replace(
                    plan_part(task, design, trials, scanned=task.scanned),
                    source="emulated" if task.scanned else "none",
                    simulated={"model": model, "values": played.values},
                )
                header = person.new_header()
                about = PartLabel(
                    kind="rehearsal",
                    session=design.session,
                    task=task.name,
                    run=run,
                    slot=slot,
                    analysis_plan=self.analysis_plan,
                )
                path = save(self.folder, header, about, setup, play(task, setup, goals, rng))
                person.entries.append(Entry(path, header, about, person.id))
            truth.append({"participant": person.id, "model": model, **played.values, **played.subject.labels})
        self._answer_questionnaires(person)
        return truth

    def _answer_questionnaires(self, person: Person) -> None:
        """Write answers to each questionnaire of each session. They have nothing to do with the person's parameters."""
        for session in self.protocol.sessions or [None] if self.questionnaires else ():
            for step in (step for step in self.protocol.steps(session) if step.kind == QUESTIONNAIRE):
                note = QuestionnaireAnswers.before(step, self.questionnaires[step.topic], self.language, session, 1)
                choices = note.questionnaire.simulated_choices([self.seed, person.id], [session, step.name])
                timing = timing_of(step, self.protocol.steps(session))
                person.add_note(self.folder, replace(note, choices=tuple(choices), timing=timing))
