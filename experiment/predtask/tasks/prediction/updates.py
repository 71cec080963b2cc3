"""How people update their predictions, without a fitted model: learning.tsv and updates.tsv.

An *update* is a series' next prediction less this one, and the *error* is the reward less this prediction.

Noise in an answer enters both, so a regression of one on the other takes it for learning. The *corrected* form of each
measure is free of that. Its instrument is the error of a reference learner, who sees the rewards but not the answers.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from predtask.analysis.models.base import Subject
from predtask.analysis.statistics import Array
from predtask.analysis.trials.rows import grouped
from predtask.tasks.prediction.design.pots import NO_CUE
from predtask.tasks.prediction.models.matrix import ends
from predtask.tasks.prediction.models.variant import column_or_blanks, cued_sds

FIRST_UNCERTAINTY = 0.5
TERMS = ("error", "changepoint", "uncertainty", "oddball")  # the coefficients of updates.tsv
SETTINGS = ("sd", "drift", "hazard")  # of a pot, which a learning rate may depend on
REFERENCE_RATE = 0.5  # of the reference learner for a pot's learning rate
OPENING_REWARDS = 5  # a reference learner starts at the median of so many, which an oddball hardly moves
UPDATES_PER_SLOPE = 10  # from fewer, one person's value can lie so far out that it decides a comparison
IN_BLOCKS = 2 / 3  # pots come in blocks if over this share of trials have the pot of the trial before


def after_gaps(subject: Subject) -> np.ndarray:
    """Return a mask of the rows before which the table has evidently left out a trial that may be their series'.

    `trial` may count a run's trials or each pot's, in steps of any size. Uneven steps show nothing.
    """
    trials, series, found = subject["trial"], subject["series"], np.zeros(len(subject.firsts), dtype=bool)
    for fold in np.unique(subject["fold"]):
        run = np.flatnonzero(subject["fold"] == fold)
        counts_run = len(np.unique(trials[run])) == len(run)
        for rows in [run] if counts_run else [run[series[run] == each] for each in np.unique(series[run])]:
            rows = rows[np.argsort(trials[rows])]
            steps, pots = np.diff(trials[rows]), series[rows]
            if not len(steps) or not (unit := steps.min()) or (steps % unit).any() or (steps == unit).mean() <= 0.5:
                continue
            in_blocks = (np.diff(pots) == 0).mean() > IN_BLOCKS  # then the absent trial is of a pot on either side
            for gap in np.flatnonzero(steps > unit):
                for pot in set(pots[gap : gap + 2] if in_blocks else pots):
                    found[rows[gap + 1 :][pots[gap + 1 :] == pot][:1]] = True
    return found


def slopes(terms: Array, updates: Array, instruments: Array | None = None) -> Array:
    """Return the coefficients of a regression on the `terms` and a constant, or NaN where they can't be told apart.

    With `instruments`, one for each term, it is Fuller's (1977) estimator. Unlike plain two-stage least squares, that
    stays bounded where an instrument is weak. Without them, it is least squares.
    """
    size, ones = terms.shape[1], np.ones((len(terms), 1))
    design = np.hstack([terms, ones])
    if (freedom := len(design) - size - 1) < 1 or np.linalg.matrix_rank(design) <= size:
        return np.full(size, np.nan)
    if instruments is not None:
        instruments = np.hstack([instruments, ones])
        explained = instruments @ np.linalg.lstsq(instruments, design)[0]
        weights = explained + (design - explained) / freedom
        design, updates = weights.T @ design, weights.T @ updates
    return np.asarray(np.linalg.lstsq(design, updates)[0][:size])


def _opening_belief(rewards: Array) -> float:
    shown = rewards[~np.isnan(rewards)][:OPENING_REWARDS]
    return float(np.median(shown)) if len(shown) else math.nan


def _reference_errors(subject: Subject) -> Array:
    """Return the errors of a learner with a constant rate. A series' first trial has none."""
    found = np.empty(len(subject.firsts))
    for rows in subject.slices:
        belief = _opening_belief(subject["reward"][rows])
        for row, reward in enumerate(subject["reward"][rows].tolist(), rows.start):
            found[row] = reward - belief
            belief += 0 if math.isnan(reward) else REFERENCE_RATE * (reward - belief)
    return np.where(subject.firsts, np.nan, found)


