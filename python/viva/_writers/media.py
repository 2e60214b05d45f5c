"""Clips, reels and images."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from viva._errors import QueryError, warn
from viva._footage import Footage, Place
from viva._progress import progress_bar
from viva._values import Window
from viva._writers.names import Target, numbered, to_file, to_files

if TYPE_CHECKING:
    from PIL.Image import Image

JPEG_QUALITY = 92


def write_clips(footage: Footage, target: Target, pad: float, sound: bool) -> list[Path]:
    places = footage.places()
    windows = _padded(places, pad)
    parts = [(x.row, x.window.video, f"{x.window.start:.2f}s.mp4") for x in places]
    files = to_files(footage, target, numbered(footage, parts))
    with progress_bar("clip") as bar:
        written: list[Path] = []
        for window, file in zip(windows, files, strict=True):
            footage.write_clip([window], file, sound, lambda _: bar(len(written), len(files), []))
            written.append(file)
    return written


def write_reel(footage: Footage, target: Target, pad: float, sound: bool) -> Path:
    windows = _padded(footage.places(), pad)
    if not windows:
        raise QueryError("there are no rows to make a reel of")
    footage.write_clip(windows, file := to_file(footage, target), sound)
    return file


def write_images(footage: Footage, target: Target, format: str) -> list[Path]:
    if (suffix := format.lower().lstrip(".")) not in ("jpg", "jpeg", "png", "webp"):
        raise QueryError(f"an image is written as jpg, png or webp, not {format}")
    places = footage.pictured(footage.places())
    files = to_files(footage, target, image_names(footage, places, suffix))
    pictures = footage.pictures([(x.frame, [], None) for x in places])
    return [
        file
        for picture, place, file in zip(pictures, places, files, strict=True)
        if save_picture(picture, place, file)
    ]


def image_names(footage: Footage, places: list[Place], suffix: str) -> list[str]:
    parts = [(x.row, x.window.video, f"{x.frame.frame_number}.{suffix}") for x in places]
    return numbered(footage, parts)


def save_picture(picture: "Image | None", place: Place, file: Path) -> bool:
    if picture is None:
        warn(f"frame {place.frame.frame_number} of {place.window.video} is damaged, and left out")
        return False
    file.parent.mkdir(parents=True, exist_ok=True)
    picture.save(file, quality=JPEG_QUALITY)
    return True


def _padded(places: list[Place], pad: float) -> list[Window]:
    if not 0 <= pad < math.inf:
        raise QueryError(f"pad is 0 seconds or more, not {pad}")
    return [Window(video, start - pad, end + pad) for _, (video, start, end), _ in places]
