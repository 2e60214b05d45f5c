"""What a table of format 1 becomes once its files are read again.

Each test caches a function's results, and then takes from the segments what format 1 did not store.
The function gives the number of its registration, so a result says when it was computed.
"""

import datetime as dt
import shutil

import pytest
from disk import raw
from footage import ffmpeg

import viva

PICTURE = "-f lavfi -i testsrc2=s=64x48:r=5:d=1"
TONE = "-f lavfi -i sine=d=1"
H264 = "-c:v libx264 -pix_fmt yuv420p"
HDR = "-vf setparams=color_trc=smpte2084:color_primaries=bt2020:colorspace=bt2020nc"
SEEN = (
    "SELECT parse_filename(video), min(mark(frame)), max(mark(frame)) FROM t GROUP BY 1 ORDER BY 1"
)
HEARD = "SELECT DISTINCT mark(audio(frame, 0.1)) FROM t"
CLIPS = "SELECT DISTINCT mark(clip(window(video, 0, 1))) FROM t WHERE video LIKE '%hdr.mp4'"


def connect(folder, registration, **options):
    db = viva.connect(folder.parent / "db.viva", **options)
    db.register_function("mark", lambda x: registration, returns=int, version=1)
    return db


def change_segments(folder, assignments=""):
    with raw(folder.parent / "db.viva") as connection:
        connection.execute(f"UPDATE segments SET details = NULL {assignments}")


@pytest.fixture
def card(tmp_path):
    (folder := tmp_path / "card").mkdir()
    ffmpeg(PICTURE, TONE, H264, folder / "plain.mp4")
    ffmpeg(PICTURE, TONE, HDR, H264, folder / "hdr.mp4")
    with connect(folder, 1) as db:
        db.ingest("t", folder)
        for query in (SEEN, HEARD, CLIPS):
            db.sql(query)
    change_segments(folder)
    return folder


@pytest.mark.parametrize("ingests_again", [False, True])
def test_only_the_results_of_other_pixels_are_computed_again(card, ingests_again):
    with connect(card, 2) as db:
        if ingests_again:
            assert len(db.ingest("t", card).unchanged) == 2
        result = db.sql(SEEN)
        assert result.rows() == [("hdr.mp4", 2, 2), ("plain.mp4", 1, 1)]
        assert result.stats.calls == {"mark": 5}
        assert db.sql(CLIPS).rows() == [(2,)]
        assert db.sql(HEARD).rows() == [(1,)]
    with connect(card, 3) as db:
        db.ingest("t", card)
        assert db.sql(SEEN).rows() == [("hdr.mp4", 2, 2), ("plain.mp4", 1, 1)]


def test_a_connection_that_was_open_sees_what_another_has_read_again(card):
    with connect(card, 2) as first, connect(card, 3) as second:
        assert first.sql("SELECT count(*) FROM videos(t)").rows() == [(2,)]
        second.ingest("t", card)
        assert first.sql(CLIPS).rows() == [(2,)]


def test_a_read_only_connection_refuses_the_misread_video_alone(card):
    with connect(card, 2, read_only=True) as db:
        with pytest.raises(viva.MediaError, match=r"picture of .*hdr\.mp4 wrongly"):
            db.sql(SEEN)
        assert db.sql("SELECT max(mark(frame)) FROM t WHERE video LIKE '%plain.mp4'").rows() == [
            (1,)
        ]


def test_missing_files_answer_from_the_cache(card):
    shutil.rmtree(card)
    with connect(card, 2) as db:
        assert db.sql(SEEN).rows() == [("hdr.mp4", 1, 1), ("plain.mp4", 1, 1)]


def test_ingesting_again_corrects_the_description(tmp_path):
    (folder := tmp_path / "card").mkdir()
    tags = "-movflags use_metadata_tags -metadata com.android.version=13"
    ffmpeg(PICTURE, H264, tags, "-metadata creation_time=2024-05-09T10:00:01Z", folder / "a.mp4")
    with connect(folder, 1) as db:
        db.ingest("t", folder)
        db.sql(SEEN)
    change_segments(folder, ", created = created + 1000000, height = 64")
    with connect(folder, 2) as db:
        db.ingest("t", folder)
        described = db.sql("SELECT timestamp, height FROM videos(t)").rows()
        assert described == [(dt.datetime(2024, 5, 9, 10), 48)]
        assert db.sql(SEEN).rows() == [("a.mp4", 1, 1)]


def test_ingesting_again_removes_the_previews_that_format_1_took(tmp_path):
    (folder := tmp_path / "card").mkdir()
    (folder / "$RECYCLE.BIN").mkdir()
    names = ["GX010001.MP4", "GL010001.LRV", "$RECYCLE.BIN/old.mp4", ".named.mp4"]
    for i, name in enumerate(names):
        ffmpeg(PICTURE, H264, f"-crf {20 + i} -f mp4", folder / name)
    listed = "SELECT parse_filename(video) FROM videos(t) ORDER BY 1"
    with connect(folder, 1) as db:
        db.ingest("t", [folder / name for name in names])
        db.ingest("t", folder)
        assert len(db.sql(listed)) == 4
    change_segments(folder)
    with connect(folder, 2) as db:
        with pytest.warns(viva.VivaWarning, match="has been removed") as caught:
            db.ingest("t", folder)
        assert db.sql(listed).rows() == [(".named.mp4",), ("GX010001.MP4",)] and len(caught) == 2
