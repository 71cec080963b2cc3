"""The prediction task's own findings, as they are tried without some participants."""

from collections.abc import Iterator

import pandas as pd

from predtask.analysis.fitting import Results
from predtask.analysis.report.robustness import Finding
from predtask.analysis.report.spread import Spread
from predtask.tasks.prediction.findings import PredictionFindings
from predtask.tasks.prediction.terms import TERMS
from predtask.tasks.prediction.verdict.twins import TWINS


def findings(results: Results) -> Iterator[Finding]:
    """Yield the verdict in each group and session, and the means of the measures of updating."""
    found = results.groups.findings
    assert isinstance(found, PredictionFindings)
    if found.asks_about_scaling:
        yield from _verdicts(results)
    if not found.variant.is_steady and not found.personal.empty:
        values = found.by_person.droplevel(0, axis=1).rename_axis("participant").reset_index()
        values = values.melt("participant", var_name="measure").assign(group="")
        means = Spread("", values, ["measure"], found.selection)
        for table, name in found.personal:
            yield Finding.of_mean(TERMS.measure(table, name).label, means[name], tested=True)


def _verdicts(results: Results) -> Iterator[Finding]:
    for row in results.verdict.to_dict("records"):
        where = [f"{name} {row[name]}" for name in ("group", "session") if pd.notna(row.get(name))]
        words = ", ".join(
            [TERMS.measure("verdict", "scaling").label, *where, *["twin pots"] * (row["method"] == TWINS)]
        )
        sign = None if pd.isna(row["scales"]) else 1 if row["scales"] else -int(row["high"] < 0)
        yield Finding(words, row["mean"], row["low"], row["high"], sign=sign)
