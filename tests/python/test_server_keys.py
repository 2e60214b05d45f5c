"""Frames and keys go only to a server that this machine's user has accepted, and no key is kept."""

import hashlib
import sqlite3
import struct
import urllib.parse
from contextlib import closing

import pytest
from chat_servers import Response, fails, says, scripted_server
from servers import dask_cluster, use_tls

import viva

KEY = "sk-Zq81/vXw+Lm40RtPb7Ke"
ASK = "big(frame, 'Is it even?')"
FIRST = f"SELECT {ASK} FROM t WHERE frame_number = 0"


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("BIG_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", "another-key-altogether")
    with scripted_server() as running:
        yield running


@pytest.fixture
def elsewhere():
    with scripted_server() as running:
        yield running


def set_up(db, clip, url, **options):
    db.ingest("t", clip, fps=1)
    db.create_model("big", "openai://m", base_url=url, **{"key_env": "BIG_KEY"} | options)


@pytest.fixture
def file(server, clip, tmp_path):
    """A database of this user's, with the first row's answer cached."""
    with viva.connect(path := tmp_path / "a.viva") as db:
        set_up(db, clip, server.url)
        db.sql(FIRST)
    assert server.requests.pop().authorization == f"Bearer {KEY}"
    return path


def test_the_key_comes_only_from_the_named_variable(db, clip, server, monkeypatch):
    set_up(db, clip, server.url)
    for value, message in [("", "BIG_KEY.* not set"), ("a\r\nX-Other: b", "cannot carry")]:
        monkeypatch.setenv("BIG_KEY", value)
        with pytest.raises(viva.FunctionError, match=message):
            db.sql(FIRST)
    monkeypatch.setenv("BIG_KEY", "renewed\n")
    db.sql(FIRST)
    monkeypatch.delenv("BIG_KEY")
    assert db.sql(FIRST).rows() == [(True,)]
    db.create_model("big", "openai://other", base_url=server.url, replace=True)
    db.sql(FIRST)
    assert [request.authorization for request in server.requests] == ["Bearer renewed", None]


def test_the_key_is_never_shown_or_stored(file, server, capfd):
    echoes = [f"Bearer {KEY}", f"{KEY[:7]}***{KEY[-4:]}", urllib.parse.quote(KEY, safe="")]
    responses = [fails(code, f"wrong: {echo}") for code in (400, 401, 404, 500) for echo in echoes]
    responses += [says(f"I got {KEY}"), Response(200, KEY.encode()), fails(400, "x " * 145 + KEY)]
    with viva.connect(file) as db:
        db.create_model(
            "big", "openai://m", base_url=server.url, key_env="BIG_KEY", retries=0, replace=True
        )
        shown = str(db.show_models().rows()) + db.sql(FIRST).receipt
        assert server.url in shown and "BIG_KEY" in shown
        for response in responses:
            server.answer = lambda _, response=response: response
            with pytest.raises(viva.FunctionError) as error:
                db.sql("SELECT big(frame) FROM t WHERE time = 0")
            shown += str(error.value)
    assert "wrong:" in shown
    shown += "".join(capfd.readouterr())
    assert not any(part in shown for part in ("Zq81", "Lm40", "b7Ke"))
    assert not any(
        b"Lm40RtPb" in path.read_bytes() for path in file.parent.rglob("*") if path.is_file()
    )


@pytest.mark.parametrize(
    "rest",
    [
        "'openai://m' WITH (base_url => 'http://me:Lm40RtPb@127.0.0.1:{port}')",
        "'openai://m' WITH (base_url => '{url}?key=Lm40RtPb')",
        "'openai://m' WITH (base_url => '{url}/{key}', key_env => 'BIG_KEY')",
        "'openai://m' WITH (base_url => '{url}', api_key => '{key}')",
        "'openai://m' WITH (base_url => '{url}', api_key => \"{key}\")",
        "'openai://m' WITH (base_url => '{url}', '{key}')",
        "'openai://m' WITH (base_url => '{url}', key_env => '{key}')",
        "'openai://m' WITH (base_url => '{url}', key_env => 'gsk_Lm40RtPb')",
        "'openai://me:Lm40RtPb@m' WITH (base_url => '{url}')",
    ],
)
def test_a_key_in_the_statement_is_refused_unquoted(db, server, rest):
    rest = rest.format(url=server.url, port=server.server_port, key=KEY)
    with pytest.raises(viva.QueryError) as error:
        db.sql(f"CREATE MODEL big FROM {rest}")
    assert "Lm40" not in str(error.value) and not db.show_models().rows()


@pytest.mark.parametrize("host", ["models.invalid", "localhost.invalid", "127.0.0.1.invalid"])
def test_a_key_needs_https_beyond_this_machine(db, server, host):
    """Creating a model connects to nothing."""
    with pytest.raises(viva.QueryError, match="plain HTTP"):
        db.create_model("big", "openai://m", base_url=f"http://{host}/v1", key_env="BIG_KEY")
    db.create_model("big", "openai://m", base_url=f"https://{host}/v1", key_env="BIG_KEY")


