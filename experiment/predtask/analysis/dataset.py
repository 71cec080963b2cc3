"""The trials to be fitted, from journals or from other people's tables."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from predtask.analysis.cohort import Cohort, choose_kind, find_cohort
from predtask.design.protocol import Protocol, load_protocol
from predtask.errors import Refusal, suggest
from predtask.files.sheets import MISSING, NUMBER, Sheet, read_sheet
from predtask.models.base import Columns, Family, Subject, make_subject
from predtask.models.families import family_of
from predtask.register.people import Run, natural, recorded_design
from predtask.study import DEFAULTS
from predtask.tasks.base import Task

GROUPING = ("participant", "session", "run", "trial", "pot")


@dataclass
class Dataset:
    task: Task
    family: Family
    subjects: list[Subject] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    cohort: Cohort | None = None  # where the trials came from journals
    protocols: list[Protocol] = field(default_factory=list)  # the different ones in those journals
    kind: str = "scanned"
    tuned: int = 0  # how many participants had searched schedules
    unfinished: dict[str, str] = field(default_factory=dict)  # by participant, in words


def load_dataset(
    paths: Sequence[Path],
    task: Task,
    *,
    renames: Mapping[str, str] | None = None,
    scale: float | None = None,
    kind: str | None = None,
) -> Dataset:
    dataset = Dataset(task, family_of(task))
    paths = list({path.resolve(): path for path in paths}.values())
    recorded = [path for path in paths if path.is_dir() or path.suffix == ".jsonl"]
    # The plain table beside a journal holds the same trials.
    tables = [path for path in paths if path not in recorded and path.with_suffix(".jsonl") not in recorded]
    if recorded and tables:
        raise Refusal(f"{tables[0]} is a table, but {recorded[0]} holds journals. Fit one kind of input at a time.")
    if recorded:
        _add_journals(dataset, find_cohort(recorded, [task.name], kind), scale)
    else:
        family, renames = dataset.family, renames or {}
        known = [*family.required, *family.optional, *GROUPING]
        for ours in renames:
            if ours not in known:
                raise Refusal(f"--column {ours}=...: predtask has no column `{ours}`. {suggest(ours, known)}")
        remedy = "Name the file's own column with --column OURS=THEIRS."
        add_sheets(
            dataset, [read_sheet(path, family.required, renames=renames, remedy=remedy) for path in tables], scale, kind
        )
    if not dataset.subjects:
        places = ", ".join(map(str, paths[:3]))
        raise Refusal(
            " ".join(
                [f"{places} holds no {task.name} trials to fit. Give a folder of journals, or tables.", *dataset.notes]
            )
        )
    return dataset


def _add_journals(dataset: Dataset, cohort: Cohort, scale: float | None) -> None:
    dataset.cohort, dataset.notes, dataset.kind = cohort, cohort.notes, cohort.kind
    seen: list[dict[str, Any]] = []
    for person, runs in cohort.runs(dataset.task.name):
        stated = runs[0].parts[0].setup.protocol
        for part in (part for run in runs for part in run.parts):
            if part.setup.protocol not in seen:
                seen.append(part.setup.protocol)
                dataset.protocols.append(recorded_design(part.header, part.setup).protocol)
        protocol = dataset.protocols[seen.index(stated)]
        if scale and scale < protocol.scale:
            raise Refusal(f"--scale {scale:g} is below the scale of participant {person.id}'s runs. Leave it out.")
        if any(run.trials for run in runs):
            dataset.subjects.append(recorded_subject(dataset.family, person.id, runs, protocol, scale))
            dataset.tuned += runs[0].parts[0].setup.optimized is not None
            done, planned = sum(run.done for run in runs), dataset.task.runs(protocol)
            if done < planned:
                dataset.unfinished[person.id] = f"unfinished ({done} of {planned} runs)"
    if len(seen) > 1:
        keys = ", ".join(dataset.protocols[0].differences(dataset.protocols[1])[:5])
        dataset.notes.append(f"These runs used {len(seen)} different protocols (they differ in {keys}).")


def recorded_subject(
    family: Family, label: str, runs: Sequence[Run], protocol: Protocol, scale: float | None = None
) -> Subject:
    trials = [trial for run in runs for trial in run.trials]
    numbers = [run.number for run in runs for _ in run.trials]
    columns = {
        name: np.array([trial[name] for trial in trials], dtype=float) for name in (*family.required, *family.optional)
    }
    columns |= {name: np.array([trial[name] for trial in trials]) for name in ("trial", "pot") if name in trials[0]}
    series = list(zip(numbers, family.series_within_run(columns), strict=True))
    return make_subject(label, columns | {"run": numbers}, numbers, series, family.constants(protocol, scale))


def add_sheets(dataset: Dataset, sheets: Sequence[Sheet], scale: float | None, kind: str | None = None) -> None:
    family = dataset.family
    constants = family.constants(load_protocol(DEFAULTS / "conditions"), scale)
    kinds = [_kinds(sheet) for sheet in sheets]
    dataset.kind = choose_kind({each for column in kinds for each in column}, kind, dataset.notes)
    pieces: dict[str, list[Columns]] = defaultdict(list)
    labels: dict[str, str] = {}
    for sheet, column in zip(sheets, kinds, strict=True):
        for label, piece in _runs_in(
            sheet, family, constants, [each == dataset.kind for each in column], dataset.notes
        ):
            pieces[labels.setdefault(label.lower(), label)].append(piece)
    for label in sorted(pieces, key=natural):
        own = pieces[label]
        if all("run" in piece for piece in own):
            own.sort(key=lambda piece: [natural(str(piece[name][0])) for name in ("session", "run") if name in piece])
        for number, piece in enumerate(own, start=1):
            piece.setdefault("run", np.full(len(piece["trial"]), number, dtype=object))
        columns = {
            name: np.concatenate([piece[name] for piece in own])
            for name in own[0]
            if all(name in piece for piece in own)
        }
        runs = [number for number, piece in enumerate(own) for _ in piece["trial"]]
        series = [(number, key) for number, piece in enumerate(own) for key in family.series_within_run(piece)]
        dataset.subjects.append(make_subject(label, columns, runs, series, constants))


def _kinds(sheet: Sheet) -> list[str]:
    """A table that predtask printed says which kind each row is. Any other counts as real."""
    rows = len(sheet.row_numbers)
    if "rehearsal" not in sheet.columns:
        return ["scanned"] * rows
    pairs = zip(sheet.columns["rehearsal"], sheet.columns.get("kind", [""] * rows), strict=True)
    return [
        "rehearsal" if _is_yes(rehearsal) else "pilot" if kind == "pilot" else "scanned" for rehearsal, kind in pairs
    ]


def _is_yes(cell: str) -> bool:
    return _label(cell) in (1, "true", "yes")


def _label(cell: str) -> int | str:
    """A run's or session's name, the same whether a spreadsheet saved it as 1, 01 or 1.0."""
    number = float(cell.replace(",", ".")) if NUMBER.fullmatch(cell) else 0.5
    return int(number) if number.is_integer() else cell.lower()


def _runs_in(
    sheet: Sheet, family: Family, constants: Any, wanted: list[bool], notes: list[str]
) -> Iterator[tuple[str, Columns]]:
    """Each participant's runs in one file, with their rows in the order shown."""
    columns = family.read(sheet, constants)
    keys = {name: grouping_column(sheet, name) for name in ("participant", "session", "run")}
    groups: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    excluded: Counter[str] = Counter()
    for row, (participant, session, run) in enumerate(zip(*keys.values(), strict=True)):
        if "excluded" in sheet.columns and "rehearsal" in sheet.columns and _is_yes(sheet.columns["excluded"][row]):
            excluded[participant] += 1
        elif wanted[row]:
            groups[participant.lower(), session, run].append(row)
    notes += [f"Left out: participant {label}, who is excluded." for label in excluded]
    numbers = (
        np.array(sheet.numbers("trial", -1e9, 1e9, whole=True, required=True), dtype=int)
        if "trial" in sheet.columns
        else None
    )
    for (_, session, run), rows in groups.items():
        if numbers is not None:
            rows.sort(key=numbers.__getitem__)
        piece = {name: column[rows] for name, column in columns.items()}
        piece["trial"] = np.arange(1, len(rows) + 1) if numbers is None else numbers[rows]
        piece |= {
            name: np.full(len(rows), x, dtype=object)
            for name, x in (("session", session), ("run", run))
            if x is not None
        }
        _check_series(sheet, rows, piece, family.series_within_run(piece))
        yield keys["participant"][rows[0]], piece


