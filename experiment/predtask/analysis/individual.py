"""Each model fitted to each subject alone, by maximum likelihood, and the tables of those fits."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from predtask.analysis.jobs import run_jobs
from predtask.analysis.models.base import Family, Model, Subject, Values
from predtask.analysis.models.fitter import Fit, Fitter, held_out_errors
from predtask.analysis.trials.selection import Selection, subject_cells
from predtask.core.errors import Refusal, listed
from predtask.core.files.tsv import Row
from predtask.records.journal.identity import natural_key

FIT_COLUMNS = ["participant", "model", "scope", "n", "k", "log_likelihood", "aic", "bic", "r2"]
LAST_COLUMNS = ("cap", "drift", "lambda")  # a new column goes after those that a released version wrote
INTERVAL_COLUMNS = ["participant", "model", "parameter", "estimate", "low", "high", "on_bound"]


def parameter_column(name: str) -> str:
    """Return a parameter's column in fits.tsv. A model of one's own may use a name such as `k`, which is taken."""
    return f"parameter_{name}" if name in (*FIT_COLUMNS, "held_out_error", "session", "group") else name


def fit_cells(fit: Fit) -> Row:
    """Return a fit's model, criteria and parameters, by their columns in fits.tsv."""
    values = {name if name == "r2" else parameter_column(name): value for name, value in fit.values.items()}
    return {"model": fit.model.name} | fit.criteria | values


@dataclass
class SubjectFits:
    """One subject's own fits of every model."""

    subject: Subject
    whole: dict[str, Fit] = field(default_factory=dict)  # by model, in scope `all`
    left_out: list[tuple[str, str]] = field(default_factory=list)  # a model, and why
    rows: list[Row] = field(default_factory=list)  # of fits.tsv, once that is asked for

    @property
    def best(self) -> Fit | None:
        """The fit with the lowest BIC."""
        return min(self.whole.values(), key=lambda fit: fit.criteria["bic"], default=None)

    def values(self, model: Model) -> Values:
        """Return the model's fitted parameters, or nothing if it couldn't be fitted."""
        return self.whole[model.name].values if model.name in self.whole else {}


def fit_subject(family: Family, models: Sequence[Model], subject: Subject) -> SubjectFits:
    """Fit each model to all of the subject's trials."""
    result, fitter = SubjectFits(subject), Fitter(family, subject)
    for model in models:
        if obstacle := family.obstacle(model, subject):
            result.left_out.append((model.name, obstacle))
        else:
            result.whole[model.name] = fitter.fit(model)
    return result


def _fit_rows(family: Family, compares: bool, fits: SubjectFits) -> list[Row]:
    """Return a subject's rows of fits.tsv, with fits to each further scope, such as one SD.

    A left-out run serves only where the table `compares` models, so one model alone is spared the refits.
    """
    if fits.rows:
        return fits.rows
    subject, rows, fitters = fits.subject, [], dict[str, Fitter]()
    errors = held_out_errors(family, subject, [fit.model for fit in fits.whole.values()]) if compares else {}
    for name, whole in fits.whole.items():
        for scope, trials in family.scopes(whole.model, subject).items():
            if scope == "all":
                fit, error = whole, errors.get(name, np.nan)
            elif family.obstacle(whole.model, trials):
                continue
            else:
                fitter = fitters[scope] = fitters.get(scope) or Fitter(family, trials)
                fit, error = fitter.fit(whole.model), np.nan
            figures = {"scope": scope, "n": fit.n, "log_likelihood": fit.log_likelihood, "held_out_error": error}
            rows.append(subject_cells(subject) | figures | fit_cells(fit))
    fits.rows = rows
    return rows


def _interval_rows(fitter: Fitter, fit: Fit) -> list[Row]:
    bounds, rows = fitter.family.bounds(fit.model, fitter.subject), []
    identity = subject_cells(fitter.subject) | {"model": fit.model.name}
    for name, (low, high) in fitter.intervals(fit).items():
        value, bound = fit.values[name], bounds[name]
        on_bound = min(value - bound.low, bound.high - value) < 1e-5 * (bound.high - bound.low)
        rows.append(identity | {"parameter": name, "estimate": value, "low": low, "high": high, "on_bound": on_bound})
    return rows


