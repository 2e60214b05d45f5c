"""`ask` and `caption`: their speed beside transformers, a second question, and their accuracy."""

import argparse
import json
import random
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

from harness import CORES, make_video, record, show
from scans import our_scan, race_transformers, their_scan
from smolvlm import Reference

import viva

QUESTION = "Is there a bicycle?"
PROMPT = "Describe this image in one sentence."
THRESHOLDS = (0.3, 0.55, 0.7, 0.9)


def beside_transformers(video: Path, warm_up: Path, rounds: int) -> None:
    peer = Reference.real()
    calls = {
        "ask": (f"ask(frame, '{QUESTION}')", partial(peer.yes, question=QUESTION)),
        "caption": ("caption(frame)", partial(peer.caption, prompt=PROMPT)),
    }

    def as_pictures(frame: Any) -> list[Any]:
        return [frame.to_image()]

    their_scan(calls["ask"][1], as_pictures, warm_up, CORES)()
    for name, (call, answer) in calls.items():
        ours = partial(our_scan, call, video, warm_up)
        theirs = partial(their_scan, answer, as_pictures, video)
        race_transformers(name, f"Cold scan, {name}", ours, theirs, rounds)


def second_question(video: Path, warm_up: Path) -> None:
    seconds = {}
    with viva.connect(video.with_suffix(".viva"), device="cpu") as db:
        db.ingest("warm_up", warm_up)
        db.ingest("t", video)
        db.sql("SELECT ask(frame, ?) FROM warm_up", [QUESTION])
        for question in (QUESTION, "Is it raining?"):
            started = time.perf_counter()
            stats = db.sql("SELECT ask(frame, ?) FROM t", [question]).stats
            seconds[question] = time.perf_counter() - started
    assert stats.pictures_encoded == stats.frames_decoded == 0
    show("The first question and a second", seconds)
    first, second = seconds.values()
    record("A second question", "the first", first / second, 3)


def things_in_pictures(db: viva.Database, coco: Path, count: int, absent: int) -> None:
    """Absent things are drawn from those that other pictures have."""
    labelled = json.loads((coco / "labels.json").read_bytes())
    boxes = {name: one["boxes"] for name, one in labelled.items() if one["boxes"]}
    labels = {box["label"] for own in boxes.values() for box in own}
    draw = random.Random(0)
    questions: dict[str, list[object]] = {"video": [], "thing": [], "is_there": []}
    names = list(boxes)[:count]
    for name in names:
        largest = max(boxes[name], key=lambda box: box["xywh"][2] * box["xywh"][3])["label"]
        others = draw.sample(sorted(labels - {box["label"] for box in boxes[name]}), absent)
        questions["video"] += [str(coco / name)] * (1 + absent)
        questions["thing"] += [largest, *others]
        questions["is_there"] += [True] + [False] * absent
    db.ingest("pictures", [coco / name for name in names])
    db.import_table("questions", questions)
    print(f"\nYes to the largest thing, and to {absent} absent ones, in {len(names)} pictures")
    for least in THRESHOLDS:
        (present,), (missing,) = db.sql(
            "SELECT avg(CAST(ask(frame, 'Is there a ' || thing || '?', min_score => ?) AS BIGINT)) "
            "FROM pictures JOIN questions USING (video) GROUP BY is_there ORDER BY is_there DESC",
            [least],
        )
        print(f"  from {least}: {present:.1%} and {missing:.1%}", flush=True)


def beside_the_detector(db: viva.Database, video: Path, fps: float) -> None:
    db.ingest("room", video, fps=fps)
    [(agreed, rows)] = db.sql(
        "SELECT count(*) FILTER (WHERE ask(frame, 'Is there a person in the room?') = "
        "(object_detection(frame) = 'person')), count(*) FROM room"
    )
    print(f"\nAgrees with the detector about a person in {agreed} of {rows} rows")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="few frames, and one round")
    parser.add_argument("--data", type=Path, help="only measure accuracy, on the tests' footage")
    options = parser.parse_args()
    if options.data:
        data = options.data.resolve()
        with viva.connect() as db:
            things_in_pictures(db, data / "coco", *((4, 2) if options.quick else (50, 4)))
            room = data / "videos/one-by-one-person-detection.mp4"
            beside_the_detector(db, room, 0.05 if options.quick else 1)
        return
    with tempfile.TemporaryDirectory() as folder:
        video = make_video(Path(folder, "video.mp4"), CORES * (1 if options.quick else 4), start=6)
        warm_up = make_video(Path(folder, "warm-up.mp4"), CORES)
        beside_transformers(video, warm_up, 1 if options.quick else 3)
        second_question(video, warm_up)


if __name__ == "__main__":
    main()
