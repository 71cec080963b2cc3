"""A virtual screen has no refresh. This makes PsychoPy's flip wait for one at 60 Hz, as a real display's does."""

import random
import time
from typing import Any

PERIOD = 1 / 60
HICCUPS = 0.002  # the share of flips that miss their refresh for no fault of the program's
hiccups: list[float] = []  # when they ended


def block_in_flip() -> None:
    from psychopy import visual

    flip, luck = visual.Window.flip, random.Random(1)

    def waiting(window: Any) -> None:
        flip(window)
        late = luck.random() < HICCUPS
        time.sleep(PERIOD * (1 + late) - time.perf_counter() % PERIOD)
        hiccups.extend([time.perf_counter()] * late)

    visual.Window.flip = waiting
