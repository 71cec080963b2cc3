import json
import math
from pathlib import Path

import pytest

from helpers import encoded, record_run, refusal, rewrite_header, rows, run_of, stored
from predtask.records.journal.reading import open_entry, read_journal


@pytest.mark.slow
def test_a_journal_cut_at_any_byte_opens_with_all_that_came_before():
    whole = record_run("data", stop_after={"type": "trial", "trial": 2})
    content, cut = whole.path.read_bytes(), Path("cut.jsonl")
    records = list(map(json.loads, content.splitlines()))
    kinds = {record["type"] for record in records[2:]}
    for length in range(len(content) + 1):
        cut.write_bytes(content[:length])
        entry = open_entry(cut)
        journal = entry and read_journal(entry)
        lines = content[: length + 1].count(b"\n")  # a line is whole without its line end
        assert bool(journal) == (lines >= 2)
        for kind in kinds if journal else ():
            assert stored(journal, kind) == [record for record in records[2:lines] if record["type"] == kind]


def test_a_power_cut_s_zeros_and_windows_line_ends_are_survived():
    path = record_run("data").path
    before = rows("table")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n") + b'{"type":"pul' + bytes(500))
    assert rows("table") == before


def test_a_changed_digit_is_reported_with_its_line():
    path = record_run("data", goals=[41] * 42).path
    lines = path.read_bytes().splitlines(keepends=True)
    place = next(index for index, line in enumerate(lines) if b'"prediction":41' in line)
    lines[place] = lines[place].replace(b'"prediction":41', b'"prediction":47')
    path.write_bytes(b"".join(lines))
    assert f"line {place + 1}: this line is damaged" in refusal("table")
    assert "damaged" in rows("status")[0]["flags"]


def test_a_later_format_is_refused():
    rewrite_header(record_run("data").path, format=99)
    assert "Upgrade predtask" in refusal("table")


def test_a_protocol_from_a_later_version_is_refused():
    path = record_run("data").path
    records = list(map(json.loads, path.read_bytes().splitlines()))
    records[1]["protocol"]["new_task"] = {}
    path.write_bytes(encoded(records))
    assert "a protocol that this predtask can't read" in refusal("fit", "--out", "fits")


def test_a_resumed_part_starts_with_the_first_unfinished_trial_s_fixation():
    record_run("data", stop_after={"type": "onset", "trial": 20, "phase": "scale"})
    part = record_run("data", earlier=run_of())
    first, plan = part.trials[0], part.setup.trials[19]
    assert (first.trial, first.fixation_onset, first.carried) == (20, 0, False)
    assert first.cue_onset == pytest.approx(plan.cue_onset - plan.fixation_onset)
    assert part.setup.volumes == math.ceil((part.trials[-1].outcome_onset + 1 + 10) / 2.1)
    assert [row["trial"] for row in rows("table")] == [str(n) for n in range(1, 43)]
    assert next(row["volume"] for row in rows("table", "--pulses") if row["part"] == "2") == "1"


@pytest.mark.parametrize("trial", [1, 20, 42])
def test_an_answer_without_its_outcome_is_not_asked_again(trial):
    record_run("data", goals=[11] * 42, stop_after={"type": "response", "trial": trial})
    record_run("data", goals=[77] * 42, earlier=run_of(), stop_after={"type": "zero"})  # and a false start
    record_run("data", goals=[99] * 42, earlier=run_of())
    table = rows("table")
    assert [row["prediction"] for row in table] == ["11"] * trial + ["99"] * (42 - trial)
    carried = [
        (row["trial"], row["part"], row["cue_onset"], row["outcome_onset"]) for row in table if row["carried"] == "1"
    ]
    assert carried == [(str(trial), "2", "n/a", "0")]


def test_a_false_start_leaves_no_mark():
    record_run("data", slot=9, stop_after={"type": "onset", "phase": "scale"})
    record_run("data")
    assert {row["part"] for row in rows("table", "--pulses")} == {"1"}
    assert rows("status")[0]["slot"] == "1"
