"""The report of a fit: a first screen with the findings, and then the details under the reader's questions."""

from pathlib import Path

from predtask.analysis.fitting import Results
from predtask.analysis.report import (
    claims,
    effects,
    measures,
    methods,
    models,
    naming,
    participants,
    plan,
    pooled,
    sample,
    screening,
)
from predtask.analysis.report.blocks import Block, Highlight, Section
from predtask.analysis.report.chapter import Chapter
from predtask.analysis.report.page import FIRST_SCREEN, lines_of, write_page
from predtask.analysis.report.quality import quality_section
from predtask.analysis.sample import ANALYSED, NO_GROUP, STAGES, Sample
from predtask.analysis.terms import fitted_terms
from predtask.analysis.wording import series
from predtask.core.errors import count
from predtask.core.files.ledger import remember
from predtask.core.files.outputs import report_files
from predtask.core.study import Study

KIND_WORDS = {
    "online": " These were run in browsers.",
    "pilot": " These are runs without a scanner.",
}
UNREAL = ": simulated or rehearsed, not real data"
MOST_LISTED = 6  # groups or sessions


def write_report(results: Results, folder: Path, study: Study, quality: Section | None = None) -> Path:
    """Write report.html with its figures and further tables, and return its path.

    `quality` is the section on the runs, if it was made ahead.
    """
    selection = results.selection
    chapter: Chapter = selection.task.part("report").CHAPTER(results)
    who = _who(results)
    sections = [
        Section("Findings", _findings(results, chapter, FIRST_SCREEN - lines_of([who]))),
        screening.section(results),
        sample.section(results),
        plan.section(results),
        *chapter.opening_sections(),
        effects.section(results),
        models.section(results, chapter.on_best_model()),
        pooled.population(results, chapter.cautions()),
        *chapter.sections(),
        effects.retest(results),
        measures.section(results),
        methods.section(results),
        Section("Notes", [results.summary, *results.notes]),
        participants.section(results),
        quality or quality_section(selection, study),
    ]
    title = f"Results of the {selection.task.name} task" + UNREAL * (selection.kind == "rehearsal")
    page = write_page(folder, title, who, sections)
    remember(folder, {results.screened.selection.records: report_files(folder)})
    return page


def _who(results: Results) -> str:
    """Return the sentences on who was analysed."""
    people = Sample(results)
    words, sessions = count(people.total(ANALYSED), "participant"), people.sessions
    sizes = {group: n for group in people.groups if (n := people.counts[ANALYSED, group])}
    if len(sizes) > MOST_LISTED:
        words += f" in {len(sizes)} groups"
    elif len(sizes) > 1:
        parts = (f"{n} in {'no group' if x == NO_GROUP else claims.group_words(x)}" for x, n in sizes.items())
        words += f" ({series(parts)})"
    if len(sessions) > 1:
        words += f", in {len(sessions)} sessions" if sessions[MOST_LISTED:] else f", in sessions {series(sessions)}"
    words = f"Analysed: {words}, with {sum(len(each['trial']) for each in people.subjects):,} trials."
    if gone := sum(map(people.total, STAGES)):
        words += f" Left out: {gone} more."
    if part := people.sessions_left_out:
        words += f" The plan's rules left out {count(part, 'session')} of those analysed."
    notes = " See also the notes below." if results.notes else ""
    return words + KIND_WORDS.get(results.selection.kind, "") + notes


def _findings(results: Results, chapter: Chapter, room: int) -> list[Block]:
    """Return the first screen. The exploratory comparisons get the lines that the rest leave."""
    best = naming.findings(results.hierarchy, fitted_terms(results))
    planned, own, best_model = claims.planned(results), chapter.findings(), list(map(chapter.qualified, best))
    checks = [*plan.summary(results), *screening.summary(results)]
    others = [*own, *claims.exploratory(results, room - lines_of([*planned, *own, *best_model, *checks])), *best_model]
    if results.plan:
        others = [x._replace(tag=x.tag or claims.EXPLORATORY) if isinstance(x, Highlight) else x for x in others]
    in_order = sorted([*planned, *others], key=lambda x: not (isinstance(x, Highlight) and x.tag == claims.PLANNED))
    return [*in_order, *checks]
