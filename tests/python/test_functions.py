"""Python functions: their types, their batches, their failures, and how seldom they are called."""

import contextlib
import threading
import time

import numpy as np
import numpy.typing as npt
import pytest
from footage import number_in

import viva
from viva import Detection


@pytest.mark.parametrize(
    ("returns", "given", "expected"),
    [
        (bool, np.True_, True),
        (int, np.uint8(7), 7),
        (int | None, None, None),
        (float, 3, 3.0),
        (float, np.float32(0.5), 0.5),
        (str, "naïve\0'", "naïve\0'"),
        (list[int], (1, None, -(2**63)), [1, None, -(2**63)]),
        (list[str], [], []),
        (list[float], np.array([0.1, np.inf]), [0.1, np.inf]),
        (
            list[Detection],
            [Detection("cat", 0.70001, np.array([-0.1, 0.25, 0.5, 1]))],
            [("cat", 0.7, (0, 0.25, 0.5, 1))],
        ),
    ],
)
def test_result_is_the_same_fresh_and_cached(counted, returns, given, expected):
    counted.register_function("f", lambda frame: given, returns=returns, version="1")
    for calls in (2, 0):
        result = counted.sql("SELECT f(frame) FROM t WHERE frame_number < 2")
        assert result.rows() == [(expected,)] * 2
        assert type(result.rows()[0][0]) is type(expected)
        assert result.stats.calls["f"] == calls


def test_vector_and_chained_functions(counted):
    @counted.function
    def colour(frame: np.ndarray) -> npt.NDArray[np.float32]:
        return frame[-1, 0] / 255

    @counted.function
    def reddest(vector) -> "int":
        return vector.argmax()

    [(vector, channel)] = counted.sql("SELECT colour(frame), reddest(colour(frame)) FROM t LIMIT 1")
    assert vector.dtype == np.float32
    assert vector == pytest.approx(np.array([200, 60, 40]) / 255, abs=0.03)
    assert channel == 0


@pytest.mark.parametrize(
    ("returns", "given", "message"),
    [
        (int, "7", "expected BIGINT, not TEXT"),
        (int, 2**70, "does not fit"),
        (str, object(), "no type for a Python object"),
        (np.ndarray, np.zeros((2, 2)), "expected DOUBLE"),
        (list[Detection], [Detection("a", 1, (10, 20, 300, 400))], "fractions of the frame"),
        (list[Detection], [Detection("a", 97)], "between 0 and 1"),
    ],
)
def test_wrong_result(counted, returns, given, message):
    counted.register_function("f", lambda frame: given, returns=returns, version="1")
    with pytest.raises(viva.FunctionError, match=message):
        counted.sql("SELECT f(frame) FROM t")


def test_signature_must_be_known(db):
    with pytest.raises(viva.QueryError, match="returns="):
        db.register_function("f", lambda frame: 1)
    with pytest.raises(viva.QueryError, match="name its parameters"):
        db.register_function("f", lambda *args: 1, returns=int)


def test_defaults_and_named_arguments(counted):
    @counted.function
    def shifted(frame, by: float = 100, *, sign=1, table=(1, 2)) -> float:
        return sign * (number_in(frame) + by) + len(table)

    def first(call):
        result = counted.sql(f"SELECT {call} FROM t WHERE frame_number = 3")
        return result.rows()[0][0], result.stats.calls["shifted"]

    assert first("shifted(frame)") == (105, 1)
    assert first("SHIFTED(frame, 100.0, sign => 1)") == (105, 0)
    assert first("shifted(frame, sign => -1)") == (-101, 1)
    assert first("shifted(frame, frame_number)") == (8, 1)
    assert first("shifted(frame, NULL)") == (None, 0)
    for call, message in [
        ("shifted()", "frame of shifted: it is missing"),
        ("shifted(frame, sing => 1)", '"sign"'),
    ]:
        with pytest.raises(viva.QueryError, match=message):
            first(call)


def test_null_arguments_make_no_call(counted):
    counted.register_function("odd", lambda n: n if n % 2 else None, returns=int)
    counted.register_function("twice", lambda n: 2 * n, returns=int)
    result = counted.sql("SELECT twice(odd(frame_number)) FROM t")
    assert [value for (value,) in result] == [2 * n if n % 2 else None for n in range(120)]
    assert result.stats.calls == {"odd": 120, "twice": 60}
    assert result.stats.frames_decoded == 0


def test_batches_are_full_across_gops_and_files(db, tmp_path):
    from footage import make_clip

    for i in range(8):
        make_clip(tmp_path / f"{i}.mp4", 4, first=4 * i, gop=2)
    db.ingest("t", tmp_path)
    sizes = []

    @db.function(batch=True)
    def numbers(frames: list[np.ndarray], offset=0) -> list[int]:
        sizes.append(len(frames))
        return np.array([number_in(frame) for frame in frames]) + offset

    assert db.sql("SELECT numbers(frame, 5) FROM t").rows() == [(n + 5,) for n in range(32)]
    assert sizes == [16, 16]


