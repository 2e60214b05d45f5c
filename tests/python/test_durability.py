"""Crashes, stops, other processes, full disks and foreign files."""

import hashlib
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time

import pytest
from conftest import start_python
from disk import bytes_under, check_integrity, raw
from footage import number_in

import viva

# This program prints a line for each call, and then its answer.
SLOW_QUERY = """
import os, signal, sys, time, viva, footage
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits it ignored.
db = viva.connect(sys.argv[1])
db.ingest("t", sys.argv[2])
def number(frame) -> int:
    time.sleep(float(sys.argv[3]))
    os.write(1, b"call\\n")
    return footage.number_in(frame)
db.register_function("number", number, version="1")
try:
    print(db.sql("SELECT sum(number(frame) * frame_number) FROM t").rows()[0][0])
except KeyboardInterrupt:
    print("interrupted")
"""
ANSWER = sum(n * n for n in range(120))


def cached_frames(path):
    """The frames that the cache answers, found with a function that can compute nothing."""
    with viva.connect(path, read_only=True) as db:
        db.register_function("number", lambda frame: None, returns=int, version="1")
        return [
            n for (n,) in db.sql("SELECT frame_number FROM t WHERE number(frame) = frame_number")
        ]


def finish(path, clip):
    """Returns the calls that the rest of the query took."""
    with viva.connect(path) as db:
        db.ingest("t", clip)
        db.register_function("number", number_in, returns=int, version="1")
        result = db.sql("SELECT sum(number(frame) * frame_number) FROM t")
        assert result.rows() == [(ANSWER,)]
        return result.stats.calls["number"]


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 10))]
)
def test_kill_9_during_a_query(tmp_path, clip, seed):
    path, rng = tmp_path / "a.viva", random.Random(seed)
    with start_python(SLOW_QUERY, path, clip, 0.025) as child:
        for _ in range(rng.randrange(60, 110)):
            assert child.stdout.readline() == "call\n"
        time.sleep(rng.random() / 40)
        child.kill()
    check_integrity(path)
    kept = len(cached_frames(path))
    assert kept > 0
    assert finish(path, clip) == 120 - kept


@pytest.mark.parametrize("kills", [3, pytest.param(40, marks=pytest.mark.slow)])
def test_kill_9_while_writing(tmp_path, clip, kills):
    writer = """
import itertools, sys, viva, footage
print(flush=True)
db = viva.connect(sys.argv[1])
db.ingest("t", sys.argv[2])
db.register_function("number", footage.number_in, returns=int, version="1")
for i in itertools.count():
    db.sql("SELECT number(frame) FROM t WHERE frame_number = ?", [i])
    db.sql("ALTER TABLE t ADD IF NOT EXISTS c AS time")
    db.sql("ALTER TABLE t DROP c")
"""
    rng = random.Random(0)
    for i in range(kills):
        path = tmp_path / f"{i}.viva"
        with start_python(writer, path, clip) as child:
            child.stdout.readline()
            time.sleep(rng.random() ** 2 / 5)
            child.kill()
        with viva.connect(path) as db:
            db.ingest("t", clip)
        check_integrity(path)
        kept = cached_frames(path)
        assert kept == list(range(len(kept)))
        assert finish(path, clip) == 120 - len(kept)


def test_ctrl_c_keeps_the_work_and_long_queries_show_a_bar(tmp_path, clip):
    path = tmp_path / "a.viva"
    with start_python(SLOW_QUERY, path, clip, 0.04) as child:
        for _ in range(40):
            child.stdout.readline()
        child.send_signal(signal.SIGINT)
        rest, errors = child.stdout.read(), child.stderr.read()
    assert rest.endswith("interrupted\n")
    assert "/120" in errors
    calls = 40 + rest.count("call")
    assert calls < 40 + 25  # A second's worth.
    assert finish(path, clip) == 120 - calls


def test_close_stops_a_running_query(counted):
    started = threading.Event()
    counted.register_function(
        "slow", lambda n: started.set() or time.sleep(0.05) or n, returns=int, version="1"
    )
    closer = threading.Thread(target=lambda: started.wait() and counted.close())
    closer.start()
    with pytest.raises(viva.Error, match="stopped"):
        counted.sql("SELECT slow(frame_number) FROM t")
    closer.join()
    with pytest.raises(viva.StorageError, match="closed"):
        counted.table("t").run()


