"""The searched schedules that `optimize` stores in a study. They are checked against every rule before each use."""

import hashlib
from pathlib import Path
from typing import Literal

from pydantic_core import from_json

from predtask.design.orders import Twins
from predtask.design.plan import Plan, Tuning
from predtask.design.prediction import jitter_limits
from predtask.design.protocol import Protocol
from predtask.errors import Refusal
from predtask.files.settings import Settings, validate
from predtask.files.text import MB, read_text

FILE = "schedules.json"
LIMIT = 16 * MB
REMEDY = "Run `predtask optimize` again, or delete the file to use random schedules."


def fingerprint(protocol: Protocol) -> str:
    """Of all that a prediction schedule depends on."""
    keys = {"seed", "scale", "scanner", "trial", "order", "prediction", "pots", "pairs"}
    return hashlib.sha256(protocol.model_dump_json(include=keys).encode()).hexdigest()[:16]


class Tunings(Settings):
    format: Literal[1] = 1
    protocol: str = ""
    slots: dict[int, Tuning] = {}  # noqa: RUF012

    def plan(self, protocol: Protocol, slot: int) -> Plan:
        plan = Plan(protocol, slot, self.slots.get(slot))
        if plan.tuning and self.protocol != fingerprint(protocol):
            raise Refusal(f"conditions/{FILE} was made for another protocol than the present one. {REMEDY}")
        if plan.tuning and not _is_legal(plan, plan.tuning):
            raise Refusal(f"conditions/{FILE}: the schedule of slot {slot} breaks the protocol's rules. {REMEDY}")
        return plan


def _is_legal(plan: Plan, tuning: Tuning) -> bool:
    twins = Twins.of(plan, "prediction")
    layout = twins.layouts[plan.slot]
    orders = {pot: list(rewards) for pot, rewards in tuning.orders.items()}
    pots = {place.pot: list(plan.protocol.pots[place.pot].rewards) for run in layout for place in run}
    if {pot: sorted(rewards) for pot, rewards in orders.items()} != pots or len(tuning.jitters) != len(layout):
        return False
    for run, jitters in zip(layout, tuning.jitters, strict=True):
        spans, budget = jitter_limits(plan.protocol, "prediction", len(run))
        if len(jitters) != len(spans) or sum(jitters) > budget:
            return False
        if not all(low <= jitter <= high for jitter, (low, high) in zip(jitters, spans, strict=True)):
            return False
    return not any(twins.broken_in(plan.slot, orders, pot) for pot in orders)


def load_tunings(conditions: Path) -> Tunings:
    path = conditions / FILE
    if not path.exists():
        return Tunings()
    try:
        return validate(Tunings, from_json(read_text(path, LIMIT)), str(path))
    except ValueError as error:
        raise Refusal(f"{path} is damaged ({error}). {REMEDY}") from None


def save_tunings(conditions: Path, tunings: Tunings) -> Path:
    path = conditions / FILE
    draft = path.with_suffix(".new")  # so that a crash can't leave half a file
    draft.write_text(tunings.model_dump_json(), encoding="utf-8")
    return draft.replace(path)
