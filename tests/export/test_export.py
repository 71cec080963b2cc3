import gzip
import json
import platform
import time
from pathlib import Path

import nibabel
import numpy as np
import pytest

from helpers import predtask, read, record_run, refusal, rows, snapshot, troubled_participant, validate_bids

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore:.*Given mask will be used")
BIDS = "export", "--format", "bids", "--out", "bids"
FIRST = "bids/sub-01/func/sub-01_task-prediction_run-1"
BEAT = [volume * 2.1 for volume in range(240)]


def onsets(path, kind="outcome"):
    return [float(row["onset"]) for row in read(path) if row["trial_type"] == kind]


def add_image(stem, volumes, **sidecar):
    Path(stem).parent.mkdir(parents=True, exist_ok=True)
    nibabel.Nifti1Image(np.zeros((2, 2, 2, volumes), np.int16), np.eye(4)).to_filename(f"{stem}_bold.nii.gz")
    if sidecar:
        Path(f"{stem}_bold.json").write_text(json.dumps(sidecar))


def test_a_whole_study_is_valid_bids_and_tells_no_date_or_computer():
    troubled_participant()
    for task in ("motor", "practice"):
        record_run("data", task=task, kind="pilot")
    (
        record_run("data", "02", slot=2, kind="pilot"),
        record_run("data", "03", slot=3),
        record_run("data", "04", kind="rehearsal"),
    )
    predtask("details", "01", "--age", 25, "--sex", "female", "--handedness", "left")
    predtask("exclude", "03", "--reason", "asleep")
    matched = rows(*BIDS)
    validate_bids("bids")
    assert [(row["acquisition"][-1], row["run"], row["part"]) for row in matched] == [
        tuple(x) for x in ("111", "221", "322", "431")
    ]
    assert [(row["participant_id"], row["age"]) for row in read("bids/participants.tsv")] == [
        ("sub-01", "25"),
        ("sub-02", "n/a"),
    ]
    assert [path.name for path in Path("bids/sub-02").iterdir()] == ["beh"]
    assert [row["trial_type"] for row in read(f"{FIRST}_events.tsv")[3:6]] == ["cue", "missed", "missed_outcome"]
    assert len(onsets(f"{FIRST[:-1]}2_events.tsv", "interrupted")) == 2
    assert [read(f"{FIRST[:-1]}3_events.tsv")[0][name] for name in ("onset", "trial", "carried")] == ["0", "20", "1"]

    cursor, trial = (
        gzip.decompress(Path(f"{FIRST}_recording-cursor_physio.tsv.gz").read_bytes()).decode().split(),
        rows("table")[0],
    )
    at = [cursor[round((float(trial["scale_onset"]) + after) * 50)] for after in (-0.1, 0.1, 3.4, 3.6)]
    assert at == ["n/a", trial["start"], "40", "n/a"] and len(cursor) == 504 * 50
    for path, content in snapshot("bids").items():
        assert time.strftime("%Y-%m").encode() not in content and str(Path.cwd()).encode() not in content
        assert len(platform.node()) < 5 or platform.node().encode() not in content
        assert path.suffix != ".gz" or content[4:8] == bytes(4)


def test_an_existing_dataset_is_matched_and_not_harmed():
    record_run("data", "ab1", pulses=[volume * 2.0 for volume in range(252)])
    stem = "bids/sub-AB1/ses-mri/func/sub-AB1_ses-mri_task-prediction_acq-mb_run-01"
    for echo in (1, 2):
        add_image(f"{stem}_echo-{echo}", 252, EchoTime=0.012 * echo)
    Path("bids/task-prediction_bold.json").write_text('{"RepetitionTime": 2.0, "TaskName": "prediction"}')
    Path("bids/dataset_description.json").write_text('{"Name": "Ours", "BIDSVersion": "1.10.0"}')
    Path("bids/participants.tsv").write_bytes(b"participant_id\tsex\r\nsub-x\tF\r\n")
    Path(f"{stem}_events.tsv").write_text("onset\tduration\n1\t1\n")
    before = snapshot("bids")
    assert "exists with other content" in refusal(*BIDS) and snapshot("bids") == before
    Path(f"{stem}_events.tsv").unlink()
    before = snapshot("bids")
    assert rows(*BIDS)[0]["tr_from"] == "task-prediction_bold.json"
    after = snapshot("bids")
    assert after[Path("bids/participants.tsv")] == before.pop(Path("bids/participants.tsv")) + b"sub-AB1\tn/a\r\n"
    assert before.items() <= after.items() and Path(f"{stem}_events.tsv") in after
    predtask(*BIDS)
    assert snapshot("bids") == after


def test_acquisitions_that_do_not_match_stop_the_export():
    record_run("data")
    add_image(FIRST, 6), add_image(f"{FIRST[:-1]}2", 243)
    assert "--acquisitions 01=2" in refusal(*BIDS)
    assert "has only 6" in refusal(*BIDS, "--acquisitions", "01=1")
    assert "`=-6.300`" in refusal(*BIDS, "--acquisitions", "01=2")
    predtask(*BIDS, "--acquisitions", "01=2", "--first-volume", "01:prediction-1:1=0")
    assert Path(f"{FIRST[:-1]}2_events.tsv").exists() and not Path(f"{FIRST}_events.tsv").exists()


@pytest.mark.parametrize(("slices", "discard"), [(1, 0), (1, 4), (30, 2)])
def test_onsets_are_on_the_scanner_s_clock(slices, discard):
    """The computer's clock runs 400 ppm fast, some pulses are lost and some bounce, and all are a little late."""
    rng, fast = np.random.default_rng(1), 1.0004
    count = (240 + discard) * slices
    pulses = 7 + np.arange(count) * 2.1 * fast / slices + rng.uniform(0, 0.002, count)
    kept = np.delete(pulses, [50 * slices, 51 * slices, 200 * slices + slices // 2])
    journal = record_run(
        "data", pulses=sorted([*kept, *(kept[::37] + 0.004)]), pulses_per_volume=slices, discard=discard
    )
    assert rows(*BIDS)[0]["drift_ppm"] == "-400"
    shown = np.array([journal.zero + trial.outcome_onset for trial in journal.trials if not trial.control])
    assert onsets(f"{FIRST}_events.tsv") == pytest.approx((shown - 7) / fast - discard * 2.1, abs=0.002)


def test_another_tr_is_not_drift():
    journal = record_run("data", pulses=[volume * 2.105 for volume in range(240)])
    assert "every 2.1050 s, but the TR is 2.1 s by the protocol" in refusal(*BIDS)
    assert "by --tr" in refusal(*BIDS, "--tr", 2.0) and not Path("bids").exists()
    predtask(*BIDS, "--tr", 2.105)
    assert onsets(f"{FIRST}_events.tsv", "cue")[-1] == pytest.approx(journal.trials[-1].cue_onset, abs=1e-3)


def test_a_lost_first_pulse_must_be_settled():
    journal = record_run("data", pulses=BEAT[1:])
    assert "`--first-volume 01:prediction-1:1=0` if the series began with its first pulse, `=-2.100`" in refusal(*BIDS)
    predtask(*BIDS, "--first-volume", "01:prediction-1:1=-2.100")
    assert onsets(f"{FIRST}_events.tsv", "cue")[0] == pytest.approx(journal.trials[0].cue_onset + 2.1)
