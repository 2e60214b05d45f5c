"""Known tracks, and how near VIVA comes to them. The true counts are plain geometry."""

import collections
import itertools
import json
import uuid
import xml.etree.ElementTree as ET
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from simulated_scenes import Array, area, intersection

import viva

type Tracks = list[Array]  # For each, rows of a frame's number and the box there.
type Found = Sequence[Sequence[Array]]  # For each frame, rows of a score and a box.

CAMPUS_PIXELS = np.array([768, 576, 768, 576])
CAMPUS_FRAMES = 795
FRAMES_A_SECOND = 10  # Of the campus and of the simulated scenes.
LEAST_EVENTS = 5  # A line or zone with fewer says little, since one event is a large error.


def campus_truth(data: Path) -> Tracks:
    people = collections.defaultdict(list)
    for number, frame in enumerate(ET.parse(data / "truth/PETS2009-S2L1.xml").iter("frame")):
        for person in frame.iter("object"):
            x, y, w, h = (
                float(next(person.iter("box")).attrib[key]) for key in ("xc", "yc", "w", "h")
            )
            box = np.array([x - w / 2, y - h / 2, x + w / 2, y + h / 2]) / CAMPUS_PIXELS
            people[person.get("id")].append([number, *box])
    return [np.array(rows) for rows in people.values()]


def campus_detections(data: Path) -> Found:
    """Those that MOT15 publishes."""
    found: list[list[Array]] = [[] for _ in range(CAMPUS_FRAMES)]
    published = np.loadtxt(data / "proxies/mot15-PETS09-S2L1-det.txt", delimiter=",")
    for frame, _, x, y, w, h, score, *_ in published:
        found[int(frame) - 1].append(np.r_[score, (x, y, x + w, y + h) / CAMPUS_PIXELS])
    return found


def as_detections(tracks: Tracks, frames: int) -> Found:
    found: list[list[Array]] = [[] for _ in range(frames)]
    for frame, *box in np.concatenate(tracks):
        found[int(frame)].append(np.r_[1, box])
    return found


def register(db: viva.Database, name: str, found: Found, label: str = "person") -> set[int]:
    """Makes name(frame_number) a detector. Returns the frames that it is then asked for."""
    asked = set()

    def detect(frame: int) -> list[viva.Detection]:
        asked.add(frame)
        return [viva.Detection(label, score, viva.Box(*box)) for score, *box in found[frame]]

    # A new version finds nothing cached, so that every frame is asked for.
    db.register_function(name, detect, version=uuid.uuid4().hex)
    return asked


def paths(db: viva.Database, table: str, detections: str) -> Tracks:
    """Those of `tracks`, with a box for every frame."""
    tracks = []
    for (path,) in db.sql(f"SELECT path FROM tracks({table}, {detections})"):
        known = np.array([[point["frame_number"], *point["box"].values()] for point in path])
        frames = np.arange(known[0, 0], known[-1, 0] + 1)
        tracks.append(np.column_stack([np.interp(frames, known[:, 0], x) for x in known.T]))
    return tracks


def idf1(truth: Tracks, tracks: Tracks) -> float:
    """Ristani and others (2016): the F1 of boxes under the best pairing of things with tracks."""
    together = np.zeros((len(truth), len(tracks)))
    for (i, thing), (j, track) in itertools.product(enumerate(truth), enumerate(tracks)):
        if thing[0, 0] > track[-1, 0] or track[0, 0] > thing[-1, 0]:
            continue
        _, ours, theirs = np.intersect1d(thing[:, 0], track[:, 0], return_indices=True)
        a, b = thing[ours, 1:], track[theirs, 1:]
        common = area(intersection(a, b))
        together[i, j] = np.sum(common >= 0.5 * (area(a) + area(b) - common))
    right = together[linear_sum_assignment(together, maximize=True)].sum()
    return float(200 * right / sum(map(len, truth + tracks)))


def feet(track: Array) -> Array:
    return np.column_stack([(track[:, 1] + track[:, 3]) / 2, track[:, 4]])


