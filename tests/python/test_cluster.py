"""Queries on real Dask workers, beside the same in one process."""

import os
import signal
import socket
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from conftest import RESNET, TEST_MODELS, start_python
from drawn_plates import car, mount, plate
from footage import LOOP, make_clip, number_in
from senders import rows_of, sending, to_rtsp, wait_until
from servers import dask_cluster
from soundtracks import make_film

import viva
from viva._cluster.placement import Machine, Placement, Work


@pytest.fixture(scope="module")
def workers(s3_server):
    with dask_cluster(2, env={"VIVA_MODELS": str(TEST_MODELS)}) as client:
        yield client


@pytest.fixture
def client(workers):
    workers.wait_for_workers(2, timeout=120)
    return workers


@pytest.fixture
def db(client, tmp_path):
    with viva.connect(cluster=client, video_cache=tmp_path / "cache") as database:
        database.register_function("number", number_in, returns=int)
        yield database


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    for i, frames in enumerate([300, 7, 60, 1]):
        make_clip(folder / f"{i}.mp4", frames, first=100 * i)
    return folder


def define(db, clips):
    def things(frame) -> list[viva.Detection]:
        n = number_in(frame)
        return [viva.Detection("car", 0.123456 + n % 7 / 10, (0, 0, 0.5, 0.5))] * (n % 3)

    def tell(n: int, found, extra=None, unit: str = "x") -> list[str]:
        return [f"{n}{unit} {found} {extra}"]

    def colours(frames: list[np.ndarray]) -> list[np.ndarray]:
        return [frame.mean(axis=(0, 1)) for frame in frames]

    db.ingest("t", clips)
    db.ingest("slow", clips, fps=2)
    db.register_function("number", number_in, returns=int)
    db.register_function("width", lambda frame: frame.shape[1], returns=int)
    for function in (things, tell):
        db.function(function)
    db.function(batch=5)(colours)
    db.sql("ALTER TABLE t ADD hit AS number(frame) // 50 % 3 = 1")
    db.sql("CREATE EXPLICIT HINT calm FOR t AS hit STABLE FOR 1 SECONDS")
    db.import_table("wanted", {"n": [3, 250, 17]})


QUERIES = [
    "SELECT video, frame_number, number(frame) FROM t",
    "SELECT frame_number, things(frame) FROM t WHERE number(frame) % 5 = 0 AND width(frame) > 0",
    "SELECT tell(frame_number, things(frame), {'a': [1.5], 'b': INTERVAL 1 DAY}) FROM slow",
    "SELECT tell(frame_number % 4, video, unit => 'ü') FROM t",
    "SELECT colours(frame), width(crop(frame, 0, 0, 0.5, 1)) FROM slow",
    "SELECT motion(frame), scene_change(frame) FROM slow UNION ALL SELECT motion(frame), 0 FROM t",
    "SELECT time_window FROM t WHERE hit",
    "SELECT time_window FROM t WHERE hit USING HINT calm",
    "SELECT time_window(min_duration => 1) FROM t WHERE hit",
    "SELECT count(*) FROM (SELECT time_window FROM t WHERE hit LIMIT 2)",
    "SELECT n, number(frame) FROM wanted JOIN t ON n = frame_number ORDER BY 1, 2",
    "SELECT avg(hit::INT) AS share FROM t WITH ERROR 0.15, SEED 7",
    "SELECT video, frame_number FROM t WHERE hit WITH RECALL 0.8, SEED 7",
    "SELECT count(*) FROM t WHERE frame IS NOT NULL AND hit",
    "MATERIALIZE resize(frame, 48, 24), things(frame) ON slow",
]


def test_every_kind_of_query_answers_as_one_process_does(db, clips):
    with viva.connect() as alone:
        for database in (db, alone):
            define(database, clips)
        assert db.videos("t").run().rows() == alone.videos("t").run().rows()
        for query in QUERIES:
            ours, theirs = db.sql(query), alone.sql(query)
            assert repr(ours.rows()) == repr(theirs.rows()), query
            assert ours.guarantee == theirs.guarantee, query
            if query in QUERIES[:3:2] + QUERIES[4:7]:
                assert ours.stats.calls == theirs.stats.calls, query
                assert db.sql(query).stats.calls == {}, query
            for database in (db, alone):
                database.drop_cache()


