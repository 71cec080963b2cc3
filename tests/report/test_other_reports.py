"""The reports on the bandit, on moving means, of `recover` and of `correlate`: their first screens and figures."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp

from browser import chromium
from helpers import plan_study, predtask
from predtask import api
from predtask.analysis.models.base import make_subject
from predtask.analysis.report.trust import grade
from predtask.tasks.bandit.report.choices import without_a_model
from reports import check_figures, check_layout, soup, words

CODE_NAMES = r"\b(kalman|rw|ph|nassar|nu|alpha|gamma|beta|zeta|[a-z]+_[a-z]+)\b"


def table(name):
    return pd.read_csv(f"out/{name}.tsv", sep="\t")


def checked(*figures):
    """Hold the report to its tables and to the page, and return the words of its first screen."""
    assert set(figures) <= check_figures("out")
    with chromium() as browser:
        assert check_layout(browser, "out") < 657
    first = words("out", "header")
    assert not re.search(CODE_NAMES, re.sub(r"\S+\.(tsv|toml)", "", first)) and not re.search(r"\bnan\b", words("out"))
    return first


def choices_by_hand(own):
    """One person's share of choices of the arm that last paid most, and of switches."""
    credits, switches = [], []
    for _, run in own.groupby("run"):
        paid, last = {}, np.nan
        for choice, reward in zip(run["choice"], run["reward"], strict=True):
            if not np.isnan(choice):
                best = [arm for arm in paid if paid[arm] == max(paid.values())]
                credits += [(choice in best) / len(best)] if len(paid) == 4 else []
                switches += [choice != last] * (not np.isnan(last))
                paid[choice] = reward
            last = choice
    return np.mean(credits), np.mean(switches)


def bandit_subject(trials):
    return make_subject("", trials[["choice", "reward"]], trials["run"], trials["run"], np.zeros(4))


