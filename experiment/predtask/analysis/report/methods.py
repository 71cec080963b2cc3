"""A paper's Methods: the section, and the sentences that hold for every task."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from predtask import __version__
from predtask.analysis.comparisons.cells import WELL_MEASURED
from predtask.analysis.comparisons.contrasts import Hypothesis
from predtask.analysis.fitting import Results
from predtask.analysis.leads import CLEAR_FACTOR, STANDARD_ERRORS, STRONG_FACTOR
from predtask.analysis.models.pooling.fit import LEAST_SIZE, WORST_R_HAT, PooledFit
from predtask.analysis.report import methods_people, plan, screening
from predtask.analysis.report.blocks import Attachment, Block, Heading, Section
from predtask.analysis.report.references import SOFTWARE, SOFTWARE_BIBTEX, Reference, cited
from predtask.analysis.statistics import FEWEST_PEOPLE
from predtask.analysis.terms import Terms, capital, fitted_terms
from predtask.analysis.wording import series, span
from predtask.core.errors import count
from predtask.core.playing.devices import DESCRIPTIONS

HABIT_NAMES = {
    "lapse": "lapses",
    "repeat": "repeated answers",
    "noise_growth": "noise that changes with the SD",
    "forgetting": "forgetting between blocks",
}
CHANGED = "[The protocol changed during this study. This describes the first participant's; edit it.]"
UNKNOWN = "[A table of trials doesn't say how the task was run, so describe it here.]"
Paragraph = Iterable[str]  # its sentences


class TaskMethods(NamedTuple):
    """A task's part of Methods. Its report/methods.py has `METHODS`, which returns one for some `Results`."""

    task: Sequence[Paragraph]
    models: Mapping[str, str]  # a description of each built-in one, by its name
    references: Sequence[Reference]  # all that its sentences may cite
    fitting: Paragraph = ()
    statistics: Sequence[Paragraph] = ()


def section(results: Results) -> Section:
    """Return the section, with the works that its text cites."""
    selection = results.selection
    own: TaskMethods = selection.task.part("report.methods").METHODS(results)
    caveat = [CHANGED] if selection.protocols[1:] else [] if selection.protocols else [UNKNOWN]
    parts: dict[str, Sequence[Paragraph]] = {
        "Participants": [methods_people.participants(results), screening.methods(results)],
        "Task": [*own.task, caveat],
        "Scanning": [methods_people.scanning(selection)],
        "Models": [[*_fitting(results, own.models), *own.fitting], _pooling(results)],
        "Statistics": [*own.statistics, plan.methods(results), comparing(results)],
    }
    blocks: list[Block] = []
    for heading, paragraphs in parts.items():
        if texts := [text for sentences in paragraphs if (text := " ".join(sentences))]:
            blocks += [Heading(heading), *texts]
    works = cited(" ".join(each for each in blocks if isinstance(each, str)), own.references)
    bibtex = "\n".join([*(each.bibtex for each in works), SOFTWARE_BIBTEX])
    blocks += [Heading("References"), *(each.listed for each in works), SOFTWARE]
    return Section("Methods", [*blocks, Attachment("references.bib", bibtex.encode(), "The same as BibTeX:")])


def answering(results: Results, *, with_marker: bool = True) -> list[str]:
    """Return a sentence on the response devices, if journals tell them. `with_marker` adds how they move the marker."""
    devices, used = results.selection.devices, []
    for name, people in devices.items():
        words = DESCRIPTIONS[name] if with_marker else DESCRIPTIONS[name].partition(",")[0]
        used.append(f"{words} ({count(len(people), 'participant')})" if len(devices) > 1 else words)
    return [f"They answered with {', or with '.join(used)}."] if used else []


def _fitting(results: Results, descriptions: Mapping[str, str]) -> Iterator[str]:
    built_in, names = results.selection.family.models.values(), set(results.fits["model"])
    fitted = [model for model in results.individual.models if model.name in names]
    *others, last = (descriptions[x.name] if x in built_in else f"our own model, {x.name}" for x in fitted)
    listed = f"{'; '.join(others)}{';' if others[1:] else ','} and {last}" if others else last
    yield (
        f"With predtask {__version__}, we fitted {count(len(fitted), 'model')} to each participant's answers by "
        f"maximum likelihood: {listed}."
    )
    if others and not results.hierarchy.fits:
        yield "We compared them by AIC and BIC, summed over participants."


def _pooling(results: Results) -> Iterator[str]:
    if fits := results.hierarchy.fits.values():
        yield from _hierarchical(fits, fitted_terms(results))


