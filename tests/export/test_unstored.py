"""Volumes that sent a pulse but aren't in the image, and images that DataLad hasn't fetched."""

import json
import re
import subprocess
from pathlib import Path

import nibabel
import numpy as np
import pytest

from helpers import predtask, read, record_run, refusal, rows, snapshot

BIDS = "export", "--format", "bids", "--out", "bids"
TR, LAST, FIRST = 2.1, 0, 6.3  # when the first stored volume began, with three unstored ones at that end
KEY = "SHA256E-s1--00.nii.gz"


def scan(volumes, label="01", **changes):
    return record_run("data", label, slot=int(label), pulses=[TR * n for n in range(volumes)], **changes)


def image(name, volumes, label="01", **sidecar):
    stem = Path(f"bids/sub-{label}/func/sub-{label}_task-prediction_{name}")
    stem.parent.mkdir(parents=True, exist_ok=True)
    nibabel.Nifti1Image(np.zeros((1, 1, 1, volumes), np.uint8), np.eye(4)).to_filename(f"{stem}.nii.gz")
    Path(f"{stem}.json").write_text(json.dumps({"RepetitionTime": TR, **sidecar}))
    return Path(f"{stem}.nii.gz")


def git(folder, *words):
    identity = "-c", "user.name=test", "-c", "user.email=test@example.org"
    subprocess.run(["git", "-C", folder, *identity, *words], check=True, capture_output=True)


def origins(*options):
    return [float(row["first_volume"]) for row in rows(*BIDS, *options)]


def stop(*options):
    before = snapshot(".")
    *reminders, said = predtask(*BIDS, *options, status=2).stderr.splitlines()
    assert snapshot(".") == before and all(line.startswith("As settled for") for line in reminders)
    return said


@pytest.mark.parametrize(
    "files",
    [
        {"run-1_bold": 243},
        {"run-1_bold": 240, "run-1_noRF": 3},
        {"run-1_bold": 243, "rec-nordic_run-1_bold": 240},
        {"run-1_bold": 243, "run-1_noRF": 3},
        {"rec-acquired_run-1_bold": 243, "rec-NORDIC_run-1_bold": 240},
        {"run-1_echo-1_part-mag_bold": 240, "run-1_mod-bold_echo-1_part-mag_noRF": 3, "run-2_noRF": 5},
    ],
)
def test_noise_volumes_come_last(files):
    scan(243)
    for name, volumes in files.items():
        image(name, volumes)
    assert "Warning" not in predtask(*BIDS).stderr
    (events,) = Path("bids").rglob("*_events.tsv")
    assert float(read(events)[0]["onset"]) == pytest.approx(2.497, abs=1e-3)


@pytest.mark.parametrize(
    ("pulses", "stored", "time", "origin"),
    [
        (243, 240, "09:59:53.7", FIRST),
        (243, 240, "10:08:24", LAST),
        (240, 240, "10:00:00", 0),  # they sent no pulse
        (240, 237, "10:00:00", 0),  # the scanner's 240 included them
        (243, 240, "09:40:00", None),  # a scan of its own, which explains nothing
    ],
)
def test_the_sidecars_times_place_a_noise_scan(pulses, stored, time, origin):
    scan(pulses), image("bold", stored, AcquisitionTime="10:00:00"), image("noRF", 3, AcquisitionTime=time)
    assert "--unstored first=3" in stop() if origin is None else origins() == [origin]


@pytest.mark.parametrize(("pulses", "stored"), [(243, 240), (240, 237), (241, 240), (240, 239), (243, None)])
def test_where_both_ends_are_possible_the_export_asks(pulses, stored):
    scan(pulses), stored and image("bold", stored)
    further = pulses - (stored or 240)
    last = f"last={further}"
    said = stop()
    assert f"`--unstored first={further}`" in said and f"`--unstored {last}`" in said and "01:prediction-1:1" in said
    assert origins("--unstored", last) == [0]
    assert origins("--unstored", f"first={further}") == [pytest.approx(TR * further)]


def test_more_unstored_volumes_than_the_run_listens_for():
    scan(252), image("bold", 240)
    assert "`--unstored first=N`" in stop()
    assert origins("--unstored", "First=2, last=10") == [4.2]


