"""Tables as people save them: CSV, TSV or xlsx, with titles, padding, decimal commas and ragged rows."""

import csv
import io
import math
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from predtask.errors import Refusal
from predtask.files.text import MB, read_bytes, read_text

TABLE_LIMIT = 100 * MB
MAX_ROWS = 1_000_000
MAX_CELLS = 20_000_000
MAX_COLUMNS = 10_000
HEADER_WITHIN = 50
MISSING = frozenset({"", "n/a", "na", "nan", "#n/a", "null", "none"})
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")

Rows = Iterator[tuple[int, Sequence[str]]]


@dataclass(frozen=True)
class Sheet:
    path: Path
    columns: dict[str, list[str]]  # by lower-case name
    row_numbers: list[int]  # as the user's editor counts them
    titles: dict[str, str]  # each column's name as it was written

    def refusal(self, index: int, problem: str) -> Refusal:
        return Refusal(f"{self.path}, row {self.row_numbers[index]}: {problem}")

    def numbers(
        self,
        name: str,
        low: float = -math.inf,
        high: float = math.inf,
        *,
        whole: bool = False,
        required: bool = False,
        remedy: str = "Correct it.",
    ) -> list[float]:
        """A column as numbers, with NaN for a missing value."""
        cells, title = self.columns[name], self.titles[name]
        values = dict.fromkeys(cells, math.nan)
        comma_is_decimal = any("," in cell and not MAYBE_THOUSANDS.fullmatch(cell) for cell in values)

        def refusal(cell: str, problem: str) -> Refusal:
            return self.refusal(cells.index(cell), f"`{title}` is {cell[:40]!r}, {problem}")

        for cell in values:
            if cell.lower() in MISSING:
                if required:
                    raise refusal(cell, "but every row needs a number here. Fill it in.")
                continue
            plain = cell.replace("\N{MINUS SIGN}", "-")
            if not NUMBER.fullmatch(plain) or not math.isfinite(value := float(plain.replace(",", "."))):
                raise refusal(cell, "which is not a number. Correct it" + ("." if required else ", or leave it empty."))
            if MAYBE_THOUSANDS.fullmatch(plain) and not comma_is_decimal and low <= value * 1000 <= high:
                raise refusal(cell, "whose comma could mark decimals or thousands. Write it without a comma.")
            if not low <= value <= high:
                raise refusal(cell, f"outside {low:g} to {high:g}. {remedy}")
            if whole and not value.is_integer():
                raise refusal(cell, "but must be a whole number. Correct it.")
            values[cell] = value
        return [values[cell] for cell in cells]


def read_sheet(
    path: Path,
    required: Sequence[str],
    *,
    renames: Mapping[str, str] | None = None,
    limit: int = TABLE_LIMIT,
    remedy: str = "Add it to the header.",
) -> Sheet:
    """Read the table whose header has the `required` columns. `renames` maps our names to the file's."""
    return sheet_from_rows(path, _readings(path, limit), required, renames, remedy)


def sheet_from_rows(
    path: Path,
    readings: Iterable[Rows],
    required: Sequence[str],
    renames: Mapping[str, str] | None = None,
    remedy: str = "Add it to the header.",
) -> Sheet:
    theirs = {ours: _key(name) for ours, name in (renames or {}).items()}
    wanted = {theirs.get(name, name) for name in required} | set(theirs.values())
    try:
        header, rows = _find_header(readings, wanted)
        names = [_key(cell) for cell in header]
        if absent := sorted(wanted - set(names)):
            found = ", ".join(cell.strip() for cell in header if cell.strip())[:300] or "none"
            name = next((name for name in (renames or {}).values() if _key(name) == absent[0]), absent[0])
            raise Refusal(f"{path}, header row: no column `{name}` (found: {found}). {remedy}")
        while not names[-1]:
            names.pop()
        numbers, body = _body(path, names, rows)
    except csv.Error as error:
        raise Refusal(f"{path} can't be read as a table: {error}. Check its quotes, or save it again.") from None
    columns = {name: [row[place] for row in body] for place, name in enumerate(names) if name}
    titles = {name: cell.strip() for name, cell in zip(names, header, strict=False)}
    columns |= {ours: columns[name] for ours, name in theirs.items()}
    titles |= {ours: titles[name] for ours, name in theirs.items()}
    return Sheet(path, columns, numbers, titles)


