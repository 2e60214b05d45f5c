"""A million vectors: the index against the exact search, and against Faiss by itself.

The vectors lie around 2,000 topics in a space of 32 dimensions, with noise in all 384. Queries are
new draws, and none is a stored vector. Bare Faiss is `bare_faiss.cc`, on the index that VIVA built.
"""

import argparse
import ctypes
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from harness import BUILD, ffmpeg
from numpy.typing import NDArray

import viva

DIMENSIONS, LATENT, TOPICS, VIDEOS, K = 384, 32, 2000, 100, 10
NEAREST = f"SELECT serial, frame_number FROM t ORDER BY similarity(v, ?, exact => ?) DESC LIMIT {K}"
BARE_FAISS = BUILD / "benchmarks/libbare_faiss.so"


def draw(count: int, seed: int) -> NDArray[np.float32]:
    world = np.random.default_rng(0)
    topics, axes = world.normal(size=(TOPICS, LATENT)), world.normal(size=(LATENT, DIMENSIONS))
    random = np.random.default_rng([1, seed])
    latent = topics[random.integers(TOPICS, size=count)] + 0.7 * random.normal(size=(count, LATENT))
    vectors = (latent @ axes + 2 * random.normal(size=(count, DIMENSIONS))).astype(np.float32)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def fill(db: viva.Database, folder: Path, frames: int) -> None:
    for serial in range(VIDEOS):
        source = f"-f lavfi -i color=0x{serial * 2:02x}4080:16x16 -frames:v {frames}"
        file = folder / f"{serial}.mp4"
        ffmpeg(source, f"-preset ultrafast -metadata title={serial}", file)
        db.ingest("t", file, metadata={"serial": serial})


def open_bare_faiss(file: Path) -> Callable[[NDArray[np.float32]], object]:
    library = ctypes.CDLL(str(BARE_FAISS))
    library.OpenIndex.restype = ctypes.c_void_p
    with file.open("rb") as content:
        offset = content.read(1 << 20).index(b"IwFl")  # Faiss's mark for this kind of index.
    index = ctypes.c_void_p(library.OpenIndex(bytes(file), ctypes.c_long(offset)))
    ids = np.empty(K, np.int64)
    return lambda query: library.Search(index, query.ctypes, K, ids.ctypes)


def timed[T](work: Callable[..., T], *arguments: object) -> tuple[float, T]:
    started = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - started, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vectors", type=int, default=1_000_000)
    each = parser.parse_args().vectors // VIDEOS
    vectors = np.stack([draw(each, serial) for serial in range(VIDEOS)])
    queries = draw(100, VIDEOS)
    truths = np.argpartition(-(queries @ vectors.reshape(-1, DIMENSIONS).T), K)[:, :K]

    def vector(serial: list[int], number: list[int]) -> list[NDArray[np.float32]]:
        return list(vectors[serial, number])

    with tempfile.TemporaryDirectory() as folder, viva.connect(Path(folder, "v.viva")) as db:
        fill(db, Path(folder), each)
        db.register_function("vector", vector, returns=np.ndarray, batch=256, version=1)
        db.sql("ALTER TABLE t ADD v AS vector(serial, frame_number); MATERIALIZE v ON t")
        build, _ = timed(db.sql, "CREATE INDEX i ON t (v)")
        bare = open_bare_faiss(next(Path(folder, "v.viva-files").iterdir()))

        def search(query: NDArray[np.float32], exact: bool) -> set[int]:
            return {serial * each + number for serial, number in db.sql(NEAREST, [query, exact])}

        seconds: dict[str, list[float]] = {"exact": [], "index": [], "bare Faiss": []}
        found = 0
        for i, (query, truth) in enumerate(zip(queries, truths, strict=True)):
            took, rows = timed(search, query, False)
            seconds["index"].append(took)
            found += len(rows & set(truth))
            seconds["bare Faiss"].append(timed(bare, query)[0])
            if i % 10 == 0:
                took, rows = timed(search, query, True)
                assert rows == set(truth), "the exact search differs from NumPy's"
                seconds["exact"].append(took)

    exact, index, faiss = map(statistics.median, seconds.values())
    print(f"Built in {build:.0f} s. Recall@{K}: {found / truths.size:.3f}")
    print(
        f"Exact {1000 * exact:.0f} ms, index {1000 * index:.1f} ms, bare Faiss {1000 * faiss:.1f} ms"
    )
    print(
        f"{exact / index:.0f} times the exact search's speed, in {index / faiss:.2f} times Faiss's time"
    )


if __name__ == "__main__":
    main()
