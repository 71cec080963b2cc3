"""Whether the plan changed after the first participant. Journals tell, since each records the plan of its moment."""

from typing import NamedTuple

from predtask.analysis.preregistered.plan import Plan
from predtask.analysis.preregistered.wording import statements
from predtask.analysis.trials.selection import Selection
from predtask.core.design.analysis_plan import FILE, PlanRecord, StatedPlan
from predtask.core.errors import Refusal, count
from predtask.core.files.settings import validate

Statements = dict[object, str]
UNKNOWN = "It can't be known whether the plan changed after the first participant began"


class Standing(NamedTuple):
    """How a fit stands to the study's plan."""

    headline: str = ""  # one sentence
    details: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return " ".join([self.headline, *self.details]).strip()


class _Moment(NamedTuple):
    """The start of one journal."""

    participant: str
    date: str
    plan: Statements | None  # None if it can't be known, and empty if there was none
    record: PlanRecord | None


def history(selection: Selection, plan: Plan) -> Standing:
    """Return whether the plan is the one that stood as each run began. No clock decides that, only who came first."""
    moments, now = _moments(selection), statements(plan)
    if not moments:
        return Standing(
            f"{UNKNOWN}.", ("A table of trials doesn't record the plan, as predtask's own data folders do.",)
        )
    first, people = moments[0], len({each.participant for each in moments})
    began = f"the first participant began, on {first.date}"
    if others := [each for each in moments if each.plan is not None and each.plan.keys() != now.keys()]:
        earlier = others[0]
        whom = f"{len({each.participant for each in others})} of {count(people, 'participant')}"
        if not any(each.plan for each in moments[: moments.index(others[-1]) + 1]):
            details = f"There was no plan on {earlier.date}, and {whom} played without one."
            return Standing("The plan was written only after people had begun.", (details,))
        headline = "The plan changed after the first participant began."
        stated = next((each for each in others if each.plan), None)
        details = f"A different one was recorded for {whom}."
        if not earlier.plan:
            details = f"There was none on {earlier.date}, and a different one or none was recorded for {whom}."
        return Standing(headline, (details, *(_changes(stated, now) if stated else ())))
    if unknown := [each for each in moments if each.plan is None]:
        why = "are from a predtask that didn't record it" if unknown[0].record is None else "say that it had a mistake"
        whose = f"The journals of {count(len({each.participant for each in unknown}), 'participant')} {why}."
        return Standing(f"{UNKNOWN}.", (whose, *(["All other journals have this plan."] * (unknown != moments))))
    gone = selection.cohort and any(person.withdrawn for person in selection.cohort.everyone)
    withdrawn = ["The journals of those who withdrew are gone, so this can't speak for them."] if gone else []
    return Standing(f"The plan has not changed since {began}.", tuple(withdrawn))


def abandoned(selection: Selection) -> Standing:
    """Return what a fit with no plan must say, if its journals recorded one for this task."""
    for moment in _moments(selection):
        if moment.plan and selection.task.name in moment.plan:
            return Standing(
                f"These people played under a plan that {FILE} no longer has, so this fit doesn't follow it.",
                (f"On {moment.date} it stated: {'; '.join(list(moment.plan.values())[1:])}.",),
            )
    return Standing()


def _changes(earlier: _Moment, now: Statements) -> list[str]:
    then = earlier.plan or {}
    added, dropped = ([words for key, words in a.items() if key not in b] for a, b in ((now, then), (then, now)))
    changes = ("Added since", added), ("Dropped since", dropped)
    return [f"{title} {earlier.date}: {'; '.join(each)}." for title, each in changes if each]


def _moments(selection: Selection) -> list[_Moment]:
    """Return the start of each journal of the analysed kind, in order. Those who were later excluded count too."""
    people = selection.cohort.everyone if selection.cohort else ()
    entries = [each for person in people for each in person.journals() if each.about.kind == selection.kind]
    known: dict[str, Statements | None] = {}  # nearly all journals have the same
    moments = []
    for entry in sorted(entries, key=lambda each: each.header.started):
        record = entry.about.analysis_plan
        if (key := repr(record)) not in known:
            known[key] = _statements_in(record)
        moments.append(_Moment(entry.participant, f"{entry.header.started:%Y-%m-%d}", known[key], record))
    return moments


def _statements_in(record: PlanRecord | None) -> Statements | None:
    if not isinstance(record, dict):
        return None
    try:
        return statements(Plan.of(validate(StatedPlan, record, "A journal"))) if record else {}
    except Refusal:  # such as a misspelt task
        return None
