"""What every row needs: loaded servers, the load generator, and interleaved rounds."""

import json
import os
import statistics
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from client import BenchError, expect
from results import Result, Sample
from servers import Server, Setup, find_program

# For the load generator. Those that are zero or false are left out, and a tuple repeats its flag.
Flags = Mapping[str, object]
Trial = Callable[[], Sample]


@dataclass
class Bench:
    builds: Mapping[str, str]  # programs by name, miftah first
    build: Path
    scratch: Path
    server_core: int
    peers: Sequence[str]
    rounds: int
    seconds: float
    keys: int
    _fleet: list[Server] = field(default_factory=list)
    _others: list[Server] = field(default_factory=list)
    _seed: int = 0

    def start(self, name: str, setup: Setup) -> Server:
        """An empty server, which lives until the row ends."""
        own = {**self.builds, "floor": str(self.build / "floor")}
        server = Server(name, own.get(name) or find_program(name), setup, self.server_core, self.scratch)
        self._others.append(server)
        server.await_ready()
        server.empty_resident = server.resident()
        return server

    def names(self, setup: Setup) -> list[str]:
        return [*self.builds, *(peer for peer in self.peers if peer in setup.peers)]

    def empty_fleet(self, setup: Setup) -> list[Server]:
        self.discard_fleet()
        return [self.start(name, setup) for name in self.names(setup)]

    def fleet(self, setup: Setup) -> list[Server]:
        """miftah, any baseline and the peers, holding the set-up's keys. The next row may use them too."""
        if not self._fleet or self._fleet[0].setup != setup:
            self._fleet = self.empty_fleet(setup)
            self._others = [server for server in self._others if server not in self._fleet]
            for server in self._fleet:
                self.fill(server)
                server.settle()
                if server.dialect == "resp" and not setup.evict_mib:
                    expect(int(server.call("DBSIZE")), setup.keys, f"{server.name}'s keys")
        return self._fleet

    def borrow_fleet(self, setup: Setup) -> list[Server]:
        """The same, for a row that spoils what the servers hold."""
        fleet = self.fleet(setup)
        self._others += fleet
        self._fleet = []
        return fleet

    def discard_fleet(self) -> None:
        while self._fleet:
            self._fleet.pop().close()

    def end_row(self) -> None:
        while self._others:
            self._others.pop().close()

    def new_seed(self) -> int:
        self._seed += 1
        return self._seed

    def load(self, server: Server, flags: Flags) -> Sample:
        """Runs the load generator, by default over the server's own keys for one round's time."""
        setup = server.setup
        defaults: Flags = {
            "socket" if setup.unix else "port": server.address, "server-pid": server.pid,
            "dialect": server.dialect, "keys": setup.keys, "size": setup.size, "max-size": setup.max_size,
            "ttl": setup.ttl, "counters": setup.counters, "seconds": self.seconds, "seed": self.new_seed(),
            "fields": setup.fields, "numbers": setup.fields,
        }
        words = [f"--{name}" if value is True else f"--{name}={value}"
                 for name, given in {**defaults, **flags}.items()
                 for value in (given if isinstance(given, tuple) else [given]) if value]
        sample: Sample = json.loads(run([str(self.build / "load"), *words], f"loading {server.name}"))
        return sample

    def fill(self, server: Server, flags: Flags | None = None) -> Sample:
        """Writes each key once, in a shuffled order."""
        flags, setup = flags or {}, server.setup
        writes: Flags = {"work": "set", "connections": 4, "count": flags.get("keys", setup.keys)}
        if setup.command:  # on one connection, since a stream takes its ids only in order
            writes = {"command": setup.command, "connections": 1, "batches": 4,
                      "count": setup.keys * setup.fields}
        depth = max(1, min(256, 65_536 // setup.size))
        return self.load(server, {"order": "once", "depth": depth, **writes, **flags})

    def interleave(self, trials: Mapping[str, Trial]) -> dict[str, Sample]:
        """Each round runs every trial, starting one further along. Returns the median of each figure."""
        names = list(trials)
        samples: dict[str, list[Sample]] = {name: [] for name in names}
        for number in range(self.rounds):
            shift = number % len(names)
            for name in names[shift:] + names[:shift]:
                samples[name].append(trials[name]())
        return {name: {figure: statistics.median(sample[figure] for sample in rounds) for figure in rounds[0]}
                for name, rounds in samples.items()}

    def compare(self, servers: Sequence[Server], trial: Callable[[Server], Sample]) -> dict[str, Sample]:
        def bound(server: Server) -> Trial:
            return lambda: trial(server)

        return self.interleave({server.name: bound(server) for server in servers})


@dataclass(frozen=True)
class Row:
    name: str
    measure: Callable[[Bench], Iterator[Result]]


def run(command: Sequence[str], what: str, **environment: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, env=os.environ | environment)
    if done.returncode != 0:
        raise BenchError(f"{what}: {done.stderr.strip() or done.stdout.strip()}")
    return done.stdout


def cost(requests: float, seconds: float, cpu_seconds: float) -> Sample:
    """The load generator's main figures, for work that is timed from here."""
    return {"per_second": requests / seconds, "server_ns_per_request": cpu_seconds * 1e9 / requests}
