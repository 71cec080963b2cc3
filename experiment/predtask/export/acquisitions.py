"""Which recorded series belongs to which of the scanner's acquisitions, in a lab's dataset or in a new one."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

from predtask.errors import Refusal, suggest
from predtask.export.dataset import Dataset, Image, entities
from predtask.export.events import Clock, protocol_tr, volumes_seen
from predtask.export.labels import Labels
from predtask.export.origin import scanner_clock
from predtask.export.pairing import Recorded, check_length, pair, recorded_series
from predtask.files.tsv import Row
from predtask.journal.reading import Journal
from predtask.register.person import Person
from predtask.tasks import TASKS
from predtask.tasks.base import Task
from predtask.trials.cohort import Cohort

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
    run: str = "1"  # what tells it from the person's others: its number, or where numbers repeat, its entities

    @property
    def session(self) -> str | None:
        return entities(self.stem.name).get("ses")

    def row(self) -> Row:
        timing = {"tr": self.clock.tr, "tr_from": self.tr_source, "first_volume": round(self.clock.origin, 4)}
        drift = round((self.clock.stretch / self.journal.setup.speed - 1) * 1e6)
        names = {"acquisition": self.stem.name, **vars(self.journal.id)}
        return names | {"volumes": volumes_seen(self.journal, self.clock)} | timing | {"drift_ppm": drift}


@dataclass(frozen=True)
class Matching:
    """The options of `export` that say how. Each mapping's keys are in lower case."""

    tr: float | None = None
    session: str | None = None
    first_volumes: Mapping[str, float] = field(default_factory=dict)  # by part
    chosen_runs: Mapping[str, Sequence[int]] = field(default_factory=dict)  # by participant
    chosen_images: Mapping[str, str] = field(default_factory=dict)  # by part
    labels: Mapping[str, str] = field(default_factory=dict)  # by participant or task


class Matcher:
    def __init__(self, dataset: Path | None, cohort: Cohort, options: Matching) -> None:
        self._dataset, self._cohort, self._options = Dataset(dataset), cohort, options
        self.labels = Labels(
            self._dataset, options.session, options.labels, {each.id.lower() for each in cohort.everyone}
        )

    def match(self, tasks: Sequence[Task]) -> list[Acquisition]:
        """In order of task, then of person, then as scanned."""
        cohort, options = self._cohort, self._options
        scanned = [task for task in tasks if task.scanned and cohort.kind != "pilot"]
        recorded = {
            (task.name, person.id): list(recorded_series(person, task.name, options.first_volumes))
            for task in scanned
            for person in cohort.people
        }
        parts = [each.name.lower() for own in recorded.values() for each in own]
        people = [person.id.lower() for person in cohort.people]
        _check_all_match("--first-volume", options.first_volumes, parts)
        _check_all_match("--image", options.chosen_images, parts)
        _check_all_match("--acquisitions", options.chosen_runs, people)
        _check_all_match("--label", options.labels, [*people, *TASKS])
        found: list[Acquisition] = []
        for task in scanned:
            for person in cohort.people:
                cohort.check_whole(person, person.runs(task.name), for_images=True)
                if any(each.counts for each in recorded[task.name, person.id]):
                    found += self._acquisitions(person, task.name, recorded[task.name, person.id])
        owners = {each.stem: each for each in found}
        for each in (each for each in found if owners[each.stem] is not each):
            raise Refusal(
                f"{each.journal.id} and {owners[each.stem].journal.id} would both be {each.stem.name}. Correct "
                "--image or --label."
            )
        return found

    def _acquisitions(self, person: Person, task: str, recorded: Sequence[Recorded]) -> Iterator[Acquisition]:
        home, options = self.labels.home(person, task), self._options
        label = self.labels.task(home, task)
        images, runs = self._dataset.images(home, label), options.chosen_runs.get(person.id.lower())
        found = [
            self._acquisition(each, place.stem, place)
            if isinstance(place, Image)
            else self._acquisition(each, home / "func" / f"{'_'.join(home.parts)}_task-{label}_run-{place}", None)
            for each, place in pair(person, recorded, images, options.chosen_images, runs).items()
            if each.counts
        ]
        numbers = [entities(each.stem.name).get("run", "1") for each in found]
        for acquisition, number in zip(found, numbers, strict=True):
            origins = sorted(each.clock.origin for each in found if each.journal is acquisition.journal)
            spans = pairwise([-math.inf, *origins[1:], math.inf])
            span = next(span for origin, span in zip(origins, spans, strict=True) if origin == acquisition.clock.origin)
            in_full = acquisition.stem.name.partition(f"_task-{label}_")[2] or number
            run = number if len(set(numbers)) == len(numbers) else in_full
            yield replace(acquisition, clock=replace(acquisition.clock, span=span), run=run)

    def _acquisition(self, recorded: Recorded, stem: Path, image: Image | None) -> Acquisition:
        journal, file = recorded.journal, image.files[0] if image else None
        given, chosen_tr = self._options.first_volumes.get(recorded.name.lower()), self._options.tr
        tr = (
            (chosen_tr, "--tr")
            if chosen_tr
            else self._dataset.tr(file or stem) or (protocol_tr(journal), "the protocol")
        )
        if image and given is None:
            check_length(recorded, image)
        clock = scanner_clock(recorded.name, journal, recorded.scanned, image, tr, given)
        return Acquisition(journal, stem, clock, tr[1], file)


def _check_all_match(option: str, given: Collection[str], known: Collection[str]) -> None:
    for name in (name for name in given if name not in known):
        nearest = suggest(name, known).partition(" Known:")[0]
        raise Refusal(f"{option} {name}=...: this export has no such participant or part. {nearest}")
