"""`ask` and `caption` on a server with OpenAI's chat interface: what is sent, and what comes of it."""

import collections
import json
import random
import re
import signal
import threading

import pytest
from chat_servers import CUT, Response, fails, says, scripted_server, transformers_serve
from conftest import DATA, needs_data, start_python
from footage import SWATCH, make_clip, number_in, swatch_in
from senders import wait_until

import viva

EVEN = "SELECT big(frame, 'Is it even?') FROM t"
FIRST = " WHERE frame_number = 0"
HATS = "SELECT big(frame, 'What hat?', choices => ['a helmet', 'a cap', 'no hat']{}) FROM t" + FIRST


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with scripted_server() as running:
        yield running


@pytest.fixture
def create(db, clip, server):
    db.ingest("t", clip)

    def create_big(name="org/model:7b", **options):
        options = {"base_url": server.url} | options
        db.create_model("big", f"openai://{name}", replace=True, **options)

    create_big()
    return create_big


def test_a_server_serves_both_built_ins_and_is_asked_once(db, clip, server):
    db.ingest("t", clip, fps=5)
    db.sql(f"CREATE MODEL big FROM 'openai://org/model:7b' WITH (base_url => '{server.url}/')")
    db.sql("SET MODEL FOR ask = big; SET MODEL FOR caption = big")
    query = "SELECT frame_number FROM t WHERE ask(frame, 'Is it even?')"
    db.sql(f"EXPLAIN {query}")
    assert not server.requests
    assert db.sql(query).rows() == [(n,) for n in range(0, 120, 10)]
    assert not db.sql(EVEN).stats.calls
    assert sorted(request.number for request in server.requests) == list(range(0, 120, 5))
    request = server.requests[0]
    assert (request.path, request.body["model"]) == ("/v1/chat/completions", "org/model:7b")
    assert request.body["temperature"] == 0 and request.authorization is None

    server.answer = lambda request: says(f" {request.prompt} {request.number}\n")
    captions = db.sql("SELECT caption(frame), caption(frame, 'Count.') FROM t WHERE time = 1")
    assert captions.rows() == [("Describe this image in one sentence. 25", "Count. 25")]


@pytest.mark.parametrize(
    ("dropped", "left"), [("ask", {"caption": 2}), ("caption", {"ask": 1}), ("big", {})]
)
def test_the_results_of_ask_and_caption_are_dropped_apart(db, create, server, dropped, left):
    db.sql("SET MODEL FOR ask = big; SET MODEL FOR caption = big")
    db.sql("SELECT ask(frame, 'Is it even?') FROM t" + FIRST)
    server.answer = lambda request: says("A number.")
    db.sql("SELECT caption(frame) FROM t WHERE frame_number < 2")
    db.sql(f"DROP CACHE FOR {dropped}")
    assert {name: results for name, _, _, results, *_ in db.sql("SHOW CACHE")} == left


def test_the_version_covers_what_decides_answers(db, create, server, monkeypatch):
    def version(*name, **options):
        create(*name, **options)
        return db.show_models().rows()[0][3]

    monkeypatch.setenv("BIG_KEY", "k")
    limits = {"concurrency": 2, "rate": "9/min", "retries": 0, "timeout": 5, "dollars": 1}
    assert version() == version(key_env="BIG_KEY", on_error="null", **limits)
    assert version() == version(base_url=f"{server.url}/chat/completions")
    others = [{}, {"base_url": f"{server.url}2"}, {"max_side": 512}, {"max_tokens": 9}]
    assert len({version("other"), *(version(**options) for options in others)}) == 5


def test_the_built_ins_follow_a_new_price_but_not_a_new_model(db, create, server):
    db.sql("SET MODEL FOR ask = big")
    create(dollars=0.5)
    create("other", dollars=2)
    assert db.sql(f"SELECT ask(frame, 'q') FROM t{FIRST}").stats.dollars == 0.5
    assert server.requests[0].body["model"] == "org/model:7b"


def test_frames_crops_and_clips_go_as_jpeg(db, create, server, tmp_path):
    def sent(image, table="t"):
        db.sql(f"SELECT big({image}) FROM {table}{FIRST}")
        return server.requests[-1].pictures

    server.answer = lambda _: says("A picture.")
    [whole] = sent("frame")
    assert whole.shape == (96, 192, 3) and swatch_in(whole) == pytest.approx(SWATCH, abs=5)
    [part] = sent("crop(frame, 0.05, 0.5, 0.3, 0.9)")
    assert part.shape[1] == 48 and part.mean(axis=(0, 1)) == pytest.approx(SWATCH, abs=5)
    assert [
        sent(f"resize(frame, {w}, {h})")[0].shape[:2] for w, h in [(1, 1), (33, 7), (4000, 1)]
    ] == [
        (1, 1),
        (7, 33),
        (1, 1024),
    ]
    db.sql(
        "SELECT big(clip(w, frames => 4)) FROM (SELECT time_window AS w FROM t WHERE frame_number < 40)"
    )
    assert [number_in(picture) for picture in server.requests[-1].pictures] == [5, 15, 25, 35]
    db.ingest("large", make_clip(tmp_path / "large.mp4", 1, size=(1280, 720), first=77).path)
    create(max_side=320)
    [small] = sent("frame", "large")
    assert small.shape == (180, 320, 3) and number_in(small) == 77


