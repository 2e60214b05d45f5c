"""Databases as each format's release wrote them, by make_format_sample.py."""

import json
import tarfile

import pytest
from conftest import start_python
from disk import check_integrity, raw
from footage import make_large, mark_large, marks_in, number_in
from make_format_sample import FOLLOWED, SAMPLES
from senders import drain, rows_of

import viva

pytestmark = pytest.mark.filterwarnings("error::viva.VivaWarning")


def unpack(archive, folder):
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
    return folder / "sample.viva"


@pytest.fixture(params=sorted(SAMPLES.glob("?.tar.xz")), ids=lambda archive: archive.name)
def old(request, tmp_path):
    """A sample database. None of its functions is registered, and its videos are not where they were."""
    with viva.connect(unpack(request.param, tmp_path)) as db:
        yield db


def check_answers(db, folder):
    for query, rows in json.loads((folder / "answers.json").read_bytes()).items():
        result = db.sql(query)
        assert [list(map(str, row)) for row in result] == rows, query
        assert not result.stats.calls, query


def test_an_old_database_gives_its_old_answers_with_no_call(old, tmp_path):
    check_answers(old, tmp_path)


def test_an_old_database_opened_read_only_answers_and_is_unchanged(tmp_path):
    file = unpack(SAMPLES / "1.tar.xz", tmp_path)
    before = file.read_bytes()
    with viva.connect(file, read_only=True) as db:
        check_answers(db, tmp_path)
    assert file.read_bytes() == before


# A forked child migrates each copy, and dies on the way: by the signal for a write past a size
# limit, which stops it at each page of its log and of its checkpoint in turn, or by kill -9.
INTERRUPTED_MIGRATIONS = """
import os, random, resource, shutil, signal, sys, time, viva
source, trials = sys.argv[1], int(sys.argv[2])
def migrate(name, prepare, pause=None):
    shutil.copytree(source, f"{source}-{name}")
    if (child := os.fork()) == 0:
        prepare()
        viva.connect(f"{source}-{name}/sample.viva").close()
        os._exit(0)
    if pause is not None:
        time.sleep(pause)
        os.kill(child, signal.SIGKILL)
    return os.waitpid(child, 0)[1] != 0
def limit(size):
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
started = time.monotonic()
migrate("whole", int)
seconds, rng = time.monotonic() - started, random.Random(0)
sizes = range(0, os.path.getsize(f"{source}-whole/sample.viva"), 8192)
sizes = rng.sample(sizes, min(trials, len(sizes)))
deaths = sum(migrate(f"size{size}", lambda: limit(size)) for size in sizes)
print(deaths + sum(migrate(f"kill{i}", int, seconds * i / trials) for i in range(trials)))
"""


@pytest.mark.parametrize("trials", [6, pytest.param(60, marks=pytest.mark.slow)])
def test_the_migration_survives_a_crash_at_any_point(tmp_path, trials):
    unpack(SAMPLES / "1.tar.xz", tmp_path / "db")
    deaths, errors = start_python(INTERRUPTED_MIGRATIONS, tmp_path / "db", trials).communicate()
    assert int(deaths or 0) >= trials / 2, errors
    for folder in tmp_path.glob("db-*"):
        with viva.connect(folder / "sample.viva") as db:
            check_answers(db, folder)
        check_integrity(folder / "sample.viva")


def test_the_results_of_a_large_file_stay_with_its_whole_hash(tmp_path):
    """Format 1 knew such a file by a sample. This one has make_large's file as t, with `marks` cached."""
    with viva.connect(unpack(SAMPLES / "1-large-file.tar.xz", tmp_path)) as db:
        query = "SELECT sum(marks(frame)) FROM t GROUP BY video ORDER BY video"
        assert db.sql(query).rows() == [(0,)]
        assert db.ingest("t", make_large(tmp_path / "a.y4m")).moved
        mark_large(make_large(tmp_path / "b.y4m"))
        assert db.ingest("t", tmp_path / "b.y4m").added
        db.register_function("marks", marks_in, returns=int, version=1)
        result = db.sql(query)
        assert result.rows() == [(0,), (1,)] and result.stats.calls == {"marks": 10}


def test_an_old_database_reads_frames_and_keeps_the_results_of_a_moved_video(old, tmp_path):
    assert old.ingest("t", tmp_path / "talk.mp4").moved
    old.register_function("again", number_in, returns=int)
    for table, numbers in (("t", range(0, 25, 5)), ("door", range(25))):
        result = old.sql(
            f"SELECT number(frame), again(frame) FROM {table} WHERE time < 1 ORDER BY time"
        )
        assert result.rows() == [(n, n) for n in numbers]
        assert result.stats.calls == {"again": len(numbers)}


def test_a_video_of_format_1_keeps_its_rule_for_rows_when_it_is_ingested_again(tmp_path):
    """Its results are cached for the frames on screen at each 1 / fps, and not for the next ones."""
    with viva.connect(unpack(SAMPLES / "1.tar.xz", tmp_path)) as db:
        assert db.ingest("t", tmp_path / "talk.mp4").moved
    with raw(tmp_path / "sample.viva") as connection:
        [(body,)] = connection.execute(
            "SELECT body FROM entries WHERE name = ?", [str(tmp_path / "talk.mp4")]
        )
    assert json.loads(body)["on_screen"]


def test_an_old_database_keeps_its_history_receipt_and_subscription(old, tmp_path):
    old.undrop_table("dropped")
    assert old.sql("SELECT x FROM dropped").rows() == [(7,)]
    old.register_function("number", number_in, returns=int, version=1)
    report = old.verify(tmp_path / "receipt.json")
    assert report and not report.unchecked
    assert rows_of(drain(old.subscribe(FOLLOWED, name="guard"))) == [(n,) for n in range(12, 36)]


def test_a_new_database_has_the_schema_of_its_formats_sample(tmp_path):
    def layout_of(file):
        with raw(file) as connection:
            [(number,)] = connection.execute("PRAGMA user_version")
            statements = connection.execute("SELECT sql FROM sqlite_schema WHERE sql NOT NULL")
            return number, sorted(sql.split() for (sql,) in statements)

    viva.connect(tmp_path / "new.viva").close()
    number, schema = layout_of(tmp_path / "new.viva")
    assert layout_of(unpack(SAMPLES / f"{number}.tar.xz", tmp_path)) == (number, schema)
