"""What the report says of the best model: which it is, or why none is named."""

import math

import pandas as pd

from predtask.analysis.comparisons.cells import count_people
from predtask.analysis.leads import CLEAR_FACTOR, FEWEST_TO_NAME, STANDARD_ERRORS, STRONG_FACTOR, Lead
from predtask.analysis.pooled import Pooled
from predtask.analysis.report.blocks import Block, Highlight, Table
from predtask.analysis.terms import Terms
from predtask.analysis.wording import series
from predtask.core.errors import listed

QUESTION = "Which model describes them best?"
LEAD_COLUMNS = ["model", "rival", "lead", "typical_lead", "standard_error", "dissenters", "holds"]
LEAD_HEADINGS = {
    "rival": "Rival",
    "lead": "Lead (log evidence)",
    "standard_error": "Its standard error",
    "typical_lead": "Typical lead",
    "dissenters": "Dissenters",
    "holds": "Does it hold?",
}


def findings(hierarchy: Pooled, terms: Terms) -> list[Highlight]:
    """Return the finding on the best model, if several were fitted."""
    if len(hierarchy.fits) < 2:
        return []
    answer, text = _named(hierarchy, terms) if hierarchy.best else _withheld(hierarchy, terms)
    return [Highlight(f"{QUESTION} {answer}", text)]


def _named(hierarchy: Pooled, terms: Terms) -> tuple[str, str]:
    rival, lead = next(iter(hierarchy.leads.items()))
    factor = f"{math.exp(lead.total):.0f}" if lead.total < math.log(1000) else "over 1,000"
    name = hierarchy.ranked[0].model.name
    text = f"In it, {terms.ideas[name]}. " if name in terms.ideas else ""
    text += (
        f"The answers are {factor} times as probable under it as under the next best of the {len(hierarchy.fits)} "
        f"models, {terms.model(rival)}."
    )
    preferred, closest = max(hierarchy.leads.items(), key=lambda pair: len(pair[1].dissenters))
    if closest.dissenters:
        text += f" The answers of {_who(closest.dissenters)} strongly favour {terms.model(preferred)} instead."
    return f"{terms.title(name)}.", text


def _withheld(hierarchy: Pooled, terms: Terms) -> tuple[str, str]:
    """Return the answer and its reason where no model is named."""
    if contenders := [terms.model(fit.model.name) for fit in hierarchy.contenders]:
        return "No finding.", f"The fit of {series(contenders)} hasn't converged, and might lead."
    first = terms.model(hierarchy.ranked[0].model.name)
    if (people := count_people(hierarchy.subjects)) < FEWEST_TO_NAME:
        return "Too few participants to say.", (
            f"The most evidence is for {first}. To see whether a lead holds across people takes {FEWEST_TO_NAME} "
            f"participants or more, and there {'is' if people == 1 else 'are'} {people}."
        )
    failed = {name: lead for name, lead in hierarchy.leads.items() if not lead.holds}
    clear = [name for name, lead in failed.items() if lead.is_clear]
    if not clear:
        names = series([first, *map(terms.model, failed)])
        return "The data can't tell.", f"The evidence for {names} lies within a factor of {CLEAR_FACTOR}."
    assert hierarchy.leading  # the first has converged, or it would be a contender
    typical = hierarchy.leading.model.name
    rival = typical if typical in clear else clear[0]
    return "None is named.", (
        f"The most evidence is for {first}, but {_weakness(first, terms.model(rival), failed[rival])}"
    )


def _weakness(model: str, rival: str, lead: Lead) -> str:
    """Say why a lead that is clear in all doesn't hold across people."""
    if lead.is_disputed:
        return (
            f"people differ. Of the {len(lead.people)}, the answers of {_who(lead.supporters)} strongly favour {model} "
            f"over {rival}, and those of {_who(lead.dissenters)} strongly favour {rival}. Another sample could reverse "
            "the lead."
        )
    few = f" Only the answers of {_who(lead.supporters)} strongly favour {model}." if lead.supporters else ""
    among_typical = f"{rival} is ahead" if lead.typical < 0 else "the two are about level"
    return f"its lead over {rival} doesn't hold across people.{few} Among typical participants, {among_typical}."


def _who(people: list[str]) -> str:
    if len(people) > 1:
        return f"{len(people)} participants ({listed(people, 5)})"
    return f"participant {people[0]}" if people else "nobody"


def leads(hierarchy: Pooled, terms: Terms) -> list[Block]:
    """Return the table of the figures by which a model is named or not."""
    if not hierarchy.leads or not (first := hierarchy.ranked[0]).converged:
        return []
    rows = [
        (first.model.name, rival, lead.total, lead.typical, lead.standard_error, len(lead.dissenters), lead.holds)
        for rival, lead in hierarchy.leads.items()
        if hierarchy.fits[rival].converged or not lead.holds
    ]
    table = pd.DataFrame(rows, columns=LEAD_COLUMNS)
    caption = (
        f"The lead of {terms.the(first.model.name)}, which is named only if it holds over every rival. The "
        f"lead must reach {math.log(CLEAR_FACTOR):.1f} in log evidence. So must the typical lead, which sets aside the "
        "third of people who favour the model most and the third who favour it least. Dissenters are people whose "
        f"answers are {STRONG_FACTOR} times as probable under the rival; if there are any, the lead must also reach "
        f"{STANDARD_ERRORS} standard errors."
    )
    table = table.assign(holds=table["holds"].map({True: "yes", False: "no"}))
    words = {"rival": {name: terms.title(name) for name in hierarchy.leads}}
    return [Table("leads", table, caption, headings=LEAD_HEADINGS, words=words)] if rows else []
