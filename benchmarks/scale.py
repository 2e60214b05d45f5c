"""Time and peak memory at full size and at a tenth: many videos, a long one, and a large result."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import make_video, record, repeat
from numpy.typing import NDArray

import viva


def open_files() -> int:
    return len(os.listdir("/proc/self/fd"))


def corner(frame: NDArray[np.uint8]) -> int:
    return int(frame[0, 0, 0])


def run_step(step: str, database: str, argument: str) -> None:
    """Runs in a process of its own, so that the peak memory is that of this step alone."""
    files, started = open_files(), time.perf_counter()
    with viva.connect(database) as db:
        if step == "ingest":
            db.ingest("t", argument)
        elif step == "scan":
            db.register_function("corner", corner)
            result = db.sql("SELECT count(*), avg(corner(frame)) FROM t")
            assert result.stats.calls["corner"] == result.rows()[0][0] == int(argument)
        else:
            db.import_table("a", {"i": range(int(argument) // 1000)})
            db.import_table("b", {"j": range(1000)})
            result = db.sql("SELECT i, j, i * j, i / (j + 1) FROM a, b")
            assert sum(map(len, result.batches())) == int(argument)
            del result
    assert open_files() == files, "files were left open"
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps([time.perf_counter() - started, peak]))


def measure(*arguments: object) -> tuple[float, float]:
    seconds, peak = json.loads(
        subprocess.check_output([sys.executable, __file__, *map(str, arguments)])
    )
    return seconds, peak


def compare(work: str, sizes: list[tuple[Path, int]]) -> None:
    """Each size is a source and its number of frames."""
    print(f"\n{work}")
    runs = []
    for source, frames in sizes:
        ingest, _ = measure("ingest", f"{source}.viva", source)
        scan, peak = measure("scan", f"{source}.viva", frames)
        print(f"  {frames} frames: ingest {ingest:.2f} s, scan {scan:.2f} s and {peak:.0f} MiB")
        runs.append((ingest + scan, peak))
    record(work, "the time of a tenth", runs[1][0] / runs[0][0], 12, at_most=True)
    record(work, "the peak memory of a tenth", runs[1][1] / runs[0][1], 1.5, at_most=True)


def copies(clip: Path, count: int) -> Path:
    """Copies that each end in an MP4 box of their own, so that they share no results."""
    (folder := clip.with_name(f"{count} clips")).mkdir()
    for i in range(count):
        (folder / f"{i}.mp4").write_bytes(clip.read_bytes() + b"\0\0\0\x10free%8d" % i)
    return folder


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        clip = make_video(folder / "clip.mp4", 50, "320x180")
        compare("10,000 short videos", [(copies(clip, n), 50 * n) for n in (1000, 10_000)])
        minute = make_video(folder / "minute.mp4", 1500, "320x180")
        compare("A video of 10 hours", [(repeat(minute, n), 1500 * n) for n in (60, 600)])
        for rows in (5_000_000, 50_000_000):
            _, peak = measure("result", folder / f"{rows}.viva", rows)
            print(f"Reading a result of {rows} rows in batches: {peak:.0f} MiB")


if __name__ == "__main__":
    run_step(*sys.argv[1:]) if sys.argv[1:] else main()
