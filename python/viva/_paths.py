"""Paths of local files, as users give them."""

import os
import re

from viva._errors import QueryError


def local_path(path: str | bytes | os.PathLike[str], what: str) -> str:
    """With `~` expanded. A URL is refused, in words that do not show what secret it may hold."""
    text = os.fsdecode(path)
    if re.match(r"[A-Za-z][\w+.-]+://", text):
        raise QueryError(f"{what} is a local file, and not a URL")
    return os.path.expanduser(text)
