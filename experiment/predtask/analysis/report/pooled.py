"""The parts of the report that come from the leading model's hierarchical fit."""

from collections.abc import Sequence
from itertools import product

from predtask.analysis.fitting import Results
from predtask.analysis.predictive import Checker, predictive_checks
from predtask.analysis.report import draws
from predtask.analysis.report.blocks import Block, Section, Table
from predtask.analysis.report.figures import BLACK, Axis, Band, Chart, Dots, Estimates, Line, draw
from predtask.analysis.report.tables import with_interval
from predtask.analysis.terms import capital, fitted_terms

CHECKS = "checks"  # the owner, in a task's terms, of the names in predictive.tsv
POPULATION_HEADINGS = {
    "label": "Parameter",
    "meaning": "What it is",
    "stated": "Mean (95% interval)",
    "sd": "SD between people",
    "parameter": "Name in the files",
}


def population(results: Results, cautions: Sequence[str]) -> Section:
    """Return the leading model's estimates, for each person and for the population, after the task's `cautions`."""
    hierarchy, terms, labels = results.hierarchy, fitted_terms(results), results.selection.label_columns
    if not (fit := hierarchy.leading):
        return Section("", [])
    model, blocks = fit.model.name, list[Block]()
    if len(hierarchy.fits) > 1 and not hierarchy.best:
        blocks.append(
            f"No model is named. These are the estimates of {terms.the(model)}, the converged fit that does best "
            "among typical participants."
        )
    of_everyone = results.population.reindex(columns=labels).isna().all(axis=1)
    means = Table("population", results.population).where(of_everyone, model=model)
    people = Table("pooled", results.pooled).where(model=model)
    charts, named = [], {name: terms.measure(model, name) for name in fit.names}
    for name, term in named.items():
        own, mean = people.where(parameter=name), means.where(parameter=name)
        marks = [
            Dots(own["parameter"], own["estimate"], shift=-0.1, spread=0.5),
            Estimates(mean["parameter"], mean["mean"], mean["low"], mean["high"], shift=0.3),
        ]
        charts.append(Chart(Axis(levels={name: ""}), Axis(term.label), marks))
    dot = "one session of a participant" if len(results.selection.levels("session")) > 1 else "a participant"
    caption = (
        f"The parameters of {terms.the(model)}. A dot is {dot}, and black is the population's mean with its 95% "
        "interval. The dots are drawn towards that mean, so don't run tests on them."
    )
    figure = draw("pooled", caption, charts, across=4, height=80)
    rows = means.frame
    shown = rows.assign(
        label=[named[name].label for name in rows["parameter"]],
        meaning=[capital(named[name].meaning) for name in rows["parameter"]],
        stated=list(map(with_interval, rows["mean"], rows["low"], rows["high"])),
    )
    caption = f"The population's parameters under {terms.the(model)}"
    caption += ", for everyone together. The file also has each group and session." if labels else "."
    table = Table(None, shown, caption, headings=POPULATION_HEADINGS, files=["population"])
    return Section("What are the model's parameters?", [*blocks, *cautions, figure, table, *draws.attachments(results)])


def checks(results: Results, check: Checker) -> Section:
    """Return the section on the leading model's predictive checks, with the measures that a task's `check` gives."""
    fit, subjects, terms = results.hierarchy.leading, results.hierarchy.subjects, fitted_terms(results)
    if not fit or (frame := predictive_checks(results.selection.family, fit, subjects, check)).empty:
        return Section("", [])
    table, charts, xs = Table("predictive", frame, shown=False), [], frame["by"].unique()
    for measure, by in product(frame["measure"].unique(), xs):
        rows = table.where(measure=measure, by=by)
        marks = [
            Band(rows["at"], rows["low"], rows["high"]),
            Line(rows["at"], rows["expected"]),
            Dots(rows["at"], rows["observed"], color=BLACK, size=2.6),
        ]
        if not rows.frame.empty:
            x = Axis(terms.measure(CHECKS, by).label, whole=bool(rows.frame["at"].max() > 2))
            charts.append(Chart(x, Axis(terms.measure(CHECKS, measure).label), marks))
    outside = int(((frame["observed"] < frame["low"]) | (frame["observed"] > frame["high"])).sum())
    answer = (
        f"In these predictive checks, {outside} of {len(frame)} points lie outside what {terms.the(fit.model.name)} "
        f"expects. If the model were true, about {0.05 * len(frame):.0f} would. Many more, or a run of them on one "
        "side, show what it misses."
    )
    caption = (
        "A dot is what all participants together did. The line is what the model expects of them, each time from their "
        "own trials so far, and the band holds 95% of its simulations."
    )
    figure = draw("predictive", caption, charts, across=len(xs), height=75)
    return Section("Does the model behave as people did?", [answer, figure, table])
