"""The figures and tables of the analyses in paper.py, after Diederen et al. (2016)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from predtask.analysis.models.base import Subject
from predtask.analysis.report.blocks import Block, Column, Table
from predtask.analysis.report.figures import COLORS, Axis, Chart, Dots, Estimates, Guide, draw
from predtask.analysis.report.tables import stated_p, with_interval
from predtask.tasks.prediction.report import paper
from predtask.tasks.prediction.terms import TERMS

DISTANCE, SD = "Distance from the true mean (points)", "SD of the rewards (points)"
MODEL_FREE = {"error": DISTANCE, "learning_rate": "Noise-free learning rate (update / error)"}
OVER_ALL_SDS = (("adaptive_ph", "nu"), ("flexible", "scaling"))


def performance(table: pd.DataFrame, moves: bool) -> list[Block]:
    """Return each person's distance from the true mean, and how that goes with their scaling."""
    saved = Table("performance", table, shown=False)
    if table["error"].isna().all():
        return ["Performance is the distance from a pot's true mean, and these trials have no `ev` to state it.", saved]
    frame = table.groupby("participant", as_index=False, sort=False)[["error", "scaling"]].mean()
    people, errors = Table("performance_by_person", frame, shown=False), frame["error"].dropna()
    everyone = Column("", "", np.zeros(len(frame)))
    charts = [Chart(Axis(levels={0: "All participants"}), Axis(DISTANCE), [Dots(everyone, people["error"])])]
    answer = (
        f"The median participant's predictions lay {errors.median():.1f} points from the pot's true mean, on average."
    )
    if moves:
        answer += " That is the mean behind each trial's reward, which nobody can know just after it has moved."
    caption = "A dot is a participant" + (", with their sessions averaged." if len(frame) < len(table) else ".")
    if relation := paper.adaptation_against_performance(table):
        x, title = Axis(TERMS.measure("verdict", "scaling").label), f"Spearman's r = {relation[0]:z.2f}"
        charts.append(Chart(x, Axis(DISTANCE), [Dots(people["scaling"], people["error"])], title))
        answer += (
            f" Between that distance and each person's own scaling of errors, Spearman's r is {relation[0]:z.2f} "
            f"({stated_p(relation[1])}, with no adjustment). "
            "One estimate of scaling has a standard error of about "
            f"{table['scaling_se'].median():.1f}, which weakens any relation."
        )
    return [answer, draw("performance", caption, charts), saved, people]


def by_sd(fits: pd.DataFrame) -> list[Block]:
    """Return the paper's Figure S2, as a file."""
    every = {key: paper.parameter_by_sd(fits, *key) for key in paper.BY_SD}
    for model, name in OVER_ALL_SDS:
        if (own := fits[fits["model"] == model]).size:
            every[model, name] = own.groupby("participant")[name].mean().to_frame("all")
    every = {key: table.rename(columns=lambda x: x if x == "all" else f"{x:g}") for key, table in every.items()}
    rows = [(*key, *place, value) for key, x in every.items() if x.size for place, value in x.stack().dropna().items()]
    if not rows:
        return []
    frame = pd.DataFrame(rows, columns=["model", "parameter", "participant", "sd", "estimate"])
    table, charts = Table("parameters_by_sd", frame, shown=False), []
    for (model, name), wide in every.items():
        if not (rows_of := table.where(model=model, parameter=name)).frame.empty:
            axes = Axis(SD, {sd: sd for sd in wide}), Axis(TERMS.measure(model, name).label)
            charts.append(Chart(*axes, [Dots(rows_of["sd"], rows_of["estimate"])], TERMS.title(model)))
    caption = (
        "Its Figure S2 has each participant's own parameters at each SD, as a dot. None of that shows scaling, so it "
        "has no tests: people who never read the SD also give a learning rate that falls with it, and a weight of the "
        "SD above 0."
    )
    return [draw("figure_s2", caption, charts)._replace(shown=False), table]


