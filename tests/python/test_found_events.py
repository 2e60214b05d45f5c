"""The events that a query shows while it runs: to `on_progress`, in a notebook and in `viva find`."""

import base64
import io
import re
import threading
import time
import types

import IPython
import IPython.display
import numpy as np
import pytest
from footage import ffmpeg
from PIL import Image
from scripted import events, runs_in, script, windows_of
from test_command_line import run
from tiny_finder import make_finder

import viva
from viva import _progress
from viva._cli import events as event_lines
from viva._cli.find import _advice_about_flags, _Search
from viva._cli.intent import Intent, Kind

SEEN = events(600, (30, 90), (200, 205), (300, 420), (500, 560))
WINDOWS = "SELECT time_window FROM t WHERE seen"


class Paced:
    """A function's calls wait for the query's reports, so that each report has few new results."""

    def __init__(self, values, calls_a_report=60):
        self.values, self.calls_a_report = values, calls_a_report
        self.turns = threading.Semaphore(0)
        self.reports = []

    def seen(self, frame: np.ndarray, number: int) -> bool:
        assert self.turns.acquire(timeout=60)
        return self.values[number]

    def report(self, progress):
        self.reports.append(progress)
        self.turns.release(self.calls_a_report)

    def run(self, db, query):
        db.register_function(
            "paced", lambda f, n: self.seen(f, n), returns=bool, version=1, cost=0.5
        )
        db.sql("ALTER TABLE t ADD seen AS paced(frame, frame_number)")
        return db.sql(query, on_progress=self.report)

    def spans(self, is_provisional):
        return {
            (round(x.window.start, 6), round(x.window.end, 6))
            for progress in self.reports
            for x in progress.events
            if x.is_provisional == is_provisional
        }


@pytest.fixture
def t(blanks):
    with viva.connect(threads=2) as db:
        db.ingest("t", blanks(20))
        yield db


@pytest.mark.parametrize(
    "query",
    [
        WINDOWS,
        f"{WINDOWS} ORDER BY time_window DESC",
        f"{WINDOWS} LIMIT 3",
        "SELECT time_window, count(*) FROM t WHERE seen HAVING count(*) > 10",
        "SELECT time_window(min_duration => 1) FROM t WHERE seen",
    ],
)
def test_events_show_before_the_end_and_final_ones_are_in_the_result(t, query):
    paced = Paced(SEEN, 30)
    result = paced.run(t, query)
    assert paced.spans(False) <= set(windows_of(result))
    assert paced.spans(False) or "min_duration" in query
    assert paced.spans(True)
    for start, end in paced.spans(True):
        assert SEEN[round(30 * start)] and SEEN[round(30 * end) - 1]
    assert max(progress.event_count for progress in paced.reports) <= len(runs_in(SEEN))


@pytest.mark.parametrize("clause", ["WITH RECALL 0.9, SEED 1", "WITH RECALL 0.9, PRECISION 0.9"])
def test_a_samples_events_are_provisional(t, clause):
    paced = Paced(SEEN, 30)
    result = paced.run(t, f"{WINDOWS} {clause}")
    assert paced.spans(True) and not paced.spans(False)
    for start, end in paced.spans(True):
        assert SEEN[round(30 * start)] and SEEN[round(30 * end) - 1]
    assert len(result) >= 3


def test_windows_that_may_be_displaced_are_provisional(t):
    paced = Paced(SEEN)
    paced.run(t, f"{WINDOWS} ORDER BY time_window DESC LIMIT 1")
    assert runs_in(SEEN)[0] in paced.spans(True) and not paced.spans(False)


@pytest.mark.parametrize("query", [f"SELECT count(*) FROM ({WINDOWS})", "SELECT seen FROM t"])
def test_other_queries_show_none(t, query):
    paced = Paced(SEEN, 200)
    paced.run(t, query)
    assert paced.reports and not any(x.events or x.event_count for x in paced.reports)


def test_a_report_has_a_hundred_events_at_most(t):
    paced = Paced([number % 2 == 0 for number in range(600)])
    paced.run(t, WINDOWS)
    last = paced.reports[-1]
    assert len(last.events) == 100 < last.event_count <= 300


@pytest.fixture
def outputs(monkeypatch):
    """Each state of the output that a notebook would show."""
    shown = []

    def display(bundle, **_):
        shown.append(bundle["text/html"])
        return types.SimpleNamespace(update=display)

    monkeypatch.setattr(IPython, "get_ipython", lambda: types.SimpleNamespace(kernel=None))
    monkeypatch.setattr(IPython.display, "display", display)
    monkeypatch.setattr(_progress, "QUIET_SECONDS", 0)
    return shown


@pytest.fixture
def in_order():
    """With one thread, a call that waits holds up no call of an earlier frame."""
    with viva.connect(threads=1) as db:
        yield db