def true_crossings(truth: Tracks, line: Array) -> int:
    way = line[1] - line[0]
    count = 0
    for points in map(feet, truth):
        side, along = (points - line[0]) @ [-way[1], way[0]], (points - line[0]) @ way / (way @ way)
        steps = np.flatnonzero(np.diff(side > 0))
        met = along[steps] - side[steps] * np.diff(along)[steps] / np.diff(side)[steps]
        count += int(np.sum((met >= 0) & (met <= 1)))
    return count


def true_visits(truth: Tracks, corners: Array) -> tuple[int, float]:
    """How many there are to a rectangle, and their seconds in all."""
    inside = [((x >= corners[0]) & (x <= corners[1])).all(1) for x in map(feet, truth)]
    entries = sum(np.sum(np.diff(x.astype(int), prepend=0) == 1) for x in inside)
    return int(entries), float(sum(map(np.sum, inside))) / FRAMES_A_SECOND


@dataclass
class Questions:
    """Random lines and zones that see some traffic."""

    truth: Tracks
    lines: list[Array]
    zones: list[Array]

    @classmethod
    def draw(cls, truth: Tracks, count: int, seed: int) -> "Questions":
        random = np.random.default_rng(seed)
        lines = random.uniform(0, 1, (100 * count, 2, 2))
        sizes = random.uniform(0.1, 0.4, (100 * count, 2))
        corners = random.uniform(0, 1 - sizes)
        zones = np.stack([corners, corners + sizes], axis=1)
        busy_lines = (x for x in lines if true_crossings(truth, x) >= LEAST_EVENTS)
        busy_zones = (x for x in zones if true_visits(truth, x)[0] >= LEAST_EVENTS)
        return cls(truth, *(list(itertools.islice(x, count)) for x in (busy_lines, busy_zones)))

    def errors(self, db: viva.Database, table: str, detections: str) -> dict[str, float]:
        """The mean absolute errors, in percent. That of crossings is NaN if no line is busy."""
        crossings, visits = [], []
        for line in self.lines:
            query = f"SELECT count(*) FROM crossings({table}, {detections}, {line.tolist()})"
            crossings.append(db.sql(query).rows()[0][0] / true_crossings(self.truth, line))
        for corners in self.zones:
            (x1, y1), (x2, y2) = corners.tolist()
            zone = [[x1, y1], [x2, y1], [x2, y2], [x1, y2]]
            query = f"SELECT duration FROM visits({table}, {detections}, {zone})"
            stays = [seconds for (seconds,) in db.sql(query)]
            visits.append(np.divide((len(stays), sum(stays)), true_visits(self.truth, corners)))
        ratios = (crossings, *zip(*visits, strict=True))
        errors = (100 * float(np.abs(np.subtract(x or np.nan, 1)).mean()) for x in ratios)
        return dict(zip(("crossings", "visits", "time"), errors, strict=True))


def grouped(frames: Iterable[tuple[int, Iterable[Sequence[float]]]]) -> Tracks:
    """From each frame's number and its rows of an id and a box. An id below 0 is no track."""
    tracks = collections.defaultdict(list)
    for frame, rows in frames:
        for track, *box in rows:
            if track >= 0:
                tracks[track].append([frame, *box])
    return [np.array(rows) for rows in tracks.values()]


def idf1_beside_peers(
    db: viva.Database,
    table: str,
    detections: str,
    truth: Tracks,
    peers: Callable[[str], str],
) -> dict[str, float]:
    """Of the ids alone, on the campus's rows. `peers` runs with_trackers.py on its input."""
    rows = db.sql(f"SELECT frame_number, track({detections}) FROM {table}").rows()
    frames = [frame for frame, _ in rows]
    truth = [shown for x in truth if len(shown := x[np.isin(x[:, 0], frames)])]
    ours = grouped((frame, [(x.track_id, *x.box) for x in found]) for frame, found in rows)
    scores = {"VIVA": idf1(truth, ours)}
    given = [[[*(x.box * CAMPUS_PIXELS), x.score] for x in found] for _, found in rows]
    for name, tracked in json.loads(peers(json.dumps(given))).items():
        theirs = grouped(zip(frames, tracked, strict=True))
        scores[name] = idf1(truth, [x / np.r_[1, CAMPUS_PIXELS] for x in theirs])
    return scores
