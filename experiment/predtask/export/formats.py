"""Regressors as each GLM package reads them. Each writer takes one participant's acquisitions of one task."""

import io
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from predtask.export.events import Event
from predtask.export.glm import Regressor
from predtask.files import tsv


class RunDesign(NamedTuple):
    """One acquisition's design."""

    stem: str
    events: Sequence[Event]
    regressors: Sequence[Regressor]

    def timing(self, name: str) -> list[tuple[float, float, float]]:
        """The onset, duration and weight of each of a regressor's events; none where this run lacks it."""
        return [
            (round(self.events[index].onset, 4) + 0.0, round(self.events[index].duration, 4), round(float(weight), 6))
            for regressor in self.regressors
            if regressor.name == name
            for index, weight in zip(regressor.events, regressor.weights, strict=True)
        ]


Files = Iterator[tuple[str, bytes]]


def nilearn(prefix: str, names: Sequence[str], sessions: Sequence[RunDesign]) -> Files:
    for session in sessions:
        rows = sorted(
            (onset, duration, name, weight) for name in names for onset, duration, weight in session.timing(name)
        )
        header = ("onset", "duration", "trial_type", "modulation")
        yield f"{session.stem}_events.tsv", "".join(map(tsv.line, [header, *rows])).encode()


def fsl(prefix: str, names: Sequence[str], sessions: Sequence[RunDesign]) -> Files:
    for session in sessions:
        for name in names:
            yield f"{session.stem}_{name}.txt", "".join(map(tsv.line, session.timing(name) or [(0, 0, 0)])).encode()


def afni(prefix: str, names: Sequence[str], sessions: Sequence[RunDesign]) -> Files:
    for name in names:
        rows = (
            " ".join(f"{onset:.4f}*{weight:.6f}:{duration:.4f}" for onset, duration, weight in session.timing(name))
            or "*"
            for session in sessions
        )
        yield f"{prefix}_{name}.1D", "".join(row + "\n" for row in rows).encode()


def spm(prefix: str, names: Sequence[str], sessions: Sequence[RunDesign]) -> Files:
    from scipy.io import savemat

    def cells(items: Sequence[Any]) -> np.ndarray:
        array = np.empty((1, len(items)), dtype=object)
        for place, item in enumerate(items):
            array[0, place] = item
        return array

    for session in sessions:
        conditions = [each.name for each in session.regressors if each.modulates is None]
        timings = [np.array(session.timing(name)) for name in conditions]
        pmod = np.empty((1, len(conditions)), dtype=[("name", object), ("param", object), ("poly", object)])
        for place, name in enumerate(conditions):
            own = [each for each in session.regressors if each.modulates == name]
            weights = [each.weights[:, np.newaxis] for each in own]
            pmod[0, place] = cells([each.name for each in own]), cells(weights), cells([1.0] * len(own))
        content = {
            "names": cells(conditions),
            "onsets": cells([timing[:, :1] for timing in timings]),
            "durations": cells([timing[:, 1:2] for timing in timings]),
            "orth": cells([0.0] * len(conditions)),  # or SPM would orthogonalise the modulators in order
            "pmod": pmod,
        }
        buffer = io.BytesIO()
        savemat(buffer, content)
        # The first 116 bytes are free text, in which scipy puts the date.
        yield f"{session.stem}.mat", b"MATLAB 5.0 MAT-file".ljust(116) + buffer.getvalue()[116:]


FORMATS: dict[str, Callable[[str, Sequence[str], Sequence[RunDesign]], Files]] = {
    writer.__name__: writer for writer in (nilearn, fsl, afni, spm)
}
