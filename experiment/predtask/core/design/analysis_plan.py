"""conditions/analysis.toml as it is written. analysis/preregistered/ gives its names their meaning.

Each journal records it, so reading it needs nothing of the analysis. It is no part of the protocol.
"""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints, field_validator, model_validator

from predtask.core.errors import Refusal
from predtask.core.files.settings import Settings, load
from predtask.core.study import Study

FILE = "conditions/analysis.toml"
PlanRecord = dict[str, Any] | Literal["unreadable"]  # empty where there was no plan

# The limits keep a plan well within a journal's first line.
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Limit = Annotated[int, Field(ge=0, le=1000, strict=True)]


class StatedTest(Settings):
    """One `[[test]]`."""

    measure: Name
    model: Name | None = None
    by: Name | None = None
    hypothesis: Annotated[str, Field(max_length=1000)] = ""

    @model_validator(mode="before")
    @classmethod
    def _holds_no_key_of_the_plan(cls, stated: Any) -> Any:
        if isinstance(stated, dict) and "adjust_for" in stated:
            raise ValueError("`adjust_for` holds for all tests. Move its line above the first [[test]].")
        return stated


class LeaveOut(Settings):
    """The rules for leaving people out. One that isn't stated doesn't apply."""

    chance: bool = False
    most_misses: Annotated[float, Field(ge=0, lt=1)] | None = None
    most_missing_runs: Limit | None = None
    most_failed_checks: Limit | None = None

    @field_validator("most_misses", mode="before")
    @classmethod
    def _is_no_percentage(cls, value: Any) -> Any:
        if isinstance(value, int | float) and 1 < value < 100:
            raise ValueError(f"it is a share of the trials, so write {value / 100:g} for {value:g}%.")
        return value


class StatedPlan(Settings):
    """The whole file."""

    format: Literal[1] = 1
    task: Name | None = None  # by default the main one
    adjust_for: tuple[Name, ...] = ()
    test: tuple[StatedTest, ...] = ()
    leave_out: LeaveOut = LeaveOut()

    @field_validator("adjust_for", "test", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        """Take one alone for a list of one, as in `adjust_for = "age"` or `[test]`."""
        if isinstance(value, list) and len(value) > 50:
            raise ValueError("there are more than 50. Keep those that matter most.")
        return [value] if isinstance(value, str | dict) else value

    @property
    def is_empty(self) -> bool:
        """Whether it plans nothing, as when `init` has just written it."""
        return not (self.adjust_for or self.test or self.leave_out != LeaveOut())


def plan_file(study: Study) -> Path:
    """Return where the study's plan belongs."""
    return study.conditions / Path(FILE).name


def stated_plan(study: Study) -> StatedPlan:
    """Return the study's plan, which is empty if it has none, or refuse a file that is wrong."""
    return load(StatedPlan, path) if (path := plan_file(study)).exists() else StatedPlan()


def plan_record(study: Study) -> PlanRecord:
    """Return what a journal keeps of the plan: its content, without comments or layout. It never fails."""
    try:
        plan = stated_plan(study)
    except (Refusal, OSError):
        return "unreadable"
    return {} if plan.is_empty else plan.model_dump(mode="json", exclude_defaults=True)
