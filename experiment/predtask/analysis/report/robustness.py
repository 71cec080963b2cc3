"""Whether the findings hold without some subjects.

A task adds findings of its own with a report/robustness.py, whose `findings(results)` returns them.
"""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

import pandas as pd

from predtask.analysis.comparisons.effects import LEVEL
from predtask.analysis.fitting import Results
from predtask.analysis.report.blocks import Block, Table
from predtask.analysis.report.claims import claims
from predtask.analysis.report.spread import Mean
from predtask.analysis.report.tables import with_interval
from predtask.analysis.terms import fitted_terms
from predtask.core.errors import count

HEADINGS = {
    "finding": "Finding",
    "with": "With them (95% interval)",
    "p": "Corrected p",
    "without": "Without them (95% interval)",
    "p_without": "Corrected p",
    "outcome": "Conclusion",
}
CONCLUSIONS = {1: "above 0", -1: "below 0", 0: "no clear effect", None: "can't be tested"}


class Finding(NamedTuple):
    """One number that the report states, with what it concludes."""

    words: str
    estimate: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan
    sign: int | None = None  # 1 or -1 for a clear effect, 0 for none, and None where there is no test
    is_main: bool = True  # it is shown even if there is no effect either way

    @classmethod
    def of_mean(cls, words: str, mean: Mean, *, tested: bool) -> "Finding":
        """Return a mean over people. If it is `tested`, its interval is held against 0."""
        sign = int(mean.low > 0) - int(mean.high < 0) if tested and not math.isnan(mean.low) else None
        return cls(words, mean.mean, mean.low, mean.high, sign=sign)

    @property
    def stated(self) -> str:
        return with_interval(self.estimate, self.low, self.high)


class Robustness:
    """Each finding of these results, beside the same without the subjects of these `names`. Some must be left."""

    def __init__(self, results: Results, names: Collection[str]) -> None:
        fewer = results.without(names)
        before, after = list(_findings(results)), list(_findings(fewer))
        others = {each.words: each for each in after}
        self.pairs = [(each, others.get(each.words, Finding(each.words, math.nan))) for each in before]
        self._has_stand_ins = any(x.is_stand_in and not x.effect.planned for x in claims(results))
        self.tested = [pair for pair in self.pairs if _outcome(*pair)]
        self.changed = [one for one, other in self.tested if one.sign != other.sign]

    @property
    def sentence(self) -> str:
        """Whether the conclusions stay, or nothing if none was drawn."""
        if self.changed:
            verb = "changes" if len(self.changed) == 1 else "change"
            return f"Without them, {len(self.changed)} of {count(len(self.tested), 'conclusion')} {verb}."
        return "Without them, no test's conclusion changes." if self.tested else ""

    def blocks(self) -> list[Block]:
        """Return the table of the main findings and of any that show an effect, and the saved table of all."""
        shown = [(one, other) for one, other in self.pairs if one.is_main or one.sign or other.sign]
        rows = [(x.words, x.stated, x.p, y.stated, y.p, _outcome(x, y)) for x, y in shown]
        caption = "The findings with and without them. Which model is best wasn't tested again."
        if self._has_stand_ins:
            caption += " Nor were the parameters that are never a finding."
        if rest := len(self.pairs) - len(shown):
            caption += f" {count(rest, 'further comparison')} showed no clear effect either way."
        figures = Finding._fields[1:5]
        columns = ["finding", *figures, *(f"{name}_without" for name in figures), "conclusion"]
        saved = pd.DataFrame([(*x[:5], *y[1:5], _outcome(x, y)) for x, y in self.pairs], columns=columns)
        table = pd.DataFrame(rows, columns=list(HEADINGS)).dropna(axis=1, how="all")
        return [
            Table(None, table, f"{caption} All are in robustness.tsv.", headings=HEADINGS),
            Table("robustness", saved, shown=False),
        ]


def _outcome(one: Finding, other: Finding) -> str | None:
    if one.sign is None and other.sign is None:
        return None
    before, after = CONCLUSIONS[one.sign], CONCLUSIONS[other.sign]
    return f"Holds: {before}" if before == after else f"Changes: {before}, but without them {after}"


def _findings(results: Results) -> Iterator[Finding]:
    task, terms = results.selection.task, fitted_terms(results)
    # A planned verdict is corrected for the plan's other tests, so it can change where the plain one doesn't.
    for row in results.planned.to_dict("records") if results.plan else ():
        if pd.isna(row["column"]) and pd.isna(row["reason"]):
            where = "" if pd.isna(row["contrast"]) else f", {row['contrast']}"
            words = f"{terms.measure(row['model'], row['parameter']).label}{where} (planned)"
            yield Finding(words, row["estimate"], row["low"], row["high"], row["p"], int(row["p"] < LEVEL))
    if task.has_part("report.robustness"):
        yield from task.part("report.robustness").findings(results)
    for (contrast, measure, found), term, p, is_stand_in in claims(results):
        if contrast.planned or not is_stand_in:
            column = " by ".join(factor.name for factor in contrast.terms)
            how = f"{column}, {contrast.name}" if any(x.levels for x in contrast.terms) else f"slope on {column}"
            words = f"{term.label}: {how}"
            # The plan may test one parameter in several models.
            words += f" (planned{'' if measure.free else ', ' + terms.model(measure.model)})" * contrast.planned
            sign = (1 if found.value > 0 else -1) * (p < LEVEL)
            interval = found.value - found.margin, found.value + found.margin
            yield Finding(words, found.value, *interval, p, sign, contrast.planned or measure.is_model_free)
