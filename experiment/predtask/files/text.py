"""Bytes and text from a file, within a limit of size."""

import json
import logging
from pathlib import Path

from bs4 import UnicodeDammit

from predtask.errors import Refusal

MB = 2**20
SETTINGS_LIMIT = 1 * MB
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it takes an empty file for a failure to decode


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise Refusal(f"{path} is not a plain file. Give the path of a file.")
        if size > limit:
            raise Refusal(f"{path} is larger than the limit of {limit // MB} MB. Check that it is the right file.")
        return path.read_bytes()
    except OSError as error:
        raise Refusal(f"{path} can't be read: {error.strerror}. Check the path and its permissions.") from None


def read_text(path: Path, limit: int = SETTINGS_LIMIT) -> str:
    # A byte-order mark decides; without one, the first of these that fits. Guessing by content would garble UTF-8.
    return UnicodeDammit(read_bytes(path, limit), user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""


def read_exact_text(path: Path, limit: int = SETTINGS_LIMIT) -> str:
    """For what a participant reads, which is never guessed at: UTF-8, or what a byte-order mark declares."""
    content = read_bytes(path, limit)
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Refusal(
            f"{path}, line {line}: this is not UTF-8, so the participant might see other letters than you do. "
            "Check that line, and save the file as UTF-8 (in Notepad: Save as, Encoding)."
        ) from None
