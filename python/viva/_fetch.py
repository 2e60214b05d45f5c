"""Has a model that is not on disk fetched."""

import subprocess
import sys

from viva._progress import notify


def fetch_model(hub_id: str, revision: str, folder: str, for_gpus: bool = False) -> str | None:
    """Put the model's package in `folder`, or add the graph that it lacks. Return why that failed, or None.

    It runs in a subprocess, since an export takes much memory and changes PyTorch's settings.
    """
    notify(f"fetching {hub_id}{' for GPUs' * for_gpus} into {folder}; this happens once")
    command = [
        sys.executable,
        "-P",
        "-m",
        "viva._models",
        "--update",
        *(["--cuda"] if for_gpus else []),
        f"--revision={revision}",
        "--",
        hub_id,
        folder,
    ]
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode == 0:
        return None
    reason = (
        done.stderr.strip().rpartition("\n")[2] or f"the export ended with code {done.returncode}"
    )
    notify(f"{hub_id} is not to be had: {reason}")
    return reason
