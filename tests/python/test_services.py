"""Functions that wait for a server, and clips to give them."""

import asyncio
import collections
import contextlib
import http.server
import random
import shutil
import threading
import time
import urllib.request

import numpy as np
import pytest
from footage import number_in

import viva


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, number = self.server, int(self.path[1:])
        with server.lock:
            server.arrivals.append(time.monotonic())
            server.tries[number] += 1
            server.busy += 1
            server.most_busy = max(server.most_busy, server.busy)
            luck = random.Random(f"{number} {server.tries[number]}").random()
        time.sleep(0.05)
        with server.lock:
            server.busy -= 1
            server.served[number] += luck >= 0.3
            server.refusals += 0.1 <= luck < 0.3
        if luck < 0.1:
            return  # The connection drops.
        self.send_response(200 if luck >= 0.3 else 429)
        self.send_header("Retry-After", "0.02")
        self.end_headers()
        self.wfile.write(str(number**2).encode())

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.lock, self.arrivals = threading.Lock(), []
        self.tries, self.served = collections.Counter(), collections.Counter()
        self.busy = self.most_busy = self.refusals = 0

    def ask(self, frame) -> int:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{self.server_port}/{number_in(frame)}") as answer:
            return int(answer.read())


@pytest.fixture
def server():
    with Server() as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield running
        running.shutdown()


@pytest.mark.parametrize("is_async", [False, True])
def test_every_answer_arrives_once_within_the_limits(counted, server, is_async):
    async def ask(frame) -> int:
        return await asyncio.to_thread(server.ask, frame)

    options = {"concurrency": 6, "rate": "4800/min", "retries": 8, "timeout": 30, "dollars": 0.002}
    counted.register_function("ask", ask if is_async else server.ask, version=1, **options)
    started = time.monotonic()
    result = counted.sql("SELECT ask(frame) FROM t")
    assert result.rows() == [(n**2,) for n in range(120)] and result.guarantee.kind == "exact"
    assert counted.sql("SELECT ask(frame) FROM t").stats.dollars == 0
    assert set(server.served.values()) == {1} and server.refusals > 10 and server.most_busy <= 6
    assert result.stats.dollars == pytest.approx(0.002 * (len(server.arrivals) - server.refusals))
    # A slow machine only makes a request later.
    assert all(arrival - started >= i / 80 for i, arrival in enumerate(server.arrivals))


@pytest.mark.parametrize("query", ["ask(frame) FROM t", "count(*) FROM t WHERE ask(frame) > 900"])
def test_a_dollar_budget_is_never_exceeded(counted, server, query):
    counted.register_function("ask", server.ask, version=1, concurrency=16, retries=8, dollars=0.01)
    plan = counted.sql(f"EXPLAIN SELECT {query}").to_pandas()
    assert plan.dollars[0] == pytest.approx(1.2, abs=0.01)
    result = counted.sql(f"SELECT {query} WITH BUDGET 0.305 DOLLARS")
    assert 20 <= len(server.arrivals) - server.refusals <= 30 and result.stats.dollars <= 0.305
    assert result.guarantee.kind == "best-effort"


def test_waiting_holds_up_no_decoding(clip):
    together = threading.Barrier(12, timeout=60)

    def ask(frame) -> int:
        together.wait()
        return number_in(frame)

    with viva.connect(threads=1) as db:
        db.ingest("t", clip)
        db.register_function("ask", ask, version=1, concurrency=12)
        result = db.sql("SELECT ask(frame) FROM t")
    assert result.rows() == [(n,) for n in range(120)] and result.stats.frames_decoded == 120


@pytest.mark.parametrize("is_async", [False, True])
def test_a_call_that_hangs_runs_out_of_time(counted, is_async):
    over = threading.Event()

    async def forever(number) -> int:
        await asyncio.Event().wait()

    hang = forever if is_async else lambda number: over.wait()
    counted.register_function("hang", hang, returns=int, version=1, timeout=0.05, retries=1)
    with pytest.raises(
        viva.FunctionError, match="after 2 tries, TimeoutError.*within 0.05 seconds"
    ):
        counted.sql("SELECT hang(frame_number) FROM t WHERE frame_number = 3")
    over.set()


