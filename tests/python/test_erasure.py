"""After an erasure, no byte that the database owns holds what was erased."""

import json
import subprocess

import numpy as np
import pytest
from conftest import start_python
from footage import make_clip, number_in

import viva

NAME = "Zelda O'Quirk"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "own").mkdir()
    return tmp_path / "own/v.viva"


@pytest.fixture
def stored(file):
    with viva.connect(file) as db:
        yield db


def every_byte(file):
    """Another process reads them, since closing a file here would drop SQLite's locks on it."""
    files = [path for path in file.parent.rglob("*") if path.is_file()]
    return subprocess.run(["cat", *files], capture_output=True, check=True).stdout


def read(file, sql):
    code = "import json, sqlite3, sys; print(json.dumps(sqlite3.connect(sys.argv[1]).execute(sys.argv[2]).fetchall(), default=bytes.hex))"
    return json.loads(start_python(code, file, sql).communicate()[0])


def counts(result):
    return {what: count for what, count in result if count}


def test_a_dropped_face_leaves_neither_name_nor_embedding(
    stored, file, face_models, carphone, portrait, bikes
):
    stored.ingest("t", [carphone, portrait], fps=1)
    stored.enroll_face(NAME, portrait)
    stored.ingest("others", bikes, fps=0.3)
    stored.register_function("caption", lambda faces: f"with {faces[0].label}", returns=str)
    stored.sql(
        "ALTER TABLE t ADD who AS face_detection(frame); MATERIALIZE caption(who), resize(frame, 64, 48) ON t"
    )
    stored.create_index("t", "faces", viva.call("face_embedding", viva.col("frame")))
    stored.correct("t", "who", NAME, video=carphone, time=0)
    stored.sql("ALTER TABLE t ADD zelda AS who = ?; ALTER TABLE t DROP zelda", [NAME])
    stored.sql("CREATE TABLE notes AS SELECT ? AS name; DROP TABLE notes", [NAME])
    stored.sql("MATERIALIZE face_detection(frame) ON others")

    enrolled = json.loads(read(file, "SELECT body FROM entries WHERE kind = 'face'")[0][0])[
        "embedding"
    ]
    vectors = [x for (x,) in stored.sql("SELECT face_embedding(frame) FROM t")]
    secrets = [b"O'Quirk", b"O''Quirk", json.dumps(enrolled[:3], separators=",:")[1:-1].encode()]
    secrets += [np.float32(x[:8]).tobytes() for x in vectors]
    assert all(secret in every_byte(file) for secret in secrets)
    chain = read(file, "SELECT * FROM versions")

    erased = counts(stored.drop_face(NAME))
    assert not any(secret in every_byte(file) for secret in secrets)
    assert erased == {
        "enrolled faces": 1,
        "corrections": 1,
        "entries of old versions": 4,
        "cached results": 2 * len(vectors),
        "files of stored images": 2,
        "files of indexes": 1,
    }
    assert read(file, "SELECT * FROM versions")[:-1] == chain
    assert not stored.sql("SELECT face_detection(frame) FROM others").stats.calls
    again = stored.sql("SELECT DISTINCT who[1].label FROM t")
    assert again.rows() == [("unknown",)] and again.stats.calls == {
        "face_recognition": len(vectors)
    }


def test_what_the_user_still_has_is_named_and_left(stored, file, face_models, carphone, portrait):
    stored.ingest("t", carphone, fps=1)
    stored.enroll_face(NAME, portrait)
    stored.sql("ALTER TABLE t ADD her AS face_detection(frame) = ?", [NAME])
    with pytest.raises(viva.QueryError, match="Zelda"):
        stored.drop_face("Zelda O'Quark")
    with pytest.warns(viva.VivaWarning, match="still in the column her of t"):
        stored.drop_face(NAME)
    stored.sql("ALTER TABLE t DROP her; DROP FACE ?", [NAME])
    assert b"Quirk" not in every_byte(file)


