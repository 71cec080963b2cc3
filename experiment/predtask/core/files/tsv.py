"""The tables that predtask writes: tab-separated UTF-8, `n/a` for a missing value, 0 and 1 for no and yes."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from predtask.core.errors import printable
from predtask.core.files.disk import write_over

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]
ROWS_AT_ONCE = 20_000


def cell(value: Any) -> str:
    """Return a value as a table holds it. A float keeps ten significant digits."""
    if value is None or value != value:  # only NaN differs from itself
        return "n/a"
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, float):
        return f"{value + 0.0:.10g}"  # adding 0 turns -0 into 0
    return _text(value) if isinstance(value, str) else str(value)


@lru_cache(1024)  # a table's words repeat
def _text(value: str) -> str:
    text = printable(value).replace("\n", " ")
    if text.lstrip().startswith(("=", "+", "-", "@")):
        text = "'" + text  # or a spreadsheet would run it as a formula
    return '"' + text.replace('"', '""') + '"' if '"' in text else text


def line(values: Iterable[Any]) -> str:
    """Return one row of a table, with its line end."""
    return "\t".join(map(cell, values)) + "\n"


def table(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    """Return a table with its header. A column that a row lacks is `n/a` there."""
    return line(columns) + "".join(line(map(row.get, columns)) for row in rows)


def write_frame(frame: "pd.DataFrame", path: Path) -> None:
    """Write a DataFrame as a table. Its cells are formatted a stretch at a time, which saves memory."""
    content = bytearray(line(frame.columns).encode())
    for start in range(0, len(frame), ROWS_AT_ONCE):
        columns = [_cells(column) for _, column in frame.iloc[start : start + ROWS_AT_ONCE].items()]
        content += "\n".join([*map("\t".join, zip(*columns, strict=True)), ""]).encode()
    write_over(path, content)


def _cells(column: "pd.Series") -> list[str]:
    """Return a column's cells, formatting each distinct value only once, and floats all at once."""
    import numpy as np  # here, since the stimulus computer writes tables without it

    codes, distinct = column.array.factorize()
    if distinct.dtype.kind == "f":
        texts = ("%.10g " * len(distinct) % tuple((np.asarray(distinct) + 0.0).tolist())).split()
    else:
        texts = list(map(cell, np.asarray(distinct, dtype=object).tolist()))
    cells: list[str] = np.array([*texts, "n/a"], dtype=object)[codes].tolist()  # a missing value has code -1
    return cells
