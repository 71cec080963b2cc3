"""How often the verdict on scaling says yes: for people who scale their errors, and for three kinds who don't."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from predtask.analysis.paper import says_yes
from predtask.models.learners import ADAPTIVE_PH, FLEXIBLE, PH
from predtask.power.recovery import Population, SimulatedStudy

SIZES = (5, 10, 15, 20, 27, 40, 60, 100)
STUDIES = 2000
# Each is a Pearce-Hall learner; the last two fool `nu`.
NON_SCALING = {
    "plain": {"c": 1, "anchor": 0},
    "larger_c": {"c": 2, "anchor": 0},
    "from_own_answer": {"c": 1, "anchor": 1},
}


def non_scaling(plain: Population) -> dict[str, Population]:
    return {
        f"false_positives_{kind}": Population(
            FLEXIBLE, {**plain.ranges, "scaling": (0, 0), **{name: (x, x) for name, x in values.items()}}, plain.pilot
        )
        for kind, values in NON_SCALING.items()
    }


def verdict_power(simulated_study: SimulatedStudy, populations: Mapping[str, Population], pool: int) -> pd.DataFrame:
    """Studies of each size are drawn, with replacement, from a pool of fitted people of each kind."""
    # A pilot's `nu` soaks up other misfit, so its flexible fits are the fairer guess at the next participants.
    expected = populations[FLEXIBLE.name if populations[FLEXIBLE.name].pilot else ADAPTIVE_PH.name]
    table: dict[str, object] = {"participants": SIZES}
    for name, population in ({"power": expected} | non_scaling(populations[PH.name])).items():
        scalings = simulated_study.fits(population, pool, [FLEXIBLE], name.replace("_", " ").capitalize())[
            "scaling"
        ].to_numpy()
        rng = np.random.default_rng(simulated_study.seed)
        table[name] = [np.mean([says_yes(study) for study in rng.choice(scalings, (STUDIES, size))]) for size in SIZES]
    return pd.DataFrame(table)
