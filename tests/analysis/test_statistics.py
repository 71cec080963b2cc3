import numpy as np
import pytest
from groupBMC.groupBMC import GroupBMC
from scipy import stats

from helpers import default_protocol
from predtask import api
from predtask.analysis import paper
from predtask.design.base import Design
from predtask.models.learners import FLEXIBLE
from predtask.models.selection import select_models
from predtask.power.recovery import SimulatedStudy, populations
from predtask.power.verdict import non_scaling
from predtask.tasks.prediction import PREDICTION


@pytest.mark.parametrize(("people", "models", "lead"), [(1, 2, 2), (12, 3, 0), (27, 5, 2), (60, 4, 0.7)])
def test_model_selection_agrees_with_an_independent_implementation(people, models, lead):
    evidence = np.random.default_rng(people).normal(-400, 3, (people, models)) + lead * np.eye(models)[0]
    fitted = GroupBMC(evidence.T, np.ones(models), max_iter=2000, tolerance=1e-12)
    theirs = fitted.get_result()
    # Its null model takes the prior's counts for frequencies, which is right only under its default prior.
    all_equal = 1 / (1 + np.exp(fitted.F1() - GroupBMC(evidence.T).F0()))
    ours = select_models(evidence)
    assert ours.frequency == pytest.approx(theirs.frequency_mean, abs=1e-4)
    assert ours.exceedance == pytest.approx(theirs.exceedance_probability, abs=1e-3)
    assert ours.protected_exceedance == pytest.approx(
        theirs.exceedance_probability * (1 - all_equal) + all_equal / models, abs=1e-3
    )


def test_paired_tests_and_correlations_agree_with_scipy():
    results = api.fit(api.simulate("adaptive_ph", 12), ["rw"])
    wide, tests = paper.parameter_by_sd(results.fits, "rw", "alpha"), paper.paired_tests(results.fits)
    for row in tests.itertuples():
        assert (row.t, row.p) == pytest.approx(tuple(stats.ttest_rel(wide[row.sd_to], wide[row.sd_from])))
    assert len(tests) == 3 and tests["p_holm"].min() == pytest.approx(3 * tests["p"].min())
    edges = paper.run_edges(results.selection.subjects)
    first = edges.query("runs == '1 to 2'")
    expected = stats.pearsonr(first["last"], first["first"], alternative="greater")
    assert paper.carry_over(edges).loc[0, ["r", "p"]].tolist() == pytest.approx(tuple(expected))


def test_response_noise_does_not_bias_the_model_free_learning_rate():
    subjects = api.fit(api.simulate("rw", 300, parameters={"alpha": 0.3}), ["rw"]).selection.subjects
    assert paper.model_free(subjects).query("trials == 'all'")["learning_rate"].tolist() == pytest.approx(
        [0.3] * 3, abs=0.03
    )


@pytest.mark.slow
def test_the_verdict_is_rarely_fooled_by_learners_who_do_not_scale():
    simulated_study = SimulatedStudy(PREDICTION, [Design(default_protocol(), slot) for slot in range(1, 25)], seed=1)
    everyone = populations(simulated_study.family, [], None)

    def share_of_yes(population, people):
        scalings = simulated_study.fits(population, people, [FLEXIBLE], "")["scaling"].to_numpy()
        return np.mean([paper.says_yes(study) for study in np.random.default_rng(1).choice(scalings, (2000, 27))])

    assert share_of_yes(everyone["adaptive_ph"], 300) > 0.95
    assert max(share_of_yes(population, 1500) for population in non_scaling(everyone["ph"]).values()) <= 0.07
