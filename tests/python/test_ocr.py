"""`ocr`, with the test copies of its models, and the examples that use it or gate by occupancy."""

import json
import re
import subprocess
import sys

import pytest
from conftest import DATA, ROOT, TEST_MODELS, needs_data
from PIL import Image, ImageDraw, ImageFont

import viva

pytestmark = pytest.mark.usefixtures("face_models")


@pytest.fixture
def sign(db, tmp_path):
    picture = Image.new("RGB", (480, 240), "white")
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(28)
    places = {"BREAKING NEWS": (20, 20), "Gate 42": (340, 22), "O'Hare <b>50%": (60, 160)}
    for text, place in places.items():
        pen.text(place, text, "black", font)
    picture.save(tmp_path / "sign.png")
    db.ingest("t", tmp_path / "sign.png")
    return {text: pen.textbbox(place, text, font) for text, place in places.items()}


def texts_in(db, image):
    [(lines,)] = db.sql(f"SELECT ocr({image}) FROM t").rows()
    return [line.label for line in lines]


def test_lines_come_in_reading_order_with_their_boxes(db, sign):
    [(lines,)] = db.sql("SELECT ocr(frame) FROM t").rows()
    assert [line.label for line in lines] == list(sign)
    for line in lines:
        pixels = [corner * side for corner, side in zip(line.box, (480, 240) * 2, strict=True)]
        assert pixels == pytest.approx(sign[line.label], abs=12)
    found = db.sql("SELECT count(*) FROM t WHERE ocr(frame, min_score => 0.8) LIKE '%BREAKING%'")
    assert (found.rows(), found.stats.calls) == ([(1,)], {})


def test_ocr_reads_crops_and_slanted_text(db, sign):
    assert texts_in(db, "crop(frame, 0.65, 0, 1, 0.3)") == ["Gate 42"]
    assert texts_in(db, "rotate(crop(frame, 0, 0, 0.6, 0.3), 15)") == ["BREAKING NEWS"]
    assert texts_in(db, "crop(frame, 0.7, 0.5, 1, 1)") == []
    assert texts_in(db, "resize(frame, 1, 1)") == []


@needs_data
@pytest.mark.parametrize(
    ("name", "time", "texts"),
    [
        ("videos/crowd-faces.mp4", 1, ["ROYAL OPERA HOUSE"]),
        (
            "videos/movie-hello.mp4",
            7,
            [
                "Hello world",
                "bin",
                "games",
                "include",
                "lib64",
                "libexec",
                "local",
                "sbin",
                "share",
                "src",
            ],
        ),
        (
            "formats/roadtrip-vp92-10bit.webm",
            1.5,
            ["WE TOOK A ROAD TRIP FROM SF TO LA TO SHOOT SOME HDR TEST FOOTAGE"],
        ),
    ],
)
def test_ocr_reads_real_footage(db, name, time, texts):
    db.ingest("t", DATA / name)
    [(lines,)] = db.sql(
        "SELECT ocr(frame) FROM t WHERE time >= ? ORDER BY time LIMIT 1", [time]
    ).rows()
    read = " ".join(line.label for line in lines)
    assert [text for text in texts if text not in read] == [], read


def test_the_readers_dictionary_comes_from_its_settings(tmp_path):
    from viva._models.ocr import read_characters

    file = tmp_path / "inference.yml"
    file.write_text(
        "PostProcess:\n  character_dict:\n  - '1'\n  - 2\n  - ~\n  - ''''\n  - é\n", "utf-8"
    )
    assert read_characters(file) == ["1", "2", "~", "'", "é"]


def test_a_reader_with_the_wrong_dictionary_is_an_error(db, sign, tmp_path):
    real = TEST_MODELS / "PaddlePaddle--PP-OCRv6_small_rec_onnx"
    (tmp_path / "model.onnx").symlink_to(real / "model.onnx")
    manifest = json.loads((real / "manifest.json").read_bytes())
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"labels": ["a"]}))
    db.create_model("short", tmp_path)
    with pytest.raises(viva.FunctionError, match="should have the shape"):
        db.sql("SELECT short(frame) FROM t")


def run_example(name, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.slow
def test_field_goals_are_read_only_where_the_board_changed():
    output = run_example("field_goals.py", "--seconds=20")
    assert re.findall(r"at (\S+) s: (\d+ to \d+)", output) == [
        ("2.0", "3 to 0"),
        ("11.0", "10 to 10"),
        ("17.0", "15 to 10"),
    ]
    assert "The answers agree" in output
    assert re.findall(r"(\d+) calls", output) == ["40", "7"]


@pytest.mark.slow
def test_after_cheap_ingest_the_detector_sees_only_occupied_frames(packages):
    output = run_example("cheap_ingest.py", "--seconds=24", "--occupancy=0.14")
    assert "The answers agree" in output
    assert re.findall(r"(\d+) calls", output) == ["24", "11"]  # With 8 for the hint's trial.
    assert int(re.findall(r"(\d+) rows", output)[1]) > 0
