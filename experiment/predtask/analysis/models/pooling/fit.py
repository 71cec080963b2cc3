"""A hierarchical fit from start to end: warm up, sample until converged, and sum up."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from predtask.analysis.jobs import side_by_side
from predtask.analysis.models.base import Family, Model, Parameter, Subject, Values
from predtask.analysis.models.kernels import Kernel
from predtask.analysis.models.lanes import LANES, Array
from predtask.analysis.models.pooling import sampler
from predtask.analysis.models.pooling.diagnostics import effective_size, plain_r_hat, r_hat
from predtask.analysis.models.pooling.evidence import log_evidence
from predtask.analysis.models.pooling.group import MU_SD, TAU_SD, Space, Trials, likelihoods
from predtask.analysis.models.pooling.jumps import Mixtures
from predtask.analysis.models.pooling.sampler import Chains, Guide
from predtask.analysis.models.pooling.sites import Sites, refined

BATCHES = 2  # of eight chains, each on its own thread; fixed, so that results don't depend on the computer
WARM_UP = (30, 40, 60, 80, 100)  # sweeps; the guide and the sites are renewed after each
SETTLED = 0.4  # warming up ends once the population moves by less, in posterior SDs
ROUND = 200  # sweeps before convergence is first checked
USUAL_SWEEPS, MOST_SWEEPS = 3000, 15000  # the second for a model that might lead
EVERY, MOST_KEPT = 4, 80  # the people's draws are kept on every 4th sweep, and thinned by half when 80 are kept
JUDGED = 300  # the population's draws are thinned to at most so many in each chain, which the result keeps
PERSON_DRAWS, DRAWS = 20, 40  # of each person, the result keeps the first in each chain, and offers the second in all
HOPELESS = 3  # a fit may give up if its effective size grows this many times too slowly
AT_ONCE = 50  # people whose draws are summed up together, to spare memory
LEAST_SIZE, WORST_R_HAT = 400, 1.05  # for each of the population's parameters
PERSON_R_HAT, UNSETTLED_SHARE = 1.2, 0.05  # so many people may have chains that disagree, as under two modes
# A person above the first R-hat gets jumps: after so many sweeps, or at once if several are above the second.
SLOW_R_HAT, FAR_APART, PATIENCE = 1.1, 1.5, 700
CRAWLING, MOST_MOVES = 0.15, 3  # a person whose step size is smaller has their site moved, so many times in a fit
Free = Mapping[str, Parameter]  # the parameters and habits that a fit estimates
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(20)


class Interval(NamedTuple):
    """A posterior's mean and its central 95% interval."""

    estimate: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, draws: Array) -> "Interval":
        """Sum up draws along their last axis."""
        ordered = np.sort(draws)  # which is several times as fast as np.quantile
        shares, places = np.modf(np.array([0.025, 0.975]) * (draws.shape[-1] - 1))
        below, above = ordered[..., places.astype(int)], ordered[..., places.astype(int) + 1]
        return cls(draws.mean(axis=-1), *np.moveaxis(below + shares * (above - below), -1, 0))


class PopulationDraws(NamedTuple):
    """The draws by which convergence is judged. Each array has the shape (draws, parameters, chains)."""

    mean: Array  # on the parameter's own scale
    sd: Array  # between people, on that scale
    mu: Array
    root_tau: Array


@dataclass(frozen=True)
class PooledFit:
    """One model's hierarchical fit. Estimates are in the parameters' own units, and `populations` on the scale of z."""

    model: Model
    names: list[str]  # the free parameters, which are every array's last axis
    people: Interval  # (people, parameters)
    people_by_chain: NDArray[np.float32]  # (PERSON_DRAWS, people, parameters, chains)
    mean: Interval  # of the population, on the parameter's own scale
    sd: Array  # between people
    populations: Array  # (draws, 2*parameters): each mu, and then each tau
    population_by_chain: PopulationDraws
    evidence: float  # the log probability of everyone's answers
    evidence_by_person: Array  # the log probability of each one's answers, in the estimated population
    size: float  # the least effective sample size, and the worst R-hat, in `population_by_chain`
    r_hat: float
    unsettled: list[int]  # the people whose chains disagree
    sweeps: int
    space: Space
    sites: Sites

    @property
    def converged(self) -> bool:
        return _Diagnostics(self.size, self.r_hat, self.unsettled).suffice(len(self.people.estimate))

    @property
    def draws(self) -> Array:
        """A few draws of each person from all chains, of shape (people, DRAWS, parameters)."""
        sweeps, chains = np.arange(DRAWS) * PERSON_DRAWS // DRAWS, np.arange(DRAWS) % (BATCHES * LANES)
        return self.people_by_chain[sweeps, :, :, chains].swapaxes(0, 1).astype(float)

    def values(self, person: int) -> Values:
        """Return one person's posterior means."""
        return dict(zip(self.names, self.people.estimate[person].tolist(), strict=True))


