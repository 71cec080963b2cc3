"""A GLM design, and the regressors and contrasts that it gives."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from predtask.analysis.glm.events import MISSED, Clock, Event, events
from predtask.analysis.glm.expressions import Expression
from predtask.analysis.glm.matrices import Regressor, independent
from predtask.analysis.glm.sharing import shared_names, shared_weights, with_loadings
from predtask.analysis.glm.task_glm import TaskGlm, glm_of
from predtask.core.design.protocol import Protocol
from predtask.core.errors import Refusal, suggest
from predtask.core.task import Task
from predtask.records.journal.reading import Journal

FITTED = "fitted_"  # before the name of a model's variable
VALUE = "_value"  # after a rating's name, for the modulator that holds its answers
OTHER = "outcome_other"  # the outcomes that are in no level of a split
Weights = dict[str, float]
Contrasts = dict[str, Weights]


@dataclass(frozen=True)
class GlmDesign:
    """One task's GLM design, as its file states it."""

    name: str
    task: Task
    where: str  # its file, for messages
    description: str
    by_sd: bool  # the outcome and its modulators come once for each SD
    split: Mapping[str, Expression]  # and once for each of these levels; an outcome takes the first that holds
    modulators: Mapping[str, Expression]  # of the outcome
    covariates: Mapping[str, Expression]  # modulators that get no contrasts
    covariates_of: Mapping[str, Mapping[str, Expression]]  # by the kind of outcome, for the task's `other_outcomes`
    contrasts: Mapping[str, Weights]  # beside those that every design gets
    shared: bool = False  # a participant's runs share the coefficients of the modulators and covariates

    @property
    def glm(self) -> TaskGlm:
        """The `glm` part of the design's task."""
        return glm_of(self.task)

    @property
    def formulas(self) -> list[Expression]:
        """Every formula that the design has."""
        tables = self.split, self.modulators, self.covariates, *self.covariates_of.values()
        return [formula for table in tables for formula in table.values()]

    def formulas_of(self, kind: str) -> Mapping[str, Expression]:
        """Return the formulas that modulate one kind of event."""
        # Where few events can't tell a modulator from a covariate, the modulator gives way rather than take its effect.
        return {**self.covariates, **self.modulators} if kind == "outcome" else self.covariates_of.get(kind, {})

    @property
    def columns(self) -> set[str]:
        """The columns that the design's formulas name."""
        return {column for each in self.formulas for column in each.columns}

    @property
    def fitted(self) -> bool:
        """Whether the design needs a fitted model's variables."""
        return any(column.startswith(FITTED) for column in self.columns)


class Weight(NamedTuple):
    """One term of a contrast that spans separately fitted runs."""

    contrast: str
    run: str
    regressor: str
    weight: float


def plain_regressors(task: Task) -> list[str]:
    """Return the names of the regressors that every design of the task has."""
    screens = [name for name in task.event_types.values() if name != "outcome"]
    return [*screens, "movement", *glm_of(task).other_outcomes, "missed", "missed_outcome", "interrupted"]


def rating_contrasts(ratings: Iterable[str]) -> list[str]:
    """Return the regressors of these ratings that are contrasts too: each one's screen, and its answer."""
    return [name + ending for name in ratings for ending in ("", VALUE)]


def rating_regressors(ratings: Collection[str]) -> list[str]:
    """Return the names of the regressors that every design has for these ratings."""
    return [*rating_contrasts(ratings), *(MISSED + name for name in ratings)]


def ratings_in(task: Task, protocols: Iterable[Protocol]) -> list[str]:
    """Return the ratings that the task has under any of these protocols."""
    return list(dict.fromkeys(name for protocol in protocols for name in task.ratings(protocol)))


def design_events(journal: Journal, clock: Clock, parts: Iterable[Journal] = ()) -> list[Event]:
    """Return a part's events, with every column that a formula may name except for a fitted model's.

    Some columns depend on the answers so far. So after a resume, `parts` must include the run's earlier ones.
    """
    own = journal.id
    earlier = (each for each in parts if each.id.part < own.part and replace(each.id, part=own.part) == own)
    more = glm_of(journal.task).more_values(journal, sorted(earlier, key=lambda each: each.id.part))
    constants = {"run": own.run, **journal.task.constants(journal.setup.protocol)}
    return [
        event._replace(values=event.values | constants | more.get(event.values["trial"], {}))
        for event in events(journal, clock)
    ]


def _sd_suffix(sd: float) -> str:
    return f"_sd{sd:g}".replace(".", "p")


def _condition(design: GlmDesign, event: Event) -> tuple[str, str]:
    """Return the two halves of the name of an event's condition, such as `outcome` and `_early_sd5`."""
    if event.trial_type != "outcome":
        return event.trial_type, ""
    sd = _sd_suffix(event.values["sd"]) if design.by_sd else ""
    for level, test in design.split.items():
        if (holds := test(event.values)) and not math.isnan(holds):
            return "outcome", f"_{level}{sd}"
    return (OTHER, "") if design.split else ("outcome", sd)


def _modulators(design: GlmDesign, kind: str, events: Sequence[Event]) -> dict[str, list[float | None]]:
    """Return the values of each modulator of one condition's events."""
    if formulas := design.formulas_of(kind):
        return {name: [formula(event.values) for event in events] for name, formula in formulas.items()}
    if events[0].rating is not None:
        return {kind + VALUE: [event.rating for event in events]}
    return {"movement": [event.values["movement"] for event in events]} if "movement" in events[0].values else {}


