"""Starts programs on free loopback ports, and stops them again."""

import contextlib
import os
import random
import socket
import subprocess
import tempfile
import time
from pathlib import Path

HOST = "127.0.0.1"
PATIENCE = 60  # seconds; a time-out means a hang, not a slow machine
ROOT = Path(__file__).resolve().parents[2]
SERVER = os.environ["SERVER"]
VALKEY_BIN = Path(os.environ["VALKEY_BIN"])
REDIS_BIN = Path(os.environ["REDIS_BIN"])


def free_ports(count=1):
    """The first of `count` consecutive free ports, below the range that outgoing connections take."""
    while True:
        first = random.randrange(10000, 22000)
        with contextlib.suppress(OSError), contextlib.ExitStack() as held:
            for port in range(first, first + count):
                held.enter_context(socket.socket()).bind((HOST, port))
            return first


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def run(*command, stdin=b"", check=True, **environment):
    """Runs a program to its end; its output, stderr included, is in `.stdout`."""
    result = subprocess.run([str(word) for word in command], input=stdin, timeout=PATIENCE,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            env=os.environ | {name: str(value) for name, value in environment.items()})
    result.stdout = result.stdout.decode(errors="replace")
    assert not check or result.returncode == 0, result.stdout
    return result


@contextlib.contextmanager
def running(*command, environment=None, **options):
    process = subprocess.Popen([str(word) for word in command], env=os.environ | (environment or {}),
                               **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(PATIENCE)
        finally:
            process.kill()


@contextlib.contextmanager
def serving(port, *command, **environment):
    """Runs a server in a scratch directory. It must listen on `port`, and be alive when the block ends."""
    with tempfile.TemporaryDirectory() as scratch, running(*command, environment=environment,
                                                           cwd=scratch) as process:
        wait_until(lambda: process.poll() is not None or is_listening(port))
        assert process.poll() is None, f"{command[0]} did not start"
        yield process
        assert process.poll() is None, f"{command[0]} ended with status {process.returncode}"


@contextlib.contextmanager
def miftah(*flags, password=None):
    port = free_ports()
    secrets = {"MIFTAH_PASSWORD": password} if password else {}
    with serving(port, SERVER, "--port", port, *flags, **secrets):
        yield port


@contextlib.contextmanager
def peer(directory, *flags, password=None):
    """Valkey or Redis, whichever is installed in `directory`."""
    port = free_ports()
    with serving(port, directory / "redis-server", "--port", port, "--bind", HOST, "--save", "",
                 "--logfile", "/dev/null", "--requirepass", password or "", *flags):
        yield port
