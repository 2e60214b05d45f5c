"""The paper's workflow, with real models."""

import importlib.util

import pytest
from conftest import ROOT
from scripted import windows_of

import viva

spec = importlib.util.spec_from_file_location("tv_news", ROOT / "examples/tv_news.py")
tv_news = importlib.util.module_from_spec(spec)
spec.loader.exec_module(tv_news)


@pytest.fixture(scope="session")
def broadcast(tmp_path_factory):
    return tv_news.make_broadcast(tmp_path_factory.mktemp("news"))


def run_workflow(db, broadcast):
    tv_news.prepare(db, *broadcast)
    results = [db.sql(statement) for statement in tv_news.WORKFLOW[:6]]
    return results[2], results[5]


def test_the_transcript_leads_the_models_to_the_interview(db, face_models, broadcast):
    spoken, hinted = run_workflow(db, broadcast)
    assert (windows_of(spoken), spoken.stats.calls) == ([(250, 254)], {})
    assert len(hinted) > 0
    assert all(250 <= start < end <= 254 for start, end in windows_of(hinted))
    assert hinted.guarantee.hints == ["transcript_frame_equals"]
    # The name is spoken in 20 of 2,000 frames, which lie in two GOPs.
    assert (hinted.stats.calls["face_detection"], hinted.stats.frames_decoded) == (20, 20)


@pytest.mark.slow
def test_the_hint_gives_the_plain_answer_for_a_fiftieth_of_the_calls(db, face_models, broadcast):
    _, hinted = run_workflow(db, broadcast)
    with viva.connect() as fresh:
        tv_news.prepare(fresh, *broadcast)
        plain = fresh.sql(tv_news.QUESTION)
    assert hinted.rows() == plain.rows()
    assert 50 * hinted.stats.calls.total() <= plain.stats.calls.total()
