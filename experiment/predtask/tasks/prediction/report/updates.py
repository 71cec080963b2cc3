"""What the report says of how people update their predictions, where a mean moves or a pot has oddballs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from predtask.analysis.report.blocks import Block, Highlight, Section, Table
from predtask.analysis.report.figures import Axis, Chart, Guide, draw
from predtask.analysis.report.spread import DOTS, Mean, Spread
from predtask.analysis.terms import capital
from predtask.analysis.trials.selection import subject_cells
from predtask.analysis.wording import series
from predtask.tasks.prediction.findings import PredictionFindings
from predtask.tasks.prediction.terms import RATE
from predtask.tasks.prediction.terms import TERMS as WORDS
from predtask.tasks.prediction.updates import SETTINGS, TERMS, PotCondition, rates_after

MOST_CONDITIONS = 12  # beyond that, the figure goes by SD
MOST_SDS = 3  # that are shown apart, after an event
TRIALS_AFTER = 6
RATES_DRAWN = (-0.5, 1.5)  # a slope from a handful of updates can lie anywhere
IDEAL = {"error": 0, "changepoint": 1, "uncertainty": 1, "oddball": 0}
EVENTS = {"changepoint": "a change point", "oddball": "an oddball"}
SETTING_WORDS = {"sd": "noise SD", "drift": "drift SD", "hazard": "hazard"}
RATE_TITLE = f"Learning rate ({RATE})"
CORRECTED = "The same measures, corrected for noise in the answers. Any comparison of groups or sessions takes these."
PLAIN = "This is not corrected for noise in the answers."
BIAS = (
    "An answer that is repeated counts as no learning. Noise in the answers draws the slope towards 1, the more so "
    "where the errors are small, so noisier people can seem to learn faster even if they learn more slowly. One table "
    "below is corrected for that."
)


def _measures(found: PredictionFindings, *, corrected: bool = False) -> Spread:
    """Return each person's measures of updating."""
    cells = [subject_cells(each) for each in found.selection.subjects]
    personal = found.corrected if corrected else found.personal
    rows = [
        own | {"measure": name, "value": value}
        for table, name in personal
        for own, value in zip(cells, personal[table, name].tolist(), strict=True)
    ]
    return Spread("updating_corrected" if corrected else "updating", pd.DataFrame(rows), ["measure"], found.selection)


def findings(found: PredictionFindings) -> list[Block]:
    """Return the findings on the learning rate and on the updates' coefficients, over everyone."""
    if found.variant.is_steady or found.personal.empty:
        return []
    means, corrected, blocks = _measures(found), _measures(found, corrected=True), list[Block]()
    if "learning_rate" in means:
        rate = means["learning_rate"]
        interval = rate.interval(label="95% interval ")
        text = f"Predictions move by {rate.mean:z.2f} of the last error{interval}."
        headline = f"How fast do people learn? At a rate of {rate.mean:z.2f}"
        if "learning_rate" in corrected:
            headline += f", or {corrected['learning_rate'].mean:z.2f} corrected for noisy answers"
        changes = [
            _change(means[f"rate_by_{name}"], SETTING_WORDS[name], found.by_condition.levels(name))
            for name in SETTINGS
            if f"rate_by_{name}" in means
        ]
        text += f" The rate is {series(changes)}." if changes else ""
        text += _doubts(means, corrected, "learning", [f"rate_by_{name}" for name in SETTINGS])
        blocks.append(Highlight(f"{headline}.", text))
    if "error" in means:
        blocks.append(_on_surprises(means, corrected))
    return blocks


def _doubts(means: Spread, corrected: Spread, table: str, names: Sequence[str]) -> str:
    """Return a sentence on those of these effects that are clear only before the correction for noise, if any are."""

    def sign(mean: Mean) -> int:
        return int(mean.low > 0) - int(mean.high < 0)

    doubted = [
        f"the {WORDS.measure(table, name).name} is {corrected[name].mean:z.2f}{corrected[name].interval()}"
        for name in names
        if name in means and name in corrected and sign(means[name]) not in (0, sign(corrected[name]))
    ]
    return f" That may come from noise in the answers: corrected for it, {series(doubted)}." if doubted else ""


