"""The `predtask` command, and its exit status."""

import gc
import os
import sys
from pathlib import Path

import click

from predtask import __version__
from predtask.cli import analysis, imaging, online, records, register, running, withdrawing
from predtask.cli.common import FOLDER
from predtask.core.errors import Interrupted, Refusal, in_words, say

REFUSED, INTERRUPTED = 2, 3


@click.group(
    commands=[
        each
        for module in (running, online, records, register, withdrawing, analysis, imaging)
        for each in module.COMMANDS
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.option("--study", type=FOLDER, help="The study folder; by default the current one.")
@click.version_option(__version__)
@click.pass_context
def predtask(context: click.Context, study: Path | None) -> None:
    """Run and analyse the reward-prediction task of Diederen et al. (2016), and a four-armed bandit."""
    context.obj = study
    if context.invoked_subcommand in (each.name for each in (*analysis.COMMANDS, *imaging.COMMANDS)):
        gc.set_threshold(1_000_000)  # their libraries make half as many objects, and no frame waits for a collection


def exit_status() -> int:
    """Run the command line, report any failure in plain words, and return the exit status."""
    try:
        return predtask.main(prog_name="predtask", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        say(error.format_message())
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "predtask"
        say(f"{' '.join(error.format_message().split())} See `{command} --help`.")
    except Refusal as refusal:
        say(str(refusal).replace("\n", " "))
    except Interrupted as interruption:
        say(f"Stopped. {interruption}")
        return INTERRUPTED
    except click.Abort:
        say("Stopped.")
        return INTERRUPTED
    except OSError as error:
        say(in_words(error))
    return REFUSED


def main() -> None:
    """Run the `predtask` command, and exit with its status."""
    # The fits use every core already; threads inside the matrix library would only change sums' last digits.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(20_000)  # at the default, a quarter of a large study's loading time is garbage collection
    status = exit_status()
    gc.freeze()  # or Python would search every loaded library for garbage on its way out
    sys.exit(status)
