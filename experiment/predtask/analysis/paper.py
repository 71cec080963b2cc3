"""The group analyses of Diederen et al. (2016), and the verdict on scaling."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from predtask.files.tsv import Row
from predtask.models.base import Subject
from predtask.models.prediction import correlation
from predtask.models.search import Array

BY_SD = (("bayes", "sigma"), ("rw", "alpha"), ("ph", "alpha"), ("ph", "gamma"))
STRETCHES = 3
VERDICT_LEVEL = 0.05
FEWEST_FOR_VERDICT = 5


class TTest(NamedTuple):
    n: int
    mean: float
    low: float  # the 95% interval of the mean
    high: float
    t: float
    p_above: float  # one-sided

    @property
    def p(self) -> float:
        return 2 * min(self.p_above, 1 - self.p_above)


def t_test(values: Array) -> TTest:
    n, mean = len(values), float(np.mean(values)) if len(values) else math.nan
    error = float(np.std(values, ddof=1)) / math.sqrt(n) if n > 1 else 0
    if error < 1e-12:
        return TTest(n, mean, math.nan, math.nan, math.nan, math.nan)
    reach = float(stdtrit(n - 1, 0.975)) * error
    return TTest(n, mean, mean - reach, mean + reach, mean / error, float(stdtr(n - 1, -mean / error)))


def p_positive(r: float, n: int) -> float:
    """The one-sided p of a Pearson correlation."""
    return float(stdtr(n - 2, -r * math.sqrt((n - 2) / max(1 - r * r, 1e-12)))) if n > 2 else math.nan


def says_yes(scalings: Array) -> bool:
    """The verdict: is the `flexible` model's `scaling` above 0 in the group?"""
    return len(scalings) >= FEWEST_FOR_VERDICT and t_test(scalings).p_above < VERDICT_LEVEL


def parameter_by_sd(fits: pd.DataFrame, model: str, parameter: str) -> pd.DataFrame:
    """A row for each participant, and a column for each SD, in rising order."""
    rows = fits[(fits["model"] == model) & (fits["scope"] != "all")]
    if rows.empty:
        return pd.DataFrame()
    rows = rows.assign(sd=rows["scope"].str.removeprefix("sd-").astype(float))
    return rows.pivot(index="participant", columns="sd", values=parameter)


def paired_tests(fits: pd.DataFrame) -> pd.DataFrame:
    """Each parameter between each two SDs, with Holm's correction within the parameter."""
    rows: list[Row] = []
    for model, parameter in BY_SD:
        wide = parameter_by_sd(fits, model, parameter)
        tests = {pair: t_test((wide[pair[1]] - wide[pair[0]]).dropna().to_numpy()) for pair in combinations(wide, 2)}
        ranked = sorted((pair for pair in tests if not math.isnan(tests[pair].t)), key=lambda pair: tests[pair].p)
        corrected = np.maximum.accumulate(
            [min(1, tests[pair].p * (len(ranked) - rank)) for rank, pair in enumerate(ranked)]
        )
        for (low, high), p_holm in sorted(zip(ranked, corrected, strict=True)):
            test = tests[low, high]
            names = {"model": model, "parameter": parameter, "sd_from": low, "sd_to": high}
            rows.append(names | {"n": test.n, "change": test.mean, "t": test.t, "p": test.p, "p_holm": p_holm})
    return pd.DataFrame(rows)


def run_edges(subjects: Sequence[Subject]) -> pd.DataFrame:
    """For each participant and two runs in a row: the mean of the pots' last predictions, and of the next ones'
    first.
    """
    rows = []
    for subject in subjects:
        ends: dict[int, list[Array]] = {}
        for series in subject.slices:
            given = subject["prediction"][series]
            if len(given := given[~np.isnan(given)]):
                ends.setdefault(subject["fold"][series.start], []).append(given[[0, -1]])
        for fold in ends.keys() & {fold - 1 for fold in ends}:
            last, first = np.mean(ends[fold], axis=0)[1], np.mean(ends[fold + 1], axis=0)[0]
            runs = " to ".join(str(subject["run"][subject["fold"] == each][0]) for each in (fold, fold + 1))
            rows.append({"participant": subject.id, "runs": runs, "last": last, "first": first})
    return pd.DataFrame(rows, columns=["participant", "runs", "last", "first"])


def carry_over(edges: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for runs, group in edges.groupby("runs"):
        if len(group) > 2:
            r = correlation(group["last"].to_numpy(), group["first"].to_numpy())
            rows.append({"runs": runs, "n": len(group), "r": r, "p": p_positive(r, len(group))})
    return pd.DataFrame(rows)


def model_free(subjects: Sequence[Subject]) -> pd.DataFrame:
    """The error from the EV, and the learning rate, by SD and by stretch of a series; with standard errors.

    The rate is cov(reward, update) / cov(reward, error) within a series. Update over error would not do:
    response noise is in both, and makes the rate look higher at small SDs.
    """
    longest = max(series.stop - series.start for subject in subjects for series in subject.slices)
    width = math.ceil(longest / STRETCHES)
    stretches = {"all": (0, longest)}
    stretches |= {
        f"{start + 1}-{min(start + width, longest)}": (start, start + width) for start in range(0, longest, width)
    }
    sums: dict[tuple[float, str], dict[str, Array]] = {}
    for subject in subjects:
        for series in subject.slices:
            prediction, reward = subject["prediction"][series], subject["reward"][series]
            update = np.append(np.diff(prediction), np.nan)
            distance = (
                np.abs(prediction - subject.columns["ev"][series]) if "ev" in subject.columns else update * np.nan
            )
            usable, judged = ~np.isnan(update + reward), ~np.isnan(distance)
            for name, (start, stop) in stretches.items():
                rows, scored = (np.flatnonzero(mask[start:stop]) + start for mask in (usable, judged))
                spread = reward[rows] - reward[rows].sum() / max(len(rows), 1)
                figures = [
                    spread @ update[rows],
                    spread @ (reward - prediction)[rows],
                    distance[scored].sum(),
                    len(scored),
                ]
                own = sums.setdefault((subject["sd"][series.start], name), {})
                own[subject.id] = own.get(subject.id, 0) + np.array(figures)
    table = []
    for (sd, name), own in sorted(sums.items(), key=lambda item: item[0][0]):
        totals = np.array(list(own.values()))
        row = {"sd": sd, "trials": name, "participants": len(own)}
        row["learning_rate"], row["learning_rate_se"] = _ratio(totals[:, 0], totals[:, 1])
        row["error"], row["error_se"] = _ratio(totals[:, 2], totals[:, 3])
        table.append(row)
    return pd.DataFrame(table)


def _ratio(numerators: Array, denominators: Array) -> tuple[float, float]:
    """The ratio of the participants' sums, which is steadier than the mean of their ratios, and its standard error."""
    n, total = len(numerators), denominators.sum()
    if total <= 0:
        return math.nan, math.nan
    ratio = numerators.sum() / total
    return ratio, math.sqrt(
        n / (n - 1) * ((numerators - ratio * denominators) ** 2).sum()
    ) / total if n > 1 else math.nan


def follows_start(subject: Subject, modelled: Array) -> float | None:
    """The correlation of the marker's start with what the model leaves unexplained, where that is clear."""
    if "start" not in subject.columns:
        return None
    residual, start = subject["prediction"] - modelled, subject["start"]
    known = ~np.isnan(residual + start)
    r = correlation(residual[known], start[known])
    return r if r > 0.3 and p_positive(r, int(known.sum())) < 0.001 else None
