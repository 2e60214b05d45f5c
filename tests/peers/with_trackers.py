"""From each frame's [x1, y1, x2, y2, score] as JSON, to each tracker's [track, x1, y1, x2, y2].

The argument is the frames a second.
"""

import json
import sys

import numpy as np
import supervision
import trackers

frames = [np.array(found).reshape(-1, 5) for found in json.load(sys.stdin)]
results = {}
for name in ("SORT", "ByteTrack", "OCSORT", "BoTSORT", "CBIoU", "McByte"):
    tracker = getattr(trackers, f"{name}Tracker")(frame_rate=float(sys.argv[1]))
    tracked = [tracker.update(supervision.Detections(x[:, :4], confidence=x[:, 4])) for x in frames]
    results[name] = [np.column_stack([x.tracker_id, x.xyxy]).tolist() for x in tracked]
json.dump(results, sys.stdout)
