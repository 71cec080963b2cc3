"""The alternative GLM designs of each task, and their regressors."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from predtask.design.protocol import Protocol
from predtask.export.events import Event
from predtask.export.glm import Regressor, independent
from predtask.files.tsv import Row

Contrasts = dict[str, dict[str, float]]


@dataclass(frozen=True)
class GlmDesign:
    description: str
    modulators: Mapping[str, Callable[[Row], float]]  # of the outcome
    by_sd: bool = False  # the outcome and its modulators come once for each SD
    fitted: bool = False  # the modulators are a model's variables


def _variables(*names: str) -> dict[str, Callable[[Row], float]]:
    return {name: itemgetter(f"fitted_{name}") for name in names}


_ERROR = itemgetter("prediction_error")
# By task. The first of each is its default.
DESIGNS: dict[str, dict[str, GlmDesign]] = {
    "prediction": {
        "pe-by-sd": GlmDesign("A slope of the prediction error for each SD", {"pe": _ERROR}, by_sd=True),
        "pe": GlmDesign("The raw prediction error", {"pe": _ERROR}),
        "scaled-pe": GlmDesign(
            "The prediction error over the pot's SD", {"scaled_pe": lambda trial: _ERROR(trial) / trial["sd"]}
        ),
        "unsigned-pe": GlmDesign("The unsigned prediction error", {"unsigned_pe": lambda trial: abs(_ERROR(trial))}),
        "model": GlmDesign(
            "A fitted model's error and learning rate", _variables("model_error", "learning_rate"), fitted=True
        ),
    },
    "bandit": {
        "reward": GlmDesign("The points won", {"reward": itemgetter("reward")}),
        "model": GlmDesign(
            "A fitted model's error and the chosen arm's SD", _variables("prediction_error", "chosen_sd"), fitted=True
        ),
    },
}


def default_design(task: str) -> GlmDesign:
    return next(iter(DESIGNS[task].values()))


def _suffix(sd: float) -> str:
    return f"_sd{sd:g}".replace(".", "p")


def regressors(design: GlmDesign, events: Sequence[Event], tr: float, volumes: int) -> list[Regressor]:
    """One acquisition's regressors, each modulator after its condition. Only those that it can estimate are kept."""
    conditions: dict[tuple[str, str], list[int]] = {}
    for index, event in enumerate(events):
        if event.onset < volumes * tr:
            suffix = _suffix(event.values["sd"]) if design.by_sd and event.trial_type == "outcome" else ""
            conditions.setdefault((event.trial_type, suffix), []).append(index)
    found = []
    # The outcome comes first, so that in a very short part it is a nuisance regressor that gives way.
    for (kind, suffix), members in sorted(conditions.items(), key=lambda item: (item[0][0] != "outcome", item[0])):
        rows = np.array(members)
        found.append(Regressor(kind + suffix, rows, np.ones(len(rows))))
        moved = {"movement": itemgetter("movement")} if "movement" in events[members[0]].values else {}
        for name, value_of in (design.modulators if kind == "outcome" else moved).items():
            values = np.array([value_of(events[index].values) for index in members], dtype=float)
            known = values[~np.isnan(values)]
            if len(known) and np.ptp(known) > 1e-9:
                found.append(Regressor(name + suffix, rows, np.nan_to_num(values - known.mean()), kind + suffix))
    return independent(found, events, tr, volumes)


def contrasts(design: GlmDesign, names: Collection[str], sds: Collection[float]) -> Contrasts:
    """Weights by regressor, for those contrasts that a participant's regressors allow."""
    suffixes = [_suffix(sd) for sd in sorted(sds)] if design.by_sd else [""]
    wanted: Contrasts = {}
    for name in ("outcome", *design.modulators):
        wanted[name] = {name + suffix: 1 / len(suffixes) for suffix in suffixes}
    for name in design.modulators if len(suffixes) > 1 else ():
        wanted |= {name + suffix: {name + suffix: 1} for suffix in suffixes}
        wanted[f"{name}{suffixes[0]}_minus{suffixes[-1]}"] = {name + suffixes[0]: 1, name + suffixes[-1]: -1}
    return {name: weights for name, weights in wanted.items() if all(regressor in names for regressor in weights)}


def contrast_rows(design: GlmDesign, runs: Mapping[str, Sequence[Regressor]], sds: Collection[float]) -> list[Row]:
    """Every run lacks an SD, so each regressor's weight is shared among the runs that have it, by their events."""
    events: dict[str, int] = {}
    for regressor in (regressor for own in runs.values() for regressor in own):
        events[regressor.name] = events.get(regressor.name, 0) + len(regressor.events)
    return [
        {
            "contrast": name,
            "run": run,
            "regressor": each.name,
            "weight": weights[each.name] * len(each.events) / events[each.name],
        }
        for name, weights in contrasts(design, events, sds).items()
        for run, own in runs.items()
        for each in own
        if not math.isclose(weights.get(each.name, 0), 0)
    ]


def protocol_sds(protocol: Protocol) -> set[float]:
    """The SDs of the prediction runs. An unfinished participant's contrasts must still mean the same as the others'."""
    return {
        protocol.pots[pot].sd for combination in protocol.pairs["prediction"] for pair in combination for pot in pair
    }
