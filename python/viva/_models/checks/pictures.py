"""The things that the checks show to models."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from viva._models.checks.canvas import Canvas, Picture, shaded

_SIDE = 256
# Each letter's stroke, in a box from -1 to 1.
_STOP = (
    [(1, -0.6), (0.5, -1), (-0.5, -1), (-1, -0.6), (-0.8, -0.2), (0.8, 0.2), (1, 0.6), (0.5, 1), (-0.5, 1), (-1, 0.6)],
    [(-1, -1), (1, -1), (0, -1), (0, 1)],
    [(-0.5, -1), (0.5, -1), (1, -0.6), (1, 0.6), (0.5, 1), (-0.5, 1), (-1, 0.6), (-1, -0.6), (-0.5, -1)],
    [(-1, 1), (-1, -1), (0.5, -1), (1, -0.7), (1, -0.2), (0.5, 0.1), (-1, 0.1)],
)  # fmt: skip

# Where each thing lies in `things`, in fractions of the picture.
THINGS = {
    "stop sign": (0.075, 0.075, 0.425, 0.425),
    "clock": (0.56, 0.06, 0.94, 0.44),
    "orange": (0.58, 0.585, 0.92, 0.915),
}

# Each line of `notice`, with the place of its top left corner in pixels.
LINES = {"Platform 27": (24, 20), "WEST GATE": (130, 96)}
_NOTICE_SIZE = (384, 160)


def stop_sign() -> Picture:
    c = Canvas(_SIDE, (150, 190, 230))
    c.paint(0.75 - c.y, (90, 120, 70), blur=0.1)
    c.paint(c.line([(0, 0), (0, 1)], 0.04), (110, 110, 115))
    octagon = np.maximum(np.maximum(abs(c.x), abs(c.y)), (abs(c.x) + abs(c.y)) / 2**0.5)
    c.paint(octagon - 0.7, (245, 245, 245))
    c.paint(octagon - 0.66, (200, 20, 30))
    for place, stroke in enumerate(_STOP):
        points = [(0.3 * (place - 1.5) + 0.09 * x, 0.2 * y) for x, y in stroke]
        c.paint(c.line(points, 0.028), (245, 245, 245))
    return c.picture()


def clock() -> Picture:
    c = Canvas(_SIDE, (200, 185, 160))
    c.paint(c.ellipse(0.03, 0.05, 0.78, 0.78), (90, 80, 70), blur=0.15, opacity=0.6)
    c.paint(c.ellipse(0, 0, 0.76, 0.76), (45, 35, 30))
    c.paint(c.ellipse(0, 0, 0.68, 0.68), (245, 243, 235))
    hours = [(hour, 0.52, 0.62, 0.016) for hour in range(12)]
    for hour, inner, outer, width in [*hours, (10.15, -0.08, 0.34, 0.025), (1.7, -0.1, 0.5, 0.017)]:
        x, y = np.sin(hour * np.pi / 6), -np.cos(hour * np.pi / 6)
        c.paint(c.line([(inner * x, inner * y), (outer * x, outer * y)], width), (20, 20, 20))
    return c.picture()


def orange() -> Picture:
    """Only its colour tells it from a ball, so it shows whether red and blue are swapped."""
    c = Canvas(_SIDE, (235, 232, 228))
    c.paint(c.ellipse(0.1, 0.62, 0.62, 0.16), (110, 95, 85), blur=0.2, opacity=0.7)
    depth = np.sqrt(np.clip(1 - (c.x**2 + c.y**2) / 0.68**2, 0, 1))
    pores = np.sin(70 * c.x + 4 * np.sin(31 * c.y)) * np.sin(64 * c.y + 4 * np.sin(37 * c.x))
    light = 0.72 + 0.28 * depth - 0.12 * (c.x + c.y) + 0.02 * pores
    c.paint(c.ellipse(0, 0, 0.68, 0.66), shaded((255, 140, 10), light))
    c.paint(
        c.ellipse(-0.22, -0.22, 0.13, 0.11) + 0.03 * pores, (255, 225, 170), blur=0.3, opacity=0.7
    )
    c.paint(c.ellipse(0.08, -0.48, 0.045, 0.03), (90, 100, 30))
    return c.picture()


def things() -> Picture:
    """Three things in one picture, since each picture costs a detector's run."""
    table = np.full((_SIDE, _SIDE, 3), (235, 232, 228), np.uint8)
    return np.vstack([np.hstack([stop_sign(), clock()]), np.hstack([table, orange()])])


def notice() -> tuple[Picture, list[tuple[float, ...]]]:
    """Printed lines, and the box of each."""
    picture = Image.new("RGB", _NOTICE_SIZE, "white")
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(36)
    boxes = []
    for text, place in LINES.items():
        pen.text(place, text, "black", font)
        boxes.append(tuple(np.divide(pen.textbbox(place, text, font), _NOTICE_SIZE * 2)))
    return np.array(picture), boxes
