"""The command that makes a package of a model on the hub."""

import argparse
import sys
from pathlib import Path

from viva._models.hub import add_graphs, export_from_hub


def main(program: str) -> None:
    parser = argparse.ArgumentParser(prog=program, description="Make a model package.")
    parser.add_argument(
        "hub_id", help="owner/name on the Hugging Face hub, then perhaps :int8, :bf16 or :aoti"
    )
    parser.add_argument("folder", type=Path, help="the package to create")
    parser.add_argument("--revision", help="a commit or a branch; the default is the newest")
    parser.add_argument("--cuda", action="store_true", help="also make the graph that GPUs run")
    parser.add_argument(
        "--update", action="store_true", help="if the package exists, add the graphs that it lacks"
    )
    args = parser.parse_args()
    try:
        if args.update and (args.folder / "manifest.json").exists():
            add_graphs(args.hub_id, args.folder, cuda=args.cuda)
        else:
            export_from_hub(args.hub_id, args.folder, args.revision or None, cuda=args.cuda)
    except Exception as error:  # noqa: BLE001 - the hub and the model libraries raise anything.
        sys.exit(" ".join(str(error).split()) or repr(error))
