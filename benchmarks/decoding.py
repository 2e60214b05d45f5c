"""Ingest, decoding every frame, and fetching a few, beside FFmpeg and the Python decoders."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np
import torch
from harness import CODECS, Contestant, ffmpeg, make_video, race, record, repeat, show
from peer import Peer

import viva
from viva.export import Recipe, write_package

PIECE, FRAMES, FPS = 240, 1200, 25
READERS = ["torchcodec", "decord", "PyAV", "OpenCV"]


def new_database(folder: Path) -> viva.Database:
    return viva.connect(Path(tempfile.mkdtemp(dir=folder), "bench.viva"))


def fetch_in_viva(video: Path, numbers: list[int]) -> Callable[[], list[Any]]:
    db = new_database(video.parent)
    query = f"SELECT frame FROM t WHERE frame_number IN ({', '.join(map(str, numbers))})"

    def fetch() -> list[Any]:
        db.ingest("t", video)
        return [frame for (frame,) in db.sql(query).rows()]

    return fetch


def are_right(images: list[Any], numbers: list[int], piece: Any) -> bool:
    """Whether each picture is closest to its own frame. Libraries round colours differently."""
    distances = (
        np.abs(piece - image[::4, ::4].astype(np.int16)).mean((1, 2, 3)) for image in images
    )
    return all(x.argmin() == n % PIECE for x, n in zip(distances, numbers, strict=True))


def measure_fetches(name: str, piece: Path, video: Path, peer: Peer) -> None:
    with av.open(piece) as container:
        truth = np.stack([f.to_ndarray(format="rgb24")[::32, ::32] for f in container.decode(0)])
    choices = {
        "One frame a second": list(range(0, FRAMES, FPS)),
        "200 random frames": sorted(np.random.default_rng(0).permutation(FRAMES)[:200].tolist()),
    }
    for work, numbers in choices.items():
        contestants: dict[str, Contestant] = {"VIVA": partial(fetch_in_viva, video, numbers)}
        ours = [image[::8, ::8] for image in fetch_in_viva(video, numbers)()]
        assert are_right(ours, numbers, truth)
        for reader in READERS:
            entry = ("peers.with_decoders.read", reader, video, numbers)
            if are_right(peer.answer(*entry), numbers, truth):
                contestants[reader] = peer.contestant(*entry)
            else:
                print(f"{reader} gives wrong frames of {name}")
        seconds = race(contestants)
        show(f"{work} of {name}", seconds)
        fastest = min(took for who, took in seconds.items() if who != "VIVA")
        record(work, f"the fastest decoder, {name}", fastest / seconds["VIVA"], 1.3)


def decode_in_viva(video: Path, package: Path) -> Callable[[], None]:
    db = new_database(video.parent)
    db.create_model("m", package)

    def decode() -> None:
        db.ingest("t", video)
        assert db.sql("SELECT count(m(frame)) FROM t").stats.calls["m"] == FRAMES

    return decode


def measure_whole(name: str, video: Path, package: Path) -> None:
    seconds = race(
        {
            "VIVA": partial(decode_in_viva, video, package),
            "ffmpeg -f null": lambda: partial(ffmpeg, "-i", video, "-f null -"),
        }
    )
    show(f"Every frame of {name}", seconds)
    record("Every frame", f"ffmpeg, {name}", seconds["ffmpeg -f null"] / seconds["VIVA"], 0.9)


def measure_ingest(name: str, video: Path) -> None:
    seconds = race(
        {
            "VIVA": lambda: partial(new_database(video.parent).ingest, "t", video),
            "ffmpeg -c copy": lambda: partial(ffmpeg, "-i", video, "-c copy -f null -"),
        }
    )
    show(f"Ingest of {video.stat().st_size >> 20} MiB of {name}", seconds)
    record("Ingest", f"ffmpeg -c copy, {name}", seconds["ffmpeg -c copy"] / seconds["VIVA"], 0.5)


def write_idle_model(folder: Path) -> Path:
    """It reads one pixel, so that a scan with it is all decoding."""
    pixel = {"resize": {"short_side": 720}, "crop": {"width": 1, "height": 1}}
    colours = {"filter": "bilinear", "mean": [0, 0, 0], "std": [1, 1, 1]}
    module = torch.nn.Flatten().eval()
    recipe = Recipe(module, "classification", pixel | colours, list("rgb"), batch_size=8)
    write_package(recipe, folder)
    return folder


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch)).chmod(0o755)
        package = write_idle_model(folder / "package")
        with Peer("decoders", folder / "home") as peer:
            for size in ("1280x720", "1920x1080"):
                for codec in CODECS:
                    name = f"{size.partition('x')[2]}p {codec}"
                    piece = make_video(folder / f"{name}.mp4", PIECE, size, codec=codec)
                    video = repeat(piece, FRAMES // PIECE)
                    measure_fetches(name, piece, video, peer)
                    measure_whole(name, video, package)
                    measure_ingest(name, repeat(piece, 100))


if __name__ == "__main__":
    main()
