"""The progress bar."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

QUIET_SECONDS = 1.0


@contextlib.contextmanager
def progress_bar(unit: str) -> Iterator[Callable[[int, int], None]]:
    """Give a callback for (done, total). Work that ends within a second shows nothing."""
    started = time.monotonic()
    bar: Any = None

    def update(done: int, total: int) -> None:
        nonlocal bar
        if bar is None:
            if time.monotonic() - started < QUIET_SECONDS:
                return
            from tqdm.auto import tqdm

            bar = tqdm(initial=done, total=total, unit=unit, leave=False, miniters=0, smoothing=0)
        bar.total = total
        bar.update(done - bar.n)

    try:
        yield update
    finally:
        if bar is not None:
            bar.close()


def notify(message: str) -> None:
    print(f"viva: {message}", file=sys.stderr)
