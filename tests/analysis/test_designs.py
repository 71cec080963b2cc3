"""What the comparisons adjust for, whom they leave out, what they refuse to compare, and what the report claims."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import group_studies
from helpers import plan_study, predtask, read
from people import KNOWN, Manner, delta_rule, play
from predtask import api
from predtask.analysis.comparisons.cells import count_people, large_cells
from predtask.analysis.fitting import TABLES
from predtask.analysis.report import claims, effects
from predtask.analysis.report.blocks import Figure
from predtask.analysis.report.methods import comparing
from predtask.tasks.prediction.models.sd_parameters import sd_parameters
from predtask.tasks.prediction.terms import TERMS

FAMILY = group_studies.FAMILY


def quick(trials, table=None, compare=()):
    join = None if table is None else pd.DataFrame(table)
    return api.fit(trials, ["running_mean"], pooling=False, join=join, compare=compare)


def ids(people):
    return [f"{number:02}" for number in range(1, people + 1)]


def said(results):
    return " ".join(results.notes)


def first_screen(results):
    return " ".join(f"{block.headline} {block.text}" for block in claims.exploratory(results, 20))


@pytest.fixture
def older_patients():
    """Age alone sets the noise, and the patients are 25 years older."""
    ages = np.random.default_rng(0).normal(np.repeat([30, 55], 12), 8).round()
    trials = pd.concat(
        api.simulate("rw", slot, parameters={"noise": age / 9}).query(f"participant == '{slot:02}'")
        for slot, age in enumerate(ages, start=1)
    )
    return trials, pd.DataFrame({"participant": ids(24), "group": np.repeat(["ctl", "pat"], 12), "age": ages})


def test_one_blank_age_drops_that_person_and_not_the_adjustment(older_patients):
    trials, table = older_patients
    trials.to_csv("trials.csv", index=False)
    table.assign(age=table["age"].mask(table.index == 3)).to_csv("with.csv", index=False)
    options = "--model", "rw", "--habits", "none", "--with", "with.csv", "--compare", "group", "--compare", "age"
    notes = predtask("fit", "trials.csv", "--out", "fits", *options).stderr
    group, age = (row for row in read("fits/effects.tsv") if row["parameter"] == "noise")
    assert (group["n"], group["adjusted_for"], age["n"], age["adjusted_for"]) == ("23", "age", "23", "group")
    assert abs(float(group["estimate"])) < 0.5 and float(group["p_uncorrected"]) > 0.05  # unadjusted, it is 25 / 9
    assert float(age["estimate"]) == pytest.approx(1 / 9, rel=0.15)
    assert "`group` and `age` are compared without 04, whose `age` is missing" in notes
    page = BeautifulSoup(Path("fits/report.html").read_text(encoding="utf-8"), "html.parser").get_text()
    assert "What differs with group and age? Response noise, with age." in page
    assert "People answer more noisily with higher age: their response noise (points) is 0.1" in page
    assert "adjusted for group." in page and "By group, adjusted for age." in page


def test_a_blank_gives_what_leaving_the_person_out_gives_and_the_figure_agrees(older_patients):
    trials, table = older_patients
    blank = quick(trials, table.assign(age=table["age"].mask(table.index == 3)), ["group", "age"])
    without = quick(trials.query("participant != '04'"), table.drop(index=3), ["group", "age"])
    pd.testing.assert_frame_equal(blank.effects, without.effects)
    means = effects.comparisons(blank)[0].means["mean"]
    assert means[1] - means[0] == pytest.approx(blank.effects["estimate"][0])


def test_columns_that_are_one_thing_are_not_told_apart():
    table = {"participant": ids(12), "site": ["north", "south"] * 6, "drug": ["placebo", "drug"] * 6}
    results = quick(api.simulate("rw", 12), table, ["drug", "site"])
    assert results.effects.empty
    assert "`drug` can't be compared: it can't be told apart from `site`" in said(results)
    assert "What differs with drug and site? These data can't say." in first_screen(results)
    assert list(comparing(results)) == [
        "The data did not allow a test of drug, site and the interaction of drug and site."
    ]


def test_neither_are_their_interactions():
    table = {"participant": ids(20), "site": ["north", "south"] * 10, "drug": ["placebo", "drug"] * 10}
    results = quick(api.simulate("rw", 20), table | {"sex": ["f"] * 10 + ["m"] * 10}, ["drug", "site", "sex"])
    assert results.effects[["column", "adjusted_for"]].to_numpy().tolist() == [["sex", "drug, site"]]


def test_a_covariate_that_only_patients_have_is_not_dropped_to_compare_them():
    table = {"participant": ids(16), "group": ["ctl"] * 6 + ["pat"] * 10, "dose": [None] * 6 + list(range(10))}
    results = quick(api.simulate("rw", 16), table, ["group", "dose"])
    assert results.effects[["column", "n"]].to_numpy().tolist() == [["dose", 10]]
    assert "`ctl` has 0. Only those with `dose` count." in said(results)
    assert "What differs with group? These data can't say." in first_screen(results)


@pytest.fixture
def crossover(study):
    plan_study(["day1", "day2"], ["X", "Y"])
    key = {"group": list("XXYY"), "session": ["day1", "day2"] * 2, "drug": ["drug", "placebo", "placebo", "drug"]}
    return api.simulate("rw", 14), key


def test_a_crossover_is_adjusted_for_the_session_and_names_who_came_once(crossover):
    trials, key = crossover
    results = quick(trials.query("participant != '03' or session == 'day1'"), key, ["drug"])
    assert results.effects[["contrast", "n", "adjusted_for"]].to_numpy().tolist() == [["drug - placebo", 13, "session"]]
    assert results.notes == [
        "`drug` is compared without 03, since it is taken within people, and they have only one side."
    ]
    every = quick(trials, key, ["drug", "group", "session"])
    assert list(every.effects["column"]) == ["drug", "group", "session"]
    assert "The p values are corrected for multiple tests (3 in all)" in first_screen(every)
    assert "The interaction `group:session` can't be compared: it can't be told apart from `drug`" in said(every)


@pytest.mark.parametrize(
    ("kept", "reason"),
    [("participant == '02'", "above all on participant 02"), ("participant == ''", "told apart from `session`")],
)
def test_a_crossover_with_one_order_or_nearly_so_is_not_compared(crossover, kept, reason):
    trials, key = crossover
    results = quick(trials.query(f"group == 'X' or session == 'day1' or {kept}"), key, ["drug"])
    assert results.effects.empty and reason in said(results)


def test_sessions_do_not_make_up_for_people(study):
    plan_study(["a", "b", "c"])
    trials = api.simulate("rw", 10).query("participant > '02' or session == 'a'")
    # IDs differ in letter case between the days.
    trials["participant"] = np.where(trials["session"] == "b", "p", "P") + trials["participant"]
    table = {"participant": [f"P{each}" for each in ids(10)], "arm": ["many"] * 7 + ["few"] * 3}
    results = quick(trials, table, ["arm"])
    assert results.effects.empty and "`few` has 3." in said(results)
    subjects = results.selection.subjects
    cells = large_cells(subjects, range(len(subjects)), ["arm", "session"])
    assert [count_people(subjects[place] for place in cell) for cell in cells] == [10, 8, 8]


def test_a_small_group_is_named_and_leaves_the_others_their_own_cells():
    table = {"participant": ids(14), "group": ["A"] * 6 + ["B"] * 6 + ["C"] * 2}
    results = quick(api.simulate("rw", 14), table)
    assert list(results.effects["contrast"]) == ["B - A"] and len(set(results.differences.measures[0].cells)) == 2
    assert "`group` (C - A; C - B) can't be compared" in said(results) and "fitted together" in said(results)


def test_a_joined_column_that_is_not_compared_is_named(crossover):
    trials, key = crossover
    trials.to_csv("trials.csv", index=False)
    pd.DataFrame(key).to_csv("key.csv", index=False)
    command = "fit", "trials.csv", "--out", "f", "--with", "key.csv", "--model", "rw", "--no-pooling", "--no-report"
    assert "key.csv also has `drug`, which is neither compared nor adjusted for" in predtask(*command).stderr
    assert "also has" not in predtask(*command, "--compare", "drug").stderr


@pytest.mark.parametrize("pooling", [False, True])
def test_the_notes_do_not_depend_on_what_was_read_first(pooling):
    trials = api.simulate("rw", 12).query("participant != '01' or sd == 5")
    table = pd.DataFrame({"participant": ids(12), "group": ["A", "B"] * 6})

    def notes_after(*tables):
        results = api.fit(trials, ["rw"], habits=[], pooling=pooling, join=table)
        assert all(isinstance(getattr(results, name), pd.DataFrame) for name in tables)
        return results.notes

    unread = notes_after()
    assert "`scaling` is compared without 01" in " ".join(unread) and "The verdict leaves out 01" in " ".join(unread)
    for name in ("verdict", *TABLES):
        assert notes_after(name) == unread, name


@pytest.mark.parametrize(("model", "parameter"), [("adaptive_ph", "nu"), ("flexible", "scaling")])
def test_a_parameter_for_the_use_of_the_sd_keeps_its_row_but_is_no_finding(model, parameter):
    # Neither group reads the SD, but one caps its updates.
    capped, plain = delta_rule(lambda _: lambda d, n: 8 * math.tanh(d / 12)), delta_rule(lambda _: lambda d, n: 0.4 * d)
    kinds = (capped, Manner()), (plain, Manner())
    subjects = group_studies.two_groups(kinds, (14, 14), np.random.default_rng(0))
    results = group_studies.fitted(subjects, model, habits=[])
    ps = results.effects.set_index(["model", "parameter"])["p"]
    assert ps[model, parameter] < 0.05 < ps["verdict", "scaling"]
    (finding,), name = claims.exploratory(results, 20), TERMS.measure(model, parameter).name
    assert name not in " ".join([finding.headline, finding.text, *finding.points])
    assert finding.points[-1].startswith("No clear effect: the scaling of errors")
    assert ps["verdict", "scaling"] == min(2 * results.effects.query("model == 'verdict'")["p_uncorrected"].item(), 1)
    *blocks, shares = effects.section(results).blocks
    own = shares.frame.query("model == 'verdict'").groupby("group")["share"].mean()
    assert own["B"] - own["A"] == pytest.approx(results.effects.query("model == 'verdict'")["estimate"].item())
    (figure,) = (each for each in blocks if isinstance(each, Figure))
    assert figure.svg.count(" *") == (ps.drop((model, parameter)) < 0.05).sum()
    assert any(f"Draw no conclusion about scaling from the {name}" in each for each in blocks if isinstance(each, str))


def test_the_parameters_for_the_use_of_the_sd_are_found_in_any_model():
    def update(parameters, mean, state, reward, sd):
        return mean + parameters[0] * (reward - mean) * (5 / sd) ** parameters[1], state

    own = api.learner("own", update, {"rate": (0, 1), "power": (-1, 2)})
    subject = play(KNOWN["rw"][0], Manner(), 1, np.random.default_rng(0))
    found = {
        model.name: names
        for model in (*FAMILY.models.values(), own)
        if (names := sd_parameters(FAMILY, model, subject))
    }
    assert found == {"adaptive_ph": {"nu"}, "flexible": {"scaling"}, "own": {"power"}}
