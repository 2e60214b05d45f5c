"""After an erasure, no byte that the database owns holds what was erased."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from disk import bytes_under, raw
from footage import make_clip, number_in
from senders import Feed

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
    return bytes_under(file.parent)


def read(file, sql):
    with raw(file) as connection:
        return connection.execute(sql).fetchall()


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


def test_a_forgotten_face_leaves_neither_name_nor_enrolment(stored, file, face_models, portrait):
    stored.enroll_face(NAME, portrait)
    stored.forget_face(NAME)
    assert b"Quirk" not in every_byte(file)
    assert read(file, "SELECT body FROM entries WHERE kind = 'face'") == [(None,)]


def test_dropping_a_face_leaves_history_that_only_holds_its_letters(stored, face_models, portrait):
    stored.import_table("notes", {"channel": ["Channel 4", "Ann said so", "Annette"]})
    stored.sql("DROP TABLE notes")
    stored.enroll_face("Ann", portrait)
    stored.drop_face("Ann")
    stored.undrop_table("notes")
    assert stored.sql("SELECT channel FROM notes").rows() == [("Channel 4",), ("Annette",)]


def test_purging_a_copy_leaves_the_original_whole(witnesses, tmp_path):
    query = "SELECT transcript, noted FROM t WHERE source LIKE 'X%'"
    before = witnesses.sql(query).rows()
    twin = shutil.copy(tmp_path / "Xanthe-path.mp4", tmp_path / "twin.mp4")
    assert witnesses.ingest("t", twin).duplicates
    witnesses.sql("PURGE FROM t WHERE video = ?", [str(twin)])
    after = witnesses.sql(query)
    assert after.rows() == before and not after.stats.calls
    assert len(witnesses.show_corrections()) == 2


@pytest.mark.filterwarnings("ignore::viva.VivaWarning")
def test_purging_a_frame_leaves_its_video_in_history(witnesses):
    witnesses.sql("CREATE TABLE spare CLONE t; DROP TABLE spare")
    witnesses.sql("PURGE FROM t WHERE source LIKE 'X%' AND frame_number = 5")
    witnesses.undrop_table("spare")
    assert len(witnesses.sql("SELECT * FROM videos(spare)")) == 2
    first = witnesses.sql("SELECT source, frames FROM videos(t) AT (VERSION => 1)")
    assert first.rows() == [("Xanthe-first", 100)]


def test_purged_rows_take_their_earlier_states_and_results_and_nothing_else(stored, file):
    stored.register_function("shout", str.upper, returns=str, version=1)
    stored.import_table("people", {"name": ["Xanthe", "Yorick"], "note": ["first-x", "first-y"]})
    stored.sql("SELECT shout(name) FROM people")
    stored.sql("UPDATE people SET note = replace(note, 'first', 'second')")
    stored.sql("PURGE FROM people WHERE note = 'second-x'")
    assert not any(x in every_byte(file) for x in (b"Xanthe", b"XANTHE", b"first-x", b"second-x"))
    past = stored.sql("SELECT shout(name), note FROM people AT (VERSION => 2)")
    assert past.rows() == [("YORICK", "first-y")] and not past.stats.calls


def test_a_retention_pass_writes_little_of_a_large_database(stored, file, tape):
    def bytes_written():
        return int(Path("/proc/self/io").read_text().split()[3])

    stored.import_table("ballast", {"x": np.random.default_rng(0).random(2_000_000)})
    Feed(stored, "door", tape).finish()
    stored.sql("UPDATE door SET recorded_at = '2020-01-01'")
    before = bytes_written()
    assert counts(stored.set_retention("door", 60))["videos"] == 1
    assert bytes_written() - before < file.stat().st_size / 10
