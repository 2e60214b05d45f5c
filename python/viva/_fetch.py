"""Downloads and exports a model that is not on disk."""

import subprocess
import sys

from viva._progress import notify


def fetch_model(hub_id: str, revision: str, folder: str) -> str | None:
    """Export the model into `folder`. Return why that failed, or None.

    The export runs in a subprocess, to leave the caller's memory and PyTorch settings alone.
    """
    notify(f"fetching {hub_id} and exporting it to {folder}; this happens once")
    command = [
        sys.executable,
        "-P",
        "-m",
        "viva.export",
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
