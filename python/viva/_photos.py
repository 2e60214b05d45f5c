"""The arguments of `enroll_face`, as the engine takes them."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from viva._errors import QueryError
from viva._values import Box, Detection

type Photo = str | os.PathLike[str] | NDArray[np.uint8]


def to_sources(photos: Photo | Iterable[Photo]) -> list[bytes | NDArray[np.uint8]]:
    is_one = isinstance(photos, str | bytes | np.ndarray) or not isinstance(photos, Iterable)
    several: Any = [photos] if is_one else photos
    return [_to_source(photo) for photo in several]


def _to_source(photo: object) -> bytes | NDArray[np.uint8]:
    if isinstance(photo, str | bytes | os.PathLike):
        return os.fsencode(photo)
    if not isinstance(photo, np.ndarray):
        raise QueryError(f"a photo is a path or a NumPy array, not a {type(photo).__name__}")
    if photo.dtype != np.uint8 or photo.shape[2:] != (3,):
        raise QueryError(
            "an image must be RGB, as uint8 of the shape (height, width, 3), "
            f"not {photo.dtype} of the shape {photo.shape}"
        )
    return np.ascontiguousarray(photo)


def to_corners(box: Detection | Iterable[float] | None) -> Box | None:
    if box is None:
        return None
    try:
        return Box(*map(float, box.box if isinstance(box, Detection) else box))
    except (TypeError, ValueError):
        raise QueryError(f"box must be a Detection or (x1, y1, x2, y2), not {box!r}") from None
