"""When, where and with what a file was recorded, on files that are made as cameras make them."""

import random
import shutil
import struct
import time
import warnings
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from footage import ffmpeg
from image_files import Item, box, coded, write_heif
from PIL import Image
from PIL.TiffImagePlugin import IFDRational

import viva

H264 = "-c:v libx264 -preset ultrafast -pix_fmt yuv420p -g 10 -threads 1"
TEN = datetime(2024, 5, 9, 10, tzinfo=UTC)
TEN_IN_DENVER = TEN + timedelta(hours=6)
CREATED = "-metadata creation_time=2024-05-09T10:00:00Z"
COPIED = "-metadata creation_time=2025-01-02T03:04:05Z"
KEYS = "-movflags use_metadata_tags"


def after(seconds: float, start: datetime = TEN) -> datetime:
    return start + timedelta(seconds=seconds)


@pytest.fixture
def db(db: viva.Database) -> viva.Database:
    db.set_time_zone("America/Denver")
    return db


@pytest.fixture(scope="module")
def plain(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """40 frames in 4 seconds, with no date."""
    path = tmp_path_factory.mktemp("plain") / "plain.mp4"
    ffmpeg("-f lavfi -i testsrc2=s=64x48:r=10:d=4", H264, path)
    return path


def copy(source: Path, path: Path, *options: str) -> Path:
    ffmpeg("-i", source, "-c copy", *options, path)
    return path


def videos(db: viva.Database, columns: str = "timestamp") -> dict[str, Any]:
    """The columns by the file's name, with times in UTC."""
    found = {}
    for name, *row in db.sql(f"SELECT parse_filename(video), {columns} FROM videos(t)").rows():
        found[name] = tuple(row) if len(row) > 1 else row[0]
    return found


def described(db: viva.Database, path: Path, columns: str = "timestamp, timestamp_source") -> Any:
    db.ingest("t", path)
    return videos(db, columns)[path.name]


def elapsed(db: viva.Database) -> list[float]:
    rows = db.sql("SELECT timestamp FROM t ORDER BY frame_number").rows()
    return [(row[0] - rows[0][0]).total_seconds() for row in rows]


def exif_with(tags: dict[int, str], gps: dict[int, Any] | None = None) -> Image.Exif:
    exif = Image.Exif()
    exif[0x10F], exif[0x110], exif[0x132] = "NIKON CORPORATION", "NIKON D850", "2025:01:02 03:04:05"
    exif[0x8769] = tags
    if gps:
        exif[0x8825] = gps
    return exif


def rationals(*numbers: int) -> tuple[IFDRational, ...]:
    return tuple(map(IFDRational, numbers))


SYDNEY = {1: "S", 2: rationals(33, 51, 36), 3: "E", 4: rationals(151, 12, 0)}


def add_user_data(path: Path, *boxes: bytes) -> None:
    """FFmpeg ends a file with moov, and that with udta."""
    data = bytearray(path.read_bytes())
    for kind in b"moov", b"udta":
        at = data.rindex(kind) - 4
        struct.pack_into(">I", data, at, len(data) - at + sum(map(len, boxes)))
    path.write_bytes(data + b"".join(boxes))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "heic", "avif"])
def test_exif(db: viva.Database, tmp_path: Path, suffix: str) -> None:
    exif = exif_with({0x9003: "2024:05:09 20:00:00", 0x9011: "+10:00", 0x9291: "25"}, SYDNEY)
    path, image = tmp_path / f"photo.{suffix}", Image.new("RGB", (64, 48))
    if kind := {"heic": "hvc1", "avif": "av01"}.get(suffix):
        tags = Item("Exif", b"\0\0\0\6" + exif.tobytes(), [], {b"cdsc": [1]})
        write_heif(path, [coded(tmp_path, np.asarray(image), kind), tags], 1)
    else:
        image.save(path, exif=exif.tobytes())
    assert described(db, path, "timestamp, timestamp_source, latitude, longitude, device") == (
        after(0.25),
        "exif",
        pytest.approx(-33.86),
        pytest.approx(151.2),
        "NIKON D850",
    )


