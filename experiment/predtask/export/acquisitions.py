"""Which recorded part belongs to which of the scanner's acquisitions, in a lab's dataset or in a new one."""

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from predtask.errors import Refusal, count
from predtask.export.events import Clock, protocol_tr, scanner_clock, volumes_seen
from predtask.files.text import read_text
from predtask.files.tsv import Row
from predtask.journal.identity import natural
from predtask.journal.reading import Journal
from predtask.register.person import Person
from predtask.scan.account import scan_of
from predtask.scan.order import order_scanned
from predtask.tasks.base import Task
from predtask.trials.cohort import Cohort

PER_IMAGE = ("echo", "part", "chunk")  # images that differ only in these share their events
BOLD = ("_bold.nii.gz", "_bold.nii", "_bold.json")
VOLUME_SLACK = 2
ACQUISITION_COLUMNS = (
    "acquisition",
    "participant",
    "task",
    "run",
    "part",
    "volumes",
    "tr",
    "tr_from",
    "first_volume",
    "drift_ppm",
)


@dataclass(frozen=True)
class Acquisition:
    journal: Journal
    stem: Path  # within the dataset, without a suffix: sub-01/func/sub-01_task-prediction_run-1
    clock: Clock
    tr_source: str
    image: Path | None = None  # within the dataset, where there is one

    @property
    def run(self) -> str:
        return entities(self.stem.name).get("run", "1")

    @property
    def session(self) -> str | None:
        return entities(self.stem.name).get("ses")

    def row(self) -> Row:
        timing = {"tr": self.clock.tr, "tr_from": self.tr_source, "first_volume": round(self.clock.origin, 4)}
        drift = round((self.clock.stretch / self.journal.setup.speed - 1) * 1e6)
        names = {"acquisition": self.stem.name, **vars(self.journal.id)}
        return names | {"volumes": volumes_seen(self.journal, self.clock)} | timing | {"drift_ppm": drift}


def entities(name: str) -> dict[str, str]:
    return dict(piece.split("-", 1) for piece in name.split("_") if "-" in piece)