def test_a_forked_process_is_refused_and_harms_nothing(tmp_path, clip):
    code = """
import os, sys, viva
db = viva.connect(sys.argv[1])
db.ingest("t", sys.argv[2])
if os.fork() == 0:
    try:
        db.sql("SELECT 1")
    except viva.StorageError as error:
        sys.exit(print(error))
print(os.wait()[1], db.sql("SELECT count(*) FROM t").rows())
"""
    printed, _ = start_python(code, tmp_path / "a.viva", clip).communicate(timeout=60)
    assert printed == "a forked process must open the database for itself\n0 [(120,)]\n"


def rows_seen_afresh(path):
    code = "import sys, viva; print(viva.connect(sys.argv[1]).sql('SELECT x FROM o').rows())"
    return start_python(code, path).communicate()[0].strip()


def test_a_forked_childs_commits_outlast_its_parent(tmp_path):
    code = """
import os, sys, viva
parent = viva.connect(sys.argv[1])
parent.sql("CREATE TABLE o (x INT)")
(has_opened, opened), (has_closed, closed) = os.pipe(), os.pipe()
if os.fork() == 0:
    child = viva.connect(sys.argv[1])
    child.sql("INSERT INTO o VALUES (1)")
    os.write(opened, b".")
    os.read(has_closed, 1)
    child.sql("INSERT INTO o VALUES (2)")
    os._exit(0)
os.read(has_opened, 1)
parent.close()
os.write(closed, b".")
os.wait()
"""
    start_python(code, tmp_path / "a.viva").communicate(timeout=60)
    assert rows_seen_afresh(tmp_path / "a.viva") == "[(1,), (2,)]"


@pytest.mark.filterwarnings("ignore::viva.VivaWarning")
@pytest.mark.parametrize("opener", ["ingest", "host"])
def test_no_commit_is_lost_when_the_process_opens_the_files_itself(tmp_path, clip, opener):
    (tmp_path / "clip.mp4").symlink_to(clip)
    with viva.connect(path := tmp_path / "index.db") as db:
        db.sql("CREATE TABLE o (x INT); INSERT INTO o VALUES (1)")
        if opener == "ingest":
            report = db.ingest("t", tmp_path)
            assert len(report.added) == 1 and not report.failed
        else:
            bytes_under(tmp_path)
        assert rows_seen_afresh(path) == "[(1,)]"  # That process must not take itself for the last.
        db.sql("INSERT INTO o VALUES (2)")
        assert rows_seen_afresh(path) == "[(1,), (2,)]"


@pytest.mark.parametrize(
    "statement",
    [
        "db.sql('SELECT slow(frame) FROM t', on_progress=lambda _: db.close())",
        "db.sql('SELECT closing(frame) FROM t')",
        "db.ingest('u', sys.argv[2], metadata=lambda _: db.close())",
        "db.subscribe('SELECT time FROM t', lambda _: db.close(), from_start=True).wait()",
        "db.subscribe('SELECT time FROM t', print); os.fork() and os.wait() or sys.exit()",
    ],
)
def test_closing_from_a_callback_or_a_forked_child_ends(tmp_path, clip, statement):
    code = f"""
import contextlib, os, sys, time, viva
db = viva.connect(sys.argv[1])
db.ingest("t", sys.argv[2])
db.register_function("slow", lambda frame: time.sleep(0.05) or 1, returns=int, version=1)
db.register_function("closing", lambda frame: db.close() or 1, returns=int, version=1)
with contextlib.suppress(viva.Error):
    {statement}
"""
    with start_python(code, tmp_path / "a.viva", clip) as child:
        try:
            assert child.wait(120) == 0, child.stderr.read()
        finally:
            child.kill()
    check_integrity(tmp_path / "a.viva")


def test_two_processes_create_and_query_one_file(tmp_path, clip):
    path = tmp_path / "a.viva"
    children = [start_python(SLOW_QUERY, path, clip, 0.012) for _ in range(2)]
    assert [child.communicate()[0].split()[-1] for child in children] == [str(ANSWER)] * 2
    check_integrity(path)
    assert finish(path, clip) == 0


def fill_the_disk(path, clip, squeeze):
    """`squeeze(True)` takes the room away, and `squeeze(False)` gives it back."""
    with viva.connect(path) as db:
        db.ingest("t", clip)
        db.register_function("big", lambda n: str(n) * 20_000, returns=str)
        db.sql("SELECT big(frame_number) FROM t LIMIT 2")
        squeeze(True)
        with pytest.raises(viva.StorageError, match="disk is full"):
            db.sql("SELECT big(frame_number) FROM t")
        assert db.sql("SELECT len(big(frame_number)) FROM t LIMIT 2").rows() == [(20_000,)] * 2
        squeeze(False)
    check_integrity(path)
    with viva.connect(path) as db:
        assert db.sql("SELECT count(DISTINCT big(frame_number)) FROM t").rows() == [(120,)]


