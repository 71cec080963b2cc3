"""A BIDS dataset's events, behavioural tables, cursor traces and participants. No date or computer's name goes in."""

import gzip
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from predtask import __version__
from predtask.errors import Refusal, count
from predtask.export.acquisitions import Matcher
from predtask.export.events import Clock, cursor_changes, events, protocol_tr
from predtask.export.glossary import COLUMNS, PARTICIPANT_COLUMNS, TRIAL_TYPES
from predtask.files import tsv
from predtask.files.ledger import remember
from predtask.files.text import MB, read_bytes, read_text
from predtask.files.tsv import Row
from predtask.journal.reading import Journal
from predtask.register.person import Person
from predtask.scan.account import scan_of
from predtask.tasks.base import Task
from predtask.tasks.prediction import PREDICTION
from predtask.trials.cohort import Cohort

CURSOR_RATE = 50
Files = dict[Path, bytes]
README = """\
Events, behavioural tables and cursor traces of reward-learning tasks, exported by predtask.

Onsets in func/ count from the start of the first stored volume, on the scanner's clock. They are not shifted
for slice-timing correction. An interrupted and resumed run has one acquisition for each of its parts;
the columns task_run and part say which. Runs without a scanner are in beh/.
"""


def as_json(content: Any) -> bytes:
    return json.dumps(content, indent=2, ensure_ascii=False).encode() + b"\n"


def export_bids(cohort: Cohort, tasks: Sequence[Task], matcher: Matcher, folder: Path, *, replace: bool) -> list[Row]:
    """Work out every file, check that none would harm the dataset, and only then write. Gives the acquisitions."""
    files: Files = {}
    people: list[Row] = []
    holdings: dict[frozenset[str], list[str]] = {}
    matched: list[Row] = []
    for person in cohort.people:
        own: Files = {}
        for task in tasks:
            cohort.check_whole(person, person.runs(task.name), for_images=True)
            for acquisition in matcher.acquisitions(person, task.name) if cohort.kind != "pilot" else ():
                own |= _part_files(acquisition.journal, acquisition.stem, acquisition.clock)
                matched.append(acquisition.row())
            own |= _behavioural_files(person, task, matcher)
        if own:
            files |= own
            holdings[frozenset([person.key])] = [name.as_posix() for name in own]
            people.append({"participant_id": next(iter(own)).parts[0], "slot": person.slot, **vars(person.details)})
    if not files:
        raise Refusal(" ".join(["There is no recorded run to export. Give a folder of journals.", *cohort.notes]))
    differing = [name for name, content in files.items() if _differs(folder / name, content)]
    if differing and not replace:
        raise Refusal(
            f"{folder / differing[0]} exists with other content ({count(len(differing), 'such file')} in "
            f"all), and nothing "
            "was written. Move those files away, or add --replace to write over them."
        )
    files = {name: content for name, content in files.items() if name in differing or not (folder / name).exists()}
    for name, content in (files | _top_level(folder, people)).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        # Replacing the name, not the content, leaves whatever a link points to unharmed.
        draft = (folder / name).with_name(f".{name.name}.new")
        draft.write_bytes(content)
        draft.replace(folder / name)
    remember(folder, holdings)
    return matched


def _differs(path: Path, content: bytes) -> bool:
    return path.read_bytes() != content if path.exists() else path.is_symlink()


def _behavioural_files(person: Person, task: Task, matcher: Matcher) -> Files:
    parts = [part for run in person.runs(task.name) for part in run.parts if not scan_of(part).exists]
    files: Files = {}
    for number, part in enumerate(parts, start=1):
        home = matcher.home(person, PREDICTION.name)  # the session of the visit
        stem = home / "beh" / f"{'_'.join(home.parts)}_task-{task.name}_run-{number}"
        files |= _part_files(part, stem, Clock(protocol_tr(part), stretch=part.setup.speed))
        columns = ["trial", *_trial_columns(task), "response_time", "task_run", "part", "kind", *task.constant_columns]
        rows = (
            _shared(part) | vars(trial) | {"response_time": trial.rt and trial.rt * part.setup.speed}
            for trial in part.trials
        )
        files[Path(f"{stem}_beh.tsv")] = tsv.table(columns, rows).encode()
        files[Path(f"{stem}_beh.json")] = as_json({"TaskName": task.name} | {name: COLUMNS[name] for name in columns})
    return files


def _trial_columns(task: Task) -> list[str]:
    return [name for name in (*task.table_columns, *task.more_columns) if name != "rt" and not name.endswith("_onset")]


