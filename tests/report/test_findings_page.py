"""The report of a fit as its reader meets it: the first screen, and figures that agree with the tests."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from browser import chromium
from helpers import plan_study, predtask
from predtask import api
from predtask.analysis.report import claims, effects
from predtask.analysis.report.tables import number, with_interval
from predtask.tasks.prediction.report import verdict
from reports import check_figures, check_layout, soup, words

FIRST_SCREEN, THREE_LINES = 657, 75  # pixels
CONTROL, PATIENT = "healthy volunteers matched for age", "patients with a first episode of psychosis"
CODE_NAMES = r"\b(nu|alpha|gamma|rw|ph|adaptive_ph|noise_growth)\b"


def table(name):
    return pd.read_csv(f"fits/{name}.tsv", sep="\t", dtype={"participant": str})


def height():
    """Check the figures and the layout, and return the first screen's height."""
    check_figures("fits")
    with chromium() as browser:
        return check_layout(browser, "fits")


def test_a_default_study(study):
    predtask("simulate", "--participants", 8, "--out", "sim", "--set", "nu=1")
    predtask("fit", "sim", "--out", "fits", "--model", "rw", "--model", "adaptive_ph")
    first, (row,) = words("fits", "header"), table("verdict").itertuples()
    assert height() < FIRST_SCREEN - THREE_LINES and not re.search(CODE_NAMES, first)
    assert "Analysed: 8 participants, with 1,008 trials" in first
    stated = re.search(r"scaling of errors is (\S+) \(95% interval (\S+) to (\S+),", first).groups()
    assert list(map(float, stated)) == pytest.approx([row.mean, row.low, row.high], abs=0.005)
    people = table("scaling")
    assert len(people) == 8 and people["scaling"].tolist() == table("performance")["scaling"].tolist()
    dots = table("performance_by_person")
    r = dots["scaling"].corr(dots["error"], method="spearman")
    assert f"Spearman's r = {r:z.2f}" in words("fits")


@pytest.mark.slow
def test_long_labels_two_sessions_and_a_covariate(study):
    """The patients learn faster, and age has nothing to do with it."""
    plan_study(["pre", "post"], ["A", "B"])
    trials = api.simulate("rw", 30, parameters={"A:alpha": (0.2, 0.35), "B:alpha": (0.5, 0.65), "lapse": 0.03})
    trials.replace({"group": {"A": CONTROL, "B": PATIENT}}).to_csv("trials.csv", index=False)
    ages = pd.DataFrame({"participant": trials["participant"].unique(), "age": np.arange(30) * 7 % 41 + 20})
    ages.to_csv("ages.csv", index=False)
    compared = [word for name in ("group", "session", "age") for word in ("--compare", name)]
    models = "--model", "rw", "--model", "running_mean", "--habits", "lapse"
    predtask("fit", "trials.csv", "--out", "fits", *models, "--with", "ages.csv", *compared)
    first, tests, means, dots = words("fits", "header"), table("effects"), table("means"), table("adjusted")
    assert height() < FIRST_SCREEN - THREE_LINES and not re.search(CODE_NAMES, first)
    assert f'15 in the group "{PATIENT}"' in first and "Exploratory" in first and "Planned" not in first
    sentence = (
        rf'People learn faster in the group "{PATIENT}" than in the group "{CONTROL}": their learning rate '
        r"\(update / error\) is (\S+) higher \(95% interval (\S+) to (\S+), p < 0.001\), adjusted for session and age\."
    )
    stated = list(map(float, re.search(sentence, first).groups()))
    row = tests.query("column == 'group' and parameter == 'alpha'").iloc[0]
    assert stated == pytest.approx(row[["estimate", "low", "high"]].tolist(), abs=0.005)
    assert stated[0] == pytest.approx(0.3, abs=0.06)
    for test in tests.itertuples():
        own = means.query("column == @test.column and model == @test.model and parameter == @test.parameter")
        weights = {"group:session": [1, -1, -1, 1], "age": [-1, *[0] * 5, 1] / np.ptp(ages["age"])}
        assert own["mean"] @ weights.get(test.column, [-1, 1]) == pytest.approx(test.estimate, abs=1e-7)
        assert with_interval(test.estimate, test.low, test.high) in words("fits")
    assert all(
        with_interval(*row) in words("fits") for row in means.dropna(subset="level")[["mean", "low", "high"]].to_numpy()
    )
    people = dots.groupby(["column", "model", "parameter"]).size().groupby("column").unique().map(list)
    assert people.to_dict() == {"group": [30], "age": [30], "session": [60], "group:session": [60]}
    for row in table("reliability").itertuples():
        pairs = table("retest").query("model == @row.model and parameter == @row.parameter")
        assert len(pairs) == 30 and pairs["first"].corr(pairs["second"]) == pytest.approx(row.r)
    assert not soup("fits").select_one("figure:has(a[href$='_group.svg'])").select(".line")


PLAN = """
[[test]]
measure = "scaling"

[[test]]
measure = "noise"
model = "rw"
by = "group"
"""


