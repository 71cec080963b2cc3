"""A text for preregistration, from the study's protocol, its plan, and the power that `recover` worked out."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from predtask import __version__
from predtask.analysis.comparisons.effects import LEVEL
from predtask.analysis.findings import Findings, findings_type
from predtask.analysis.planning.effects import COVARIATE, POWER
from predtask.analysis.planning.recovery import SLOTS, RecoveryRequest
from predtask.analysis.preregistered import wording
from predtask.analysis.preregistered.plan import Plan, PrimaryTest
from predtask.analysis.report.blocks import Attachment, Block, Heading, Section, Table
from predtask.analysis.report.planning import Names, participants
from predtask.analysis.statistics import FEWEST_PEOPLE
from predtask.analysis.terms import terms_of
from predtask.analysis.trials.levels import DESIGN_COLUMNS
from predtask.analysis.trials.selection import Selection
from predtask.analysis.wording import series, span
from predtask.core.design.versions import code_of

TITLE = "A text for preregistration"
FILE = "preregistration.md"
EXAMPLE_SIZE = 30  # per group
Tables = Mapping[str | None, pd.DataFrame]


def section(asked: RecoveryRequest, worked_out: Sequence[Section]) -> Section:
    """Return the section, from the study's plan and the tables of the sections that are `worked_out`."""
    if not (plan := asked.plan):
        return Section(TITLE, [f"This task has no plan to write one from. {wording.HOW_TO_PLAN}"])
    tables = {block.name: block.frame for each in worked_out for block in each.blocks if isinstance(block, Table)}
    # Only trials with answers show which measures the design has.
    trials = [asked.first.person(asked.expected, number)[0] for number in range(SLOTS)]
    findings = findings_type(asked.task)(Selection(asked.task, asked.family, trials))
    parts = {
        "Design": [" ".join(_design(asked, findings))],
        "Hypotheses and tests": [*(_test(asked, plan, test, findings) for test in plan.tests), *_method(plan)],
        "Covariates": [_covariates(asked, plan)],
        "Exclusions": [" ".join(_exclusions(asked, plan))],
        "Correction for multiple tests": [_correction(asked, plan)],
        "Sample size and power": list(_power(asked, plan, tables)),
    }
    blocks: list[Block] = []
    for title, paragraphs in parts.items():
        blocks += [Heading(title), *paragraphs]
    text = "\n\n".join(f"## {each.text}" if isinstance(each, Heading) else str(each) for each in blocks)
    saved = Attachment(FILE, f"# Preregistration\n\n{text}\n".encode(), "This text, to edit")
    return Section(TITLE, ["Fill in what is in square brackets, which only you can know.", *blocks, saved])


def _design(asked: RecoveryRequest, findings: Findings) -> Iterator[str]:
    protocol, task = asked.protocol, asked.task.name
    sessions = protocol.sessions_with(task)
    runs = span(len(protocol.rounds(task, each)) for each in sessions)
    lengths = span(len(run) for slot in range(1, SLOTS + 1) for run in asked.first.plan(slot).runs)
    each = f" in each of {len(sessions)} sessions ({series(sessions)}), which are fitted apart" if sessions[1:] else ""
    yield f"Each participant will play {runs} run{'s' * (runs != '1')} of {lengths} trials of the {task} task{each}."
    yield from findings.planned_design()
    if protocol.groups[1:]:
        yield f"There will be {len(protocol.groups)} groups ({series(protocol.groups)}). [Say how people are assigned.]"
    yield f"We will run and analyse the study with predtask {__version__}; the protocol's code is {code_of(protocol)}."


