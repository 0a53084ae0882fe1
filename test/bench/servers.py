"""Starts miftah, its peers and the floor server, and reads what they use."""

import functools
import os
import resource
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from client import Address, BenchError, Client, Word, connect, expect

BUILDS = ("miftah", "baseline")  # the build under test, and another to hold it against
PEERS = ("valkey", "redis", "memcached")
CONDA_PACKAGES = {"valkey": "valkey-server=9.1", "redis": "redis-server=8.8"}
SOFT_DESCRIPTORS = 1024
MOST_CLIENTS = min(19_500, resource.getrlimit(resource.RLIMIT_NOFILE)[1] - 100)
MIB = 1 << 20
MAKE_CERTIFICATE = ("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost "
                    "-addext subjectAltName=DNS:localhost -keyout key.pem -out cert.pem")


@dataclass(frozen=True)
class Setup:
    """How servers are configured and what they hold. Rows with equal set-ups share servers."""

    keys: int
    size: int = 32
    max_size: int = 0
    command: str = ""  # a template that writes each field of each key; strings when empty
    fields: int = 1
    counters: bool = False
    ttl: int = 0
    fsync: str = ""  # no journal when empty
    evict_mib: int = 0
    unix: bool = False
    tls: bool = False  # on the port; it needs `unix` too
    shard: bool = False  # of a cluster, with every slot
    own_flags: str = ""  # for miftah alone
    preload: str = ""  # the path of a library
    peers: tuple[str, ...] = PEERS  # those that can do the work


