"""Results as tables, subtitles and training sets, and in a DataLoader."""

import csv
import json
from pathlib import Path

import duckdb
import numpy as np
import pytest
import yaml
from footage import make_clip, number_in
from PIL import Image

import viva

LIVE = ["=1+1", "+x", "-2", "@SUM(A1)", "\t=1", " \n=1", "＝1"]


@pytest.fixture(scope="module")
def five_clips(tmp_path_factory):
    """The frames of the nth are numbered from 100 n."""
    folder = tmp_path_factory.mktemp("five")
    return [make_clip(folder / f"{i}.mp4", 4, first=100 * i).path for i in range(5)]


@pytest.fixture
def labelled(db, five_clips):
    def found(frame: np.ndarray) -> list[viva.Detection]:
        two = [viva.Detection("../cat: 猫", 0.9, (0.25, 0.5, 0.75, 1)), viva.Detection("dog", 0.6)]
        return two[: number_in(frame) % 4]

    db.ingest("t", five_clips)
    db.register_function("found", found, version=1)
    return db


def test_csv_is_inert_in_a_spreadsheet(db, tmp_path):
    texts = [*LIVE, 'a;=1,"b"\nc', "é", None]
    file = db.sql('SELECT unnest(?) AS "=text", -1.5 AS n', [texts]).to_csv(tmp_path / "a.csv")
    assert file.read_bytes().startswith(b"\xef\xbb\xbf")
    with file.open(encoding="utf-8-sig", newline="") as lines:
        header, *rows = csv.reader(lines)
    assert header == ["'=text", "n"]
    assert rows == [[x, "-1.5"] for x in [*(f"'{x}" for x in LIVE), *texts[-3:-1], ""]]


def test_csv_and_parquet_as_duckdb_reads_them(labelled, five_clips, tmp_path, monkeypatch):
    result = labelled.sql(
        "SELECT time_window AS w, frame, found(frame) AS f, DATE '2024-05-01' AS d, 1 AS d "
        "FROM t WHERE frame_number = 1 ORDER BY video"
    )
    monkeypatch.chdir(tmp_path)
    reader = duckdb.connect(config={"autoinstall_known_extensions": False})
    expected = [(str(path), 0.04, 1, "../cat: 猫", "2024-05-01", 1) for path in five_clips]
    csv_columns = """"w.video", "w.start", "frame.frame_number", f, d::TEXT, d_1"""
    rows = reader.read_csv(str(result.to_csv("a.csv"))).select(csv_columns).fetchall()
    assert [(*x[:3], json.loads(x[3])[0]["label"], *x[4:]) for x in rows] == expected
    file = result.to_parquet("s3://bucket/a.parquet").absolute()
    columns = "w.video, w.start, frame.frame_number, f[1].label, d::TEXT, d_1"
    assert reader.read_parquet(str(file)).select(columns).fetchall() == expected
    assert (
        labelled.sql("SELECT time FROM t LIMIT 0").to_csv("b.csv").read_text("utf-8-sig")
        == '"time"\n'
    )


def test_webvtt_reads_back_as_subtitles(db, tmp_path):
    db.ingest("t", video := make_clip(tmp_path / "talk.mp4", 50).path)
    text = "<b>1 & 2</b>\n\n00:00:09.000 --> 00:00:10.000"
    db.sql("SELECT time_window, ? FROM t WHERE time >= 1", [text]).to_webvtt(tmp_path / "talk.vtt")
    db.ingest("again", video)
    shown = db.sql("SELECT time_window, transcript FROM again WHERE transcript <> ''").rows()
    assert [(window[1:], words.split()) for window, words in shown] == [((1, 2), text.split())]


def test_webvtt_of_several_videos(labelled, tmp_path):
    result = labelled.sql("SELECT time_window, found(frame) FROM t WHERE frame_number >= 2")
    with pytest.raises(viva.QueryError, match="lie in 5 videos"):
        result.to_webvtt(tmp_path / "one.vtt")
    files = result.to_webvtt(tmp_path)
    assert [file.name for file in files] == [f"{i}.vtt" for i in range(5)]
    assert files[0].read_text() == "WEBVTT\n\n00:00:00.080 --> 00:00:00.160\n../cat: 猫, dog\n"


def numbers_under(folder):
    return sorted(number_in(np.array(Image.open(file))) for file in folder.rglob("*.jpg"))


