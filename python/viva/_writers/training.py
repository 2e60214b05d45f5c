"""Training sets."""

import json
import random
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from viva._errors import QueryError
from viva._footage import Footage, Place, detections_in
from viva._values import Detection
from viva._writers.media import image_name, save_picture
from viva._writers.names import Target, distinct, safe_name, to_folder

_PARTS = ("train", "val")
_BOXES = ("DETECTIONS", "DETECTION", "TRACKED_DETECTIONS", "TRACKED_DETECTION")
LABEL_TYPES = {"coco": _BOXES, "yolo": _BOXES, "folders": (*_BOXES, "TEXT", "BOOLEAN", "BIGINT")}


@dataclass
class _Example:
    place: Place
    found: list[Detection] = field(default_factory=list)
    part: str = "train"
    name: str = ""


def write_training_set(
    footage: Footage, labels: list[Any], target: Target, format: str, validation: float, seed: int
) -> dict[str, int]:
    """`labels` has a value for each row. Gives the number of images in each part."""
    if not 0 <= validation < 1:
        raise QueryError(f"validation is a share from 0 up to 1, not {validation}")
    gather = _classified if format == "folders" else _annotated
    examples = gather([(x, labels[x.row]) for x in footage.places() if labels[x.row] is not None])
    if not examples:
        raise QueryError("no row has both a frame and a label")
    held_out = _hold_out(Counter(x.place.window.video for x in examples), validation, seed)
    for example in examples:
        example.part = _PARTS[example.place.window.video in held_out]
        example.name = image_name(example.place, len(labels), "jpg")

    folder = to_folder(target)
    if any(folder.iterdir()):
        raise QueryError(f"{folder} is not empty, and an older split would mix with this one")
    classes = sorted({found.label for example in examples for found in example.found})
    write = {"coco": _write_coco, "yolo": _write_yolo, "folders": _write_folders}[format]
    try:
        saved = write(footage, examples, {label: i for i, label in enumerate(classes)}, folder)
    except BaseException:
        for made in folder.iterdir():  # Half a set would pass for a whole one.
            shutil.rmtree(made) if made.is_dir() else made.unlink()
        raise
    return {part: sum(example.part == part for example in saved) for part in _PARTS}


def _annotated(rows: list[tuple[Place, Any]]) -> list[_Example]:
    """Rows of one image, as unnest gives them, become one example."""
    images: dict[tuple[str, int, str], _Example] = {}
    for place, value in rows:
        if "crop" in place.frame.edits or "rotate" in place.frame.edits:
            raise QueryError(
                "boxes lie in the whole frame, so select one that is not cropped or turned"
            )
        key = place.window.video, place.frame.frame_number, place.frame.edits
        found = images.setdefault(key, _Example(place)).found
        found += [x for x in detections_in([value]) if x not in found]
    return list(images.values())


def _classified(rows: list[tuple[Place, Any]]) -> list[_Example]:
    def best(value: Any) -> list[Detection]:
        if isinstance(value, list | Detection):
            return sorted(detections_in([value]), key=lambda found: -found.score)[:1]
        return [Detection(str(value))]

    return [_Example(place, found) for place, value in rows if (found := best(value))]


def _hold_out(images: Counter[str], share: float, seed: int) -> set[str]:
    """Whole videos, whose images come near to that share of all."""
    if share == 0:
        return set()
    if len(images) < 2:
        raise QueryError(
            "the split is by video, and these rows lie in one; add videos, or pass validation=0"
        )
    wanted = share * images.total()
    videos = random.Random(seed).sample(sorted(images), len(images))
    chosen: set[str] = set()
    for video in videos:
        if images[video] < 2 * wanted and len(chosen) < len(videos) - 1:
            chosen.add(video)
            wanted -= images[video]
    return chosen or {min(videos, key=images.__getitem__)}


def _save(
    footage: Footage, examples: list[_Example], folders: Iterable[Path]
) -> Iterator[tuple[_Example, tuple[int, int]]]:
    """Gives those that it could save, each with its size."""
    pictures = footage.pictures([(example.place.frame, []) for example in examples])
    for example, picture, folder in zip(examples, pictures, folders, strict=True):
        if save_picture(picture, example.place, to_folder(folder) / example.name) and picture:
            yield example, picture.size


def _write_coco(
    footage: Footage, examples: list[_Example], classes: dict[str, int], folder: Path
) -> list[_Example]:
    saved = list(_save(footage, examples, (folder / example.part for example in examples)))
    for part in _PARTS:
        images: list[dict[str, object]] = []
        annotations: list[dict[str, object]] = []
        for example, (width, height) in (x for x in saved if x[0].part == part):
            image_id = len(images) + 1
            images.append(
                {"id": image_id, "file_name": example.name, "width": width, "height": height}
            )
            for label, score, (x1, y1, x2, y2) in example.found:
                box = x1 * width, y1 * height, (x2 - x1) * width, (y2 - y1) * height
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": image_id,
                        "category_id": classes[label] + 1,
                        "bbox": [round(x, 2) for x in box],
                        "area": round(box[2] * box[3], 2),
                        "iscrowd": 0,
                        "score": score,
                    }
                )
        categories = [{"id": i + 1, "name": label} for label, i in classes.items()]
        content = {
            "info": {},
            "images": images,
            "annotations": annotations,
            "categories": categories,
        }
        (to_folder(folder / "annotations") / f"instances_{part}.json").write_text(
            json.dumps(content)
        )
    return [example for example, _ in saved]


def _write_yolo(
    footage: Footage, examples: list[_Example], classes: dict[str, int], folder: Path
) -> list[_Example]:
    saved = [x for x, _ in _save(footage, examples, (folder / "images" / x.part for x in examples))]
    for example in saved:
        lines = [
            f"{classes[label]} {(x1 + x2) / 2:.5f} {(y1 + y2) / 2:.5f} {x2 - x1:.5f} {y2 - y1:.5f}\n"
            for label, _, (x1, y1, x2, y2) in example.found
        ]
        file = to_folder(folder / "labels" / example.part) / example.name
        file.with_suffix(".txt").write_text("".join(lines))
    names = json.dumps(list(classes), ensure_ascii=False)  # JSON is YAML.
    (folder / "data.yaml").write_text(
        f"train: images/train\nval: images/val\nnames: {names}\n", "utf-8", "replace"
    )
    return saved


def _write_folders(
    footage: Footage, examples: list[_Example], classes: dict[str, int], folder: Path
) -> list[_Example]:
    names = distinct(map(safe_name, classes))
    folders = (folder / x.part / names[classes[x.found[0].label]] for x in examples)
    return [example for example, _ in _save(footage, examples, folders)]