def _test(asked: RecoveryRequest, plan: Plan, test: PrimaryTest, findings: Findings) -> str:
    term = wording.term_of(plan.task, test.model, test.measure)
    sentences = [f"{test.number}. {test.hypothesis or '[State the hypothesis.]'}"]
    sentences[0] += "" if sentences[0][-1] in ".?!]" else "."
    sentences.append(f"We will test {wording.question(plan.task, test)}.")
    if term.meaning:
        sentences.append(f"That measure is {term.meaning}.")
    if test.model:
        sentences.append("It will come from that model's hierarchical fit, whichever model fits best.")
    elif called := next((each.called for each in findings.measures if each.name == test.measure), ""):
        sentences.append(f"It will come from {called}.")
    if not test.by:
        apart = series(name for name, size in _sizes(asked).items() if size > 1)
        sentences.append(
            f"The test is one-sided, with its p value doubled{apart and f', and is made in each {apart}'}."
        )
    sentences.append(wording.caution(plan, test, findings))
    if lacking := [each.name for each in test.by if _sizes(asked).get(each.name, 2) < 2]:
        sentences.append(f"[The protocol has no two {lacking[0]}s. Add them, or give that column with --with.]")
    if not test.model and all(each.name != test.measure for each in findings.measures):
        sentences.append("[This design can't show that measure. Change the design, or plan a model's parameter.]")
    return " ".join(filter(None, sentences))


def _sizes(asked: RecoveryRequest) -> dict[str, int]:
    sizes = len(asked.protocol.groups), len(asked.protocol.sessions_with(asked.task.name))
    return dict(zip(DESIGN_COLUMNS, sizes, strict=True))


def _method(plan: Plan) -> list[str]:
    if not plan.tests:
        return ["There is no primary test, so all tests will be exploratory."]
    how = (
        "Each comparison is a two-sided t test of one coefficient, in a regression with participants as its "
        "independent units: the difference between two categories, the difference of two such differences, or the "
        "slope on a number. Its outcome is each participant's share of the measure's mean within their cell of the "
        "design, which is a jackknife pseudo-value or their own estimate. Its standard error comes from leaving out "
        "one participant at a time (CR3), or from the pooled residuals where that gives a larger one, with the degrees "
        f"of freedom of Bell and McCaffrey (2002). It needs {FEWEST_PEOPLE} participants on each side, and leaves out "
        "anyone who lacks one of its variables."
    )
    return [how] if any(test.by for test in plan.tests) else []


def _covariates(asked: RecoveryRequest, plan: Plan) -> str:
    sentences = ["We plan no nuisance covariate."]
    if plan.covariates:
        sentences = [f"Every comparison will be adjusted for {wording.covariate_words(plan)}, which we will not test."]
    if _sizes(asked)["session"] > 1 and all(each.name != "session" for each in plan.covariates):
        sentences.append("A comparison that doesn't test the session will be adjusted for it.")
    if plan.has_verdict and (plan.covariates or sentences[1:]):
        sentences.append("The test against zero will not be adjusted.")
    return " ".join(sentences)


def _exclusions(asked: RecoveryRequest, plan: Plan) -> Iterator[str]:
    if whom := wording.whom_left_out(plan):
        yield f"Before any model is fitted, we will leave out {whom}."
        if _sizes(asked)["session"] > 1:
            yield "Each session is judged by itself, and only that session is left out."
        if "chance" in plan.rules:
            yield "Chance is judged from the answers and the rewards alone, and never from an effect that we test."
    else:
        yield "We plan no rule for leaving people out by their answers."
    yield "We will not analyse anyone who withdraws. [State any other grounds, such as head motion.]"


def _correction(asked: RecoveryRequest, plan: Plan) -> str:
    size, sentences = plan.size(asked.protocol), []
    if size == 1:
        sentences.append(f"The one primary test will be made at {LEVEL:.0%}.")
    elif size:
        sentences.append(
            f"The {size} primary tests will be corrected among themselves by Holm's method, at {LEVEL:.0%} in all. One "
            "that the data don't allow will still count."
        )
    if open_ended := dict.fromkeys(x.name for test in plan.tests for x in test.by if x.name not in DESIGN_COLUMNS):
        sentences.append(
            f"If {' or '.join(open_ended)} has more than two categories, each pair of them is a test, and Holm's "
            "correction covers them all."
        )
    return " ".join([*sentences, "Exploratory tests will be marked as such, and corrected apart by Holm's method."])


