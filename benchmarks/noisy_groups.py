"""How often two groups differ in a measure of updating, when only the noise of their answers does.

    python benchmarks/noisy_groups.py [STUDIES]

The learners are written here, apart from predtask's models. Each study has 20 people in each group.
"""

import sys

import numpy as np
import pandas as pd
from scipy.stats import ttest_ind

from predtask import api
from targets import Targets

PEOPLE = 40
# The scale's length, the trials of a run, each run's SD and drift, and the hazard
DESIGNS = {
    "jumps": (300, 120, [(10, 0), (25, 0)] * 2, 0.1),
    "walks": (100, 50, [(4, 2), (8, 2), (4, 7), (8, 7)], 0.0),
}
# What sets the second group apart: a factor on its noise, its share of lapses, and what is added to its rate
KINDS = {"three times the noise": (3, 0, 0), "5% lapses": (1, 0.05, 0), "a rate 0.1 higher": (1, 0, 0.1)}


def study(rng: np.random.Generator, design: str, kind: str) -> pd.DataFrame:
    """Return the trials of people whose rate is their own, and rises after a large error."""
    (scale, trials, runs, hazard), (factor, lapses, faster) = DESIGNS[design], KINDS[kind]
    second = np.arange(PEOPLE) % 2
    rates, noises = rng.uniform(0.2, 0.5, PEOPLE) + faster * second, 0.015 * scale * factor**second
    rows = []
    for run, (sd, drift) in enumerate(runs, start=1):
        mean, belief = rng.uniform(0.3, 0.7, PEOPLE) * scale, np.full(PEOPLE, scale / 2)
        for trial in range(1, trials + 1):
            mean = np.where(rng.random(PEOPLE) < hazard, rng.uniform(0.15, 0.85, PEOPLE) * scale, mean)
            mean = rng.normal(mean, drift).clip(0.15 * scale, 0.85 * scale)
            reward, answer = rng.normal(mean, sd).clip(0, scale).round(), rng.normal(belief, noises)
            answer = np.where(rng.random(PEOPLE) < lapses * second, rng.uniform(0, scale, PEOPLE), answer)
            own = {"participant": range(PEOPLE), "group": np.where(second, "B", "A"), "reward": reward}
            stated = {"run": run, "trial": trial, "sd": sd, "drift": drift, "hazard": hazard}
            rows.append(pd.DataFrame(own | stated | {"prediction": answer.clip(0, scale).round()}))
            belief = belief + (rates + 0.3 * (abs(reward - belief) > 2.5 * sd)) * (reward - belief)
    return pd.concat(rows)


def findings(trials: pd.DataFrame, scale: int) -> tuple[bool, bool]:
    """Return whether anything differs in the plain measures, by Bonferroni's rule, and whether `fit` finds that."""
    results = api.fit(trials, ["rw"], pooling=False, scale=scale, cue="none")
    plain, groups = results.groups.findings.personal, [x.labels["group"] for x in results.selection.subjects]
    ps = ttest_ind(*(own for _, own in plain.groupby(groups)), equal_var=False).pvalue
    return ps.min() * len(ps) < 0.05, results.effects["p"].min() < 0.05


def main(studies: int) -> int:
    targets, rng = Targets(), np.random.default_rng(0)
    for design, (scale, *_) in DESIGNS.items():
        for kind, (*_, faster) in KINDS.items():
            plain, found = np.mean([findings(study(rng, design, kind), scale) for _ in range(studies)], axis=0)
            print(f"{design}, {kind}: a finding in {found:.0%} of studies, and in {plain:.0%} without the correction")
            if not faster:  # 5%, and two standard errors for the luck of these studies
                targets.at_most("False findings", found, 0.05 + 2 * np.sqrt(0.05 * 0.95 / studies))
    return targets.status


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 100))
