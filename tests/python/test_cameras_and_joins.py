"""Files with several video streams, and files that were joined end to end."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from footage import H264, ffmpeg, make_clip, number_in, packets_of
from servers import gateway

import viva

FRAGMENTS = "-movflags frag_keyframe+empty_moov"
VP8 = "-c:v libvpx -crf 6 -b:v 2M"
MPEG2 = "-c:v mpeg2video -q:v 2 -bf 2"
MPEG4 = "-c:v mpeg4 -q:v 2"
SMALL, LARGE = (192, 96), (240, 144)


def column(db: viva.Database, sql: str) -> list[Any]:
    return [row[0] for row in db.sql(sql).rows()]


def numbers(db: viva.Database, where: str = "true") -> dict[str, list[int]]:
    """The numbers that each video's frames show, by the video's name."""
    shown: dict[str, list[int]] = {}
    for video, frame in db.sql(f"SELECT video, frame FROM t WHERE {where}").rows():
        shown.setdefault(Path(video).name, []).append(number_in(frame))
    return shown


def mux(path: Path, inputs: Sequence[Path], options: str = "") -> Path:
    arguments = [word for one in inputs for word in ("-i", one)]
    maps = " ".join(f"-map {i}" for i in range(len(inputs)))
    ffmpeg(*arguments, maps, "-c copy", options, path)
    return path


def pitch_at(db: viva.Database, seconds: float, where: str = "true") -> float:
    """In hertz, or 0 in silence."""
    [samples] = column(
        db, f"SELECT audio(frame, 0.2) FROM t WHERE time >= {seconds} AND {where} LIMIT 1"
    )
    loudest = np.abs(np.fft.rfft(samples)).argmax() * 16_000 / len(samples)
    return float(loudest) if np.abs(samples).max() > 0.01 else 0


@pytest.fixture(scope="module")
def streams(tmp_path_factory: pytest.TempPathFactory) -> dict[str, Path]:
    """Streams to put into files. The cameras' frames are numbered from 0, 1000 and 2730."""
    folder = tmp_path_factory.mktemp("streams")
    codec = f"{H264}:bframes=0"
    made = {
        "front": make_clip(folder / "front.mp4", 25, codec=codec, size=(384, 192)).path,
        "rear": make_clip(folder / "rear.mp4", 25, codec=codec, size=(384, 192), first=1000).path,
        "cabin": make_clip(folder / "cabin.mp4", 25, codec=codec, first=2730).path,
        "still": make_clip(folder / "still.mp4", 1, codec=codec, size=(480, 288), first=99).path,
    }
    for name, options in [
        ("proxy", f"-s 128x64 {codec}"),
        ("depth", "-vf negate,format=gray -c:v ffv1"),
    ]:
        made[name] = folder / f"{name}.mkv"
        ffmpeg("-i", made["front"], options, made[name])
    made["tone"] = folder / "tone.mp2"
    ffmpeg("-f lavfi -i sine=f=500:d=1", made["tone"])
    return made


FRONT, REAR, CABIN = (list(range(first, first + 25)) for first in (0, 1000, 2730))


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_the_video_is_taken_and_not_a_still(
    db: viva.Database, tmp_path: Path, streams: dict[str, Path], suffix: str
) -> None:
    options = "-bsf:v h264_mp4toannexb" if suffix == "avi" else ""
    db.ingest("t", mux(tmp_path / f"a.{suffix}", [streams["still"], streams["front"]], options))
    assert numbers(db) == {f"a.{suffix}": FRONT}


