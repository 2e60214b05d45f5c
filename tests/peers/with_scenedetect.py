"""The frames that begin a new shot in each video, by PySceneDetect with its defaults.

As a program, it prints them as JSON: with_scenedetect.py DETECTOR BACKEND VIDEO...
"""

import json
import sys

import scenedetect


def cuts_in(videos, detector, backend):
    def cuts(video):
        manager = scenedetect.SceneManager()
        manager.add_detector(getattr(scenedetect, detector)())
        manager.detect_scenes(scenedetect.open_video(str(video), backend=backend))
        return [start.frame_num for start, _ in manager.get_scene_list()[1:]]

    return [cuts(video) for video in videos]


if __name__ == "__main__":
    json.dump(cuts_in(sys.argv[3:], *sys.argv[1:3]), sys.stdout)
