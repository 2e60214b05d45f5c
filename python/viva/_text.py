"""Decodes users' text files, and makes untrusted text safe to print."""

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]


def decode(data: bytes, encoding: str | None = None) -> str | None:
    """The text, in `encoding` or else UTF-8, UTF-16 or Windows-1252. None if it is in none."""
    import charset_normalizer

    matches = charset_normalizer.from_bytes(
        data, cp_isolation=[encoding] if encoding else _ENCODINGS, threshold=10
    )
    # Matches are ranked by how much they look like prose, which puts Windows-1252 ahead of UTF-8
    # that has a few symbols. But text is hardly ever valid UTF-8 by chance.
    match = min(
        matches, key=lambda match: match.encoding != "utf_8" or "\0" in str(match), default=None
    )
    return None if match is None or "\0" in str(match) else str(match)


def printable(text: str) -> str:
    """Escapes control characters, so that no text can steer a terminal."""
    return text if text.isprintable() else repr(text)
