"""False starts and restarts, in a real window and over a real serial line."""

import time

import pytest

from helpers import Running, read, rows

RUN = "run", "prediction", "--participant", 1, "--speed", 5, "--trials", 3
EXPORT = "export", "rehearsal", "--format", "bids", "--out", "bids"
WAITING, TR = "Waiting for the scanner", 0.42


def test_after_a_stray_byte_the_run_starts_again_on_the_real_scan(screen, cable):
    with Running(*RUN, "--yes", "--simulate", "rw", "--rig", cable.rig()) as run:
        run.hear(WAITING)
        cable.write(b"5")
        run.hear("starts again by itself")
        cable.scan(TR, run.journal().setup.volumes)
        run.finish()
        shown = run.journal().trials[0].time
    assert len(rows(*EXPORT)) == 1
    outcome = next(
        row for row in read("bids/sub-1/func/sub-1_task-prediction_run-1_events.tsv") if "outcome" in row["trial_type"]
    )
    assert float(outcome["onset"]) == pytest.approx(5 * (shown - cable.sent[0]), abs=0.3)


def test_a_restart_in_mid_run_stops_the_run(screen, cable):
    with Running(*RUN[:-1], 9, "--yes", "--rig", cable.rig()) as run:
        run.hear(WAITING)
        cable.scan(TR, 240)
        run.record("trial", trial=2)
        cable.stop()
        time.sleep(cable.sent[-1] + 3.5 * TR - time.perf_counter())
        cable.scan(TR, 240)
        run.finish(3)
    assert "interrupted (the scanner was restarted)" in run.said


def test_the_operator_is_told_of_a_scan_that_starts_during_the_instructions(screen, cable):
    with Running(*RUN, "--rig", cable.rig()) as run:
        run.hear("Waiting for the participant to read the instructions")
        cable.scan(TR, 240)
        run.hear("ALERT: The scanner is running, but the task is waiting for the participant")
    assert run.said.count("ALERT") == 1