def test_both_workers_work_and_two_functions_share_a_decode(db, clips):
    def process(frame) -> int:
        time.sleep(0.005)
        return os.getpid()

    db.ingest("t", clips / "0.mp4")
    db.function(process)
    processes = {pid for (pid,) in db.sql("SELECT process(frame) FROM t")}
    assert len(processes) == 2 and os.getpid() not in processes
    db.drop_cache()
    stats = db.sql("SELECT number(frame), process(frame) FROM t").stats
    assert 300 <= stats.frames_decoded < 1.7 * 300


def test_plates_and_colors(db, face_models, tmp_path):
    mount(car("darkred"), plate("KX57 TRV")).crop((80, 190, 560, 390)).save(tmp_path / "car.png")
    db.ingest("t", tmp_path / "car.png")
    assert db.sql("SELECT plates(frame)[1].label, color(frame) FROM t").rows() == [
        ("KX57TRV", "red")
    ]


def test_models_sound_and_faces(db, client, carphone, packages, face_models, tmp_path):
    rng = np.random.default_rng(0)
    film = make_film(tmp_path / "film.mkv", rng.uniform(-0.5, 0.5, 3 * viva.AUDIO_RATE))
    answers = []
    with viva.connect() as alone:
        for database in (db, alone):
            database.ingest("t", carphone, fps=2)
            database.ingest("film", film, fps=2)
            database.create_model("m", f"hf://{RESNET}")
            database.register_function("peak", lambda sound: float(sound.max()), returns=float)
            labels = "SELECT m(frame)[1].label, len(face_detection(frame)) FROM t"
            peaks = "SELECT peak(audio(frame, 0.01)) FROM film"
            people = "SELECT person, windows FROM people(t)"
            seen = database.sql(people).rows()
            answers.append((database.sql(labels).rows(), database.sql(peaks).rows(), seen))
    assert answers[0] == answers[1] and answers[0][0][0][1] == 1


def test_a_worker_loads_a_model_once(client, clips, packages, tmp_path):
    (package := tmp_path / "package").symlink_to(packages[RESNET])
    with dask_cluster(1) as one, viva.connect(cluster=one.scheduler.address) as db:
        db.ingest("t", clips / "2.mp4")
        db.create_model("m", package)
        db.sql("SELECT m(frame) FROM t WHERE frame_number < 3")
        package.unlink()
        assert db.sql("SELECT m(frame) FROM t WHERE frame_number < 9").stats.calls == {"m": 6}


