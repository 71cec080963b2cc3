"""How often the verdict on scaling says Yes: for people who scale their errors, and for several kinds who don't."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd

from predtask.analysis.jobs import run_jobs
from predtask.analysis.models.base import Subject
from predtask.analysis.planning.effects import POWER as ENOUGH
from predtask.analysis.planning.recovery import SLOTS, Population, RecoveryRequest, SimulatedStudy
from predtask.analysis.report.blocks import Block, Figure, Highlight, Table
from predtask.analysis.report.figures import COLORS, Axis, Chart, Dots, Guide, Line, Mark, draw
from predtask.analysis.report.planning import Names, participants
from predtask.analysis.statistics import FEWEST_PEOPLE, Array
from predtask.core.errors import Refusal, say
from predtask.core.files.sheets import MISSING, read_sheet
from predtask.tasks.prediction.models.learners import ADAPTIVE_PH, FLEXIBLE, PH, RUNNING_MEAN
from predtask.tasks.prediction.verdict.estimate import MODEL, Scaling, measure_scaling, p_above
from predtask.tasks.prediction.verdict.flips import FEWEST_COINS, LEVEL, p_value
from predtask.tasks.prediction.verdict.pairs import pairs_of
from predtask.tasks.prediction.verdict.twins import TWINS, difference, weight

SIZES = (5, 10, 15, 20, 27, 40, 60, 100)
STUDIES = 4000
POOL_PER_PERSON = 4  # with so many, the pool's luck moves a drawn study's mean by half of its standard error
FLIP_BITS = 10  # each drawn study is tested on 2**10 flips, which is quicker than `fit` and as exact
# A small study pays for its other coefficients, and for the jackknife's caution, as if it had this many people fewer.
PEOPLE_SPENT = 2.5
PEARCE_HALL = {
    "plain": {"c": 1, "anchor": 0},
    "larger_c": {"c": 2, "anchor": 0},
    "from_own_answer": {"c": 1, "anchor": 1},
}
KINDS = {
    "power": "People who scale",
    "false_positives_plain": "No scaling: plain Pearce-Hall",
    "false_positives_larger_c": "No scaling: twice the weight of surprise",
    "false_positives_from_own_answer": "No scaling: updates from their own answer",
    "false_positives_running_mean": "No scaling: running mean",
}
QUESTION = "How many people does it take to show that they scale their errors?"


def pilot_scaling(pilot: Path | None) -> float | None:
    """Return the mean `scaling` of the verdicts beside a pilot's fits, if there are any that the data support."""
    if pilot is None or not (path := (pilot if pilot.is_dir() else pilot.parent) / "verdict.tsv").is_file():
        return None
    sheet = read_sheet(path, ["n", "mean"], remedy="Give the folder as `fit` wrote it.")
    counts, methods = sheet.numbers("n", 0, required=True), sheet.cells("method")
    # The twins' measure leads, where anyone counts for it.
    has_twins = any(n and method == TWINS for n, method in zip(counts, methods, strict=True))
    sheet = sheet.where([row for row, n in enumerate(counts) if n and (methods[row] == TWINS) == has_twins])
    means, counts = sheet.numbers("mean", required=True), sheet.numbers("n")
    # A pilot that is merely small gets no verdict either, but its measure is a fair estimate.
    fewest, reasons = FEWEST_COINS if has_twins else FEWEST_PEOPLE, zip(counts, sheet.cells("reason"), strict=True)
    supported = [n if n < fewest or reason.lower() in MISSING else 0 for n, reason in reasons]
    if not any(supported):
        say(f"{path} gives no verdict, so the power is for the typical range of `nu`, and not for the pilot's scaling.")
        return None
    return float(np.clip(np.average(means, weights=supported), -3, 3))


def kinds(populations: Mapping[str, Population], pilot_scaling: float | None) -> dict[str, Population]:
    """Return the kinds of people who scale and who don't, by their column of power.tsv."""
    plain, flexible = populations[PH.name], populations[FLEXIBLE.name]
    found = {"power": populations[ADAPTIVE_PH.name]}
    if pilot_scaling is not None and flexible.pilot:
        # The fitted `nu` and `scaling` soak up other misfit, so the size of the effect comes from the pilot's verdict.
        found["power"] = replace(flexible, ranges={"scaling": (pilot_scaling, pilot_scaling), **flexible.ranges})
    elif found["power"].pilot:
        found["power"] = replace(found["power"], ranges={"nu": ADAPTIVE_PH.free["nu"].typical, **found["power"].ranges})
    for kind, values in PEARCE_HALL.items():
        ranges = {**plain.ranges, "scaling": (0, 0), **{name: (x, x) for name, x in values.items()}}
        found[f"false_positives_{kind}"] = Population(FLEXIBLE, ranges, plain.pilot)
    return found | {"false_positives_running_mean": populations[RUNNING_MEAN.name]}


