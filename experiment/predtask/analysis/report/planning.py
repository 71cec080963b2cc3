"""The parts of `recover`'s report that plan a study's size: comparisons, and the reliability of each measure.

The terminal names measures as the options and the files do, and the page names them in plain words.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from predtask.analysis.comparisons.factors import MOST_LEVELS
from predtask.analysis.findings import model_free_tables
from predtask.analysis.planning.effects import COVARIATE, MOST_PLANNED, PlannedComparisons
from predtask.analysis.planning.recovery import Population, RecoveryRequest
from predtask.analysis.planning.retest import SYMPTOM_R
from predtask.analysis.report.blocks import Block, Highlight, Table
from predtask.analysis.terms import Terms, capital, terms_of
from predtask.analysis.wording import series, span
from predtask.core.errors import listed

EXAMPLE_SIZE = 30  # per group
USEFUL_RELIABILITY = 0.3  # an interval from 0 to beyond this is merely wide
MOST_STATED = 4  # measures, in a finding
ESTIMATES = {"own": "each person's own fit", "pooled": "the pooled estimate", "share": "a person's share"}


class Part(NamedTuple):
    """One question's answer for the first screen, the details that follow it, and what the terminal says of it."""

    findings: Sequence[Highlight] = ()
    details: Sequence[Block] = ()
    printed: Sequence[str] = ()


@dataclass(frozen=True)
class Names:
    """What the page calls measures and simulated people. `coded` is what the terminal calls them."""

    asked: RecoveryRequest
    is_coded: bool = False

    @property
    def coded(self) -> "Names":
        return replace(self, is_coded=True)

    @property
    def terms(self) -> Terms:
        """The task's words, but for any built-in model whose name a model of the user's own has taken."""
        terms = terms_of(self.asked.task)
        return replace(terms, models={name: x for name, x in terms.models.items() if name in self.asked.family.models})

    def measure(self, model: str, parameter: str) -> str:
        """Return a measure's name. A model may have a parameter with the name of a model-free measure."""
        is_main, is_free = self.asked.measure and model == self.asked.measure.table, model in model_free_tables()
        if not self.is_coded:
            return f"the {self.terms.measure(model, parameter).name}{' without a model' * (is_free and not is_main)}"
        if is_main:
            return f"the {model}'s `{parameter}`"
        return f"`{parameter}` of {model}.tsv" if is_free else f"`{parameter}`"

    def ranges(self, population: Population) -> str:
        """Return the ranges from which people's parameters are drawn."""
        if self.is_coded:
            return population.describe()
        model = population.model.name
        stated = [f"{self.terms.measure(model, name).name} {span(ends)}" for name, ends in population.ranges.items()]
        return ", ".join([*[f"{len(population.pilot)} pilot fits"] * bool(population.pilot), *stated])

    def people(self, population: Population) -> str:
        """Return what a sentence calls a population."""
        return f"people who follow the {self.terms.model(population.model.name)} model"

    def shown(self, name: str, frame: pd.DataFrame, caption: str, headings: Mapping[str, str]) -> Table:
        """Return the table NAME.tsv for the page, where its models and measures are in words."""
        words = {
            column: [self.terms.title(each) for each in frame[column]]
            for column in ("model", "true_model", "named", "nearest_rival")
            if column in headings
        }
        if "parameter" in headings:
            pairs = zip(frame["model"], frame["parameter"], strict=True)
            words["parameter"] = [self._label(model, parameter) for model, parameter in pairs]
        if "contrast" in headings:
            words["contrast"] = [
                capital(_effect(*pair)) for pair in zip(frame["column"], frame["contrast"], strict=True)
            ]
        return Table(None, frame.assign(**words), caption, headings=headings, keys=2, files=[name])

    def _label(self, model: str, parameter: str) -> str:
        unit = self.terms.measure(model, parameter).unit
        return capital(self.measure(model, parameter).removeprefix("the ")) + f" ({unit})" * bool(unit)


