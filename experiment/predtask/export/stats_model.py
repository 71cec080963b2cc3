"""The BIDS Stats Model of a dataset's events.

Its transformations can't divide, and they fail on a level that a run lacks. So each regressor is a column of the events
that have it, and the model picks up whichever columns a run has with a wildcard.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from predtask.errors import Refusal, warn
from predtask.export.acquisitions import Acquisition
from predtask.export.bids_files import AddedColumn, event_tables
from predtask.export.dataset import entities
from predtask.export.design_files import DEFAULT_DESIGNS, chosen_designs, find_design
from predtask.export.designs import GlmDesign, all_contrasts, design_events, protocol_sds, regressors
from predtask.export.events import volumes_seen
from predtask.export.glm import HIGH_PASS
from predtask.export.glossary import regressor_column
from predtask.export.output import Output, as_json
from predtask.study import Study

# The validator knows no models/ at the top of a dataset, and .bidsignore is the lab's own file.
FOLDER = Path("code/models")
PYBIDS_NOTE = "In pybids, load the collections with sampling_rate = 1/TR, or its regressors drift by up to a TR."


def add_stats_models(output: Output, study: Study, designs: Sequence[str], acquisitions: Sequence[Acquisition]) -> None:
    """`designs` are the names given with --design. The events that `output` holds are replaced by wider ones."""
    for task, grouped in groupby(acquisitions, key=lambda each: each.journal.task.name):
        own, chosen = list(grouped), _designs(output.folder, study, task, designs)
        for each in own:
            columns = [column for design in chosen for column in _columns(design, each)]
            output.add(event_tables(each.journal, each.stem, each.clock, each.group, columns), "func", [each.journal])
        if chosen and (alike := [each for each in own if not each.run.isdigit()]):
            warn(
                f"{alike[0].stem.name} shares its run number with another image. pybids may take the two for one "
                "run, so number the runs through before you use the Stats Model."
            )
        for design in chosen:
            output.add({FOLDER / f"model-{task}-{design.name}_smdl.json": as_json(_model(design, own))}, "dataset")


def _designs(dataset: Path, study: Study, task: str, names: Sequence[str]) -> list[GlmDesign]:
    """Those asked for, and those whose models the dataset has already, which would break without their columns."""
    asked = chosen_designs(study, task, names)
    for design in asked:
        if design.fitted and "all" not in names:
            raise Refusal(
                f"The design `{design.name}` needs a fitted model, whose estimates don't belong among raw events. "
                "Export it with --format nilearn, fsl, spm or afni."
            )
    files = (dataset / FOLDER).glob(f"model-{task}-*_smdl.json") if task in DEFAULT_DESIGNS else ()
    earlier = (path.name.removeprefix(f"model-{task}-").removesuffix("_smdl.json") for path in files)
    found = [*asked, *filter(None, (find_design(study, task, name) for name in earlier))]
    return [design for _, design in sorted({each.name: each for each in found}.items()) if not design.fitted]


def _prefix(design: GlmDesign) -> str:
    """No design's name has an underscore, and no regressor's has two in a row, so columns can't be confused."""
    return design.name.replace("-", "_") + "__"


def _columns(design: GlmDesign, acquisition: Acquisition) -> Iterator[AddedColumn]:
    journal, clock = acquisition.journal, acquisition.clock
    events = design_events(journal, clock)
    for each in regressors(design, events, clock.tr, volumes_seen(journal, clock)):
        heights = np.zeros(len(events))  # not n/a, which a convolution would spread over the run
        heights[each.events] = each.weights.round(6)
        meaning = regressor_column(design.name, each.name, each.modulates)
        yield AddedColumn(_prefix(design) + each.name, meaning, heights.tolist())


def _model(design: GlmDesign, acquisitions: Sequence[Acquisition]) -> dict[str, Any]:
    """It names no participant or run, so that it stays true as the study grows."""
    contrasts = all_contrasts(design, protocol_sds(acquisitions[0].journal.setup.protocol))
    tested = sorted({name for weights in contrasts.values() for name in weights})
    present = {key for each in acquisitions for key in entities(each.stem.name)}
    session, prefix = ["session"] if "ses" in present else [], _prefix(design)
    run = {
        "Level": "Run",
        "Name": "run",
        "GroupBy": ["run", *(["acquisition"] if "acq" in present else []), *session, "subject"],
        "Transformations": {
            "Transformer": "pybids-transforms-v1",
            "Instructions": [{"Name": "Convolve", "Input": [f"{prefix}*"], "Model": "spm"}],
        },
        "Model": {"Type": "glm", "X": [f"{prefix}*", 1], "Options": {"HighPassFilterCutoffHz": HIGH_PASS}},
        "Contrasts": [_contrast(name, {prefix + name: 1}) for name in tested],
    }
    # No run has every SD, so the contrasts are taken where the runs meet.
    person = {
        "Level": "Session" if session else "Subject",
        "Name": "participant",
        "GroupBy": [*session, "subject"],
        "Model": {"Type": "meta", "X": tested},
        "Contrasts": [_contrast(name, weights) for name, weights in contrasts.items()],
    }
    group = {
        "Level": "Dataset",
        "Name": "group",
        "GroupBy": ["contrast", *session],
        "Model": {"Type": "glm", "X": [1]},
        "DummyContrasts": {"Test": "t"},
    }
    return {
        "Name": f"{design.task.name}-{design.name}",
        "BIDSModelVersion": "1.0.0",
        "Description": f"{design.description}. {PYBIDS_NOTE}",
        "Input": {"task": [design.task.name]},
        "Nodes": [run, person, group],
    }


def _contrast(name: str, weights: dict[str, float]) -> dict[str, Any]:
    return {"Name": name, "ConditionList": list(weights), "Weights": list(weights.values()), "Test": "t"}
