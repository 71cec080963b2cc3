"""Trials from a table: one that predtask wrote, or somebody else's log."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from predtask.analysis.models.base import Columns, Family, Range
from predtask.analysis.trials.angles import AngleCheck
from predtask.analysis.trials.codes import without_codes
from predtask.analysis.trials.labels import label_in_path, row_keys, values_in, with_usual_names
from predtask.analysis.trials.mixups import check_table
from predtask.analysis.trials.options import (
    chosen_rows,
    with_blank_misses,
    with_cue,
    with_hazard,
    with_numbered_arms,
    with_sds,
)
from predtask.analysis.trials.rows import RT, Reading, RunTrials, grouped, places_by_key
from predtask.analysis.trials.screens import TrialSieve, is_yes
from predtask.core.errors import Refusal
from predtask.core.files.bids_names import find_label
from predtask.core.files.sheets import Sheet
from predtask.core.task import Task
from predtask.records.journal.identity import KINDS, Kind
from predtask.records.register.omissions import OMISSIONS

FINISHING_EVENTS = ("outcome", "control", "missed_outcome")  # each finished trial has one of these in a BIDS export


class TableReader:
    """A reader of one task's tables. `constants` are the study's, for a table that doesn't state its own."""

    def __init__(self, task: Task, family: Family, constants: Mapping[str, float], reading: Reading) -> None:
        self.task, self.family, self.constants, self.reading = task, family, constants, reading
        self.skipped = Counter[str]()  # rows, by the reason
        self._answer = family.required[0]
        self._angles = AngleCheck(self._answer)

    def runs(self, sheet: Sheet, nameless: str) -> Iterator[RunTrials]:
        """Yield the runs in a table. `nameless` is the participant of a table that has no column for one."""
        if self.reading.sd is not None and not self.family.takes_sds:
            raise Refusal(f"--sd: the {self.task.name} task's models use no SD. Leave it out.")
        if self.reading.hazard is not None and "hazard" not in self.family.optional:
            raise Refusal(f"--hazard: the {self.task.name} task has no change points. Leave it out.")
        if self.reading.cue and "cue" not in self.family.optional:
            raise Refusal(f"--cue: the {self.task.name} task has no cue to an SD. Leave it out.")
        sheet = sheet.without(self.reading.ignored)
        ours, unnamed = "rehearsal" in sheet.columns or "task_run" in sheet.columns, "participant" not in sheet.columns
        sheet = self._own_trials(sheet) if ours else self._others_trials(sheet)
        if len(sheet):
            sheet = with_cue(sheet, self.reading.cue, ours=ours)
            yield from self._split(sheet, nameless, ours=ours, borrowed_id=unnamed and "participant" in sheet.columns)
            self._angles.check()

    def _split(self, sheet: Sheet, nameless: str, *, ours: bool, borrowed_id: bool) -> Iterator[RunTrials]:
        """Yield the runs in a table whose rows are all trials."""
        # In anybody else's log, a column such as `attempt` or `scale` may mean anything.
        own = sheet if ours else sheet.without(sheet.columns)
        kinds, attempts = _kinds(own, ours=ours), _whole_numbers(own, "attempt", 1) or [1] * len(sheet)
        keys, excluded, alone = row_keys(sheet, nameless), own.cells("excluded"), own.cells("run_excluded")
        omissions = own.cells("left_out")
        stated = {name: own.numbers(name, required=True) for name in self.task.constant_columns if name in own.columns}
        if "scale" in stated:  # whose bottom is stated only where it isn't 0
            lows = own.numbers("scale_low") if "scale_low" in own.columns else [0] * len(sheet)
            stated["scale_low"] = np.nan_to_num(lows).tolist()
        widest = {"scale": max(stated["scale"]), "scale_low": min(stated["scale_low"])} if "scale" in stated else {}
        sheet, columns = self._read(sheet, self.reading.ends(widest or self.constants, ours=ours))
        columns |= self._response_times(sheet, ours=ours)
        people = ((key.participant.lower(), key.session, key.run) for key in keys)
        for rows in places_by_key(zip(people, kinds, attempts, strict=True)).values():
            rows, run = _in_order(columns, rows)
            series = self.family.series_within_run(run)
            _check_series(sheet, rows, run, series)
            first = rows[0]
            constants = {**self.constants, **{name: column[first] for name, column in stated.items()}}
            low, top = self.reading.ends(constants, ours=ours)
            if not (ours or self.family.arms or self.reading.not_angles):
                self._angles.add(sheet, rows, run, series, (low, top))
            if "scale" in stated and top < constants["scale"]:
                raise Refusal(f"--scale {top:g} is below the scale that {sheet.path} states. Leave it out.")
            if "scale" in stated and low > constants["scale_low"]:
                raise Refusal(f"--scale starts at {low:g}, above the scale that {sheet.path} states. Leave it out.")
            omission = omissions[first] if is_yes(excluded[first]) and omissions[first] in OMISSIONS else None
            yield RunTrials(
                str(sheet.path),
                *keys[first],
                run,
                constants=constants | {"scale_low": low},
                ours=ours,
                kind=kinds[first],
                attempt=attempts[first],
                excluded=is_yes(excluded[first]) and not is_yes(alone[first]) and not omission,
                omission=omission,
                is_left_out=is_yes(alone[first]),
                borrowed_id=borrowed_id,
                labels=self._labels(sheet, rows),
                id_is_file_name="participant" not in sheet.columns and nameless != label_in_path(sheet.path),
                place=sheet.place(first),
            )

    def _read(self, sheet: Sheet, ends: Range) -> tuple[Sheet, Columns]:
        """Return the table with the user's options applied, and its columns of numbers, on a scale with these ends."""
        sheet = with_sds(sheet, self.reading.sd, ends[1] - ends[0]) if self.family.takes_sds else sheet
        sheet = with_hazard(sheet, self.reading.hazard)
        columns = self.family.read(with_numbered_arms(sheet, self._answer, self.reading.arms), ends)
        if numbers := _whole_numbers(sheet, "trial", -1e9):
            columns["trial"] = np.array(numbers)
        compared = sheet.columns.keys() & {"group", "protocol", *self.reading.compare}
        blanked = {name: without_codes(name, sheet.columns[name], self.reading.missing) for name in compared}
        return sheet.with_columns(blanked), columns

    def _response_times(self, sheet: Sheet, *, ours: bool) -> Columns:
        """Return that column, if any. Another program's may be of any screen, so --column must vouch for it."""
        is_named = RT in self.reading.renames
        if RT not in sheet.columns or not (ours or is_named):
            return {}
        try:
            return {RT: np.array(sheet.numbers(RT, 0, remedy="Leave a missed trial's cell empty."))}
        except Refusal:
            if is_named:
                raise
            return {}  # no fit needs it

    def _labels(self, sheet: Sheet, rows: Sequence[int]) -> dict[str, str]:
        """Return the run's session, and its group and compared columns where they have one value throughout."""
        session = find_label("ses", sheet.path.stem)
        labels = {"session": session} if session else {}
        for name in sheet.columns.keys() & {"session", "group", "protocol", *self.reading.compare}:
            values = values_in([sheet.columns[name][row] for row in rows])
            if values and (name == "session" or len(set(map(str.lower, values))) == 1):
                labels[name] = values[0]
        return labels

    def _own_trials(self, sheet: Sheet) -> Sheet:
        """Return a table of ours without other tasks' rows, replaced attempts, and each trial's further BIDS events."""
        sheet = self._chosen(sheet)
        if "task_run" in sheet.columns:
            sheet = sheet.with_aliases({"run": "task_run"})
            if events := sheet.columns.get("trial_type"):
                sheet = self._keep(sheet, "other screens", [event in FINISHING_EVENTS for event in events])
        tasks = [name.lower() for name in sheet.cells("task")]
        if self.task.name in tasks:
            sheet = self._keep(sheet, "other tasks", [name == self.task.name for name in tasks])
        if "replaced" in sheet.columns:
            sheet = self._keep(sheet, "replaced attempts", [not is_yes(cell) for cell in sheet.columns["replaced"]])
        return sheet

    def _others_trials(self, sheet: Sheet) -> Sheet:
        """Return the trials in somebody else's log, or in a fit's latents.tsv, which has each once for each model."""
        if {"model", self.family.latents[0]} <= sheet.columns.keys():
            pairs = list(zip(sheet.cells("participant"), sheet.columns["model"], strict=True))
            first_model = dict(reversed(pairs))
            sheet = self._keep(sheet, "further models", [model == first_model[person] for person, model in pairs])
        whole = with_usual_names(sheet, self.reading.ignored)
        sheet = with_blank_misses(self._chosen(whole), self._answer, self.reading.missing)
        sheet = TrialSieve(sheet, self.family.required, self.reading, self.skipped).trials()
        if not self.reading.ids_are_settled:
            check_table(whole, sheet)
        return sheet

    def _chosen(self, sheet: Sheet) -> Sheet:
        chosen = chosen_rows(sheet, self.reading.where)
        self.skipped["--where"] += len(sheet) - len(chosen)
        return chosen

    def _keep(self, sheet: Sheet, reason: str, keep: Sequence[bool]) -> Sheet:
        self.skipped[reason] += len(keep) - sum(keep)
        return sheet.where([row for row, kept in enumerate(keep) if kept])