def _hierarchical(fits: Collection[PooledFit], terms: Terms) -> Iterator[str]:
    allowed = {name for fit in fits for name in fit.names if name not in fit.model.free}
    habits = [words for name, words in HABIT_NAMES.items() if name in allowed]
    yield (
        f"We also fitted {'each' if len(fits) > 1 else 'the'} model hierarchically, with a logit-normal population for "
        f"every parameter{f', allowing for {series(habits)}' if habits else ''}. Sixteen Markov chains ran until the "
        f"population's parameters had a bulk effective sample size of {LEAST_SIZE} and a rank-normalised R-hat of at "
        f"most {WORST_R_HAT} (Vehtari et al., 2021)."
    )
    if failed := [f"the {terms.model(fit.model.name)} model" for fit in fits if not fit.converged]:
        yield f"For {series(failed)} they did not converge, and we report no estimates."
    if len(fits) > 1:
        yield (
            "Models were compared by their marginal likelihood (importance sampling over participants, and a Laplace "
            "approximation over the population). A model was named only if it led every other by a Bayes factor of "
            f"{CLEAR_FACTOR}, both in all and in the middle third of participants, and by {STANDARD_ERRORS} standard "
            "errors over participants wherever anyone's answers favoured the other model by a factor of "
            f"{STRONG_FACTOR}. We report the parameters of the model that did best in that middle third."
        )


def _about(question: Hypothesis, single: str = "") -> str:
    """Return the two columns that interact in a question, or its one column after the words `single`."""
    return ("the interaction of " if question.terms[1:] else single) + series(each.name for each in question.terms)


def _asked(questions: Iterable[Hypothesis]) -> list[str]:
    return list(dict.fromkeys(map(_about, questions)))


def _adjustments(results: Results) -> str:
    """Return what each column is adjusted for, in the tests that no plan states."""
    contrasts = [each.contrast for each in results.differences.effects if not each.planned]
    made = {capital(_about(each, "the effect of ")): each.adjusted_for for each in contrasts}
    sentences = [f"{name} was adjusted for {series(others)}." for name, others in made.items() if others]
    return " ".join(sentences) or "No adjustment was made for any other variable."


def comparing(results: Results) -> Iterator[str]:
    """Yield the sentences on the comparisons that were made, and on those that couldn't be."""
    found = results.differences
    if found.effects:
        yield from _tests(results)
    tested = _asked([each.contrast for each in found.effects])
    if untested := [name for name in _asked([question for question, _ in found.unanswered]) if name not in tested]:
        yield f"The data did not allow a test of {series(untested)}."


def _tests(results: Results) -> Iterator[str]:
    found, terms = results.differences, fitted_terms(results)
    parameters = {(each.model, each.parameter) for each in found.tested if not each.free}
    tested = dict.fromkeys(
        each.free.called or f"the {terms.measure(each.model, each.parameter).name}"
        if each.free
        else f"the parameters of the {terms.model(each.model)} model"
        for each in found.tested
    )
    merged = f" (cells of fewer than {FEWEST_PEOPLE} participants were merged)" if results.groups.merges_cells else ""
    own = f" or, for a parameter with a reliability of {WELL_MEASURED} or more, the participant's own estimate"
    shares = f"A share was a jackknife pseudo-value{own if parameters else ''}."
    if personal := dict.fromkeys(each.called for each in found.model_free if each.called):
        others = f" Otherwise, a{shares[1:]}" if len(personal) < len(tested) else ""
        shares = f"For {series(personal)}, a share was the participant's own value.{others}"
    yield (
        f"To test the effects of {series(_asked([each.contrast for each in found.effects]))}, we estimated "
        f"{series(tested)} within each cell of the design{merged}, and regressed each participant's share of the "
        f"cell's mean on those variables. {shares}"
    )
    if exploratory := [each.contrast for each in found.effects if not each.planned]:
        adjusted = _adjustments(results)
        has_plan = len(exploratory) < len(found.effects)
        yield f"In the exploratory tests, {adjusted[0].lower()}{adjusted[1:]}" if has_plan else adjusted
    yield (
        f"We used complete cases ({span(results.effects['n'])} participants), and gave each participant the same "
        "weight. Standard errors came from leaving out one participant at a time (CR3), or from the pooled residuals "
        "where that gave a larger one, with the degrees of freedom of Bell and McCaffrey (2002)."
    )
    for each in (each for each in found.model_free if each.cell_bias_variance):
        name, variance = terms.measure(each.table, each.name).name, f"{each.cell_bias_variance:.2g}"
        yield f"For the {name}, each cell's mean had a further variance of {variance}, to allow for bias."
    yield found.correction.replace("Holm's method", "Holm's (1979) method", 1)
    stand_ins = sorted({f"the {terms.measure(*each).name}" for each in parameters if each[1] in results.stand_ins})
    if stand_ins and (free := results.groups.findings.measure):
        about = terms.measure(free.table, free.name).name
        yield f"We did not take {series(stand_ins)}, in the model, as evidence about the {about}."
