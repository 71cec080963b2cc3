"""Exporting designs for the GLM packages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from predtask.errors import Refusal, suggest
from predtask.export.acquisitions import ACQUISITION_COLUMNS, Acquisition
from predtask.export.designs import DESIGNS, GlmDesign, contrast_rows, protocol_sds, regressors
from predtask.export.events import Event, events, volumes_seen
from predtask.export.formats import FORMATS, RunDesign
from predtask.export.output import Output, as_json
from predtask.files import tsv
from predtask.files.tsv import Row
from predtask.models.families import family_of
from predtask.models.fitter import Fitter
from predtask.register.person import Person
from predtask.study import Study
from predtask.tasks.base import Task
from predtask.trials.cohort import Cohort
from predtask.trials.selection import select_recorded

Variables = dict[tuple[int, int], Row]  # by run and trial


@dataclass(frozen=True)
class GlmExport:
    study: Study
    format: str
    designs: Sequence[str]  # none for each task's default, or `all`
    model: str | None
    reference: float  # the reference time of slice-timing correction, as a share of the TR

    def add(self, output: Output, cohort: Cohort, acquisitions: Sequence[Acquisition]) -> None:
        """`acquisitions` are in order of task, then of person, then as scanned."""
        for task, of_task in groupby(acquisitions, key=lambda each: each.journal.task):
            by_person = {
                label: list(own) for label, own in groupby(of_task, key=lambda each: each.journal.id.participant)
            }
            for name, design in self._designs(task) if task.name in DESIGNS else ():
                runs = {}
                for person in (person for person in cohort.people if person.id in by_person):
                    variables = self._variables(task, person, cohort) if design.fitted else {}
                    runs[person.id] = [self._run_design(design, each, variables) for each in by_person[person.id]]
                # Every participant gets every regressor's file, so that one template fits them all.
                names = sorted({each.name for own in runs.values() for run in own for each in run.regressors})
                variant = f"{self.format}/{name}"
                output.add(
                    {Path(name) / f"task-{task.name}_design.json": self._statement(task, design, names)}, variant
                )
                for label, own in by_person.items():
                    home, prefix = (
                        Path(name) / own[0].stem.parts[0],
                        f"{'_'.join(own[0].stem.parts[:-2])}_task-{task.name}",
                    )
                    by_run = {each.run: run.regressors for each, run in zip(own, runs[label], strict=True)}
                    rows = contrast_rows(design, by_run, protocol_sds(own[0].journal.setup.protocol))
                    files = {home / file: content for file, content in FORMATS[self.format](prefix, names, runs[label])}
                    files[home / f"{prefix}_contrasts.tsv"] = tsv.table(
                        ["contrast", "run", "regressor", "weight"], rows
                    ).encode()
                    output.add(files, variant, [each.journal for each in own])
        for session in dict.fromkeys(each.session for each in acquisitions):
            own = [each for each in acquisitions if each.session == session]
            rows = [
                each.row() | {"slice_time_ref": self.reference, "onsets_shifted_by": -self.reference * each.clock.tr}
                for each in own
            ]
            table = tsv.table([*ACQUISITION_COLUMNS, "slice_time_ref", "onsets_shifted_by"], rows).encode()
            output.add(
                {Path(f"ses-{session}_acquisitions.tsv" if session else "acquisitions.tsv"): table},
                "acquisitions",
                [each.journal for each in own],
            )

    def _designs(self, task: Task) -> Iterator[tuple[str, GlmDesign]]:
        known = DESIGNS[task.name]
        for name in known if "all" in self.designs else self.designs or list(known)[:1]:
            if name not in known:
                raise Refusal(f"The {task.name} task has no design `{name}`. {suggest(name, [*known, 'all'])}")
            yield name, known[name]

    def _variables(self, task: Task, person: Person, cohort: Cohort) -> Variables:
        family = family_of(task)
        model = family.model(self.model or family.default_model)
        subjects = select_recorded(replace(cohort, people=[person]), task).subjects
        if not subjects:
            return {}
        subject = subjects[0]
        if obstacle := family.obstacle(model, subject):
            raise Refusal(
                f"`{model.name}` can't be fitted to participant {person.id}: {obstacle}. Exclude them, "
                f"or choose another --model."
            )
        names = [f"fitted_{name}" for name in family.latents]
        keys = zip(subject["run"].tolist(), subject["trial"].tolist(), strict=True)
        return {
            key: dict(zip(names, row, strict=True))
            for key, row in zip(keys, Fitter(family, subject).fit(model).latents, strict=True)
        }

    def _run_design(self, design: GlmDesign, acquisition: Acquisition, variables: Variables) -> RunDesign:
        journal, clock = acquisition.journal, acquisition.clock
        shifted: list[Event] = [
            event._replace(
                onset=event.onset - self.reference * clock.tr,
                values=event.values | variables.get((journal.id.run, event.values["trial"]), {}),
            )
            for event in events(journal, clock)
        ]
        return RunDesign(
            acquisition.stem.name, shifted, regressors(design, shifted, clock.tr, volumes_seen(journal, clock))
        )

    def _statement(self, task: Task, design: GlmDesign, names: Sequence[str]) -> bytes:
        family = family_of(task)
        statement = {
            "Design": design.description,
            "Format": self.format,
            "Regressors": names,
            "Model": family.model(self.model or family.default_model).name if design.fitted else None,
            "SliceTimeReference": self.reference,
            "Onsets": f"Seconds from the start of the first stored volume, less {self.reference:g} TR. "
            "Tell the GLM that each volume is taken at its start.",
        }
        return as_json(statement)
