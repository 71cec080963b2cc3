"""Making a journal's own file whole again, from the best of its copies."""

import contextlib
import secrets
from pathlib import Path

from predtask.files import tsv
from predtask.journal import copies
from predtask.journal.disk import write_new, write_over
from predtask.journal.lines import sound_lines
from predtask.journal.reading import Journal
from predtask.journal.table import shared_cells, table_columns


def repair(journal: Journal) -> bool:
    """Bring home what only a spare or a safety copy holds, and remove the spares. Says whether the file changed."""
    entry, content = journal.entry, journal.lines.content + b"\n"
    changed = journal.source != journal.path
    if changed:
        # First a copy under a name of its own, which no older folder can be copied over.
        safety = copies.safety_copy(journal.path, entry.header.id, journal.lines.count)
        write_new(safety.with_stem(f"{safety.stem}_{secrets.token_hex(2)}"), content)
        if journal.path in journal.spoilt:  # what somebody edited is kept, though it no longer counts
            kept = journal.path.parent / copies.FOLDER / f"{entry.header.id}_{secrets.token_hex(2)}.damaged"
            write_new(kept, journal.path.read_bytes())
        write_over(journal.path, content)
        shared = shared_cells(entry.header.participant, entry.about, journal.setup.protocol)
        rows = (shared | vars(trial) for trial in journal.trials)
        write_over(journal.path.with_suffix(".tsv"), tsv.table(table_columns(entry.about), rows).encode())
    for spare in spares_of(journal):
        with contextlib.suppress(OSError):
            if content.startswith(sound_lines(spare.read_bytes()).content):
                spare.unlink()
    return changed


def spares_of(journal: Journal) -> list[Path]:
    """Those on this computer. A journal's paths are only trusted for files that are copies of it."""
    named = (path for path in map(Path, journal.setup.spares) if path.name == f"{journal.entry.header.id}.jsonl")
    return [path for path in named if copies.is_reachable(path) and path.resolve() != journal.path.resolve()]