class IndividualFits:
    """Everyone's own fits. Making one fits them, and refuses data to which no model can be fitted.

    The refits that only a table needs wait until it is asked for, so that the hierarchical fits can begin.
    """

    def __init__(self, selection: Selection, models: Sequence[Model], *, intervals: bool) -> None:
        self.models, self._family, self._labels = models, selection.family, selection.label_columns
        self._has_intervals = intervals
        self.subjects = run_jobs(partial(fit_subject, self._family, models), selection.subjects, "Fitting")
        self.fitted = [each for each in self.subjects if each.whole]
        if not self.fitted:
            raise Refusal(f"Nothing can be fitted. {self.notes()[0]} Give more data, or another --model.")

    def notes(self) -> list[str]:
        """Return a sentence for each model and each reason why it is left out for some people."""
        left_out = defaultdict(list)
        for each in self.subjects:
            for model_and_obstacle in each.left_out:
                left_out[model_and_obstacle].append(each.subject.name)
        return [
            f"`{model}` is left out for {listed(sorted(names, key=natural_key))}: {obstacle}."
            for (model, obstacle), names in left_out.items()
        ]

    def table(self) -> pd.DataFrame:
        """Return the rows of fits.tsv."""
        parameters = dict.fromkeys(parameter_column(name) for model in self.models for name in model.free)
        columns = sorted([*FIT_COLUMNS, *parameters, "held_out_error", *self._labels], key=LAST_COLUMNS.__contains__)
        rows = run_jobs(partial(_fit_rows, self._family, len(self.models) > 1), self.fitted, "Refitting to parts")
        return pd.DataFrame([row for own in rows for row in own], columns=columns)

    def intervals(self) -> pd.DataFrame:
        """Return the rows of intervals.tsv."""

        def rows_of(fits: SubjectFits) -> list[Row]:
            fitter = Fitter(self._family, fits.subject)
            return [row for fit in fits.whole.values() for row in _interval_rows(fitter, fit)]

        rows = run_jobs(rows_of, self.fitted, "Finding intervals") if self._has_intervals else []
        return pd.DataFrame([row for own in rows for row in own], columns=[*INTERVAL_COLUMNS, *self._labels])

    def latents(self) -> pd.DataFrame:
        """Return the rows of latents.tsv: each subject's trials in the order shown, once for each model."""
        subjects = [each.subject for each in self.subjects for _ in each.whole]
        fits = [fit for each in self.subjects for fit in each.whole.values()]
        orders = [np.argsort(subject["shown"]) for subject in subjects]

        def gathered(name: str) -> np.ndarray:
            return np.concatenate([subject[name][order] for subject, order in zip(subjects, orders, strict=True)])

        def repeated(labels: Sequence[str | None]) -> np.ndarray:
            return np.repeat(np.array(labels, dtype=object), [len(order) for order in orders])

        variables = np.concatenate([fit.latents[order] for fit, order in zip(fits, orders, strict=True)])
        sessions = ["session"] if all("session" in subject.columns for subject in subjects) else []
        columns = {"participant": repeated([each.id for each in subjects])}
        columns["model"] = repeated([fit.model.name for fit in fits])
        columns |= {"run": gathered("run"), "trial": gathered("trial")}
        columns |= zip(self._family.latents, variables.T, strict=True)
        columns |= {name: gathered(name) for name in (*self._family.required, *sessions)}
        columns |= {name: repeated([each.labels.get(name) for each in subjects]) for name in self._labels}
        further = self._family.further_columns([each.subject for each in self.subjects])
        columns |= {name: gathered(name) for name in further if all(name in each.columns for each in subjects)}
        return pd.DataFrame(columns)
