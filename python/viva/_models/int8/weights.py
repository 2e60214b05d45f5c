"""Rounds a layer's weights to 8 bits, with a scale for each output channel."""

import numpy as np

from viva._models.int8.network import Array

# Without VNNI, x86 adds the products of two neighbouring weights with bytes of up to 255 in 16
# bits, and saturates if the weights sum to over 128. Rounding may add 1 to each of the two.
_LARGEST_PAIR = 126


def scales_of(rows: Array) -> Array:
    """The finest step for each row of weights that no processor saturates at."""
    even = np.pad(rows, ((0, 0), (0, rows.shape[1] % 2)))
    largest = np.maximum(abs(rows).max(1), abs(even[:, ::2] + even[:, 1::2]).max(1))
    return np.where(largest > 0, largest / _LARGEST_PAIR, 1)


def round_kernels(kernels: Array) -> Array:
    """Round [outputs, inputs, height, width] by largest remainders, so each kernel keeps its sum.

    Neighbouring pixels are alike, so an error in that sum does the most harm.
    """
    taps = kernels.reshape(*kernels.shape[:2], -1)
    floor = np.floor(taps)
    raised = np.round((taps - floor).sum(2, keepdims=True))
    rank = np.argsort(np.argsort(floor - taps, 2, kind="stable"), 2, kind="stable")
    return np.reshape(floor + (rank < raised), kernels.shape)
