"""The hierarchical fits in independent studies of 27: errors, coverage, and how often the true model is named.

python benchmarks/hierarchy.py [STUDIES]
"""

import sys
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np
from joblib import Parallel, delayed

from predtask.analysis.pooled import Pooled, pool_models
from predtask.design.base import Design
from predtask.design.protocol import load_protocol
from predtask.models.base import Subject, Values
from predtask.models.families import FAMILIES
from predtask.models.fitter import Fitter
from predtask.models.simulation import draw_values, parameter_ranges, planned_subject
from predtask.study import DEFAULTS
from predtask.tasks.prediction import PREDICTION
from targets import Targets

FAMILY = FAMILIES["prediction"]
NAMES = ("alpha", "gamma", "nu")


@cache
def planned(slot: int) -> Subject:
    design = Design(load_protocol(DEFAULTS / "conditions"), slot)
    return planned_subject(FAMILY, design.protocol, "", [trial for run in PREDICTION.schedule(design) for trial in run])


def study(name: str, seed: int, settings: Sequence[str] = (), people: int = 27) -> tuple[list[Subject], list[Values]]:
    model, rng = FAMILY.model(name), np.random.default_rng([seed, *name.encode()])
    truths = [draw_values(parameter_ranges(model, settings, FAMILY.habits), rng) for _ in range(people)]
    return [FAMILY.simulate(model, each, planned(slot), rng) for slot, each in enumerate(truths, start=1)], truths


def pooled(subjects: Sequence[Subject], names: Sequence[str]) -> tuple[Pooled, dict[str, list[Values]]]:
    """And each person's own fits."""
    fitters, models = [Fitter(FAMILY, each) for each in subjects], [FAMILY.model(name) for name in names]
    own = {model.name: [fitter.fit(model).values for fitter in fitters] for model in models}
    return pool_models(FAMILY, subjects, models, own, only_contenders=len(names) > 1), own


def recovery(seed: int, settings: Sequence[str]) -> np.ndarray:
    """By parameter: mean squared error alone and pooled; coverage of people and of the mean; and convergence."""
    subjects, truths = study("adaptive_ph", seed, settings)
    found, own = pooled(subjects, ["adaptive_ph"])
    true, alone = (
        np.array([[each[name] for name in NAMES] for each in values]) for values in (truths, own["adaptive_ph"])
    )
    fit, middle = found.fits["adaptive_ph"], [np.mean(FAMILY.model("adaptive_ph").free[name].typical) for name in NAMES]
    estimate, low, high = (each[:, :3] for each in fit.people)
    of_people = [(alone - true) ** 2, (estimate - true) ** 2, (low <= true) & (true <= high)]
    of_mean = (fit.mean.low[:3] <= middle) & (middle <= fit.mean.high[:3])
    return np.array([*np.mean(of_people, axis=1), of_mean, [fit.converged] * 3])


def named(name: str, seed: int) -> str:
    best = pooled(study(name, seed)[0], list(FAMILY.models))[0].best
    return best.model.name if best else "none"


def main(studies: int) -> int:
    targets = Targets()
    with Parallel(-1) as parallel:
        for title, settings, most in (("Clean", (), 0.20), ("5% lapses", ("lapse=0.05",), 0.21)):
            alone, together, covered, of_mean, converged = np.mean(
                parallel(delayed(recovery)(seed, settings) for seed in range(studies)), axis=0
            )
            print(f"{title}: {converged[0]:.0%} converged. For {', '.join(NAMES)}:")
            print(f"  RMSE alone {np.sqrt(alone).round(3)}, pooled {np.sqrt(together).round(3)}")
            print(f"  coverage of people {covered.round(3)}, of the population's mean {of_mean.round(2)}")
            targets.at_most("RMSE of nu", np.sqrt(together[2]), most)
            targets.at_least("Lowest coverage of people", covered.min(), 0.90)
            targets.at_most("Highest coverage of people", covered.max(), 0.98)
        for name in ("bayes", "rw", "ph", "adaptive_ph"):
            counts = Counter(parallel(delayed(named)(name, seed) for seed in range(studies)))
            print(f"Named for `{name}` learners: {dict(counts)}")
            targets.at_least("The true model is named", counts[name] / studies, 0.90)
    return targets.status


if __name__ == "__main__":
    import hierarchy  # so that the workers find its functions by name

    sys.exit(hierarchy.main(int(sys.argv[1]) if sys.argv[1:] else 100))
