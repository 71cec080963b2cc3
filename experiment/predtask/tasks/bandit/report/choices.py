"""What the report says of the bandit's choices: whether they beat chance, and how many of them explored."""

import math

import numpy as np
import pandas as pd
from scipy.special import stdtr

from predtask.analysis.fitting import Results
from predtask.analysis.models.base import Subject
from predtask.analysis.report.blocks import Block, Highlight, Section
from predtask.analysis.report.figures import Axis, Chart, Guide, draw
from predtask.analysis.report.spread import DOTS, Spread
from predtask.analysis.report.tables import stated_p
from predtask.analysis.statistics import FEWEST_PEOPLE, Array
from predtask.analysis.terms import capital
from predtask.analysis.trials.selection import subject_cells
from predtask.core.errors import count
from predtask.tasks.bandit.models.choosers import ARMS, EXPLORED
from predtask.tasks.bandit.screening import last_rewards
from predtask.tasks.bandit.terms import TERMS

CHANCE = 1 / ARMS
LEARNERS = ("kalman", "reduced_kalman", "bayes_greedy")  # the first that was fitted says which choices explored
MEASURES = ("best", "explored", "switched")


def _mean(values: Array) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else math.nan


def without_a_model(subject: Subject) -> dict[str, float]:
    """Return the share of choices of the arm that last paid most, and that of switches.

    The first counts only once every arm has paid in the run, and arms that tie share the credit. So chance is a
    quarter for anyone who ignores the rewards, however long they stay with an arm.
    """
    choice, paid = subject["choice"], last_rewards(subject)
    rows = np.flatnonzero(~np.isnan(choice + paid.sum(axis=1)))
    is_best = paid[rows] == paid[rows].max(axis=1, keepdims=True)
    credit = is_best[np.arange(len(rows)), choice[rows].astype(int) - 1] / is_best.sum(axis=1)
    steps = np.diff(choice)[~subject.firsts[1:]]
    return {"best": _mean(credit), "switched": _mean(np.sign(np.abs(steps)))}


class Choices:
    """Each fitted person's measures of choice."""

    def __init__(self, results: Results) -> None:
        fitted, rows = results.individual.fitted, []
        self._learner = next((name for name in LEARNERS if any(name in each.whole for each in fitted)), "")
        for each in fitted:
            values = without_a_model(each.subject)
            if self._learner in each.whole:
                values["explored"] = _mean(each.whole[self._learner].latents[:, EXPLORED])
            rows += [subject_cells(each.subject) | {"measure": name, "value": x} for name, x in values.items()]
        self._spread = Spread("choices", pd.DataFrame(rows), ["measure"], results.groups.selection)

    def findings(self) -> list[Block]:
        """Return whether people chose better than chance, and how much they explored."""
        return [self._against_chance(), *self._exploration()]

    def _against_chance(self) -> Highlight:
        question = "Do people choose better than chance?"
        if "best" not in self._spread:
            return Highlight(f"{question} It can't be told.", "Nobody chose again after trying every arm in a run.")
        best = self._spread["best"]
        text = (
            f"They took the arm that had last paid most on {best.mean:.0%} of choices"
            f"{best.interval('.0%', '95% interval ')}, where chance is {CHANCE:.0%}"
        )
        if best.n < FEWEST_PEOPLE:
            return Highlight(f"{question} Too few to test.", f"{text}. A test needs {FEWEST_PEOPLE} people.")
        if best.se > 1e-9:
            t = (best.mean - CHANCE) / best.se
            text += f": t({best.n - 1}) = {t:z.1f}, {stated_p(2 * stdtr(best.n - 1, -abs(t)))}"
        answer = "Yes." if best.low > CHANCE else "No, worse." if best.high < CHANCE else "Not clearly."
        return Highlight(f"{question} {answer}", f"{text}.")

    def _exploration(self) -> list[Highlight]:
        question, spread = "How much do they explore?", self._spread
        if "switched" not in spread:
            return []
        switched = spread["switched"]
        if "explored" not in spread:
            headline = f"{question} They switch arms on {switched.mean:.0%} of choices"
            return [Highlight(f"{headline}{switched.interval('.0%')}.", "No model of their beliefs was fitted.")]
        explored = spread["explored"]
        text = (
            f"Those choices went to an arm that wasn't the best by their own fitted {TERMS.model(self._learner)}"
            f"{explored.interval('.0%', '95% interval ')}. They switched arms on {switched.mean:.0%}"
            f"{switched.interval('.0%')}."
        )
        return [Highlight(f"{question} On {explored.mean:.0%} of choices.", text)]

    def section(self) -> Section:
        """Return each measure with a dot for each person, and its means."""
        spread = self._spread
        if not (terms := {name: TERMS.measure("choices", name) for name in MEASURES if name in spread}):
            return Section("Choices", [])
        charts = [
            Chart(
                Axis(levels={name: ""}),
                Axis(capital(term.unit), limits=(0, 1)),
                [*[Guide(y=CHANCE)] * (name == "best"), *spread.marks("measure", measure=name)],
                capital(term.name),
            )
            for name, term in terms.items()
        ]
        caption = f"How people chose. {DOTS}"
        if "best" in spread:
            caption += (
                " The dashed line is chance. Choices of the arm that last paid most count once all four have paid in "
                f"the run, which leaves {count(spread['best'].n, 'participant')}."
            )
        if self._learner:
            caption += f" A choice explores if the person's {TERMS.model(self._learner)} believes another arm better."
        labels = {name: capital(term.name) for name, term in terms.items()}
        figure = draw("choices", caption, charts, legend=spread.colors)
        return Section(
            "Choices", [figure, spread.shown("measure", "Measure", labels, "Shares of choices."), *spread.tables]
        )
