from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers import edit, predtask, read, record_run, snapshot
from predtask import api
from predtask.records.journal import headers
from predtask.records.register.people import find_people
from reports import check_figures, words

QUICK = ("--out", "fits", "--model", "rw", "--no-pooling")


def table(name):
    return pd.read_csv(f"fits/{name}.tsv", sep="\t", dtype={"participant": str})


def flow():
    return {(row["stage"], row["group"]): int(row["n"]) for row in read("fits/sample.tsv") if row["n"] != "0"}


def note(label, *notes):
    person = next(each for each in find_people([Path("data")]) if each.id == label)
    for each in notes:
        person.add_note(Path("data"), each)


def test_everyone_who_came_is_counted_once_and_no_reason_is_told(study):
    edit("conditions/protocol.toml", "# groups =", "groups =")
    ages = {"01": 20, "02": 31, "03": 45, "05": 99}
    for number in range(1, 10):
        label = f"{number:02}"
        special = {7: {"task": "bandit"}, 8: {"stop_after": {"type": "trial", "trial": 2}}, 9: {"kind": "pilot"}}
        record_run("data", label, slot=number, **special.get(number, {}))
        details = headers.PersonalDetails(ages.get(label), "female" if number < 3 else None)
        note(label, headers.Group(group="AB"[number % 2]), headers.Details(details=details))
    record_run("data", "01", run=2)
    predtask("exclude", "05", "--reason", "had a seizure")
    predtask("exclude", "01", "--run", "prediction-2", "--reason", "had a seizure")
    predtask("withdraw", "06", "--yes")
    predtask("fit", *QUICK)
    left_out = {
        ("excluded", "B"),
        ("withdrew", "(no group)"),
        ("no_trials", "B"),
        ("too_few", "A"),
        ("other_kind", "B"),
    }
    expected = dict.fromkeys([*left_out, *((stage, "(all)") for stage, _ in left_out)], 1)
    expected |= {("came", "A"): 3, ("came", "B"): 5, ("came", "(no group)"): 1, ("came", "(all)"): 9}
    assert flow() == expected | {("analysed", "A"): 2, ("analysed", "B"): 2, ("analysed", "(all)"): 4}
    page = words("fits")
    assert "Of the 9 people who took part, we left out 1 who withdrew, 1 who had only runs of another kind" in page
    assert "the remaining 4 participants (2 in the group A and 2 in the group B), with 42 trials each" in page
    assert "mean age was 32.0 (SD 12.5, range 20 to 45); it was unknown for 1." in page
    assert "We also excluded 1 run, from 1 participant." in page and "32.5 (17.7), 20 to 45" in page
    assert "during functional MRI at a repetition time (TR) of 2.1 s, with 240 volumes (504 s) in each run" in page
    assert not any(b"seizure" in path.read_bytes() for path in snapshot("fits") if path.is_file())

    from_journals = table("behaviour")
    Path("all.tsv").write_text(predtask("table").stdout, encoding="utf-8")
    predtask("fit", "all.tsv", *QUICK)
    assert {stage for stage, _ in flow()} == {"came", "excluded", "other_kind", "too_few", "analysed"}
    pd.testing.assert_frame_equal(table("behaviour"), from_journals)
    assert "We also excluded 1 run" in words("fits") and "repetition time" not in words("fits")


def test_the_plan_s_rules_and_covariates_are_in_the_tables(study):
    test = '[[test]]\nmeasure = "scaling"\nby = "group"'
    plan = f'format = 1\nadjust_for = ["age"]\n{test}\n[leave_out]\nmost_misses = 0.2\n'
    edit("conditions/protocol.toml", "# groups =", "groups =")
    Path("conditions/analysis.toml").write_text(plan, encoding="utf-8")
    trials = api.simulate("rw", 13).assign(age=lambda x: 20 + x["participant"].astype(int) ** 2 % 17)
    trials.loc[(trials["participant"] == "01") & (trials["trial"] % 3 == 0), "prediction"] = np.nan
    trials.to_csv("t.csv", index=False)
    predtask("fit", "t.csv", *QUICK)
    assert {key: n for key, n in flow().items() if key[1] == "A"} == {
        ("came", "A"): 7,
        ("plan", "A"): 1,
        ("analysed", "A"): 6,
    }
    kept = trials.query("participant != '01'")
    assert table("demographics").query("group == '(all)'")["mean"].tolist() == [pytest.approx(kept["age"].mean())]
    assert set(table("behaviour")["participant"]) == set(table("measures")["participant"]) == set(kept["participant"])
    assert "we left out 1 who met a rule of the analysis plan" in words("fits")


