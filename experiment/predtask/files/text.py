"""Bytes and text from a file, within a limit of size."""

from pathlib import Path

import charset_normalizer

from predtask.errors import Refusal

MB = 2**20
SETTINGS_LIMIT = 1 * MB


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
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = charset_normalizer.from_bytes(read_bytes(path, limit), cp_isolation=encodings, threshold=1).best()
    if text is None:
        raise Refusal(f"{path} is not text. Save it as UTF-8.")
    return str(text)
