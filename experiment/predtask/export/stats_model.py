"""The BIDS Stats Model of a dataset's events."""

from collections.abc import Sequence

from predtask.export.acquisitions import Acquisition
from predtask.export.output import Output
from predtask.study import Study


def add_stats_models(output: Output, study: Study, designs: Sequence[str], acquisitions: Sequence[Acquisition]) -> None:
    """`designs` are the names given with --design."""