def _key(name: str) -> str:
    return "_".join(name.lower().split())


def _readings(path: Path, limit: int) -> Iterable[Rows]:
    """Each way to read the file: a workbook's sheets, or text under each separator."""
    if path.suffix.lower() in {".xlsx", ".xlsm"}:
        return [_worksheet_rows(path, sheet) for sheet in _worksheets(path, limit)]
    if path.suffix.lower() in {".xls", ".ods", ".numbers"}:
        raise Refusal(f"{path}: this kind of spreadsheet can't be read. Save it as xlsx or CSV.")
    text = read_text(path, limit)
    if max(text.count("\n"), text.count("\r")) > MAX_ROWS or sum(map(text.count, "\t,;|")) > MAX_CELLS:
        raise _too_large(path)
    if any(
        line.count(separator) > MAX_COLUMNS for line in text[:MB].splitlines()[:HEADER_WITHIN] for separator in "\t,;|"
    ):
        raise _too_large(path)
    return (
        enumerate(csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True), start=1)
        for separator in "\t,;|"
    )


def _too_large(path: Path) -> Refusal:
    limits = f"{MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells"
    return Refusal(f"{path} is past the limit of {limits}. Split it into several files.")


def _worksheets(path: Path, limit: int) -> list[Any]:
    import openpyxl

    content = io.BytesIO(read_bytes(path, limit))
    try:
        if sum(member.file_size for member in zipfile.ZipFile(content).infolist()) > limit:
            raise Refusal(f"{path} unpacks to more than the limit of {limit // MB} MB. Save it as CSV.")
        with warnings.catch_warnings(action="ignore"):
            return openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError):
        raise _damaged_workbook(path) from None


def _damaged_workbook(path: Path) -> Refusal:
    return Refusal(f"{path} is not a whole xlsx workbook. Save it again, as xlsx or CSV.")


def _worksheet_rows(path: Path, sheet: Any) -> Rows:
    sheet.reset_dimensions()  # some programs state a wrong size, which would cut rows off
    try:
        for number, row in enumerate(sheet.iter_rows(values_only=True), start=1):
            yield number, ["" if cell is None else str(cell) for cell in row]
    except (zipfile.BadZipFile, ValueError, SyntaxError):
        raise _damaged_workbook(path) from None


def _find_header(readings: Iterable[Rows], wanted: set[str]) -> tuple[Sequence[str], Rows]:
    """The first row with all the wanted names, and the rows after it; failing that, the nearest thing to a header."""
    nearest: Sequence[str] = []
    best = (0, 0)
    for rows in readings:
        for _, row in islice(rows, HEADER_WITHIN):
            names = {_key(cell) for cell in row}
            if wanted <= names:
                return row, rows
            if (score := (len(wanted & names), sum(bool(cell.strip()) for cell in row))) > best:
                nearest, best = row, score
    return nearest, iter([])


def _body(path: Path, names: list[str], rows: Rows) -> tuple[list[int], list[list[str]]]:
    width = len(names)
    if width > MAX_COLUMNS:
        raise _too_large(path)
    if twice := [name for place, name in enumerate(names) if name and names.index(name) != place]:
        raise Refusal(f"{path}, header row: two columns are named `{twice[0]}`. Rename one of them.")
    numbers: list[int] = []
    body: list[list[str]] = []
    shared: dict[str, str] = {}  # one string for each distinct cell keeps large tables small
    for number, row in rows:
        if number > MAX_ROWS or len(body) * width > MAX_CELLS:
            raise _too_large(path)
        cells = [shared.setdefault(cell, cell) for cell in map(str.strip, row)]
        if not any(cells):
            continue
        if any(cells[width:]):
            raise Refusal(
                f"{path}, row {number}: it has more cells than the header's {width}. "
                "Remove the extra ones, or put quotes around cells that hold the separator."
            )
        numbers.append(number)
        body.append(cells + [""] * (width - len(cells)))
    if not body:
        raise Refusal(f"{path} has no rows below its header. Check that it is the right file.")
    return numbers, body
