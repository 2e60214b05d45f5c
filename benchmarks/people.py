"""How the time that people(t) takes to group tracks grows, and how many people it gets right.

The embeddings are synthetic and cached, so no model's time is in the figures. Two of one person
have a cosine of about 0.65, and those of strangers spread around 0 by 0.09, much as SFace's do.
"""

import argparse
import tempfile
import time

from harness import record
from synthetic_faces import GROUPING, faces_of, pairs_of, share_exactly_right, stage

import viva

TRACKS_A_PERSON = 20


def seconds_to_group(tracks: int, people: int) -> float:
    truth = pairs_of(tracks, people)
    with tempfile.TemporaryDirectory() as folder, viva.connect(threads=1) as db:
        stage(db, folder, faces_of(truth))
        db.sql("MATERIALIZE found(frame_number), embeddings(frame_number) ON t")
        started = time.process_time()
        result = db.sql(GROUPING)
        took = time.process_time() - started
        print(
            f"{tracks:9,}{people:9,}{len(result):9,}{share_exactly_right(result, truth):9.2%}"
            f"{took:9.2f}{took / tracks * 1e6:12.0f}",
            flush=True,
        )
    return took


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the tracks")
    most = 10_000 if parser.parse_args().quick else 100_000
    print("   tracks   people    found    right  seconds  µs a track")
    sizes = [most // 4, most // 2, most]
    same = [seconds_to_group(tracks, most // TRACKS_A_PERSON) for tracks in sizes]
    more = [seconds_to_group(tracks, tracks // TRACKS_A_PERSON) for tracks in sizes[:-1]]
    seconds_to_group(most, most // 5)
    work = "people(t), four times the tracks"
    record(work, "of the same people", same[-1] / same[0], 5, at_most=True)
    record(work, "of four times the people", same[-1] / more[0], 8, at_most=True)


if __name__ == "__main__":
    main()