def test_an_error_names_its_frame_and_loses_nothing_else(db, clips):
    @db.function(batch=4)
    def picky(frames: list[np.ndarray]) -> list[int]:
        return [1 // (number_in(frame) - 42) for frame in frames]

    db.ingest("t", clips / "0.mp4")
    with pytest.raises(viva.FunctionError, match="picky failed on frame 42 of .*ZeroDivisionError"):
        db.sql("SELECT picky(frame) FROM t")
    assert db.sql("SELECT picky(frame) FROM t WHERE frame_number < 42").stats.calls == {}
    assert len(db.sql("SELECT 1 FROM t WHERE picky(frame) = 0 AND number(frame) <> 42")) == 256

    lock = threading.Lock()
    db.register_function("locked", lambda frame: lock.locked(), returns=bool, version=1)
    with pytest.raises(viva.FunctionError, match="cannot send locked to the cluster.*lock"):
        db.sql("SELECT locked(frame) FROM t")


def test_one_name_and_version_in_two_databases(db, client, clip):
    with viva.connect(cluster=client) as other:
        for value, database in enumerate((db, other)):
            database.ingest("t", clip)
            database.register_function("f", lambda frame, v=[value]: v[0], returns=int, version=1)
            assert database.sql("SELECT DISTINCT f(frame) FROM t").rows() == [(value,)]


def test_a_budget_holds(db, clips):
    db.ingest("t", clips)
    result = db.sql("SELECT frame_number FROM t WHERE number(frame) > 5 WITH BUDGET 50 CALLS")
    assert result.stats.calls == {"number": 50} and result.guarantee.kind == "best-effort"


def test_s3_that_fails_and_a_worker_that_is_killed(db, s3, long, tmp_path):
    mark = str(tmp_path / "killed")

    @db.function(version=1)
    def risky(frame, frame_number) -> int:
        if frame_number == 5050 and not os.path.exists(mark):
            Path(mark).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return number_in(frame)

    s3.failure_rate = 0.2
    report = db.ingest("t", "s3://videos/long.mp4")
    assert 0 < report.stats.bytes_fetched < long.stat().st_size / 10
    query = "SELECT frame_number, risky(frame, frame_number) FROM t WHERE frame_number % 250 = 50"
    result = db.sql(query)
    assert result.rows() == [(n, n % LOOP) for n in range(50, 10_000, 250)]
    assert result.stats.calls == {"risky": 40} and result.stats.bytes_fetched > 0
    assert os.path.exists(mark) and s3.failures > 5


def test_prefetch_warms_the_workers(db, s3):
    db.ingest("t", "s3://videos/long.mp4")
    assert db.sql("PREFETCH t WHERE frame_number // 250 = 17").stats.bytes_fetched > 1 << 20
    stats = db.sql("SELECT number(frame) FROM t WHERE frame_number // 250 = 17").stats
    assert (stats.calls, stats.bytes_fetched) == ({"number": 250}, 0)


def test_a_worker_joins_mid_query_and_few_tasks_are_in_flight(clips, tmp_path):
    joined = str(tmp_path / "joined")

    def process(frame, first: int) -> int:
        if os.getpid() != first:
            Path(joined).touch()
        time.sleep(0 if os.path.exists(joined) else 0.2)
        return os.getpid()

    with dask_cluster(1) as client, viva.connect(cluster=client) as db:
        db.ingest("t", clips / "0.mp4")
        db.function(version=1)(process)
        (first,) = client.run(os.getpid).values()
        in_flight = []

        def watch(progress):
            in_flight.append(len(client.cluster.scheduler.tasks))
            if progress.done > 0 and len(client.cluster.worker_spec) == 1:
                client.cluster.scale(2)

        found = db.sql("SELECT DISTINCT process(frame, ?) FROM t", [first], on_progress=watch)
    assert len(found) == 2
    assert 2 <= max(in_flight) <= 2 * 3 * 2  # Dask forgets a finished task a little later.


def test_a_killed_driver_resumes(client, clips, tmp_path):
    code = """if True:
        import sys, time, viva
        db = viva.connect(sys.argv[1], cluster=sys.argv[2])
        db.ingest("t", sys.argv[3])
        db.register_function("f", lambda frame: time.sleep(0.05) or 1, returns=int, version=1)
        db.sql("SELECT f(frame) FROM t", on_progress=lambda p: p.done > 120 and print(flush=True))"""
    with start_python(code, tmp_path / "a.viva", client.scheduler.address, clips) as driver:
        assert driver.stdout.readline(), driver.stderr.read()
        driver.kill()
    with viva.connect(tmp_path / "a.viva", cluster=client) as db:
        db.register_function("f", lambda frame: 1, returns=int, version=1)
        result = db.sql("SELECT sum(f(frame)) FROM t")
    assert result.rows() == [(368,)]
    assert result.stats.cached["f"] > 20 and result.stats.calls["f"] > 0


def test_a_client_that_closes_while_a_reply_is_fetched(client, monkeypatch):
    """Dask then waits for an event loop that has stopped."""
    released = threading.Event()

    def never_return(future):
        client.status = "closed"
        released.wait(60)

    monkeypatch.setattr(client, "status", client.status)
    with viva.connect(cluster=client) as db:
        db.register_function("f", lambda x: x, returns=int)
        monkeypatch.setattr("distributed.Future.result", never_return)
        with pytest.raises(viva.FunctionError, match="its scheduler is gone"):
            db.sql("SELECT f(1)")
    released.set()


def test_a_stop_and_a_cluster_that_is_gone(clip):
    def interrupt(progress):
        raise KeyboardInterrupt

    with viva.connect() as db:
        with dask_cluster(0) as client:
            with pytest.warns(viva.VivaWarning, match="no workers yet"):
                idle = viva.connect(cluster=client)
            idle.register_function("f", lambda x: x, returns=int)
            with pytest.raises(KeyboardInterrupt):
                idle.sql("SELECT f(1)", on_progress=interrupt)
        assert idle.sql("SELECT 1").rows() == db.sql("SELECT 1").rows()
        with pytest.raises(viva.FunctionError, match="the cluster failed"):
            idle.sql("SELECT f(1)")
        idle.close()
    for wrong in ("", 4, True):
        with pytest.raises(viva.QueryError, match="cluster must be a Dask client"):
            viva.connect(cluster=wrong)


def test_explain_prices_the_cluster(client, clips):
    totals = []
    for options in ({"cluster": client}, {}):
        with viva.connect(threads=1, **options) as db:
            db.ingest("t", clips)
            db.register_function("f", lambda frame: 1, returns=int, cost=1)
            totals.append(db.sql("EXPLAIN SELECT f(frame) FROM t").to_pandas().iloc[0])
    assert "$0.15 an hour" in totals[0].iloc[0] and "$0.05 an hour" in totals[1].iloc[0]
    assert totals[0].seconds == pytest.approx(totals[1].seconds / 2, rel=0.1)


def test_nothing_listens_beyond_loopback(db, s3):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    listening = {
        connection.laddr.ip
        for process in processes
        if process.is_running()
        for connection in process.net_connections("inet")
        if connection.status == psutil.CONN_LISTEN and connection.type == socket.SOCK_STREAM
    }
    assert listening == {"127.0.0.1"}


def placed(placement, works):
    """The worker that each task is placed on, while all are in flight."""
    held = [placement.place(work) for work in works]
    chosen = [place.__enter__() for place in held]
    for place in held:
        place.__exit__(None, None, None)
    return chosen


def test_a_video_keeps_its_worker_as_others_come():
    placement, machines = Placement(), {f"w{i}": Machine(1) for i in range(8)}

    def homes():
        placement.set_workers(machines)
        return [placed(placement, [Work("f", 10, video=b"%d" % i)])[0] for i in range(400)]

    before = homes()
    machines["new"] = Machine(1)
    moved = [after for home, after in zip(before, homes(), strict=True) if home != after]
    assert len(set(before)) == 8 and set(moved) == {"new"} and 20 < len(moved) < 70
    # One video's many tasks spill over to the idle workers.
    chosen = placed(placement, [Work("f", 10, video=b"0")] * 18)
    assert chosen[0] == chosen[1] and len(set(chosen)) >= 8


def test_work_goes_by_speed_and_by_gpu():
    placement = Placement()
    placement.set_workers({"cpu": Machine(1), "gpu": Machine(1, has_gpu=True)})
    model, plain = Work("m", 10, is_model=True), Work("f", 10)
    assert placed(placement, [model] * 8) == ["gpu"] * 8
    assert placed(placement, [plain] * 8).count("gpu") == 4
    placement.measure("cpu", model, 1)
    placement.measure("gpu", model, 3)
    assert placed(placement, [model] * 8).count("cpu") == 6
    assert placed(placement, [Work("m", 10, holder="gpu")]) == ["gpu"]


@pytest.mark.slow
def test_a_streams_work_stays_with_the_worker_that_receives_it(db, client, rtsp, clip):
    def where(frame) -> int:
        return os.getpid()

    address, process = max(client.run(os.getpid).items())
    query = "SELECT number(frame), where_(frame) FROM door"
    db.register_function("where_", where)
    with sending(clip, to_rtsp(f"{rtsp}/cluster"), loops=-1):
        stream = db.create_stream("door", f"{rtsp}/cluster", worker=address)
        updates = []
        subscription = db.subscribe(query, updates.append)
        wait_until(lambda: len(updates) >= 4)
        [(file,)] = db.sql("SELECT video FROM videos(door)")
        holders = [
            x
            for x in (os.getpid(), process)
            if file in [f.path for f in psutil.Process(x).open_files()]
        ]
        assert holders == [process]

        before = stream.frames
        os.kill(process, signal.SIGKILL)
        wait_until(
            lambda: len(db.sql("SELECT * FROM videos(door)")) == 2 and stream.frames > before + 24
        )
        stream.stop()
    subscription.wait()
    assert {pid for _, pid in rows_of(updates[:4])} == {process}
    assert sorted(rows_of(updates)) == sorted(db.sql(query).rows())
    db.table("door").purge()
    assert not os.path.exists(file)
