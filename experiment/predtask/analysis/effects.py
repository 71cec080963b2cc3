"""Differences between groups and sessions, and slopes on covariates. docs/designs.md gives the method."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from predtask.analysis.cells import SCALING, Measure
from predtask.analysis.paper import holm
from predtask.analysis.verdict import FEWEST_PEOPLE
from predtask.errors import Refusal, listed, suggest
from predtask.files.sheets import MISSING, NUMBER, column_key, unwrapped
from predtask.models.lanes import Array
from predtask.models.prediction import correlation
from predtask.trials.selection import Selection

EFFECT_COLUMNS = ["column", "contrast", "model", "parameter", "n", "estimate", "low", "high", "p", "p_uncorrected"]
RELIABILITY_COLUMNS = ["sessions", "model", "parameter", "n", "r", "low", "high"]
LEVEL = 0.05
MOST_LEVELS = 8
Rows = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Factor:
    name: str
    levels: list[str]  # none for a covariate
    values: Array  # by subject: the level's number, or the covariate; NaN where it is unknown

    @property
    def columns(self) -> Array:
        """In a regression, beside an intercept."""
        values = self.values[:, np.newaxis]
        if not self.levels:
            return (values - np.nanmean(values)) / np.nanstd(values)
        return 1.0 * (values == np.arange(1, len(self.levels)))


def factor(selection: Selection, name: str) -> Factor:
    """A column of numbers is a covariate, if it has more than two values. `NAME:levels` says otherwise."""
    name, _, as_levels = column_key(name).partition(":")
    known = list(dict.fromkeys(label for each in selection.subjects for label in each.labels))
    if name not in known or as_levels not in ("", "levels"):
        remedy = suggest(name, known) if known else "Join a table that has it, with --with."
        raise Refusal(f"--compare {name}: there is no such column that holds for a whole session of a person. {remedy}")
    cells, levels = [each.labels.get(name) for each in selection.subjects], selection.levels(name)
    words = [level for level in levels if not NUMBER.fullmatch(unwrapped(level))]
    if len(levels) > 2 and len(words) < len(levels) / 2 and not as_levels and name not in ("group", "session"):
        for word in (word for word in words if word.lower() not in MISSING):
            raise Refusal(
                f"--compare {name}: it holds numbers, but also {word[:40]!r}. Correct that, or leave it empty."
            )
        numbers = [
            math.nan if cell is None or cell.lower() in MISSING else float(unwrapped(cell).replace(",", "."))
            for cell in cells
        ]
        return Factor(name, [], np.array(numbers))
    if not 2 <= len(levels) <= MOST_LEVELS:
        raise Refusal(
            f"--compare {name}: it needs 2 to {MOST_LEVELS} values, but has {listed(levels)}. Choose another column."
        )
    places = {level.lower(): place for place, level in enumerate(levels)}
    return Factor(name, levels, np.array([math.nan if cell is None else places[cell.lower()] for cell in cells]))


class Contrast(NamedTuple):
    column: str
    name: str
    rows: Rows
    design: Array  # of those rows
    weights: Array  # of its columns


class Estimate(NamedTuple):
    people: int
    value: float
    variance: float  # that more people would shrink
    doubt: float  # the rest
    freedom: float

    @property
    def error(self) -> float:
        return math.sqrt(self.variance + self.doubt)


def _rows(people: NDArray[np.int64], known: Rows, *factors: Factor) -> Rows:
    """Where a factor changes within people, only those who have it both ways count."""
    rows = known & ~np.isnan(sum(each.values for each in factors))
    for each in (each for each in factors if each.levels):
        both = Counter(person for person, _ in set(zip(people[rows], each.values[rows], strict=True)))
        within = np.array([both[person] > 1 for person in people]) & rows
        rows = within if len(set(people[within])) >= FEWEST_PEOPLE else rows
    return rows


def _adjusted(design: Array, rows: Rows, others: Sequence[Factor]) -> Array:
    """With each other factor that is known for these rows, and isn't the same thing by another name."""
    for each in (each for each in others if not np.isnan(each.values[rows]).any()):
        for column in each.columns[rows].T:
            wider = np.column_stack([design, column])
            design = wider if np.linalg.matrix_rank(wider) > np.linalg.matrix_rank(design) else design
    return design


def contrasts(
    compared: Sequence[Factor], held: Sequence[Factor], people: NDArray[np.int64], known: Rows
) -> Iterator[Contrast]:
    """`held` are allowed for, but not tested. A contrast with too few people on a side is left out."""

    def enough(rows: Rows) -> bool:
        return len(set(people[rows])) >= FEWEST_PEOPLE

    def of(
        column: str, name: str, rows: Rows, tested: Array, beside: Sequence[Array], weight: float = 1
    ) -> Iterator[Contrast]:
        others = [each for each in (*compared, *held) if each.name not in column.split(":")]
        rest = np.column_stack([np.ones(len(rows)), *beside])[rows]
        explained = _adjusted(rest, rows, [each for each in others if each in compared])
        # An interaction that the other columns make up, as in a crossover, is no test of its own.
        if beside and np.linalg.matrix_rank(np.column_stack([explained, tested[rows]])) == np.linalg.matrix_rank(
            explained
        ):
            return
        design = _adjusted(np.column_stack([tested[rows], rest]), rows, others)
        yield Contrast(column, name, rows, design, np.eye(design.shape[1])[0] * weight)

    def pairs(each: Factor) -> Iterator[tuple[str, Factor]]:
        for (a, one), (b, other) in combinations(enumerate(each.levels), 2):
            values = np.select([each.values == a, each.values == b], [0.0, 1.0], np.nan)
            yield f"{other} - {one}", Factor(each.name, [one, other], values)

    for each in compared:
        if not each.levels and enough(rows := _rows(people, known, each)) and np.ptp(each.values[rows]) > 0:
            yield from of(each.name, "slope", rows, each.columns[:, 0], [], 1 / float(np.nanstd(each.values)))
        for name, two in pairs(each):
            rows = _rows(people, known, two)
            if all(enough(rows & (two.values == side)) for side in (0, 1)):
                yield from of(each.name, name, rows, two.values, [])
    for first, second in combinations(compared, 2):
        for (name, one), (other_name, other) in product(pairs(first), pairs(second)):
            rows = _rows(people, known, one, other)
            if all(enough(rows & (one.values == a) & (other.values == b)) for a, b in product((0, 1), repeat=2)):
                title = f"({name}) x ({other_name})"
                yield from of(
                    f"{one.name}:{other.name}", title, rows, one.values * other.values, [one.values, other.values]
                )


