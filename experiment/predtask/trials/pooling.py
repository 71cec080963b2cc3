"""Asking wherever several people might pass for one."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations, groupby
from pathlib import Path

from predtask.errors import Refusal, listed, typed
from predtask.files.sheets import Sheet
from predtask.trials.labels import USUAL_NAMES, label_in_path, values_in
from predtask.trials.rows import RunTrials

WITHIN_PERSON = re.compile(
    r"block|trial|run|sess|phase|stage|cond|task|screen|display|type|round|game|level|part$|half|time|onset|proced|list|"
    r"loop|\.|^(sd|ev|pot|start|reward|prediction|choice)$|mean|mu|sigma|noise|state|true|prob|value|cue|stim|context|"
    r"vol|hazard|drift|arm|colou?r"
)
LIKE_AN_ID = re.compile(r"id|code|name|initials|session_?id|(start|session)[_.]?(time|date)")
BETWEEN_PEOPLE = re.compile(r"group|site|cohort|diagnosis")
PLACEHOLDER = re.compile(r"0+|9{3,}|x+|test.*|default|unknown", re.IGNORECASE)
FEWEST_ROWS = 5  # of a person, on average; with fewer, the column counts something else
TRUST = "if the IDs are right as they are, add --trust-ids"


def check_table(whole: Sheet, trials: Sheet, *, joined: bool) -> None:
    """`whole` still has the rows that aren't trials, where a log may give the ID. `joined`: its header comes again."""
    people = trials.columns.get("participant")
    if people and len(set(people)) > 1:
        for name in filter(BETWEEN_PEOPLE.fullmatch, trials.columns):
            if len(set(zip(people, trials.columns[name], strict=True))) > len(set(people)):
                raise Refusal(
                    f"{trials.path}: one ID comes with several values of `{trials.titles[name]}`. If these are "
                    f"different people, give each an ID of their own; {TRUST}."
                )
        return
    named = bool(people or label_in_path(trials.path))
    for name, cells in trials.columns.items():
        if name == "participant":
            continue
        is_id = USUAL_NAMES["participant"].fullmatch(name) or (not named and LIKE_AN_ID.fullmatch(name))
        values = values_in(whole.columns[name] if is_id else cells)
        if 1 < len(values) <= len(cells) / FEWEST_ROWS and (is_id or (not named and _splits_in_blocks(trials, name))):
            title = trials.titles[name]
            fill = "" if all(trials.filled(name)) else "fill it in on every row, and "
            raise Refusal(
                f"{trials.path} would be fitted as one person, but `{title}` "
                f"({listed([value[:20] for value in values], 4)}) may tell people apart. If it does, {fill}add "
                f"`--column {typed(f'participant={title}')}`; if the table is one person's, add --trust-ids."
            )
    if joined and not named:
        raise Refusal(
            f"{trials.path} has its header more than once, so it may be several people's files joined together. "
            "Give the files themselves, or add a column `participant`; if it is one person's, add --trust-ids."
        )


def _splits_in_blocks(sheet: Sheet, name: str) -> bool:
    """Whether each value has one long stretch of rows, which doesn't only say again which session, run or pot it is."""
    cells, sizes = sheet.columns[name], Counter(sheet.columns[name])
    if WITHIN_PERSON.search(name) or sum(1 for _ in groupby(cells)) > len(sizes) or min(sizes.values()) < FEWEST_ROWS:
        return False
    keys = [sheet.columns[each] for each in ("session", "run", "pot", "sd", "ev") if each in sheet.columns]
    return not keys or len(set(zip(*keys, strict=True))) < len(set(zip(*keys, cells, strict=True)))


def check_files(runs: Sequence[RunTrials]) -> None:
    """Several files under one ID are one person's runs, unless it looks like an ID that nobody changed."""
    by_person = defaultdict(list)
    for run in runs:
        if not run.ours:
            by_person[run.participant.lower()].append(run)
    for own in by_person.values():
        for one, other in combinations({(run.source, run.session, run.run): run for run in own[:200]}.values(), 2):
            if one.source != other.source and _may_be_two(one, other):
                raise Refusal(
                    f"{one.source} and {other.source} both name participant {one.participant}. If each file is another "
                    f"person's, add `--column participant=none`; {TRUST}."
                )


def _may_be_two(one: RunTrials, other: RunTrials) -> bool:
    paths = Path(one.source), Path(other.source)
    if len({label.lower() for label in map(label_in_path, paths) if label}) > 1:
        return True
    if (one.session, one.run) != (other.session, other.run):
        return False
    same_name = paths[0].name == paths[1].name and "sub-" in paths[0].name
    return one.borrowed_id or one.run is not None or same_name or bool(PLACEHOLDER.fullmatch(one.participant))