def grouping_column(sheet: Sheet, name: str) -> list[Any]:
    """The column, or for want of one, the label in the file's name."""
    if name in sheet.columns:
        cells = sheet.columns[name]
        # Initials such as NA are somebody's ID.
        if empty := [
            row for row, cell in enumerate(cells) if cell.lower() in (("", "n/a") if name == "participant" else MISSING)
        ]:
            raise sheet.refusal(empty[0], f"`{sheet.titles[name]}` is empty. Fill it in on every row.")
    else:
        found = re.search(rf"(?:^|[_\W]){'sub' if name == 'participant' else name[:3]}-([A-Za-z0-9]+)", sheet.path.stem)
        if not found and name != "participant":
            return [None] * len(sheet.row_numbers)
        cells = [found[1] if found else sheet.path.stem] * len(sheet.row_numbers)
    labels = {cell: re.sub("(?i)^sub-", "", cell) if name == "participant" else _label(cell) for cell in set(cells)}
    if any(isinstance(label, int) for label in labels.values()):
        for cell, rows in Counter(cells).items():
            if rows == 1 and isinstance(labels[cell], str):
                raise sheet.refusal(
                    cells.index(cell), f"`{name}` is {cell[:40]!r}, but a number on other rows. Correct it."
                )
    return [labels[cell] for cell in cells]


def _check_series(sheet: Sheet, rows: list[int], piece: Columns, series: Sequence[Any]) -> None:
    seen: dict[tuple[Any, int], int] = {}
    opening: dict[Any, int] = {}
    for place, key in enumerate(zip(series, piece["trial"].tolist(), strict=True)):
        if (earlier := seen.setdefault(key, place)) != place:
            raise sheet.refusal(
                rows[place],
                f"trial {key[1]} is repeated from row {sheet.row_numbers[rows[earlier]]}. "
                "Remove one, or add a `run` column that tells them apart.",
            )
        if "sd" in piece and piece["sd"][opening.setdefault(key[0], place)] != piece["sd"][place]:
            raise sheet.refusal(rows[place], f"pot {key[0]} has another SD here than before. Give each SD its own pot.")
    if "pot" not in piece:
        return
    # A slip in one row's name would quietly make a pot of its own, and take that trial from the right one.
    sizes = Counter(series)
    traits = {pot: [piece[name][place] for name in ("sd", "ev") if name in piece] for pot, place in opening.items()}
    for pot in (pot for pot, size in sizes.items() if size == 1 and opening[pot] < len(rows) - 1):
        if twin := next((other for other in sizes if other != pot and traits[other] == traits[pot]), None):
            raise sheet.refusal(
                rows[opening[pot]],
                f"pot {pot!r} has only this trial. If it is {twin!r}, correct its name; else remove the row.",
            )