def _change(change: Mean, setting: str, levels: list[float]) -> str:
    """Return how the rate differs between a setting's largest and smallest values, in words that follow "is"."""
    where = f"at {setting} {levels[-1]:g} than at {levels[0]:g}"
    if change.low <= 0 <= change.high:
        return f"not clearly different {where} ({change.mean:+z.2f}, interval {change.low:z.2f} to {change.high:z.2f})"
    if change.mean < 0:
        return f"lower by {-change.mean:.2f}{change._replace(low=-change.high, high=-change.low).interval()} {where}"
    return f"higher by {change.mean:.2f}{change.interval()} {where}"


def _on_surprises(means: Spread, corrected: Spread) -> Highlight:
    """Return the finding on the updates' coefficients. On a sure event, the rate is `error` plus the event's own."""
    events, base = [name for name in EVENTS if name in means], means["error"]
    rates = series(f"{base.mean + means[name].mean:z.2f} after {EVENTS[name]}" for name in events)
    causes = {name: EVENTS[name] for name in events} | {"uncertainty": "full doubt about the mean"}
    added = series(f"{words} adds {means[name].mean:z.2f}{means[name].interval()}" for name, words in causes.items())
    return Highlight(
        f"What do they make of a surprising reward? They learn at a rate of {rates}.",
        f"An ideal observer's {'rates are' if events[1:] else 'rate is'} {series(IDEAL[name] for name in events)}. "
        f"To their baseline rate of {base.mean:z.2f}{base.interval()}, {added}."
        + _doubts(means, corrected, "updates", list(causes)),
    )


def section(found: PredictionFindings) -> Section:
    """Return the figures of the learning rates and the coefficients, with a dot for each person."""
    blocks: list[Block] = []
    if not found.variant.is_steady and not found.personal.empty:
        means, terms = _measures(found), {name: WORDS.measure(table, name) for table, name in found.personal}
        meanings = " ".join(f"{capital(term.name)} is {term.meaning}." for term in terms.values())
        caption = f"The measures of updating ({RATE}). {PLAIN} A person's rate is their mean over the conditions."
        labels = {name: capital(term.name) for name, term in terms.items()}
        corrected = _measures(found, corrected=True)
        blocks += [
            f"A learning rate is the slope of a person's updates on their errors. {BIAS} These measures describe the "
            "updates, and don't show which rule people follow.",
            *_by_condition(found),
            *_coefficients(means),
            means.shown("measure", "Measure", labels, f"{caption} {meanings}"),
            corrected.shown("measure", "Measure", labels, CORRECTED),
            *means.tables,
            *corrected.tables,
            *_after_events(found),
        ]
    return Section("Learning, without a model", blocks)


def _condition_labels(conditions: pd.DataFrame) -> list[str]:
    """Return each condition in words: its SD, and whatever else differs among them."""
    differs = conditions.nunique(dropna=False) > 1

    def label(own: PotCondition) -> str:
        values = {f"{SETTING_WORDS[name]} ": getattr(own, name) for name in SETTINGS if differs[name] or name == "sd"}
        values["cued as "] = own.false_sd
        flags = {
            "oddballs": own.has_oddballs and differs["has_oddballs"],
            "no cue": not own.has_cue and differs["has_cue"],
        }
        numbers = [f"{words}{x:g}" for words, x in values.items() if pd.notna(x)]
        return capital(", ".join([*numbers, *filter(flags.get, flags)]))

    return [label(PotCondition(*row)) for row in conditions.itertuples(index=False)]


