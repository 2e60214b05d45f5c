"""The events of a running query, as lines on stderr."""

import sys
import time

from viva._display.text import describe
from viva._progress import QUIET_SECONDS, Progress, Report
from viva._text import printable
from viva._values import Window


class EventLines:
    """An `on_progress` that keeps the bar going, and prints above it.

    An event is printed when it first shows, and again if it then becomes final.
    """

    def __init__(self, bar: Report) -> None:
        self._bar = bar
        self._started = time.monotonic()
        self._provisional: list[Window] = []
        self._final = set[Window]()

    def __call__(self, progress: Progress) -> None:
        estimates = [(name, *values) for name, values in progress.estimates.items()]
        self._bar(progress.done, progress.total, estimates, ([], progress.event_count, None))
        if time.monotonic() - self._started < QUIET_SECONDS:
            return
        for window, is_provisional in progress.events:
            if not is_provisional and window not in self._final:
                self._final.add(window)
                _print(f"found {printable(describe(window))}")
            elif is_provisional and not any(_overlap(window, x) for x in self._provisional):
                self._provisional.append(window)
                _print(f"found {printable(describe(window))} (provisional)")


def _overlap(one: Window, other: Window) -> bool:
    return one.start < other.end and other.start < one.end and one.video == other.video


def _print(line: str) -> None:
    from tqdm.auto import tqdm

    tqdm.write(f"viva: {line}", file=sys.stderr)
