"""Rows that time a bystander's longest wait, and how soon due keys go, beside Valkey."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from client import Client, encode, expect
from harness import Bench, Row
from journal_rows import journalled, writes_per_compaction
from results import Result, Sample, at_most, column, number, quicker, throughput
from servers import Server, Setup

WRITERS = {"connections": 4, "depth": 64, "bystander": True}  # few, so that a wait is a pause and not a queue
RECLAIM_TIMEOUT = 3


def beside_valkey(keys: int) -> Setup:
    return Setup(keys, peers=("valkey",))


def await_host(bench: Bench) -> None:
    """A virtual machine stalls for some seconds after much memory is freed, while its host takes it back."""
    time.sleep(20 * bench.seconds)


def bystander(name: str, during: str, waits: Mapping[str, float]) -> Result:
    return quicker(name, f"A bystander's longest wait during {during}", "ms", waits, 2)


def own_steps(name: str, miftah: Server) -> Iterator[Result]:
    """The clock also counts waits for the disk, and the time that the kernel gives to others."""
    info = miftah.info()
    for suffix, field, how in (("step", "turn", "by the clock"), ("step-cpu", "turn_cpu", "in CPU time")):
        longest = {"miftah": int(info[f"longest_busy_{field}_usec"]) / 1e3}
        work = f"That server's longest turn under any load, {how}"
        yield at_most(f"{name}-{suffix}", work, "ms", longest, 2)


def pauses(name: str, during: str, samples: Mapping[str, Sample], miftah: Server) -> Iterator[Result]:
    yield bystander(name, during, column(samples, "bystander_seconds", 1e3))
    yield from own_steps(name, miftah)


def watch(client: Client, done: Callable[[int, float], bool], timeout: float) -> Sample:
    """Asks DBSIZE again and again, until `done` accepts the answer and the seconds gone by."""
    start, longest = time.monotonic(), 0.0
    while (asked := time.monotonic()) - start < timeout:
        keys = int(client.call("DBSIZE"))
        answered = time.monotonic()
        longest = max(longest, answered - asked)
        if done(keys, answered - start):
            return {"bystander_seconds": longest, "seconds": answered - start}
        time.sleep(0.0002)
    return {"bystander_seconds": longest, "seconds": math.inf}


def flush(server: Server, seconds: float) -> Sample:
    with Client(server.address) as flusher, Client(server.address) as watcher:
        watcher.call("PING")
        flusher.send([encode("FLUSHALL")])
        sample = watch(watcher, lambda keys, elapsed: keys == 0 and elapsed > seconds, 60)
        expect(flusher.reply(), b"OK", "FLUSHALL")
    server.settle(patience=60)
    return sample


def growing(setup: Setup) -> Row:
    """Each round grows an empty server to its full size, reads from it, and flushes it. The floor server
    takes the same writes, to show what the machine itself makes a bystander wait."""
    def trial(bench: Bench, server: Server) -> Sample:
        await_host(bench)
        grown = {"growth_seconds": bench.fill(server, WRITERS)["bystander_seconds"]}
        if server.name == "floor":
            return grown
        return grown | bench.load(server, {"work": "get", "depth": 64}) | flush(server, setup.keys / 1e7)

    def measure(bench: Bench) -> Iterator[Result]:
        fleet = [*bench.empty_fleet(setup), bench.start("floor", setup)]
        samples = bench.compare(fleet, partial(trial, bench))
        keys = f"{number(setup.keys)} keys"
        yield bystander("pause-growth", f"growth to {keys}", column(samples, "growth_seconds", 1e3))
        del samples["floor"]
        waits = column(samples, "bystander_seconds", 1e3)
        yield bystander("pause-growth-flushall", f"FLUSHALL of {keys}", waits)
        yield from own_steps("pause-growth", fleet[0])
        yield throughput("pause-growth-get", f"GET, 64 in flight, {keys}, never idle", samples, 3)

    return Row("pause-growth", measure)


def expiring(name: str, setup: Setup, due: int, judge_pauses: bool) -> Row:
    def trial(bench: Bench, server: Server) -> Sample:
        extra = {"first": setup.keys, "keys": due}
        # Writing the keys once shows how far off a deadline has to be for the second writing to beat it.
        deadline = time.time() + 0.1 + 1.5 * bench.fill(server, extra)["seconds"]
        bench.fill(server, {**extra, "deadline": int(deadline * 1e3)})
        with Client(server.address) as client:
            client.call("PING")
            time.sleep(max(0, deadline - time.time() - 0.002))
            late = time.time() - deadline
            sample = watch(client, lambda keys, _: keys == setup.keys, RECLAIM_TIMEOUT)
        bench.load(server, {**extra, "work": "miss", "order": "once", "count": due, "depth": 256})
        return sample | {"seconds": max(0, sample["seconds"] + late)}

    def measure(bench: Bench) -> Iterator[Result]:
        fleet = bench.fleet(setup)
        await_host(bench)
        samples = bench.compare(fleet, partial(trial, bench))
        work = f"{number(due)} keys due at once among {number(setup.keys)} long-lived ones"
        yield at_most(name, f"Reclaiming {work}, watched for {RECLAIM_TIMEOUT} s", "seconds",
                      column(samples, "seconds"), 2)
        if judge_pauses:
            yield from pauses(f"{name}-pause", f"the expiry of {work}", samples, fleet[0])

    return Row(name, measure)


def compacting(name: str, setup: Setup) -> Row:
    def trial(bench: Bench, server: Server) -> Sample:
        sample = bench.load(server, {"work": "set", "count": writes_per_compaction(setup), **WRITERS})
        server.settle()
        return sample

    def measure(bench: Bench) -> Iterator[Result]:
        bench.discard_fleet()
        await_host(bench)
        fleet = bench.fleet(setup)
        samples = bench.compare(fleet, partial(trial, bench))
        during = f"writes that force a compaction of {number(setup.keys)} values of {setup.size:,} bytes"
        yield from pauses(name, during, samples, fleet[0])

    return Row(name, measure)


def streaming(setup: Setup) -> Row:
    def measure(bench: Bench) -> Iterator[Result]:
        flags = {"work": "mix", "connections": 1, "depth": 1024, "batches": 32, "bystander": True}
        fleet = bench.fleet(setup)
        await_host(bench)
        samples = bench.compare(fleet, partial(bench.load, flags=flags))
        work = "A bystander's longest wait beside a client with 32,768 in flight"
        yield at_most("pause-streaming", work, "ms", column(samples, "bystander_seconds", 1e3), 2)

    return Row("pause-streaming", measure)


def rows(keys: int) -> list[Row]:
    long_lived = replace(beside_valkey(keys // 3), ttl=3600)
    logged = replace(journalled(keys), peers=("valkey",))
    return [
        compacting("pause-compaction", logged),
        compacting("pause-compaction-4k", replace(logged, keys=keys // 60, size=4096)),
        streaming(beside_valkey(keys // 3)),
        expiring("expiry-few", long_lived, long_lived.keys // 1000, judge_pauses=False),
        expiring("expiry-mass", long_lived, long_lived.keys, judge_pauses=True),
        growing(beside_valkey(keys * 10)),
    ]
