"""Finds the people in hours of a fixed camera's footage, from an empty cache and with no hint.

FOLDER has the recording as MP4 files, whose names are in the order of time. The script reports the
calls and the seconds, with ingest and proxies, beside those of a full scan, which it projects from
a stretch of rows. It then judges the answer by what the model says of rows drawn at random.

With --replay, no model sees the recording. It must then be spliced from CLIP, and FOLDER must have
schedule.npz, whose `source` gives the frame of the clip that each of its frames shows.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from harness import CORES

import viva

DETECTOR = "object_detection(frame) = 'person'"
QUESTION = "ask(frame, 'Is there a person in the room?')"

type Row = tuple[str, int]  # A video and a frame's number.


def replay(db: viva.Database, options: argparse.Namespace, condition: str) -> str:
    """Registers a function that answers as the model did on the clip, and gives its call."""
    with viva.connect(options.db) if options.db else viva.connect() as known:
        if "replayed" not in {name for name, *_ in known.sql("SHOW TABLES")}:
            known.ingest("replayed", options.replay, fps=2)
        rows = known.sql(f"SELECT frame_number, ({condition})::INT FROM replayed").rows()
    numbers, answers = np.array(rows).T
    source = np.load(options.folder / "schedule.npz")["source"]
    said = np.interp(source, numbers, answers) >= 0.5
    videos = db.sql("SELECT video, frames FROM videos(t) ORDER BY video").rows()
    ends = np.cumsum([frames for _, frames in videos])
    first = {video: end - frames for (video, frames), end in zip(videos, ends, strict=True)}

    def replayed(frame: np.ndarray, video: str, number: int) -> bool:
        return bool(said[first[video] + number])

    db.register_function("replayed", replayed, cost=options.cost)
    return "replayed(frame, video, frame_number)"


def seconds_per_row(options: argparse.Namespace, file: Path, condition: str) -> float:
    """What a full scan takes on the clock, in a database of its own, once the model is loaded."""
    with viva.connect() as db:
        db.ingest("t", file, fps=options.fps)
        count = f"SELECT count(*), sum(({condition})::INT) FROM t WHERE "
        db.sql(f"{count} time < {2 / options.fps}")
        end = (2 + options.projection) / options.fps
        result = db.sql(f"{count} time >= {2 / options.fps} AND time < {end}")
        return float(result.stats.seconds / result.rows()[0][0])


def share_of_hits(db: viva.Database, condition: str, rows: list[Row], most: int) -> float:
    drawn = [rows[i] for i in np.random.default_rng(0).permutation(len(rows))[:most]]
    hits = 0
    for video in {video for video, _ in drawn}:
        numbers = ", ".join(str(number) for own, number in drawn if own == video)
        name = video.replace("'", "''")
        where = f"video = '{name}' AND frame_number IN ({numbers}) AND {condition}"
        hits += db.sql(f"SELECT count(*) FROM t WHERE {where}").rows()[0][0]
    print(f"  {hits} hits in {len(drawn)} of {len(rows)} rows")
    return hits / max(len(drawn), 1)


def judge(db: viva.Database, condition: str, windows: list[viva.Window], most: int) -> None:
    rows = db.sql("SELECT video, frame_number, time FROM t").rows()
    videos, times = np.array([row[0] for row in rows]), np.array([row[2] for row in rows])
    of_video = {video: videos == video for video in {window.video for window in windows}}
    given = np.zeros(len(rows), bool)
    for video, start, end in windows:
        given |= of_video[video] & (times > start - 1e-6) & (times < end - 1e-6)
    print("The model's answers inside the windows, and then outside them:")
    inside = share_of_hits(db, condition, [rows[i][:2] for i in np.flatnonzero(given)], most // 4)
    outside = share_of_hits(
        db, condition, [rows[i][:2] for i in np.flatnonzero(~given)], most - most // 4
    )
    found, missed = inside * given.sum(), outside * (~given).sum()
    print(f"Precision {inside:.3f}, recall {found / (found + missed) if found + missed else 1:.3f}")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ask", action="store_true", help="ask a question, in place of detecting")
    parser.add_argument("--replay", type=Path, metavar="CLIP")
    parser.add_argument("--db", type=Path, help="where the answers on CLIP are kept")
    parser.add_argument("--cost", type=float, default=0.85, help="a core's seconds a replayed call")
    parser.add_argument("--fps", type=float, default=2)
    parser.add_argument("--accuracy", default="RECALL 0.9, PRECISION 0.9, SEED 1")
    parser.add_argument("--projection", type=int, default=64, help="the full scan's rows to time")
    parser.add_argument("--judge", type=int, default=1000, help="the rows to judge the answer on")
    parser.add_argument("--quick", action="store_true", help="time 8 rows, and judge on 16")
    options = parser.parse_args()
    if options.quick:
        options.projection, options.judge = 8, 16
    return options


def main() -> None:
    options = parse()
    files = sorted(options.folder.glob("*.mp4"))
    if not files:
        raise SystemExit(f"{options.folder} has no MP4 file")
    condition = QUESTION if options.ask else DETECTOR
    with viva.connect() as db:
        started = time.perf_counter()
        db.ingest("t", options.folder / "*.mp4", fps=options.fps)
        ingest = time.perf_counter() - started
        if options.replay:
            condition = replay(db, options, condition)
        started = time.perf_counter()
        result = db.sql(f"SELECT time_window FROM t WHERE {condition} WITH {options.accuracy}")
        query = time.perf_counter() - started
        [(rows,)] = db.sql("SELECT count(*) FROM t")
        calls = result.stats.calls.total()
        print(f"{len(result)} windows. {result.guarantee}")
        print(f"Ingest took {ingest:.1f} s, and the query {query:.1f} s.")
        print(f"It decoded {result.stats.frames_decoded} frames.")
        if options.replay:
            print(f"Each replayed call is added, as {options.cost} s of one of {CORES} cores.")
            per_row = options.cost / CORES
            query += calls * per_row
        else:
            per_row = seconds_per_row(options, files[0], condition)
        seconds, full = ingest + query, ingest + rows * per_row
        print(f"{calls} calls for {rows} rows: {rows / max(calls, 1):.1f} times fewer")
        print(f"{seconds:.0f} s for a full scan's {full:.0f}: {full / seconds:.1f} times faster")
        judge(db, condition, [window for (window,) in result], options.judge)


if __name__ == "__main__":
    main()