def test_photos_with_less_to_go_by(db: viva.Database, tmp_path: Path) -> None:
    taken = {0x9003: "2024:05:09 10:00:00"}
    xmp = b'<rdf:Description exif:DateTimeOriginal="2024-05-09T05:00-05:00"/>'
    for name, options in {
        "local.jpg": {"exif": exif_with(taken | {0x9010: "+01:00"})},
        "gps.jpg": {"exif": exif_with(taken, {7: rationals(7, 59, 50), 0x1D: "2024:05:09"})},
        "xmp.jpg": {"exif": exif_with({0x9003: "0000:00:00 00:00:00"}), "xmp": xmp},
        "edited.jpg": {"exif": exif_with({})},
        "IMG_20240509_100000.jpg": {"exif": exif_with({})},
    }.items():
        Image.new("RGB", (64, 48)).save(tmp_path / name, **options)
    db.ingest("t", tmp_path)
    assert videos(db, "timestamp, timestamp_source") == {
        "local.jpg": (TEN_IN_DENVER, "exif"),
        "gps.jpg": (after(-7200), "exif"),
        "xmp.jpg": (TEN, "xmp"),
        "edited.jpg": (datetime(2025, 1, 2, 10, 4, 5, tzinfo=UTC), "exif_modified"),
        "IMG_20240509_100000.jpg": (TEN_IN_DENVER, "file_name"),
    }


def test_damaged_exif_costs_no_photo(db: viva.Database, tmp_path: Path) -> None:
    whole = exif_with({0x9003: "2024:05:09 10:00:00"}, SYDNEY).tobytes()
    draw = random.Random(1)
    for i in range(100):
        exif = bytearray(whole)
        for _ in range(8):
            exif[draw.randrange(10, len(exif))] = draw.choice([0, 1, 0x7F, 0xFF])
        Image.new("RGB", (16, 16)).save(tmp_path / f"{i}.jpg", exif=bytes(exif))
    assert db.ingest("t", tmp_path).failed == []


APPLE = "-metadata com.apple.quicktime.creationdate=2024-05-09T12:00:00+0200"
ANDROID = f"{KEYS} {CREATED} -metadata com.android.version=9"
GOPRO = "-metadata:s:v handler_name=GoPro_AVC"


@pytest.mark.parametrize(
    ("name", "options", "start", "source"),
    [
        ("a.mov", f"{KEYS} {COPIED} {APPLE}", TEN, "creation_date"),
        ("a.mkv", f"{COPIED} {APPLE}", TEN, "creation_date"),
        ("a.mp4", f"{COPIED} -metadata date=2024-05-09T10:00:00Z", TEN, "date_tag"),
        ("a.mp4", f"{CREATED} -metadata date=2019-01-01", TEN, "creation_time"),
        ("a.mkv", "-metadata DATE_RECORDED=2024-05-09T10:00:00", TEN_IN_DENVER, "date_tag"),
        ("a.mkv", CREATED, TEN, "creation_time"),
        ("a.asf", f"-c:v wmv2 {CREATED}", TEN, "creation_time"),
        ("a.mxf", f"-c:v mpeg2video -r 25 {CREATED}", TEN, "creation_time"),
        ("VID_20240509_095956.mp4", ANDROID, after(-4), "end_time"),
        ("VID_20240509_120000.mp4", ANDROID, TEN, "creation_time"),
        ("a.mp4", f"{CREATED} -metadata:s:v handler_name=VideoHandle", after(-4), "end_time"),
        ("a.mp4", f"{CREATED} {GOPRO} -timecode 10:00:00:00", TEN_IN_DENVER, "creation_time"),
        ("a.mp4", f"{CREATED} {GOPRO} -timecode 12:00:00:00", TEN, "creation_time"),
        ("2024_0509_100000_001.mp4", CREATED, TEN_IN_DENVER, "creation_time"),
        ("2024_0509_115956_001.mp4", CREATED, after(-4), "end_time"),
        ("VID_20200101_123456.mp4", CREATED, TEN, "creation_time"),
        ("a.mp4", "-metadata creation_time=1970-01-01T00:03:12Z", None, None),
        ("a.mkv", "-metadata creation_time=2001-01-01T00:00:00Z", None, None),
        ("a.asf", "-c:v wmv2", None, None),
    ],
)
def test_dates_in_containers(
    db: viva.Database, plain: Path, tmp_path: Path, name: str, options: str, start: Any, source: Any
) -> None:
    assert described(db, copy(plain, tmp_path / name, options)) == (start, source)


