"""Methods for the bandit."""

from collections.abc import Iterator

from predtask.analysis.fitting import Results
from predtask.analysis.report.methods import TaskMethods, answering
from predtask.analysis.wording import span
from predtask.core.errors import count
from predtask.tasks.bandit.report.references import REFERENCES
from predtask.tasks.bandit.settings import BanditProtocol

UNKNOWN_TASK = "Participants chose among four options, for rewards."
CHOICES = (
    "For each participant, we took the share of choices that went to the arm that had last paid most, among those "
    "made once all four arms had paid in the run. We tested the shares against chance (25%) by a two-sided t test.",
    "A choice counted as exploratory if the participant's own fitted learner believed another arm to be better.",
)
MODEL_NAMES = {
    "kalman": "a Kalman filter with softmax choice and arm biases (Pearson et al., 2011)",
    "reduced_kalman": "a reduced Kalman filter, without outcome noise",
    "heuristic": "a rule that stays or switches by the last reward",
}


def bandit_methods(results: Results) -> TaskMethods:
    """Return the bandit's part of Methods."""
    protocols = results.selection.protocols
    zeta, centre, drift, noise = results.selection.subjects[0].constants
    whose = "the task's settings" if protocols else "settings that we assumed"
    greedy = (
        f"an epsilon-greedy chooser that filters with {whose} (decay {1 - zeta:g} towards {centre:g}, drift SD "
        f"{drift:g}, pay-off SD {noise:g})"
    )
    task = _task(protocols[0].typed_as(BanditProtocol), results.selection.task.name) if protocols else [UNKNOWN_TASK]
    paragraph = [*task, *answering(results, with_marker=False)]
    return TaskMethods([paragraph], MODEL_NAMES | {"bayes_greedy": greedy}, REFERENCES, statistics=[CHOICES])


def _task(protocol: BanditProtocol, name: str) -> Iterator[str]:
    task, runs = protocol.bandit, [len(protocol.rounds(name, session)) for session in protocol.sessions_with(name)]
    size = count(runs[0], "run") if len(set(runs)) == 1 else f"{span(runs)} runs"
    each = " in each session" if runs[1:] else ""
    yield f"The four-armed bandit (Daw et al., 2006) had {size} of {task.trials} trials{each}."
    yield (
        f"Participants had {task.response:g} s to choose one of four machines, which spun for {task.spin:g} s and "
        f"showed its points for {task.outcome:g} s. A trial lasted {task.trial:g} s, with gaps of {span(task.gap)} s."
    )
    yield (
        f"Pay-offs ({span(task.payoffs)} points) were drawn with SD {task.payoff_sd:g} around means that decayed "
        f"towards {task.center:g} by a factor of {task.decay:g} a trial, with Gaussian noise of SD {task.drift_sd:g}."
    )


METHODS = bandit_methods
