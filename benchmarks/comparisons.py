"""How often `fit`'s comparisons find a difference, in independent studies of people from people.py.

python benchmarks/comparisons.py [STUDIES]
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from people import PLAIN, Kind, Manner, pearce_hall, play
from predtask.analysis.fitting import fit_selection
from predtask.models.families import FAMILIES
from predtask.tasks.prediction import PREDICTION
from predtask.trials.selection import Selection
from targets import Targets

FAMILY = FAMILIES["prediction"]
USUAL = pearce_hall(nu=(0.5, 0.5)), PLAIN
CASES: dict[str, tuple[tuple[Kind, Manner], tuple[Kind, Manner], str]] = {  # each group's people, and what differs
    "B forgets 15%": (USUAL, (pearce_hall(nu=(0.5, 0.5), to_middle=0.15), PLAIN), "forgetting"),
    "B lapses on 8%": (USUAL, (USUAL[0], Manner(lapse=0.08)), "lapse"),
    "nu is 1 in A and 0 in B": ((pearce_hall(nu=(1, 1)), PLAIN), (pearce_hall(), PLAIN), "scaling"),
}


def between(case: str, seed: int, *, pooling: bool, people: int = 40) -> pd.Series:
    """Each parameter's corrected p."""
    rng = np.random.default_rng([seed, len(case)])
    subjects = [
        replace(play(*CASES[case][place], slot, rng), id=f"{group}{slot}", labels={"group": group})
        for place, group in enumerate("AB")
        for slot in range(1, people + 1)
    ]
    models = [FAMILY.model("adaptive_ph" if pooling else "running_mean")]
    return fit_selection(Selection(PREDICTION, FAMILY, subjects), models, pooling=pooling).effects.set_index(
        "parameter"
    )["p"]


def within(seed: int, people: int = 24) -> pd.DataFrame:
    """Two groups, two sessions and a covariate, none of which matters. People keep their parameters."""
    rng, subjects = np.random.default_rng(seed), []
    for slot in range(1, people + 1):
        person, labels = pearce_hall(nu=(0, 1))(rng), {"group": "AB"[slot % 2], "score": f"{rng.normal():.3f}"}
        subjects += [
            replace(
                play(lambda _, own=person: own, PLAIN, slot + 7 * day, rng),
                id=str(slot),
                labels=labels | {"session": session},
            )
            for day, session in enumerate(("pre", "post"))
        ]
    selection = Selection(PREDICTION, FAMILY, subjects)
    return fit_selection(selection, [FAMILY.model("adaptive_ph")], compare=["group", "session", "score"]).effects


def main(studies: int) -> int:
    targets = Targets()
    with Parallel(-1) as parallel:
        for case, (*_, differs) in CASES.items():
            # Alone, `scaling` gets the whole 5%, which is the harder test of it.
            alone = (
                pd.DataFrame(parallel(delayed(between)(case, seed, pooling=False) for seed in range(studies))) < 0.05
            )
            every = (
                pd.DataFrame(parallel(delayed(between)(case, seed, pooling=True) for seed in range(studies // 8)))
                < 0.05
            )
            print(f"{case}. With the hierarchical fit: {every.mean().round(2).to_dict()}")
            if differs == "scaling":
                targets.at_least("`scaling` differs", alone["scaling"].mean(), 0.9)
            else:
                targets.at_most("`scaling` differs", alone["scaling"].mean(), 0.07)
                targets.at_least(f"`{differs}` differs", every[differs].mean(), 0.9)
        tables = parallel(delayed(within)(seed) for seed in range(studies // 3))
    plain = pd.concat(tables).assign(found=lambda rows: rows["p_uncorrected"] < 0.05)
    print(
        "With nothing to find, uncorrected:",
        *(plain.groupby(by)["found"].mean().round(3).to_dict() for by in ("column", "parameter")),
    )
    targets.at_most("Any corrected p below 0.05", np.mean([table["p"].min() < 0.05 for table in tables]), 0.07)
    return targets.status


if __name__ == "__main__":
    import comparisons  # so that the workers find its functions by name

    sys.exit(comparisons.main(int(sys.argv[1]) if sys.argv[1:] else 200))
