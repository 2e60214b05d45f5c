"""A query on a hundredth of an hour of video in S3, with 50 ms added to each request."""

import os
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import av
import s3fs
from harness import make_video, race, record, repeat, show
from servers import gateway, s3_environment, seaweedfs

import viva

URL = "s3://videos/hour.mp4"
FPS, GOP, FRAMES = 25, 60, 90_000
STARTS = range(50 * GOP, FRAMES, 100 * GOP)  # One GOP in a hundred.
QUERY = f"SELECT corner(frame) FROM t WHERE frame_number // {GOP} % 100 = 50"


def corner(frame: Any) -> int:
    return int(frame[0, 0, 1])


def ask(database: Path, cache: Path) -> viva.Result:
    with viva.connect(database, video_cache=cache) as db:
        db.function(corner)
        result = db.sql(QUERY)
        db.drop_cache()
    return result


def read_seekable(**options: object) -> list[int]:
    found = []
    with s3fs.S3FileSystem().open(URL, **options) as file, av.open(file) as video:
        stream = video.streams.video[0]
        stream.thread_type = "AUTO"
        for start in STARTS:
            video.seek(int(start / FPS / stream.time_base), stream=stream)
            frames = (f for f in video.decode(stream) if round(f.time * FPS) >= start)
            found += [corner(next(frames).to_ndarray(format="rgb24")) for _ in range(GOP)]
    return found


def main() -> None:
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    with (
        tempfile.TemporaryDirectory() as scratch,
        seaweedfs(folder := Path(scratch)) as (port, files),
        gateway(port) as server,
    ):
        os.environ |= s3_environment(server.url)
        video = repeat(make_video(folder / "piece.mp4", 10 * GOP), FRAMES // (10 * GOP))
        size, cache = video.stat().st_size, folder / "cache"
        files.put(str(video), URL)
        with viva.connect(local := folder / "local.viva") as db:
            db.ingest("t", video)
        with viva.connect(remote := folder / "remote.viva", video_cache=cache) as db:
            db.ingest("t", URL)
        print(f"Ingest fetched {server.bytes_sent / size:.2%} of {size / 1e6:.0f} MB")

        shutil.rmtree(cache)
        server.reset()
        expected = [value for (value,) in ask(local, cache)]
        assert [value for (value,) in ask(remote, cache)] == expected
        print(f"The query fetched {server.bytes_sent / size:.2%}, in {server.requests} requests")
        print(f"The second time it fetched {ask(remote, cache).stats.bytes_fetched} bytes")
        assert all(abs(a - b) <= 3 for a, b in zip(read_seekable(), expected, strict=True))

        def cold() -> Callable[[], object]:
            shutil.rmtree(cache)
            return partial(ask, remote, cache)

        def download() -> None:
            s3fs.S3FileSystem().get_file(URL, str(video))
            ask(local, cache)

        server.delay = 0.05
        baselines: dict[str, Callable[[], Callable[[], object]]] = {
            "downloading first": lambda: download,
            "a seekable file": lambda: read_seekable,
            "a seekable file with blocks of 1 MiB": lambda: partial(
                read_seekable, block_size=2**20
            ),
            "a seekable file with no buffer": lambda: partial(read_seekable, cache_type="none"),
        }
        on_disk = {"VIVA on a local copy": lambda: partial(ask, local, cache)}
        seconds = race({"VIVA": cold} | on_disk | baselines)
    show("A hundredth of a remote hour", seconds)
    for name in baselines:
        record("A hundredth of a remote hour", name, seconds[name] / seconds["VIVA"], 5)


if __name__ == "__main__":
    main()
