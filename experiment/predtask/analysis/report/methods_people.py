"""The sentences of Methods on who took part, and on how they were scanned."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from predtask.analysis.fitting import Results
from predtask.analysis.sample import ALL, ANALYSED, NO_GROUP, STAGES, Sample
from predtask.analysis.terms import capital
from predtask.analysis.trials.selection import Selection
from predtask.analysis.wording import series, span
from predtask.core.errors import count
from predtask.records.register.person import DETAILS

KINDS = {
    "online": "They took part online, in a web browser.",
    "pilot": "They did the task without a scanner.",
    "rehearsal": "These were rehearsals or simulations, not real sessions.",
}


def participants(results: Results) -> Iterator[str]:
    """Yield the sentences on who was left out, and on who was analysed."""
    sample, selection = Sample(results), results.selection
    people = count(sample.total(ANALYSED), "participant")
    if left_out := {stage: sample.total(stage) for stage in STAGES if sample.total(stage)}:
        came = sample.total(ANALYSED) + sum(left_out.values())
        reasons = series(f"{number} who {STAGES[stage]}" for stage, number in left_out.items())
        yield f"Of the {came} people {'who took part' if selection.cohort else 'in the data'}, we left out {reasons}."
        people = f"the remaining {people}"
    lengths = [len(each["trial"]) for each in sample.subjects]
    each = " in each session" if sample.sessions[1:] else " each" * (len(lengths) > 1)
    yield f"We analysed {people}{_groups(sample)}, with {span(lengths)} trials{each}."
    if selection.kind in KINDS:
        yield KINDS[selection.kind]
    yield from _details(sample)
    if sample.sessions[1:]:
        yield _sessions(sample)
    elif any(len(set(each.columns.get("session", ()))) > 1 for each in sample.subjects):
        yield "A participant's sessions were fitted together."
    if dropped := sample.sessions_left_out:
        yield f"By the rules of the analysis plan, we left out {count(dropped, 'session')} of those participants."
    if runs := sample.excluded_runs:
        yield f"We also excluded {count(sum(runs), 'run')}, from {count(len(runs), 'participant')}."
    if runs or "excluded" in left_out:
        yield "[Give the reasons for the exclusions, which a report never holds.]"


def _groups(sample: Sample) -> str:
    sizes = [
        f"{size} of no known group" if group == NO_GROUP else f"{size} in the group {group}"
        for group in sample.groups
        if group != ALL and (size := sample.counts[ANALYSED, group])
    ]
    return f" ({series(sizes)})" if sizes else ""


def _details(sample: Sample) -> Iterator[str]:
    for trait in (each for each in sample.traits() if each.name in DETAILS and each.session is None):
        values, lacking = list(trait.values.values()), len(sample.group_of) - len(trait.values)
        unknown = f"; it was unknown for {lacking}" if lacking else ""
        if trait.levels:
            sizes = Counter(values)
            stated = series(f"{level} for {sizes[level]}" for level in trait.levels if sizes[level])
            yield f"{capital(trait.name)} was recorded as {stated}{unknown}."
        elif len(numbers := np.array(values, dtype=float)) > 1:
            spread = f"SD {numbers.std(ddof=1):.1f}, range {span(numbers)}"
            yield f"Their mean {trait.name} was {numbers.mean():.1f} ({spread}){unknown}."


def _sessions(sample: Sample) -> str:
    sizes, people = Counter(each.labels.get("session") for each in sample.subjects), len(sample.group_of)
    if all(sizes[session] == people for session in sample.sessions):
        return f"Everyone had {len(sample.sessions)} sessions ({series(sample.sessions)}), which were fitted apart."
    stated = series(
        f"{sizes[session]} of them in the session {session}" for session in sample.sessions if sizes[session]
    )
    return f"There were data from {stated}; sessions were fitted apart."


def scanning(selection: Selection) -> Iterator[str]:
    """Yield the sentences on what the journals know of the scans. Tables know nothing, and online there are none."""
    if not (scans := selection.scans) or selection.kind not in ("scanned", "rehearsal"):
        return
    each = f"a repetition time (TR) of {span(x.tr for x in scans)} s, with {span(x.volumes for x in scans)} volumes"
    each += f" ({span(round(x.tr * x.volumes, 1) for x in scans)} s) in each run"
    if selection.kind == "rehearsal":
        yield f"The runs were timed for functional MRI at {each}."
        return
    yield f"Participants did the task during functional MRI at {each}."
    discarded = [x.discarded for x in scans]
    after = f", which followed {span(discarded)} that were discarded" if any(discarded) else ""
    yield f"Each run began at the scanner's trigger for the first stored volume{after}."
    yield (
        "[Add what the task's records can't know: the scanner, field strength, coil, sequence, echo time, flip angle, "
        "slices and voxel size, and the preprocessing.]"
    )