@pytest.mark.parametrize("batch", [False, True])
def test_failure_is_located_and_the_rest_is_kept(counted, clip, batch):
    broken = threading.Event()
    broken.set()

    def fragile(frame):
        if number_in(frame) == 50 and broken.is_set():
            raise KeyError("lost the plot")
        return 1

    counted.register_function(
        "f",
        (lambda frames: [fragile(f) for f in frames]) if batch else fragile,
        returns=int,
        batch=batch,
        version="1",
    )
    with pytest.raises(viva.FunctionError) as caught:
        counted.sql("SELECT sum(f(frame)) FROM t")
    assert f"f failed on frame 50 of {clip}" in str(caught.value)
    assert 'raise KeyError("lost the plot")' in str(caught.value)
    assert counted.sql("SELECT f(frame) FROM t WHERE frame_number < 50").stats.calls == {}

    broken.clear()
    assert counted.sql("SELECT sum(f(frame)) FROM t").rows() == [(120,)]


@pytest.mark.parametrize("costs", [(0.001, 1), (1, 0.001)])
def test_another_conjunct_masks_an_error_in_any_order(counted, costs):
    counted.register_function(
        "inverse", lambda f: 1 / (number_in(f) % 10), returns=float, cost=costs[0], version="1"
    )
    counted.register_function(
        "safe", lambda f: number_in(f) % 10 != 0 or None, returns=bool, cost=costs[1], version="1"
    )
    assert counted.sql(
        "SELECT count(*) FROM t WHERE inverse(frame) > 0 AND safe(frame)"
    ).rows() == [(108,)]
    assert counted.sql(
        "SELECT count(*) FROM t WHERE inverse(frame) > 0 OR safe(frame) IS NULL"
    ).rows() == [(120,)]
    with pytest.raises(viva.FunctionError, match="frame 10 .*ZeroDivisionError"):
        counted.sql(
            "SELECT count(*) FROM t WHERE inverse(frame) > 0 AND (safe(frame) OR frame_number = 10)"
        )


def test_an_error_beside_a_frame_that_is_not_yet_decoded(counted):
    counted.register_function("inverse", lambda n: 1 / (n - 30), returns=float)
    with pytest.raises(viva.FunctionError, match="frame 30 .*ZeroDivisionError"):
        counted.sql("SELECT inverse(frame_number) + number(frame) FROM t")


def test_a_function_runs_one_call_at_a_time(clip):
    inside = threading.Lock()

    def alone(frame) -> bool:
        if not inside.acquire(blocking=False):
            return False
        time.sleep(0.001)
        inside.release()
        return True

    with viva.connect(threads=4) as db:
        db.ingest("t", clip)
        db.register_function("alone", alone, version="1")
        assert db.sql("SELECT bool_and(alone(frame)) FROM t").rows() == [(True,)]


def test_a_function_cannot_query(counted):
    counted.register_function("f", lambda n: len(counted.sql("SELECT 1")), returns=int, version="1")
    with pytest.raises(viva.FunctionError, match="cannot use a database"):
        counted.sql("SELECT f(1)")


def test_replacing_and_restoring_a_built_in(counted):
    counted.register_function("len", lambda text: -1, returns=int)
    assert counted.sql("SELECT len('abc')").rows() == [(-1,)]
    counted.sql("DROP FUNCTION len")
    assert counted.sql("SELECT len('abc')").rows() == [(3,)]


def test_the_engine_never_calls_a_function_that_has_taken_a_built_ins_name(counted):
    counted.register_function("tags", lambda frame: ["a"], returns=list[str], version=1)
    counted.register_function("look", lambda n: np.array([n, 9.0]), returns=np.ndarray, version=1)
    counted.register_function(
        "spot",
        lambda n: [viva.Detection("a", 1, (0.2, 0.2, 0.4, 0.4))],
        returns=list[viva.Detection],
    )
    counted.sql("CREATE EXPLICIT HINT h FOR t AS frame_number < 50 SUPERSET tags(frame)")

    def answers():
        queries = [
            "CHECK HINT h",
            "SELECT [time, 2][1:1], EXTRACT(year FROM DATE '2024-05-01') FROM t",
            "SELECT count(*) FROM t",
            "SELECT system.len('abc'), system.coalesce(NULL, 1), system.similarity([1], [2])",
            "SELECT * FROM visits(t, spot(frame_number), [[0, 0], [1, 0], [1, 1], [0, 1]])",
        ]
        nearest = counted.table("t").nearest([1.0, 0], 2, of=viva.call("look", viva.col("time")))
        return [*(counted.sql(x).rows() for x in queries), nearest.select("time").run().rows()]

    before = answers()
    for (name,) in counted.sql("SHOW FUNCTIONS"):
        if name not in ("tags", "look", "spot"):
            with contextlib.suppress(viva.QueryError):  # A word that SQL reserves.
                counted.register_function(name, lambda text: "mine", returns=str, version=1)
    assert counted.sql("SELECT len('abc'), similarity('abc')").rows() == [("mine", "mine")]
    assert repr(answers()) == repr(before)
