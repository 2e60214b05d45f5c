"""From DETECTOR BACKEND VIDEO..., to the frames that begin a new shot in each video, as JSON."""

import json
import sys
import time

import scenedetect


def cuts_in(video, detector, backend):
    manager = scenedetect.SceneManager()
    manager.add_detector(getattr(scenedetect, detector)())
    manager.detect_scenes(scenedetect.open_video(video, backend=backend))
    return [start.frame_num for start, _ in manager.get_scene_list()[1:]]


started = time.perf_counter()
cuts = [cuts_in(video, *sys.argv[1:3]) for video in sys.argv[3:]]
json.dump({"cuts": cuts, "seconds": time.perf_counter() - started}, sys.stdout)
