"""Setting charts side by side at a journal's column width, with room for all their text. Lengths are in points."""

import math
import string
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import escape

from predtask.analysis.report.blocks import Figure
from predtask.analysis.report.figures.axes import Axis, Scale
from predtask.analysis.report.figures.marks import Guide, Mark
from predtask.analysis.report.figures.text import FONT, LINE, SIZE, Anchor, width, wrapped, written

POINTS_PER_MM = 72 / 25.4
ONE_COLUMN, TWO_COLUMNS = 85, 174  # mm
HEIGHT = 100  # of a chart's inner area
GAP, TICK = 4, 2.5
LONGEST_LABEL, LEAST_SLOT = 80, 24  # of a category


class Chart(NamedTuple):
    """One panel of a figure. Later marks lie over earlier ones."""

    x: Axis
    y: Axis
    marks: Sequence[Mark]
    title: str = ""


class _Panel:
    """A chart with its text wrapped to a width, and the margins that this text needs."""

    def __init__(self, chart: Chart, letter: str, room: float, height: float) -> None:
        self.chart, self.letter, self.room = chart, letter, room
        self.x, self.y = (Scale(axis, list(self._values(name))) for name, axis in (("x", chart.x), ("y", chart.y)))
        longest = min(LONGEST_LABEL * 1.5, 0.4 * room)
        self.y_labels = {at: wrapped(text, longest) for at, text in self.y.ticks(max(3, int(height / 14))).items()}
        lines = max(map(len, self.y_labels.values()), default=1)
        self.height = len(self.y_labels) * (LINE * lines + 2 * GAP) if chart.y.levels else height
        self.height = max(self.height, min(height, 40 * len(self.y_labels)))
        self.y_title = wrapped(chart.y.title, self.height, 4)
        widest = max((width(line) for label in self.y_labels.values() for line in label), default=0)
        self.left = LINE * len(self.y_title) + GAP + widest + TICK + GAP
        self.inner = room - self.left - 2 * GAP
        self.x_labels, self.upright = self._x_labels()
        self.x_title = wrapped(chart.x.title, self.inner, 4)
        self.title = wrapped(chart.title, room - 4 * GAP, 4)
        self.top = LINE * max(len(self.title), bool(letter)) + 2 * GAP
        sizes = [LINE * len(x) if self.upright else max(map(width, x), default=0) for x in self.x_labels.values()]
        self.depth = TICK + 2 + max(sizes, default=0)
        self.bottom = self.depth + 2 + LINE * len(self.x_title) + GAP

    def _values(self, name: str) -> Iterator[np.ndarray]:
        """Yield all that the marks place on the axis of this name."""
        has_intervals = name == ("x" if self.chart.y.levels else "y")
        for mark in self.chart.marks:
            roles = (name, "low", "high") if has_intervals else (name,)
            yield from (column.values for role, column in mark.columns.items() if role in roles)
            if isinstance(mark, Guide) and getattr(mark, name) is not None:
                yield np.array([getattr(mark, name)])

    def _x_labels(self) -> tuple[dict[float, tuple[str, ...]], bool]:
        """Return the labels by their numbers, and whether they stand upright."""
        if levels := self.chart.x.levels:
            slot = self.inner / len(levels)
            upright = slot >= 2 * LEAST_SLOT or all(width(x) < slot - 2 for y in levels.values() for x in y.split())
            room, most = (slot - 2, 6) if upright else (LONGEST_LABEL, max(1, int(slot / LINE)))
            return {at: wrapped(text, room, most) for at, text in self.x.ticks(0).items()}, upright
        widest = max(map(width, self.x.ticks(6).values()), default=0)
        self.inner -= max(0, widest / 2 - 2 * GAP)  # the last label may stand at the very end
        most = int(np.clip(self.inner / (widest + 4 * GAP), 2, 8))
        return {at: (text,) for at, text in self.x.ticks(most).items()}, True

    def svg(self, top: float, height: float) -> str:
        """Return the panel, with its inner area beginning `top` below its row's edge."""
        x, y, left, floor = self.x, self.y, self.left, top + height
        x.start, x.end = left, left + self.inner
        y.start, y.end = (top, floor) if y.axis.levels else (floor, top)
        frame, labels = f"M{left:.1f} {top:.1f}V{floor:.1f}h{self.inner:.1f}", []
        for at, lines in self.x_labels.items():
            place, below = float(x.place(at)), floor + TICK + 2
            frame += f"M{place:.1f} {floor:.1f}v{TICK}"
            middle = below + self.upright * LINE * len(lines) / 2
            anchor: Anchor = "middle" if self.upright else "end"
            labels.append(written(lines, place, middle, anchor, upright=self.upright, style=' class="x"'))
        for at, lines in self.y_labels.items():
            frame += f"M{left:.1f} {y.place(at):.1f}h-{TICK}"
            labels.append(written(lines, left - TICK - 2, float(y.place(at)), "end", style=' class="y"'))
        under = floor + self.depth + 2 + LINE * len(self.x_title) / 2
        titles = [
            written(self.x_title, left + self.inner / 2, under, "middle", style=' class="x-title"'),
            written(self.y_title, 1 + LINE * len(self.y_title) / 2, top + height / 2, "middle", upright=False,
                    style=' class="y-title"'),
            written([self.letter] * bool(self.letter), 1, 1 + LINE / 2, style=' font-weight="bold"'),
            written(self.title, 3 * GAP, 1 + LINE * len(self.title) / 2),
        ]  # fmt: skip
        marks = (f'<g{_sources(mark)} fill="none">{mark.svg(x, y)}</g>' for mark in self.chart.marks)
        axes = f'<path class="axes" d="{frame}" fill="none" stroke="#333" stroke-width=".5"/>'
        return "".join([*marks, axes, *labels, *titles])


