"""Has a model that is not on disk fetched."""

import subprocess
import sys
from pathlib import Path

from viva._models.verdicts import failure_of
from viva._progress import notify


def fetch_model(
    hub_id: str, revision: str, folder: str, for_gpus: bool = False, *, retry: bool = False
) -> str | None:
    """Put the model's package in `folder`, or complete the one there. Return why that failed, or None.

    A default that has failed its check is fetched again only with `retry`.
    """
    is_there = Path(folder, "manifest.json").exists()
    reason = None if retry else failure_of(Path(folder), revision)
    if reason is None:
        verb, place = ("updating", "in") if is_there else ("fetching", "into")
        notify(f"{verb} {hub_id}{' for GPUs' * for_gpus} {place} {folder}; this happens once")
        flags = ["--cuda"] * for_gpus + ["--retry"] * retry
        reason = _run_fetcher(*flags, f"--revision={revision}", "--", hub_id, folder)
    if reason is not None:
        notify(f"{hub_id} {'is left as it was' if is_there else 'is not to be had'}: {reason}")
    return reason


def _run_fetcher(*arguments: str) -> str | None:
    """It is a process of its own, since an export takes much memory and changes PyTorch's settings."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", "viva._models", *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode == 0:
        return None
    return (
        done.stderr.strip().rpartition("\n")[2] or f"the export ended with code {done.returncode}"
    )
