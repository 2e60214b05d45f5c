"""Chosen frames as RGB arrays, from each library with a thread for each core."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import av
import cv2
import decord
import numpy as np
from harness import CORES
from torchcodec.decoders import VideoDecoder


def _torchcodec(video: Path, numbers: list[int]) -> Any:
    decoder = VideoDecoder(video, dimension_order="NHWC", num_ffmpeg_threads=CORES)
    return decoder.get_frames_at(numbers).data.numpy()


def _decord(video: Path, numbers: list[int]) -> Any:
    return decord.VideoReader(str(video), num_threads=CORES).get_batch(numbers).asnumpy()


def _pyav(video: Path, numbers: list[int]) -> Any:
    """Seeks only where that passes a keyframe."""
    images = []
    with av.open(video) as container:
        stream = container.streams.video[0]
        stream.thread_type, stream.thread_count = "AUTO", CORES
        packets = sorted((p.pts, p.is_keyframe) for p in container.demux(stream) if p.size)
        before = None
        for number in numbers:
            if before is None or any(is_key for _, is_key in packets[before + 2 : number + 1]):
                container.seek(packets[number][0], stream=stream)
                frames = container.decode(stream)
            frame = next(frame for frame in frames if frame.pts >= packets[number][0])
            images.append(frame.to_ndarray(format="rgb24"))
            before = number
    return images


def _opencv(video: Path, numbers: list[int]) -> Any:
    """Grabs frame after frame, since at these distances OpenCV's seek is slower."""
    capture = cv2.VideoCapture(str(video), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, CORES])
    images, position = [], 0
    for number in numbers:
        for _ in range(number - position):
            capture.grab()
        images.append(cv2.cvtColor(capture.read()[1], cv2.COLOR_BGR2RGB))
        position = number + 1
    return images


_READERS: dict[str, Callable[[Path, list[int]], Any]] = {
    "torchcodec": _torchcodec,
    "decord": _decord,
    "PyAV": _pyav,
    "OpenCV": _opencv,
}


def read(reader: str, video: Path, numbers: list[int]) -> Callable[[], Any]:
    """The answer is a view of one pixel in 64, which is enough to tell the frames apart."""
    return lambda: [np.asarray(image)[::8, ::8] for image in _READERS[reader](video, numbers)]
