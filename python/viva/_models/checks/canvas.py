"""Paints soft-edged shapes with NumPy, so that a picture is the same with any Pillow."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

type Field = NDArray[np.float64]  # A number for each pixel.
type Colour = Sequence[float] | NDArray[np.float64]
type Picture = NDArray[np.uint8]


class Canvas:
    """A square in which x and y run from -1 to 1, rightwards and downwards, at a `zoom` of 1.

    A shape is the field of each pixel's distance from its outline, which is negative within it.
    """

    def __init__(self, side: int, colour: Colour, zoom: float = 1, tilt: float = 0) -> None:
        y, x = (np.mgrid[:side, :side] + 0.5) / (side / 2) - 1
        self.x: Field = (x * np.cos(tilt) + y * np.sin(tilt)) / zoom
        self.y: Field = (y * np.cos(tilt) - x * np.sin(tilt)) / zoom
        self._pixel = 2 / side / zoom
        self._rgb = np.full((side, side, 3), colour, float)

    def ellipse(self, x: float, y: float, half_width: float, half_height: float) -> Field:
        radius = np.hypot((self.x - x) / half_width, (self.y - y) / half_height)
        return np.asarray((radius - 1) * min(half_width, half_height))

    def line(self, points: Sequence[tuple[float, float]], half_width: float) -> Field:
        place = self.x + 1j * self.y
        nearest = np.full(place.shape, np.inf)
        for start, end in pairwise(complex(*point) for point in points):
            along = np.clip(((place - start) / (end - start)).real, 0, 1)
            nearest = np.minimum(nearest, abs(place - start - along * (end - start)))
        return nearest - half_width

    def paint(self, shape: Field, colour: Colour, *, blur: float = 0, opacity: float = 1) -> None:
        """`colour` may also be one for each pixel."""
        cover = opacity * np.clip(0.5 - shape / max(blur, 1.5 * self._pixel), 0, 1)[..., None]
        self._rgb += cover * (np.asarray(colour) - self._rgb)

    def picture(self) -> Picture:
        return np.clip(self._rgb, 0, 255).round().astype(np.uint8)


def shaded(colour: Colour, light: Field) -> NDArray[np.float64]:
    return np.asarray(colour) * light[..., None]
