"""Searching for the jitters under which the default fMRI design estimates its contrasts best."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from predtask.design.base import Design
from predtask.design.orders import correlates
from predtask.design.prediction import PlannedPrediction, jitter_limits, schedule
from predtask.design.protocol import Protocol
from predtask.export import glm
from predtask.export.design_files import default_design
from predtask.export.designs import protocol_sds, regressors, run_weights
from predtask.export.events import Event
from predtask.models.families import family_of
from predtask.models.lanes import Array
from predtask.models.learners import ADAPTIVE_PH
from predtask.models.simulation import answers, draw_values, parameter_ranges, typical_values
from predtask.tasks.prediction import PREDICTION

AUTOCORRELATION = 0.2  # of the noise, from volume to volume; SPM's starting point
FAMILY = family_of(PREDICTION)


class Run:
    """One imagined participant's run under the default design. Each trial has three events."""

    def __init__(self, protocol: Protocol, trials: Sequence[PlannedPrediction], predictions: Sequence[int]) -> None:
        times, events = protocol.trial, []
        for trial, prediction in zip(trials, predictions, strict=True):
            values = vars(trial) | {"prediction_error": trial.reward - prediction}
            moved = values | {"movement": abs(prediction - trial.start)}
            events += [
                Event(trial.cue_onset, times.cue, "cue", values),
                Event(trial.scale_onset, times.response / 2, "prediction", moved),
                Event(trial.outcome_onset, times.outcome, PREDICTION.outcome_type(trial), values),
            ]
        self._tr, self._volumes = protocol.scanner.tr, protocol.prediction.volumes
        self.regressors = regressors(default_design(PREDICTION.name), events, self._tr, self._volumes)
        self._onsets, self._durations, self._weights = glm.arrays(self.regressors, events)

    def covariance(self, change: Array | None = None) -> Array:
        """Of the estimates, at unit noise. `change` is what is added to each fixation and then to each delay, in ms."""
        onsets = self._onsets
        if change is not None:
            fixations, delays = change.reshape(2, -1) / 1000
            onsets = onsets + np.column_stack([fixations, np.zeros_like(delays), delays]).cumsum()
        matrix = glm.filtered(glm.convolve(onsets, self._durations, self._weights, self._tr, self._volumes), self._tr)
        whitened = matrix[1:] - AUTOCORRELATION * matrix[:-1]
        return np.asarray(np.linalg.inv(whitened.T @ whitened), dtype=float)


def _contrasts(protocol: Protocol, runs: Sequence[Run]) -> dict[str, list[Array]]:
    """Each contrast's weights in each run."""
    by_run = {str(n): run.regressors for n, run in enumerate(runs)}
    rows = run_weights(default_design(PREDICTION.name), by_run, protocol_sds(protocol))
    weights = {(row.contrast, int(row.run), row.regressor): row.weight for row in rows}
    return {
        name: [
            np.array([weights.get((name, n, each.name), 0) for each in run.regressors]) for n, run in enumerate(runs)
        ]
        for name in dict.fromkeys(row.contrast for row in rows)
    }


def _variances(contrasts: dict[str, list[Array]], covariances: Sequence[Array]) -> dict[str, float]:
    return {
        name: sum(float(c @ v @ c) for c, v in zip(vectors, covariances, strict=True))
        for name, vectors in contrasts.items()
    }


def _runs(design: Design, values: dict[str, float], rng: np.random.Generator) -> list[Run]:
    return [
        Run(design.protocol, trials, answers(FAMILY, ADAPTIVE_PH, values, design.protocol, trials, rng))
        for trials in schedule(design)
    ]


def search_jitters(design: Design, steps: int, rng: np.random.Generator) -> tuple[tuple[int, ...], ...]:
    """Redraw one wait at a time, and take the difference from another, as far as the protocol's limits allow."""
    assert design.optimized
    runs = _runs(design, typical_values(ADAPTIVE_PH) | {"noise": 0}, rng)
    contrasts, covariances = _contrasts(design.protocol, runs), [run.covariance() for run in runs]
    before = _variances(contrasts, covariances)
    found = []
    for number, (run, trials) in enumerate(zip(runs, schedule(design), strict=True)):
        # Every contrast counts by its relative gain, whatever its units.
        loss = sum(np.outer(vectors[number], vectors[number]) / before[name] for name, vectors in contrasts.items())
        original = np.array(design.optimized.jitters[number])
        spans, budget = jitter_limits(design.protocol, PREDICTION.name, len(trials))
        low, high = np.array(spans).T
        jitters, lowest = original, (loss * covariances[number]).sum()
        for _ in range(steps):
            one, other = rng.choice(len(jitters), size=2, replace=False)
            tried = jitters.copy()
            tried[one] = rng.integers(low[one], high[one] + 1)
            tried[other] = np.clip(jitters[other] + jitters[one] - tried[one], low[other], high[other])
            if tried.sum() > budget:
                continue
            cost = (loss * run.covariance(tried - original)).sum()
            if cost < lowest and _hints(design.protocol, trials, tried) <= _hints(design.protocol, trials, jitters):
                jitters, lowest = tried, cost
        found.append(tuple(jitters.tolist()))
    return tuple(found)


def _hints(protocol: Protocol, trials: Sequence[PlannedPrediction], jitters: NDArray[np.int64]) -> set[tuple[int, int]]:
    """The ways in which a wait would tell the participant something about the outcome to come."""
    surprises = [trial.reward - trial.ev for trial in trials]
    secrets = surprises, list(map(abs, surprises)), [int(trial.control) for trial in trials]
    return {
        (kind, which)
        for kind, waits in enumerate(jitters.reshape(2, -1).tolist())
        for which, secret in enumerate(secrets)
        if correlates(waits, secret, protocol.order.max_correlation)
    }


def efficiencies(designs: Sequence[Design], people: int, seed: int) -> dict[str, float]:
    """Each contrast's efficiency, 1 over its mean variance, for simulated people with their own parameters and
    noise.
    """
    totals: dict[str, float] = {}
    for person in range(people):
        design, rng = designs[person % len(designs)], np.random.default_rng([seed, person])
        runs = _runs(design, draw_values(parameter_ranges(ADAPTIVE_PH), rng), rng)
        for name, variance in _variances(_contrasts(design.protocol, runs), [run.covariance() for run in runs]).items():
            totals[name] = totals.get(name, 0) + variance
    return {name: people / total for name, total in totals.items()}
