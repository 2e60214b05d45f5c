"""A video table with functions of real pixels, and the same table fully materialised in DuckDB."""

import datetime
import math
import random

import duckdb
import pyarrow as pa
from footage import make_clip, number_in

from viva import Detection

LABELS = ["car", "bus", "person", "Bike"]
WORDS = ["", "a", "ab", "Abc", "b_c", "100%", "été", "it's"]


def _random(number, salt):
    return random.Random(f"{salt} {number}")


def whole(number):
    return None if number % 11 == 3 else _random(number, "whole").randrange(-5, 15)


def score(number):
    return None if number % 13 == 5 else _random(number, "score").randrange(64) / 64


def word(number):
    return _random(number // 2, "word").choice([*WORDS, None])


def flag(number):
    return _random(number // 4, "flag").choice([True, True, False, False, None])


def objects(number):
    rng = _random(number // 3, "objects")
    labels = rng.choices(LABELS, k=rng.randrange(4))
    return (
        None
        if rng.random() < 0.1
        else [Detection(label, (number * 7 + i) % 16 / 16) for i, label in enumerate(labels)]
    )


COLUMNS = {
    "n": (whole, int),
    "s": (score, float),
    "w": (word, str),
    "b": (flag, bool),
    "objects": (objects, list[Detection]),
}
# Frames, rate and metadata. The rates keep every time exact in binary.
VIDEOS = [
    (
        50,
        16,
        {"site": "north", "lane": 1, "recorded_at": datetime.datetime(2024, 3, 30, 23, 59, 58)},
    ),
    (37, 8, {"site": "south", "lane": None}),
    (1, 16, {"site": "north", "lane": 3, "recorded_at": datetime.datetime(2024, 10, 27, 0, 30)}),
    (42, 32, {"lane": 1}),
]


def _pick(row, salt, choices):
    return _random(row, salt).choice([*choices, *choices, None])


# Ordinary tables. No two share a column's name, so that a random expression can use any.
TABLES = {
    "alerts": pa.table(
        {
            "a_id": list(range(14)),
            "a_site": [_pick(i, "site", ["north", "south", "east"]) for i in range(14)],
            "a_label": [_pick(i, "label", [*LABELS, "ab", "a"]) for i in range(14)],
            "a_n": [_pick(i, "n", range(-1, 5)) for i in range(14)],
            "a_from": [_pick(i, "from", [0.0, 0.5, 1.0, 2.5]) for i in range(14)],
            "a_to": [_pick(i, "to", [0.25, 1.0, 1.5, 4.0]) for i in range(14)],
        }
    ),
    "gps": pa.table(
        {
            "g_site": [["north", "south", None][i % 3] for i in range(24)],
            "g_time": [None if i == 7 else (i * 5 % 24 + 1) / 8 for i in range(24)],
            "g_speed": [_pick(i, "speed", range(9)) for i in range(24)],
        }
    ),
    "empty": pa.table({"e_n": pa.array([], pa.int64())}),
}


def make_videos(folder):
    return [
        make_clip(folder / f"{i}.mp4", frames, rate=rate, first=100 * i, size=(48, 24))
        for i, (frames, rate, _) in enumerate(VIDEOS)
    ]


def register(db, version):
    """A new version makes the cache cold."""
    for name, (function, returns) in COLUMNS.items():
        if name == "w":
            db.register_function(
                "w_of",
                lambda frames: [word(number_in(f)) for f in frames],
                returns=str,
                version=version,
                batch=5,
            )
        else:
            db.register_function(
                f"{name}_of",
                lambda f, of=function: of(number_in(f)),
                returns=returns,
                version=version,
            )


def fill(db, clips):
    for clip, (_, _, metadata) in zip(clips, VIDEOS, strict=True):
        db.ingest("t", clip.path, metadata=metadata)
    register(db, "first")
    for name in COLUMNS:
        db.sql(f"ALTER TABLE t ADD {name} AS {name}_of(frame)")
    for name, rows in TABLES.items():
        db.import_table(name, rows)


def materialise(clips):
    """Made from how the videos were drawn, without VIVA."""
    duck = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "threads": 1,
        }
    )
    duck.execute(
        "CREATE TABLE t (video TEXT, frame_number BIGINT, time DOUBLE, duration DOUBLE, timestamp TIMESTAMP, site TEXT, "
        "lane BIGINT, n BIGINT, s DOUBLE, w TEXT, b BOOLEAN, objects STRUCT(label TEXT, score DOUBLE)[])"
    )
    rows = []
    for clip, (_, rate, metadata) in zip(clips, VIDEOS, strict=True):
        for i, number in enumerate(clip.numbers):
            start = metadata.get("recorded_at")
            found = objects(number)
            rows.append(
                [
                    str(clip.path),
                    i,
                    i / rate,
                    1 / rate,
                    start and start + datetime.timedelta(seconds=i / rate),
                ]
                + [
                    metadata.get("site"),
                    metadata["lane"],
                    whole(number),
                    score(number),
                    word(number),
                    flag(number),
                ]
                + [found and [{"label": d.label, "score": d.score} for d in found]]
            )
    duck.executemany(f"INSERT INTO t VALUES ({', '.join('?' * 12)})", rows)
    for name, table in TABLES.items():
        duck.from_arrow(table).create(name)
    return duck


def comparable(value):
    """Sums may differ in their last digits."""
    if isinstance(value, list | tuple):
        return tuple(map(comparable, value))
    if isinstance(value, dict):
        return comparable(list(value.items()))
    if isinstance(value, float):
        return "nan" if math.isnan(value) else float(f"{value:.11g}") + 0.0
    return value
