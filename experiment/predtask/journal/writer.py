"""Appending to a journal from a thread of its own, so that the frame loop never waits for the disk."""

import contextlib
import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from predtask.errors import say
from predtask.files import tsv
from predtask.files.tsv import Row
from predtask.journal.reading import Entry, append, encode, longest_spare

RETRY = 0.5


def sync(descriptor: int) -> None:
    if sys.platform == "darwin":
        import fcntl

        # There, fsync leaves the data in the drive's cache. Network drives lack the stronger call.
        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


class Copy:
    """A new file that is brought up to date with growing content, from wherever a failed write left it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.written = 0
        self._descriptor: int | None = None

    def catch_up(self, content: bytes | bytearray, *, durable: bool) -> None:
        if self._descriptor is None:
            self._descriptor = self._create()
        while self.written < len(content):
            self.written += os.write(self._descriptor, content[self.written :])
        if durable:
            sync(self._descriptor)

    def _create(self) -> int:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # Without O_BINARY, Windows would rewrite line ends and the count of bytes would be wrong.
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND | getattr(os, "O_BINARY", 0)
        descriptor = os.open(self.path, flags, 0o666)
        with contextlib.suppress(OSError):  # the name must survive a power cut too; Windows can't open a folder
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
        return descriptor

    def close(self) -> None:
        if self._descriptor is not None:
            with contextlib.suppress(OSError):
                os.close(self._descriptor)
            self._descriptor = None


def write_new(path: Path, content: bytes, *, durable: bool = True) -> None:
    with contextlib.closing(Copy(path)) as copy:
        copy.catch_up(content, durable=durable)


class Writer:
    """Writes a journal and the plain trial table beside it. Where the disk fails, the journal goes to a spare."""

    def __init__(
        self,
        path: Path,
        opening: Sequence[Row],
        spares: Sequence[Path],
        columns: Sequence[str],
        table_row: Callable[[Row], Row],
    ) -> None:
        self._content = bytearray(b"".join(map(encode, opening)))
        self._table_content = bytearray(tsv.line(columns).encode())
        self._columns, self._table_row = columns, table_row
        self._copies = [Copy(path), *map(Copy, spares)]
        self._table = Copy(path.with_suffix(".tsv"))
        self._copies[0].catch_up(self._content, durable=True)
        self._table.catch_up(self._table_content, durable=False)
        self.place: Path | None = path  # where the whole journal is; None while it is in memory only
        self._queue: queue.SimpleQueue[tuple[Row, bool] | None] = queue.SimpleQueue()
        self._asked = self._handled = 0
        self._thread = threading.Thread(target=self._work, name="journal", daemon=True)
        self._thread.start()

    def add(self, record: Row, *, durable: bool = False) -> None:
        self._asked += durable
        self._queue.put((record, durable))

    @property
    def saved(self) -> bool:
        return self._handled == self._asked

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()
        for copy in (*self._copies, self._table):
            copy.close()
        for spare in self._copies[1:]:
            if self.place == self._copies[0].path or not spare.written:
                with contextlib.suppress(OSError):
                    spare.path.unlink()

    def flush(self) -> None:
        """Wait until all records so far have been tried on disk. Never call this from the frame loop."""
        while not self.saved and self._thread.is_alive():
            time.sleep(0.005)

    def _work(self) -> None:
        while True:
            batch = []
            with contextlib.suppress(queue.Empty):
                batch.append(self._queue.get(timeout=None if self.place else RETRY))
                while True:
                    batch.append(self._queue.get_nowait())
            items = [item for item in batch if item is not None]
            for record, _ in items:
                self._append(record)
            durable = sum(wanted for _, wanted in items)
            self._store(durable=bool(durable) or None in batch or self.place != self._copies[0].path)
            self._handled += durable
            with contextlib.suppress(OSError):  # the table is a convenience, and catches up later
                self._table.catch_up(self._table_content, durable=False)
            if None in batch:
                return

    def _append(self, record: Row) -> None:
        append(self._content, record)
        if record["type"] == "trial":
            row = self._table_row(record)
            self._table_content += tsv.line(row.get(column) for column in self._columns).encode()

    def _store(self, *, durable: bool) -> None:
        cause, place = None, None
        for copy in self._copies:
            try:
                copy.catch_up(self._content, durable=durable)
                place = copy.path
                break
            except OSError as error:
                cause = cause or error.strerror
        if place == self.place:
            return
        self.place = place
        self.add({"type": "disk", "time": time.perf_counter(), "error": cause})
        # Said from here, because the console can't learn it from a journal that can't be written.
        if cause is None:
            say("The data folder works again, and holds everything.")
        else:
            fate = f"goes to {place}" if place else "is in memory only. Free some disk space now"
            say(f"ALERT: The data folder can't be written ({cause}). The task goes on, and the data {fate}.")


def bring_home(entry: Entry) -> None:
    """Append to a journal what only its spare holds, then remove the spare."""
    journal = entry.read()
    if journal is None:
        return
    content = entry.path.read_bytes()
    spare = longest_spare(content, journal.setup)
    if spare is None:
        return
    with entry.path.open("ab") as file:
        file.write(spare[len(content) :])
        file.flush()
        sync(file.fileno())
    for path in map(Path, journal.setup.spares):
        with contextlib.suppress(OSError):
            if spare.startswith(path.read_bytes()):
                path.unlink()
