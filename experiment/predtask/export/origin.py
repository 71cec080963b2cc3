"""From a series and its image to the clock of an acquisition, or to a question that offers what the evidence allows."""

from collections.abc import Sequence

from predtask.errors import Refusal, warn
from predtask.export.dataset import Image
from predtask.export.events import Clock
from predtask.journal.reading import Journal
from predtask.scan.account import ScannedSeries
from predtask.scan.quality import DRIFT
from predtask.scan.starts import FEW, Odds, Settlement, Start, possible_starts

SLACK = 2  # volumes by which an image may be shorter than its pulses
MOST_OFFERS = 6


def volumes_acquired(journal: Journal, image: Image | None) -> int | None:
    """How many the scanner stored after those that the rig discards, before the lab removed any."""
    if image is None or image.volumes is None:
        return None
    return image.volumes + _removed(journal, image)[0]


def _removed(journal: Journal, image: Image) -> list[int]:
    """The volumes that the lab removed may be the very ones that the rig discards. The image's length tells."""
    removed, setup = image.discarded_by_user, journal.setup
    counts = [removed, removed - setup.discard] if 0 < setup.discard <= removed else [removed]
    return [each for each in counts if image.volumes and image.volumes + each == setup.volumes] or counts


def could_be(journal: Journal, scanned: ScannedSeries, image: Image) -> bool:
    """Whether the image is about as long as the series."""
    stored, series = volumes_acquired(journal, image), scanned.series
    if stored is None:
        return True
    starts = possible_starts(series, scanned.known)
    heard = [(series.last + 1 - each.slot) / series.beat.slots_per_volume for each in starts if each.odds < Odds.REMOTE]
    unheard = scanned.known.was_deaf(series.time(series.first - 1), series.time(series.first))
    return stored >= min(*heard, scanned.planned) - SLACK and (
        unheard or not scanned.ended or stored <= max(heard) + FEW
    )


def settlement(journal: Journal, scanned: ScannedSeries, image: Image | None) -> Settlement:
    stored = volumes_acquired(journal, image)
    found = scanned.settle(stored)
    ran_on = scanned.volumes > scanned.planned
    if (
        stored
        and not (found.doubt or scanned.ended or ran_on)
        and journal.setup.first_trial == 1
        and journal.ending == "finished"
    ):
        # The run didn't hear the scan end, as none of format 1 did.
        (start,), step = found.starts, scanned.series.beat.slots_per_volume
        if stored > scanned.planned:
            before = Start(
                start.slot - (stored - scanned.planned) * step, Odds.POSSIBLE, "the further ones came before time zero"
            )
            after = start._replace(story="the scanner only ran on at the end")
            return Settlement([before, after], f"the image has {stored} volumes and the run lasted {scanned.planned}")
    return found


def scanner_clock(
    name: str,
    journal: Journal,
    scanned: ScannedSeries,
    image: Image | None,
    tr: tuple[float, str],
    first_volume: float | None,
) -> Clock:
    """The line through the pulses takes out the drift between the clocks. Anything more than drift is refused."""
    series, speed, (seconds, source) = scanned.series, journal.setup.speed, tr
    # A quick rehearsal stands for a run at true speed, unless the TR given is its own.
    expected = min(seconds / speed, seconds, key=lambda candidate: abs(candidate - series.tr))
    if scanned.tr_differs(expected, DRIFT):
        raise Refusal(
            f"{name}: the pulses came every {series.tr * speed:.4f} s, but the TR is {seconds:g} s by {source}. "
            "That is more than drift. Look up RepetitionTime in the images' sidecar, and give it with --tr."
        )
    beat = series.tr if abs(series.tr - expected) > 2 * series.tr_error else expected
    if first_volume is None:
        origin = _origin(name, journal, scanned, image)
    else:
        on_beat = series.time(series.slot(first_volume))
        origin = (
            on_beat if abs(on_beat - first_volume) < series.beat.tolerance + 0.05 * series.beat.period else first_volume
        )
    last = (
        series.time(series.last + 1)
        if scanned.end < journal.length
        else min(journal.length, origin + scanned.planned * beat)
    )
    return Clock(seconds, origin, seconds / beat, (image and image.volumes) or max(1, round((last - origin) / beat)))


def _origin(name: str, journal: Journal, scanned: ScannedSeries, image: Image | None) -> float:
    found, tr = settlement(journal, scanned, image), scanned.series.tr
    removed = _removed(journal, image) if image else [0]
    offers = [(scanned.time(each.slot) + count * tr, each.story) for each in found.starts for count in removed[:1]]
    if removed[1:] and not found.doubt:
        offers = [
            (offers[0][0], "they were removed besides"),
            (offers[0][0] - journal.setup.discard * tr, "they are the same ones"),
        ]
        raise _question(name, "the sidecar says that volumes were discarded, and so does the rig", offers)
    if found.doubt:
        length = f" ({image.stem.name} has {image.volumes} volumes)" if image and image.volumes else ""
        raise _question(name, found.doubt + length, offers)
    if not (image and image.volumes) and scanned.ended and scanned.volumes > scanned.planned:
        warn(
            f"{name} had {scanned.volumes} volumes, not {scanned.planned}. Onsets count from the first; export with "
            "the images to check that it was stored."
        )
    return offers[0][0]


def _question(name: str, doubt: str, offers: Sequence[tuple[float, str]]) -> Refusal:
    shown = sorted(offers, key=lambda offer: abs(offer[0]))
    between = ""
    if len(shown) > MOST_OFFERS:
        shown, between = [*shown[: MOST_OFFERS - 1], shown[-1]], ", or a slice's time in between"
    first, *others = [
        f"={round(seconds, 3) + 0.0:.3f}".replace("=0.000", "=0") + f"` if {story}" for seconds, story in shown
    ]
    return Refusal(
        f"{name}: time zero is in doubt, because {doubt}. Compare your scan notes with `predtask table --pulses`, "
        "and say when the first stored volume began: "
        f"{', '.join([f'`--first-volume {name}{first}', *(f'`{each}' for each in others)])}{between}."
    )
