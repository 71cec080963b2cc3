"""Reliabilities against truths that predtask didn't make: the same people once more, or their true parameters."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import predtask
from predtask import api
from predtask.analysis.behaviour import Behaviour
from predtask.analysis.findings import findings_type
from predtask.analysis.measures import Measures, halves_of, personal_measures
from predtask.analysis.models.base import make_subject
from predtask.analysis.trials.selection import select
from predtask.core.registry import TASKS
from predtask.core.study import DEFAULTS, Study
from reports import words


def frame(people, trials, **columns):
    """A run's rows, from arrays of shape (people, trials)."""
    names = {"participant": np.arange(people)[:, None], "trial": np.arange(1, trials + 1)}
    return pd.DataFrame({k: np.broadcast_to(x, (people, trials)).ravel() for k, x in (names | columns).items()})


def predictors(rng, rates, noises, *, sds=(5, 10, 15) * 2, trials=21, hazard=0.0, scalings=0.0):
    """Delta-rule learners with one pot in each run."""
    runs, people = [], len(rates)
    for run, sd in enumerate(sds):
        mean, belief, rows = rng.uniform(35, 65, people), np.full(people, 50.0), []
        for _ in range(trials):
            mean = np.where(rng.random(people) < hazard, rng.uniform(20, 80, people), mean)
            reward = rng.normal(mean, sd).clip(0, 100).round()
            rows.append((mean, reward, rng.normal(belief, noises).clip(0, 100).round()))
            belief = belief + rates * (np.log(sd) / np.log(10)) ** -scalings * (reward - belief)
        ev, reward, prediction = np.array(rows).transpose(1, 2, 0)
        jumps = {"hazard": hazard, "cue": "none"} if hazard else {}
        runs.append(
            frame(people, trials, run=run, pot="a", sd=sd, ev=ev, reward=reward, prediction=prediction, **jumps)
        )
    return pd.concat(runs)


def choosers(rng, loyalty, runs):
    """People who stay with a chance of their own, and win whatever a random walk pays."""
    people, parts = len(loyalty), []
    for run in range(runs):
        moves = (rng.random((people, 60)) > loyalty[:, None]) * rng.integers(1, 4, (people, 60))
        reward = (rng.normal(50, 10, (people, 1)) + rng.normal(0, 3, (people, 60)).cumsum(axis=1)).round()
        parts.append(frame(people, 60, run=run, choice=1 + moves.cumsum(axis=1) % 4, reward=reward))
    return pd.concat(parts)


def measured(trials, task="prediction"):
    selection = select(trials, TASKS[task], Study(DEFAULTS))
    return {each.score.name: each for each in Measures(findings_type(selection.task)(selection)).model_free()}


def assert_as_when_repeated(one, again, names):
    for name in names:
        truth = np.corrcoef(one[name].score.values, again[name].score.values)[0, 1]
        stated = (one[name].reliability + again[name].reliability) / 2
        print(name, round(stated, 2), round(truth, 2))
        assert stated == pytest.approx(max(truth, 0), abs=0.12), name


@pytest.mark.parametrize("sds", [pytest.param((5, 10, 5, 10), marks=pytest.mark.slow), (5, 10)], ids=str)
def test_split_halves_tell_how_well_a_second_study_of_the_same_people_agrees(sds):
    rng = np.random.default_rng(1)
    rates, noises = rng.uniform(0.45, 0.65, 200), rng.uniform(2, 6, 200)
    one, again = (measured(predictors(rng, rates, noises, sds=sds, trials=40, hazard=0.1)) for _ in range(2))
    assert_as_when_repeated(
        one, again, ["error", "learning_rate", "rate_by_sd", "updates_error", "updates_changepoint"]
    )
    assert one["learning_rate"].reliability > 0.5 > one["rate_by_sd"].reliability


