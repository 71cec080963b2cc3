"""Which model is named, and how the report puts that beside the verdict."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pooled_studies
from helpers import predtask, read
from pooled_studies import KINDS, MIXED, PURE, Mixture
from predtask import api
from predtask.analysis.leads import Lead
from predtask.analysis.report import naming
from predtask.analysis.terms import fitted_terms, terms_of
from predtask.tasks.bandit.report import BanditChapter
from predtask.tasks.prediction.report.chapter import PredictionChapter
from predtask.tasks.prediction.terms import TERMS
from reports import words


def fitted(mixture, *models):
    """Run `fit` on people simulated apart from the models, and return the report's text and the models named."""
    columns = ["run", "trial", "sd", "ev", "reward", "prediction", "shown"]
    tables = [
        pd.DataFrame({name: each[name] for name in columns}).sort_values("shown").assign(participant=each.id)
        for each in pooled_studies.people_of(mixture, 0)
    ]
    pd.concat(tables).drop(columns="shown").to_csv("trials.csv", index=False)
    predtask("fit", "trials.csv", "--out", "fits", *(word for model in models for word in ("--model", model)))
    page = words("fits")
    return page, [row["model"] for row in read("fits/comparison.tsv") if row["best"] == "1"]


def test_one_odd_person_decides_neither_the_name_nor_whose_estimates_are_shown():
    page, best = fitted(MIXED["26 rw and a running mean"], "rw", "ph")
    (lead,) = read("fits/leads.tsv")
    assert (lead["model"], lead["holds"]) == ("ph", "no") and float(lead["lead"]) > 5 and best == []
    assert "best? None is named." in page and "answers of participant 27 strongly favour" in page
    assert (
        "These are the estimates of the Rescorla-Wagner model" in page
        and "The parameters of the Rescorla-Wagner model." in page
    )


def test_a_group_that_is_split_gets_no_name():
    page, best = fitted(Mixture([(KINDS["rw"], 6), (KINDS["running mean"], 5)], None), "rw", "running_mean")
    assert best == [] and "people differ. Of the 11" in page and "Another sample could reverse the lead" in page


def test_a_dissenter_does_not_undo_a_wide_lead_and_is_mentioned():
    page, best = fitted(Mixture([(KINDS["rw"], 14), (KINDS["running mean"], 1)], "rw"), "rw", "running_mean")
    assert best == ["rw"] and "The answers of participant 15 strongly favour running mean instead" in page


def test_capped_people_are_not_taken_for_scalers():
    people = Mixture([(KINDS["capped update"], 12)], "capped")
    page, best = fitted(people, "adaptive_ph", "capped")
    assert (
        best == ["capped"]
        and "The capped Rescorla-Wagner model learns without the SD" in page
        and "no evidence of scaling" not in page
    )


def test_a_scaling_model_that_leads_among_non_scalers_is_not_headlined_as_scaling():
    page, best = fitted(PURE["capped"], "ph", "adaptive_ph")
    assert best == ["adaptive_ph"] and read("fits/verdict.tsv")[0]["scales"] != "1"
    assert "best? Adaptive Pearce-Hall. That is no test of scaling." in page
    assert "This model's weight of the SD is no evidence of scaling" in page


def test_two_people_get_no_name():
    page, best = fitted(Mixture([(KINDS["rw"], 2)], "rw"), "rw", "running_mean")
    assert best == [] and "best? Too few participants to say. The most evidence is for Rescorla-Wagner" in page


def test_a_person_s_sessions_count_once():
    fits = pooled_studies.pooled(pooled_studies.study("rw", 0, people=4)[0], ["rw", "running_mean"])[0]
    assert fits.best.model.name == "rw"
    twice = replace(fits, subjects=[replace(each, id="ab"[n % 2]) for n, each in enumerate(fits.subjects)])
    apart, together = (each.leads["running_mean"].shares for each in (fits, twice))
    assert together == pytest.approx(apart[:2] + apart[2:]) and twice.best is None
    assert together.sum() == pytest.approx(fits.fits["rw"].evidence - fits.fits["running_mean"].evidence)


@pytest.mark.parametrize(
    ("shares", "holds"),
    [
        ([0.2] * 27, True),  # a small lead that everyone shares
        ([0.02] * 27, False),
        ([0.02] * 26 + [500], False),  # one person can't make it clear
        ([-0.4] * 26 + [500], False),
        ([-0.4] * 19 + [50] * 8, False),  # nor can a minority, although this is over three standard errors
        ([2] * 26 + [-8], True),  # one dissenter doesn't undo a wide lead
        ([30] * 15 + [-25] * 12, False),
    ],
)
def test_when_a_lead_holds(shares, holds):
    assert Lead([str(person) for person in range(27)], np.array(shares, float)).holds is holds


NOT_FOR, NOT_AGAINST = " That is no test of scaling.", " That doesn't count against scaling."
NEITHER = " That is no evidence for or against scaling."
VERDICTS = [[True], [True, True], [True, False], [True, None], [False], [None], []]


def test_no_headline_seems_to_contradict_any_verdict():
    """The fit is real. Its best model then takes each model's place, under each verdict."""
    results = api.fit(api.simulate("rw", 4), ["rw", "running_mean"])
    whole = results.hierarchy
    own = api.learner("mine", lambda p, mean, state, reward, sd: (mean + p[0] * (reward - mean), state), {"k": (0, 1)})
    expected = {own: [NEITHER] * 7}
    for name, model in pooled_studies.FAMILY.models.items():
        uses_sd = name in ("adaptive_ph", "flexible", "nassar", "bayes_variance", "kalman")
        expected[model] = ["", ""] + [NOT_FOR] * 5 if uses_sd else [NOT_AGAINST] * 4 + [""] * 3
    for model, cautions in expected.items():
        results.hierarchy = replace(whole, fits=whole.fits | {"rw": replace(whole.fits["rw"], model=model)})
        for scales, caution in zip(VERDICTS, cautions, strict=True):
            results.verdict = pd.DataFrame({"scales": pd.array(scales, dtype="boolean")})
            chapter = PredictionChapter(results)
            found = chapter.qualified(*naming.findings(results.hierarchy, TERMS))
            assert found.headline == f"Which model describes them best? {TERMS.title(model.name)}.{caution}"
            assert "Only the test of scaling above" in chapter.on_best_model()[0]


def test_a_model_of_one_s_own_borrows_no_words_from_the_built_in_one_of_its_name():
    own = api.learner(
        "vkf", lambda p, mean, state, reward, sd: (mean + p[0] * (reward - mean), state), {"drift": (0, 1)}
    )
    terms = fitted_terms(api.fit(api.simulate("rw", 1), [own, "rw"], pooling=False))
    assert (terms.title("vkf"), terms.measure("vkf", "drift").label) == ("vkf", "Drift") and "vkf" not in terms.ideas
    assert terms.title("rw") == "Rescorla-Wagner"


def test_the_bandit_s_best_model_comes_without_talk_of_scaling():
    results = api.fit(api.simulate("reduced_kalman", 4, task="bandit"), task="bandit")
    found = BanditChapter(results).qualified(*naming.findings(results.hierarchy, terms_of(results.selection.task)))
    assert found.headline.startswith(naming.QUESTION) and "scaling" not in found.headline + found.text
