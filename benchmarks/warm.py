"""Queries over ten million frames of cached detections, beside DuckDB and SQLite, and over a million
of functions with each kind of argument. `--quick` runs only the second part, for the first two kinds.
"""

import contextlib
import os
import sqlite3
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import detections
import duckdb
import numpy as np
from detections import FRAMES_A_VIDEO, RATE
from harness import race, record

import viva

VIDEOS = 100
ROUNDS = 5

BUSES = "FROM d WHERE label = 'bus'"
# Frames in a row have the same distance from their rank.
RUNS = f"""SELECT camera, min(frame_number) / {RATE}.0, (max(frame_number) + 1) / {RATE}.0
    FROM (SELECT *, frame_number - dense_rank() OVER (PARTITION BY camera ORDER BY frame_number) AS run
          FROM (SELECT camera, frame_number {BUSES}))
    GROUP BY camera, run"""
# Each query in VIVA, and over a table d with a row a detection.
QUERIES = {
    "Filter": (
        "SELECT camera, frame_number FROM t WHERE objects = 'bus'",
        f"SELECT DISTINCT camera, frame_number {BUSES}",
    ),
    "Filter with a score": (
        (
            "SELECT camera, frame_number FROM t "
            "WHERE len(list_filter(objects, lambda o: o.label = 'bus' AND o.score >= 0.5)) > 0"
        ),
        f"SELECT DISTINCT camera, frame_number {BUSES} AND score >= 0.5",
    ),
    "Grouped count": (
        "SELECT o.label, count(*) FROM t, unnest(objects) AS o GROUP BY 1",
        "SELECT label, count(*) FROM d GROUP BY 1",
    ),
    "Time windows": (
        "SELECT camera, time_window.start, time_window.end FROM t WHERE objects = 'bus'",
        RUNS,
    ),
}
# Each table grows with the frames.
JOINS = {
    "Join on a label": "SELECT count(*), max(a.until) FROM t JOIN alerts a "
    "ON t.camera = a.camera AND objects = a.label AND time BETWEEN a.since AND a.until",
    "Anti join on times": "SELECT count(*) FROM t ANTI JOIN alerts a "
    "ON t.camera = a.camera AND time BETWEEN a.since AND a.until",
    "ASOF join": "SELECT avg(speed) FROM t ASOF JOIN gps USING (camera, time) WHERE objects = 'car'",
}

ARGUMENT_VIDEOS = 10
# Calls that all give the same detections.
ARGUMENTS = {
    "The frame's number": "det(frame_number)",
    "The frame alone": "det(frame)",
    "A phrase": "det_of(frame, 'a bus')",
    "A list": "det_of(frame, ['a bus', 'a tram'])",
    "A crop": "det(crop(frame, 0, 0, 0.5, 1))",
    "The time": "det_of(frame, time)",
    "A column of the video": "det_of(frame, question)",
    "A text that varies": "det_of(resize(frame, 8, 8), CASE WHEN frame_number % 2 = 0 THEN 'a bus' ELSE 'a van' END)",
    "Another call's result": "det_of(frame, number(frame_number))",
}


def ask_viva(file: Path, sql: str) -> Any:
    with viva.connect(file) as db:
        result = db.sql(sql)
        assert not result.stats.calls
        return result.to_arrow()


def ask_duckdb(file: Path, sql: str) -> Any:
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with duckdb.connect(config=offline | {"threads": len(os.sched_getaffinity(0))}) as duck:
        return duck.execute(f"WITH d AS (FROM read_parquet(?)) {sql}", [str(file)]).to_arrow_table()


def ask_sqlite(file: Path, sql: str) -> Any:
    with contextlib.closing(sqlite3.connect(file)) as rows:
        return rows.execute(sql).fetchall()


def comparable(answer: Any) -> list[tuple[object, ...]]:
    rows = (
        answer
        if isinstance(answer, list)
        else zip(*(column.to_pylist() for column in answer), strict=True)
    )
    return sorted(tuple(round(v, 6) if isinstance(v, float) else v for v in row) for row in rows)


def add_tables(file: Path, videos: int) -> None:
    """For each video, 100 alerts of 10 seconds and a position each second."""
    random = np.random.default_rng(0)
    seconds = FRAMES_A_VIDEO // RATE
    since = random.uniform(0, seconds, 100 * videos)
    alerts = {
        "camera": np.arange(videos).repeat(100),
        "label": random.choice(list(detections.LABELS), 100 * videos),
        "since": since,
        "until": since + 10,
    }
    gps = {
        "camera": np.arange(videos).repeat(seconds),
        "time": np.tile(np.arange(seconds, dtype=float), videos),
        "speed": random.uniform(0, 30, seconds * videos),
    }
    with viva.connect(file) as db:
        db.import_table("alerts", alerts)
        db.import_table("gps", gps)


