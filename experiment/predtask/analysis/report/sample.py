"""The section on the sample: who was left out, who was analysed, and what they did, by group and session."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from predtask.analysis.behaviour import Score, behaviour_type
from predtask.analysis.fitting import Results
from predtask.analysis.report.blocks import Block, Figure, Section, Table
from predtask.analysis.report.figures import COLORS, Axis, Chart, Dots, Estimates, Mark, draw
from predtask.analysis.sample import ALL, ANALYSED, NO_GROUP, STAGES, Sample, Trait
from predtask.analysis.statistics import Array
from predtask.analysis.terms import capital
from predtask.analysis.trials.rows import grouped, places_by_key
from predtask.analysis.wording import rounded, series
from predtask.core.errors import count

NOTHING = "\N{EN DASH}"
HEADINGS = {ALL: "All", NO_GROUP: "No group known"}


class Cell(NamedTuple):
    """One session of one group."""

    label: str
    session: str | None
    group: str | None
    members: list[int]


def section(results: Results) -> Section:
    """Return the section."""
    sample = Sample(results)
    scores = behaviour_type(results.selection.task)(results.groups.findings).described()
    known = [each for each in scores if not np.isnan(each.values).all()]
    blocks = [*_flow(sample, has_register=results.selection.cohort is not None), *_demographics(sample)]
    return Section("The sample", [*blocks, *_behaviour(sample, known)])


def _by_columns(title: str, columns: Sequence[str], rows: Sequence[Sequence[object]], caption: str) -> Table:
    """Return a table for the page, with a column for each group or cell. Users' labels are headings, and never keys."""
    headings = {str(place): HEADINGS.get(words, words) for place, words in enumerate([title, *columns])}
    return Table(None, pd.DataFrame(rows, columns=list(headings)), caption, headings=headings)


def _with_all(groups: Sequence[str]) -> list[str]:
    return [*groups, ALL] if groups[1:] else list(groups)


def _flow(sample: Sample, *, has_register: bool) -> list[Block]:
    groups, stages = _with_all(sample.groups), [stage for stage in STAGES if sample.total(stage)]

    def people(*stages: str) -> list[int]:
        return [sum(sample.total(x) if own == ALL else sample.counts[x, own] for x in stages) for own in groups]

    rows: list[tuple[str, str, str | None, list[int]]] = []
    rows.append(("came", "Took part" if has_register else "In the tables", None, people(*stages, ANALYSED)))
    rows += [(stage, f"Left out: {STAGES[stage]}", None, people(stage)) for stage in stages]
    rows.append((ANALYSED, "Analysed", None, people(ANALYSED)))
    for session in sample.sessions if sample.sessions[1:] else ():
        present = [sample.group_of[each.id] for each in sample.subjects if each.labels.get("session") == session]
        counts = [len(present) if group == ALL else present.count(group) for group in groups]
        rows.append((ANALYSED, f"Analysed in session {session}", session, counts))
    long = [(stage, session, *each) for stage, _, session, counts in rows for each in zip(groups, counts, strict=True)]
    caption = ["Who was left out, and at which stage. Each person counts at the first that applies (`sample.tsv`)."]
    if sample.total("withdrew") and groups[1:]:
        caption.append("A withdrawal deletes the person's group too.")
    if runs := sample.excluded_runs:
        caption.append(
            f"Among those analysed, {count(len(runs), 'participant')} lost {count(sum(runs), 'excluded run')}."
        )
    if not has_register:
        caption.append("Anyone who came, but has no row in the fitted tables, isn't counted.")
    return [
        Table("sample", pd.DataFrame(long, columns=["stage", "session", "group", "n"]), shown=False),
        _by_columns("People", groups, [(words, *counts) for _, words, _, counts in rows], " ".join(caption)),
    ]


def _demographics(sample: Sample) -> list[Block]:
    groups = _with_all([group for group in sample.groups if sample.counts[ANALYSED, group]])
    members = [[label for label, own in sample.group_of.items() if group in (ALL, own)] for group in groups]
    saved: list[tuple[object, ...]] = []
    shown: list[tuple[str, ...]] = []
    for trait in sample.traits():
        for level, words, figures, cells in _described(trait, members):
            saved += [(trait.name, level, trait.session, x, *own) for x, own in zip(groups, figures, strict=True)]
            shown.append((words, *cells))
    if not saved:
        return []
    columns = ["variable", "level", "session", "group", "n", "mean", "sd", "min", "max"]
    caption = "Those who were analysed: the mean (SD) and the range, or the number of people (`demographics.tsv`)."
    headings = [f"{HEADINGS.get(group, group)} (n = {len(own)})" for group, own in zip(groups, members, strict=True)]
    return [
        Table("demographics", pd.DataFrame(saved, columns=columns), shown=False),
        _by_columns("", headings, shown, caption),
    ]


def _described(
    trait: Trait, members: Sequence[Sequence[str]]
) -> Iterator[tuple[str | None, str, Sequence[tuple[float, ...]], list[str]]]:
    """Yield a trait's rows: the level, the row's words, and for each group its figures and its cell on the page."""
    name = capital(trait.name.replace("_", " ")) + (f" in session {trait.session}" if trait.session else "")
    known = [[trait.values[label] for label in own if label in trait.values] for own in members]

    def counted(level: str, words: str, counts: list[int]) -> tuple[str, str, Sequence[tuple[float, ...]], list[str]]:
        cells = [f"{n} ({n / len(own):.0%})" for n, own in zip(counts, members, strict=True)]
        return level, f"{name}: {words}", [(n, *[math.nan] * 4) for n in counts], cells

    for level in trait.levels:
        yield counted(level, level, [own.count(level) for own in known])
    if not trait.levels:
        numbers = [np.array(own, dtype=float) for own in known]
        figures = [(*_moments(x), *((x.min(), x.max()) if len(x) else [math.nan] * 2)) for x in numbers]
        cells = [f"{_mean_and_sd(m, sd)}, {low:g} to {high:g}" if n else NOTHING for n, m, sd, low, high in figures]
        yield None, name, figures, cells
    if any(lacking := [len(everyone) - len(own) for everyone, own in zip(members, known, strict=True)]):
        yield counted("(unknown)", "unknown", lacking)


