"""Measuring, wrapping and writing a figure's text. Lengths are in points."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from markupsafe import escape

from predtask.core.errors import printable

FONT = "Arial, 'Liberation Sans', Helvetica, sans-serif"  # all three have the same widths
SIZE, LINE = 7, 8.6  # the font's size, and the step from one line to the next
NARROW, BROAD = " !'(),./:;I[]fijlrt|-", "%@MWmw\N{EM DASH}\N{HORIZONTAL ELLIPSIS}"
Anchor = Literal["start", "middle", "end"]


def _ems(character: str) -> float:
    if character in NARROW:
        return 0.34
    if character.isascii() and character not in BROAD:
        return 0.78 if character.isupper() else 0.59
    return 1.05 if character in BROAD or unicodedata.east_asian_width(character) in "WF" else 0.8


@lru_cache(4096)
def width(text: str) -> float:
    """Return a little more than the text's width."""
    return SIZE * sum(map(_ems, text))


def _words(text: str, room: float) -> list[str]:
    """Return the text's words. A unit in brackets counts as one, if it fits the `room`."""
    pieces = re.findall(r"\([^()]*\)\S*|\S+", text)
    return [word for piece in pieces for word in ([piece] if width(piece) <= room else piece.split())]


@lru_cache(4096)
def wrapped(text: str, room: float, most: int = 6) -> tuple[str, ...]:
    """Return the text in lines that fit the `room`. A long word is broken, and text past the `most` lines is cut."""
    lines: list[str] = []
    for word in _words(printable(text[:400]), room):
        if lines and width(f"{lines[-1]} {word}") <= room:
            lines[-1] += f" {word}"
            continue
        lines.append("")
        for character in word:
            if lines[-1] and width(lines[-1] + character) > room:
                lines.append("")
            lines[-1] += character
    if len(lines) > most:
        lines[most - 1 :] = [lines[most - 1][:-2] + "\N{HORIZONTAL ELLIPSIS}"]
    return tuple(lines)


def written(
    lines: Sequence[str], x: float, y: float, anchor: Anchor = "start", *, upright: bool = True, style: str = ""
) -> str:
    """Return the lines as SVG, with their middle at `y`. Unless `upright`, they read upwards, with it at `x`."""
    turn = "" if upright else f' transform="rotate(-90 {x:.1f} {y:.1f})"'
    first = 0.35 * SIZE - LINE * (len(lines) - 1) / 2
    spans = "".join(
        f'<tspan x="{x:.1f}" y="{y + first + LINE * n:.1f}">{escape(line)} </tspan>' for n, line in enumerate(lines)
    )
    if len(lines) == 1:
        return f'<text x="{x:.1f}" y="{y + first:.1f}" text-anchor="{anchor}"{turn}{style}>{escape(lines[0])}</text>'
    return f'<text text-anchor="{anchor}"{turn}{style}>{spans}</text>' if lines else ""