def test_an_avif_sequence_with_alpha_is_one_video(
    db: viva.Database, tmp_path: Path, streams: dict[str, Path]
) -> None:
    planes = "-filter_complex split[colour][x];[x]format=gray[alpha] -map [colour] -map [alpha]"
    codec = "-frames:v 6 -c:v libaom-av1 -cpu-used 8 -usage realtime"
    ffmpeg("-i", streams["cabin"], planes, codec, tmp_path / "a.avif")
    db.ingest("t", tmp_path / "a.avif")
    assert numbers(db) == {"a.avif": CABIN[:6]}


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "avi", "ts"])
def test_each_camera_is_a_video(
    db: viva.Database, tmp_path: Path, streams: dict[str, Path], suffix: str
) -> None:
    inputs = [streams[name] for name in ("front", "cabin", "rear", "proxy", "tone")]
    options = "-bsf:v h264_mp4toannexb" if suffix == "avi" else ""
    name = f"a.{suffix}"
    db.ingest("t", mux(tmp_path / name, inputs, options), metadata={"car": 7})
    expected = {name: FRONT, f"{name}#2": CABIN, f"{name}#3": REAR}
    assert numbers(db) == expected
    assert numbers(db, "frame_number = 20") == {k: [v[20]] for k, v in expected.items()}
    assert db.sql("SELECT width, car FROM videos(t)").rows() == [(384, 7), (192, 7), (384, 7)]
    assert pitch_at(db, 0.5, "video LIKE '%#3'") == pytest.approx(500, abs=10)


def test_a_grey_stream_is_passed_over_with_a_warning_unless_it_is_named(
    db: viva.Database, tmp_path: Path, streams: dict[str, Path]
) -> None:
    inputs = [streams["front"], streams["depth"]]
    with pytest.warns(viva.VivaWarning, match="stream 1 is passed over, since it is grey"):
        db.ingest("t", mux(tmp_path / "a.mkv", inputs))
    db.ingest("t", mux(tmp_path / "b.mkv", inputs, "-metadata:s:1 title=Depth"))
    assert numbers(db) == {"a.mkv": FRONT, "b.mkv": FRONT}


def test_a_proxy_may_have_another_rate_and_matrix(db: viva.Database, tmp_path: Path) -> None:
    """The proxy also has the cut to the negative two frames late."""
    source = "-f lavfi -i testsrc2=s=960x720:r=10:d=1 -filter_complex"
    graph = "negate=enable=gte(n\\,5),split[a][x];[x]scale=320:240,fps=20,tpad=start=2:start_mode=clone[b]"
    ffmpeg(
        source, graph, "-map [a] -map [b] -c:v libx264 -preset ultrafast -g 5", tmp_path / "a.mp4"
    )
    db.ingest("t", tmp_path / "a.mp4")
    assert column(db, "SELECT width FROM videos(t)") == [960]


