"""What a journal says about its scan: the pulses, how far the scanner got, and whether time zero is sure."""

import math
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

from predtask.journal.reading import Journal, not_ours
from predtask.journal.records import Connection, EarlyPulse, Focus, Link, Pulse, Setup
from predtask.scan.pulses import JITTER, PulseAccount, PulseAligner

SILENT_VOLUMES = 5
MOST_VOLUMES = 200_000  # twice what a protocol allows


def link_kind(setup: Setup[Any]) -> type[Connection]:
    """The records that say whether pulses can reach us. Keys arrive only while the window has the focus."""
    return Focus if setup.source == "keyboard" else Link


class Scan:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._setup = journal, journal.setup
        self.exists = journal.setup.volumes is not None and journal.zero is not None
        self._times = [journal.since_zero(pulse) for pulse in journal.of(Pulse)] if self.exists else []
        if max(map(abs, self._times), default=0) > MOST_VOLUMES * journal.setup.tr:
            raise not_ours(journal.source, "`time`")

    @cached_property
    def account(self) -> PulseAccount:
        scanner = PulseAligner(self._setup.tr, self._setup.pulses_per_volume)
        return scanner.account(self._times, self._journal.length, (self._setup.volumes or 0) if self.exists else 0)

    @property
    def beat(self) -> float:
        return self.account.beat or self._setup.tr

    def beat_differs(self, tr: float, tolerance: float) -> bool:
        """Whether the pulses are further from `tr` than this share of it, beyond what their jitter explains."""
        beat, heard = self.account.beat, len(self.account.with_status("ok"))
        if beat is None:
            return False
        return abs(beat - tr) > max(tolerance * tr, 3 * self.account.beat_error, JITTER / (heard - 1))

    @cached_property
    def silence(self) -> float:
        """For how many seconds a working link had been silent when the journal ended."""
        if not self._times or not self._setup.stop_when_silent:
            return 0
        changes = self._journal.of(link_kind(self._setup))
        if changes and not changes[-1].works:
            return 0
        return self._journal.length - max([self._times[-1], *map(self._journal.since_zero, changes)])

    @property
    def scanned_until(self) -> float:
        """The end of the last volume, if the scanner fell silent."""
        if self.silence <= 2.5 * self._setup.tr or self.silence <= 2.5 * self.beat:
            return math.inf
        return self._times[-1] + self.beat / self._setup.pulses_per_volume

    @property
    def stopped(self) -> bool:
        return self.silence > SILENT_VOLUMES * self._setup.tr

    def doubt(self) -> str | None:
        """Why time zero may not be the start of the first stored volume."""
        if not self.exists:
            return None
        account = self.account
        if account.first_off_beat:
            return f"the first pulse is off the beat of the later ones, which begin at {account.origin:.3f} s"
        early = [self._journal.since_zero(pulse) for pulse in self._journal.of(EarlyPulse)]
        lead = [*early[-2:], self._times[0]]
        step = self.beat / self._setup.pulses_per_volume
        if len(lead) == 3 and all(abs(later - earlier - step) < step / 4 for earlier, later in pairwise(lead)):
            return "the scanner was already pulsing before the task was ready"
        volumes = [pulse for pulse in account.pulses if pulse.volume]
        ends_short = volumes and volumes[-1].volume == self._setup.volumes and volumes[-1].status == "missing"
        by_few = 0 < self.silence <= (SILENT_VOLUMES + 0.5) * self.beat
        if (ends_short and by_few) or account.last_volume_short:
            return "the run ended short of its last pulse, so the first may be the lost one"
        return None


@lru_cache(maxsize=8)
def scan_of(journal: Journal) -> Scan:
    """A report asks several things of each journal in turn, and the pulses need sorting out only once."""
    return Scan(journal)