class Steps(NamedTuple):
    """Each trial's error and the update that followed it, in points. Either is NaN where it isn't known."""

    errors: Array
    updates: Array
    instruments: Array | None  # for a corrected rate

    @classmethod
    def of(cls, subject: Subject, *, corrected: bool = False) -> "Steps":
        answers = subject["prediction"]
        following = np.where(np.roll(subject.firsts | after_gaps(subject), -1), np.nan, np.roll(answers, -1))
        return cls(subject["reward"] - answers, following - answers, _reference_errors(subject) if corrected else None)

    def rate(self, rows: np.ndarray) -> tuple[int, float]:
        """Return how many updates these rows have, and their slope on the errors, with an intercept."""
        columns = np.column_stack([each[rows] for each in self if each is not None])
        known = columns[~np.isnan(columns).any(axis=1)]
        instruments = None if self.instruments is None else known[:, 2:]
        return len(known), float(slopes(known[:, :1], known[:, 1], instruments)[0])


class PotCondition(NamedTuple):
    """What is stated of a pot that bears on its learning rate. A setting is None unless it has one known value."""

    sd: float
    drift: float | None
    hazard: float | None
    has_oddballs: bool
    has_cue: bool
    false_sd: float | None  # the SD that its cue stands for, if that isn't its own

    @classmethod
    def of(cls, subject: Subject, rows: slice) -> "PotCondition":
        settings = (column_or_blanks(subject, name)[rows] for name in ("drift", "hazard"))
        drift, hazard = (None if np.ptp(each) else float(each[0]) for each in settings)
        mean, cue = (column_or_blanks(subject, name, "")[rows.start] for name in ("mean", "cue"))
        sd, cued = float(subject["sd"][rows.start]), float(cued_sds(subject)[rows.start])
        return cls(sd, drift, hazard, mean == "oddball", cue != NO_CUE, None if cued == sd else cued)


class PotRate(NamedTuple):
    """One person's learning rate in one pot."""

    pot: str
    condition: PotCondition
    n: int
    learning_rate: float


def pot_rates(subject: Subject, *, corrected: bool) -> Iterator[PotRate]:
    """Yield the learning rate in each pot, in the order met. A pot that comes in several runs has one for them all.

    The correction needs many updates, so a `corrected` rate is that of all the pots of a condition together.
    """
    steps = Steps.of(subject, corrected=corrected)
    series = [(PotCondition.of(subject, rows), rows) for rows in subject.slices]
    conditions = [each for each, _ in series]
    evs = column_or_blanks(subject, "ev")
    moving = {each for each, rows in series if each.hazard or each.drift or np.ptp(evs[rows]) > 0}
    names = ("" if corrected else _pot_name(subject, rows, each, conditions, each in moving) for each, rows in series)
    pots = grouped(((name, each), rows) for name, (each, rows) in zip(names, series, strict=True))
    for (name, condition), own in pots.items():
        n, rate = steps.rate(np.r_[tuple(own)])
        yield PotRate(name, condition, n, math.nan if corrected and n < UPDATES_PER_SLOPE else rate)


def _pot_name(subject: Subject, rows: slice, own: PotCondition, every: list[PotCondition], moves: bool) -> str:
    """Return a series' pot. One that its table doesn't name is called after what is stated of it, as `sd5-ev35`."""
    if "pot" in subject.columns and (name := subject["pot"][rows.start]):
        return str(name)
    evs = column_or_blanks(subject, "ev")[rows]
    numbers = {
        "sd": own.sd,
        "ev": None if moves or np.ptp(evs) else evs[0],
        "cued": own.false_sd,
        "drift": own.drift or None,
        "hazard": own.hazard if len({each.hazard for each in every} - {None}) > 1 else None,
    }
    flags = {"oddballs": own.has_oddballs, "uncued": not own.has_cue and any(each.has_cue for each in every)}
    return "-".join([*(f"{word}{x:g}" for word, x in numbers.items() if x is not None), *filter(flags.get, flags)])


def rates_after(subject: Subject, event: str, trials: int, among: np.ndarray) -> Iterator[tuple[int, float]]:
    """Yield the learning rate on each of so many `trials` from a `changepoint` or an `oddball` on, `among` these rows.

    Trial 1 is the update after the event's own reward. The count ends with the series, at a gap, or at the next event.
    """
    happens = (column_or_blanks(subject, event) > 0) & ~subject.firsts & among
    if not happens.any():
        return
    steps, rows = Steps.of(subject), np.arange(len(subject.firsts))
    latest = np.maximum.accumulate(np.where(happens | subject.firsts | after_gaps(subject), rows, 0))
    for trial in range(1, trials + 1):
        yield trial, steps.rate(happens[latest] & (rows - latest + 1 == trial))[1]