def regressors(design: GlmDesign, events: Sequence[Event], tr: float, volumes: int) -> list[Regressor]:
    """Return the regressors that one acquisition can estimate, each modulator after its condition.

    A modulator is centred on its condition's events. An event that lacks its value gets the mean, and so a weight of
    0.
    """
    conditions: dict[tuple[str, str], list[int]] = {}
    for index, event in enumerate(events):
        if event.onset < volumes * tr:
            conditions.setdefault(_condition(design, event), []).append(index)
    found, shared = [], []
    # The outcome comes first, so that in a very short part it is a nuisance regressor that gives way.
    for (kind, suffix), members in sorted(conditions.items(), key=lambda item: (item[0][0] != "outcome", item[0])):
        rows = np.array(members)
        found.append(Regressor(kind + suffix, rows, np.ones(len(rows))))
        for name, heights in _modulators(design, kind, [events[index] for index in members]).items():
            values = np.array(heights, dtype=float)
            known = values[is_known := ~np.isnan(values)]
            if len(known) and np.ptp(known) > 1e-9:
                weights = np.where(is_known, values - known.mean(), 0)
                found.append(Regressor(name + suffix, rows, weights, kind + suffix))
                if design.formulas_of(kind):
                    shared.append(found[-1])
    kept = independent(found, events, tr, volumes)
    return with_loadings(kept, shared, events, tr, volumes) if design.shared else kept


def _comparisons(levels: Sequence[str]) -> Contrasts:
    """Return a factor's contrasts, by how their names end: the mean, each level, and the first level less the last."""
    found = {"": dict.fromkeys(levels, 1 / len(levels))}
    if len(levels) > 1:
        found |= {level: {level: 1} for level in levels}
        found[f"{levels[0]}_minus{levels[-1]}"] = {levels[0]: 1, levels[-1]: -1}
    return found


def _factors(design: GlmDesign, sds: Collection[float]) -> tuple[list[str], list[str]]:
    """Return the endings of the regressors' names for the levels of the split, and those for the SDs."""
    by_sd = [_sd_suffix(sd) for sd in sorted(sds)] if design.by_sd else [""]
    return [f"_{level}" for level in design.split] or [""], by_sd


def usual_contrasts(design: GlmDesign, sds: Collection[float]) -> Contrasts:
    """Return the contrasts that a design gets without stating them."""
    by_level, of_sd = map(_comparisons, _factors(design, sds))
    means = [(name, "", "") for name in ("outcome", *design.modulators)]
    others = [*product(["outcome"], by_level, [""]), *product(design.modulators, by_level, of_sd)]
    return {
        name + split + sd: {
            name + level + suffix: one * other
            for level, one in by_level[split].items()
            for suffix, other in of_sd[sd].items()
        }
        for name, split, sd in [*means, *others]
    }


def own_regressors(design: GlmDesign, sds: Collection[float]) -> list[str]:
    """Return the names of the regressors of the design's outcome, modulators and covariates."""
    stems = product(["outcome", *design.modulators, *design.covariates], *_factors(design, sds))
    others = (name for table in design.covariates_of.values() for name in table)
    return [*map("".join, stems), *others, *([OTHER] if design.split else [])]


def all_contrasts(design: GlmDesign, sds: Collection[float], ratings: Collection[str] = ()) -> Contrasts:
    """Return each contrast's weights by regressor, for a participant who has every regressor."""
    wanted = usual_contrasts(design, sds)
    wanted |= {name: {name: 1} for name in rating_contrasts(ratings)}
    names = [*own_regressors(design, sds), *plain_regressors(design.task), *rating_regressors(ratings)]
    terms = {name: {name: 1.0} for name in names} | wanted
    for name, stated in design.contrasts.items():
        where = f"{design.where}: `contrasts.{name}`"
        weights: Weights = {}
        for term, factor in stated.items():
            if term not in terms:
                raise Refusal(f"{where} names {term[:40]!r}, which this design lacks. {suggest(term, terms)}")
            for regressor, weight in terms[term].items():
                weights[regressor] = weights.get(regressor, 0) + factor * weight
        weights = {regressor: weight for regressor, weight in weights.items() if abs(weight) > 1e-12}
        if not weights:
            raise Refusal(f"{where} has no weight other than 0. Give some, such as `{{ outcome = 1 }}`.")
        if terms.get(name, weights) != weights:
            raise Refusal(f"{where} has the name of another contrast or of a regressor. Rename it.")
        wanted[name] = weights
    return wanted


def contrasts_under(design: GlmDesign, protocols: Sequence[Protocol]) -> Contrasts:
    """Return all the contrasts of a participant whose runs have these protocols."""
    sds = {sd for protocol in protocols for sd in design.glm.sds(protocol)}
    return all_contrasts(design, sds, ratings_in(design.task, protocols))


def run_weights(contrasts: Contrasts, runs: Mapping[str, Sequence[Regressor]]) -> list[Weight]:
    """Return the weights that give each contrast from the estimates of runs that were fitted apart.

    A regressor's weight is divided among the runs that have it, by their events. Coefficients that the runs share get
    the weights of least squares instead, which also fall on the covariates.
    """
    events = Counter(each.name for own in runs.values() for each in own for _ in each.events)
    shared, found = shared_names(runs), []
    for name, weights in contrasts.items():
        if weights.keys() - {*events, *shared}:
            continue
        joint = shared_weights(runs, {term: weight for term, weight in weights.items() if term in shared})
        if joint is None:
            continue
        for run, own in runs.items():
            for each in own:
                if (run, each.name) in joint:
                    found.append(Weight(name, run, each.name, joint[run, each.name]))
                elif each.name in weights and each.name not in shared:
                    share = weights[each.name] * len(each.events) / events[each.name]
                    found.append(Weight(name, run, each.name, share))
    return found
