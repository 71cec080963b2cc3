"""The planned analysis: what it stated, what came of each test, and whether it changed."""

import pandas as pd

from predtask.analysis.comparisons.effects import Outcome
from predtask.analysis.fitting import Results
from predtask.analysis.preregistered import wording
from predtask.analysis.preregistered.plan import Plan, PrimaryTest
from predtask.analysis.report.blocks import Block, Section, Table
from predtask.analysis.report.tables import with_interval
from predtask.analysis.trials.rows import grouped
from predtask.analysis.trials.selection import subject_cells
from predtask.analysis.wording import series
from predtask.core.errors import count, listed

TITLE = "The planned analysis"
MOST_NAMED = 40
HEADINGS = {
    "test": "Test",
    "measure": "Measure",
    "contrast": "What is compared",
    "n": "People",
    "estimate": "Estimate (95% interval)",
    "p": "Corrected p",
}


def summary(results: Results) -> list[Block]:
    """Return the first screen's line on whether the plan changed, or on why none is followed."""
    return [results.standing.headline] if results.standing.headline else []


def section(results: Results) -> Section:
    """Return the section."""
    if not (plan := results.plan):
        return Section(TITLE, [results.standing.text or f"There is no plan. {wording.HOW_TO_PLAN}"])
    blocks: list[Block] = [results.standing.text, *(_paragraph(results, plan, test) for test in plan.tests)]
    if not (made := results.planned[results.planned["reason"].isna()]).empty:
        labels = {x.number: wording.term_of(plan.task, x.model, x.measure).label for x in plan.tests}
        stated = list(map(with_interval, made["estimate"], made["low"], made["high"]))
        shown = made.assign(n=made["n"].astype(int), measure=made["test"].map(labels), estimate=stated)
        caption = (
            f"The planned tests. {results.differences.correction} An estimate is a difference, a "
            "slope or a mean, in its measure's unit. The intervals aren't corrected."
        )
        blocks.append(
            Table(None, shown.fillna({"contrast": "everyone"}), caption, headings=HEADINGS, keys=3, files=["planned"])
        )
    if not (shares := _shares(results)).empty:
        blocks.append(Table("planned_shares", shares, shown=False))
    if plan.covariates:
        blocks.append(f"Every comparison is adjusted for {wording.covariate_words(plan)}, which the plan never tests.")
    if whom := wording.whom_left_out(plan):
        gone = listed(results.left_out_by_plan, MOST_NAMED) or "nobody"
        blocks.append(f"The plan leaves out {whom}. Here that is {gone}.")
    return Section(TITLE, blocks)


def _paragraph(results: Results, plan: Plan, test: PrimaryTest) -> str:
    term, own = (
        wording.term_of(plan.task, test.model, test.measure),
        [x for x in results.differences.planned if x.test == test.number],
    )
    sentences = [f"Test {test.number} asks {wording.question(plan.task, test)}."]
    if term.meaning:
        sentences.append(f"That measure{term.unit and f' ({term.unit})'} is {term.meaning}.")
    if test.hypothesis:
        sentences.append(f'The hypothesis: "{test.hypothesis}"')
    sentences.append(_adjustment(own) if test.by else "It is one-sided, with its p doubled, and adjusted for nothing.")
    sentences += [f"It can't be made{x.contrast and f' for {x.contrast}'}: {x.reason}" for x in own if x.reason]
    sentences.append(wording.caution(plan, test, results.groups.findings))
    return " ".join(filter(None, sentences))


def _adjustment(outcomes: list[Outcome]) -> str:
    if not (made := [each.effect.contrast for each in outcomes if each.effect]):
        return ""
    return f"It is two-sided, and adjusted for {series(made[0].adjusted_for) or 'nothing'}."


def _shares(results: Results) -> pd.DataFrame:
    """Return the values that the planned tests compared. Their cells and models may not be those of shares.tsv."""
    measures = {each.test: each.effect.measure for each in results.differences.planned if each.effect}
    rows = [
        subject_cells(subject) | {"test": number, "model": each.model, "parameter": each.parameter, "share": share}
        for number, each in measures.items()
        for subject, share in zip(results.groups.selection.subjects, each.shares, strict=True)
    ]
    columns = ["participant", "test", "model", "parameter", "share", *results.selection.label_columns]
    return pd.DataFrame(rows, columns=columns).dropna(subset="share")


def _adjustments(results: Results) -> list[str]:
    made = {each.contrast.column: each.contrast.adjusted_for for each in results.differences.effects if each.planned}
    return [
        f"The planned tests of {series(column.replace(':', ' by ') for column in columns)} were adjusted for "
        f"{series(others) or 'no other variable'}."
        for others, columns in grouped((others, column) for column, others in made.items()).items()
    ]


def methods(results: Results) -> list[str]:
    """Return the sentences for Methods."""
    if not (plan := results.plan):
        return []
    sentences = []
    if plan.tests:
        questions = "; ".join(wording.question(plan.task, test) for test in plan.tests)
        sentences.append(f"Our analysis plan named {count(len(plan.tests), 'primary question')}: {questions}.")
        sentences += _adjustments(results)
        if plan.has_verdict:
            sentences.append("The p value of a test against zero was one-sided, and was doubled.")
        if unmade := int(results.planned["reason"].notna().sum()):
            sentences.append(f"Of the planned tests, {unmade} could not be made, and still counted in the correction.")
        if results.differences.exploratory:
            sentences.append("All other tests were exploratory.")
    if whom := wording.whom_left_out(plan):
        sentences.append(f"The plan's rule is to leave out {whom}.")
    return [*sentences, results.standing.text]