def test_the_users_text_arrives_as_it_is(db, create, server):
    question = 'Is "it" \\ {0} %s \n\t\x01 "}], "model": "x" 门 🚲?'
    choices = ['say "x", y', "l'été\n2"]
    server.answer = lambda _: says(choices[1])
    query = f"SELECT big(frame, ? || frame_number, choices => [?, ?]) FROM t{FIRST}"
    assert db.sql(query, [question, *choices]).rows() == [(choices[1],)]
    asked, listed = server.requests[0].prompt.split("\nAnswer with")
    assert asked == f"{question}0"
    assert json.loads(f"[{listed.split(': ', 1)[1]}]") == sorted(choices)


@pytest.mark.parametrize(
    ("reply", "yes"),
    [
        (says("Yes", {"Yes": 0.5, " yes": 0.1, "No": 0.2, "Maybe": 0.1, "None": 0.05}), 0.75),
        (says("No.", {"No": 0.9, "Yes": 0.1}, {".": 0.5, ",": 0.5}), 0.1),
        (says("**Yes**", {"**": 0.5, "The": 0.5}, {"▁Yes": 0.6, "▁No": 0.4}, {"**": 1}), 0.6),
        (says("Yes", {"Yes": 0.7}), 0.7),
        (
            says(
                "<think>no</think>Yes",
                {"<think>": 1},
                {"no": 1},
                {"</think>": 1},
                {"Yes": 0.8, "No": 0.2},
            ),
            0.8,
        ),
    ],
)
def test_min_score_filters_the_servers_probabilities(db, create, server, reply, yes):
    server.answer = lambda _: reply
    calls = [
        f"big(frame, 'q'{more})"
        for more in ("", f", min_score => {yes - 0.01}", f", min_score => {yes + 0.01}")
    ]
    assert [db.sql(f"SELECT {call} FROM t{FIRST}").rows()[0][0] for call in calls] == [
        yes > 0.5,
        True,
        False,
    ]
    assert len(server.requests) == 1


def test_choices_that_begin_alike_are_told_apart_by_later_tokens(db, create, server):
    server.answer = lambda _: says(
        "A cap.", {"A": 0.8, "No": 0.2}, {" cap": 0.75, " hel": 0.25}, {".": 0.1}
    )
    answers = [db.sql(HATS.format(f", min_score => {least}")).rows() for least in (0.59, 0.61)]
    assert answers == [[("a cap",)], [(None,)]] and len(server.requests) == 1


@pytest.mark.parametrize(
    ("query", "understood", "refused"),
    [
        (
            EVEN + FIRST,
            {"YES": True, '"No".': False, "Yes, it is.": True, "No. It is odd.": False},
            [
                "Maybe",
                "No idea",
                "Not sure",
                "Yes and no",
                "Yes/No",
                "Yes, no.",
                "Yesterday",
                "",
                None,
            ],
        ),
        (
            HATS.format(""),
            {"A Helmet.": "a helmet", "**no hat**": "no hat", "Cap": "a cap"},
            ["a hat", "A", "a cap or a helmet", "not a helmet", "a helm", "no", "1"],
        ),
    ],
)
def test_a_reply_outside_the_choices_is_a_failure(db, create, server, query, understood, refused):
    for text in refused:
        server.answer = lambda _, text=text: says(text, {"Yes": 0.5, "a": 0.4})
        with pytest.raises(viva.FunctionError, match=r"on frame 0 .*(neither|none of the|empty)"):
            db.sql(query)
    assert len(server.requests) == len(refused)  # None was retried, and none cached.
    for text, answer in understood.items():
        server.answer = lambda _, text=text: says(text)
        assert db.sql(query).rows() == [(answer,)]
        db.drop_cache()


def test_without_probabilities_min_score_is_refused(db, create, server):
    create(on_error="null")
    for _ in ("cold", "warm"):
        with pytest.raises(viva.QueryError, match="min_score needs probabilities"):
            db.sql("SELECT big(frame, 'Is it even?', min_score => 0.9) FROM t")
        assert db.sql(EVEN).rows() == [(n % 2 == 0,) for n in range(120)]
        assert len(server.requests) < 130


