"""Presenting and recording one part of a run."""

import contextlib
import platform
import tempfile
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from predtask import __version__
from predtask.errors import Interrupted, count, say
from predtask.files.tsv import Row
from predtask.journal.reading import Entry, Journal, timestamp
from predtask.journal.writer import Writer
from predtask.register.people import recorded_design
from predtask.register.progress import Progress
from predtask.register.tables import live_columns
from predtask.rig.simulated_pointer import Aim
from predtask.rig.xvfb import ensure_screen
from predtask.runs.parts import journal_path
from predtask.runs.recorder import Recorder
from predtask.scan.quality import verdict
from predtask.tasks.base import Task
from predtask.tasks.pages import instruction_pages
from predtask.visit.console import console
from predtask.visit.open_rig import OpenRig
from predtask.visit.operator import confirm_same_person
from predtask.visit.setup import Part, VisitSetup


def open_rig(visit: VisitSetup, *, connect: bool) -> OpenRig:
    """The last checks, in the order that leaves nothing changed on a refusal; then the window."""
    request = visit.request
    rig = OpenRig(visit.rig, visit.appearance, speed=visit.speed, simulated=request.simulate is not None)
    visit.enter_context(rig)
    if connect:
        rig.connect()
    if rig.simulated:
        ensure_screen()
    rig.check_screen()
    if visit.show_history() and not request.yes:
        confirm_same_person()
    visit.claim()
    rig.open_window()
    return rig


def simulated_answers(model_name: str | None, part: Part) -> tuple[list[int], Row | None]:
    """What the simulated participant will answer on each trial, and who they are."""
    if model_name is None:
        return [], None
    task, design = part.task, recorded_design(part.header, part.setup)
    trials = [task.plan_type(**row) for row in part.setup.trials]
    if task.ideal_answer:
        return [task.ideal_answer(trial) for trial in trials], {"model": "ideal"}
    import numpy as np

    from predtask.models.families import family_of
    from predtask.models.simulation import answers, typical_values

    family = family_of(task)
    model, rng = family.model(model_name), np.random.default_rng([design.slot, part.header["run"]])
    values = typical_values(model)
    return answers(family, model, values, design.protocol, trials, rng), {"model": model.name, "values": values}


def _aim(recorder: Recorder, goals: Sequence[int], speed: float) -> Callable[[], Aim | None]:
    def aim() -> Aim | None:
        player = recorder.player
        if player is None or not player.asking:
            return None
        trial = player.trial
        share = 0.3 + 0.05 * (trial.plan.trial * 3 % 5)  # varied, and early enough to outlast a slow frame
        return Aim(player.opened, share * trial.time_limit / speed, trial.way_to(goals[trial.plan.trial - 1]))

    return aim


def briefing(part: Part) -> str:
    setup = part.setup
    trials = len(setup.trials) - setup.first_trial + 1
    minutes, seconds = divmod(round(setup.duration), 60)
    lines = [
        f"Participant {part.header['participant']}, {part.title}: {count(trials, 'trial')}, {minutes}:{seconds:02} min."
    ]
    if setup.volumes is not None:
        dummies = f", after {setup.discard} that aren't stored" if setup.discard else ""
        lines.append(f"Acquire {setup.volumes} volumes at TR {setup.tr:g} s{dummies}.")
    elif part.task.scanned:
        lines.append("This rig has no scanner, so the run is not scanned.")
    return " ".join(lines)


def _spares(visit: VisitSetup, name: str) -> list[Path]:
    chosen = visit.rig.storage.spare
    folders = [Path(chosen).expanduser().absolute()] if chosen else []
    folders += [Path.home() / ".predtask-spare", Path(tempfile.gettempdir()) / "predtask-spare"]
    return [folder / f"{name}.jsonl" for folder in folders]


def record(rig: OpenRig, visit: VisitSetup, part: Part) -> Journal:
    """Play the part to its end. However it ends, the journal is closed and the operator gets a verdict."""
    task, window, pacer = part.task, rig.window, rig.loop.pacer
    protocol = recorded_design(part.header, part.setup).protocol
    goals, simulated = simulated_answers(visit.request.simulate, part)
    header = part.header | {"started": timestamp()}
    spares = _spares(visit, header["id"])
    software = {name: version(name) for name in ("psychopy", "pyglet", "pyserial")}
    setup = replace(
        part.setup,
        simulated=simulated,
        spares=list(map(str, spares)),
        display={"size": window.painter.size, "period": pacer.period, "synced": pacer.synced},
        software={
            "predtask": __version__,
            "python": platform.python_version(),
            "system": platform.system(),
            **software,
        },
    )
    path = journal_path(visit.person.folder(visit.data), header)
    writer = Writer(path, [header, setup.record()], spares, live_columns(task), lambda trial: header | trial)
    recorder = Recorder(task, protocol, setup, writer, task.view_type(visit.appearance, protocol))
    reason = "an error"
    with console(path):
        try:
            rig.prepare(recorder)
            rig.start_afresh()
            recorder.arm(window.now())
            if setup.volumes is not None:
                say("Waiting for the scanner")
            with rig.emulated_scan(setup.tr, setup.volumes):
                rig.play(recorder, _aim(recorder, goals, setup.speed))
            reason = str(recorder.ending)
        except Interrupted as interruption:
            reason = str(interruption)
        except Exception as error:
            reason = f"an error in predtask: {type(error).__name__}: {error}"
            writer.add({"type": "error", "time": window.now(), "traceback": traceback.format_exc()})
        finally:
            recorder.close(window.now(), reason)
            _close(writer, rig)
    journal = Entry(writer.place or path, header).read()
    assert journal is not None
    say(verdict(journal))
    say(
        f"Recorded in {writer.place}"
        if writer.place
        else "The rest of the run was given up, since no disk could be written."
    )
    visit.refresh()
    return journal


def _close(writer: Writer, rig: OpenRig) -> None:
    """Data that is in memory only keeps the program open, until there is room for it or the operator insists."""
    writer.flush()
    if writer.place is None:
        say("ALERT: The run's data is not on any disk yet. Free some space, and it will be saved. Ctrl-C gives it up.")
        rig.wait_until(lambda: writer.place is not None)
    writer.close()


def show_closing_words(rig: OpenRig, visit: VisitSetup, part: Part) -> None:
    trials = Progress(visit.person).runs(part.task.name)[part.header["run"]].trials
    words = part.task.view_type(visit.appearance, visit.design.protocol).closing_words(trials)
    if words is None:
        return
    say(" ".join(words.split()))
    if visit.request.yes:
        rig.hold(words, 3)
    else:
        rig.tell(words, visit.appearance.texts.words.next)


def run_once(visit: VisitSetup, task: Task, number: int | None, *, resume: bool) -> None:
    """The `run` command."""
    part = visit.part(task, number, resume=resume)
    simulated_answers(visit.request.simulate, part)  # an unknown model is refused before the window opens
    pages = instruction_pages(task, visit.appearance, visit.design.protocol)
    rig = open_rig(visit, connect=part.setup.volumes is not None)
    say(briefing(part))
    if not visit.request.yes:
        say("The participant is reading the instructions.")
        rig.pages(pages if part.header["part"] == 1 else [])
        rig.tell(visit.appearance.texts.words.ready, visit.appearance.texts.words.begin)
    journal = record(rig, visit, part)
    if not journal.completes_run:
        again = "Run the same command again" + ("" if journal.false_start and not resume else ", with --resume")
        raise Interrupted(f"{again}, to carry on.")
    with contextlib.suppress(Interrupted):
        show_closing_words(rig, visit, part)
