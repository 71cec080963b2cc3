"""Commands that need no screen: simulating, fitting and planning."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from predtask.cli import common
from predtask.cli.common import Number, kind_option, out_option, paths_argument, seed_option, study_option, task_option
from predtask.core.errors import count, say

if TYPE_CHECKING:
    from predtask.core.study import Study
    from predtask.core.task import Task

MOST_SIMULATED = 100_000


def _people(fewest: int) -> click.IntRange:
    return click.IntRange(fewest, MOST_SIMULATED)


def assignments(_context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    """Return options of the form NAME=VALUE as a dictionary, with the names in lower case."""
    pairs = [text.partition("=") for text in texts]
    if not all(name.strip() and value.strip() for name, _, value in pairs):
        raise click.BadParameter(f"Write it as {parameter.metavar}.")
    return {name.strip().lower(): value.strip() for name, _, value in pairs}


def _names(_context: click.Context, _parameter: click.Parameter, text: str | None) -> list[str]:
    return [name.strip() for name in text.split(",")] if text else []


def _ends(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[float | None, float | None]:
    """Return the bottom of a scale, if it is given, and its top. In `300,5` the comma can only mark decimals."""
    if text is None:
        return None, None
    pieces = text.replace("\N{MINUS SIGN}", "-").strip("[]() ").split(",")
    *low, top = (Number().convert(piece, parameter, context) for piece in pieces)
    if low[1:]:
        raise click.BadParameter("Write the top, as in `--scale 300`, or both ends, as in `--scale=-100,100`.")
    if low and low[0] > top >= 0 and pieces[1].isdigit() and len(pieces[1]) < 3:
        return None, Number().convert(text, parameter, context)
    return (low[0] if low else None), top


pairs_option = partial(click.option, multiple=True, callback=assignments)  # NAME=VALUE, as often as needed
list_option = partial(click.option, callback=_names)  # names with commas between them
column_option = pairs_option(
    "--column", "renames", metavar="OURS=THEIRS", help="A table's name for a column; `none` ignores the one it has."
)
models_option = click.option(
    "--model",
    "names",
    multiple=True,
    metavar="MODEL",
    help="A name, FILE.py:NAME or `all`; by default those that suit the design. Repeat it for several.",
)


@click.command()
@click.option("--participants", type=_people(1), required=True, metavar="N", help="In all, not per group.")
@out_option
@click.option("--model", metavar="MODEL", help="A name or FILE.py:NAME; by default one that suits the design.")
@common.set_option
@seed_option
@task_option
@study_option
def simulate(participants: int, out: Path, **options: Any) -> None:
    """Write simulated participants' journals, without a window."""
    from predtask.analysis.simulated import Simulation

    Simulation(out, **options).write(range(1, participants + 1))
    say(f"Wrote {count(participants, 'participant')} to {out}. Their true parameters are in truth.tsv there.")


