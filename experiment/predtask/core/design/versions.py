"""Telling protocols apart, where a study's conditions changed while it ran."""

import hashlib
import json
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

from predtask.core.design.protocol import Protocol

LONGEST_VALUE = 24  # characters; a longer one, such as a list of rewards, isn't quoted
_codes: dict[int, str] = {}  # by the `id` of each living protocol; a study's journals share one, which is frozen


def code_of(protocol: Protocol) -> str:
    """Return a short name, such as `p3fa2c`, that is the same for this protocol on every computer and in every table.

    Settings at their defaults are left out, so that one which a later version adds changes no code.
    """
    if (known := _codes.get(id(protocol))) is None:
        settings = json.dumps(protocol.model_dump(exclude_defaults=True), sort_keys=True, default=float)
        known = _codes[id(protocol)] = "p" + hashlib.sha256(settings.encode()).hexdigest()[:5]
        weakref.finalize(protocol, _codes.pop, id(protocol), None)
    return known


def differences(protocols: Sequence[Protocol]) -> dict[str, list[Any]]:
    """Return each setting on which the protocols disagree, such as `trial.cue`, with its value in each."""
    return dict(_differences([protocol.model_dump() for protocol in protocols], ""))


def _differences(tables: Sequence[Mapping[str, Any]], within: str) -> Iterator[tuple[str, list[Any]]]:
    for name in dict.fromkeys(name for table in tables for name in table):
        values = [table.get(name) for table in tables]
        if all(isinstance(value, dict) for value in values):
            yield from _differences(cast(list[dict[str, Any]], values), f"{within}{name}.")
        elif any(value != values[0] for value in values):
            yield within + name, values


def matters(key: str, task: str, protocols: Sequence[Protocol]) -> bool:
    """Return whether this setting changes the trials of the task, and so what a fit of it measures."""
    built_in = protocols[0].tasks.get(task)
    tables = {table for protocol in protocols for table in built_in.rules(protocol)} if built_in else {task}
    return f"{key}.".startswith(tuple(f"{table}." for table in tables))


def described(changed: Mapping[str, Sequence[Any]]) -> str:
    """Return the settings as a list in a sentence, each with its values where those are short."""
    items = []
    for key, values in changed.items():
        quoted = list(map(_quoted, values))
        items.append(f"`{key}` ({' / '.join(quoted)})" if max(map(len, quoted)) <= LONGEST_VALUE else f"`{key}`")
    return ", ".join(items)


def _quoted(value: Any) -> str:
    if isinstance(value, dict):  # such as a pot that another protocol lacks
        return "listed"
    if value is None or value == ():
        return "none"
    if isinstance(value, tuple):
        return " ".join(map(_quoted, value))
    return f"{value:g}" if isinstance(value, float) else str(value)
