"""What is written out for speed, against the plain way of doing it."""

import subprocess
import sys

import numba
import numpy as np
import pandas as pd
import pytest
from scipy import linalg, optimize, stats
from scipy.sparse.csgraph import connected_components

import pooled_studies
from predtask.analysis import jobs, pooled, statistics
from predtask.analysis.leads import Lead
from predtask.analysis.models import lanes
from predtask.analysis.models.base import make_subject
from predtask.analysis.models.kernels import run
from predtask.analysis.models.pooling import fit
from predtask.analysis.models.pooling.group import Trials
from predtask.core.files import tsv
from predtask.tasks.prediction.models.family import FAMILY


@pytest.mark.parametrize("seed", range(20))
def test_small_statistics_agree_with_scipy(seed):
    rng, size = np.random.default_rng(seed), 1 + seed
    linked = rng.random((size, size)) < 0.7 / size
    assert statistics.components(linked).tolist() == connected_components(linked, directed=False)[1].tolist()
    matrix = rng.normal(size=(size + 3, 3)) @ rng.normal(size=(3, 1 + seed % 6))
    ours, theirs = statistics.orth(matrix), linalg.orth(matrix)
    assert ours.shape == theirs.shape and ours @ ours.T == pytest.approx(theirs @ theirs.T)
    shares = rng.normal(size=size)
    assert Lead([], shares).typical == pytest.approx(size * stats.trim_mean(shares, 1 / 3))
    problem = (lambda x: stats.norm.sf(x / size) - 0.05), 0, 10 * size
    assert statistics.falls_to_zero(*problem) == pytest.approx(optimize.brentq(*problem), rel=1e-10)
    draws = rng.normal(size=(2, 3, 5 * size))
    expected = [draws.mean(axis=2), *np.quantile(draws, [0.025, 0.975], axis=2)]
    assert np.array(fit.Interval.of(draws)) == pytest.approx(np.array(expected))


def test_the_bell_and_a_running_product_are_exact_and_keep_a_nan():
    @numba.njit
    def log_of_bells(z, bells, out):
        product, twos = lanes.filled(1.0), lanes.filled(0.0)
        for row in range(len(z)):
            lanes.store(bells, row, lanes.bell(lanes.load(z, row)))
            product, twos = lanes.times(product, twos, lanes.load(bells, row))
        lanes.store(out, 0, lanes.log_of_product(product, twos))

    z = np.random.default_rng(0).uniform(-1, 1, (3000, 8)) * np.geomspace(0.01, 36, 8)
    z[5, 3] = np.nan
    log_of_bells(z, bells := np.empty_like(z), out := np.empty((1, 8)))
    assert bells == pytest.approx(np.exp(-(z**2) / 2), rel=1e-8, abs=0, nan_ok=True)
    assert out[0] == pytest.approx(np.log(bells).sum(axis=0), rel=1e-11, nan_ok=True)


@pytest.mark.parametrize("seed", range(12))
def test_series_that_take_turns_are_learnt_as_each_is_alone(seed):
    rng, model = np.random.default_rng(seed), FAMILY.model("flexible")
    series = np.repeat(np.arange(1 + seed % 5), rng.integers(1, 12, 1 + seed % 5))
    columns = {name: rng.uniform(5, 95, len(series)) for name in ("prediction", "reward", "sd")}
    columns["prediction"][rng.random(len(series)) < 0.3] = np.nan
    subject = make_subject("", columns, [0] * len(series), series, np.array([100.0]))
    values = {name: np.mean(each.typical) for name, each in model.parameters.items()}
    alone = [FAMILY.trace(model, values, subject.where(series == each))[1] for each in np.unique(series)]
    assert np.array_equal(FAMILY.trace(model, values, subject)[1], np.vstack(alone), equal_nan=True)


def test_a_frame_is_written_as_its_cells_are(tmp_path):
    rng = np.random.default_rng(0)
    columns = {
        "floats": [*(rng.normal(size=6) * 10.0 ** rng.integers(-20, 20, 6)), -0.0, np.inf, np.nan, 3.0],
        "whole": range(10),
        "yes": [True, False] * 5,
        "text": ["=a b", None, 'c"', "", "é"] * 2,
        "mixed": [1.5, "x", None, 2, np.nan] * 2,
    }
    tsv.write_frame(pd.DataFrame(columns), tmp_path / "table.tsv")
    expected = tsv.line(columns) + "".join(map(tsv.line, zip(*columns.values(), strict=True)))
    assert (tmp_path / "table.tsv").read_text(encoding="utf-8") == expected


