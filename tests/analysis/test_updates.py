"""learning.tsv and updates.tsv against statsmodels, ideal observers and published data; and the designs' own models."""

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.stats import norm

from helpers import plan_study, predtask, read, refusal
from predtask import api
from predtask.analysis.statistics import holm
from variant_studies import CONFIDENCE, add_to_protocol, allow_any_order, set_scale, set_start, write_pots

FIXED = ["bayes", "rw", "ph", "adaptive_ph", "flexible", "running_mean", "bayes_variance", "nassar", "capped"]
MOVING = ["rw", "ph", "nassar", "capped", "kalman", "vkf", "anchored"]
UNSCALED = [name for name in FIXED if name not in ("adaptive_ph", "flexible")] + ["anchored"]
JUMPS = {"pot": "jumps", "sd": 8, "cue": "none", "blocks": 60, "mean": "changepoint", "hazard": 0.15}
STRAYS = JUMPS | {"pot": "strays", "sd": 5, "mean": "oddball", "drift": 2}
WALKS = {"pot": "walks", "sd": 4, "cue": "none", "blocks": 40, "mean": "walk", "drift": 5}
STAYS = {"pot": "stays", "sd": 6, "ev": 40, "cue": "none", "blocks": 21}


def quick(trials, **options):
    return api.fit(trials, ["rw"], pooling=False, **options)


def foreign(trials, *more):
    """The trials as another program would log them."""
    return trials[["participant", "run", "trial", "prediction", "reward", "sd", *more]]


def report(folder="fits"):
    """The report's words."""
    return re.sub(r"<[^>]*>", "", Path(folder, "report.html").read_text(encoding="utf-8"))


def observed(errors, sd, hazard, length):
    tau, rows = 0.5, []
    for d in errors:
        omega = hazard / length / (hazard / length + (1 - hazard) * norm.pdf(d, 0, sd / math.sqrt(1 - tau)))
        rows.append((omega, tau))
        u = omega * sd**2 + (1 - omega) * tau * sd**2 + omega * (1 - omega) * (d * (1 - tau)) ** 2
        tau = tau if math.isnan(d) else u / (u + sd**2)
    return rows


def test_both_tables_agree_with_statsmodels(study):
    write_pots(JUMPS, JUMPS | {"pot": "often", "sd": 14, "hazard": 0.3})
    set_scale([-100, 100])
    trials = api.simulate("nassar", 2, parameters={"lapse": 0.05})
    trials.loc[[0, 17, 18, 59, 130], ["prediction", "reward"]] = np.nan
    results, series = quick(trials.sample(frac=1, random_state=1)), trials.groupby(["participant", "pot"])
    trials["d"], trials["step"] = trials["reward"] - trials["prediction"], -series["prediction"].diff(-1)
    learning = results.learning.set_index(["participant", "pot"])
    for key, rows in series:
        trials.loc[rows.index, ["omega", "tau"]] = observed(rows["d"], *rows[["sd", "hazard"]].iloc[0], 200)
        fit = smf.ols("step ~ d", rows).fit()
        assert learning.loc[key].tolist() == pytest.approx([rows["sd"].iloc[0], fit.nobs, fit.params["d"]])
    assert list(results.learning) == ["participant", "pot", "sd", "n", "learning_rate"] and len(learning) == 4
    assert list(results.updates) == ["participant", "n", "error", "changepoint", "uncertainty"]
    for person, rows in trials.groupby("participant"):
        fit = smf.ols("step ~ d + I(d * omega) + I(d * tau * (1 - omega))", rows).fit()
        assert results.updates.set_index("participant").loc[person].tolist() == pytest.approx(
            [fit.nobs, *fit.params[1:]]
        )


def test_ideal_observers_of_jumps_and_of_oddballs_get_the_ideal_coefficients(study):
    """The observer keeps the mean and the variance of a mixture of two normal beliefs."""
    write_pots(JUMPS, STRAYS, WALKS)
    trials = api.simulate("rw", 1)
    for pot, rows in trials.query("pot != 'walks'").groupby("pot"):
        noise = rows["sd"].iloc[0] ** 2
        mean, variance = 50.0, noise
        for place, (row, reward) in enumerate(rows["reward"].items()):
            trials.loc[row, "prediction"] = mean
            if pot == "strays" and not place:
                mean = reward
                continue
            weights = np.array([0.15 / 100, 0.85 * norm.pdf(reward, mean, math.sqrt(variance + noise))])
            gain, other = variance / (variance + noise), (reward, noise) if pot == "jumps" else (mean, variance)
            means, variances = np.transpose([other, (mean + gain * (reward - mean), gain * noise)])
            mean = np.average(means, weights=weights)
            variance = np.average(variances + (means - mean) ** 2, weights=weights) + 2**2 * (pot == "strays")
    (found,) = quick(trials).updates.drop(columns="participant").to_dict("records")
    assert found == pytest.approx(
        {"n": 59 + 58, "error": 0, "changepoint": 1, "uncertainty": 1, "oddball": 0}, abs=1e-6
    )