def estimate(contrast: Contrast, measure: Measure, people: NDArray[np.int64]) -> Estimate:
    """By least squares, with the error from leaving out one person at a time."""
    x, y = contrast.design, measure.shares[contrast.rows]
    persons = np.unique(people[contrast.rows], return_inverse=True)[1]
    weights, count = contrast.weights @ np.linalg.pinv(x), persons.max() + 1
    own, pulls = np.zeros((count, *(x.T @ x).shape)), np.zeros((count, x.shape[1]))
    np.add.at(own, persons, x[:, :, np.newaxis] * x[:, np.newaxis])
    np.add.at(pulls, persons, x * (y - x @ np.linalg.lstsq(x, y)[0])[:, np.newaxis])
    shifts = (np.linalg.pinv(x.T @ x - own, hermitian=True) @ pulls[..., np.newaxis])[..., 0] @ contrast.weights
    by_cell = np.bincount(measure.cells[contrast.rows].astype(int), weights, len(measure.doubts))
    leverage = np.bincount(persons, weights**2)  # few people who carry much of it leave few degrees of freedom
    freedom = max(leverage.sum() ** 2 / (leverage**2).sum() - 2, 2)
    return Estimate(int(count), float(weights @ y), float(shifts @ shifts), float(by_cell**2 @ measure.doubts), freedom)


def person_numbers(selection: Selection) -> NDArray[np.int64]:
    return np.unique([each.id for each in selection.subjects], return_inverse=True)[1]


def estimates(
    selection: Selection, compared: Sequence[Factor], held: Sequence[Factor], measures: Sequence[Measure]
) -> list[tuple[Contrast, Measure, Estimate]]:
    people = person_numbers(selection)
    found = [
        (contrast, measure, estimate(contrast, measure, people))
        for measure in measures
        for contrast in contrasts(compared, held, people, ~np.isnan(measure.shares))
    ]
    order = list(dict.fromkeys(contrast[:2] for contrast, _, _ in found))
    return sorted(found, key=lambda each: order.index(each[0][:2]))


def left_out(selection: Selection, column: str, found: Sequence[tuple[Contrast, Measure, Estimate]]) -> list[str]:
    """The people who are in none of a column's own contrasts."""
    rows = sum(contrast.rows for contrast, _, _ in found if contrast.column == column)
    inside = {selection.subjects[place].id for place in np.flatnonzero(rows)}
    return list(dict.fromkeys(each.id for each in selection.subjects if each.id not in inside))


def effects_table(found: Sequence[tuple[Contrast, Measure, Estimate]]) -> pd.DataFrame:
    """The tests of `scaling` are one family and all others a second. Each gets Holm's, at half the level."""
    rows = []
    for contrast, measure, each in found:
        reach, p = (
            stdtrit(each.freedom, 0.975) * each.error,
            2 * stdtr(each.freedom, -abs(each.value) / max(each.error, 1e-12)),
        )
        names = contrast.column, contrast.name, measure.model, measure.parameter
        rows.append((*names, each.people, each.value, each.value - reach, each.value + reach, p, p))
    table = pd.DataFrame(rows, columns=EFFECT_COLUMNS)
    families = table.groupby(table["parameter"] == SCALING)["p"]
    return (
        table.assign(p=(families.ngroups * families.transform(lambda ps: holm(ps.to_numpy()))).clip(upper=1))
        if rows
        else table
    )


def retest_pairs(selection: Selection, measure: Measure, one: str, other: str) -> Array:
    """A row for each person with both sessions: their shares, less their cells' means."""
    away = measure.shares - pd.Series(measure.shares).groupby(measure.cells).transform("mean").to_numpy()
    found = {(each.id, each.labels.get("session")): x for each, x in zip(selection.subjects, away, strict=True)}
    pairs = np.array(
        [
            [found.get((label, session), np.nan) for session in (one, other)]
            for label in dict.fromkeys(key[0] for key in found)
        ]
    )
    return np.asarray(pairs[~np.isnan(pairs).any(axis=1)])


def reliability_table(selection: Selection, measures: Sequence[Measure]) -> pd.DataFrame:
    rows = []
    for sessions, measure in product(combinations(selection.levels("session"), 2), measures):
        pairs = retest_pairs(selection, measure, *sessions)
        if len(pairs) >= FEWEST_PEOPLE and abs(r := correlation(*pairs.T)) < 1:
            low, high = np.tanh(math.atanh(r) + np.array([-1.96, 1.96]) / math.sqrt(len(pairs) - 3))
            rows.append((", ".join(sessions), measure.model, measure.parameter, len(pairs), r, low, high))
    return pd.DataFrame(rows, columns=RELIABILITY_COLUMNS)
