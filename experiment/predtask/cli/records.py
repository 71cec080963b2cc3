"""Commands about the study and its records."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from predtask.cli import common
from predtask.cli.common import FOLDER, as_id, data_option, options, print_table, show_table, study_option
from predtask.errors import Refusal, say

if TYPE_CHECKING:
    from predtask.study import Study
    from predtask.tasks.base import Task

details_options = options(
    click.option("--age", type=click.IntRange(1, 120), metavar="YEARS"),
    click.option("--sex", type=click.Choice(["female", "male", "other"], case_sensitive=False)),
    click.option("--handedness", type=click.Choice(["left", "right", "ambidextrous"], case_sensitive=False)),
)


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
@click.option("--all-attempts", is_flag=True, help="Include attempts that a repeat has replaced.")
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
    runs = (
        (person, person.attempts(task.name) if all_attempts else person.runs(task.name).values()) for person in people
    )
    print_table(columns, (row for person, own in runs for row in rows_of(person, own)))


@click.command()
@study_option
@data_option
def status(study: "Study", data: Path | None) -> None:
    """Show who has done what, and what is owed."""
    from predtask.register.people import people_so_far
    from predtask.register.status import DETAILS, STATUS_COLUMNS, next_free_slot, slot_holders, status_row

    data = data or study.data()
    people = people_so_far(data, only_strict_for="")
    holders = slot_holders(people)
    show_table([*STATUS_COLUMNS, *DETAILS], [status_row(person, holders) for person in people])
    say(f"The next free slot is {next_free_slot(holders)}.")


@click.command()
@click.argument("participant", metavar="[ID]", required=False, callback=as_id)
@click.option("--reason", help="Why. It is kept with the participant's data, so leave names out.")
@click.option("--undo", is_flag=True, help="Lift the exclusion.")
@study_option
@data_option
def exclude(participant: str | None, reason: str | None, undo: bool, study: "Study", data: Path | None) -> None:
    """Exclude a participant and free their slot; without an ID, list the exclusions."""
    from predtask.register.people import find_people, people_so_far
    from predtask.register.status import known_person, next_free_slot, slot_holders

    data = data or study.data()
    if participant is None:
        excluded = [person for person in people_so_far(data) if person.exclusion]
        show_table(["participant", "reason"], [{"participant": each.id, "reason": each.exclusion} for each in excluded])
        return
    if not undo and not (reason or "").strip():
        raise Refusal('An exclusion needs a reason. Add one, such as --reason "moved too much".')
    person = known_person(data, participant)
    person.add_note(data, "exclusion", excluded=not undo, reason=reason)
    holders = slot_holders(find_people([data], only_strict_for=participant))
    say(
        f"Participant {person.id} is {'included again' if undo else 'excluded'}. "
        f"The next free slot is {next_free_slot(holders)}."
    )
    if len(sharing := holders.get(person.slot or 0, [])) > 1:
        say(f"Warning: {' and '.join(sharing)} now share slot {person.slot}.")


@click.command()
@click.argument("old", callback=as_id)
@click.argument("new", callback=as_id)
@study_option
@data_option
def rename(old: str, new: str, study: "Study", data: Path | None) -> None:
    """Correct a mistyped ID. The participant keeps their slot."""
    from predtask.register import status as register

    say(f"Participant {old} is now {new}, in {register.rename(data or study.data(), old, new)}")


@click.command()
@click.argument("participant", metavar="ID", callback=as_id)
@details_options
@study_option
@data_option
def details(participant: str, study: "Study", data: Path | None, **given: Any) -> None:
    """Record a participant's age, sex or handedness."""
    from predtask.register.status import known_person

    stated = {name: value for name, value in given.items() if value is not None}
    if not stated:
        raise Refusal("There is nothing to record. Give --age, --sex or --handedness.")
    data = data or study.data()
    known_person(data, participant).add_note(data, "details", details=stated)


COMMANDS = [init, schedule, table, status, exclude, rename, details]
