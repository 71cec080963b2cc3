"""The parts of the report that belong to the bandit."""

from functools import cached_property

import numpy as np
import pandas as pd

from predtask.analysis.fitting import Results
from predtask.analysis.models.base import Subject
from predtask.analysis.predictive import Check, binned_trials
from predtask.analysis.report import pooled
from predtask.analysis.report.blocks import Block, Section, Table
from predtask.analysis.report.chapter import Chapter
from predtask.analysis.report.figures import COLORS, Axis, Chart, Dots, Estimates, draw
from predtask.analysis.report.spread import NO_GROUP, group_colors
from predtask.analysis.statistics import Array
from predtask.analysis.terms import capital
from predtask.tasks.bandit.report.choices import Choices
from predtask.tasks.bandit.screening import last_rewards
from predtask.tasks.bandit.terms import TERMS

QUARTILES = {"lower_quartile": "Lower quartile", "median": "Median", "upper_quartile": "Upper quartile"}


class BanditChapter(Chapter):
    """How well people chose and how much they explored, and each model's parameters."""

    @cached_property
    def _choices(self) -> Choices:
        return Choices(self.results)

    def findings(self) -> list[Block]:
        return self._choices.findings()

    def opening_sections(self) -> list[Section]:
        return [self._choices.section()]

    def sections(self) -> list[Section]:
        return [
            pooled.checks(self.results, of_choices),
            Section("The parameters of all models", _parameters(self.results)),
        ]


def of_choices(subject: Subject, answers: Array, longest: int) -> Check:
    """Return the predictive checks of staying and of greed in these `answers`, shaped (sets, trials)."""
    choice, reward = subject["choice"], subject["reward"]
    last = np.where(subject.firsts | np.isnan(np.roll(reward, 1)), np.nan, np.roll(choice, 1))
    seen = np.nan_to_num(last_rewards(subject), nan=-np.inf)
    known = np.where(np.isnan(last), np.nan, 1.0)
    measures = {
        "share that stay": (1.0 * (answers == last), known),
        "share to the arm that last paid most": (1.0 * (answers == 1 + seen.argmax(axis=1)), known),
    }
    fifths = np.ceil(pd.Series(np.roll(reward, 1)).rank(pct=True).to_numpy() * 5)
    return Check(measures, {"trial": binned_trials(subject, longest, 10), "last reward, in fifths": fifths})


def _parameters(results: Results) -> list[Block]:
    fits, colors = Table("fits", results.fits), group_colors(results.groups.selection)
    models = [model for model in results.individual.models if (fits.frame["model"] == model.name).any()]
    rows = [
        (model.name, name, *np.quantile(own[name].values, [0.25, 0.5, 0.75]))
        for model, own in ((model, fits.where(model=model.name)) for model in models)
        for name in model.free
    ]
    quartiles = Table("parameters", pd.DataFrame(rows, columns=["model", "parameter", *QUARTILES]), shown=False)
    blocks: list[Block] = [
        "These come from each participant's own fit. One person's trials say little about some of them, and "
        "`predtask recover --task bandit` says which."
    ]
    dot = "one session of a participant" if "session" in results.selection.label_columns else "a participant"
    for model in models:
        own, charts = fits.where(model=model.name), []
        groups = {color: own.where(own.frame["group"].fillna(NO_GROUP) == group) for group, color in colors.items()}
        groups = groups or {COLORS[0]: own}
        room = 0.7 / len(groups)
        for name in model.free:
            row, term = quartiles.where(model=model.name, parameter=name), TERMS.measure(model.name, name)
            dots = [
                Dots(each["model"], each[name], color=color, shift=room * (n + 0.5) - 0.45, spread=0.8 * room)
                for n, (color, each) in enumerate(groups.items())
            ]
            middle = Estimates(row["model"], row["median"], row["lower_quartile"], row["upper_quartile"], shift=0.35)
            charts.append(Chart(Axis(levels={model.name: ""}), Axis(term.label), [*dots, middle]))
        caption = f"The {TERMS.model(model.name)}. A dot is {dot}, and a black point the median with the quartiles."
        blocks.append(draw(f"parameters_{model.name}", caption, charts, legend=colors, across=4, height=80))
    terms = [TERMS.measure(model, name) for model, name, *_ in rows]
    worded = quartiles.frame.assign(
        model=[TERMS.title(model) for model, *_ in rows],
        parameter=[term.label for term in terms],
        meaning=[capital(term.meaning) for term in terms],
    )
    headings = {"model": "Model", "parameter": "Parameter", "meaning": "Meaning", **QUARTILES}
    shown = Table(None, worded, "Each model's parameters.", headings=headings, keys=2, files=["parameters"])
    return [*blocks, quartiles, shown]
