"""The section on each person's measures: measures.tsv, and which of them are reliable enough to correlate."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from predtask.analysis.fitting import Results
from predtask.analysis.measures import FEWEST_FOR_RELIABILITY, Measures, Method, PersonalMeasure, personal_measures
from predtask.analysis.report.blocks import Block, Section, Table
from predtask.analysis.terms import fitted_terms
from predtask.analysis.wording import series

GOOD, POOR = 0.7, 0.5  # the usual lines for a reliability
NEARLY_ALL = 0.9  # of the trials
USABLE, WEAK, UNRELIABLE, UNKNOWN = "Reliable enough.", "Weak.", "Too unreliable.", "Unknown."
UNSURE = "Unsure, since the true reliability may be far lower."
METHODS: dict[Method, str] = {
    "split-half": "“Split-half” compares two halves of each person's trials, and holds for their whole number.",
    "upper bound": "“Upper bound” rests on each person's standard error, which counts only the noise in their answers.",
    "posterior": "“Posterior” sets each person's uncertainty against the spread between people, and trusts the model.",
}
HEADINGS = {
    "measure": "Measure",
    "column": "Its column",
    "reliability": "Reliability (95% interval)",
    "method": "Method",
    "retest": "Retest r",
    "advice": "Advice",
}


def section(results: Results) -> Section:
    """Return the section."""
    maker, measures = personal_measures(results)
    subjects = maker.selection.subjects
    columns: dict[str, object] = {"participant": [each.id for each in subjects]}
    columns |= {name: [each.labels.get(name) for each in subjects] for name in maker.selection.label_columns}
    columns |= {"trials": [len(each["trial"]) for each in subjects]}
    values = pd.DataFrame(columns | {each.score.name: each.score.values for each in measures})
    rows = [(x.score.name, x.score.term.label, *x[1:], _advice(x), x.score.term.meaning or None) for x in measures]
    frame = pd.DataFrame(rows, columns=["column", "measure", *PersonalMeasure._fields[1:], "advice", "meaning"])
    has_retest = frame["retest"].notna().any()
    caption = [
        "How reliable each measure is in these data, from 0 to 1, within each group and session "
        "(`measures_reliability.tsv`).",
        *(METHODS[method] for method in dict.fromkeys(each.method for each in measures)),
    ]
    if not maker.counted.all():
        caption.append("Those whose answers were at chance don't count here, since they would raise every reliability.")
    if has_retest:
        caption.append(f"Retest r is the correlation between the sessions {series(maker.sessions)}.")
    headings = {name: words for name, words in HEADINGS.items() if name != "retest" or has_retest}
    stated = [None if math.isnan(x.low) else f"{x.reliability:.2f} ({x.low:.2f} to {x.high:.2f})" for x in measures]
    shown = frame.assign(reliability=stated, retest=frame["retest"].map("{:z.2f}".format, na_action="ignore"))
    blocks: list[Block] = [
        " ".join(_verdicts(measures)),
        Table(None, shown, " ".join(caption), headings=headings),
        " ".join(_guidance(results, maker, is_uneven=values["trials"].min() < NEARLY_ALL * values["trials"].max())),
        Table("measures", values, shown=False),
        Table("measures_reliability", frame, shown=False),
    ]
    return Section("Each person's measures", blocks)


def _grade(measure: PersonalMeasure) -> str:
    if math.isnan(measure.reliability):
        return UNKNOWN
    shown = round(measure.reliability, 2)
    if shown < POOR:
        return UNRELIABLE
    # A model that misses something, such as lapses, is too sure of itself, and only a second session shows that.
    is_belied = measure.method == "posterior" and measure.retest < POOR
    if measure.method == "upper bound" or not measure.low or is_belied:
        return UNSURE
    return USABLE if shown >= GOOD else WEAK


def _advice(measure: PersonalMeasure) -> str:
    grade = _grade(measure)
    is_fleeting = grade in (USABLE, WEAK) and measure.retest < POOR
    fleeting = "It differs between sessions, so take the value from the scan's own." if is_fleeting else ""
    return " ".join(filter(None, [grade, fleeting, measure.score.caution]))


def _verdicts(measures: Sequence[PersonalMeasure]) -> Iterator[str]:
    yield "`measures.tsv` has each person's measures, for correlating with the brain or with symptoms."
    openings = {
        USABLE: f"Reliable enough for that ({GOOD} or more)",
        WEAK: "Weak",
        UNSURE: "Not shown to be reliable",
        UNRELIABLE: f"Too unreliable (under {POOR}), so that finding no correlation would say nothing",
        UNKNOWN: f"Of unknown reliability, which takes {FEWEST_FOR_RELIABILITY} people who differ",
    }
    for grade, opening in openings.items():
        if names := [each.score.term.name for each in measures if _grade(each) == grade]:
            yield f"{opening}: {series(names)}."


def _guidance(results: Results, maker: Measures, *, is_uneven: bool) -> Iterator[str]:
    yield (
        "Noise shrinks a correlation by the square root of the reliability: at 0.5, a true 0.4 shows as 0.28, and "
        "takes twice the people to find."
    )
    if leading := results.hierarchy.leading:
        yield (
            f"The parameters are posterior means under the {fitted_terms(results).model(leading.model.name)} "
            "model, from one fit that knows nothing of groups, sessions or the brain. It draws everyone towards the "
            "same mean, so no group's mean enters its members' values, but differences come out too small. "
            "The other measures aren't shrunken."
        )
    else:
        yield "No model's parameters are given, since their reliability takes a hierarchical fit that has converged."
    if maker.selection.levels("group")[1:]:
        yield "Adjust a correlation for group, or any two things in which the groups differ will correlate."
    if maker.sessions[1:]:
        yield "A person has a row for each session: take one, or their mean, and never count the rows as people."
    if is_uneven:
        yield "People differ in their number of `trials`, and those with fewer may have met other conditions."
    yield from maker.behaviour.omitted()
