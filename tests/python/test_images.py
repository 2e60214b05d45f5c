"""crop, resize, rotate and threshold against NumPy and Pillow, and images that are materialised."""

import shutil
import zlib

import numpy as np
import pytest
from footage import make_clip, number_in
from PIL import Image

import viva
from viva import call, col


def image_of(db, expression, params=()):
    [(image,)] = db.sql(f"SELECT {expression} FROM t WHERE frame_number = 7", params).rows()
    return image


@pytest.fixture
def seen(counted):
    """checksum(image) tells exactly which pixels a function was given."""

    def checksum(image: np.ndarray) -> int:
        return zlib.crc32(image.tobytes()) * 10**6 + image.shape[0] * 1000 + image.shape[1]

    counted.register_function("checksum", checksum)
    return counted, checksum


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("crop(frame, 0.25, 0.5, 0.75, 1)", lambda rgb: rgb[48:, 48:144]),
        ("crop(frame, [0.25, 0.5, 0.75, 1])", lambda rgb: rgb[48:, 48:144]),
        ("crop(frame, {'x1': 0, 'y1': 0, 'x2': 0.5, 'y2': 1})", lambda rgb: rgb[:, :96]),
        ("crop(frame, -0.5, 0, 1.5, 0.001)", lambda rgb: rgb[:1]),
        ("crop(crop(frame, 0.5, 0, 1, 1), 0.5, 0, 1, 0.5)", lambda rgb: rgb[:48, 144:]),
        ("crop(frame, 0, 0, frame_number / 14, 1)", lambda rgb: rgb[:, :96]),
        ("rotate(frame, 90)", lambda rgb: np.rot90(rgb, -1)),
        ("rotate(frame, -90)", np.rot90),
        ("rotate(rotate(frame, 180), 360)", lambda rgb: rgb[::-1, ::-1]),
        ("if(frame_number = 7, frame, rotate(frame, 90))", lambda rgb: rgb),
        ("if(frame_number = 8, frame, rotate(frame, 270))", np.rot90),
    ],
)
def test_results_and_functions_get_the_same_exact_pixels(seen, expression, expected):
    db, checksum = seen
    wanted = expected(image_of(db, "frame"))
    assert np.array_equal(image_of(db, expression), wanted)
    assert image_of(db, f"checksum({expression})") == checksum(wanted)


def test_resize_threshold_and_any_angle_agree_with_pillow(counted):
    whole = Image.fromarray(image_of(counted, "frame"))
    shrunk = image_of(counted, "resize(frame, 48, 32)").astype(int)
    assert np.abs(shrunk - whole.resize((48, 32), Image.Resampling.BOX)).max() <= 1
    grown = image_of(counted, "resize(frame, 384, 200)").astype(int)
    assert np.abs(grown - whole.resize((384, 200), Image.Resampling.BILINEAR)).max() <= 2

    grey = np.asarray(whole.convert("L"), dtype=int)
    black_and_white = image_of(counted, "threshold(frame, 120)")
    assert set(np.unique(black_and_white)) == {0, 255}
    assert np.all((black_and_white[..., 0] > 0) == (grey > 120), where=abs(grey - 120) > 1)

    turned = image_of(counted, "rotate(frame, 30)").astype(int)
    reference = np.asarray(whole.rotate(-30, Image.Resampling.BILINEAR, expand=True))
    height, width = np.minimum(turned.shape, reference.shape)[:2]
    assert abs(np.subtract(turned.shape, reference.shape)).max() <= 2
    assert np.abs(turned[:height, :width] - reference[:height, :width]).mean() < 6


def test_each_detection_is_cropped_from_one_decode_and_cached(seen):
    db, checksum = seen
    boxes = [viva.Detection("a", 1, (0, 0, 0.5, 0.5)), viva.Detection("b", 1, (0.5, 0.5, 1, 1))]
    db.register_function("find", lambda number: boxes, returns=list[viva.Detection], version=1)
    query = (
        "SELECT checksum(crop(frame, o)), frame, o.label FROM t, unnest(find(frame_number)) AS o"
    )
    cold = db.sql(query)
    assert (cold.stats.calls["checksum"], cold.stats.frames_decoded) == (240, 120)
    for value, rgb, label in cold:
        assert value == checksum(rgb[:48, :96] if label == "a" else rgb[48:, 96:])
    assert db.sql(query).stats.calls == {}


def test_an_edited_image_passes_through_subqueries_sorts_and_unions(seen):
    db, checksum = seen
    inner = "SELECT frame_number AS n, crop(frame, 0, 0, 1, 0.5) AS top FROM t"
    fused = db.sql(f"SELECT checksum(top) FROM ({inner}) WHERE n < 3")
    assert fused.stats.calls["checksum"] == 3
    again = db.sql("SELECT checksum(crop(frame, 0, 0, 1, 0.5)) FROM t WHERE frame_number < 3")
    assert (again.rows(), again.stats.calls) == (fused.rows(), {})

    last = db.sql(f"SELECT top, checksum(top) FROM ({inner} ORDER BY n DESC LIMIT 2)")
    assert last.types == ["IMAGE", "BIGINT"]
    assert [checksum(top) == value for top, value in last] == [True, True]
    assert last.to_arrow().column("top")[0]["frame_number"].as_py() == 119
    both = db.sql(f"SELECT top FROM ({inner} LIMIT 1) UNION ALL (SELECT frame FROM t LIMIT 1)")
    assert [image.shape for (image,) in both] == [(48, 192, 3), (96, 192, 3)]


