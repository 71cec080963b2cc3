"""A simulated participant's hand. It works the pointer, so its answers take the same path as a person's."""

from collections.abc import Callable
from typing import NamedTuple

from predtask.rig.window import Window

STARTS_AT = 0.3  # shares of the time that an answer takes
ARRIVES_AT = 0.85


class Aim(NamedTuple):
    since: float
    seconds: float  # until the click
    way: tuple[float, float]  # what is left to move, in scale points


class SimulatedPointer:
    def __init__(self, window: Window, aim: Callable[[], Aim | None]) -> None:
        self._window, self._aim = window, aim
        self._last = 0.0

    def __call__(self, now: float) -> None:
        aim = self._aim()
        previous, self._last = self._last, now
        if aim is None:
            return
        start, arrival = max(previous, aim.since + STARTS_AT * aim.seconds), aim.since + ARRIVES_AT * aim.seconds
        if now > start and any(aim.way):
            share = 1 if now >= arrival else (now - start) / (arrival - start)
            self._window.roll(aim.way[0] * share, aim.way[1] * share)
        if now >= aim.since + aim.seconds:
            self._window.click()
