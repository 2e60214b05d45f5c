"""The same made-up detections in VIVA's cache, in Parquet and in SQLite.

Objects come and stay for some seconds, as a street camera sees them. The first few videos'
detections reach the cache as any do, by a function that a query calls. That takes seconds a video,
so the other videos get copies of their chunks.
"""

import contextlib
import itertools
import shutil
import sqlite3
import subprocess
from collections.abc import Iterable
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

import viva

RATE = 25
FRAMES_A_VIDEO = 100_000
DISTINCT_VIDEOS = 5
# How many objects of each label are in view, on average.
LABELS = {"car": 1.5, "person": 1.0, "truck": 0.2, "bicycle": 0.15, "motorcycle": 0.1, "bus": 0.05}
USUAL_STAY = 100  # Frames.


def make_detections(video: int) -> pa.Table:
    random = np.random.default_rng(video)
    shares = np.array(list(LABELS.values()))
    visits = int(shares.sum() * FRAMES_A_VIDEO / USUAL_STAY)
    stays = random.geometric(1 / USUAL_STAY, visits)
    visit = np.repeat(np.arange(visits), stays)
    age = np.arange(len(visit)) - np.repeat(np.cumsum(stays) - stays, stays)
    frames = random.integers(FRAMES_A_VIDEO, size=visits)[visit] + age
    labels = random.choice(len(LABELS), visits, p=shares / shares.sum())[visit]

    def jittering(low: float, high: float) -> NDArray[np.float64]:
        values = random.uniform(low, high, visits)[visit] + random.normal(0, 0.01, len(visit))
        return np.round(np.clip(values, 0, 1), 4)

    table = pa.table(
        {
            "frame_number": frames,
            "label": pa.array(list(LABELS)).take(labels),
            "score": jittering(0.3, 1),
            **{corner: jittering(0, 0.5) for corner in ("x1", "y1")},
            **{corner: jittering(0.5, 1) for corner in ("x2", "y2")},
        }
    )
    return table.filter(frames < FRAMES_A_VIDEO).sort_by(
        [("frame_number", "ascending"), ("score", "descending")]
    )


def make_videos(folder: Path, count: int) -> list[Path]:
    """Tiny and blank. A title makes each a file of its own, with results of its own."""
    blank = folder / "blank.mp4"
    source = f"-f lavfi -i color=s=16x16:r={RATE} -frames:v {FRAMES_A_VIDEO} -preset ultrafast"
    subprocess.run(["ffmpeg", "-v", "error", *source.split(), blank], check=True)
    videos = [folder / f"{i}.mp4" for i in range(count)]
    for video in videos:
        copy = f"-c copy -metadata title={video.stem}".split()
        subprocess.run(["ffmpeg", "-v", "error", "-i", blank, *copy, video], check=True)
    return videos


def by_frame(detections: pa.Table) -> list[list[viva.Detection]]:
    found: list[list[viva.Detection]] = [[] for _ in range(FRAMES_A_VIDEO)]
    for frame, label, score, *box in zip(*detections.to_pydict().values(), strict=True):
        found[frame].append(viva.Detection(label, score, viva.Box(*box)))
    return found


def compute(db: viva.Database, video: Path, camera: int, detections: pa.Table) -> None:
    # On one thread, the frames come in order.
    upcoming = iter(by_frame(detections))
    db.register_function(
        "detect",
        lambda frames: [next(upcoming) for _ in frames],
        returns=list[viva.Detection],
        version=1,
        batch=256,
    )
    db.ingest("t", video, metadata={"camera": camera})
    db.sql("SELECT count(detect(frame)) FROM t WHERE camera = ?", [camera])


def write_viva(files: dict[int, Path], tables: list[pa.Table]) -> None:
    """A database for each number of videos."""
    folder = files[max(files)].parent
    videos = make_videos(folder, max(files))
    with viva.connect(folder / "computed.viva", threads=1) as db:
        for camera, table in enumerate(tables):
            compute(db, videos[camera], camera, table)
        db.sql("ALTER TABLE t ADD objects AS detect(frame)")
    for count, file in files.items():
        shutil.copy(folder / "computed.viva", file)
        with viva.connect(file, threads=1) as db:
            db.ingest("t", videos[:count], metadata=lambda path: {"camera": int(Path(path).stem)})
        copy_results(file, len(tables))


def copy_results(file: Path, computed: int) -> None:
    """Gives the later videos the results of the first few."""
    with contextlib.closing(sqlite3.connect(file)) as raw, raw:
        raw.execute(
            """INSERT INTO results SELECT call, id, chunk, device, head, data, scores, boxes
               FROM segments CROSS JOIN results
               WHERE id > ?1 AND segment = (id - 1) % ?1 + 1 AND segment <= ?1""",
            [computed],
        )


def write_calls(file: Path, table: pa.Table, count: int, calls: Iterable[str]) -> None:
    """Each call of `det` gives the same detections, whatever its arguments.

    Table t has `count` videos, and table sparse has the same ones at a fifth of their rate.
    """
    videos = make_videos(file.parent, count)
    found = by_frame(table)
    upcoming = itertools.cycle(found)

    def detect(first: list[object]) -> list[list[viva.Detection]]:
        return [next(upcoming) for _ in first]

    def metadata(path: str) -> dict[str, object]:
        return {"camera": int(Path(path).stem), "question": "Is there a bus in the street?"}

    with viva.connect(file, threads=1) as db:
        db.register_function(
            "det", lambda a: detect(a), returns=list[viva.Detection], version=1, batch=256
        )
        db.register_function(
            "det_of", lambda a, b: detect(a), returns=list[viva.Detection], version=1, batch=256
        )
        db.register_function("number", lambda a: a, returns=int, version=1, batch=256)
        db.ingest("t", videos[0], metadata=metadata)
        for call in calls:
            db.sql(f"SELECT count({call}) FROM t")
        db.ingest("t", videos[1:], metadata=metadata)
        db.ingest("sparse", videos, fps=RATE / 5, metadata=metadata)
    copy_results(file, 1)


def write_parquet(file: Path, tables: list[pa.Table], count: int) -> None:
    def with_camera(camera: int) -> pa.Table:
        table = tables[camera % len(tables)]
        return table.add_column(0, "camera", pa.repeat(camera, len(table)))

    with duckdb.connect() as duck:
        duck.execute("SET enable_progress_bar = false")
        duck.from_arrow(pa.concat_tables(map(with_camera, range(count)))).write_parquet(str(file))


def write_sqlite(file: Path, tables: list[pa.Table], count: int) -> None:
    columns = ", ".join(tables[0].column_names)
    with contextlib.closing(sqlite3.connect(file)) as rows, rows:
        rows.execute(f"CREATE TABLE d (camera, {columns})")
        for camera, table in enumerate(tables):
            rows.execute(f"CREATE TEMP TABLE d{camera} ({columns})")
            values = zip(*table.to_pydict().values(), strict=True)
            rows.executemany(f"INSERT INTO d{camera} VALUES (?, ?, ?, ?, ?, ?, ?)", values)
        for camera in range(count):
            rows.execute(f"INSERT INTO d SELECT ?, * FROM d{camera % len(tables)}", [camera])
