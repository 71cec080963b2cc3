"""Commands about the study and its records."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from predtask.cli import common
from predtask.cli.common import FOLDER, data_option, print_table, study_option
from predtask.errors import Refusal, count, say, warn

if TYPE_CHECKING:
    from predtask.study import Study
    from predtask.tasks.base import Task


@click.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
def init(folder: Path) -> None:
    """Make a study folder with its own conditions/ and stimuli/."""
    from predtask.study import create_study

    create_study(folder)
    say(f"Made the study {folder}. Edit {folder / 'conditions' / 'rigs' / 'scanner.toml'} for your scanner.")


@click.command()
@click.argument("task", callback=common.as_task)
@common.participant_options
@study_option
def schedule(
    task: "Task", participant: str, slot: int | None, protocol: str | None, data: Path | None, study: "Study"
) -> None:
    """Print the planned trials of all of TASK's runs."""
    from predtask.register.people import find_person, people_so_far
    from predtask.visit.setup import design_for

    data = data or study.data()
    people = people_so_far(data, only_strict_for=participant)
    design = design_for(study, find_person(people, participant, rehearsal=False), slot, protocol)
    print_table(task.schedule_columns, (vars(trial) for run in task.schedule(design) for trial in run))


@click.command()
@common.paths_argument
@study_option
@data_option
@common.task_option
@click.option("--pulses", is_flag=True, help="Print the scanner's pulses.")
@click.option("--answers", is_flag=True, help="Print the answers to the comprehension and debriefing questions.")
@click.option("--all-attempts", is_flag=True, help="Include attempts that were replaced or set aside.")
def table(
    paths: tuple[Path, ...],
    study: "Study",
    data: Path | None,
    task: "Task",
    pulses: bool,
    answers: bool,
    all_attempts: bool,
) -> None:
    """Print all recorded trials, from data folders or journals."""
    from predtask.register import tables
    from predtask.register.people import find_people

    people = find_people(common.paths_or_data([*paths, *filter(None, [data])], study))
    if answers:
        print_table(tables.ANSWER_COLUMNS, (row for person in people for row in tables.answer_rows(person)))
        return
    columns, rows_of = (
        (tables.PULSE_COLUMNS, tables.pulse_rows) if pulses else (tables.trial_columns(task), tables.trial_rows)
    )
    runs = ((person, person.attempts(task.name) if all_attempts else person.runs(task.name)) for person in people)
    print_table(columns, (row for person, own in runs for row in rows_of(person, own)))


@click.command()
@study_option
@data_option
def repair(study: "Study", data: Path | None) -> None:
    """Make short or damaged journals whole from their copies, and bring spares home."""
    from predtask.journal.reading import read_journal
    from predtask.journal.repair import repair as repair_journal
    from predtask.register.locks import locked
    from predtask.register.people import people_so_far

    mended = 0
    for folder in [data] if data else [study.data(), study.data(rehearsal=True)]:
        for person in people_so_far(folder, only_strict_for=""):
            for entry in person.journals():
                try:
                    with locked(folder, person.id):
                        for path in repair_journal(journal) if (journal := read_journal(entry)) else ():
                            mended += 1
                            say(f"Mended {path}")
                except Refusal as refusal:  # the others can still be mended
                    warn(str(refusal))
    say(f"Mended {count(mended, 'file')}." if mended else "No journal has a better copy on this computer.")


COMMANDS = [init, schedule, table, repair]
