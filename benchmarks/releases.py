"""An earlier version of predtask, taken from the project's history, to be timed in the same run as the present one."""

import io
import os
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]


def checkout(commit: str, folder: Path) -> Path:
    """Write out that commit's files, and return the folder to put on PYTHONPATH."""
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder / "experiment"


class Cost(NamedTuple):
    """What a command took."""

    seconds: float
    processor_seconds: float
    megabytes: float  # at the peak

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.processor_seconds:.1f} s of processor time, {self.megabytes:.0f} MB)"


def cost_of(source: Path, *arguments: object) -> Cost:
    """Run a command of the predtask that lies in `source`."""
    words, environment = [sys.executable, "-m", "predtask", *map(str, arguments)], {"PYTHONPATH": str(source)}
    began, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen(words, stdout=quiet, stderr=quiet, env=os.environ | environment, cwd=source.parent)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{words} failed."
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
