"""The bonuses that online participants are owed, as the lines that a recruiter's form takes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from predtask.journal.disk import write_over
from predtask.register.people import people_so_far
from predtask.register.person import Person
from predtask.register.progress import Progress


class Bonus(NamedTuple):
    recruiters_id: str
    amount: str
    participant: str
    session: str | None
    group: str | None


def bonuses_owed(person: Person) -> Iterator[Bonus]:
    """Whoever is excluded has earned theirs all the same."""
    for each in person.by_session():
        progress = Progress(person, each.session)
        for draw in progress.payments_shown()[-1:]:
            if person.recruiters_id and Decimal(draw.total) and not progress.paid:
                yield Bonus(person.recruiters_id, draw.total, person.id, each.session, person.group)


def owed_in(data: Path) -> list[Bonus]:
    return [bonus for person in people_so_far(data, only_strict_for="") for bonus in bonuses_owed(person)]


def as_list(bonuses: Iterable[Bonus]) -> str:
    return "".join(sorted(f"{bonus.recruiters_id},{bonus.amount}\n" for bonus in bonuses))


def write_bonus_lists(data: Path, bonuses: Iterable[Bonus]) -> None:
    """One for each session, since each is a study of its own to the recruiter."""
    lists = defaultdict(list)
    for bonus in bonuses:
        lists[data / (f"bonuses_ses-{bonus.session}.txt" if bonus.session else "bonuses.txt")].append(bonus)
    for path in {*lists, *_lists_in(data)}:
        content = as_list(lists[path]).encode()
        if not path.exists() or path.read_bytes() != content:
            write_over(path, content)


def update_bonus_lists(data: Path) -> None:
    """After a payment or a withdrawal."""
    if _lists_in(data):
        write_bonus_lists(data, owed_in(data))


def _lists_in(data: Path) -> list[Path]:
    return [path for path in data.glob("bonuses*.txt") if re.fullmatch(r"bonuses(_ses-[A-Za-z0-9]+)?", path.stem)]
