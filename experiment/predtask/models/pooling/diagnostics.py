"""Whether Markov chains have converged (Vehtari et al. 2021). Draws are by sweep, then quantity, and last by chain."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from predtask.models.lanes import Array


def _halves(draws: Array) -> Array:
    half = len(draws) // 2
    return np.concatenate([draws[:half], draws[half : 2 * half]], axis=-1)


def _variances(draws: Array) -> tuple[Array, Array]:
    """Within the chains, and in all."""
    within = draws.var(axis=0, ddof=1).mean(axis=-1)
    return within, within * (1 - 1 / len(draws)) + draws.mean(axis=0).var(axis=-1, ddof=1)


def r_hat(draws: Array) -> Array:
    within, total = _variances(_halves(draws))
    return np.asarray(np.sqrt(total / np.maximum(within, 1e-30)))


def effective_size(draws: Array) -> Array:
    """By Geyer's initial monotone sequence."""
    draws = _halves(draws)
    n, (within, total) = len(draws), _variances(draws)
    length = next_fast_len(2 * n, real=True)
    power = (np.abs(rfft(draws - draws.mean(axis=0), length, axis=0)) ** 2).mean(axis=-1)
    correlations = 1 - (within - irfft(power, length, axis=0)[:n] / n) / total
    correlations[0] = 1
    pairs = np.minimum.accumulate(np.maximum(correlations[: n - n % 2 : 2] + correlations[1::2], 0), axis=0)
    return np.asarray(n * draws.shape[-1] / np.maximum(2 * pairs.sum(axis=0) - 1, 1))
