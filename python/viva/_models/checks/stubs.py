"""Packages that always give one answer, for checking a model apart from its partner."""

import math
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from viva._models.package import describe_graph


def protobuf(*fields: tuple[int, int | str | bytes]) -> bytes:
    """Encodes (number, value) pairs. The `onnx` package is no dependency of the built-ins."""

    def varint(n: int) -> bytes:
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    def field(number: int, value: int | str | bytes) -> bytes:
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        data = value.encode() if isinstance(value, str) else value
        return varint(number << 3 | 2) + varint(len(data)) + data

    return b"".join(field(*pair) for pair in fields)


@dataclass(frozen=True)
class Stub:
    """A graph whose output has this shape, and is 0 but for a 1 at its end."""

    shape: tuple[int, ...]
    fields: dict[str, Any]

    def write(self, folder: Path) -> dict[str, Any]:
        # The numbers are those of the fields in onnx.proto.
        values = bytes(4 * (math.prod(self.shape) - 1)) + struct.pack("<f", 1)
        answer = protobuf(*((1, side) for side in self.shape), (2, 1), (8, "answer"), (9, values))
        floats = protobuf((1, protobuf((1, 1))))
        graph = protobuf(
            (1, protobuf((1, "answer"), (2, "output"), (4, "Identity"))),
            (5, answer),
            (11, protobuf((1, "input"), (2, floats))),
            (12, protobuf((1, "output"), (2, floats))),
        )
        file = folder / "model.onnx"
        file.write_bytes(protobuf((1, 7), (7, graph), (8, protobuf((2, 13)))))
        return {"graphs": {"main": describe_graph(file, "onnx")}, "batch_size": 1, **self.fields}


_ANY_CROP = {"crop": {"width": 8, "height": 8}, "box_scale": 1, "mean": [0] * 3, "std": [1] * 3}

# By the built-in that each serves.
STUBS = {
    "face_recognition": Stub(
        (1, 1),
        {
            "task": "face_recognition",
            "preprocessing": _ANY_CROP,
            "dimensions": 1,
            "thresholds": {"floor": 0, "default": 0.5},
        },
    ),
    "ocr": Stub(
        (1, 1, 2),
        {
            "task": "text_recognition",
            "preprocessing": {"height": 8, "min_width": 8},
            "labels": ["text"],
            "thresholds": {"floor": 0.5},
        },
    ),
}
