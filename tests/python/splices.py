"""Splices real footage into clips with known cuts, and adds what is easily taken for one."""

import itertools
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from footage import ffmpeg
from PIL import Image, ImageDraw, ImageFilter

WIDTH, HEIGHT = 320, 180
FPS = 24
# Model-labelled: the first frame of each new shot of tears-of-steel.webm, from the frames around
# every cut that either VIVA or PySceneDetect proposed.
FILM_CUTS = [
    52, 122, 158, 221, 309, 715, 788, 872, 901, 987, 1127, 1157, 1203, 1234, 1246, 1284, 1345, 1378,
    1430, 1472, 1525, 1571, 1618, 1650, 1689,
]  # fmt: skip
type Frames = list[np.ndarray]  # RGB in single precision, from 0 to 255.


def read_take(path: Path, first: int = 0, frames: int = 70) -> list[Image.Image]:
    """Some frames of one shot, large enough to crop."""
    width, height = 2 * WIDTH, 2 * HEIGHT
    chosen = f"trim=start_frame={first},scale={width}:{height}:flags=area"
    raw = ffmpeg(
        "-i", path, f"-an -vf {chosen} -frames:v {frames} -fps_mode passthrough",
        "-f rawvideo -pix_fmt rgb24 -",
    )  # fmt: skip
    return list(map(Image.fromarray, np.frombuffer(raw, np.uint8).reshape(-1, height, width, 3)))


@dataclass
class Splice:
    frames: Frames = field(default_factory=list)
    # For each boundary, the first and the last frame that may begin the new shot.
    boundaries: list[tuple[int, int]] = field(default_factory=list)

    def cut_to(self, shot: Frames) -> "Splice":
        if self.frames:
            self.boundaries.append((len(self.frames), len(self.frames)))
        self.frames += shot
        return self

    def dissolve_to(self, shot: Frames, length: int) -> "Splice":
        first = len(self.frames) - length
        for i, share in enumerate(np.linspace(0, 1, length + 2, dtype=np.float32)[1:-1]):
            self.frames[first + i] = (1 - share) * self.frames[first + i] + share * shot[i]
        self.boundaries.append((first, first + length))
        self.frames += shot[length:]
        return self

    def fade_to(self, shot: Frames, length: int, black: int) -> "Splice":
        first = len(self.frames) - length
        self.dissolve_to([0 * shot[0]] * (2 * length + black), length).dissolve_to(shot, length)
        self.boundaries[-2:] = [(first, self.boundaries[-1][1])]
        return self

    def through(self, effect: Callable[[np.ndarray], np.ndarray]) -> "Splice":
        self.frames = list(map(effect, self.frames))
        return self

    def write(self, path: Path, options: str = "-g 60") -> Path:
        """No keyframe marks a cut."""
        ffmpeg(
            f"-f rawvideo -pix_fmt rgb24 -s {WIDTH}x{HEIGHT} -framerate {FPS} -i - -threads 1",
            f"-c:v libx264 -preset superfast -crf 23 -sc_threshold 0 -pix_fmt yuv420p {options}",
            path,
            stdin=b"".join(f.clip(0, 255).astype(np.uint8).tobytes() for f in self.frames),
        )
        return path


def compare(found: Iterable[int], truth: Sequence[tuple[int, int]]) -> tuple[int, int, int]:
    """How many boundaries are right, invented and missed."""
    found = list(found)
    right = sum(any(first <= frame <= last for frame in found) for first, last in truth)
    return right, len(found) - right, len(truth) - right