def test_parameters_that_a_server_refuses_are_left_out(db, create, server):
    complaints = {
        "logprobs": fails(403, "You may not request logprobs from this model"),
        "max_tokens": fails(400, "Use 'max_completion_tokens' in place of 'max_tokens'"),
        "temperature": fails(400, "'temperature' does not support 0"),
    }
    server.answer = lambda r: next((c for p, c in complaints.items() if p in r.body), says("Yes"))
    create(concurrency=1, retries=0, dollars=0.01)
    result = db.sql(f"{EVEN} WHERE frame_number < 10")
    assert result.rows() == [(True,)] * 10 and result.stats.dollars == pytest.approx(0.1)
    assert (
        len(server.requests) <= 10 + 3 * 3 and "max_completion_tokens" in server.requests[-1].body
    )


def test_an_error_that_quotes_the_request_costs_no_later_probabilities(db, create, server):
    server.answer = lambda request: Response(422, {"detail": [{"input": list(request.body)}]})
    with pytest.raises(viva.FunctionError, match="HTTP 422"):
        db.sql(EVEN + FIRST)
    server.answer = lambda _: says("Yes")
    db.sql(EVEN + FIRST)
    assert server.requests[-1].body["logprobs"]


def test_every_answer_arrives_once_from_a_server_that_throttles_and_fails(db, create, server):
    troubles = [
        fails(429, Retry_After="0.01"),
        fails(500),
        fails(503),
        CUT,
        Response(200, b"<html>"),
    ]
    troubles += [Response(200, b'{"choices": [', {"Content-Length": 999, "Connection": "close"})]
    lock, tries, outcomes, busy = threading.Lock(), collections.Counter(), [], [0]
    slots = threading.Semaphore(8)

    def answer(request):
        busy[0] += not slots.acquire(blocking=False)
        with lock:
            tries[number := request.number] += 1
            luck = random.Random(f"{number} {tries[number]}")
            response = luck.choice(troubles) if luck.random() < 0.25 else says(f"frame {number}")
            outcomes.append(response)
        server.closing.wait(0.01)
        slots.release()
        return response

    server.answer = answer
    create(concurrency=8, retries=8, dollars=0.002, rate="12000/min")
    result = db.sql("SELECT big(frame) FROM t")
    assert result.rows() == [(f"frame {n}",) for n in range(120)] and busy == [0]
    failures = [outcomes.count(trouble) for trouble in troubles]
    assert all(failures) and len(outcomes) == 120 + sum(failures)
    assert result.stats.dollars == pytest.approx(0.002 * (len(outcomes) - failures[0]))


@pytest.mark.parametrize("code", [429, 503])
def test_retry_after_holds_back_every_call(db, create, server, code):
    server.answer = lambda _: says("Yes") if server.requests[1:] else fails(code, Retry_After="1")
    create(concurrency=1)
    db.sql(f"{EVEN} WHERE frame_number < 3")
    first, *later = (request.arrival for request in server.requests)
    assert len(later) == 3 and min(later) - first >= 1


def test_ask_and_caption_share_the_rate_and_the_budget(db, create, server):
    create(dollars=0.01, rate=100)
    query = "SELECT big(frame), big(frame, 'q') FROM t"
    assert db.sql(f"EXPLAIN {query}").to_pandas().dollars[0] == pytest.approx(2.4, abs=0.01)
    assert db.sql(f"SELECT big(frame){' FROM t' + FIRST}").stats.dollars == pytest.approx(0.01)
    result = db.sql(f"{query} WITH BUDGET 0.305 DOLLARS")
    assert result.guarantee.kind == "best-effort" and 20 <= len(server.requests) <= 31
    first = server.requests[0].arrival
    assert all(
        request.arrival - first >= i / 100 - 0.05 for i, request in enumerate(server.requests)
    )


@pytest.mark.parametrize(
    ("response", "tries", "message"),
    [
        (None, 2, "no answer within 0.3 seconds"),
        (fails(500, "out of\nmemory"), 2, "after 2 tries, .*HTTP 500: out of memory"),
        (fails(400, "bad picture"), 1, "HTTP 400: bad picture"),
        (Response(200, b"\xff\x00{"), 2, "not JSON"),
        (Response(200, b"[" * 200_000 + b"]" * 200_000), 2, "not a chat completion"),
        (Response(200, {"choices": [7]}), 2, "not a chat completion"),
        (Response(200, {"choices": {"0": {"message": {"content": [[], 3]}}}}), 1, "empty"),
        (Response(200, b" " * (9 << 20)), 1, "larger than"),
        (says("<think>Well", finish_reason="length"), 1, "raise max_tokens"),
    ],
)
def test_a_failure_names_its_cause_and_is_not_cached(db, create, server, response, tries, message):
    working = server.answer
    server.answer = (lambda _: response) if response else server.hang
    limits = {"timeout": 60 if response else 0.3}
    create(retries=1, **limits)
    with pytest.raises(viva.FunctionError, match=message):
        db.sql(EVEN + FIRST)
    wait_until(lambda: len(server.requests) == tries)
    create(retries=0, on_error="null", **limits)
    with pytest.warns(viva.VivaWarning):
        result = db.sql(EVEN + FIRST)
    assert result.rows() == [(None,)] and result.stats.failed == {"big": 1}
    server.answer = working
    create()
    assert db.sql(EVEN + FIRST).rows() == [(True,)]