@functools.cache
def find_program(peer: str, role: str = "server") -> str:
    name = peer if peer == "memcached" else f"{peer}-{role}"
    # A redis-server on PATH is often years old, or Valkey under another name.
    if peer != "redis" and (path := shutil.which(name)):
        return path
    if peer in CONDA_PACKAGES:
        script = Path(__file__).resolve().parents[2] / "scripts/conda-env.sh"
        made = subprocess.run([str(script), peer, CONDA_PACKAGES[peer]], stdout=subprocess.PIPE, text=True)
        if made.returncode == 0:
            return f"{made.stdout.strip()}/{name}"
    raise BenchError(f"{name} is not installed; install it, or leave it out with --peers")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Server:
    """One process, pinned with all its threads and children to one core."""

    def __init__(self, name: str, program: str, setup: Setup, core: int, scratch: Path) -> None:
        self.name, self.setup = name, setup
        self.dialect = {"memcached": "memcached", "floor": "echo"}.get(name, "resp")
        self._program, self._core = os.path.abspath(program), core
        self._directory = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=scratch))
        self.port = free_port()
        self.address: Address = os.path.relpath(self._directory / "socket") if setup.unix else self.port
        self.certificate = self._directory / "cert.pem"
        if setup.tls:
            subprocess.run(MAKE_CERTIFICATE.split(), cwd=self._directory, check=True, capture_output=True)
        if setup.shard:
            (self._directory / "map").write_text(f"0-16383 127.0.0.1:{self.port}\n")
        self._spawn()
        self.empty_resident = 0

    @property
    def pid(self) -> int:
        return self._process.pid

    def _flags(self) -> list[str]:
        setup, port = self.setup, str(self.port)
        if self.name == "floor":
            return [port]
        if self.name == "memcached":
            flags = f"-t 1 -u root -c {MOST_CLIENTS} -m {setup.evict_mib or 8192} -I {setup.size // MIB + 1}m"
            if setup.evict_mib:  # a helper thread that is preempted holding a lock makes evicting writes fail
                flags += " -o no_lru_maintainer,no_lru_crawler,no_slab_reassign,hashpower=22"
            return (flags + (" -s socket" if setup.unix else f" -l 127.0.0.1 -p {port}")).split()
        flags = f"--port {port} --bind 127.0.0.1" + (" --unixsocket socket" if setup.unix else "")
        if setup.tls:
            flags += " --tls-cert-file cert.pem --tls-key-file key.pem"
            flags += "" if self.name in BUILDS else f" --port 0 --tls-port {port} --tls-auth-clients no"
        if setup.evict_mib:
            flags += f" --maxmemory {setup.evict_mib}mb"
            flags += " --evict" if self.name in BUILDS else " --maxmemory-policy allkeys-lru"
        if self.name in BUILDS:
            flags += " --cluster-map map" if setup.shard else ""
            flags += f" {setup.own_flags}"
            return (flags + (f" --fsync {setup.fsync}" if setup.fsync else " --no-journal")).split()
        if setup.fsync:
            flags += f" --appendonly yes --appendfsync {setup.fsync}"
        return [*flags.split(), "--maxclients", str(MOST_CLIENTS), "--save", ""]

    def _confine(self) -> None:
        os.setpgid(0, 0)
        os.sched_setaffinity(0, {self._core})
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(SOFT_DESCRIPTORS, hard), hard))

    def _spawn(self) -> None:
        preload = {"LD_PRELOAD": self.setup.preload} if self.setup.preload else {}
        with open(self._directory / "log", "ab") as log:
            self._process = subprocess.Popen([self._program, *self._flags()], cwd=self._directory,
                                             stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                             env=os.environ | preload, preexec_fn=self._confine)

    def slow_disk(self, slow: bool) -> None:
        """Switches the delay of a preloaded slow-disk.so."""
        switch = self._directory / "slow-disk"
        if slow:
            switch.touch()
        else:
            switch.unlink()

    def join_client(self) -> None:
        """Moves it to the core of the load generator, which is this program's."""
        for thread in os.listdir(f"/proc/{self.pid}/task"):
            os.sched_setaffinity(int(thread), os.sched_getaffinity(0))

    def await_ready(self) -> None:
        give_up = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < give_up:
            try:
                if self.dialect == "resp":
                    self.call("DBSIZE")
                else:
                    connect(self.address).close()
                return
            except (OSError, BenchError):  # not listening yet, or still loading
                time.sleep(0.005)
        raise BenchError(f"{self.name} did not start: {(self._directory / 'log').read_text()[-500:]}")

    def restart(self) -> float:
        """Stops cleanly, and returns the seconds from the new start to the first answer."""
        self._process.terminate()
        expect(self._process.wait(60), 0, f"{self.name}'s exit status")
        start = time.monotonic()
        self._spawn()
        self.await_ready()
        return time.monotonic() - start

    def close(self) -> None:
        if self._process.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
            self._process.wait()
        shutil.rmtree(self._directory, ignore_errors=True)

    def call(self, *words: Word) -> bytes:
        with Client(self.address) as client:
            return client.call(*words)

    def info(self, *sections: str) -> dict[str, str]:
        lines = self.call("INFO", *sections).decode().splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def compactions(self) -> int:
        return int(self.info()["journal_compactions" if self.name in BUILDS else "aof_rewrites"])

    def compacting(self) -> bool:
        fields = ("journal_compacting", "aof_rewrite_in_progress", "aof_rewrite_scheduled")
        return bool(self.setup.fsync) and "1" in map(self.info().get, fields)

    def settle(self, patience: float = 3) -> None:
        """Waits for background work to end, so that it is not charged to the next server's round."""
        interval = 0.11  # Valkey and Redis start such work from a timer of 100 ms, and may sweep for ever
        if self.name in BUILDS:  # it starts after 200 ms without input, and always ends
            interval, patience = 0.3, 60
        start = time.monotonic()
        while time.monotonic() - start < 120:
            before = self.cpu_seconds()
            time.sleep(interval)
            busy = self.cpu_seconds() - before > interval / 10 and time.monotonic() - start < patience
            if not busy and not self.compacting():
                return
        raise BenchError(f"{self.name} is still compacting after two minutes")

    def cpu_seconds(self) -> float:
        """Of all threads, to the nanosecond, and of children that have ended, to the clock tick."""
        process_clock = (~self.pid << 3) | 2  # as clock_getcpuclockid makes it
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        children = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
        return time.clock_gettime(process_clock) + children

    def resident(self) -> int:
        # statm can lag by many pages; this walks the page tables.
        return int(Path(f"/proc/{self.pid}/smaps_rollup").read_text().split("Rss:")[1].split()[0]) * 1024

    def overhead(self, keys: int) -> float:
        """Resident bytes per key beyond the empty server, the 16-byte key and the value."""
        return (self.resident() - self.empty_resident) / keys - 16 - self.setup.size
