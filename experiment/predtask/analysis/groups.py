"""What a fit says of groups and sessions: a verdict for each, and the comparisons between them."""

from collections.abc import Sequence
from functools import cached_property

import pandas as pd

from predtask.analysis import effects
from predtask.analysis.cells import Measure, Measurer, cells_of
from predtask.analysis.effects import Factor, factor
from predtask.analysis.pooled import POPULATION_COLUMNS
from predtask.analysis.verdict import FEWEST_PEOPLE, Scaling, Verdict
from predtask.files.sheets import column_key
from predtask.models.pooling.fit import PooledFit
from predtask.trials.selection import Selection


class Groups:
    def __init__(self, selection: Selection, compare: Sequence[str] = ()) -> None:
        """By default `group` and `session` are compared, where they have several values."""
        self._selection, self._measurer = selection, Measurer(selection.family, selection.subjects)
        usual = [name for name in ("group", "session") if 1 < len(selection.levels(name)) <= effects.MOST_LEVELS]
        self.compared = [factor(selection, name) for name in dict.fromkeys(map(column_key, compare or usual))]
        names = [each.name for each in self.compared]
        # Practice and fatigue must not pass for a treatment whose order isn't quite balanced.
        self.held: list[Factor] = (
            [factor(selection, "session")] if "session" in usual and "session" not in names else []
        )

    @cached_property
    def cells(self) -> list[tuple[dict[str, str | None], list[int]]]:
        """Each group's sessions in turn: its labels, and its subjects."""
        selection, columns = self._selection, self._selection.label_columns
        found = [
            ({name: selection.subjects[members[0]].labels.get(name) for name in columns}, members)
            for members in cells_of(selection.subjects, columns).values()
        ]
        orders = {name: [*selection.levels(name), None] for name in columns}
        return sorted(found, key=lambda cell: [orders[name].index(cell[0][name]) for name in columns[::-1]])

    @cached_property
    def scalings(self) -> list[Scaling]:
        return [self._measurer.scaling(members) for _, members in self.cells]

    @property
    def verdicts(self) -> pd.DataFrame:
        rows = [
            each.verdict._asdict() | labels
            for (labels, _), each in zip(self.cells, self.scalings, strict=True)
            if each.ids
        ]
        return pd.DataFrame(rows, columns=[*Verdict._fields, *self._selection.label_columns])

    def populations(self, whole: PooledFit) -> pd.DataFrame:
        cells = [cell for cell in self.cells if len(cell[1]) >= FEWEST_PEOPLE and len(self.cells) > 1]
        rows = [
            (fit.model.name, *row, *labels.values())
            for (labels, _), fit in zip(
                cells, self._measurer.fits([members for _, members in cells], whole), strict=True
            )
            if fit
            for row in zip(fit.names, *fit.mean, fit.sd, strict=True)
        ]
        return pd.DataFrame(rows, columns=[*POPULATION_COLUMNS, *self._selection.label_columns])

    def measures(self, whole: PooledFit | None) -> list[Measure]:
        columns = [each.name for each in (*self.compared, *self.held) if each.levels]
        return self._measurer.measures(columns, whole) if self.compared else []
