"""The parts of the report that belong to the prediction task."""

import numpy as np
import pandas as pd

from predtask.analysis import paper
from predtask.analysis.fitting import Results, SubjectFits
from predtask.errors import count
from predtask.models.learners import MEAN
from predtask.report import plots
from predtask.report.charts import COLORS, Panel, grid
from predtask.report.methods import prediction_methods
from predtask.report.page import Block, Highlight, Section, Table, number

MOST_PANELS = 24
methods = prediction_methods


def findings(results: Results) -> list[Block]:
    fits = results.fits
    scalings = fits.loc[fits["model"] == "flexible", "scaling"].to_numpy() if "scaling" in fits else np.empty(0)
    question = "Do people scale their prediction errors?"
    if not len(scalings):
        return [Highlight(f"{question} No verdict.", "It needs the `flexible` model, and two SDs or more.")]
    test = paper.t_test(scalings)
    if test.n < paper.FEWEST_FOR_VERDICT:
        text = (
            f"It needs {paper.FEWEST_FOR_VERDICT} participants or more. Here `scaling` is {test.mean:.2f}, "
            f"from {test.n}."
        )
        return [Highlight(f"{question} Too few participants to say.", text)]
    yes = paper.says_yes(scalings)
    meaning = (
        "The more the rewards varied, the less an error of a given size moved these participants' predictions."
        if yes
        else "That doesn't show that they don't: the interval says how much scaling the data leave room for."
    )
    p = number(test.p_above, "p")
    text = (
        f"{meaning} The `flexible` model's `scaling` is {test.mean:.2f} on average (95% interval {test.low:.2f} to "
        f"{test.high:.2f}; t({test.n - 1}) = {test.t:.2f}, "
        f"one-sided p {p.replace('<', '< ') if '<' in p else f'= {p}'}). "
        "At 0 errors are not scaled; at 1 they are divided in proportion to the logarithm of the SD."
    )
    numbers = pd.DataFrame([test._asdict() | {"scales": yes}])
    return [
        Highlight(f"{question} {'Yes.' if yes else 'No evidence that they do.'}", text),
        Table("verdict", numbers, shown=False),
    ]


def sections(results: Results) -> list[Section]:
    return [
        Section("Parameters by SD", _by_sd(results.fits) + _variance_explained(results.fits)),
        Section("Without a model", _model_free(results) + _carry_over(results)),
    ]


def _by_sd(fits: pd.DataFrame) -> list[Block]:
    blocks: list[Block] = []
    by_sd = {
        f"{model}: {name}": wide
        for model, name in paper.BY_SD
        if not (wide := paper.parameter_by_sd(fits, model, name)).empty
    }
    across = {
        f"{model}: {name}": fits.loc[fits["model"] == model, name].to_numpy()
        for model, name in (("adaptive_ph", "nu"), ("flexible", "scaling"))
        if (fits["model"] == model).any()
    }
    if not by_sd and not across:
        return blocks
    caption = (
        "After the paper's Figure S2, with a dot for each participant. `nu` above 0 is no proof of scaling, "
        "since it also soaks up other misfit; the verdict rests on `scaling`."
    )
    with plots.figure(blocks, "figure_s2", caption, len(by_sd) + len(across), (2.3, 2.8), across=6) as panels:
        for axes, (title, wide) in zip(panels, by_sd.items(), strict=False):
            plots.boxes(axes, [wide[sd].dropna().to_numpy() for sd in wide], [f"{sd:g}" for sd in wide])
            axes.set(title=title, xlabel="SD")
        for axes, (title, values) in zip(panels[len(by_sd) :], across.items(), strict=True):
            plots.boxes(axes, [values], ["all"])
            axes.set(title=title, xlabel="SD")
    caption = "Paired t tests, two-sided; `p holm` corrects for a parameter's several tests."
    return [*blocks, Table("paired_tests", paper.paired_tests(fits), caption)]


