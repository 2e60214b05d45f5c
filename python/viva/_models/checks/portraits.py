"""Faces of nobody, shaded well enough for face models to take them for people."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from viva._models.checks.canvas import Canvas, Colour, Field, Picture, shaded

type Expression = Literal["neutral", "grin", "frown"]

_SIDE = 160
# Where a face lies in its portrait at a zoom of 1, in fractions of the picture.
FACE_BOX = (0.28, 0.23, 0.72, 0.8)


@dataclass(frozen=True)
class Person:
    """Lengths are in the canvas's units, and widths are from the middle of the face."""

    skin: Colour
    hair: Colour
    width: float
    eye_spacing: float
    eye_height: float
    brow_lift: float
    brow_thickness: float
    nose_length: float
    nose_width: float
    lip_thickness: float
    has_beard: bool = False


PEOPLE = (
    Person((232, 188, 165), (150, 110, 60), 0.43, 0.18, 0.042, 0.15, 0.010, 0.20, 0.065, 0.035),
    Person((140, 95, 70), (25, 20, 20), 0.48, 0.225, 0.034, 0.13, 0.018, 0.19, 0.125, 0.055),
    Person(
        (205, 155, 125), (50, 38, 32), 0.45, 0.175, 0.026, 0.075, 0.030, 0.29, 0.085, 0.018, True
    ),
)


def portrait(
    person: Person, expression: Expression = "neutral", zoom: float = 1, tilt: float = 0
) -> Picture:
    c = Canvas(_SIDE, (150, 165, 180), zoom, tilt)
    c.paint(c.ellipse(0, -0.2, person.width + 0.08, 0.6), person.hair, blur=0.05)
    c.paint(c.line([(0, 0.4), (0, 1)], 0.25), np.multiply(person.skin, 0.68))
    c.paint(c.ellipse(0, 1.3, 0.95, 0.48), (55, 65, 90))
    for side in (-1, 1):
        c.paint(c.ellipse(side * person.width, 0.03, 0.06, 0.13), np.multiply(person.skin, 0.75))
    head = c.ellipse(0, 0.02, person.width, 0.64)
    depth = np.sqrt(np.clip(-head / person.width, 0, 1))
    c.paint(head, shaded(person.skin, 0.66 + 0.4 * depth - 0.08 * c.x))
    c.paint(np.maximum(head - 0.05, c.y + 0.47 - 0.9 * c.x**2), person.hair, blur=0.06)
    if person.has_beard:
        beard = np.maximum(head, person.nose_length - 0.04 - 0.5 * c.x**2 - c.y)
        c.paint(beard, person.hair, blur=0.08, opacity=0.6)
    for side in (-1, 1):
        _paint_eye(c, person, expression, side)
    _paint_nose(c, person)
    _paint_mouth(c, person, expression)
    return c.picture()


def _shade(c: Canvas, person: Person, shape: Field, light: float, blur: float) -> None:
    c.paint(shape, np.multiply(person.skin, light), blur=blur, opacity=0.6)


def _paint_eye(c: Canvas, person: Person, expression: Expression, side: int) -> None:
    x, y = side * person.eye_spacing, -0.1
    height = person.eye_height * (0.7 if expression == "grin" else 1)
    _shade(c, person, c.ellipse(x, y - 0.01, 0.125, 0.075), 0.6, 0.1)
    eye = c.ellipse(x, y, 0.085, height)
    c.paint(c.ellipse(x, y - 0.01, 0.095, height + 0.004), (45, 30, 25))
    c.paint(eye, (215, 205, 200))
    c.paint(np.maximum(eye, c.ellipse(x, y - 0.005, 0.042, 0.042)), np.multiply(person.hair, 0.7))
    c.paint(c.ellipse(x, y - 0.005, 0.018, 0.018), (10, 10, 10))
    top = y - person.brow_lift
    inner = top + (-0.04 if expression == "frown" else 0.015)
    brow = [(x - side * 0.09, inner), (x + side * 0.03, top - 0.01), (x + side * 0.12, top + 0.03)]
    c.paint(c.line(brow, person.brow_thickness), np.multiply(person.hair, 0.7), blur=0.03)


def _paint_nose(c: Canvas, person: Person) -> None:
    tip, width = person.nose_length - 0.1, person.nose_width
    for side in (-1, 1):
        _shade(c, person, c.line([(side * 0.055, -0.08), (side * width, tip)], 0.014), 0.68, 0.07)
    _shade(c, person, c.ellipse(0, tip + 0.035, width, 0.035), 0.5, 0.05)
    _shade(c, person, c.line([(0, -0.1), (0, tip - 0.02)], 0.022), 1.15, 0.05)
    for side in (-1, 1):
        nostril = c.ellipse(side * width * 0.55, tip + 0.03, 0.024, 0.013)
        c.paint(nostril, np.multiply(person.skin, 0.25), blur=0.02)


def _paint_mouth(c: Canvas, person: Person, expression: Expression) -> None:
    y = person.nose_length / 2 + 0.21
    width, lift, opening = {
        "neutral": (0.16, 0.0, 0.004),
        "grin": (0.235, 0.06, 0.115),
        "frown": (0.16, -0.06, 0.004),
    }[expression]
    across = (c.x / width) ** 2
    upper = y - opening / 4 - lift * across
    lower = upper + opening * (1 - across)
    lip = person.lip_thickness * (1 - across) * (0.7 if expression == "grin" else 1)
    if expression == "grin":
        for side in (-1, 1):
            _shade(c, person, c.ellipse(side * 0.26, 0.07, 0.09, 0.07), 1.12, 0.12)
            fold = [(person.nose_width + 0.02, y - 0.2), (0.24, y - 0.13), (0.285, y - 0.04), (0.25, y + 0.1)]  # fmt: skip
            _shade(c, person, c.line([(side * x, at) for x, at in fold], 0.013), 0.5, 0.05)

    def between(top: Field, bottom: Field) -> Field:
        return np.maximum(np.maximum(top - c.y, c.y - bottom), abs(c.x) - width)

    _shade(c, person, c.ellipse(0, y + opening + 0.09, 0.1, 0.02), 0.65, 0.07)
    lips = np.multiply(person.skin, (0.82, 0.58, 0.62))
    c.paint(between(upper - 0.8 * lip, lower + 1.2 * lip), lips, blur=0.02)
    c.paint(between(upper - 0.005, lower + 0.005), (55, 20, 22))
    if expression == "grin":
        light = 1 - 0.45 * across - 0.15 * np.cos(c.x * 65) ** 8
        teeth = between(upper + 0.004, np.minimum(upper + 0.07, lower - 0.012))
        c.paint(teeth, shaded((245, 240, 230), light))
