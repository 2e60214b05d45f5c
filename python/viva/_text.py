"""Text from a file as users save it."""

import charset_normalizer

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]


def decode(data: bytes, encoding: str | None = None) -> str | None:
    """None if it is no text in `encoding`, or else in UTF-8, UTF-16 or Windows-1252."""
    match = charset_normalizer.from_bytes(
        data, cp_isolation=[encoding] if encoding else _ENCODINGS, threshold=10
    ).best()
    return None if match is None or "\0" in str(match) else str(match)
