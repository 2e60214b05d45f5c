"""Fills the user's cache of packages. A default gets in only once it has passed its check."""

import contextlib
import fcntl
import tempfile
from collections.abc import Iterator
from pathlib import Path

from viva._errors import FunctionError
from viva._models import verdicts
from viva._models.checks.answers import CHECKS
from viva._models.checks.trial import CheckFailed
from viva._models.hub import add_graphs, download_again, export_from_hub
from viva._models.package import read_manifest


def fill(hub_id: str, revision: str, folder: Path, *, cuda: bool, retry: bool) -> None:
    """Create the package in `folder`, or give the one there the graph or the check that it lacks.

    A default that has failed its check fails again at once, unless `retry` is set.
    """
    with _locked(folder), tempfile.TemporaryDirectory(dir=folder.parent, prefix=".fetch-") as temp:
        if reason := verdicts.failure_of(folder, revision):
            if not retry:
                raise FunctionError(reason)
            download_again(hub_id, revision)
        verdicts.forget_failure(folder)
        draft = Path(temp, "package")
        if not (folder / "manifest.json").exists():
            _create(hub_id, revision, draft, folder, cuda=cuda)
            return
        graphs = read_manifest(folder)["graphs"].values()
        if ":" not in hub_id and any(graph["format"] == "torchscript" for graph in graphs):
            _add_onnx_graphs(hub_id, revision, draft, folder)
            return
        if not verdicts.has_passed(folder):
            _check(hub_id, revision, folder, folder)
        if cuda and not any("cuda" in graph for graph in graphs):
            add_graphs(hub_id, folder, cuda=True)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Of processes that want one model at once, such as a cluster's workers, one does the work."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f".{folder.name}.lock").open("w") as file:
        with contextlib.suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _create(hub_id: str, revision: str, draft: Path, folder: Path, *, cuda: bool) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise FunctionError(f"{folder} is not empty")
    export_from_hub(hub_id, draft, revision or None, cuda=cuda)
    _check(hub_id, revision, draft, folder)
    draft.rename(folder)


def _add_onnx_graphs(hub_id: str, revision: str, draft: Path, folder: Path) -> None:
    """The draft begins as links to the package's files, which stay as they are if it fails."""
    draft.mkdir()
    for file in folder.iterdir():
        (draft / file.name).symlink_to(file.absolute())
    add_graphs(hub_id, draft, cuda=False)
    _check(hub_id, revision, draft, folder)
    added = [file for file in draft.iterdir() if not file.is_symlink()]
    # A process that reads the folder meanwhile must find all that its manifest names.
    for file in sorted(added, key=lambda file: file.name == "manifest.json"):
        file.replace(folder / file.name)


def _check(hub_id: str, revision: str, package: Path, folder: Path) -> None:
    """Check a default's package, which belongs in `folder`. No other model has a check."""
    if hub_id not in CHECKS:
        return
    try:
        CHECKS[hub_id].run(hub_id, package)
    except CheckFailed as failure:
        reason = (
            f"it failed its known-answer check: {' '.join(str(failure).split())}. "
            f"`viva models pull {hub_id}` tries it again"
        )
        verdicts.record_failure(folder, revision, reason)
        raise FunctionError(reason) from failure
    (package / verdicts.PASSED).touch()
