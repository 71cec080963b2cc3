"""Events tables for nilearn's FirstLevelModel."""

from predtask.export.formats.base import Files, FirstLevel
from predtask.files import tsv


def files(model: FirstLevel) -> Files:
    for run in model.runs:
        rows = sorted(
            (onset, duration, name, weight) for name in model.names for onset, duration, weight in run.timing(name)
        )
        header = ("onset", "duration", "trial_type", "modulation")
        yield f"{run.stem}_events.tsv", "".join(map(tsv.line, [header, *rows])).encode()