def test_failures_are_null_reported_and_tried_again(counted):
    down = {3, 77}

    def ask(frame) -> int:
        assert number_in(frame) not in down, "the server is down"
        return 1

    counted.register_function("ask", ask, version=1, on_error="null", concurrency=4)
    with pytest.warns(viva.VivaWarning, match=r"calls failed \(2\).*the server is down"):
        first = counted.sql("SELECT frame_number FROM t WHERE ask(frame) IS NULL")
    assert first.rows() == [(3,), (77,)] and first.stats.failed == {"ask": 2}
    assert first.guarantee.kind == "best-effort"
    down.clear()
    second = counted.sql("SELECT sum(ask(frame)) FROM t")
    assert (second.rows(), second.stats.calls, second.guarantee.kind) == (
        [(120,)],
        {"ask": 2},
        "exact",
    )


@pytest.mark.filterwarnings("ignore::viva.VivaWarning")
@pytest.mark.parametrize("hidden", [True, False])
def test_a_guarantee_counts_failures_as_unknown(db, blanks, hidden):
    """A fifth of the rows fail, and all of those are hits, or none is."""

    def is_hit(number) -> bool:
        assert number % 5
        return number % 5 == 1

    db.ingest("t", blanks(90))
    db.register_function("is_hit", is_hit, version=1, on_error="null", concurrency=4)
    share = 0.4 if hidden else 0.2
    for measure, truth, error in [
        ("count(*) FILTER (WHERE is_hit(frame_number))", 2700 * share, 150),
        ("avg(is_hit(frame_number)::INT)", share, 0.06),
    ]:
        db.drop_cache()
        result = db.sql(f"SELECT {measure} AS n FROM t WITH ERROR {error}, SEED {int(hidden)}")
        [(_, low, high)] = result.rows()
        assert low <= truth <= high < 3 * truth and result.stats.calls["is_hit"] < 2700
        assert "failed calls counted as unknown" in str(result.guarantee)
    found = db.sql("SELECT frame_number FROM t WHERE is_hit(frame_number) WITH RECALL 0.9, SEED 1")
    claimed = float(str(found.guarantee).partition("at least ")[2].partition("%")[0]) / 100
    assert found.guarantee.kind == "best-effort" and 0.3 < claimed <= len(found) / 1080 + 0.02
    assert all(number % 5 == 1 for (number,) in found)


def test_a_stop_ends_the_wait_for_the_rate_limit(counted):
    def stop(_):
        raise KeyboardInterrupt

    counted.register_function("ask", number_in, returns=int, rate="1/hour")
    with contextlib.suppress(KeyboardInterrupt):
        counted.sql("SELECT ask(frame) FROM t", on_progress=stop)
    assert counted.sql("SELECT ask(frame) FROM t WITH BUDGET 0 CALLS").stats.cached["ask"] <= 1


@pytest.mark.parametrize(
    "options",
    [
        {"rate": "fast"},
        {"rate": 0},
        {"concurrency": 0},
        {"retries": -1},
        {"on_error": "skip"},
        {"dollars": -1},
        {"timeout": 0},
    ],
)
def test_wrong_options_are_named(db, options):
    with pytest.raises(viva.QueryError, match=next(iter(options))):
        db.register_function("f", number_in, returns=int, **options)


def test_a_clip_is_a_windows_frames_and_its_answer_is_cached(counted, clip, tmp_path):
    def numbers(frames: list[np.ndarray], prompt: str = "") -> list[int]:
        return list(map(number_in, frames))

    counted.register_function("numbers", numbers, concurrency=2)
    query = "SELECT numbers(clip(time_window, frames => 4)) FROM {} WHERE frame_number % 60 < 8"
    assert counted.sql(query.format("t")).rows() == [([1, 3, 5, 7],), ([61, 63, 65, 67],)]
    counted.ingest("copy", shutil.copy(clip, tmp_path))
    again = counted.sql(query.format("copy"))
    assert (again.stats.calls, again.stats.cached, again.stats.frames_decoded) == (
        {},
        {"numbers": 2},
        0,
    )

    constant = counted.sql(
        "SELECT numbers(clip(?), 'what?'), clip(?, 1)", [viva.Window(str(clip), 0, 0.08)] * 2
    )
    [(seen, [frame])] = constant.rows()
    assert seen == [0] * 4 + [1] * 4 and number_in(frame) == 1
    with pytest.raises(viva.QueryError, match="from 1 to 256"):
        counted.sql("SELECT clip(time_window, frames => 0) FROM t")
