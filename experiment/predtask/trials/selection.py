"""Selecting trials from any source, and putting each participant's together."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from predtask.design.protocol import Protocol, load_protocol
from predtask.errors import Refusal, count, listed, suggest
from predtask.files.sheets import Sheet
from predtask.journal.identity import Kind, natural
from predtask.models.base import Family, Subject, make_subject
from predtask.models.families import family_of
from predtask.register.runs import Run
from predtask.study import Study
from predtask.tasks.base import Task
from predtask.trials.choice import Candidate, choose
from predtask.trials.cohort import Cohort, find_cohort
from predtask.trials.labels import names_for
from predtask.trials.pooling import check_files
from predtask.trials.rows import Reading, RunTrials
from predtask.trials.sources import file_sheet, frame_sheet, sort_paths
from predtask.trials.tables import TableReader

if TYPE_CHECKING:
    import pandas as pd

GROUPING = ("participant", "session", "run", "trial", "pot")
TELLING = 10  # two runs that agree on this many trials are one run, given twice


@dataclass
class Selection:
    task: Task
    family: Family
    subjects: list[Subject] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    kind: Kind = "scanned"
    skipped: Counter[str] = field(default_factory=Counter)  # rows of tables, by the reason
    # Only journals tell these.
    cohort: Cohort | None = None
    protocols: list[Protocol] = field(default_factory=list)
    optimized: int = 0  # how many participants had searched schedules
    unfinished: dict[str, str] = field(default_factory=dict)  # by participant, in words

    @property
    def records(self) -> frozenset[str]:
        """A record's random ID for each participant, by which a withdrawal finds the outputs that hold them."""
        labels = {subject.id for subject in self.subjects}
        return frozenset(person.key for person in (self.cohort.people if self.cohort else ()) if person.id in labels)

    @property
    def summary(self) -> str:
        subjects = self.subjects
        sessions = sum(len(set(each["session"])) if "session" in each.columns else 1 for each in subjects)
        trials = sum(len(each["trial"]) for each in subjects)
        missed = sum(int(np.isnan(each[self.family.required[0]]).sum()) for each in subjects)
        reasons = ", ".join(f"{reason}: {rows}" for reason, rows in self.skipped.items() if rows)
        return (
            f"Found {count(len(subjects), 'participant')} ({listed([each.id for each in subjects])}), "
            f"{count(sessions, 'session')}, {sum(int(each.firsts.sum()) for each in subjects)} series and "
            f"{count(trials, 'trial')} ({missed} missed); {count(self.skipped.total(), 'row')} skipped"
            f"{f' ({reasons})' if reasons else ''}."
        )


def select(
    sources: "Sequence[Path] | pd.DataFrame", task: Task, study: Study, reading: Reading | None = None
) -> Selection:
    """Journals bring their own protocol, and predtask's tables their scale. Other tables get the study's."""
    selection, reading = Selection(task, family_of(task)), reading or Reading()
    _check_options(selection.family, reading)
    required = selection.family.required
    if not isinstance(sources, Sequence):
        _add_tables(selection, [(frame_sheet(sources, required, reading), "trials")], study, reading)
    elif (paths := sort_paths(sources, task.name))[0]:
        if reading.where or reading.arms or reading.empty_rows or reading.missing:
            raise Refusal(
                f"--where, --empty-rows, --missing and --arms are for tables, but {paths[0][0]} has journals. Leave "
                "them out."
            )
        cohort = find_cohort(paths[0], [task.name], reading.kind, allow_incomplete=reading.allow_incomplete)
        selection = select_recorded(cohort, task, reading.scale)
    else:
        sheets = (
            (file_sheet(path, required, reading), name)
            for path, name in names_for(paths[1], labels="participant" not in reading.ignored).items()
        )
        _add_tables(selection, sheets, study, reading)
    if not selection.subjects:
        places = (
            (", ".join(map(str, sources[:3])) or "The list of paths")
            if isinstance(sources, Sequence)
            else "The DataFrame"
        )
        nothing = f"{places} holds no {task.name} trials to fit. Give a data folder, or name tables as in logs/*.csv."
        raise Refusal(" ".join([nothing, *selection.notes]))
    selection.notes += selection.family.remarks(selection.subjects)
    return selection


def _check_options(family: Family, reading: Reading) -> None:
    known = [*family.required, *family.optional, *GROUPING]
    for ours, theirs in reading.renames.items():
        if ours not in known:
            raise Refusal(f"--column {ours}=...: predtask has no column `{ours}`. {suggest(ours, known)}")
        if ours in family.required and theirs.lower() == "none":
            raise Refusal(f"--column {ours}=none: no fit can do without `{ours}`. Name the table's column for it.")
    if reading.arms and len({name.lower() for name in reading.arms}) != family.arms:
        raise Refusal(
            "--arms names the bandit's four arms, in order, such as `--arms 0,1,2,3`. Correct it, or leave it out."
        )


