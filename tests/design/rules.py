"""The protocol's rules, checked from a finished schedule without the code that made it."""

import math
from itertools import groupby, pairwise

import numpy as np
import pytest


def check_rules(protocol, task, runs):
    rules, times, order = getattr(protocol, task), protocol.trial, protocol.order
    everything = [trial for run in runs for trial in run]
    assert sum(trial.control for trial in everything) == math.floor(rules.control_share * len(everything) + 0.5)
    assert len({trial.pot for trial in everything}) == 2 * len(runs)

    def is_outlier(trial):
        rewards = protocol.pots[trial.pot].rewards
        return bool(order.outliers) and trial.reward in rewards[: order.outliers] + rewards[-order.outliers :]

    def never_in_a_row(trials):
        for one, other in pairwise(trials):
            assert not (one.control and other.control)
            assert not (is_outlier(one) and is_outlier(other))

    for run in runs:
        assert [trial.trial for trial in run] == list(range(1, len(run) + 1))
        never_in_a_row(run)
        blocks = [(pot, list(group)) for pot, group in groupby(run, key=lambda trial: trial.pot)]
        assert [{trial.block for trial in group} for _, group in blocks] == [{n + 1} for n in range(len(blocks))]
        one, other = (protocol.pots[name] for name in {trial.pot for trial in run})
        assert one.sd != other.sd and one.ev != other.ev
        for pot in (one, other):
            trials = [trial for trial in run if trial.pot == pot.name]
            rewards = [trial.reward for trial in trials]
            assert sorted(rewards) == list(pot.rewards)
            assert sorted(len(group) for name, group in blocks if name == pot.name) == sorted(pot.blocks)
            assert not trials[0].control
            never_in_a_row(trials)
            assert abs(np.corrcoef(rewards[:-1], rewards[1:])[0, 1]) <= order.max_correlation + 1e-12
            assert abs(np.corrcoef(rewards, range(len(rewards)))[0, 1]) <= order.max_correlation + 1e-12
        end = 0
        for trial in run:
            assert 0 <= trial.start <= protocol.scale
            assert rules.fixation[0] - 1e-9 <= trial.cue_onset - end <= rules.fixation[1] + 1e-9
            assert trial.scale_onset - trial.cue_onset == pytest.approx(times.cue)
            assert (
                rules.delay[0] - 1e-9
                <= trial.outcome_onset - trial.scale_onset - times.response
                <= rules.delay[1] + 1e-9
            )
            end = trial.outcome_onset + times.outcome
        if task == "prediction":
            assert end <= rules.volumes * protocol.scanner.tr - protocol.scanner.tail + 1e-9


def check_mirrored(protocol, odd_runs, even_runs):
    for name in {trial.pot for run in odd_runs for trial in run}:
        odd, even = ([t.reward for run in runs for t in run if t.pot == name] for runs in (odd_runs, even_runs))
        rising = protocol.pots[name].rewards
        assert sorted(zip(odd, even, strict=True)) == sorted(zip(rising, reversed(rising), strict=True))
