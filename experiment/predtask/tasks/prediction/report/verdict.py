"""What the report says of the verdict on scaling: the answer on the first screen, and its details."""

import math
from collections.abc import Iterator
from typing import cast

import numpy as np
import pandas as pd

from predtask.analysis.comparisons.effects import LEVEL
from predtask.analysis.fitting import Results
from predtask.analysis.models.base import Model
from predtask.analysis.report.blocks import Block, Column, Highlight, Section, Table
from predtask.analysis.report.claims import PLANNED, group_words
from predtask.analysis.report.figures import Axis, Chart, Dots, Estimates, Guide, draw
from predtask.analysis.report.tables import rounded, stated_p, with_interval
from predtask.analysis.terms import Terms, capital
from predtask.analysis.trials.selection import subject_cells
from predtask.analysis.wording import series
from predtask.tasks.prediction.findings import CUE_ASSUMED, PredictionFindings
from predtask.tasks.prediction.models.learners import IGNORES_SD, USES_SD
from predtask.tasks.prediction.terms import TERMS
from predtask.tasks.prediction.verdict.estimate import ALLOWANCE, NEEDED, Verdict
from predtask.tasks.prediction.verdict.findings import BELOW_0, REVERSE, verdict_sentences, worded
from predtask.tasks.prediction.verdict.twins import TWINS, TwinScaling

QUESTION = "Do people scale their prediction errors?"
SCALING = TERMS.measure("verdict", "scaling")
CLAIM = "learn less from an error where the cue shows a wider spread (SD) of rewards"
UNIT = "0 if the cue plays no part, and 1 if errors are divided by the logarithm of the SD"
TESTED = (
    "A Yes means that, after the same rewards, people learnt less from an error where the cue told them that the SD "
    "was larger: the 95% interval lies above 0. This tests the use of the cue. It doesn't test whether they adapt to "
    "the spread of the rewards that they have seen. Without a Yes, the interval shows how much scaling the data leave "
    "room for."
)
NO_CONTRAST = "A Yes in one row and not in another is no evidence that the two differ; the comparisons test that."
COIN = (
    "Twin pots had rewards with the same ups and downs, and a coin gave one twin the narrow cue and the other the wide "
    "one. So this tests the cue alone: people who ignore it get a Yes in at most 2.5% of studies, however they learn."
)
LESSER = (
    "A second test uses only the pots whose cue told their true SD. It has fewer trials, and it rests on a model of "
    "how people learn, so go by the twins."
)
ONLY_TEST = "Only the test of scaling above can show whether people scale their errors."
UNCONFIRMED = "No evidence after correction"
FURTHEST_DOT = 3.0
LONGEST_ANSWER, MOST_STATED = 110, 4  # on the first screen: a headline's characters, and the lines of sizes


def findings(results: Results) -> list[Block]:
    """Return the answer on scaling in each group and session, from the twins if they give one."""
    if results.verdict.empty:
        return [Highlight(f"{QUESTION} No verdict.", f"It needs people with {NEEDED}.")]
    rows, found = _leading(worded(results.verdict)), cast(PredictionFindings, results.groups.findings)
    is_planned, remarks = bool(results.plan and results.plan.has_verdict), [CUE_ASSUMED] * found.assumes_cue
    if is_planned and len(results.planned) > 1:
        # planned.tsv has these rows first, and in their order.
        ps = pd.Series(dict(zip(rows.index, results.planned["p"][results.planned["column"].isna()], strict=False)))
        lost = (rows["answer"] == "Yes") & (ps.reindex(rows.index) >= LEVEL)
        rows = rows.assign(answer=rows["answer"].mask(lost, UNCONFIRMED), scales=rows["scales"].mask(lost, False))
        correction = f"the correction for {len(results.planned)} planned tests"
        failed = series(f"{rows['cell'][row]} at {stated_p(ps[row])}".removeprefix(" at ") for row in rows.index[lost])
        alone = f"By itself this would be a Yes, but not after {correction} ({failed})."
        remarks.append(alone if failed else f"A Yes here must survive {correction}.")
    if len(rows) > 1:
        finding = _by_cell(rows)
    else:
        twins = [each for each in found.scalings if isinstance(each, TwinScaling)]
        finding = _single(Verdict(*rows[list(Verdict._fields)].iloc[0]), *twins[:1])
    return [finding._replace(text=" ".join([finding.text, *remarks]), tag=PLANNED if is_planned else "")]


