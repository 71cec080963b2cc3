"""The speed of one person's own fit, against cpm-toolbox in the same run. It needs `pip install cpm-toolbox`.

python benchmarks/fitting.py
"""

import contextlib
import io
import math
import sys
import tempfile
import timeit
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from cpm.generators import Parameters, SessionWrapper, Value
from cpm.optimisation import FminBound

from predtask.analysis.models.base import Subject
from predtask.analysis.models.fitter import Fitter
from predtask.analysis.trials.selection import select
from predtask.core.study import Study
from predtask.tasks.prediction.models.family import FAMILY
from predtask.tasks.prediction.models.learners import ADAPTIVE_PH
from predtask.tasks.prediction.task import PREDICTION
from releases import ROOT, cost_of
from targets import Targets

NAMES = list(ADAPTIVE_PH.parameters)


def means(alpha: float, gamma: float, nu: float, rows: Any, out: Any) -> Any:
    """Return the beliefs, computed as a researcher would write the model.

    The columns of `rows` are: whether the row opens its series, the prediction, the reward and ln(sd).
    """
    m = k = w = 0.0
    for trial in range(len(rows)):
        row = rows[trial]
        if row[0]:
            m, k, w = row[1], alpha, (1 - nu) + nu * row[3] / math.log(25)
        out[trial] = m
        d = row[2] - m
        k = gamma * 0.01 * abs(d) / w + (1 - gamma) * k
        m = min(max(m + k * d / w, 0.0), 100.0)
    return out


compiled_means = numba.njit(means)


def negative_log_likelihood(squares: float, n: int) -> float:
    return n / 2 * (math.log(math.tau * squares / n) + 1)


def ours(subject: Subject) -> float:
    return Fitter(FAMILY, subject).fit(ADAPTIVE_PH).log_likelihood


def rows_of(subject: Subject) -> np.ndarray:
    return np.column_stack([subject.firsts, subject["prediction"], subject["reward"], np.log(subject["sd"])])


def cpm_toolbox(subject: Subject) -> float:
    n = int(FAMILY.scored(subject).sum())
    data = {"rows": rows_of(subject), "observed": subject["prediction"], "ppt": 1}

    def model(parameters: Any, data: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        values = parameters.alpha.value, parameters.gamma.value, parameters.nu.value
        return {"dependent": compiled_means(*values, data["rows"], np.empty(len(data["rows"])))}

    def loss(predicted: np.ndarray, observed: np.ndarray, **_: Any) -> float:
        residuals = predicted.ravel() - observed.ravel()
        return negative_log_likelihood(residuals @ residuals, n)

    parameters = Parameters(**{name: Value(value=0.5, lower=0, upper=1, prior="uniform") for name in NAMES})
    fit = FminBound(
        model=SessionWrapper(model=model, data=data, parameters=parameters),
        data=[data],
        initial_guess=np.random.default_rng(0).random((5, 3)),
        number_of_starts=5,
        minimisation=loss,
        ppt_identifier="ppt",
        approx_grad=True,
        hessian="finite_differences",  # its cheapest
    )
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        fit.optimise(display=False)
    return -float(fit.fit[0]["fun"])


def timed(fits: Sequence[Callable[[Subject], float]], subjects: list[Subject]) -> np.ndarray:
    """Return the seconds that each way of fitting takes, as the mean over participants of their fastest try.

    The ways take turns, since a machine's speed wanders.
    """
    tries = [
        [[min(timeit.repeat(partial(fit, subject), number=1, repeat=3)) for fit in fits] for subject in subjects]
        for _ in range(8)
    ]
    return np.min(tries, axis=0).mean(axis=0)


def main(folder: Path) -> int:
    cost_of(ROOT / "experiment", "simulate", "--participants", 27, "--out", folder / "data")
    subjects = select([folder / "data"], PREDICTION, Study(Path())).subjects
    best, cpm_best = (np.array(list(map(fit, subjects))) for fit in (ours, cpm_toolbox))
    own, cpm = timed([ours, cpm_toolbox], subjects)
    targets = Targets()
    print(f"One adaptive_ph fit: ours {own * 1e3:.2f} ms, cpm-toolbox {cpm * 1e3:.1f} ms")
    targets.at_most("Largest gap between the optima", np.abs(best - cpm_best).max(), 0.01)
    targets.at_least("Times faster than cpm-toolbox", cpm / own, 30)
    return targets.status


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