@dataclass(frozen=True)
class Matcher:
    dataset: Path | None = None
    tr: float | None = None
    session: str | None = None
    first_volumes: Mapping[str, float] = field(default_factory=dict)  # by part, in lower case
    chosen_runs: Mapping[str, Sequence[int]] = field(default_factory=dict)  # by participant, in lower case
    chosen_images: Mapping[str, str] = field(default_factory=dict)  # by part, in lower case

    def home(self, person: Person, task: str = "prediction") -> Path:
        """The person's folder in the dataset, under the dataset's own spelling, and its session if it has them."""
        known = [path for path in self._glob("sub-*") if path.name.lower() == f"sub-{person.id}".lower()]
        subject = known[0] if known else Path(f"sub-{person.id}")
        if self.session:
            return subject / f"ses-{self.session}"
        sessions = self._glob(f"{subject}/ses-*")
        with_task = [session for session in sessions if self._glob(f"{session}/func/*_task-{task}_*")]
        if len(candidates := with_task or sessions) > 1:
            raise Refusal(
                f"{subject} has {len(candidates)} sessions in {self.dataset}. Say which one this is with --session."
            )
        return candidates[0] if candidates else subject

    def _glob(self, pattern: str) -> list[Path]:
        found = self.dataset.glob(pattern) if self.dataset else ()
        return sorted(
            (path.relative_to(str(self.dataset)) for path in found if not path.name.startswith(".")),
            key=lambda path: natural(str(path)),
        )

    def match(self, cohort: Cohort, tasks: Sequence[Task]) -> list[Acquisition]:
        found: list[Acquisition] = []
        for task in tasks if cohort.kind != "pilot" else ():
            for person in cohort.people:
                cohort.check_whole(person, person.runs(task.name), for_images=True)
                found += self.acquisitions(person, task.name)
        return found

    def acquisitions(self, person: Person, task: str) -> Iterator[Acquisition]:
        """The parts that count. A replaced attempt isn't exported, but it was scanned, so it keeps its number."""
        counts = {part: not run.replaced for run in person.attempts(task) for part in run.parts if scan_of(part).exists}
        counting = [part for part in counts if counts[part]]
        if not counting:
            return
        if all(str(part.id).lower() in self.chosen_images for part in counting):
            pairs = [(part, self._named_stem(person, part)) for part in counting]
        elif any(str(part.id).lower() in self.chosen_images for part in counting) or not (
            order := order_scanned(list(counts))
        ):
            options = " ".join(f"--image {part.id}=run-N" for part in counting)
            raise Refusal(
                f"The journals don't settle the order in which participant {person.id}'s {task} runs were scanned. "
                f"Name each part's image from your scan notes: `{options}`."
            )
        else:
            pairs = list(zip(order, self._stems(person, task, len(order)), strict=True))
        if len({stem for _, (stem, _) in pairs}) < len(pairs):
            raise Refusal(f"--image gives two of participant {person.id}'s parts the same image. Give each its own.")
        for journal, (stem, image) in pairs:
            if counts[journal]:
                name = str(journal.id)
                tr, source = self._tr(journal, image or stem)
                clock = scanner_clock(name, journal, tr, source, self.first_volumes.get(name.lower()))
                if image:
                    self._check_length(name, image, journal, clock)
                yield Acquisition(journal, stem, clock, source, image)

    def _named_stem(self, person: Person, part: Journal) -> tuple[Path, Path | None]:
        home, text = self.home(person, part.id.task), self.chosen_images[str(part.id).lower()]
        images, wanted = self._images(home, part.id.task), entities(text)
        if not images and wanted.keys() == {"run"} and wanted["run"].isdigit():
            return home / "func" / f"{'_'.join(home.parts)}_task-{part.id.task}_{text}", None
        found = [
            (stem, image) for stem, image in images.items() if wanted and wanted.items() <= entities(stem.name).items()
        ]
        if len(found) != 1:
            raise Refusal(
                f"--image {part.id}={text} names {count(len(found), 'image')}. Give a part of one's name, such as "
                "run-2."
            )
        return found[0]

    def _images(self, home: Path, task: str) -> dict[Path, Path]:
        images: dict[Path, Path] = {}
        for path in (path for suffix in BOLD for path in self._glob(f"{home}/func/*_task-{task}*{suffix}")):
            named = entities(path.name)
            if named["task"] == task:
                images.setdefault(
                    path.with_name("_".join(f"{k}-{v}" for k, v in named.items() if k not in PER_IMAGE)), path
                )
        return images

    def _stems(self, person: Person, task: str, parts: int) -> list[tuple[Path, Path | None]]:
        """Each part's name in the dataset, and one of its images if there is any."""
        home = self.home(person, task)
        images = self._images(home, task)
        chosen = self.chosen_runs.get(person.id.lower())
        found: list[tuple[Path, Path | None]] = sorted(images.items(), key=lambda item: natural(str(item[0])))
        if not images:
            found = [
                (home / "func" / f"{'_'.join(home.parts)}_task-{task}_run-{run}", None)
                for run in chosen or range(1, parts + 1)
            ]
        elif chosen:
            found = [item for run in chosen for item in found if int(entities(item[0].name).get("run", 1)) == run]
        if len(found) != parts:
            raise Refusal(
                f"Participant {person.id} has {count(parts, 'recorded part')} of {task}, "
                f"but {count(len(found), 'acquisition')} "
                f"to match ({', '.join(stem.name for stem, _ in found)}). "
                f"Name the dataset's run for each part, in the order "
                f"scanned, such as `--acquisitions {person.id}={','.join(str(n + 1) for n in range(parts))}`."
            )
        return found

    def _tr(self, journal: Journal, image: Path) -> tuple[float, str]:
        if self.tr:
            return self.tr, "--tr"
        # BIDS inheritance: any sidecar whose entities the image shares applies, and the nearest one wins.
        for folder in image.parents:
            for sidecar in reversed(self._glob((folder / "*bold.json").as_posix())):
                if entities(sidecar.name).items() <= entities(image.name).items() and (tr := self._stated_tr(sidecar)):
                    return tr, sidecar.name
        return protocol_tr(journal), "the protocol"

    def _stated_tr(self, sidecar: Path) -> float | None:
        path = Path(str(self.dataset)) / sidecar
        with contextlib.suppress(ValueError, TypeError, AttributeError, RecursionError):
            tr = json.loads(read_text(path)).get("RepetitionTime")
            if tr is None or 0 < tr < 1000:
                return tr and float(tr)
        raise Refusal(f"{path} is not JSON with a RepetitionTime in seconds. Mend it, or give --tr.")

    def _check_length(self, name: str, image: Path, journal: Journal, clock: Clock) -> None:
        """Equal counts of parts and acquisitions can still hide a wrong match; the images' lengths would show it."""
        import nibabel

        try:
            stored = nibabel.Nifti1Image.from_filename(Path(str(self.dataset)) / image).shape[3]
        except Exception:  # a sidecar alone, a placeholder, or content that hasn't been fetched
            return
        seen, planned = volumes_seen(journal, clock), journal.setup.volumes or 0
        if name.lower() in self.first_volumes:
            return
        if stored < min(seen, planned) - VOLUME_SLACK:
            raise Refusal(
                f"{name} lasted {seen} volumes, but {image.name} has only {stored}. Check that they belong together, "
                f"and name each part's run with --acquisitions. If they do, confirm it with `--first-volume {name}=0`."
            )
        if journal.setup.first_trial == 1 and journal.ending == "finished" and stored > seen:
            raise Refusal(
                f"{name}: time zero is in doubt, because {image.name} has {stored} volumes and the run "
                f"lasted {seen}. If the "
                f"scanner only ran on at the end, give `--first-volume {name}=0`; if they came before time zero, "
                f"`={(seen - stored) * clock.tr / clock.stretch:.3f}`."
            )