def test_planned_tests_come_first_even_if_they_find_nothing(study):
    """Both groups are equally noisy, which is the planned comparison. B learns faster, which isn't."""
    plan_study(groups=["A", "B"])
    Path("conditions/analysis.toml").write_text(PLAN, encoding="utf-8")
    trials = api.simulate("rw", 12, parameters={"A:alpha": (0.2, 0.3), "B:alpha": (0.6, 0.7), "noise": (3, 5)})
    trials.to_csv("trials.csv", index=False)
    predtask("fit", "trials.csv", "--out", "fits", "--model", "rw", "--habits", "none")
    shown = [(x.select_one(".tag").text, x.strong.text, x.text) for x in soup("fits").select("header .finding")]
    assert [each[:2] for each in shown] == [
        ("Planned", "What did the planned comparison find? No clear effect."),
        ("Planned", "Do people scale their prediction errors? No evidence, throughout."),
        ("Exploratory", "What else differs with group? Learning rate."),
    ]
    assert "response noise (points)" in shown[0][2] and "corrected for 3 planned tests" in shown[0][2]
    means, (test,) = table("means").query("planned == 1")["mean"], table("effects").query("planned == 1")["estimate"]
    assert means @ [-1, 1] == pytest.approx(test)
    assert {"effects_001_group", "effects_planned_001_group"} <= check_figures("fits")


def test_a_planned_yes_must_survive_the_correction(study):
    """The verdicts are real, and their corrected p values are then put on either side of 0.05."""
    plan_study(groups=["A", "B"])
    Path("conditions/analysis.toml").write_text('[[test]]\nmeasure = "scaling"', encoding="utf-8")
    results = api.fit(api.simulate("adaptive_ph", 16, parameters={"nu": 1, "noise": 2}), ["rw"], pooling=False)
    assert verdict.findings(results)[0].headline.endswith("Yes, throughout.")
    results.planned = results.planned.assign(p=[0.04, 0.06])
    assert verdict.findings(results)[0].headline.endswith(
        "Yes in the A group; no evidence after correction in the B group."
    )


def test_the_twins_template(workplace):
    predtask("init", ".", "--template", "twins")
    api.simulate("adaptive_ph", 10, parameters={"nu": 1}).to_csv("trials.csv", index=False)
    predtask("fit", "trials.csv", "--out", "fits", "--model", "rw", "--no-pooling")
    assert height() < FIRST_SCREEN - THREE_LINES and "times as far under the narrow cue" in words("fits", "header")
    people = table("scaling")
    assert people["scaling"] @ people["weight"] == pytest.approx(table("verdict")["mean"][0])


@pytest.mark.slow
def test_many_people_in_many_groups(study):
    trials = api.simulate("rw", 200)
    groups = [f"{PATIENT}, site {n}" for n in range(5)]
    trials.assign(group=[groups[int(each) % 5] for each in trials["participant"]]).to_csv("trials.csv", index=False)
    predtask("fit", "trials.csv", "--out", "fits", "--model", "rw", "--habits", "none")
    assert height() < FIRST_SCREEN and len(table("adjusted").query("parameter == 'alpha'")) == 200
    assert Path("fits/figures/effects_001_group.svg").stat().st_size < 100_000


@pytest.fixture(scope="module")
def trials():
    return api.simulate("rw", 21)


@pytest.mark.parametrize("seed", range(3))
def test_means_dots_and_slopes_are_those_of_a_plain_regression(trials, seed):
    """The groups are uneven and differ in age, one age is missing, and statsmodels gives the truth."""
    rng = np.random.default_rng(seed)
    group = rng.permutation(["a"] * 13 + ["b"] * 8)
    people = pd.DataFrame({"participant": trials["participant"].unique(), "group": group})
    people["age"] = pd.Series(rng.normal(30 + 15 * (group == "b"), 6).round()).mask(people.index == seed)
    results = api.fit(trials, ["running_mean"], pooling=False, join=people, compare=["group", "age"])
    by_group, by_age = effects.comparisons(results)
    known = people.assign(share=by_group.measures[0].shares).dropna()
    truth = smf.ols("share ~ group + age", known).fit()
    expected = truth.predict(pd.DataFrame({"group": ["a", "b"], "age": known["age"].mean()})).tolist()
    assert by_group.means["mean"].tolist() == pytest.approx(expected)
    assert by_group.dots.groupby("level")["share"].mean().tolist() == pytest.approx(expected)
    assert by_group.dots["participant"].tolist() == known["participant"].tolist()
    for rows, name in ((by_age.means, "mean"), (by_age.dots, "share")):
        assert np.polyfit(rows["value"], rows[name], 1)[0] == pytest.approx(truth.params["age"])


@pytest.mark.parametrize(("p", "opening"), [(0.01, "People adapt"), (0.5, "No clear effect: the scaling of errors")])
def test_a_sentence_turns_with_the_sign_and_claims_nothing_without_evidence(trials, p, opening):
    people = pd.DataFrame({"participant": trials["participant"].unique(), "arm": ["drug", "placebo", "drug"] * 7})
    (claim,) = claims.claims(api.fit(trials, ["running_mean"], pooling=False, join=people, compare=["arm"]))
    for value, way, more in ((0.5, "higher", "adapt more"), (-0.5, "lower", "adapt less")):
        effect = claim.effect._replace(estimate=claim.effect.estimate._replace(value=value))
        sentence = claim._replace(effect=effect, p=p).sentence
        assert sentence.startswith(opening) and (more in sentence) == (p < 0.05)
        assert "where arm is drug than where it is placebo" in sentence and "with no adjustment" in sentence
        assert re.search(rf"is 0\.50 {way}", sentence)


def test_a_small_slope_is_not_rounded_to_nothing():
    assert with_interval(0.00042, 0.0001, 0.00074) == "0.00042 (0.00010 to 0.00074)" and number(0.00042) == "0.00042"
