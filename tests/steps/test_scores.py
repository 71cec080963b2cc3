"""Scores in fits, and rest runs and questionnaires in a BIDS dataset."""

import json
from pathlib import Path

import nibabel
import numpy as np
import pytest

from helpers import edit, plan_study, predtask, read, record_run, refusal, rows, run_of, snapshot, validate_bids
from predtask.analysis.trials.rows import Reading
from predtask.analysis.trials.selection import select
from predtask.core.errors import Refusal
from predtask.core.registry import MAIN
from predtask.core.study import Study
from stepping import ANSWERS, INATTENTIVE, MOOD, TOTAL, set_steps, visit

BIDS = "export", "--format", "bids", "--out", "bids"
TABLE = Path("bids/phenotype/mood.tsv")


def selected(source, *compare, **reading):
    return select([Path(source)], MAIN, Study(Path()), Reading(compare=compare, **reading))


def labels(source, name, **reading):
    subjects = selected(source, name, **reading).subjects
    return {(each.id, each.labels.get("session")): each.labels.get(name) for each in subjects}


def test_a_score_is_compared_just_as_a_joined_column_is(study):
    set_steps(["prediction-1", MOOD])
    predtask("simulate", "--participants", 12, "--out", "data")
    scores = rows("table", "--scores")
    assert len({row["mood"] for row in scores}) > 5 and {row["mood_failed"] for row in scores} == {"0"}
    Path("own.csv").write_text(
        "participant,copy\n" + "".join(f"{row['participant']},{row['mood']}\n" for row in scores)
    )
    fit = "fit", "--model", "rw", "--no-pooling", "--no-report", "--out"
    predtask(*fit, "one", "--compare", "mood"), predtask(*fit, "other", "--with", "own.csv", "--compare", "copy")
    effects = Path("one/effects.tsv").read_text()
    assert "mood" in effects and effects == Path("other/effects.tsv").read_text().replace("copy", "mood")
    beside = selected("data", "mood_cheer", "copy", joined=Path("own.csv")).subjects
    assert [(each.labels["mood_cheer"], each.labels["copy"]) for each in beside] == [
        (x["mood_cheer"], x["mood"]) for x in scores
    ]
    edit("own.csv", "copy", "Mood")
    assert "another name" in refusal(*fit, "one", "--with", "own.csv", "--compare", "mood")


def test_a_subject_gets_its_own_sessions_score_and_the_occurrence_is_asked_for(study):
    set_steps([MOOD, "prediction-1", MOOD])
    plan_study(["pre", "post"])
    predtask("simulate", "--participants", 3, "--out", "data"), predtask(*BIDS)
    truth = {
        (row["participant"], row["session"]): row["mood"]
        for row in rows("table", "--scores")
        if row["occurrence"] == "2"
    }
    for source in ("data", "bids"):
        with pytest.raises(Refusal, match=r"`--compare mood\.1` or `--compare mood\.2`"):
            selected(source, "mood")
        assert labels(source, "mood.2") == truth
        with pytest.raises(Refusal, match=r"`--compare mood\.ses-pre\.2`"):
            selected(source, "mood.2", pool_sessions=True)
        assert labels(source, "mood.ses-pre.2") == {key: truth[key[0], "pre"] for key in truth}
    before = snapshot("bids/phenotype")
    predtask(*BIDS, "--session", "pre")
    assert snapshot("bids/phenotype") == before
    validate_bids("bids")


@pytest.fixture
def answered(scanner, monkeypatch):
    """Three people: one attentive, one not, and one who never finished."""
    set_steps(["prediction-1", MOOD], study=scanner.study)
    for label, choices in (("01", ANSWERS), ("02", INATTENTIVE), ("03", ANSWERS[:3])):
        visit(scanner, label, choices)
    monkeypatch.chdir(scanner.study)
    return scanner


