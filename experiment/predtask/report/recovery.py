"""The report of `recover`."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from predtask.analysis.fitting import parameter_column
from predtask.errors import say
from predtask.power.effects import PlannedEffect
from predtask.power.recovery import (
    STUDY_SIZE,
    Population,
    SimulatedStudy,
    confusion,
    named_by_evidence,
    parameter_recovery,
    pooled_recovery,
)
from predtask.power.verdict import verdict_power
from predtask.report import plots
from predtask.report.charts import COLORS
from predtask.report.page import Block, Section, Table, number, write_page

RECOVERABLE = 0.7


def write_recovery(
    simulated_study: SimulatedStudy,
    chosen: Mapping[str, Population],
    for_power: Mapping[str, Population],
    people: int,
    pool: int,
    folder: Path,
    planned: PlannedEffect | None = None,
) -> Path:
    """`for_power` has a population for each column of power.tsv."""
    kinds, size = list(chosen.values()), min(people, STUDY_SIZE)
    models = [population.model for population in kinds]
    fits = pd.concat([simulated_study.fits(each, people, models, f"Simulating {each.model.name}") for each in kinds])
    pooled = pooled_recovery(simulated_study, kinds, people, fits)
    power = _power(verdict_power(simulated_study, for_power, pool), for_power["power"], pool) if for_power else []
    naming: list[Block] = []
    if len(chosen) > 1:
        caption = (
            f"What the report names in one simulated study of {size} of each kind. `lead` is the true model's log "
            "evidence less its nearest rival's; it needs 1.1 to be named."
        )
        naming = [Table("named", named_by_evidence(simulated_study, kinds, size, fits), caption), *_confusion(fits)]
    sources = pd.DataFrame(
        [{"model": name, "drawn_from": population.describe()} for name, population in chosen.items()]
    )
    sections = [
        Section("People needed", _needed(planned, pool, simulated_study.seed) if planned else []),
        Section("Power", power),
        Section("Parameter recovery", _parameters(chosen, fits, pooled)),
        Section("Model recovery", naming),
        Section(
            "What was simulated",
            [Table("populations", sources, "Ranges are uniform."), Table("simulated_fits", fits, shown=False)],
        ),
    ]
    subtitle = (
        f"{people} simulated participants of each model, on {len(simulated_study.designs)} of this study's schedules."
    )
    return write_page(folder, f"The {simulated_study.task.name} task: what its design can recover", subtitle, sections)


def _needed(planned: PlannedEffect, pool: int, seed: int) -> list[Block]:
    table = planned.needed(pool, seed)
    sentences = [
        f"`{row.parameter}` by {row.column} ({row.contrast}) needs "
        + (f"about {row.participants:.0f} participants in all." if row.participants > 0 else "over 5,000 participants.")
        for row in table.itertuples()
    ] or ["The effect doesn't show clearly even among the simulated pool of people, so it needs more than that."]
    for sentence in sentences:
        say(sentence)
    caption = (
        f"For `{planned.model.name}` learners, at 80% power (and last at 90%) after the correction for the number of "
        "tests. `fewest` and `most` allow for the simulation's own luck."
    )
    return [*sentences, Table("needed", table, caption)]


def _parameters(chosen: Mapping[str, Population], fits: pd.DataFrame, pooled: pd.DataFrame) -> list[Block]:
    table = parameter_recovery(fits, [population.model for population in chosen.values()])
    table = table.merge(pooled, how="outer").set_index(["model", "parameter"])
    order = [(model, name) for model, each in chosen.items() for name in {**each.model.free, **each.ranges}]
    table = table.loc[[key for key in order if key in table.index]].reset_index()
    weak = [
        f"`{row.parameter}` of `{row.model}`"
        for row in table.itertuples()
        if np.fmax(row.r, row.pooled_r) < RECOVERABLE
    ]
    blocks: list[Block] = [f"Poorly recovered (r below {RECOVERABLE}): {', '.join(weak) or 'none'}."]
    caption = (
        "True against fitted values: first from each person's own fit, as in the pictures, then from the hierarchical "
        "fit, with the share of its 95% intervals that cover the truth. A parameter that was held constant has no r."
    )
    blocks.append(Table("recovery", table, caption))
    for model, rows in table.dropna(subset="r").groupby("model", sort=False):
        own = fits[(fits["true_model"] == model) & (fits["model"] == model)]
        with plots.figure(blocks, f"recovery_{model}", f"`{model}`.", len(rows), (2.1, 2.1)) as panels:
            for axes, row in zip(panels, rows.itertuples(), strict=True):
                plots.scatter(
                    axes, own[f"true_{row.parameter}"].to_numpy(), own[parameter_column(row.parameter)].to_numpy()
                )
                plots.diagonal(axes)
                axes.set(title=f"{row.parameter}, r = {row.r:.2f}", xlabel="true", ylabel="fitted")
    return blocks


def _confusion(fits: pd.DataFrame) -> list[Block]:
    blocks: list[Block] = []
    table = confusion(fits)
    names = list(table.columns[2:])
    with plots.figure(
        blocks, "confusion", "The share of simulated people whose own fit each model wins.", 2, (5.2, 4)
    ) as panels:
        for axes, (criterion, rows) in zip(panels, table.groupby("criterion"), strict=True):
            shares = rows[names].to_numpy()
            axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
            for (row, column), share in np.ndenumerate(shares):
                axes.text(
                    column + 0.5,
                    row + 0.5,
                    f"{share:.2f}",
                    ha="center",
                    va="center",
                    color="w" if share > 0.55 else "k",
                )
            axes.set_xticks(np.arange(len(names)) + 0.5, names, rotation=30, ha="right")
            axes.set_yticks(np.arange(len(names)) + 0.5, names)
            axes.set(title=f"By {criterion.upper()}", xlabel="best fit", ylabel="true model", ylim=(len(names), 0))
    return [*blocks, Table("confusion", table, shown=False)]


def _power(table: pd.DataFrame, expected: Population, pool: int) -> list[Block]:
    enough = table.loc[table["power"] >= 0.8, "participants"]
    blocks: list[Block] = [
        f"The verdict on scaling reaches 80% power with {number(enough.iloc[0])} participants."
        if len(enough)
        else f"The verdict on scaling doesn't reach 80% power with {table['participants'].max()} participants."
    ]
    with plots.figure(blocks, "power", "How often the verdict says yes.", 1, (6, 3)) as (axes,):
        for name, color in zip(table.columns[1:], COLORS, strict=False):
            axes.plot(table["participants"], table[name], "o-", color=color, markersize=3, label=name.replace("_", " "))
        axes.set(xlabel="participants", ylabel="share of studies", ylim=(0, 1.02))
        axes.legend(frameon=False, loc="center right")
    caption = (
        f"Power is for `{expected.model.name}` learners ({expected.describe()}). False positives come from Pearce-Hall "
        "learners who don't scale (plain, with twice the `C`, and updating from their own answer), and from those who "
        f"keep a running mean. Studies are drawn from one pool of {pool} people of each kind, "
        f"so a column's rates "
        "share that pool's luck, the more so the larger the study."
    )
    return [*blocks, Table("power", table, caption)]
