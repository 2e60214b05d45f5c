"""Has a model that is not on disk fetched."""

import pickle
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from viva._models.verdicts import failure_of
from viva._progress import notify


def fetch_model(
    hub_id: str,
    revision: str,
    folder: str,
    for_gpus: bool = False,
    *,
    retry: bool = False,
    original: str = "",
    inputs: Sequence[tuple[list[int], bytes]] = (),
) -> str | None:
    """Put the model's package in `folder`, or complete the one there. Return why that failed, or None.

    A default that has failed its check is fetched again only with `retry`. With `original`, nothing
    is fetched: that model is calibrated on `inputs`, which are shapes and their floats.
    """
    if original:
        notify(f"calibrating {original} into {folder}")
        return _run_module("viva._models.int8", original, folder, given=pickle.dumps(inputs))
    is_there = Path(folder, "manifest.json").exists()
    reason = None if retry else failure_of(Path(folder), revision)
    if reason is None:
        verb, place = ("updating", "in") if is_there else ("fetching", "into")
        notify(f"{verb} {hub_id}{' for GPUs' * for_gpus} {place} {folder}; this happens once")
        flags = ["--cuda"] * for_gpus + ["--retry"] * retry
        reason = _run_module("viva._models", *flags, f"--revision={revision}", "--", hub_id, folder)
    if reason is not None and reason == failure_of(Path(folder), revision):
        notify(f"{hub_id} is passed over as a default: {reason}")
    elif reason is not None:
        notify(f"{hub_id} {'is left as it was' if is_there else 'is not to be had'}: {reason}")
    return reason


def _run_module(module: str, *arguments: str, given: bytes = b"") -> str | None:
    """It is a process of its own, since an export takes much memory and changes PyTorch's settings."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", module, *arguments],
        input=given,
        capture_output=True,
        check=False,
    )
    if done.returncode == 0:
        return None
    # A progress bar ends its lines with a bare carriage return, which splitlines knows.
    lines = done.stderr.decode(errors="replace").strip().splitlines()
    return lines[-1] if lines else f"the export ended with code {done.returncode}"
