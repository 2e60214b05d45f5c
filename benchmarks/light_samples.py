"""Whether an approximate query is ever slower than its full scan, where decoding is much of the cost.

The function takes a set time, as a light model would, and its answers are scripted.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from harness import ffmpeg, record, sample

import viva

SELECT = "SELECT time_window FROM t WHERE seen(frame, frame_number)"
QUERIES = {
    "RECALL": f"{SELECT} WITH RECALL 0.9, SEED 1",
    "PRECISION": f"{SELECT} WITH PRECISION 0.9, SEED 1",
    "both": f"{SELECT} WITH RECALL 0.9, PRECISION 0.9, SEED 1",
    "ERROR": "SELECT avg(seen(frame, frame_number)::INT) FROM t WITH ERROR 10%, SEED 1",
}
HITS: dict[str, Callable[[int], bool]] = {
    "no hits": lambda number: False,
    "all hits": lambda number: True,
    "events": lambda number: 400 <= number % 1500 < 550,
    "scattered": lambda number: number * 2654435761 % 1009 < 300,
}


def run(video: Path, query: str, is_hit: Callable[[int], bool], seconds: float) -> viva.Stats:
    def seen(frame: np.ndarray, number: int) -> bool:
        time.sleep(seconds)
        return is_hit(number)

    with viva.connect() as db:
        db.ingest("t", video)
        db.register_function("seen", seen)
        return db.sql(query).stats


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a short video, and the 1 ms function")
    quick = parser.parse_args().quick
    frames = 3000 if quick else 6000
    slowest = 0.0
    print(f"Seconds over the full scan's, and (calls, frames decoded) over its\n{'':30}", end="")
    print("".join(f"{name:>21}" for name in QUERIES))
    with tempfile.TemporaryDirectory() as folder:
        for gop in [250] if quick else [30, 250, frames]:
            video = Path(folder, f"{gop}.mp4")
            ffmpeg(
                "-stream_loop -1 -i", sample("bikes.mp4"),
                f"-frames:v {frames} -c:v libx264 -preset ultrafast -sc_threshold 0 -g {gop}", video,
            )  # fmt: skip
            for seconds in [0.001] if quick else [0.001, 0.01]:
                for hits, is_hit in HITS.items():
                    full = run(video, SELECT, is_hit, seconds)
                    print(f"{f'GOP {gop}, {seconds * 1000:g} ms, {hits}':30}", end="")
                    for query in QUERIES.values():
                        own = run(video, query, is_hit, seconds)
                        slowest = max(slowest, own.seconds / full.seconds)
                        calls, decoded = own.calls["seen"] / frames, own.frames_decoded / frames
                        print(
                            f"{own.seconds / full.seconds:8.2f} ({calls:.2f}, {decoded:.2f})",
                            end="",
                        )
                    print(flush=True)
    if not quick:
        record(
            "The slowest sample of a light function", "its full scan", slowest, 1.1, at_most=True
        )


if __name__ == "__main__":
    main()
