"""The task as it is usually written in PsychoPy, for timing.py to compare with.

It is written fairly: every stimulus is built once, and the text is set only when it changes.

    python usual_script.py PORT TRIALS.json OUT.json
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import serial
from psychopy import core, event, visual

from blocking import block_in_flip

block_in_flip()
port = serial.Serial(sys.argv[1], timeout=0)
trials = json.loads(Path(sys.argv[2]).read_text())
window = visual.Window(fullscr=True, units="height", color="#303030", colorSpace="hex", checkTiming=False)
cross = visual.TextStim(window, "+", height=0.08)
cue = [visual.Rect(window, size=(0.076, 0.27), fillColor="grey", lineColor="black")]
cue += [visual.Rect(window, size=(0.076, 0.018), pos=(0, y), fillColor="green") for y in (-0.07, 0.07)]
ticks = list(range(0, 101, 10))
slider = visual.Slider(
    window, ticks=ticks, labels=ticks, size=(0.03, 0.76), granularity=1, labelHeight=0.024, font="DejaVu Sans"
)
value = visual.TextStim(window, "", height=0.046, pos=(0.1, 0))
reward = visual.TextStim(window, "", height=0.056, pos=(-0.2, 0), color="green")
bar = visual.Rect(window, fillColor="yellow")
mouse = event.Mouse(visible=False)
log: dict[str, list] = {"pulses": [], "keys": [], "work": [], "onsets": [], "rts": []}
clock = core.Clock()


def routine(name: str, seconds: float, each_frame: Callable[[], None]) -> None:
    clock.reset()
    first = True
    while clock.getTime() < seconds and (name != "wait" or not log["pulses"]):
        began = time.perf_counter()
        if b"5" in port.read(port.in_waiting):
            log["pulses"].append(time.perf_counter())
        for _, stamp in event.getKeys(["5"], timeStamped=True):
            log["keys"].append(stamp + time.perf_counter() - core.monotonicClock.getTime())
        each_frame()
        log["work"].append((name, time.perf_counter() - began))
        window.flip()
        if first:
            log["onsets"].append((name, time.perf_counter()))
        first = False


def draw_cue() -> None:
    for shape in cue:
        shape.draw()


def predict() -> None:
    if log["rts"][-1] is None:
        slider.markerPos = min(max(slider.markerPos + mouse.getRel()[1] * 150, 0), 100)
        if any(mouse.getPressed()):
            log["rts"][-1] = time.perf_counter() - log["onsets"][-1][1]  # from the flip, as Builder counts it
    if value.text != (text := str(round(slider.markerPos))):
        value.text = text
        value.pos = 0.1, slider.markerPos * 0.0076 - 0.38
    slider.draw()
    value.draw()


def show_outcome() -> None:
    for stimulus in (slider, bar, value, reward):
        stimulus.draw()


slider.readOnly, slider.markerPos = True, 50
show_outcome()
window.clearBuffer()
print("Waiting for the scanner", file=sys.stderr, flush=True)
routine("wait", 600, cross.draw)
for trial in trials:
    routine("fixation", trial["cue_onset"] - trial["fixation_onset"], cross.draw)
    routine("cue", trial["scale_onset"] - trial["cue_onset"], draw_cue)
    slider.markerPos = trial["start"]
    log["rts"].append(None)
    routine("scale", trial["delay_onset"] - trial["scale_onset"], predict)
    routine("delay", trial["outcome_onset"] - trial["delay_onset"], cross.draw)
    reward.text, reward.pos = str(trial["reward"]), (-0.2, trial["reward"] * 0.0076 - 0.38)
    bar.pos, bar.size = (0, (reward.pos[1] + value.pos[1]) / 2), (0.03, abs(reward.pos[1] - value.pos[1]))
    routine("outcome", trial["end"] - trial["outcome_onset"], show_outcome)
Path(sys.argv[3]).write_text(json.dumps(log))
