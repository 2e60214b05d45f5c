"""HEIC, AVIF, TIFF and animated WebP, and the kinds of picture that are refused."""

import random
import struct
import subprocess
from collections.abc import Callable
from pathlib import Path

import av
import numpy as np
import pytest
from footage import SWATCH, draw, ffmpeg, number_in, swatch_in
from image_files import Item, Tags, box, clap, coded, grid, ispe, write_heif, write_tiff
from PIL import Image, ImageOps
from servers import gateway

import viva

PHOTO = draw(27, 99, 51)
# Smooth, and unlike any turned, mirrored or shifted copy of itself.
ROWS, COLUMNS = np.indices((128, 192))
RAMPS = np.dstack([COLUMNS + 30, ROWS + 60, 220 - ROWS // 2 - COLUMNS // 2]).astype(np.uint8)
GRID = (171, 101)
SHOWN = RAMPS[:101, :171]


def frames_of(path: Path) -> list[np.ndarray]:
    with viva.connect() as db:
        db.ingest("t", path)
        frames = [frame for (frame,) in db.sql("SELECT frame FROM t ORDER BY frame_number")]
        assert db.sql("SELECT height, width, 3 FROM videos(t)").rows() == [frames[0].shape]
    return frames


def assert_shows(path: Path, expected: np.ndarray, within: float = 0) -> None:
    [frame] = frames_of(path)
    assert frame.shape[:2] == expected.shape[:2]
    assert np.abs(frame.astype(float) - np.atleast_3d(expected)).max() <= within


def tiffcp(source: Path, options: str) -> Path:
    copy = source.with_name("copy.tif")
    subprocess.run(["tiffcp", *options.split(), source, copy], check=True, capture_output=True)
    return copy


def tiles_of(folder: Path, kind: str, options: str) -> list[Item]:
    corners = [(y, x) for y in (0, 64) for x in (0, 64, 128)]
    return [coded(folder, RAMPS[y : y + 64, x : x + 64], kind, options) for y, x in corners]


@pytest.fixture(scope="module")
def tiles(tmp_path_factory: pytest.TempPathFactory) -> list[Item]:
    return tiles_of(tmp_path_factory.mktemp("tiles"), "hvc1", "-pix_fmt yuv420p")


@pytest.fixture
def files(tmp_path: Path, tiles: list[Item]) -> Path:
    """A folder with a HEIC in tiles, and a TIFF and a WebP of six numbered frames."""
    (folder := tmp_path / "files").mkdir()
    write_heif(folder / "a.heic", [*tiles, grid(2, 3, GRID)], 7)
    write_tiff(folder / "b.tif", *((draw(n, 96, 48), {}) for n in range(6)))
    first, *rest = (Image.fromarray(draw(n, 96, 48)) for n in range(6))
    times = [200, 50, 0, 1000, 30, 70]
    first.save(folder / "c.webp", save_all=True, append_images=rest, duration=times, lossless=True)
    return folder


@pytest.mark.parametrize(("kind", "pixels"), [("hvc1", "yuv422p10le"), ("av01", "yuv420p")])
def test_grid_is_joined_and_cut_to_its_size(tmp_path: Path, kind: str, pixels: str) -> None:
    items = [*tiles_of(tmp_path, kind, f"-pix_fmt {pixels}"), grid(2, 3, GRID)]
    assert_shows(write_heif(tmp_path / "a", items, 7), SHOWN, within=5)


@pytest.mark.parametrize(
    ("properties", "expected"),
    [
        *(([box(b"irot", bytes([n]))], np.rot90(SHOWN, n)) for n in range(4)),
        ([box(b"imir", b"\0")], SHOWN[::-1]),
        ([box(b"irot", b"\1"), box(b"imir", b"\1")], np.rot90(SHOWN)[:, ::-1]),
        ([box(b"imir", b"\1"), box(b"irot", b"\1")], np.rot90(SHOWN[:, ::-1])),
        ([clap(GRID, 71, 9, 80, 70), box(b"irot", b"\3")], np.rot90(SHOWN[9:79, 71:151], 3)),
        ([box(b"irot", b"\1"), clap(GRID[::-1], 4, 20, 50, 60)], np.rot90(SHOWN)[20:80, 4:54]),
    ],
)
def test_heif_is_cropped_turned_and_mirrored(
    tmp_path: Path, tiles: list[Item], properties: list[bytes], expected: np.ndarray
) -> None:
    path = write_heif(tmp_path / "a.heic", [*tiles, grid(2, 3, GRID, *properties)], 7)
    assert_shows(path, expected, within=5)


def test_heif_gives_its_primary_image(tmp_path: Path, tiles: list[Item]) -> None:
    """Beside each primary image lie larger and smaller ones."""
    turned = Item("iden", b"", [box(b"irot", b"\2")], {b"dimg": [7]})
    with_gain = Item("tmap", bytes(8), [ispe(*GRID)], {b"dimg": [7, 1]})
    items = [*tiles, grid(2, 3, GRID), grid(2, 3, (192, 128)), turned, with_gain]
    for primary, expected in {
        2: RAMPS[:64, 64:128],
        7: SHOWN,
        9: SHOWN[::-1, ::-1],
        10: SHOWN,
    }.items():
        assert_shows(write_heif(tmp_path / f"{primary}.heic", items, primary), expected, within=5)


def test_heif_colours(tmp_path: Path) -> None:
    untag = "setparams=colorspace=unknown:range=tv"
    tile = coded(
        tmp_path,
        draw(1, 96, 64),
        options=f"-vf scale=out_color_matrix=bt709:out_range=pc,format=yuv420p,{untag}",
    )
    full_709 = box(b"colr", b"nclx", struct.pack(">3HB", 1, 13, 1, 0x80))
    tagged = write_heif(tmp_path / "a.heic", [tile, grid(1, 1, (96, 64), full_709)], 2)
    tall = write_heif(tmp_path / "b.heic", [coded(tmp_path, draw(1, 96, 720))], 1)
    for path in (tagged, tall):
        assert swatch_in(frames_of(path)[0]) == pytest.approx(SWATCH, abs=3)


def test_avif_from_ffmpeg_drops_its_alpha(tmp_path: Path) -> None:
    Image.fromarray(np.dstack([RAMPS, ROWS.astype(np.uint8)])).save(tmp_path / "a.png")
    streams = "-filter_complex [0]format=yuv444p10le[c];[0]alphaextract,setparams=colorspace=bt709[a] -map [c] -map [a]"
    ffmpeg(
        "-i",
        tmp_path / "a.png",
        f"{streams} -c:v libaom-av1 -cpu-used 8 -crf 0",
        tmp_path / "a.avif",
    )
    assert_shows(tmp_path / "a.avif", RAMPS, within=3)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK"])
@pytest.mark.parametrize("options", ["-8 -B -c lzw -r 7", "-t -w 32 -l 16 -c zip", "-c zstd"])
def test_tiff_of_any_layout_keeps_its_pixels(tmp_path: Path, mode: str, options: str) -> None:
    image = Image.fromarray(PHOTO).convert(mode)
    if mode.endswith("A"):
        image.putalpha(100)
    image.save(tmp_path / "a.tif")
    assert_shows(tiffcp(tmp_path / "a.tif", options), np.asarray(image.convert("RGB")))


@pytest.mark.parametrize(
    ("mode", "options", "within"),
    [
        ("RGB", "-p separate -t -w 16 -l 16", 0),
        ("CMYK", "-p separate", 0),
        ("RGB", "-c jpeg:100 -r 16", 4),
        ("RGB", "-c jpeg:r:100 -t -w 32 -l 32", 3),
        ("YCbCr", "", 3),
    ],
)
def test_tiff_in_planes_or_ycbcr(tmp_path: Path, mode: str, options: str, within: int) -> None:
    Image.fromarray(SHOWN).convert(mode).save(tmp_path / "a.tif")
    path = tiffcp(tmp_path / "a.tif", options) if options else tmp_path / "a.tif"
    assert_shows(path, SHOWN, within)


@pytest.mark.parametrize(
    ("dtype", "white"),
    [("u2", 65535), ("u4", 4e9), ("i2", 3e4), ("f2", 1), ("f4", 1), ("f4", 255), ("f8", 1)],
)
def test_tiff_with_deep_colours(tmp_path: Path, dtype: str, white: float) -> None:
    rgb = RAMPS.copy()
    rgb[:8] = 255
    path = write_tiff(tmp_path / "a.tif", ((rgb / 255 * white).astype(dtype), {}))
    assert_shows(tiffcp(path, "-8 -B"), rgb, within=2)


@pytest.mark.parametrize(("dtype", "white"), [("u2", 65535), ("f4", 1)])
def test_tiff_with_deep_grey(tmp_path: Path, dtype: str, white: float) -> None:
    levels = np.clip(2 * COLUMNS - 60, 0, 255)
    samples = (levels / 255 * white).astype(dtype)
    assert_shows(tiffcp(write_tiff(tmp_path / "a.tif", (samples, {})), "-8"), levels, within=2)


def test_tiff_with_packed_samples_and_white_for_zero(tmp_path: Path) -> None:
    levels = (COLUMNS // 12).astype(np.uint8)
    page = (levels[:, ::2] << 4 | levels[:, 1::2], {256: [192], 258: [4], 262: [0]})
    for frame in frames_of(write_tiff(tmp_path / "a.tif", page, page)):
        assert np.array_equal(frame[..., 0], 255 - 17 * levels)


@pytest.mark.parametrize("options", ["-c none", "-8", "-c jpeg:100 -r 16"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_tiff_is_upright(tmp_path: Path, orientation: int, options: str) -> None:
    path = write_tiff(tmp_path / "a.tif", (SHOWN, {274: [orientation]}))
    image = Image.fromarray(SHOWN)
    image.getexif()[274] = orientation
    assert_shows(tiffcp(path, options), np.asarray(ImageOps.exif_transpose(image)), within=4)


@pytest.mark.parametrize("pixels", ["rgb48le", "rgba64le", "yuv420p", "monow", "pal8"])
def test_plain_tiff_has_exactly_ffmpegs_pixels(tmp_path: Path, pixels: str) -> None:
    """Cached results rest on them. NUT holds the decoded samples as they are."""
    ffmpeg(
        f"-f lavfi -i testsrc2=98x50,noise=alls=20 -frames:v 1 -pix_fmt {pixels}",
        tmp_path / "a.tif",
    )
    ffmpeg("-i", tmp_path / "a.tif", "-c:v rawvideo", tmp_path / "a.nut")
    assert_shows(tmp_path / "a.tif", frames_of(tmp_path / "a.nut")[0])


def test_pages_are_frames_but_previews_and_masks_are_not(tmp_path: Path) -> None:
    pages = [draw(0, 96, 48), draw(1, 60, 90)[..., 0], draw(2, 120, 30)]
    preview: tuple[np.ndarray, Tags] = (draw(9, 24, 12), {254: [1]})
    mask: tuple[np.ndarray, Tags] = (
        np.zeros((48, 12), np.uint8),
        {254: [4], 256: [96], 258: [1], 262: [4]},
    )
    path = write_tiff(
        tmp_path / "a.tif",
        preview,
        (pages[0], {254: [2]}),
        mask,
        (pages[1], {}),
        preview,
        (pages[2], {}),
    )
    for frame, page in zip(frames_of(path), pages, strict=True):
        assert (frame == np.atleast_3d(page)).all()
    assert_shows(write_tiff(tmp_path / "b.tif", preview, (PHOTO, {})), PHOTO)
    assert_shows(write_tiff(tmp_path / "c.tif", preview), preview[0])


def test_fax_has_square_pixels(tmp_path: Path) -> None:
    page = Image.new("1", (204, 98))
    page.save(
        tmp_path / "a.tif", save_all=True, append_images=[page], compression="group3", dpi=(204, 98)
    )
    assert [frame.shape for frame in frames_of(tmp_path / "a.tif")] == [(98, 98, 3)] * 2


def test_animated_webp_has_its_frames_and_times(db: viva.Database, files: Path) -> None:
    assert np.array_equal(frames_of(files / "c.webp"), [draw(n, 96, 48) for n in range(6)])
    db.ingest("t", files / "c.webp")
    durations = [duration for (duration,) in db.sql("SELECT duration FROM t")]
    assert durations == pytest.approx([0.2, 0.05, 0.1, 1, 0.03, 0.07])


def test_animated_webp_is_upright(tmp_path: Path) -> None:
    first, second = (Image.fromarray(draw(n, 96, 48)) for n in (1, 2))
    (exif := Image.Exif())[274] = 6
    first.save(tmp_path / "a.webp", save_all=True, append_images=[second], lossless=True, exif=exif)
    assert np.array_equal(frames_of(tmp_path / "a.webp"), np.rot90([first, second], -1, (1, 2)))


@pytest.mark.parametrize("alpha", ["", "-map 0 -map 0 -filter:v:1 format=gray"])
def test_avif_sequence_is_one_video(db: viva.Database, tmp_path: Path, alpha: str) -> None:
    raw = "-f rawvideo -pix_fmt rgb24 -s 96x48 -r 5 -i -"
    codec = "-pix_fmt:v:0 yuv420p -colorspace bt470bg -c:v libaom-av1 -cpu-used 8 -crf 5"
    frames = np.array([draw(n, 96, 48) for n in range(4)])
    ffmpeg(raw, alpha, codec, tmp_path / "a.avif", stdin=frames.tobytes())
    assert [number_in(frame) for frame in frames_of(tmp_path / "a.avif")] == [0, 1, 2, 3]
    db.ingest("t", tmp_path / "a.avif")
    assert [time for (time,) in db.sql("SELECT time FROM t")] == pytest.approx([0, 0.2, 0.4, 0.6])


@pytest.mark.parametrize("name", ["b.tif", "c.webp"])
def test_frames_are_exported(db: viva.Database, tmp_path: Path, files: Path, name: str) -> None:
    db.ingest("t", files / name)
    images = db.sql("SELECT frame FROM t").to_images(tmp_path / "images")
    assert [number_in(np.asarray(Image.open(path))) for path in images] == [0, 1, 2, 3, 4, 5]
    [clip] = db.sql("SELECT time_window FROM t WHERE frame_number >= 4").to_clips(tmp_path / "out")
    with av.open(clip) as file:
        assert [number_in(f.to_ndarray(format="rgb24")) for f in file.decode(video=0)] == [4, 5]


def test_heic_serves_as_an_example(db: viva.Database, files: Path) -> None:
    @db.function
    def corner(frame: np.ndarray) -> np.ndarray:
        return frame[:40, :40].ravel() - 128.0

    Image.fromarray(SHOWN).save(files / "same.png")
    db.ingest("t", [files / "b.tif", files / "same.png"])
    query = "SELECT video FROM t WHERE similarity(corner(frame), ?) > 0.99"
    [(video,)] = db.sql(query, [files / "a.heic"])
    assert video.endswith("same.png")


@pytest.mark.parametrize("name", ["b.tif", "c.webp"])
def test_remote_frames_come_in_any_order(tmp_path: Path, files: Path, name: str) -> None:
    with gateway(files) as server, viva.connect(video_cache=tmp_path / "cache") as db:
        db.ingest("t", f"{server.url}/{name}")
        rows = db.sql("SELECT frame_number, frame FROM t WHERE frame_number <> 3 ORDER BY 1 DESC")
        assert [number_in(frame) for _, frame in rows] == [5, 4, 2, 1, 0]


@pytest.mark.parametrize("name", ["b.tif", "c.webp"])
def test_cut_off_file_gives_its_whole_frames(db: viva.Database, files: Path, name: str) -> None:
    data = (files / name).read_bytes()
    end = data.rindex(b"ANMF") + 40 if name == "c.webp" else len(data) * 5 // 6 + 20
    (files / name).write_bytes(data[:end])
    with pytest.warns(viva.VivaWarning, match="is damaged.*5 readable frames"):
        db.ingest("t", files / name)
    assert [number_in(frame) for (frame,) in db.sql("SELECT frame FROM t")] == [0, 1, 2, 3, 4]


def test_cut_off_heic_gives_its_whole_tiles(files: Path) -> None:
    (files / "a.heic").write_bytes((files / "a.heic").read_bytes()[:-10])
    with pytest.warns(viva.VivaWarning, match="is damaged"):
        [frame] = frames_of(files / "a.heic")
    assert np.abs(frame[:60].astype(int) - SHOWN[:60]).max() <= 5
    assert frame[70:, 135:].max() == 0


@pytest.mark.filterwarnings("ignore::viva.VivaWarning")
@pytest.mark.parametrize("name", ["a.heic", "b.tif", "c.webp"])
def test_corrupt_headers_are_survived_quietly(
    files: Path, name: str, capfd: pytest.CaptureFixture[str]
) -> None:
    whole = (files / name).read_bytes()
    rng = random.Random(name)
    readable = 0
    for i in range(25):
        data = bytearray(whole)
        for _ in range(3):
            data[rng.randrange(3000 if name == "a.heic" else 150)] = rng.randrange(256)
        (path := files / f"{i}.bin").write_bytes(data)
        with viva.connect() as db:
            try:
                db.ingest("t", path)
                readable += db.sql("SELECT count(frame) FROM t").rows()[0][0]
            except viva.MediaError as error:
                assert path.name in str(error)
    assert readable > 0
    assert capfd.readouterr() == ("", "")


def test_huge_image_is_refused(db: viva.Database, files: Path, tiles: list[Item]) -> None:
    write_heif(files / "a.heic", [*tiles, grid(2, 3, (16000, 16000))], 7)
    write_tiff(files / "b.tif", (PHOTO, {}), (PHOTO, {256: [70000]}))
    webp = (files / "c.webp").read_bytes()
    (files / "c.webp").write_bytes(webp[:24] + (15999).to_bytes(3, "little") * 2 + webp[30:])
    for path in files.iterdir():
        with pytest.raises(viva.MediaError, match="the limit is 16384"):
            db.ingest("t", path)


MOSAIC: Tags = {262: [32803], 33421: [2, 2], 33422: [0, 1, 1, 2]}
DNG: Tags = {50706: [1, 4, 0, 0]}
SENSOR = np.full((32, 48), 30000, np.uint16)


def write_nef(path: Path) -> None:
    """A preview, with the sensor's data in a directory below it."""
    below = write_tiff(path, (PHOTO, {254: [1], 330: [0]})).stat().st_size
    write_tiff(path, (PHOTO, {254: [1], 330: [below]}), (SENSOR, MOSAIC | {259: [34713]}))


@pytest.mark.parametrize(
    ("kind", "write"),
    [
        ("PDF", lambda path: Image.fromarray(PHOTO).save(path, "PDF")),
        ("PostScript", lambda path: Image.fromarray(PHOTO).save(path, "EPS")),
        ("PSD", lambda path: path.write_bytes(b"8BPS\0\1" + bytes(60))),
        ("SVG", lambda path: path.write_text('<?xml version="1.0"?>\n<svg width="9"/>')),
        ("CR2", lambda path: path.write_bytes(b"II*\0\x10\0\0\0CR\2\0" + bytes(60))),
        ("CR3", lambda path: path.write_bytes(box(b"ftyp", b"crx ", bytes(4), b"crx isom"))),
        ("NEF", write_nef),
        ("DNG", lambda path: write_tiff(path, (SENSOR, MOSAIC | DNG | {259: [52546]}))),
        ("TIFF with compression", lambda path: write_tiff(path, (PHOTO, {259: [34712]}))),
        ("overlaid layers", lambda path: write_heif(path, [Item("iovl", bytes(16), [])], 1)),
    ],
)
def test_refusal_names_the_kind(
    db: viva.Database, tmp_path: Path, kind: str, write: Callable[[Path], object]
) -> None:
    write(tmp_path / "file")
    with pytest.raises(viva.MediaError) as refusal:
        db.ingest("t", tmp_path / "file")
    reason = str(refusal.value).rpartition("file: ")[2]
    assert kind in reason and "damaged" not in reason


def test_dng_that_ffmpeg_develops_is_read(tmp_path: Path) -> None:
    [frame] = frames_of(write_tiff(tmp_path / "a.dng", (SENSOR, MOSAIC | DNG)))
    assert frame.shape == (32, 48, 3) and 100 < frame.mean() < 200
