"""How soon a subscription hears of an event, and what an overload does to it."""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

import av
import psutil
from harness import ffmpeg, record, sample
from senders import sending, to_rtsp, wait_until
from servers import mediamtx

import viva

RATE = 25
GOP_SECONDS = 1
OVERLOAD = 4
OVERLOAD_SECONDS = 300


def make_tape(path: Path) -> Path:
    """720p street footage, as a camera encodes it. It goes black at every phase of a GOP."""
    blink = "drawbox=c=black:t=fill:enable='gte(mod(n,103),93)'"
    codec = f"-preset veryfast -tune zerolatency -g {RATE * GOP_SECONDS} -sc_threshold 0"
    frames = f"-frames:v 2650 -vf scale=1280:720,{blink} -c:v libx264"
    ffmpeg("-stream_loop -1 -i", sample("bikes.mp4"), frames, codec, path)
    return path


def is_black(frame: Any) -> bool:
    return bool(frame[::40, ::40].max() < 30)


def watch_for_ends(url: str) -> list[float]:
    """When a second viewer, which knows nothing of VIVA, sees the picture come back."""
    with av.open(url, options={"rtsp_transport": "tcp"}) as live:
        seen = ((is_black(x.to_ndarray()[: x.height]), time.time()) for x in live.decode(video=0))
        return [when for (was, _), (still, when) in pairwise(seen) if was and not still]


def latency(tape: Path, url: str) -> None:
    arrivals: list[float] = []
    with viva.connect() as db, ThreadPoolExecutor() as viewer, sending(tape, to_rtsp(url)):
        db.function(is_black)
        stream = db.create_stream("door", url, fps=RATE / 5)
        events = db.subscribe("SELECT time_window FROM door WHERE is_black(frame)")
        wait_until(lambda: stream.is_connected)
        ends = viewer.submit(watch_for_ends, url)
        while not ends.done():
            arrivals += [time.time() for _ in events.next(0.5) or ()]
    delays = [arrival - end for arrival, end in zip(arrivals, ends.result(), strict=True)]
    print(f"\n{len(delays)} events: median {median(delays):.2f} s, worst {max(delays):.2f} s")
    record(
        "Live video",
        "a delay of a GOP plus a second",
        max(delays) / (GOP_SECONDS + 1),
        1,
        at_most=True,
    )


def overload(tape: Path, url: str, seconds: float) -> None:
    def heavy(frame: Any) -> bool:
        time.sleep(OVERLOAD / RATE)  # A Python function takes one call at a time.
        return True

    samples: list[tuple[float, float, int, int]] = []
    with viva.connect() as db, sending(tape, to_rtsp(url), loops=-1):
        db.function(heavy)
        stream = db.create_stream("door", url)
        wait_until(lambda: stream.frames > 0)
        started = time.monotonic()
        for update in db.subscribe("SELECT timestamp FROM door WHERE heavy(frame)", max_delay=5):
            delay = datetime.now(UTC) - update[0][0].replace(tzinfo=UTC)
            elapsed = time.monotonic() - started
            samples.append(
                (elapsed, delay.total_seconds(), psutil.Process().memory_info().rss, len(update))
            )
            if elapsed > seconds:
                break
        print(
            f"\nOverloaded {OVERLOAD} times: {sum(x[3] for x in samples)} of {stream.frames} rows"
        )
    fifths = [
        [x for x in samples if i * seconds / 5 <= x[0] < (i + 1) * seconds / 5] for i in range(5)
    ]
    delays, memory = ([max(x[field] for x in fifth) for fifth in fifths] for field in (1, 2))
    print("  worst delay by fifth, s:", *(f"{x:.1f}" for x in delays))
    print("  memory by fifth, MB:", *(f"{x / 1e6:.0f}" for x in memory))
    record(
        "Overloaded", "the delay of the second minute", delays[-1] / delays[1], 1.1, at_most=True
    )
    record(
        "Overloaded", "the memory of the second minute", memory[-1] / memory[1], 1.1, at_most=True
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, mediamtx(Path(name)) as server:
        video = make_tape(Path(name) / "tape.mp4")
        latency(video, f"{server}/quick")
        overload(video, f"{server}/heavy", float(sys.argv[1]) if sys.argv[1:] else OVERLOAD_SECONDS)