def participants(per_group: float, groups: int) -> str:
    """Return a number of participants in words that say whether it is per group or in all."""
    if groups < 2:
        return f"{per_group:,.0f} participants in all"
    return f"{per_group:,.0f} participants per group ({per_group * groups:,.0f} in all)"


def _effect(column: str, contrast: str) -> str:
    return "the covariate" if column == COVARIATE else f"{column.replace(':', ' by ')} ({contrast})"


class _Comparisons:
    """How many people the planted effects need, and which differences groups of several sizes detect."""

    def __init__(self, planned: PlannedComparisons) -> None:
        self.planned, self.asked, self.names = planned, planned.asked, Names(planned.asked)
        self.needed = planned.needed() if self.asked.has_effect else None
        self.detectable = planned.detectable()
        self.stand_ins = sorted(planned.stand_ins) if self.asked.measure else []
        self.simulated = participants(planned.people / planned.groups, planned.groups)

    def _people(self, per_group: float) -> str:
        many = f"over {MOST_PLANNED:,} participants in all"
        return f"about {participants(per_group, self.planned.groups)}" if per_group > 0 else many

    def _example(self) -> "pd.Series[float]":
        """Return each measure's detectable difference. Where several pairs are compared, it holds for the hardest."""
        table = self.detectable
        example = table[(table["per_group"] == EXAMPLE_SIZE) & (table["column"] == table["column"].iloc[0])]
        return example.groupby(["model", "parameter"], sort=False)["difference"].max()

    def _are_findings(self, rows: pd.DataFrame) -> "pd.Series[bool]":
        return ~((rows["model"] == self.asked.expected.model.name) & rows["parameter"].isin(self.stand_ins))

    def findings(self) -> list[Highlight]:
        """Return the answer for the planted effect, or else the differences that a study of a usual size detects."""
        if self.needed is not None:
            return [self._on_needed(self.needed[self._are_findings(self.needed)])]
        example = self._example().reset_index() if len(self.detectable) else self.detectable
        example = example[self._are_findings(example)]
        if example.empty:
            return []
        first, *others = (
            f"{x.difference:.2g} in {self.names.measure(x.model, x.parameter)}" for x in example.itertuples()
        )
        size = participants(EXAMPLE_SIZE, self.planned.groups)
        text = f"That is with {size} and 80% power, after the correction for the number of tests."
        text += f" They also detect {listed(others, MOST_STATED - 1)}." if others else ""
        return [
            Highlight(
                f"How small a difference between {self.detectable['column'].iloc[0]}s can be found? {first}.", text
            )
        ]

    def _on_needed(self, table: pd.DataFrame) -> Highlight:
        question = "How many people does the expected effect need?"
        if table.empty:
            text = "Even in a simulated study of that size, it doesn't show clearly in a measure that can be a finding."
            return Highlight(f"{question} About {self.simulated}, or more.", text)
        row = next(table.sort_values("participants").itertuples())
        text = (
            f"That gives 80% power for the effect of {_effect(row.column, row.contrast)} on "
            f"{self.names.measure(row.model, row.parameter)}, which is {row.effect:+.2g}, after the correction for the "
            f"number of tests. 90% power takes {self._people(row.participants_90 / self.planned.groups)}."
        )
        if len(table) > 1:
            text += f" This is the easiest of {len(table)} tests that the effect shows in, and Table 1 has them all."
        return Highlight(f"{question} {capital(self._people(row.per_group))}.", text)

    def sentences(self, names: Names) -> list[str]:
        """Return the figures of the tables in words, with what to mind about them."""
        asked, free, sentences = self.asked, self.asked.measure, list[str]()
        if self.needed is not None:
            for row in self.needed.itertuples():
                effect = f"{row.column} ({row.contrast})" if names.is_coded else _effect(row.column, row.contrast)
                measure = names.measure(row.model, row.parameter)
                sentences.append(f"The effect of {effect} on {measure} needs {self._people(row.per_group)}.")
            unclear = f"The effect doesn't show clearly even in a simulated study of {self.simulated}"
            sentences = sentences or [f"{unclear}, so it needs about that many or more."]
        if len(self.detectable):
            differences = ", ".join(f"{x:.2g} in {names.measure(*key)}" for key, x in self._example().items())
            sentences.append(
                f"With {participants(EXAMPLE_SIZE, self.planned.groups)}, the smallest difference between two "
                f"{self.detectable['column'].iloc[0]}s that `fit` detects with 80% power is {differences}."
            )
            if not asked.has_effect:
                option = "--set GROUP:PARAMETER=LOW:HIGH"
                sentences.append(
                    f"To plan for an effect that you expect, give a group its own range, as in `{option}`."
                )
        elif not asked.has_effect:
            measures = f"on `{free.name}` and on parameters" if free else "on parameters"
            reason = f"`fit` compares up to {MOST_LEVELS} groups, {measures} in which people differ."
            sentences.append(f"No comparison of groups is planned. {reason}")
        if free and self.stand_ins:
            others = series(names.measure(asked.expected.model.name, name) for name in self.stand_ins)
            sentences.append(
                f"For a claim about {free.name}, plan by {names.measure(free.table, free.name)}. `fit` never reports a "
                f"difference in {others} as a finding, since {free.lacking} can differ in it."
            )
        if asked.has_labelled_settings:
            sentences.append(
                "A --set that names a group or a session holds only for these comparisons. The figures that follow are "
                f"for people with {names.ranges(asked.expected)}."
            )
        return sentences

    def tables(self) -> list[Block]:
        """Return needed.tsv and detectable.tsv, each with its form for the page."""
        blocks: list[Block] = []
        people, keys = self.names.people(self.asked.expected), {"contrast": "Effect of", "parameter": "On"}
        if self.needed is not None and len(self.needed):
            caption = (
                "The participants that each effect needs, after the correction for the number of tests, if they are "
                f"{people}. The fewest and the most allow for chance in the simulation. A dash is more than "
                f"{MOST_PLANNED:,}."
            )
            headings = keys | {"effect": "Size", "participants": "In all, for 80% power", "fewest": "Fewest"}
            headings |= {"most": "Most", "participants_90": "In all, for 90% power"}
            headings |= {"per_group": "Per group, for 80% power"} if self.planned.groups > 1 else {}
            blocks.append(self.names.shown("needed", self.needed, caption, headings))
            blocks.append(Table("needed", self.needed, shown=False))
        if len(table := self.detectable):
            size, index = (
                "per group" if self.planned.groups > 1 else "in all",
                ["column", "contrast", "model", "parameter"],
            )
            wide = table.pivot_table("difference", index, "per_group", sort=False)
            wide = wide.rename(columns=lambda n: f"{n} {size}")
            wide["SD between people"] = table.groupby(index)["sd_between_people"].first()
            caption = (
                "The smallest true difference that is found in 80% of studies, after the correction for the number of "
                f"tests, by the number of participants {size}. It comes from one simulated study of {self.simulated}, "
                f"who are {people}. Parameters in which they don't differ are left out. Real people who differ more "
                "need more."
            )
            headings = keys | {name: name for name in wide}
            blocks.append(self.names.shown("detectable", wide.reset_index(), caption, headings))
            blocks.append(Table("detectable", table, shown=False))
        return blocks


