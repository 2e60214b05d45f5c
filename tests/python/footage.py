"""Makes videos whose every frame says which it is, including the kinds that break other readers.

A frame's top third is six grey tiles: its number in base four. Below, on the left, is a colour
swatch, and on the right a moving ramp that gives the encoder something to predict.
"""

import random
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

DIGITS = 6
SWATCH = (200, 60, 40)  # Saturated enough to expose a wrong matrix or range.
H264 = "-c:v libx264 -preset veryfast -crf 18 -x264-params b-adapt=0:bframes=3:scenecut=0"
HEVC = "-c:v libx265 -preset ultrafast -crf 18 -x265-params log-level=none:b-adapt=0:pools=none"
VP9 = "-c:v libvpx-vp9 -crf 12 -b:v 0 -cpu-used 5"


def draw(number, width, height):
    rows, columns = np.indices((height, width))
    grey = (3 * (rows + columns) + 7 * number) % 128 + 64
    digits = number // 4 ** (columns * DIGITS // width) % 4
    rgb = (
        np.where(rows < height // 3, 32 + 64 * digits, grey)
        .astype(np.uint8)[..., None]
        .repeat(3, axis=2)
    )
    rgb[height // 3 :, : width // 3] = SWATCH
    return rgb


def number_in(rgb):
    height, width, _ = rgb.shape
    tiles = [int(rgb[height // 6, int((i + 0.5) * width / DIGITS), 1]) for i in range(DIGITS)]
    return sum(tile // 64 * 4**i for i, tile in enumerate(tiles))


def swatch_in(rgb):
    height, width, _ = rgb.shape
    return rgb[height // 2 : height * 5 // 6, width // 12 : width // 4].mean(axis=(0, 1))


def ffmpeg(*arguments, stdin=b""):
    """A str is split into words, and a Path is kept whole."""
    words = [
        word for a in arguments for word in (a.split() if isinstance(a, str) else [f"file:{a}"])
    ]
    command = ["ffmpeg", "-v", "error", "-y", *words]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout


@dataclass
class Clip:
    """A file, and what a player shows of it."""

    path: Path
    numbers: list
    times: list
    sizes: list = field(repr=False)
    damaged: bool = False

    def cut(self, path, keep):
        times = self.times[keep]
        return Clip(path, self.numbers[keep], [t - times[0] for t in times], self.sizes[keep])


def make_clip(
    path, frames=60, *, codec=H264, gop=12, rate=25, size=(192, 96), first=0, filters="", turns=0
):
    """`turns` stores the picture turned clockwise by so many quarters."""
    numbers = list(range(first, first + frames))
    pictures = [np.rot90(draw(number, *size), -turns) for number in numbers]
    height, width, _ = pictures[0].shape
    ffmpeg(
        f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -framerate {rate} -i - -threads 1 -g {gop}",
        f"-fps_mode passthrough -sws_flags accurate_rnd -vf {filters or 'format=yuv420p'} {codec}",
        Path(path),
        stdin=b"".join(picture.tobytes() for picture in pictures),
    )
    return Clip(Path(path), numbers, [n / rate for n in range(frames)], [size] * frames)


def packets_of(path):
    """The offset and size of each video packet."""
    command = "ffprobe -v error -select_streams v:0 -show_entries packet=size,pos -of csv=p=0"
    lines = subprocess.run(
        [*command.split(), path], capture_output=True, text=True, check=True
    ).stdout.split()
    return [(int(line.split(",")[1]), int(line.split(",")[0])) for line in lines]


def _colours(matrix, levels, pixels="yuv420p"):
    return f"scale=out_color_matrix={matrix}:out_range={levels},format={pixels}"


PLAIN = {
    "b_frames.mp4": {},
    "one_gop.mkv": {"gop": 500},
    "open_gop.mp4": {"codec": f"{H264}:open-gop=1", "gop": 8},
    "open_gop.ts": {"codec": f"{H264}:open-gop=1", "gop": 8},
    "intra_refresh.mp4": {"codec": f"{H264}:intra-refresh=1:bframes=0"},
    "hevc_open_gop.mp4": {"codec": f"{HEVC}:open-gop=1", "gop": 11},
    "hevc_layers.mp4": {"codec": f"{HEVC}:bframes=7:temporal-layers=4 -preset fast", "gop": 24},
    "bare.h264": {},
    "bare.hevc": {"codec": HEVC},
    "h264.avi": {},
    "h264.flv": {},
    "mpeg4.avi": {"codec": "-c:v mpeg4 -q:v 2 -bf 2"},
    "dvd.mpg": {"codec": "-c:v mpeg2video -q:v 2 -bf 2"},
    "fragments.mp4": {"codec": f"{H264} -movflags frag_keyframe+empty_moov"},
    "clock_wraps.ts": {"codec": f"{H264} -output_ts_offset {2**33 / 90000 - 2}"},
    "live.webm": {"codec": "-c:v libvpx -crf 6 -b:v 2M -live 1"},
    "odd_size.webm": {"codec": VP9, "size": (193, 97)},
    "interlaced.ts": {
        "codec": "-c:v mpeg2video -q:v 2 -flags +ildct+ilme",
        "filters": "format=yuv420p,setfield=tff",
    },
    "bt709.mp4": {"filters": _colours("bt709", "tv")},
    "full_range.mp4": {"filters": _colours("bt709", "pc")},
    "ten_bit.mkv": {"codec": HEVC, "filters": _colours("bt2020", "tv", "yuv420p10le")},
    "webcam.avi": {"codec": "-c:v mjpeg -q:v 2", "filters": _colours("bt601", "pc", "yuv422p")},
    "rgb.mov": {"codec": "-c:v qtrle", "filters": "format=rgb24"},
    "rtp:it's 100% 夏.mp4": {},
}


def _remux(clip, path, before="", after="", keep=slice(None)):
    ffmpeg(before, "-i", clip.path, "-c copy", after, path)
    return clip.cut(path, keep)


def _variable_rate(path, rng):
    pause, every = rng.randrange(50, 700), rng.randrange(5, 15)
    clock = f"settb=1/1000,setpts='31*N+{pause}*trunc(N/{every})',format=yuv420p"
    clip = make_clip(path, codec=f"{H264} -enc_time_base:v 1/1000", filters=clock)
    clip.times = [(31 * n + pause * (n // every)) / 1000 for n in clip.numbers]
    return clip


def _edit_list(path, rng):
    start = rng.randrange(13, 23)
    return _remux(
        make_clip(path.with_name("whole.mp4")), path, f"-ss {start / 25}", keep=slice(start, None)
    )


def _rotated(turns):
    def make(path, rng):
        return _remux(
            make_clip(path.with_name("stored.mp4"), turns=turns),
            path,
            f"-display_rotation {90 * turns}",
        )

    return make


def _mirrored(path, rng):
    return _remux(
        make_clip(path.with_name("stored.mp4"), filters="hflip,format=yuv420p"),
        path,
        "-display_hflip",
    )


def _anamorphic(path, rng):
    return make_clip(path, size=(256, 96), filters="scale=192:96,setsar=4/3,format=yuv420p")


def _untagged_hd(path, rng):
    return make_clip(
        path, 4, size=(1280, 720), filters=_colours("bt709", "tv") + ",setparams=colorspace=unknown"
    )


def _mid_gop(path, rng):
    """Starts within a GOP, and so also loses the B-frames that lead its first keyframe."""
    clip = make_clip(path, codec=f"{H264}:open-gop=1", gop=8)
    path.write_bytes(path.read_bytes()[packets_of(path)[rng.randrange(1, 4)][0] :])
    return clip.cut(path, slice(8, None))


def _joined(path, rng):
    """The size changes, and the clock starts again."""
    count = rng.randrange(14, 30)
    codec = f"{H264} -mpegts_flags initial_discontinuity"
    head = make_clip(path.with_name("head.ts"), count, codec=codec)
    tail = make_clip(path.with_name("tail.ts"), 30, codec=codec, size=(240, 144), first=count)
    path.write_bytes(head.path.read_bytes() + tail.path.read_bytes())
    numbers = head.numbers + tail.numbers
    return Clip(path, numbers, [n / 25 for n in numbers], head.sizes + tail.sizes)


def _new_settings(path, rng):
    """The second part has codec settings of its own, which are in the header and not the stream."""
    count = rng.randrange(14, 30)
    head = make_clip(path.with_name("head.flv"), count, codec=f"{H264} -output_ts_offset 1")
    later = f"{H264} -output_ts_offset {1 + count / 25}"
    tail = make_clip(path.with_name("tail.flv"), 40, codec=later, size=(240, 144), first=count)
    # FLV announces settings as they come. Its own header has 13 bytes.
    head.path.write_bytes(head.path.read_bytes() + tail.path.read_bytes()[13:])
    ffmpeg("-i", head.path, "-c copy", path)
    numbers = head.numbers + tail.numbers
    return Clip(path, numbers, [n / 25 for n in numbers], head.sizes + tail.sizes)


def _truncated(path, rng):
    """The file ends within a keyframe."""
    clip = make_clip(path, codec=f"{H264} -movflags faststart" if path.suffix == ".mp4" else H264)
    kept = 12 * rng.randrange(1, 4)
    offset, size = packets_of(path)[kept]
    path.write_bytes(path.read_bytes()[: offset + size // 2])
    clip = clip.cut(path, slice(kept))
    clip.damaged = True
    return clip


SPECIAL = {
    "variable_rate.mp4": _variable_rate,
    "edit_list.mp4": _edit_list,
    "turned_90.mov": _rotated(1),
    "turned_180.mov": _rotated(2),
    "turned_270.mov": _rotated(3),
    "mirrored.mov": _mirrored,
    "anamorphic.mp4": _anamorphic,
    "untagged_hd.mp4": _untagged_hd,
    "mid_gop.ts": _mid_gop,
    "joined.ts": _joined,
    "new_settings.mp4": _new_settings,
    "truncated.mp4": _truncated,
    "truncated.mkv": _truncated,
    "truncated.avi": _truncated,
}

AWKWARD = [*PLAIN, *SPECIAL]


def make_awkward(name, folder, seed):
    rng = random.Random(f"{name} {seed}")
    if name in SPECIAL:
        return SPECIAL[name](folder / name, rng)
    settings = {"gop": rng.randrange(6, 17), "rate": rng.choice([24, 25, 30])} | PLAIN[name]
    return make_clip(folder / name, rng.randrange(40, 70), **settings)


def make_blank(path, seconds, rate=30, gop=30):
    """A long clip that is quick to make, for functions that go by `frame_number`."""
    ffmpeg(
        f"-f lavfi -i color=size=32x32:rate={rate}:duration={seconds} -threads 1 -g {gop}",
        "-c:v libx264 -preset ultrafast -metadata",
        f"title={Path(path).stem}",  # So that two clips of one length share no results.
        Path(path),
    )
    return Path(path)


LOOP = 200


def make_long(path, loops, codec=H264):
    """Grainy, with sound, and about 14 kB a frame. Its frames' numbers start over every LOOP."""
    once = path.with_name(f"once {path.stem}.mp4")
    grain = "format=yuv420p,noise=c0s=30:c1s=12:c2s=12:allf=t+u"
    make_clip(once, LOOP, codec=codec.replace("crf 18", "crf 4"), gop=20, filters=grain)
    sound = "-f lavfi -i sine=r=8000 -c:v copy -c:a aac -aac_coder fast"
    ffmpeg(f"-stream_loop {loops - 1} -i", once, sound, f"-t {loops * LOOP / 25}", path)
    once.unlink()
    return path


def make_large(path):
    """Ten black frames, uncompressed: more than the 8 MiB that a sample covers whole."""
    path.write_bytes(
        b"YUV4MPEG2 W1024 H1024 F1:1 Ip A1:1 Cmono\n" + (b"FRAME\n" + bytes(1 << 20)) * 10
    )
    return path


def mark_large(path):
    """Whitens one pixel, which lies between two ranges of the file's sample."""
    with path.open("r+b") as file:
        file.seek(300_000)
        file.write(b"\xff")


def marks_in(rgb):
    return int((rgb[..., 0] > 128).sum())
