"""The process in which viva._fetch fills the cache."""

import argparse
from pathlib import Path

from viva._models.cache import fill
from viva._models.command import exit_on_error

parser = argparse.ArgumentParser(prog="python -m viva._models")
parser.add_argument("hub_id")
parser.add_argument("folder", type=Path)
parser.add_argument("--revision", default="")
parser.add_argument("--cuda", action="store_true")
parser.add_argument("--retry", action="store_true")
with exit_on_error():
    fill(**vars(parser.parse_args()))
