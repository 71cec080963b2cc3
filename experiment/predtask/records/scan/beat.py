"""The scanner's beat, and how far pulses stray from it, measured from the pulses themselves."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

BOUNCE = 0.15  # share of the time between pulses; anything sooner is the same pulse again
JITTER = 0.02  # seconds that a USB adapter and the computer may add to a time stamp
MOST_TOLERANCE = 0.4  # share of the period; under a half, so that no pulse keeps time with two positions


@dataclass(frozen=True)
class Beat:
    """The rhythm of a train of pulses. A pulse is due at each *position*, and positions are `period` seconds apart.

    A volume has one position, or one for each slice if the scanner sends evenly spaced slice pulses. If its slices come
    in a cluster with a pause after it, only the cluster's first pulse has a position, and `slice_interval` is set.
    """

    period: float
    positions_per_volume: int
    tolerance: float  # a pulse keeps time if it is within so many seconds of its position
    times: list[float]  # of the pulses that can fill a position
    slice_interval: float | None = None

    @property
    def window(self) -> float:
        """The seconds by which a pulse can miss a position and still belong to it, though it doesn't keep time."""
        return max(self.period / 4, self.tolerance)


def intervals(times: Sequence[float], step: int = 1) -> list[float]:
    """Return the time from each pulse to the one that is `step` pulses later."""
    return [later - earlier for earlier, later in zip(times, times[step:], strict=False)]


def nearest(times: Sequence[float], time: float) -> float:
    """Return the one of the sorted `times` that is nearest to `time`."""
    place = bisect_left(times, time)
    if place == len(times) or (place and time - times[place - 1] <= times[place] - time):
        return times[place - 1]
    return times[place]


def debounced(times: Sequence[float], within: float) -> list[float]:
    """Return the times without those that come `within` so many seconds of the last one kept."""
    clean: list[float] = []
    for time in times:
        if not clean or time - clean[-1] > within:
            clean.append(time)
    return clean


def find_beat(times: Sequence[float], tr: float, pulses_per_volume: int) -> Beat:
    """Measure the beat of these sorted pulse times. The protocol's `tr` is only a first guess, since it may be wrong.

    The tolerance is the largest of 1% of the period, `JITTER`, and four times the pulses' median absolute deviation.
    """
    bounce = BOUNCE * tr / pulses_per_volume
    true_tr, deviation = _measure_tr(debounced(times, bounce), tr, pulses_per_volume)
    # A stray byte just before a pulse must not hide it, so only the quickest bounces go here.
    clean = debounced(times, min(bounce, JITTER))

    def tolerance(period: float, least: float = 0) -> float:
        return min(MOST_TOLERANCE * period, max(0.01 * period, JITTER, 4 * deviation, least))

    if pulses_per_volume == 1:
        return Beat(true_tr, 1, tolerance(true_tr), clean)
    if cluster := _find_cluster(clean, true_tr, pulses_per_volume):
        slice_interval, pause = cluster
        least_gap = (slice_interval + pause) / 2
        firsts = [time for before, time in pairwise([-math.inf, *clean]) if time - before > least_gap]
        return Beat(true_tr, 1, min(tolerance(true_tr), 0.45 * slice_interval), firsts, slice_interval)
    period = true_tr / pulses_per_volume
    # A pause after the last slice that is too short to find still makes the intervals uneven.
    errors = sorted(abs(gap - period) for gap in intervals(clean) if abs(gap - period) < MOST_TOLERANCE * period)
    unevenness = 1.2 * errors[int(0.9 * len(errors))] if len(errors) > 10 else 0
    return Beat(period, pulses_per_volume, tolerance(period, unevenness), clean)


def _measure_tr(clean: list[float], tr: float, pulses_per_volume: int) -> tuple[float, float]:
    """Return the time that a volume's worth of pulses takes, and its median absolute deviation.

    This is the median of the spans near their mode, which lost and extra pulses don't move as they would a mean. The
    expected `tr` stands in for the mode unless that is over three times as common.
    """
    spans = sorted(intervals(clean, pulses_per_volume))
    widest = tr / max(4, 2 * pulses_per_volume)

    def frequency(span: float) -> int:
        margin = min(widest, max(0.01 * span, JITTER))
        return bisect_right(spans, span + margin) - bisect_left(spans, span - margin)

    mode = max(spans, key=frequency, default=tr)
    if frequency(mode) < 2:
        return tr, 0
    # Among the first few spans, a multiple of the TR means lost pulses, however often it comes.
    is_multiple = mode > 1.5 * tr and abs(mode - round(mode / tr) * tr) < JITTER and len(spans) < 8
    if is_multiple or 3 * frequency(tr) >= frequency(mode):
        mode = tr
    margin = min(widest, max(0.02 * mode, 3 * JITTER))
    around = spans[bisect_left(spans, mode - margin) : bisect_right(spans, mode + margin)] or [mode]
    true_tr = median(around)
    return true_tr, median(abs(span - true_tr) for span in around)


def _find_cluster(clean: list[float], tr: float, slices: int) -> tuple[float, float] | None:
    """Return the time between slices and the pause after the last one, or None if the slices are evenly spaced.

    A lost slice pulse leaves a long interval too. So a long interval counts as a pause only if another ends one TR
    later, and pauses must follow 40% of the volumes and make up 30% of the long intervals.
    """
    gaps = intervals(clean)
    if len(gaps) < 2 * slices:
        return None
    # One gap in `slices` may be a pause; this is the median of the others.
    slice_interval = sorted(gaps)[int(len(gaps) * (0.5 - 0.5 / slices))]
    long = {end: gap for end, gap in zip(clean[1:], gaps, strict=True) if slice_interval + 1.25 * JITTER < gap < tr}
    ends = list(long)
    pauses = [gap for end, gap in long.items() if abs(nearest(ends, end + tr) - end - tr) < slice_interval / 2]
    fewest = max(0.4 * (len(gaps) / slices - 1), 0.3 * len(long), 1)
    return (slice_interval, median(pauses)) if len(pauses) >= fewest else None
