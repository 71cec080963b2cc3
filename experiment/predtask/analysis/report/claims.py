"""What the first screen says of the comparisons: who differs from whom, in which direction, and by how much."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from predtask.analysis.comparisons.cells import Measure
from predtask.analysis.comparisons.effects import LEVEL, Effect
from predtask.analysis.comparisons.factors import Factor
from predtask.analysis.fitting import Results
from predtask.analysis.preregistered import wording
from predtask.analysis.report.blocks import Block, Highlight
from predtask.analysis.report.page import lines_of
from predtask.analysis.report.tables import rounded, stated_p
from predtask.analysis.terms import Term, capital, fitted_terms
from predtask.analysis.wording import series
from predtask.core.errors import count

PLANNED, EXPLORATORY = "Planned", "Exploratory"
MOST_NAMED = 3  # measures, in a headline


class Claim(NamedTuple):
    """One row of effects.tsv, with what a sentence on it needs."""

    effect: Effect
    term: Term
    p: float  # corrected
    is_stand_in: bool  # its parameter passes for the model-free measure, and so is never a finding

    @property
    def is_finding(self) -> bool:
        return self.p < LEVEL and not self.is_stand_in

    @property
    def sentence(self) -> str:
        """The result in plain words, with its direction, size, interval and adjustment."""
        (contrast, _, found), term = self.effect, self.term
        factor, is_up = contrast.terms[-1], found.value > 0
        size, low, high = rounded(abs(found.value), abs(found.value) - found.margin, abs(found.value) + found.margin)
        size = size if float(size) else f"{abs(found.value):.1g}"
        amount = f"{size} {'higher' if is_up else 'lower'}"
        measure = term.name + (f" ({term.unit})" if term.unit else "")
        meant = measure + (f", which is {term.meaning}," if term.meaning and not term.ways else "")
        if len(contrast.terms) == 2:
            change = f"the change in {measure} from {factor.name} {factor.levels[0]} to {factor.levels[1]}"
            words = f"{change} is {size} more {'positive' if is_up else 'negative'} {_between(contrast.terms[0])}"
        elif self.p < LEVEL and term.ways:
            where = _between(factor) if factor.levels else f"with higher {factor.name}"
            words = f"people {term.ways[is_up]} {where}: their {measure} is {amount}{_step(factor)}"
        else:
            words = f"the {meant} is {amount}{f' {_between(factor)}' if factor.levels else _step(factor)}"
        adjusted = f"adjusted for {series(contrast.adjusted_for)}" if contrast.adjusted_for else "with no adjustment"
        words += f" (95% interval {low} to {high}, {stated_p(self.p)}), {adjusted}."
        if self.is_stand_in:
            words += " This parameter also takes up whatever the model misses, so it says little by itself."
        return capital(words) if self.p < LEVEL else f"No clear effect: {words}"


def group_words(label: str) -> str:
    """Return what a sentence calls a group. A label of several words is quoted, so that it shows where it ends."""
    return f'the group "{label}"' if " " in label else f"the {label} group"


def _between(factor: Factor) -> str:
    first, second = factor.levels
    if factor.name == "group":
        return f"in {group_words(second)} than in {group_words(first)}"
    if factor.name == "session":
        return f"in session {second} than in {first}"
    return f"where {factor.name} is {second} than where it is {first}"


def _step(factor: Factor) -> str:
    return "" if factor.levels else f" for each unit more of {factor.name}"


def term_of(results: Results, measure: Measure) -> Term:
    """Return a measure's words. They name the model if a measure that needs none is called the same."""
    terms = fitted_terms(results)
    term = terms.measure(measure.model, measure.parameter)
    taken = {terms.measure(each.table, each.name).name for each in results.groups.findings.measures}
    return term._replace(name=f"fitted {term.name}") if not measure.free and term.name in taken else term


def is_stand_in(results: Results, measure: Measure) -> bool:
    """Return whether this is a parameter that passes for the model-free measure."""
    plan, leading = results.plan, results.hierarchy.leading
    if leading and measure.model == leading.model.name:
        return measure.parameter in results.stand_ins
    tests = [each for each in plan.tests if (each.model, each.measure) == measure[:2]] if plan else []
    return bool(plan and tests and wording.caution(plan, tests[0], results.groups.findings))


def claims(results: Results) -> list[Claim]:
    """Return a claim for each row of effects.tsv."""
    return [
        Claim(each, term_of(results, each.measure), p, is_stand_in(results, each.measure))
        for each, p in zip(results.differences.effects, results.effects["p"], strict=True)
    ]