def test_an_empty_or_unknown_crop_is_null(seen):
    db, _ = seen
    for box in ["0.5, 0, 0.5, 1", "NULL", "0, 0, nullif(frame_number, 7), 1"]:
        crop = f"crop(frame, {box})"
        result = db.sql(
            f"SELECT {crop}, checksum({crop}), {crop} IS NULL FROM t WHERE frame_number = 7"
        )
        assert result.rows() == [(None, None, True)]


def test_motion_of_a_crop_sees_only_the_crop(counted):
    swatch, ramp = "crop(frame, 0, 0.5, 0.25, 1)", "crop(frame, 0.5, 0.5, 1, 1)"
    query = f"SELECT max(motion({swatch})), max(motion({ramp})) FROM t"
    [(still, moving)] = counted.sql(query).rows()
    assert still == 0 < moving


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("crop(frame, 10, 20, 110, 80)", "fractions of the image"),
        ("crop(frame, 0, 0, frame_number, 1)", "fractions of the image"),
        ("crop(frame, 'nan'::DOUBLE, 0, 1, 1)", "finite"),
        ("crop(frame, [0, 1])", "x1, y1, x2 and y2"),
        ("resize(frame, 0.5, 0.5)", "whole pixels"),
        ("resize(frame, 100000, 1)", "whole pixels"),
        ("resize(frame, 64)", "3 arguments"),
        ("threshold(frame, 256)", "between 0 and 255"),
        ("rotate(time, 90)", "cannot be applied"),
        ("rotate(frame, 90) = frame", "images cannot be compared"),
        ("pair(frame, rotate(frame, 90))", "two images"),
    ],
)
def test_errors_name_their_cause(counted, expression, cause):
    counted.register_function("pair", lambda a, b: 1, returns=int)
    with pytest.raises(viva.QueryError, match=cause):
        image_of(counted, expression)


@pytest.fixture
def large(tmp_path):
    """A database on disk, with `small` defined on a video whose GOPs are costly to decode."""
    video = make_clip(tmp_path / "large.mp4", 100, gop=50, size=(768, 384)).path
    with viva.connect(tmp_path / "large.viva") as db:
        db.ingest("t", video, fps=5)
        db.register_function("checksum", lambda image: zlib.crc32(image.tobytes()), returns=int)
        db.register_function("number", number_in, returns=int)
        db.sql("ALTER TABLE t ADD small AS resize(frame, 97, 49)")
        yield db, video, tmp_path / "large.viva-files"


def checksums_of(db, expression):
    return [(zlib.crc32(image.tobytes()),) for (image,) in db.sql(f"SELECT {expression} FROM t")]


def test_a_stored_image_is_read_in_place_of_the_video_with_the_same_answers(large):
    db, video, _ = large
    stored = db.table("t").materialize("small", call("number", col("frame")))
    assert stored.stats.calls == {"stored_image": 20, "number": 20}
    assert db.sql("MATERIALIZE small ON t").stats.frames_decoded == 0
    expected = {e: checksums_of(db, e) for e in ["small", "crop(small, 0, 0, 0.5, 1)"]}

    forecast = db.sql("EXPLAIN SELECT checksum(small) FROM t").rows()
    assert [rows for plan, rows, *_ in forecast if "decode" in plan] == [20]
    video.rename(video.with_suffix(".gone"))
    for expression, checksums in expected.items():
        result = db.sql(f"SELECT checksum({expression}) FROM t WHERE number(frame) >= 0")
        assert (result.rows(), result.stats.frames_decoded) == (checksums, 20)
    with pytest.raises(viva.MediaError, match="cannot read"):
        db.sql("SELECT checksum(resize(frame, 97, 50)) FROM t")


def test_the_video_is_decoded_where_a_stored_image_would_not_do(large):
    db, _, _ = large
    db.sql("MATERIALIZE small ON t WHERE time < 2")
    partly = db.sql("SELECT checksum(small) FROM t")
    assert partly.rows() == checksums_of(db, "small")
    assert 20 < partly.stats.frames_decoded <= 10 + 50
    both = db.sql("SELECT checksum(rotate(small, 90)), checksum(frame) FROM t WHERE time < 2")
    assert [row[1:] for row in both] == checksums_of(db, "frame")[:10]


def test_a_damaged_or_lost_stored_image_costs_only_time(large):
    db, _, folder = large
    db.sql("MATERIALIZE small ON t")
    [file] = folder.iterdir()
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    with pytest.warns(viva.VivaWarning, match="stored resize.* is damaged"):
        assert db.sql("SELECT checksum(small) FROM t").rows() == checksums_of(db, "small")

    shutil.rmtree(folder)
    assert db.sql("SELECT number(small) FROM t").rows() == [(n,) for n in range(0, 100, 5)]
    assert db.sql("MATERIALIZE small ON t").stats.calls == {"stored_image": 20}
    [(version, size)] = [(r[1], r[5]) for r in db.show_cache() if r[0] == "stored_image"]
    assert version == "resize(97,49)"
    assert file.stat().st_size < size < 20 * 97 * 49 * 3
    assert db.drop_cache("stored_image") == size
    assert not file.exists()
