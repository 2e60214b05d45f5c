"""Paths of local files."""

import os
import re
from pathlib import Path

from viva._errors import QueryError


def local_path(path: str | bytes | os.PathLike[str], what: str) -> str:
    """Expands `~`. A URL is refused, and is left out of the error as it may hold a secret."""
    text = os.fsdecode(path)
    if re.match(r"[A-Za-z][\w+.-]+://", text):
        raise QueryError(f"{what} is a local file, and not a URL")
    return os.path.expanduser(text)


def cache_folder() -> Path:
    """This user's folder for VIVA's caches. It may not exist yet."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "viva")
