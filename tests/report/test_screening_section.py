"""The report's screening, its check of the findings, and the participants' flags."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import idlers
from browser import chromium
from helpers import predtask, read
from idlers import table_of
from predtask import api
from predtask.analysis.report import participants, screening
from predtask.analysis.report.blocks import Figure, Table
from predtask.analysis.report.robustness import Robustness
from predtask.core.study import create_study
from reports import check_figures, check_layout, soup, words

SLOW, FAST = idlers.learner((0.15, 0.25)), idlers.learner((0.5, 0.6))


def flags_of(results):
    return {card.label: [x.split(" (")[0] for x in card.flags] for card in participants.section(results).cards}


@pytest.mark.slow
def test_the_figures_without_them_are_those_of_a_fit_to_the_others(study):
    trials = table_of([SLOW] * 6 + [FAST] * 6 + [idlers.RANDOM, idlers.NEAR_50], 1, study)
    trials["group"] = np.where(trials["participant"] <= "06", "control", "patient")
    trials.to_csv("trials.csv", index=False)
    predtask("fit", "trials.csv", "--model", "rw", "--out", "fits")
    assert "Consider leaving out 2 participants (13, 14)" in words("fits", "header")
    assert [x.text[12:15] for x in soup("fits").select("#s1 ~ h3")][:2] == ["13:", "14:"]
    assert {"screening_013_13", "screening_014_14", "participant"} <= check_figures("fits")
    assert not soup("fits").select("details table")

    others, stated = api.fit(trials[trials["participant"] < "13"], ["rw"]), pd.read_csv("fits/robustness.tsv", sep="\t")
    assert stated["estimate_without"].tolist() == pytest.approx([*others.verdict["mean"], *others.effects["estimate"]])
    assert stated["estimate"][2:].tolist() == pytest.approx([float(x["estimate"]) for x in read("fits/effects.tsv")])
    rate = stated[stated["finding"].str.contains("Learning rate")].iloc[0]
    assert rate["low_without"] < 0.35 < rate["high_without"] and rate["conclusion"].endswith("above 0")

    drawn = pd.read_csv("fits/portraits.tsv", sep="\t")
    latents = pd.read_csv("fits/latents.tsv", sep="\t")
    assert drawn["prediction"].tolist() == trials["prediction"].tolist()
    assert drawn["belief"].tolist() == pytest.approx(latents[others.selection.family.latents[0]].tolist(), nan_ok=True)
    with chromium() as browser:
        check_layout(browser, "fits")


def test_a_finding_that_rests_on_them_is_said_to_change(study):
    trials = table_of([idlers.USUAL] * 12 + [idlers.RANDOM] * 18, 2, study)
    trials["group"] = np.where(trials["participant"] <= "06", "control", "patient")
    results = api.fit(trials, ["rw"])
    assert any("Response noise" in x.words for x in Robustness(results, list(results.screened.reasons)).changed)
    assert re.search(r"Without them, \d of \d conclusions change", screening.summary(results)[0])
    assert sum(isinstance(block, Figure) for block in screening.section(results).blocks) == screening.MOST_PICTURED


@pytest.mark.parametrize("player", [idlers.USUAL, idlers.RANDOM])
def test_nothing_is_refitted_if_nobody_or_everybody_is_suggested(study, player):
    results = api.fit(table_of([player] * 2, 3, study), ["rw"], pooling=False)
    results.without = None
    assert ("nobody" in screening.summary(results)[0]) == (player is idlers.USUAL)
    assert not any(isinstance(block, Table) for block in screening.section(results).blocks)


def test_those_whom_the_plan_leaves_out_are_pictured_and_not_suggested_again(study):
    Path("conditions/analysis.toml").write_text("[leave_out]\nchance = true\n")
    predtask("simulate", "--participants", 3, "--out", "sim")
    trials = api.read_trials("sim")
    trials.loc[trials["participant"] == "02", "prediction"] = 50
    results = api.fit(trials, ["rw"], pooling=False)
    assert list(results.left_out_by_plan) == ["02"] and flags_of(results)["02"] == ["left out by the plan"]
    assert screening.summary(results) == ["Screening suggests leaving out nobody else."]
    assert [x.name for x in screening.section(results).blocks if isinstance(x, Figure)] == ["screening_002_02"]
    assert not any("Consider" in note for note in results.notes)


def test_a_planned_verdict_is_tried_again_with_its_own_p(study):
    Path("conditions/analysis.toml").write_text('[[test]]\nmeasure = "scaling"\n')
    predtask("simulate", "--participants", 7, "--out", "sim")
    trials = api.read_trials("sim")
    results, others = (api.fit(x, ["rw"], pooling=False) for x in (trials, trials[trials["participant"] != "07"]))
    one, other = Robustness(results, ["07"]).pairs[0]
    assert one.words.endswith("(planned)")
    assert (one.p, other.p) == pytest.approx((results.planned["p"][0], others.planned["p"][0]))


@pytest.mark.slow
def test_the_bandit_s_choices_beat_chance_without_them(study):
    table_of([idlers.CHOOSERS["softmax"]] * 5 + [idlers.ONE_ARM], 4, study, "bandit").to_csv("trials.csv", index=False)
    predtask("fit", "trials.csv", "--task", "bandit", "--model", "kalman", "--out", "fits")
    assert "06: choices kept to one arm in runs 1 and 2" in words("fits")
    assert "screening_006_06" in check_figures("fits")
    [row], best = read("fits/robustness.tsv"), [x for x in read("fits/choices_people.tsv") if x["measure"] == "best"]
    assert float(row["estimate_without"]) == pytest.approx(np.mean([float(x["value"]) for x in best[:5]]) - 0.25)
    assert row["conclusion"] == "Holds: above 0"


def test_where_the_mean_moves_the_findings_are_the_means_of_learning(workplace):
    create_study(workplace, "volatility")
    trials = table_of([FAST] * 6 + [idlers.NEAR_50], 6, workplace).assign(drift=2, cue="none")
    results = api.fit(trials.assign(group=np.where(trials["participant"] < "04", "a", "b")), ["rw"], pooling=False)
    everyone, others = Robustness(results, ["07"]).pairs[0]
    rates = results.learning.groupby("participant")["learning_rate"].mean()
    assert (everyone.estimate, others.estimate) == pytest.approx((rates.mean(), rates[:6].mean()))


@pytest.mark.parametrize("pooling", [True, False])
def test_flags_are_rare_with_a_few_lapses_and_say_what_is_unusual(study, pooling):
    def pulled(trials, rng):
        return 0.8 * SLOW(trials, rng) + 0.2 * trials["start"]

    def absent(trials, rng):
        return np.where(trials["trial"] % 7, SLOW(trials, rng), np.nan)

    unusual = [pulled, idlers.learner(lapse=0.25), absent, idlers.learner((0.5, 0.6), repeat=0.85)]
    flags = flags_of(api.fit(table_of(unusual + [idlers.USUAL] * 30, 5, study), ["rw"], pooling=pooling))
    expected = ["answers follow the marker's start", "lapses", "many misses", "answers rarely change"]
    assert all(flag in flags[f"{n:02}"] for n, flag in enumerate(expected, start=1)), flags
    assert sum(map(bool, list(flags.values())[4:])) <= 1
