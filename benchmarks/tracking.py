"""How right tracks, crossings and visits are at each fps, beside the package `trackers`.

It needs the outside footage, and tests/python on PYTHONPATH.
"""

import argparse
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import tracking_truth as known
from harness import BUILD, DATA
from simulated_scenes import SCENES

import viva

PEOPLE = "only(object_detection(frame), ['person'])"
# The table, its video, what to track there, and how many of those pass.
COUNTED = (
    ("cars", "car-detection.mp4", "find(frame, 'a car')", 4),
    ("room", "one-by-one-person-detection.mp4", PEOPLE, 6),
)
HEADING = f"{'':22}{'fps':>4}{'frames':>8}{'tracks':>8}{'IDF1':>6}  % error: crossings visits time"


def ingest(db: viva.Database, name: str, video: Path, fps: int) -> str:
    db.sql(f"DROP TABLE IF EXISTS {name}_{fps}")
    db.ingest(f"{name}_{fps}", video, fps=fps)
    return f"{name}_{fps}"


def report(
    db: viva.Database,
    name: str,
    table: str,
    fps: int,
    source: known.Found | str,
    questions: known.Questions,
) -> None:
    """`source` is each frame's boxes, or else a model's call, whose frames cannot be counted."""
    asked = set() if isinstance(source, str) else known.register(db, "given", source)
    detections = source if isinstance(source, str) else "given(frame_number)"
    tracks = known.paths(db, table, detections)
    frames = len(asked) or ""
    errors = questions.errors(db, table, detections)
    print(
        f"{name:22}{fps:4}{frames:8}{len(tracks):8}{known.idf1(questions.truth, tracks):6.1f}"
        f"{errors['crossings']:20.1f}{errors['visits']:7.1f}{errors['time']:5.1f}",
        flush=True,
    )


def run_trackers(fps: int, boxes: str) -> str:
    script = BUILD.parent / "tests/peers/with_trackers.py"
    command = [str(BUILD / "peers/trackers/bin/python"), str(script), str(fps)]
    return subprocess.run(command, input=boxes, capture_output=True, text=True, check=True).stdout


def campus(db: viva.Database, options: argparse.Namespace) -> None:
    truth = known.campus_truth(DATA)
    questions = known.Questions.draw(truth, options.shapes, options.seed)
    tables = {fps: ingest(db, "campus", DATA / "videos/vtest.avi", fps) for fps in options.fps}
    sources: dict[str, known.Found | str] = {
        "The true boxes": known.as_detections(truth, known.CAMPUS_FRAMES),
        "MOT15's detections": known.campus_detections(DATA),
    } | ({} if options.quick else {"DETR": PEOPLE})
    print(f"vtest.avi has {len(truth)} tracks in {known.CAMPUS_FRAMES} frames\n{HEADING}")
    for name, source in sources.items():
        for fps, table in tables.items():
            report(db, name, table, fps, source, questions)

    print("\nIDF1 of the ids that each tracker gives to the same boxes")
    known.register(db, "given", known.campus_detections(DATA))
    calls = {"MOT15's": "given(frame_number)"} | ({} if options.quick else {"DETR's": PEOPLE})
    for name, call in calls.items():
        for fps, table in tables.items():
            scores = known.idf1_beside_peers(db, table, call, truth, partial(run_trackers, fps))
            print(f"{name:8}{fps:3} fps ", *(f" {x} {score:.1f}" for x, score in scores.items()))


def counted(db: viva.Database, options: argparse.Namespace) -> None:
    print()
    for name, video, detections, expected in () if options.quick else COUNTED:
        for fps in options.fps:
            table = ingest(db, name, DATA / "videos" / video, fps)
            print(f"{video} at {fps} fps: {len(known.paths(db, table, detections))} of {expected}")


def simulated(db: viva.Database, options: argparse.Namespace) -> None:
    """The truth misses a fast car that cuts a zone's corner between two frames, and VIVA does not."""
    print(f"\nSimulated scenes of 400 frames, with their true tracks\n{HEADING}")
    with tempfile.TemporaryDirectory() as folder:
        for name, make in SCENES.items():
            random = np.random.default_rng(options.seed)
            scene = make(random)
            video, found = scene.film(Path(folder, f"{name}.mp4")), scene.detections(random)
            questions = known.Questions.draw(scene.truth(), options.shapes, options.seed)
            for fps in (min(options.fps), max(options.fps)):
                table = ingest(db, name, video, fps)
                report(db, f"{name}, {len(questions.truth)}", table, fps, found, questions)
                db.sql(f"DROP TABLE {table}")


def main() -> None:
    parts = {part.__name__: part for part in (campus, counted, simulated)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="runs no model")
    parser.add_argument("--db", type=Path, help="keeps the models' results for the next run")
    parser.add_argument("--seed", type=int, default=0, help="of the lines, zones and scenes")
    parser.add_argument("--shapes", type=int, default=30, help="how many lines, and zones")
    parser.add_argument("--fps", type=int, nargs="+", default=[1, 2, 5, 10])
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    with viva.connect(options.db) if options.db else viva.connect() as db:
        for name in [options.only] if options.only else parts:
            parts[name](db, options)


if __name__ == "__main__":
    main()
