"""Simulated participants: their parameters, and their answers to a schedule."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from predtask.design.base import PlannedTrial
from predtask.design.protocol import Protocol
from predtask.errors import Refusal, suggest
from predtask.models.base import Family, Model, Parameter, Range, Subject, Values, make_subject


def parameter_ranges(
    model: Model, settings: Iterable[str] = (), habits: Mapping[str, Parameter] | None = None
) -> dict[str, Range]:
    """The model's typical ranges, changed by settings such as `alpha=0.3` or `nu=0:1`.

    One of the `habits` is there only if it is set.
    """
    known = model.free | dict(habits or {})
    ranges = {name: parameter.typical for name, parameter in model.free.items()}
    for setting in settings:
        name, _, text = (piece.strip() for piece in setting.partition("="))
        if name not in known:
            raise Refusal(f"--set {setting}: `{model.name}` has no parameter `{name}`. {suggest(name, known)}")
        try:
            low, high = (float(end.replace(",", ".")) for end in (text.split(":") if ":" in text else (text, text)))
        except ValueError:
            raise Refusal(f"--set {setting} can't be read. Write {name}=0.3, or {name}=0.2:0.8 for a range.") from None
        bounds = known[name]
        least = 0 if name in model.closed_form else bounds.low  # a participant without noise is fine to simulate
        if not (least <= low <= high <= bounds.high and math.isfinite(high - low)):
            raise Refusal(
                f"--set {setting}: `{name}` lies from {least:g} to {bounds.high:g}. Choose a value within that."
            )
        ranges[name] = low, high
    return ranges


def draw_values(ranges: Mapping[str, Range], rng: np.random.Generator) -> Values:
    return {name: float(rng.uniform(low, high)) for name, (low, high) in ranges.items()}


def typical_values(model: Model) -> Values:
    return {name: sum(parameter.typical) / 2 for name, parameter in model.free.items()}


def planned_subject(family: Family, protocol: Protocol, label: str, trials: Sequence[PlannedTrial]) -> Subject:
    """A schedule's trials, as yet unanswered."""
    columns = {name: [getattr(trial, name) for trial in trials] for name in vars(trials[0])}
    columns[family.required[0]] = [math.nan] * len(trials)
    series = list(zip(columns["run"], family.series_within_run(columns), strict=True))
    return make_subject(label, columns, columns["run"], series, family.constants(protocol.constants, None))


def answers(
    family: Family,
    model: Model,
    values: Values,
    protocol: Protocol,
    trials: Sequence[PlannedTrial],
    rng: np.random.Generator,
) -> list[int]:
    """What the model answers on each trial, in the order shown."""
    played = family.simulate(model, values, planned_subject(family, protocol, "", trials), rng)
    return [int(answer) for answer in played[family.required[0]][np.argsort(played["shown"])]]