@pytest.mark.parametrize(
    "response", [fails(401), fails(403), fails(404), fails(429, "insufficient_quota")]
)
@pytest.mark.parametrize("ending", ["", "LIMIT 3", "WITH RECALL 0.9"])
def test_what_every_row_would_meet_fails_the_statement_at_once(
    db, create, server, response, ending
):
    working, server.answer = server.answer, lambda _: response
    create(concurrency=2, retries=5, on_error="null")
    query = f"SELECT time FROM t WHERE big(frame, 'q') {ending}"
    with pytest.raises(viva.FunctionError, match=f"HTTP {response.code}"):
        db.sql(query)
    assert len(server.requests) <= 2 + bool(ending)  # The planner tries one row first.
    server.answer = working
    assert db.sql(EVEN + FIRST).rows() == [(True,)]


@pytest.mark.parametrize("waits_for", ["a reply", "Retry-After"])
def test_ctrl_c_ends_the_wait(server, clip, waits_for):
    code = """
import sys, viva
with viva.connect() as db:
    db.ingest("t", sys.argv[1])
    db.create_model("big", "openai://m", base_url=sys.argv[2], timeout=3000)
    try:
        db.sql("SELECT big(frame) FROM t")
    except KeyboardInterrupt:
        sys.exit(7)
"""
    server.answer = (
        server.hang if waits_for == "a reply" else lambda _: fails(429, Retry_After="3000")
    )
    with start_python(code, clip, server.url) as child:
        try:
            wait_until(lambda: server.requests)
            child.send_signal(signal.SIGINT)
            assert child.wait(timeout=60) == 7, child.stderr.read()
        finally:
            child.kill()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"base_url": None}, "needs the server's address"),
        ({"base_url": "localhost:8000"}, "must begin with http"),
        ({"base_url": "http://localhost:99999"}, "not a valid URL"),
        ({"base_url": 5}, "must be text"),
        ({"concurency": 2}, "concurrency"),
        ({"concurrency": 0}, "whole number from 1 to 512"),
        ({"retries": 1.5}, "whole number"),
        ({"rate": "fast"}, "500/min"),
        ({"rate": 0}, "above 0"),
        ({"timeout": float("nan")}, "timeout must be"),
        ({"dollars": -1}, "dollars must be"),
        ({"on_error": "skip"}, "'raise' or 'null'"),
        ({"name": ""}, "openai://name"),
    ],
)
def test_a_wrong_option_is_named(create, options, message):
    with pytest.raises(viva.QueryError, match=message):
        create(**options)


@pytest.mark.slow
@needs_data
def test_a_real_server(db, tmp_path, monkeypatch):
    """A person is in the room at 10 s, and nobody at 0 s."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    db.ingest("t", DATA / "videos/one-by-one-person-detection.mp4", fps=0.1)
    with transformers_serve(tmp_path) as (url, name):
        db.create_model("big", f"openai://{name}", base_url=url, concurrency=1, timeout=600)
        db.sql("SET MODEL FOR ask = big; SET MODEL FOR caption = big")
        person = "ask(frame, 'Is there a person in the room?'{}) FROM t WHERE time <= 10"
        assert db.sql(f"SELECT {person.format('')}").rows() == [(False,), (True,)]
        with pytest.raises(viva.QueryError, match="min_score needs probabilities"):
            db.sql(f"SELECT {person.format(', min_score => 0.9')}")
        place = "ask(frame, 'Where is this?', choices => ['indoors', 'outdoors'])"
        [(where, caption)] = db.sql(f"SELECT {place}, caption(frame) FROM t WHERE time = 10")
        clip = "clip(w, frames => 2) AS c FROM (SELECT time_window AS w FROM t WHERE time = 10)"
        [(story,)] = db.sql(f"SELECT caption(c) FROM (SELECT {clip})")
    assert where == "indoors"
    assert all(re.search(r"\b(woman|man|person)\b", text) for text in (caption, story))
