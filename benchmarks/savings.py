"""Model calls that hints, searches and samples spare, and how often a guarantee fails.

The models are scripted by frame number, so that 300,000 frames take seconds, and their true
answer is known. benchmarks/wall_clock.py does the same with a real detector.
"""

import csv
import os
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from harness import DATA
from numpy.typing import NDArray

import viva

FRAMES = 300_000
SEEDS = 5
COVERAGE_SEEDS = int(os.environ.get("VIVA_COVERAGE_SEEDS", "200"))
COVERAGE_FRAMES = 6_000

type Truths = NDArray[np.bool_]
type Scores = NDArray[np.float64]


def make_blank(folder: Path, frames: int) -> Path:
    path = folder / f"{frames}.mp4"
    if not path.exists():
        source = f"-f lavfi -i color=size=16x16:rate=30 -frames:v {frames} -g 60 -preset ultrafast"
        subprocess.run(["ffmpeg", "-v", "error", *source.split(), path], check=True)
    return path


def make_events(frames: int, share: float, rng: np.random.Generator) -> list[slice]:
    """Events of 4 to 6 seconds, at least a second apart."""
    lengths = rng.integers(120, 181, round(frames * share / 150))
    free = frames - lengths.sum() - 30 * len(lengths)
    starts = np.sort(rng.integers(0, free, len(lengths))) + np.cumsum(lengths + 30) - lengths
    return [slice(start, start + length) for start, length in zip(starts, lengths, strict=True)]


def mark(frames: int, events: list[slice]) -> Truths:
    truths = np.zeros(frames, bool)
    for event in events:
        truths[event] = True
    return truths


def score(truths: Truths, rng: np.random.Generator, noise: float) -> Scores:
    return truths + rng.normal(0, noise, len(truths))


def register(db: viva.Database, truths: Truths, scores: Scores | None) -> None:
    db.register_function("model", lambda n: bool(truths[n]), returns=bool, version=1, cost=1e-3)
    if scores is not None:
        db.register_function(
            "proxy", lambda ns: scores[ns].tolist(), returns=float, version=1, cost=0, batch=4096
        )


def prepare(db: viva.Database, video: Path, truths: Truths, scores: Scores | None) -> None:
    """`hit` is the costly column. `scores` is a PROXY for it, whose calls are not counted."""
    db.ingest("t", video)
    register(db, truths, scores)
    db.sql("ALTER TABLE t ADD hit AS model(frame_number)")
    if scores is not None:
        db.sql("CREATE HINT p FOR t AS proxy(frame_number) PROXY hit")