def test_one_answer_serves_later_people_interrupted_runs_and_other_formats():
    scan(243), image("bold", 240)
    assert origins("--unstored", "first=3") == [FIRST]
    predtask("withdraw", "01", "--yes")
    scan(243, "02"), image("bold", 240, "02")
    scan(243, "03", stop_after={"type": "onset", "trial": 20, "phase": "delay"}), image("bold", 120, "03")
    scan(243, "04", discard=3), image("bold", 240, "04")  # the rig was put right
    scan(240, "05"), image("bold", 240, "05")
    scan(243, "06"), image("bold", 243, "06")
    scan(243, "07"), image("bold", 243, "07"), image("rec-nordic_bold", 240, "07")
    scan(243, "08"), image("bold", 240, "08", NumberOfVolumesDiscardedByUser=3)
    right, options = [FIRST, FIRST, 0, 0, 0, 0, FIRST], ["--allow-incomplete"]
    assert origins(*options) == pytest.approx(right)
    assert "As settled for an earlier export: --unstored first=3" in predtask(*BIDS, *options).stderr
    fsl = "export", "--format", "fsl", "--out", "fsl", "--dataset", "bids", *options
    assert [float(row["first_volume"]) for row in rows(*fsl)] == pytest.approx(right)


@pytest.mark.parametrize(
    ("answer", "pulses", "files", "sidecar"),
    [
        ("first=3", 244, {"bold": 240}, {}),
        ("last=3", 244, {"bold": 240}, {}),
        ("first=10", 242, {"bold": 240}, {}),
        ("last=1", 240, {}, {}),  # the first pulse may be lost
        ("last=1", 240, {"bold": 240}, {}),
        ("first=3,last=3", 243, {"bold": 240, "noRF": 3}, {}),
        ("last=3", 243, {"bold": 240}, {"NumberOfVolumesDiscardedByScanner": 3}),
    ],
)
def test_an_answer_that_does_not_fit_a_scan_is_not_applied(answer, pulses, files, sidecar):
    scan(pulses)
    for name, volumes in files.items():
        image(name, volumes, **sidecar)
    assert f"`--unstored {answer}` doesn't settle this scan" in stop("--unstored", answer)
    assert origins("--unstored", answer, "--first-volume", "01:prediction-1:1=0") == [0]


def test_the_scanner_s_dummy_volumes_may_have_sent_no_pulse():
    scan(243), image("bold", 240, NumberOfVolumesDiscardedByScanner=3)
    assert "`--unstored first=0,last=3`" in stop()
    assert origins("--unstored", "first=0,last=3") == [LAST] and origins("--unstored", "first=3") == [FIRST]


def test_an_answer_that_one_of_a_person_s_scans_denies_is_not_taken_on_trust_for_another():
    scan(240), image("run-1_bold", 240)
    scan(240, run=2, stop_after={"type": "onset", "trial": 20, "phase": "delay"}), image("run-2_bold", 120)
    assert "01:prediction-2:1: time zero is in doubt, because another of their" in stop("--unstored", "first=3")


def test_two_folders_with_different_answers():
    scan(243), image("bold", 240), predtask(*BIDS, "--unstored", "last=3")
    fsl = "export", "--format", "fsl", "--out", "fsl", "--dataset", "bids"
    predtask(*fsl, "--unstored", "first=3")
    assert "that of --dataset with `--unstored last=3`" in refusal(*fsl)


@pytest.mark.parametrize("text", ["first", "3", "first=any", "last=-1", "last=1,last=2", ""])
def test_an_answer_needs_its_end_and_its_count(text):
    assert "such as first=4" in refusal(*BIDS, "--unstored", text)


@pytest.mark.parametrize(("pulses", "stored"), [(241, 241), (244, 244), (300, 300), (239, 239), (200, 200), (200, 199)])
def test_a_scanner_that_ran_on_or_was_stopped_is_ordinary(pulses, stored):
    scan(pulses), image("bold", stored)
    assert origins() == [0] and origins("--unstored", "last=3") == [0]


def test_reconstructions_that_may_begin_with_different_volumes():
    scan(243), image("bold", 243), image("rec-short_bold", 240)
    assert "rec-short_bold.nii.gz has 3 volumes fewer" in stop()
    image("rec-short_bold", 240, NumberOfVolumesDiscardedByUser=3)
    assert "begin with different volumes" in stop("--unstored", "last=3")
    image("rec-short_bold", 240)
    assert origins("--unstored", "last=3") == [LAST]