def _leading(verdict: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of the first method in which anyone counts, or else of the first."""
    if "method" not in verdict or verdict.empty:
        return verdict
    return verdict[verdict["method"] == verdict.loc[(verdict["n"] > 0).idxmax(), "method"]]


def _single(found: Verdict, twins: TwinScaling | None = None) -> Highlight:
    if found.reason:
        return Highlight(f"{QUESTION} No verdict.", found.reason)
    if found.scales:
        answer, meaning = "Yes", f"They {CLAIM}."
    elif found.high < 0:
        answer, meaning = REVERSE, BELOW_0
    else:
        answer = UNCONFIRMED if found.low > 0 else "No evidence that they do"
        meaning = f"People who scale {CLAIM}."
    mean, low, high = rounded(found.mean, found.low, found.high)
    size = (
        f"Their {SCALING.name} is {mean} (95% interval {low} to {high}, one-sided {stated_p(found.p_above)}), as an "
        f"exponent that is {UNIT}."
    )
    if twins:
        ratio = math.exp(found.mean * twins.gap)
        size += f" In twin pots, an error moved them {ratio:z.2f} times as far under the narrow cue as under the wide."
    return Highlight(f"{QUESTION} {answer}.", f"{meaning} {size}")


def _by_cell(rows: pd.DataFrame) -> Highlight:
    """Return the verdicts of several groups or sessions."""
    headline, judged = f"{QUESTION} {_answers(rows)}.", rows[rows["reason"].isna()]
    if judged.empty:
        return Highlight(headline, " ".join(verdict_sentences(rows)))
    source = " Twin pots tested that." if rows["method"].iloc[0] == TWINS else ""
    text = f"To scale is to {CLAIM}.{source} The {SCALING.name} is an exponent: {UNIT}. No covariate is adjusted for."
    if len(sizes := list(_sizes(judged))) > MOST_STATED:
        sizes = [f"The {SCALING.name} runs from {judged['mean'].min():z.2f} to {judged['mean'].max():z.2f}."]
    return Highlight(headline, text, sizes)


def _sizes(judged: pd.DataFrame) -> Iterator[str]:
    """Yield a sentence for each group, or one for all sessions if there are no groups."""
    groups = judged.reindex(columns=["group"])["group"]
    has_sessions = "session" in judged and judged["session"].nunique() > 1
    for group, rows in judged.groupby(groups.fillna("").astype(str), sort=False):
        sizes = [
            with_interval(row.mean, row.low, row.high, "" if place else "95% interval")
            + (f" in session {row.session}" if has_sessions else "")
            for place, row in enumerate(rows.itertuples())
        ]
        yield f"{f'In {group_words(group)}, the' if group else 'The'} {SCALING.name} is {series(sizes)}."


def _answers(rows: pd.DataFrame) -> str:
    """Return who has which answer, by group alone where each group's sessions agree."""
    answers, cells = rows["answer"], rows["cell"]
    if answers.nunique() == 1:
        return f"{answers.iloc[0]}, throughout"
    if "group" in rows and (answers.groupby(rows["group"]).transform("nunique") == 1).all():
        cells = rows["group"].map(group_words)
    text = "; ".join(
        f"{answer} in {series(own)}" for answer, own in cells.groupby(answers, sort=False).unique().items()
    )
    if len(text) > LONGEST_ANSWER:
        text = "; ".join(f"{answer} in {n} of {len(rows)}" for answer, n in answers.value_counts(sort=False).items())
    return text.replace("; No ", "; no ").replace("; Yes", "; yes").replace("; The ", "; the ")


def section(results: Results) -> Section:
    """Return the details: what the test claims, each person's estimate, and every verdict."""
    if results.verdict.empty:
        return Section("", [])
    table = worded(results.verdict)
    rows, labels = _leading(table), results.selection.label_columns[::-1]
    of_twins, others = rows["method"].iloc[0] == TWINS, verdict_sentences(table.drop(rows.index))
    blocks: list[Block] = []
    if not (judged := rows[rows["reason"].isna()]).empty:
        blocks += [
            f"{TESTED} {COIN}" if of_twins else TESTED,
            *_figure(results, judged, "twins" if of_twins else "verdict"),
        ]
        caption = f"The {SCALING.name}, an exponent that is {UNIT}. A Yes takes a one-sided p below 0.025."
        caption += "" if of_twins else f" The interval and p allow for a bias of up to {ALLOWANCE}."
        caption += " Nothing here is corrected for other tests." if results.plan or len(rows) > 1 else ""
        caption += f" {NO_CONTRAST}" if len(rows) > 1 else ""
        stated = pd.Series(map(with_interval, judged["mean"], judged["low"], judged["high"]), judged.index)
        headings = {name: name.capitalize() for name in labels} | {"n": "People", "stated": "Scaling (95% interval)"}
        headings |= {"p_above": "One-sided p", "answer": "Do they scale?"}
        blocks.append(Table(None, rows.assign(stated=stated), caption, headings=headings, files=["verdict"]))
        blocks += verdict_sentences(rows[rows["reason"].notna() | (rows["answer"] == REVERSE)])
    if others:
        blocks.append(" ".join([LESSER, *others] if of_twins else others))
    return Section(QUESTION, blocks)


def _figure(results: Results, judged: pd.DataFrame, name: str) -> list[Block]:
    """Return a figure with a row of dots for each of these `worded` verdicts, and its interval below them."""
    found, labels = cast(PredictionFindings, results.groups.findings), results.selection.label_columns
    subjects = {each.name: each for each in found.selection.subjects}
    rows = [
        subject_cells(subjects[subject]) | {"scaling": own, "weight": weight}
        for each in found.scalings
        if each.ids and not each.obstacle
        for subject, own, weight in zip(each.ids, each.own, each.weights / each.weights.sum(), strict=True)
    ]
    people = pd.DataFrame(rows, columns=["participant", "scaling", "weight", *labels])

    def keys(table: pd.DataFrame) -> Column:
        """Return what tells each row's cell, in which letter case plays no part."""
        cells = table[labels].fillna("").to_numpy().tolist()
        return Column("", "", np.array(["\t".join(cell).lower() for cell in cells], dtype=object))

    levels = dict(zip(keys(judged).values, judged["cell"], strict=True))
    dots = Table("scaling", people[[key in levels for key in keys(people).values]], shown=False)
    means = Table("verdict", judged)
    reach = max(FURTHEST_DOT, math.ceil(judged[["low", "high"]].abs().replace(np.inf, 0).to_numpy().max()))
    clips = bool((dots.frame["scaling"].abs() > reach).any())
    marks = [
        Guide(x=0),
        Dots(dots["scaling"], keys(dots.frame), shift=-0.12, spread=0.45),
        Estimates(means["mean"], keys(judged), means["low"], means["high"], shift=0.3),
    ]
    x = Axis(
        f"{SCALING.label}; above 0, people learn more under the narrow cue", limits=[-reach, reach] * clips, clips=clips
    )
    caption = (
        "Each dot is one person's narrow-cued twins less their wide-cued ones."
        if name == "twins"
        else "In each row, a dot is a participant."
    )
    caption += " One person's dot is mostly noise. Black is the estimate from them all, with its 95% interval. Noisier "
    caption += "people count for less in it."
    caption += f" Dots beyond {reach:g} either way are drawn there." if clips else ""
    chart = Chart(x, Axis(levels=levels), marks)
    return [draw(name, caption, [chart], height=40 * len(levels), wide=len(levels) > 1), dots]


def on_best_model(best: Model | None, verdict: pd.DataFrame, terms: Terms) -> tuple[str, str]:
    """Return what keeps the best model from passing for a verdict: a few words for its headline, and the reason."""
    if best is None:
        return "", f"None of this bears on scaling. {ONLY_TEST}"
    verdict, name = _leading(verdict), terms.the(best.name)
    yeses = int(verdict["scales"].dropna().astype(bool).sum())
    if best.traits >= IGNORES_SD:
        caution = " That doesn't count against scaling." if yeses else ""
        meaning = (
            f"{capital(name)} learns without the SD, but people may still use it. It may fit best for other reasons, "
            "such as how its learning rate changes."
        )
    elif best.traits >= USES_SD:
        caution = "" if 0 < yeses == len(verdict) else " That is no test of scaling."
        meaning = (
            f"{capital(name)} uses the SD, but such a model can also fit best where people ignore the SD and follow a "
            "rule that isn't among these."
        )
    else:
        caution = " That is no evidence for or against scaling."
        meaning = f"Whether or not {name} uses the SD, it may fit best for other reasons."
    return caution, f"{meaning} {ONLY_TEST}"
