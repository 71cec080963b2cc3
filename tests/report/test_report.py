import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from helpers import edit, predtask, read, record_run, snapshot
from predtask import api


def report():
    return Path("fits/report.html").read_text(encoding="utf-8")


def test_a_study_s_report_is_whole_true_to_its_protocol_and_the_same_on_one_core(study, monkeypatch):
    edit("conditions/protocol.toml", "response = 3.5", "response = 2.75")
    predtask("simulate", "--participants", 12, "--out", "sim", "--set", "nu=1")
    edit("conditions/protocol.toml", "response = 2.75", "response = 3")
    predtask("fit", "sim", "--out", "fits")
    page, first = report(), snapshot("fits")
    assert "Do people scale their prediction errors? Yes." in page and "had 2.75 s to predict" in page
    assert not re.search(r'(src|href)="(?!data:|#)|<script|<link', page)
    figures = {path.stem: ElementTree.parse(path) for path in Path("fits/figures").iterdir()}
    assert {"figure_s2", "figure_s3", "model_free", "carry_over", "comparison", "participant_001_01"} <= set(figures)
    assert all(
        float(row["low"]) <= float(row["estimate"]) + 1e-9 <= float(row["high"]) + 2e-9
        for row in read("fits/intervals.tsv")
    )
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    predtask("fit", "sim", "--out", "fits")
    assert snapshot("fits") == first


@pytest.mark.parametrize("trials", [3, 12, 42])
def test_one_unfinished_participant(trials):
    record_run("data", stop_after={"type": "trial", "trial": trials})
    record_run("data", "02", goals=[50] * 42)
    predtask("fit", "--out", "fits")
    assert "unfinished (" in report() and not re.search(r"\bnan\b", re.sub(r'"data:[^"]+"', "", report()))


def test_flags():
    trials = api.simulate("rw", 3)
    second, third = trials["participant"] == "02", trials["participant"] == "03"
    trials.loc[second, "prediction"] = (0.8 * trials["prediction"] + 0.2 * trials["start"]).round()
    trials.loc[third & (trials["trial"] % 4 == 0), ["prediction", "reward"]] = None
    trials.to_csv("trials.csv", index=False)
    predtask("fit", "trials.csv", "--out", "fits")
    flags = [
        (row["participant"], row["flag"].split(" (")[0]) for row in read("fits/flags.tsv") if "bound" not in row["flag"]
    ]
    assert flags == [("02", "answers follow the marker's start"), ("03", "many misses")]
    assert any("on a bound" in row["flag"] for row in read("fits/flags.tsv"))


def test_labels_stay_text(workplace):
    labels = {"01": "<img src=x onerror=alert(1)>", "02": "=1+1", "03": "../../\x1b[2Jup"}
    trials = api.simulate("rw", 3).replace({"participant": labels, "run": {1: "</svg><script>"}})
    trials.iloc[:-120].to_csv("trials.csv", index=False)
    said = predtask("fit", "trials.csv", "--out", "fits").stderr
    assert "\x1b" not in said and "<img src=x" not in report() and "<script" not in report()
    for table in Path("fits").glob("*.tsv"):
        assert not re.search(r"(^|\t)=|\x1b", table.read_text(encoding="utf-8"), re.MULTILINE)
    assert all(ElementTree.parse(path) for path in Path("fits/figures").iterdir())
    assert {path.name for path in workplace.iterdir()} == {"fits", "trials.csv"}


def test_no_earlier_report_stays_beside_new_tables():
    record_run("data")
    predtask("fit", "--out", "fits", "--model", "rw")
    Path("fits/figures/mine.svg").touch()
    predtask("fit", "--out", "fits", "--model", "ph", "--no-report")
    assert {path.name for path in snapshot("fits")} == {"fits.tsv", "latents.tsv", "comparison.tsv", "mine.svg"}
