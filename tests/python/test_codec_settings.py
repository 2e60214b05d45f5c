"""Frames after a seek, in files whose codec settings or palette come only once."""

import random

import av
import numpy as np
import pytest
from footage import ffmpeg

import viva

PALETTE = "-vf split[a][b];[a]palettegen[p];[b][p]paletteuse"
NEW_PALETTES = "-vf split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1"


def source(name, seconds=4):
    return f"-f lavfi -i {name}=s=96x64:r=25:d={seconds}"


def three_parts(path):
    """Each part has an FLV sequence header of its own."""
    joined = b""
    for i, preset in enumerate(["veryfast", "ultrafast", "veryfast"]):
        options = (
            f"-c:v libx264 -preset {preset} -crf {20 + i} -g 10 -bf 0 -output_ts_offset {2 * i + 1}"
        )
        ffmpeg(source("testsrc2", 2), options, part := path.with_name("part.flv"))
        joined += part.read_bytes()[13 if i else 0 :]  # The file's own header has 13 bytes.
    path.with_name("all.flv").write_bytes(joined)
    if path.name != "all.flv":
        ffmpeg("-i", path.with_name("all.flv"), "-c copy", path)


MAKERS = {
    "all.flv": three_parts,
    "remuxed.mp4": three_parts,
    "smc.mov": lambda path: ffmpeg(source("testsrc2"), PALETTE, "-c:v smc -g 10", path),
    "rpza.mov": lambda path: ffmpeg(source("testsrc2"), "-c:v rpza", path),
    "raw.mov": lambda path: ffmpeg(source("testsrc2"), PALETTE, "-c:v rawvideo", path),
    "changing.avi": lambda path: ffmpeg(source("testsrc2"), NEW_PALETTES, "-c:v rawvideo", path),
}


@pytest.mark.parametrize("name", MAKERS)
def test_any_frames_have_the_pixels_of_a_whole_decoding(tmp_path, name):
    MAKERS[name](path := tmp_path / name)
    with av.open(path) as file:
        truth = [frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)]
    assert len(truth) >= 100
    chance = random.Random(name)
    with viva.connect(threads=2) as db:
        db.ingest("t", path)
        for count in (1, 1, 1, 1, 3, 10):
            numbers = ", ".join(map(str, chance.sample(range(len(truth)), count)))
            query = f"SELECT frame_number, frame FROM t WHERE frame_number IN ({numbers})"
            errors = [np.abs(rgb.astype(int) - truth[n]).mean() for n, rgb in db.sql(query)]
            assert len(errors) == count and max(errors) < 3
