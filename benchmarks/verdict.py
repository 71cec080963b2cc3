"""How often the verdict says Yes, in independent studies of 27 people of each kind in people.py.

It also counts how often the report's other tests are significant: adaptation against performance, and carry-over.

    python benchmarks/verdict.py [STUDIES [STUDY_FOLDER]]
"""

import sys
import time
import zlib

import numpy as np
from joblib import Parallel, delayed

from people import KNOWN, SCALING, UNSEEN, study_of
from predtask.analysis import paper
from predtask.analysis.verdict import measure_scaling
from targets import Targets

KINDS = KNOWN | UNSEEN | SCALING


def one_study(kind: str, number: int, folder: str = ".") -> tuple[float, ...]:
    subjects = study_of(*KINDS[kind], [zlib.crc32(kind.encode()), number], study=folder)
    began = time.perf_counter()
    scaling = measure_scaling(subjects)
    seconds, verdict = time.perf_counter() - began, scaling.verdict
    _, p = paper.adaptation_against_performance(paper.performance(subjects, scaling))
    carried = paper.carry_over(paper.run_edges(subjects))["p_holm"].min()
    return verdict.scales, verdict.mean, p < 0.05, carried < 0.05, seconds


def main(studies: int, folder: str) -> int:
    targets, found = Targets(), {}
    print("kind\tYes\tmean measure\tadaptation and performance\tcarry-over")
    with Parallel(-1) as parallel:
        for kind in KINDS:
            found[kind] = np.mean(parallel(delayed(one_study)(kind, number, folder) for number in range(studies)), 0)
            yes, mean, related, carried, _ = found[kind]
            print(f"{kind}\t{yes:.1%}\t{mean:.3f}\t{related:.1%}\t{carried:.1%}", flush=True)
    plain, sloppy = (found.pop(kind) for kind in SCALING)
    without = np.array(list(found.values()))
    targets.at_most("Yes without scaling, at worst", without[:, 0].max(), 0.07)
    targets.at_least("Yes for adaptive_ph", plain[0], 0.85)
    targets.at_least("The same with lapses, repeats and forgetting", sloppy[0], 0.70)
    targets.at_most("Adaptation and performance related without scaling, over all kinds", without[:, 2].mean(), 0.07)
    targets.at_most("Carry-over found, over all kinds", without[:, 3].mean(), 0.07)
    targets.at_most("Seconds for a verdict", plain[4], 1)
    return targets.status


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 400, sys.argv[2] if sys.argv[2:] else "."))