def _in_order(columns: Columns, rows: list[int]) -> tuple[list[int], Columns]:
    """Return one run's rows and its columns, in the order of the trials' numbers if there are any."""
    rows = sorted(rows, key=columns["trial"].__getitem__) if "trial" in columns else rows
    run = {name: column[rows] for name, column in columns.items()}
    run.setdefault("trial", np.arange(1, len(rows) + 1))
    return rows, run


def _whole_numbers(sheet: Sheet, name: str, low: float) -> list[int]:
    """Return a column of counts, or nothing if the table lacks it."""
    return list(map(int, sheet.numbers(name, low, 1e9, whole=True, required=True))) if name in sheet.columns else []


def _kinds(sheet: Sheet, *, ours: bool) -> list[Kind]:
    """Return each row's kind of run. A BIDS export of the first release states none, but keeps pilots in beh/."""
    if not ours:
        return ["scanned"] * len(sheet)
    unstated = ["pilot" if sheet.path.parent.name == "beh" else ""] * len(sheet)
    pairs = zip(sheet.cells("rehearsal"), sheet.columns.get("kind", unstated), strict=True)
    known: dict[str, Kind] = {kind: kind for kind in KINDS}
    return ["rehearsal" if is_yes(rehearsal) else known.get(kind.lower(), "scanned") for rehearsal, kind in pairs]


