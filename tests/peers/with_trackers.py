"""From each frame's [x1, y1, x2, y2, score] as JSON, to its [track, x1, y1, x2, y2]."""

import json
import sys

import numpy as np
import supervision
from trackers import ByteTrackTracker

tracker = ByteTrackTracker(frame_rate=10)
frames = []
for found in json.load(sys.stdin):
    rows = np.array(found).reshape(-1, 5)
    tracked = tracker.update(supervision.Detections(rows[:, :4], confidence=rows[:, 4]))
    frames.append(np.column_stack([tracked.tracker_id, tracked.xyxy]).tolist())
json.dump(frames, sys.stdout)
