"""The hierarchical fit of `adaptive_ph` to 27 people, against NumPyro's NUTS on the same model, written apart here.

It needs `pip install numpyro`.

    python benchmarks/nuts.py
"""

import os
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import distributions
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS, init_to_median

import _use_tests  # noqa: F401
from pooled_studies import FAMILY, pooled, study
from predtask.tasks.prediction.models import matrix
from targets import Targets

CHAINS, WARM_UP, DRAWS = min(os.cpu_count() or 1, 4), 400, 2000
# alpha, gamma, nu, noise, noise_growth, lapse, repeat and forgetting, as docs/reference/models.md gives them
LOW, HIGH = np.array([0, 0, 0, 0.3, -2, 0, 0, -1]), np.array([1, 1, 1, 100, 2, 1, 1, 1])
SHARE = (np.array([0.5, 0.325, 0.5, 4, 0.25, 0.01, 0.05, 0.05]) - LOW) / (HIGH - LOW)


def model(data: jax.Array) -> None:
    """`data` is by trial, column, pot and person."""
    mu = numpyro.sample("mu", distributions.Normal(np.log(SHARE / (1 - SHARE)), 1.25))
    tau = numpyro.sample("tau", distributions.HalfNormal(np.full(8, 1.5)))
    raw = numpyro.sample("raw", distributions.Normal(np.zeros((data.shape[-1], 8)), 1))
    values = numpyro.deterministic("values", LOW + (HIGH - LOW) * jax.nn.sigmoid(mu + tau * raw))
    alpha, gamma, nu, noise, growth, lapse, repeat, forgetting = values.T
    log_sd = data[0, matrix.LOG_SD]
    w, spread = 1 - nu + nu * log_sd / np.log(25), noise * jnp.exp(growth * (log_sd - log_sd.mean(axis=0)))

    def trial(state: tuple[jax.Array, jax.Array], row: jax.Array) -> tuple[tuple[jax.Array, jax.Array], jax.Array]:
        m, k = state
        m += row[matrix.RETURNS] * forgetting * (50 - m)
        d = (row[matrix.REWARD] - m) / w
        k = gamma * jnp.abs(d) / 100 + (1 - gamma) * k
        return (jnp.clip(m + k * d, 0, 100), k), m

    beliefs = jax.lax.scan(trial, (data[0, matrix.OPENING], alpha * jnp.ones_like(w)), data)[1][1:]
    meant = jax.scipy.stats.norm.pdf(data[1:, matrix.PREDICTION], beliefs, spread)
    otherwise = repeat * data[1:, matrix.AS_REPEAT] + (1 - repeat) * meant
    numpyro.factor("answers", jnp.log(lapse * data[1:, matrix.AS_LAPSE] + (1 - lapse) * otherwise).sum())


def clocks() -> np.ndarray:
    """Return the seconds on the wall, and those of processor time."""
    return np.array([time.perf_counter(), time.process_time()])


def main() -> int:
    numpyro.set_host_device_count(CHAINS)
    subjects = study("adaptive_ph", 1, ["lapse=0:0.06", "repeat=0:0.3", "forgetting=0:0.3", "noise=3:6"])[0]
    times = []
    for _ in range(8):  # the first loads the compiled code
        began = clocks()
        ours = pooled(subjects, ["adaptive_ph"])[0].converged[0]
        times.append(clocks() - began)
    own = np.median(times[1:], axis=0)

    data = jnp.array([FAMILY.habit_matrix(each).reshape(6, 21, -1) for each in subjects]).transpose(2, 3, 1, 0)

    def sample(warm_up: int, draws: int) -> tuple[MCMC, np.ndarray]:
        kernel = NUTS(model, init_strategy=init_to_median)
        chains = MCMC(kernel, num_warmup=warm_up, num_samples=draws, num_chains=CHAINS, progress_bar=False)
        began = clocks()
        chains.run(jax.random.key(0), data)
        jax.block_until_ready(chains.get_samples())
        return chains, clocks() - began

    sample(1, 1)
    compiling, warming = sample(1, 1)[1], sample(WARM_UP, 1)[1]
    chains, whole = sample(WARM_UP, DRAWS)
    draws = {name: np.asarray(each, dtype=float) for name, each in chains.get_samples(group_by_chain=True).items()}
    size = min(effective_sample_size(draws["mu"]).min(), effective_sample_size(np.sqrt(draws["tau"])).min())
    theirs = warming - compiling + (whole - warming) * 400 / size
    print(f"predtask: {own[0]:.2f} s, at an effective sample size of {ours.size:.0f}, each person's own fit included")
    print(
        f"NumPyro {numpyro.__version__}: {theirs[0]:.1f} s at 400, with {(warming - compiling)[0]:.1f} s of warming up"
    )
    print(f"Processor time: {own[1]:.2f} s and {theirs[1]:.1f} s")

    def gap(estimate: np.ndarray, reference: np.ndarray) -> float:
        return float(np.max(np.abs(estimate - reference.mean(axis=(0, 1))) / reference.std(axis=(0, 1))))

    targets, population = Targets(), np.concatenate([draws["mu"], draws["tau"]], axis=-1)
    targets.at_least("Times faster", theirs[0] / own[0], 30)
    targets.at_most("Largest gap in the population, in SDs", gap(ours.populations.mean(axis=0), population), 0.2)
    targets.at_most("Largest gap in a person's parameter, in SDs", gap(ours.people.estimate, draws["values"]), 0.2)
    ratios = ours.populations.std(axis=0) / population.std(axis=(0, 1))
    targets.at_most("Largest log ratio of the population's posterior SDs", np.abs(np.log(ratios)).max(), 0.2)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())