def test_a_run_of_luck_is_no_trait():
    rng = np.random.default_rng(2)
    loyalty = rng.uniform(0.5, 0.7, 200)
    one, again = (measured(choosers(rng, loyalty, 2), "bandit") for _ in range(2))
    assert_as_when_repeated(one, again, ["staying"])
    assert one["staying"].reliability > 0.5 and one["reward"].reliability < 0.12  # whose truth is 0


@pytest.mark.slow
@pytest.mark.parametrize(("spread", "noise"), [(0, 3), (0.6, 3), (1.2, 1.5)])
def test_the_reliability_of_scaling_is_an_upper_bound_and_is_close_where_noise_rules(spread, noise):
    rng = np.random.default_rng(3)
    rates, scalings = rng.uniform(0.2, 0.4, 200), rng.normal(0.5, spread, 200)
    noises = noise * rng.lognormal(0, 0.3, 200)
    one, again = (measured(predictors(rng, rates, noises, scalings=scalings)) for _ in range(2))
    assert_as_when_repeated(one, again, ["error", "scaling"] if noise == 3 else ["error"])
    truth = np.corrcoef(one["scaling"].score.values, again["scaling"].score.values)[0, 1]
    assert one["scaling"].method == "upper bound" and one["scaling"].reliability > truth - 0.12


def test_the_intervals_of_small_studies_hold_the_truth():
    rng, error = np.random.default_rng(6), 0.6 * 0.4 / 118  # the binomial variance of a share of 118 choices
    found = [measured(choosers(rng, rng.normal(0.6, 0.05, 12), 2), "bandit")["staying"] for _ in range(40)]
    truth = 0.05**2 / (0.05**2 + error)
    print(sum(each.low <= truth <= each.high for each in found))
    assert sum(each.low <= truth <= each.high for each in found) >= 35
    assert np.median([each.high - each.low for each in found]) < 0.9


@pytest.mark.slow
def test_so_do_those_of_parameters():
    def study(seed, people):
        rng = np.random.default_rng(seed)
        rates = rng.normal(0.35, 0.07, people)
        trials = predictors(rng, rates, 5, sds=(10, 10), trials=25)
        trials.loc[trials["trial"] == 1, "prediction"] = 50
        found = personal_measures(api.fit(trials, ["rw"], habits=[]))[1]
        return next(each for each in found if each.score.name == "rw_alpha"), rates

    large, rates = study(0, 400)
    truth, found = np.corrcoef(large.score.values, rates)[0, 1] ** 2, [study(seed, 20)[0] for seed in range(1, 21)]
    print(truth, sum(each.low <= truth <= each.high for each in found))
    assert sum(each.low <= truth <= each.high for each in found) >= 17


def test_a_difference_between_groups_is_neither_reliability_nor_retest():
    rng = np.random.default_rng(4)
    loyalty = np.repeat([0.2, 0.8], 60)
    trials = pd.concat([choosers(rng, loyalty, 2).assign(session=name) for name in ("pre", "post")])
    mixed = measured(trials, "bandit")["staying"]
    apart = measured(trials.assign(group=np.where(trials["participant"] < 60, "A", "B")), "bandit")["staying"]
    assert min(mixed.reliability, mixed.retest) > 0.9 and max(apart.reliability, abs(apart.retest)) < 0.25


@pytest.mark.slow
@pytest.mark.parametrize(("spread", "gap"), [(0.1, 0), (0.04, 0), (0.04, 0.2)])
def test_a_parameter_s_reliability_is_its_squared_correlation_with_the_truth(spread, gap):
    rng, is_b = np.random.default_rng(5), np.arange(300) % 2
    own, noises = rng.normal(0, spread, 300), rng.lognormal(1.6, 0.12, 300)
    trials = predictors(rng, (0.35 + own + gap * is_b).clip(0.02), noises, sds=(10, 10), trials=25)
    trials.loc[trials["trial"] == 1, "prediction"] = 50  # the model starts from the first answer
    results = api.fit(trials.assign(group=trials["participant"] % 2), ["rw"], habits=[])
    found = {each.score.name: each for each in personal_measures(results)[1]}
    for name, truth in (("rw_alpha", own), ("rw_noise", noises)):
        values = pd.Series(found[name].score.values)
        shared = np.corrcoef(values - values.groupby(is_b).transform("mean"), truth)[0, 1] ** 2
        print(name, round(found[name].reliability, 2), round(shared, 2))
        assert found[name].reliability == pytest.approx(shared, abs=0.12), name


