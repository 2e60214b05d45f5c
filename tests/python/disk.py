"""What a database has left on the disk, read without the engine."""

import contextlib
import io
import sqlite3

import av
from footage import number_in


def bytes_under(folder):
    """Every byte of every file under the folder."""
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def raw(path):
    return contextlib.closing(sqlite3.connect(path, autocommit=True))


def check_integrity(path):
    with raw(path) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def recordings_under(folder):
    return sorted(folder.rglob("*.ts"))


def numbers_on_disk(recording):
    """The numbers of the frames that a player can still get out of a recording."""
    data = recording.read_bytes()
    packets = (data[at : at + 188] for at in range(0, len(data), 188))
    with av.open(io.BytesIO(b"".join(filter(any, packets))), format="mpegts") as file:
        return {number_in(frame.to_ndarray(format="rgb24")) for frame in file.decode(video=0)}