def test_cameras_follow_their_file(
    db: viva.Database, tmp_path: Path, streams: dict[str, Path]
) -> None:
    def names(sources: Sequence[str]) -> list[str]:
        return [Path(source).name for source in sources]

    path = mux(tmp_path / "a.mp4", [streams["front"], streams["rear"]])
    path.with_suffix(".srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nhello\n")
    assert names(db.ingest("t", path).added) == ["a.mp4", "a.mp4#2"]
    assert column(db, "SELECT transcript FROM t WHERE frame_number = 3") == ["hello"] * 2
    db.register_function("number", number_in, returns=int, version="1")
    assert column(db, "SELECT number(frame) FROM t") == FRONT + REAR
    assert names(db.ingest("t", path).unchanged) == ["a.mp4", "a.mp4#2"]

    path = path.rename(tmp_path / "b.mp4")
    assert names(db.ingest("t", path).moved) == ["b.mp4", "b.mp4#2"]
    copy = Path(shutil.copy(path, tmp_path / "c.mp4"))
    assert names(db.ingest("t", copy).duplicates) == ["c.mp4", "c.mp4#2"]
    assert db.sql("SELECT number(frame) FROM t").stats.calls == {}

    shutil.copy(streams["cabin"], copy)
    db.ingest("t", copy)
    assert numbers(db) == {"b.mp4": FRONT, "b.mp4#2": REAR, "c.mp4": CABIN}
    db.sql("PURGE FROM t WHERE video LIKE '%.mp4#2'")
    assert list(numbers(db)) == ["b.mp4", "c.mp4"]
    assert names(db.ingest("t", path).added) == ["b.mp4#2"]
    db.sql("DELETE FROM t WHERE video LIKE '%b.mp4'")
    assert names(db.ingest("t", path).unchanged) == ["b.mp4#2"]

    db.ingest("t", shutil.copy(streams["cabin"], tmp_path / "b.mp4#2"))
    assert numbers(db) == {"b.mp4": FRONT, "b.mp4#2": REAR, "c.mp4": CABIN, "b.mp4#2#1": CABIN}


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_a_camera_that_comes_on_late_keeps_the_files_clock(
    db: viva.Database, tmp_path: Path, streams: dict[str, Path], suffix: str
) -> None:
    path = tmp_path / f"20240509_100000.{suffix}"
    ffmpeg(
        "-i", streams["front"], "-itsoffset 0.4 -i", streams["rear"], "-map 0 -map 1 -c copy", path
    )
    path.with_suffix(".srt").write_text("1\n00:00:00,590 --> 00:00:00,610\nnow\n")
    db.ingest("t", path)
    rows = db.sql("SELECT frame_number, timestamp FROM t WHERE transcript = 'now'").rows()
    assert [(n, time.microsecond) for n, time in rows] == [(15, 600_000), (5, 600_000)]


def test_a_touched_file_keeps_the_order_of_its_cameras(
    db: viva.Database, tmp_path: Path, streams: dict[str, Path]
) -> None:
    path = mux(tmp_path / "a.mp4", [streams["front"], streams["rear"]])
    with path.open("ab") as file:  # A large file is known by its stamp.
        file.write((9 << 20).to_bytes(4) + b"free" + bytes((9 << 20) - 8))
    db.ingest("t", path)
    path.touch()
    assert numbers(db) == {"a.mp4": FRONT, "a.mp4#2": REAR}
    assert len(db.ingest("t", path).unchanged) == 2
    assert numbers(db) == {"a.mp4": FRONT, "a.mp4#2": REAR}


def test_a_second_camera_is_exported_and_indexed_again(
    tmp_path: Path, streams: dict[str, Path]
) -> None:
    path = mux(tmp_path / "a.mp4", [streams["front"], streams["rear"]])
    with viva.connect() as db:
        db.ingest("t", path)
        result = db.sql("SELECT frame FROM t WHERE video LIKE '%#2' AND frame_number = 15")
        assert db.verify(result.receipt)
        [clip] = db.sql("SELECT time_window FROM t WHERE video LIKE '%#2'").to_clips(
            tmp_path / "out"
        )
        db.ingest("clips", clip)
        assert [number_in(frame) for frame in column(db, "SELECT frame FROM clips")] == REAR
    assert number_in(result.rows()[0][0]) == 1015


# The file's suffix, and each part's options.
JOINS = {
    "new_pid": ("ts", H264, f"{H264} -mpegts_start_pid 512"),
    "new_programme": ("ts", H264, f"{MPEG2} -mpegts_service_id 9 -mpegts_pmt_start_pid 99"),
    "new_codec": ("ts", MPEG2, H264),
    "new_size": ("ts", MPEG2, MPEG2),
    "avchd": ("m2ts", H264, MPEG2),
    "program_stream": ("mpg", MPEG2, H264),
    "dvd": ("vob", MPEG2, MPEG4),
    "fragments": ("mp4", f"{H264} {FRAGMENTS}", f"{H264} {FRAGMENTS}+default_base_moof"),
    "whole_mp4": ("mp4", H264, f"{MPEG4} -movflags faststart"),
    "browser": ("webm", f"{VP8} -live 1", f"{VP8} -live 1"),
    "matroska": ("mkv", H264, VP8),
    "avi": ("avi", MPEG4, "-c:v mjpeg -q:v 2"),
    "flv": ("flv", H264, H264),
    "ogg": ("ogg", VP8, VP8),
    "nut": ("nut", MPEG4, VP8),
    "ivf": ("ivf", VP8, VP8),
    "mxf": ("mxf", MPEG2, MPEG2),
    "y4m": ("y4m", "-c:v wrapped_avframe", "-c:v wrapped_avframe"),
    "asf": ("wmv", "-c:v wmv2 -q:v 2", "-c:v wmv2 -q:v 2"),
}


