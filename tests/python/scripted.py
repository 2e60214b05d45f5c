"""Stand-ins for models, whose answers a test scripts by frame number."""

import numpy as np


def events(frames, *spans):
    """True from each span's first frame up to its last."""
    values = [False] * frames
    for begin, end in spans:
        values[max(begin, 0) : end] = [True] * (min(end, frames) - max(begin, 0))
    return values


def script(db, name, values, cost, *, table="t", returns=bool, pixels=True):
    """Adds a column `name` that calls a function of that name. An exception among `values` is raised."""

    def by_number(number: int):
        if isinstance(values[number], Exception):
            raise values[number]
        return values[number]

    def by_frame(frame: np.ndarray, number: int):
        return by_number(number)

    function = by_frame if pixels else by_number
    db.register_function(name, function, returns=returns, version=hash(tuple(values)), cost=cost)
    arguments = "frame, frame_number" if pixels else "frame_number"
    db.sql(f"ALTER TABLE {table} ADD IF NOT EXISTS {name} AS {name}({arguments})")


def windows_of(result):
    return [(round(window.start, 6), round(window.end, 6)) for window, *_ in result.rows()]


def runs_in(values, rate=30):
    """The windows in which the values are true."""
    edges = np.flatnonzero(np.diff([False, *map(bool, values), False]))
    return [(round(a / rate, 6), round(b / rate, 6)) for a, b in edges.reshape(-1, 2).tolist()]


def numbers_in(result):
    return [number for number, *_ in result.rows()]
