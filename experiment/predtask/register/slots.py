"""Who has which counterbalancing slot."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable

from predtask.design.base import MAX_SLOT
from predtask.errors import Refusal
from predtask.register.person import Person


def slot_in(label: str) -> int | None:
    """The number that ends an ID."""
    digits = re.search(r"[0-9]+$", label)
    return int(digits[0]) if digits and 0 < int(digits[0]) <= MAX_SLOT else None


def slot_holders(people: Iterable[Person]) -> dict[int, list[str]]:
    """Rehearsals take none, and an exclusion or a withdrawal frees one."""
    holders = defaultdict(list)
    for person in people:
        if not (person.rehearsal or person.withdrawn or person.exclusion) and (slot := person.slot) is not None:
            holders[slot].append(person.id)
    return dict(holders)


def next_free_slot(holders: dict[int, list[str]]) -> int:
    return next(slot for slot in itertools.count(1) if slot not in holders)


def check_slot_is_free(slot: int, others: Iterable[Person]) -> None:
    holders = slot_holders(others)
    if taken_by := holders.get(slot):
        raise Refusal(
            f"Slot {slot} belongs to participant {taken_by[0]}. Use the next free one with "
            f"`--slot {next_free_slot(holders)}`, or add --share-slot if you mean it."
        )


def check_slot_can_change(person: Person, slot: int) -> None:
    """Training and practice use no pot of the scanner runs, so they fix nothing."""
    founding = person.founding_journal()
    if founding and founding.task.scanned and founding.design.slot != slot:
        raise Refusal(
            f"Participant {person.id}'s {founding.id.title} fixed their slot at {founding.design.slot}. Leave out "
            "--slot."
        )
