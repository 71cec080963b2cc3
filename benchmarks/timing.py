"""predtask's timing against the usual PsychoPy script's, at true speed, on a virtual screen (Linux).

This process plays the scanner and the participant, and keeps the true times. predtask runs with its console on.

    python benchmarks/timing.py      # 22 minutes
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from Xlib import XK, X, display
from Xlib.ext.xtest import fake_input

from predtask.design.base import Design
from predtask.design.prediction import PlannedPrediction, schedule
from predtask.design.protocol import load_protocol
from predtask.journal.records import Pulse
from predtask.register.people import find_people
from predtask.rig.emulator import PseudoTerminal
from predtask.rig.xvfb import virtual_screen
from predtask.study import DEFAULTS
from predtask.tasks.records import Onset
from targets import Targets

HERE = Path(__file__).parent
FRAME = 1000 / 60
TR = 2.1 * (1 + 70e-6)  # a scanner's clock is never quite the computer's, so pulses meet every part of a frame
RUN = schedule(Design(load_protocol(DEFAULTS / "conditions"), 1))[0]
SHORT = RUN[:12]  # further on, the usual script has fallen so far behind that the clicks would miss its scale
SCREENS = ("cue", "scale", "outcome")
Trials = Sequence[PlannedPrediction]


@dataclass
class Measured:
    """In ms."""

    pulses: np.ndarray
    rts: np.ndarray
    onsets: np.ndarray
    work: np.ndarray
    scale_work: np.ndarray

    def trend(self) -> tuple[float, float]:
        """How far the onsets' error moves over the run, and its standard error. A trial's screens count as one."""
        by_trial = self.onsets.reshape(-1, 3).mean(axis=1)
        (slope, _), covariance = np.polyfit(np.linspace(0, 1, len(by_trial)), by_trial, 1, cov=True)
        return slope, covariance[0, 0] ** 0.5

    def show(self, name: str) -> None:
        print(name)
        for label, values, upper in [
            ("pulse stamp error", self.pulses, 95),
            ("response time error", self.rts, 95),
            ("onset error", self.onsets, 99),
            ("work in a frame", self.work, 99),
            ("work in a frame with the scale", self.scale_work, 99),
        ]:
            median, high, most = np.percentile(np.abs(values), [50, upper, 100])
            print(f"  {label:32} median {median:8.3f}   p{upper} {high:8.3f}   max {most:8.3f} ms   n {len(values)}")
        print("  onset trend over the run         {:.1f} ms, standard error {:.1f}".format(*self.trend()), flush=True)


def drive(command: list[object], trials: Trials, pulse_by: PseudoTerminal | None) -> tuple[list[float], list[float]]:
    """Run the command, and give the true times of the pulses and the clicks."""
    server, rng = display.Display(), np.random.default_rng(1)
    pulses: list[float] = []
    clicks: list[float] = []

    def send(kind: int, detail: int, stamps: list[float] | None = None, **where: int) -> None:
        fake_input(server, kind, detail, **where)
        if stamps is not None:
            stamps.append(time.perf_counter())
        server.flush()

    def pulse() -> None:
        if pulse_by:
            pulses.append(time.perf_counter())
            pulse_by.write(b"5")
        else:
            send(X.KeyPress, five, pulses)
            send(X.KeyRelease, five)

    five = server.keysym_to_keycode(XK.XK_5)
    actions: list[tuple[float, Callable[[], None]]] = [(volume * TR, pulse) for volume in range(240)]
    with subprocess.Popen(
        list(map(str, command)), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stderr and any("Waiting for the scanner" in line for line in process.stderr)
        for trial in trials:
            # Late in the phase, so that the usual script's scale is up even when it has fallen behind.
            click = trial.scale_onset + rng.uniform(2.9, 3.3)
            step = 1 if trial.start > 50 else -1
            actions += [
                (at, partial(send, X.MotionNotify, True, x=0, y=step))
                for at in np.arange(click - 1.3, click - 0.1, 0.008)
            ]
            actions += [
                (click, partial(send, X.ButtonPress, 1, clicks)),
                (click + 0.12, partial(send, X.ButtonRelease, 1)),
            ]
        zero = time.perf_counter() + 1.5
        for at, action in sorted(actions, key=lambda pair: pair[0]):
            time.sleep(max(0, zero + at - time.perf_counter()))
            if process.poll() is not None:
                break
            action()
        process.stderr.read()
    assert process.returncode == 0
    return pulses, clicks


def measured(trials: Trials, truth: tuple[list[float], list[float]], log: dict[str, list]) -> Measured:
    (sent, clicks), stamps = truth, np.array(log["pulses"])
    onsets = np.array([at for screen, at in log["onsets"] if screen in SCREENS])
    rts = np.array(log["rts"], dtype=float) - (np.array(clicks) - onsets[1::3])
    work = np.array([seconds for _, seconds in log["work"]]) * 1000
    with_scale = [screen in ("scale", "outcome") for screen, _ in log["work"]]
    planned = [getattr(trial, f"{screen}_onset") for trial in trials for screen in SCREENS]
    errors = stamps - sent[: len(stamps)], rts[~np.isnan(rts)], onsets - sent[0] - planned
    return Measured(*(1000 * each for each in errors), work, work[with_scale])


def usual(folder: Path) -> Measured:
    (folder / "trials.json").write_text(json.dumps(list(map(vars, SHORT))))
    with contextlib.closing(PseudoTerminal()) as line:
        truth = drive(
            [sys.executable, HERE / "usual_script.py", line.name, folder / "trials.json", folder / "log.json"],
            SHORT,
            line,
        )
    return measured(SHORT, truth, json.loads((folder / "log.json").read_text()))


def ours(folder: Path, trials: Trials, *, stall: float = 0, keys: bool = False) -> Measured:
    data = Path(tempfile.mkdtemp(dir=folder))
    with contextlib.closing(PseudoTerminal()) as line:
        (data / "rig.toml").write_text("[scanner]\n" + ('source = "keyboard"' if keys else f'port = "{line.name}"'))
        run = (
            "run",
            "prediction",
            "--participant",
            1,
            "--yes",
            "--rig",
            data / "rig.toml",
            "--data",
            data,
            "--trials",
            len(trials),
        )
        truth = drive(
            [sys.executable, HERE / "probed.py", data / "log.json", stall, 60, *run], trials, None if keys else line
        )
    (journal,) = find_people([data])[0].runs("prediction")[0].parts
    log = {
        "pulses": [pulse.time for pulse in journal.of(Pulse)],
        "onsets": [(onset.phase, onset.time) for onset in journal.of(Onset)],
        "rts": [trial.rt for trial in journal.trials],
    }
    return measured(trials, truth, log | json.loads((data / "log.json").read_text()))


def main(folder: Path) -> int:
    targets, theirs = Targets(), usual(folder)
    theirs.show("The usual script")
    for name, stall in (("predtask", 0), ("predtask, with every write and sync stalled for 200 ms", 0.2)):
        own = ours(folder, RUN, stall=stall)
        own.show(name)
        for label, field, upper, target in [
            ("pulse stamp error", "pulses", 95, 20),
            ("work in a frame", "work", 99, 10),
            ("work in a frame with the scale", "scale_work", 99, 10),
        ]:
            for percentile in (50, upper):
                usual_value, own_value = (
                    np.percentile(np.abs(getattr(each, field)), percentile) for each in (theirs, own)
                )
                targets.at_least(f"Times smaller {label}, p{percentile}", usual_value / own_value, target)
        targets.at_least("Share of onsets within one frame", np.mean(np.abs(own.onsets) <= FRAME), 0.99)
        targets.at_most("Onset trend, in standard errors", abs(own.trend()[0] / own.trend()[1]), 3)
    ours(folder, SHORT, keys=True).show("predtask, with pulses as keys")
    return targets.status


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, virtual_screen((1024, 768), outlive_clients=True) as screen:
        os.environ["DISPLAY"] = screen
        sys.exit(main(Path(scratch)))