def concatenate(path: Path, parts: Sequence[Path]) -> Path:
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    return path


@pytest.mark.parametrize("kind", JOINS)
def test_joined_files_are_one_video(db: viva.Database, tmp_path: Path, kind: str) -> None:
    suffix, one, other = JOINS[kind]
    head = make_clip(tmp_path / f"head.{suffix}", 25, codec=one, size=SMALL).path
    tail = make_clip(tmp_path / f"tail.{suffix}", 30, codec=other, size=LARGE, first=25, rate=30)
    db.ingest("parts", [head, tail.path])
    db.ingest("t", concatenate(tmp_path / f"all.{suffix}", [head, tail.path, head]))
    alone = column(db, "SELECT frame FROM parts")
    alone += alone[:25]
    assert [number_in(frame) for frame in alone] == [*range(55), *range(25)]

    times = [n / 25 for n in range(25)] + [1 + n / 30 for n in range(30)]
    times += [2 + n / 25 for n in range(25)]
    assert column(db, "SELECT time FROM t") == pytest.approx(times, abs=0.002)
    for step in 1, 13:
        rows = db.sql(f"SELECT frame_number, frame FROM t WHERE frame_number % {step} = 0").rows()
        assert [n for n, frame in rows if np.array_equal(frame, alone[n])] == [*range(0, 80, step)]


@pytest.mark.parametrize("suffixes", ["ts mp4", "mpg mkv", "mkv ts"])
def test_parts_may_be_of_other_containers(db: viva.Database, tmp_path: Path, suffixes: str) -> None:
    parts = [
        make_clip(tmp_path / f"{i}.{suffix}", 25, codec=MPEG2, first=25 * i).path
        for i, suffix in enumerate(suffixes.split())
    ]
    db.ingest("t", concatenate(tmp_path / "all", parts))
    assert numbers(db) == {"all": list(range(50))}


@pytest.mark.parametrize(
    ("suffix", "one", "other"),
    [("ts", "aac", "mp2"), ("mpg", "mp2", "ac3"), ("mp4", "aac", "aac"), ("mkv", "flac", "aac")],
)
def test_each_part_has_its_own_sound(
    db: viva.Database, tmp_path: Path, streams: dict[str, Path], suffix: str, one: str, other: str
) -> None:
    parts = [tmp_path / f"{i}.{suffix}" for i in range(3)]
    sounds = [
        "",
        f"-f lavfi -i sine=f=400:d=3 -c:a {one}",
        f"-f lavfi -i sine=f=900:d=1 -c:a {other}",
    ]
    for part, sound in zip(parts, sounds, strict=True):
        ffmpeg("-i", streams["cabin"], sound, MPEG2 if suffix == "mpg" else "-c:v copy", part)
    db.ingest("t", concatenate(tmp_path / f"all.{suffix}", parts))
    assert numbers(db) == {f"all.{suffix}": CABIN * 3}
    heard = [pitch_at(db, seconds) for seconds in (0.5, 1.5, 2.5)]
    assert heard == pytest.approx([0, 400, 900], abs=10)


