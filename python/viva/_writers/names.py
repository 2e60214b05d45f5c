"""File names that are made from users' text."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

type Target = str | os.PathLike[str]

_LONGEST = 48  # At four bytes a character, a whole name stays under 255.


def safe_name(text: str) -> str:
    """Letters, digits, _ and - alone, so that it names no other folder, option or protocol."""
    return re.sub(r"[^\w-]+", "_", text)[:_LONGEST].strip("_-") or "unnamed"


def numbered(row: int, rows: int, video: str, ending: str) -> str:
    """It sorts as the rows do."""
    return f"{row + 1:0{max(3, len(str(rows)))}}_{safe_name(Path(video).stem)}_{ending}"


def distinct(names: Iterable[str]) -> list[str]:
    """A name that repeats, in any letter case, gets a number."""
    taken: dict[str, str] = {}
    for name in names:
        candidate, repeats = name, 0
        while candidate.casefold() in taken:
            repeats += 1
            candidate = f"{name}_{repeats}"
        taken[candidate.casefold()] = candidate
    return list(taken.values())


def to_folder(target: Target) -> Path:
    (folder := Path(target).expanduser()).mkdir(parents=True, exist_ok=True)
    return folder


def to_file(target: Target) -> Path:
    to_folder((file := Path(target).expanduser()).parent)
    return file
