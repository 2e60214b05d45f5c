"""The events of a running query, in a notebook."""

import contextlib
import io
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from viva import _engine
from viva._display.markup import FAINT, SMALL, Html, data_url, output, tag
from viva._display.text import counted, describe
from viva._errors import Error
from viva._values import Event, Window

_PICTURES = 4
_LINES = 12
_SIDE = 200
# The first events of a sample keep changing, and each picture decodes part of a GOP.
_MOST_DRAWN = 16
_SECONDS_BETWEEN_UPDATES = 0.5


class _StoppedError(Exception):
    pass


class EventsPanel:
    """An output of the current cell that is kept up to date, and is empty once the query ends."""

    def __init__(self) -> None:
        self._handle: Any = None
        self._shown = Html()
        self._shown_at = -_SECONDS_BETWEEN_UPDATES
        self._events: list[Event] = []
        self._count = 0
        # The query may hold the database while it reports, so another thread draws.
        self._painter = ThreadPoolExecutor(1, "viva-events")
        self._pictures: dict[Window, Future[str | None]] = {}
        self._is_closed = False

    def show(self, events: list[Event], count: int, footage: _engine.Result | None) -> None:
        self._events, self._count = events, count
        if time.monotonic() - self._shown_at < _SECONDS_BETWEEN_UPDATES:
            return
        for window, _ in events[:_PICTURES]:
            is_wanted = len(self._pictures) < _MOST_DRAWN and not self._picture_in(window)
            if is_wanted and footage is not None:
                self._pictures[window] = self._painter.submit(self._draw, footage, window)
        self._display("so far, while the query runs")

    def close(self, was_stopped: bool) -> None:
        """After Ctrl-C no result takes the events' place, so they stay."""
        self._is_closed = True
        self._painter.shutdown(cancel_futures=True)
        if not was_stopped:
            self._events = []
        self._display("before the query was stopped, so this is not its answer")

    def _picture_in(self, window: Window) -> Future[str | None] | None:
        """A window that has grown keeps the picture that it had."""
        for (video, start, _), picture in self._pictures.items():
            if video == window.video and window.start <= start < window.end:
                return picture
        return None

    def _draw(self, result: _engine.Result, window: Window) -> str | None:
        from PIL import Image

        def stop_if_closed(*_: object) -> None:
            if self._is_closed:
                raise _StoppedError

        footage, look = _engine.Footage(result), _engine.Look(False, [], [], _SIDE, False)
        with contextlib.suppress(Error, _StoppedError):  # The event is then listed as text.
            frame = footage.first_frame_of(window)
            if not footage.has_picture(frame):
                return None
            [rgb] = footage.draw([(frame, [], None)], look, stop_if_closed)
            if rgb is not None:
                Image.fromarray(rgb).save(content := io.BytesIO(), "jpeg", quality=80)
                return data_url("image/jpeg", content.getvalue())
        return None

    def _display(self, when: str) -> None:
        from IPython.display import display

        markup = self._markup(when) if self._events else Html()
        if markup == self._shown:
            return
        bundle = {"text/html": str(markup), "text/plain": ""}
        if self._handle is None:
            self._handle = display(bundle, raw=True, display_id=True)
        else:
            self._handle.update(bundle, raw=True)
        self._shown, self._shown_at = markup, time.monotonic()

    def _markup(self, when: str) -> Html:
        cards = map(self._card, self._events[:_PICTURES])
        lines = [tag("div", _caption(x), style=SMALL) for x in self._events[_PICTURES:_LINES]]
        more = self._count - min(len(self._events), _LINES)
        return output(
            tag("div", f"{counted(self._count, 'event')} found {when}"),
            tag("div", cards, style="display:flex;flex-wrap:wrap;gap:8px;margin:4px 0"),
            lines,
            tag("div", f"and {more:,} more", style=f"{SMALL};{FAINT}") if more > 0 else None,
        )

    def _card(self, event: Event) -> Html:
        picture = self._picture_in(event.window)
        url = picture.result() if picture and picture.done() and not picture.cancelled() else None
        image = tag("img", src=url, alt="a frame of the event") if url else None
        caption = tag("div", _caption(event), style=SMALL)
        return tag("div", image, caption, style=f"width:{_SIDE}px;overflow-wrap:anywhere")


def _caption(event: Event) -> list[str]:
    mark = [tag("span", " provisional", style=FAINT)] if event.is_provisional else []
    return [describe(event.window), *mark]
