"""Who is suggested for leaving out. benchmarks/screening.py measures the rates on many more people."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import idlers
from helpers import predtask, read, record_run
from idlers import played, selection_of, table_of
from predtask import api
from predtask.analysis.screening import Limits, Screening
from predtask.analysis.trials.selection import select
from predtask.core.registry import MAIN
from predtask.core.study import PAPER, Study, create_study
from predtask.records.journal.headers import Comprehension, GivenAnswer
from predtask.records.register.people import find_everyone
from predtask.tasks.prediction.screening import _mean_distance
from stepping import ANSWERS, INATTENTIVE, MOOD, set_steps, visit


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studies")
    for template in (PAPER, "twins", "volatility"):
        create_study(folder / template, template)
    return folder


def screened(kinds, study, task="prediction", each=4):
    rng = np.random.default_rng(0)
    people = [played(kind, rng, study, task, 1 + n) for kind in kinds for n in range(each)]
    return Screening(selection_of(people, task))


@pytest.mark.parametrize("template", [PAPER, "twins", "volatility"])
def test_those_who_ignore_the_rewards_are_told_from_those_with_habits(studies, template):
    assert screened(idlers.ORDINARY.values(), studies / template).table["suggested"].mean() <= 0.05
    idle = idlers.IDLE | idlers.IDLE_HELD_BACK
    assert screened(idle.values(), studies / template).table["suggested"].mean() >= 0.95


def test_so_are_those_in_the_bandit(studies):
    assert screened(idlers.CHOOSERS.values(), studies / PAPER, "bandit").table["suggested"].mean() <= 0.05
    idle = idlers.IDLE_CHOOSERS | idlers.IDLE_CHOOSERS_HELD_BACK
    assert screened(idle.values(), studies / PAPER, "bandit").table["suggested"].mean() >= 0.95


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("stays at the marker's start", "predictions stayed where the marker started in runs 1, 2 and 3"),
        ("backwards in the first run", "predictions went against the rewards in run 1"),
        ("one number throughout", "predictions stayed near one value, whatever the rewards, in runs 1, 2 and 3"),
        ("at random after one run", "predictions followed the rewards no better than chance in runs 2 and 3"),
    ],
)
def test_the_reason_says_what_they_did_and_when(studies, kind, words):
    assert screened([(idlers.IDLE | idlers.IDLE_HELD_BACK)[kind]], studies / PAPER, each=1).words("0") == words


@given(*[st.lists(st.integers(-50, 50), min_size=1, max_size=12).map(np.array)] * 2)
def test_the_distance_by_chance_is_that_of_all_pairs(these, those):
    assert _mean_distance(these, those) == pytest.approx(np.abs(these[:, np.newaxis] - those).mean())


@pytest.mark.parametrize("seed", range(5))
def test_neither_the_sds_nor_the_scale_s_unit_matter(studies, seed):
    rng = np.random.default_rng(seed)
    own = played(idlers.learner(noise=5 * seed + 1, lapse=0.05), rng, studies / PAPER)
    other = own | {name: 3 * own[name] for name in ("prediction", "reward")} | {"sd": rng.permutation(own["sd"])}
    first, second = (Screening(selection_of([x], top=top)).table for x, top in ((own, 100), (other, 300)))
    assert second["agreement"][0] == pytest.approx(first["agreement"][0])


@pytest.mark.parametrize(("runs", "length"), [(1, 60), (12, 8)])
def test_pots_that_all_have_one_mean_make_no_suspect_of_a_learner(runs, length):
    rng, run = np.random.default_rng(1), np.repeat(np.arange(runs), length)
    trials = {"run": run, "pot": run, "reward": rng.normal(50, 5, len(run)), "start": rng.uniform(0, 100, len(run))}
    players = [idlers.USUAL] * 20 + [idlers.RANDOM]
    people = [trials | {"sd": np.full(len(run), 5), "prediction": each(trials, rng)} for each in players]
    assert list(Screening(selection_of(people)).reasons) == ["20"]


def test_the_limits_are_the_most_that_passes(studies):
    rng = np.random.default_rng(2)
    people = [played(idlers.USUAL, rng, studies / PAPER) for _ in range(4)]
    people[0]["prediction"][::3] = np.nan
    people[1] = {name: column[:84] for name, column in people[1].items()}
    assert {name: x.rule for name, [x] in Screening(selection_of(people)).reasons.items()} == {
        "0": "misses",
        "1": "missing_runs",
    }
    assert not Screening(selection_of(people), Limits(most_misses=1 / 3, most_missing_runs=1)).reasons


def test_the_table_needs_no_report_and_no_pooling_and_knows_a_stranger_s_missing_run(study):
    trials = table_of([idlers.USUAL] * 3 + [idlers.RANDOM], 3, study).assign(group="a")
    trials[(trials["participant"] != "02") | (trials["run"] != 2)].to_csv("trials.csv", index=False)
    predtask("fit", "trials.csv", "--model", "rw", "--no-report", "--no-pooling", "--out", "fits")
    rows = read("fits/screening.tsv")
    assert list(rows[0])[:4] == ["participant", "suggested", "reasons", "group"]
    assert [row["suggested"] for row in rows] == ["0", "1", "0", "1"]
    assert rows[1]["reasons"] == "lacks all or most of 1 of 3 runs"


def test_journals_say_how_many_runs_were_due_even_if_nobody_has_them_all(study):
    record_run("data", stop_after={"type": "trial", "trial": 24})
    results = api.fit("data", ["rw"], pooling=False)
    assert results.screening["missing_runs"].tolist() == [2] and results.screened.unjudged == ["01"]


def test_few_real_people_are_suggested_unless_their_answers_are_shuffled(real_data):
    rng, trials = np.random.default_rng(4), pd.read_csv(real_data / "piray-2024" / "experiment1.csv")
    names = ("run", "sd", "prediction", "reward")
    people = [{name: own[name].to_numpy() for name in names} for _, own in trials.groupby("participant")]
    assert Screening(selection_of(people)).table["suggested"].mean() <= 0.05
    shuffled = [own | {"prediction": rng.permutation(own["prediction"])} for own in people]
    assert Screening(selection_of(shuffled)).table["suggested"].mean() >= 0.95


def test_failed_checks_add_up_and_only_the_last_try_counts(scanner, monkeypatch):
    set_steps(["prediction-1", MOOD], study=scanner.study)
    for label, choices in (("01", ANSWERS), ("02", INATTENTIVE), ("03", INATTENTIVE)):
        visit(scanner, label, choices)
    monkeypatch.chdir(scanner.study)
    wrong = GivenAnswer(id="a", question="?", choice=1, answer="no", right=False)
    tries = {"01": [[wrong, wrong], [replace(wrong, right=True)]], "02": [[wrong]], "03": []}
    for person in find_everyone([Path("data")]):
        for answers in tries[person.id]:
            person.add_note(Path("data"), Comprehension(answers=answers))
    predtask("export", "--format", "bids", "--out", "bids")
    recorded, exported = (Screening(select([Path(source)], MAIN, Study(Path()))) for source in ("data", "bids"))
    assert recorded.table["failed_checks"].tolist() == [0, 2, 1] and exported.table["failed_checks"].tolist() == [
        0,
        1,
        1,
    ]
    assert recorded.table["rules"].str.contains("failed_checks", na=False).tolist() == [False, True, False]
    assert recorded.words("02").endswith("failed 1 comprehension question and 1 attention item")
