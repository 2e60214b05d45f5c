"""Ten overlapping questions of one video, answered exactly, with no hints.

The peers compute the column once and keep it. They then answer in Python, which takes no time.
"""

import itertools
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from harness import CODECS, ffmpeg, make_video, race, record, sample, show
from peer import Peer
from workloads import agreement, fetch

import viva

FPS = 25
IN_CAR = ("seat belt", "bow tie", "academic gown")  # What the model makes of the man in the car.
EVENTS = f"SELECT time_window(min_duration => 2) AS w FROM t WHERE label IN {IN_CAR}"
EACH_SECOND = f"frame_number % {FPS} = 0"

type Labels = list[str]


def events(labels: Labels, wanted: tuple[str, ...], seconds: float) -> list[range]:
    runs = itertools.groupby(range(len(labels)), lambda frame: labels[frame] in wanted)
    hits = [list(frames) for is_hit, frames in runs if is_hit]
    return [range(run[0], run[-1] + 1) for run in hits if len(run) >= seconds * FPS]


def spans(runs: list[range]) -> list[tuple[object, ...]]:
    return [(run.start, run.stop) for run in runs]


def as_frames(query: str) -> str:
    return f"SELECT round(w.start * {FPS}), round(w.end * {FPS}) FROM ({query})"


# Each question in SQL, and from a list of all frames' labels.
QUESTIONS: dict[str, Callable[[Labels], list[tuple[object, ...]]]] = {
    f"SELECT label, count(*) FROM t WHERE {EACH_SECOND} AND time < 30 GROUP BY 1": (
        lambda labels: list(Counter(labels[: 30 * FPS : FPS]).items())
    ),
    f"SELECT label, count(*) FROM t WHERE {EACH_SECOND} GROUP BY 1": (
        lambda labels: list(Counter(labels[::FPS]).items())
    ),
    f"SELECT frame_number FROM t WHERE {EACH_SECOND} AND label IN {IN_CAR}": (
        lambda labels: [(i,) for i in range(0, len(labels), FPS) if labels[i] in IN_CAR]
    ),
    "SELECT count(*) FROM (SELECT 1 FROM t WHERE label = 'trolleybus' LIMIT 1)": (
        lambda labels: [("trolleybus" in labels,)]
    ),
    as_frames(EVENTS): lambda labels: spans(events(labels, IN_CAR, 2)),
    f"SELECT round(sum(w.end - w.start) * {FPS}) FROM ({EVENTS})": (
        lambda labels: [(sum(map(len, events(labels, IN_CAR, 2))),)]
    ),
    "SELECT label, count(*) FROM t WHERE time >= 69 AND time < 75 GROUP BY 1": (
        lambda labels: list(Counter(labels[69 * FPS : 75 * FPS]).items())
    ),
    "SELECT min(frame_number) FROM t WHERE time >= 172 AND time < 178 AND label = 'seat belt'": (
        lambda labels: [(labels.index("seat belt", 172 * FPS),)]
    ),
    as_frames("SELECT time_window(min_duration => 3) AS w FROM t WHERE label = 'gondola'"): (
        lambda labels: spans(events(labels, ("gondola",), 3))
    ),
    f"SELECT count(*) FROM t WHERE {EACH_SECOND} AND time >= 120 AND label LIKE '%bus'": (
        lambda labels: [(sum(label.endswith("bus") for label in labels[120 * FPS :: FPS]),)]
    ),
}


def make_footage(folder: Path) -> Path:
    """Four minutes of a street, into which a man in a car cuts twice for four seconds."""
    street, car = make_video(folder / "street.mp4", 10 * FPS), folder / "car.mp4"
    ffmpeg(
        "-i", sample("carphone_pristine.mp4"),
        f"-vf fps={FPS},scale=1280x720,setsar=1", CODECS["H.264"], car,
    )  # fmt: skip
    pieces = [*[street] * 7, car, *[street] * 10, car, *[street] * 7]
    (listing := folder / "pieces.txt").write_text("".join(f"file {x.name}\n" for x in pieces))
    ffmpeg("-f concat -i", listing, "-c copy", video := folder / "video.mp4")
    return video


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, viva.connect(Path(scratch, "v.viva")) as db:
        (folder := Path(scratch)).chmod(0o755)
        work, video = fetch("timm/resnet18.a1_in1k", 8, folder), make_footage(folder)
        db.create_model("m", work.folder / "package")

        started = time.perf_counter()
        db.ingest("t", video)
        db.sql("ALTER TABLE t ADD label AS m(frame)[1].label")
        results = [db.sql(question) for question in QUESTIONS]
        seconds = {"VIVA": time.perf_counter() - started}
        labels = [label for (label,) in db.sql("SELECT label FROM t ORDER BY frame_number")]
        seconds["VIVA, and then every frame"] = time.perf_counter() - started
        for result, (question, answer) in zip(results, QUESTIONS.items(), strict=True):
            assert sorted(result.rows()) == sorted(answer(labels)), question
            print(f"{result.stats.calls['m']:5} calls, {result.stats.seconds:5.2f} s: {question}")

        peers = {
            "a loop that keeps its results": ("decoders", "peers.with_loop.scan"),
            "Pixeltable": ("pixeltable", "peers.with_pixeltable.scan"),
        }
        for name, (environment, entry) in peers.items():
            with Peer(environment, folder / environment) as peer:
                seconds |= race({name: peer.contestant(entry, work, video)}, rounds=1)
                assert agreement(([label] for label in labels), peer.last_answer()) >= 0.95

    calls = sum(result.stats.calls["m"] for result in results)
    show(f"Ten questions, with calls on {calls} of {len(labels)} frames", seconds)
    for name in peers:
        record("Ten questions", name, seconds[name] / seconds["VIVA"], 10)


if __name__ == "__main__":
    main()
