"""The sentences of Methods on the verdict."""

from collections.abc import Iterator
from typing import cast

import pandas as pd

from predtask.analysis.fitting import Results
from predtask.analysis.wording import series, span
from predtask.tasks.prediction.findings import PredictionFindings
from predtask.tasks.prediction.verdict.estimate import ALLOWANCE, MODEL
from predtask.tasks.prediction.verdict.flips import BITS
from predtask.tasks.prediction.verdict.rows import EARLY
from predtask.tasks.prediction.verdict.twins import TWINS

TWIN_MEASURE = (
    "twin distributions, which had the same deviations and whose narrow and wide cues were assigned at random. One "
    "learner that ignores the cue was fitted to all of a participant's twins. Each twin's log gain was estimated "
    "from that learner's residuals, which were clipped and cleared of first-order autocorrelation. Predictions "
    "that repeated the last one or stayed at the marker's start were left out. The measure is the difference "
    "between twins, as the exponent of log cued SD that divides the update, averaged over participants with "
    "inverse-variance weights."
)
TWIN_TEST = (
    "Its one-sided p value came from flipping the signs of participants' differences "
    f"(every flip, or above {BITS} participants a random subgroup of {2**BITS:,}), and its 95% interval from "
    "inverting that test. Participants with the same sequence of trials were flipped together."
)
MODEL_TEST = (
    f"The predictions that followed each of a distribution's first {EARLY} rewards, less those "
    "of a learner that was fitted to each participant and ignores the SD, went into a Huber regression with random "
    "slopes. Predictions that repeated the last one or stayed at the marker's start were left out. The measure is "
    "the exponent of log SD that divides the update. It was adjusted for the size, sign and position of the "
    "errors, and for the SD as predicted from the rewards so far (a propensity score). Its standard error came "
    f"from a jackknife over participants, and its 95% interval allows for a bias of up to {ALLOWANCE} (Armstrong "
    "and Kolesár, 2018)."
)


def methods(results: Results) -> Iterator[str]:
    """Yield the sentences for Methods, for each method that gave a verdict or whose measure was compared."""
    found, given = cast(PredictionFindings, results.groups.findings), results.verdict.dropna(subset="scales")
    tests = {method: _we_tested(results, rows) for method, rows in given.groupby("method")}
    compares_twins = found.main_measure in results.differences.model_free and found.method == TWINS
    if TWINS in tests:
        yield f"{tests[TWINS]}, by a randomisation test on {TWIN_MEASURE} {TWIN_TEST}"
    elif compares_twins:
        yield f"We measured how far the cued SD scales prediction errors in {TWIN_MEASURE}"
    if MODEL in tests:
        has_twins = (results.verdict["method"] == TWINS).any()
        only = ", using only the distributions whose cue stood for their true SD" if has_twins else ""
        opening = tests[MODEL].replace("we tested", "we also tested") if TWINS in tests else tests[MODEL]
        yield f"{opening}{only}. {MODEL_TEST}"
        if found.assumes_cue:
            yield "We took each distribution's SD to have been shown as a cue. [The table doesn't say so; check it.]"
        if compares_twins:
            yield "The measure of scaling that we compared was that from the twins."


def _we_tested(results: Results, verdicts: pd.DataFrame) -> str:
    """Return the opening words for one method's verdicts."""
    people = f"{span(verdicts['n'].tolist())} participants"
    if apart := [name for name in ("group", "session") if name in verdicts and results.verdict[name].nunique() > 1]:
        every = results.verdict[results.verdict["method"] == verdicts["method"].iloc[0]]
        where = f"each {series(apart)} separately"
        if len(verdicts) < len(every):
            cells = (" and ".join(f"the {name} {row[name]}" for name in apart) for _, row in verdicts.iterrows())
            where = f"{', '.join(cells)}, since the other data allowed no test"
        people = f"{where} ({people})"
    return f"In {people}, we tested whether the cued SD scales prediction errors"
