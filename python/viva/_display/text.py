"""Values and results as plain text."""

from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from viva._stats import Guarantee, Stats
from viva._text import printable
from viva._values import Detection, Window

_WIDEST_CELL = 60
_LONGEST_CLOCK = 1e9
_PLAN = ["plan", "rows", "calls"]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def clock(time: float) -> str:
    if not 0 <= time < _LONGEST_CLOCK:
        return f"{time:g} s"
    minutes, hundredths = divmod(round(100 * time), 6000)
    large = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{large}:{hundredths / 100:05.2f}"


def with_zone(value: object) -> object:
    """A result's time that names no zone is in UTC, which a reader elsewhere must be told."""
    return value.replace(tzinfo=UTC) if isinstance(value, datetime) and not value.tzinfo else value


def describe(value: Any) -> str:
    """For a glance: numbers are rounded, a window names its file alone, and detections and a path's points are counted."""
    match value:
        case None:
            return "NULL"
        case float():
            return f"{value:.6g}" if abs(value) < 1e6 else f"{value:.0f}"
        case Window(video, start, end):
            return f"{Path(video).name} {clock(start)} – {clock(end)}"
        case Detection(label, score, _):
            return f"{label} {score:.2f}" + (f" #{value.track_id}" if value.track_id else "")
        case [Detection(), Detection(), *_]:
            labels = Counter(getattr(found, "label", "NULL") for found in value)
            return ", ".join(f"{x} × {n}" if n > 1 else x for x, n in labels.most_common())
        case [Detection() as found]:
            return describe(found)
        case [{"time": float(first), "box": _}, *_, {"time": float(last)}]:
            return f"{len(value):,} points, {clock(first)} – {clock(last)}"
        case list():
            return f"[{', '.join(map(describe, value))}]"
        case dict():
            return f"{{{', '.join(f'{name}: {describe(x)}' for name, x in value.items())}}}"
        case np.ndarray():
            return f"<{counted(len(value), 'number')}>"
    return str(with_zone(value))


def guarantee_and_cost(guarantee: Guarantee, stats: Stats) -> str:
    calls = ", ".join(f"{count:,} of {name}" for name, count in stats.calls.most_common())
    costs = [
        f"Calls: {calls}" if calls else "No calls",
        *([f"{stats.cached.total():,} from the cache"] if stats.cached else []),
        f"{counted(stats.frames_decoded, 'frame')} decoded",
        *([f"{counted(n, 'picture')} encoded"] if (n := stats.pictures_encoded) else []),
        f"{stats.seconds:.2f} s",
    ]
    return f"{guarantee} {'; '.join(costs)}."


def needs_guarantee(guarantee: Guarantee, stats: Stats) -> bool:
    """Whether to print the guarantee: not for an exact answer that used no function."""
    return guarantee.kind != "exact" or bool(stats.calls or stats.cached)


def is_listing(columns: list[str]) -> bool:
    """Whether the rows are a plan or statements to copy, which must not be shortened."""
    return columns[:3] == _PLAN or columns[:2] == ["statement", "kind"]


def text_table(names: list[str], rows: list[tuple[Any, ...]], total: int, shorten: bool) -> str:
    columns = [list(map(_cell, column)) for column in zip(names, *rows, strict=True)]
    if names[:3] == _PLAN:
        columns = [["" if cell == "NULL" else cell for cell in column] for column in columns]
        columns = [*columns[1:], columns[0]]
    elif shorten and len(columns) > 1 and not is_listing(names):
        columns = [[_shorten(cell) for cell in column] for column in columns]
    widths = [max(map(len, column)) for column in columns]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*columns, strict=True)]
    shown = f", {len(rows)} shown" if total > len(rows) else ""
    return "\n".join([*lines, f"({total} row{'' if total == 1 else 's'}{shown})"])


def _cell(value: object) -> str:
    is_described = isinstance(value, list | tuple | dict | None)
    return printable(describe(value) if is_described else str(value))


def _shorten(text: str) -> str:
    half = _WIDEST_CELL // 2
    return text if len(text) <= _WIDEST_CELL else f"{text[:half]}…{text[-half + 1 :]}"
