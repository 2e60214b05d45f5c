"""Whether seconds follow calls with real models on 720p video, and how near EXPLAIN comes.

A frame out of order takes decoding from its keyframe, so each call that is left costs more.
"""

import tempfile
from pathlib import Path

from harness import ffmpeg, sample

import viva

SECONDS = 80
EVENTS = (13, 51)  # When a face is in view, for four seconds.
QUERIES = {
    "Full scan": "SELECT time_window FROM t WHERE seen",
    "STABLE FOR 2 SECONDS": "SELECT time_window FROM t WHERE seen USING HINT steady",
    "min_duration => 2": "SELECT time_window(min_duration => 2) FROM t WHERE seen",
    "LIMIT 1": "SELECT time_window FROM t WHERE seen LIMIT 1",
    "RECALL 0.9": "SELECT time_window FROM t WHERE seen WITH RECALL 0.9, SEED 1",
    "An average to ERROR 0.05": "SELECT avg(seen::INT) FROM t WITH ERROR 0.05, SEED 1",
}


def make_video(path: Path) -> Path:
    """A cartoon, with a man's face cut in: H.264 with three B-frames and GOPs of 60."""
    shown = "+".join(f"between(t,{start},{start + 4})" for start in EVENTS)
    ffmpeg(
        "-stream_loop -1 -i", sample("bigbuckbunny.mp4"),
        "-stream_loop -1 -i", sample("carphone_pristine.mp4"),
        "-filter_complex",
        f"[0]fps=30[a];[1]fps=30,scale=880:720[b];[a][b]overlay=200:0:enable='{shown}'",
        f"-an -t {SECONDS} -c:v libx264 -preset veryfast -crf 20 -bf 3 -g 60", path,
    )  # fmt: skip
    return path


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        video = make_video(Path(folder, "video.mp4"))
        print(
            f"{'':26}{'calls':>8}{'decoded':>9}{'seconds':>9}{'fewer':>7}{'faster':>8}{'EXPLAIN':>9}"
        )
        full = None
        for name, query in QUERIES.items():
            with viva.connect() as db:
                db.ingest("t", video)
                db.sql("ALTER TABLE t ADD seen AS len(face_detection(frame)) > 0")
                db.sql("CREATE EXPLICIT HINT steady FOR t AS seen STABLE FOR 2 SECONDS")
                # The one earlier query that EXPLAIN goes by.
                db.sql("SELECT count(*) FROM t WHERE frame_number % 120 = 1 AND seen")
                [(_, _, _, _, expected, _), *_] = db.sql(f"EXPLAIN {query}")
                stats = db.sql(query).stats
            full = full or stats
            calls = stats.calls["face_detection"]
            print(
                f"{name:26}{calls:8}{stats.frames_decoded:9}{stats.seconds:9.1f}"
                f"{full.calls['face_detection'] / calls:7.1f}{full.seconds / stats.seconds:8.1f}{expected:9.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
