"""How right and how quick `shots` is, beside PySceneDetect with its defaults.

It needs the outside footage, and tests/python on PYTHONPATH.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from harness import BUILD, DATA, make_video, race, record, repeat, show
from splices import FILM_CUTS, KINDS, Studio, compare, read_take

import viva

FILM = DATA / "videos/tears-of-steel.webm"
DETECTORS = ("ContentDetector", "AdaptiveDetector")
BACKENDS = ("opencv", "pyav")
# With the first frame to take. The thresholds were tuned mostly on other footage.
TAKES = {
    "videos/one-by-one-person-detection.mp4": 50,
    "videos/movie-hello.mp4": 150,
    "formats/sample_av1.mp4": 0,
    "videos/crowd-faces.mp4": 0,
    "faces/obama-address-1.mp4": 0,
    "faces/obama-address-3.mp4": 0,
    "formats/bear-vp9-odd-dimensions.webm": 0,
    "formats/multi-channel-608-captions.ts": 0,
    "formats/sample_edit_list.mp4": 0,
    "formats/phone-vfr.mp4": 0,
}

type Cuts = list[list[int]]  # For each video, the frames that begin a new shot.
type Truth = list[list[tuple[int, int]]]


def by_viva(videos: Sequence[Path]) -> Cuts:
    with viva.connect() as db:
        db.ingest("t", list(videos))
        starts = db.sql(
            "SELECT video, frame_number FROM shots(t) JOIN t USING (video, time) WHERE time > 0"
        ).rows()
    return [[frame for name, frame in starts if name == str(video)] for video in videos]


def by_peer(detector: str, backend: str, videos: Sequence[Path]) -> tuple[Cuts, float]:
    """With the seconds that it took, once its libraries were loaded."""
    script = BUILD.parent / "tests/peers/with_scenedetect.py"
    command: list[str | Path]
    command = [BUILD / "peers/scenedetect/bin/python", script, detector, backend, *videos]
    answer = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return answer["cuts"], answer["seconds"]


def make_splices(folder: Path, seeds: range) -> dict[str, dict[Path, list[tuple[int, int]]]]:
    takes = [read_take(DATA / name, first) for name, first in TAKES.items()]
    made: dict[str, dict[Path, list[tuple[int, int]]]] = {kind: {} for kind in KINDS}
    for seed in seeds:
        studio = Studio(takes, seed)
        for kind, make in KINDS.items():
            splice = make(studio)
            made[kind][splice.write(folder / f"{kind} {seed}.mp4")] = splice.boundaries
    return made


def tally(found: Cuts, truth: Truth) -> tuple[int, int, int]:
    right, invented, missed = map(sum, zip(*map(compare, found, truth), strict=True))
    return right, invented, missed


def accuracy(title: str, groups: dict[str, dict[Path, list[tuple[int, int]]]]) -> None:
    truths = {video: truth for group in groups.values() for video, truth in group.items()}
    videos = list(truths)
    answers = {"VIVA": by_viva(videos)} | {
        detector: by_peer(detector, "opencv", videos)[0] for detector in DETECTORS
    }
    print(f"\n{title}: right, invented, missed\n{'':20}", *(f"{who:>18}" for who in answers))
    for kind, group in (groups | {"all": truths}).items():
        places = [videos.index(video) for video in group]
        tallies = {
            who: tally([found[i] for i in places], list(group.values()))
            for who, found in answers.items()
        }
        print(f"  {kind:18}", *("{:8}{:5}{:5}".format(*counts) for counts in tallies.values()))
    f1 = {who: 2 * right / (2 * right + a + b) for who, (right, a, b) in tallies.items()}
    print(f"  {'F1':18}", *(f"{score:18.3f}" for score in f1.values()))
    best = max(f1[detector] for detector in DETECTORS)
    record(f"Shots of {title}", "F1 beside PySceneDetect's", f1["VIVA"] / best, 1)


def speed(title: str, video: Path, rounds: int) -> None:
    def cold() -> Callable[[], object]:
        db = viva.connect()
        return lambda: (db.ingest("t", video, fps=1), db.sql("SELECT time FROM shots(t)"))

    def warm() -> Callable[[], object]:
        return partial(known.sql, "SELECT time FROM shots(t)")

    with viva.connect() as known:
        known.ingest("t", video, fps=1)
        warm()()
        laps: list[dict[str, float]] = []
        for _ in range(rounds):
            laps.append(race({"VIVA, with ingest": cold, "VIVA, again": warm}, 1))
            for detector in DETECTORS:
                for backend in BACKENDS:
                    laps[-1][f"{detector}, {backend}"] = by_peer(detector, backend, [video])[1]
    seconds = {who: sorted(lap[who] for lap in laps)[rounds // 2] for who in laps[0]}
    show(title, seconds)
    quickest = min(took for who, took in seconds.items() if not who.startswith("VIVA"))
    record(f"Shots of {title}", "PySceneDetect", quickest / seconds["VIVA, with ingest"], 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer splices, and one round")
    quick = parser.parse_args().quick
    rounds = 1 if quick else 3
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        accuracy("the film", {"cuts": {FILM: [(cut, cut) for cut in FILM_CUTS]}})
        accuracy("splices", make_splices(folder, range(100, 101 if quick else 105)))
        speed("the film", FILM, rounds)
        street = make_video(folder / "street.mp4", 120 if quick else 240)
        speed("720p", street if quick else repeat(street, 10), rounds)


if __name__ == "__main__":
    main()
