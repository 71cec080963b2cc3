"""The columns that a design's formulas may name besides those of the task's table, and which protocols have them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import cast

import numpy as np

from predtask.analysis.models.base import Subject
from predtask.analysis.statistics import Array
from predtask.core.files.tsv import Row
from predtask.records.journal.reading import Journal
from predtask.tasks.prediction.columns import OF_MOVING_MEANS
from predtask.tasks.prediction.design.pots import NO_CUE
from predtask.tasks.prediction.design.schedule import PlannedPrediction
from predtask.tasks.prediction.design.sessions import pot_size
from predtask.tasks.prediction.models.family import FAMILY
from predtask.tasks.prediction.settings import PotDesign, PotProtocol
from predtask.tasks.prediction.trial import PredictionResult
from predtask.tasks.prediction.updates import ideal_observer

OF_CHANGE_POINTS = ("change_probability", "relative_uncertainty")
OF_DRIFTS = ("min_drift", "max_drift")
MORE_COLUMNS = ("pot_trial", "pot_size", "min_sd", "max_sd", *OF_DRIFTS, "twin_cue", *OF_CHANGE_POINTS)


def lacking(protocol: PotProtocol) -> dict[str, str]:
    """Return the columns and screens that this protocol's scanner runs lack, each with what it needs."""
    pots = protocol.pots_of("prediction")
    needs: list[tuple[Iterable[str], str, object]] = [
        (["cue", "cue_onset"], "a cue", any(pot.cue != NO_CUE for pot in pots)),
        (["ev"], "known true means", any(pot.ev is not None or pot.evs or not pot.rewards for pot in pots)),
        (["scale_low"], "a scale that doesn't start at 0", protocol.ends.lowest),
        (OF_MOVING_MEANS, "moving means or oddballs", any(pot.mean != "fixed" for pot in pots)),
        (OF_DRIFTS, "pots that differ in their drift", len({pot.drift for pot in pots}) > 1),
        (OF_CHANGE_POINTS, "change points", any(pot.mean == "changepoint" for pot in pots)),
        (["twin_cue"], "twin pots", any(pot.twin for pot in pots)),
    ]
    return {name: need for names, need, has in needs if not has for name in names}


def more_values(journal: Journal, earlier: Sequence[Journal]) -> dict[int, Row]:
    """Return the values of `MORE_COLUMNS` for each of the run's trials, given the run's `earlier` parts."""
    design, plans = cast(PotDesign, journal.design), cast(Sequence[PlannedPrediction], journal.setup.trials)
    pots = design.protocol.pots_of("prediction")
    sds, drifts = [pot.sd for pot in pots], [pot.drift for pot in pots]
    ranges = {"min_sd": min(sds), "max_sd": max(sds), "min_drift": min(drifts), "max_drift": max(drifts)}
    drawn, size_of, values = Counter[str](), cache(partial(pot_size, design, journal.id.task)), {}
    for plan in plans:
        drawn[plan.pot] += 1
        values[plan.trial] = ranges | {"pot_trial": drawn[plan.pot], "pot_size": size_of(plan.pot), "twin_cue": 0}
        if plan.twin:
            narrow = min(pot.apparent_sd for pot in pots if pot.twin == plan.twin)
            values[plan.trial]["twin_cue"] = 1 if plan.apparent_sd == narrow else -1
    played = [cast(PredictionResult, trial) for part in (*earlier, journal) for trial in part.trials]
    constants = FAMILY.constants(journal.task.constants(design.protocol), None)
    for pot, plan in {plan.pot: plan for plan in plans if plan.mean == "changepoint"}.items():
        errors = {x.trial: x.prediction_error for x in played if x.pot == pot and x.prediction_error is not None}
        for number, estimates in zip(errors, _change_estimates(plan, list(errors.values()), constants), strict=True):
            values[number] |= dict(zip(OF_CHANGE_POINTS, estimates, strict=True))
    return values


def _change_estimates(plan: PlannedPrediction, errors: Sequence[int], constants: Array) -> list[list[float]]:
    """Return the values of `OF_CHANGE_POINTS` for each of a pot's errors, just as updates.tsv has them."""
    if not errors:
        return []
    series = Subject(
        "", {name: np.full(len(errors), getattr(plan, name)) for name in ("sd", "hazard", "drift")}, constants
    )
    return ideal_observer(series, slice(0, len(errors)), np.array(errors, float), has_oddballs=False)[:2].T.tolist()
