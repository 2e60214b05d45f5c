"""RECALL with PRECISION, and PRECISION with min_duration, through the whole engine."""

import numpy as np
import pytest
from scripted import numbers_in, runs_in, script, windows_of

from viva import col

FRAMES = 15000
BOTH = "WITH RECALL 0.9, PRECISION 0.9"


def make_truths():
    """Twelve events of 4 to 8 seconds, and between them twelve of under half a second."""
    rng = np.random.default_rng(0)
    truths = np.zeros(FRAMES, bool)
    for part in range(0, FRAMES, 1250):
        start = part + rng.integers(500)
        truths[start : start + rng.integers(120, 240)] = True
        truths[part + 1000 : part + 1000 + rng.integers(1, 12)] = True
    return truths


TRUTHS = make_truths()
LONG = [(start, end) for start, end in runs_in(TRUTHS) if end - start >= 2]


def add(db, name, values, cost=0.001, returns=bool):
    script(db, name, values.tolist(), cost, returns=returns, pixels=False)


@pytest.fixture
def t(db, blanks):
    db.ingest("t", blanks(500))
    add(db, "hit", TRUTHS)
    add(db, "score", TRUTHS + np.random.default_rng(1).normal(0, 0.2, FRAMES), 1e-6, float)
    db.sql("CREATE HINT h FOR t AS score PROXY hit")
    return db


def frames_of(windows):
    frames = np.zeros(FRAMES, bool)
    for start, end in windows:
        frames[round(start * 30) : round(end * 30)] = True
    return frames


def quality(frames, truths=TRUTHS):
    """The lower of the recall and the precision."""
    return (frames & truths).sum() / max(frames.sum(), truths.sum())


def test_both_claims_take_far_fewer_calls_than_there_are_hits_and_a_rerun_none(t):
    result = t.sql(f"SELECT time_window FROM t WHERE hit {BOTH}")
    assert quality(frames_of(windows_of(result))) >= 0.9
    assert result.stats.calls["hit"] < TRUTHS.sum() / 3
    assert result.guarantee.kind == "finite-sample"
    assert str(result.guarantee) == (
        "Certified with 95% confidence: at least 90% of these frames match, and they include at "
        "least 90% of those that do."
    )
    built = t.table("t").where(col("hit")).select(col("time_window"))
    again = built.with_(recall=0.9, precision=0.9).run()
    assert (windows_of(again), again.stats.calls) == (windows_of(result), {})
    assert t.sql(f"SELECT time_window FROM t WHERE hit {BOTH}, SEED 1").stats.calls["hit"] > 100


def test_no_frame_is_vouched_for_against_a_cheap_condition_or_the_cache(t):
    t.sql("SELECT count(hit) FROM t WHERE frame_number % 3 = 0 OR frame_number < 2000")
    result = t.sql(f"SELECT frame_number FROM t WHERE hit AND frame_number % 50 > 0 {BOTH}")
    numbers = np.arange(FRAMES)
    found, truths = np.isin(numbers, numbers_in(result)), TRUTHS & (numbers % 50 > 0)
    settled = (numbers % 3 == 0) | (numbers < 2000) | (numbers % 50 == 0)
    assert (found == truths)[settled].all()
    assert quality(found, truths) >= 0.9
    assert result.stats.calls["hit"] < TRUTHS.sum() / 3


@pytest.mark.parametrize("truths", [TRUTHS, ~TRUTHS], ids=["hit", "no hit"])
def test_noise_in_the_proxy_does_not_break_events_into_many_windows(t, truths):
    condition = "hit" if truths is TRUTHS else "NOT hit"
    windows = windows_of(t.sql(f"SELECT time_window FROM t WHERE {condition} {BOTH}"))
    assert quality(frames_of(windows), truths) >= 0.9
    assert len(windows) < 1.3 * len(runs_in(truths))


def test_a_table_that_is_cached_whole_gives_the_exact_answer(t):
    t.sql("SELECT count(hit) FROM t")
    result = t.sql(f"SELECT time_window FROM t WHERE hit {BOTH}")
    assert (windows_of(result), result.guarantee.kind) == (runs_in(TRUTHS), "exact")


def test_selecting_what_is_tested_gives_only_confirmed_frames(t):
    result = t.sql(f"SELECT hit FROM t WHERE hit {BOTH}, SEED 1")
    assert all(hit for (hit,) in result.rows())
    assert "these frames all match" in str(result.guarantee)


