"""The report's section on how each run went."""

import io
import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from predtask.analysis.glm import matrices as glm
from predtask.analysis.glm.design_files import DEFAULT_DESIGNS, find_design
from predtask.analysis.glm.designs import GlmDesign, design_events, regressors
from predtask.analysis.glm.events import Clock, protocol_tr, volumes_seen
from predtask.analysis.report.blocks import Block, Card, Column, Figure, Section, Table
from predtask.analysis.report.figures import COLORS, Axis, Chart, Dots, Picture, draw
from predtask.analysis.report.page import data_url, file_label
from predtask.analysis.statistics import Array
from predtask.analysis.trials.selection import Selection
from predtask.core.errors import Refusal, count, warn
from predtask.core.files.tsv import Row
from predtask.core.study import Study
from predtask.records.journal.reading import Journal
from predtask.records.register.person import Person
from predtask.records.register.status import comprehension_flags, review_flags
from predtask.records.scan import quality
from predtask.records.scan.account import scan_of

MOST_SHOWN = 40  # rows of the table of what needs a look
HEIGHT = 60  # of a chart, in points


def quality_section(selection: Selection, study: Study) -> Section:
    """Return the section, with the default GLM design as the study has it.

    A fault in the design's file leaves out only the design's figures, since the fits don't depend on it.
    """
    task = selection.task.name
    if not selection.cohort or task not in DEFAULT_DESIGNS:
        return _section(selection, None)
    try:
        return _section(selection, find_design(study, task, DEFAULT_DESIGNS[task]))
    except Refusal as fault:
        note = f"The report has no design matrices and no variance inflation. {fault}"
        section = _section(selection, None)
        warn(note)
        return Section(section.title, [note, *section.blocks], section.cards)


class _Part(NamedTuple):
    """What the section says of one recorded part of a run."""

    row: Row  # of quality.tsv
    inflation: list[Row]  # of vif.tsv
    figure: Figure
    title: str
    faults: list[quality.QualityFlag]  # those that need a look


def _section(selection: Selection, design: GlmDesign | None) -> Section:
    cards, every, troubles = [], list[_Part](), list[tuple[str, str, str]]()
    people = selection.cohort.runs(selection.task.name) if selection.cohort else ()
    for place, (person, runs) in enumerate(people, start=1):
        parts = [_part(part, person, place, design) for run in runs for part in run.parts]
        of_visit = [*review_flags(person), *_comprehension(person)]
        flags = [f"run {part.title}: {fault.flag}" for part in parts for fault in part.faults] + of_visit
        cards.append(Card(person.id, count(len(parts), "recorded part"), flags, [part.figure for part in parts]))
        troubles += [(person.id, x.title, " ".join(fault.text for fault in x.faults)) for x in parts if x.faults]
        troubles += [(person.id, "all", "; ".join(of_visit))] if of_visit else []
        every += parts
    if not cards:
        return Section("Quality", [])
    return Section("Quality", [*_troubles(troubles, len(cards)), *_files(every, design)], cards)


def _comprehension(person: Person) -> list[str]:
    sessions: list[str | None] = [*person.sessions] or [None]
    return [flag for session in sessions for flag in comprehension_flags(person, session)] if person.is_online else []


def _troubles(rows: list[tuple[str, str, str]], people: int) -> list[Block]:
    """Return what needs a look, from a row for each participant and run that does."""
    if not rows:
        return ["No run needs a look: none had a serious fault in its scan, its timing, its answers or its recording."]
    table = pd.DataFrame(rows, columns=["participant", "run", "fault"])
    caption = (
        f"The recordings that need a look, from {table['participant'].nunique()} of {count(people, 'participant')}."
    )
    if len(rows) > MOST_SHOWN:
        caption += f" These are the first {MOST_SHOWN} of {len(rows):,}, and the participants below show them all."
    headings = {"participant": "Participant", "run": "Run", "fault": "What went wrong"}
    return [Table(None, table.head(MOST_SHOWN), caption, headings=headings)]


def _files(parts: list[_Part], design: GlmDesign | None) -> list[Block]:
    """Return the tables that are only saved, and what a reader should know of them."""
    table = pd.DataFrame([part.row for part in parts]).dropna(axis=1, how="all")
    inflation = pd.DataFrame([row for part in parts for row in part.inflation])
    text = "Every run's misses, dropped frames, onset errors and scanner pulses are in quality.tsv, with times in ms."
    if design and not inflation.empty:
        worst = inflation.iloc[int(inflation["vif"].argmax())]
        run = f"run {worst['run']}" + (f" of session {worst['session']}" if pd.notna(worst.get("session")) else "")
        text += (
            " vif.tsv has the variance inflation factor (VIF) of each regressor in the study's design "
            f"`{design.name}`, after a high-pass filter of 1/180 Hz. A VIF of 1 means that the other regressors "
            f"explain none of it. The highest is {worst['vif']:.1f}, for `{worst['regressor']}` in participant "
            f"{worst['participant']}'s {run}."
        )
        text += " Regressors that need a fitted model are left out." if design.fitted else ""
    return [text, Table("quality", table, shown=False), Table("vif", inflation, shown=False)]