def test_the_published_data_give_the_published_values(real_data):
    piray = quick(real_data / "piray-2024/experiment1.csv")
    assert piray.learning.groupby("pot")["learning_rate"].mean().round(3).tolist() == [0.701, 0.75, 0.644, 0.687]
    assert piray.updates.empty and not any("mean moves" in note or "hazard" in note for note in piray.notes)
    names = {"prediction": "current prediction", "reward": "current outcome", "sd": "outcome noise"}
    names |= {"changepoint": "isChangeTrial", "ev": "current state"}
    files, options = list(real_data.glob("mcguire-2014/*.tsv")), {"scale": 300, "hazard": 0.1, "pooling": False}
    mcguire = api.fit(files, ["rw", "kalman", "vkf"], columns=names, **options)
    assert mcguire.updates[["error", "changepoint", "uncertainty"]].median().round(2).tolist() == [0.32, 0.59, 0.29]
    assert "64 series" in mcguire.summary and mcguire.notes == []
    assert mcguire.fits.query("scope == 'all'").groupby("model")["r2"].median().min() > 0.9


def k_class(terms, instruments, steps):
    """Fuller's estimator as the textbooks write it, with k = 1 - 1/(n - L)."""
    x, z = (np.column_stack([each, np.ones(len(steps))]) for each in (terms, instruments))
    identity = np.eye(len(z))
    weights = identity - (1 - 1 / (len(z) - z.shape[1])) * (identity - z @ np.linalg.pinv(z))
    return np.linalg.solve(x.T @ weights @ x, x.T @ weights @ steps)[:-1]


def corrected_by_hand(trials):
    """One person's measures, as docs/reference/models.md defines their correction."""
    rates, rows = {}, []
    for sd, pot in trials.groupby("sd"):
        rewards, answers = pot["reward"].to_numpy(float), pot["prediction"].to_numpy(float)
        opening, errors, steps = np.median(rewards[:5]), (rewards - answers)[1:-1], np.diff(answers)[1:]
        beliefs = pd.Series([opening, *rewards]).ewm(alpha=0.5, adjust=False).mean().to_numpy()
        (rates[sd],) = k_class(errors, (rewards - beliefs[:-1])[1:-1], steps)
        belief, own = opening, []
        for reward, error, step in zip(rewards[1:], errors, steps, strict=False):
            own.append(reward - belief)
            omega, tau = observed(own, sd, 0.15, 100)[-1]
            belief += (omega + (1 - omega) * tau) * own[-1]
            rows.append([step, *np.outer([error, own[-1]], [1, omega, tau * (1 - omega)]).ravel()])
    steps, terms, instruments = np.split(np.array(rows), [1, 4], axis=1)
    found = dict(zip(["error", "changepoint", "uncertainty"], k_class(terms, instruments, steps[:, 0]), strict=True))
    return pd.Series(found | {"learning_rate": (rates[8] + rates[16]) / 2, "rate_by_sd": rates[16] - rates[8]})