def _by_condition(found: PredictionFindings) -> list[Block]:
    rates = found.rates.dropna(subset="learning_rate").sort_values(list(SETTINGS), kind="stable")
    labels = _condition_labels(rates[list(PotCondition._fields)])
    if len(set(labels)) > MOST_CONDITIONS:
        labels = [f"Noise SD {sd:g}" for sd in rates["sd"]]
    if not 0 < len(levels := {label: label for label in labels}) <= MOST_CONDITIONS:
        return []
    rates = rates.assign(condition=labels, value=rates["learning_rate"])
    spread = Spread("learning", rates, ["condition"], found.selection)
    chart = Chart(Axis(levels=levels), Axis(RATE_TITLE, limits=(0, 1)), spread.marks("condition"))
    is_wide = len(levels) * max(len(spread.colors), 1) > 4
    return [
        draw(
            "learning",
            f"The learning rate in each condition. {PLAIN} {DOTS}",
            [chart],
            legend=spread.colors,
            wide=is_wide,
        ),
        spread.shown("condition", "Condition", levels, f"The learning rate ({RATE}) in each condition. {PLAIN}"),
        *spread.tables,
    ]


def _coefficients(means: Spread) -> list[Block]:
    charts = [
        Chart(
            Axis(levels={name: ""}),
            Axis(f"Coefficient ({RATE})", limits=(0, 1)),
            [Guide(y=IDEAL[name]), *means.marks("measure", measure=name)],
            capital(WORDS.measure("updates", name).name),
        )
        for name in TERMS
        if name in means
    ]
    caption = (
        f"What the updates depend on. {DOTS} The dashed line is the ideal observer. {PLAIN} That noise raises "
        "baseline learning, and lapses pass for surprises that were followed."
    )
    return [draw("updates", caption, charts, legend=means.colors, across=4)] if charts else []


def _after_events(found: PredictionFindings) -> list[Block]:
    subjects = found.selection.subjects
    sds = np.unique(np.concatenate([each["sd"] for each in subjects]))
    parts = [(np.nan, each, each["sd"] > 0) for each in subjects]
    if len(sds) <= MOST_SDS:
        parts = [(sd, each, each["sd"] == sd) for each in subjects for sd in np.unique(each["sd"])]
    rows = [
        subject_cells(subject) | {"event": event, "sd": sd, "trial": trial, "learning_rate": rate}
        for sd, subject, among in parts
        for event in EVENTS
        for trial, rate in rates_after(subject, event, TRIALS_AFTER, among)
    ]
    columns = ["participant", "event", "sd", "trial", "learning_rate", *found.selection.label_columns]
    table = pd.DataFrame(rows, columns=columns).dropna(subset="learning_rate")
    if table.empty:
        return []
    keys = ["event", "sd"] if len(sds) <= MOST_SDS else ["event"]
    spread = Spread("learning_after", table.assign(value=table["learning_rate"]), [*keys, "trial"], found.selection)
    trials, charts = {trial: str(trial) for trial in range(1, TRIALS_AFTER + 1)}, []
    for own in table[keys].drop_duplicates().sort_values(keys).to_dict("records"):
        axes = Axis(f"Trial, from {EVENTS[own['event']]} on", trials), Axis(RATE_TITLE, limits=RATES_DRAWN, clips=True)
        title = f"Noise SD {own['sd']:g}" if "sd" in own else ""
        charts.append(Chart(*axes, spread.marks("trial", joined=True, **own), title))
    events = " or ".join(words for name, words in EVENTS.items() if name in set(table["event"]))
    caption = (
        f"The learning rate on each trial from {events} on. Trial 1 is the update after that reward itself. A dot is a "
        "participant, and a line joins the medians. Rates below {:g} or above {:g} are drawn at those values."
    ).format(*RATES_DRAWN)
    figure = draw("learning_after", caption, charts, legend=spread.colors, across=2)
    return [figure, Table("learning_after", table, shown=False), *spread.tables]