@pytest.mark.parametrize("gap", [0, 0.1])
def test_a_precision_with_a_min_duration_misses_no_event(t, gap):
    window = f"time_window(min_duration => 2, gap => {gap})"
    result = t.sql(f"SELECT {window} FROM t WHERE hit WITH PRECISION 0.9")
    windows = windows_of(result)
    assert all(a <= start and end <= b for (a, b), (start, end) in zip(windows, LONG, strict=True))
    assert quality(frames_of(windows), frames_of(LONG)) >= 0.9
    assert "every event of at least 2 seconds lies within a window" in str(result.guarantee)
    assert ("gaps that are bridged" in str(result.guarantee)) == (gap > 0)
    exact = t.sql(f"SELECT {window} FROM t WHERE hit")
    assert (windows_of(exact), exact.stats.calls["hit"] > 0.7 * TRUTHS.sum()) == (LONG, True)


def test_a_recall_with_a_min_duration_is_of_the_long_events(t):
    result = t.sql(f"SELECT time_window(min_duration => 2) FROM t WHERE hit {BOTH}")
    assert quality(frames_of(windows_of(result)), frames_of(LONG)) >= 0.9
    assert result.stats.calls["hit"] < TRUTHS.sum() / 3
    assert "events shorter than 2 seconds" in str(result.guarantee)


@pytest.mark.parametrize(
    "columns",
    ["time_window(min_duration => 2), time < 250", "time_window(gap => 2, min_duration => 2)"],
)
def test_windows_that_looks_cannot_foresee_are_exact(t, columns):
    result = t.sql(f"SELECT {columns} FROM t WHERE hit AND time < 100 WITH PRECISION 0.9")
    assert result.guarantee.kind == "exact"
    assert result.rows() == t.sql(f"SELECT {columns} FROM t WHERE hit AND time < 100").rows()


def test_a_budget_keeps_the_precision_and_says_what_recall_it_reached(t):
    t.sql("SELECT count(score) FROM t")
    result = t.sql(f"SELECT frame_number FROM t WHERE hit {BOTH}, BUDGET 250 CALLS")
    found = TRUTHS[numbers_in(result)]
    assert (result.guarantee.kind, result.stats.calls) == ("best-effort", {"hit": 250})
    assert (found.mean() >= 0.9, found.sum() > 0.7 * TRUTHS.sum()) == (True, True)
    claimed = float(str(result.guarantee).split("include at least ")[1].split("%")[0])
    assert 0 < claimed < min(90, 100 * found.sum() / TRUTHS.sum())


def test_a_budget_that_ends_the_looks_gives_the_events_so_far(t):
    result = t.sql(
        "SELECT time_window(min_duration => 2) FROM t WHERE hit WITH PRECISION 0.9, BUDGET 300 CALLS"
    )
    assert len(result.rows()) >= 4 and TRUTHS[frames_of(windows_of(result))].mean() >= 0.9
    assert (result.guarantee.kind, "every event" in str(result.guarantee)) == ("best-effort", False)


def flaky(number: int) -> bool:
    if 5000 <= number < 6000:
        raise ValueError("out of order")
    return bool(TRUTHS[number])


@pytest.mark.parametrize("clause", [BOTH, "WITH PRECISION 0.9"])
def test_a_function_that_raises_ends_the_query(t, clause):
    t.register_function("flaky", flaky, version=1)
    with pytest.raises(Exception, match="out of order"):
        t.sql(f"SELECT time FROM t WHERE flaky(frame_number) {clause}")


@pytest.mark.filterwarnings("ignore::viva.VivaWarning")
def test_failed_calls_count_as_hits_that_are_left_out(t):
    t.register_function("flaky", flaky, version=1, on_error="null")
    result = t.sql(f"SELECT frame_number FROM t WHERE flaky(frame_number) AND time < 250 {BOTH}")
    found = TRUTHS[numbers_in(result)]
    claimed = float(str(result.guarantee).split("include at least ")[1].split("%")[0]) / 100
    assert (result.guarantee.kind, found.mean() >= 0.9) == ("best-effort", True)
    assert 0.3 < claimed <= found.sum() / (found.sum() + 1000)
