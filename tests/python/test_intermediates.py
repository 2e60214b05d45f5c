"""What an encoder makes of a picture is made once, bounded in size, and erased with its frame."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import start_python
from disk import raw
from footage import ffmpeg, make_clip
from senders import Feed
from servers import dask_cluster
from tiny_finder import make_finder

import viva

ROWS = 120


@pytest.fixture(scope="module")
def finder(tmp_path_factory):
    return make_finder(tmp_path_factory.mktemp("finder") / "package")


@pytest.fixture
def file(tmp_path, finder, clip):
    with viva.connect(tmp_path / "a.viva") as db:
        db.create_model("look", finder)
        db.ingest("t", clip)
    return tmp_path / "a.viva"


@pytest.fixture
def db(file):
    with viva.connect(file, threads=4) as database:
        yield database


@pytest.fixture(scope="module")
def cold(finder, clip):
    """The rows of a query in a new database that keeps no intermediates."""

    def run(sql):
        with viva.connect(intermediate_cache_bytes=0) as db:
            db.create_model("look", finder)
            db.ingest("t", clip)
            return db.sql(sql).rows()

    return run


def look(phrase, where="true", image="frame", table="t"):
    return f"SELECT look({image}, '{phrase}') FROM {table} WHERE {where}"


def work(result):
    return result.stats.pictures_encoded, result.stats.frames_decoded


def kept(file):
    return [x for x in Path(f"{file}-files/intermediates").rglob("*") if x.is_file()]


def frames_kept(file):
    return sorted(int(x.name.split("-")[0]) for x in kept(file))


def test_a_new_phrase_decodes_and_encodes_nothing_and_answers_as_if_cold(file, cold):
    with viva.connect(file) as db:
        first = db.sql(look("cat"))
    assert work(first) == (ROWS, ROWS)
    with viva.connect(file) as db:
        second = db.sql(look("dog"))
    assert work(second) == (0, 0) and second.stats.calls == {"look": ROWS}
    assert second.rows() == cold(look("dog")) != first.rows()
    assert len({str(row) for row in second}) > ROWS / 2


@pytest.mark.parametrize("options", [{}, {"read_only": True}, {"intermediate_cache_bytes": 0}])
def test_the_phrases_of_one_query_share_each_encoding(file, options):
    with viva.connect(file, threads=4, **options) as db:
        result = db.sql(
            "SELECT look(frame, ['a', 'b']), look(frame, 'n' || frame_number % 3) FROM t "
            "WHERE len(look(frame, 'c')) >= 0"
        )
    assert result.stats.calls == {"look": 4 * ROWS} and work(result) == (ROWS, ROWS)
    assert len(kept(file)) == (0 if options else ROWS)


def test_only_the_frames_that_lack_one_are_decoded(db, cold):
    db.sql(look("cat", "frame_number < 60"))
    result = db.sql(look("dog"))
    assert work(result) == (60, 60) and result.rows() == cold(look("dog"))


def test_another_function_decodes_only_if_it_is_not_cached(db):
    db.register_function("grey", lambda frame: float(frame.mean()), returns=float)
    db.sql(look("cat"))
    query = "SELECT grey(frame) FROM t WHERE len(look(frame, '{}')) >= 0"
    assert work(db.sql(query.format("dog"))) == (0, ROWS)
    assert work(db.sql(query.format("owl"))) == (0, 0)


@pytest.mark.parametrize(
    "image",
    ["crop(frame, 0, 0, 0.5, 1)", "crop(frame, 0, 0, 0.5 + frame_number / 1000, 1)"],
)
def test_a_crop_has_an_intermediate_of_its_own(db, cold, image):
    whole = db.sql(look("dog"))
    assert work(db.sql(look("cat", image=image))) == (ROWS, ROWS)
    result = db.sql(look("dog", image=image))
    assert work(result) == (0, 0)
    assert result.rows() == cold(look("dog", image=image)) != whole.rows()


def test_copies_of_a_video_share_them_and_versions_of_a_model_do_not(db, clip, tmp_path):
    db.sql(look("cat"))
    db.ingest("copy", shutil.copy(clip, tmp_path / "copy.mp4"), fps=5)
    assert work(db.sql(look("dog", table="copy"))) == (0, 0)
    db.create_model("other", make_finder(tmp_path / "other", seed=1))
    assert db.sql("SELECT other(frame, 'cat') FROM t").stats.pictures_encoded == ROWS


def test_those_used_longest_ago_are_evicted_and_results_stay(file):
    with viva.connect(file, threads=1) as db:
        db.sql(look("cat", "frame_number = 0"))
    limit = 40 * kept(file)[0].stat().st_size
    with viva.connect(file, threads=1, intermediate_cache_bytes=limit) as db:
        first = db.sql(look("cat", "frame_number < 36"))
        assert work(db.sql(look("dog", "frame_number < 6"))) == (0, 0)
        db.sql(look("cat", "frame_number BETWEEN 36 AND 59"))
        frames = frames_kept(file)
        assert 36 <= len(frames) <= 40
        assert frames == [*range(6), *range(66 - len(frames), 60)]
        again = db.sql(look("cat", "frame_number < 36"))
        assert again.rows() == first.rows() and not again.stats.calls


def test_a_scan_that_evicts_what_it_was_about_to_read_is_right(file, cold):
    with viva.connect(file, intermediate_cache_bytes=20_000) as db:
        db.sql(look("cat", "frame_number < 24"))
        assert db.sql(look("dog")).rows() == cold(look("dog"))
    assert 0 < sum(x.stat().st_size for x in kept(file)) <= 20_000


def test_a_damaged_one_is_made_again(db, file, cold):
    db.sql(look("cat"))
    flipped, cut, empty, *_ = kept(file)
    flipped.write_bytes(bytes(x ^ (i == 99) for i, x in enumerate(flipped.read_bytes())))
    cut.write_bytes(cut.read_bytes()[:2])
    empty.write_bytes(b"")
    result = db.sql(look("dog"))
    assert result.stats.pictures_encoded == 3 and result.rows() == cold(look("dog"))
    assert work(db.sql(look("owl"))) == (0, 0)


def test_a_read_only_database_reads_them_and_changes_none(db, file):
    db.sql(look("cat", "frame_number < 60"))
    before = {x: x.stat().st_mtime_ns for x in kept(file)}
    with viva.connect(file, read_only=True) as reader:
        assert work(reader.sql(look("dog"))) == (60, 60)
        with pytest.raises(viva.Error):
            reader.sql("DROP CACHE")
    assert {x: x.stat().st_mtime_ns for x in kept(file)} == before


def test_explain_knows_which_frames_have_one(db, file):
    def steps(sql):
        rows = {text.strip(): count for text, count, *_ in db.sql(f"EXPLAIN {sql}")}
        return rows.get("- encode", 0), rows.get("- decode", 0)

    assert steps(look("cat")) == (ROWS, ROWS) and not kept(file)
    assert steps("SELECT look(frame, ['a', 'b']) FROM t") == (ROWS, ROWS)
    db.sql(look("cat", "frame_number < 48"))
    assert steps(look("dog")) == (ROWS - 48, ROWS - 48)
    db.sql(look("cat"))
    assert steps(look("dog")) == (0, 0)


def test_show_cache_lists_them_and_a_backup_has_none(db, file, tmp_path):
    first = db.sql(look("cat"))
    shown = {name: (results, size) for name, _, _, results, _, size in db.show_cache()}
    assert shown["intermediates"] == (ROWS, sum(x.stat().st_size for x in kept(file)))
    db.backup(tmp_path / "b.viva")
    assert not kept(tmp_path / "b.viva")
    assert db.sql("DROP CACHE FOR intermediates").rows() == [(shown["intermediates"][1],)]
    again = db.sql(look("cat"))
    assert again.rows() == first.rows() and not again.stats.calls and not kept(file)


@pytest.mark.parametrize(
    "statement",
    [
        "PURGE FROM t",
        "DELETE FROM t",
        "DROP TABLE t",
        "DROP MODEL look",
        "CREATE OR REPLACE MODEL look FROM '{other}'",
        "DROP CACHE",
        "DROP CACHE FOR look",
    ],
)
def test_they_go_with_their_video_or_their_model(db, file, tmp_path, statement):
    db.sql(look("cat", "frame_number < 12"))
    draft = shutil.copy(kept(file)[0], f"{kept(file)[0]}.123")  # As a crash leaves one.
    db.sql(statement.format(other=make_finder(tmp_path / "other", seed=1)))
    assert not kept(file) and not Path(draft).exists()


def test_they_stay_while_a_table_has_their_video(db, file, tmp_path):
    db.ingest("u", make_clip(tmp_path / "u.mp4", 5, first=500).path)
    db.sql(f"{look('cat')}; {look('cat', table='u')}; CREATE TABLE spare CLONE t")
    db.sql("DROP TABLE t; DROP TABLE u")
    assert frames_kept(file) == list(range(ROWS))


@pytest.mark.filterwarnings("ignore::viva.VivaWarning")
def test_purging_frames_erases_theirs_alone(db, file):
    db.sql(f"{look('cat')}; {look('cat', image='resize(frame, 32, 32)')}")
    erased = dict(db.sql("PURGE FROM t WHERE frame_number BETWEEN 10 AND 19"))
    assert erased["intermediates"] == 20
    assert frames_kept(file) == sorted(2 * [*range(10), *range(20, ROWS)])


def test_a_new_revision_of_the_picture_has_none_of_the_old(file, tmp_path):
    hdr = "-vf setparams=color_trc=smpte2084:color_primaries=bt2020:colorspace=bt2020nc"
    ffmpeg("-f lavfi -i testsrc2=s=64x48:r=5:d=1", hdr, "-pix_fmt yuv420p", tmp_path / "hdr.mp4")
    with viva.connect(file) as db:
        db.ingest("hdr", tmp_path / "hdr.mp4")
        db.sql(look("cat", table="hdr"))
    with raw(file) as connection:  # As format 1 left it, which did not tone-map.
        connection.execute("UPDATE segments SET details = NULL")
    with viva.connect(file) as db:
        assert len(kept(file)) == 5
        db.ingest("hdr", tmp_path / "hdr.mp4")
        assert not kept(file)
        assert work(db.sql(look("dog", table="hdr"))) == (5, 5)


@pytest.mark.slow
def test_questions_and_captions_on_frames_and_clips_share_them(clip):
    with viva.connect() as db:
        db.ingest("t", clip)
        first = "FROM t WHERE frame_number = 0"
        assert work(db.sql(f"SELECT ask(frame, 'Is it red?') {first}")) == (1, 1)
        caption = db.sql(f"SELECT caption(frame, 'Is it red?') {first}")
        assert work(caption) == (0, 0) and isinstance(caption.rows()[0][0], str)
        question = "SELECT ask(clip(window(video, 0, 0.07), frames => 2), '{}') " + first
        assert db.sql(question.format("Does it move?")).stats.pictures_encoded == 1
        assert work(db.sql(question.format("Is it still?"))) == (0, 0)


def test_retention_erases_those_of_expired_footage(db, file, tape):
    Feed(db, "door", tape).finish()
    db.sql("UPDATE door SET recorded_at = now() - INTERVAL 8 DAY")
    db.sql(look("cat", table="door"))
    db.sql("ALTER TABLE door SET RETENTION 7 DAYS EXCEPT WHERE frame_number = 30")
    assert frames_kept(file) == list(range(24, 36))


def test_dropping_a_face_erases_those_of_the_videos_that_show_it(
    db, file, face_models, carphone, portrait
):
    db.ingest("man", carphone, fps=0.5)
    db.enroll_face("Ann", portrait)
    db.sql("SELECT face_detection(frame), look(frame, 'cat') FROM man")
    db.sql(look("cat", "frame_number = 7"))
    assert dict(db.drop_face("Ann"))["intermediates"] == 2
    assert frames_kept(file) == [7]


def test_processes_share_them_under_one_limit_and_may_be_killed(file, cold):
    code = """