@pytest.mark.parametrize("mean", ["changepoint", "oddball", "walk"])
def test_a_group_that_only_answers_more_noisily_does_not_seem_to_learn_differently(study, mean):
    """Everyone learns at a constant rate of about 0.3. The noise of the answers is 1 in group A, and 8 in B."""
    pot = {"changepoint": JUMPS, "oddball": STRAYS, "walk": WALKS}[mean] | {"blocks": 120}
    write_pots(pot, pot | {"pot": "wide", "sd": 12})
    plan_study(groups=["A", "B"])
    trials, rng = api.simulate("rw", 40), np.random.default_rng(1)
    for (group, _), own in trials.groupby(["group", "participant"]):
        rate = rng.uniform(0.25, 0.35)
        for _, rows in own.groupby("pot"):
            beliefs = pd.Series([50, *rows["reward"]]).ewm(alpha=rate, adjust=False).mean()[:-1]
            trials.loc[rows.index, "prediction"] = rng.normal(beliefs, {"A": 1, "B": 8}[group]).clip(0, 100).round()
    trials.to_csv("trials.csv")
    predtask("fit", "trials.csv", "--out", "fits", "--model", "rw", "--no-pooling")
    plain = pd.read_csv("fits/learning.tsv", sep="\t").groupby("group")["learning_rate"].mean()
    assert plain["B"] - plain["A"] > 0.1
    assert pd.read_csv("fits/effects.tsv", sep="\t")["p"].min() > 0.05
    means = pd.read_csv("fits/updating_corrected_means.tsv", sep="\t").query("group == 'B'").set_index("measure")
    assert means.loc["learning_rate", "mean"] == pytest.approx(0.3, abs=0.04)
    assert "That may come from noise in the answers" in report() and "Fuller, W. A. (1977)" in report()


def short_runs(people, runs, trials, seed):
    """Another program's table of people who all learn at a rate of 0.35. Every other one answers far more noisily."""
    rng, rows = np.random.default_rng(seed), []
    for person, run in np.ndindex(people, runs):
        ev, belief = rng.uniform(25, 75), 50
        for trial in range(trials):
            ev = rng.uniform(20, 80) if rng.random() < 0.1 else ev
            reward, answer = rng.normal([ev, belief], [5, 8 if person % 2 else 2]).clip(0, 100).round()
            rows.append((f"{seed}x{person}", "AB"[person % 2], run + 1, trial + 1, 5, ev, 0.1, answer, reward))
            belief += 0.35 * (reward - belief)
    return pd.DataFrame(
        rows, columns=["participant", "group", "run", "trial", "sd", "ev", "hazard", "prediction", "reward"]
    )


def test_short_pots_of_one_condition_are_corrected_together():
    trials = short_runs(40, 20, 10, seed=1)
    unnamed, named = quick(trials), quick(trials.assign(pot=trials["run"]))
    assert set(unnamed.learning["pot"]) == {"sd5"}, "a run that happens to have no jump is no pot of its own"
    assert named.learning["pot"].nunique() == 20
    assert named.effects["estimate"].tolist() == pytest.approx(unnamed.effects["estimate"].tolist())
    assert abs(named.effects.set_index("parameter").loc["learning_rate", "estimate"]) < 0.05


def test_a_handful_of_updates_decides_no_comparison():
    trials, brief = short_runs(12, 2, 40, seed=2), short_runs(12, 2, 6, seed=3)
    with_one = quick(pd.concat([trials, brief.query("participant == '3x1'")]))
    assert with_one.effects["estimate"].tolist() == pytest.approx(quick(trials).effects["estimate"].tolist())
    assert any("The coefficients of 3x1 in updates.tsv count in no mean" in note for note in with_one.notes)
    alone = quick(brief)
    assert alone.effects.empty and any("none is compared between people" in note for note in alone.notes)


def test_a_preregistration_says_how_a_learning_rate_is_tested_or_that_it_cannot_be(study):
    def text():
        predtask("recover", "--out", "plan", "--model", "rw", "--participants", 3, "--pool", 0)
        return Path("plan/preregistration.md").read_text(encoding="utf-8")

    plan_study(groups=["A", "B"])
    Path("conditions/analysis.toml").write_text('format = 1\n[[test]]\nmeasure = "learning_rate"\nby = "group"\n')
    assert "[This design can't show that measure." in text()
    write_pots(JUMPS, STRAYS)
    moving = text()
    assert "can't show" not in moving and "It will come from the noise-corrected learning rates." in moving
    assert "with a probability of 0.15 on each trial" in moving and "its steps will have an SD of 2 points" in moving


def test_groups_are_compared_by_each_persons_own_values(study):
    write_pots(JUMPS, JUMPS | {"pot": "wide", "sd": 16})
    plan_study(groups=["A", "B"])
    trials = api.simulate("nassar", 16, parameters={"A:hazard": (0.001, 0.002), "B:hazard": (0.3, 0.4)})
    results = quick(trials)
    effects = results.effects.set_index("parameter")
    people = trials.groupby(["group", "participant"]).apply(corrected_by_hand, include_groups=False)[effects.index]
    assert list(effects.index) == ["learning_rate", "rate_by_sd", "error", "changepoint", "uncertainty"]
    assert effects["estimate"].tolist() == pytest.approx((people.loc["B"].mean() - people.loc["A"].mean()).tolist())
    assert effects["p"].tolist() == pytest.approx(holm(effects["p_uncorrected"].to_numpy()))
    assert effects.loc["learning_rate", "p"] < 0.001 and results.notes == []


