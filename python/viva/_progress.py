"""The progress bar."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

QUIET_SECONDS = 1.0


class Estimate(NamedTuple):
    """The current estimate of a value, and its confidence interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Progress:
    """How many rows a query has finished. One that samples also has `estimates`, by name."""

    done: int
    total: int
    estimates: dict[str, Estimate]


type OnProgress = Callable[[Progress], object]
type Report = Callable[[int, int, list[tuple[str, float, float, float]]], None]


@contextlib.contextmanager
def progress_bar(unit: str, instead: OnProgress | None = None) -> Iterator[Report]:
    """Give a callback for the engine. Work that ends within a second shows nothing."""
    started = time.monotonic()
    bar: Any = None

    def update(done: int, total: int, estimates: list[tuple[str, float, float, float]]) -> None:
        nonlocal bar
        if instead is not None:
            instead(Progress(done, total, {name: Estimate(*rest) for name, *rest in estimates}))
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
        bar.set_postfix_str(", ".join(shown), refresh=False)
        bar.update(done - bar.n)

    try:
        yield update
    finally:
        if bar is not None:
            bar.close()


def notify(message: str) -> None:
    print(f"viva: {message}", file=sys.stderr)
