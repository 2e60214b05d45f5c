"""A frame is what a player shows: its crop, its shape, its way up and its levels."""

import struct
import zlib

import av
import numpy as np
import pytest
from footage import draw, ffmpeg
from PIL import Image, ImageOps
from test_models import make_probe

import viva

PATTERN = "-f lavfi -i testsrc2=s=160x120:r=25:d=0.08"
X264 = "-c:v libx264 -preset ultrafast"
X265 = "-c:v libx265 -preset ultrafast -x265-params log-level=none:pools=none:lossless=1"


def shown(path):
    """The first frame, whose size videos(t) must give."""
    with viva.connect(threads=1) as db:
        db.ingest("t", path)
        [(frame,)] = db.sql("SELECT frame FROM t WHERE frame_number = 0")
        assert db.sql("SELECT height, width FROM videos(t)").rows() == [frame.shape[:2]]
    return frame


def distance(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


def add_box(path, name, body):
    """Appends a box to the sample description of an MP4 file whose `moov` comes last."""
    data = bytearray(path.read_bytes())
    at = data.rindex(b"moov")
    for parent in [b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", None]:
        at = data.index(parent, at) if parent else at + 16
        end = at - 4 + (size := int.from_bytes(data[at - 4 : at]))
        data[at - 4 : at] = (size + 8 + len(body)).to_bytes(4)
    data[end:end] = (8 + len(body)).to_bytes(4) + name + body
    path.write_bytes(data)


def add_crop(path, x, y, width, height, stored=(160, 120)):
    centre = (2 * x + width - stored[0], 2, 2 * y + height - stored[1], 2)
    add_box(path, b"clap", struct.pack(">8i", width, 1, height, 1, *centre))


def remux(path, name, before=""):
    ffmpeg(before, "-i", path, "-c copy", copy := path.with_name(name))
    return copy


def patch(path, marker, offset, replacement):
    data = bytearray(path.read_bytes())
    at = data.rindex(marker) + offset
    data[at : at + len(replacement)] = replacement
    path.write_bytes(data)


# Crops


@pytest.mark.parametrize("box", [(20, 20, 120, 80), (0, 0, 100, 120), (13, 7, 101, 75)])
@pytest.mark.parametrize("codec", [X264, "-c:v rawvideo -pix_fmt uyvy422", "-c:v qtrle"])
def test_container_crops(tmp_path, codec, box):
    ffmpeg(PATTERN, codec, path := tmp_path / "a.mov")
    x, y, width, height = box
    expected = shown(path)[y : y + height, x : x + width]
    add_crop(path, *box)
    assert distance(shown(path), expected) < 1
    if codec == X264:
        assert distance(shown(remux(path, "a.mkv")), expected) < 1
        turned = remux(path, "turned.mp4", "-display_rotation 90")
        assert distance(shown(turned), np.rot90(expected)) < 1


def test_cropped_anamorphic_video_is_stretched(tmp_path):
    ffmpeg(PATTERN, "-vf setsar=3/2", X264, path := tmp_path / "a.mp4")
    expected = shown(path)[10:70, 30:210]
    add_crop(path, 20, 10, 120, 60)  # It has the shape that the whole picture is shown in.
    assert distance(shown(path), expected) < 2
    assert distance(shown(remux(path, "a.mkv")), expected) < 2


def test_track_size_of_the_cropped_picture_stretches_nothing(tmp_path):
    ffmpeg(PATTERN, "-vf setsar=0", X264, path := tmp_path / "a.mp4")
    add_crop(path, 20, 20, 120, 80)
    patch(path, b"tkhd", 80, struct.pack(">2I", 120 << 16, 80 << 16))
    assert shown(path).shape == (80, 120, 3)


def test_padding_is_not_cropped_twice(tmp_path):
    ffmpeg(PATTERN, X264, path := tmp_path / "a.mp4")
    expected = shown(path)
    patch(path, b"avc1", 30, struct.pack(">H", 128))
    assert np.array_equal(shown(path), expected)
    add_crop(path, 0, 0, 160, 120, stored=(160, 128))
    assert np.array_equal(shown(path), expected)


@pytest.mark.parametrize(
    ("codec", "name"), [(X264, "h264"), (X265.replace(":lossless=1", ""), "hevc")]
)
def test_stream_crops_where_the_header_does_not(tmp_path, codec, name):
    ffmpeg("-f lavfi -i testsrc2=s=160x128:d=0.08", codec, whole := tmp_path / "whole.mp4")
    crop = f"-bsf:v {name}_metadata=crop_left=10:crop_right=6:crop_top=4:crop_bottom=20"
    ffmpeg("-i", whole, "-c copy", crop, path := tmp_path / "a.mp4")
    assert distance(shown(path), shown(whole)[4:-20, 10:-6]) < 1


@pytest.mark.parametrize(
    ("options", "name", "width"),
    [
        (X264, "a.mxf", 160),
        (f"-vf setsar=3/2 {X264}", "a.mxf", 240),
        ("-c:v mpeg2video", "a.mxf", 160),
        (f"-vf setsar=3/2 {X264}", "a.ts", 240),
        ("-vf setsar=3/2", "a.mjpeg", 240),
        ("-vf setsar=3/2 -c:v mjpeg", "a.avi", 240),
        ("-vf setsar=3/2 -frames:v 1", "a.jpg", 240),
        ("-vf setsar=3/2 -frames:v 1", "a.png", 240),
    ],
)
def test_size_is_that_of_the_picture(tmp_path, options, name, width):
    ffmpeg(PATTERN, options, tmp_path / name)
    assert shown(tmp_path / name).shape == (120, width, 3)


def test_mxf_hides_the_lines_above_its_display_rectangle(tmp_path):
    """IMX stores 32 lines of the blanking interval, which are white here."""
    ffmpeg(
        "-f lavfi -i color=black:s=720x576:r=25:d=0.04 -vf pad=720:608:0:32:white,setfield=tff",
        "-aspect 4:3 -c:v mpeg2video -pix_fmt yuv422p -g 1 -flags +ildct+low_delay -b:v 30M",
        "-minrate 30M -maxrate 30M -bufsize 1200k -rc_init_occupancy 1200k -f mxf_d10",
        path := tmp_path / "a.mxf",
    )
    frame = shown(path)
    assert frame.shape == (576, 768, 3) and frame.max() < 10


# Still images


@pytest.mark.parametrize("dpi", [(72, 1), (96, 72), (200, 300)])
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp"])
def test_print_density_stretches_nothing(tmp_path, suffix, dpi):
    Image.fromarray(draw(5, 96, 48)).save(path := tmp_path / f"a.{suffix}", dpi=dpi)
    assert distance(shown(path), draw(5, 96, 48)) < 4


def exif_of(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_exif_orientation(tmp_path, suffix, orientation):
    stored = Image.fromarray(draw(27, 96, 48))
    stored.save(path := tmp_path / f"a.{suffix}", exif=exif_of(orientation))
    stored.info["exif"] = exif_of(orientation).tobytes()
    assert distance(shown(path), np.asarray(ImageOps.exif_transpose(stored))) < 6


def test_exif_in_unusual_places(tmp_path):
    stored = Image.fromarray(draw(27, 96, 48))
    exif = exif_of(6).tobytes()  # With JPEG's name for it in front.
    stored.save(jpeg := tmp_path / "a.jpg", exif=exif)
    comment = b"\xff\xfe\xff\xff" + bytes(0xFFFD)
    jpeg.write_bytes(b"\xff\xd8" + 2 * comment + jpeg.read_bytes()[2:])
    stored.save(png := tmp_path / "a.png")
    chunk = b"eXIf" + exif[6:]
    chunk = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    png.write_bytes(png.read_bytes()[:-12] + chunk + png.read_bytes()[-12:])
    stored.save(webp := tmp_path / "a.webp", exif=exif[:6] + exif, lossless=True)
    assert b"Exif\0\0" in webp.read_bytes()
    for path in (jpeg, png, webp):
        assert distance(shown(path), np.rot90(stored, -1)) < 6


# HDR

COLOURS = np.array([(0, 0, 0), (40, 40, 40), (128, 128, 128), (190, 60, 40), (50, 160, 70)])
COLOURS = np.vstack([COLOURS, (40, 70, 190), (200, 150, 120)])
# From ITU-R BT.2087.
TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]])
LUMA = np.array([0.2627, 0.678, 0.0593])