@given(st.lists(st.integers(2, 9), min_size=1, max_size=7))
def test_the_halves_have_every_trial_once(lengths):
    series = np.repeat(np.arange(len(lengths)), lengths)
    subject = make_subject("01", {"trial": np.arange(len(series))}, series, series, np.empty(0))
    one, other = (each["trial"].tolist() for each in halves_of(subject, Behaviour.__new__(Behaviour)))
    assert one and other and sorted(one + other) == list(range(len(series)))


def test_the_file_has_the_other_tables_values_and_warns_of_a_stand_in():
    api.simulate("adaptive_ph", 10, parameters={"nu": (0, 1)}).to_csv("t.csv", index=False)
    predtask("fit", "t.csv", "--out", "fits", "--model", "adaptive_ph", "--habits", "none")
    tables = {path.stem: pd.read_csv(path, sep="\t") for path in Path("fits").glob("*.tsv")}
    measures, advice = tables["measures"], tables["measures_reliability"].set_index("column")["advice"]
    assert list(measures) == ["participant", "trials", *advice.index] and "learning_rate" not in measures
    assert np.allclose(measures["adaptive_ph_nu"], tables["pooled"].query("parameter == 'nu'")["estimate"])
    assert np.allclose(measures[["error", "scaling"]], tables["performance"][["error", "scaling"]])
    assert [name for name, text in advice.items() if "no measure of" in text] == ["adaptive_ph_nu"]
    assert "knows nothing of groups" in words("fits")


@pytest.mark.slow
def test_a_second_session_belies_a_model_that_takes_lapses_for_noise():
    rng = np.random.default_rng(7)
    days = [predictors(rng, np.full(30, 0.3), 3, sds=(10, 10)).assign(session=name) for name in ("pre", "post")]
    trials = pd.concat(days)
    trials.loc[rng.random(len(trials)) < 0.03, "prediction"] = 0
    trials.to_csv("t.csv", index=False)
    predtask("fit", "t.csv", "--out", "fits", "--model", "rw", "--habits", "none")
    noise = pd.read_csv("fits/measures_reliability.tsv", sep="\t").set_index("column").loc["rw_noise"]
    retests = pd.read_csv("fits/reliability.tsv", sep="\t").set_index("parameter")["r"]
    assert noise["reliability"] > 0.7 and noise["advice"].startswith("Unsure") and noise["retest"] == retests["noise"]


def test_few_people_get_no_reliability():
    api.simulate("rw", 3).to_csv("t.csv", index=False)
    predtask("fit", "t.csv", "--out", "fits", "--model", "rw", "--no-pooling")
    table = pd.read_csv("fits/measures_reliability.tsv", sep="\t")
    assert set(table["advice"]) == {"Unknown."} and table["reliability"].isna().all()
    assert "No model's parameters are given" in words("fits")


def test_one_person_at_chance_makes_no_measure_seem_reliable():
    rng = np.random.default_rng(2)
    trials = predictors(rng, np.full(30, 0.4), np.full(30, 4), sds=(10, 10, 10, 10), trials=40, hazard=0.1)
    guesses = trials["participant"] == trials["participant"].iloc[0]
    trials.loc[guesses, "prediction"] = rng.integers(0, 101, guesses.sum())
    found = {each.score.name: each for each in personal_measures(api.fit(trials, ["rw"], habits=[]))[1]}
    assert found["rw_noise"].score.values[0] > 20 and found["rw_noise"].reliability < 0.5  # the others are all alike
