"""Driving the real command: a process, a pseudo-terminal for the scanner, and xdotool for the participant."""

import csv
import io
import json
import os
import subprocess
import sys
import threading
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from predtask.analysis.simulated import play, save
from predtask.design.base import Design
from predtask.design.protocol import load_protocol
from predtask.journal.reading import new_header, open_entry
from predtask.register.people import journal_files
from predtask.rig.emulator import PseudoTerminal
from predtask.runs.parts import plan_part
from predtask.study import DEFAULTS
from predtask.tasks import TASKS

REFERENCE = Path(__file__).parent / "reference"
COMMAND = [sys.executable, "-m", "predtask"]
PATIENCE = 120


@cache
def default_protocol():
    return load_protocol(DEFAULTS / "conditions")


def predtask(*arguments, status=0, stdin=""):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], input=stdin, capture_output=True, encoding="utf-8", timeout=600
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def refusal(*arguments):
    """The one line with which the command refuses."""
    lines = predtask(*arguments, status=2).stderr.splitlines()
    assert len(lines) == 1, lines
    return lines[0]


def parse(text):
    return list(csv.DictReader(io.StringIO(text), delimiter="\t"))


def rows(*arguments):
    return parse(predtask(*arguments).stdout)


def read(path):
    return parse(Path(path).read_text(encoding="utf-8"))


def edit(path, old, new):
    text = Path(path).read_text(encoding="utf-8")
    assert old in text
    Path(path).write_text(text.replace(old, new), encoding="utf-8")


def wait_for(condition, explain=lambda: ""):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.005)
    return result


def xdotool(*arguments):
    subprocess.run(["xdotool", *map(str, arguments)], check=True)


def roll(counts, across=0):
    """Up is positive. In steps, as a trackball does: the captured pointer is put back in the middle after each."""
    while counts or across:
        up, right = (max(-120, min(120, left)) for left in (counts, across))
        xdotool("mousemove_relative", "--", right, -up, "sleep", 0.04)
        counts, across = counts - up, across - right


class Running:
    """A command in the background, whose messages and journal can be watched."""

    def __init__(self, *arguments, data="rehearsal", command=COMMAND):
        self.data, self.said = Path(data), ""
        self._earlier = set(journal_files(self.data))
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            [*command, *map(str, arguments)], stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8"
        )
        self._reader = threading.Thread(target=self._listen, daemon=True)
        self._reader.start()

    def _listen(self):
        for line in self.process.stderr:
            self.said += line

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def until(self, condition):
        def met():
            over = not self._reader.is_alive()
            result = condition()
            assert result or not over, self.said
            return result

        return wait_for(met, lambda: self.said)

    def hear(self, text, times=1):
        self.until(lambda: self.said.count(text) >= times)

    def type(self, line):
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()

    def journal(self):
        """The newest journal that this command has begun."""
        entries = filter(None, map(open_entry, set(journal_files(self.data)) - self._earlier))
        newest = max(
            (entry for entry in entries if "task" in entry.header), key=lambda entry: entry.started, default=None
        )
        return newest and newest.read()

    def record(self, kind, **fields):
        """Wait for a record with these fields."""

        def found():
            journal = self.journal()
            return next(
                (each for each in (journal.of(kind) if journal else []) if fields.items() <= each.items()), None
            )

        return self.until(found)

    def finish(self, status=0):
        self.process.wait(PATIENCE * 2)
        self._reader.join(10)
        assert "Traceback" not in self.said, self.said
        assert self.process.returncode == status, self.said
        return self.process.stdout.read()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Cable:
    """A serial line that can be unplugged, and a scanner at its far end."""

    def __init__(self, folder):
        self.port = Path(folder).absolute() / "port"
        self.sent = []
        self._line, self._lock, self._stop, self._thread = None, threading.Lock(), threading.Event(), None
        self.plug()

    def plug(self):
        self._line = PseudoTerminal()
        self.port.symlink_to(self._line.name)

    def unplug(self):
        with self._lock:
            self.port.unlink()
            self._line.close()
            self._line = None

    def rig(self, more=""):
        path = self.port.with_name("rig.toml")
        path.write_text(f'[scanner]\nsource = "serial"\nport = "{self.port}"\n{more}\n', encoding="utf-8")
        return path

    def write(self, data):
        with self._lock:
            if self._line:
                self._line.write(data)

    def scan(self, tr, volumes, payload=lambda volume: b"5"):
        """Send `payload(volume)` on each beat, counting from 1, and keep the true times."""

        def work():
            start = time.perf_counter()
            for volume in range(1, volumes + 1):
                if self._stop.wait(start + (volume - 1) * tr - time.perf_counter()):
                    return
                data = payload(volume)
                self.sent.append(time.perf_counter())
                self.write(data)

        self._stop.clear()
        self.sent = []
        self._thread = threading.Thread(target=work, daemon=True)
        self._thread.start()

    def stop(self):
        self._stop.set()
        if self._thread:
            self._thread.join()

    def close(self):
        self.stop()
        if self._line:
            self.unplug()


def record_run(
    folder,
    label="01",
    *,
    task="prediction",
    run=1,
    slot=1,
    kind="scanned",
    goals=None,
    pulses=None,
    earlier=None,
    stop_after=None,
    **setup_changes,
):
    """A journal as a real session leaves it, played without a window. `stop_after` is the record it dies after."""
    task, design = TASKS[task], Design(default_protocol(), slot)
    trials = task.schedule(design)[run - 1]
    scanned = task.scanned and kind != "pilot"
    setup = plan_part(task, design, trials, scanned=scanned, earlier=earlier)
    setup = replace(setup, source="serial" if scanned else "none", **setup_changes)
    rng = np.random.default_rng([slot, run])
    goals = goals or [int(np.clip(getattr(trial, "ev", 50) + rng.normal(0, 5), 0, 100)) for trial in trials]
    records = play(task, design.protocol, setup, goals, rng, pulses)
    if stop_after:
        records = records[: 1 + next(index for index, each in enumerate(records) if stop_after.items() <= each.items())]
    part = len(earlier.parts) + 1 if earlier else 1
    header = new_header(
        label, rehearsal=kind == "rehearsal", kind=kind, task=task.name, run=run, attempt=1, part=part, slot=slot
    )
    return open_entry(save(Path(folder), task, header, setup, records)).read()


def snapshot(folder):
    """Every file's content, locks aside."""
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.suffix != ".lock"}


def validate_bids(folder):
    command = [
        Path(sys.executable).with_name("bids-validator-deno"),
        "--format",
        "json",
        "--ignoreNiftiHeaders",
        folder,
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    issues = json.loads(done.stdout)["issues"]["issues"]
    assert [issue for issue in issues if issue["severity"] == "error"] == [] and done.returncode == 0
    assert not [issue for issue in issues if issue["code"] == "TSV_ADDITIONAL_COLUMNS_UNDEFINED"]


def screenshot():
    from PIL import ImageGrab

    return ImageGrab.grab(xdisplay=os.environ["DISPLAY"]).convert("RGB")
