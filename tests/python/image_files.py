"""Writes the kinds of HEIF and TIFF that neither ffmpeg nor Pillow does."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from footage import ffmpeg

ENCODERS = {
    "hvc1": (b"hvcC", "libx265 -preset ultrafast -x265-params log-level=none:lossless=1"),
    "av01": (b"av1C", "libaom-av1 -cpu-used 8 -crf 0"),
}


def box(kind: bytes, *parts: bytes) -> bytes:
    body = b"".join(parts)
    return struct.pack(">I4s", len(body) + 8, kind) + body


def body_of(data: bytes, kind: bytes) -> bytes:
    start = data.index(kind) + 4
    return data[start : start - 8 + int.from_bytes(data[start - 8 : start - 4])]


def ispe(width: int, height: int) -> bytes:
    return box(b"ispe", struct.pack(">III", 0, width, height))


def clap(size: tuple[int, int], left: int, top: int, width: int, height: int) -> bytes:
    offsets = (2 * left + width - size[0], 2, 2 * top + height - size[1], 2)
    return box(b"clap", struct.pack(">8i", width, 1, height, 1, *offsets))


@dataclass
class Item:
    kind: str
    data: bytes
    properties: list[bytes]
    references: dict[bytes, Sequence[int]] = field(default_factory=dict)  # Items count from 1.


def coded(
    folder: Path, rgb: np.ndarray, kind: str = "hvc1", options: str = "-pix_fmt yuv420p"
) -> Item:
    height, width, _ = rgb.shape
    settings, encoder = ENCODERS[kind]
    source = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -i -"
    ffmpeg(f"{source} {options} -c:v {encoder}", folder / "item.mp4", stdin=rgb.tobytes())
    data = (folder / "item.mp4").read_bytes()
    properties = [box(settings, body_of(data, settings)), ispe(width, height)]
    return Item(kind, body_of(data, b"mdat"), properties)


def grid(rows: int, columns: int, size: tuple[int, int], *properties: bytes) -> Item:
    """Its tiles are the file's first items."""
    description = struct.pack(">HBBHH", 0, rows - 1, columns - 1, *size)
    tiles = range(1, rows * columns + 1)
    return Item("grid", description, [ispe(*size), *properties], {b"dimg": tiles})


def write_heif(path: Path, items: Sequence[Item], primary: int) -> Path:
    """As in a phone's files, a grid's description lies in the header. Other items have two pieces."""
    properties = list(dict.fromkeys(p for item in items for p in item.properties))
    brand = b"avif" if items[0].kind == "av01" else b"heic"

    def header(start: int) -> bytes:
        infe = iloc = iref = ipma = idat = b""
        for number, item in enumerate(items, 1):
            infe += box(b"infe", struct.pack(">IHH4sx", 2 << 24, number, 0, item.kind.encode()))
            if item.kind == "grid":
                iloc += struct.pack(">4H2I", number, 1, 0, 1, len(idat), len(item.data))
                idat += item.data
            elif item.data:
                pieces = (start, 5, start + 5, len(item.data) - 5)
                iloc += struct.pack(">4H4I", number, 0, 0, 2, *pieces)
                start += len(item.data)
            for kind, to in item.references.items():
                iref += box(kind, struct.pack(f">{len(to) + 2}H", number, len(to), *to))
            ipma += struct.pack(">HB", number, len(item.properties))
            ipma += bytes(properties.index(p) + 1 for p in item.properties)
        located = sum(bool(item.data) for item in items)
        return box(b"ftyp", brand, bytes(4), b"mif1", brand) + box(
            b"meta",
            bytes(4),
            box(b"hdlr", bytes(8), b"pict", bytes(13)),
            box(b"pitm", struct.pack(">IH", 0, primary)),
            box(b"iinf", struct.pack(">IH", 0, len(items)), infe),
            box(b"iref", bytes(4), iref),
            box(
                b"iprp",
                box(b"ipco", *properties),
                box(b"ipma", struct.pack(">II", 0, len(items)), ipma),
            ),
            box(b"idat", idat),
            box(b"iloc", struct.pack(">IHH", 1 << 24, 0x4400, located), iloc),
        )

    data = [item.data for item in items if item.kind != "grid"]
    path.write_bytes(header(len(header(0)) + 8) + box(b"mdat", *data))
    return path


Tags = dict[int, Sequence[int]]


def write_tiff(path: Path, *pages: tuple[np.ndarray, Tags]) -> Path:
    """Each page is its samples, and the tags to add or replace. Its directory precedes its data."""
    out = bytearray(b"II*\0\x08\0\0\0")
    for number, (samples, given) in enumerate(pages, 1):
        height, width, count = np.atleast_3d(samples).shape
        tags: Tags = {256: [width], 257: [height], 258: [8 * samples.itemsize] * count, 259: [1]}
        tags |= {262: [2 if count >= 3 else 1], 273: [0], 277: [count], 278: [height]}
        tags |= {279: [samples.nbytes], 339: [" uif".index(samples.dtype.kind)] * count} | given
        start = len(out) + 6 + 12 * len(tags)
        tags[273] = [start]
        entries, after = b"", samples.tobytes() + bytes(samples.nbytes % 2)
        for tag, values in sorted(tags.items()):
            code, kind = ("B", 1) if tag in (33422, 50706) else ("H", 3)
            if tag in (254, 256, 257, 273, 278, 279, 330):
                code, kind = "I", 4
            value = struct.pack(f"<{len(values)}{code}", *values)
            if len(value) > 4:
                value, after = struct.pack("<I", start + len(after)), after + value
            entries += struct.pack("<HHI4s", tag, kind, len(values), value)
        following = 0 if number == len(pages) else start + len(after)
        out += struct.pack("<H", len(tags)) + entries + struct.pack("<I", following) + after
    path.write_bytes(out)
    return path