def pool_of(study: SimulatedStudy, population: Population, people: int) -> Scaling:
    """Return the measure of scaling in so many simulated people."""
    scaling = measure_scaling([study.person(population, number)[0] for number in range(people)])
    if len(scaling.ids) < 2:
        needs = "a design with two SDs or more, and a --pool of several"
        raise Refusal(f"The verdict needs {needs}. Skip it with --pool 0.")
    return scaling


def drawn_studies(pool: Scaling, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the measure and its standard error in each of many studies, drawn with replacement from the pool."""
    chosen = rng.integers(len(pool.ids), size=(STUDIES, size))
    weights = pool.information[chosen] / pool.information[chosen].sum(axis=1, keepdims=True)
    away = (pool.own[chosen] - pool.mean) * np.sqrt(1 + PEOPLE_SPENT / size)
    means = (weights * away).sum(axis=1, keepdims=True)
    return pool.mean + means[:, 0], np.sqrt(((weights * (away - means)) ** 2).sum(axis=1) * size / (size - 1))


def share_of_yes(pool: Scaling, size: int, rng: np.random.Generator, level: float = LEVEL) -> float:
    """Return how often a study of this size, drawn from the pool, gets a Yes."""
    means, errors = drawn_studies(pool, size, rng)
    return float(np.mean(p_above(means, errors, size) < level))


def twin_score(subject: Subject) -> float:
    """Return what a person adds to the twins' test, which is 0 if they don't count."""
    if not (pairs := pairs_of(subject)):
        return 0.0
    found = difference(subject, pairs)
    return float(found.scaling * weight(np.asarray(found.information)))


def twins_share_of_yes(
    scores: Array, size: int, rng: np.random.Generator, level: float = LEVEL, *, toss: bool = False
) -> float:
    """Return how often a study of this size, drawn from a pool's scores, gets a Yes from its twins.

    With `toss`, each drawn person gets a fresh coin, which is valid only for people who ignore the cue.
    """
    studies = rng.choice(scores, (STUDIES, size)) * (rng.choice([-1, 1], (STUDIES, size)) if toss else 1)
    return float(np.mean([p_value(batch, FLIP_BITS) < level for batch in np.split(studies, 20)]))


class VerdictPower:
    """The `PowerAnalysis` of the verdict on scaling, by the method that would lead the report of `fit`.

    A user's own model gets a column of its own, `yes_NAME`.
    """

    def __init__(self, asked: RecoveryRequest) -> None:
        own = {f"yes_{name}": each for name, each in asked.chosen.items() if name not in asked.family.models}
        self._kinds = kinds(asked.everyone, pilot_scaling(asked.pilot)) | own
        self._names = Names(asked)
        # As a primary test, the verdict shares its level with the plan's others.
        self._level = LEVEL / (asked.plan.size(asked.protocol) if asked.plan and asked.plan.has_verdict else 1)
        self._study, self._pool, self._groups = asked.first, asked.pool, len(asked.protocol.groups) or 1
        # One round of slots, played by people who answer every trial, shows what the design allows.
        plain = Population(
            PH, {"alpha": (0.5, 0.5), "gamma": (0.1, 0.1), "noise": (asked.protocol.ends.length / 25,) * 2}
        )
        self._round = [self._study.person(plain, number)[0] for number in range(SLOTS)]
        self._method = TWINS if any(map(pairs_of, self._round)) else MODEL
        if self._method == TWINS:  # people who share a slot share its coin, so each needs their own
            slots, session = range(1, self._pool + 1), self._study.designs[0].session
            self._study = replace(
                self._study, designs=[asked.optimized.design(asked.protocol, n, session) for n in slots]
            )

    def _column(self, name: str) -> tuple[list[float], str | None]:
        """Return one kind's share of Yes at each size of study, and any reason why they would get no verdict."""
        population, rng = self._kinds[name], np.random.default_rng(self._study.seed)
        if self._method == TWINS:
            scores = np.array([twin_score(self._study.person(population, n)[0]) for n in range(self._pool)])
            toss = name.startswith("false_")
            return [twins_share_of_yes(scores, size, rng, self._level, toss=toss) for size in SIZES], None
        scaling = pool_of(self._study, population, self._pool)
        shares = [0.0 if scaling.obstacle else share_of_yes(scaling, size, rng, self._level) for size in SIZES]
        return shares, scaling.obstacle

    def _sentence(self, powers: Sequence[float], obstacle: str | None) -> str:
        if obstacle:
            return f"Such a study would get no verdict on scaling. {obstacle}"
        verdict = "A group's own verdict on scaling" if self._groups > 1 else "The verdict on scaling"
        verdict += " from the twin pots" if self._method == TWINS else ""
        if enough := [size for size, power in zip(SIZES, powers, strict=True) if power >= ENOUGH]:
            return f"{verdict} has at least 80% power with {participants(enough[0], self._groups)}."
        return f"{verdict} doesn't reach 80% power with {participants(SIZES[-1], self._groups)}."

    def _finding(self, table: pd.DataFrame) -> Highlight:
        enough = table[table["power"] >= ENOUGH]
        row = enough.iloc[0] if len(enough) else table.iloc[-1]
        people = participants(row["participants"], self._groups)
        false = max(row[name] for name in self._kinds if name.startswith("false_"))
        size = "That is the smallest size tried that reaches 80% power: it" if len(enough) else "That size only"
        text = (
            f"{size} has {row['power']:.0%}{' power' * enough.empty}{', within one group' * (self._groups > 1)}, for "
            f"{self._names.people(self._kinds['power'])}. Four kinds of people who don't scale get a false Yes in up "
            f"to {false:.1%} of such studies."
        )
        if self._pool < POOL_PER_PERSON * row["participants"]:
            text += f" A pool of {self._pool} is small for that size, so both rates may be far off: raise --pool."
        text += " This allows for the plan's correction among its primary tests." * (self._level < LEVEL)
        return Highlight(f"{QUESTION} {'More than ' * enough.empty}{people}.", text)

    def _figure(self, table: Table, labels: Mapping[str, str], sizes: str) -> Figure:
        colors, marks = dict(zip(labels, cycle(COLORS))), dict[bool, list[Mark]]()
        for name, color in colors.items():
            curve = [mark(table["participants"], table[name], color=color) for mark in (Line, Dots)]
            marks.setdefault(name.startswith("false_"), []).extend(curve)
        x, share = Axis(sizes, limits=(0,)), "Share of studies with a Yes"
        charts = [
            Chart(x, Axis(share, limits=(0, 1)), [Guide(y=ENOUGH), *marks[False]], "Power"),
            Chart(x, Axis(share, limits=(0, 2 * LEVEL)), [Guide(y=self._level), *marks[True]], "False positives"),
        ]
        caption = (
            f"How often the verdict on scaling says Yes. A dot is {STUDIES:,} simulated studies. The dashed lines are "
            f"{ENOUGH:.0%} power, and the test's one-sided level of {100 * self._level:.2g}%."
        )
        return draw("power", caption, charts, legend={labels[name]: color for name, color in colors.items()})

    def blocks(self) -> list[Block]:
        """Return the figure and power.tsv. Each group gets a verdict of its own, so participants count per group."""
        no_verdict = f"{QUESTION} This design can't show it."
        if self._method == MODEL and not (found := measure_scaling(self._round)).ids:
            reason = found.obstacle or "It needs cues to two SDs or more, with several answers at each."
            sentence = f"Such a study gets no verdict on scaling, so there is no power to work out. {reason}"
            return [Highlight(no_verdict, reason), sentence]
        shares, obstacles = zip(*run_jobs(self._column, list(self._kinds), "Trying the verdict"), strict=True)
        frame = pd.DataFrame({"participants": SIZES, **dict(zip(self._kinds, shares, strict=True))})
        expected, obstacle = self._kinds["power"], obstacles[0]  # the first kind is that of `power`
        counted = "per group" if self._groups > 1 else "in all"
        caption = (
            f"The share of studies with a Yes. Those who scale are {self._names.people(expected)} "
            f"({self._names.ranges(expected)}). Studies are drawn from one pool of {self._pool} people of each kind, "
            "so a column's rates share that pool's luck, the more so the larger the study."
        )
        if self._method == TWINS:
            caption += (
                " Each person of a pool has a schedule and a coin of their own. Those who ignore the cue get a fresh "
                "coin in each study, which takes the pool's luck out of the false positives."
            )
        labels = {name: KINDS.get(name, f"Your model {name.removeprefix('yes_')}") for name in self._kinds}
        sizes = f"Participants {counted}"
        saved = frame.assign(counted=counted, in_all=self._groups * frame["participants"], method=self._method)
        saved["level"] = 2 * self._level  # two-sided, as in the other tables
        table = Table("power", saved, caption, headings={"participants": sizes, **labels})
        finding = Highlight(no_verdict, obstacle) if obstacle else self._finding(frame)
        return [finding, self._sentence(shares[0], obstacle), self._figure(table, labels, sizes), table]


POWER = VerdictPower
