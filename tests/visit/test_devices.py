"""Each response device, in a real window."""

import sys
import time
from pathlib import Path

import pytest

from helpers import Running, parse, predtask, read, roll, rows, xdotool

RUN = "run", "motor", "--participant", 1, "--rig", "rig.toml"
# A joystick at pyglet's edge, which follows a file: these machines can't make a real one.
WITH_A_JOYSTICK = """
import pathlib, pyglet.input
from pyglet.input import base

class Stick(base.Device):
    controls = [base.AbsoluteAxis("x", -100, 100), base.AbsoluteAxis("y", -100, 100), base.Button("trigger")]
    def get_controls(self):
        return self.controls

def step(timeout, step=pyglet.app.platform_event_loop.step):
    for control, value in zip(Stick.controls, pathlib.Path("joystick").read_text().split()):
        control.value = int(value)
    return step(timeout)

pyglet.app.platform_event_loop.step = step
pyglet.input.get_joysticks = lambda: [base.Joystick(Stick(None, "Tethyx"))]
from predtask.cli.main import main
main()
"""


def motor_trials():
    return rows("table", "rehearsal", "--task", "motor")


@pytest.mark.parametrize("box", ["keys", "keyboard", "characters", "bits"])
def test_buttons_lead_through_the_pages_and_the_trials(screen, cable, box):
    keys = {"keys": "bgy", "keyboard": ["Down", "Up", "space"]}.get(box)
    rigs = {
        "keys": '[response]\ndevice = "buttons"\ndown = "b"\nup = "g"\nconfirm = "y"',
        "keyboard": '[response]\ndevice = "keyboard"',
    }
    cable.rig(f'coding = "{box}"\n[response]\ndevice = "buttons"').rename("rig.toml")
    if keys:
        Path("rig.toml").write_text(rigs[box])

    def press(button, seconds=0.0):
        if keys:
            xdotool("keydown", keys[button], "sleep", seconds, "keyup", keys[button])
        else:
            cable.write(bytes([1 << button]) if box == "bits" else b"123"[button : button + 1])
            time.sleep(seconds)
            cable.write(b"\0" * (box == "bits"))

    starts = [int(row["start"]) for row in rows("schedule", "motor", "--participant", 1)]
    with Running(*RUN, "--trials", 2) as run:
        run.hear("Waiting for the participant")
        run.until(lambda: press(2) or time.sleep(0.3) or run.journal())
        for trial, seconds in ((1, 0), (2, 0.7)):
            run.record("onset", trial=trial, phase="scale")
            roll(50)
            xdotool("click", 1)
            press(starts[trial - 1] < 50, seconds)
            press(2)
        run.until(lambda: press(2) or time.sleep(0.3) or run.process.poll() is not None)
        run.finish()
    moved = [
        (int(row["response"]) - start) * (1 if start < 50 else -1)
        for row, start in zip(motor_trials(), starts, strict=False)
    ]
    assert moved == [10, 10] if box == "characters" else moved[0] == 1 and 10 < moved[1] < 35
    predtask("export", "rehearsal", "--format", "bids", "--out", "bids")
    device = {"keyboard": "keyboard", "characters": "serial_buttons"}.get(box, "buttons")
    assert {row["device"] for path in Path("bids/sub-1").rglob("*.tsv") for row in read(path)} == {device}
    assert "moved the marker" in predtask("replay", run.journal().path, "--frames", "frames").stderr


def test_a_joystick(screen):
    Path("rig.toml").write_text('[response]\ndevice = "joystick"')
    assert "this computer has: none" in predtask(*RUN, "--yes", status=2).stderr
    Path("joystick").write_text("0 0 0")
    with Running(*RUN, "--yes", "--trials", 1, program=[sys.executable, "-c", WITH_A_JOYSTICK]) as run:
        run.record("onset", phase="scale")
        for state, seconds in (("0 -100 0", 1.8), ("0 0 1", 0)):
            Path("joystick").write_text(state)
            time.sleep(seconds)
        run.finish()
    assert motor_trials()[0]["response"] == "100"


def test_check_finds_a_swapped_button_and_one_on_the_wrong_line(study, screen, cable):
    with Running("check", "--rig", cable.rig('[response]\ndevice = "buttons"'), "--wait", 0) as check:
        check.hear("does the card read normally")
        check.type("")
        for prompt, press in (
            ("DOWN", lambda: cable.write(b"1")),
            ("UP", lambda: cable.write(b"4")),
            ("CONFIRMS", lambda: xdotool("key", 3)),
        ):
            check.hear(prompt)
            time.sleep(0.5)
            press()
        found = {row["check"]: row for row in parse(check.finish(1))}
    assert found["response time"]["result"] == found["button that moves down"]["result"] == "ok"
    assert "`response.up`" in found["button that moves up"]["remedy"]
    assert 'source = "keyboard"' in found["button that confirms"]["remedy"]


def test_a_named_pointer_that_is_missing_is_refused(screen):
    Path("rig.toml").write_text('[response]\nname = "fORP"')
    assert "this computer has: Xvfb mouse" in predtask(*RUN, "--yes", status=2).stderr
