"""A result as HTML. It decodes only the rows that it shows."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from viva import _engine
from viva._decoding import decode_media, holds_media
from viva._display import media
from viva._display.chart import chart
from viva._display.markup import FAINT, SMALL, Content, Html, bar, map_text, output, table, tag
from viva._display.series import bounds_among, find_series
from viva._display.text import clock, counted, describe, guarantee_and_cost, is_listing
from viva._errors import MediaError, QueryError
from viva._footage import PLACE_COLUMNS, Footage, Place, Run, detections_in, event_box
from viva._items import Items
from viva._stats import Guarantee, to_stats
from viva._values import Detection, Window

_ROWS = 20
_ROWS_WITH_FOOTAGE = 9
_LINES = 200
_CLIP_SECONDS = 6.0
_TIMELINES = 8
_MOST_COLUMNS_ON_A_CARD = 3
_MOST_ELEMENTS = 4
_LONGEST_TEXT = 500
_SMALL_SIDE = 160
_SIDE_OF_TRACK = 240
# The first and the last columns of EXPLORE.
_EXPLORATION = ["hints", "recall", "recall_low", "gained_frames", "lost_frames"]


class ResultView:
    """Renders a result's first `rows` as cards or a table. The default suits a notebook."""

    def __init__(
        self,
        result: _engine.Result,
        run: Run,
        rows: int | None = None,
        clip_seconds: float = _CLIP_SECONDS,
        redact: Items = (),
    ) -> None:
        self._result = result
        self._columns = [name for name, _ in result.columns()]
        self._types = [sql_type for _, sql_type in result.columns()]
        self._boxed = Footage(result, run, True, redact, media.SIDE)
        self._plain = Footage(result, run, False, redact, media.SIDE)
        if rows is None:
            has_footage = self._plain.has_places or holds_media(*self._types)
            rows = _ROWS_WITH_FOOTAGE if has_footage else _ROWS
            rows = _LINES if is_listing(self._columns) else rows
        self._rows = result.rows(0, rows)
        self._clip_seconds = clip_seconds
        # A track's best frame and trail tell more than its first seconds do.
        is_best_frame = self._plain.has_tracks and "IMAGE" in self._types
        self._plays = "WINDOW" in self._types and not is_best_frame
        self._media_errors: dict[str, None] = {}
        self.is_redacted = self._plain.is_redacted

    @cached_property
    def anonymize(self) -> Callable[[str], str]:
        """A function that redacts text as the pictures are redacted."""
        places = (self._catch_media_error(self._places) or {}).values() if self.is_redacted else []
        frames = [*(x.frame for x in places), *_frames_in(self._rows)]
        windows = [self._played(x) for x in places if self._plays]
        whole = self._catch_media_error(lambda: self._plain.anonymizer(frames, windows))
        return whole or self._plain.anonymizer()

    def html(self) -> Html:
        if self._columns[:1] + self._columns[10:] == _EXPLORATION:
            return self._plans_side_by_side()
        timelines = self._catch_media_error(self._timelines)
        places = self._catch_media_error(self._places) or {}
        body = self._cards(places) if self._suits_cards() else self._table(places)
        shown = f"{len(self._rows)} of " if len(self._rows) < len(self._result) else ""
        footer = self._footer(f"{shown}{counted(len(self._result), 'row')}.")
        series = find_series(self._result)
        return output(chart(series) if series else None, timelines, body, footer)

    def _plans_side_by_side(self) -> Html:
        """The rows of EXPLORE, with a column for each plan."""
        plans = [dict(zip(self._columns, row, strict=True)) for row in self._rows]

        def share(plan: dict[str, Any], name: str) -> Content:
            if plan["checked"] is None:
                return tag(
                    "span", "not measured: it acts after a join, or outside WHERE", style=FAINT
                )
            if plan[name] is None:
                return tag("span", "no matching frame in the sample", style=FAINT)
            bound = tag("span", f" at least {plan[f'{name}_low']:.0%}", style=FAINT)
            return f"{plan[name]:.0%}", bound if plan[f"{name}_low"] < plan[name] else None

        def frames(plan: dict[str, Any], name: str) -> Content:
            if plan["checked"] is None:
                return None
            return tag("div", f"{plan[name]} of {plan['checked']}"), [
                tag(
                    "div",
                    self._cell(x["frame"]),
                    tag("div", f"{Path(x['video']).name} {clock(x['time'])}", style=SMALL),
                )
                for x in plan[f"{name}_frames"][:_MOST_ELEMENTS]
            ]

        def forecast(show: Callable[[dict[str, Any]], str]) -> Callable[[dict[str, Any]], Content]:
            unknown = tag("span", "no forecast", style=FAINT)
            return lambda plan: unknown if plan["calls"] is None else show(plan)

        facts: dict[str, Callable[[dict[str, Any]], Content]] = {
            "Calls": forecast(lambda plan: f"{plan['calls']:,}"),
            "Time": forecast(lambda plan: f"{plan['seconds']:g} s"),
            "Cost": forecast(
                lambda plan: (
                    f"${plan['dollars']:,.2f}" if plan["dollars"] >= 0.01 else "under a cent"
                )
            ),
            "Precision": lambda plan: share(plan, "precision"),
            "Recall": lambda plan: share(plan, "recall"),
            "Frames gained": lambda plan: frames(plan, "gained"),
            "Frames lost": lambda plan: frames(plan, "lost"),
        }
        rows = [[tag("b", name), *map(fact, plans)] for name, fact in facts.items()]
        return output(table(["", *(plan["hints"] for plan in plans)], rows), self._footer(""))

    def _catch_media_error[T](self, draw: Callable[[], T]) -> T | None:
        """None if a video cannot be read. The footer says so, and the rest is still shown."""
        try:
            return draw()
        except MediaError as error:
            self._media_errors[str(error)] = None
            return None

    def _places(self) -> dict[int, Place]:
        found = self._plain.places(len(self._rows)) if self._plain.has_places else []
        return {place.row: place for place in found}

    def _timelines(self) -> Content:
        timelines = self._plain.timelines(_TIMELINES)
        rows = [
            tag(
                "div",
                tag("span", Path(video).name, title=video, style="width:11em;overflow:hidden;"
                    "text-overflow:ellipsis;white-space:nowrap"),
                bar([(x.start / (length or 1), x.end / (length or 1)) for x in covered], "50%"),
                tag("span", f"{counted(count, 'row')} in {clock(length)}", style=FAINT),
                class_="timeline",
                style=f"display:flex;gap:8px;align-items:center;margin-bottom:4px;{SMALL}",
            )
            for video, length, count, covered in timelines
        ]  # fmt: skip
        others = len(self._result) - sum(count for _, _, count, _ in timelines)
        if len(timelines) == _TIMELINES and others:
            rows.append(tag("div", f"and {counted(others, 'row')} elsewhere", style=FAINT))
        return rows

    def _pictured_column(self, *types: str) -> int | None:
        return next((self._types.index(x) for x in types if x in self._types), None)

    def _card_columns(self) -> list[int]:
        pictured = self._pictured_column("WINDOW"), self._pictured_column("IMAGE")
        return [
            i
            for i, name in enumerate(self._columns)
            if i not in pictured and name.lower() not in PLACE_COLUMNS
        ]

    def _suits_cards(self) -> bool:
        return (
            self._pictured_column("WINDOW", "IMAGE") is not None
            and len(self._card_columns()) <= _MOST_COLUMNS_ON_A_CARD
        )

    def _cards(self, places: dict[int, Place]) -> Html:
        cards = [
            tag(
                "div",
                self._preview(places.get(i), row, media.SIDE),
                self._caption(places.get(i), row),
                [
                    tag(
                        "div",
                        tag("span", f"{self._columns[c]} ", style=FAINT),
                        self._cell(row[c]),
                    )
                    for c in self._card_columns()
                ],
                style=f"width:{media.SIDE}px;overflow-wrap:anywhere",
            )
            for i, row in enumerate(self._rows)
        ]
        return tag("div", cards, style="display:flex;flex-wrap:wrap;gap:12px;margin-top:10px")

    def _caption(self, place: Place | None, row: tuple[Any, ...]) -> Content:
        if place is None:
            return self._cell(row[self._pictured_column("WINDOW", "IMAGE") or 0])
        video, start, end = place.window
        if "WINDOW" not in self._types:
            return tag("div", f"{Path(video).name} {clock(start)}", title=video)
        is_cut = self._plays and end - start > self._clip_seconds
        cut = f" (the first {self._clip_seconds:g} s)" if is_cut else ""
        return tag("div", describe(place.window), tag("span", cut, style=FAINT), title=video)

    def _preview(self, place: Place | None, row: tuple[Any, ...], side: int) -> Content:
        if place is None:
            return None
        if self._plays and not place.frame.edits:
            shown = self._played(place)
            return self._catch_media_error(
                lambda: media.player(self._boxed, shown, place.frame, place.row)
            )
        event = event_box(dict(zip(self._columns, row, strict=True)))
        own = [found for column in self._boxes for found in column[place.row]] or event
        footage = self._plain if own or detections_in(row) else self._boxed
        return self._catch_media_error(
            lambda: media.thumbnail(footage, place.frame, own, side, place.row)
        )

    def _played(self, place: Place) -> Window:
        video, start, end = place.window
        return Window(video, start, min(end, start + self._clip_seconds))

    @cached_property
    def _boxes(self) -> list[list[list[Detection]]]:
        """Detections by column and row, less the columns whose boxes lie in no shown picture."""
        columns = []
        for i, sql_type in enumerate(self._types):
            if "DETECTION" in sql_type:
                with suppress(QueryError):
                    columns.append(self._plain.boxes(i, len(self._rows)))
        return columns

    def _table(self, places: dict[int, Place]) -> Html:
        names = self._columns
        # An estimate's bounds stand in its cell.
        bounds = bounds_among(names)
        hidden = {i for pair in bounds.values() for i in pair}
        if places:
            hidden |= {i for i in [self._pictured_column("IMAGE")] if i is not None}
        shown = [i for i in range(len(names)) if i not in hidden]

        def cell(row: tuple[Any, ...], i: int) -> Content:
            if is_listing(names):
                text = "" if row[i] is None else describe(row[i])
                return tag("span", text, style="white-space:pre-wrap;font-family:monospace")
            if i not in bounds or row[i] is None:
                return self._cell(row[i])
            low, high = (describe(row[bound]) for bound in bounds[i])
            return tag("b", describe(row[i])), tag("span", f" ({low} to {high})", style=FAINT)

        rows = [[cell(row, i) for i in shown] for row in self._rows]
        header: list[Content] = [names[i] for i in shown]
        if places:
            header.insert(0, "")
            side = _SIDE_OF_TRACK if self._plain.has_tracks else _SMALL_SIDE
            for i, row in enumerate(self._rows):
                rows[i].insert(0, self._preview(places.get(i), row, side))
        return table(header, rows)

    def _cell(self, value: Any) -> Content:
        if isinstance(value, _engine.FrameRef):
            return self._catch_media_error(
                lambda: media.thumbnail(self._boxed, value, [], _SMALL_SIDE)
            )
        if isinstance(value, _engine.AudioRef):
            return self._catch_media_error(
                lambda: media.sound(*decode_media(self._result, [value]))
            )
        if isinstance(value, list) and any(isinstance(x, _engine.FrameRef) for x in value):
            more = f" and {len(value) - _MOST_ELEMENTS} more" if len(value) > _MOST_ELEMENTS else ""
            return [self._cell(x) for x in value[:_MOST_ELEMENTS]], more
        if value is None:
            return tag("span", "NULL", style=FAINT)
        text = self.anonymize(describe(value))  # First, as the cut below may split a name.
        return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"

    def _footer(self, start: str) -> Content:
        guarantee = Guarantee(*self._result.guarantee())
        is_bare = is_listing(self._columns) and guarantee.kind == "exact"
        summary = "" if is_bare else guarantee_and_cost(guarantee, to_stats(self._result.stats()))
        lines = [*self._media_errors, f"{start} {summary}".strip()]
        return [tag("div", line, style=f"margin-top:8px;{SMALL};{FAINT}") for line in lines]


def _frames_in(value: object) -> Iterator[_engine.FrameRef]:
    if isinstance(value, _engine.FrameRef):
        yield value
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _frames_in(part)


def report(view: ResultView, title: str, sql: str | None) -> str:
    """A whole page, whose policy lets it load nothing from outside and run nothing."""
    policy = "default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", **{"http-equiv": "Content-Security-Policy", "content": policy}),
        tag("title", title),
    )
    # A query may tell who was sought in ways that no search of its text would find.
    query = tag("pre", sql, style="white-space:pre-wrap") if sql and not view.is_redacted else None
    style = "font-family:system-ui,sans-serif;margin:24px;color-scheme:light dark"
    body = tag("body", tag("h2", title), query, view.html(), style=style)
    page = tag("html", head, body, lang="en")
    return f"<!DOCTYPE html>\n{map_text(page, view.anonymize) if view.is_redacted else page}\n"
