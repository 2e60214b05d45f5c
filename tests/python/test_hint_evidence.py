"""CHECK HINT and SUGGEST HINTS."""

import pytest
from scripted import events, numbers_in, script

FRAMES = 600
SEEN = events(FRAMES, (100, 160), (250, 300), (400, 490))


@pytest.fixture
def t(db, blanks):
    db.ingest("t", blanks(20))
    script(db, "b", SEEN, 0.1)
    return db


def check(db, text):
    result = db.sql(f"CHECK HINT {text}")
    [row] = result.rows()
    return dict(zip(result.columns, row, strict=True)), result.stats.calls


@pytest.mark.parametrize(
    ("assertion", "offenders"),
    [
        ("frame_number < 450 SUPERSET b", range(450, 490)),
        ("frame_number < 450 SUPERSET b WITHIN 1 SECONDS", range(480, 490)),
        ("frame_number < 120 EXCLUDES b", range(100, 120)),
        (
            "frame_number > 300 EQUALS b",
            [*range(100, 160), *range(250, 300), *range(301, 400), *range(490, 600)],
        ),
        ("b STABLE FOR 4 SECONDS", range(250, 300)),
        ("frame_number >= 0 SUPERSET b", []),
    ],
)
def test_a_check_finds_the_frames_that_a_hint_gets_wrong(t, assertion, offenders):
    t.sql(f"CREATE HINT h FOR t AS {assertion}")
    found, _ = check(t, "h SAMPLE 1000")
    assert sorted(frame["frame_number"] for frame in found["frames"]) == list(offenders)
    assert (found["rows"], found["checked"], found["wrong"]) == (FRAMES, FRAMES, len(offenders))
    for figure in ("error", "error_low", "error_high"):
        assert found[figure] == pytest.approx(len(offenders) / FRAMES)
    assert t.show_hints().rows()[0][-1] == pytest.approx(found["error"])

    assert check(t, "h")[1] == {}
    truth = t.sql("SELECT frame_number FROM t WHERE b USING NO HINTS")
    assert numbers_in(truth) == [n for n in range(FRAMES) if SEEN[n]]


def test_a_check_counts_what_is_cached_and_samples_the_rest(t):
    t.sql("CREATE HINT h FOR t AS frame_number < 50 SUPERSET b")
    t.sql("SELECT count(*) FROM t WHERE frame_number < 200 AND b USING NO HINTS")
    found, calls = check(t, "h SAMPLE 0")
    assert (found["checked"], found["wrong"], calls) == (200, 60, {})
    assert (found["error_low"], found["error_high"]) == pytest.approx((60 / 600, 460 / 600))

    found, calls = check(t, "h SAMPLE 80")
    assert (found["checked"], calls) == (280, {"b": 80})
    assert found["error_low"] < sum(SEEN) / FRAMES < found["error_high"] < found["error_low"] + 0.16


def test_a_check_of_a_true_hint_bounds_its_error(db, blanks):
    db.ingest("t", blanks(500))
    script(db, "b", events(15000, (0, 100)), 0.01, pixels=False)
    db.sql("CREATE HINT h FOR t AS frame_number < 100 SUPERSET b")
    [(_, _, _, wrong, error, low, high, frames)] = db.check_hint("h").rows()
    assert (wrong, error, frames) == (0, 0, [])
    assert low == pytest.approx(0, abs=1e-9)
    assert high == pytest.approx((1 - 0.025 ** (1 / 400)) * 14900 / 15000)


def test_suggestions_come_from_the_cache_alone(t):
    script(t, "same", SEEN, 0.01)
    script(t, "loose", events(FRAMES, (90, 310), (390, 500)), 0.01)
    script(t, "apart", events(FRAMES, (0, 100), (500, 600)), 0.01)
    script(t, "spoken", events(FRAMES, (110, 150), (255, 290), (420, 480)), 0.01)
    script(t, "noise", [n * 37 % 11 < 5 for n in range(FRAMES)], 0.01)
    script(t, "dear", SEEN, 0.5)
    script(t, "uncached", SEEN, 0.01)
    assert t.sql("SUGGEST HINTS FOR t").rows() == []

    t.sql("SELECT b, same, loose, apart, spoken, noise, dear FROM t")
    result = t.suggest_hints("t")
    assert (result.stats.calls, result.stats.frames_decoded) == ({}, 0)
    statements = numbers_in(result)
    about_b = {text.partition(" AS ")[2] for text in statements if "_b " in text}
    assert about_b == {
        "same EQUALS b",
        "loose SUPERSET b",
        "apart EXCLUDES b",
        "spoken SUPERSET b WITHIN 1 SECONDS",
        "b STABLE FOR 1.6 SECONDS",
    }
    assert not any("noise" in text or "uncached" in text for text in statements)

    for text in statements:
        t.sql(text)
    assert {check(t, name)[0]["wrong"] for name in numbers_in(t.show_hints())} == {0}
    assert t.sql("SUGGEST HINTS FOR t").rows() == []