def variance_explained(fits: pd.DataFrame) -> list[Block]:
    """Return the paper's Figure S3, as a file."""
    models, r2 = ["ph", "adaptive_ph"], fits[fits["scope"] == "all"].pivot_table("r2", "participant", "model")
    if not set(models) <= set(r2):
        return []
    table = Table("variance_explained", r2[models].reset_index(), shown=False)
    x, y = (Axis(f"Share of variance explained by {TERMS.model(model)}") for model in models)
    caption = (
        "Its Figure S3 has a dot for each participant, with the variance that the two Pearce-Hall models explain. Draw "
        "no conclusion from it: the adaptive one contains the other, so it fits at least as well even when nobody "
        "scales their errors."
    )
    chart = Chart(x, y, [Guide(), Dots(table["ph"], table["adaptive_ph"])])
    return [draw("figure_s3", caption, [chart], height=150)._replace(shown=False), table]


def model_free(subjects: Sequence[Subject]) -> list[Block]:
    """Return the distance from the true mean and the learning rate, by SD and by stretch of a pot's trials."""
    frame = paper.model_free(subjects).dropna(axis=1, how="all")
    if not (measures := {name: title for name, title in MODEL_FREE.items() if name in frame}):
        return []
    for name in measures:
        margin = stdtrit(frame["participants"] - 1, 0.975) * frame.get(f"{name}_se", np.nan)
        frame[f"{name}_low"], frame[f"{name}_high"] = frame[name] - margin, frame[name] + margin
    table, whole = Table("model_free", frame, shown=False), frame[frame["trials"] == "all"]
    stated = {x: list(map(with_interval, whole[x], whole[f"{x}_low"], whole[f"{x}_high"])) for x in measures}
    caption = (
        "Over all of a pot's trials and all participants, with 95% intervals. This rate is cov(reward, update) / "
        "cov(reward, error) within a pot, which response noise doesn't bias, so it is lower than the plain slope in "
        "the sample's table. It can rise or fall with the SD whether "
        "or not people scale their errors. learning.tsv has each person's plain slope of updates on errors, which "
        "response noise draws towards 1, the more so at a small SD."
    )
    headings = {"sd": SD, **measures, "participants": "People"}
    shown = Table(None, whole.assign(**stated), caption, headings=headings, files=["model_free"])
    stretches, sds = table.where(frame["trials"] != "all"), frame["sd"].unique()
    if stretches.frame.empty or len(sds) > len(COLORS):
        return [shown, table]
    x, charts = Axis("Trials of a pot", {each: each for each in stretches.frame["trials"]}), []
    for name, title in measures.items():
        marks = []
        for place, sd in enumerate(sds):
            rows, shift = stretches.where(sd=sd), 0.6 / len(sds) * (place - (len(sds) - 1) / 2)
            columns = rows["trials"], rows[name], rows[f"{name}_low"], rows[f"{name}_high"]
            marks.append(Estimates(*columns, color=COLORS[place], shift=shift))
        charts.append(Chart(x, Axis(title), marks))
    caption = "Early and late in a pot, without a model. A point is all participants together, with its 95% interval."
    legend = {f"SD {sd:g}": color for sd, color in zip(sds, COLORS, strict=False)}
    return [draw("model_free", caption, charts, legend=legend), shown, table]


def carry_over(subjects: Sequence[Subject]) -> list[Block]:
    """Return the test of whether a run's first predictions follow the last ones of the run before."""
    edges = Table("run_edges", paper.run_edges(subjects), shown=False)
    if (frame := paper.carry_over(edges.frame)).empty:
        return []
    axes, charts = (Axis("Last predictions (points)"), Axis("Next run's first predictions (points)")), []
    for runs, r in zip(frame["runs"], frame["r"], strict=True):
        rows, title = edges.where(runs=runs), f"Runs {runs}" + ("" if np.isnan(r) else f", r = {r:z.2f}")
        charts.append(Chart(*axes, [Dots(rows["last"], rows["first"])], title))
    caption = "Are beliefs carried over? How a run's first predictions correlate with the last ones of the run before."
    headings = {"runs": "Runs", "n": "People", "r": "Pearson's r", "p": "One-sided p", "p_holm": "Corrected p"}
    figure = draw("carry_over", "Those correlations are drawn with a dot for each participant.", charts)
    return [Table("carry_over", frame, caption, headings=headings), figure._replace(shown=False), edges]
