"""Hashes of bulk data: arrays, tensors and files. Each leaves a watch that spares hashing again."""

import hashlib
import os
import pickle
import stat
import sys
import time
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from viva._versioning.watches import BYTES_AN_ITEM, Watches

_TENSOR_BYTES_SAMPLED = 4096
# A file's times move in ticks, so a write just after another may leave them as they are.
_TICK_NS = 20_000_000
_COST_OF_A_STAT = 100
_WEIGHTS = (
    *(".bin", ".caffemodel", ".ckpt", ".engine", ".gguf", ".h5", ".joblib", ".keras", ".npy"),
    *(".npz", ".onnx", ".pb", ".pkl", ".pt", ".pt2", ".pth", ".safetensors", ".tflite"),
    *(".torchscript", ".weights"),
)


def digest_of(description: object) -> str:
    return hashlib.sha256(ascii(description).encode()).hexdigest()[:32]


def describe_array(array: np.ndarray, watches: Watches) -> object:
    # NumPy does not count writes, so only a pass over the bytes can tell of one.
    watches.equal(
        lambda: (array.shape, array.dtype, zlib.crc32(_bytes_of(array))),
        array.nbytes // BYTES_AN_ITEM,
    )
    return array.shape, str(array.dtype), hashlib.sha256(_bytes_of(array)).hexdigest()


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def describe_tensor(tensor: Any, watches: Watches) -> object:
    torch = sys.modules["torch"]

    def read() -> Any:
        plain = tensor.dequantize() if tensor.is_quantized else tensor.detach().to_dense()
        return plain.cpu().contiguous().reshape(-1).view(torch.uint8).numpy()

    data = read()
    if tensor.is_inference() or tensor.is_quantized or tensor.layout != torch.strided:
        watches.equal(lambda: zlib.crc32(read()), data.nbytes // BYTES_AN_ITEM)
    else:
        watches.equal(lambda: (tensor._version, tensor.data_ptr(), tensor.shape), 100)
    if tensor.layout == torch.strided and data.ctypes.data == tensor.data_ptr():
        # PyTorch does not count a write through `.data`. An odd step meets every byte of a number.
        watches.equal(data[:: data.size // _TENSOR_BYTES_SAMPLED | 1].tobytes, 200)
    return tuple(tensor.shape), str(tensor.dtype), hashlib.sha256(data).hexdigest()


def watch_pickle(value: object, watches: Watches) -> None:
    """For an object that shows its state only by being pickled."""
    size = 0

    def checksums() -> list[int]:
        nonlocal size
        buffers: list[pickle.PickleBuffer] = []
        head = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        pieces = [memoryview(head), *(buffer.raw() for buffer in buffers)]
        size = sum(piece.nbytes for piece in pieces)
        return list(map(zlib.crc32, pieces))

    try:
        known = checksums()
        watches.add(lambda: checksums() == known, 1000 + size // BYTES_AN_ITEM)
    except Exception:  # noqa: BLE001 - it holds a lambda, say, and so is described anew each time.
        watches.add(lambda: False, sys.maxsize)


def is_weights(path: str) -> bool:
    return path.lower().endswith(_WEIGHTS)


def files_at(path: str, watches: Watches) -> list[str]:
    """The file that the text names, or the weights and settings in a model's folder."""
    if not {".", os.sep} & set(path) and _kind_of(path) is None:
        return []  # A plain word is not worth watching for a file of that name.
    mode = watches.equal(lambda: _kind_of(path), _COST_OF_A_STAT)
    if mode == stat.S_IFDIR and os.path.basename(path.rstrip(os.sep)) not in ("", ".", ".."):
        names = watches.equal(lambda: sorted(os.listdir(path)), _COST_OF_A_STAT)
        kept = [name for name in names if is_weights(name) or name.endswith(".json")]
        return [os.path.join(path, name) for name in kept] if any(map(is_weights, kept)) else []
    return [path] if mode == stat.S_IFREG else []


@dataclass(frozen=True)
class _HashedFile:
    stamp: tuple[int, ...] | None  # None if it is too recent to rely on.
    content: str
    digest: str


_files: dict[str, _HashedFile] = {}


def describe_file(path: str, watches: Watches) -> str:
    """The hash of its content, unless this process has seen it with another.

    The process may then still hold what it loaded before, so the digest covers both.
    """
    stamp = watches.equal(lambda: _stamp_of(path), _COST_OF_A_STAT)
    known = _files.get(whole_path := os.path.abspath(path))
    if known is None or known.stamp != stamp:
        is_recent = 0 <= time.time_ns() - stamp[-1] < _TICK_NS
        with open(path, "rb") as file:
            content = digest = hashlib.file_digest(file, "sha256").hexdigest()
        if known:
            digest = (
                known.digest if known.content == content else digest_of((known.digest, content))
            )
        known = _files[whole_path] = _HashedFile(None if is_recent else stamp, content, digest)
    if known.stamp is None:
        watches.add(lambda: False)
    return known.digest


def _bytes_of(array: np.ndarray) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _kind_of(path: str) -> int | None:
    try:
        return stat.S_IFMT(os.stat(path).st_mode)
    except (OSError, ValueError):
        return None


def _stamp_of(path: str) -> tuple[int, ...]:
    found = os.stat(path)
    return found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
