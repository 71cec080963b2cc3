"""The models of moving means, any scale, and simulated answers, against plain calculations and known truths."""

import math
from dataclasses import replace

import numpy as np
import pytest

from helpers import predtask, read
from pooled_studies import draw_values
from predtask import api
from predtask.analysis.models.base import make_subject
from predtask.analysis.models.simulation import parameter_ranges
from predtask.tasks.prediction.models import matrix
from predtask.tasks.prediction.models.family import FAMILY
from predtask.tasks.prediction.report.flags import prediction_flags

REWARDS = [30.0, 38, 90, 85, 88, 12, 20, 17]
HABITS = {"lapse": 0.1, "repeat": 0.2, "forgetting": 0.1, "noise_growth": 0.3}


def beliefs(name, **values):
    columns = {"prediction": [50.0] * 8, "sd": [8.0] * 8, "reward": REWARDS}
    subject = make_subject("", columns, [0] * 8, [0] * 8, np.array([100.0, 0]))
    return FAMILY.trace(FAMILY.model(name), values, subject)[1][:, 0]


def test_kalman_is_the_posterior_mean_of_a_walk():
    """The truth conditions the joint normal distribution on all rewards so far, with no recursion."""
    times, prior = np.arange(8), 64 * 0.7 / 0.3
    means = prior + 5**2 * np.minimum.outer(times, times)
    errors = np.array(REWARDS) - 50
    expected = [50 + means[n, :n] @ np.linalg.solve(means[:n, :n] + 64 * np.eye(n), errors[:n]) for n in times]
    assert beliefs("kalman", drift=5, uncertainty=0.7) == pytest.approx(expected)


def test_vkf_follows_the_published_equations():
    m, w, v, expected = 50, 6**2, 3**2, []
    for outcome in REWARDS:
        expected.append(m)
        k = (w + v) / (w + v + 6**2)
        new_m, new_w, covariance = m + k * (outcome - m), (1 - k) * (w + v), (1 - k) * w
        m, w, v = new_m, new_w, v + 0.3 * ((new_m - m) ** 2 + w + new_w - 2 * covariance - v)
    assert beliefs("vkf", **{"lambda": 0.3, "drift": 3, "sigma": 6}) == pytest.approx(expected)
    # Without learning the volatility, it is the Kalman filter.
    steady = beliefs("vkf", **{"lambda": 0, "drift": 3, "sigma": 8})
    assert steady == pytest.approx(beliefs("kalman", drift=3, uncertainty=(64 + 9) / (128 + 9)))


@pytest.mark.parametrize(
    ("template", "model", "noise"),
    # A walk tells `vkf`'s parameters apart only in nearly noiseless answers, as docs/reference/models.md says.
    [("volatility", "kalman", 4), ("changepoint", "kalman", 4), ("volatility", "vkf", 0.3), ("changepoint", "vkf", 2)],
)
def test_the_parameters_come_back_on_the_templates(template, model, noise):
    predtask("init", ".", "--template", template)
    trials = api.simulate(model, 24, parameters={"noise": noise})
    truth = trials.groupby("participant").first()
    fits = api.fit(trials, [model], pooling=False).fits.set_index("participant")
    assert all(fits[name].corr(truth[f"true_{name}"]) > 0.8 for name in FAMILY.model(model).parameters)


def planned(low):
    """Two pots that take turns, on a scale of 100 from `low`."""
    rng, pots = np.random.default_rng(0), np.arange(120) // 5 % 2
    sd = np.where(pots, 15.0, 5.0)
    rewards = (35 + 30 * pots + sd * rng.standard_normal(120)).round().clip(0, 100)
    columns = {"reward": low + rewards, "sd": sd, "start": low + rng.integers(101, size=120).astype(float)}
    return make_subject("", columns, [0] * 120, pots.tolist(), np.array([low + 100.0, low]))


def own_update(parameters, mean, state, reward, sd, trial):
    """It builds on the person's answer, and on the last reward of any pot."""
    before, trial.memory[0] = trial.memory[0], reward
    pull = 0.0 if math.isnan(before) else 0.1 * (before - reward)
    return trial.prediction + parameters[0] * (reward - trial.prediction) + pull, state


@pytest.fixture(scope="module")
def own():
    return api.learner("own", own_update, {"rate": (0.05, 0.5)}, memory=1)


