"""A plan's parts in plain words, which the terminal, the report and the text for preregistration share."""

from collections.abc import Sequence

from predtask.analysis.comparisons.effects import Comparisons, Outcome
from predtask.analysis.findings import Findings
from predtask.analysis.preregistered.plan import Column, Plan, PrimaryTest, model_free_terms
from predtask.analysis.screening import Rule
from predtask.analysis.terms import Term, terms_of
from predtask.analysis.wording import series
from predtask.core.design.analysis_plan import FILE
from predtask.core.errors import count
from predtask.core.task import Task

HOW_TO_PLAN = f"To plan an analysis, state its primary tests, covariates and rules for leaving people out in {FILE}."


def term_of(task: Task, model: str | None, measure: str) -> Term:
    """Return the words for a model's parameter, or for a measure that needs no model."""
    return terms_of(task).measure(model, measure) if model else model_free_terms(task).get(measure, Term(measure))


def measure_words(task: Task, model: str | None, measure: str) -> str:
    """Return a measure's name, with its model if it has one."""
    name = f"the {term_of(task, model, measure).name}"
    return f"{name} of the {terms_of(task).model(model)} model" if model else name


def column_words(column: Column) -> str:
    """Return a column's name, and how it is read if the plan says so."""
    return f"{column.name} (as categories)" if column.as_levels else column.name


def covariate_words(plan: Plan) -> str:
    """Return the nuisance covariates as a series."""
    return series(map(column_words, plan.covariates))


def caution(plan: Plan, test: PrimaryTest, findings: Findings) -> str:
    """Return a warning if a test's parameter passes for the task's model-free measure, and otherwise nothing."""
    model, main = next((each for each in plan.models if each.name == test.model), None), findings.measure
    longest = max(findings.selection.subjects, key=lambda each: len(each["trial"]))
    if not (model and main and test.measure in findings.stand_ins(model, longest)):
        return ""
    trait = model_free_terms(plan.task)[main.name].name
    return f"An effect on this parameter is no evidence about the {trait}, since it can differ between {main.lacking}."


def question(task: Task, test: PrimaryTest) -> str:
    """Return what a test asks, as a clause that begins with `whether`."""
    measure, columns = measure_words(task, test.model, test.measure), list(map(column_words, test.by))
    if len(columns) > 1:
        return f"whether {columns[0]} and {columns[1]} interact in their effect on {measure}"
    return f"whether {measure} depends on {columns[0]}" if columns else f"whether {measure} is above zero"


def rule_words(rule: Rule, limit: float | None) -> str:
    """Return whom a rule leaves out, as a clause that follows `anyone`."""
    most = round(limit or 0)
    if rule == "chance":
        return "whose answers follow the rewards no better than chance"
    if rule == "misses":
        return f"who misses more than {100 * limit:g}% of the trials" if limit else "who misses any trial"
    if rule == "missing_runs":
        return "who lacks all or most of " + (f"more than {count(most, 'run')}" if most else "a run")
    return f"who fails {f'more than {most}' if most else 'any'} of the comprehension questions and attention items"


def whom_left_out(plan: Plan) -> str:
    """Return whom the plan leaves out, as in `anyone who..., or who...`. It is empty if the plan has no such rule."""
    *first, last = [rule_words(*each) for each in plan.rules.items()] or [""]
    return last and "anyone " + ", ".join([*first, f"or {last}" if first else last])


def statements(plan: Plan) -> dict[object, str]:
    """Return all that a plan states, each by a key that neither order nor spelling changes."""
    found: dict[object, str] = {plan.task.name: f"that it is for the {plan.task.name} task"}
    for test in plan.tests:
        found[test.key] = f"the test of {question(plan.task, test)}"
        if test.hypothesis:
            found[test.key, test.hypothesis] = f'the hypothesis "{test.hypothesis}"'
    found |= {(each.name, each.as_levels): f"the adjustment for {column_words(each)}" for each in plan.covariates}
    return found | {("rule", *each): f"leaving out anyone {rule_words(*each)}" for each in plan.rules.items()}


def unmade(plan: Plan, outcome: Outcome) -> str:
    """Return a sentence on why a planned test can't be made."""
    which = f" ({outcome.contrast})" if outcome.contrast else ""
    asked = question(plan.task, plan.tests[outcome.test - 1])
    return f"The planned test of {asked}{which} can't be made: {outcome.reason}"


def plan_notes(plan: Plan, left_out: Sequence[str], outcomes: Sequence[Outcome]) -> list[str]:
    """Return notes on whom the plan leaves out, and on each of its tests that can't be made."""
    gone = [f"The plan's rules leave out {', '.join(left_out)}. screening.tsv says why."] if left_out else []
    return [*gone, *(unmade(plan, each) for each in outcomes if each.reason)]


def result_lines(plan: Plan, found: Comparisons) -> list[str]:
    """Return a line for each planned test that was made, as `fit` prints it."""
    return [
        f"Planned test of {question(plan.task, plan.tests[each.test - 1])}{each.contrast and f' ({each.contrast})'}: "
        f"{each.value:z.3g} (95% interval {each.low:z.3g} to {each.high:z.3g}), corrected "
        f"{'p < 0.001' if p < 0.001 else f'p = {p:.3f}'}."
        for each, p in zip(found.planned, found.planned_ps, strict=True)
        if not each.reason
    ]