@pytest.mark.parametrize(("suffix", "options"), [("mp4", "-movflags faststart"), ("mkv", "")])
def test_a_part_may_be_cut_off(
    db: viva.Database, tmp_path: Path, suffix: str, options: str
) -> None:
    head = make_clip(tmp_path / f"head.{suffix}", 36, codec=f"{H264} {options}").path
    tail = make_clip(tmp_path / f"tail.{suffix}", 36, first=100).path
    head.write_bytes(head.read_bytes()[: packets_of(head)[24][0] + 20])
    with pytest.warns(viva.VivaWarning, match="damaged"):
        db.ingest("t", concatenate(tmp_path / "all", [head, tail]))
    assert numbers(db) == {"all": [*range(24), *range(100, 136)]}


def test_an_unreadable_part_is_left_out(
    db: viva.Database, tmp_path: Path, streams: dict[str, Path]
) -> None:
    broken = tmp_path / "broken.mp4"
    broken.write_bytes(streams["cabin"].read_bytes()[:500])
    with pytest.warns(viva.VivaWarning, match="joined from several files, and the one at byte"):
        db.ingest("t", concatenate(tmp_path / "a", [streams["front"], broken, streams["rear"]]))
    assert numbers(db) == {"a": FRONT + REAR}


def test_joined_dashcam_files_keep_both_cameras(
    db: viva.Database, tmp_path: Path, streams: dict[str, Path]
) -> None:
    one = mux(tmp_path / "1.mp4", [streams["front"], streams["rear"]])
    other = mux(tmp_path / "2.mp4", [streams["front"], streams["cabin"]])
    db.ingest("t", concatenate(tmp_path / "a", [one, other]))
    assert numbers(db) == {"a": FRONT + FRONT, "a#2": REAR + CABIN}


def test_large_remote_cameras_and_parts_are_only_skimmed(
    tmp_path: Path, streams: dict[str, Path]
) -> None:
    (served := tmp_path / "served").mkdir()
    part = mux(tmp_path / "part.mp4", [streams["front"], streams["rear"]])
    with part.open("ab") as file:
        file.write((20 << 20).to_bytes(4) + b"free" + bytes((20 << 20) - 8))
    concatenate(served / "a.mp4", [part, part])
    with gateway(served) as web, viva.connect(video_cache=tmp_path / "cache") as db:
        report = db.ingest("t", f"{web.url}/a.mp4?v=1")
        assert report.stats.bytes_fetched < 10 << 20
        assert db.ingest("t", f"{web.url}/a.mp4?v=1").unchanged == report.added
        assert numbers(db) == {"a.mp4": FRONT * 2, "a.mp4#2": REAR * 2}


def test_an_attached_clip_is_no_part(
    db: viva.Database, tmp_path: Path, streams: dict[str, Path]
) -> None:
    attach = f"-attach {streams['proxy']} -metadata:s:t mimetype=video/x-matroska"
    db.ingest("t", mux(tmp_path / "a.mkv", [streams["rear"]], attach))
    assert numbers(db) == {"a.mkv": REAR}


@pytest.mark.parametrize(
    "codec",
    ["-c:v libx265 -x265-params log-level=none:vui-timing-info=0 -f hevc", "-c:v mjpeg -f mjpeg"],
)
def test_a_guessed_rate_is_named(db: viva.Database, tmp_path: Path, codec: str) -> None:
    path = make_clip(tmp_path / "camera", 8, codec=codec, rate=15).path
    with pytest.warns(viva.VivaWarning, match="a guess of 25 frames a second"):
        db.ingest("t", path)


def test_reading_a_frame_that_cannot_be_decoded_warns(db: viva.Database, tmp_path: Path) -> None:
    path = make_clip(tmp_path / "a.avi", 6, codec="-c:v mjpeg").path
    offset, size = packets_of(path)[3]
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(size))
    db.ingest("t", path)
    assert numbers(db, "frame_number < 3") == {"a.avi": [0, 1, 2]}
    with pytest.warns(viva.VivaWarning, match="a.avi is damaged"):
        assert column(db, "SELECT frame FROM t WHERE frame_number = 3") == [None]
