import json
import math
from pathlib import Path

import pytest

from helpers import default_protocol, record_run, refusal, rows
from predtask.journal.reading import encode, open_entry
from predtask.register.people import find_people


def the_run():
    return find_people([Path("data")])[0].runs("prediction")[1]


def test_a_journal_cut_at_any_byte_opens_with_all_that_came_before():
    whole = record_run("data", stop_after={"type": "trial", "trial": 2})
    content, cut = whole.path.read_bytes(), Path("cut.jsonl")
    records = list(map(json.loads, content.splitlines()))
    kinds = {record["type"] for record in records[2:]}
    for length in range(len(content) + 1):
        cut.write_bytes(content[:length])
        entry = open_entry(cut)
        journal = entry and entry.read()
        lines = content[: length + 1].count(b"\n")  # a line is whole without its line end
        assert bool(journal) == (lines >= 2)
        for kind in kinds if journal else ():
            assert journal.of(kind) == [record for record in records[2:lines] if record["type"] == kind]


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
    journal = record_run("data")
    journal.path.write_bytes(
        encode({key: 99 if key == "format" else x for key, x in journal.header.items() if key != "crc"})
    )
    assert "Upgrade predtask" in refusal("table")


def test_a_protocol_from_a_later_version_is_refused():
    record_run("data", protocol=default_protocol().model_dump(mode="json") | {"new_task": {}})
    assert "a protocol that this predtask can't read" in refusal("fit", "--out", "fits")


def test_a_resumed_part_starts_with_the_first_unfinished_trial_s_fixation():
    record_run("data", stop_after={"type": "onset", "trial": 20, "phase": "scale"})
    part = record_run("data", earlier=the_run())
    first, plan = part.trials[0], part.setup.trials[19]
    assert (first["trial"], first["fixation_onset"], first["carried"]) == (20, 0, False)
    assert first["cue_onset"] == pytest.approx(plan["cue_onset"] - plan["fixation_onset"])
    assert part.setup.volumes == math.ceil((part.trials[-1]["outcome_onset"] + 1 + 10) / 2.1)
    assert [row["trial"] for row in rows("table")] == [str(n) for n in range(1, 43)]
    assert next(row["volume"] for row in rows("table", "--pulses") if row["part"] == "2") == "1"


@pytest.mark.parametrize("trial", [1, 20, 42])
def test_an_answer_without_its_outcome_is_not_asked_again(trial):
    record_run("data", goals=[11] * 42, stop_after={"type": "response", "trial": trial})
    record_run("data", goals=[77] * 42, earlier=the_run(), stop_after={"type": "zero"})  # and a false start
    record_run("data", goals=[99] * 42, earlier=the_run())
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
