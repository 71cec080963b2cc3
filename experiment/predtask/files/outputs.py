"""Keeping an output folder free of an earlier report, whose figures would pass for the present data's."""

import re
from collections.abc import Iterable
from pathlib import Path

LIST = ".report-files"


def remember_report(folder: Path, names: Iterable[str]) -> None:
    (folder / LIST).write_text("\n".join(names), encoding="utf-8")


def remove_report(folder: Path) -> None:
    """Only files that a report wrote are removed."""
    if (folder / LIST).exists():
        for name in [*(folder / LIST).read_text(encoding="utf-8").split(), LIST]:
            if name == LIST or re.fullmatch(r"(figures/)?[\w-]+\.(svg|tsv|html)", name):
                (folder / name).unlink(missing_ok=True)
