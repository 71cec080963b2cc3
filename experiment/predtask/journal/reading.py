"""The journal format, and reading it. docs/data.md describes every record."""

import json
import re
import secrets
import zlib
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from predtask.errors import Refusal
from predtask.files.text import MB, read_bytes
from predtask.files.tsv import Row

FORMAT = 1
JOURNAL_LIMIT = 32 * MB
HEADER_LIMIT = 1 * MB
KINDS = ("scanned", "pilot", "rehearsal")  # no analysis pools them; the first is the most real
RENAMED = {"tuning": "optimized", "look": "appearance"}
_CHECKSUM = len(b',"crc":"00000000"}')


def encode(record: Row) -> bytes:
    """One line, closed by the checksum of all that precedes it on that line."""
    record = {key: round(x, 6) if key in ("time", "planned") and x else x for key, x in record.items()}
    body = json.dumps(record, separators=(",", ":"), allow_nan=False).encode()[:-1]
    return body + b',"crc":"%08x"}\n' % zlib.crc32(body)


def _is_whole(line: bytes) -> bool:
    return line[-_CHECKSUM:] == b',"crc":"%08x"}' % zlib.crc32(line[:-_CHECKSUM])


def append(content: bytearray, record: Row) -> None:
    """The closing record seals all before it, which spares a reader the check of each line."""
    content += encode(record | {"seal": zlib.crc32(content)} if record["type"] == "end" else record)


def whole_lines(content: bytes, path: Path) -> bytes:
    """A torn last line is what a crash leaves, and is dropped; damage elsewhere is an error."""
    content = content.rstrip(b"\0\r\n")
    start = content.rfind(b"\n") + 1
    if _is_whole(content[start:]) and b'"seal":%d,' % zlib.crc32(content[:start]) in content[start:]:
        return content
    lines = content.splitlines()
    if lines and not _is_whole(lines[-1]):
        lines.pop()
    if not all(map(_is_whole, lines)):
        raise _damage(path, 1 + list(map(_is_whole, lines)).index(False))
    return b"\n".join(lines)


def _parse(lines: list[bytes], path: Path) -> list[Row]:
    try:
        records: list[Row] = from_json(b"[" + b",".join(lines) + b"]")
    except ValueError:
        raise Refusal(f"{path} is not a predtask journal. Move it out of the data folder.") from None
    return records


def _damage(path: Path, number: int) -> Refusal:
    remedy = "Restore the file from a backup" + (", or keep a copy and delete that line." if number > 2 else ".")
    return Refusal(f"{path}, line {number}: this line is damaged or was edited. {remedy}")


def timestamp() -> str:
    return datetime.now().astimezone().isoformat(timespec="microseconds")


def new_header(participant: str, *, rehearsal: bool, **fields: Any) -> Row:
    return {
        "type": "header",
        "format": FORMAT,
        "id": secrets.token_hex(6),
        "started": timestamp(),
        "participant": participant,
        "rehearsal": rehearsal,
        **fields,
    }


@dataclass(frozen=True)
class Setup:
    """A journal's second record: all that is needed to play, resume or replay its part."""

    protocol: Row
    optimized: Row | None
    trials: list[Row]  # the whole run's
    first_trial: int
    carried: Row | None  # the first trial's response, where an earlier part holds it
    shift: float  # the schedule's time at time zero
    speed: float
    duration: float  # from time zero to the part's planned end, in real seconds
    volumes: int | None  # None without a scanner
    tr: float  # in real seconds
    source: str = "none"
    pulses_per_volume: int = 1
    discard: int = 0
    stop_when_silent: bool = True
    simulated: Row | None = None
    appearance: Row | None = None
    rig: Row = field(default_factory=dict)
    display: Row = field(default_factory=dict)
    software: Row = field(default_factory=dict)
    spares: list[str] = field(default_factory=list)

    def record(self) -> Row:
        return {"type": "setup", **vars(self)}