import itertools, sys, viva
db = viva.connect(sys.argv[1], threads=1, intermediate_cache_bytes=100_000)
for i in itertools.count():
    db.sql(f"SELECT look(frame, '{sys.argv[2]} {i}') FROM t")
    print(flush=True)
"""
    writers = [start_python(code, file, name) for name in "ab"]
    try:
        assert all(writer.stdout.readline() for writer in writers)
    finally:
        for writer in writers:
            writer.send_signal(signal.SIGKILL)
            writer.communicate()
    assert 0 < sum(x.stat().st_size for x in kept(file)) < 1.25 * 100_000
    with viva.connect(file) as db:
        result = db.sql(look("dog"))
    assert result.stats.pictures_encoded < ROWS and result.rows() == cold(look("dog"))


def test_a_full_disk_evicts_them_to_keep_results(tmp_path, finder, clip):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk], check=False
    ).returncode:
        pytest.skip("mounting a small disk takes root")
    try:
        with viva.connect(disk / "a.viva") as db:
            db.create_model("look", finder)
            db.ingest("t", clip)
            db.register_function("twice", lambda n: 2 * n, returns=int, version=1)
            db.sql(look("cat"))
            (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free))
            db.sql("SELECT twice(frame_number) FROM t")
            assert len(kept(disk / "a.viva")) < ROWS
            assert not db.sql(look("cat")).stats.calls
            assert not db.sql("SELECT twice(frame_number) FROM t").stats.calls
    finally:
        subprocess.run(["umount", disk], check=True)


@pytest.mark.slow
def test_a_clusters_workers_give_the_same_answers(file, cold):
    query = "SELECT look(frame, ['cat', 'dog']) FROM t"
    with dask_cluster(1) as client, viva.connect(file, cluster=client) as db:
        result = db.sql(query)
    assert result.rows() == cold(query) and result.stats.pictures_encoded == ROWS


def test_a_negative_limit_is_refused():
    with pytest.raises(viva.QueryError, match="intermediates holds 0 bytes or more, not -1"):
        viva.connect(intermediate_cache_bytes=-1)


def test_verifying_a_receipt_writes_none(db, file):
    receipt = db.sql(look("cat", "frame_number < 12")).receipt
    db.sql("DROP CACHE FOR intermediates")
    assert db.verify(receipt).is_conclusive and not kept(file)


def test_retention_and_purge_count_the_weak_boxes_of_find(db, tape, tmp_path):
    manifest = make_finder(tmp_path / "strict") / "manifest.json"
    strict = {"thresholds": {"floor": 0.01, "default": 1}}  # No box scores as much.
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | strict))
    db.create_model("find", manifest.parent)
    Feed(db, "door", tape).finish()

    def count(condition="true"):
        return len(db.sql(f"SELECT time FROM door WHERE {condition}"))

    seen, weak = "find(frame, 'cat') = 'cat'", "find(frame, 'cat', 0.5) = 'cat'"
    doubtful = count(weak)
    assert count(seen) == 0 < doubtful
    db.sql("UPDATE door SET recorded_at = now() - INTERVAL 8 DAY")
    db.sql(f"ALTER TABLE door SET RETENTION 7 DAYS EXCEPT WHERE {seen}")
    assert count(weak) == doubtful
    db.sql(f"PURGE FROM door WHERE {seen}")
    assert count(weak) == 0
