"""Keeping predtask's own rows of participants.tsv true. Every other byte of a lab's table stays as it is."""

import codecs
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from predtask.errors import Refusal, warn
from predtask.export.glossary import COLUMNS, PARTICIPANT_COLUMNS
from predtask.export.manifest import WrittenRow
from predtask.files import tsv
from predtask.files.text import MB, read_bytes
from predtask.files.tsv import Row

TABLE, SIDECAR = Path("participants.tsv"), Path("participants.json")
EMPTY = ("", "n/a")


class Participant(NamedTuple):
    folder: str  # such as sub-07
    id: str
    record: str
    details: Row


class ParticipantsTable:
    def __init__(self, dataset: Path, written: Mapping[str, WrittenRow]) -> None:
        self._path, self.written = dataset / TABLE, dict(written)
        self._sidecar_before = _our_sidecar(dataset)
        self._described, is_new = bool(self._sidecar_before), not (self._path.exists() or (dataset / SIDECAR).exists())
        self.sidecar: dict[str, Any] | None = dict(PARTICIPANT_COLUMNS) if is_new else None  # where it must be written
        if self._path.exists():
            self._before = read_bytes(self._path, 16 * MB)
            text = self._before.decode("utf-8", "surrogateescape")
        else:
            self._before, self._described = b"", self._described or is_new
            text = tsv.line(["participant_id", *(PARTICIPANT_COLUMNS if self._described else ())])
        self._end = "\r\n" if "\r\n" in text else "\r" if "\r" in text else "\n"
        self._rows = [line.split("\t") for line in text.rstrip("\r\n").split(self._end)]
        self._names = [name.strip('\ufeff" ') for name in self._rows[0]]
        if self._before.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in self._before:
            raise Refusal(
                f"{self._path} is not UTF-8, as BIDS requires, and adding to it would damage it. Save it as UTF-8."
            )
        if self._names[0] != "participant_id":
            raise Refusal(
                f"{self._path} doesn't begin with the column participant_id and a tab, as BIDS requires. Mend it first."
            )
        self._changed = False
        # A new table must list every participant folder there is.
        for folder in () if self._before else sorted(path.name for path in dataset.glob("sub-*") if path.is_dir()):
            self._row(folder)

    def _find(self, folder: str) -> list[str] | None:
        return next((row for row in self._rows[1:] if row[0].strip('" ') == folder), None)

    def _row(self, folder: str) -> list[str]:
        if (row := self._find(folder)) is None:
            self._rows.append(row := [folder, *["n/a"] * (len(self._names) - 1)])
            self._changed = True
        return row

    def put(self, people: Sequence[Participant], *, replace: bool) -> None:
        """Another's columns may code age or sex otherwise, so only our own are filled in."""
        if self._described and "group" not in self._names and any("group" in each.details for each in people):
            self._names.append("group")
            self._rows = [[*row, "n/a" if place else "group"] for place, row in enumerate(self._rows)]
            self.sidecar = (self.sidecar or self._sidecar_before) | {"group": COLUMNS["group"]}
        for folder, label, record, details in people:
            earlier, added = self.written.get(folder), self._find(folder) is None
            cells = {
                name: tsv.cell(value)
                for name, value in details.items()
                if name in self._names and (self._described or (earlier and name in earlier.cells))
            }
            self._set(self._row(folder), cells, earlier.cells if earlier else {}, replace=replace)
            self.written[folder] = WrittenRow(
                participant=label, record=record, cells=cells, added=added or bool(earlier and earlier.added)
            )

    def _set(
        self, row: list[str], cells: Mapping[str, str], earlier: Mapping[str, str], *, replace: bool = False
    ) -> None:
        for name, cell in cells.items():
            place = self._names.index(name) if name in self._names else len(row)
            if place >= len(row) or row[place] == cell:
                continue
            if row[place] in (*EMPTY, earlier.get(name)) or (replace and cell != "n/a"):
                row[place], self._changed = cell, True
            elif cell != "n/a":
                warn(
                    f"{self._path} gives {row[0]} the {name} {row[place]}, and predtask has {cell}. It is left; "
                    "--replace changes it."
                )

    def take_out(self, folders: Collection[str], has_files: Callable[[str], bool]) -> None:
        """Our cells go. The row stays while it has the lab's own, or the dataset has files of that participant."""
        for folder in folders:
            earlier, row = self.written.pop(folder, None), self._find(folder)
            if row is None or not (earlier or self._described):
                continue
            ours = (
                earlier.cells
                if earlier
                else {name: cell for name, cell in zip(self._names, row, strict=False) if name in PARTICIPANT_COLUMNS}
            )
            self._set(row, dict.fromkeys(ours, "n/a"), ours)
            if (not earlier or earlier.added) and not has_files(folder) and all(cell in EMPTY for cell in row[1:]):
                self._rows.remove(row)
                self._changed = True

    def content(self) -> bytes | None:
        """None if nothing has changed."""
        lines = ("\t".join(row) + self._end for row in self._rows)
        return "".join(lines).encode("utf-8", "surrogateescape") if self._changed else None


def _our_sidecar(dataset: Path) -> dict[str, Any]:
    """A lab may have added columns of its own to it."""
    try:
        described = json.loads((dataset / SIDECAR).read_bytes())
        return dict(described) if all(described[name] == ours for name, ours in PARTICIPANT_COLUMNS.items()) else {}
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return {}