@dataclass(frozen=True)
class Entry:
    """A journal or a note, known by its first line alone."""

    path: Path
    header: Row

    @cached_property
    def started(self) -> datetime:
        return datetime.fromisoformat(self.header["started"])

    def read(self) -> "Journal | None":
        """The journal, or None if it was cut off before its run could start."""
        content = read_bytes(self.path, JOURNAL_LIMIT)
        lines = whole_lines(content, self.path)
        if b"\n" not in lines:
            return None
        stated = _parse(lines.split(b"\n", 2)[1:2], self.path)[0]
        try:
            setup = Setup(
                **{RENAMED.get(key, key): value for key, value in stated.items() if key not in ("type", "crc")}
            )
        except TypeError:
            raise _damage(self.path, 2) from None
        if spare := longest_spare(content, setup):
            lines = whole_lines(spare, self.path)
        return Journal(self.path, self.header, setup, lines)


def longest_spare(content: bytes, setup: Setup) -> bytes | None:
    """The copy that went to a second place when the disk failed, if it goes further than the journal."""
    copies = [read_bytes(path, JOURNAL_LIMIT) for path in map(Path, setup.spares) if _is_reachable(path)]
    return max(
        (copy for copy in copies if len(copy) > len(content) and copy.startswith(content)), key=len, default=None
    )


def _is_reachable(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # another user's home, on a shared computer
        return False


def open_entry(path: Path) -> Entry | None:
    """None for a file that was cut off within its first line."""
    with path.open("rb") as file:
        first = file.readline(HEADER_LIMIT)
        if not _is_whole(first.rstrip(b"\r\n")):
            if file.read(1) or not b'{"type":"header"'.startswith(first.rstrip(b"\0")[:16]):
                raise Refusal(f"{path}, line 1: this is damaged, or not a journal. Restore the file, or move it away.")
            return None
    header = _parse([first], path)[0]
    if header.get("format") != FORMAT:
        raise Refusal(f"{path} has format {header.get('format')}, which this predtask can't read. Upgrade predtask.")
    return Entry(path, header)


class Journal:
    """One part of a run. Records carry the rig's clock; `since_zero` turns that into an onset."""

    def __init__(self, path: Path, header: Row, setup: Setup, lines: bytes) -> None:
        self.path, self.header, self.setup = path, header, setup
        self._lines = lines
        self._by_type: dict[str, list[Row]] = {}

    def of(self, kind: str) -> list[Row]:
        """The records of one type, which is always a line's first key. A fit needs few, so each is parsed on demand."""
        if kind not in self._by_type:
            self._by_type[kind] = _parse(re.findall(rb'\n(\{"type":"%s".*)' % kind.encode(), self._lines), self.path)
        return self._by_type[kind]

    @property
    def trials(self) -> list[Row]:
        return self.of("trial")

    @cached_property
    def zero(self) -> float | None:
        return next((record["time"] for record in self.of("zero")), None)

    @property
    def ending(self) -> str | None:
        return next((record["reason"] for record in self.of("end")), None)

    def since_zero(self, record: Row) -> float:
        assert self.zero is not None
        return float(record["time"] - self.zero)

    @cached_property
    def length(self) -> float:
        """Seconds from time zero to the last record."""
        # Records are in order of time to within a frame, so the latest is among the last few.
        last = _parse(self._lines.rsplit(b"\n", 16)[1:], self.path)
        return 0 if self.zero is None else max(record["time"] for record in last if "time" in record) - self.zero

    @property
    def pending(self) -> Row | None:
        """The answer whose outcome had not appeared when the journal ended."""
        answers = [self.setup.carried, *(record for record in self.of("response") if record["rt"] is not None)]
        last = answers[-1]
        return last if last and not (self.trials and self.trials[-1]["trial"] >= last["trial"]) else None

    @property
    def next_trial(self) -> int:
        return int(self.trials[-1]["trial"] + 1) if self.trials else self.setup.first_trial

    @property
    def completes_run(self) -> bool:
        return self.next_trial > len(self.setup.trials)

    @property
    def false_start(self) -> bool:
        """Whether nothing happened that a later part must build on."""
        return not self.trials and not any(record["rt"] is not None for record in self.of("response"))