def planned(results: Results) -> list[Block]:
    """Return the planned comparisons, each with its result, whatever that is. The task states its own verdict."""
    plan, outcomes = results.plan, results.differences.planned
    own = [each for each in claims(results) if each.effect.planned]
    unmade = [wording.unmade(plan, each) for each in outcomes if plan and each.reason]
    if not own and not unmade:
        return []
    compared = {test.number for test in plan.tests if test.by} if plan else set()
    found, size = (
        sum(each.p < LEVEL for each in own),
        len(own) + sum(bool(x.reason) and x.test in compared for x in outcomes),
    )
    answer = "No clear effect" if own else "These data can't say"
    if found:
        answer = f"An effect in {found} of {size}" if size > 1 else "An effect"
    headline = f"What did the planned {'comparison' if own else 'test'}{'s' * (size > 1)} find? {answer}."
    corrected = [f"The p values are corrected for {len(outcomes)} planned tests."] if own and outcomes[1:] else []
    points = [*(each.sentence for each in own), *unmade]
    return [Highlight(headline, " ".join([*corrected, *_source(results, own)]), points, PLANNED)]


def exploratory(results: Results, room: int) -> list[Block]:
    """Return what else differs, in about so many lines of `room`, and which columns the data can't test."""
    every, compared = claims(results), [each.name for each in results.groups.compared]
    own = [each for each in every if not each.effect.planned]
    blocks: list[Block] = []
    if untested := [name for name in compared if name not in set(results.effects["column"])]:
        answer = "These data can't say" if results.pooling or results.groups.findings.measures else "It wasn't tested"
        blocks.append(Highlight(f"What differs with {series(untested)}? {answer}.", "The notes say why."))
    if not own:
        return blocks
    names = {term.name for each in own for term in each.effect.contrast.terms}
    tested = [name for name in compared if name in names]
    found = sorted((x for x in own if x.is_finding), key=lambda x: (not x.effect.measure.is_model_free, x.p))
    answer = _answer(found, tested) or ("No finding" if any(x.p < LEVEL for x in own) else "Nothing clearly")
    headline = f"What {'else ' if len(own) < len(every) else ''}differs with {series(tested)}? {answer}."
    # The task's main measure is worth its line even where nothing was found in it.
    main = [each for each in own if each.effect.measure.free][:1]
    listed = found + [each for each in main if not each.is_finding]
    while True:
        text = " ".join([*_rest(every, listed, tested), *_source(results, listed)])
        finding = Highlight(headline, text, [each.sentence for each in listed], EXPLORATORY)
        if len(listed) <= bool(found) or lines_of([finding, *blocks]) <= room:
            return [finding, *blocks]
        listed.pop()


def _answer(found: Sequence[Claim], tested: Sequence[str]) -> str:
    columns: dict[str, dict[str, None]] = {}
    for each in found:
        column = " by ".join(term.name for term in each.effect.contrast.terms)
        columns.setdefault(column, {})[each.term.name] = None
    if sum(map(len, columns.values())) > MOST_NAMED:
        parts = [f"{count(len(names), 'measure')} with {column}" for column, names in columns.items()]
    else:
        parts = [series(names) + (f", with {column}" if tested[1:] else "") for column, names in columns.items()]
    return capital("; ".join(parts))


def _rest(every: Sequence[Claim], listed: Sequence[Claim], tested: Sequence[str]) -> Iterator[str]:
    """Yield the sentences on the exploratory tests that aren't `listed`."""
    own = [each for each in every if not each.effect.planned]
    found = [each for each in own if each.is_finding]
    if more := len(found) - sum(each.is_finding for each in listed):
        yield f"The comparisons below have {count(more, 'more finding')}."
    involved = {term.name for each in every if each.p < LEVEL for term in each.effect.contrast.terms}
    if any(each.is_stand_in and each.p < LEVEL for each in own):
        yield "A parameter marked \N{DAGGER} below differs, but is no finding: it also takes up what the model misses."
    elif not found:
        yield "That doesn't show that nothing does: the intervals below show what the data leave room for."
    if found and (idle := [name for name in tested if name not in involved]):
        yield f"Nothing clearly differs with {' or '.join(idle)}, which doesn't show that nothing does."
    if len(own) > 1:
        yield f"The p values are corrected for multiple tests ({len(own)} in all); the intervals aren't."


def _source(results: Results, listed: Sequence[Claim]) -> Iterator[str]:
    """Yield the sentences that say in which form these measures were tested, and whose parameters they are."""
    terms, measures = fitted_terms(results), (each.effect.measure.free for each in listed)
    if called := dict.fromkeys(each.called for each in measures if each and each.called):
        yield f"Without a model, the tests are of {series(called)}."
    parameters = [each for each in listed if not each.effect.measure.is_model_free]
    if models := series(dict.fromkeys(terms.model(each.effect.measure.model) for each in parameters)):
        names = list(dict.fromkeys(each.term.name for each in parameters))
        which = f"The {names[0]} is a parameter" if len(names) == 1 else "Parameters are those"
        yield f"{which} of the {models} model."
