"""Clips, reels and images."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from viva._errors import QueryError, warn
from viva._footage import Footage, Place
from viva._progress import progress_bar
from viva._values import Window
from viva._writers.names import Target, numbered, to_file, to_folder

if TYPE_CHECKING:
    from PIL.Image import Image

JPEG_QUALITY = 92


def write_clips(footage: Footage, target: Target, pad: float, sound: bool) -> list[Path]:
    places = footage.places()
    windows = _padded(places, pad)
    folder = to_folder(target)
    files: list[Path] = []
    with progress_bar("clip") as bar:
        for place, window in zip(places, windows, strict=True):
            ending = f"{place.window.start:.2f}s.mp4"
            file = folder / numbered(place.row, places[-1].row + 1, window.video, ending)
            footage.write_clip([window], file, sound, lambda _: bar(len(files), len(places), []))
            files.append(file)
    return files


def write_reel(footage: Footage, target: Target, pad: float, sound: bool) -> Path:
    windows = _padded(footage.places(), pad)
    if not windows:
        raise QueryError("there are no rows to make a reel of")
    footage.write_clip(windows, file := to_file(target), sound)
    return file


def write_images(footage: Footage, target: Target, format: str) -> list[Path]:
    if (suffix := format.lower().lstrip(".")) not in ("jpg", "jpeg", "png", "webp"):
        raise QueryError(f"an image is written as jpg, png or webp, not {format}")
    places = footage.places()
    folder = to_folder(target)
    files = []
    for place, picture in zip(
        places, footage.pictures([(x.frame, []) for x in places]), strict=True
    ):
        file = folder / image_name(place, places[-1].row + 1, suffix)
        if save_picture(picture, place, file):
            files.append(file)
    return files


def image_name(place: Place, rows: int, suffix: str) -> str:
    return numbered(place.row, rows, place.window.video, f"{place.frame.frame_number}.{suffix}")


def save_picture(picture: "Image | None", place: Place, file: Path) -> bool:
    if picture is None:
        warn(f"frame {place.frame.frame_number} of {place.window.video} is damaged, and left out")
        return False
    picture.save(file, quality=JPEG_QUALITY)
    return True


def _padded(places: list[Place], pad: float) -> list[Window]:
    if not 0 <= pad < math.inf:
        raise QueryError(f"pad is 0 seconds or more, not {pad}")
    return [Window(video, start - pad, end + pad) for _, (video, start, end), _ in places]
