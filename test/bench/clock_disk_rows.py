"""Rows that wait for the journal: restarts with much data, and compaction on a slow disk."""

import statistics
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from client import BenchError, Client, expect
from collection_shapes import HSET, RPUSH, SADD, XADD, ZADD
from harness import Bench, Row
from message_rows import JOURNALLED
from results import Result, Sample, at_most, column, number, quicker
from servers import Server

FILLED_BY = {"HLEN": HSET, "SCARD": SADD, "ZCARD": ZADD, "LLEN": RPUSH, "XLEN": XADD}
LINEAR = 12  # for ten times the keys, with a fifth more for the caches


def tenfold_restart(bench: Bench) -> Iterator[Result]:
    def trial(server: Server) -> Sample:
        seconds = server.restart()
        expect(int(server.call("DBSIZE")), server.setup.keys, "keys after a restart")
        return {"seconds": seconds}

    bench.discard_fleet()
    seconds = []
    for keys in (bench.keys, bench.keys * 10):
        server = bench.start("miftah", replace(JOURNALLED, keys=keys))
        bench.fill(server)
        server.settle()
        seconds.append(bench.compare([server], trial)["miftah"]["seconds"])
        bench.end_row()
    work = f"A restart with {number(bench.keys * 10)} keys over one with {number(bench.keys)}"
    result = at_most("clock-restart-tenfold", work, "times", {"miftah": seconds[1] / seconds[0]}, LINEAR)
    result.notes.append(f"{number(seconds[0])} s, then {number(seconds[1])} s")
    yield result


def collections_restart(size: int) -> Row:
    """Each server compacts first, since the peers read a snapshot far more quickly than a log."""
    def trial(server: Server) -> Sample:
        seconds = server.restart()
        for length in FILLED_BY:
            expect(int(server.call(length, length)), size, f"{server.name}'s {length} after a restart")
        return {"seconds": seconds}

    def measure(bench: Bench) -> Iterator[Result]:
        fleet = bench.empty_fleet(JOURNALLED)
        for server in fleet:
            for length, command in FILLED_BY.items():
                bench.fill(server, {"command": command.replace("KEY", length), "work": "", "connections": 1,
                                    "keys": 1, "fields": size, "numbers": size, "count": size})
            server.settle()
            server.call("BGREWRITEAOF")
            server.settle()
        work = f"A restart with a hash, a set, a sorted set, a list and a stream of {number(size)} each"
        seconds = column(bench.compare(fleet, trial), "seconds")
        yield quicker("clock-restart-collections", work, "seconds", seconds, 3)

    return Row("clock-restart-collections", measure)


def slow_disk(keys: int) -> Row:
    """Valkey's child writes through stdio, which no preloaded library can delay. That shortens its
    compaction, but a reader waits only for the parent."""
    def trial(bench: Bench, server: Server) -> Sample:
        waits: list[float] = []
        with Client(server.address) as client:
            server.slow_disk(True)
            client.call("BGREWRITEAOF")
            end = time.monotonic() + 3 * bench.seconds
            while not waits or (time.monotonic() < end and server.compacting()):
                time.sleep(0.001)
                asked = time.monotonic()
                value = client.call("GET", "key:000000000000")
                waits.append(time.monotonic() - asked)
                expect(len(value), server.setup.size, "the length of the bystander's value")
            server.slow_disk(False)
        server.settle()
        return {"median": statistics.median(waits), "longest": max(waits), "reads": len(waits)}

    def measure(bench: Bench) -> Iterator[Result]:
        library = (bench.build / "slow-disk.so").resolve()
        if not library.is_file():
            raise BenchError(f"{library} is missing; `make bench` builds it")
        setup = replace(JOURNALLED, keys=keys, preload=str(library), peers=("valkey",))
        samples = bench.compare(bench.borrow_fleet(setup), partial(trial, bench))
        work = f"A bystander's median wait during a compaction of {number(keys)} keys, at 20 ms a disk write"
        result = quicker("clock-slow-disk", work, "ms", column(samples, "median", 1e3), 1)
        own = samples["miftah"]
        result.notes.append(f"the longest of {own['reads']:.0f} reads took {number(own['longest'] * 1e3)} ms")
        yield result

    return Row("clock-slow-disk", measure)


def rows(keys: int) -> list[Row]:
    return [slow_disk(keys // 6), collections_restart(keys // 10),
            Row("clock-restart-tenfold", tenfold_restart)]
