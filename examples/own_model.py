"""Add a model of one's own, and see whether the design can tell it from Rescorla-Wagner."""

from collections.abc import Sequence

from predtask import api


def two_rates(parameters: Sequence[float], mean: float, state: float, reward: float, sd: float) -> tuple[float, float]:
    """Good news and bad news each have their own learning rate."""
    error = reward - mean
    rate = parameters[0] if error > 0 else parameters[1]
    return mean + rate * error, state


optimist = api.learner("optimist", two_rates, {"alpha_up": (0, 1), "alpha_down": (0, 1)})
trials = api.simulate(optimist, participants=12, parameters={"alpha_up": 0.5, "alpha_down": 0.2})
results = api.fit(trials, [optimist, "rw"])

print(results.comparison.query("scope == 'all'")[["model", "delta_bic", "protected_exceedance"]])
print(results.fits.query("model == 'optimist'")[["alpha_up", "alpha_down"]].mean())