def test_a_delay_after_the_trigger_is_asked_about():
    scan(240), image("bold", 240, DelayAfterTrigger=0.5)
    assert "`=0.500` if the pulse was that trigger" in stop()


def test_a_list_from_before_the_study_s_answer_is_read():
    journal = scan(243)
    settled = {"record": journal.entry.header.id, "session": None, "first_volume": 2.1, "images": {}}
    image("bold", 240)
    Path("bids/.predtask-export.json").write_text(json.dumps({"format": 1, "files": {}, "settled": [settled]}))
    assert origins() == [2.1]


@pytest.mark.parametrize("form", ["link", "pointer"])
@pytest.mark.parametrize("name", ["run-1_bold.nii.gz", "run-1_bold.json", "run-1_noRF.nii.gz", "scans", "list"])
def test_a_needed_file_that_is_not_fetched(name, form):
    scan(243), scan(240, run=2), image("run-1_bold", 240), image("run-1_noRF", 3), image("run-2_bold", 240)
    others = {"scans": "sub-01/sub-01_scans.tsv", "list": ".predtask-export.json"}
    path = Path("bids", others.get(name, f"sub-01/func/sub-01_task-prediction_{name}"))
    path.unlink(missing_ok=True)
    path.symlink_to(f"../.git/annex/objects/a/b/{KEY}") if form == "link" else path.write_text(
        f"/annex/objects/{KEY}\n"
    )
    said = stop()
    assert f"`datalad get {path}`" in said and "Check the path" not in said


def test_a_participant_s_subdataset_that_is_not_installed():
    scan(240), Path("bids/sub-01").mkdir(parents=True)
    Path("bids/.gitmodules").write_text('[submodule "sub-01"]\n\tpath = sub-01\n')
    assert "datalad get" in refusal("export", "--format", "fsl", "--out", "fsl", "--dataset", "bids")


def test_a_damaged_image_stops_the_export_and_an_empty_one_counts_as_none():
    scan(240)
    (path := image("bold", 240)).write_bytes(b"half a download")
    assert f"{path} can't be read as a NIfTI image" in stop()
    path.write_bytes(b"")
    assert origins() == [0]


@pytest.mark.packages
@pytest.mark.parametrize("unlocked", [False, True])
def test_a_clone_made_by_git_annex(unlocked):
    scan(243), image("echo-1_bold", 240), image("echo-2_bold", 240), image("echo-1_noRF", 3)
    Path("bids").rename("lab")
    git("lab", "init"), git("lab", "annex", "init"), git("lab", "annex", "add", ".")
    unlocked and git("lab", "annex", "unlock", ".")
    git("lab", "commit", "-m", "Images"), git(".", "clone", "lab", "bids"), git("bids", "annex", "init")
    assert "datalad get bids/sub-01/func/" in refusal(*BIDS)
    git("bids", "annex", "get", "--exclude=*echo-1_bold.nii.gz")  # one echo's length is enough
    assert origins() == [LAST]


@pytest.mark.packages
def test_one_command_fetches_all_that_an_export_needs():
    for label in ("01", "02", "03"):
        scan(243, label), image("run-1_bold", 240, label), image("run-1_noRF", 3, label)
    scan(240, run=2), image("run-2_bold", 240)
    Path("bids/sub-01/sub-01_scans.tsv").write_text("filename\tacq_time\n")
    Path("bids/sub-02/func/sub-02_task-rest_bold.nii").write_text("not needed")
    Path("bids/participants.tsv").write_text("participant_id\nsub-01\n")
    Path("bids").rename("lab")
    git("lab", "init"), git("lab", "annex", "init"), git("lab", "annex", "add", ".")
    git("lab", "commit", "-m", "Images"), git(".", "clone", "lab", "bids"), git("bids", "annex", "init")
    export = *BIDS, "data/sub-01", "data/sub-02"
    paths = re.findall("`datalad get (.*?)`", refusal(*export))[0].replace("bids/", "")
    subprocess.run(
        f"git -c user.name=test -c user.email=t@example.org annex get -q {paths}", shell=True, cwd="bids", check=True
    )
    assert len(rows(*export)) == 3 and "sub-03" not in paths and "sub-02/func/*_task-prediction_*" in paths


