"""Tracking in real footage, beside people's labels and another ByteTrack."""

import collections
import json
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from conftest import DATA, DETR, iou, needs_data, run_peer
from scipy.optimize import linear_sum_assignment

from viva import Detection

pytestmark = [needs_data, pytest.mark.slow]

PIXELS = np.array([768, 576, 768, 576])
FRAMES = 795
LINES = [[(x, 0), (x, 1)] for x in (0.25, 0.5, 0.75)] + [[(0, y), (1, y)] for y in (0.45, 0.6)]


@pytest.fixture(scope="module")
def truth():
    """For each frame, each person's box in pixels."""
    frames = []
    for frame in ET.parse(DATA / "truth/PETS2009-S2L1.xml").iter("frame"):
        frames.append(people := {})
        for person in frame.iter("object"):
            x, y, w, h = (float(person.find("box").get(key)) for key in ("xc", "yc", "w", "h"))
            people[person.get("id")] = (x - w / 2, y - h / 2, x + w / 2, y + h / 2)
    return frames


@pytest.fixture
def campus(db):
    """Table t is vtest.avi, and `people` the detections that MOT15 publishes for it."""
    found = [[] for _ in range(FRAMES)]
    published = np.loadtxt(DATA / "proxies/mot15-PETS09-S2L1-det.txt", delimiter=",")
    for frame, _, x, y, w, h, score, *_ in published:
        found[int(frame) - 1].append(Detection("person", score, (x, y, x + w, y + h) / PIXELS))
    db.ingest("t", DATA / "videos/vtest.avi")
    db.register_function("found", lambda n: found[n], returns=list[Detection], version="1")
    db.sql("ALTER TABLE t ADD people AS found(frame_number)")
    return db


def idf1(truth, tracked):
    """Ristani and others (2016): the F1 of boxes under the best pairing of people with tracks."""
    together = collections.Counter(
        (person, track)
        for people, tracks in zip(truth, tracked, strict=True)
        for person in people
        for track in tracks
        if iou(people[person], tracks[track]) >= 0.5
    )
    people, tracks = (list({pair[side] for pair in together}) for side in (0, 1))
    table = np.array([[together[person, track] for track in tracks] for person in people])
    right = table[linear_sum_assignment(table, maximize=True)].sum()
    return 200 * right / (sum(map(len, truth)) + sum(map(len, tracked)))


def test_idf1_is_within_two_points_of_the_trackers_package(campus, truth):
    rows = campus.sql("SELECT track(people) FROM t").rows()
    ours = [{x.track_id: x.box * PIXELS for x in found} for (found,) in rows]
    given = [[[*(x.box * PIXELS), x.score] for x in found] for (found,) in rows]
    ids = json.loads(run_peer("trackers", input=json.dumps(given)))
    theirs = [{track: box for track, *box in frame if track >= 0} for frame in ids]
    print(f"IDF1: ours {idf1(truth, ours):.1f}, theirs {idf1(truth, theirs):.1f}")
    assert idf1(truth, ours) >= idf1(truth, theirs) - 2


def test_line_counts_are_within_a_tenth_of_the_truth(campus, truth):
    for line in LINES:
        axis = int(line[0][1] == line[1][1])
        sides = collections.defaultdict(list)
        for people in truth:
            for person, (x1, _, x2, y2) in people.items():
                sides[person].append(((x1 + x2) / 2, y2)[axis] > line[0][axis] * PIXELS[axis])
        expected = sum(np.count_nonzero(np.diff(x)) for x in sides.values())
        counted = len(campus.table("t").crossings("people", line).run())
        print(f"{line}: {counted} of {expected}")
        assert counted == pytest.approx(expected, rel=0.1)


def test_each_car_is_counted_once(db, packages):
    db.ingest("t", DATA / "videos/car-detection.mp4", fps=6.25)
    db.create_model("detr", packages[DETR])
    cars = "SELECT time, direction FROM crossings(t, detr(frame), [[0, 0.5], [1, 0.5]], anchor => 'center')"
    times, directions = zip(*db.sql(cars), strict=True)
    assert times == pytest.approx([6.5, 16.7, 16.7, 26.7], abs=1.8)
    assert sorted(directions) == ["down", "down", "up", "up"]