def update_terms(subject: Subject, *, corrected: bool) -> tuple[int, dict[str, float]]:
    """Return the number of updates in pots that have a hazard, and the coefficients of their regression.

    After McGuire et al. (2014), the updates are regressed on a constant and on these, where d is the error:

        error           d
        changepoint     d*omega, in pots whose mean jumps
        oddball         d*omega, in pots with oddballs
        uncertainty     d*tau*(1 - omega)

    An ideal observer has 0, 1, 0 and 1. The coefficients are NaN where the updates can't tell the terms apart.
    Where they are `corrected`, omega and tau are those of the observer's own errors, which are also the instrument.
    """
    (errors, updates, _), hazards = Steps.of(subject), column_or_blanks(subject, "hazard")
    has_oddballs = column_or_blanks(subject, "mean", "") == "oddball"
    omega, tau, seen = observed = np.full((3, len(errors)), np.nan)
    for rows in (rows for rows in subject.slices if (hazards[rows] > 0).any()):
        observed[:, rows] = ideal_observer(subject, rows, None if corrected else errors, has_oddballs[rows.start])
    used = ~np.isnan(errors + updates + omega)
    factors = {"error": np.ones(len(errors)), "uncertainty": tau * (1 - omega)}
    for name, rows_of_kind in (("changepoint", ~has_oddballs), ("oddball", has_oddballs)):
        if (used & rows_of_kind).any():
            factors[name] = omega * rows_of_kind
    terms, instruments = ((each * list(factors.values())).T[used] for each in (errors, seen))
    found = slopes(terms, updates[used], instruments if corrected else None)
    return len(terms), dict(zip(factors, found.tolist(), strict=True))


def ideal_observer(subject: Subject, rows: slice, errors: Array | None, has_oddballs: bool) -> Array:
    """Return omega, tau and d on each trial of a series, for an ideal observer who makes the person's `errors` d.

    With None, it makes its own errors, from the series' second reward on.

    omega is the probability that the reward comes from a new mean, or is an oddball. tau is the share of the
    uncertainty that is about the mean. With the hazard H, the scale's length S and the rewards' variance N:

        omega = (H/S) / (H/S + (1 - H)*Normal(d; variance N/(1 - tau)))
        u = omega*N + (1 - omega)*tau*N + omega*(1 - omega)*(d*(1 - tau))^2                     where the mean jumps
        u = omega*N*tau/(1 - tau) + (1 - omega)*tau*N + omega*(1 - omega)*(d*tau)^2 + drift^2   among oddballs
        the next tau = u/(u + N)

    u is the variance of the belief over both cases. An oddball leaves the belief and its variance as they were.
    """
    (low, high), found = ends(subject.constants), np.full((3, rows.stop - rows.start), np.nan)
    variance, step = (
        float(subject["sd"][rows.start]) ** 2,
        np.nan_to_num(column_or_blanks(subject, "drift")[rows.start]),
    )
    tau, is_first, length = FIRST_UNCERTAINTY, True, float(high - low)
    given, hazards = (subject["reward"] if errors is None else errors)[rows], subject["hazard"][rows]
    belief = _opening_belief(given) if errors is None else 0.0  # from given errors, it is already taken off
    for place, (value, hazard) in enumerate(zip(given.tolist(), hazards.tolist(), strict=True)):
        d = value - belief
        if math.isnan(d + hazard):
            continue
        if is_first and (has_oddballs or errors is None):  # there is no belief yet, so a large error is no surprise
            is_first = False
            continue
        spread = variance / (1 - tau)
        usual = (1 - hazard) * math.exp(-d * d / (2 * spread)) / math.sqrt(math.tau * spread)
        omega = hazard and hazard / (hazard + length * usual)
        found[:, place] = omega, tau, d
        if errors is None:
            belief += ((1 - omega) * tau + (0 if has_oddballs else omega)) * d
        if has_oddballs:
            u = omega * tau * spread + (1 - omega) * (tau * variance + omega * (d * tau) ** 2) + step**2
        else:
            u = omega * variance + (1 - omega) * (tau * variance + omega * (d * (1 - tau)) ** 2)
        tau = u / (u + variance)
    return found
