"""Drives Chromium through a pair of pipes, so that it listens on no port."""

import base64
import contextlib
import json
import shutil
import subprocess

OFFLINE = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--no-first-run", "--host-resolver-rules=MAP * ~NOTFOUND"),
]


class Browser:
    def __init__(self, process):
        self.process, self.sent, self.unread, self.session = process, 0, b"", {}
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", **target, flatten=True)
        self.send("Page.enable")

    def send(self, method, **params):
        self.sent += 1
        request = {"id": self.sent, "method": method, "params": params} | self.session
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        reply = self.wait(lambda message: message.get("id") == self.sent)
        assert "error" not in reply, reply
        return reply["result"]

    def wait(self, is_awaited):
        while True:
            while b"\0" not in self.unread:
                more = self.process.stdout.read1()
                assert more, "Chromium has ended"
                self.unread += more
            text, _, self.unread = self.unread.partition(b"\0")
            if is_awaited(message := json.loads(text)):
                return message

    def open(self, file):
        self.send("Page.navigate", url=file.as_uri())
        self.run("new Promise(done => document.readyState == 'complete' ? done() : onload = done)")

    def run(self, script):
        outcome = self.send(
            "Runtime.evaluate",
            expression=script,
            awaitPromise=True,
            returnByValue=True,
            userGesture=True,
        )
        assert "exceptionDetails" not in outcome, outcome
        return outcome["result"].get("value")

    def screenshot(self, **options):
        return base64.b64decode(self.send("Page.captureScreenshot", **options)["data"])


@contextlib.contextmanager
def chromium(profile):
    # Chromium looks up a route even so. Where that is allowed, it therefore gets a network of its own.
    may_unshare = shutil.which("unshare") and subprocess.call(["unshare", "-n", "true"]) == 0
    command = [
        *("sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", "timeout", "300"),
        *(["unshare", "-n"] if may_unshare else []),
        *("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe"),
        *(f"--user-data-dir={profile}", "--window-size=1100,900", "--mute-audio", *OFFLINE),
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **pipes) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()