def _power(asked: RecoveryRequest, plan: Plan, tables: Tables) -> Iterator[str]:
    yield "[State how many participants you will recruit, and when you will stop.]"
    figures = {test.number: list(_figures(asked, test, tables)) for test in plan.tests}
    yield from (f"Test {number}: {each}" for number, own in figures.items() for each in own)
    if lacking := [number for number, own in figures.items() if not own]:
        yield (
            f"[No power was worked out for test{'s' * (len(lacking) > 1)} {series(lacking)}. `recover` does that for "
            "the verdict, for groups and sessions, and for a score with --covariate. For a parameter, name its model "
            "first with --model.]"
        )
    if any(figures.values()):
        compared = any(figures[test.number] for test in plan.tests if test.by)
        whom = f" For the comparisons they were {_simulated(asked)}." if compared else ""
        yield (
            f"These figures come from simulated participants on this study's schedules.{whom} The figures allow "
            "neither for exclusions nor for nuisance covariates."
        )


def _simulated(asked: RecoveryRequest) -> str:
    """Return the simulated people's model and parameters, with those that a group or a session has of its own."""
    own = [each for each in asked.settings if ":" in each.partition("=")[0]]
    names, exceptions = Names(asked), f"; but {', '.join(own)}" if own else ""
    return f"{names.people(asked.expected)} ({names.ranges(asked.expected)}{exceptions})"


def _figures(asked: RecoveryRequest, test: PrimaryTest, tables: Tables) -> Iterator[str]:
    """Yield what was worked out for one test, each figure with the level that it holds for."""
    groups, none = len(asked.protocol.groups) or 1, pd.DataFrame()

    def people(in_all: float) -> str:
        return participants(in_all / groups, groups)

    if not test.by:
        if not (power := tables.get("power", none)).empty:
            row = next(power[power["power"] >= POWER].itertuples(), None) or list(power.itertuples())[-1]
            yield (
                f"with {people(row.in_all)}, the power is {row.power:.0%} at {_level(row)}, for the effect that was "
                "simulated. [State that effect, from the caption of the table of power.]"
            )
        return
    needed = list(_rows_of(asked, test, tables.get("needed", none)).itertuples())
    for row in needed:
        enough = f"about {people(row.participants)}" if row.participants > 0 else "more people than we simulated"
        yield f"{_supposed(asked, test, row)} needs {enough}, for {POWER:.0%} power at {_level(row)}."
    detectable = _rows_of(asked, test, tables.get("detectable", none))
    if not needed and not detectable.empty:
        row = next(detectable[detectable["per_group"] == EXAMPLE_SIZE].nlargest(1, "difference").itertuples())
        yield f"{people(row.in_all)} give {POWER:.0%} power for a difference of {row.difference:.2g}, at {_level(row)}."


def _rows_of(asked: RecoveryRequest, test: PrimaryTest, table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of needed.tsv or detectable.tsv that are about a test."""
    if table.empty:
        return table
    free = findings_type(asked.task).columns
    rows = zip(table["column"], table["model"], table["parameter"], strict=True)
    return table[[test.is_like(by.split(":"), None if model in free else model, name) for by, model, name in rows]]


def _supposed(asked: RecoveryRequest, test: PrimaryTest, row: Any) -> str:
    """Return the effect that a row of needed.tsv was worked out for."""
    if row.column != COVARIATE:
        return f"an effect of {row.effect:z.2g} ({row.contrast})"
    parameter, _, r = (each.strip() for each in (asked.covariate or "").partition("="))
    trait = terms_of(asked.task).measure(asked.expected.model.name, parameter).name
    return f"a true correlation of {r} between {test.by[0].name} and the {trait}"


def _level(row: Any) -> str:
    return f"a two-sided level of {row.level:.3g}"