def test_a_variant_s_journals_table_and_export_give_one_fit_and_a_true_report(study):
    twin = {"sd": 10, "blocks": 12, "twin": "t"}
    twins = [
        twin | {"pot": "low", "ev": -65, "cue": 0.1, "cued_sd": 5},
        twin | {"pot": "high", "ev": -35, "cue": 0.9, "cued_sd": 15},
    ]
    write_pots(JUMPS, STRAYS, WALKS, *twins)
    set_scale([-100, 0]), set_start("last"), allow_any_order(), add_to_protocol(CONFIDENCE)
    predtask("simulate", "--participants", 2, "--out", "data", "--model", "nassar", "--set", "repeat=0.2")
    Path("all.tsv").write_text(predtask("table").stdout, encoding="utf-8")
    predtask("export", "data", "--format", "bids", "--out", "bids")
    said = predtask("fit", "--out", "fits", "--no-pooling").stderr
    for source in ("all.tsv", "bids"):
        predtask("fit", source, "--out", "again", "--no-pooling", "--no-report")
        for name in ("fits", "latents", "learning", "updates"):
            assert read(f"again/{name}.tsv") == read(f"fits/{name}.tsv"), (source, name)
    simulated = api.simulate("nassar", 2, parameters={"repeat": 0.2})
    assert simulated["start"].tolist() == api.read_trials()["start"].tolist()
    assert api.fit(simulated, pooling=False).fits["bic"].tolist() == pytest.approx(
        [float(row["bic"]) for row in read("fits/fits.tsv")]
    )
    assert "don't match" not in said and "mean moves within" not in said
    assert not re.search(r"is stated|follow the marker|\bnan\b", report())
    chart = next(Path("fits/figures").glob("participant_*")).read_text(encoding="utf-8")
    assert ">\N{MINUS SIGN}100<" in chart and "Run 5" in chart
    assert "Noise SD 5, drift SD 2, hazard 0.15, oddballs, no cue" in report() and "cued as 15" in report()


def test_moving_means_without_a_cue_lead_the_report(study):
    write_pots(JUMPS, JUMPS | {"pot": "wide", "sd": 16})
    plan_study(groups=["A", "B"])
    trials = api.simulate("nassar", 10)
    trials.to_csv("trials.csv")
    predtask("fit", "trials.csv", "--out", "fits", "--model", "nassar", "--model", "rw", "--habits", "none")
    words = report()
    assert "scal" not in re.sub("on (a|the) scale", "", words) and "first uncertainty" in words
    assert words.index("How fast do people learn?") < words.index("What differs") < words.index("Which model")
    assert "a share was the participant&#39;s own value" in words and "After McGuire" in words
    assert all(Path(f"fits/figures/{name}.svg").exists() for name in ("learning", "updates", "learning_after"))
    after = pd.read_csv("fits/learning_after.tsv", sep="\t").query("participant == 1 and sd == 8").set_index("trial")
    own = trials.query("participant == '01' and sd == 8")
    own = own.assign(error=own["reward"] - own["prediction"], step=-own["prediction"].diff(-1))
    jumps = own["changepoint"] == 1
    for trial, rows in ((1, jumps), (2, jumps.shift(fill_value=False) & ~jumps)):
        expected = smf.ols("step ~ error", own[rows]).fit().params["error"]
        assert after.loc[trial, "learning_rate"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("pots", "models", "usual"),
    [
        ([STAYS | {"cue": 0.2}, STAYS | {"pot": "wide", "sd": 12, "cue": 0.9}], FIXED, "adaptive_ph"),
        ([STAYS | {"cue": 0.2}], UNSCALED, "ph"),
        ([STAYS, STAYS | {"pot": "wide", "sd": 12}], UNSCALED, "ph"),
        ([JUMPS], MOVING, "nassar"),
        ([WALKS, STAYS], MOVING, "kalman"),
    ],
)
def test_the_default_models_follow_from_the_design(study, pots, models, usual):
    write_pots(*pots)
    predtask("simulate", "--participants", 1, "--out", "data")
    assert read("data/truth.tsv")[0]["model"] == usual
    results = api.fit("data", pooling=False)
    assert list(results.fits["model"].unique()) == models
    assert not any("kalman" in note for note in results.notes)
    assert api.fit("data", "all", pooling=False).fits["model"].nunique() == (10 if len(pots) == 1 else 12)


