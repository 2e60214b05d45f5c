"""Rows as subtitles."""

import html
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from viva._display.text import with_zone
from viva._errors import MediaError, QueryError, warn
from viva._footage import Footage
from viva._values import Detection, Window
from viva._writers.names import Target, distinct, safe_name, to_files

# The files that this process wrote, as it left them. One that lies beside its video looks like
# that video's subtitles, and may still be written again.
_written: set[tuple[int, ...]] = set()


def write_webvtt(
    footage: Footage, cues: Iterable[tuple[Window, list[object]]], target: Target
) -> list[Path]:
    """A cue shows its values, a line each."""
    by_video = defaultdict(list)
    for window, values in sorted(cues, key=lambda cue: cue[0]):
        by_video[window.video].append((window, values))
    folder = Path(target).expanduser()
    if folder.suffix.lower() != ".vtt":
        names = [f"{stem}.vtt" for stem in distinct(safe_name(Path(x).stem) for x in by_video)]
    elif len(by_video) > 1:
        raise QueryError(
            f"the rows lie in {len(by_video)} videos, so name a folder for their files"
        )
    else:
        folder, names = folder.parent, [folder.name]
    texts = [_track(own, _offset(footage, video)) for video, own in by_video.items()]
    paths = [folder / name for name in names]
    are_exports = all(_identity(path) in _written for path in paths if path.exists())
    files = to_files(footage, folder, names, are_exports)
    for file, text in zip(files, texts or [_track([], 0)], strict=False):
        file.write_text(text, encoding="utf-8", errors="replace")
        _written.add(_identity(file))
    return files


def _identity(file: Path) -> tuple[int, ...]:
    facts = file.stat()
    return facts.st_dev, facts.st_ino, facts.st_size, facts.st_ctime_ns


def _offset(footage: Footage, video: str) -> int:
    try:
        return round(1000 * footage.player_offset(video))
    except (MediaError, QueryError) as error:
        warn(f"{error}; its cues count from its first frame, which a player may show later")
        return 0


def _track(cues: list[tuple[Window, list[object]]], offset: int) -> str:
    # Ingest reads the note, to put the cues back on the picture's clock.
    note = [f"NOTE first frame at {offset} ms\n"] if offset else []
    return "\n".join(["WEBVTT\n", *note, *(_cue(*cue, offset) for cue in cues)])


def _cue(window: Window, values: list[object], offset: int) -> str:
    # An empty line would end the cue, and escaping also disarms "-->".
    lines = [line for value in values for line in _words(value).splitlines() if line.strip()]
    text = html.escape("\n".join(lines), quote=False) or "●"
    start = max(0, round(1000 * window.start) + offset)
    end = max(start + 1, round(1000 * window.end) + offset)
    return f"{_clock(start)} --> {_clock(end)}\n{text}\n"


def _words(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(dict.fromkeys(map(_words, value)))
    if isinstance(value, Detection):
        return value.label
    return "" if value is None else str(with_zone(value))


def _clock(time: int) -> str:
    seconds, milliseconds = divmod(time, 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{milliseconds:03}"
