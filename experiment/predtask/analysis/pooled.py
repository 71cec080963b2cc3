"""Every model fitted hierarchically to the whole group, and which of them the evidence names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from predtask.analysis.jobs import run_jobs
from predtask.analysis.leads import Lead
from predtask.analysis.models.base import Family, Model, Subject, Values
from predtask.analysis.models.pooling.fit import (
    LEAST_SIZE,
    MOST_SWEEPS,
    ROUND,
    USUAL_SWEEPS,
    WORST_R_HAT,
    PooledFit,
    Pooling,
    free_parameters,
)
from predtask.analysis.models.pooling.group import Trials
from predtask.core.errors import Refusal, listed, suggest

POPULATION_COLUMNS = ["model", "parameter", "mean", "low", "high", "sd"]
LARGE_STUDY = 400  # people
FAR_BEHIND = 20  # in log evidence; no want of convergence hides that much
Starts = Mapping[str, Sequence[Values]]  # by model: each person's own fit, or nothing where there is none


def chosen_habits(family: Family, names: Sequence[str] | None) -> list[str] | None:
    """Return the habits that `--habits` names, or refuse an unknown one. None stands for all."""
    if names is None:
        return None
    wanted = [name for name in map(str.lower, names) if name != "none"]
    for name in wanted:
        if name not in family.habits:
            raise Refusal(f"--habits: this task has no habit `{name}`. {suggest(name, [*family.habits, 'none'])}")
    return wanted


def population_rows(fit: PooledFit) -> list[tuple[object, ...]]:
    """Return a row of population.tsv for each parameter."""
    return [(fit.model.name, *row) for row in zip(fit.names, *fit.mean, fit.sd, strict=True)]


@dataclass(frozen=True)
class Pooled:
    """The hierarchical fits of several models to the same subjects."""

    subjects: Sequence[Subject]
    fits: dict[str, PooledFit]  # by model

    @cached_property
    def ranked(self) -> list[PooledFit]:
        """The fits, from the most evidence to the least."""
        return sorted(self.fits.values(), key=lambda fit: -fit.evidence)

    def lead(self, fit: PooledFit, rival: PooledFit) -> Lead:
        """Return by how much one fit leads another, person by person. A person's sessions add up.

        A share is the log ratio of that person's likelihoods, plus an equal part of what the two models pay for their
        populations' parameters.
        """
        people, owners = np.unique([each.id for each in self.subjects], return_inverse=True)
        own = np.bincount(owners, fit.evidence_by_person - rival.evidence_by_person)
        return Lead(people.tolist(), own + (fit.evidence - rival.evidence - own.sum()) / len(own))

    @cached_property
    def leads(self) -> dict[str, Lead]:
        """The lead of the model with the most evidence over each rival, by name and nearest first."""
        return {rival.model.name: self.lead(self.ranked[0], rival) for rival in self.ranked[1:]}

    @cached_property
    def contenders(self) -> list[PooledFit]:
        """The fits that haven't converged, and might yet lead in all or among typical people."""
        unconverged = (fit for fit in self.ranked if not fit.converged)
        return [fit for fit in unconverged if self._best_case(fit) > -FAR_BEHIND]

    def _best_case(self, fit: PooledFit) -> float:
        return max(fit.evidence - self.ranked[0].evidence, self._least_typical_lead(fit, self.ranked))

    @property
    def best(self) -> PooledFit | None:
        """The fit that the report names: one whose lead over every rival holds across people."""
        holds = self.leads and all(lead.holds for lead in self.leads.values())
        return self.ranked[0] if holds and not self.contenders else None

    @property
    def converged(self) -> list[PooledFit]:
        return [fit for fit in self.fits.values() if fit.converged]

    @cached_property
    def leading(self) -> PooledFit | None:
        """The converged fit that describes typical people best, whose parameters are shown and compared.

        It is `best` if there is one. Otherwise it need not have the most evidence, which a few people can decide.
        """
        return max(self.converged, key=lambda fit: self._least_typical_lead(fit, self.converged), default=None)

    def _least_typical_lead(self, fit: PooledFit, rivals: Sequence[PooledFit]) -> float:
        return min((self.lead(fit, rival).typical for rival in rivals if rival is not fit), default=0.0)

    @cached_property
    def estimates(self) -> dict[str, Values]:
        """Each subject's posterior means under the leading model, by the subject's name."""
        fit = self.leading
        return {each.name: fit.values(place) for place, each in enumerate(self.subjects)} if fit else {}

    @property
    def notes(self) -> list[str]:
        """A note on each fit that hasn't converged."""
        return [
            f"The hierarchical fit of `{name}` hasn't converged ({self._trouble(fit)}), so it gives no estimates."
            + ("" if any(fit is each for each in self.contenders) else " It is far behind the best model.")
            for name, fit in self.fits.items()
            if not fit.converged
        ]

    def _trouble(self, fit: PooledFit) -> str:
        if fit.size < LEAST_SIZE or fit.r_hat > WORST_R_HAT:
            return f"effective sample size {fit.size:.0f}, R-hat {fit.r_hat:.2f}"
        return f"its chains disagree on {listed([self.subjects[person].name for person in fit.unsettled])}"


def pool_models(
    family: Family,
    subjects: Sequence[Subject],
    models: Sequence[Model],
    starts: Starts,
    habits: Sequence[str] | None = None,
    *,
    only_contenders: bool = False,
) -> Pooled:
    """Fit each model hierarchically to all of the `subjects`, so that their evidences can be compared.

    A fit that hasn't converged is carried on for longer, unless it is far behind. With `only_contenders`, the first
    try is short.
    """
    if not models:
        return Pooled(subjects, {})
    # In a large study the sampler waits for memory, so columns that only a user's model can read are left out.
    columns = family.built_in_columns if all(model in family.models.values() for model in models) else None
    trials = Trials.of(subjects, [family.habit_matrix(each)[:, :columns] for each in subjects])

    # In a very large study, a model that mixes slowly is mostly one that is thousands of log units behind.
    usual = USUAL_SWEEPS if len(subjects) <= LARGE_STUDY else USUAL_SWEEPS // 2
    unfinished: dict[str, Pooling] = {}

    def first_try(model: Model) -> tuple[str, PooledFit]:
        pooling = Pooling(family, model, trials, free_parameters(family, model, subjects, habits), starts[model.name])
        fit = pooling.fit(ROUND if only_contenders else usual, may_give_up=True)
        if not fit.converged:
            unfinished[model.name] = pooling
        return model.name, fit

    def carried_on(name: str) -> tuple[str, PooledFit]:
        return name, unfinished.pop(name).fit(MOST_SWEEPS)

    pooled = Pooled(subjects, dict(run_jobs(first_try, models, "Pooling")))
    while names := [fit.model.name for fit in pooled.contenders if fit.model.name in unfinished]:
        # A longer run changes the evidences, which may make a contender of another model.
        pooled = Pooled(subjects, pooled.fits | dict(run_jobs(carried_on, names, "Pooling")))
    return pooled