def write_files(folder: Path) -> None:
    tables = [detections.make_detections(video) for video in range(detections.DISTINCT_VIDEOS)]
    files = {VIDEOS: folder / "large.viva", VIDEOS // 10: folder / "small.viva"}
    detections.write_viva(files, tables)
    detections.write_parquet(folder / "d.parquet", tables, VIDEOS)
    detections.write_sqlite(folder / "d.sqlite", tables, VIDEOS)
    sizes = [(folder / name).stat().st_size for name in ("large.viva", "d.parquet", "d.sqlite")]
    rows = VIDEOS // len(tables) * sum(map(len, tables))
    print(f"\n{VIDEOS * FRAMES_A_VIDEO:,} frames with {rows:,} detections")
    print("  MiB: VIVA {}, Parquet {}, SQLite {}".format(*(size >> 20 for size in sizes)))
    print(f"  VIVA's file is {sizes[0] / sizes[2]:.2f} of SQLite's")
    for videos, file in files.items():
        add_tables(file, videos)


def measure(folder: Path, name: str, ours: str, theirs: str | None = None) -> None:
    work: dict[str, Callable[[], Any]] = {
        "VIVA": partial(ask_viva, folder / "large.viva", ours),
        "a tenth": partial(ask_viva, folder / "small.viva", ours),
    }
    if theirs:
        work["DuckDB"] = partial(ask_duckdb, folder / "d.parquet", theirs)
        work["SQLite"] = partial(ask_sqlite, folder / "d.sqlite", theirs)
        expected = comparable(work["VIVA"]())
        assert comparable(work["DuckDB"]()) == comparable(work["SQLite"]()) == expected, name
    seconds = race({who: partial(lambda run: run, run) for who, run in work.items()}, ROUNDS)
    print(f"{name}: " + ", ".join(f"{who} {1000 * time:.0f} ms" for who, time in seconds.items()))
    ratios = [f"{seconds[who] / seconds['VIVA']:.2f} times {who}'s speed" for who in list(work)[2:]]
    ratios.append(f"{seconds['VIVA'] / seconds['a tenth']:.1f} times the time of a tenth")
    print("  " + "; ".join(ratios))


def measure_call(folder: Path, name: str, call: str, step: int = 1) -> float:
    """VIVA's speed beside DuckDB's, over one frame in `step`, in the slower of two queries."""
    table = "t" if step == 1 else "sparse"
    rows = f"(FROM d WHERE frame_number % {step} = 0)" if step > 1 else "d"
    ratios = []
    for query in ("Filter", "Grouped count"):
        ours, theirs = QUERIES[query]
        ours = ours.replace("objects", call).replace("FROM t", f"FROM {table}")
        work = {
            "VIVA": partial(ask_viva, folder / "calls.viva", ours),
            "DuckDB": partial(
                ask_duckdb, folder / "d.parquet", theirs.replace("FROM d", f"FROM {rows}")
            ),
        }
        assert comparable(work["VIVA"]()) == comparable(work["DuckDB"]()), name
        seconds = race({who: partial(lambda run: run, run) for who, run in work.items()}, ROUNDS)
        ratios.append(seconds["DuckDB"] / seconds["VIVA"])
        times = ", ".join(f"{who} {1000 * time:.0f} ms" for who, time in seconds.items())
        print(f"{name}, {query.lower()}: {times}; {ratios[-1]:.2f} times DuckDB's speed")
    return min(ratios)


def measure_arguments(folder: Path, calls: dict[str, str]) -> None:
    table = detections.make_detections(0)
    detections.write_calls(folder / "calls.viva", table, ARGUMENT_VIDEOS, calls.values())
    detections.write_parquet(folder / "d.parquet", [table], ARGUMENT_VIDEOS)
    print(f"\n{ARGUMENT_VIDEOS * FRAMES_A_VIDEO:,} frames, by the function's arguments")
    ratios = [measure_call(folder, name, call) for name, call in calls.items()]
    measure_call(folder, "One frame in five", "det(frame_number)", step=5)
    record("A warm det(frame_number)", "DuckDB", ratios[0], 1)


def main() -> None:
    is_quick = "--quick" in sys.argv
    with tempfile.TemporaryDirectory() as folder:
        measure_arguments(Path(folder), dict(list(ARGUMENTS.items())[: 2 if is_quick else None]))
    if is_quick:
        return
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder))
        for name, (ours, theirs) in QUERIES.items():
            measure(Path(folder), name, ours, theirs)
        for name, ours in JOINS.items():
            measure(Path(folder), name, ours)


if __name__ == "__main__":
    main()
