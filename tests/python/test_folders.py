"""Folders as they come from a card or a NAS, and uploads into a watched one."""

import shutil
import subprocess
import sys
import time

import pytest
from footage import H264, ffmpeg, make_clip, number_in, packets_of

import viva

FOOTAGE = [
    "DCIM/100GOPRO/GX010001.MP4",
    "DCIM/100GOPRO/GL010002.LRV",
    "DCIM/100MEDIA/DJI_0001.MP4",
    "DCIM/100CANON/MVI_0001.MOV",
    "DCIM/Camera01/VID_20240509_100000_00_001.insv",
    "DCIM/Camera01/VID_20240509_100000_10_001.insv",
    "DCIM/Camera01/LRV_20240509_110000_11_002.insv",
    "PRIVATE/M4ROOT/CLIP/C0001.MP4",
    "PRIVATE/M4ROOT/SUB/C0002S03.MP4",
    "PRIVATE/AVCHD/BDMV/STREAM/00000.MTS",
    "MISC/holiday.mp4",
    "edit/A001.mov",
]
SKIPPED = {
    "DCIM/100GOPRO/GL010001.LRV": "proxy of GX010001.MP4",
    "DCIM/100GOPRO/GX010001.THM": "thumbnail of GX010001.MP4",
    "DCIM/100GOPRO/GX010002.THM": "thumbnail of GL010002.LRV",
    "DCIM/100GOPRO/._GX010001.MP4": "macOS",
    "DCIM/100MEDIA/dji_0001.lrf": "proxy of DJI_0001.MP4",
    "MISC/THM/100/DJI_0001.SCR": "thumbnail of DJI_0001.MP4",
    "MISC/version.txt": "camera's own",
    "DCIM/100CANON/MVI_0001.THM": "thumbnail",
    "DCIM/Camera01/LRV_20240509_100000_11_001.insv": "proxy",
    "PRIVATE/M4ROOT/SUB/C0001S03.MP4": "proxy of C0001.MP4",
    "PRIVATE/M4ROOT/THMBNL/C0001T01.JPG": "thumbnail of C0001.MP4",
    "PRIVATE/M4ROOT/CLIP/C0001M01.XML": "index",
    "PRIVATE/M4ROOT/STATUS.BIN": "camera's own",
    "PRIVATE/AVCHD/BDMV/CLIPINF/00000.CPI": "index",
    "edit/Proxies/A001_Proxy.mov": "proxy of A001.mov",
    "edit/Thumbs.db": "thumbnails",
    "edit/new.mp4.crdownload": "not finished",
    "DCIM/@eaDir/": "thumbnails",
    "DCIM/.@__thumb/": "thumbnails",
    "$RECYCLE.BIN/": "bin",
    "#recycle/": "bin",
    "#snapshot/": "snapshots",
    "System Volume Information/": "operating system",
}


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    folder = tmp_path_factory.mktemp("card")
    clip = make_clip(tmp_path_factory.mktemp("clip") / "clip.mp4", 3).path
    for name in [*FOOTAGE, *SKIPPED]:
        path = folder / (f"{name}inner/a.mp4" if name.endswith("/") else name)
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(clip, path)
    return folder


def sources(db, prefix):
    return sorted(path.removeprefix(prefix) for (path,) in db.sql("SELECT video FROM videos(t)"))


@pytest.mark.parametrize("form", ["{}", "{}/**/*", "file://{}"])
def test_only_footage_adds_rows(db, card, form):
    report = db.ingest("t", form.format(card))
    prefix = form.removesuffix("/**/*").format(card) + "/"
    assert sources(db, prefix) == sorted(FOOTAGE) and not report.failed
    reasons = {source.removeprefix(prefix): reason for source, reason in report.skipped}
    assert set(reasons) == {name.rstrip("/") for name in SKIPPED}
    assert all(words in reasons[name.rstrip("/")] for name, words in SKIPPED.items())


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_what_is_named_is_ingested(db, card, scheme):
    named = ["DCIM/100GOPRO/GL010001.LRV", "edit/new.mp4.crdownload", "$RECYCLE.BIN", "edit"]
    report = db.ingest("t", [f"{scheme}{card}/{name}" for name in named])
    expected = [*named[:2], "$RECYCLE.BIN/inner/a.mp4", "edit/A001.mov"]
    assert sources(db, f"{scheme}{card}/") == sorted(expected) and len(report.skipped) == 2
    with pytest.raises(viva.MediaError, match=r"passed over.*00000\.CPI"):
        db.ingest("t", f"{scheme}{card}/PRIVATE/AVCHD/BDMV/CLIPINF")


