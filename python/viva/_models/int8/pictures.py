"""Pictures that stand in for footage when a model is calibrated on none."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from viva._models.int8.network import Array

_PICTURES = 16
_USUAL_SIZE = {"width": 480, "height": 320}  # For a model that takes any.
# What the engine does for tasks whose manifests do not say.
_NORMALISATION = {
    "face_detection": {"mean": 0, "std": 1 / 255},
    "text_detection": {"mean": 0.5, "std": 0.5},
    "text_recognition": {"mean": 0.5, "std": 0.5},
}
_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789      "


def draw_inputs(manifest: dict[str, Any], declared_shape: list[int]) -> Iterator[Array]:
    """Inputs [1, 3, height, width] for a package's main graph. They are always the same."""
    how = manifest["preprocessing"] | _NORMALISATION.get(manifest["task"], {})
    draw, size = _draw_scene, _USUAL_SIZE | (how.get("crop") or how.get("resize", {}))
    if manifest["task"] == "text_recognition":
        draw, size = _draw_line, {"width": how["min_width"], "height": how["height"]}
    height, width = declared_shape[2:] or (0, 0)
    for seed in range(_PICTURES):
        picture = draw(width or size["width"], height or size["height"], seed)
        yield ((np.asarray(picture) / 255 - how["mean"]) / how["std"]).transpose(2, 0, 1)[None]


def _draw_scene(width: int, height: int, seed: int) -> Image.Image:
    """Shapes of all sizes that hide one another, as things in a photograph do, and some words."""
    random = np.random.RandomState(seed)  # Its stream is the same in every release of NumPy.
    side = max(width, height)
    contrast, saturation = random.uniform(0.5, 1.1), random.uniform(0.03, 0.25)

    def colour() -> tuple[int, ...]:
        rgb = 0.47 + contrast * (random.uniform(-0.5, 0.5) + saturation * random.randn(3))
        return tuple(int(x) for x in 255 * rgb.clip(0, 1))

    picture = Image.new("RGB", (2 * width, 2 * height), colour())
    pen = ImageDraw.Draw(picture)
    for rank in range(1, int(20 * 1.5 ** (seed % 8))):
        centre = random.rand(2) * picture.size
        reach = side * rank**-0.6 * random.uniform(0.2, 1, 2)
        box = [*(centre - reach), *(centre + reach)]
        match random.randint(4):
            case 0:
                pen.rectangle(box, colour())
            case 1:
                pen.polygon((centre + reach * random.randn(5, 2)).ravel().tolist(), colour())
            case _:
                pen.ellipse(box, colour())
    for _ in range(seed % 4):
        font = ImageFont.load_default(max(8, side * random.uniform(0.03, 0.15)))
        pen.text(tuple(random.rand(2) * picture.size * 0.8), _words(random), colour(), font)
    return _as_filmed(picture, random)


def _draw_line(width: int, height: int, seed: int) -> Image.Image:
    """One line of text, dark on light or light on dark."""
    random = np.random.RandomState(seed)
    shades = [tuple(random.randint(least, least + 90, 3).tolist()) for least in (0, 166)]
    ink, paper = shades if seed % 3 else shades[::-1]
    picture = Image.new("RGB", (2 * width, 2 * height), paper)
    font = ImageFont.load_default(height * random.uniform(1.1, 1.8))
    ImageDraw.Draw(picture).text(
        (8, height), _words(random), ink, font, "lm", stroke_width=seed % 3
    )
    return _as_filmed(picture, random)


def _words(random: np.random.RandomState) -> str:
    return "".join(random.choice(list(_LETTERS), random.randint(4, 18)))


def _as_filmed(picture: Image.Image, random: np.random.RandomState) -> Image.Image:
    """Half the size, with a lens's blur, and light and texture that vary at every scale."""
    picture = picture.filter(ImageFilter.GaussianBlur(random.uniform(0, 2))).reduce(2)
    pixels: Array = np.asarray(picture, np.float32)
    for cells in (3, 8, 24, 72, 216):
        grain = Image.fromarray(random.randn(cells, cells).astype(np.float32))
        shading = np.asarray(grain.resize(picture.size, Image.Resampling.BICUBIC))[..., None]
        pixels = pixels * (1 + random.uniform(0, 0.3) * cells**-0.3 * shading)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