def pq(nits):
    power = (nits / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(nits):
    scene = nits / 1000 * np.maximum(nits @ LUMA / 1000, 1e-9)[:, None] ** (-0.2 / 1.2)
    bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


def make_hdr(path, curve, depth=10, codec=X265, tagged=True):
    """Bars of COLOURS, and then of reference white, 400 and 1,000 cd/m². Each is 32 pixels wide."""
    levels = COLOURS / 255
    light = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    signal = curve(np.vstack([203 * light @ TO_BT2020.T, np.outer([203, 400, 1000], [1, 1, 1])]))
    y = signal @ LUMA
    yuv = [16 + 219 * y, 128 + 224 * (signal[:, 2] - y) / 1.8814]
    yuv.append(128 + 224 * (signal[:, 0] - y) / 1.4746)
    planes = [
        np.tile(np.round(plane * 2 ** (depth - 8)).repeat(size), size).astype("<u2")
        for plane, size in zip(yuv, [32, 16, 16], strict=True)
    ]
    transfer = "smpte2084" if curve is pq else "arib-std-b67"
    tags = f"-vf setparams=color_trc={transfer}:color_primaries=bt2020:colorspace=bt2020nc"
    raw = f"-f rawvideo -pix_fmt yuv420p{depth}le -s 320x32 -i -"
    ffmpeg(raw, tags if tagged else "", codec, path, stdin=np.concatenate(planes).tobytes())
    return path


def check_bars(frame, tolerance=2):
    bars = frame[frame.shape[0] // 2, 16::32].astype(int)
    assert np.abs(bars[:-3] - COLOURS).max() <= tolerance
    assert np.ptp(bars[-3:], axis=1).max() <= tolerance
    white, brighter, brightest = bars[-3:, 1]
    assert 225 < white < brighter < brightest


@pytest.mark.parametrize("depth", [10, 12])
@pytest.mark.parametrize("curve", [pq, hlg])
def test_hdr_has_the_colours_that_it_was_made_from(tmp_path, curve, depth):
    check_bars(shown(make_hdr(tmp_path / "a.mp4", curve, depth)))


@pytest.mark.parametrize("codec", [X265, f"{X264} -qp 0", "-c:v libvpx-vp9 -lossless 1"])
@pytest.mark.parametrize(("curve", "code"), [(pq, 16), (hlg, 18)])
def test_hdr_that_only_the_container_tags(tmp_path, codec, curve, code):
    path = make_hdr(tmp_path / "a.mp4", curve, codec=codec, tagged=False)
    add_box(path, b"colr", b"nclx" + struct.pack(">3HB", 9, code, 9, 0))
    check_bars(shown(path))


def test_hdr_in_rgb(tmp_path):
    video = make_hdr(tmp_path / "a.mkv", pq, 12)
    ffmpeg("-i", video, "-pix_fmt rgb48be", path := tmp_path / "a.png")
    check_bars(shown(path), tolerance=5)


def test_dolby_vision_without_a_base_picture_is_reported(db, tmp_path):
    path = make_hdr(tmp_path / "a.mp4", pq, tagged=False)
    add_box(path, b"dvcC", struct.pack(">2BH20x", 1, 0, 5 << 9 | 1 << 3 | 0b101))
    with pytest.warns(viva.VivaWarning, match="Dolby Vision"):
        db.ingest("t", path)


def test_a_clip_of_cropped_hdr_is_an_ordinary_video(db, tmp_path):
    add_crop(path := make_hdr(tmp_path / "a.mp4", hlg), 0, 7, 320, 16, stored=(320, 32))
    db.ingest("t", path)
    [clip] = db.sql("SELECT time_window FROM t").to_clips(tmp_path / "out")
    with av.open(clip) as file:
        frame = next(file.decode(video=0))
        assert frame.height == 16 and file.streams.video[0].codec_context.color_trc not in (16, 18)
        check_bars(frame.to_ndarray(format="rgb24"), tolerance=8)


# Deep grey

RAMP = np.linspace(0, 1, 64 * 48).reshape(48, 64)


def make_grey(path, *frames, pixels="gray16le", codec="-c:v ffv1"):
    data = np.array(frames).astype("<f4" if "f32" in pixels else "<u2").tobytes()
    raw = f"-f rawvideo -pix_fmt {pixels} -s 64x48 -i - -strict -2"
    ffmpeg(raw, codec, path, stdin=data)
    return path


@pytest.mark.parametrize(
    ("name", "codec"), [("a.png", ""), ("a.tif", ""), ("a.y4m", ""), ("a.mkv", "-c:v ffv1")]
)
def test_thermal_counts_get_their_contrast(tmp_path, name, codec):
    counts = 29_000 + 500 * RAMP
    counts[20, 20:22] = 0, 65_535  # A dead pixel, and a stuck one.
    frame = shown(make_grey(tmp_path / name, counts, codec=codec))
    assert distance(frame[..., 0], 255 * RAMP) < 1.5


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_a_picture_that_fills_its_bits_keeps_its_look(tmp_path, bits):
    picture = 0.2 + 0.6 * RAMP
    frame = shown(make_grey(tmp_path / "a.mkv", (2**bits - 1) * picture))
    assert distance(frame[..., 0], 255 * picture) < 1


def test_a_dark_picture_that_was_widened_from_8_bits_stays_dark(tmp_path):
    levels = np.round(20 * RAMP)
    assert distance(shown(make_grey(tmp_path / "a.mkv", 257 * levels))[..., 0], levels) < 1


def test_each_grey_frame_has_a_range_of_its_own(db, tmp_path):
    db.ingest("t", make_grey(tmp_path / "a.mkv", 7800 + 300 * RAMP, 9000 + 900 * RAMP, 0 * RAMP))
    first, second, flat = (frame[..., 0] for (frame,) in db.sql("SELECT frame FROM t"))
    assert distance(first, 255 * RAMP) < 1.5 and distance(second, 255 * RAMP) < 1.5
    assert not flat.any()


@pytest.mark.parametrize(
    ("values", "expected"), [(-5 + 40 * RAMP, RAMP), (0.25 + RAMP / 2, 0.25 + RAMP / 2)]
)
def test_float_grey(tmp_path, values, expected):
    values, expected = values.copy(), expected.copy()
    values[24, :3], expected[24, :3] = (np.nan, -np.inf, np.inf), (0, 0, 1)
    path = make_grey(tmp_path / "a.mov", values, pixels="grayf32le", codec="-c:v exr")
    frame = shown(path)[..., 0]
    assert distance(frame, 255 * expected) < 1.5 and list(frame[24, :3]) == [0, 0, 255]


def test_a_model_sees_what_the_user_does(db, tmp_path):
    size = (40, 24)
    resize = {"width": size[0], "height": size[1]}
    steps = {"resize": resize, "filter": "bilinear", "mean": [0] * 3, "std": [1] * 3}
    places = make_probe(tmp_path / "probe", steps, size)
    db.create_model("probe", tmp_path / "probe")
    files = [make_hdr(tmp_path / "hdr.mp4", pq), make_grey(tmp_path / "a.mkv", 7800 + 500 * RAMP)]
    for x in (40, 41):
        ffmpeg(PATTERN, "-frames:v 1", X264, path := tmp_path / f"{x}.mp4")
        add_crop(path, x, 30, 100, 60)
        files.append(remux(path, f"turned {x}.mp4", "-display_rotation 90"))
    db.ingest("t", files)
    rows = db.sql("SELECT frame, probe(frame) FROM t").rows()
    assert len(rows) == 4
    for frame, samples in rows:
        resized = np.asarray(Image.fromarray(frame).resize(size, Image.Resampling.BILINEAR))
        seen = 255 * np.ravel([found.box[:2] for found in samples])
        assert distance(resized.transpose(2, 0, 1).ravel()[places], seen) < 3
