"""`tiles => true`: a detector on overlapping parts of a large frame."""

import numpy as np
import pytest
import torch
from conftest import DATA, DETR, ROOT, needs_data
from PIL import Image
from scenes import write_detector
from servers import dask_cluster
from test_own_models import to_onnx

import viva
from viva import call, col

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

SIDE = 128  # So a tile has 192 pixels.
WIDTH, HEIGHT, TILES = 640, 320, 4 * 2
COLOURS = ["red", "green", "blue"]


class Patches(torch.nn.Module):
    """Finds the bounds of each colour, unless it covers too few of the input's pixels."""

    def bounds(self, images):
        is_set = (images - images.mean(1, keepdim=True) > 0.33).float()
        places = torch.arange(SIDE).float()
        ends = [((is_set.amax(axis) * (places + 1)).amax(2)) for axis in (2, 3)]
        begins = [SIDE - (is_set.amax(axis) * (SIDE - places)).amax(2) for axis in (2, 3)]
        centres = [(a + b) / 2 for a, b in zip(begins, ends, strict=True)]
        sides = [(b - a).abs() for a, b in zip(begins, ends, strict=True)]
        return (is_set.sum((2, 3)) >= 40).float(), torch.stack([*centres, *sides], 2)

    def forward(self, images):
        is_found, boxes = self.bounds(images)
        return (is_found[..., None] * torch.eye(3, 4) * 20 - 10) * torch.eye(4)[:3].sum(
            0
        ), boxes / SIDE


class PatchesAsYolo(Patches):
    def forward(self, images):
        is_found, boxes = self.bounds(images)
        rows = torch.cat([boxes, is_found[..., None] * torch.eye(3) * 0.9], 2)
        return torch.cat([rows, torch.zeros(1, 97, 7)], 1).transpose(1, 2)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patches")
    yolo = to_onnx(PatchesAsYolo(), folder / "yolo.onnx", (1, 3, SIDE, SIDE))
    return {
        "package": (write_detector(folder / "package", Patches(), COLOURS, SIDE), {}),
        "yolo": (yolo, {"labels": COLOURS, "task": "detection"}),
    }


def show(db, model, folder, boxes, size=(WIDTH, HEIGHT)):
    pixels = np.zeros((size[1], size[0], 3), np.uint8)
    for channel, (x1, y1, x2, y2) in enumerate(boxes):
        pixels[y1:y2, x1:x2, channel] = 255
    Image.fromarray(pixels).save(folder / "still.png")
    db.ingest("t", folder / "still.png")
    db.create_model("m", model[0], **model[1])


def check_boxes(found, boxes):
    assert sorted(d.label for d in found) == sorted(COLOURS[: len(boxes)])
    for one in found:
        pixels = np.multiply(one.box, [WIDTH, HEIGHT] * 2)
        assert pixels == pytest.approx(boxes[COLOURS.index(one.label)], abs=5)


# One is small and within a tile, one small and across the edges of tiles, and one spans them all.
BOXES = [(20, 20, 34, 34), (184, 150, 204, 166), (30, 220, 620, 300)]


@pytest.mark.parametrize("kind", ["package", "yolo"])
def test_tiles_find_small_things_once_and_share_the_whole_frame(db, models, tmp_path, kind):
    show(db, models[kind], tmp_path, BOXES)
    [(plain,)] = db.sql("SELECT m(frame) FROM t")
    assert [d.label for d in plain] == ["blue"]
    result = db.table("t").select(call("m", col("frame"), tiles=True)).run()
    check_boxes(result.rows()[0][0], BOXES)
    assert (result.stats.calls, result.stats.frames_decoded) == ({"m": TILES}, 1)
    again = db.sql("SELECT count(*) FROM t WHERE m(frame, tiles => true, min_score => 0.3) = 'red'")
    assert again.rows() == [(1,)] and not again.stats.calls
    assert db.verify(again.receipt)


def test_a_thin_thing_that_no_tile_holds_is_joined_from_its_pieces(db, models, tmp_path):
    wire = [(100, 60, 400, 62)]
    show(db, models["package"], tmp_path, wire)
    [(plain, tiled)] = db.sql("SELECT m(frame), m(frame, tiles => true) FROM t")
    assert plain == []
    check_boxes(tiled, wire)


def test_tiles_go_by_the_size_of_the_image_that_is_given(db, models, tmp_path):
    show(db, models["package"], tmp_path, BOXES)
    small = db.sql("SELECT m(resize(frame, 200, 100), tiles => true) FROM t")
    assert small.stats.calls == {"m": 1}
    half = db.sql("SELECT m(crop(frame, 0, 0, 0.5, 1), tiles => true) FROM t")
    assert half.stats.calls == {"m": 1 + 2 * 2}
    [red] = [d for d in half.rows()[0][0] if d.label == "red"]
    assert np.multiply(red.box, [WIDTH / 2, HEIGHT] * 2) == pytest.approx(BOXES[0], abs=3)
    huge = db.sql("SELECT m(resize(frame, 4000, 3000), tiles => true) FROM t")
    assert huge.stats.calls["m"] <= 1 + 7 * 7
    assert db.sql("SELECT m(NULL, tiles => true) FROM t").rows() == [(None,)]


@pytest.mark.slow
def test_tiles_run_on_workers(models, tmp_path):
    with dask_cluster(1) as client, viva.connect(cluster=client) as db:
        show(db, models["package"], tmp_path, BOXES)
        check_boxes(db.sql("SELECT m(frame, tiles => true) FROM t").rows()[0][0], BOXES)


@needs_data
@pytest.mark.slow
def test_detr_finds_small_people_in_a_large_frame_by_tiles(packages, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from detection_quality import score_mosaic

    whole, tiled = score_mosaic(f"hf://{DETR}", DATA, columns=4, rows=3)
    assert whole.recall < 0.4 and tiled.recall > 0.8 and tiled.precision > 0.8
