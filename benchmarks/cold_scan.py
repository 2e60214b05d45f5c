"""A cold scan of 720p video, beside a hand-written loop, two databases and the machine's limit."""

import dataclasses
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from harness import CORES, Contestant, ffmpeg, make_video, race, record, show
from peer import Peer
from scans import warmed_up
from workloads import Workload, agreement, fetch

# The environment and the entry of each peer.
PEERS = {
    "a PyAV loop": ("decoders", "peers.with_loop.scan"),
    "Pixeltable": ("pixeltable", "peers.with_pixeltable.scan"),
    "EvaDB": ("evadb", "peers.with_evadb.scan"),
}

# Each model with its batch size, and the frames to scan.
MODELS = {
    "ResNet-18": ("timm/resnet18.a1_in1k", 8, 320),
    "DETR": ("facebook/detr-resnet-50", 1, 16),
}


def viva_scan(source: str | Path, video: Path, warm_up: Path) -> Callable[[], list[set[str]]]:
    """The model is loaded and has run on other frames, as the others' have. Ingest is timed."""
    db = warmed_up("m(frame)", warm_up, source, device="auto")

    def scan() -> list[set[str]]:
        db.ingest("t", video)
        result = db.sql("SELECT m(frame, min_score => 0.5) FROM t")  # As the peers have it.
        assert result.stats.calls["m"] == len(result)
        return [{detection.label for detection in found} for (found,) in result]

    return scan


def beside_limit(name: str, work: Workload, frames: int, loop: Peer) -> None:
    """The margin is a few percent, and less than the machine's drift, so it takes more rounds."""
    video, ours = prepare(work, frames)
    tuned = dataclasses.replace(work, tuned=True)
    alone = partial(loop.contestant, "peers.with_loop.model_alone", tuned, video)
    contestants: dict[str, Contestant] = {
        "the model alone, a batch a core": alone(frames, CORES),
        "VIVA": ours,
        "the model alone, all cores a batch": alone(frames, 1),
        "ffmpeg -f null": lambda: partial(ffmpeg, "-i", video, "-f null -"),
    }
    seconds = race(contestants, rounds=7)
    show(f"{name}, {frames} frames", seconds)
    model_seconds = min(took for who, took in seconds.items() if who.startswith("the model alone"))
    limit = model_seconds + seconds["ffmpeg -f null"]
    record(f"Cold scan, {name}", "the limit", limit / seconds["VIVA"], 0.95)


def beside_peers(name: str, work: Workload, frames: int, peers: dict[str, Peer]) -> None:
    video, ours = prepare(work, frames)
    tuned = dataclasses.replace(work, tuned=True)
    contestants: dict[str, Contestant] = {"VIVA": ours}
    labels = ours()()
    for peer, (_, entry) in PEERS.items():
        for who, model in ((peer, work), (f"{peer} with our graph", tuned)):
            agreed = agreement(labels, peers[peer].answer(entry, model, video))
            assert agreed >= 0.95, f"VIVA has {agreed:.0%} of the confident labels of {who}"
            contestants[who] = peers[peer].contestant(entry, model, video)

    seconds = race(contestants)
    show(f"{name}, {frames} frames", seconds)
    note = partial(record, f"Cold scan, {name}")
    for peer in PEERS:
        goal = 1 if name == "DETR" else 1.3 if peer == "a PyAV loop" else 1.6
        note(peer, seconds[peer] / seconds["VIVA"], goal)
        note(f"{peer} with our graph", seconds[f"{peer} with our graph"] / seconds["VIVA"], 1)


def prepare(work: Workload, frames: int) -> tuple[Path, Callable[[], Callable[[], list[set[str]]]]]:
    folder = Path(tempfile.mkdtemp(dir=work.folder))
    folder.chmod(0o755)
    video = make_video(folder / "video.mp4", frames, start=6)
    warm_up = make_video(folder / "warm-up.mp4", CORES * work.batch_size)
    return video, partial(viva_scan, work.folder / "package", video, warm_up)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        (folder := Path(scratch)).chmod(0o755)
        peers = {
            name: stack.enter_context(Peer(environment, folder / environment))
            for name, (environment, _) in PEERS.items()
        }
        for name, (hub_id, batch_size, frames) in MODELS.items():
            work = fetch(hub_id, batch_size, folder)
            beside_limit(name, work, frames, peers["a PyAV loop"])
            beside_peers(name, work, frames, peers)


if __name__ == "__main__":
    main()