BWF = "-write_bext 1 -metadata origination_date=2024-05-09 -metadata origination_time=10:00:00"


@pytest.mark.parametrize(
    ("name", "options", "start", "source"),
    [
        ("a.wav", BWF, TEN_IN_DENVER, "date_tag"),
        ("a.wav", "-metadata date=2024-05-09", None, None),
        ("a.mp3", "-metadata date=2024-05-09T10:00:00", TEN_IN_DENVER, "date_tag"),
        ("a.mp3", "-metadata date=2024", None, None),
        ("a.flac", "-metadata date=2024-05-09T12:00:00+02:00", TEN, "date_tag"),
        ("a.m4a", f"{CREATED} -metadata date=2024", TEN, "creation_time"),
        ("a.m4a", f"{CREATED} -metadata:s handler_name=SoundHandle", after(-4), "end_time"),
        ("20240509_100000.ogg", "", TEN_IN_DENVER, "file_name"),
    ],
)
def test_dates_of_sound(
    db: viva.Database, tmp_path: Path, name: str, options: str, start: Any, source: Any
) -> None:
    ffmpeg("-f lavfi -i sine=d=4:r=32000", options, path := tmp_path / name)
    assert described(db, path) == (start, source)


def test_a_clip_that_was_cut_off_keeps_its_start(
    db: viva.Database, plain: Path, tmp_path: Path
) -> None:
    options = "-metadata:s:v handler_name=VideoHandle -movflags faststart"
    data = copy(plain, path := tmp_path / "a.mp4", CREATED, options).read_bytes()
    path.write_bytes(data[: len(data) // 2])
    with pytest.warns(viva.VivaWarning, match="damaged"):
        assert described(db, path) == (after(-4), "end_time")


@pytest.mark.parametrize(
    ("name", "options", "start"),
    [
        ("a.mkv", CREATED, TEN),
        ("a.mp4", ANDROID, after(-4)),
        ("2024_0509_095956.mp4", CREATED, after(-4, TEN_IN_DENVER)),
        ("2024_0509_100000.ts", "", TEN_IN_DENVER),
    ],
)
def test_two_cameras_keep_one_clock(
    db: viva.Database, plain: Path, tmp_path: Path, name: str, options: str, start: datetime
) -> None:
    """The rear camera starts three seconds late, and stops half a second early."""
    ffmpeg("-f lavfi -i testsrc=s=64x48:r=10:d=0.5", H264, rear := tmp_path / "rear.mp4")
    ffmpeg("-i", plain, "-itsoffset 3 -i", rear, "-map 0 -map 1 -c copy", options, tmp_path / name)
    db.ingest("t", tmp_path / name)
    assert videos(db) == {name: start, f"{name}#2": after(3, start)}
    together = db.sql("SELECT time FROM t WHERE timestamp = ? ORDER BY video", [after(3.2, start)])
    assert together.rows() == [(3.2,), (0.2,)]


@pytest.mark.parametrize(
    "text", [b"THU MAY  9 10:00:00 2024\n", b"2024:05:09 10:00:00", b"2024/05/09/ 10:00"]
)
def test_avi_is_in_the_zone_of_the_last_ingest(
    db: viva.Database, plain: Path, tmp_path: Path, text: bytes
) -> None:
    data = bytearray(copy(plain, path := tmp_path / "a.avi", "-c:v mjpeg").read_bytes())
    at = data.index(b"JUNK")
    (room,) = struct.unpack_from("<I", data, at + 4)
    data[at : at + 42] = struct.pack("<4sI26s4sI", b"IDIT", 26, text, b"JUNK", room - 34)
    path.write_bytes(data)
    assert described(db, path) == (TEN_IN_DENVER, "date_tag")
    db.set_time_zone("Europe/Berlin")
    assert described(db, path) == (after(-7200), "date_tag")
    db.ingest("t", path, metadata={"recorded_at": after(60)})
    assert described(db, path) == (after(60), "recorded_at")


def test_makers_boxes(db: viva.Database, plain: Path, tmp_path: Path) -> None:
    def nikon(tag: int, text: bytes) -> bytes:
        return struct.pack(">IHH", tag, 2, len(text) + 1) + text + b"\0"

    exif = exif_with({0x9003: "2024:05:09 12:00:00"})
    exif[0x10F], exif[0x110] = "Canon", "Canon EOS 80D"
    thumbnail = box(b"CNTH", box(b"CNDA", b"\xff\xd8\xff\xe1\0\0", exif.tobytes()))
    add_user_data(copy(plain, tmp_path / "canon.mp4", CREATED), thumbnail)
    tags = nikon(1, b"NIKON"), nikon(2, b"COOLPIX P900"), nikon(0x12, b"2024:05:09 10:00:00")
    add_user_data(copy(plain, tmp_path / "nikon.mp4", COPIED), box(b"NCDT", box(b"NCTG", *tags)))
    for name, firmware, model in ("old", b"HD7.01", b"HERO7"), ("new", b"H23.01", b"HERO12"):
        settings = box(b"GPMF", b"MINFc\x1e\0\1", model.ljust(32, b"\0"))
        path = copy(plain, tmp_path / f"{name}.mp4", CREATED)
        add_user_data(path, box(b"FIRM", firmware), settings)
    xml = (
        b'<CreationDate value="2024-05-09T19:00:00+09:00"/><VideoFrame captureFps="50.00p" '
        b'formatFps="10.00p"/><Device manufacturer="Sony" modelName="ILCE-7M3"/>'
    )
    with copy(plain, tmp_path / "sony.mp4", COPIED).open("ab") as file:
        file.write(box(b"meta", bytes(4), box(b"xml ", bytes(4), xml)))
    profile = b"PROF" + bytes(20), box(b"OLYM", bytes(0x7F), b"2024:05:09 10:00:00\0")
    with copy(plain, tmp_path / "olympus.mp4", COPIED).open("ab") as file:
        file.write(box(b"uuid", *profile))
    sanyo = box(b"TAGS", b"SANYO DIGITAL CAMERA\0")
    add_user_data(copy(plain, tmp_path / "sanyo.mp4", CREATED), sanyo)
    add_user_data(copy(plain, tmp_path / "dji.mp4", CREATED), box(b"\xa9mdl", b"FC3170\0"))
    db.ingest("t", tmp_path)
    assert videos(db, "timestamp, device") == {
        "olympus.mp4": (TEN_IN_DENVER, None),
        "sanyo.mp4": (TEN_IN_DENVER, "SANYO"),
        "dji.mp4": (TEN, "FC3170"),
        "canon.mp4": (TEN, "Canon EOS 80D"),
        "nikon.mp4": (TEN_IN_DENVER, "NIKON COOLPIX P900"),
        "old.mp4": (TEN_IN_DENVER, "GoPro HERO7"),
        "new.mp4": (TEN, "GoPro HERO12"),
        "sony.mp4": (TEN, "Sony ILCE-7M3"),
    }
    last = db.sql("SELECT max(timestamp) FROM t WHERE video LIKE '%sony.mp4'")
    assert last.rows() == [(after(39 / 50),)]


@pytest.mark.parametrize(
    ("place", "degrees"),
    [
        ("+51.5334-000.1255+026.756/", (51.5334, -0.1255)),
        ("-3351.6+15112.0/", (-33.86, 151.2)),
        ("+403036-0743000/", (40.51, -74.5)),
        ("+00.0000+000.0000/", (None, None)),
        ("+95.0+010.0/", (None, None)),
    ],
)
def test_places(db: viva.Database, plain: Path, tmp_path: Path, place: str, degrees: Any) -> None:
    tag = f"-metadata com.apple.quicktime.location.ISO6709={place}"
    path = copy(plain, tmp_path / "a.mov", KEYS, tag)
    assert described(db, path, "latitude, longitude") == pytest.approx(degrees)


def test_names(db: viva.Database, plain: Path, tmp_path: Path) -> None:
    local = [
        "VID_20240509_100000",
        "DJI_20240509100000_0001_D",
        "ch1_20240509100000_20240509110000",
        "2024_0509_100000_001F",
        "NO20240509-100000-0100F",
        "2024-05-09_10-00-00-front",
        "Game 2024.05.09 - 10.00.00.02",
        "vlc-record-2024-05-09-10h00m00s",
        "Screen Recording 2024-05-09 at 10.00.00\u202fAM",
        "Bildschirmaufnahme 2024-05-09 um 10.00.00",
        "ScreenRecording_05-09-2024 10-00-00_1",
        "09.05.2024 10.00.00",
        "FILE240509-100000F",
    ]
    zoned = ["PXL_20240509_100000000", "GMT20240509-100000_Recording", "20240509T050000-0500"]
    undated = [
        "VID-20240509-WA0001",
        "2024-05-09 10-00",
        "20241309_100000",
        "20240230_100000",
        "20940509_100000",
        "120240509100000",
        "20240509100000123",
        "7320240509100000123",
        "1715248800",
        "240509_100000",
        "20240509-1000-4000-8000",
    ]
    right = dict.fromkeys(local, TEN_IN_DENVER) | dict.fromkeys(zoned, TEN) | dict.fromkeys(undated)
    right["Screen Recording 2024-05-09 at 1.00.00 PM"] = after(3 * 3600, TEN_IN_DENVER)
    (folder := tmp_path / "20200101_123456").mkdir()
    for name in right:
        shutil.copy(plain, folder / f"{name}.mp4")
    db.ingest("t", folder)
    assert videos(db) == {f"{name}.mp4": start for name, start in right.items()}

    unclear = Path(shutil.copy(plain, tmp_path / "05-09-2024 10-00-00.mp4"))
    with pytest.warns(viva.VivaWarning, match="either the day or the month"):
        assert described(db, unclear) == (None, None)


def test_a_renamed_file_keeps_its_time(db: viva.Database, plain: Path, tmp_path: Path) -> None:
    db.ingest("t", path := Path(shutil.copy(plain, tmp_path / "PXL_20240509_100000000.mp4")))
    assert described(db, path.rename(tmp_path / "beach.mp4")) == (TEN, "file_name")


def test_a_watched_folder_goes_by_the_name_first(
    db: viva.Database, plain: Path, tmp_path: Path
) -> None:
    for name in "PXL_20240509_100000000.mp4", "a.mp4":
        shutil.copy(plain, tmp_path / name)
    written = datetime.fromtimestamp((tmp_path / "a.mp4").stat().st_mtime, UTC)
    stream = db.create_stream("t", tmp_path)
    subscription = db.subscribe("SELECT video FROM t WHERE frame_number = 0", from_start=True)
    seen = 0
    while seen < 2:
        seen += len(subscription.next(60))
    stream.stop()
    db.ingest("t", tmp_path)
    found = videos(db, "timestamp, timestamp_source")
    assert found["PXL_20240509_100000000.mp4"] == (TEN, "file_name")
    assert found["a.mp4"][1] == "file_time"
    assert abs(found["a.mp4"][0] - after(-4, written)) < timedelta(milliseconds=1)


@pytest.mark.parametrize("name", ["a.ts", "PXL_20240509_100000000.ts"])
def test_the_start_of_an_upload_that_stalls(
    db: viva.Database, plain: Path, tmp_path: Path, name: str
) -> None:
    def wait_for(condition: str) -> Any:
        deadline = time.monotonic() + 60
        while not (rows := db.sql(f"SELECT timestamp FROM videos(t) WHERE {condition}").rows()):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return rows[0][0]

    data = copy(plain, tmp_path / "whole.ts").read_bytes()
    half = len(data) // 376 * 188
    (folder := tmp_path / "in").mkdir()
    (path := folder / "upload.ts").write_bytes(data[:half])
    stream = db.create_stream("t", folder)
    first = wait_for("duration > 0")
    stream.stop()
    with path.open("ab") as file:
        file.write(data[half:])
    path = path.rename(folder / name)
    right = first if name == "a.ts" else TEN
    stream = db.create_stream("t", folder)
    assert wait_for("duration = 4") == right
    stream.stop()
    path.rename(folder / "moved.ts")
    db.create_stream("t", folder)
    assert wait_for("video LIKE '%moved.ts'") == right


@pytest.mark.parametrize(
    "chapters",
    [
        {"GX010042": ("10:00:00:00", 0), "GX030042": ("10:00:09:05", 9.5)},
        {"GOPR0042": ("", 0), "GP010042": ("", 4), "GP020042": ("", 8), "GOPR0043": ("", 0)},
        {"DJI_0007": ("", 0), "DJI_0008": ("", 4)},
        {"c": ("23:59:58:00", 0), "b": ("00:00:02:00", 4), "a": ("00:00:06:00", 8)},
        {"left": ("01:00:00:00", 0), "right": ("02:00:00:00", 0), "a1": ("", 0), "a2": ("", 0)},
    ],
)
def test_chapters(plain: Path, tmp_path: Path, chapters: dict[str, tuple[str, float]]) -> None:
    paths = [
        copy(plain, tmp_path / f"{name}.MP4", CREATED, timecode and f"-timecode {timecode}")
        for name, (timecode, _) in chapters.items()
    ]
    right = {f"{name}.MP4": after(seconds) for name, (_, seconds) in chapters.items()}
    for sources in [tmp_path], paths, paths[::-1]:
        with viva.connect() as db, warnings.catch_warnings():
            if sources[0] == paths[-1]:
                warnings.filterwarnings("ignore", ".*it is a later chapter")
            db.set_time_zone("America/Denver")
            for source in [*sources, paths[1]]:
                db.ingest("t", source)
            assert videos(db) == right


def test_chapters_with_drop_frame_timecode(db: viva.Database, tmp_path: Path) -> None:
    # Sixty frames lie between these, since 10:01:00;00 and 10:01:00;01 do not exist.
    for name, timecode in ("a", "10:00:59;00"), ("b", "10:01:01;02"):
        source = "-f lavfi -i color=s=64x48:r=30000/1001 -frames:v 60"
        ffmpeg(source, H264, CREATED, f"-timecode {timecode}", tmp_path / f"{name}.mov")
    db.ingest("t", tmp_path)
    assert videos(db) == {"a.mov": TEN, "b.mov": after(2.002)}


def test_a_missing_chapter(db: viva.Database, plain: Path, tmp_path: Path) -> None:
    for name in "GH010001.MP4", "GH030001.MP4":
        copy(plain, tmp_path / name, CREATED)
    with pytest.warns(viva.VivaWarning, match="GH030001.MP4: its time is a guess"):
        db.ingest("t", tmp_path)
    assert videos(db, "timestamp, timestamp_source")["GH030001.MP4"] == (after(8), "chapter")


def test_a_later_chapter_alone(db: viva.Database, plain: Path, tmp_path: Path) -> None:
    second = copy(plain, tmp_path / "GH020001.MP4", CREATED)
    with pytest.warns(viva.VivaWarning, match="GH020001.MP4: .* later chapter with no usable"):
        assert described(db, second) == (TEN, "creation_time")
    for metadata in {"recorded_at": TEN}, {}:
        db.ingest("given", second, metadata=metadata)

    own_time = "-metadata creation_time=2024-05-09T10:00:04Z"
    db.ingest("t", copy(plain, tmp_path / "GH020002.MP4", own_time, "-timecode 12:00:04:00"))
    db.ingest("t", copy(plain, tmp_path / "GH020003.MP4", CREATED, "-timecode 10:00:04:00"))
    db.ingest("t", copy(plain, tmp_path / "GH010004.MP4", CREATED))
    db.ingest("t", copy(plain, tmp_path / "GH020004.MP4", own_time))
    db.ingest("t", copy(plain, tmp_path / "GH010001.MP4", CREATED))
    assert [x for name, x in videos(db).items() if name.startswith("GH02")] == [after(4)] * 4


@pytest.mark.parametrize(("captured", "rate"), [(80, 1 / 8), (0.5, 20), (10, 1), (30, 1)])
def test_speed(
    db: viva.Database, plain: Path, tmp_path: Path, captured: float, rate: float
) -> None:
    tag = f"-metadata com.android.capture.fps={captured}"
    path = copy(plain, tmp_path / "a.mp4", KEYS, CREATED, tag)
    assert described(db, path, "timestamp, duration") == (after(-4 * rate), 4)
    assert elapsed(db) == pytest.approx([i / 10 * rate for i in range(40)])


def joined(plain: Path, path: Path, *offsets: int) -> Path:
    parts = [ffmpeg("-i", plain, f"-c copy -output_ts_offset {x} -f mpegts -") for x in offsets]
    path.write_bytes(b"".join(parts))
    return path


@pytest.mark.parametrize("offsets", [(30, 0), (5000, 0)])
@pytest.mark.filterwarnings("ignore:.*damaged")
def test_a_clock_that_jumps_back(
    db: viva.Database, plain: Path, tmp_path: Path, offsets: tuple[int, int]
) -> None:
    db.ingest("t", joined(plain, tmp_path / "a.ts", *offsets), metadata={"recorded_at": TEN})
    assert elapsed(db) == pytest.approx([i / 10 for i in range(80)])


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("mkv", "-metadata creation_time={start:%FT%TZ}"),
        ("mkv", "-output_ts_offset {seconds}"),
        ("ts", "-output_ts_offset {seconds} -mpegts_flags initial_discontinuity"),
        ("ts", "-output_ts_offset {seconds} -mpegts_start_pid {pid}"),
    ],
)
def test_joined_files_keep_their_pauses(
    db: viva.Database, plain: Path, tmp_path: Path, suffix: str, options: str
) -> None:
    with (path := tmp_path / f"20240509T100000Z.{suffix}").open("wb") as file:
        for x in 0, 4, 308:
            own = options.format(start=after(x), seconds=x + 1, pid=256 + x)
            file.write(copy(plain, tmp_path / f"part.{suffix}", own).read_bytes())
    assert described(db, path, "timestamp, duration") == (TEN, 12)
    assert elapsed(db) == pytest.approx([i / 10 + 300 * (i >= 80) for i in range(120)])