def _shared(journal: Journal) -> Row:
    """With these on every row, a fit of the export is the fit of the journals."""
    return {
        "task_run": journal.id.run,
        "part": journal.id.part,
        "kind": journal.kind,
        **vars(journal.setup.protocol.constants),
    }


def _part_files(journal: Journal, stem: Path, clock: Clock) -> Files:
    task, software = journal.task, journal.setup.software
    described = [
        "response_time",
        "movement",
        "task_run",
        "part",
        "trial",
        *_trial_columns(task),
        "carried",
        "unscanned",
        "kind",
        *task.constant_columns,
    ]
    rows: list[Row] = [
        event.values
        | {"onset": round(event.onset, 4), "duration": round(event.duration, 4), "trial_type": event.trial_type}
        | _shared(journal)
        for event in events(journal, clock)
    ]
    levels = {kind: TRIAL_TYPES[kind] for kind in sorted({row["trial_type"] for row in rows})}
    presentation = {"SoftwareName": "PsychoPy", "SoftwareRRID": "RRID:SCR_006571"}
    presentation |= (
        {"SoftwareVersion": software["psychopy"], "OperatingSystem": software["system"]}
        if {"psychopy", "system"} <= software.keys()
        else {}
    )
    sidecar = {
        "TaskName": task.name,
        "StimulusPresentation": presentation,
        "trial_type": {"Description": "The screen", "Levels": levels},
    }
    cursor = {"SamplingFrequency": CURSOR_RATE, "StartTime": 0, "Columns": ["cursor"], "cursor": COLUMNS["cursor"]}
    return {
        Path(f"{stem}_events.tsv"): tsv.table(["onset", "duration", "trial_type", *described], rows).encode(),
        Path(f"{stem}_events.json"): as_json(sidecar | {name: COLUMNS[name] for name in described}),
        Path(f"{stem}_recording-cursor_physio.tsv.gz"): gzip.compress(
            "".join(_cursor(journal, clock)).encode(), 6, mtime=0
        ),
        Path(f"{stem}_recording-cursor_physio.json"): as_json(cursor),
    }


def _cursor(journal: Journal, clock: Clock) -> Iterator[str]:
    changes = cursor_changes(journal, clock)
    lines = ["n/a\n", *(tsv.line([value]) for _, value in changes)]
    samples = np.arange(0, max(clock(journal.length), 1), 1 / CURSOR_RATE)
    return (lines[index] for index in np.searchsorted([time for time, _ in changes], samples, side="right").tolist())


def _top_level(folder: Path, people: list[Row]) -> Files:
    """The dataset's own files stay as they are, but for new rows in participants.tsv."""
    description = {"Name": "Reward learning", "BIDSVersion": "1.11.0", "DatasetType": "raw"}
    files: Files = {}
    if not (folder / "dataset_description.json").exists():
        generator = {"GeneratedBy": [{"Name": "predtask", "Version": __version__}]}
        files[Path("dataset_description.json")] = as_json(description | generator)
        files |= {} if any(folder.glob("README*")) else {Path("README"): README.encode()}
    table, sidecar = folder / "participants.tsv", folder / "participants.json"
    if not table.exists():
        # A table must list every participant folder there is.
        others = sorted(
            {path.name for path in folder.glob("sub-*") if path.is_dir()} - {row["participant_id"] for row in people}
        )
        ours = not sidecar.exists()
        columns = ["participant_id", *(PARTICIPANT_COLUMNS if ours else ())]
        files[Path(table.name)] = tsv.table(columns, [*({"participant_id": name} for name in others), *people]).encode()
        return files | ({Path(sidecar.name): as_json(PARTICIPANT_COLUMNS)} if ours else {})
    lines = [line.split("\t") for line in read_text(table, 16 * MB).splitlines()]
    if not lines or lines[0][0] != "participant_id":
        raise Refusal(f"{table} doesn't begin with the column participant_id, as BIDS requires. Mend it first.")
    listed = {line[0] for line in lines}
    # Another's columns may code age or sex otherwise, so only our own are filled in.
    ours = sidecar.exists() and sidecar.read_bytes() == as_json(PARTICIPANT_COLUMNS)
    new = [
        row if ours else {"participant_id": row["participant_id"]}
        for row in people
        if row["participant_id"] not in listed
    ]
    if new:
        content = read_bytes(table, 16 * MB)
        end = b"\r\n" if b"\r\n" in content else b"\n"
        added = "".join(tsv.line(row.get(name) for name in lines[0]) for row in new).encode().replace(b"\n", end)
        files[Path(table.name)] = content.rstrip(b"\r\n") + end + added
    return files
