"""The arguments of `Database.correct` and `Database.review`."""

import os
from collections.abc import Iterable, Mapping

from viva._engine import Expr, col
from viva._errors import QueryError
from viva._values import Window

# Values, or the words on each one's button.
type Choices = Iterable[object] | Mapping[str, object]

_ROUNDING = 1e-6  # Seconds


def rows_at(
    video: str | os.PathLike[str] | None, time: float | None, window: Window | None
) -> Expr:
    """The condition for the rows on screen in the window, in the video, or at its `time`."""
    if window is not None and (video, time) == (None, None):
        video, start, end = window
    elif window is None and video is not None:
        start, end = (0, float("inf")) if time is None else (time, time + 2 * _ROUNDING)
    else:
        raise QueryError("a correction needs either a window, or a video and perhaps a time")
    name = os.fsdecode(video)
    return (
        col("video").isin(name, os.path.abspath(os.path.expanduser(name)))
        & (col("time") < end - _ROUNDING)
        & (col("time") + col("duration") > start + _ROUNDING)
    )
