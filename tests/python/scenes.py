"""A detector whose answers are written down here, and footage whose brightness chooses among them.

Run with release 0.1, it writes formats/1-detector.tar.xz.
"""

import json
import math
import os
import tarfile
import tempfile
from pathlib import Path

import torch
from footage import H264, ffmpeg
from senders import Feed

import viva
from viva.export import Recipe, write_package

LABELS = ["person", "bicycle", "car", "truck", "dog", "cat", "sofa", "motorbike", "tvmonitor"]
BOX, NEAR, APART = (0.1, 0.2, 0.5, 0.8), (0.11, 0.2, 0.51, 0.8), (0.6, 0.2, 0.9, 0.8)
SCENES = {
    "empty": [],
    "weak person": [("person", 0.6, BOX)],
    "car or truck": [("car", 0.95, BOX), ("truck", 0.92, NEAR)],
    "sofa": [("sofa", 0.95, BOX)],
    "rider": [("bicycle", 0.97, BOX), ("person", 0.96, NEAR)],
    "two people": [
        ("person", 0.99, BOX),
        ("person", 0.98, NEAR),
        ("person", 0.97, (0.17, 0.2, 0.57, 0.8)),
    ],
    "weak dog": [("truck", 0.99, APART), ("dog", 0.55, BOX)],
    "cat on a sofa": [("sofa", 0.96, BOX), ("cat", 0.95, (0.15, 0.3, 0.5, 0.8))],
}
FRAMES_A_SCENE = 12  # One GOP, so that retention keeps or erases a scene whole.
FIRST_OF = {name: FRAMES_A_SCENE * i for i, name in enumerate(SCENES)}
LEVELS_A_SCENE = 30
SAMPLE = Path(__file__).with_name("formats") / "1-detector.tar.xz"


class SceneDetector(torch.nn.Module):
    def __init__(self):
        super().__init__()
        logits = torch.full((len(SCENES), 3, len(LABELS) + 1), -30.0)
        logits[..., -1] = 0
        boxes = torch.full((len(SCENES), 3, 4), 0.5)
        for scene, found in enumerate(SCENES.values()):
            for query, (label, score, (x1, y1, x2, y2)) in enumerate(found):
                logits[scene, query, LABELS.index(label)] = math.log(score / (1 - score))
                boxes[scene, query] = torch.tensor([(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1])
        self.register_buffer("logits", logits)
        self.register_buffer("boxes", boxes)

    def forward(self, images):
        scene = (images.mean((1, 2, 3)) * 255 / LEVELS_A_SCENE).round().clamp(0, len(SCENES) - 1)
        return self.logits[scene.long()], self.boxes[scene.long()]


def write_detector(folder, module=None, labels=LABELS, side=32, **provenance):
    """With the thresholds that the exporter gives every detector."""
    preprocessing = {
        "resize": {"width": side, "height": side},
        "filter": "bilinear",
        "mean": [0, 0, 0],
        "std": [1, 1, 1],
    }
    recipe = Recipe((module or SceneDetector()).eval(), "detection", preprocessing, labels)
    recipe.thresholds = {"floor": 0.1, "default": 0.5}
    write_package(recipe, folder, **provenance)
    return folder


def write_scenes(path):
    """Each scene is plain grey, with a fine stripe by which blurring shows."""
    frames = [
        bytes([level + 4] * 3 + [max(0, level - 4)] * 3) * (48 * 48)
        for level in range(0, LEVELS_A_SCENE * len(SCENES), LEVELS_A_SCENE)
        for _ in range(FRAMES_A_SCENE)
    ]
    source = "-f rawvideo -pix_fmt rgb24 -s 96x48 -framerate 25 -i -"
    ffmpeg(source, f"-g {FRAMES_A_SCENE} -pix_fmt yuv420p {H264}", path, stdin=b"".join(frames))
    return path


def seen(db, column, table="t"):
    """Each scene's labels."""
    rows = dict(db.sql(f"SELECT frame_number, {column} FROM {table}"))
    return {name: [d.label for d in rows[n]] for name, n in FIRST_OF.items() if n in rows}


def write_sample(folder):
    """The names of the two models are all that a later release has to go by."""
    os.environ["VIVA_MODELS"] = str(folder)
    with viva.connect(folder / "sample.viva") as db:
        for name, source in (("object_detection", "detr-scenes"), ("dfine", "dfine-scenes")):
            write_detector(folder / f"tests--{source}", source=f"hf://tests/{source}")
            db.create_model(name, f"hf://tests/{source}")
        db.ingest("t", write_scenes(folder / "scenes.mp4"))
        db.sql("ALTER TABLE t ADD objects AS object_detection(frame)")
        db.sql("ALTER TABLE t ADD things AS dfine(frame)")
        db.sql("CREATE TABLE fixed CLONE t")
        for column, change, scene in [
            ("objects", f"'cat' FOR {list(BOX)}", "weak dog"),
            ("objects", f"NULL FOR {list(NEAR)}", "car or truck"),
            ("things", "'motorbike' FOR 'sofa'", "sofa"),
        ]:
            db.sql(f"CORRECT fixed SET {column} = {change} WHERE frame_number = {FIRST_OF[scene]}")
        Feed(db, "door", write_scenes(folder / "scenes.ts")).finish()
        db.sql("SELECT dfine(frame) FROM door")
        db.sql(
            "ALTER TABLE door SET RETENTION 36500 DAYS EXCEPT WHERE "
            "len(list_filter(dfine(frame), lambda d: d.label LIKE 'sof%')) > 0 "
            "OR len(object_detection(frame)) = 3 OR object_detection(frame) = 'dog'"
        )
        (folder / "receipt.json").write_text(db.sql("SELECT objects, things FROM t").receipt)
        version = max(number for number, *_ in db.sql("SHOW VERSIONS"))
        answers = {"version": version, "objects": seen(db, "objects")}
        (folder / "answers.json").write_text(json.dumps(answers))
    with tarfile.open(SAMPLE, "x:xz") as archive:
        for pattern in ("sample.viva*", "*.json"):
            for path in sorted(folder.glob(pattern)):
                archive.add(path, path.name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="viva-sample-") as scratch:
        write_sample(Path(scratch))
