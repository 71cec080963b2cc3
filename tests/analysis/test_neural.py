from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from helpers import predtask, refusal
from predtask import api
from predtask.analysis.neural import CONTROLS, VARIABLES, correlate
from predtask.core.files.tsv import write_frame
from reports import words

DRIFTS = {
    "white": lambda noise, rng: noise,
    "autoregressive": lambda noise, rng: lfilter([1], [1, -0.9], noise),
    "random walk": lambda noise, rng: noise.cumsum(axis=-1),
    "walk under noise": lambda noise, rng: 0.2 * noise.cumsum(axis=-1) + rng.standard_normal(noise.shape),
    "spike counts": lambda noise, rng: rng.poisson(5 * np.exp(3 * gaussian_filter1d(noise, 15))),
    "trend": lambda noise, rng: noise + rng.normal(0, 3, (len(noise), 1)) * np.linspace(0, 1, noise.shape[-1]),
}


@cache
def latents():
    return api.fit(api.simulate("kalman", 5, task="bandit"), ["kalman"], task="bandit").latents


def activity(drift, units, seed=1):
    rng = np.random.default_rng(seed)
    rates = np.hstack([DRIFTS[drift](rng.standard_normal((units, 300)), rng) for _ in range(5)]).T
    write_frame(latents(), Path("latents.tsv"))
    return latents()[["participant", "run", "trial"]].join(pd.DataFrame(rates).add_prefix("unit"))


def correlated(table):
    write_frame(table, Path("activity.tsv"))
    return correlate(Path("latents.tsv"), Path("activity.tsv"), None, VARIABLES, CONTROLS, {}).table


def textbook(table, row):
    own = latents()["participant"] == row.participant
    fit = sm.OLS(table.loc[own, row.unit], sm.add_constant(latents().loc[own, [row.variable, *CONTROLS]])).fit()
    t = fit.tvalues[row.variable]
    return t / np.sqrt(t**2 + fit.df_resid), fit.pvalues[row.variable]


def test_coefficients_agree_with_statsmodels_whose_p_drift_fools():
    table = activity("random walk", 8)
    found = correlated(table)
    r, p = np.transpose([textbook(table, row) for row in found.itertuples()])
    assert found["r"].tolist() == pytest.approx(r, abs=1e-6) and np.mean(p < 0.05) > 0.3


@pytest.mark.parametrize("drift", DRIFTS)
@pytest.mark.slow
def test_about_5_in_100_drifting_units_have_a_small_p(drift):
    found = correlated(activity(drift, 200))
    rates = (found["p"] < 0.05).groupby(found["variable"]).mean()
    assert rates.between(0.025, 0.075).all(), rates
    assert found["significant"].sum() <= 2  # of 4,000, once their number is allowed for


def test_real_coding_is_found_under_drift_from_wide_and_long_tables():
    table = activity("walk under noise", 6)
    error = latents()["prediction_error"]
    table.iloc[:, 3:] += 0.6 * (error / error.std()).to_numpy()[:, np.newaxis]
    long = table.melt(["participant", "run", "trial"], var_name="Unit", value_name="Activity").sample(
        frac=1, random_state=1
    )
    long.to_csv("long.csv", sep=";", decimal=",", index=False)
    predtask("correlate", "latents.tsv", "long.csv", "--out", "out")
    assert pd.read_csv("out/summary.tsv", sep="\t").set_index("variable").loc["prediction_error", "share"] > 0.8
    assert sorted(pd.read_csv("out/correlations.tsv", sep="\t")["r"]) == pytest.approx(
        sorted(correlated(table.assign(remarks="ok"))["r"]), abs=1e-6
    )


def test_the_direction_is_right_where_drift_turns_r_around():
    table = activity("random walk", 30)
    error = latents()["prediction_error"]
    table.iloc[:, 3:] += 0.5 * (error / error.std()).to_numpy()[:, np.newaxis]
    write_frame(table, Path("activity.tsv"))
    predtask("correlate", "latents.tsv", "activity.tsv", "--out", "out", "--variable", "prediction_error")
    found, summary = (pd.read_csv(f"out/{name}.tsv", sep="\t") for name in ("correlations", "summary"))
    turned = (found.query("p_corrected < 0.05")["r"] < 0).sum()
    assert turned > 10 and summary.loc[0, "rising"] > 100 and summary.loc[0, "falling"] == 0
    assert f"In {turned} of the {summary.loc[0, 'rising']} significant" in words("out", "header")


def test_activity_that_does_not_line_up_is_refused():
    table = activity("white", 1)
    for wrong, cause in [
        (table.assign(trial=table["trial"] - 1), "row 2: latents.tsv has no such trial"),
        (table.drop(columns="run"), "Add `run`"),
        (pd.concat([table, table[:1]]), "row 1502: this trial is repeated"),
    ]:
        wrong.to_csv("wrong.csv", index=False)
        assert cause in refusal("correlate", "latents.tsv", "wrong.csv", "--out", "out")
