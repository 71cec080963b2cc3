"""Working out the next part of a run: where it starts, how long it lasts, and what its journal is called."""

import math
from collections.abc import Sequence
from pathlib import Path

from predtask.design.base import Design, PlannedTrial
from predtask.files.tsv import Row
from predtask.journal.reading import Setup
from predtask.register.people import Run
from predtask.tasks.base import Task
from predtask.tasks.player import restored


def plan_part(
    task: Task,
    design: Design,
    trials: Sequence[PlannedTrial],
    *,
    scanned: bool,
    earlier: Run | None = None,
    speed: float = 1,
    limit: int | None = None,
) -> Setup:
    """The whole run, or what `earlier` left of it. `limit` ends it right after that many trials."""
    protocol, whole = design.protocol, len(trials)
    first, carried = 1, None
    if earlier:
        trials = [task.plan_type(**row) for row in earlier.parts[-1].setup.trials]
        first, carried = earlier.parts[-1].next_trial, earlier.parts[-1].pending
    trials = trials[: max(limit or whole, first)]
    opening = trials[first - 1]
    shift = restored(task, opening, protocol, carried).phases()["outcome"] if carried else opening.fixation_onset
    duration, volumes, tr = trials[-1].end - shift, None, protocol.scanner.tr
    if scanned and len(trials) < whole:
        volumes = math.ceil(duration / tr)
    elif scanned:
        needed = math.ceil(round((duration + protocol.scanner.tail) / tr, 6))
        volumes = task.volumes(protocol) if task.volumes and not earlier else needed
        duration = volumes * tr
    return Setup(
        protocol=protocol.model_dump(mode="json"),
        optimized=design.optimized.model_dump(mode="json") if design.optimized else None,
        trials=[vars(trial) for trial in trials],
        first_trial=first,
        carried=carried and {key: carried[key] for key in ("trial", "value", "answered_at", "rt")},
        shift=shift,
        speed=speed,
        duration=duration / speed,
        volumes=volumes,
        tr=tr / speed,
    )


def journal_path(folder: Path, header: Row) -> Path:
    """The random ID in the name means that no copying of folders can put one journal over another."""
    attempt = f"_attempt-{header['attempt']}" if header["attempt"] > 1 else ""
    rehearsal = "_rehearsal" if header["rehearsal"] else ""
    run = f"task-{header['task']}_run-{header['run']}{attempt}_part-{header['part']}"
    return folder / f"sub-{header['participant']}_{run}{rehearsal}_{header['id']}.jsonl"