def test_a_fit_names_the_inattentive_and_stops_where_the_scoring_changed(answered):
    predtask(*BIDS)
    for source in ("data", "bids"):
        assert "attention item of the questionnaire `mood`: 02." in selected(source).notes[-1]
        assert list(labels(source, "mood").values()) == [TOTAL, TOTAL, None]
    edit("conditions/questionnaires/mood.csv", "0 | 1 | 2 | 3 | 4", "1 | 2 | 3 | 4 | 5")
    visit(answered, "04", ANSWERS)
    assert "2 scorings" in predtask(*BIDS).stderr
    for source in ("data", "bids"):
        with pytest.raises(Refusal, match="add `--compare mood_version`"):
            selected(source, "mood")
        assert selected(source, "mood", "mood_version").subjects[3].labels["mood"] == "18"


def test_phenotype_stays_true_through_partial_exports_exclusions_and_withdrawals(answered):
    def totals():
        return {row["participant_id"]: row["mood"] for row in read(TABLE)}

    TABLE.parent.mkdir(parents=True), TABLE.write_text("participant_id\tours\nsub-01\t3\n")
    assert "exists with other content" in refusal(*BIDS)
    theirs = TABLE.rename(TABLE.with_stem("theirs"))
    predtask(*BIDS, "data/sub-01"), predtask(*BIDS, "data/sub-02", "data/sub-03")
    assert totals() == {"sub-01": TOTAL, "sub-02": TOTAL, "sub-03": "n/a"}
    assert [int(read(TABLE)[0][f"mood_{item}"]) for item in range(1, 8)] == ANSWERS
    assert json.loads(TABLE.with_suffix(".json").read_text(encoding="utf-8"))["mood_1"]["Levels"]["5"] == "Very much"
    predtask("withdraw", "02", "--yes")
    assert list(totals()) == ["sub-01", "sub-03"]
    predtask("exclude", "03", "--reason", "left"), predtask(*BIDS)
    assert list(totals()) == ["sub-01"]
    record_run("data", "05", slot=5), predtask("exclude", "01", "--reason", "moved"), predtask(*BIDS)
    assert list(TABLE.parent.iterdir()) == [theirs]


def image(task, run, volumes):
    stem = Path(f"bids/sub-01/func/sub-01_task-{task}_run-{run}")
    stem.parent.mkdir(parents=True, exist_ok=True)
    nibabel.Nifti1Image(np.zeros((1, 1, 1, volumes), np.uint8), np.eye(4)).to_filename(f"{stem}_bold.nii.gz")
    Path(f"{stem}_bold.json").write_text(json.dumps({"RepetitionTime": 2.1, "TaskName": task}))


def test_rest_runs_are_paired_with_their_images_in_a_labs_dataset(scanner, monkeypatch):
    set_steps([MOOD, "rest", "prediction-1"], study=scanner.study)
    visit(scanner, "01", ANSWERS, replies=[False])
    monkeypatch.chdir(scanner.study)
    record_run("data", task="rest", pulses=[2.1 * volume for volume in range(100)])
    left = record_run("data", task="rest", earlier=run_of(task="rest")).setup.volumes
    volumes = record_run("data").setup.volumes
    image("resting", 1, 100), image("resting", 2, left), image("prediction", 1, volumes)
    Path("bids/dataset_description.json").write_text('{"Name": "Ours", "BIDSVersion": "1.10.0"}')
    assert "`--label rest=resting`" in refusal(*BIDS)
    paired = {row["acquisition"]: (row["task"], row["part"]) for row in rows(*BIDS, "--label", "rest=resting")}
    assert paired == {
        "sub-01_task-prediction_run-1": ("prediction", "1"),
        "sub-01_task-resting_run-1": ("rest", "1"),
        "sub-01_task-resting_run-2": ("rest", "2"),
    }
    (event,) = read("bids/sub-01/func/sub-01_task-resting_run-2_events.tsv")
    assert (event["onset"], event["trial_type"]) == ("0", "rest") and float(event["duration"]) == pytest.approx(
        2.1 * left
    )
    assert read(TABLE)[0]["mood"] == TOTAL
    validate_bids("bids")
    assert "rest" not in predtask("export", "--format", "fsl", "--out", "fsl").stderr
