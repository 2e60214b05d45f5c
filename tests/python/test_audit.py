"""How right a model is, by a person's verdicts."""

import pytest

import viva
from viva import call, col

QUERY = "SELECT count(*) FROM t WHERE says(frame_number) AND time < 80"


def is_true(number):
    return number % 10 < 2


@pytest.fixture
def doubtful(db, blanks):
    """Of 2,400 frames, 480 are true. The model finds 360 of them, and 240 others."""
    db.ingest("t", blanks(90))
    db.register_function("says", lambda n: n % 20 in (0, 1, 10, 5, 15), returns=bool)
    return db


def judge(audit):
    numbers = audit.sample.to_arrow()["frame_number"].to_pylist()
    audit.verdicts[:] = map(is_true, numbers)
    return audit


def holds(report):
    return (
        report.precision_low <= 0.6 <= report.precision_high
        and report.recall_low <= 0.75 <= report.recall_high
        and report.total_low <= 480 <= report.total_high
    )


def test_the_intervals_hold_and_the_total_is_unbiased(doubtful):
    reports = [
        judge(doubtful.audit(f"{QUERY} WITH SEED {seed}", 200)).report() for seed in range(60)
    ]
    assert sum(map(holds, reports)) >= 57
    assert sum(report.total for report in reports) / 60 == pytest.approx(480, abs=20)
    assert all(
        report.total_high - report.total_low < 450 and report.matches == 600 for report in reports
    )


def test_judging_every_frame_gives_the_truth(doubtful):
    rows = doubtful.table("t").where(call("says", col("frame_number")) & (col("time") < 80))
    report = judge(doubtful.audit(rows, 5000)).report()
    assert (report.total_low, report.total, report.total_high, report.judged) == (
        480,
        480,
        480,
        2400,
    )
    assert "the true number is 480 (480 to 480), its precision 60% (60% to 60%)" in str(report)


def test_skipping_the_hard_frames_widens_the_intervals(doubtful):
    audit = judge(doubtful.audit(QUERY, 400))
    whole = audit.report()
    audit.verdicts[100:] = [None] * 300
    assert holds(audit.report()) and audit.report().judged == 100
    judge(audit).verdicts[:] = [verdict and None for verdict in audit.verdicts]
    assert audit.report().total_high >= whole.total_high - 10 and audit.report().total == 0


@pytest.mark.parametrize(
    ("separator", "encoding", "words"),
    [
        (",", "utf-8", ("no", "yes")),
        (";", "cp1252", ("FALSCH", "WAHR")),
        ("\t", "utf-16", (" N", "Yes ")),
        (",", "utf-8-sig", ("0", "1")),
    ],
)
def test_verdicts_come_back_from_a_file_however_it_was_saved(
    doubtful, tmp_path, separator, encoding, words
):
    file = doubtful.audit(QUERY, 12).save(tmp_path)
    images = [line.rstrip(",") for line in file.read_text(encoding="utf-8-sig").split()[1:]]
    assert sorted(images) == sorted(x.name for x in tmp_path.glob("*.jpg")) and len(images) == 12
    rows = [(x, words[is_true(int(x[:-4].rpartition("_")[2]))], "seen") for x in reversed(images)]
    lines = map(separator.join, [("Image", "Verdict", "Note"), *rows])
    file.write_bytes("\r\n".join(lines).encode(encoding))

    later = doubtful.audit(QUERY, 12)
    with pytest.raises(viva.QueryError, match="has other verdicts"):
        later.save(tmp_path)
    later.load(tmp_path)
    assert later.verdicts == judge(doubtful.audit(QUERY, 12)).verdicts
    with pytest.raises(viva.QueryError, match="no frame of this audit"):
        doubtful.audit(f"{QUERY} WITH SEED 3", 12).load(file)


def test_the_grid_takes_verdicts_and_hides_the_models(doubtful):
    audit = doubtful.audit(QUERY, 4)
    cards = audit.review().children[0].children
    for card, choice in zip(cards, [0, 1, 1], strict=False):
        card.children[2].children[choice].click()
        assert "·" not in card.children[1].value
    assert audit.verdicts == [True, False, False, None]


def test_mistakes_are_named(doubtful):
    for query, n, words in [
        ("SELECT * FROM t WHERE time < 3", 10, "calls a model"),
        (f"{QUERY} WITH ERROR 5", 10, "exact query"),
        (QUERY, 1, "from 2"),
    ]:
        with pytest.raises(viva.QueryError, match=words):
            doubtful.audit(query, n)
    with pytest.raises(viva.QueryError, match="no verdicts"):
        doubtful.audit(QUERY, 10).report()
