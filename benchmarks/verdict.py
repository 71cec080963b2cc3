"""How often the verdict says Yes, in independent studies of 27 people of each kind in people.py.

It also counts how often the report's other tests are significant: adaptation against performance, and carry-over.

    python benchmarks/verdict.py [--studies 400] [--further] [--study FOLDER]
"""

import argparse
import sys
import time
import zlib

import numpy as np
from joblib import Parallel, delayed

from people import FURTHER, KNOWN, SCALING, UNSEEN, study_of
from predtask.analysis import paper
from predtask.analysis.verdict import measure_scaling
from targets import Targets

KINDS = KNOWN | FURTHER | UNSEEN | SCALING


def one_study(kind: str, number: int, folder: str = ".") -> tuple[float, ...]:
    subjects = study_of(*KINDS[kind], [zlib.crc32(kind.encode()), number], study=folder)
    began = time.perf_counter()
    scaling = measure_scaling(subjects)
    seconds, verdict = time.perf_counter() - began, scaling.verdict
    _, p = paper.adaptation_against_performance(paper.performance(subjects, scaling))
    carried = paper.carry_over(paper.run_edges(subjects))["p_holm"].min()
    return verdict.scales, verdict.mean, p < 0.05, carried < 0.05, seconds


def main(studies: int, further: bool, folder: str) -> int:
    targets, found = Targets(), {}
    print("kind\tYes\tmean measure\tadaptation and performance\tcarry-over")
    with Parallel(-1) as parallel:
        for kind in (FURTHER if further else KNOWN | UNSEEN) | SCALING:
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
    parser = argparse.ArgumentParser()
    parser.add_argument("--studies", type=int, default=400)
    parser.add_argument("--further", action="store_true", help="the further kinds, in place of the main ones")
    parser.add_argument("--study", dest="folder", default=".", help="a study folder, for its schedules")
    sys.exit(main(**vars(parser.parse_args())))