def _part(part: Journal, person: Person, place: int, design: GlmDesign | None) -> _Part:
    run, number, session = part.id.run, part.id.part, part.id.session
    name = {"participant": person.id, "run": run, "part": number}
    labels = {key: label for key, label in (("session", session), ("group", person.group)) if label}
    title = f"{run}" + (f", part {number}" if number > 1 else "") + (f" of session {session}" if session else "")
    file = f"quality_{file_label(place, person.id)}_run-{run}_part-{number}" + (f"_ses-{session}" if session else "")
    flags, (charts, figures) = quality.quality_flags(part), _timing(part)
    factors, pictures = _design(design, part) if design and scan_of(part).exists else ({}, [])
    counts = f"{count(figures['trials'], 'trial')}, {figures['misses']} missed."
    dots = "A dot is a screen or a volume." if len(charts) > 1 else "A dot is a screen."
    caption = " ".join([f"Run {title}: {counts}", *(flag.text for flag in flags), dots])
    caption += (
        " The design matrix has a row for each regressor, named with its VIF; darker means a larger value."
        if pictures
        else ""
    )
    return _Part(
        name | figures | {"largest_vif": max(factors.values(), default=math.nan)} | labels,
        [name | {"regressor": regressor, "vif": factor} | labels for regressor, factor in factors.items()],
        draw(file, caption, charts + pictures, height=HEIGHT, wide=True, lettered=False),
        title,
        [flag for flag in flags if flag.serious],
    )


def _deviations(counted: str, title: str, values: Array, least: float, color: str) -> Chart:
    """Return a chart of values around 0, whose axis reaches at `least` so far each way."""
    reach = math.ceil(max(least, np.nanmax(np.abs(values), initial=0)))
    dots = Dots(Column("", "", np.arange(len(values)) + 2), Column("", "", values), color=color, size=1.5)
    return Chart(Axis(counted, limits=(1, len(values) + 1), whole=True), Axis(title, limits=(-reach, reach)), [dots])


def _timing(part: Journal) -> tuple[list[Chart], Row]:
    """Return the charts and the figures of a part's screen onsets and scanner pulses, in ms."""
    errors, scan = np.array(quality.onset_errors(part)) * 1000, scan_of(part)
    figures: Row = {"trials": len(part.trials), "misses": quality.misses(part)}
    figures["dropped_frames"] = quality.dropped_frames(part)
    charts = [_deviations("Screen", "Onset error (ms)", errors, 17, COLORS[0])]
    if len(errors):
        sizes = np.sort(np.abs(errors))
        figures["onset_error_p99"] = np.interp(0.99 * (len(sizes) - 1), np.arange(len(sizes)), sizes)
        figures["onset_error_max"] = sizes[-1]
    if scan.exists:
        times = np.array([pulse.time for pulse in scan.pulses if pulse.volume], dtype=float)
        intervals = np.diff(times) * 1000
        known = intervals[~np.isnan(intervals)]
        figures |= {status + "_pulses": len(scan.with_status(status)) for status in ("ok", "missing", "extra")}
        if len(known):
            figures |= {"interval_mean": known.mean(), "interval_sd": known.std()}
            off = intervals - part.setup.tr * 1000
            charts.append(_deviations("Volume", "Pulse interval less the TR (ms)", off, 2, COLORS[2]))
    return charts, figures


def _design(design: GlmDesign, part: Journal) -> tuple[dict[str, float], list[Chart]]:
    """Return the design's variance inflation, and its matrix with a row for each regressor."""
    tr = protocol_tr(part)
    clock = Clock(tr, stretch=part.setup.speed)
    shown, volumes = design_events(part, clock), volumes_seen(part, clock)
    found = regressors(design, shown, tr, volumes)
    if not found:
        return {}, []
    matrix = glm.design_matrix(found, shown, tr, volumes)
    factors = dict(zip((each.name for each in found), glm.variance_inflation(matrix, tr).tolist(), strict=True))
    shades = (matrix - matrix.min(axis=0)) / np.ptp(matrix, axis=0)
    png = io.BytesIO()
    Image.fromarray((255 - 17 * np.round(15 * shades.T)).astype(np.uint8)).save(png, "png")
    rows = Axis(levels={name: f"{name} {factor:.1f}" for name, factor in factors.items()})
    picture = Picture(data_url(png.getvalue(), "png"), 0.5, volumes + 0.5)
    return factors, [Chart(Axis("Volume", limits=(1, volumes), whole=True), rows, [picture])]
