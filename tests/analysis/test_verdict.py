"""The verdict on people whom predtask didn't simulate. benchmarks/verdict.py has the full rates."""

import numpy as np
import pandas as pd
import pytest

from people import SCALING, study_of
from predtask import api
from predtask.analysis.verdict import measure_scaling
from predtask.power.verdict import share_of_yes
from verdict import KINDS, one_study


def test_it_is_rarely_fooled_by_any_kind_and_finds_scaling():
    assert sum(one_study(kind, 0)[0] for kind in KINDS if kind not in SCALING) <= 3
    assert sum(one_study(kind, number)[0] for kind in SCALING for number in range(4)) >= 6


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["running mean", "bayes", "mean of the last 2 to 6", "a belief that wanders"])
def test_the_kinds_that_fool_a_narrower_test(kind):
    assert np.mean([one_study(kind, number)[0] for number in range(100)]) <= 0.07


@pytest.mark.slow
@pytest.mark.parametrize("size", [10, 27])
def test_the_power_from_a_pool_is_that_of_separate_studies(size):
    kind = SCALING["adaptive_ph"]
    pool = measure_scaling(study_of(*kind, 0, people=1500, slots=size))
    separate = np.mean([measure_scaling(study_of(*kind, seed, size)).verdict.scales for seed in range(1, 151)])
    assert share_of_yes(pool, size, np.random.default_rng(0)) == pytest.approx(separate, abs=0.1)


@pytest.mark.parametrize("seed", range(6))
def test_the_interval_agrees_with_the_answer(seed):
    found = api.verdict(api.simulate("adaptive_ph", 6 + 2 * seed, seed=seed)).iloc[0]
    assert found["low"] < found["mean"] < found["high"]
    assert found["scales"] == (found["low"] > 0) == (found["p_above"] < 0.025)


def test_odd_people_and_gaps_don_t_upset_it():
    trials = api.simulate("adaptive_ph", 20, parameters={"nu": 1}).astype({"prediction": float, "reward": float})
    clean, rng = api.verdict(trials).iloc[0], np.random.default_rng(0)
    for label, answers in (("01", 50), ("02", trials["start"]), ("03", trials["reward"].shift().fillna(50))):
        trials["prediction"] = trials["prediction"].mask(trials["participant"] == label, answers)
    trials.loc[rng.random(len(trials)) < 0.05, ["prediction", "reward"]] = np.nan
    found = api.verdict(trials.query("participant != '04' or sd == 5")).iloc[0]
    assert found["n"] == 18 and found["scales"] and found["mean"] == pytest.approx(clean["mean"], abs=0.25)


def test_units_don_t_matter():
    trials = api.simulate("adaptive_ph", 8)
    tenfold = trials.assign(
        **{name: trials[name] * 10 for name in ("prediction", "reward", "sd", "ev", "start", "scale")}
    )
    assert api.verdict(tenfold).loc[0, "mean"] == pytest.approx(api.verdict(trials).loc[0, "mean"], abs=0.02)


def test_too_few_people_or_one_sd():
    trials = api.simulate("rw", 4)
    assert pd.isna(api.verdict(trials).loc[0, "scales"])
    with pytest.raises(api.Refusal, match="at each of two SDs"):
        api.verdict(trials.query("sd == 5"))