class _Diagnostics(NamedTuple):
    """What decides whether the chains have converged, as in the fields of `PooledFit`."""

    size: float
    r_hat: float
    unsettled: list[int]

    def suffice(self, people: int) -> bool:
        return self.size >= LEAST_SIZE and self.r_hat <= WORST_R_HAT and len(self.unsettled) <= UNSETTLED_SHARE * people


def free_parameters(
    family: Family, model: Model, subjects: Sequence[Subject], habits: Sequence[str] | None = None
) -> dict[str, Parameter]:
    """Return the model's parameters, with bounds that hold everyone's, and then the habits that these trials can show.

    With `habits`, only those are considered.
    """
    bounds, free = [family.bounds(model, each) for each in subjects], {}
    for name in model.free:
        lows, highs, typical, _ = zip(*(each[name] for each in bounds), strict=True)
        free[name] = Parameter(min(lows), max(highs), tuple(np.mean(typical, axis=0)))
    possible = family.habits_of(model, subjects)
    return free | {name: habit for name, habit in possible.items() if habits is None or name in habits}


class _Sampler:
    """The sixteen chains of one fit, and the approximations that shape their proposals.

    Draws of the population have the shape (sweeps, 2*parameters, chains), and those of the people (kept sweeps, people,
    parameters, chains).
    """

    def __init__(self, learn: Kernel, observe: Kernel, trials: Trials, space: Space, z: Array) -> None:
        """Approximate the posterior from a first guess `z` of shape (people, parameters), and start the chains."""
        self.problem, self.shape = (learn, observe, trials, space), z.shape
        *self.rngs, self.spare_rng = np.random.default_rng(0).spawn(BATCHES + 1)
        people, count = z.shape
        self.sites, mu, tau = Sites.around(z, 0.3), z.mean(axis=0), np.full(count, 0.5)
        for _ in range(round(4 + 2 * math.log(people))):
            self.sites = refined(self.sites, self.likelihoods, mu, tau)
            mu, tau = _population_of(self.sites, mu, tau, space.centre)
        self.batches = [_scattered(self.sites, mu, tau, rng) for rng in self.rngs]
        covariance = np.diag(np.repeat([1, 0.25], count) / people)
        self.guide = Guide.of(np.concatenate([mu, np.sqrt(tau)]), covariance, np.ones(count))
        self.mixtures = Mixtures.of({}, people, count)

    def likelihoods(self, means: Array, roots: Array, steps: Array) -> Array:
        """Return `group.likelihoods`, with the steps shared out among the threads if they are many."""
        work = partial(likelihoods, *self.problem, means, roots)
        is_long = len(steps) * len(self.problem[2].data) > 100_000
        return np.hstack(side_by_side(work, np.array_split(steps, BATCHES))) if is_long else work(steps)

    def advance(self, sweeps: int, every: int, adapt: float = 0.0) -> tuple[Array, Array]:
        """Advance all chains, and return their draws of the population and of the people."""
        step = partial(sampler.advance, *self.problem, self.sites, self.guide, self.mixtures)
        done = side_by_side(lambda n: step(self.batches[n], self.rngs[n], sweeps, every, adapt), range(BATCHES))
        populations, people = zip(*done, strict=True)
        return np.concatenate(populations, -1), np.concatenate(people, -1)

    def warm_up(self) -> None:
        """Tune the sites, the guide and the step sizes until the population has settled."""
        for sweeps in WARM_UP:
            before, late = self.guide, self.advance(sweeps, sweeps, 0.3)[0][sweeps // 3 :]
            draws, count = _rows(late), self.shape[1]
            mu, tau = draws.mean(axis=0)[:count], np.mean(draws[:, count:] ** 2, axis=0)
            self.sites = refined(self.sites, self.likelihoods, mu, tau, 0.8)
            self.guide = _guide(late, before, effective_size(late))
            moved = np.abs(self.guide.mean - before.mean) / np.linalg.norm(self.guide.root, axis=1)
            if moved.max() < SETTLED and sweeps > WARM_UP[1]:
                break
        self.advance(20, 20, 0.2)

    def move_sites(self) -> bool:
        """Move the site of each person whose chains crawl to their likeliest chain, and return whether there was any.

        Such a site mostly lies in another mode than the chains have found.
        """
        crawling = np.mean([each.step_sizes[:-1] for each in self.batches], axis=0) < CRAWLING
        if not crawling.any():
            return False
        z, found = (
            np.concatenate(each, -1) for each in zip(*((x.z, x.likelihoods) for x in self.batches), strict=True)
        )
        (mu, root_tau), best = np.split(self.guide.mean, 2), z[np.arange(len(z)), :, found.argmax(axis=1)]
        tau, sites = root_tau**2, self.sites
        pull = np.einsum("pkj,pj->pk", sites.curvature, best) + (best - mu) / tau**2
        self.sites = sites._replace(pull=np.where(crawling[:, np.newaxis], pull, sites.pull))
        for _ in range(4):
            self.sites = refined(self.sites, self.likelihoods, mu, tau)
        for each in self.batches:
            each.step_sizes[:-1][crawling] = 0.5
        self.advance(30, 30, 0.3)
        return True


class Pooling:
    """One model's fit to everyone at once, which can be carried on for longer."""

    def __init__(self, family: Family, model: Model, trials: Trials, free: Free, starts: Sequence[Values]) -> None:
        """Warm up, and sample one round. `starts` has a guess at each person's values, as far as there is one."""
        self._model, self._names, self._space = model, list(free), (space := Space.of(model, free))
        usual = dict(zip(free, space.values(space.centre), strict=True))
        z = space.z(np.array([[each.get(name, usual[name]) for name in free] for each in starts]), 0.02)
        z = np.where([name in model.free for name in free], z, space.centre)
        self._chains = _Sampler(model.learn, family.with_habits, trials, space, z)
        self._chains.warm_up()
        self._populations, self._people = self._chains.advance(ROUND, EVERY)
        self._every, self._begun_again, self._moves = EVERY, False, 0
        self._dropped = 0  # sweeps, which count as made

    def fit(self, most_sweeps: int = USUAL_SWEEPS, *, may_give_up: bool = False) -> PooledFit:
        """Sample until the chains have converged or `most_sweeps` are made in all.

        With `may_give_up`, stop as soon as it is plain that those won't do.
        """
        while True:
            r_hats = self._without_stale_draws()
            kept, made = len(self._populations), len(self._populations) + self._dropped
            thinned = self._populations[:: 1 + kept // JUDGED]
            sizes = effective_size(thinned)
            is_hopeless = made >= PATIENCE and HOPELESS * sizes.min() * most_sweeps / kept < LEAST_SIZE
            is_last = made >= most_sweeps or (may_give_up and is_hopeless)
            found = _Diagnostics(float(sizes.min()), 1.0, np.flatnonzero(r_hats > PERSON_R_HAT).tolist())
            if is_last or found.suffice(len(r_hats)):  # the other criteria take more time
                mu, root_tau = map(np.ascontiguousarray, np.split(thinned.swapaxes(1, 2), 2, axis=2))
                own_scale = np.concatenate(moments(self._space, mu, root_tau**2), axis=2).swapaxes(1, 2)
                judged = np.concatenate([own_scale, thinned], axis=1)
                size = min(found.size, float(effective_size(own_scale).min()))
                found = found._replace(size=size, r_hat=float(r_hat(judged).max()))
                if is_last or found.suffice(len(r_hats)):
                    return self._result(PopulationDraws(*np.split(judged, 4, axis=1)), found)
            self._chains.guide = _guide(thinned, self._chains.guide, sizes)
            lacking = min(max(LEAST_SIZE / found.size - 0.9, 0.25), 1.0)
            # A chain that finds a new mode stays in it until the jumps are renewed, so no round is very long.
            self._sample(min(round(lacking * kept), max(2 * ROUND, made // 8), most_sweeps - made), r_hats)

    def _without_stale_draws(self) -> Array:
        """Return each person's R-hat, once the first half of a long run is dropped if only that half is unsettled.

        It is so when all chains have moved to a better mode that was found late. What came before was warming up.
        """
        r_hats, half = _r_hat_by_person(self._people), len(self._people) // 2
        if len(self._populations) >= PATIENCE and np.mean(r_hats > PERSON_R_HAT) > UNSETTLED_SHARE:
            late = _r_hat_by_person(self._people[half:])
            if half >= PERSON_DRAWS and np.mean(late > PERSON_R_HAT) <= UNSETTLED_SHARE:
                stale = len(self._populations) // 2
                self._people, self._populations = self._people[half:], self._populations[stale:]
                self._dropped += stale
                return late
        return r_hats

    def _sample(self, sweeps: int, r_hats: Array) -> None:
        """Add so many sweeps, with jumps for the people whose `r_hats` show that they need them."""
        chains, split = self._chains, np.mean(r_hats > FAR_APART) > UNSETTLED_SHARE / 2
        if len(self._populations) + self._dropped >= PATIENCE or split:
            slow = np.flatnonzero((r_hats > SLOW_R_HAT) | (chains.mixtures.of_person >= 0)).tolist()
            # The latest draws count several times, or a mode that one chain has just found would be overlooked.
            kept = len(self._people)
            recent = self._people[np.r_[kept // 3 : kept, np.repeat(np.arange(kept - kept // 12, kept), 6)]]
            chains.mixtures = Mixtures.of({each: _rows(recent[:, each]).astype(float) for each in slow}, *chains.shape)
            self._moves += self._moves < MOST_MOVES and chains.move_sites()
        if split and not self._begun_again:  # the draws so far give the modes the wrong weights
            chains.advance(ROUND // 2, ROUND // 2, 0.1)
            self._populations, self._people = chains.advance(ROUND, self._every)
            self._begun_again = True
            return
        if len(self._people) >= MOST_KEPT:
            self._people, self._every = self._people[1::2].copy(), 2 * self._every
        populations, people = chains.advance(math.ceil(sweeps / self._every) * self._every, self._every)
        self._populations = np.concatenate([self._populations, populations])
        self._people = np.concatenate([self._people, people])

    def _result(self, judged: PopulationDraws, diagnostics: _Diagnostics) -> PooledFit:
        chains, space, draws = self._chains, self._space, _rows(self._populations)
        summaries = [_summary(space, each) for each in _few_at_a_time(self._people)]
        estimate, low, high, means, roots = map(np.concatenate, zip(*summaries, strict=True))
        evidence = log_evidence(chains.likelihoods, space.centre, draws, means, roots, chains.spare_rng)
        draws = draws[:: 1 + len(draws) // 2000].copy()
        draws[:, len(self._names) :] **= 2  # the chains hold sqrt(tau)
        kept = self._people[:: len(self._people) // PERSON_DRAWS][:PERSON_DRAWS]
        return PooledFit(
            model=self._model,
            names=self._names,
            people=Interval(estimate, low, high),
            people_by_chain=space.values(kept.swapaxes(2, 3)).swapaxes(2, 3).astype(np.float32),
            mean=Interval.of(_rows(judged.mean).T),
            sd=judged.sd.mean(axis=(0, 2)),
            populations=draws,
            population_by_chain=judged,
            evidence=evidence.total,
            evidence_by_person=evidence.by_person,
            sweeps=len(self._populations) + self._dropped,
            space=space,
            sites=chains.sites,
            **diagnostics._asdict(),
        )


def moments(space: Space, mu: Array, tau: Array) -> tuple[Array, Array]:
    """Return the mean and SD of the parameters themselves in such populations, by Gauss-Hermite quadrature."""
    # One node at a time, since all together would overflow the processor's cache
    middle, mean, squares = space.values(mu), np.zeros(np.shape(mu)), np.zeros(np.shape(mu))
    for node, weight in zip(_NODES, _WEIGHTS / _WEIGHTS.sum(), strict=True):
        away = space.values(mu + node * tau) - middle
        mean += weight * away
        squares += weight * away * away
    return middle + mean, np.sqrt(np.maximum(squares - mean**2, 0))


def _few_at_a_time(people: Array) -> list[Array]:
    return [people[:, first : first + AT_ONCE] for first in range(0, people.shape[1], AT_ONCE)]


def _r_hat_by_person(people: Array) -> Array:
    """Return each person's worst R-hat, of the kind that shows a chain in another mode."""
    return np.concatenate([plain_r_hat(each).max(axis=1) for each in _few_at_a_time(people)])


def _rows(draws: Array) -> Array:
    """Rearrange draws of shape (sweeps, quantities, chains) as (sweeps*chains, quantities)."""
    return draws.transpose(0, 2, 1).reshape(-1, draws.shape[1])


def _guide(populations: Array, last: Guide, sizes: Array) -> Guide:
    """Return a guide that is fitted to these draws, given their effective sample `sizes` under the `last` guide.

    A parameter that mixed slowly although it was often moved needs moving all the more.
    """
    draws, sizes = _rows(populations), sizes.reshape(2, -1).min(axis=0)
    spread, needs = np.cov(draws.T), np.sqrt(last.needs * sizes.min() / sizes)
    return Guide.of(draws.mean(axis=0), spread + 0.02 * np.diag(spread.diagonal() + 1e-9), needs + 0.02)


def _summary(space: Space, people: Array) -> tuple[Array, ...]:
    """Return each of these people's estimates, lows and highs; and then the mean and Cholesky factor of their z."""
    z = np.ascontiguousarray(people.transpose(1, 2, 0, 3), float).reshape(*people.shape[1:3], -1)
    means = z.mean(axis=2)
    deviations = z - means[..., np.newaxis]
    spread = deviations @ deviations.mT / (z.shape[2] - 1) + 1e-12 * np.eye(z.shape[1])
    return *Interval.of(space.values(z.mT).mT), means, np.linalg.cholesky(spread)


def _population_of(sites: Sites, mu: Array, tau: Array, centre: Array) -> tuple[Array, Array]:
    """Move mu and tau towards the likeliest population under the sites, by Newton's step and MacKay's respectively."""
    for _ in range(3):
        covariances = np.linalg.inv(sites.curvature + np.diag(tau**-2))
        deviations = np.einsum("pkj,pj->pk", covariances, sites.pull + mu / tau**2) - mu
        information = (np.diag(tau**-2) - covariances / np.outer(tau, tau) ** 2).sum(axis=0)
        slope = deviations.sum(axis=0) / tau**2 + (centre - mu) / MU_SD**2
        mu = mu + np.linalg.solve(information + np.eye(len(mu)) / MU_SD**2, slope).clip(-0.3, 0.3)
        new = np.sqrt(((deviations**2).sum(axis=0) + tau**2) / (tau**2 * (information.diagonal() + TAU_SD**-2)))
        tau = new.clip(0.85 * tau, 1.2 * tau).clip(max=2.5 * TAU_SD)
    return mu, tau


def _scattered(sites: Sites, mu: Array, tau: Array, rng: np.random.Generator) -> Chains:
    """Return chains that start apart, so that their agreement means something."""
    people = len(sites.pull)
    population, z = np.empty((2 * len(mu), LANES)), np.empty((people, len(mu), LANES))
    for lane in range(LANES):
        own_mu, own_tau = rng.normal(mu, 2 * tau / np.sqrt(people)), tau * rng.lognormal(0, 0.4, len(mu))
        means, roots = sites.posteriors(own_mu, own_tau)
        population[:, lane] = np.concatenate([own_mu, np.sqrt(own_tau)])
        z[..., lane] = means + np.einsum("pkj,pj->pk", roots, rng.standard_normal(means.shape))
    return Chains(population, z, np.empty((people, LANES)), np.full(people + 1, 0.5), np.empty((1, LANES)))
