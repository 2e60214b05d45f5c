"""How soon a subscription hears of an event, and what an overload does to it."""

import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from typing import Any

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
    """720p street footage, as a camera encodes it. It is black for 0.4 s in each 1.68 s."""
    blink = "drawbox=c=black:t=fill:enable='lt(mod(n,42),10)'"
    codec = (
        f"-c:v libx264 -preset veryfast -tune zerolatency -g {RATE * GOP_SECONDS} -sc_threshold 0"
    )
    ffmpeg(
        "-stream_loop -1 -i",
        sample("bikes.mp4"),
        f"-frames:v 1050 -vf scale=1280:720,{blink}",
        codec,
        path,
    )
    return path


def latency(tape: Path, url: str) -> None:
    """The sender paces itself by its own clock, which starts no sooner than its process does."""
    delays: list[float] = []
    with viva.connect() as db:
        db.register_function("is_black", lambda frame: frame[::40, ::40].max() < 30, returns=bool)
        db.create_stream("door", url, fps=RATE / 5)
        events = db.subscribe("SELECT time_window, max(timestamp) FROM door WHERE is_black(frame)")
        with sending(tape, to_rtsp(url)) as sender:
            while sender.poll() is None:
                for _, last_seen in events.next(0.5) or ():
                    ended = last_seen.replace(tzinfo=UTC).timestamp() + 5 / RATE
                    delays.append(time.time() - ended)
    print(f"\n{len(delays)} events: median {median(delays):.2f} s, worst {max(delays):.2f} s")
    record(
        "Live",
        "worst delay to a GOP plus a second",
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
        for update in db.subscribe("SELECT timestamp FROM door WHERE heavy(frame)"):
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
    record("Live", "overloaded, last delay to second", delays[-1] / delays[1], 1.1, at_most=True)
    record("Live", "overloaded, last memory to second", memory[-1] / memory[1], 1.1, at_most=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, mediamtx(Path(name)) as server:
        video = make_tape(Path(name) / "tape.mp4")
        latency(video, f"{server}/quick")
        overload(video, f"{server}/heavy", float(sys.argv[1]) if sys.argv[1:] else OVERLOAD_SECONDS)