def test_queries_see_a_pause(db: viva.Database, plain: Path, tmp_path: Path) -> None:
    path = copy(plain, tmp_path / "a.ts", r"-bsf:v setts=ts=TS+gte(N\,20)*300/TB")
    db.ingest("t", path, metadata={"recorded_at": TEN})
    assert elapsed(db) == pytest.approx([i / 10 + 300 * (i >= 20) for i in range(40)])
    later = db.sql("SELECT min(time), count(*) FROM t WHERE timestamp > ?", [after(100)])
    assert later.rows() == [(2, 20)]

    db.ingest("t", plain, metadata={"recorded_at": after(100)})
    for window in "RANGE 1 SECOND", "ROWS 10":
        last = db.sql(f"SELECT min(video), min(time), count(*) FROM t [{window}]")
        assert last.rows() == [(str(path), 3, 10)]

    sql = "SELECT count(*) FROM t [RANGE 2 SECONDS SLIDE 2 SECONDS]"
    subscription = db.subscribe(sql, from_start=True)
    updates = [subscription.next(60) for _ in range(4)]
    assert [(x.end, x[0][0]) for x in updates] == [(after(x), 20) for x in (2, 102, 104, 304)]


def access_units(plain: Path) -> list[bytes]:
    delimiter = b"\0\0\0\1\x09"
    stream = ffmpeg("-i", plain, H264, "-x264-params aud=1:repeat-headers=1 -f h264 -")
    return [delimiter + unit for unit in stream.split(delimiter)[1:]]