def _moments(values: Array) -> tuple[int, float, float]:
    """Return how many values are known, their mean and their SD."""
    known = values[~np.isnan(values)]
    return len(known), known.mean() if len(known) else math.nan, known.std(ddof=1) if len(known) > 1 else math.nan


def _mean_and_sd(mean: float, sd: float) -> str:
    return rounded(mean) if math.isnan(sd) else f"{rounded(mean)} ({rounded(sd, like=mean)})"


def _cells(sample: Sample) -> list[Cell]:
    places = places_by_key(map(sample.cell_of, sample.subjects))
    groups, sessions = list(dict.fromkeys([*sample.groups, *(x for x, _ in places)])), [*sample.sessions, None]
    cells = []
    for group, session in sorted(places, key=lambda key: (groups.index(key[0]), sessions.index(key[1]))):
        words = [HEADINGS.get(group, group)] * (group != ALL) + [session or "no session"] * (len(sessions) > 2)
        label = ", ".join(words) or HEADINGS[ALL]
        cells.append(Cell(label, session, None if group in HEADINGS else group, places[group, session]))
    return cells


def _behaviour(sample: Sample, scores: Sequence[Score]) -> list[Block]:
    cells, dots, means, shown = _cells(sample), [], [], []
    for score in scores:
        what, texts, values = (score.name, score.condition or ALL), [], score.values.tolist()
        for label, session, group, members in cells:
            dots += [(sample.subjects[n].id, *what, values[n], session, group, label) for n in members]
            n, mean, sd = _moments(score.values[members])
            margin = stdtrit(n - 1, 0.975) * sd / math.sqrt(n) if n > 1 else math.nan
            means.append((*what, n, mean, sd, mean - margin, mean + margin, session, group, label))
            texts.append(_mean_and_sd(mean, sd) + (f", n = {n}" if n < len(members) else "") if n else NOTHING)
        shown.append(
            (f"{capital(score.term.name)} at {score.condition}" if score.condition else score.term.label, *texts)
        )
    labels = ["session", "group", "cell"]
    frame = pd.DataFrame(dots, columns=["participant", "measure", "condition", "value", *labels])
    people = Table("behaviour", frame, shown=False)
    frame = pd.DataFrame(means, columns=["measure", "condition", "n", "mean", "sd", "low", "high", *labels])
    summary = Table("behaviour_by_group", frame, shown=False)
    whole = [score for score in scores if not score.condition]
    caption = [
        "What people did: the mean (SD) over people, with no adjustment (`behaviour_by_group.tsv`).",
        *(f"{capital(x.term.name)}: {x.term.meaning}. {x.caution}".strip() for x in whole),
    ]
    headings = [f"{cell.label} (n = {len(cell.members)})" for cell in cells]
    table = _by_columns("", headings, shown, " ".join(caption))
    varying = [each for each in scores if np.nanmax(each.values) > np.nanmin(each.values)]
    figures = [_figure(people, summary, varying, [cell.label for cell in cells])] if varying else []
    return [table, *figures, people, summary]


def _figure(people: Table, summary: Table, scores: Sequence[Score], cells: Sequence[str]) -> Figure:
    """Return a panel for each measure. One that has conditions shows those, if colours can tell the cells apart."""
    has_colors, charts, drawn = len(cells) <= len(COLORS), [], []
    panels = grouped(((each.name, each.condition.rpartition(" ")[0]), each) for each in scores)
    is_split = {name for name, setting in panels if setting and has_colors}
    for (name, setting), own in panels.items():
        if bool(setting) != (name in is_split):
            continue
        conditions, x = [each.condition or ALL for each in own], "condition" if setting else "cell"
        dots, means = (each.where(each.frame["condition"].isin(conditions), measure=name) for each in (people, summary))
        if not dots.frame["value"].any() and people.frame["value"].any():  # as where nobody missed a trial
            continue
        slot, marks = 0.8 / len(cells), list[Mark]()
        for n, cell in enumerate(cells):
            shift, color = (n - (len(cells) - 1) / 2) * slot if setting else 0, COLORS[n if has_colors else 0]
            some, mean = dots.where(cell=cell), means.where(cell=cell)
            marks.append(
                Dots(some[x], some["value"], color=color, shift=shift, spread=0.7 * (slot if setting else 0.8))
            )
            marks.append(Estimates(mean[x], mean["mean"], mean["low"], mean["high"], shift=shift, size=3.2))
        drawn.append(own[0].term.name)
        levels = conditions if setting else cells
        charts.append(Chart(Axis(levels={each: each for each in levels}), Axis(own[0].term.label), marks))
    once = ", once in each of their sessions" if people.frame["session"].nunique() > 1 else ""
    names = capital(series(dict.fromkeys(drawn)))
    caption = f"{names}. A dot is a person{once}. Black marks are means with 95% intervals, with no adjustment."
    legend = dict(zip(cells, COLORS, strict=False)) if is_split and cells[1:] else None
    return draw("behaviour", caption, charts, legend=legend, across=2 if cells[2:] or charts[3:] else 3)
