"""Input past a limit gets one line, within a cap on memory."""

import json
import os
import resource
import subprocess
import zipfile
from pathlib import Path

import pytest

from helpers import COMMAND, edit, encoded, record_run

GB = 2**30


def capped_refusal(*arguments):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (GB, GB)),
        check=False,
    )
    assert done.returncode == 2 and done.stderr.count("\n") == 1, done.stderr
    return done.stderr


@pytest.mark.parametrize("name", ["protocol.toml", "pots.csv", "schedules.json"])
def test_huge_conditions(study, name):
    Path("conditions", name).touch()
    os.truncate(Path("conditions", name), 5 * GB)
    assert "larger than the limit" in capped_refusal("schedule", "prediction", "--participant", 1)


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("protocol.toml", "seed = 2016", "seed = " + "[" * 100_000, "too deeply"),
        ("protocol.toml", "seed = 2016", "a." * 200_000 + "b = 1", "too deeply"),
        ("protocol.toml", "trials = 90", "trials = 10000000000", "less than or equal to 5000"),
        ("pots.csv", "0.29,4 5 6 6", "0.29,999999 999999", "4 to 500 trials"),
    ],
    ids=["brackets", "dots", "trials", "blocks"],
)
def test_conditions_that_ask_for_too_much(study, name, old, new, cause):
    edit(Path("conditions", name), old, new)
    assert cause in capped_refusal("schedule", "motor", "--participant", 1)


def test_huge_tables():
    header = "prediction,reward,sd\n"
    Path("sparse.csv").touch()
    os.truncate("sparse.csv", 5 * GB)
    Path("long.csv").write_text(header + "1,2,3\n" * 1_000_001)
    Path("wide.csv").write_text(header.strip() + ",x" * 15_000_000 + "\n1,2,3\n")
    with zipfile.ZipFile("bomb.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(101 * 2**20))
    for name in ("sparse.csv", "long.csv", "wide.csv", "bomb.xlsx"):
        assert "limit" in capped_refusal("fit", name, "--out", "fits")


def test_huge_and_hostile_journals():
    journal = record_run("data")
    header = json.loads(journal.path.read_bytes().splitlines()[0])
    os.truncate(journal.path, 5 * GB)
    assert "larger than the limit" in capped_refusal("table")
    journal.path.write_bytes(encoded([header | {"participant": "../../elsewhere"}]))
    assert "letters and digits" in capped_refusal("export", "--format", "bids", "--out", "bids")
    journal.path.write_bytes(b"[" * 3_000_000)
    assert "line 1" in capped_refusal("table")
