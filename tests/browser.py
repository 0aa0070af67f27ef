"""Headless Chromium, driven over its debugging pipe."""

import base64
import json
import os
import shutil
import signal
import socket

from harness import Skip

FLAGS = ("--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--remote-debugging-pipe")


class Browser:
    def __init__(self, folder, width=1000, height=800):
        program = next(filter(shutil.which, ("chromium", "chromium-browser", "google-chrome")), None)
        if not program:
            raise Skip("Chromium is not installed")
        self.pipe, theirs = socket.socketpair()
        self.pipe.settimeout(90)
        self.process = folder.start(
            *("sh", "-c", 'exec "$@" 3<&0 4>&0 </dev/null >/dev/null 2>&1', "sh", program, *FLAGS),
            f"--user-data-dir={folder / 'profile'}",
            stdin=theirs,
        )
        theirs.close()
        self.received, self.events, self.count, self.tab = b"", [], 0, {}
        target = self.ask("Target.createTarget", url="about:blank")
        self.tab = self.ask("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.ask(f"{domain}.enable")
        self.ask("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()
        self.pipe.close()

    def receive(self):
        while b"\0" not in self.received:
            more = self.pipe.recv(1 << 20)
            assert more, "the browser has ended"
            self.received += more
        message, self.received = self.received.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def ask(self, method, **params):
        self.count += 1
        self.pipe.sendall(
            json.dumps({"id": self.count, "method": method, "params": params, **self.tab}).encode() + b"\0"
        )
        while (answer := self.receive()).get("id") != self.count:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, url):
        self.events.clear()
        self.ask("Page.navigate", url=url)
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def evaluate(self, script):
        answer = self.ask("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.ask("Page.captureScreenshot")["data"]))
