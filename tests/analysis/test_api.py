import runpy

import pandas as pd
import pytest

from helpers import predtask, record_run
from predtask import api
from predtask.study import DEFAULTS


def test_the_example_of_a_model_of_one_s_own():
    results = runpy.run_path(str(DEFAULTS / "examples" / "own_model.py"))["results"]
    own = results.fits.query("model == 'optimist'")
    assert own[["alpha_up", "alpha_down"]].mean().tolist() == pytest.approx([0.5, 0.2], abs=0.03)
    assert results.comparison.set_index("model").loc["optimist", "protected_exceedance"] > 0.95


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
