"""Results as tables, subtitles and training sets, and in a DataLoader."""

import csv
import json
import random
import re
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import numpy as np
import pytest
import yaml
from footage import ffmpeg, make_clip, number_in
from PIL import Image

import viva

LIVE = ["=1+1", "+x", "-2", "@SUM(A1)", "\t=1", " \n=1", "＝1"]


@pytest.fixture(scope="module")
def five_clips(tmp_path_factory):
    """The frames of the nth clip are numbered from 100 n."""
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


def test_a_lone_null_keeps_its_row(db, tmp_path):
    file = db.sql("SELECT unnest([NULL, 1, NULL]) AS n").to_csv(tmp_path / "a.csv")
    assert duckdb.connect().read_csv(str(file)).fetchall() == [(None,), (1,), (None,)]


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata"])
def test_times_keep_their_zone(counted, tmp_path, zone):
    from pyarrow import parquet

    noon = datetime(2024, 7, 1, 12, tzinfo=UTC)
    counted.set_time_zone(zone)
    rows = counted.sql("SELECT $1 AS seen, [$1] AS all_seen", [noon])
    files = rows.to_parquet(tmp_path / "a.parquet"), rows.to_csv(tmp_path / "a.csv")
    assert parquet.read_table(files[0]).to_pylist() == [{"seen": noon, "all_seen": [noon]}]
    placed = counted.sql("SELECT video, time, ? FROM t LIMIT 1", [noon])
    for file in (files[1], *placed.to_webvtt(tmp_path), placed.to_html(tmp_path / "a.html")):
        written = re.findall(r"2024-07-01.\d\d:\d\d:\d\d\+[\d:]+", file.read_text())
        assert set(map(datetime.fromisoformat, written)) == {noon}
    counted.set_time_zone("America/New_York")
    for source in (*files, rows):
        counted.import_table("back", source, replace=True)
        assert counted.sql("SELECT seen FROM back").rows() == [(noon,)]


@pytest.mark.parametrize("name", ["talk.mp4", "talk.mkv", "talk.ts"])
def test_cues_are_on_the_clock_of_a_player(db, clip, tmp_path, name):
    import av

    video = tmp_path / name
    ffmpeg("-itsoffset 1 -i", clip, "-f lavfi -i sine=d=6 -c:v copy -c:a aac", video)
    with av.open(video) as file:
        shown = [frame.time - max(0, file.start_time / 1e6) for frame in file.decode(video=0)]
    db.ingest("t", video)
    rows = db.sql("SELECT time_window, 'bus' FROM t WHERE frame_number BETWEEN 50 AND 74")
    [file] = rows.to_webvtt(tmp_path)
    cue = [float(x) for x in re.findall(r"00:00:([\d.]+)", file.read_text())]
    assert cue == pytest.approx([shown[50], shown[75]], abs=0.001) and cue[0] > 2.9
    db.ingest("t", video)
    read_back = "SELECT min(frame_number), max(frame_number) FROM t WHERE transcript = 'bus'"
    assert db.sql(read_back).rows() == [(50, 74)]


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


def boxes_written(rows, folder):
    """The boxes of the COCO export, in pixels, after checking that YOLO's are the same."""
    for format in ("coco", "yolo"):
        rows.to_training_set(folder / format, format, validation=0)
    coco = json.loads((folder / "coco/annotations/instances_train.json").read_bytes())
    [image] = coco["images"]
    size = Image.open(folder / "coco/train" / image["file_name"]).size
    assert size == (image["width"], image["height"])
    boxes = np.reshape([x["bbox"] for x in coco["annotations"]], (-1, 4))
    assert (boxes[:, :2] >= 0).all() and (boxes[:, 2:] > 0).all()
    assert (boxes[:, :2] + boxes[:, 2:] <= size).all()
    [labels] = (folder / "yolo/labels/train").iterdir()
    yolo = np.array(labels.read_text().split(), float).reshape(-1, 5)[:, 1:] * (2 * size)
    yolo[:, :2] -= yolo[:, 2:] / 2
    assert yolo == pytest.approx(boxes, abs=0.02)
    settings = yaml.safe_load((folder / "yolo/data.yaml").read_bytes())
    assert all(any((folder / "yolo" / settings[part]).iterdir()) for part in ("train", "val"))
    return boxes.tolist()


def test_every_box_lies_in_its_image_and_has_an_area(db, tmp_path):
    chance = random.Random(1)
    boxes = [[chance.uniform(-0.3, 1.3) for _ in range(4)] for _ in range(500)]
    boxes += [(0.2, 0.2, 0.2, 0.4), (1, 0, 1.1, 1)]
    Image.new("RGB", (500, 375)).save(tmp_path / "a.png")
    db.ingest("t", tmp_path / "a.png")
    found = [viva.Detection("car", 0.9, box) for box in boxes]
    db.register_function("found", lambda n: found, returns=list[viva.Detection], version=1)
    written = boxes_written(db.sql("SELECT frame, found(frame_number) FROM t"), tmp_path)
    corners = np.sort(np.clip(boxes, 0, 1).reshape(-1, 2, 2), axis=1) * (500, 375)
    wanted = [[*first, *(last - first)] for first, last in corners if (last > first).all()]
    assert written == pytest.approx(np.array(wanted), abs=0.06)


