"""The command line of viva.export. Its last line on stderr says why it failed."""

import argparse
import sys
from pathlib import Path

from viva.export import export_from_hub


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m viva.export", description="Make a model package."
    )
    parser.add_argument(
        "hub_id", help="owner/name on the Hugging Face hub, then perhaps :int8, :bf16 or :aoti"
    )
    parser.add_argument("folder", type=Path, help="the package to create")
    parser.add_argument("--revision", help="a commit or a branch; the default is the newest")
    args = parser.parse_args()
    try:
        export_from_hub(args.hub_id, args.folder, args.revision or None)
    except Exception as error:  # noqa: BLE001 - the hub and the model libraries raise anything.
        sys.exit(" ".join(str(error).split()) or repr(error))


if __name__ == "__main__":
    main()
