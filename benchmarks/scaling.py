"""How often each design finds scaling, in groups whose response is known.

People are simulated and exported by the real commands. Their BOLD is made from the schedule and their answers, never
from the exported files, and nilearn fits it. Groups are drawn from that pool, with new noise and gains each time.

    python benchmarks/scaling.py
"""

import contextlib
import io
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from nilearn.glm.first_level import make_first_level_design_matrix, run_glm
from scipy import signal, stats

from predtask import api

TR, VOLUMES, STEP, GROUP = 2.1, 240, 0.05, 10
GAIN_SD = 0.3  # between people, around 1
NOISES = (0.12, 0.5)  # the innovations' SD: the mean of the worked example's region, and one of its voxels
Response = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of the error and the pot's SD
RESPONSES: dict[str, Response] = {
    "unscaled": lambda error, sd: error / 10,
    "sign": lambda error, sd: np.sign(error),
    "sign, weaker at high SD": lambda error, sd: np.sign(error) * 10 / sd,
    "saturating": lambda error, sd: np.tanh(error / 10),
    "scaled": lambda error, sd: error / sd,
}
CONTRASTS = {"pe-sign-by-sd": "pe_sd5_minus_sd15", "pe-by-sd": "pe_sd5_minus_sd15", "raw-and-scaled-pe": "scaled_pe"}


def bold(onsets: Sequence[float], durations: Sequence[float], heights: Sequence[float]) -> np.ndarray:
    time = np.arange(0, TR * VOLUMES, STEP)
    neural = np.zeros_like(time)
    for onset, duration, height in zip(onsets, durations, heights, strict=True):
        neural[round(onset / STEP) : round((onset + duration) / STEP)] += height
    response = stats.gamma.pdf(time[:640], 6) - stats.gamma.pdf(time[:640], 16) / 6
    return signal.fftconvolve(neural, response / response.sum())[: len(time) : round(TR / STEP)]


def series(trials: pd.DataFrame, gains: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One run, by volume, noise, response and draw."""
    trials = trials.dropna(subset="prediction")
    ones, error = np.ones(len(trials)), (trials["reward"] - trials["prediction"]).to_numpy(float)
    thinking = bold(trials["cue_onset"], trials["scale_onset"] + trials["rt"] - trials["cue_onset"], ones / 2)
    common = thinking + bold(trials["outcome_onset"], ones, ones)
    own = [bold(trials["outcome_onset"], ones, each(error, trials["sd"].to_numpy())) for each in RESPONSES.values()]
    noise = signal.lfilter([1], [1, -0.3], rng.normal(size=(VOLUMES, *gains.shape)), axis=0)
    return (
        common[:, None, None, None] + np.array(own).T[:, None, :, None] * gains + noise * np.reshape(NOISES, (-1, 1, 1))
    )


def estimate(folder: Path, contrast: str, runs: Mapping[int, np.ndarray]) -> np.ndarray:
    weights = pd.read_csv(next(folder.glob("*_contrasts.tsv")), sep="\t").query("contrast == @contrast")
    total = 0
    for run, terms in weights.groupby("run"):
        events = pd.read_csv(next(folder.glob(f"*_run-{run}_events.tsv")), sep="\t")
        with contextlib.redirect_stdout(io.StringIO()):  # nilearn announces every modulation
            matrix = make_first_level_design_matrix(np.arange(VOLUMES) * TR, events, "spm", high_pass=1 / 180)
        vector = terms.set_index("regressor")["weight"].reindex(matrix.columns, fill_value=0).to_numpy()
        labels, results = run_glm(runs[run].reshape(VOLUMES, -1), matrix.to_numpy(), noise_model="ar1", bins=20)
        effects = np.zeros(len(labels))
        for label, result in results.items():
            effects[labels == label] = vector @ result.theta
        total = total + effects.reshape(runs[run].shape[1:])
    return total


def rates(folder: Path, people: int, draws: int, designs: Sequence[str] = tuple(CONTRASTS)) -> pd.DataFrame:
    """The share of groups with p < 0.05, two-sided. There are `people` / 10 * `draws` groups for each figure."""
    chosen = [word for design in designs for word in ("--design", design)]
    for command in (
        ["simulate", "--participants", people, "--out", "data"],
        ["export", "data", "--format", "nilearn", "--out", "glm", *chosen],
    ):
        subprocess.run(
            [sys.executable, "-m", "predtask", *map(str, command)], check=True, capture_output=True, cwd=folder
        )
    rng, effects = np.random.default_rng(2016), {design: [] for design in designs}
    for label, recorded in api.read_trials(folder / "data").groupby("participant"):
        answers = {name: recorded[name].to_numpy(float) for name in ("prediction", "rt")}
        trials = api.schedule(int(label), study=folder).assign(**answers)
        gains = rng.normal(1, GAIN_SD, (len(NOISES), len(RESPONSES), draws))
        runs = {run: series(own, gains, rng) for run, own in trials.groupby("run")}
        for design in designs:
            effects[design].append(estimate(folder / "glm" / design / f"sub-{label}", CONTRASTS[design], runs))
    shares = {}
    for design, found in effects.items():
        groups = rng.permuted(np.array(found), axis=0).reshape(GROUP, -1, len(NOISES), len(RESPONSES), draws)
        significant = (stats.ttest_1samp(groups, 0).pvalue < 0.05).mean(axis=(0, 3))
        shares |= {(design, noise): row for noise, row in zip(NOISES, significant, strict=True)}
    return pd.DataFrame(shares, index=list(RESPONSES))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        print((100 * rates(Path(scratch), people=200, draws=100)).round(1).to_string())