def _variance_explained(fits: pd.DataFrame) -> list[Block]:
    blocks: list[Block] = []
    r2 = fits[fits["scope"] == "all"].pivot(index="participant", columns="model", values="r2")
    if not {"ph", "adaptive_ph"} <= set(r2):
        return blocks
    caption = (
        "After the paper's Figure S3. Draw no conclusion from it: `adaptive_ph` contains `ph`, so it fits at least as "
        "well even when nobody scales their errors."
    )
    with plots.figure(blocks, "figure_s3", caption, 1, (3.6, 3.3)) as (axes,):
        better = r2["adaptive_ph"] > r2["ph"] + 1e-9
        for rows, color in ((r2[~better], "#777"), (r2[better], COLORS[0])):
            plots.scatter(axes, rows["ph"].to_numpy(), rows["adaptive_ph"].to_numpy(), color)
        plots.diagonal(axes)
        axes.set(xlabel="r² under ph", ylabel="r² under adaptive_ph")
    return blocks


def _model_free(results: Results) -> list[Block]:
    blocks: list[Block] = []
    table = paper.model_free(results.selection.subjects).dropna(axis=1, how="all")
    measures = {
        name: title
        for name, title in (("error", "|prediction - EV|"), ("learning_rate", "learning rate"))
        if name in table
    }
    if not measures:
        return blocks
    caption = (
        "By stretch of a pot's trials, with standard errors over participants. The rate is cov(reward, update) / "
        "cov(reward, error) within a series, which response noise doesn't bias."
    )
    with plots.figure(blocks, "model_free", caption, len(measures), (3.8, 2.8)) as panels:
        for axes, (name, title) in zip(panels, measures.items(), strict=True):
            for (sd, rows), color in zip(table[table["trials"] != "all"].groupby("sd"), COLORS, strict=False):
                axes.errorbar(
                    rows["trials"],
                    rows[name],
                    rows.get(f"{name}_se"),
                    marker="o",
                    color=color,
                    capsize=2,
                    label=f"SD {sd:g}",
                )
            axes.set(xlabel="trials", ylabel=title)
        panels[-1].legend(frameon=False)
    return [*blocks, Table("model_free", table)]


def _carry_over(results: Results) -> list[Block]:
    blocks: list[Block] = []
    edges = paper.run_edges(results.selection.subjects)
    table = paper.carry_over(edges)
    if table.empty:
        return blocks
    caption = "Are priors carried over? A dot is one participant's mean over a run's pots."
    with plots.figure(blocks, "carry_over", caption, len(table)) as panels:
        for axes, runs in zip(panels, table["runs"], strict=True):
            rows = edges[edges["runs"] == runs]
            plots.scatter(axes, rows["last"].to_numpy(), rows["first"].to_numpy())
            axes.set(title=f"Runs {runs}", xlabel="last predictions", ylabel="next run's first")
    return [*blocks, Table("carry_over", table, "Pearson's r, with its one-sided p.")]


def flags(each: SubjectFits) -> list[str]:
    best = each.best
    r = paper.follows_start(each.subject, best.latents[:, MEAN]) if best else None
    return [] if r is None else [f"answers follow the marker's start (r = {r:.2f})"]


def chart(each: SubjectFits, colors: dict[str, str]) -> tuple[str, str]:
    """The participant's chart and its caption."""
    subject, panels = each.subject, []
    series = subject.slices
    for rows in series[:MOST_PANELS]:
        ev = f", EV {subject['ev'][rows.start]:g}" if "ev" in subject.columns else ""
        title = f"Run {subject['run'][rows.start]}: SD {subject['sd'][rows.start]:g}{ev}"
        long = rows.stop - rows.start > 50
        panel = Panel(
            title,
            rows.stop - rows.start,
            (0, subject.constants[0]),
            500 if len(subject.firsts) > 50 * len(series) else 333,
        )
        panel.dots(subject["reward"][rows], "#bbb", 4 if long else 6)
        for name, fit in each.whole.items():
            panel.line(fit.latents[rows, MEAN], colors[name])
        panel.dots(subject["prediction"][rows], "#000", 2.5 if long else 4)
        panels.append(panel)
    legend = [("reward", "#bbb"), ("prediction", "#000"), *((name, colors[name]) for name in each.whole)]
    cut = (
        f" Only the first {MOST_PANELS} of {count(len(series), 'pot')} are drawn." if len(series) > MOST_PANELS else ""
    )
    return grid(panels, 1000 // panels[0].width, legend), f"Each pot's trials, in order.{cut}"