def watch_until(db, video, has_shown):
    """The video is red from 1 s to 2 s. Its last frames wait until `has_shown()`."""
    colors = "color=blue:64x48:10:4,drawbox=c=red:t=fill:enable='between(t,1,1.95)'"
    ffmpeg("-f lavfi -i", colors, "-g 5 -pix_fmt yuv420p", video)
    db.ingest("t", video)
    deadline = time.monotonic() + 60

    def red(frame: np.ndarray, number: int) -> bool:
        while number >= 35 and not has_shown() and time.monotonic() < deadline:
            time.sleep(0.01)
        return bool(frame[0, 0, 0] > 128)

    db.register_function("red", red, version=1, cost=1)
    return db.table("t").where(viva.call("red", viva.col("frame"), viva.col("frame_number")))


def test_a_notebook_shows_pictures_until_the_result_is_there(in_order, tmp_path, outputs):
    rows = watch_until(in_order, tmp_path / "<b>.mp4", lambda: outputs and "<img" in outputs[-1])
    result = rows.select("time_window").run()
    assert windows_of(result) == [(1, 2)] and result.stats.calls == {"red": 40}
    assert outputs[-1] == "" and "&lt;b&gt;.mp4 0:01.00" in outputs[-2]
    [content] = re.findall(r'base64,([^"]+)', outputs[-2])
    red, _, blue = Image.open(io.BytesIO(base64.b64decode(content))).getpixel((5, 5))
    assert red > 200 and blue < 50


def test_events_stay_in_a_notebook_after_a_stop(in_order, tmp_path, outputs, monkeypatch):
    rows = watch_until(in_order, tmp_path / "a.mp4", lambda: outputs)
    display = IPython.display.display

    def display_and_stop(bundle, **_):
        monkeypatch.setattr(IPython.display, "display", display)
        display(bundle)
        raise KeyboardInterrupt

    monkeypatch.setattr(IPython.display, "display", display_and_stop)
    with pytest.raises(KeyboardInterrupt):
        rows.select("time_window").run()
    assert "1 event found before the query was stopped" in outputs[-1]
    assert rows.select("time_window").run().stats.cached["red"] > 10


def test_find_prints_an_event_once_as_provisional_and_once_as_final(capsys, monkeypatch):
    monkeypatch.setattr(event_lines, "QUIET_SECONDS", 0)
    lines = event_lines.EventLines(lambda *_: None)
    for end, is_provisional in [(2, True), (3, True), (4, False), (4, False)]:
        event = viva.Event(viva.Window("/a/\x1b.mp4", 1, end), is_provisional)
        lines(viva.Progress(0, 0, {}, [event], 1))
    out, errors = capsys.readouterr()
    first, second = errors.splitlines()
    assert out == "" and "\x1b" not in errors
    assert "0:01.00 – 0:02.00" in first and first.endswith(" (provisional)")
    assert "0:01.00 – 0:04.00" in second and "provisional" not in second


def test_find_with_a_recall_gives_every_event_from_a_sample(db, tmp_path, capsys):
    colors = "color=black:32x32:2:1200,drawbox=c=white:t=fill:enable='lt(mod(t,100),40)'"
    ffmpeg("-f lavfi -i", colors, "-g 4 -pix_fmt yuv420p", tmp_path / "a.mp4")
    db.ingest("t", tmp_path / "a.mp4")
    db.register_function(
        "ask", lambda frame, _: frame.mean() > 128, returns=bool, version=1, cost=0.1
    )
    hits = _Search(db, "t", None, False, recall=0.8).run(Intent(Kind.QUESTION, "Is it day?"))
    assert len(hits) > 10 and hits.stats.calls["ask"] < 800
    assert hits.guarantee.kind == "finite-sample"
    assert str(hits.guarantee) in capsys.readouterr().err


def test_find_takes_a_recall_with_its_other_flags(clip, tmp_path, monkeypatch):
    make_finder(tmp_path / "google--owlvit-base-patch32")
    monkeypatch.setenv("VIVA_MODELS", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    out, _ = run("find", "forklift", clip, "--recall", "0.9", "--precision", "0.8", "--boxes")
    assert out and all((tmp_path / line).is_file() for line in out.splitlines())
    for flags, message in [
        (["bus", "--recall", "90"], "such as 0.9"),
        (["bus", "--precision", "0.9"], "goes with --recall"),
        (["bus", "--recall", "0.9", "--limit", "3"], "no --limit"),
        (["a red bus at night", "--recall", "0.9"], "a scene"),
    ]:
        assert message in run("find", flags[0], clip, *flags[1:], code=2)[1]


def test_find_words_the_advice_in_its_flags(t):
    script(t, "seen", SEEN, 6)
    with pytest.warns(viva.VivaWarning) as caught, _advice_about_flags():
        t.sql(WINDOWS)
    assert re.search(r"--fps would help\. With --recall 0\.9 it should", str(caught[0].message))
