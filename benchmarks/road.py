"""Estimates how many cars cross a line in hours of a fixed camera's footage, from an empty cache.

FOLDER has the recording as MP4 files, whose names are in the order of time. It must be spliced from
CLIP, and have schedule.npz, whose `source` gives the frame of the clip that each of its frames
shows, and whose `events` give in their third column how many things pass. `find(frame, 'a car')`
sees the clip alone, and its answers are replayed by that schedule.
"""

import argparse
import time
from pathlib import Path

import numpy as np

import viva

LINE = "crossings(t, vehicles, [[0, 0.5], [1, 0.5]], anchor => 'center', confident => 0.2)"


def answers_on_clip(options: argparse.Namespace) -> list[list[viva.Detection]]:
    """Each frame's cars, with the weak boxes that tracking would read."""
    with viva.connect(options.db) if options.db else viva.connect() as db:
        db.ingest("clip", options.clip)
        query = "SELECT find(frame, 'a car', min_score => 0.1) FROM clip"
        return [found for (found,) in db.sql(query)]


def estimate(options: argparse.Namespace, found: list[list[viva.Detection]], seed: int) -> None:
    schedule = np.load(options.folder / "schedule.npz")
    source = schedule["source"]
    with viva.connect() as db:
        started = time.perf_counter()
        db.ingest("t", options.folder / "*.mp4", fps=options.fps)
        videos = db.sql("SELECT video, frames FROM videos(t) ORDER BY video").rows()
        ends = np.cumsum([frames for _, frames in videos])
        first = {video: end - frames for (video, frames), end in zip(videos, ends, strict=True)}

        def replayed(frame: np.ndarray, video: str, number: int) -> list[viva.Detection]:
            return found[int(source[first[video] + number])]

        db.register_function("replayed", replayed, version="1", cost=1.3)
        db.sql("ALTER TABLE t ADD vehicles AS replayed(frame, video, frame_number)")
        keys, groups = (
            ("hour(timestamp), ", "GROUP BY 1 ORDER BY 1") if options.hourly else ("", "")
        )
        query = f"SELECT {keys}count(*) FROM {LINE} {groups}"
        result = db.sql(f"{query} WITH ERROR {options.error}, SEED {seed}")
        [(rows,)] = db.sql("SELECT count(*) FROM t")
        calls = result.stats.calls["replayed"]
        print(f"Seed {seed}: {result.rows()}. {result.guarantee}")
        print(f"The schedule has {schedule['events'][:, 2].sum()} cars.")
        print(f"{calls} calls for {rows} rows: {rows / calls:.1f} times fewer")
        print(f"All but the model took {time.perf_counter() - started:.0f} s.", flush=True)
        if options.exact:
            print(f"The exact answer is {db.sql(query).rows()}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--db", type=Path, help="where the answers on CLIP are kept")
    parser.add_argument("--fps", type=float, default=5)
    parser.add_argument("--error", default="10%")
    parser.add_argument("--hourly", action="store_true", help="count by the hour")
    parser.add_argument("--exact", action="store_true", help="then scan all the rest")
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    found = answers_on_clip(options)
    for seed in range(1, options.seeds + 1):
        estimate(options, found, seed)


if __name__ == "__main__":
    main()
