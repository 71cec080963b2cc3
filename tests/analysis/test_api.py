import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers import predtask, read, record_run, refusal
from predtask import api
from predtask.core.study import DEFAULTS
from predtask.tasks.prediction.models.family import FAMILY

EXAMPLE = DEFAULTS / "examples" / "own_model.py"


@pytest.mark.slow
def test_the_example_of_a_model_of_one_s_own():
    names = runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert names["results"].comparison.query("best == 1")["model"].tolist() == ["vkf"]
    trials = api.simulate(names["optimist"], 12, parameters={"alpha_up": 0.5, "alpha_down": 0.2})
    own = api.fit(trials, [names["optimist"]]).fits
    assert own[["alpha_up", "alpha_down"]].mean().tolist() == pytest.approx([0.5, 0.2], abs=0.03)


@pytest.mark.slow
def test_a_model_in_a_file_serves_every_command():
    model = "--model", f"{EXAMPLE}:vkf"
    predtask("simulate", "--participants", 5, "--out", "data", *model, "--set", "lapse=0.02")
    predtask("fit", "--out", "fits", *model, "--model", "running_mean")
    assert "best? vkf." in Path("fits/report.html").read_text(encoding="utf-8")
    predtask("recover", "--out", "recovery", *model, "--participants", 8, "--pool", 10)
    assert [row["parameter"] for row in read("recovery/recovery.tsv")] == ["volatility_rate", "drift", "noise"]
    assert "yes_vkf" in read("recovery/power.tsv")[0]
    predtask("export", "--format", "fsl", "--design", "model", "--out", "glm", *model)
    stated = json.loads(Path("glm/model/task-prediction_design.json").read_text())
    assert stated["Model"] == "vkf" and stated["Estimates"].startswith("pooled")
    assert "Did you mean `vkf`" in refusal("fit", "--out", "fits", "--model", f"{EXAMPLE}:vfk")
    Path("bad.py").write_text("import math\nmath.nothing\n")
    assert "bad.py, line 2: AttributeError" in refusal("fit", "--out", "fits", "--model", "bad.py:x")


def test_a_learner_sees_the_trial_and_remembers_across_pots():
    def update(parameters, mean, state, reward, sd, trial):
        trial.memory[0] = 1 if np.isnan(trial.memory[0]) else trial.memory[0] + 1
        seen = (trial.prediction, 1.0 * trial.block, 1.0 * trial.control, 1.0 * trial.ends_block, trial.memory[0] / 2)
        return seen[int(parameters[0])], state

    trials = api.simulate("rw", 1)
    pots = trials.groupby(["run", "pot"])
    ends = pots["trial"].shift(-1) > trials["trial"] + 1
    blocks = 1 + (pots["trial"].diff() > 1).groupby([trials["run"], trials["pot"]]).cumsum()
    model, subject = (
        api.learner("echo", update, {"which": (0, 4)}, memory=1),
        api.fit(trials, ["rw"]).selection.subjects[0],
    )
    for which, expected in enumerate([trials["prediction"], blocks, trials["control"], ends, (trials.index + 1) / 2]):
        beliefs = FAMILY.trace(model, {"which": which}, subject)[1][:, 0].reshape(6, 21)
        assert (beliefs[:, 1:] == np.array(expected, float)[subject["shown"]].reshape(6, 21)[:, :-1]).all()


@pytest.mark.parametrize(
    ("update", "cause"),
    [
        (lambda p, mean, state, reward, sd: (mean + p[1], state), "reaches past the end"),
        (lambda p, mean, state, reward, sd: (mean, state[0]), "can't compile"),
        (lambda p, mean, state, reward, sd: mean, "return the mean and the state"),
        (lambda p, mean, state, reward, sd: (mean + p[int(reward < mean)], state), "reaches past the end"),
        (lambda p, mean, state, reward, sd: (mean + state, state), "gives NaN on a pot's trial 1"),
        (lambda p, mean, state, reward, sd: (mean + np.multiply(p, 0.9, p)[0], state), "changes its parameters"),
    ],
)
def test_a_faulty_update_is_refused(update, cause):
    with pytest.raises(api.Refusal, match=cause):
        api.learner("faulty", update, {"alpha": (0, 1)})


def test_a_learner_that_a_miss_turns_to_nan_is_refused():
    own = api.learner(
        "own", lambda p, m, state, x, sd, trial: (m + p[0] * (x - trial.prediction), state), {"k": (0, 1)}
    )
    trials = api.simulate("rw", 1)
    trials.loc[2, "prediction"] = None
    with pytest.raises(api.Refusal, match="participant 01, as after run 1, trial 3"):
        api.fit(trials, [own])


def test_a_learner_gets_the_same_conventions_as_the_built_in_ones():
    copy = api.learner(
        "copy", lambda p, mean, state, reward, sd: (mean + p[0] * (reward - mean), state), {"alpha": (0, 1)}
    )
    trials = api.simulate("ph", 2)
    trials.loc[[0, 5, 50], "prediction"] = None
    trials.loc[[5, 9], "reward"] = None
    fits = api.fit(trials, [copy, "rw"]).fits.query("scope == 'all'").groupby("model")["log_likelihood"].sum()
    assert fits["copy"] == pytest.approx(fits["rw"], abs=1e-6)


def test_the_api_gives_what_the_command_gives():
    record_run("data", "007", goals=[None, *range(30, 71)])
    predtask("fit", "--out", "fits", "--no-report")
    fits = api.fit(api.read_trials("data")).fits
    assert set(fits["participant"]) == {"007"} and len(api.schedule(7)) == 126
    assert fits["log_likelihood"].tolist() == pytest.approx(
        pd.read_csv("fits/fits.tsv", sep="\t")["log_likelihood"].tolist()
    )
    with pytest.raises(api.Refusal, match="no column `sd`"):
        api.fit(pd.DataFrame({"prediction": [1], "reward": [2]}))