@click.command()
@paths_argument
@out_option
@models_option
@list_option("--habits", metavar="HABIT,HABIT", help="What the hierarchical fits allow for, or `none`; by default all.")
@click.option(
    "--with", "joined", type=common.FILE, metavar="TABLE", help="Symptoms or treatments, by participant and session."
)
@click.option("--with-id", "join_id", metavar="COLUMN", help="That table's column of participants, if it isn't found.")
@click.option("--compare", multiple=True, metavar="COLUMN", help="Repeat it for several; by default group and session.")
@click.option("--no-plan", is_flag=True, help="Fit without following conditions/analysis.toml.")
@click.option("--pool-sessions", is_flag=True, help="One fit for all of a person's sessions.")
@click.option("--no-pooling", is_flag=True, help="Skip the hierarchical fits.")
@column_option
@pairs_option("--where", metavar="COLUMN=VALUE,VALUE", help="Keep only these rows of a table.")
@click.option(
    "--empty-rows", type=click.Choice(["missed", "skip"]), help="What a table's rows with no answer and no reward are."
)
@click.option(
    "--maybe-practice", type=click.Choice(["fit", "skip"]), help="What to do with rows that may or may not be practice."
)
@click.option("--not-angles", is_flag=True, help="Fit a table although its numbers seem to wrap round the scale.")
@list_option("--arms", metavar="A,B,C,D", help="A table's names for the bandit's arms, such as 0,1,2,3.")
@list_option("--missing", metavar="CODE,CODE", help="What stands for no value in tables, such as -999.")
@click.option("--sd", metavar="SD|WORD=SD,...", help="The SD of a table with no such column, or those of its words.")
@click.option("--trust-ids", is_flag=True, help="Take the tables' participants as they are, without asking.")
@common.incomplete_option
@click.option("--scale", callback=_ends, metavar="TOP|LOW,TOP", help="The scale's ends; by default the protocol's.")
@click.option("--hazard", type=Number(), metavar="H", help="A table's chance of a change point on each trial.")
@click.option("--cue", type=click.Choice(["none"], case_sensitive=False), help="No cue told the SD of a table's pots.")
@task_option
@kind_option
@click.option("--no-report", is_flag=True, help="Write only the main tables.")
@study_option
def fit(
    paths: tuple[Path, ...],
    out: Path,
    names: tuple[str, ...],
    task: "Task",
    habits: list[str],
    no_plan: bool,
    no_pooling: bool,
    no_report: bool,
    study: "Study",
    **reading: Any,
) -> None:
    """Fit the learning models to data folders, journals or tables."""
    from predtask.analysis.fitting import fit_sources
    from predtask.analysis.models.families import family_of, named_models
    from predtask.analysis.preregistered.wording import result_lines
    from predtask.analysis.report.ahead import work_ahead
    from predtask.analysis.trials.rows import Reading

    models = named_models(family_of(task), names)
    reading["scale_low"], reading["scale"] = reading["scale"]
    options = {"intervals": not no_report, "pooling": not no_pooling, "habits": habits or None}
    sources = common.paths_or_data(paths, study)
    results = fit_sources(sources, task, study, Reading(**reading), models, follow_plan=not no_plan, **options)
    quality = work_ahead(results, study, report=not no_report)
    results.write(out)
    planned = result_lines(results.plan, results.differences) if results.plan else []
    for note in (results.summary, *results.notes, *results.groups.findings.summary(), *planned):
        say(note)
    people = {each.id for each in results.hierarchy.subjects}
    say(f"Fitted {count(len(people), 'participant')}. The tables are in {out}")
    if not no_report:
        from predtask.analysis.report.fit import write_report

        say("Writing the report.")
        say(f"Report: {write_report(results, out, study, quality)}")


@click.command()
@out_option
@click.option("--participants", type=_people(3), default=100, show_default=True, help="In all, for each model.")
@models_option
@common.set_option
@click.option("--from", "pilot", type=common.ANY_PATH, metavar="FITS", help="Draw parameters from a pilot's fits.tsv.")
@click.option("--covariate", metavar="PARAMETER=R", help="Plan for a score that correlates so with this parameter.")
@click.option(
    "--pool", type=_people(0), default=1000, show_default=True, help="People of each kind for the power; 0 skips it."
)
@click.option("--session", metavar="LABEL", help="Whose runs are played; by default the first session with the task.")
@seed_option
@task_option
@study_option
def recover(out: Path, **options: Any) -> None:
    """Work out the power, reliability and recovery of parameters and models, for the study's design."""
    from predtask.analysis.planning.recovery import RecoveryRequest
    from predtask.analysis.report.recovery import write_recovery

    asked = RecoveryRequest(**options)
    for note in asked.notes:
        say(note)
    say(f"Report: {write_recovery(asked, out)}")


@click.command()
@click.option("--slots", type=click.IntRange(1, 2000), default=48, show_default=True, help="Search slots 1 to this.")
@click.option(
    "--swaps", type=click.IntRange(1), default=10_000, show_default=True, help="How long to search each pair of slots."
)
@seed_option
@common.data_option
@study_option
def optimize(slots: int, swaps: int, seed: int, data: Path | None, study: "Study") -> None:
    """Search for more informative schedules, and store them in the study."""
    from predtask.core.registry import MAIN

    search = MAIN.part("planning.optimize").optimize_study
    path, searched, gains = search(study, data or study.data(), slots, swaps, seed)
    common.show_table(["measure", "random", "searched", "change_percent"], gains)
    say(f"Stored {count(searched, 'schedule')} in {path}. Participants who have started keep theirs.")


COMMANDS = [simulate, fit, recover, optimize]
