"""Which subtitle file a video gets, in which encoding, and on which clock."""

import shutil

import pytest
from conftest import DATA, needs_data
from footage import ffmpeg
from soundtracks import srt

import viva


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    path = tmp_path_factory.mktemp("blank") / "blank.mp4"
    ffmpeg("-f lavfi -i color=s=32x32:r=10:d=4 -c:v libx264", path)
    return path


@pytest.fixture
def put(blank, tmp_path):
    """Writes videos, and subtitle files whose one cue is their own name."""

    def put(*names):
        for name in names:
            (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            if name.lower().endswith(".srt"):
                path.write_text(srt([(1, 2, name)]), encoding="utf-8")
            else:
                shutil.copy(blank, path)
        return tmp_path / "in"

    return put


def transcripts(db):
    return dict(db.sql("SELECT parse_filename(video), transcript FROM t WHERE time = 1.5").rows())


def cue_times(db):
    return db.sql("SELECT min(time), max(time) FROM t WHERE transcript <> ''").rows()[0]


OWNERS = {
    "a.mp4": "a_eng.srt",
    "b.mp4": "b - English.srt",
    "C.MP4": "c-en.SRT",
    "Caf\u00c9.mp4": "cafe\u0301.srt",
    "d.mp4": "Subs/d.srt",
    "e.mp4": "subtitles/E.en.srt",
    "f [1].mp4": "Subs/f [1]/2_English.srt",
    "g.mp4": "Subs/French/g.srt",
    "h.mp4": None,
    "h.mkv": "h.mkv.srt",
    "i.mp4": None,
    "I.mp4": "I.srt",
    "ep1.mp4": None,
    "ep1_part2.mkv": "ep1_part2.en.srt",
    "ep1-b.mp4": "Subs/ep1-b/English.srt",
}
STRAYS = ["ep10.srt", "ep1 2.srt", "Subs/English.srt", "Subs/f [1]/1_Danish.srt", "Subs/a.srt"]


@pytest.mark.parametrize("scheme", ["", "file://"])
@pytest.mark.parametrize("source", ["", "/*.[mM]*"])
def test_each_video_gets_its_own_file(db, put, scheme, source):
    folder = put(*OWNERS, *filter(None, OWNERS.values()), *STRAYS)
    db.ingest("t", f"{scheme}{folder}{source}")
    assert transcripts(db) == OWNERS | {"Caf\u00c9.mp4": "caf\u00e9.srt"}  # Cues are composed.


def test_a_lone_video_gets_a_file_that_is_named_by_its_language(db, put):
    folder = put("film.mp4", "._film.mp4", "Subs/Another film.srt")
    db.ingest("t", folder)
    assert transcripts(db) == {"film.mp4": None}
    db.ingest("t", put("Subs/3_German.srt", "Subs/4_English.srt"))
    assert transcripts(db) == {"film.mp4": "Subs/4_English.srt"}


def test_a_remote_folder_is_listed_once(db, put, monkeypatch):
    from fsspec.implementations.local import LocalFileSystem

    folder, patterns = put("a.mp4", "a.srt", "b.mp4", "deep/c.mp4", "deep/Subs/c.srt"), []
    glob = LocalFileSystem.glob
    monkeypatch.setattr(
        LocalFileSystem, "glob", lambda *a, **k: patterns.append(a[1]) or glob(*a, **k)
    )
    db.ingest("t", f"file://{folder}")
    assert len(patterns) == 1 and transcripts(db)["c.mp4"] == "deep/Subs/c.srt"
    db.ingest("t", f"file://{folder}/a.mp4")
    assert len(patterns) == 2


@pytest.mark.parametrize("text", ["Well done \U0001f44d", "the and the of the that caf\u00e9"])
def test_one_character_is_enough_for_utf8(db, put, text):
    (put("a.mp4") / "a.srt").write_text(srt([(1, 2, text)]), encoding="utf-8")
    db.ingest("t", put())
    assert transcripts(db) == {"a.mp4": text}


def test_accents_are_composed(db, put):
    (put("a.mp4") / "a.srt").write_text(srt([(1, 2, "cafe\u0301")]), encoding="utf-8")
    db.ingest("t", put())
    assert transcripts(db) == {"a.mp4": "caf\u00e9"}


def test_a_curly_quote_late_in_a_windows_file(db, put):
    cues = [(0, 1, "and then there was the other one")] * 200 + [(1, 2, "It\u2019s here")]
    (put("a.mp4") / "a.srt").write_bytes(srt(cues).encode("cp1252"))
    with pytest.warns(viva.VivaWarning, match="read as windows-1252"):
        db.ingest("t", put())
    assert transcripts(db) == {"a.mp4": "It\u2019s here"}


@needs_data
@pytest.mark.filterwarnings("ignore:.*which is a guess")
def test_real_files_need_no_option(db, tmp_path):
    ffmpeg("-f lavfi -i color=s=32x32:r=1:d=4000 -c:v libx264", video := tmp_path / "a.mp4")
    for file in sorted((DATA / "subtitles").iterdir()):
        old = "1252" in file.name or "latin1" in file.name
        encoding = "windows-1252" if old else "utf-16" if "utf16" in file.name else "utf-8"
        shutil.copy(file, tmp_path / "a.srt")
        db.ingest("t", video, subtitle_encoding=encoding)
        assert db.ingest("t", video).unchanged, file.name


@pytest.mark.parametrize("name", ["late.mkv", "late.mp4", "late.ts"])
def test_cues_are_on_the_players_clock(db, blank, tmp_path, name):
    sound = "-f lavfi -i sine=d=5 -c:v copy -c:a " + ("mp2" if name == "late.ts" else "flac")
    ffmpeg("-itsoffset 1 -i", blank, sound, tmp_path / name)
    (tmp_path / "late.srt").write_text(srt([(2.95, 3.45, "flash")]))
    db.ingest("t", tmp_path / name)
    assert cue_times(db) == (2, 2.4)


@pytest.mark.parametrize("hours", [1, 10])
def test_an_editors_timeline_is_moved(db, put, hours):
    cue = f"1\n{hours:02}:00:01,000 --> {hours:02}:00:02,000\nhello\n"
    (put("a.mp4") / "a.srt").write_text(cue)
    db.ingest("t", put())
    assert cue_times(db) == (1, 1.9)


@pytest.mark.parametrize(("last", "first_row"), [("01:20:00", 3610), ("02:20:00", 10)])
def test_a_long_videos_cues_are_moved_only_if_they_overrun_it(db, tmp_path, last, first_row):
    ffmpeg("-f lavfi -i color=s=32x32:r=0.1:d=5400 -c:v libx264", tmp_path / "a.mp4")
    cues = f"1\n01:00:10,000 --> 01:00:12,000\none\n\n2\n{last},000 --> {last},900\ntwo\n"
    (tmp_path / "a.srt").write_text(cues)
    db.ingest("t", tmp_path / "a.mp4")
    assert cue_times(db)[0] == first_row


def test_cues_that_all_miss_the_video_give_a_warning(db, put):
    (put("a.mp4", "a.en.srt") / "a.srt").write_text(srt([(30, 31, "late")]))
    with pytest.warns(viva.VivaWarning, match="a.srt: none of its cues .* 30s, .* lasts 4s"):
        db.ingest("t", put())
    assert transcripts(db) == {"a.mp4": "a.en.srt"}