def test_online_visits_that_are_left_out_are_told_apart(study):
    states = ["finished", "finished", "finished", "dropped out", "turned away"]
    for number, state in enumerate(states, start=1):
        record_run("data", str(number), slot=number, kind="online")
        note(str(number), headers.Admission(recruiters_id=f"private{number}"), headers.Attendance(state=state))
    note("2", headers.Caught(reasons=("too quick",)))
    note("3", headers.Review(accepted=False))
    stages = {"came": 5, "caught": 1, "rejected": 1, "turned_away": 1, "unfinished": 1, "analysed": 1}
    predtask("fit", *QUICK)
    assert flow() == {(stage, "(all)"): n for stage, n in stages.items()}
    assert "private" not in words("fits") and "repetition time" not in words("fits")


def test_the_scores_are_those_of_a_plain_calculation_and_each_person_counts_once(study):
    edit("conditions/protocol.toml", "# groups =", "groups =")
    edit("conditions/protocol.toml", "# sessions =", "sessions =")
    rng, trials = np.random.default_rng(1), api.simulate("rw", 12).drop(columns="rehearsal")
    trials = trials.query("not (participant == '01' and session == 'post')").assign(took=lambda x: rng.random(len(x)))
    trials.loc[rng.random(len(trials)) < 0.05, "prediction"] = np.nan
    trials.to_csv("t.csv", index=False)
    people = trials.groupby(["participant", "session"]).size().reset_index()[["participant", "session"]]
    people = people.assign(age=20 + people["participant"].astype(int), bdi=np.arange(len(people)) % 9, iq=999)
    people.to_csv("with.csv", index=False)
    compared = [word for name in ("group", "age", "bdi") for word in ("--compare", name)]
    predtask("fit", "t.csv", *QUICK, "--column", "rt=took", "--with", "with.csv", *compared)

    keys = ["participant", "session", "group"]
    trials["update"] = trials.groupby([*keys, "pot"])["prediction"].shift(-1) - trials["prediction"]
    steps = trials.assign(error=trials["reward"] - trials["prediction"]).dropna(subset="update").query("sd == 15")
    rates = steps.groupby([*keys, "pot"]).apply(lambda x: np.polyfit(x["error"], x["update"], 1)[0])
    expected = {
        ("misses", "(all)"): trials.groupby(keys)["prediction"].apply(lambda x: 100 * x.isna().mean()),
        ("response_time", "(all)"): trials.dropna(subset="prediction").groupby(keys)["took"].median(),
        ("error", "(all)"): trials.groupby(keys).apply(lambda x: (x["prediction"] - x["ev"]).abs().mean()),
        ("learning_rate", "SD 15"): rates.groupby(keys).mean(),
    }
    for (measure, condition), values in expected.items():
        own = f"measure == {measure!r} and condition == {condition!r}"
        assert np.allclose(table("behaviour").query(own).set_index(keys)["value"].sort_index(), values), measure
        summary = table("behaviour_by_group").query(own).set_index(keys[1:]).sort_index()
        assert np.allclose(summary[["n", "mean", "sd"]], values.groupby(keys[1:]).agg(["size", "mean", "std"]))
    everyone = table("demographics").query("group == '(all)' and level.isna()").fillna({"session": ""})
    assert everyone[["variable", "session", "n"]].values.tolist() == [
        ["age", "", 12],
        ["bdi", "pre", 12],
        ["bdi", "post", 11],
    ]
    assert everyone["mean"].iloc[0] == 26.5 and "Response time (the table's unit)" in words("fits")
    assert "12 of them in the session pre and 11 of them in the session post" in words("fits")
    for path in Path("fits/figures").glob("*"):
        if path.stem != "behaviour":
            path.unlink()
    assert check_figures("fits") == {"behaviour"}


def test_the_bandit_s_scores_skip_misses_and_the_gap_between_runs():
    choices = [1, 1, None, 1, 2, 2, 2, 3] * 2 + [3, 4, 4, 4] * 4
    trials = pd.DataFrame({"run": [1] * 16 + [2] * 16, "choice": choices, "rt": 700})
    trials.assign(reward=10 * trials["choice"]).to_csv("t.csv", index=False)
    predtask("fit", "t.csv", "--task", "bandit", "--model", "heuristic", "--no-pooling", "--out", "fits")
    scores = table("behaviour").set_index("measure")["value"].to_dict()
    assert scores == pytest.approx({"misses": 100 / 16, "reward": 840 / 30, "staying": 100 * 14 / 26})
