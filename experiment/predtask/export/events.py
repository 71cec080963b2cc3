"""A part's screens as events, on the images' clock."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from predtask.errors import Refusal
from predtask.files.tsv import Row
from predtask.journal.reading import Journal
from predtask.scan.account import scan_of
from predtask.scan.quality import DRIFT
from predtask.tasks.records import Onset, Response

SHORTEST = 0.05  # given to a screen on which the program died, since its end is unknown


class Event(NamedTuple):
    onset: float
    duration: float
    trial_type: str
    values: Row  # its trial's columns


@dataclass(frozen=True)
class Clock:
    """Maps a journal's onsets to the time of the images: volumes since the first stored one, times their TR."""

    tr: float
    origin: float = 0
    stretch: float = 1

    def __call__(self, onset: float) -> float:
        return (onset - self.origin) * self.stretch


def protocol_tr(journal: Journal) -> float:
    return journal.setup.protocol.scanner.tr


def scanner_clock(name: str, journal: Journal, tr: float, source: str, first_volume: float | None) -> Clock:
    """The line through the pulses takes out the drift between the clocks. Anything more than drift is refused."""
    scan, speed = scan_of(journal), journal.setup.speed
    # A quick rehearsal stands for a run at true speed, unless the TR given is its own.
    expected = min(tr / speed, tr, key=lambda candidate: abs(candidate - scan.beat))
    if scan.beat_differs(expected, DRIFT):
        raise Refusal(
            f"{name}: the pulses came every {scan.beat * speed:.4f} s, but the TR is {tr:g} s by {source}. "
            f"That is more than "
            "drift. Look up RepetitionTime in the images' sidecar, and give it with --tr."
        )
    if first_volume is None and (doubt := scan.doubt()):
        raise Refusal(
            f"{name}: time zero is in doubt, because {doubt}. "
            f"Compare the number of stored volumes with `predtask table "
            f"--pulses`, then say when the first one began: `--first-volume {name}=0` if time zero is right, "
            f"`={-scan.beat:.3f}` if it began one volume earlier."
        )
    account = scan.account
    beat = scan.beat if abs(scan.beat - expected) > 2 * account.beat_error else expected
    origin = account.origin
    if first_volume is not None:
        on_beat = origin + round((first_volume - origin) / beat) * beat
        origin = on_beat if abs(on_beat - first_volume) < beat / 4 / journal.setup.pulses_per_volume else first_volume
    return Clock(tr, origin, tr / beat)


def volumes_seen(journal: Journal, clock: Clock) -> int:
    """How many volumes the part covers, as far as the journal can tell."""
    end = min(journal.length, scan_of(journal).scanned_until)
    return max(1, round(clock(end) / clock.tr))


def events(journal: Journal, clock: Clock) -> list[Event]:
    task, scanned_until = journal.task, scan_of(journal).scanned_until
    finished = {trial.trial: trial for trial in journal.trials}
    traces = {response.trial: response.trace for response in journal.of(Response)}
    onsets = journal.of(Onset)
    ends = [*map(journal.since_zero, onsets[1:]), journal.length]
    found = []
    for onset, end in zip(onsets, ends, strict=False):
        phase, trial, start = onset.phase, finished.get(onset.trial), journal.since_zero(onset)
        if phase not in task.event_types:
            continue
        values = (vars(trial) if trial else {"trial": onset.trial}) | {"unscanned": start > scanned_until}
        asks, kind = phase == task.trial_type.asks, task.event_types[phase]
        length = max(end - start, SHORTEST / clock.stretch)
        if trial is None:
            kind = "interrupted"
        elif trial.rt is None:
            kind = "missed" if asks else "missed_outcome" if phase == "outcome" else kind
        elif phase == "outcome":
            kind = task.outcome_type(trial)
        elif asks:
            length = trial.rt
            movement = _travel(values.get("start"), traces[trial.trial]) if trial.trial in traces else math.nan
            values |= {"response_time": round(length * clock.stretch, 4), "movement": movement}
        found.append(Event(clock(start), length * clock.stretch, kind, values))
    return found


def _travel(start: int | None, trace: Sequence[tuple[float, int | None]]) -> float:
    path = [value for value in [start, *(value for _, value in trace)] if value is not None]
    return sum(abs(later - earlier) for earlier, later in pairwise(path))


def cursor_changes(journal: Journal, clock: Clock) -> list[tuple[float, int | None]]:
    """When the marker took each value, and None from when it left the screen."""
    task, setup = journal.task, journal.setup
    traces = {response.trial: response.trace for response in journal.of(Response)}
    changes: list[tuple[float, int | None]] = []
    for onset in journal.of(Onset):
        start = journal.since_zero(onset)
        if onset.phase == task.trial_type.asks and onset.trial in traces:
            first = task.trial_type(setup.trials[onset.trial - 1], setup.protocol).value
            changes += [(clock(start + after), value) for after, value in [(0, first), *traces[onset.trial]]]
        else:
            changes.append((clock(start), None))
    return changes
