"""A study as each released format stored it, with a killed and resumed run. Every later version must open them all.

Never regenerate one. `format-1-fits.tsv` is what the first release fitted to its sample.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from helpers import predtask, read, rows, snapshot

SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture(params=["format-1", "format-2"])
def sample(request, workplace):
    shutil.copytree(SAMPLES / request.param, workplace, dirs_exist_ok=True)
    return request.param


@pytest.mark.parametrize(
    ("name", "command"),
    [
        *((task, ["table", "rehearsal", "--task", task]) for task in ("motor", "practice", "prediction", "bandit")),
        ("pulses", ["table", "rehearsal", "--pulses"]),
        ("answers", ["table", "rehearsal", "--answers"]),
        ("schedule", ["schedule", "prediction", "--participant", 2]),
    ],
)
def test_its_tables_are_as_they_were(sample, name, command):
    expected = read(f"expected/{name}.tsv")
    assert expected and all(old.items() <= new.items() for old, new in zip(expected, rows(*command), strict=True))


def test_it_can_be_fitted_exported_and_replayed_and_stays_unchanged(sample):
    before = snapshot("rehearsal")
    assert rows("status", "--data", "rehearsal")[0]["pay"] == read("expected/status.tsv")[0]["pay"] != "n/a"
    predtask("fit", "rehearsal", "--out", "fits", "--model", "rw")
    assert len(rows("export", "rehearsal", "--format", "bids", "--out", "bids")) == 5
    predtask("replay", next(Path("rehearsal").rglob("*part-2*.jsonl")), "--frames", "frames")
    assert read("fits/fits.tsv") and read("frames/frames.tsv") and snapshot("rehearsal") == before


def test_its_fits_and_its_status_are_as_they_were(sample):
    predtask("fit", "rehearsal", "--task", "practice", "--out", "fits", "--no-report")
    fits, expected = (pd.read_csv(path, sep="\t") for path in ("fits/fits.tsv", SAMPLES / f"{sample}-fits.tsv"))
    figures = ["participant", "model", "scope", "n", "k", "log_likelihood"]
    fits = fits[fits["model"].isin(expected["model"])]  # later versions have more models
    pd.testing.assert_frame_equal(fits[figures], expected[figures], atol=1e-4)
    assert read("expected/status.tsv")[0].items() <= rows("status", "--data", "rehearsal")[0].items()


def test_its_participant_can_go_on(sample, screen):
    predtask("run", "bandit", "--participant", "01", "--simulate", "kalman", "--speed", 10, "--trials", 1, "--yes")
    assert rows("table", "rehearsal", "--task", "bandit")[-1]["run"] == "2"
