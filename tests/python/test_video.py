"""Every frame of every kind of file: the right picture, at the right time, however it is reached."""

import json
import random
import subprocess
import sys
import warnings
import zlib

import numpy as np
import pytest
from conftest import ROOT
from footage import (
    AWKWARD,
    SWATCH,
    draw,
    ffmpeg,
    make_awkward,
    make_blank,
    make_clip,
    number_in,
    packets_of,
    swatch_in,
)
from PIL import Image

import viva

BT709, UNTAGGED = 1, 2  # FFmpeg's numbers for colour matrices.
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(
    not SHARED.exists(), reason="there is no ../shared folder of outside footage"
)
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))]


def checksum(frame, salt=0) -> int:
    return zlib.crc32(frame)


def ingest(db, path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        db.ingest("t", path)
    return [str(warning.message) for warning in caught]


def check_sparse_reads(db, seed, rounds=6):
    """Chosen frames have exactly the pixels that they have in a scan of all."""
    db.register_function("checksum", checksum)
    whole = dict(db.sql("SELECT frame_number, checksum(frame) FROM t").rows())
    assert None not in whole.values()
    rng = random.Random(seed)
    choices = [[len(whole) - 1], list(whole)[::7]]
    choices += [
        rng.sample(list(whole), min(len(whole), rng.choice([1, 3, 10]))) for _ in range(rounds)
    ]
    for salt, chosen in enumerate(choices, 1):
        result = db.sql(
            "SELECT frame_number, checksum(frame, ?) FROM t WHERE frame_number IN ?", [salt, chosen]
        )
        assert dict(result.rows()) == {number: whole[number] for number in chosen}
    return whole


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_file(db, tmp_path, name, seed):
    clip = make_awkward(name, tmp_path, seed)
    assert bool(ingest(db, clip.path)) == clip.damaged

    numbers, times, frames = zip(*db.sql("SELECT frame_number, time, frame FROM t"), strict=True)
    assert list(numbers) == list(range(len(clip.numbers)))
    assert [number_in(frame) for frame in frames] == clip.numbers
    assert times == pytest.approx(clip.times, abs=0.001)
    assert [frame.shape[1::-1] for frame in frames] == clip.sizes
    assert np.abs([swatch_in(frame) - SWATCH for frame in frames]).max() < 5
    [(width, height, damage)] = db.sql("SELECT width, height, damage FROM videos(t)")
    assert (width, height) in clip.sizes
    assert (damage is not None) == clip.damaged
    assert list(check_sparse_reads(db, seed).values()) == [checksum(frame) for frame in frames]


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_outside_awkward_files(tmp_path, seed, monkeypatch):
    monkeypatch.syspath_prepend(SHARED / "awkward")
    import make_awkward_videos as maker

    subprocess.run(
        [sys.executable, maker.__file__, tmp_path, f"--seed={seed}"],
        check=True,
        capture_output=True,
    )
    monkeypatch.chdir(tmp_path)
    for name, expected in json.loads((tmp_path / "expected.json").read_bytes())["files"].items():
        with viva.connect() as db:
            if expected.get("error") == "audio_only":
                db.ingest("t", name)
                assert db.sql("SELECT DISTINCT frame IS NULL FROM t").rows() == [(True,)]
                continue
            if "error" in expected:
                with pytest.raises(viva.MediaError, match=name):
                    db.ingest("t", name)
                continue
            complaints = [text for text in ingest(db, name) if "subtitle_encoding" not in text]
            assert bool(complaints) == expected.get("damaged", False), name
            rows = db.sql("SELECT time, frame FROM t").rows()
            if expected.get("damaged"):
                rows = rows[: len(expected["codes"])]
            times, frames = zip(*rows, strict=True)
            assert [maker.read_code(frame) for frame in frames] == expected["codes"], name
            assert times == pytest.approx(expected["times"], abs=0.001), name
            size = [expected["width"], expected["height"]]
            assert [list(f.shape[1::-1]) for f in frames] == expected.get(
                "sizes", [size] * len(frames)
            ), name
            assert list(db.sql("SELECT width, height FROM videos(t)").rows()[0]) == size, name
            assert (
                np.abs(np.subtract([maker.read_patch(f) for f in frames], expected["patch"])).max()
                <= 5
            ), name
            check_sparse_reads(db, seed)


def real_files():
    files = sorted(
        file
        for folder in ("formats", "videos", "faces")
        for file in (SHARED / "data" / folder).glob("*")
    )
    return [pytest.param(f, id=f.name) for f in files if f.suffix not in (".vtt", ".flac")] or [
        None
    ]


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("path", real_files())
def test_real_file_equals_sequential_decode(db, path):
    import av

    db.ingest("t", path)
    whole = check_sparse_reads(db, seed=0, rounds=3)
    every = max(1, len(whole) // 8)
    ours = dict(
        db.sql("SELECT frame_number, frame FROM t WHERE frame_number % ? = 0", [every]).rows()
    )
    times = []
    with av.open(path) as container:
        for number, frame in enumerate(container.decode(container.streams.best("video"))):
            times.append(frame.time)
            # PyAV does not tone-map PQ and HLG.
            if number not in ours or frame.color_trc in (16, 18):
                continue
            if frame.colorspace == UNTAGGED and frame.height >= 720:
                frame.colorspace = BT709
            rgb = frame.to_ndarray(format="rgb24")
            upright = Image.fromarray(np.rot90(rgb, frame.rotation // 90)).resize(
                ours[number].shape[1::-1]
            )
            assert np.abs(np.asarray(upright, dtype=int) - ours[number]).mean() < 1.5
    assert [time for (time,) in db.sql("SELECT time FROM t")] == pytest.approx(
        [t - times[0] for t in times], abs=1e-6
    )


@pytest.mark.parametrize("orientation", range(1, 9))
def test_photo_is_upright(db, tmp_path, orientation):
    undo = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE"}
    undo |= {6: "ROTATE_90", 7: "TRANSVERSE", 8: "ROTATE_270"}
    photo = Image.fromarray(draw(27, 192, 96))
    if orientation in undo:
        photo = photo.transpose(Image.Transpose[undo[orientation]])
    exif = Image.Exif()
    exif[0x0112] = orientation
    photo.save(tmp_path / "photo.JPG", exif=exif, quality=95)
    db.ingest("t", tmp_path)
    [(frame,)] = db.sql("SELECT frame FROM t")
    assert number_in(frame) == 27
    assert swatch_in(frame) == pytest.approx(SWATCH, abs=4)
    assert db.sql("SELECT width, height, frames FROM videos(t)").rows() == [(192, 96, 1)]


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.png", "RGB"),
        ("a.png", "RGBA"),
        ("a.png", "P"),
        ("a.png", "L"),
        ("a.bmp", "RGB"),
        ("a.tiff", "RGB"),
        ("a.gif", "P"),
    ],
)
def test_lossless_image_keeps_its_pixels(db, tmp_path, name, mode):
    image = Image.fromarray(draw(5, 99, 51)).convert(mode)
    image.save(tmp_path / name)
    db.ingest("t", tmp_path / name)
    [(frame,)] = db.sql("SELECT frame FROM t")
    assert np.array_equal(frame, np.asarray(image.convert("RGB")))


def test_only_needed_frames_are_decoded(counted):
    def decoded(where):
        result = counted.sql(f"SELECT number(frame) = frame_number FROM t WHERE {where}")
        assert all(right for (right,) in result)
        return result.stats.frames_decoded

    assert decoded("frame_number IN (24, 96)") == 2  # Keyframes.
    # Up to the ninth frame of a GOP lie five packets that others are predicted from, or four if it is the last.
    assert decoded("frame_number = 44") == 4
    assert decoded("frame_number BETWEEN 60 AND 83") == 24


def test_one_frame_reads_little_of_its_file(db, bikes):
    db.ingest("t", bikes)
    db.register_function("checksum", checksum)
    stats = db.sql("SELECT checksum(frame) FROM t WHERE frame_number = 0").stats
    assert 0 < stats.bytes_fetched < bikes.stat().st_size / 3


def test_undecodable_frames_are_null(db, tmp_path):
    clip = make_clip(tmp_path / "holed.mp4", 36)
    data = bytearray(clip.path.read_bytes())
    for offset, size in packets_of(clip.path)[12:24]:
        data[offset : offset + size] = b"\xff" * size
    clip.path.write_bytes(data)
    db.ingest("t", clip.path)
    db.register_function("number", number_in, returns=int)
    with pytest.warns(viva.VivaWarning, match="holed.mp4 is damaged"):
        result = db.sql("SELECT number(frame), frame IS NULL, frame FROM t")
    assert [row[:2] for row in result] == [
        (None, True) if 12 <= n < 24 else (n, False) for n in range(36)
    ]
    assert [row[2] is None for row in result] == [12 <= n < 24 for n in range(36)]
    for query, count in [("count(frame)", 24), ("count(number(frame))", 24)]:
        with pytest.warns(viva.VivaWarning, match="holed.mp4 is damaged"):
            cached = db.sql(f"SELECT {query} FROM t")
        assert cached.rows() == [(count,)] and not cached.stats.calls
        assert result.guarantee.kind == cached.guarantee.kind == "best-effort"
    for whole in ("SELECT count(*) FROM t", "SELECT number(frame) FROM t WHERE frame_number < 12"):
        assert db.sql(whole).guarantee.kind == "exact"


@pytest.mark.filterwarnings("ignore::viva.VivaWarning")
@pytest.mark.parametrize(
    "name", ["b_frames.mp4", "one_gop.mkv", "open_gop.ts", "mpeg4.avi", "dvd.mpg", "odd_size.webm"]
)
def test_corruption_is_survived_quietly(tmp_path, name, capfd):
    whole = make_awkward(name, tmp_path, 0).path.read_bytes()
    rng = random.Random(name)
    readable = 0
    for i in range(15):
        data = bytearray(whole)
        for _ in range(rng.choice([1, 10, 100])):
            data[rng.randrange(len(data))] = rng.randrange(256)
        (tmp_path / f"{i}.bin").write_bytes(data)
        with viva.connect() as db:
            db.register_function("checksum", checksum)
            try:
                db.ingest("t", tmp_path / f"{i}.bin")
                readable += db.sql(
                    "SELECT count(checksum(frame)) FROM t WHERE frame_number % 3 = 1"
                ).rows()[0][0]
            except viva.MediaError as error:
                assert f"{i}.bin" in str(error)
    assert readable > 0
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("fps", [0.3, 1, 2, 7, 25, 60])
def test_rows_are_the_first_frames_of_their_periods(db, tmp_path, fps):
    clip = make_awkward("variable_rate.mp4", tmp_path, 0)
    db.ingest("t", clip.path, fps=fps)
    [(length,)] = db.sql("SELECT duration FROM videos(t)")
    starts, ends = np.add(clip.times, 1e-7), np.add([*clip.times[1:], length], 1e-7)
    expected = set()
    for begin, end in ((k / fps, (k + 1) / fps) for k in range(1000)):
        within = np.flatnonzero((starts >= begin) & (starts < end))
        throughout = np.flatnonzero((starts < begin) & (ends >= end))
        expected.update(within[:1], throughout)
    numbers, times, durations = zip(
        *db.sql("SELECT frame_number, time, duration FROM t"), strict=True
    )
    assert list(numbers) == sorted(expected)
    assert np.add(times, durations) == pytest.approx([*times[1:], length])


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts"])
@pytest.mark.parametrize("rate", ["30000/1001", "24000/1001"])
def test_one_row_a_second_where_frames_miss_the_whole_seconds(db, tmp_path, rate, suffix):
    db.ingest("t", make_blank(tmp_path / f"a.{suffix}", 70, rate), fps=1)
    rows = db.sql("SELECT floor(time), count(*) FROM t GROUP BY 1 ORDER BY 1").rows()
    assert rows == [(second, 1) for second in range(70)]


def test_rounded_timestamps_lose_no_frame(db, tmp_path):
    db.ingest("t", make_clip(tmp_path / "a.mkv", 60, rate=30).path, fps=30)
    assert db.sql("SELECT count(*) FROM t").rows() == [(60,)]


def test_huge_frame_is_refused(db, tmp_path):
    ffmpeg("-f lavfi -i color=size=16400x16 -frames:v 1", tmp_path / "wide.png")
    (tmp_path / "vast.y4m").write_bytes(b"YUV4MPEG2 W16000 H16000 F25:1 C420\nFRAME\n")
    for name in ("wide.png", "vast.y4m"):
        with pytest.raises(viva.MediaError, match="limit"):
            db.ingest("t", tmp_path / name)
