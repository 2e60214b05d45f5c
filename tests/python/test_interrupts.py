"""Ctrl-C stops a statement wherever it is. Each of these would run for hours."""

import signal

import pytest
from conftest import start_python

CHILD = """
import sys, viva
db = viva.connect(threads=1)
db.import_table("n", {"x": list(range(200_000))})
db.import_table("words", {"w": ["ab" * 4000 + str(i) for i in range(2000)]})
reports = iter(range(10**9))
try:
    db.sql(input(), on_progress=lambda *_: next(reports) == 2 and print(flush=True))
except KeyboardInterrupt:
    assert db.sql("SELECT count(*) FROM n").rows() == [(200_000,)]
    db.close()
    sys.exit(7)
"""
DISTANCE = "levenshtein(lpad('', 8000, 'a'), lpad('', 8000, 'b'))"


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT sum(levenshtein(a.w, b.w)) FROM words a, words b",
        "SELECT count(*) FROM n a, n b, n c",
        "SELECT count(*) FROM n a WHERE EXISTS (SELECT 1 FROM n b WHERE a.x + b.x < 0)",
        "SELECT median(x) OVER (ORDER BY x ROWS 100000 PRECEDING) FROM n",
        (
            "SELECT list_transform(l, lambda a: list_sum(list_transform(l, lambda b: a + b + x)))[1]"
            " FROM n, (SELECT list(x) AS l FROM n WHERE x < 300)"
        ),
        "SELECT regexp_replace(lpad('', 3000000, 'a'), 'a*b|a', '', 'g')",
        f"SELECT [{', '.join([DISTANCE] * 10_000)}]",
        f"ALTER TABLE n ADD c AS [{', '.join([DISTANCE] * 10_000)}]",
    ],
    ids=["kernel", "join", "exists", "over", "lambda", "pattern", "planning", "definition"],
)
def test_ctrl_c_ends_it_and_the_database_goes_on(statement):
    with start_python(CHILD) as child:
        try:
            print(statement, file=child.stdin, flush=True)
            assert child.stdout.readline() == "\n", child.stderr.read()
            child.send_signal(signal.SIGINT)
            assert child.wait(timeout=60) == 7, child.stderr.read()
        finally:
            child.kill()
