"""The command that makes a package of a model on the hub."""

import argparse
import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

from viva._models.hub import export_from_hub


def main(program: str) -> None:
    parser = argparse.ArgumentParser(prog=program, description="Make a model package.")
    parser.add_argument(
        "hub_id", help="owner/name on the Hugging Face hub, then perhaps :int8, :bf16 or :aoti"
    )
    parser.add_argument("folder", type=Path, help="the package to create")
    parser.add_argument("--revision", help="a commit or a branch; the default is the newest")
    parser.add_argument("--cuda", action="store_true", help="also make the graph that GPUs run")
    args = parser.parse_args()
    with exit_on_error():
        export_from_hub(args.hub_id, args.folder, args.revision or None, cuda=args.cuda)


@contextlib.contextmanager
def exit_on_error() -> Iterator[None]:
    """The error becomes the last line that the process prints, where viva._fetch looks for it."""
    try:
        yield
    except Exception as error:  # noqa: BLE001 - the hub and the model libraries raise anything.
        sys.exit(" ".join(str(error).split()) or repr(error))
