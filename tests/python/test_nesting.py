"""Nesting that doubled the work at each level would never end at these depths."""

import pytest

import viva


def nest(pattern, innermost, depth):
    for _ in range(depth):
        innermost = pattern.replace("@", innermost)
    return innermost


@pytest.fixture
def numbers(db):
    db.sql("CREATE TABLE n AS SELECT * FROM (VALUES (0), (3), (NULL)) AS v(x)")
    db.register_function("same", lambda x: x, returns=int, version=1)
    return db


@pytest.mark.parametrize(
    ("pattern", "innermost", "values"),
    [
        ("coalesce(@, x + 1)", "x", [0, 3, None]),
        ("coalesce(@ + 1, 0)", "x", [60, 63, 59]),
        ("nullif(@, 3)", "x", [0, None, None]),
        ("(@ BETWEEN TRUE AND TRUE)", "(x > 0)", [False, True, None]),
        ("(@ IN (x > 0, x > 1))", "(x > 0)", [False, True, None]),
        ("list_contains([TRUE], @)", "(x > 0)", [False, True, None]),
        ("if(x > 0, @, 7)", "x", [7, 3, 7]),
        ("same(@)", "x", [0, 3, None]),
        ("{'a': @}.a", "x", [0, 3, None]),
        ("list_transform([@], lambda v: v + 1)[1]", "x", [60, 63, None]),
        ("(SELECT @)", "5", [5, 5, 5]),
        ("(x > 0 AND (x > 5 OR @))", "same(x) = 3", [False, True, None]),
    ],
)
def test_an_expression_gives_its_value(numbers, pattern, innermost, values):
    rows = numbers.sql(f"SELECT {nest(pattern, innermost, 60)} FROM n ORDER BY x")
    assert [value for (value,) in rows] == values


def test_a_deep_coalesce_computes_an_argument_only_where_it_is_needed(numbers):
    result = numbers.sql(f"SELECT coalesce({nest('nullif(@, 3)', 'x', 30)}, same(x + 1)) FROM n")
    assert result.rows() == [(0,), (4,), (None,)]
    assert result.stats.calls == {"same": 1}


def test_subqueries_that_read_a_column_twice_compute_it_once(numbers):
    rows = numbers.sql(nest("SELECT x + x AS x FROM (@)", "SELECT x FROM n", 60))
    assert rows.rows() == [(0,), (3 << 60,), (None,)]


@pytest.mark.parametrize(
    "query",
    [
        nest("SELECT {'a': x, 'b': x} AS x FROM (@)", "SELECT x FROM n", 60),
        nest("SELECT [x, x] AS x FROM (@)", "SELECT 1 AS x", 60),
        nest("SELECT x || x AS x FROM (@)", "SELECT [x] AS x FROM n", 60),
        nest("SELECT x || x AS x FROM (@)", "SELECT 'ab' AS x", 60),
        "SELECT " + nest("list_transform([1, 2, 3, 4], lambda v: @)", "x", 40) + " FROM n",
        "SELECT " + nest("CASE @ WHEN 0 THEN 1 WHEN 1 THEN 0 END", "x", 60) + " FROM n",
        "SELECT x AS a0" + "".join(f", a{i} + a{i} AS a{i + 1}" for i in range(60)) + " FROM n",
        "WITH w0 AS (SELECT 1)"
        + "".join(f", w{i + 1} AS (SELECT 1 FROM w{i} a, w{i} b)" for i in range(60))
        + " SELECT * FROM w60",
    ],
    ids=["structs", "lists", "joined lists", "text", "lambdas", "case", "aliases", "with"],
)
def test_what_doubles_in_size_is_refused(numbers, query):
    with pytest.raises(viva.QueryError, match="limit|over|more than|too "):
        numbers.sql(query)
