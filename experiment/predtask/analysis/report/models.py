"""The report's comparison of the models. naming.py says which of them is named."""

from collections.abc import Sequence

import pandas as pd

from predtask.analysis.fitting import Results
from predtask.analysis.pooled import Pooled
from predtask.analysis.report import naming
from predtask.analysis.report.blocks import Block, Section, Table
from predtask.analysis.report.figures import Axis, Bars, Chart, Dots, Guide, draw
from predtask.analysis.terms import Terms, capital, fitted_terms
from predtask.analysis.trials.rows import grouped
from predtask.analysis.wording import series

HEADINGS = {
    "title": "Model",
    "idea": "Its idea",
    "behind": "Log evidence below the best",
    "held_out_error": "Error on a left-out run",
    "delta_aic": "AIC above the best",
    "delta_bic": "BIC above the best",
    "model": "Name in the files",
}


def section(results: Results, cautions: Sequence[str]) -> Section:
    """Return the section, which opens with the task's `cautions`."""
    terms, hierarchy = fitted_terms(results), results.hierarchy
    rows = results.comparison[results.comparison["scope"] == "all"]
    rows = rows.assign(
        title=rows["model"].map(terms.title),
        idea=rows["model"].map({name: capital(idea) for name, idea in terms.ideas.items()}),
        behind=rows["evidence"].max() - rows["evidence"],
    )
    rows = rows.sort_values(["behind", "delta_aic"])[list(HEADINGS)].dropna(axis=1, how="all")
    if len(rows) < 2:
        only = f"Only {terms.the(rows['model'].iloc[0])} was fitted, so no models are compared."
        return Section("Which model was fitted?", [only, *_convergence(results.convergence, terms)])
    table = Table("models", rows, _caption(results, rows), headings=HEADINGS)
    opening = [" ".join(["The best of these models needn't be the true one.", *cautions, *_others(rows, terms)])]
    blocks = [*_figure(table, hierarchy, terms), table, *naming.leads(hierarchy, terms)]
    return Section(naming.QUESTION, [*opening, *blocks, *_convergence(results.convergence, terms)])


def _others(rows: pd.DataFrame, terms: Terms) -> list[str]:
    """Return a sentence for each model that another criterion puts ahead of the one in the first row."""
    criteria = {"held_out_error": "the error on a left-out run", "delta_aic": "AIC", "delta_bic": "BIC"}
    winners = ((rows.loc[rows[name].idxmin(), "model"], words) for name, words in criteria.items() if name in rows)
    return [
        f"By {series(words)}, from each person's own fit, {terms.the(model)} comes first."
        for model, words in grouped(winners).items()
        if model != rows["model"].iloc[0]
    ]


def _caption(results: Results, rows: pd.DataFrame) -> str:
    sentences = ["The models, with the best first. Lower is better."]
    if "behind" in rows:
        sentences.append("The evidence is the probability of all answers under the hierarchical model.")
        sentences += ["A fit that hasn't converged has none."] if rows["behind"].isna().any() else []
    if "held_out_error" in rows:
        unit = results.selection.family.held_out_unit
        sentences.append(f"The error is the {unit}, on each run in turn after fitting the others.")
    people = results.comparison["participants"].iloc[0]
    sentences.append(
        f"AIC and BIC come from each person's own fit, summed over those who have every model ({people}). BIC often "
        "prefers a model that is too simple."
    )
    return " ".join(sentences)


def _figure(table: Table, hierarchy: Pooled, terms: Terms) -> list[Block]:
    """Return the evidence and each person's part in it; or, without hierarchical fits, AIC and BIC."""
    titles = dict(zip(table.frame["model"], table.frame["title"], strict=True))

    def bars(name: str, rows: Table) -> Chart:
        models = Axis(levels={model: titles[model] for model in rows.frame["model"]})
        return Chart(Axis(HEADINGS[name], limits=[0]), models, [Bars(rows[name], rows["model"])])

    if len(hierarchy.converged) < 2 or not hierarchy.ranked[0].converged:
        charts = [bars(name, table) for name in ("delta_aic", "delta_bic")]
        return [draw("comparison", "The models by each person's own fit. A shorter bar is better.", charts, height=40)]
    first, converged = hierarchy.ranked[0].model.name, table.where(table.frame["behind"].notna())
    rows = [
        (person, first, rival, share)
        for rival, lead in hierarchy.leads.items()
        if hierarchy.fits[rival].converged
        for person, share in zip(lead.people, lead.shares.tolist(), strict=True)
    ]
    own = Table("leads_by_person", pd.DataFrame(rows, columns=["participant", "model", "rival", "lead"]), shown=False)
    evidence = bars("behind", converged)
    marks = [Guide(x=0), Dots(own["lead"], own["rival"], size=2 if len(hierarchy.subjects) < 200 else 1.1)]
    people = Chart(Axis("Each person's part of that (log evidence)"), evidence.y, marks)
    caption = (
        f"How far each model is behind {terms.the(first)}, in all (A) and person by person (B). A dot is a "
        "participant, and one to the left of the dashed line favours that row's model."
    )
    return [draw("comparison", caption, [evidence, people], height=40), own]


def _convergence(table: pd.DataFrame, terms: Terms) -> list[str]:
    if table.empty:
        return []
    good, sentences = table[table["converged"]], []
    if len(good):
        sentences.append(
            f"Hierarchical fits that converged: {len(good)} of {len(table)}, with an R-hat of at most "
            f"{good['r_hat'].max():.2f} and an effective sample size of at least {good['effective_size'].min()}."
        )
    sentences += [f"The fit of {terms.the(name)} didn't converge." for name in table["model"][~table["converged"]]]
    return [" ".join([*sentences, "convergence.tsv has the details."])]
