"""Measures that mean the same for everybody, tables that leave things out or unsaid, and how findings are worded."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers import plan_study, predtask, read, refusal
from predtask import api
from predtask.analysis.report.tables import number
from variant_studies import write_pots

CROSSED = [(4, 2), (4, 7), (8, 2), (8, 7)]  # each run's SD and drift
QUICK = "--out", "fits", "--model", "rw", "--no-pooling"


def walkers(runs_of, rate=lambda sd, drift: 0.1 + drift / 10, people=12):
    """People in two groups that are alike. Each has a learning rate of `rate`, plus their number in thousandths."""
    rng, rows = np.random.default_rng(1), []
    for person in range(people):
        for run, (sd, drift) in enumerate(runs_of(person), start=1):
            belief = 500.0
            for trial, mean in enumerate(500 + rng.normal(0, drift, 50).cumsum(), start=1):
                reward = mean + rng.normal(0, sd)
                rows.append((f"p{person:02}", "AB"[person % 2], run, trial, sd, drift, belief, reward))
                belief += (rate(sd, drift) + person / 1000) * (reward - belief)
    return pd.DataFrame(rows, columns=["participant", "group", "run", "trial", "sd", "drift", "prediction", "reward"])


def quick(trials, **options):
    return api.fit(trials, ["rw"], pooling=False, **options)


def personal(results):
    return results.groups.findings.personal["learning"]


def report():
    return html.unescape(re.sub(r"<[^>]*>", "", Path("fits/report.html").read_text(encoding="utf-8")))


def test_a_lost_run_makes_no_difference_between_groups():
    results = quick(walkers(lambda n: CROSSED[: 4 - n % 2]), scale=1000)
    assert (
        results.effects.empty
        and "conditions for p01, p03, p05, p07, p09, p11 (p01 has none at `sd` 8, " in " ".join(results.notes)
    )
    results = quick(walkers(lambda n: CROSSED[: 4 - (n == 1)]), scale=1000)
    assert set(results.effects["n"]) == {11}
    assert personal(results).mean().tolist() == pytest.approx([0.55 + 65 / 11_000, 0, 0.5])


def test_journals_that_lack_a_run_are_left_out_of_the_coefficients_too(study):
    jumps = {"pot": "narrow", "sd": 5, "cue": "none", "blocks": 30, "mean": "changepoint", "hazard": 0.15}
    write_pots(jumps, jumps | {"pot": "wide", "sd": 12})
    predtask("simulate", "--participants", 3, "--out", "data")
    journals = [path for path in Path("data").rglob("*.jsonl") if not re.search("sub-02.*prediction_run-2", path.name)]
    results = quick(journals)
    assert results.groups.findings.personal.isna().to_numpy().tolist() == [[lost] * 5 for lost in (False, True, False)]
    assert len(results.updates) == 3 and any("conditions for 02 (" in note for note in results.notes)


def test_other_combinations_on_purpose_lose_nobody_and_make_no_difference():
    combinations = [[(4, 2), (4, 7), (8, 2)], [(4, 7), (8, 2), (8, 7)], [(4, 2), (4, 2), (8, 2)]]
    results = quick(walkers(lambda n: combinations[n % 3]), scale=1000, cue="none")
    expected = [[0.55 + n / 1000, 0, 0.5] for n in range(12)]
    assert personal(results).to_numpy() == pytest.approx(np.array(expected)) and results.notes == []


def test_an_extra_run_loses_nobody_and_a_change_is_taken_at_matched_levels():
    results = quick(walkers(lambda n: CROSSED[:3] + [(12, 4)] * (n == 0)), scale=1000)
    assert personal(results)[["rate_by_sd", "rate_by_drift"]].to_numpy() == pytest.approx(np.tile([0, 0.5], (12, 1)))


def test_conditions_that_lie_between_people_are_compared_with_a_note():
    results = quick(walkers(lambda n: [CROSSED[n % 2]]), scale=1000)
    assert results.effects["estimate"].item() == pytest.approx(0.501) and "no condition in common" in results.notes[0]


def test_unnamed_pots_are_told_apart_by_their_drift_even_within_a_run():
    trials = walkers(lambda n: CROSSED, people=1)
    for table in (trials, trials.drop(columns=["run", "trial"])):
        learning = quick(table, scale=1000).learning
        assert learning["pot"].tolist() == ["sd4-drift2", "sd4-drift7", "sd8-drift2", "sd8-drift7"]
        assert learning["learning_rate"].tolist() == pytest.approx([0.3, 0.8, 0.3, 0.8])


def test_a_walk_that_is_not_stated_is_no_mismatch():
    trials = walkers(lambda n: CROSSED).drop(columns="drift")
    still = trials["participant"] == "p00"  # whose rewards spread as widely, but happen to show no trend
    trials.loc[still, "reward"] = np.random.default_rng(0).normal(500, 1.8 * trials.loc[still, "sd"])
    notes = " ".join(quick(trials, scale=1000).notes)
    assert "don't match" not in notes and "or a walking mean" in notes and "a column `drift`" in notes


@pytest.mark.parametrize("counted", ["by run", "by pot", "in tens"])
def test_no_update_is_taken_across_a_row_that_was_left_out(study, counted):
    jumps = {"pot": "one", "sd": 5, "cue": 0.2, "blocks": "10 10 10", "mean": "changepoint", "hazard": 0.15}
    write_pots([jumps, jumps | {"pot": "other", "sd": 12, "cue": 0.9}])
    trials = api.simulate("nassar", 1)
    numbers = {"by pot": trials.groupby("pot").cumcount(), "in tens": 10 * trials["trial"]}
    trials["trial"] = numbers.get(counted, trials["trial"])
    assert quick(trials).learning["n"].tolist() == [29, 29]
    trials.loc[[3, 14, 15, 47], ["prediction", "reward"]] = np.nan
    blank, dropped = quick(trials), quick(trials.dropna(subset="prediction"))
    pd.testing.assert_frame_equal(blank.learning, dropped.learning)
    pd.testing.assert_frame_equal(blank.updates, dropped.updates)


def test_numbers_that_count_screens_show_no_gap():
    trials = walkers(lambda n: CROSSED[:1], people=1)
    trials["trial"] = np.resize([3, 3, 4], 50).cumsum()
    assert quick(trials, scale=1000).learning["n"].item() == 49


def test_a_cue_is_assumed_aloud_unless_the_user_says_there_was_none(study):
    trials = api.simulate("rw", 6)
    trials.to_csv("own.csv", index=False)
    trials[["participant", "run", "trial", "pot", "sd", "prediction", "reward"]].to_csv("log.csv", index=False)
    assert "--cue none" in predtask("fit", "log.csv", *QUICK).stderr
    assert "sd to have been shown" in report() and "We took each distribution's SD" in report()
    assert "--cue" not in predtask("fit", "own.csv", *QUICK, "--no-report").stderr
    assert "No pot had a cue" in predtask("fit", "log.csv", *QUICK, "--no-report", "--cue", "None").stderr
    assert "No pot had a cue" in api.verdict("log.csv", cue="none")["reason"].item()
    pd.read_csv("log.csv").assign(cue="bars").to_csv("cued.csv", index=False)
    predtask("simulate", "--participants", 1, "--out", "data")
    for source, words in {"own.csv": "recorded cues", "data": "state their cues", "cued.csv": "row 2"}.items():
        assert words in refusal("fit", source, *QUICK, "--cue", "none")


def test_uncued_people_who_build_on_their_own_answer_are_found(study):
    """The people are made here: each moves from their own last answer by half of its error."""
    trials, rng = walkers(lambda n: CROSSED, people=3), np.random.default_rng(2)
    for _, rows in trials.groupby(["participant", "run"]):
        answer = 500.0
        for row, reward in rows["reward"].items():
            trials.loc[row, "prediction"] = answer
            answer += 0.5 * (reward - answer) + rng.normal(0, 3)
    fits = api.fit(trials, pooling=False, scale=1000, cue="none").fits.query("scope == 'all'")
    best = fits.loc[fits.groupby("participant")["bic"].idxmin()]
    assert set(best["model"]) == {"anchored"} and best["anchor"].min() > 0.75


def test_a_reversed_effect_and_a_lost_twin_are_said_plainly(workplace):
    predtask("init", ".", "--template", "twins")
    plan_study(groups=["A", "B"])
    trials = api.simulate("flexible", 18, parameters={"scaling": -1.5, "noise": 2, "alpha": 0.4, "gamma": 0})
    trials.query("participant != '01' or cued_sd != 15").to_csv("trials.csv", index=False)
    said = predtask("fit", "trials.csv", *QUICK).stderr
    assert "in A and B, from the twin pots: The reverse. The 95% interval lies wholly below 0" in said
    assert "leaves out 01: it needs both twins of a pair" in said
    assert all(
        words in report() for words in ("The reverse, throughout", "One-sided p", "each group separately (8 to 9")
    )
    assert "Within people" not in report()
    trials.query("participant <= '10'").to_csv("few.csv", index=False)
    predtask("fit", "few.csv", *QUICK)
    assert read("fits/verdict.tsv")[0]["scales"] == "n/a" and "difference between twins" in report()


def test_a_wide_interval_is_not_called_no_reliability(workplace):
    predtask("init", ".", "--template", "twins")
    said = predtask("recover", "--out", "plan", "--participants", 3, "--pool", 0, "--model", "adaptive_ph").stderr
    row = read("plan/retest.tsv")[-1]
    assert float(row["low"]) < 0 < 0.3 < float(row["high"])
    assert "Too few people were simulated" in said and "no reliability" not in said


def test_zero_has_no_sign():
    assert [number(x) for x in (-0.0, -0.0001, -0.001)] == ["0", "-0.0001", "-0.001"]
