"""The progress bar, and what a running query reports."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from viva._values import Event, Window

if TYPE_CHECKING:
    from viva import _engine
    from viva._display.events import EventsPanel

QUIET_SECONDS = 1.0


class Estimate(NamedTuple):
    """The current estimate of a value, and its confidence interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Progress:
    """How many rows a query has finished. One that samples also has `estimates`, by name.

    A query of windows has the first 100 `events` that it has found so far, of `event_count`.
    """

    done: int
    total: int
    estimates: dict[str, Estimate]
    events: list[Event] = field(default_factory=list)
    event_count: int = 0


type OnProgress = Callable[[Progress], object]
# The events, their number, and a result that can draw their frames.
type _Found = tuple[list[tuple[Window, bool]], int, _engine.Result | None]
type _Estimates = list[tuple[str, float, float, float]]


class Report(Protocol):
    def __call__(
        self, done: int, total: int, estimates: _Estimates, found: _Found | None = None, /
    ) -> None: ...


@contextlib.contextmanager
def progress_bar(unit: str, instead: OnProgress | None = None) -> Iterator[Report]:
    """Give a callback for the engine. Work that ends within a second shows nothing."""
    started = time.monotonic()
    bar: Any = None
    panel: EventsPanel | None = None

    def update(done: int, total: int, estimates: _Estimates, found: _Found | None = None) -> None:
        nonlocal bar, panel
        pairs, count, footage = found or ([], 0, None)
        events = list(map(Event._make, pairs))
        if instead is not None:
            by_name = {name: Estimate(*rest) for name, *rest in estimates}
            instead(Progress(done, total, by_name, events, count))
            return
        if bar is None:
            if time.monotonic() - started < QUIET_SECONDS:
                return
            from tqdm.auto import tqdm

            bar = tqdm(initial=done, total=total, unit=unit, leave=False, miniters=0, smoothing=0)
        bar.total = total
        shown = [
            f"{name} {value:.4g} ({low:.4g} to {high:.4g})"
            for name, value, low, high in estimates[:2]
        ]
        if count:
            shown.append(f"{count:,} found so far")
        bar.set_postfix_str(", ".join(shown), refresh=False)
        bar.update(done - bar.n)
        if events and panel is None:
            panel = _notebook_panel()
        if panel is not None:
            panel.show(events, count, footage)

    was_stopped = False
    try:
        yield update
    except KeyboardInterrupt:
        was_stopped = True
        raise
    finally:
        if bar is not None:
            bar.close()
        if panel is not None:
            panel.close(was_stopped)


def _notebook_panel() -> "EventsPanel | None":
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if not hasattr(shell, "kernel"):
        return None
    from viva._display.events import EventsPanel

    return EventsPanel()


def notify(message: str) -> None:
    print(f"viva: {message}", file=sys.stderr)