@pytest.mark.parametrize("seed", range(3))
def test_coco_is_split_by_video(labelled, tmp_path, seed):
    rows = labelled.sql("SELECT frame, found(frame) FROM t")
    assert rows.to_training_set(tmp_path, validation=0.4, seed=seed) == {"train": 12, "val": 8}
    train, val = ({n // 100 for n in numbers_under(tmp_path / x)} for x in ("train", "val"))
    assert len(val) == 2 and not train & val

    coco = json.loads((tmp_path / "annotations/instances_val.json").read_bytes())
    names = {category["id"]: category["name"] for category in coco["categories"]}
    boxes = [("../cat: 猫", [48, 48, 96, 48]), ("dog", [0, 0, 192, 96])]
    for image in coco["images"]:
        picture = Image.open(tmp_path / "val" / image["file_name"])
        own = [x for x in coco["annotations"] if x["image_id"] == image["id"]]
        assert picture.size == (image["width"], image["height"])
        assert [(names[x["category_id"]], x["bbox"]) for x in own] == boxes[
            : number_in(np.array(picture)) % 4
        ]


def test_yolo_gathers_the_rows_of_a_frame(labelled, tmp_path):
    rows = labelled.sql("SELECT frame, o FROM t, unnest(found(frame)) AS o WHERE frame_number = 2")
    assert rows.to_training_set(tmp_path, "YOLO") == {"train": 4, "val": 1}
    settings = yaml.safe_load((tmp_path / "data.yaml").read_bytes())
    assert settings["names"] == ["../cat: 猫", "dog"]
    [image] = (tmp_path / settings["val"]).iterdir()
    lines = np.loadtxt(tmp_path / "labels/val" / image.with_suffix(".txt").name)
    assert lines.tolist() == [[0, 0.5, 0.75, 0.5, 0.5], [1, 0.5, 0.5, 1, 1]]


def test_a_folder_for_each_class(labelled, tmp_path):
    from torchvision.datasets import ImageFolder

    rows = labelled.sql("SELECT frame, ['../a', '/A', '..', NULL][frame_number + 1] AS kind FROM t")
    assert rows.to_training_set(tmp_path / "set", "folders") == {"train": 12, "val": 3}
    assert [x.name for x in tmp_path.iterdir()] == ["set"]
    images = ImageFolder(tmp_path / "set/train")
    found = {(images.classes[kind], number_in(np.array(image)) % 100) for image, kind in images}
    assert found == {("a", 0), ("A_1", 1), ("unnamed", 2)}


def test_training_sets_that_would_mislead(labelled, tmp_path):
    one_video = labelled.sql("SELECT frame, found(frame) FROM t WHERE video LIKE '%/0.mp4'")
    with pytest.raises(viva.QueryError, match="the split is by video"):
        one_video.to_training_set(tmp_path)
    with pytest.raises(viva.QueryError, match="not cropped or turned"):
        labelled.sql("SELECT rotate(frame, 90), found(frame) FROM t").to_training_set(tmp_path)
    assert one_video.to_training_set(tmp_path, validation=0) == {"train": 4, "val": 0}
    with pytest.raises(viva.QueryError, match="is not empty"):
        one_video.to_training_set(tmp_path, validation=0)
    with pytest.raises(viva.QueryError, match="from a column of DETECTIONS"):
        labelled.sql("SELECT * FROM t").to_training_set(Path(tmp_path, "new"))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("workers", [0, 2])
def test_a_result_feeds_a_data_loader(counted, workers):
    from torch.utils.data import DataLoader

    rows = counted.sql(
        "SELECT resize(frame, 96, 48), frame_number FROM t WHERE frame_number % 3 = 0"
    )
    seen = []
    for images, numbers in DataLoader(rows, batch_size=16, shuffle=True, num_workers=workers):
        assert images.shape[1:] == (48, 96, 3)
        assert [number_in(image.numpy()) for image in images] == numbers.tolist()
        seen += numbers.tolist()
    assert sorted(seen) == [*range(0, 120, 3)] != seen


def test_rows_by_their_place(counted):
    rows = counted.sql("SELECT frame_number FROM t ORDER BY 1")
    assert (rows[0], rows[-1], rows[3:9:2]) == ((0,), (119,), [(3,), (5,), (7,)])
    with pytest.raises(IndexError):
        rows[120]
