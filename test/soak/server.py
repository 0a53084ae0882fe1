"""A server process with a journal, and what can be measured of it from outside."""

import contextlib
import os
import re
import subprocess
import time
from pathlib import Path

from connection import PATIENCE, RespConnection

BINARY = os.environ.get("SERVER", Path(__file__).parents[2] / "build" / "miftah")


def wait_until(condition, complaint):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, complaint
        time.sleep(0.05)
    return result


class Server:
    def __init__(self, directory, flags):
        self.directory = directory
        self.log = directory.with_suffix(".log")
        self.flags = flags
        self.process = None

    def start(self):
        with self.log.open("w") as log:
            command = [BINARY, "--port", "0", "--dir", self.directory, *self.flags]
            self.process = subprocess.Popen(command, stderr=log)
        self.port = int(wait_until(self.announced_port, "the server did not start"))

    def announced_port(self):
        assert self.process.poll() is None, "the server exited"
        found = re.search(r"listening on 127\.0\.0\.1:(\d+)", self.log.read_text())
        return found and found[1]

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, "the server did not stop cleanly"

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def counters(self):
        with contextlib.closing(RespConnection(self.port)) as connection:
            info = connection.call(b"INFO").decode()
        return {name: int(value) for name, value in re.findall(r"^(\w+):(\d+)\r$", info, re.MULTILINE)}

    def memory(self, field):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+) kB", status)[1]) * 1024

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def journal_bytes(self):
        total = 0
        for file in self.directory.iterdir():
            with contextlib.suppress(FileNotFoundError):  # compaction got there first
                total += file.stat().st_size
        return total
