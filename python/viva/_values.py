"""The Python form of VIVA's own types, and the conversion of other libraries' values."""

import datetime
import decimal
import enum
import numbers
import os
import sys
import zoneinfo
from typing import Any, NamedTuple, Self

import numpy as np

from viva._errors import QueryError


class Box(NamedTuple):
    """Corners in fractions of the upright frame; (0, 0) is the top left."""

    x1: float
    y1: float
    x2: float
    y2: float


class Detection(NamedTuple):
    """One element of DETECTIONS. Its numbers lie between 0 and 1, in steps of 0.0001."""

    label: str
    score: float = 1.0
    box: Box | tuple[float, float, float, float] = Box(0.0, 0.0, 1.0, 1.0)

    @property
    def track_id(self) -> int | None:
        """None unless it comes from `track`."""
        return None


class TrackedDetection(Detection):
    """A Detection with a `track_id`. It unpacks as one does, into three."""

    _track_id: int

    def __new__(cls, label: str, score: float, box: Box, track_id: int) -> Self:
        self = super().__new__(cls, label, score, box)
        self._track_id = track_id
        return self

    @property
    def track_id(self) -> int:
        return self._track_id

    def _asdict(self) -> dict[str, Any]:
        return super()._asdict() | {"track_id": self.track_id}

    def __getnewargs__(self) -> tuple[object, ...]:
        return (*self, self.track_id)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TrackedDetection) and (
            self.__getnewargs__() == other.__getnewargs__()
        )

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.__getnewargs__())

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, track_id={self.track_id})"


class Window(NamedTuple):
    """The interval from `start` up to `end` of a video, in seconds from its first frame."""

    video: str
    start: float
    end: float


class Event(NamedTuple):
    """A window that a running query has found. A provisional one may yet change or be left out."""

    window: Window
    is_provisional: bool


def unix_micros(time: datetime.datetime) -> int:
    """A time without a zone counts as UTC."""
    zoned = time if time.utcoffset() is not None else time.replace(tzinfo=datetime.UTC)
    return (
        zoned - datetime.datetime.fromtimestamp(0, datetime.UTC)
    ) // datetime.timedelta.resolution


def in_zone(utc: datetime.datetime, zone: str) -> datetime.datetime:
    return utc.replace(tzinfo=datetime.UTC).astimezone(zoneinfo.ZoneInfo(zone))


def plain(value: Any) -> object:
    """One step towards a built-in type, for a value that the engine does not take as it is."""
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, datetime.datetime):
        return datetime.datetime.combine(value.date(), value.timetz())
    if isinstance(value, datetime.timedelta):
        return datetime.timedelta(value.days, value.seconds, value.microseconds)
    if isinstance(value, np.timedelta64):
        return value.astype("timedelta64[us]").tolist()
    if isinstance(value, np.datetime64) and np.datetime_data(value.dtype)[0] == "ns":
        return value.astype("datetime64[us]").tolist()
    if hasattr(value, "convert") and hasattr(value, "__array_interface__"):  # Pillow
        return np.asarray(value.convert("RGB"))
    if hasattr(value, "tolist"):  # NumPy, pandas and PyTorch
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, decimal.Decimal | numbers.Real):
        return float(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, range):
        return list(value)
    raise QueryError(f"SQL has no type for a Python {type(value).__name__}")
