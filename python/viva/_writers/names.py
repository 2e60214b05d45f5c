"""Where exports go, and file names that are made from users' text."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from viva._footage import Footage

type Target = str | os.PathLike[str]

_LONGEST = 48  # At four bytes a character, a whole name stays under 255.


def safe_name(text: str) -> str:
    """Letters, digits, _ and - alone, so that it names no other folder, option or protocol."""
    return re.sub(r"[^\w-]+", "_", text)[:_LONGEST].strip("_-") or "unnamed"


def numbered(footage: Footage, parts: list[tuple[int, str, str]]) -> list[str]:
    """A name for each row, video and ending. They sort as the rows do."""
    anonymize = footage.anonymizer()
    digits = max(3, len(str(parts[-1][0] + 1))) if parts else 0
    return [
        f"{row + 1:0{digits}}_{safe_name(anonymize(Path(video).stem))}_{ending}"
        for row, video, ending in parts
    ]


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


def to_files(
    footage: Footage, folder: Target, names: Iterable[str], are_exports: bool = False
) -> list[Path]:
    """Makes the folder, unless one of these files in it is an input."""
    folder = Path(folder).expanduser()
    files = [folder / name for name in names]
    footage.check_targets(files or [folder], are_exports)
    folder.mkdir(parents=True, exist_ok=True)
    return files


def to_file(footage: Footage, target: Target) -> Path:
    file = Path(target).expanduser()
    return to_files(footage, file.parent, [file.name])[0]