def test_simulated_answers_are_those_of_one_trial_at_a_time(own):
    for seed, model in enumerate([*FAMILY.models.values(), own]):
        values = draw_values(parameter_ranges(model), np.random.default_rng(seed)) | HABITS
        played = FAMILY.simulate(model, values, planned(-50), np.random.default_rng(seed))
        rng = np.random.default_rng(seed)
        noise, openings = rng.standard_normal(120), -50 + np.round(100 * rng.uniform(0.4, 0.6, 2))
        _, lapses, repeats = rng.random(120), rng.random(120) < 0.1, rng.random(120) < 0.2
        data = FAMILY.matrix(replace(played, columns=played.columns | {"prediction": np.zeros(120)}))
        data[played.firsts, matrix.OPENING] = openings
        for row in np.argsort(played["shown"]):
            mean, sd = FAMILY.expected(model, values, played, data)
            answer = data[row - 1, matrix.PREDICTION] if repeats[row] else round(mean[row] + sd[row] * noise[row])
            answer = data[row, matrix.OPENING] if played.firsts[row] else np.clip(answer, -50, 50)
            data[row, matrix.PREDICTION] = played["start"][row] if lapses[row] else answer
        assert played["prediction"].tolist() == data[:, matrix.PREDICTION].tolist(), model.name


@pytest.mark.parametrize("shift", [-100, -50, 1000])
def test_a_shift_of_the_scale_shifts_the_simulated_answers(shift, own):
    for model in (FAMILY.model("flexible"), FAMILY.model("nassar"), own):
        values = draw_values(parameter_ranges(model), np.random.default_rng(1)) | HABITS | {"noise": 30}
        plain, moved = (FAMILY.simulate(model, values, planned(low), np.random.default_rng(2)) for low in (0, shift))
        assert (moved["prediction"] - shift).tolist() == plain["prediction"].tolist()
        assert {0, 100} <= set(plain["prediction"])


def shifted(trials, shift):
    points = {name: trials[name] + shift for name in ("prediction", "reward", "ev", "start")}
    return trials.assign(**points).drop(columns=["scale", "rehearsal"])


@pytest.mark.parametrize("shift", [-100, 250])
def test_a_shift_of_all_numbers_and_the_scale_changes_no_fit(shift, own):
    trials = api.simulate("flexible", 2, parameters=HABITS | {"noise": 15})
    options = {"models": ["all", own], "pooling": False, "hazard": 0.1}
    plain, moved = (api.fit(shifted(trials, by), scale=(by, by + 100), **options) for by in (0, shift))
    assert moved.fits["log_likelihood"].to_numpy() == pytest.approx(plain.fits["log_likelihood"], abs=1e-3)
    for table in ("learning", "updates"):
        found, expected = (getattr(each, table).select_dtypes("number").to_numpy() for each in (moved, plain))
        assert found == pytest.approx(expected)
    for one, other in zip(plain.selection.subjects, moved.selection.subjects, strict=True):
        difference = FAMILY.habit_matrix(other) - FAMILY.habit_matrix(one)
        difference[:, [matrix.PREDICTION, matrix.REWARD, matrix.OPENING]] -= shift
        assert np.abs(difference).max() < 1e-9
        assert FAMILY.bounds(FAMILY.model("vkf"), other) == FAMILY.bounds(FAMILY.model("vkf"), one)


def test_a_model_of_one_s_own_sees_true_points():
    model = api.learner("floor", lambda p, mean, state, reward, sd: (max(reward, p[0]), state), {"least": (-90, -10)})
    trials = shifted(api.simulate("rw", 1), -100)
    trials["prediction"] = trials.groupby(["run", "pot"])["reward"].shift().clip(lower=-60).fillna(-50)
    assert api.fit(trials, [model], scale=(-100, 0), pooling=False).fits["least"].item() == pytest.approx(-60, abs=0.1)


def test_an_answer_left_at_the_last_one_is_a_repeat_and_no_lapse():
    predtask("init", ".", "--template", "changepoint")
    trials = api.simulate("rw", 6, parameters={"repeat": 0.4})
    last = trials.groupby(["participant", "run"])["prediction"].shift()
    assert trials["start"].tolist() == last.fillna(150).tolist()
    results = api.fit(trials, ["rw"], habits=["lapse", "repeat"])
    means = results.population.set_index("parameter")["mean"]
    assert means["repeat"] == pytest.approx(0.4, abs=0.03) and means["lapse"] < 0.005
    fit = results.hierarchy.leading
    for place, subject in enumerate(results.selection.subjects):
        expected = FAMILY.expected(fit.model, fit.values(place), subject, FAMILY.habit_matrix(subject))
        assert prediction_flags(subject, *expected) == []


def test_a_model_of_one_s_own_may_keep_the_name_of_a_newer_built_in_one(workplace):
    lines = ["from predtask import api", "rule = lambda p, m, state, x, sd: (m + p[0] * (x - m), state)"]
    (workplace / "own.py").write_text("\n".join([*lines, "vkf = api.learner('vkf', rule, {'rate': (0, 1)})"]))
    api.simulate("rw", 1).to_csv("trials.csv")
    predtask("fit", "trials.csv", "--out", "fits", "--model", "all", "--model", "own.py:vkf", "--no-pooling")
    (row,) = (row for row in read("fits/fits.tsv") if row["model"] == "vkf")
    assert row["rate"] != "n/a" and "lambda" not in row
    assert "our own model, vkf" in (workplace / "fits/report.html").read_text(encoding="utf-8")
