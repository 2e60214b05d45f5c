"""Made-up faces and embeddings, for the part of people(t) that groups tracks."""

from collections import Counter
from pathlib import Path

import numpy as np
from footage import ffmpeg

DIMENSIONS = 128
RATE = 25
# The score, the box and the landmarks of a clear face, in the left half of the picture.
CLEAR = np.array(
    [0.95, 0.05, 0.1, 0.45, 0.9, 0.16, 0.4, 0.34, 0.4, 0.25, 0.55, 0.18, 0.7, 0.32, 0.7]
)
ACROSS = np.array([0] + [1, 0] * 7)
GROUPING = """
    SELECT p.person, p.windows FROM (
        SELECT "people of"(frame, time, duration, found(frame_number), [-1, -1],
                           embeddings(frame_number), video, NULL) AS everyone
        FROM t), unnest(everyone) AS p"""


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def faces_of(people, cosine=0.65, seed=0):
    """An embedding for each of these numbers. Two of one number have about that cosine."""
    rng = np.random.default_rng(seed)
    centres = unit(rng.standard_normal((people.max() + 1, DIMENSIONS), np.float32))
    noise = unit(rng.standard_normal((*people.shape, DIMENSIONS), np.float32))
    return unit(cosine**0.5 * centres[people] + (1 - cosine) ** 0.5 * noise)


def stage(db, folder, embeddings, tiny_rows=()):
    """Makes the table t, with a row for each one or two `embeddings`. Each face is a track."""
    video = Path(folder) / f"{len(embeddings)}.mp4"
    ffmpeg(
        f"-f lavfi -i color=size=128x64:rate={RATE} -frames:v {len(embeddings)} -threads 1",
        "-preset ultrafast",
        video,
    )
    db.ingest("t", video)

    def found(row):
        face = CLEAR * np.array([1] + [0.3] * 14) if row in tiny_rows else CLEAR
        return np.concatenate([face + 0.5 * i * ACROSS for i in range(len(embeddings[row]))])

    db.register_function("found", found, returns=np.ndarray, version="1")
    db.register_function(
        "embeddings", lambda row: np.ravel(embeddings[row]), returns=np.ndarray, version="1"
    )


def rows_of_each(result):
    """The rows in which each person is seen."""
    return [
        [row for w in windows for row in range(round(w.start * RATE), round(w.end * RATE))]
        for _, windows in result
    ]


def share_exactly_right(result, people):
    """Of the true people, by row and face, those that the result gives with just their rows."""
    truth = {}
    for row, both in enumerate(people.tolist()):
        for person in both:
            truth.setdefault(person, []).append(row)
    right = Counter(map(tuple, truth.values())) & Counter(map(tuple, rows_of_each(result)))
    return right.total() / len(truth)


def pairs_of(tracks, people, seed=0):
    """Two different people for each row. A few are seen often, and many once or twice."""
    rng = np.random.default_rng(seed)
    rest = (people * rng.random(tracks - people) ** 3).astype(int)
    pairs = rng.permutation(np.concatenate([np.arange(people), rest])).reshape(-1, 2)
    pairs[:, 1] = (pairs[:, 1] + (pairs[:, 0] == pairs[:, 1])) % people
    return pairs