def test_file_size_limit(tmp_path, clip):
    code = """
import resource, sys
from test_durability import fill_the_disk
def squeeze(tight):
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20 if tight else -1, -1))
fill_the_disk(sys.argv[1], sys.argv[2], squeeze)
"""
    child = start_python(code, tmp_path / "a.viva", clip)
    assert (child.communicate()[1], child.returncode) == ("", 0)


def test_full_disk(tmp_path, clip):
    def mount(options):
        return subprocess.run(
            ["mount", "-t", "tmpfs", "-o", options, "tmpfs", tmp_path],
            capture_output=True,
            check=False,
        )

    if mount("size=16m").returncode != 0:
        pytest.skip("this user may not mount a small file system")
    try:
        fill_the_disk(
            tmp_path / "a.viva",
            clip,
            lambda tight: mount(f"remount,size={1 if tight else 16}m").check_returncode(),
        )
    finally:
        subprocess.run(["umount", tmp_path], check=True)


def make_foreign(path):
    with raw(path) as connection:
        connection.execute("CREATE TABLE mine (x)")


def make_newer(path):
    viva.connect(path).close()
    with raw(path) as connection:
        connection.execute("PRAGMA user_version = 99")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (make_foreign, "not a VIVA database"),
        (make_newer, "format 99, from a newer VIVA"),
        (lambda path: path.write_text("shopping list\n" * 100), "not a VIVA database"),
        (lambda path: path.write_text("\n"), "not a VIVA database"),
    ],
)
def test_other_files_are_refused_and_left_alone(tmp_path, make, message):
    path = tmp_path / "a.viva"
    make(path)
    before = path.read_bytes()
    with pytest.raises(viva.StorageError, match=message):
        viva.connect(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_read_only(tmp_path, clip):
    path = tmp_path / "a.viva"
    with pytest.raises(viva.StorageError, match="No such file"):
        viva.connect(path, read_only=True)
    with viva.connect(path) as db:
        db.ingest("t", clip)
    before = path.read_bytes()
    with viva.connect(path, read_only=True) as db:
        db.register_function("number", number_in, returns=int)
        assert db.sql("SELECT max(number(frame)) FROM t").rows() == [(119,)]
        for write in (lambda: db.ingest("u", clip), lambda: db.sql("DROP TABLE t")):
            with pytest.raises(viva.StorageError, match="read-only"):
                write()
    assert path.read_bytes() == before


def test_read_only_storage_opens_with_the_commits_of_its_log(tmp_path, clip):
    (live := tmp_path / "live").mkdir()
    with viva.connect(live / "a.viva") as db:
        db.ingest("t", clip)
        shutil.copytree(live, tmp_path / "crashed", ignore=shutil.ignore_patterns("*-shm"))
    code = """
import sys, viva
for folder in sys.argv[1:]:
    with viva.connect(f"{folder}/a.viva") as db:
        print(db.sql("SELECT count(frame) FROM t").rows())
        try:
            db.sql("DROP TABLE t")
        except viva.StorageError as error:
            print("read-only" in str(error))
"""
    script = 'mount --bind -o ro "$0" "$0" && echo mounted && exec "$@"'
    command = ["unshare", "-rm", "sh", "-c", script, tmp_path, sys.executable, "-c", code]
    done = subprocess.run(
        [*command, live, tmp_path / "crashed"], capture_output=True, text=True, check=False
    )
    if not done.stdout.startswith("mounted"):
        pytest.skip("this user may not mount a folder read-only")
    assert done.stdout.split() == ["mounted", *["[(120,)]", "True"] * 2], done.stderr


def test_a_network_file_system_is_refused_for_writing(tmp_path, clip, monkeypatch):
    """No NFS server is at hand, so a preloaded statfs says that every folder lies on one."""
    (source := tmp_path / "nfs.cc").write_text(
        '#include <sys/statfs.h>\nextern "C" int statfs(const char*, struct statfs* info) noexcept'
        " { *info = {}; info->f_type = 0x6969; return 0; }"
    )
    subprocess.run(["c++", "-shared", "-fPIC", source, "-o", tmp_path / "nfs.so"], check=True)
    with viva.connect(tmp_path / "a.viva") as db:
        db.ingest("t", clip)
    code = """
import sys, viva
print(viva.connect(sys.argv[1], read_only=True).sql("SELECT count(*) FROM t").rows())
for path in sys.argv[1:]:
    try:
        viva.connect(path)
    except viva.StorageError as error:
        print("network file system (NFS)" in str(error))
"""
    monkeypatch.setenv("LD_PRELOAD", os.fspath(tmp_path / "nfs.so"))
    printed, errors = start_python(code, tmp_path / "a.viva", tmp_path / "b.viva").communicate()
    assert printed.split() == ["[(120,)]", "True", "True"], errors
    assert [path.name for path in tmp_path.glob("*.viva*")] == ["a.viva"]


@pytest.mark.parametrize(
    "change",
    [
        "body = replace(body, '7', '8') WHERE kind = 'column'",
        "name = 'd' WHERE kind = 'column'",
        "body = replace(body, 'north', 'south') WHERE kind = 'video'",
        "body = NULL, name = NULL, salt = NULL WHERE kind = 'column'",
    ],
)
def test_a_damaged_catalog_entry_is_an_error(tmp_path, clip, change):
    with viva.connect(path := tmp_path / "a.viva") as db:
        db.ingest("t", clip, metadata={"camera": "north"})
        db.sql("ALTER TABLE t ADD c AS frame_number + 7")
    with raw(path) as connection:
        assert connection.execute(f"UPDATE entries SET {change}").rowcount == 1
    with pytest.raises(viva.StorageError, match="damaged"), viva.connect(path) as db:
        db.sql("SELECT * FROM t")


def test_a_small_change_of_a_large_table_stores_little(tmp_path):
    def stored():
        with raw(tmp_path / "a.viva") as connection:
            parts = "SELECT sum(length(head) + length(data)) FROM table_chunks"
            return connection.execute(parts).fetchone()[0]

    numbers = list(range(16_000))
    with viva.connect(tmp_path / "a.viva") as db:
        db.import_table("o", {"id": numbers, "n": numbers, "text": [f"{n:040}" for n in numbers]})
        before = stored()
        for n in range(10):
            db.sql("UPDATE o SET n = -1 WHERE id = ?", [n])
            db.sql("DELETE FROM o WHERE id = ?", [100 + n])
        assert stored() - before < before / 100
        expected = [(n, -1 if n < 10 else n) for n in numbers if not 100 <= n < 110]
        assert db.sql("SELECT id, n FROM o").rows() == expected
        assert db.sql("SELECT count(*), min(n) FROM o AT (VERSION => 1)").rows() == [(16_000, 0)]


def test_damaged_results_and_outdated_indexes_are_made_again(tmp_path, clip):
    path = tmp_path / "a.viva"
    finish(path, clip)
    with raw(path) as connection:
        data = bytearray(connection.execute("SELECT data FROM results").fetchone()[0])
        data[-20] ^= 1
        connection.execute("UPDATE results SET data = ?", [data])
        connection.execute("UPDATE frame_indexes SET version = 0, packets = ''")
    with pytest.warns(viva.VivaWarning, match="damaged"):
        assert finish(path, clip) == 120
    assert finish(path, clip) == 0
    with raw(path) as connection:
        assert connection.execute("SELECT version FROM frame_indexes").fetchall() == [(1,)]


def test_versions_chain_as_the_format_describes(tmp_path, clip):
    def digest(*parts):
        framed = [p.encode() if isinstance(p, str) else p for p in parts]
        framed = [
            p.to_bytes(8, "little") if isinstance(p, int) else len(p).to_bytes(8, "little") + p
            for p in framed
        ]
        return hashlib.sha256(b"".join(framed)).digest()

    with viva.connect(tmp_path / "a.viva") as db:
        db.ingest("t", clip, metadata={"who": "someone"})
        db.ingest("t", clip)  # Changes nothing.
        db.sql("ALTER TABLE t ADD c AS time")
        db.sql("ALTER TABLE t DROP who")
    with raw(tmp_path / "a.viva") as connection:
        for *content, stored in connection.execute(
            "SELECT salt, kind, owner, name, body, digest FROM entries"
        ):
            assert digest(*content) == stored
        chain, changes = b"", []
        for number, when, change, stored in connection.execute("SELECT * FROM versions").fetchall():
            entries = connection.execute(
                "SELECT id, digest, removed IS :v FROM entries WHERE :v IN (added, removed) ORDER BY id",
                {"v": number},
            )
            chain = digest(
                chain, number, when, change, *(part for entry in entries for part in entry)
            )
            assert chain == stored
            changes.append(change)
    assert changes == ["ingest", "add column", "drop column"]
