"""Runs a contestant in a process of its own, in one of the environments under build/peers.

An *entry* is a function that gets ready, untimed, and returns the work to time.
"""

import importlib
import os
import pickle
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from harness import BUILD, Contestant


class Peer:
    def __init__(self, environment: str, home: Path) -> None:
        """The peer keeps its files in `home`, which this creates."""
        home.mkdir(mode=0o700)
        # As root, Pixeltable would add a user to the system and open up its parent folders.
        user = 65534 if os.getuid() == 0 else None
        if user:
            os.chown(home, user, user)
        self._process = subprocess.Popen(
            [BUILD / "peers" / environment / "bin/python", "-B", "-Wignore", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=home,
            env={"HOME": str(home), "PATH": os.environ["PATH"], "HF_HUB_OFFLINE": "1"},
            user=user,
            group=user,
            extra_groups=[] if user else None,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def contestant(self, entry: str, *arguments: object) -> Contestant:
        """`entry` is "module.function"."""

        def prepare() -> Callable[[], object]:
            self._ask("prepare", entry, *arguments)
            return lambda: self._ask("run")

        return prepare

    def answer(self, entry: str, *arguments: object) -> Any:
        """Do the work once, untimed, which also warms it up."""
        self.contestant(entry, *arguments)()()
        return self.last_answer()

    def last_answer(self) -> Any:
        return self._ask("answer")

    def _ask(self, *request: object) -> Any:
        assert self._process.stdin and self._process.stdout
        pickle.dump(request, self._process.stdin)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)


def serve() -> None:
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # The peers print to stdout.
    while requests.peek(1):
        verb, *request = pickle.load(requests)
        if verb == "prepare":
            module, _, function = request[0].rpartition(".")
            answer = None
            work = getattr(importlib.import_module(module), function)(*request[1:])
        elif verb == "run":
            answer = work()
        pickle.dump(answer if verb == "answer" else None, replies)
        replies.flush()


if __name__ == "__main__":
    serve()