def test_dav(db: viva.Database, plain: Path, tmp_path: Path) -> None:
    seconds = [i / 10 + 70 * (i >= 20) for i in range(40)]
    with (path := tmp_path / "a.dav").open("wb") as file:
        for i, unit in enumerate(access_units(plain)):
            now, date = after(seconds[i]), 24
            for field, bits in zip(now.timetuple()[1:6], (4, 5, 5, 6, 6), strict=True):
                date = date << bits | field
            kind, fields = (0xFC, b"") if i % 10 else (0xFD, b"\x80\0\x08\x06\x81\0\x08\x0a")
            size, ticks = len(fields + unit) + 32, round(seconds[i] * 1000) % 65536
            file.write(struct.pack("<4s4IHH", b"DHAV", kind, i, size, date, ticks, len(fields)))
            file.write(fields + unit + struct.pack("<4sI", b"dhav", size))
    assert described(db, path) == (TEN_IN_DENVER, "frame_stamp")
    assert elapsed(db) == pytest.approx(seconds)


@pytest.mark.parametrize(("zone", "start"), [(0x04, after(-7200)), (0xFF, TEN_IN_DENVER)])
def test_avchd(db: viva.Database, plain: Path, tmp_path: Path, zone: int, start: datetime) -> None:
    uuid = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66")
    stream = b""
    for i, unit in enumerate(access_units(plain)):
        now = after(i // 10 + 60 * (i >= 20))
        packs = bytes.fromhex(f"03 18{zone:02x}{now:%Y%m} 19{now:%d%H%M%S} e001030000")
        data = bytes([6, 5, 20 + len(packs)]) + uuid + b"MDPM" + packs + b"\x80"
        stream += unit[:6] + b"\0\0\1" + data + unit[6:]
    ffmpeg("-r 10 -f h264 -i - -c copy -f mpegts", path := tmp_path / "00001.MTS", stdin=stream)
    assert described(db, path, "timestamp, device") == (start, "Panasonic")
    assert elapsed(db) == pytest.approx([i / 10 + 60 * (i >= 20) for i in range(40)])


def test_dv(db: viva.Database, tmp_path: Path) -> None:
    takes = [
        ffmpeg(
            "-f lavfi -i color=s=720x576:r=25 -frames:v 3 -pix_fmt yuv420p",
            f"-metadata creation_time=2024-05-09T{clock}Z -f dv -",
        )
        for clock in ("10:00:00", "10:30:00")
    ]
    (path := tmp_path / "tape.dv").write_bytes(b"".join(takes))
    path = copy(path, tmp_path / "tape.mov", COPIED, "-write_tmcd 0 -metadata timecode=")
    assert described(db, path) == (TEN_IN_DENVER, "frame_stamp")
    assert elapsed(db) == pytest.approx([0, 0.04, 0.08, 1800, 1800.04, 1800.08])


@pytest.fixture
def placed(plain: Path, tmp_path: Path) -> Path:
    tags = "-metadata location=+51.5334-000.1255/ -metadata make=Acme -metadata model=Spycam9"
    return copy(plain, tmp_path / "placed.mov", CREATED, tags)


def test_a_users_columns_keep_their_names(db: viva.Database, placed: Path) -> None:
    db.ingest("t", placed, metadata={"Device": 7, "site": "gate"})
    columns = db.sql("SELECT * FROM videos(t)").columns
    assert list(columns[10:]) == ["Device", "site", "timestamp_source", "latitude", "longitude"]
    assert videos(db, "device, latitude") == {"placed.mov": (7, 51.5334)}

    db.sql("CREATE TABLE sites AS SELECT 'gate' AS site, 1.5 AS latitude")
    for tables in "videos(t) v JOIN sites", "sites JOIN videos(t) v":
        both = db.sql(f"SELECT latitude, v.latitude FROM {tables} USING (site)")
        assert both.rows() == [(1.5, 51.5334)]
        assert db.sql(f"SELECT * FROM {tables} USING (site)").columns.count("latitude") == 1
        assert len(db.sql(f"SELECT latitude FROM {tables} ON latitude < 2")) == 1
        assert len(db.sql(f"SELECT latitude FROM {tables} USING (latitude)")) == 0


def test_place_and_camera_are_neither_exported_nor_left(placed: Path, tmp_path: Path) -> None:
    def traces(folder: Path) -> set[bytes]:
        data = b"".join(x.read_bytes() for x in folder.rglob("*") if x.is_file())
        return {text for text in (b"Spycam9", b"51.533") if text in data}

    (home := tmp_path / "home").mkdir()
    with viva.connect(home / "a.viva") as db:
        db.ingest("t", placed)
        assert len(traces(home)) == 2
        db.register_function("found", lambda frame: [], returns=list[viva.Detection])
        hits = db.sql("SELECT time_window FROM t WHERE time < 1")
        for name, redact in ("copied", []), ("redacted", ["found(frame)"]):
            hits.to_clips(out := tmp_path / name, redact=redact)
            assert list(out.glob("*.mp4")) and not traces(out)
        db.sql("PURGE FROM t")
        assert not traces(home)