def _check_series(sheet: Sheet, rows: list[int], columns: Columns, series: Sequence[Any]) -> None:
    """Refuse a run in which a series repeats a trial's number, changes its SD, or looks like a slip for another."""
    seen: dict[tuple[Any, int], int] = {}
    opening: dict[Any, int] = {}
    for place, key in enumerate(zip(series, columns["trial"].tolist(), strict=True)):
        if (earlier := seen.setdefault(key, place)) != place:
            raise sheet.refusal(
                rows[place],
                f"trial {key[1]} is repeated from row {sheet.row_numbers[rows[earlier]]}. Remove one, or name the "
                "column that tells them apart: `--column participant=NAME`, or `--column run=NAME` if learning "
                "starts afresh. If only the count starts afresh, `--column trial=none` takes the rows in their order.",
            )
        if "sd" in columns and columns["sd"][opening.setdefault(key[0], place)] != columns["sd"][place]:
            raise sheet.refusal(rows[place], f"pot {key[0]} has another SD here than before. Give each SD its own pot.")
    if "pot" in columns:
        _check_lone_pots(sheet, rows, columns, places_by_key(series))


def _check_lone_pots(sheet: Sheet, rows: list[int], columns: Columns, places: Mapping[Any, list[int]]) -> None:
    """Refuse a pot of one trial that is just like another. A slip in a row's name would quietly make such a pot."""
    stated = [columns[name] for name in ("sd", "ev") if name in columns]
    traits = {pot: tuple(column[own[0]] for column in stated) for pot, own in places.items()}
    alike = grouped((trait, pot) for pot, trait in traits.items())
    for pot, (place, *further) in places.items():
        twin = next((other for other in alike[traits[pot]] if other != pot), None)
        # With no EV to tell, the last row may just as well be a new pot's first.
        if twin and not further and ("ev" in columns or place < len(rows) - 1):
            problem = f"pot {pot!r} has only this trial. If it is {twin!r}, correct its name; else remove the row."
            raise sheet.refusal(rows[place], problem)
