"""How a measure spreads over people: a value for each of them, with the means of everyone and of each group."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from predtask.analysis.report.blocks import Table
from predtask.analysis.report.figures import BLACK, COLORS, Dots, Estimates, Line, Mark
from predtask.analysis.report.tables import with_interval
from predtask.analysis.statistics import FEWEST_PEOPLE
from predtask.analysis.trials.selection import Selection

NO_GROUP = "no group"
DOTS = "A dot is a participant, and a black point the mean with its 95% interval."


class Mean(NamedTuple):
    """A mean over people, with its standard error and 95% t interval if they are enough."""

    n: int
    mean: float
    se: float
    low: float
    high: float

    def interval(self, form: str = "", label: str = "") -> str:
        """Return the interval in brackets and after a space, or nothing if there is none."""
        if not form:  # an interval that excludes 0 must not seem to reach it
            form = "z.3f" if self.low * self.high > 0 and min(abs(self.low), abs(self.high)) < 0.005 else "z.2f"
        return "" if np.isnan(self.low) else f" ({label}{self.low:{form}} to {self.high:{form}})"


def group_colors(selection: Selection) -> dict[str, str]:
    """Return each group's colour, or nothing unless there are several groups and a colour for each."""
    groups = selection.levels("group")
    groups += [NO_GROUP] * any("group" not in each.labels for each in selection.subjects)
    return dict(zip(groups, COLORS, strict=False)) if 1 < len(groups) <= len(COLORS) else {}


class Spread:
    """Two tables to draw from: NAME_people.tsv, with each person's sessions averaged, and NAME_means.tsv.

    `values` has a `participant`, a `value`, any `group`, and the `keys` that say what the value is of. Among the
    means, a row without a group is of everyone.
    """

    def __init__(self, name: str, values: pd.DataFrame, keys: Sequence[str], selection: Selection) -> None:
        self.colors, values = group_colors(selection), values.dropna(subset="value")

        def averaged(by: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
            people = values.groupby(["participant", *by], sort=False)["value"].mean().reset_index()
            means = people.groupby(by, sort=False)["value"].agg(n="count", mean="mean", se="sem", median="median")
            means["se"] = means["se"].where(means["n"] >= FEWEST_PEOPLE)
            margin = stdtrit(means["n"] - 1, 0.975) * means["se"]
            return people, means.assign(low=means["mean"] - margin, high=means["mean"] + margin).reset_index()

        people, means = averaged(list(keys))
        self._everyone = means.set_index(list(keys))
        if self.colors:
            values = values.assign(group=values["group"].fillna(NO_GROUP))
            people, of_groups = averaged([*keys, "group"])
            means = pd.concat([means, of_groups], ignore_index=True)
        self.people = Table(f"{name}_people", people, shown=False)
        self.means = Table(f"{name}_means", means, shown=False)
        self.tables = [self.people, self.means]

    def __contains__(self, key: str) -> bool:
        return key in self._everyone.index

    def __getitem__(self, key: str) -> Mean:
        """Return everyone's mean, where the values have one key."""
        n, *figures = self._everyone.loc[key, list(Mean._fields)]
        return Mean(int(n), *figures)

    def marks(self, x: str, *, joined: bool = False, **equal: Any) -> list[Mark]:
        """Return each group's dots in the categories of `x`, with its means, or its medians `joined` by a line."""
        marks: list[Mark] = []
        colors = self.colors or {"": COLORS[0]}
        room = 0.8 / len(colors)
        for place, (group, color) in enumerate(colors.items()):
            own = equal | ({"group": group} if self.colors else {})
            people, means = self.people.where(**own), self.means.where(**own)
            shift = room * (place - (len(colors) - 1) / 2)
            if joined:
                means = Table(means.name, means.frame.sort_values(x))
                marks.append(Dots(people[x], people["value"], color=color, shift=shift, spread=0.8 * room))
                marks.append(Line(means[x], means["median"], color=color if self.colors else BLACK, shift=shift))
            else:  # the mean stands beside its dots, so that it hides none
                dots = shift - 0.1 * room
                marks.append(Dots(people[x], people["value"], color=color, shift=dots, spread=0.55 * room))
                marks.append(Estimates(means[x], means["mean"], means["low"], means["high"], shift=shift + 0.3 * room))
        return marks

    def shown(self, key: str, heading: str, labels: Mapping[str, str], caption: str) -> Table:
        """Return the means as a table for the page, with the values of `key` as their `labels` and in that order."""
        means = self.means.frame
        if self.colors:
            order = {group: place for place, group in enumerate(self.colors)}
            means = means.sort_values("group", key=lambda x: x.map(order), na_position="first")
            means = means.assign(group=means["group"].fillna("everyone"))
        places = {name: place for place, name in enumerate(labels)}
        means = means.sort_values(key, key=lambda x: x.map(places), kind="stable")
        means["stated"] = list(map(with_interval, means["mean"], means["low"], means["high"]))
        headings = {key: heading, "group": "Group", "n": "People", "stated": "Mean (95% interval)", "median": "Median"}
        caption += " The t intervals allow for neither covariates nor multiple tests."
        return Table(None, means, caption, headings=headings, words={key: labels}, files=[str(self.means.name)])
