"""Telling a log's trials from its other rows: instructions, fixations, feedback and practice.

A row with neither an answer nor a reward is either another screen or a missed trial. It is skipped only on evidence.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from predtask.errors import Refusal, count, listed, suggest, typed
from predtask.files.sheets import MISSING, NUMBER, Sheet, column_key, unwrapped
from predtask.trials.rows import Reading

SCREEN = re.compile(
    r"(screen|event|phase|stage|routine|task|procedure|running|sender|display|type|trial[_.]?(type|part|tag|name|kind)|"
    r"test[_.]?part)([_.]?(name|type|id)|\[\w+\])?"
)
LOOP_COUNTER = re.compile(r".+\.this(n|trialn|repn)")  # PsychoPy Builder's
MISS = re.compile(
    r"miss|time[ _-]?(d[ _-]?)?out|slow|(?<![a-z])late|no[ _-]?(resp|answer|choice)|omi(t|ssion)|invalid|abort",
    re.IGNORECASE,
)
PRACTICE = re.compile(r"(.*[ _.-])?(is)?(prac|warm[ _-]?up)", re.IGNORECASE)
MOST_SCREENS = 20
SUSPICIOUS_SHARE = 0.4  # of rows that are empty; a screen before each trial gives 0.5


def is_yes(cell: str) -> bool:
    return cell.lower() in ("1", "1.0", "1,0", "true", "yes")


class Screens:
    """One table's rows. `required` is the answer, the reward, and whatever else each trial states."""

    def __init__(self, sheet: Sheet, required: Sequence[str], reading: Reading, skipped: Counter[str]) -> None:
        self.sheet, self._reading, self._skipped = sheet, reading, skipped
        self._answer, self._reward, *self._context = required

    def trials(self) -> Sheet:
        title = self.sheet.titles[self._answer]
        self._skip(
            "repeated headers", (row for row, cell in enumerate(self.sheet.columns[self._answer]) if cell == title)
        )
        self.keep_chosen()
        self._blank_misses()
        if not self._reading.where:
            self._skip("practice", self._practice())
        self._join_split_trials()
        if self._complete():
            for name in self._screen_columns():
                self._skip("other screens", self._of_other_screens(name))
            self._skip("other screens", self._empty_and_no_trial())
            self._settle_empty_rows()
        return self.sheet

    def keep_chosen(self) -> None:
        for title, values in self._reading.where.items():
            if (name := column_key(title)) not in self.sheet.columns:
                raise Refusal(
                    f"--where: {self.sheet.path} has no column `{title}`. {suggest(name, self.sheet.columns)}"
                )
            wanted, cells = {value.strip().lower() for value in values.split(",")}, self.sheet.columns[name]
            if wanted.isdisjoint(map(str.lower, cells)):
                known = listed(list(dict.fromkeys(cells)))
                raise Refusal(f"--where: no row of {self.sheet.path} has `{title}` = {values}. It has: {known}.")
            self._skip("--where", (row for row, cell in enumerate(cells) if cell.lower() not in wanted))

    def _blank_misses(self) -> None:
        """A program that has a code for a miss logs some reward too, which nobody saw."""
        codes, columns = {code.lower() for code in self._reading.missing}, self.sheet.columns
        missed = [cell.lower() in codes or cell.removesuffix(".0") in codes for cell in columns[self._answer]]
        blank = {
            name: ["" if miss else cell for miss, cell in zip(missed, columns[name], strict=True)]
            for name in (self._answer, self._reward)
        }
        self.sheet = replace(self.sheet, columns=columns | blank)

    def _skip(self, reason: str, rows: Iterable[int]) -> None:
        if gone := set(rows):
            if len(gone) == len(self.sheet):
                raise Refusal(f"{self.sheet.path} holds no trial, only {reason}. Check that it is the right file.")
            self._skipped[reason] += len(gone)
            self.sheet = self.sheet.where([row for row in range(len(self.sheet)) if row not in gone])

    def _rows(self, *, answered: bool, rewarded: bool) -> list[int]:
        pairs = zip(self.sheet.filled(self._answer), self.sheet.filled(self._reward), strict=True)
        return [row for row, pair in enumerate(pairs) if pair == (answered, rewarded)]

    def _complete(self) -> list[int]:
        return self._rows(answered=True, rewarded=True)

    def _empty(self) -> list[int]:
        return self._rows(answered=False, rewarded=False)

    def _screen_columns(self) -> list[str]:
        """Those that the user hasn't ruled on with --where."""
        ruled = set(map(column_key, self._reading.where))
        named = (name for name in self.sheet.columns if SCREEN.fullmatch(name) and name not in ruled)
        return [name for name in named if _is_category(self.sheet.columns[name])]

    def _practice(self) -> set[int]:
        """Unless the table holds nothing else."""
        sheet, rows = self.sheet, set()
        for name, cells in sheet.columns.items():
            if PRACTICE.match(name) and LOOP_COUNTER.fullmatch(name):
                rows |= {row for row, filled in enumerate(sheet.filled(name)) if filled}
            elif re.fullmatch(r"(is[_.]?)?practi[cs]e(_?(mode|trial|block))?", name):
                rows |= {row for row, cell in enumerate(cells) if is_yes(cell)}
            elif SCREEN.fullmatch(name) or re.fullmatch(r"(block|run|condition)([_.]?(name|type))?", name):
                rows |= {row for row, cell in enumerate(cells) if PRACTICE.match(cell)}
            elif not {"practice", "practise"}.isdisjoint(map(str.lower, set(cells))) and _is_category(cells):
                rows |= {row for row, cell in enumerate(cells) if cell.lower() in ("practice", "practise")}
        answered = {row for row, filled in enumerate(sheet.filled(self._answer)) if filled}
        return rows if answered - rows else set()

    def _join_split_trials(self) -> None:
        """Where no row has both, a reward belongs to the row before it that asked."""
        rewards, answers = self._rows(answered=False, rewarded=True), self._rows(answered=True, rewarded=False)
        if self._complete() or not (rewards and answers):
            return
        columns = {name: list(cells) for name, cells in self.sheet.columns.items()}
        asking = {name: {columns[name][row] for row in answers} for name in self._screen_columns()}
        telling = [name for name, values in asking.items() if values.isdisjoint(columns[name][row] for row in rewards)]
        missed = [
            row for row in self._empty() if telling and all(columns[name][row] in asking[name] for name in telling)
        ]
        asked, joined, is_reward = None, [], set(rewards)
        for row in sorted([*answers, *missed, *rewards]):
            if row not in is_reward:
                asked = row
            elif asked is not None:
                for cells in columns.values():
                    cells[asked] = cells[row] if cells[asked].lower() in MISSING else cells[asked]
                joined.append(row)
                asked = None
        self.sheet = replace(self.sheet, columns=columns)
        self._skip("rewards joined to their answers", joined)

    def _of_other_screens(self, name: str) -> Iterator[int]:
        """A trial's screen is one that has both an answer and a reward somewhere, and doesn't just echo another."""
        sheet, complete = self.sheet, self._complete()
        screens, answers, rewards = (sheet.columns[each] for each in (name, self._answer, self._reward))
        echoing = {screens[row] for row in complete}
        for before, row in zip([None, *complete], complete, strict=False):
            if (
                before is None
                or screens[before] == screens[row]
                or (answers[before], rewards[before]) != (answers[row], rewards[row])
            ):
                echoing.discard(screens[row])
        sizes = Counter(screens[row] for row in complete)
        own = {screen for screen in sizes if screen not in echoing or sizes[screen] < len(complete) / 4}
        trials = [row for row in complete if screens[row] in own]
        answered, rewarded = sheet.filled(self._answer), sheet.filled(self._reward)
        nearest = 0  # the first trial that isn't before this row
        for row, screen in enumerate(screens):
            nearest += nearest < len(trials) and trials[nearest] < row
            if screen in own or MISS.search(screen):
                continue
            neighbours = trials[max(nearest - 1, 0) : nearest + 1]
            new_answer = (
                answered[row]
                and NUMBER.fullmatch(unwrapped(answers[row]))
                and all(answers[row] != answers[each] for each in neighbours)
            )
            new_reward = rewarded[row] and all(rewards[row] != rewards[each] for each in neighbours)
            if (
                (new_answer or new_reward)
                and len(neighbours) == 2
                and self._same_person(*neighbours)
                and self._is_stated(row)
            ):
                values, title = ",".join(sorted(own)), sheet.titles[name]
                raise sheet.refusal(
                    row,
                    f"`{title}` is {screen[:40]!r}, which never has both an answer and a reward. If such rows "
                    "aren't trials, add "
                    f"`--where {typed(f'{title}={values}')}`; if they are, `--where "
                    f"{typed(f'{title}={values},{screen}')}`.",
                )
            if not ((new_answer or new_reward) and self._context and self._is_stated(row)):
                yield row

    def _same_person(self, one: int, other: int) -> bool:
        people = self.sheet.columns.get("participant")
        return not people or people[one] == people[other]

    def _is_stated(self, row: int) -> bool:
        return all(self.sheet.columns[name][row].lower() not in MISSING for name in self._context)

    def _empty_and_no_trial(self) -> set[int]:
        sheet, empty, complete = self.sheet, set(self._empty()), self._complete()
        if not empty:
            return set()
        rows = {row for row in empty if not self._is_stated(row)}
        counters = [name for name in sheet.columns if name == "trial" or LOOP_COUNTER.fullmatch(name)]
        counting = [filled for filled in map(sheet.filled, counters) if all(filled[row] for row in complete)]
        rows |= {row for row in empty if not all(filled[row] for filled in counting)}
        if "trial" in sheet.columns:  # of one trial's several screens, one stays
            keys = zip(
                *(sheet.columns[name] for name in ("participant", "session", "run", "trial") if name in sheet.columns),
                strict=True,
            )
            for _, group in groupby(enumerate(keys), key=lambda each: each[1]):
                together = [row for row, _ in group]
                rows |= empty.intersection(together[empty.issuperset(together) :])
        if not (counting or self._screen_columns() or self._reading.where or self._reading.empty_rows):
            # Builder gives each routine columns of its own, such as `welcome.rt`.
            for name in (name for name in sheet.columns if "." in name and not MISS.search(name)):
                filled = sheet.filled(name)
                if not any(filled[row] for row in complete):
                    rows |= {row for row in empty if filled[row]}
        return rows

    def _settle_empty_rows(self) -> None:
        """What is left counts as missed. Where misses move the model, and the rows look like screens, the user says."""
        sheet, empty, complete = self.sheet, self._empty(), self._complete()
        if self._reading.empty_rows == "skip":
            self._skip("--empty-rows", empty)
        if self._reading.empty_rows or self._reading.where or self._context or not empty:
            return
        ask = "If they are missed trials, add `--empty-rows missed`; if they aren't trials, `--empty-rows skip`"
        ask += "; if they are some of each, name the trials' rows with `--where COLUMN=VALUE,VALUE`"
        for name, cells in sheet.columns.items():
            usual = {cells[row] for row in complete}
            odd = [
                row
                for row in empty
                if cells[row] not in usual and cells[row].lower() not in MISSING and not MISS.search(cells[row])
            ]
            if (
                odd
                and len(usual) <= min(MOST_SCREENS, len(complete) / 4)
                and _is_category([cells[row] for row in odd])
                and not MISS.search(name)
            ):
                title = sheet.titles[name]
                raise sheet.refusal(odd[0], f"`{title}` is {cells[odd[0]][:40]!r} only on rows with no answer. {ask}.")
        if (
            len(empty) > SUSPICIOUS_SHARE * len(sheet)
            and "trial" not in sheet.columns
            and not any(map(LOOP_COUNTER.fullmatch, sheet.columns))
        ):
            raise sheet.refusal(
                empty[0], f"{count(len(empty), 'row')} of {len(sheet)} have no answer and no reward. {ask}."
            )


def _is_category(cells: Sequence[str]) -> bool:
    values = {cell for cell in cells if cell.lower() not in MISSING}
    return 0 < len(values) <= MOST_SCREENS and not all(map(NUMBER.fullmatch, values))