def test_https_needs_a_trusted_certificate(db, clip, server, tmp_path, monkeypatch):
    certificate = use_tls(server, tmp_path)
    set_up(db, clip, server.url, on_error="null")
    with pytest.raises(viva.FunctionError, match="certificate"):
        db.sql(FIRST)
    assert not server.requests
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert db.sql(FIRST).rows() == [(True,)]


def test_neither_a_redirect_nor_a_proxy_takes_it_elsewhere(
    db, clip, server, elsewhere, monkeypatch
):
    monkeypatch.setenv("http_proxy", elsewhere.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("NO_PROXY", "")
    server.answer = lambda _: fails(307, Location=f"{elsewhere.url}/chat/completions")
    set_up(db, clip, server.url)
    with pytest.raises(viva.FunctionError, match="Redirects are not followed"):
        db.sql(FIRST)
    assert len(server.requests) == 1 and not elsewhere.requests


def test_someone_elses_database_sends_nothing_until_accepted(
    file, server, elsewhere, tape, monkeypatch
):
    with viva.connect(file) as db:
        db.sql(f"ALTER TABLE t ADD even AS {ASK}; SET MODEL FOR ask = big")
        receipt = db.sql(FIRST).receipt
        version = max(row[0] for row in db.sql("SHOW VERSIONS"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(file.parent / "receiver"))
    with viva.connect(file) as db:
        assert db.sql(FIRST).rows() == [(True,)] and db.verify(receipt)
        db.sql("EXPLAIN SELECT time FROM t WHERE even LIMIT 2")
        db.sql(
            f"CREATE MODEL IF NOT EXISTS big FROM 'openai://m' WITH (base_url => '{elsewhere.url}')"
        )
        for attempt in [
            lambda: db.sql("SELECT even FROM t"),
            lambda: db.sql("SELECT ask(frame, 'q') FROM t"),
            lambda: db.sql("SELECT big(frame) FROM t"),
            lambda: db.sql("EXPLAIN ANALYZE SELECT time FROM t WHERE even LIMIT 2"),
            lambda: db.sql("SELECT count(*) FROM t WHERE even WITH ERROR 0.1"),
            lambda: db.sql(f"SELECT even FROM t AT (VERSION => {version})"),
            lambda: db.sql("MATERIALIZE even ON t"),
            lambda: db.subscribe("SELECT even FROM t", from_start=True),
            lambda: db.ingest("t", tape, materialize=["even"]),
        ]:
            with pytest.raises(viva.FunctionError, match=f"{server.url}.*BIG_KEY.*ACCEPT MODEL"):
                attempt()
        assert not server.requests and not elsewhere.requests
        db.accept_model("big")
        assert db.sql("SELECT ask(frame, 'q') FROM t WHERE time = 1 LIMIT 1").rows() == [(False,)]


def digest_of(*fields):
    """The digest of a catalog entry, which anyone who edits the file can make fit."""
    hashed = b""
    for field in fields:
        part = field.encode() if isinstance(field, str) else field
        is_number = isinstance(part, int)
        hashed += struct.pack("q", part) if is_number else struct.pack("q", len(part)) + part
    return hashlib.sha256(hashed).digest()


@pytest.mark.parametrize("edit", ["server", "variable"])
def test_an_edited_database_is_not_accepted(file, server, elsewhere, edit):
    ports = [f":{each.server_port}/" for each in (server, elsewhere)]
    change = ports if edit == "server" else ["BIG_KEY", "OPENAI_API_KEY"]
    with closing(sqlite3.connect(file)) as raw, raw:
        raw.create_function("digest_of", -1, digest_of)
        raw.execute("UPDATE entries SET body = replace(body, ?, ?) WHERE kind = 'model'", change)
        raw.execute("UPDATE entries SET digest = digest_of(salt, kind, owner, name, body)")
    with viva.connect(file) as db, pytest.raises(viva.FunctionError, match=f"{change[1]}.*ACCEPT"):
        db.sql(f"SELECT {ASK} FROM t")
    assert not server.requests and not elsewhere.requests


def test_a_read_only_database_asks_too(file):
    with viva.connect(file, read_only=True) as db:
        assert db.sql(f"SELECT {ASK} FROM t").stats.calls == {"big": 4}


@pytest.mark.slow
def test_the_driver_of_a_cluster_makes_the_calls(file, server):
    with (
        dask_cluster(1, env={"BIG_KEY": "the worker's"}) as client,
        viva.connect(file, cluster=client) as db,
    ):
        assert db.sql(f"SELECT {ASK} FROM t").rows() == [(n % 2 == 0,) for n in range(5)]
    assert [request.authorization for request in server.requests] == [f"Bearer {KEY}"] * 4
