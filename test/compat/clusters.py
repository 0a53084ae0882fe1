"""Starts clusters: by scripts/shards.sh, or server by server from a map."""

import signal
from contextlib import ExitStack, contextmanager

import redis

from processes import HOST, ROOT, SERVER, free_ports, is_listening, run, running, serving, wait_until
from wire import Wire

SCRIPT = ROOT / "scripts/shards.sh"


@contextmanager
def shards(count, directory, **environment):
    """Gives the ports."""
    first = free_ports(count)
    ports = range(first, first + count)
    with serving(first, SCRIPT, "--cluster", count, "--maxmemory", "64mb", PORT=str(first),
                 DIR=str(directory), **environment):
        wait_until(lambda: all(map(is_listening, ports)))
        yield ports


def ask(port, *words):
    with Wire(port) as wire:
        return wire.call(*words)


class Pair(ExitStack):
    """Two shards. The tag `b` belongs to `low`, whose replica is `spare`, and the tag `a` to `high`."""

    def __init__(self, directory):
        super().__init__()
        self.directory, self.map = directory, directory / "cluster.map"
        self.low = free_ports(4)
        self.high, self.spare, self.sentinel = self.low + 1, self.low + 2, self.low + 3
        self.processes = {}
        self.write_map()

    def write_map(self, split=8192):
        self.map.write_text(f"# two shards\n0-{split - 1} {HOST}:{self.low} {HOST}:{self.spare}  # tag b\n"
                            f"{split}-16383 {HOST}:{self.high}\n")

    def command(self, port, *flags):
        return [SERVER, "--port", port, "--dir", self.directory / str(port), "--maxmemory", "32mb", *flags]

    def start(self, port, *flags):
        log = self.enter_context((self.directory / f"{port}.log").open("a"))
        command = self.command(port, "--cluster-map", self.map, *flags)
        process = self.processes[port] = self.enter_context(running(*command, stderr=log))
        (self.directory / f"{port}.pid").write_text(f"{process.pid}\n")
        wait_until(lambda: process.poll() is not None or is_listening(port))
        assert process.poll() is None, self.log(port)

    def start_replica(self):
        self.start(self.spare, "--replicaof", f"{HOST}:{self.low}")
        primary = redis.Redis(HOST, self.low)
        wait_until(lambda: primary.info("replication").get("slave0", {}).get("counts"))

    def stop(self, port, how=signal.SIGTERM):
        self.processes[port].send_signal(how)
        self.processes[port].wait()

    def refusal_to_start(self, port):
        result = run(*self.command(port, "--cluster-map", self.map), check=False)
        assert result.returncode == 1
        return result.stdout

    def reread(self, port):
        """Returns the line that the server logs about it."""
        before = len(self.log(port))
        self.processes[port].send_signal(signal.SIGHUP)
        wait_until(lambda: "cluster map" in self.log(port)[before:])
        return self.log(port)[before:]

    def log(self, port):
        return (self.directory / f"{port}.log").read_text()
