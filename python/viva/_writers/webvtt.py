"""Rows as subtitles."""

import html
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from viva._errors import QueryError
from viva._values import Detection, Window
from viva._writers.names import Target, distinct, safe_name, to_file, to_folder


def write_webvtt(cues: Iterable[tuple[Window, list[object]]], target: Target) -> list[Path]:
    """A cue shows its values, a line each."""
    by_video = defaultdict(list)
    for window, values in sorted(cues, key=lambda cue: cue[0]):
        by_video[window.video].append(_cue(window, values))
    if Path(target).suffix.lower() != ".vtt":
        stems = distinct(safe_name(Path(video).stem) for video in by_video)
        files = [to_folder(target) / f"{stem}.vtt" for stem in stems]
    elif len(by_video) > 1:
        raise QueryError(
            f"the rows lie in {len(by_video)} videos, so name a folder for their files"
        )
    else:
        files = [to_file(target)]
    for file, blocks in zip(files, list(by_video.values()) or [[]], strict=False):
        file.write_text("\n".join(["WEBVTT\n", *blocks]), encoding="utf-8", errors="replace")
    return files


def _cue(window: Window, values: list[object]) -> str:
    # An empty line would end the cue, and escaping also disarms "-->".
    lines = [line for value in values for line in _words(value).splitlines() if line.strip()]
    text = html.escape("\n".join(lines), quote=False) or "●"
    return f"{_clock(window.start)} --> {_clock(window.end)}\n{text}\n"


def _words(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(dict.fromkeys(map(_words, value)))
    return value.label if isinstance(value, Detection) else "" if value is None else str(value)


def _clock(time: float) -> str:
    seconds, milliseconds = divmod(round(1000 * time), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{milliseconds:03}"
