"""The default `fit` with its report, against version 0.2.0 in the same run, and as a study grows tenfold.

    python benchmarks/fit_command.py [--keep FOLDER] [--large]

It needs a quiet machine. Most of a first run goes into compiling version 0.2.0, which `--keep` saves for the next.
McGuire's people are timed if PREDTASK_REAL_DATA names a folder with mcguire-2014/. `--large` goes from 100 people to
1,000, in place of from 27 to 270.
"""

import argparse
import compileall
import os
import statistics
import sys
import tempfile
from pathlib import Path

from releases import ROOT, Cost, checkout, cost_of
from targets import Targets

RELEASE = "17e6611"
MCGUIRE = ["prediction=current prediction", "reward=current outcome", "sd=outcome noise"]


def main(folder: Path, out: Path, sizes: tuple[int, int]) -> int:
    old, new, data = folder / "release" / "experiment", ROOT / "experiment", folder / "data"
    if not old.exists():
        checkout(RELEASE, old.parent)
    for source in (old, new):
        compileall.compile_dir(source, quiet=1)  # as installing does
    if not data.exists():
        cost_of(old, "simulate", "--participants", 27, "--out", data)

    def fit(source: Path, *arguments: object) -> Cost:
        return cost_of(source, "fit", *arguments, "--out", out / str(source == old))

    targets = Targets()

    def compare(name: str, rounds: int, *arguments: object) -> None:
        pairs = [(fit(old, *arguments), fit(new, *arguments)) for _ in range(rounds)]
        before, now = (min(each) for each in zip(*pairs, strict=True))
        print(f"{name}: {now}; version 0.2.0: {before}")
        ratios = [after.seconds / first.seconds for first, after in pairs]
        targets.at_most("Share of its time", statistics.median(ratios), 0.5)

    for source in (old, new):
        fit(source, data)  # which compiles what it needs
    compare("27 simulated people", 3, data)
    if tables := sorted(Path(os.environ.get("PREDTASK_REAL_DATA", folder), "mcguire-2014").resolve().glob("*.tsv")):
        compare("McGuire's 16", 1, *tables, "--scale", 300, *(f"--column={each}" for each in MCGUIRE))

    if not (many := folder / f"data-{sizes[1]}").exists():
        cost_of(new, "simulate", "--participants", sizes[1], "--out", many)
    small, large = (fit(new, *(many / f"sub-{number:02}" for number in range(1, size + 1))) for size in sizes)
    print(f"{sizes[0]} people: {small}; {sizes[1]:,} people: {large}")
    targets.at_most("Times as long for ten times the people", large.seconds / small.seconds, 10)
    targets.at_most("Peak memory, in MB", large.megabytes, 1000)
    return targets.status


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--large", action="store_true")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(
            main((asked.keep or Path(scratch)).resolve(), Path(scratch), (100, 1000) if asked.large else (27, 270))
        )