def savings(video: Path, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    events = make_events(FRAMES, 0.02, rng)
    rare, common = mark(FRAMES, events), mark(FRAMES, make_events(FRAMES, 0.3, rng))
    shown = mark(FRAMES, [event for i, event in enumerate(events) if i % 5 != 0])
    loose = " OR ".join(f"frame_number BETWEEN {e.start - 30} AND {e.stop + 29}" for e in events)
    found = {}

    def run(name: str, sql: str, truths: Truths, scores: Scores | None = None) -> list[Any]:
        with viva.connect(threads=2) as db:
            prepare(db, video, truths, scores)
            result = db.sql(sql)
        found[name] = FRAMES / result.stats.calls["model"]
        return result.rows()

    def spans(rows: list[Any]) -> list[slice]:
        return [slice(round(window.start * 30), round(window.end * 30)) for (window,) in rows]

    windows = "SELECT time_window FROM t WHERE hit"
    for name, hint in [
        ("STABLE FOR 2 SECONDS", "hit STABLE FOR 2 SECONDS"),
        ("SUPERSET, a second loose", f"({loose}) SUPERSET hit"),
        ("EXCLUDES, a second loose", f"NOT ({loose}) EXCLUDES hit"),
    ]:
        assert spans(run(name, f"CREATE HINT h FOR t AS {hint}; {windows}", rare)) == events
    first = spans(run("LIMIT 10", f"{windows} LIMIT 10 WITH SEED {seed}", rare))
    assert len(first) == 10 and all(span in events for span in first)
    lasting = windows.replace("time_window", "time_window(min_duration => 2)")
    assert spans(run("min_duration => 2", lasting, rare)) == events

    recall = f"SELECT frame_number FROM t WHERE hit WITH RECALL 0.9, SEED {seed}"
    run("RECALL 0.9, good proxy", recall, rare, score(rare, rng, 0.15))
    run("RECALL 0.9, a fifth of the events hidden", recall, rare, score(shown, rng, 0.15))
    run(
        "PRECISION 0.9, good proxy",
        recall.replace("RECALL", "PRECISION"),
        rare,
        score(rare, rng, 0.15),
    )
    both = recall.replace("RECALL 0.9", "RECALL 0.9, PRECISION 0.9")
    run("RECALL 0.9, PRECISION 0.9, good proxy", both, rare, score(rare, rng, 0.15))
    run("The same, a fifth of the events hidden", both, rare, score(shown, rng, 0.15))
    precise = f"{lasting} WITH PRECISION 0.9, SEED {seed}"
    given = spans(run("min_duration => 2, PRECISION 0.9", precise, rare))
    assert all(any(w.start <= e.start and e.stop <= w.stop for w in given) for e in events)
    average = f"SELECT avg(hit::INT) FROM t WITH ERROR 0.02, SEED {seed}"
    run("ERROR 0.02, no proxy", average, common)
    run("ERROR 0.02, useless proxy", average, common, rng.random(FRAMES))
    run("ERROR 0.02, proxy with R2 = 0.9", average, common, score(common, rng, common.std() / 3))
    return found


@dataclass
class Case:
    name: str
    truths: Truths
    scores: Scores
    cached: Truths | None = None


def hostile_cases() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    size = COVERAGE_FRAMES
    truths = mark(size, make_events(size, 0.2, rng))
    isolated = ~truths & (rng.random(size) < truths.sum() / 4 / (~truths).sum())
    yield Case("Noise", truths, rng.random(size))
    yield Case("Inverted", truths, -score(truths, rng, 0.15))
    yield Case(
        "A fifth hidden, isolated",
        truths | isolated,
        np.where(isolated, 0, score(truths, rng, 0.15).clip(0)),
    )
    yield Case("Periodic", np.arange(size) % 64 < 8, rng.random(size))
    yield Case("No positives", np.zeros(size, bool), rng.random(size))
    yield Case(
        "Only positives cached", truths, rng.random(size), truths & (np.arange(size) < size / 2)
    )


def real_cases() -> Iterator[Case]:
    for name in ("onto", "tacred", "imagenet"):
        with (DATA / f"proxies/{name}.csv").open() as file:
            rows = list(csv.DictReader(file))
        truths = np.array([row["label"] in ("True", "1.0") for row in rows])
        yield Case(f"{name}.csv", truths, np.array([float(row["proxy_score"]) for row in rows]))
    # Detections stand for a proxy, and the people that the data set's annotators drew for the model.
    lines = (DATA / "proxies/mot15-PETS09-S2L1-det.txt").read_text().split()
    detected = Counter(int(line.split(",")[0]) - 1 for line in lines)
    frames = (DATA / "truth/PETS2009-S2L1.xml").read_text().split("<frame ")[1:]
    crowded = np.array([frame.count("<object ") >= 7 for frame in frames])
    yield Case(
        "PETS, 7 people or more",
        crowded,
        np.array([detected[n] for n in range(len(frames))], float),
    )


def failures(video: Path, case: Case) -> list[int]:
    """How often the guarantee fails: of an estimate, of recall, of precision, and of both."""
    total = case.truths.sum()
    error = max(0.02 * len(case.truths), 1)

    def estimate_holds(rows: list[Any]) -> bool:
        [(value, low, high)] = rows
        return bool(low <= total <= high and abs(value - total) <= error + 0.5)

    def hits(rows: list[Any]) -> int:
        return int(case.truths[[number for (number,) in rows]].sum())

    checks: list[tuple[str, str, Callable[[list[Any]], bool]]] = [
        ("count(*)", f"ERROR {error}", estimate_holds),
        ("frame_number", "RECALL 0.9", lambda rows: bool(hits(rows) >= 0.9 * total)),
        ("frame_number", "PRECISION 0.9", lambda rows: hits(rows) >= 0.9 * len(rows)),
        (
            "frame_number",
            "RECALL 0.9, PRECISION 0.9",
            lambda rows: bool(hits(rows) >= 0.9 * max(int(total), len(rows))),
        ),
    ]
    path = video.with_name(f"{case.name}.viva")
    with viva.connect(path) as db:
        prepare(db, video, case.truths, case.scores)
        db.sql("SELECT count(proxy(frame_number)) FROM t")
        if case.cached is not None:
            db.sql(
                "SELECT count(hit) FROM t WHERE frame_number IN ?",
                [np.flatnonzero(case.cached).tolist()],
            )
    # Read-only keeps no result, so each seed starts from the same cache.
    with viva.connect(path, read_only=True, threads=1) as db:
        register(db, case.truths, case.scores)
        return [
            sum(
                not holds(
                    db.sql(f"SELECT {what} FROM t WHERE hit WITH {clause}, SEED {seed}").rows()
                )
                for seed in range(COVERAGE_SEEDS)
            )
            for what, clause, holds in checks
        ]


def main() -> None:
    parts = sys.argv[1:] or ["savings", "coverage"]
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor() as pool:
        folder = Path(name)
        if "savings" in parts:
            runs = list(pool.map(savings, [make_blank(folder, FRAMES)] * SEEDS, range(SEEDS)))
            print(f"Times fewer calls than a full scan, over {SEEDS} tables: median, least")
            for query in runs[0]:
                ratios = [run[query] for run in runs]
                print(f"  {query:44}{statistics.median(ratios):7.1f}{min(ratios):7.1f}")
        if "coverage" in parts:
            cases = [*hostile_cases(), *(real_cases() if DATA.exists() else [])]
            videos = [make_blank(folder, len(case.truths)) for case in cases]
            print(
                f"Failures in {COVERAGE_SEEDS} seeds: ERROR, RECALL, PRECISION, the last two together"
            )
            for case, counts in zip(cases, pool.map(failures, videos, cases), strict=True):
                print(f"  {case.name:44}", *(f"{count:4}" for count in counts), flush=True)


if __name__ == "__main__":
    main()
