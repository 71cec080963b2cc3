import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from helpers import edit, predtask, read, record_run, snapshot
from predtask import api
from predtask.analysis.predictive import predictive_checks
from predtask.tasks.prediction.report.chapter import of_predictions


def report():
    return Path("fits/report.html").read_text(encoding="utf-8")


def test_a_study_s_report_is_whole_true_to_its_protocol_and_the_same_on_one_core(study, monkeypatch):
    edit("conditions/protocol.toml", "response = 3.5", "response = 2.75")
    predtask("simulate", "--participants", 12, "--out", "sim", "--set", "nu=1")
    edit("conditions/protocol.toml", "response = 2.75", "response = 3")
    predtask("fit", "sim", "--out", "fits")
    page, first = report(), snapshot("fits")
    assert "Do people scale their prediction errors? Yes." in page and "had 2.75 s to predict" in page
    assert not re.search(r'src="(?!data:)|<script|<link', page)
    assert all(Path("fits", link).is_file() for link in re.findall(r'href="(?!data:|#)([^"]+)', page))
    figures = {path.stem: ElementTree.parse(path) for path in Path("fits/figures").iterdir()}
    assert {"figure_s2", "figure_s3", "model_free", "carry_over", "comparison", "participant_001_01"} <= set(figures)
    assert {"pooled", "predictive", "performance"} <= set(figures) and "best? Adaptive Pearce-Hall." in page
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


def test_the_predictive_checks_pass_the_true_model_and_show_what_a_wrong_one_misses():
    trials = api.simulate("rw", 27, parameters={"forgetting": 0.3})

    def outside(**options):
        results = api.fit(trials, ["rw"], **options)
        table = predictive_checks(
            results.selection.family, results.hierarchy.leading, results.selection.subjects, of_predictions
        )
        return table[(table["observed"] < table["low"]) | (table["observed"] > table["high"])], len(table)

    missed, points = outside()
    assert len(missed) < 0.1 * points
    assert ("place in a later block", 1) in set(outside(habits=[])[0][["by", "at"]].itertuples(index=False, name=None))


def test_the_bandit_s_methods_claim_nothing_of_a_stranger_s_table():
    api.simulate("heuristic", 2, task="bandit").query("trial <= 40")[["participant", "run", "choice", "reward"]].to_csv(
        "t.csv", index=False
    )
    predtask("fit", "t.csv", "--task", "bandit", "--out", "fits")
    assert "with 80 trials each" in report() and "settings that we assumed" in report()
    assert "300 trials" not in report() and "true settings" not in report()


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
    tables = "fits", "learning", "latents", "comparison", "verdict", "pooled", "population", "convergence", "screening"
    assert {path.name for path in snapshot("fits")} == {"mine.svg"} | {f"{name}.tsv" for name in tables}
