"""Finds in grouped rows the series that a chart by time can show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from viva import _engine
from viva._display.text import describe, with_zone

MOST_SERIES = 8
_MOST_ROWS = 5000
_MOST_MEASURES = 4
_NUMBERS = ("BIGINT", "DOUBLE")
_CALENDAR = ("TIMESTAMP", "DATE")


class Point(NamedTuple):
    at: float  # Along the axis of time.
    value: float
    bounds: tuple[float, float] | None


@dataclass
class TimeSeries:
    axis: str  # The name of the column of times.
    times: dict[float, Any]  # Each place on the axis, in order, and its value in that column.
    step: float  # The least distance between two of them.
    names: list[str]  # Of the series. One alone may be empty.
    measures: list[tuple[str, list[list[Point]]]]  # Each one's name, and its points by series.
    undrawn_rows: int  # Those without a time.

    def are_neighbours(self, earlier: float, later: float) -> bool:
        """Days and months differ in length, but never by half."""
        return later - earlier < 1.5 * self.step


def find_series(result: _engine.Result) -> TimeSeries | None:
    """None unless the rows are numbers by time, and a chart would show them truly."""
    if (grouping := result.grouping()) is None or len(result) > _MOST_ROWS:
        return None
    roles, omits_groups = grouping
    if omits_groups:  # They would look like times at which nothing happened.
        return None
    names, types = zip(*result.columns(), strict=True)
    keys = [i for i, role in enumerate(roles) if role != "value"]
    axes = [
        i
        for i in keys
        if types[i] in _CALENDAR or (roles[i] == "time" and types[i] in (*_NUMBERS, "INTERVAL"))
    ]
    bounds = bounds_among(names)
    numbers = [i for i, role in enumerate(roles) if role == "value" and types[i] in _NUMBERS]
    measured = [i for i in numbers if not any(i in pair for pair in bounds.values())][
        :_MOST_MEASURES
    ]
    if not axes or not measured:
        return None

    columns = {i: result.column(i) for i in (*keys, *numbers)}
    # Of a date and an hour, the one with fewer values makes the series.
    axis = max(axes, key=lambda i: len(set(columns[i])))
    places = list(map(_place_of, columns[axis]))
    rows: dict[tuple[str, ...], dict[float, int]] = {}
    for row, at in enumerate(places):
        key = tuple(describe(columns[i][row]) for i in keys if i != axis)
        if at is not None and rows.setdefault(key, {}).setdefault(at, row) != row:
            return None  # A key is not selected, so two rows claim one place.
    times = dict(
        sorted(
            {at: x for at, x in zip(places, columns[axis], strict=True) if at is not None}.items()
        )
    )
    if len(times) < 2 or len(rows) > MOST_SERIES:
        return None

    def points(i: int, by_place: dict[float, int]) -> list[Point]:
        found = []
        for at, row in sorted(by_place.items()):
            pair = [columns[j][row] for j in bounds.get(i, ()) if j in columns]
            is_bounded = len(pair) == 2 and all(x is not None and not math.isnan(x) for x in pair)
            if _is_finite(value := columns[i][row]):
                found.append(Point(at, value, (pair[0], pair[1]) if is_bounded else None))
        return found

    in_order = sorted(rows)
    measures = [(names[i], [points(i, rows[key]) for key in in_order]) for i in measured]
    series = TimeSeries(
        names[axis],
        times,
        min(later - earlier for earlier, later in pairwise(times)),
        [", ".join(key) for key in in_order],
        [(name, by_series) for name, by_series in measures if any(by_series)],
        places.count(None),
    )
    return series if series.measures else None


def bounds_among(names: Sequence[str]) -> dict[int, tuple[int, int]]:
    """For each column that is an estimate, the columns of its lower and its upper bound."""
    return {
        i: (names.index(f"{name}_low"), names.index(f"{name}_high"))
        for i, name in enumerate(names)
        if f"{name}_low" in names and f"{name}_high" in names
    }


def _is_finite(value: object) -> bool:
    """The largest numbers are left out too, since their differences overflow."""
    return isinstance(value, int | float) and abs(value) < 1e300


def _place_of(value: Any) -> float | None:
    match with_zone(value):
        case datetime() as instant:
            return instant.timestamp()
        case date():
            return datetime.combine(value, time(), UTC).timestamp()
        case timedelta():
            return float(value.total_seconds())
    return float(value) if _is_finite(value) else None