class Studio:
    """Makes a random clip of each of the KINDS. No two takes may show the same place."""

    def __init__(self, takes: Sequence[list[Image.Image]], seed: int) -> None:
        self.random = random.Random(seed)
        self.noise = np.random.default_rng(seed).normal(size=(2 * HEIGHT, 2 * WIDTH, 1))
        self.takes = itertools.cycle(self.random.sample(takes, len(takes)))

    def film(self, views, take=None, blur: bool = False) -> Frames:
        """A view is (x, y, size) in shares of the picture, with x and y from 0 to 1."""
        take = take or next(self.takes)
        to_and_fro = take + take[-2:0:-1]
        start = self.random.randrange(len(take))

        def crop(picture, x, y, size):
            left, top = (1 - size) * x * picture.width, (1 - size) * y * picture.height
            box = (left, top, left + size * picture.width, top + size * picture.height)
            return np.asarray(picture.resize((WIDTH, HEIGHT), Image.BILINEAR, box), np.float32)

        frames = []
        views = np.clip(views, 0, 0.9999)
        for i, view in enumerate(views):
            picture = to_and_fro[(start + i) % len(to_and_fro)]
            step = (views[max(i - 1, 0)] - view) / 6
            moments = range(3 if blur and step.any() else 1)
            frames.append(sum(crop(picture, *view + k * step) for k in moments) / len(moments))
        return frames

    def shot(self, length: int = 0, take=None) -> Frames:
        view = (self.random.random(), self.random.random(), self.random.uniform(0.75, 1))
        return self.film([view] * (length or self.random.randint(24, 44)), take)

    def panned(self, length: int) -> Frames:
        """It rests, and then swings to and fro by up to 7% to 18% of the picture a frame."""
        size = self.random.uniform(0.3, 0.45)
        speed = self.random.uniform(0.07, 0.18) * size / (1 - size)
        swing = 0.5 - 0.5 * np.cos(2 * speed * np.arange(-8, length - 8).clip(0))
        height, tilt = self.random.uniform(0.3, 0.6), self.random.uniform(-0.3, 0.3)
        views = [(x, height + tilt * x, size) for x in swing]
        return self.film(views, blur=self.random.random() < 0.5)

    def cuts(self, *shots: Frames) -> Splice:
        splice = Splice()
        for shot in shots or [self.shot() for _ in range(3)]:
            splice.cut_to(shot)
        return splice

    def short_shots(self) -> Splice:
        return self.cuts(*(self.shot(n) for n in (20, self.random.randint(2, 5), 8, 12, 20)))

    def reverse_shots(self) -> Splice:
        one, other = self.shot(60), self.shot(50)
        return self.cuts(one[:20], other[:14], one[20:40], other[14:], one[40:])

    def similar_views(self) -> Splice:
        take = next(self.takes)
        views = [(0.5, 0.5, 1), (0.1, 0.5, 0.7), (0.9, 0.4, 0.7), (0.5, 0.5, 0.8)]
        return self.cuts(*(self.film([view] * 22, take) for view in views))

    def black_and_white(self) -> Splice:
        grey = np.full((3, 3), 1 / 3, np.float32)
        return self.cuts().through(lambda frame: frame @ grey)

    def with_noise(self, frame: np.ndarray, amount: float) -> np.ndarray:
        y, x = self.random.randrange(HEIGHT), self.random.randrange(WIDTH)
        return frame + (amount * self.noise[y : y + HEIGHT, x : x + WIDTH]).astype(np.float32)

    def dark(self) -> Splice:
        gain = self.random.uniform(0.08, 0.2)
        return self.cuts().through(lambda frame: self.with_noise(gain * frame + 3, 2))

    def noisy(self) -> Splice:
        amount = self.random.uniform(10, 25)
        return self.cuts().through(lambda frame: self.with_noise(0.6 * frame, amount))

    def mixed(self) -> Splice:
        return self.cuts(self.shot(), self.shot(50)).dissolve_to(self.shot(50), 16)

    def letterbox(self) -> Splice:
        bar = self.random.randint(22, 40)
        window = np.pad(np.ones(HEIGHT - 2 * bar, np.float32), bar)[:, None, None]
        return self.mixed().through(lambda frame: frame * window)

    def banner(self) -> Splice:
        height = self.random.randint(40, 65)
        banner = Image.new("RGB", (WIDTH, height), (170, 10, 20))
        ImageDraw.Draw(banner).text((6, 2), "BREAKING: Bridge shut\n12:30 Live", font_size=24)
        return self.mixed().through(
            lambda frame: np.concatenate([frame[:-height], np.asarray(banner, np.float32)])
        )

    def flashed(self, shot: Frames) -> Frames:
        gain, glare = self.random.choice([(1, 255), (2, 60), (1, 130), (3, 10)])
        length, pause = self.random.randint(1, 4), self.random.randint(2, 9)
        for first in range(14, len(shot) - 10, length + pause)[: self.random.randint(1, 5)]:
            shot[first : first + length] = [gain * f + glare for f in shot[first : first + length]]
        return shot

    def flashes(self) -> Splice:
        return self.cuts(self.flashed(self.shot(50)), self.flashed(self.shot(50)))

    def pans(self) -> Splice:
        return self.cuts(self.panned(45), self.panned(45))

    def flashes_in_pans(self) -> Splice:
        return self.cuts(self.flashed(self.panned(45)), self.flashed(self.panned(45)))

    def zooms(self) -> Splice:
        sizes = [1] * 12 + [*np.geomspace(1, 0.3, self.random.randint(8, 24))] + [0.3] * 12
        inwards = [(0.5, 0.5, size) for size in sizes]
        return self.cuts(self.film(inwards), self.film(inwards[::-1]))

    def shaking(self) -> Splice:
        def shaken():
            jolts = [(self.random.gauss(0.5, 0.1), self.random.gauss(0.5, 0.1)) for _ in range(36)]
            return self.film([(x, y, 0.75) for x, y in jolts], blur=True)

        return self.cuts(shaken(), shaken())

    def repeated_frames(self) -> Splice:
        times = self.random.choice([2, 2, 3])
        shots = (self.panned(45), self.shot(), self.panned(45))
        return self.cuts(*([shot[i // times * times] for i in range(len(shot))] for shot in shots))

    def blob(self, x: float, y: float, radius: float, softness: float) -> np.ndarray:
        """1 within the radius, and 0 well outside it. All are in widths of the picture."""
        rows, columns = np.indices((HEIGHT, WIDTH), np.float32) / WIDTH
        return ((radius - np.hypot(columns - x, rows - y)) / softness + 1).clip(0, 1)[..., None]

    def clouds(self) -> np.ndarray:
        spots = Image.frombytes("L", (16, 9), self.random.randbytes(16 * 9))
        smooth = spots.resize((WIDTH, HEIGHT), Image.BICUBIC).filter(ImageFilter.BoxBlur(3))
        return np.asarray(smooth, np.float32)[..., None] / 255

    def explosion(self) -> Splice:
        shot, flames = self.shot(70), self.clouds()
        x, radius = self.random.uniform(0.3, 0.7), self.random.uniform(0.25, 0.6)
        growth, length = self.random.randint(1, 4), self.random.randint(14, 36)
        for i in range(length):
            flames = 0.6 * flames + 0.4 * self.clouds()
            left = 1 - i / length
            ball = self.blob(x, 0.3, radius * min(1, (i + 1) / growth), 0.1) * min(1, 2 * left)
            fire = np.float32([420, 260, 90]) * (flames + 0.4 * left)
            shot[15 + i] = (1 - ball) * shot[15 + i] * (1 + left) + ball * fire
        return self.cuts(shot, self.shot())

    def hand(self) -> Splice:
        shot, skin = self.shot(85), 0.7 + 0.3 * self.clouds()
        way, stay = self.random.randint(2, 8), self.random.randint(6, 36)
        tone = np.float32([200, 130, 110]) * self.random.uniform(0.05, 0.8)
        places = [*np.linspace(-0.8, 0.5, way + 1), *[0.5] * stay, *np.linspace(0.5, 1.8, way + 1)]
        for i, x in enumerate(places):
            cover = self.blob(x, 0.3, 0.65, 0.12)
            shot[14 + i] = (1 - cover) * shot[14 + i] + cover * tone * np.roll(skin, i, axis=0)
        return self.cuts(shot, self.shot())

    def lamps(self) -> Splice:
        def switched(shot):
            glow = self.blob(self.random.random(), 0.1, 0.1, 1) * np.float32([1, 0.9, 0.6])
            off = self.random.uniform(0.1, 0.4)
            lit = self.random.choice([range(18), range(18, 60), range(18, 40)])
            light = [0.5 + glow if i in lit else off for i in range(len(shot))]
            return [self.with_noise(f * gain, 2) for f, gain in zip(shot, light, strict=True)]

        return self.cuts(switched(self.shot(60)), switched(self.shot(60)))

    def fade(self) -> Splice:
        length, black = self.random.randint(5, 24), self.random.choice([0, 0, 4, 20])
        return self.cuts(self.shot(50)).fade_to(self.shot(50), length, black)

    def dissolve(self) -> Splice:
        length = self.random.randint(6, 48)
        return self.cuts(self.shot(length + 24)).dissolve_to(self.shot(length + 24), length)


KINDS: dict[str, Callable[[Studio], Splice]] = {
    make.__name__.replace("_", " "): make
    for make in (
        Studio.cuts, Studio.short_shots, Studio.reverse_shots, Studio.similar_views,
        Studio.black_and_white, Studio.dark, Studio.noisy, Studio.letterbox, Studio.banner,
        Studio.flashes, Studio.pans, Studio.flashes_in_pans, Studio.zooms, Studio.shaking,
        Studio.repeated_frames, Studio.explosion, Studio.hand, Studio.lamps, Studio.fade,
        Studio.dissolve,
    )
}  # fmt: skip
