"""conditions/analysis.toml: what `fit`, `check` and `recover` make of it, and what journals keep."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers import edit, parse, predtask, read, refusal
from predtask import api
from predtask.core.study import create_study
from reports import check_figures, words
from serving import Client, Server, shorten

FILE = Path("conditions/analysis.toml")
PLAN = """
format = 1
adjust_for = ["age"]

[[test]]
measure = "scaling"
hypothesis = "People <b>scale</b>."

[[test]]
measure = "scaling"
by = "group"

[[test]]
model = "rw"
measure = "alpha"
by = "group"
"""
OWN_MODEL = """
from predtask import api
def update(parameters, mean, state, reward, sd):
    return mean + parameters[0] * (reward - mean), state
mine = api.learner("mine", update, {"rate": (0, 1)})
"""
QUICK = "--model", "running_mean", "--no-pooling", "--no-report"
FIGURES = ["n", "estimate", "low", "high", "p_uncorrected"]
SAMPLE = Path(__file__).parents[1] / "samples/format-1/rehearsal"


def state(text):
    FILE.write_text(text, encoding="utf-8")


def one_test(**keys):
    return "[[test]]\n" + "".join(f'{key} = "{value}"\n' for key, value in keys.items())


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    """A study of two groups, simulated under PLAN, with a table of ages and scores that lacks one score."""
    folder = tmp_path_factory.mktemp("planned")
    create_study(folder)
    edit(folder / "conditions/protocol.toml", "format = 1", 'format = 1\ngroups = ["A", "B"]')
    (folder / FILE).write_text(PLAN, encoding="utf-8")
    settings = "--set", "A:nu=1", "--set", "B:nu=0"
    predtask("simulate", "--participants", 14, "--out", folder / "data", "--study", folder, *settings)
    rows = (f"{n:02},{20 + n * 7 % 23},{n * 3 % 11 if n > 1 else ''},{'xy'[n % 4 // 2]}\n" for n in range(1, 15))
    (folder / "with.csv").write_text("participant,age,score,site\n" + "".join(rows))
    return folder


@pytest.fixture
def planned(simulated, workplace):
    shutil.copytree(simulated, workplace, dirs_exist_ok=True)


def fit(models=("rw",), trials="data", **options):
    return api.fit(trials, models, join="with.csv", **options)


def holm(ps):
    """By its definition: the least level at which the step-down procedure rejects each."""
    return [min(1, max((len(ps) - rank) * q for rank, q in enumerate(sorted(ps)) if q <= p)) for p in ps]


def test_planned_tests_are_the_unplanned_ones_corrected_among_themselves(planned):
    results, by_hand = fit(["adaptive_ph"]), fit(plan=False, compare=["group", "age"])
    assert results.hierarchy.leading.model.name == "adaptive_ph" and by_hand.plan is None
    table, effects = results.planned, results.effects
    expected = by_hand.effects.query("column == 'group' and parameter in ('scaling', 'alpha')")
    assert table["model"].tolist() == ["verdict", "verdict", "verdict", "rw"]
    np.testing.assert_allclose(table[FIGURES][2:].to_numpy(float), expected[FIGURES].to_numpy(float))
    np.testing.assert_allclose(table["p_uncorrected"][:2], np.minimum(2 * by_hand.verdict["p_above"], 1))
    np.testing.assert_allclose(table["p"], holm(table["p_uncorrected"].tolist()))
    np.testing.assert_array_equal(effects.query("planned == 1")["p"], table["p"][2:])
    rest = effects.query("planned == 0")
    assert set(rest["model"]) == {"adaptive_ph"} and set(rest["adjusted_for"]) == {"age"}
    np.testing.assert_allclose(rest["p"], holm(rest["p_uncorrected"].tolist()))
    assert not by_hand.effects["planned"].any() and by_hand.planned.empty


def test_exploring_changes_no_planned_number(planned):
    plain, explored = fit(), fit(["ph", "rw"], compare=["score", "site", "age"])
    pd.testing.assert_frame_equal(plain.planned, explored.planned)
    rest = explored.effects.query("planned == 0")
    assert {"score", "site", "group"} <= set(rest["column"]) and "age" not in set(rest["column"])
    assert set(rest["n"]) == {13} and set(explored.effects.query("planned == 1")["n"]) == {14}
    assert not explored.effects.duplicated(["column", "contrast", "model", "parameter"]).any()
    assert "`age` isn't tested, since the plan has it as a nuisance covariate." in explored.notes


def test_a_test_that_cannot_be_made_says_why_and_still_counts(planned):
    tests = [("scaling", "group"), ("scaling", "group:score"), ("learning_rate", "group"), ("scaling", "site:group")]
    state("".join(one_test(measure=x, by=by) for x, by in tests) + one_test(model="rw", measure="lapse", by="score"))
    results = fit(pooling=False)
    table = results.planned
    for reason, said in zip(table["reason"][1:], ["holds numbers", "design", "5 people", "hierarchical"], strict=True):
        assert said in reason and any(note.endswith(f"can't be made: {reason}") for note in results.notes)
    assert table["p"][0] == pytest.approx(min(5 * table["p_uncorrected"][0], 1)) and table["p"][1:].isna().all()
    one_group = fit(trials=api.read_trials("data").query("group == 'A'"), pooling=False, trust_ids=True)
    assert one_group.planned["reason"][0] == "everyone has the same `group`."


@pytest.mark.slow
def test_a_planned_interaction_of_a_model_of_ones_own(study):
    edit("conditions/protocol.toml", "format = 1", 'format = 1\ngroups = ["A", "B"]\nsessions = ["pre", "post"]')
    Path("mine.py").write_text(OWN_MODEL)
    state(one_test(model="mine.py:mine", measure="rate", by="session:group") + one_test(measure="scaling", by="group"))
    results = api.fit(api.simulate("rw", 10, parameters={"alpha": 0.3, "B:post:alpha": 0.7}), ["rw"])
    interaction, of_group = results.planned.itertuples()
    assert (interaction.model, interaction.contrast) == ("mine", "(post - pre) x (B - A)")
    assert interaction.estimate == pytest.approx(0.4, abs=0.1) and of_group.adjusted_for == "session"
    assert set(results.effects.query("planned == 0")["column"]) == {"session", "group", "session:group"}


def test_only_the_stated_rules_leave_people_out_and_without_gives_the_same(planned):
    trials, rng = api.read_trials("data"), np.random.default_rng(1)
    guesser, sleeper = trials["participant"] == "03", trials["participant"] == "04"
    trials["prediction"] = trials["prediction"].astype(float)
    trials.loc[guesser, "prediction"] = rng.integers(0, 101, guesser.sum())
    trials.loc[sleeper & (trials["trial"] % 3 == 0), "prediction"] = np.nan
    everyone = fit(trials=trials)
    assert everyone.screening.query("suggested == 1")["participant"].tolist() == ["03", "04"]
    for rules, gone in [("most_misses = 0.5", []), ("most_misses = 0.3", ["04"]), ("chance = true", ["03"])]:
        state(f"{PLAN}[leave_out]\n{rules}")
        results = fit(trials=trials)
        assert sorted(set(trials["participant"]) - set(results.fits["participant"])) == gone
        assert len(results.screening) == 14 and "14 participants" in results.summary
    assert "The plan's rules leave out 03. screening.tsv says why." in results.notes
    pd.testing.assert_frame_equal(results.planned, everyone.without(["03"]).planned)
    with pytest.raises(api.Refusal, match="no participant '3'"):
        everyone.without(["3"])
    with pytest.raises(api.Refusal, match="leave out everyone"):
        api.fit(trials[guesser].assign(age=30), ["rw"])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (one_test(measure="scalling"), "test 1: there is no measure `scalling`. Did you mean `scaling`?"),
        (one_test(measure="nu", by="group"), 'needs its model. Add one, as in `model = "adaptive_ph"`'),
        (one_test(model="adaptiv_ph", measure="nu", by="group"), "Did you mean `adaptive_ph`?"),
        (one_test(model="rw", measure="alfa", by="group"), "`rw` has no parameter `alfa`. Did you mean `alpha`?"),
        (one_test(model="rw", measure="alpha"), "it needs a column"),
        (one_test(model="gone.py:mine", measure="k", by="group"), "there is no file"),
        (one_test(measure="scaling", by="grop"), "no column `grop` that holds for a whole session of a person. Did"),
        (one_test(measure="scaling", by="a:b:c"), "`by` takes one column, or two"),
        (one_test(measure="scaling") * 2, "test 2: it is the same as test 1"),
        (one_test(measure="scaling", bye="group"), "unknown key `test.1.bye`. Did you mean `by`?"),
        ('adjust_for = "group"\n' + one_test(measure="scaling", by="Group"), "`group` is in `adjust_for` too"),
        ('adjust_for = ["age"]', "Join a table that has it, with --with"),
        ("[leave_out]\nmost_misses = 20", "write 0.2 for 20%"),
        ('task = "bandid"\nadjust_for = ["age"]', "Did you mean `bandit`?"),
        ("format = 2", "`format` is '2'"),
    ],
)
def test_a_mistake_is_refused_with_its_place(simulated, study, text, said):
    state(text)
    line = refusal("fit", simulated / "data", "--out", "fits")
    assert line.startswith(str(FILE)) and said in line and not Path("fits").exists()


def test_a_plan_stops_no_fit_that_it_is_not_for(planned):
    theirs = api.simulate("rw", 2)[["participant", "run", "trial", "pot", "sd", "prediction", "reward"]]
    for results, said in [
        (api.fit(theirs, ["rw"], pooling=False), "It needs `group` and `age`, which this table lacks"),
        (
            api.fit(api.simulate("kalman", 1, task="bandit"), ["heuristic"], task="bandit", pooling=False),
            "another task",
        ),
    ]:
        assert results.plan is None and said in " ".join(results.notes)
    with pytest.raises(api.Refusal, match="no column `age`"):
        api.fit(api.read_trials("data"), ["rw"])
    state("[[test")
    assert "follows no plan, as was asked" in predtask("fit", "--out", "fits", "--no-plan", *QUICK).stderr


def standing(**options):
    return fit(["running_mean"], pooling=False, **options).standing.text


def test_a_change_is_one_of_content(planned):
    head, *tests = PLAN.split("[[test]]")
    state(
        "[[test]]  # reordered".join([head, *tests[::-1]]).replace('"group"', "'Group'").replace('"age"', '"age:real"')
    )
    assert standing().startswith("The plan has not changed since the first participant began, on 20")
    assert "departs from it, by --habits" in standing(habits=[])
    state(PLAN.replace('"rw"', '"ph"') + "[leave_out]\nmost_misses = 0.1")
    changed, added, dropped = re.split(r" (?:Added|Dropped) since [\d-]+: ", standing())
    assert (
        changed
        == "The plan changed after the first participant began. A different one was recorded for 14 of 14 participants."
    )
    assert "Pearce-Hall model depends on group; leaving out anyone who misses more than 10% of the trials." in added
    assert dropped == "the test of whether the learning rate of the Rescorla-Wagner model depends on group."
    assert standing(trials=api.read_trials("data")).startswith("It can't be known")
    FILE.unlink()
    assert "under a plan that conditions/analysis.toml no longer has" in standing()


def test_the_file_of_init_is_no_plan_and_its_examples_are_one(study):
    predtask("simulate", "--participants", 1, "--out", "data")
    results = api.fit("data", ["rw"], pooling=False)
    assert results.plan is None and not any("plan" in note for note in results.notes)
    state(re.sub(r"(?m)^# (\[|\w+ = )", r"\1", FILE.read_text(encoding="utf-8")))
    Path("with.csv").write_text("participant,group,age,sex\n01,A,30,f\n")
    assert standing().startswith("The plan was written only after people had begun. There was no plan on 20")
    assert len(fit(pooling=False).plan.tests) == 3
    state(one_test(measure="scaling"))
    assert (
        "a predtask that didn't record it"
        in api.fit(SAMPLE, ["rw"], pooling=False, allow_incomplete=True).standing.text
    )


def recorded_plans(data):
    headers = (json.loads(path.read_bytes().partition(b"\n")[0]) for path in sorted(Path(data).rglob("*.jsonl")))
    return {each["participant"]: each["analysis_plan"] for each in headers if "task" in each}


def test_the_lab_records_the_plan_and_a_broken_one_stops_nothing(scanner):
    plan = 'task = "bandit"\nadjust_for = ["age"]'
    for label, text in [("01", plan.encode()), ("02", b"[[test\xff"), ("03", b"")]:
        (scanner.study / FILE).write_bytes(text)
        scanner.visit(label)
    stated = {"task": "bandit", "adjust_for": ["age"]}
    assert recorded_plans(scanner.data) == {"01": stated, "02": "unreadable", "03": "unreadable"}
    status = scanner.rows("status")
    assert [row["next"] for row in status] == ["done"] * 3 and "protocol" not in status[0]
    code = (
        "import sys, predtask.lab.setup, predtask.online.visit; assert 'predtask.analysis.fitting' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", f"{code} and 'numba' not in sys.modules"], check=True)


@pytest.mark.slow
def test_the_server_records_the_plan_of_the_moment(study):
    shorten(["prediction"])
    with Server() as server:
        first, second = Client(server, "first"), Client(server, "second")
        first.visit()
        state(one_test(measure="scaling"))
        second.visit()
    assert recorded_plans("data") == {first.id: {}, second.id: {"test": [{"measure": "scaling"}]}}


@pytest.mark.slow
def test_check_reads_the_plan(study):
    state(one_test(measure="scalling"))
    found = {row["check"]: row for row in parse(predtask("check", "--rig", "desk", "--yes", status=1).stdout)}
    assert found["analysis plan"]["result"] == "FAILED" and "`scaling`" in found["analysis plan"]["remedy"]
    assert found["conditions"]["result"] == "ok"


@pytest.mark.slow
def test_the_report_states_the_plan(planned):
    said = predtask("fit", "--out", "fits", "--model", "ph", "--with", "with.csv", "--compare", "score").stderr
    text, table = words("fits"), read("fits/planned.tsv")
    assert said.count("Planned test of") == len(table) == 4
    assert "The plan has not changed" in words("fits", "header") and '"People <b>scale</b>."' in text
    assert "The planned tests of group were adjusted for age." in text
    shares = pd.read_csv("fits/planned_shares.tsv", sep="\t", dtype={"participant": str}).query("test == 3")
    ages = pd.read_csv("with.csv", dtype={"participant": str}).set_index("participant")["age"][shares["participant"]]
    design = np.column_stack([shares["group"] == "B", ages, np.ones(14)]).astype(float)
    assert np.linalg.lstsq(design, shares["share"])[0][0] == pytest.approx(float(table[3]["estimate"]))
    check_figures("fits")


@pytest.mark.slow
def test_recover_writes_a_text_whose_figures_are_its_tables(planned):
    state(f"{PLAN}{one_test(model='adaptive_ph', measure='alpha', by='score')}[leave_out]\nchance = true")
    options = "--out", "plans", "--participants", 4, "--model", "adaptive_ph"
    predtask("recover", *options, "--pool", 100, "--set", "A:nu=1", "--set", "B:nu=0", "--covariate", "alpha=0.7")
    text = Path("plans/preregistration.md").read_text(encoding="utf-8")
    needed = next(row for row in read("plans/needed.tsv") if row["parameter"] == "scaling")
    assert float(needed["level"]) == 0.05 / 5 == float(read("plans/power.tsv")[0]["level"])
    for sentence in [
        "Each participant will play 3 runs of 42 trials",
        "The 5 primary tests will be corrected among themselves",
        "adjusted for age, which we will not test",
        "we will leave out anyone whose answers follow the rewards no better than chance.",
        f"needs about {float(needed['per_group']):.0f} participants per group",
        "Test 4: a true correlation of 0.7 between score and the starting learning rate needs about",
        "No power was worked out for test 3.",
    ]:
        assert sentence in text and sentence in words("plans")
    state("format = 1")
    predtask("recover", *options, "--pool", 0)
    assert "conditions/analysis.toml" in words("plans") and not Path("plans/preregistration.md").exists()