def test_the_command_and_a_notebook_show_what_was_skipped(db, card, tmp_path):
    assert "it is a proxy of A001.mov" in db.ingest("t", card / "edit")._repr_html_()
    command = [sys.executable, "-m", "viva", "ingest", tmp_path / "b.viva", "t", card / "edit"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.endswith("0 failed, 3 skipped\n")
    assert "Thumbs.db: it holds thumbnails" in done.stderr


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def drain(subscription):
    rows = []
    while (update := subscription.next(0)) is not None:
        rows += update.rows()
    return rows


def test_uploads_that_stall_give_each_frame_once(tmp_path):
    options = {
        "mid_frame.ts": "",
        "mid_packet.ts": "",
        "before_b_frames.ts": "",
        "renamed.ts": "",
        "download.ts": "",
        "a.mkv": "",
        "fragments.mp4": "-movflags frag_keyframe+empty_moov",
        "index_last.mp4": "",
    }
    first_names = {"renamed.ts": "upload-81f3", "download.ts": "download.ts.part"}
    (folder := tmp_path / "in").mkdir()
    rests = {}
    for i, (name, option) in enumerate(options.items()):
        path = make_clip(tmp_path / name, 40, first=40 * i, codec=f"{H264} {option}").path
        data, packets = path.read_bytes(), packets_of(path)
        cut = {
            "mid_frame.ts": packets[24][0] + 376,
            "mid_packet.ts": packets[24][0] + 300,
        }.get(name, packets[26][0])
        (folder / first_names.get(name, name)).write_bytes(data[:cut])
        rests[name] = data[cut:]
    query = "SELECT number(frame), frame_number, timestamp FROM t"

    def connect():
        db = viva.connect(tmp_path / "db.viva")
        db.register_function("number", number_in, returns=int)
        return db

    with connect() as db:
        db.create_stream("t", folder)
        named = db.subscribe(query, name="reader", from_start=True)
        wait_until(lambda: len(db.sql("SELECT * FROM videos(t)")) == 6)
        early = drain(named)
        named.close()
    assert 6 * 20 <= len(early) < 6 * 30

    with connect() as db:
        for name, rest in rests.items():
            with (folder / first_names.get(name, name)).open("ab") as file:
                file.write(rest)
        # This one reads the files when they have grown, and are not yet ingested again.
        db.register_function("again", lambda frame: number_in(frame), returns=int)
        live = db.subscribe(query.replace("number(", "again("), from_start=True)
        live_rows = drain(live)
        for name, first_name in first_names.items():
            (folder / first_name).rename(folder / name)
        db.create_stream("t", folder)
        wait_until(lambda: db.sql("SELECT count(*) FROM t").rows() == [(320,)])
        table = sorted(db.sql(query).rows())
        assert [row[:2] for row in table] == [(n, n % 40) for n in range(320)]
        assert sorted(early + drain(db.subscribe(query, name="reader"))) == table
        assert sorted(live_rows + drain(live)) == table


@pytest.mark.parametrize("first_name", ["a.ts", "upload-81f3"])
def test_a_stalled_upload_of_two_cameras_gives_each_frame_once(db, tmp_path, first_name):
    front, rear = (make_clip(tmp_path / f"{n}.ts", 40, first=n).path for n in (0, 1000))
    ffmpeg("-i", front, "-i", rear, "-map 0 -map 1 -c copy", both := tmp_path / "both.ts")
    data = both.read_bytes()
    cut = len(data) * 2 // 3
    (folder := tmp_path / "in").mkdir()
    (folder / first_name).write_bytes(data[:cut])
    db.register_function("number", number_in, returns=int)
    db.create_stream("t", folder)
    query = "SELECT number(frame), timestamp FROM t"
    subscription = db.subscribe(query, from_start=True)
    wait_until(lambda: len(sources(db, "")) == 2)
    early = drain(subscription)
    assert {number // 1000 for number, _ in early} == {0, 1}

    with (folder / first_name).open("ab") as file:
        file.write(data[cut:])
    assert len(db.sql("SELECT frame FROM t WHERE frame_number = 5").rows()) == 2
    (folder / first_name).rename(folder / "a.ts")
    wait_until(lambda: db.sql("SELECT count(*) FROM t").rows() == [(80,)])
    assert sources(db, f"{folder}/") == ["a.ts", "a.ts#2"]
    table = sorted(db.sql(query).rows())
    assert [number for number, _ in table] == [*range(40), *range(1000, 1040)]
    assert sorted(early + drain(subscription)) == table


def test_a_watched_card_gives_its_footage_and_a_replaced_file_is_new(db, card, tmp_path):
    folder = shutil.copytree(card, tmp_path / "in")
    make_clip(folder / "latest.ts", 20)
    for name in ("GL010003.LRV", "GX010003.MP4.part"):
        shutil.copy(card / FOOTAGE[0], folder / name)
    db.create_stream("t", folder)
    wait_until(lambda: len(sources(db, "")) > len(FOOTAGE))
    assert sources(db, f"{folder}/") == sorted([*FOOTAGE, "latest.ts"])
    subscription = db.subscribe("SELECT frame_number FROM t")
    make_clip(folder / "latest.ts", 30, first=100)
    assert subscription.next(60).rows() == [(n,) for n in range(30)]