def test_a_first_volume_holds_only_for_the_image_that_it_was_given_for():
    scan(240), image("bold", 239)
    assert origins("--first-volume", "01:prediction-1:1=2.1") == origins() == [2.1]
    image("bold", 235, NumberOfVolumesDiscardedByUser=4)
    said = stop()
    assert "239 volumes with none removed" in said and "`=10.500` if the lab has since removed 4 volumes" in said
    assert origins("--first-volume", "01:prediction-1:1=10.5") == origins() == [10.5]
    image("bold", 234, NumberOfVolumesDiscardedByUser=4)
    assert "`=12.600` if the change was at its start" in stop()


@pytest.mark.parametrize("form", ["bids", "fsl"])
def test_a_corrected_answer_must_reach_everyone_in_the_folder(form):
    for label in ("01", "02"):
        scan(240, label), image("bold", 237, label)
    export = BIDS if form == "bids" else ("export", "--format", "fsl", "--out", "fsl", "--dataset", "bids")
    predtask(*BIDS, "--unstored", "first=3"), predtask(*export), predtask(*export, "data/sub-01")
    before = snapshot(".")
    said = refusal(*export, "data/sub-01", "--unstored", "last=3")
    assert "leaves out runs of 02" in said and "Export everyone" in said and snapshot(".") == before
    assert "must be exported again" in predtask(*export, "--unstored", "last=3").stderr
    assert "must be exported again" not in predtask(*export, "data/sub-01", "--unstored", "last=3").stderr


@pytest.mark.parametrize("removed", [True, False])
def test_someone_without_images_where_the_others_lack_their_first_volumes(removed):
    scan(240), scan(240, "02")
    image("bold", 237, AcquisitionTime="10:00:00", NumberOfVolumesDiscardedByUser=3 * removed)
    removed or image("noRF", 3, AcquisitionTime="09:59:53.7")
    assert "add this participant's images" in stop() and "02:prediction-1:1=0`" in stop("data/sub-02")
    assert origins("--first-volume", "02:prediction-1:1=6.3") == [FIRST, FIRST]


@pytest.mark.parametrize("discard", [0, 3])
def test_someone_without_images_is_named(discard):
    scan(240 + discard, discard=discard), scan(240 + discard, "02", discard=discard)
    assert "No images" not in predtask(*BIDS).stderr
    image("bold", 240, NumberOfVolumesDiscardedByUser=discard)
    assert "No images were found for sub-02 (prediction)," in predtask(*BIDS).stderr


@pytest.mark.parametrize(("answer", "origin"), [("first=3", FIRST), ("first=0,last=3", LAST)])
def test_noise_volumes_of_no_time_beside_the_scanner_s_dummy_volumes(answer, origin):
    scan(240), image("bold", 237, NumberOfVolumesDiscardedByScanner=3), image("noRF", 3)
    assert f"`--unstored {answer}`" in stop()
    assert origins("--unstored", answer) == [origin]


def test_that_noise_volumes_come_last_is_said_once_and_can_be_overruled():
    for run in (1, 2):
        scan(240, run=run), image(f"run-{run}_bold", 237), image(f"run-{run}_noRF", 3)
    assert predtask(*BIDS).stderr.count("taken to come last") == 1 and origins() == [LAST, LAST]
    assert origins("--unstored", "first=3") == origins("--unstored", "first=3,last=0") == [FIRST, FIRST]
    assert "taken to come last" not in predtask(*BIDS).stderr


def test_the_planned_count_with_no_image_under_an_answer():
    scan(240), image("bold", 236), predtask(*BIDS, "--unstored", "first=4"), scan(240, "02")
    said = stop()
    assert "only the image's length" in said and "`=8.400` if the image lacks the first 4" in said
    assert "ended short" not in said and "give it again" not in said
    image("bold", 236, "02")
    assert origins() == [8.4, 8.4]


@pytest.mark.parametrize(("pulses", "answer"), [(244, "first=3"), (242, "first=10")])
def test_each_candidate_has_its_own_explanation(pulses, answer):
    scan(pulses), image("bold", 240)
    stories = re.findall(r"=[-0-9.]+` if ([^`]*?)(?:, `|\. )", stop("--unstored", answer))
    assert len(set(stories)) == len(stories) > 1