def test_recover_plans_for_the_design_s_own_models(study):
    write_pots(WALKS)
    assert "as in `--model adaptive_ph`" in refusal("recover", "--out", "plan", "--set", "nu=1")
    said = predtask("recover", "--out", "plan", "--participants", 3, "--pool", 0).stderr
    assert [row["model"] for row in read("plan/populations.tsv")] == MOVING
    assert "are left out, since the rewards' mean moves" in said
    assert {row["model"] for row in read("plan/retest.tsv")} == {"kalman", "learning"}
    assert "verdict" not in report("plan")


def test_another_program_s_table_goes_by_what_it_states_and_what_its_rewards_show(study):
    def notes(trials, **options):
        return " ".join(api.fit(trials, pooling=False, **options).notes)

    assert "`kalman` and `vkf` are left out, since nothing shows" in notes(foreign(api.simulate("rw", 1), "pot"))
    write_pots(JUMPS | {"blocks": 120})
    trials = api.simulate("rw", 1)
    unstated = notes(foreign(trials))
    assert all(words in unstated for words in ("mean moves. `--model all`", "mean moves within", "with --hazard"))
    assert "mean moves within" not in notes(foreign(trials, "changepoint"))
    for table in (foreign(trials), foreign(trials, "ev")):
        results = quick(table, hazard=0.15)
        assert results.updates.equals(quick(trials).updates) and results.notes == []
        assert results.learning["pot"].tolist() == ["sd8"]
    assert "don't match" in notes(foreign(trials, "changepoint", "ev").assign(sd=2))


def test_a_run_that_lacks_a_column_takes_nothing_from_the_others(study):
    write_pots(JUMPS, JUMPS | {"pot": "more"})
    trials = foreign(api.simulate("rw", 1), "pot", "ev", "hazard", "changepoint")
    trials.query("run == 1").to_csv("first.csv", index=False)
    foreign(trials.query("run == 2")).to_csv("second.csv", index=False)
    results = quick(["first.csv", "second.csv"])
    (subject,) = results.selection.subjects
    assert results.updates["n"].item() == 59 and np.isnan(subject["ev"]).tolist() == [False] * 60 + [True] * 60
    assert subject["cued_sd"].tolist() == [8] * 120 and results.learning["pot"].tolist()[1] == "sd8"


def test_the_options_are_checked(study):
    write_pots(JUMPS)
    trials = api.simulate("rw", 1)
    trials.to_csv("own.csv", index=False)
    log = foreign(trials).assign(prediction=trials["prediction"] - 80, reward=trials["reward"] - 80)
    log.assign(mean=3.5, changepoint="maybe", jump="maybe").to_csv("log.csv", index=False)
    fit = "fit", "--out", "fits", "--model", "rw", "--no-pooling", "--no-report"
    predtask(*fit, "log.csv", "--scale=-80,20", "--hazard", "0,15")
    assert float(read("fits/updates.tsv")[0]["error"]) == pytest.approx(quick(trials).updates["error"].item())
    predtask(*fit, "own.csv", "--scale", "100,5")
    for options, words in {
        ("log.csv",): "outside 0 to 100. Correct it, or give the scale",
        ("log.csv", "--scale=20,-80"): "the lower first",
        ("log.csv", "--scale=1,2,3"): "both ends",
        ("log.csv", "--scale=low"): "--scale",
        ("log.csv", "--scale=-80,20", "--hazard", 1): "between 0 and 1",
        ("log.csv", "--scale=-80,20", "--column", "changepoint=jump"): "row 2: `jump` is 'maybe', but must be 1 or 0",
        ("own.csv", "--hazard", 0.3): "row 2: `hazard` is '0.15', but --hazard is 0.3",
    }.items():
        assert words in refusal(*fit, *options)
    with pytest.raises(api.Refusal, match="a number or two"):
        quick(trials, scale=(1, 2, 3))


def test_angles_are_noticed_on_a_scale_around_0():
    rng = np.random.default_rng(0)
    rewards = (rng.normal(178, 15, 200) + 180) % 360 - 180
    with pytest.raises(api.Refusal, match="look like angles"):
        quick(pd.DataFrame({"prediction": np.roll(rewards, 1), "reward": rewards, "sd": 15}), scale=(-180, 180))
