"""Searching a study's schedules, and measuring the gain on participants whom the search never saw."""

from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from predtask.analysis.jobs import run_jobs
from predtask.analysis.verdict import ALLOWANCE
from predtask.design.base import Design, OptimizedSchedule
from predtask.design.layout import lay_out
from predtask.design.optimized import OptimizedSchedules, fingerprint, load_optimized, save_optimized
from predtask.design.orders import Twins
from predtask.design.prediction import random_jitters
from predtask.design.protocol import Protocol, load_protocol
from predtask.errors import Refusal
from predtask.files.tsv import Row
from predtask.models.learners import ADAPTIVE_PH
from predtask.models.simulation import parameter_ranges
from predtask.power.jitters import efficiencies, search_jitters
from predtask.power.orders import search_orders
from predtask.power.recovery import STUDY_SIZE, Population, SimulatedStudy, parameter_recovery
from predtask.power.verdict import drawn_studies, pool_of, share_of_yes
from predtask.register.people import people_so_far
from predtask.register.slots import slot_holders
from predtask.study import Study
from predtask.tasks.prediction import PREDICTION

UNSEEN = 1600
SMALL_STUDY = 15


def free_twins(slots: int, started: Collection[int]) -> list[int]:
    """The odd slots of pairs in which nobody has started. A twin keeps its orders, or the mirroring would be lost."""
    return [odd for odd in range(1, slots + 1, 2) if odd not in started and odd + 1 not in started]


def _with_random_jitters(protocol: Protocol, slot: int, orders: dict[str, tuple[int, ...]]) -> Design:
    design, task = Design(protocol, slot), PREDICTION.name
    jitters = (
        tuple(random_jitters(design, task, run, len(places)))
        for run, places in enumerate(lay_out(design, task), start=1)
    )
    return Design(protocol, slot, OptimizedSchedule(orders=orders, jitters=tuple(jitters)))


def _search_twins(protocol: Protocol, swaps: int, seed: int, odd_slot: int) -> dict[int, OptimizedSchedule]:
    twins, rng = Twins(protocol, PREDICTION.name, odd_slot), np.random.default_rng([seed, odd_slot])
    ranks = search_orders(twins, swaps, rng)
    optimized = {}
    for slot, runs in twins.layouts.items():
        pots = sorted({place.pot for run in runs for place in run})
        orders = {pot: tuple(twins.rewards(slot, pot, ranks[pot])) for pot in pots}
        ordered = _with_random_jitters(protocol, slot, orders)
        optimized[slot] = OptimizedSchedule(orders=orders, jitters=search_jitters(ordered, swaps // 4, rng))
    return optimized


def search(protocol: Protocol, odd_slots: Sequence[int], swaps: int, seed: int) -> dict[int, OptimizedSchedule]:
    found = run_jobs(
        partial(_search_twins, protocol, swaps, seed), odd_slots, "Searching pairs of slots", processes=True
    )
    return {slot: optimized for twins in found for slot, optimized in twins.items()}


def gains(protocol: Protocol, optimized: dict[int, OptimizedSchedule], seed: int) -> list[Row]:
    """Random against searched, with the same simulated people in both. The jitters are compared on the same orders."""
    population = Population(ADAPTIVE_PH, parameter_ranges(ADAPTIVE_PH))

    def measures(for_fits: list[Design], for_images: list[Design]) -> dict[str, float]:
        simulated = SimulatedStudy(PREDICTION, for_fits, seed)
        fits = simulated.fits(population, UNSEEN, [ADAPTIVE_PH], "Trying the schedules")
        pool, rng = pool_of(simulated, population, UNSEEN), np.random.default_rng(seed)
        means, errors = drawn_studies(pool, STUDY_SIZE, rng)
        verdict = {
            f"t of the verdict, with {STUDY_SIZE} people": float(np.mean((means - ALLOWANCE) / errors)),
            f"power of the verdict, with {SMALL_STUDY} people": share_of_yes(pool, SMALL_STUDY, rng),
        }
        recovery = parameter_recovery(fits, [ADAPTIVE_PH]).set_index("parameter")
        rmse = {f"RMSE of {name}": recovery.loc[name, "rmse"] for name in ADAPTIVE_PH.parameters}
        timing = {f"efficiency of {name}": x for name, x in efficiencies(for_images, UNSEEN // 16, seed).items()}
        return verdict | rmse | timing

    searched = [Design(protocol, slot, optimized) for slot, optimized in optimized.items()]
    unsearched = [_with_random_jitters(protocol, slot, optimized.orders) for slot, optimized in optimized.items()]
    before, after = measures([Design(protocol, slot) for slot in optimized], unsearched), measures(searched, searched)
    return [
        {
            "measure": name,
            "random": float(f"{old:.4g}"),
            "searched": float(f"{after[name]:.4g}"),
            "change_percent": round(100 * (after[name] / old - 1), 1),
        }
        for name, old in before.items()
    ]


def optimize_study(study: Study, data: Path, slots: int, swaps: int, seed: int) -> tuple[Path, int, list[Row]]:
    """Gives the file written, how many slots were searched, and the gains."""
    if study.conditions != study.folder / "conditions":
        raise Refusal(
            f"{study.folder.absolute()} has no conditions/ to store schedules in. Make a study with `predtask init`."
        )
    protocol, stored = load_protocol(study.conditions), load_optimized(study.conditions)
    odd_slots = free_twins(slots, slot_holders(people_so_far(data)))
    if not odd_slots:
        raise Refusal(f"Participants have started in every pair of slots up to {slots}. Raise --slots.")
    found = search(protocol, odd_slots, swaps, seed)
    kept = stored.slots if stored.protocol == fingerprint(protocol) else {}
    figures = gains(protocol, found, seed)
    return (
        save_optimized(study.conditions, OptimizedSchedules(protocol=fingerprint(protocol), slots=kept | found)),
        len(found),
        figures,
    )