def test_the_measures_of_choice_agree_with_a_count_by_hand_with_misses_and_ties():
    rng = np.random.default_rng(0)
    for _ in range(20):
        trials = pd.DataFrame({"choice": rng.integers(1, 5, 90), "reward": rng.integers(1, 6, 90)}, dtype=float)
        trials = trials.mask(pd.Series(rng.random(90) < 0.1), axis=0).assign(run=np.arange(90) // 45)
        found = without_a_model(bandit_subject(trials))
        assert (found["best"], found["switched"]) == pytest.approx(choices_by_hand(trials))


@pytest.mark.parametrize("stays", [0, 0.9])
def test_chance_is_a_quarter_for_people_who_ignore_the_rewards_however_they_stick(stays):
    rng, shares = np.random.default_rng(1), []
    for _ in range(600):
        walks = rng.normal(0, 15, 4) + rng.normal(0, 3, (150, 4)).cumsum(axis=0)
        arms = rng.choice(4, 150, p=[0.4, 0.3, 0.2, 0.1])[(rng.random(150) >= stays).cumsum() % 150]
        trials = pd.DataFrame({"choice": arms + 1.0, "reward": walks[np.arange(150), arms], "run": 1})
        shares.append(without_a_model(bandit_subject(trials))["best"])
    assert np.nanmean(shares) == pytest.approx(0.25, abs=0.03)


@pytest.mark.slow
def test_the_bandit_s_report_answers_for_the_bandit_alone(study):
    plan_study(["pre", "post"], ["patients", "controls"])
    trials = api.simulate("kalman", 10, task="bandit")
    trials.to_csv("trials.csv")
    predtask("fit", "trials.csv", "--task", "bandit", "--out", "out", "--model", "kalman", "--model", "heuristic")
    first = checked("choices", "parameters_kalman")
    by_session = {key: choices_by_hand(own)[0] for key, own in trials.groupby(["participant", "session"])}
    shares = pd.Series(by_session).groupby(level=0).mean()
    assert "better than chance? Yes." in first and f"on {shares.mean():.0%} of choices" in first
    assert f"t(9) = {ttest_1samp(shares, 0.25).statistic:.1f}" in first
    explored = table("latents").query("model == 'kalman'")["explored"].mean()
    assert f"How much do they explore? On {explored:.0%} of choices." in first
    assert len(table("choices_people").query("measure == 'best'")) == 10
    assert not re.search("verdict|scaling", words("out"), re.IGNORECASE)


def test_people_who_choose_at_random_are_not_said_to_beat_chance():
    rng = np.random.default_rng(2)
    trials = pd.DataFrame({"choice": rng.integers(1, 5, 600), "reward": rng.integers(1, 100, 600)})
    trials.assign(participant=np.arange(600) // 100).to_csv("trials.csv", index=False)
    predtask("fit", "trials.csv", "--task", "bandit", "--out", "out", "--model", "heuristic", "--no-pooling")
    first = words("out", "header")
    assert "better than chance? Not clearly." in first and "They switch arms on 7" in first


@pytest.mark.slow
@pytest.mark.parametrize(("template", "model"), [("changepoint", "nassar"), ("volatility", "kalman")])
def test_the_report_on_moving_means_says_how_fast_people_learn_and_on_what_that_depends(template, model):
    predtask("init", ".", "--template", template)
    plan_study(groups=["patients", "controls"])
    api.simulate(model, 10, parameters={"noise": 1}).to_csv("trials.csv")
    predtask("fit", "trials.csv", "--out", "out", "--model", "rw", "--no-pooling")
    first = checked("learning", *(("updates", "learning_after") if template == "changepoint" else ()))
    rates = table("learning").pivot_table("learning_rate", "participant", "sd")
    corrected = table("updating_corrected_people").query("measure == 'learning_rate'")["value"].mean()
    assert f"At a rate of {rates.mean().mean():.2f}, or {corrected:.2f} corrected for noisy answers." in first
    change = ttest_1samp(rates.iloc[:, -1] - rates.iloc[:, 0], 0)
    low, high = sorted(np.abs(change.confidence_interval()))
    stated = f"{'lower' if change.statistic < 0 else 'higher'} by {(low + high) / 2:.2f} ({low:.2f} to {high:.2f}) at"
    assert f"{stated if change.pvalue < 0.05 else 'not clearly different at'} noise SD {rates.columns[-1]:g}" in first
    assert set(table("learning_means")["group"].dropna()) == {"patients", "controls"}


def test_a_parameter_s_grade_follows_both_of_its_correlations():
    cases = [(0.9, 0.8), (0.5, 0.8), (0.8, 0.5), (0.8, np.nan), (0.69, 0.6), (np.nan, np.nan), (0.6996, 0.9)]
    assert [grade(*each, has_own=True, varies=True) for each in cases] == [
        "well", "only when pooled", "only in own fits", "only in own fits", "poorly", "poorly", "well",
    ]  # fmt: skip
    assert grade(np.nan, 0.8, has_own=False, varies=True) == "well"
    assert grade(np.nan, np.nan, has_own=True, varies=False) == "not varied"


@pytest.mark.slow
def test_recover_s_first_screen_and_its_words_agree_with_its_tables(study):
    plan_study(groups=["A", "B"])
    options = "--model", "rw", "--model", "ph", "--participants", 12, "--pool", 40, "--set", "noise=9"
    said = predtask("recover", "--out", "out", *options, "--set", "B:alpha=0.6:0.9").stderr
    first = checked("power", "confusion", "recovery_rw", "recovery_ph")
    needed = table("needed").nsmallest(1, "participants").iloc[0]
    assert f"need? About {needed['per_group']:.0f} participants per group" in first and "on `alpha` needs" in said
    enough = table("power").query("power >= 0.8")
    assert (f"{enough['participants'].min()} participants per group" if len(enough) else "More than 100") in first
    assert "A pool of 40 is small for that size" in first
    found = table("recovery").query("parameter != 'noise'")
    poor = (found[["r", "pooled_r"]].fillna(0) < 0.7).sum(axis=1)
    assert f"Of 3 in 2 models, {(poor == 0).sum()} recovered well" in first and f"{(poor == 2).sum()} poorly" in first
    assert poor.any() and [x.text for x in soup("out").select("td")].count("well") == (poor == 0).sum()
    named = table("named")
    assert f"told apart? {(named['named'] == named['true_model']).sum()} of 2." in first


def test_correlate_s_first_screen_gives_the_planted_units_with_their_signs():
    latents = api.fit(api.simulate("kalman", 3, task="bandit"), ["kalman"], task="bandit", pooling=False).latents
    latents.to_csv("latents.tsv", sep="\t", index=False)
    noise, error = np.random.default_rng(0).normal(size=(4, len(latents))), latents["prediction_error"]
    slopes = {"striatum": 1, "midbrain": 1, "lateral habenula, left and right together": -1, "V1": 0}
    units = {name: noise[n] + slope * error / error.std() for n, (name, slope) in enumerate(slopes.items())}
    activity = latents[["participant", "run", "trial"]].assign(**units)
    activity.to_csv("activity.csv", index=False)
    predtask("correlate", "latents.tsv", "activity.csv", "--out", "out")
    first = checked("correlations", "units")
    assert "9 of 12 units (75%) follow the prediction error." in first and "rises with it in 6 and falls in 3" in first
    assert "adjusted for the reward and the mean believed pay-off" in first
    by_name = table("units").query("variable == 'prediction_error'")
    assert by_name["rising"].tolist() == [3, 3, 0, 0] and by_name["falling"].tolist() == [0, 0, 3, 0]

    activity[activity["participant"] == "01"].to_csv("activity.csv", index=False)
    predtask("correlate", "latents.tsv", "activity.csv", "--out", "out", "--variable", "reward", "--variable", "mean_1")
    assert "No unit could be tested for the reward." in words("out", "header") and not Path("out/units.tsv").exists()


@pytest.mark.slow
def test_a_plan_s_tests_are_powered_at_their_own_level(study):
    plan_study(groups=["A", "B"])
    recover = "recover", "--out", "out", "--model", "rw", "--participants", 3, "--pool", 30
    predtask(*recover)
    power, unplanned = table("power"), table("detectable").set_index(["parameter", "per_group"])
    plan = '[[test]]\nmeasure = "scaling"\n[[test]]\nmodel = "rw"\nmeasure = "alpha"\nby = "group"\n'
    Path("conditions/analysis.toml").write_text(plan, encoding="utf-8")
    predtask(*recover)
    planned = table("detectable").set_index(["parameter", "per_group"])
    # A verdict in each of two groups, and one comparison, are three tests.
    assert [power["level"][0], table("power")["level"][0]] == pytest.approx([0.05, 0.05 / 3], rel=1e-3)
    assert planned.loc["alpha", "level"].tolist() == pytest.approx([0.05 / 3] * 5, rel=1e-3)
    assert table("power")["power"][2] < power["power"][2] and "the plan's correction" in words("out", "header")
    assert (planned.loc["alpha", "difference"] < unplanned.loc["alpha", "difference"]).all()


@pytest.mark.parametrize(("task", "model"), [("bandit", "bayes_greedy"), ("prediction", "rw")])
def test_one_person_gets_their_values_and_no_test(task, model):
    predtask("init", ".", "--template", "changepoint")
    api.simulate(model, 1, task=task).to_csv("trials.csv")
    predtask("fit", "trials.csv", "--task", task, "--out", "out", "--model", model, "--no-pooling")
    first = words("out", "header")
    assert ("Too few to test." if task == "bandit" else "At a rate of 0.") in first and "interval" not in first
    assert check_figures("out") and not re.search(r"\bnan\b", words("out"))
