"""Scenes whose true tracks are known: their pictures, and what a fallible detector finds there."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]

WIDTH, HEIGHT = 480, 270
FPS = 10
SECONDS = 40
TIMES = np.arange(SECONDS * FPS) / FPS
PERSON, CAR_END, CAR_SIDE = (0.55, 1.7), (1.9, 1.5), (4.4, 1.5)  # Metres wide and high.
# Most clothes and cars are dark or grey, so colours tell few of them apart.
PAINTS = np.array([[25, 25, 30]] * 4 + [[200] * 3, [120] * 3, [40, 60, 120], [160, 40, 40]])


@dataclass
class Scene:
    label: str
    things: list[Array]  # A box for every frame, which may lie outside the picture.
    pan: Array  # How far the camera has turned at each frame, in widths of the picture.
    missed: float = 0.05  # The share of things in full view that the detector misses.

    def truth(self) -> list[Array]:
        """For each stay of a thing in the picture, rows of the frame and the box."""
        tracks = []
        for boxes in self.things:
            shown = np.clip(boxes, 0, 1)
            frames = np.flatnonzero(area(shown) > 0.4 * area(boxes))
            for stay in np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1):
                if len(stay) >= 3:
                    tracks.append(np.column_stack([stay, shown[stay]]))
        return tracks

    def in_view(self, frame: int) -> list[tuple[int, Array]]:
        """The furthest comes first."""
        boxes = np.array([thing[frame] for thing in self.things])
        shown = area(np.clip(boxes, 0, 1)) > 0
        return [(i, boxes[i]) for i in np.argsort(boxes[:, 3]).tolist() if shown[i]]

    def pictures(self) -> Iterator[NDArray[np.uint8]]:
        random = np.random.default_rng(0)
        ground = random.integers(70, 170, (9, 80, 1)).repeat(30, 0).repeat(36, 1).repeat(3, 2)
        paints = PAINTS[random.integers(len(PAINTS), size=(len(self.things), 2))]
        for frame, turned in enumerate(self.pan):
            left = round((2 + turned) * WIDTH)
            picture = ground[:, left : left + WIDTH].astype(np.uint8)
            for i, (x1, y1, x2, y2) in self.in_view(frame):
                xs = np.clip([x1, x2], 0, 1) * WIDTH
                ys = np.clip([y1, (y1 + y2) / 2, y2], 0, 1) * HEIGHT
                for paint, (top, bottom) in zip(paints[i], itertools.pairwise(ys), strict=True):
                    lit = paint * (1 + 0.15 * np.sin(frame / 9 + i))
                    picture[round(top) : round(bottom), round(xs[0]) : round(xs[1])] = lit
            yield picture

    def detections(self, random: np.random.Generator) -> list[list[Array]]:
        """For each frame, rows of the score and the box, with jitter, parts and false boxes."""
        frames: list[list[Array]] = []
        for frame in range(len(TIMES)):
            frames.append(found := [])
            boxes = np.array([box for _, box in self.in_view(frame)]).reshape(-1, 4)
            for i, box in enumerate(boxes):
                shown = np.clip(box, 0, 1)
                hidden = area(intersection(shown, boxes[i + 1 :])).sum()
                visible = (area(shown) - hidden) / area(box)
                if visible < random.uniform(0.3, 0.6) or random.random() < self.missed:
                    continue
                seen = shown + random.normal(0, 0.05, 4) * np.tile(shown[2:] - shown[:2], 2)
                score = np.clip(random.normal(0.2 + 0.7 * visible, 0.1), 0.2, 1)
                found.append(np.r_[score, np.clip(seen, 0, 1)])
                if random.random() < 0.02:
                    found.append(np.r_[score * 0.8, seen[:3], (seen[1] + seen[3]) / 2])
            if random.random() < 0.2:
                corner = random.uniform(0, 0.85, 2)
                found.append(np.r_[random.uniform(0.2, 0.6), corner, corner + (0.05, 0.12)])
        return frames


def area(boxes: Array) -> Array:
    return np.asarray(np.clip(boxes[..., 2:] - boxes[..., :2], 0, None).prod(-1))


def intersection(a: Array, b: Array) -> Array:
    return np.concatenate(
        [np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])], -1
    )


def project(across: Array | float, away: Array | float, size: tuple[float, float]) -> Array:
    """The boxes of a thing on the ground, in metres from a camera that is 10 metres up."""
    scale = 1.6 / np.maximum(away, 1) + 0 * TIMES
    x, y = 0.5 + across * scale * HEIGHT / WIDTH, 10 * scale - 0.25
    half = size[0] / 2 * scale * HEIGHT / WIDTH
    return np.column_stack([x - half, y - size[1] * scale, x + half, y])


def arrivals(random: np.random.Generator, least: float, most: float) -> Array:
    times = np.cumsum(random.uniform(least, most, 200)) - 30
    return times[times < SECONDS]


def highway(random: np.random.Generator) -> Scene:
    """Four lanes at about 100 km/h, towards the camera and away."""
    cars = [
        project(lane, 30 + speed * (TIMES - passing), CAR_END)
        for lane, speed in ((-6, -25), (-2.5, -32), (2.5, 32), (6, 25))
        for passing in arrivals(random, 1, 4)
    ]
    return Scene("car", cars, 0 * TIMES)


def roadside(random: np.random.Generator) -> Scene:
    """Cars that cross the picture in little over a second."""
    cars = [
        project(speed * (TIMES - passing), lane, CAR_SIDE)
        for lane, speed in ((16, 15), (19, -18))
        for passing in arrivals(random, 1, 6)
    ]
    return Scene("car", cars, 0 * TIMES)


def car_park(random: np.random.Generator) -> Scene:
    """Parked cars that are found in every other frame, and others that drive in front of them."""
    parked = [project(across, 22, CAR_END) for across in np.arange(-10, 11, 2.5).tolist()]
    passing = [project(2 * (TIMES - at), 21, CAR_SIDE) for at in arrivals(random, 8, 15)]
    return Scene("car", parked + passing, 0 * TIMES, missed=0.5)


def queue(random: np.random.Generator) -> Scene:
    """People close together, who step forward every few seconds."""
    people = []
    for place in range(-25, 12):
        phase = (TIMES + 0.3 * place + 20) / 5
        steps = np.floor(phase) + np.minimum(1, phase % 1 * 4)
        people.append(project(0.7 * (place + steps), 15 + random.normal(0, 0.2), PERSON))
    return Scene("person", people, 0 * TIMES)


def crowd(random: np.random.Generator) -> Scene:
    """Some twenty people at a time, who wander across a square."""
    people = []
    for passing in arrivals(random, 0.3, 1.7):
        heading = random.choice([0, np.pi]) + random.normal(0, 0.4)
        heading += np.cumsum(random.normal(0, 0.03, len(TIMES)))
        speed = random.uniform(0.9, 1.7)
        path = np.cumsum([np.cos(heading), np.sin(heading)], axis=1) * speed / FPS
        frame = int(np.clip(passing * FPS, 0, len(TIMES) - 1))
        across, away = path - path[:, [frame]]
        across += np.cos(heading[frame]) * speed * (TIMES[frame] - passing)
        people.append(project(across, away + random.uniform(14, 28), PERSON))
    return Scene("person", people, 0 * TIMES)


def panning(random: np.random.Generator) -> Scene:
    """The crowd, from a camera that swings to and fro and shakes."""
    pan = 0.3 * np.tanh(3 * np.sin(TIMES / 2)) + random.normal(0, 0.004, len(TIMES))
    return Scene("person", [x - np.outer(pan, [1, 0, 1, 0]) for x in crowd(random).things], pan)


SCENES: dict[str, Callable[[np.random.Generator], Scene]] = {
    scene.__name__: scene for scene in (highway, roadside, car_park, queue, crowd, panning)
}
