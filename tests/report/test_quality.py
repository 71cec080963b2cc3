"""The report's section on how each run went."""

from pathlib import Path

import pandas as pd

from helpers import predtask
from predtask.analysis.report.blocks import Table
from predtask.analysis.report.quality import quality_section
from predtask.analysis.trials.selection import select
from predtask.core.registry import MAIN
from predtask.core.study import Study
from predtask.records.scan import quality


def test_only_what_needs_a_look_is_shown_and_the_highest_vif_is_named(monkeypatch):
    def flags(part):
        is_bad = (part.id.participant, part.id.run) == ("02", 3)
        return [quality.QualityFlag("odd", "It was odd.", serious=is_bad)]

    predtask("simulate", "--participants", 2, "--out", "data")
    monkeypatch.setattr(quality, "quality_flags", flags)
    section = quality_section(select([Path("data")], MAIN, Study(Path())), Study(Path()))
    tables = {each.name: each for each in section.blocks if isinstance(each, Table)}
    assert [each.frame.to_numpy().tolist() for each in tables.values() if each.shown] == [[["02", "3", "It was odd."]]]
    assert len(tables["quality"].frame) == 6 and [card.flags for card in section.cards] == [[], ["run 3: odd"]]
    worst: pd.Series = tables["vif"].frame.sort_values("vif").iloc[-1]
    named = f"{worst['vif']:.1f}, for `{worst['regressor']}` in participant {worst['participant']}'s run {worst['run']}"
    assert any(named in each for each in section.blocks if isinstance(each, str))
