"""Tables and their numbers as a page shows them. None is wider than a sheet of A4, and none scrolls."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup, escape

from predtask.analysis.report.blocks import Table
from predtask.core.errors import printable

PAGE_WIDTH, PADDING = 112, 2  # in digits, at the size of print
LONGEST_WORD = 16  # a longer one may be broken
ROUNDING_ERROR = 1e-9
INTERVAL = re.compile(r"\(-?[\d.]{1,9} to -?[\d.]{1,9}\)")  # which no line break may part


def number(value: Any, column: str = "") -> str:
    """Return a value as a table's cell shows it. The column's name tells whether it is a p value."""
    if value is None or value != value:
        return "\N{EN DASH}"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return printable(str(value))
    if column == "p" or column.startswith("p_"):
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    if value.is_integer():
        return f"{value:z.0f}"
    if ROUNDING_ERROR < abs(value) < 0.005:
        return f"{value:.2g}"
    if abs(value) >= 100:
        return f"{value:.1f}"
    return f"{value:.2f}" if abs(value) >= 10 else f"{value:z.3f}"


def stated_p(p: float) -> str:
    """Return a p value as a sentence states it."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def rounded(value: float, low: float, high: float) -> tuple[str, ...]:
    """Return an estimate and its interval's ends, with the decimals that show two digits of the interval's width."""
    width = high - low
    decimals = 1 - math.floor(math.log10(width)) if ROUNDING_ERROR < width < math.inf else 2
    decimals = max(decimals, 2 if abs(value) < 10 else 1)
    if low * high > 0 and (nearest := min(abs(low), abs(high))) > ROUNDING_ERROR:  # it must not seem to reach 0
        decimals = max(decimals, min(-math.floor(math.log10(2 * nearest)), decimals + 2))
    return tuple(f"{each:z.{decimals}f}" for each in (value, low, high))


def with_interval(value: float, low: float, high: float, words: str = "") -> str:
    """Return an estimate with its interval in brackets, after any such `words` as "95% interval"."""
    if math.isnan(high - low):
        return number(float(value))
    estimate, first, last = rounded(value, low, high)
    return f"{estimate} ({f'{words} ' if words else ''}{first} to {last})"


class _Column(NamedTuple):
    heading: str
    cells: list[str]
    is_text: bool

    @property
    def least_width(self) -> int:
        longest = max((len(word) for text in (self.heading, *self.cells) for word in text.split()), default=0)
        intervals = [len(each) for cell in self.cells for each in INTERVAL.findall(cell)]
        return max([min(longest, LONGEST_WORD), *intervals]) + PADDING


def html_table(table: Table) -> Markup:
    """Return the table as HTML. One that is too wide becomes several, each with the columns that are its keys."""
    headings = table.headings or {name: str(name).replace("_", " ") for name in table.frame}
    columns = []
    for name, heading in headings.items():
        if name in table.frame:
            values = table.frame[name].astype(object).where(table.frame[name].notna(), None).tolist()
            values = [words.get(value, value) for value in values] if (words := table.words.get(name)) else values
            is_text = any(isinstance(value, str | bool) for value in values)
            columns.append(_Column(heading, [number(value, str(name)) for value in values], is_text))
    keys, parts = columns[: table.keys], [columns[: table.keys + 1]]
    for column in columns[table.keys + 1 :]:
        if sum(each.least_width for each in (*parts[-1], column)) > PAGE_WIDTH:
            parts.append(list(keys))
        parts[-1].append(column)
    return Markup("".join(map(_html, parts)))


def _html(columns: Sequence[_Column]) -> str:
    def row(tag: str, texts: Sequence[str]) -> str:
        cells = []
        for column, text in zip(columns, texts, strict=True):
            is_long = any(len(word) > LONGEST_WORD for word in text.split())
            kind = ' class="text long"' if is_long else ' class="text"' if column.is_text else ""
            whole = (
                INTERVAL.sub(r'<span class="whole">\g<0></span>', str(escape(text))) if "(" in text else escape(text)
            )
            cells.append(f"<{tag}{kind}>{whole}</{tag}>")
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(row("td", texts) for texts in zip(*(column.cells for column in columns), strict=True))
    return f"<table><thead>{row('th', [each.heading for each in columns])}</thead><tbody>{body}</tbody></table>"