def comparisons(planned: PlannedComparisons) -> Part:
    """Return how many people the planted effects need, and which differences groups of several sizes detect."""
    found = _Comparisons(planned)
    return Part(found.findings(), [*found.sentences(found.names), *found.tables()], found.sentences(found.names.coded))


def _unshown(measure: str, people: int, low: float, high: float) -> str:
    """Return the sentence on a reliability whose interval reaches 0."""
    if high > USEFUL_RELIABILITY:
        return (
            f"Too few people were simulated to tell the reliability of {measure}: with {people}, its 95% interval is "
            f"{low:z.2f} to {high:z.2f}. Raise --participants."
        )
    return f"This simulation shows no reliability for {measure}, so don't plan a study of symptoms on it."


def _on_symptoms(best: pd.DataFrame, names: Names) -> list[str]:
    """Return the sentences on each measure's `best` estimate, and on what the central ones cost a study of symptoms."""
    free = names.asked.measure
    summary = ", ".join(f"{row.r:z.2f} for {names.measure(row.model, row.parameter)}" for row in best.itertuples())
    sentences = [f"If people don't change at all, their best estimates from two sessions correlate by {summary}."]
    central = best[best["parameter"].isin([*free.follows, free.name] if free else [])]
    of_model = best[best["model"] == names.asked.expected.model.name]
    for row in (of_model.nsmallest(1, "r") if central.empty else central).itertuples():
        measure = f"{ESTIMATES[row.estimate]} of {names.measure(row.model, row.parameter)}"
        sentences.append(
            f"A symptom that truly correlates by {SYMPTOM_R} with the trait would correlate by about "
            f"{row.symptom_r:z.2f} with {measure}. One test of that needs about "
            f"{participants(row.participants_in_all, 1)}, for 80% power."
            if row.symptom_r > 0
            else _unshown(measure, row.n, row.low, row.high)
        )
    return sentences


