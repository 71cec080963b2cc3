"""The bandit's own finding, as it is tried without some participants."""

from collections.abc import Iterator

import pandas as pd

from predtask.analysis.fitting import Results
from predtask.analysis.report.robustness import Finding
from predtask.analysis.report.spread import Spread
from predtask.analysis.trials.selection import subject_cells
from predtask.tasks.bandit.report.choices import CHANCE, without_a_model


def findings(results: Results) -> Iterator[Finding]:
    """Yield by how much people's choices beat chance."""
    selection = results.groups.selection
    rows = [subject_cells(each) | {"value": without_a_model(each)["best"] - CHANCE} for each in selection.subjects]
    means = Spread("", pd.DataFrame(rows).assign(measure="best"), ["measure"], selection)
    if "best" in means:
        words = f"Share of choices of the arm that last paid most, less chance ({CHANCE:g})"
        yield Finding.of_mean(words, means["best"], tested=True)