def select_recorded(cohort: Cohort, task: Task, scale: float | None = None) -> Selection:
    selection = Selection(task, family_of(task), notes=cohort.notes, kind=cohort.kind, cohort=cohort)
    protocols = selection.protocols
    for person, runs in cohort.runs(task.name):
        for part in (part for run in runs for part in run.parts):
            if part.setup.protocol not in protocols:
                protocols.append(part.setup.protocol)
        first = runs[0].parts[0].setup
        if scale and scale < first.protocol.scale:
            raise Refusal(f"--scale {scale:g} is below the scale of participant {person.id}'s runs. Leave it out.")
        if own := [_recorded_trials(selection.family, run) for run in runs if run.trials]:
            selection.subjects.append(_subject(selection.family, own, scale))
            selection.optimized += first.optimized is not None
            done, planned = sum(run.done for run in runs), first.protocol.runs[task.name]
            if done < planned:
                selection.unfinished[person.id] = f"unfinished ({done} of {planned} runs)"
    if len(protocols) > 1:
        keys = ", ".join(protocols[0].differences(protocols[1])[:5])
        selection.notes.append(f"These runs used {len(protocols)} different protocols (they differ in {keys}).")
    return selection


def _recorded_trials(family: Family, run: Run) -> RunTrials:
    trials, first = run.trials, run.parts[0]
    numeric = (*family.required, *family.optional)
    columns = {
        name: np.array([getattr(trial, name) for trial in trials], dtype=float if name in numeric else None)
        for name in (*numeric, "trial", "pot")
        if hasattr(trials[0], name)
    }
    constants = first.setup.protocol.constants
    return RunTrials(
        str(first.path),
        run.id.participant,
        run.id.session,
        run.id.run,
        columns,
        constants,
        True,
        first.kind,
        run.attempt,
    )


def _add_tables(selection: Selection, sheets: Iterable[tuple[Sheet, str]], study: Study, reading: Reading) -> None:
    reader = TableReader(
        selection.task, selection.family, load_protocol(study.conditions).constants, reading, selection.skipped
    )
    found = [run for sheet, nameless in sheets for run in reader.runs(sheet, nameless)]
    if not reading.ids_are_settled:
        check_files(found)
    choice = choose((Candidate(run.participant, run.kind, run.excluded) for run in found), reading.kind)
    selection.kind = choice.kind
    selection.notes += choice.notes
    by_person = defaultdict(list)
    for run in found:
        if choice.takes(run.participant, run.kind):
            by_person[run.participant.lower()].append(run)
    for runs in sorted(by_person.values(), key=lambda runs: natural(runs[0].participant)):
        selection.subjects.append(_subject(selection.family, list(_once_each(selection, runs)), reading.scale))


def _once_each(selection: Selection, runs: Sequence[RunTrials]) -> Iterator[RunTrials]:
    """One participant's runs: each of ours at its latest attempt, with its parts joined, and none twice."""
    together = defaultdict(list)
    for place, run in enumerate(runs):
        together[(run.session, run.run) if run.ours and run.run is not None else place].append(run)
    seen = set()
    for sources in together.values():
        latest = max(run.attempt for run in sources)
        selection.skipped["replaced attempts"] += sum(len(run) for run in sources if run.attempt < latest)
        run = _joined(selection, [run for run in sources if run.attempt == latest])
        content = tuple(run.columns[name].tobytes() for name in selection.family.required)
        if content in seen and len(run) >= TELLING and not np.isnan(run.columns[selection.family.required[0]]).all():
            selection.skipped["given twice"] += len(run)
        else:
            seen.add(content)
            yield run


def _joined(selection: Selection, parts: Sequence[RunTrials]) -> RunTrials:
    if len(parts) == 1:
        return parts[0]
    columns = _concatenated(parts)
    sources = [part.source for part in parts for _ in range(len(part))]
    _, firsts, numbers = np.unique(columns["trial"], return_index=True, return_inverse=True)
    for name in selection.family.required:
        ours, first = (
            np.nan_to_num(columns[name], nan=-np.inf),
            np.nan_to_num(columns[name][firsts[numbers]], nan=-np.inf),
        )
        for row in np.flatnonzero(ours != first):
            raise Refusal(
                f"{sources[firsts[numbers[row]]]} and {sources[row]} differ on participant {parts[0].participant}'s "
                f"run {parts[0].run}, trial {columns['trial'][row]}. If they are two people, give one another ID; "
                "else leave one file out."
            )
    selection.skipped["given twice"] += len(sources) - len(firsts)
    return replace(parts[0], columns={name: column[firsts] for name, column in columns.items()})


def _concatenated(runs: Sequence[RunTrials]) -> dict[str, Any]:
    shared = [name for name in runs[0].columns if all(name in run.columns for run in runs)]
    return {name: np.concatenate([run.columns[name] for run in runs]) for name in shared}


def _subject(family: Family, runs: Sequence[RunTrials], scale: float | None) -> Subject:
    if all(run.run is not None for run in runs):
        runs = sorted(runs, key=lambda run: (natural(str(run.session or "")), natural(str(run.run))))
    columns, lengths = _concatenated(runs), list(map(len, runs))
    labels = [number if run.run is None else run.run for number, run in enumerate(runs, start=1)]
    columns["run"] = np.repeat(np.array(labels, dtype=object), lengths)
    if all(run.session is not None for run in runs):
        columns["session"] = np.repeat(np.array([run.session for run in runs], dtype=object), lengths)
    series = [(number, key) for number, run in enumerate(runs) for key in family.series_within_run(run.columns)]
    return make_subject(
        runs[0].participant,
        columns,
        [number for number, _ in series],
        series,
        family.constants(runs[0].constants, scale),
    )