def _sources(mark: Mark) -> str:
    """Return the attributes that say what a mark is, and which columns it shows."""
    named = (f' data-{role}="{x.table}:{escape(x.name)}"' for role, x in mark.columns.items() if x.table)
    return f' class="{type(mark).__name__.lower()}"{"".join(named)}'


def _kinds_of_axes(chart: Chart) -> str:
    """Return the attributes that say which axes have categories, and where any clips its marks."""
    axes = {"x": chart.x, "y": chart.y}
    clips = (f' data-{name}-clips="{min(x.limits)} {max(x.limits)}"' for name, x in axes.items() if x.clips)
    return f' data-levels="{"".join(name for name, axis in axes.items() if axis.levels)}"{"".join(clips)}'


def _legend(keys: Mapping[str, str], room: float) -> tuple[str, float]:
    """Return the keys in as many rows as they need, and their height."""
    parts, x, y, row = [], 1.0, 0.0, 0.0
    for name, color in keys.items():
        lines = wrapped(name, room - 4 * GAP, 3)
        needed = 3 * GAP + max(map(width, lines), default=0)
        if x + needed > room:
            x, y, row = 1, y + row, 0
        parts.append(f'<circle cx="{x + 3:.1f}" cy="{y + 1 + LINE / 2:.1f}" r="2.4" fill="{color}"/>')
        parts.append(written(lines, x + 2 * GAP, y + 1 + LINE * len(lines) / 2))
        x, row = x + needed + GAP, max(row, LINE * len(lines) + GAP)
    return "".join(parts), y + row


def draw(
    name: str,
    caption: str,
    charts: Sequence[Chart],
    *,
    legend: Mapping[str, str] | None = None,
    across: int = 3,
    height: float = HEIGHT,
    wide: bool = False,
    lettered: bool = True,
) -> Figure:
    """Return the charts as a figure, with at most so many `across`, under a `legend` of names and colours.

    It is one column wide if it has one chart that needs no more, and isn't `wide`. Otherwise it is two.
    """
    needed = 50 + LEAST_SLOT * max(len(chart.x.levels) for chart in charts)
    is_narrow = len(charts) == 1 and not wide and needed <= ONE_COLUMN * POINTS_PER_MM
    millimetres = ONE_COLUMN if is_narrow else TWO_COLUMNS
    whole = millimetres * POINTS_PER_MM
    across = max(1, min(across, len(charts), int(whole / needed)))
    across = math.ceil(len(charts) / math.ceil(len(charts) / across))  # four charts go two by two
    letters = string.ascii_uppercase if lettered and 1 < len(charts) <= len(string.ascii_uppercase) else ""
    panels = [_Panel(chart, letters[n : n + 1], whole / across, height) for n, chart in enumerate(charts)]
    keys, y = _legend(legend or {}, whole)
    parts = [keys]
    for row in (panels[first : first + across] for first in range(0, len(panels), across)):
        top, inner = max(panel.top for panel in row), max(panel.height for panel in row)
        for place, panel in enumerate(row):
            corner = f"{place * whole / across:.1f} {y:.1f}"
            opening = f'<g class="chart" transform="translate({corner})"{_kinds_of_axes(panel.chart)}>'
            parts.append(f"{opening}{panel.svg(top, inner)}</g>")
        y += top + inner + max(panel.bottom for panel in row)
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{millimetres}mm" height="{y / POINTS_PER_MM:.1f}mm" '
        f'viewBox="0 0 {whole:.1f} {y:.1f}" font-family="{FONT}" font-size="{SIZE}" stroke-linecap="round" '
        f'stroke-linejoin="round">{"".join(parts)}</svg>'
    )
    tables = (column.table for chart in charts for mark in chart.marks for column in mark.columns.values())
    return Figure(name, svg, caption, tuple(filter(None, dict.fromkeys(tables))))
