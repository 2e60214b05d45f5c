"""What redaction finds, and what a redacted export leaves out."""

import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image

import viva

pytestmark = pytest.mark.usefixtures("face_models")
FACES = "face_detection(frame)"


def cached_functions(db):
    return {row[0] for row in db.sql("SHOW CACHE")}


@pytest.mark.parametrize("size", [(640, 360), (1280, 720), (3840, 2160)])
def test_faces_from_24_pixels_are_blurred_anywhere(db, portrait, tmp_path, size):
    db.ingest("one", portrait)
    [((_, _, (x1, y1, x2, y2)),)] = db.sql(f"SELECT {FACES}[1] FROM one")
    photo, picture, faces = Image.open(portrait), Image.new("RGB", size, "grey"), []
    # In the largest frame, the tiles meet at fifths of its width and thirds of its height.
    places = [(0.06, 0.1, 24), (0.2, 0.34, 24), (0.41, 0.66, 32), (0.93, 0.88, 24), (0.7, 0.3, 48)]
    for x, y, pixels in places:
        width = round(pixels / (x2 - x1))
        height = round(width * photo.height / photo.width)
        left, top = round(x * size[0] - width / 2), round(y * size[1] - height / 2)
        picture.paste(photo.resize((width, height), Image.LANCZOS), (left, top))
        faces.append((left + x1 * width, top + y1 * height, left + x2 * width, top + y2 * height))
    picture.save(tmp_path / "crowd.png")
    db.ingest("t", tmp_path / "crowd.png")
    [file] = db.sql("SELECT frame FROM t").to_images(tmp_path, format="png", redact=FACES)
    change = np.abs(np.asarray(Image.open(file), int) - np.asarray(picture, int)).mean(axis=2)
    for face in faces:
        left, top, right, bottom = map(round, face)
        assert change[top:bottom, left:right].mean() > 8
    assert (change > 0).sum() < 4 * sum((f[2] - f[0]) * (f[3] - f[1]) for f in faces)


@pytest.fixture
def jane(db, portrait, tmp_path):
    (folder := tmp_path / "secret case").mkdir()
    db.ingest("t", shutil.copy(portrait, folder / "jane_roe2.png"))
    db.enroll_face("Jane Roe", portrait)
    db.sql(f"ALTER TABLE t ADD faces AS {FACES}")
    return db


def test_redaction_stores_no_embedding_even_to_tell_who_is_who(jane, pixels, tmp_path):
    rows = jane.sql("SELECT frame FROM t")
    before = cached_functions(jane)
    for redact, is_blurred in [
        ("faces", True),
        ("list_filter(faces, lambda f: f.label = 'Jane Roe')", True),
        ("list_filter(faces, lambda f: f.label <> 'Jane Roe')", False),
    ]:
        [file] = rows.to_images(tmp_path / "out", format="png", redact=redact)
        assert (np.abs(np.asarray(Image.open(file), int) - pixels).max() > 30) == is_blurred
    assert cached_functions(jane) - before == {"face_detection"}


@pytest.mark.parametrize(
    "columns",
    [
        "frame, faces",
        "time_window, faces = 'Jane Roe'",
        f"video, time, upper(faces[1].label), '{'x ' * 248}' || faces[1].label AS long",
        f"faces, video, face_embedding(frame), {[0.25] * 128}",
    ],
)
def test_a_redacted_report_holds_no_name_folder_or_embedding(jane, tmp_path, columns):
    rows = jane.sql(f"SELECT {columns} FROM t WHERE faces = 'Jane Roe'")
    secrets = r"(?i)jane|roe|secret|case|(?:\d, -?0\.\d+){3}"
    for redact in ((), "faces"):
        page = rows.to_html(tmp_path / "a.html", title="Jane Roe", redact=redact).read_text()
        assert bool(re.search(secrets, re.sub(r"base64,[^\"]*", "", page))) == (not redact)


def test_no_name_is_drawn(jane, portrait, tmp_path):
    def pictures():
        rows = jane.sql("SELECT frame, faces FROM t")
        files = [rows.to_images(tmp_path, boxes=x, redact="faces")[0].read_bytes() for x in boxes]
        page = rows.to_html(tmp_path / "a.html", redact="faces").read_text()
        return files, re.findall(r"base64,[^\"]*", page)

    boxes = [True, "faces", False]
    named = pictures()
    jane.forget_face("Jane Roe")
    jane.enroll_face("Somebody Else", portrait)
    assert pictures() == named and named[0][0] != named[0][2]


def test_no_name_is_in_files_or_classes(jane, tmp_path):
    rows = jane.sql("SELECT frame, faces FROM t")
    out = tmp_path / "out"
    rows.to_clips(out, redact="faces")
    for format in ("coco", "yolo", "folders"):
        rows.to_training_set(out / format, format, validation=0, redact="faces")
    texts = [x.read_text() for x in out.rglob("*") if x.suffix in (".json", ".yaml")]
    names = [str(x.relative_to(out)) for x in out.rglob("*")]
    assert not re.search("(?i)jane|roe", " ".join(texts + names))
    assert (
        len(json.loads((out / "coco/annotations/instances_train.json").read_text())["annotations"])
        == 1
    )


def test_a_report_does_not_spell_out_what_it_blurs(counted, tmp_path):
    def plates(frame: np.ndarray) -> list[viva.Detection]:
        return [viva.Detection("KX51 ABC", 0.9, (0.1, 0.1, 0.4, 0.3))]

    counted.register_function("plates", plates, version=1)
    rows = counted.sql("SELECT frame, plates(frame), 'a van' FROM t LIMIT 1")
    page = rows.to_html(tmp_path / "a.html", redact="plates(frame)").read_text()
    assert "KX51 ABC" not in page and "a van" in page


def test_a_redacted_audit_reads_back(jane, tmp_path):
    audit = jane.table("t").where(viva.col("faces") == "Jane Roe").audit(2)
    file = audit.save(tmp_path / "audit", redact="faces")
    assert "jane" not in file.read_text()
    file.write_text(file.read_text().replace(".jpg,", ".jpg,yes"))
    audit.load(file)
    assert audit.verdicts == [True]
