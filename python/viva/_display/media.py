"""Thumbnails, clips and sounds, within the page."""

import io
import tempfile
import wave
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from viva import _engine
from viva._display.markup import FAINT, Html, data_url, tag
from viva._footage import Footage
from viva._values import Detection, Window

SIDE = 320


def thumbnail(
    footage: Footage,
    frame: _engine.FrameRef,
    boxes: list[Detection],
    side: int,
    row: int | None = None,
) -> Html:
    """With a `row`, it shows that row's track too."""
    if not footage.has_picture(frame):
        return tag("span", "no picture", style=FAINT)
    url = _jpeg(footage, frame, boxes, row)
    if url is None:
        return tag("span", "a damaged frame", style=FAINT)
    style = f"max-width:{side}px;max-height:{side}px"
    return tag("img", src=url, alt=f"frame {frame.frame_number}", style=style)


def player(footage: Footage, window: Window, frame: _engine.FrameRef, row: int) -> Html:
    """A clip of the window, with its first frame for viewers that drop the video element."""
    with tempfile.TemporaryDirectory() as folder:
        footage.write_clip([window], file := Path(folder, "clip.mp4"), True, lambda _: None)
        content = file.read_bytes()
    if not footage.has_picture(frame):
        return tag("audio", src=data_url("audio/mp4", content), controls="")
    clip = data_url("video/mp4", content)
    poster = _jpeg(footage, frame, [], row) or ""
    style = f"max-width:{SIDE}px;max-height:{SIDE}px;display:block"
    fallback = tag("img", src=poster, alt="the clip's first frame")
    # The controls of a clip at rest would hide much of so small a picture.
    playing = dict.fromkeys(["controls", "autoplay", "muted", "loop", "playsinline"], "")
    return tag("video", fallback, src=clip, poster=poster, style=style, **playing)


def sound(samples: NDArray[np.float32]) -> Html:
    with wave.open(content := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, _engine.AUDIO_RATE, 0, "NONE", ""))
        file.writeframes((32767 * samples.clip(-1, 1)).astype("<i2").tobytes())
    return tag("audio", src=data_url("audio/wav", content.getvalue()), controls="")


def _jpeg(
    footage: Footage, frame: _engine.FrameRef, boxes: list[Detection], row: int | None
) -> str | None:
    [picture] = footage.pictures([(frame, boxes, row)])
    if picture is None:
        return None
    picture.save(content := io.BytesIO(), "jpeg", quality=85, subsampling=0)
    return data_url("image/jpeg", content.getvalue())
