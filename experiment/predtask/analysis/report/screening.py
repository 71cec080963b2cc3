"""Whom to consider leaving out, and whether the findings hold without them."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import pandas as pd

from predtask.analysis.fitting import Results
from predtask.analysis.report.blocks import Block, Heading, Section, Table
from predtask.analysis.report.claims import group_words
from predtask.analysis.report.participants import portrait_of
from predtask.analysis.report.robustness import Robustness
from predtask.analysis.screening import Limits
from predtask.analysis.wording import series
from predtask.core.errors import count, listed, typed

MOST_PICTURED, MOST_LISTED = 6, 20  # of those suggested, and again of those whom the plan leaves out
MOST_IN_SUMMARY, LONGEST_NAMES = 5, 60  # names on the first screen, and their characters
RULES = {
    "chance": "answers at chance",
    "misses": "many misses",
    "missing_runs": "missing runs",
    "failed_checks": "failed checks",
}


class _Suggestions:
    """Those who are suggested, and are still in the results."""

    def __init__(self, results: Results) -> None:
        self.results, self.screened = results, results.screened
        self.names = [name for name in self.screened.reasons if name not in results.left_out_by_plan]
        has_sessions = len(self.screened.selection.subjects) > len({x.id for x in self.screened.selection.subjects})
        self.unit = "session" if has_sessions else "participant"

    @cached_property
    def robustness(self) -> Robustness | None:
        """None unless leaving them out changes who is fitted, and leaves somebody."""
        fitted = {each.subject.name for each in self.results.individual.fitted}
        return Robustness(self.results, self.names) if 0 < len(fitted - set(self.names)) < len(fitted) else None

    @property
    def tally(self) -> str:
        """How many met each rule."""
        met = [reason.rule for name in self.names for reason in self.screened.reasons[name]]
        words = series([f"{met.count(rule)} with {words}" for rule, words in RULES.items() if rule in met])
        return words + ", counting each reason" * (len(met) > len(self.names))


def _of(results: Results) -> _Suggestions:
    """Return the suggestions, which are kept with the results, since three parts of a report rest on one refit."""
    return vars(results).setdefault("_suggestions", _Suggestions(results))


def summary(results: Results) -> list[Block]:
    """Return a line for the first screen."""
    found, unjudged = _of(results), len(results.screened.unjudged)
    if not found.names:
        nobody = f"Screening suggests leaving out nobody{' else' * bool(results.left_out_by_plan)}"
        return [
            f"{nobody}, but {count(unjudged, found.unit)} had too few answers to judge." if unjudged else f"{nobody}."
        ]
    people = list(dict.fromkeys(x.id for x in results.selection.subjects if x.name in found.names))
    is_whole = len(found.names) == sum(each.id in people for each in results.selection.subjects)
    labels, unit = (people, "participant") if is_whole else (found.names, found.unit)
    names = listed(labels, MOST_IN_SUMMARY)
    who = count(len(labels), unit) + (f" ({names})" if len(names) <= LONGEST_NAMES else "")
    holds = found.robustness.sentence if found.robustness else ""
    return [f"Consider leaving out {who}, whose data these results include. {holds}".strip()]


def section(results: Results) -> Section:
    """Return the section."""
    found, screened = _of(results), results.screened
    blocks: list[Block] = []
    if found.names:
        total = count(len(results.selection.subjects), found.unit)
        blocks.append(
            f"The screening suggests {len(found.names)} of the {total}: {found.tally}. This report's results "
            "include them. Look at their trials, and decide."
        )
        blocks += [*_people(results, found.names), *_without(found), *_how_to(found)]
    if results.left_out_by_plan:
        blocks += [
            Heading("Left out by the plan"),
            f"The study's plan left out {count(len(results.left_out_by_plan), found.unit)} before anything was fitted.",
            *_people(results, results.left_out_by_plan),
        ]
    blocks.append(Heading("The rules") if blocks else "Nobody is suggested.")
    blocks.append(f"{_rules(results)} No rule looks at an effect under test. screening.tsv has everyone's figures.")
    if screened.unjudged:
        blocks.append(
            f"It takes {screened.judge.fewest} answers to tell whether they follow the rewards, and these have too "
            f"few: {listed(screened.unjudged)}."
        )
    return Section("Whom to consider leaving out", blocks)


def _people(results: Results, names: Sequence[str]) -> Iterator[Block]:
    """Yield pictures of a few with their reasons, those at chance first, and a table of some more."""
    screened, portrait = results.screened, portrait_of(results)
    places = {subject.name: place for place, subject in enumerate(portrait.subjects)}
    names = sorted(names, key=lambda name: all(each.rule != "chance" for each in screened.reasons.get(name, ())))
    if len(names) > MOST_PICTURED:
        rows = [(name, screened.words(name)) for name in names[:MOST_LISTED]]
        some = f"The first {MOST_LISTED} of the {len(names)}" if len(names) > MOST_LISTED else "The reasons"
        caption = f"{some}. The first {MOST_PICTURED} are drawn below, and all under Participants."
        yield Table(None, pd.DataFrame(rows, columns=["Participant", "Reason"]), caption)
    for name in names[:MOST_PICTURED]:
        yield Heading(f"Participant {name}: {screened.words(name)}")
        group = portrait.subjects[places[name]].labels.get("group")
        whose = f"{name}, in {group_words(group)}" if group else name
        yield portrait.figure(places[name], "screening", f"The trials of participant {whose}.")


def _without(found: _Suggestions) -> list[Block]:
    if not found.robustness or not found.robustness.pairs:
        return []
    sentence = found.robustness.sentence or "Nothing was tested, so there are only estimates to compare."
    return [Heading("Do the findings hold without them?"), sentence, *found.robustness.blocks()]


def _how_to(found: _Suggestions) -> list[Block]:
    selection = found.screened.selection
    first = next(each for each in selection.subjects if each.name == found.names[0])
    if selection.cohort:
        how = f'To leave somebody out, run `predtask exclude {typed(first.id)} --reason "screening"`, and fit again.'
        if found.unit == "session":
            how += " That leaves out all their sessions."
        session = " --session S" * ("session" in first.labels)
        how += f" For one run alone, add `--run {selection.task.name}-N{session}`."
    else:
        how = "To leave somebody out, remove their rows or files from what you give to `predtask fit`, and fit again."
    return [Heading("How to leave them out"), f"{how} A paper should say that this was decided after seeing the data."]


def _criteria(limits: Limits, answers: str, *, checks: bool) -> list[str]:
    lacking = f"more than {count(limits.most_missing_runs, 'run')}" if limits.most_missing_runs else "a run"
    failed = f"more than {limits.most_failed_checks}" if limits.most_failed_checks else "any"
    return [
        f"their {answers} followed the rewards no better than chance in any one run",
        f"they missed more than {100 * limits.most_misses:g}% of the trials",
        f"they lacked all or most of {lacking}",
        *([f"they failed {failed} of the comprehension and attention questions"] if checks else []),
    ]


def _rules(results: Results) -> str:
    screened = results.screened
    has_checks = bool(screened.selection.cohort) or any(sum(each.checks) for each in screened.conduct.values())
    *first, last = _criteria(screened.limits, screened.judge.answers, checks=has_checks)
    return f"Participants were marked as not having done the task if {', if '.join(first)}, or if {last}."


def methods(results: Results) -> list[str]:
    """Return the sentences for Methods."""
    found, further = _of(results), " further" * bool(results.left_out_by_plan)
    sentences = [_rules(results), results.screened.judge.method]
    if not found.names:
        return [*sentences, f"No{further} {found.unit} was marked."]
    number = f"{len(found.names)}{further} {found.unit}{'s' * (len(found.names) > 1)}"
    sentences.append(f"This marked {number} ({found.tally}), whose data we kept in the analyses.")
    if found.robustness and found.robustness.tested:
        changed = len(found.robustness.changed)
        outcome = f"{changed} of {count(len(found.robustness.tested), 'conclusion')}" if changed else "no conclusion"
        sentences.append(f"Repeating the tests without those data changed {outcome}.")
    return sentences
