"""Numbers by time as inline SVG. Its text takes the page's colour, so it suits any theme."""

import math
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from viva._display.markup import FAINT, SMALL, Content, Html, tag
from viva._display.series import Point, TimeSeries
from viva._display.text import counted, describe

# One for each of series.MOST_SERIES. All have a contrast of 3 or more with white and with black.
_COLOURS = ["#2b7de9", "#d9730d", "#1a9c6b", "#d6409f", "#8b66d9", "#a68a00", "#0e9bb5", "#858585"]
_WIDTH, _HEIGHT = 680, 180
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 640, 10, 156
_NARROWEST_BAR = 4
_WIDEST_BAR = 48
_WIDTH_OF_A_LETTER = 6.5


def chart(series: TimeSeries) -> Html:
    """A panel for each measure, since their scales differ."""
    legend = [
        tag("span", tag("span", "■ ", style=f"color:{colour}"), name, style="margin-right:14px")
        for name, colour in zip(series.names, _COLOURS, strict=False)
        if name
    ]
    panels = [
        (
            tag("div", tag("b", name), tag("span", f" by {series.axis}", style=FAINT)),
            _Panel(series, by_series).svg(),
        )
        for name, by_series in series.measures
    ]
    undrawn = f"Not drawn: {counted(series.undrawn_rows, 'row')} without a time."
    return tag(
        "div",
        panels,
        tag("div", legend, style=f"margin-left:{_LEFT}px"),
        tag("div", undrawn, style=FAINT) if series.undrawn_rows else None,
        class_="chart",
        style=f"max-width:{_WIDTH}px;margin-bottom:10px;overflow-wrap:anywhere;{SMALL}",
    )


class _Panel:
    """Bars where they have room, and else lines, which break where a time has no row."""

    def __init__(self, series: TimeSeries, by_series: list[list[Point]]) -> None:
        self._series = series
        self._by_series = by_series
        self._start = min(series.times) - series.step / 2
        self._span = max(series.times) + series.step / 2 - self._start
        values = [x for points in by_series for p in points for x in (p.value, *(p.bounds or ()))]
        self._ticks = _round_ticks([x for x in values if abs(x) < 1e300])
        slot = (_RIGHT - _LEFT) * series.step / self._span
        self._bar = min(0.8 * slot / len(by_series), _WIDEST_BAR)

    def svg(self) -> Html:
        marks = self._bars if self._bar >= _NARROWEST_BAR else self._lines
        return tag(
            "svg",
            self._grid(),
            self._time_labels(),
            (
                tag("g", marks(i, points), fill=_COLOURS[i], class_="series")
                for i, points in enumerate(self._by_series)
            ),
            viewBox=f"0 0 {_WIDTH} {_HEIGHT}",
            role="img",
            style="display:block;width:100%;height:auto;font-size:11px",
        )

    def _x(self, at: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * ((at - self._start) / self._span)

    def _y(self, value: float) -> float:
        """An infinite bound reaches the panel's edge."""
        low, high = self._ticks[0], self._ticks[-1]
        return _BOTTOM - (_BOTTOM - _TOP) * min(1, max(0, (value - low) / (high - low)))

    def _grid(self) -> Iterator[Html]:
        for tick in self._ticks:
            y = self._y(tick)
            opacity = ".15" if tick else ".6"
            yield tag(
                "path", d=f"M{_LEFT} {y:.1f}H{_RIGHT}", stroke="currentColor", opacity=opacity
            )
            yield _label(f"{tick:g}", _LEFT - 6, y + 4, "end")

    def _time_labels(self) -> Iterator[Html]:
        """As many as fit, evenly apart."""
        texts = _time_texts(list(self._series.times.values()))
        room = _WIDTH_OF_A_LETTER * max(map(len, texts)) + 20
        last = -math.inf
        for at, text in zip(self._series.times, texts, strict=True):
            if (x := self._x(at)) - last >= room:
                last = x
                yield _label(text, x, _BOTTOM + 16, "middle")

    def _tooltip(self, index: int, point: Point) -> Html:
        names = filter(None, [describe(self._series.times[point.at]), self._series.names[index]])
        bounds = f" ({' to '.join(map(describe, point.bounds))})" if point.bounds else ""
        return tag("title", f"{', '.join(names)}: {describe(point.value)}{bounds}")

    def _bars(self, index: int, points: list[Point]) -> Iterator[Content]:
        for point in points:
            left = self._x(point.at) + (index - len(self._by_series) / 2) * self._bar
            top, bottom = sorted([self._y(point.value), self._y(0)])
            sides = _lengths(x=left + 0.5, y=top, width=self._bar - 1, height=bottom - top)
            yield tag("rect", self._tooltip(index, point), **sides)
            yield self._whisker(point, left + self._bar / 2, "currentColor", self._bar / 4)

    def _lines(self, index: int, points: list[Point]) -> Iterator[Content]:
        moves = []
        for i, point in enumerate(points):
            goes_on = i > 0 and self._series.are_neighbours(points[i - 1].at, point.at)
            x, y = self._x(point.at), self._y(point.value)
            moves.append(f"{'L' if goes_on else 'M'}{x:.1f} {y:.1f}")
            yield (
                tag("g", self._whisker(point, x, _COLOURS[index], 0), opacity=".4")
                if point.bounds
                else None
            )
            yield tag("circle", self._tooltip(index, point), **_lengths(cx=x, cy=y, r=1.6))
        yield tag("path", d="".join(moves), fill="none", stroke=_COLOURS[index])

    def _whisker(self, point: Point, x: float, colour: str, cap: float) -> Content:
        if not point.bounds:
            return None
        low, high = map(self._y, point.bounds)
        caps = "".join(f"M{x - cap:.1f} {y:.1f}h{2 * cap:.1f}" for y in (low, high) if cap)
        return tag("path", d=f"M{x:.1f} {low:.1f}V{high:.1f}{caps}", stroke=colour, class_="bounds")


def _lengths(**lengths: float) -> dict[str, str]:
    return {name: f"{length:.1f}" for name, length in lengths.items()}


def _label(text: str, x: float, y: float, anchor: str) -> Html:
    attributes = {"text-anchor": anchor, **_lengths(x=x, y=y)}
    return tag("text", text, fill="currentColor", opacity=".75", **attributes)


def _round_ticks(values: list[float]) -> list[float]:
    """A few round numbers that cover the values and zero. Counts get whole ones."""
    low, high = min(0, *values), max(0, *values)
    least = max((high - low or 1) / 4, 1 if all(x == int(x) for x in values) else 1e-300)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= least)
    first = math.floor(low / step)
    return [i * step for i in range(first, max(first + 1, math.ceil(high / step)) + 1)]


def _time_texts(times: list[Any]) -> list[str]:
    """Timestamps lose the parts that say nothing: zero seconds, and a date that all share."""
    if not isinstance(times[0], datetime):
        return list(map(describe, times))
    if not any(x.hour or x.minute or x.second or x.microsecond for x in times):
        return [f"{x:%Y-%m-%d}" for x in times]
    clock = "%H:%M:%S" if any(x.second or x.microsecond for x in times) else "%H:%M"
    day = "" if times[0].date() == times[-1].date() else "%b %d "
    return [x.strftime(day + clock) for x in times]
