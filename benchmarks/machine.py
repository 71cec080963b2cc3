"""Keeping a virtual machine steady for a measurement of time."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np


@contextlib.contextmanager
def cores_awake() -> Iterator[None]:
    """A virtual machine's idle core is handed back to its host, and may then take milliseconds to wake."""

    def ticks() -> np.ndarray:
        return np.array(Path("/proc/stat").read_text().split()[1:9], dtype=int)

    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in os.sched_getaffinity(0)]
    before = ticks()
    try:
        for spinner in spinners:
            os.sched_setscheduler(spinner.pid, os.SCHED_IDLE, os.sched_param(0))
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
        spent = ticks() - before
        print(f"A virtual machine's host took {spent[-1] / spent.sum():.2%} of the cores' time.")