@pytest.fixture(scope="module")
def subjects():
    return pooled_studies.study("rw", 1, people=8)[0]


def test_a_fit_that_is_carried_on_keeps_its_sweeps(subjects, monkeypatch):
    monkeypatch.setattr(fit, "LEAST_SIZE", 1500)
    whole, parted = warmed_up(subjects), warmed_up(subjects)
    assert not parted.fit(fit.ROUND).converged
    assert np.array_equal(parted.fit(fit.MOST_SWEEPS).populations, whole.fit(fit.MOST_SWEEPS).populations)


@pytest.mark.parametrize("name", FAMILY.models)
def test_built_in_models_read_no_further_columns_than_their_family_says(subjects, name):
    model, data = FAMILY.model(name), FAMILY.habit_matrix(subjects[0])
    p = model.rows({"lapse": 0.1, "repeat": 0.1} | {key: np.mean(each.typical) for key, each in model.free.items()})
    whole, narrow = (
        run(model.learn, FAMILY.with_habits, p, each.copy(), subjects[0].constants, np.empty((0, 0)))[0]
        for each in (data, data[:, : FAMILY.built_in_columns])
    )
    assert np.isfinite(whole).all() and np.array_equal(whole, narrow)


def warmed_up(subjects):
    model, trials = FAMILY.model("rw"), Trials.of(subjects, [FAMILY.habit_matrix(each) for each in subjects])
    return fit.Pooling(FAMILY, model, trials, fit.free_parameters(FAMILY, model, subjects), [{}] * 8)


@pytest.mark.parametrize("stale", [True, False])
def test_early_draws_are_dropped_only_if_all_chains_have_left_them(subjects, stale):
    pooling = warmed_up(subjects)
    pooling._sample(1400, np.ones(8))
    before = pooling.fit(1600)
    pooling._people[(slice(0, 150), 2, 0) if stale else (slice(None), 2, 0, 5)] += 8
    after = pooling.fit(1600)
    assert after.unsettled == ([] if stale else [2]) and after.converged == stale and after.sweeps == 1600
    assert (abs(after.people.estimate[2, 0] - before.people.estimate[2, 0]) < 0.005) == stale


def test_a_site_that_lies_far_from_the_chains_is_moved_to_them(subjects):
    chains = warmed_up(subjects)._chains
    assert not chains.move_sites()
    chains.sites.pull[3] += chains.sites.curvature[3] @ np.full(chains.shape[1], 4.0)
    chains.sites.curvature[3] *= 30
    chains.advance(100, 100, 0.3)
    assert chains.move_sites() and min(each.step_sizes[3] for each in chains.batches) > 2 * fit.CRAWLING


def test_only_a_model_that_is_far_behind_gives_up(subjects, monkeypatch):
    monkeypatch.setattr(fit, "LEAST_SIZE", 10**6), monkeypatch.setattr(pooled, "MOST_SWEEPS", 3200)
    models = [FAMILY.model("rw"), FAMILY.model("running_mean")]
    found = pooled.pool_models(FAMILY, subjects, models, {each.name: [{}] * 8 for each in models}, habits=[])
    assert found.fits["rw"].sweeps >= 3200 and found.fits["running_mean"].sweeps < 2 * fit.PATIENCE


def test_stored_models_run_without_numba_s_compiler():
    script = (
        "import sys; from predtask import api; api.fit(api.simulate('rw', 4), ['rw']).pooled;"
        "print('numba.misc.gdb_hook' in sys.modules)"
    )
    runs = [subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)]
    if runs[0].stdout != "False\n":  # it may have had to compile
        runs.append(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True))
    assert runs[-1].stdout == "False\n"


def test_work_on_other_threads_keeps_its_order_and_its_errors():
    assert jobs.side_by_side(lambda n: n * n, range(50)) == [n * n for n in range(50)]
    found, usual = [], sys.getswitchinterval()
    with jobs.meanwhile(lambda: found.append(jobs.run_jobs(abs, [-1, -2], "Trying"))):
        pass
    with pytest.raises(ZeroDivisionError), jobs.meanwhile(lambda: 1 / 0):
        pass
    assert found == [[1, 2]] and sys.getswitchinterval() == pytest.approx(usual, rel=0.01)
