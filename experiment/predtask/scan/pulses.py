"""Which pulse belongs to which volume. Volumes are counted by the scanner's beat, never by counting pulses."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import linear_regression, median
from typing import NamedTuple

JITTER = 0.02  # what a USB adapter and the computer may add to a time stamp, in seconds


class CountedPulse(NamedTuple):
    volume: int | None
    time: float | None
    status: str


@dataclass(frozen=True)
class PulseAccount:
    pulses: list[CountedPulse]
    beat: float | None  # seconds from volume to volume on our clock; None with too few pulses to tell
    beat_error: float  # its standard error
    origin: float  # when volume 1 began, by the line through the pulses
    first_off_beat: bool
    last_volume_short: bool  # of slice pulses

    def with_status(self, status: str) -> list[CountedPulse]:
        return [pulse for pulse in self.pulses if pulse.status == status]


@dataclass(frozen=True)
class PulseAligner:
    """What is expected of the scanner."""

    tr: float
    pulses_per_volume: int = 1

    def time_zero(self, times: Sequence[float], discard: int) -> float | None:
        """When the first stored volume began, once the pulses so far tell."""
        if not discard:
            return times[0]
        clean = self._debounced(times)
        beat = self._beat(clean)
        found, _ = self._walk(clean, beat, clean[0])
        last = max(found)
        strays = len(clean) - len(found) if self.pulses_per_volume == 1 else 0
        if strays > 1 or any(later - earlier > 3 for earlier, later in pairwise(found)):
            # Discarded volumes off the beat, or with a pause after them, can only be counted.
            position = discard * self.pulses_per_volume
            return clean[position] if position < len(clean) else None
        return found[last] - (last - discard) * beat if last >= discard else None

    def account(self, times: Sequence[float], until: float, volumes: int) -> PulseAccount:
        """Sort out the pulses of a part that lasted `until` seconds. Times count from time zero."""
        before = [CountedPulse(None, time, "discarded") for time in times if time < 0]
        times = times[len(before) :]
        beat = self._beat(self._debounced(times))
        origin = self._origin(times, beat)
        clean = self._debounced(times[bisect_left(times, origin) :])
        found, steady = self._walk(clean, beat, origin)
        start, error = origin, math.inf
        if len(steady) >= 3:
            beat, start = linear_regression(list(steady), list(steady.values()))
            middle = sum(steady) / len(steady)
            squares = sum((time - start - beat * index) ** 2 for index, time in steady.items())
            error = math.sqrt(squares / (len(steady) - 2) / sum((index - middle) ** 2 for index in steady))
        due = min(volumes, math.floor((until - start) / beat + 0.75))
        rows = [(time, CountedPulse(index + 1, time, "ok")) for index, time in found.items()]
        rows += [(start + i * beat, CountedPulse(i + 1, None, "missing")) for i in range(due) if i not in found]
        expected = set(found.values() if self.pulses_per_volume == 1 else clean)
        for time in times:
            if time in expected:
                expected.remove(time)
            else:
                rows.append((time, CountedPulse(None, time, "extra")))
        short = (
            volumes - 1 in found
            and until > found[volumes - 1] + beat - self._window(beat)
            and len(clean) - bisect_left(clean, found[volumes - 1]) < self.pulses_per_volume
        )
        pulses = before + [pulse for _, pulse in sorted(rows, key=lambda row: row[0])]
        return PulseAccount(pulses, beat if len(steady) >= 3 else None, error, start, origin != 0, short)

    def _debounced(self, times: Sequence[float]) -> list[float]:
        bounce = 0.15 * self.tr / self.pulses_per_volume
        clean: list[float] = []
        for time in times:
            if not clean or time - clean[-1] > bounce:
                clean.append(time)
        return clean

    def _window(self, beat: float) -> float:
        return beat / 4 if self.pulses_per_volume == 1 else beat / self.pulses_per_volume / 2

    def _tolerance(self, beat: float) -> float:
        return min(self._window(beat), max(0.01 * beat, JITTER))

    def _beat(self, clean: list[float]) -> float:
        """The commonest time that a volume's worth of pulses takes. The expected TR gets the benefit of the doubt."""
        step = self.pulses_per_volume
        spans = [later - earlier for earlier, later in zip(clean, clean[step:], strict=False)]
        if step > 1 and spans:
            # One lost slice pulse spoils a whole volume's spans, so only the most regular ones count.
            intervals = [later - earlier for earlier, later in pairwise(clean)]
            usual = median(intervals)
            odd = [0, *accumulate(not 0.6 < interval / usual < 1.6 for interval in intervals)]
            flaws = [odd[index + step] - odd[index] for index in range(len(spans))]
            fewest = min(flaws)
            spans = [span for span, flaw in zip(spans, flaws, strict=True) if flaw == fewest]
        spans.sort()

        def near(beat: float) -> range:
            return range(
                bisect_left(spans, beat - self._tolerance(beat)), bisect_right(spans, beat + self._tolerance(beat))
            )

        commonest, expected = max(map(near, spans), key=len, default=range(0)), near(self.tr)
        if len(commonest) < 2:
            return self.tr
        chosen = expected if 3 * len(expected) >= len(commonest) else commonest
        return median(spans[chosen.start : chosen.stop])

    def _origin(self, times: Sequence[float], beat: float) -> float:
        """0, unless the first pulse is alone on its beat while a later one has company: then noise started the run."""

        def company(origin: float) -> int:
            offsets = (math.remainder(time - origin, beat) for time in times[:16] if time - origin > beat / 2)
            return sum(abs(offset) <= 2.5 * self._tolerance(beat) for offset in offsets)

        if self.pulses_per_volume > 1 or company(0) >= 2:
            return 0
        return next((origin for origin in times[1:6] if company(origin) >= 3), 0)

    def _walk(self, clean: list[float], beat: float, origin: float) -> tuple[dict[int, float], dict[int, float]]:
        """The pulse nearest to each beat, by volume from 0; and those of them close enough to keep time by."""
        window, tolerance = self._window(beat), self._tolerance(beat)
        found: dict[int, float] = {}
        steady: dict[int, float] = {}
        index, expected = 0, origin
        while clean and expected - window <= clean[-1]:
            place = bisect_left(clean, expected)
            time = min(clean[max(place - 1, 0) : place + 1], key=lambda time: abs(time - expected))
            if abs(time - expected) <= window:
                found[index] = time
                if min(abs(time - expected), abs(time - beat - found.get(index - 1, math.inf))) <= tolerance:
                    steady[index] = expected = time
            index, expected = index + 1, expected + beat
        return found, steady
