"""The report's comparisons between groups and sessions, and with covariates. claims.py sums them up."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from predtask.analysis.comparisons.cells import Measure
from predtask.analysis.comparisons.effects import LEVEL
from predtask.analysis.comparisons.reliability import retest_pairs
from predtask.analysis.fitting import Results
from predtask.analysis.report.adjusted import Comparison
from predtask.analysis.report.blocks import Block, Figure, Heading, Section, Table
from predtask.analysis.report.claims import is_stand_in, term_of
from predtask.analysis.report.figures import BLACK, COLORS, Axis, Band, Chart, Dots, Estimates, Line, Mark, draw
from predtask.analysis.report.page import file_label
from predtask.analysis.report.tables import stated_p, with_interval
from predtask.analysis.terms import capital, fitted_terms
from predtask.analysis.trials.rows import grouped
from predtask.analysis.trials.selection import subject_cells
from predtask.analysis.wording import series
from predtask.core.errors import listed

STAR, DAGGER = " *", " \N{DAGGER}"
SHORT_LABEL = 9  # characters; with no longer one, four charts fit in a row


def comparisons(results: Results) -> list[Comparison]:
    """Return the comparisons that were made, with the planned ones first."""
    effects, ids = results.differences.effects, [each.id for each in results.groups.selection.subjects]
    keys = ((not x.planned, x.contrast.column, x.contrast.adjusted_for, x.planned and x.contrast.name) for x in effects)
    rows = grouped(zip(keys, range(len(effects)), strict=True))
    return [
        Comparison(results.differences.comparer, ids, [effects[row] for row in own], results.effects.iloc[own])
        for _, own in sorted(rows.items(), key=lambda item: item[0][0])
    ]


def section(results: Results) -> Section:
    """Return the section, with a figure and a table for each tested column and each interaction."""
    if not (made := comparisons(results)):
        return Section("", [])
    blocks: list[Block] = [*_introduction(results), _glossary(results)]
    places = Counter[str]()
    for each in made:
        kind = "planned" if each.effects[0].planned else "exploratory"
        places[kind] += 1
        name = f"effects_{'planned_' * (kind == 'planned')}{file_label(places[kind], each.effects[0].contrast.column)}"
        blocks.append(Heading(f"{capital(' by '.join(factor.name for factor in each.factors))} ({kind})"))
        blocks += [_figure(results, each, name), *_tables(results, each)]
    saved = {"means": [each.means for each in made], "adjusted": [each.dots for each in made]}
    blocks += [Table(name, pd.concat(frames), shown=False) for name, frames in saved.items()]
    names = series(dict.fromkeys(factor.name for each in made for factor in each.factors))
    return Section(f"What differs with {names}?", [*blocks, Table("shares", _shares(results), shown=False)])


def _shares(results: Results) -> pd.DataFrame:
    """Return the values that were compared, with a row for each participant, session and measure."""
    rows = [
        subject_cells(subject) | {"model": measure.model, "parameter": measure.parameter, "share": share}
        for measure in results.differences.measures
        for subject, share in zip(results.groups.selection.subjects, measure.shares, strict=True)
    ]
    columns = ["participant", "model", "parameter", "share", *results.selection.label_columns]
    return pd.DataFrame(rows, columns=columns).dropna(subset="share")


def _tested(results: Results) -> list[Measure]:
    return list({(x.measure.model, x.measure.parameter): x.measure for x in results.differences.effects}.values())


def _introduction(results: Results) -> Iterator[str]:
    yield (
        f"{results.differences.correction} The intervals aren't corrected. A star (*) marks a finding, which takes a "
        f"corrected p below {LEVEL}. Where there is none, the interval shows how large an effect the data leave room "
        "for."
    )
    tested, free, terms = _tested(results), results.groups.findings.measure, fitted_terms(results)
    main = terms.measure(free.table, free.name).name if free else ""
    if called := dict.fromkeys(each.free.called for each in tested if each.free and each.free.called):
        yield f"Without a model, the tests are of {series(called)}."
    if not all(each.free and each.free.called for each in tested):
        yield (
            "In the figures, a participant's value is their share of their group's mean, as it was tested. It is "
            "noisy, and can lie outside a parameter's bounds. An interval also holds the fit's own uncertainty, so it "
            "can be wider than the dots suggest."
        )
    if free and any(each.model == free.table for each in tested):
        yield (
            f"The means of {main} here can differ from those in {free.table}.tsv, which takes each group and session "
            "by itself. These are adjusted as each caption says, and are of the people in that test. Their intervals "
            "come from the comparison's regression."
        )
    if free and (stand_ins := [term_of(results, each).name for each in tested if is_stand_in(results, each)]):
        yield (
            f"{DAGGER.strip()} Draw no conclusion about {free.name} from the {series(stand_ins)}, which can differ "
            f"between {free.lacking}. Only the {main} tests that."
        )


def _label(results: Results, measure: Measure) -> str:
    return term_of(results, measure).label + (DAGGER if is_stand_in(results, measure) else "")


def _glossary(results: Results) -> Table:
    terms = fitted_terms(results)
    rows = [
        (
            _label(results, each),
            capital(term_of(results, each).meaning),
            "No model" if each.free else terms.title(each.model),
            f"{each.model}, {each.parameter}",
        )
        for each in _tested(results)
    ]
    columns = ["Measure", "What it is", "From", "Names in the files"]
    return Table(None, pd.DataFrame(rows, columns=columns), "What was compared.")


def _adjustment(comparison: Comparison) -> str:
    others = comparison.effects[0].contrast.adjusted_for
    return f"adjusted for {series(others)}" if others else "with no adjustment"


def _of(table: Table, measure: Measure) -> Table:
    return table.where((table.frame["model"] == measure.model) & (table.frame["parameter"] == measure.parameter))


def _figure(results: Results, comparison: Comparison, name: str) -> Figure:
    """Return a chart for each measure. In an interaction, each level of the second factor has a colour."""
    first, *second = comparison.factors
    means, dots, tests = Table("means", comparison.means), Table("adjusted", comparison.dots), comparison.tests
    colors = dict(zip(second[0].levels, COLORS, strict=False)) if second else {}
    x = Axis(capital(first.name), {level: level for level in first.levels})
    charts = []
    for measure in comparison.measures:
        ps = _of(Table(None, tests), measure).frame["p"]
        title = stated_p(ps.iloc[0]) if len(ps) == 1 else f"Least {stated_p(ps.min())}"
        title += STAR if ps.min() < LEVEL and not is_stand_in(results, measure) else ""
        own = _of(dots, measure), _of(means, measure)
        marks = list(_by_level(*own, colors) if first.levels else _along(*own))
        charts.append(Chart(x, Axis(_label(results, measure)), marks, title))
    repeated = comparison.dots.duplicated(["model", "parameter", "participant"]).any()
    where = f" at one {'level' if first.levels else 'value'} of {series(each.name for each in comparison.factors)}"
    caption = (
        f"By {series(each.name for each in comparison.factors)}, {_adjustment(comparison)}. A dot is a participant"
        f"{where if repeated else ''}{', adjusted likewise' if comparison.effects[0].contrast.adjusted_for else ''}. "
    )
    if first.levels:
        caption += "Black marks are the means, with 95% intervals."
        caption += " Within people, a difference can be surer than these suggest." if repeated else ""
    else:
        caption += "The line has the tested slope, and the band is its 95% interval."
    legend = {f"{capital(second[0].name)} {level}": color for level, color in colors.items()}
    is_small = not second and len(first.levels) <= 2 and all(len(level) <= SHORT_LABEL for level in first.levels)
    across = 4 if is_small else 3 if len(first.levels) * max(len(colors), 1) <= 6 else 2
    return draw(name, f"{caption} Each p is corrected.", charts, legend=legend, across=across, height=85)


def _by_level(dots: Table, means: Table, colors: dict[str, str]) -> Iterator[Mark]:
    parts = [(dots.where(second_level=x), means.where(second_level=x), color) for x, color in colors.items()]
    parts = parts or [(dots, means, COLORS[0])]
    width = 0.9 / len(parts)
    for place, (own, mean, color) in enumerate(parts):
        middle = width * (place - (len(parts) - 1) / 2)
        yield Dots(
            own["level"], own["share"], color=color, shift=middle - 0.12 * width, spread=0.5 * width, size=_size(dots)
        )
        yield Estimates(mean["level"], mean["mean"], mean["low"], mean["high"], shift=middle + 0.3 * width, size=3.4)


def _size(dots: Table) -> float:
    """Return one diameter for all the dots of a chart."""
    return float(np.clip(18 / np.sqrt(len(dots.frame) + 1), 1.1, 2.6))


def _along(dots: Table, means: Table) -> Iterator[Mark]:
    yield Band(means["value"], means["low"], means["high"])
    yield Dots(dots["value"], dots["share"], size=_size(dots))
    yield Line(means["value"], means["mean"], color=BLACK)


def _tables(results: Results, comparison: Comparison) -> list[Table]:
    """Return the means and the tests, in one table if each measure has one test of one column."""
    first, *second = comparison.factors
    labels = {(each.model, each.parameter): _label(results, each) for each in comparison.measures}
    ends = comparison.means["value"].groupby([comparison.means["model"], comparison.means["parameter"]])
    means: dict[str, dict[str, str]] = {label: {} for label in labels.values()}
    for row, least, most in zip(
        comparison.means.itertuples(), ends.transform("min"), ends.transform("max"), strict=True
    ):
        if first.levels or row.value in (least, most):
            place = f"{row.level}, {row.second_level}" if second else row.level
            place = f"Mean, {place}" if first.levels else f"Mean at {first.name} {row.value:.10g}"
            means[labels[row.model, row.parameter]][place] = with_interval(row.mean, row.low, row.high)
    by_measure = pd.DataFrame(list(means.values()), list(means))
    tests = comparison.tests
    names = [labels[key] for key in zip(tests["model"], tests["parameter"], strict=True)]
    stars = [
        p < LEVEL and not is_stand_in(results, x.measure) for x, p in zip(comparison.effects, tests["p"], strict=True)
    ]
    tests = tests.assign(
        measure=[name + STAR * star for name, star in zip(names, stars, strict=True)],
        stated=list(map(with_interval, tests["estimate"], tests["low"], tests["high"])),
    )
    subject = f"by {series(each.name for each in comparison.factors)}, {_adjustment(comparison)}, with 95% intervals"
    figures = {"p": "Corrected p", "n": "People"}
    is_one = tests["contrast"].nunique() == 1
    if is_one and not second:
        effect = f"Difference, {tests['contrast'].iloc[0]}" if first.levels else f"Slope, per unit of {first.name}"
        headings = {"measure": "Measure"} | {name: name for name in by_measure} | {"stated": effect} | figures
        table = tests.assign(**{name: by_measure.loc[names, name].to_numpy() for name in by_measure})
        return [Table(None, table, f"Means and tests {subject}.", headings=headings, files=["means", "effects"])]
    effect = "Difference of the differences" if second else "Difference"
    headings = {"measure": "Measure", "contrast": "Compared", "stated": effect} | figures
    if is_one:
        headings["stated"] += f", {tests['contrast'].iloc[0]}"
        del headings["contrast"]
    apart = (
        " Each test takes only the people at its own levels, and is adjusted among them. So it can differ a little "
        "from the difference between the means, which take all levels together."
    )
    return [
        Table(None, by_measure.rename_axis("Measure").reset_index(), f"Means {subject}.", files=["means"],
              headings={name: name for name in ("Measure", *by_measure)}),
        Table(None, tests, f"Tests {subject}.{'' if is_one else apart}", headings=headings, keys=2, files=["effects"]),
    ]  # fmt: skip


def retest(results: Results) -> Section:
    """Return the section on how well each person's sessions agree. Its figure has the first two that can tell."""
    table, selection = results.reliability, results.groups.selection
    if table.empty:
        return Section("", [])
    one, other = next(x for x in combinations(selection.levels("session"), 2) if ", ".join(x) == table["sessions"][0])
    rs = table[table["sessions"] == table["sessions"][0]].set_index(["model", "parameter"])["r"]
    measures = {(each.model, each.parameter): each for each in results.differences.measures}
    rows = [(*key, *pair) for key in rs.index for pair in retest_pairs(selection, measures[key], (one, other)).tolist()]
    pairs = Table("retest", pd.DataFrame(rows, columns=["model", "parameter", "first", "second"]), shown=False)
    charts = []
    for key, r in rs.items():
        own, title = _of(pairs, measures[key]), f"{term_of(results, measures[key]).label}, r = {r:z.2f}"
        axes = (Axis(f"Session {each}") for each in (one, other))
        charts.append(Chart(next(axes), next(axes), [Dots(own["first"], own["second"], size=_size(own))], title))
    caption = "A dot is a participant: their value in each session, less their group's mean there. r is Pearson's."
    shown = table.assign(
        measure=[term_of(results, measures[key]).label for key in zip(table["model"], table["parameter"], strict=True)],
        stated=list(map(with_interval, table["r"], table["low"], table["high"])),
    )
    headings = {"measure": "Measure", "sessions": "Sessions", "stated": "r (95% interval)", "n": "People"}
    meaning = "Test-retest reliability of one session's estimate. It is near 0 where people hardly differ."
    if at_chance := results.screened.at_chance & {each.name for each in selection.subjects}:
        meaning += (
            f" It includes {listed(sorted(at_chance))}, whose answers were at chance, which can raise it greatly."
        )
    blocks: list[Block] = [
        draw("reliability", caption, charts, across=4, height=75),
        Table(None, shown, meaning, headings=headings, keys=2, files=["reliability"]),
        pairs,
    ]
    return Section("Do a person's sessions agree?", blocks)
