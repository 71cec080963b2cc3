"""Exporting designs for the GLM packages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from predtask.errors import Refusal, suggest
from predtask.export.acquisitions import ACQUISITION_COLUMNS, Acquisition, Matcher
from predtask.export.bids import Files, as_json
from predtask.export.designs import DESIGNS, GlmDesign, contrast_rows, protocol_sds, regressors
from predtask.export.events import Event, events, volumes_seen
from predtask.export.formats import FORMATS, RunDesign
from predtask.files import tsv
from predtask.files.ledger import remember
from predtask.files.tsv import Row
from predtask.models.families import family_of
from predtask.models.fitter import Fitter
from predtask.register.person import Person
from predtask.tasks.base import Task
from predtask.trials.cohort import Cohort
from predtask.trials.selection import select_recorded

Variables = dict[tuple[int, int], Row]  # by run and trial


@dataclass(frozen=True)
class GlmExport:
    format: str
    designs: Sequence[str]  # none for each task's default, or `all`
    model: str | None
    reference: float  # the reference time of slice-timing correction, as a share of the TR

    def write(self, cohort: Cohort, tasks: Sequence[Task], matcher: Matcher, folder: Path) -> list[Row]:
        """Nothing is written unless every acquisition is in order. Gives the acquisitions."""
        if (folder / "dataset_description.json").exists():
            raise Refusal(
                f"{folder} is a BIDS dataset, where these files don't belong. Give it as --dataset, and another --out."
            )
        files: Files = {}
        matched: list[Row] = []
        folders: dict[str, str] = {}  # each person's, and their key
        for task in (task for task in tasks if task.name in DESIGNS):
            sessions: dict[str, dict[Path, list[RunDesign]]] = {}
            for person in cohort.people:
                cohort.check_whole(person, person.runs(task.name), for_images=True)
                acquisitions = list(matcher.acquisitions(person, task.name))
                matched += [acquisition.row() for acquisition in acquisitions]
                for name, design in self._designs(task) if acquisitions else ():
                    variables = self._variables(task, person, cohort) if design.fitted else {}
                    own = [self._session(design, acquisition, variables) for acquisition in acquisitions]
                    home = Path(name) / acquisitions[0].stem.parts[0]
                    folders[home.name] = person.key
                    sessions.setdefault(name, {})[home] = own
                    runs = {each.run: session.regressors for each, session in zip(acquisitions, own, strict=True)}
                    rows = contrast_rows(design, runs, protocol_sds(acquisitions[0].journal.setup.protocol))
                    table = tsv.table(["contrast", "run", "regressor", "weight"], rows)
                    files[home / f"{home.name}_task-{task.name}_contrasts.tsv"] = table.encode()
            for name, by_home in sessions.items():
                files |= self._design_files(task, name, by_home)
        if not files:
            raise Refusal(" ".join(["There is no scanned run to export. Give a folder of journals.", *cohort.notes]))
        shifts = [
            row | {"slice_time_ref": self.reference, "onsets_shifted_by": -self.reference * row["tr"]}
            for row in matched
        ]
        files[Path("acquisitions.tsv")] = tsv.table(
            [*ACQUISITION_COLUMNS, "slice_time_ref", "onsets_shifted_by"], shifts
        ).encode()
        for path, content in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        holdings = {
            frozenset([key]): [path.as_posix() for path in files if path.parent.name == name]
            for name, key in folders.items()
        }
        everyone = frozenset(folders.values())
        remember(folder, holdings | {everyone: [*holdings.get(everyone, []), "acquisitions.tsv"]})
        return matched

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

    def _session(self, design: GlmDesign, acquisition: Acquisition, variables: Variables) -> RunDesign:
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

    def _design_files(self, task: Task, name: str, by_home: dict[Path, list[RunDesign]]) -> Files:
        """Every participant gets every regressor's file, so that one template fits them all."""
        design, family = DESIGNS[task.name][name], family_of(task)
        names = sorted({each.name for own in by_home.values() for session in own for each in session.regressors})
        statement = {
            "Design": design.description,
            "Format": self.format,
            "Regressors": names,
            "Model": family.model(self.model or family.default_model).name if design.fitted else None,
            "SliceTimeReference": self.reference,
            "Onsets": f"Seconds from the start of the first stored volume, less {self.reference:g} TR. "
            "Tell the GLM that each volume is taken at its start.",
        }
        files = {Path(name) / f"task-{task.name}_design.json": as_json(statement)}
        for home, own in by_home.items():
            files |= {
                home / file: content
                for file, content in FORMATS[self.format](f"{home.name}_task-{task.name}", names, own)
            }
        return files
