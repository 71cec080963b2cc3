"""Making the plan's primary tests, and saying why if one can't be made."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from predtask.analysis.comparisons.cells import Measure
from predtask.analysis.comparisons.contrasts import Comparer, Unanswered
from predtask.analysis.comparisons.effects import Effect, Outcome, estimate
from predtask.analysis.comparisons.factors import complete_cases
from predtask.analysis.findings import Findings
from predtask.analysis.preregistered.plan import PrimaryTest
from predtask.analysis.statistics import Array

PLANNED_COLUMNS = [
    "test", "column", "contrast", "model", "parameter", "n", "estimate", "low", "high", "p", "p_uncorrected",
    "adjusted_for", "reason",
]  # fmt: skip
NOT_IN_DESIGN = "the design of these trials can't show that measure. A model's parameter may serve instead."


def compared(test: PrimaryTest, comparer: Comparer, measure: Measure | None, lack: str) -> Iterator[Outcome]:
    """Yield the outcome of each contrast that a test has. `lack` says why there is no measure, if there is none."""
    terms = comparer.factors[: len(test.by)]
    unmeasured = complete_cases(comparer.factors) & ~measure.measured if measure else np.zeros(1, bool)
    available = np.ones(len(comparer.people), bool) & ~unmeasured
    questions = [each for each in comparer.contrasts(available) if len(each.terms) == len(terms)]
    if not questions:
        alike = [each.name for each in terms if len(each.levels) == 1]
        numbers = "an interaction needs two columns of categories, and one of these holds numbers."
        yield Outcome(test.number, reason=f"everyone has the same `{alike[0]}`." if alike else numbers)
    for question in questions:
        if isinstance(question, Unanswered):
            yield Outcome(test.number, question.name, reason=question.reason)
        elif measure is None:
            yield Outcome(test.number, question.name, reason=lack)
        else:
            found = estimate(comparer, question.regression, question.rows, measure)
            figures = found.people, found.value, found.value - found.margin, found.value + found.margin, found.p
            yield Outcome(test.number, question.name, *figures, Effect(replace(question, planned=True), measure, found))


def verdicts(test: PrimaryTest, findings: Findings) -> Iterator[Outcome]:
    """Yield the task's verdict in each group and session, from the table of its main measure.

    That table has `n`, `mean`, `low`, `high`, `p_above`, `reason` and `method`, with the leading method first. The
    one-sided p is doubled, so that it is below 0.05 just when the verdict says yes.
    """
    table = findings.table(findings.main_measure.table) if findings.main_measure else pd.DataFrame()
    if table.empty:
        yield Outcome(test.number, reason=NOT_IN_DESIGN)
        return
    leading = table["method"].iloc[int(np.argmax(table["n"] > 0))]
    rows = {_cell(row): row for row in table[table["method"] == leading].to_dict("records")}
    # A cell in which nobody counts has no row there, but its test was planned all the same.
    for cell in dict.fromkeys([*rows, *(_cell(dict(each.labels)) for each in findings.selection.subjects)]):
        row = rows.get(cell, {"reason": "Nobody there has the trials that it needs."})
        if isinstance(reason := row["reason"], str):
            yield Outcome(test.number, cell, reason=reason[0].lower() + reason[1:])
        else:
            figures = row["n"], row["mean"], row["low"], row["high"], min(2 * row["p_above"], 1.0)
            yield Outcome(test.number, cell, *figures)


def _cell(labels: dict[str, object]) -> str:
    return ", ".join(f"{name} {labels[name]}" for name in ("group", "session") if isinstance(labels.get(name), str))


def outcome_table(tests: Sequence[PrimaryTest], outcomes: Sequence[Outcome], ps: Array, main: str) -> pd.DataFrame:
    """Return the rows of planned.tsv. `ps` are corrected, and `main` is the table of the task's verdict."""
    rows = []
    for found, p in zip(outcomes, ps, strict=True):
        test, effect = tests[found.test - 1], found.effect
        model = effect.measure.model if effect else test.model or (None if test.by else main)
        names = test.number, ":".join(each.name for each in test.by) or None, found.contrast or None, model
        adjusted = ", ".join(effect.contrast.adjusted_for) or None if effect else None
        rows.append(
            (*names, test.measure, found.n, found.value, found.low, found.high, p, found.p, adjusted, found.reason)
        )
    return pd.DataFrame(rows, columns=PLANNED_COLUMNS).astype({"n": "Int64"})
