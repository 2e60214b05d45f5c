"""The paper's cheap ingest: a fast test marks the occupied frames, and a detector sees only those.

A fixed camera is made up here: a still landscape, into which street footage cuts now and then.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

from demo import sample_video

import viva

QUERY = "SELECT frame_number FROM camera WHERE objects = 'person' OR objects = 'car'"


def record(file: Path, seconds: int, occupancy: float) -> None:
    clips = sample_video().parent
    inputs = ["-i", clips / "bigbuckbunny.mp4", "-stream_loop", "-1", "-i", clips / "bikes.mp4"]
    graph = (
        "[0]crop=640:272:640:0,trim=end_frame=1,loop=-1:1,setpts=N/25/TB,noise=alls=4:allf=t[empty];"
        f"[empty][1]overlay=enable='gte(mod(t,24),24*(1-{occupancy}))'"
    )
    options = ["-filter_complex", graph, *f"-t {seconds} -an -preset veryfast -g 50".split()]
    subprocess.run(["ffmpeg", "-v", "error", *map(str, inputs), *options, file], check=True)


def ingest_and_query(file: Path, *, cheap: bool) -> tuple[float, viva.Result]:
    with viva.connect() as db:
        started = time.perf_counter()
        db.ingest("camera", file, fps=1, materialize=["motion(frame)"] if cheap else None)
        ingest = time.perf_counter() - started
        db.sql("ALTER TABLE camera ADD objects AS object_detection(frame)")
        if cheap:  # Where nothing has moved, there are no objects.
            db.sql("CREATE HINT occupied FOR camera AS motion(frame) > 0.02 SUPERSET objects")
        return ingest, db.sql(QUERY)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=120, help="the length of the recording")
    parser.add_argument("--occupancy", type=float, default=0.05, help="the share that is not empty")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        record(file := Path(folder, "camera.mp4"), args.seconds, args.occupancy)
        runs = {
            "Plain": ingest_and_query(file, cheap=False),
            "Cheap": ingest_and_query(file, cheap=True),
        }

    for name, (ingest, result) in runs.items():
        print(
            f"{name} ingest: {ingest:.2f} s. Then {len(result)} rows, from "
            f"{result.stats.calls['object_detection']} calls in {result.stats.seconds:.1f} s"
        )
    (_, plain), (_, gated) = runs.values()
    print("The answers", "agree" if plain.rows() == gated.rows() else "DIFFER")
    print(f"The query is {plain.stats.seconds / gated.stats.seconds:.1f} times as fast")


if __name__ == "__main__":
    main()
