"""Whose a table's rows are, and of which session and run. Several people must never pass for one."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from predtask.errors import Refusal, listed
from predtask.files.sheets import MISSING, NUMBER, Sheet
from predtask.trials.rows import Label

# What programs and labs call the participant's column, the surest first.
PERSON_COLUMNS = (
    re.compile(
        r"(participant|subject|subj|sub|sbj|ppt|pp|vp|vpn|proband|person|patient|worker|user|animal)"
        r"[_.-]?(id|nr|no|num|number|code|name|label|idx)?"
    ),
    re.compile(r"prolific[_.]?p?id|pid|sid|run_id"),
)
# Names that say that a column varies within a person.
WITHIN_PERSON = re.compile(
    r"block|trial|run|sess|phase|stage|cond|task|screen|type|round|game|level|part$|half|time|onset|proced|list|loop|\.|"
    r"^(sd|ev|pot|start|reward|prediction|choice)$|mean|mu|sigma|noise|state|true|prob|value|cue|stim|context|"
    r"vol|hazard|drift|arm|colou?r"
)
FEWEST_ROWS = 5  # of a person, on average; with fewer, the column counts something else
ONE_PERSON = "`--column participant=none`"


class RowKey(NamedTuple):
    participant: str
    session: Label | None
    run: Label | None


def with_participants(sheet: Sheet) -> Sheet:
    """With a column `participant`, if one of the usual names stands for it. An empty column is none."""
    columns = dict(sheet.columns)
    if "participant" in columns and set(columns["participant"]) <= {"", "n/a"}:
        del columns["participant"]
    names = [name for pattern in PERSON_COLUMNS for name in columns if pattern.fullmatch(name)]
    distinct = {name: len({cell for cell in columns[name] if cell.lower() not in MISSING}) for name in names}
    usable = [name for name in names if 0 < distinct[name] <= max(1, len(sheet) / 2)]
    name = max(usable, key=distinct.__getitem__, default=None)
    if "participant" in columns or name is None or (distinct[name] == 1 and label_in_path(sheet.path)):
        return replace(sheet, columns=columns)
    return replace(
        sheet,
        columns=columns | {"participant": columns[name]},
        titles=sheet.titles | {"participant": sheet.titles[name]},
    )


def check_one_person(sheet: Sheet, *, joined: bool) -> None:
    """For a table that names nobody. `joined` says that its header comes again further down."""
    for name, cells in sheet.columns.items():
        if WITHIN_PERSON.search(name) or not 1 < len(values := list(dict.fromkeys(cells))) <= len(cells) / FEWEST_ROWS:
            continue
        in_blocks = sum(1 for _ in groupby(cells)) == len(values) and min(Counter(cells).values()) >= FEWEST_ROWS
        if name == "id" or (in_blocks and not label_in_path(sheet.path) and not _follows_runs(sheet, cells)):
            title = sheet.titles[name]
            raise Refusal(
                f"{sheet.path} has no column `participant`, and `{title}` "
                f"({listed([value[:20] for value in values], 4)}) may tell people apart. "
                f'If it does, add --column "participant={title}"; if the table is one person\'s, {ONE_PERSON}.'
            )
    if joined and not label_in_path(sheet.path):
        raise Refusal(
            f"{sheet.path} has its header more than once, so it may be several people's files joined together. "
            f"Give the files themselves, or add a column `participant`; if it is one person's, add {ONE_PERSON}."
        )


def _follows_runs(sheet: Sheet, cells: Sequence[str]) -> bool:
    """Whether the column only says again which session, run or pot it is."""
    keys = [sheet.columns[name] for name in ("session", "run", "pot", "sd", "ev") if name in sheet.columns]
    return bool(keys) and len(set(zip(*keys, strict=True))) == len(set(zip(*keys, cells, strict=True)))


def label_in_path(path: Path) -> str | None:
    """From `sub-` in the file's name or in a folder's. A label of letters alone goes on: `sub-ctl_01` isn't `ctl`."""
    for name in (path.stem, *(folder.name for folder in path.absolute().parents[:3])):
        if found := re.search(r"(?:^|[_\W])sub-([A-Za-z]+[-_.][0-9]+|[A-Za-z0-9]+)", name):
            return found[1]
    return None


def names_for(paths: Collection[Path]) -> dict[Path, str]:
    """Who each table is about if it doesn't say. Files of one name in different folders are different people."""
    same_name = defaultdict(list)
    for path in paths:
        same_name[path.stem.lower()].append(path)
    names = {}
    for path in paths:
        depth, others = 1, [other.absolute() for other in same_name[path.stem.lower()] if other != path]
        parts = path.absolute().parts
        while any(
            other.parent != path.absolute().parent and other.parts[-depth:-1] == parts[-depth:-1] for other in others
        ):
            depth += 1
        twin = any(other.parent == path.absolute().parent for other in others)
        names[path] = label_in_path(path) or "/".join([*parts[-depth:-1], path.name if twin else path.stem])
    return names


def row_keys(sheet: Sheet, nameless: str) -> list[RowKey]:
    """`nameless` is the participant of a table that has no such column."""
    people = [nameless] * len(sheet)
    if "participant" in sheet.columns:
        # Initials such as NA are somebody's ID.
        _check_filled(sheet, "participant", ("", "n/a"))
        labels = {cell: re.sub("(?i)^sub-", "", cell) for cell in set(sheet.columns["participant"])}
        people = [labels[cell] for cell in sheet.columns["participant"]]
    return list(map(RowKey, people, _labels(sheet, "session"), _labels(sheet, "run")))


def _check_filled(sheet: Sheet, name: str, missing: Collection[str]) -> None:
    for row in (row for row, cell in enumerate(sheet.columns[name]) if cell.lower() in missing):
        raise sheet.refusal(row, f"`{sheet.titles[name]}` is empty. Fill it in on every row.")


def _label(cell: str) -> Label:
    """A run's or session's name, the same whether a spreadsheet saved it as 1, 01 or 1.0."""
    number = float(cell.replace(",", ".")) if NUMBER.fullmatch(cell) else 0.5
    return int(number) if number.is_integer() else cell.lower()


def _labels(sheet: Sheet, name: str) -> Sequence[Label | None]:
    """The column, or for want of one, the label in the file's name."""
    if name not in sheet.columns or not any(sheet.filled(name)):
        found = re.search(rf"(?:^|[_\W]){name[:3]}-([A-Za-z0-9]+)", sheet.path.stem)
        return [found and _label(found[1])] * len(sheet)
    _check_filled(sheet, name, MISSING)
    cells = sheet.columns[name]
    labels = {cell: _label(cell) for cell in set(cells)}
    if any(isinstance(label, int) for label in labels.values()):
        for cell, rows in Counter(cells).items():
            if rows == 1 and isinstance(labels[cell], str):
                raise sheet.refusal(
                    cells.index(cell), f"`{name}` is {cell[:40]!r}, but a number on other rows. Correct it."
                )
    return [labels[cell] for cell in cells]
