"""Methods for the prediction task, from the protocol that the journals hold."""

from collections.abc import Iterator
from typing import cast

from predtask.analysis.fitting import Results
from predtask.analysis.report.methods import Paragraph, TaskMethods, answering
from predtask.analysis.wording import series, span
from predtask.core.errors import count
from predtask.tasks.prediction.findings import PredictionFindings
from predtask.tasks.prediction.models.matrix import ends
from predtask.tasks.prediction.report import design, pay, verdict_methods
from predtask.tasks.prediction.report.references import REFERENCES
from predtask.tasks.prediction.report.updates import EVENTS
from predtask.tasks.prediction.settings import PotProtocol
from predtask.tasks.prediction.updates import FIRST_UNCERTAINTY, REFERENCE_RATE, UPDATES_PER_SLOPE

MODEL_NAMES = {
    "bayes": "a Bayesian mean tracker",
    "rw": "a Rescorla-Wagner model (Rescorla and Wagner, 1972)",
    "ph": "a Pearce-Hall model (Pearce and Hall, 1980)",
    "adaptive_ph": "an adaptive Pearce-Hall model, which divides every prediction error by a weighted log SD "
    "(Diederen et al., 2016)",
    "flexible": "a flexible Pearce-Hall model with a free error coefficient, anchoring on the last answer and a "
    "scaling exponent",
    "running_mean": "the running mean of the rewards",
    "bayes_variance": "a Bayesian learner that infers each distribution's variance",
    "nassar": "a reduced Bayesian model of change points (Nassar et al., 2010)",
    "capped": "a Rescorla-Wagner model whose error saturates at a fitted cap",
    "kalman": "a Kalman filter for a mean that walks",
    "vkf": "the volatile Kalman filter (Piray and Daw, 2020)",
    "anchored": "a Pearce-Hall model with a free error coefficient and anchoring on the last answer",
}
FITTING = (
    "Each model started at the first prediction for a distribution, and the later ones were scored. These fits took "
    "the noise in the answers to be Gaussian."
)


def prediction_methods(results: Results) -> TaskMethods:
    """Return the task's part of Methods."""
    statistics = [verdict_methods.methods(results), _updates(cast(PredictionFindings, results.groups.findings))]
    return TaskMethods(_task(results), MODEL_NAMES, REFERENCES, [FITTING], statistics)


def _task(results: Results) -> list[Paragraph]:
    """Return the paragraphs on the task. A table has no protocol, so only its SDs and scale are stated."""
    selection = results.selection
    if not selection.protocols:
        sds = sorted({sd for each in selection.subjects for sd in each["sd"].tolist()})
        stated = series(sds).replace(" and ", " or ") if len(sds) <= 6 else span(sds)
        scale = span(ends(selection.subjects[0].constants))
        return [[f"Participants predicted rewards with a standard deviation (SD) of {stated} on a scale from {scale}."]]
    protocol, task = selection.protocols[0].typed_as(PotProtocol), selection.task.name
    rewards = list(design.rewards(protocol, task))
    if selection.optimized:
        people = count(selection.optimized, "participant")
        rewards.append(f"For {people}, reward orders and jitters were optimised within these rules.")
    return [
        rewards,
        [*design.trial(protocol, task, selection.waits), *answering(results)],
        pay.sentences(protocol, selection),
    ]


def _updates(found: PredictionFindings) -> Iterator[str]:
    """Yield the sentences for Methods on the analyses that the report shows."""
    if found.variant.is_steady or found.personal.empty:
        return
    yield (
        "Without a model, we took each participant's learning rate for a distribution as the least-squares slope, with "
        "an intercept, of their updates (the next prediction less the present one) on their prediction errors."
    )
    if found.by_condition.lost.any():
        yield "Participants who lacked one of the design's conditions were left out of the measures that rest on it."
    if found.by_condition.is_filled:
        yield (
            "Where the design gave a participant only some conditions, their rate in each other one was taken from an "
            "additive fit of participants and conditions."
        )
    if "updates" in found.personal:
        events = " or ".join(words for name, words in EVENTS.items() if ("updates", name) in found.personal)
        yield (
            "After McGuire et al. (2014), we also regressed each participant's updates on the error, on the error "
            f"times the probability of {events}, and on the error times the relative uncertainty and the complement "
            "of that probability. Both came from a reduced Bayesian observer with the task's hazard and SD, which was "
            "given the participant's own errors and began each series with a relative uncertainty of "
            f"{FIRST_UNCERTAINTY}."
        )
    if ("updates", "oddball") in found.personal:
        yield "Among oddballs, that observer ignored a probable oddball, and each series' first update was left out."
    yield (
        "Noise in a prediction enters both its error and the next update. For comparing participants, we therefore "
        "estimated these slopes again with an instrumental variable (Fuller, 1977): the error of a reference learner "
        f"that saw only the rewards. For the learning rates, that learner had a constant rate of {REFERENCE_RATE}, "
        f"and each condition's distributions were taken together. We required {UPDATES_PER_SLOPE} updates for each "
        "slope."
    )
    if "updates" in found.personal:
        yield "For the coefficients, it was the Bayesian observer, whose own errors then gave both of its quantities."


METHODS = prediction_methods
