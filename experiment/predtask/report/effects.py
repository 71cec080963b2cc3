"""The report's comparisons between groups and sessions, and with covariates."""

import numpy as np
from matplotlib.axes import Axes
from scipy.special import stdtrit

from predtask.analysis.cells import SCALING, Measure
from predtask.analysis.effects import LEVEL, Factor, retest_pairs
from predtask.analysis.fitting import Results
from predtask.errors import count
from predtask.report import plots
from predtask.report.charts import COLORS
from predtask.report.methods import series
from predtask.report.page import Block, Highlight, Section, Table, file_label, number, stated_p


def findings(results: Results) -> list[Block]:
    table = results.effects
    if table.empty:
        return []
    question, found = (
        f"What differs with {series(each.name for each in results.groups.compared)}?",
        table[table["p"] < LEVEL],
    )
    tests = f"{count(len(table), 'test')}, corrected for their number"
    if found.empty:
        text = f"There is no clear difference in {tests}. That doesn't show that there is none: see the intervals."
        return [Highlight(f"{question} Nothing clearly.", text)]
    sentences = [
        f"`{row.parameter}`, by {row.column} ({row.contrast}): {number(row.estimate)} (95% interval {number(row.low)} "
        f"to {number(row.high)}, {stated_p(row.p)})."
        for row in found.itertuples()
    ]
    return [
        Highlight(
            f"{question} {series(found['parameter'].unique())}.", " ".join([*sentences, f"These are from {tests}."])
        )
    ]


def section(results: Results) -> Section:
    table, measures, compared = results.effects, results.measures, results.groups.compared
    blocks: list[Block] = []
    if table.empty:
        return Section("Comparisons", blocks)
    for place, each in enumerate((each for each in compared if each.name in set(table["column"])), start=1):
        beside = next((other for other in compared if other.levels and other is not each), None)
        own = table[(table["column"] == each.name) & (table["p"] < LEVEL)]
        caption = f"By `{each.name}`. " + (
            "Means with 95% intervals. Within people, a difference can be surer than these suggest."
            if each.levels
            else "A dot is one person's share of the mean, which is noisy and may lie outside the parameter's bounds."
        )
        name = f"effects_{file_label(place, each.name)}"
        with plots.figure(
            blocks, name, f"{caption} A star marks a corrected p below {LEVEL}.", len(measures), (2.1, 2.2)
        ) as panels:
            for axes, measure in zip(panels, measures, strict=True):
                _means(axes, measure, each, beside) if each.levels else _slope(axes, measure, each)
                axes.set(
                    title=measure.parameter + " *" * (measure.parameter in set(own["parameter"])), xlabel=each.name
                )
            if each.levels and beside:
                panels[0].legend(frameon=False, title=beside.name, fontsize=8, title_fontsize=8)
    caption = (
        f"`{SCALING}` is the verdict's measure; the rest are the leading model's parameters, fitted within each cell "
        "of the design. `p` is corrected by Holm's method, for the tests of `scaling` and for all the others apart, "
        "with half of the 5% for each where there are both. The intervals aren't corrected."
    )
    blocks.append(Table(None, table, caption))
    return Section("Comparisons", blocks + _reliability(results))


def _means(axes: Axes, measure: Measure, factor: Factor, beside: Factor | None) -> None:
    lines = list(enumerate(beside.levels)) if beside else [(0, "")]
    for (line, label), color in zip(lines, COLORS, strict=False):
        points = []
        for level in range(len(factor.levels)):
            rows = (factor.values == level) & ~np.isnan(measure.shares) & (beside.values == line if beside else True)
            if (n := rows.sum()) > 1:
                doubt = (
                    np.bincount(measure.cells[rows].astype(int), minlength=len(measure.doubts)) / n
                ) ** 2 @ measure.doubts
                reach = stdtrit(n - 1, 0.975) * np.sqrt(measure.shares[rows].var(ddof=1) / n + doubt)
                points.append((level + 0.12 * (line - (len(lines) - 1) / 2), measure.shares[rows].mean(), reach))
        if points:
            axes.errorbar(*np.transpose(points), marker="o", markersize=4, capsize=2, color=color, label=f" {label}")
    axes.set_xticks(range(len(factor.levels)), factor.levels)
    axes.set_xlim(-0.5, len(factor.levels) - 0.5)


def _slope(axes: Axes, measure: Measure, factor: Factor) -> None:
    known = ~np.isnan(measure.shares + factor.values)
    xs, ys = factor.values[known], measure.shares[known]
    plots.scatter(axes, xs, ys)
    if len(set(xs)) > 1:
        ends = [xs.min(), xs.max()]
        axes.plot(ends, np.polyval(np.polyfit(xs, ys, 1), ends), color=COLORS[3])


def _reliability(results: Results) -> list[Block]:
    blocks: list[Block] = []
    table = results.reliability
    if table.empty:
        return blocks
    sessions = table["sessions"].iloc[0]
    rs = dict(table.loc[table["sessions"] == sessions, ["parameter", "r"]].to_numpy())
    shown = [each for each in results.measures if each.parameter in rs]
    with plots.figure(
        blocks, "reliability", "Test and retest: each person's share, less their cell's mean.", len(shown), (2.1, 2.1)
    ) as panels:
        for axes, measure in zip(panels, shown, strict=True):
            one, other = sessions.split(", ", 1)
            plots.scatter(axes, *retest_pairs(results.fitted, measure, one, other).T)
            axes.set(title=f"{measure.parameter}, r = {rs[measure.parameter]:.2f}", xlabel=one, ylabel=other)
    caption = "Reliability of one session's estimate, with its 95% interval. It is near 0 where people hardly differ."
    return [*blocks, Table(None, table, caption)]
