"""The process in which viva._fetch has a model calibrated.

The inputs come pickled through a pipe, so that no frame of the user's footage reaches the disk.
"""

import pickle
import sys
from pathlib import Path

import numpy as np

from viva._models.command import exit_on_error
from viva._models.package import write_package

with exit_on_error():
    from viva._models.int8.recipe import Int8Recipe, write_int8_file

    original, target = map(Path, sys.argv[1:])
    inputs = [
        np.frombuffer(values, np.float32).reshape(shape)
        for shape, values in pickle.load(sys.stdin.buffer)
    ]
    if original.is_file():
        write_int8_file(original, target, inputs)
    else:
        write_package(Int8Recipe(original, inputs), target)
