"""Erasure reaches what the engine caches by itself of how frames, and the things in them, look."""

import pytest
from disk import bytes_under, raw
from footage import ffmpeg
from test_tracks import standing_at

import viva

KINDS = {"appearance", "tracks", "shots", "thumbnail"}
STORED = """SELECT segment, function, data FROM results JOIN calls ON call = calls.id
            WHERE function LIKE 'the %'"""


def stored(file):
    """The bytes of the cache's chunks, by the video's segment and by kind."""
    chunks = {}
    with raw(file) as connection:
        for segment, function, data in connection.execute(STORED):
            chunks.setdefault(segment, {}).setdefault(function.split()[-1], []).append(data)
    return chunks


@pytest.mark.usefixtures("face_models")
@pytest.mark.parametrize("statement", ["DROP FACE 'Zelda'", "PURGE FROM t WHERE who = 'driver'"])
def test_those_of_one_video_go_and_the_others_stay(tmp_path, carphone, bikes, portrait, statement):
    (own := tmp_path / "own").mkdir()
    with viva.connect(file := own / "v.viva") as db:
        for who, source in (("driver", carphone), ("street", bikes)):
            video = tmp_path / f"{who}.mp4"
            ffmpeg(
                "-i",
                source,
                "-vf fps=1,scale=176:144,loop=-1:4 -t 200 -g 2 -preset ultrafast",
                video,
            )
            db.ingest("t", video, metadata={"who": who})
        db.enroll_face("Zelda", portrait)
        db.register_function(
            "thing",
            lambda time: [standing_at(0.3 + time / 1000, 0.7, size=0.4)],
            returns=list[viva.Detection],
        )
        db.register_function("slow", lambda frame: False, returns=bool, cost=1)
        db.sql("SELECT face_detection(frame) FROM t WHERE time < 1")
        db.sql("SELECT count(*) FROM tracks(t, thing(time))")
        db.sql("SELECT count(*) FROM shots(t)")
        db.sql("SELECT time FROM t WHERE slow(frame) WITH BUDGET 50 CALLS, SEED 1")
        driver, street = (chunks for _, chunks in sorted(stored(file).items()))
        assert set(driver) == set(street) == KINDS
        others = [data for chunks in street.values() for data in chunks]
        secrets = [data[:64] for chunks in driver.values() for data in chunks if data not in others]
        assert len(secrets) >= 3 and all(secret in bytes_under(own) for secret in secrets)
        db.sql(statement)
        assert list(stored(file).values()) == [street]
        assert not any(secret in bytes_under(own) for secret in secrets)