@pytest.fixture
def witnesses(stored, tmp_path):
    """Two videos with subtitles, metadata, results, stored images and a correction each."""
    for i, name in enumerate(["Xanthe", "Yorick"]):
        video = make_clip(tmp_path / f"{name}-path.mp4", 100, first=200 * i).path
        cues = [
            f"{s + 1}\n00:00:0{s},000 --> 00:00:0{s},900\n{name}-says-{s}\n\n" for s in range(4)
        ]
        video.with_suffix(".srt").write_text("".join(cues))
        stored.ingest("t", video, metadata={"source": f"{name}-first"})
    stored.register_function("note", lambda frame: f"note-{number_in(frame):03}", returns=str)
    stored.sql("UPDATE t SET source = replace(source, 'first', 'second')")
    stored.sql(
        "ALTER TABLE t ADD noted AS note(frame); MATERIALIZE noted, resize(frame, 48, 24) ON t"
    )
    for name in ["Xanthe", "Yorick"]:
        stored.correct(
            "t",
            "noted",
            f"{name}-corrected",
            window=viva.Window(str(tmp_path / f"{name}-path.mp4"), 1, 3),
        )
    return stored


@pytest.mark.parametrize("deleted_before", [False, True])
def test_a_purged_video_leaves_nothing_and_the_other_is_whole(witnesses, file, deleted_before):
    others = "SELECT transcript, noted, source FROM t WHERE video LIKE '%Yorick%'"
    before = witnesses.sql(others).rows()
    secrets = [b"Xanthe-" + x for x in (b"path", b"says", b"first", b"second", b"corrected")] + [
        b"note-0"
    ]
    assert all(secret in every_byte(file) for secret in secrets)
    if deleted_before:
        witnesses.sql("DELETE FROM t WHERE source LIKE 'X%'")
    erased = counts(witnesses.table("t").where(viva.col("source").like("X%")).purge())
    assert not any(secret in every_byte(file) for secret in secrets)
    assert erased.get("videos", 0) == (not deleted_before) and erased["cached results"] == 100
    assert [erased[x] for x in ("corrections", "transcripts", "files of stored images")] == [
        1,
        1,
        1,
    ]
    after = witnesses.sql(others)
    assert after.rows() == before and not after.stats.calls
    with viva.connect(file) as reopened:
        assert len(reopened.sql("SELECT * FROM videos(t)")) == 1


def test_purged_frames_lose_what_is_known_of_them_alone(witnesses, file):
    with pytest.warns(viva.VivaWarning, match="still lists .*Xanthe"):
        witnesses.sql("PURGE FROM t WHERE source LIKE 'X%' AND time >= 2")
    held = every_byte(file)
    assert [f"Xanthe-says-{s}".encode() in held for s in range(4)] == [True, True, False, False]
    assert [f"note-{n:03}".encode() in held for n in (24, 75, 99, 299)] == [
        True,
        False,
        False,
        True,
    ]
    assert [row[3][1:] for row in witnesses.show_corrections()] == [(1, 3), (1, 2)]
    assert witnesses.sql("SELECT noted FROM t").stats.calls == {"note": 50}


def test_purged_rows_of_an_ordinary_table_leave_old_chunks_too(stored, file):
    stored.import_table("people", {"name": ["Xanthe", *["Yorick"] * 9], "age": list(range(10))})
    stored.sql("UPDATE people SET age = age + 1")
    assert counts(stored.sql("PURGE FROM people WHERE name = 'Xanthe'"))["rows"] == 1
    assert b"Xanthe" not in every_byte(file)
    assert stored.sql("SELECT count(*), min(name) FROM people").rows() == [(9, "Yorick")]


def test_a_read_only_database_erases_nothing(witnesses, file):
    with (
        viva.connect(file, read_only=True) as reader,
        pytest.raises(viva.StorageError, match="read-only"),
    ):
        reader.sql("PURGE FROM t")
    assert len(witnesses.sql("SELECT * FROM videos(t)")) == 2
