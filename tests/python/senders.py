"""Sends clips as a camera would: in real time by FFmpeg, or GOP by GOP through a pipe."""

import os
import subprocess
import time
from contextlib import contextmanager

from footage import packets_of

GOP = 12


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not come to pass"
        time.sleep(0.01)


@contextmanager
def sending(clip, target, loops=0):
    """`target` is FFmpeg's options and URL, with spaces between."""
    command = ["ffmpeg", "-v", "error", "-nostdin", "-re", "-stream_loop", str(loops), "-i", clip]
    with subprocess.Popen([*command, "-c", "copy", *target.split()]) as sender:
        try:
            yield sender
        finally:
            sender.kill()


def to_rtsp(url):
    return f"-f rtsp -rtsp_transport tcp {url}"


class Feed:
    """A stream of an MPEG-TS clip, which gets no more than the test lets it."""

    def __init__(self, db, table, clip, **options):
        self._bytes = clip.read_bytes()
        self._offsets = [offset for offset, _ in packets_of(clip)]
        self._sent = self._gops = 0
        self._reading, writing = os.pipe()
        self._pipe = os.fdopen(writing, "wb")
        self.stream = db.create_stream(table, f"pipe:{self._reading}", **options)

    def send(self, gops=1):
        """Returns once the GOPs are in the table. A GOP ends only when the next has begun."""
        self._gops += gops
        self._write(self._offsets[GOP * self._gops + 4])
        wait_until(lambda: self.stream.frames >= GOP * self._gops)

    def finish(self):
        self._write(len(self._bytes))
        self._pipe.close()
        self.stream.wait()
        os.close(self._reading)

    def _write(self, end):
        self._pipe.write(self._bytes[self._sent : end])
        self._pipe.flush()
        self._sent = end


def drain(subscription):
    """The updates that the subscription has ready."""
    return list(iter(lambda: subscription.next(0), None))


def rows_of(updates):
    return [row for update in updates for row in update]