RIGHT = "crop(frame, 0.5, 0, 1, 1)"
VARYING = "crop(frame, 0.5 + time, 0, 1, 1)"


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        (f"SELECT frame, bright({RIGHT}) FROM t", [[120, 30, 40, 20]]),
        (f"SELECT {RIGHT}, bright(frame) FROM t", [[20, 30, 40, 20]]),
        (f"SELECT {RIGHT}, bright({RIGHT}) FROM t", [[20, 30, 40, 20]]),
        (f"SELECT resize({RIGHT}, 50, 50), bright(frame) FROM t", [[10, 15, 20, 10]]),
        (f"SELECT frame, bright(crop({RIGHT}, 0, 0.2, 0.8, 1)) FROM t", [[120, 30, 40, 20]]),
        ("SELECT crop(frame, 0, 0, 0.7, 1), bright(frame) FROM t", [[120, 30, 20, 20]]),
        ("SELECT crop(frame, 0, 0, 0.5, 1), bright(frame) FROM t", []),
        ("SELECT rotate(frame, 90), bright(rotate(frame, 90)) FROM t", [[50, 120, 20, 40]]),
        ("SELECT frame, o FROM t, unnest(in_crop) AS o", [[120, 30, 40, 20]]),
        ("SELECT video, time, b FROM (SELECT *, in_crop AS b FROM t LIMIT 1)", [[120, 30, 40, 20]]),
        ("SELECT frame, track(in_crop) FROM t ORDER BY time", [[120, 30, 40, 20]]),
        (f"SELECT frame, bright({VARYING}), {VARYING} FROM t", [[120, 30, 40, 20]]),
        (
            "SELECT crop(frame, o), bright(crop(frame, o)) FROM t, unnest(bright(frame)) AS o",
            [[0, 0, 40, 20]],
        ),
        (f"SELECT frame, bright({VARYING}) FROM t", "select the crop too"),
        ("SELECT frame, bright(rotate(frame, 90)) FROM t", "not turned alike"),
    ],
)
def test_labels_are_in_the_coordinates_of_their_image(db, tmp_path, query, wanted):
    def bright(image: np.ndarray) -> list[viva.Detection]:
        left, top, right, bottom = Image.fromarray(image).point(lambda x: x // 128).getbbox()
        height, width, _ = image.shape
        box = left / width, top / height, right / width, bottom / height
        return [viva.Detection("lamp", 0.9, box)]

    (picture := Image.new("RGB", (200, 100))).paste("white", (120, 30, 160, 50))
    picture.save(tmp_path / "a.png")
    db.ingest("t", tmp_path / "a.png")
    db.register_function("bright", bright, version=1)
    db.sql(f"ALTER TABLE t ADD in_crop AS bright({RIGHT})")
    if isinstance(wanted, str):
        with pytest.raises(viva.QueryError, match=wanted):
            boxes_written(db.sql(query), tmp_path)
    else:
        written = np.array(boxes_written(db.sql(query), tmp_path))
        assert written == pytest.approx(np.array(wanted), abs=0.02)


def test_a_report_outlines_boxes_of_a_crop_where_they_lie(counted, tmp_path):
    def at(image: np.ndarray, left: float) -> list[viva.Detection]:
        return [viva.Detection("car", 0.9, (left, 0.5, 1, 1))]

    def pictures(boxes):
        page = counted.sql(f"SELECT frame, {boxes} FROM t LIMIT 1").to_html(tmp_path / "a.html")
        return re.findall(r'base64,[^"]*', page.read_text())

    counted.register_function("f", at, version=1)
    assert pictures(f"f({RIGHT}, 0.5)") == pictures("f(frame, 0.75)") != pictures("f(frame, 0.5)")


@pytest.mark.parametrize("seed", range(4))
def test_a_class_has_one_number_in_both_parts(labelled, tmp_path, seed):
    from torchvision.datasets import ImageFolder

    kind = "CASE WHEN video LIKE '%/0.mp4' OR video LIKE '%/1.mp4' THEN -1 ELSE 1 END"
    rows = labelled.sql(f"SELECT frame, {kind} FROM t")
    assert rows.to_training_set(tmp_path, "folders", seed=seed) == {"train": 12, "val": 8}
    for part in ("train", "val"):
        images = ImageFolder(tmp_path / part)
        assert images.classes == ["1", "1_1"]
        assert all(kind == (number_in(np.array(image)) < 200) for image, kind in images)


def test_a_class_of_one_video_is_refused_if_it_would_shift_the_others(labelled, tmp_path):
    query = "SELECT frame, CASE WHEN video LIKE '%/0.mp4' THEN ? ELSE 'fox' END FROM t"
    with pytest.raises(viva.QueryError, match="has badger on both sides"):
        labelled.sql(query, ["badger"]).to_training_set(tmp_path, "folders")
    labelled.sql(query, ["wolf"]).to_training_set(tmp_path, "folders")
    found = sorted(str(x.relative_to(tmp_path)) for x in tmp_path.glob("*/*"))
    assert found == ["train/fox", "train/wolf", "val/fox"]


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


def test_rows_by_index(counted):
    rows = counted.sql("SELECT frame_number FROM t ORDER BY 1")
    assert (rows[0], rows[-1], rows[3:9:2]) == ((0,), (119,), [(3,), (5,), (7,)])
    with pytest.raises(IndexError):
        rows[120]
