"""Rows with the journal on, beside the append-only file under the same sync policy."""

from collections.abc import Iterator
from functools import partial

from client import expect
from harness import Bench, Flags, Row, cost
from results import Result, Sample, column, number, quicker, throughput
from servers import Server, Setup

DURABLE_PEERS = ("valkey", "redis")


def journalled(keys: int) -> Setup:
    """Fewer keys than usual, because a round has to be as long as a compaction's whole cycle."""
    return Setup(keys * 2 // 3, fsync="everysec", peers=DURABLE_PEERS)


def writes_per_compaction(setup: Setup) -> int:
    """Each server compacts when its log has about doubled."""
    return setup.keys * 6 // 5


def compacting(name: str, work: str, times: float, setup: Setup, flags: Flags) -> Row:
    def trial(bench: Bench, server: Server) -> Sample:
        cpu = server.cpu_seconds()
        sample = bench.load(server, flags)
        server.settle()  # a compaction that the round began is part of its cost
        return sample | cost(sample["requests"], sample["seconds"], server.cpu_seconds() - cpu)

    def measure(bench: Bench) -> Iterator[Result]:
        fleet = bench.fleet(setup)
        before = [server.compactions() for server in fleet]
        samples = bench.compare(fleet, partial(trial, bench))
        result = throughput(name, f"Journal on, {number(setup.keys)} keys: {work}", samples, times)
        counts = (f"{server.name} {server.compactions() - count}" for server, count in zip(fleet, before))
        result.notes.append(f"compactions in all rounds: {', '.join(counts)}")
        yield result

    return Row(name, measure)


def syncing(depth: int, setup: Setup) -> Row:
    def trial(bench: Bench, server: Server) -> Sample:
        sample = bench.load(server, {"work": "set", "depth": depth})
        server.settle()
        return sample

    def measure(bench: Bench) -> Iterator[Result]:
        samples = bench.compare(bench.fleet(setup), partial(trial, bench))
        work = f"Every write synced, {number(setup.keys)} keys: SET, {depth} in flight"
        yield throughput(f"fsync-always-{depth}", work, samples, 1, by_wall_clock=True)

    return Row(f"fsync-always-{depth}", measure)


def restart(setup: Setup) -> Row:
    def trial(bench: Bench, server: Server) -> Sample:
        seconds = server.restart()
        expect(int(server.call("DBSIZE")), setup.keys, f"{server.name}'s keys after a restart")
        bench.load(server, {"work": "get", "depth": 64, "count": 10_000})
        return {"seconds": seconds}

    def measure(bench: Bench) -> Iterator[Result]:
        samples = bench.compare(bench.fleet(setup), partial(trial, bench))
        work = f"From start to the first answer, {number(setup.keys)} keys"
        yield quicker("restart", work, "seconds", column(samples, "seconds"), 3)

    return Row("restart", measure)


def rows(keys: int) -> list[Row]:
    setup = journalled(keys)
    writes = writes_per_compaction(setup)
    return [
        restart(Setup(keys, fsync="everysec", peers=DURABLE_PEERS)),
        *(syncing(depth, Setup(keys // 3, fsync="always", peers=DURABLE_PEERS)) for depth in (1, 64)),
        compacting("journal-set", "SET, 64 in flight", 5, setup,
                   {"work": "set", "depth": 64, "count": writes}),
        compacting("journal-mix", "half GET and half SET, 16 in flight", 2, setup,
                   {"work": "mix", "depth": 16, "count": 2 * writes}),
    ]