def _on_reliability(best: pd.DataFrame, names: Names) -> list[Highlight]:
    if (known := best.dropna(subset="r").sort_values("r")).empty:
        return []
    stated = [
        f"{names.measure(row.model, row.parameter)} (r = {row.r:z.2f}, 95% interval {row.low:z.2f} to {row.high:z.2f})"
        for row in known.itertuples()
    ]
    text = f"They agree best on {stated[-1]} and least on {stated[0]}." if stated[1:] else f"That is on {stated[0]}."
    ends = dict.fromkeys(f"{r:z.2f}" for r in known["r"].iloc[[0, -1]])
    headline = f"How well do two visits of one person agree? By r = {' to '.join(ends)}."
    return [Highlight(headline, f"{text} Real people change, so expect less.")]


def retest(table: pd.DataFrame, asked: RecoveryRequest) -> Part:
    """Return the retest reliabilities, and what they cost a study of symptoms."""
    population, free, names = asked.expected, asked.measure, Names(asked)
    if table.empty:
        alike = ["These simulated people don't differ in any parameter, so no measure has a reliability."]
        return Part((), alike, alike)
    # Each measure's most reliable estimate is the one to correlate with a symptom.
    best = table.sort_values("r", ascending=False).drop_duplicates(["model", "parameter"]).sort_index()
    second = f"session {asked.later.designs[0].session}" if asked.later else "another slot's schedule"
    caption = (
        f"Simulated {names.people(population)} ({names.ranges(population)}) play twice with the same parameters, the "
        f"second time on {second}. The reliability is the correlation between their two estimates. The last column is "
        "for 80% power in one two-sided test at 5%, with a symptom that is measured without error. People who are "
        "more alike than these give less, and a parameter in which they don't differ has no row."
    )
    if free and (table["estimate"] == "share").any():
        caption += f" A share is what one person adds to {free.title}."
    if population.pilot:
        caption += " A pilot's fits spread more widely than its people truly do, which makes these figures too high."
    headings = {
        "parameter": "Measure",
        "estimate": "Estimate",
        "n": "People",
        "r": "Reliability (r)",
        "low": "95% interval from",
        "high": "to",
        "symptom_r": f"A true r of {SYMPTOM_R} shows as",
        "participants_in_all": "People to detect that",
    }
    shown = names.shown("retest", table, caption, headings)
    details: list[Block] = [*_on_symptoms(best, names), shown, Table("retest", table, shown=False)]
    return Part(_on_reliability(best, names), details, _on_symptoms(best, names.coded))
