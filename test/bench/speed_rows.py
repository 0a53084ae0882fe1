"""Rows that count requests per CPU-second, without the journal."""

import csv
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from client import BenchError, Client, encode, expect
from harness import Bench, Flags, Row, Trial, cost, run
from results import Result, Sample, accept_floor, at_most, column, number, throughput
from servers import MIB, MOST_CLIENTS, Server, Setup, find_program

COMPARE_AND_DELETE = """if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end
return 0"""
FRESH_KEYS = 90_000_000  # so many that a write nearly always adds one


def speaking_resp(fleet: list[Server]) -> list[Server]:
    return [server for server in fleet if server.dialect == "resp"]


def timed(name: str, work: str, times: float, setup: Setup, flags: Flags, spoils: bool = False) -> Row:
    def measure(bench: Bench) -> Iterator[Result]:
        fleet = bench.borrow_fleet(setup) if spoils else bench.fleet(setup)
        if flags["work"] in ("mset", "multi"):
            fleet = speaking_resp(fleet)
        yield throughput(name, work, bench.compare(fleet, partial(bench.load, flags=flags)), times)

    return Row(name, measure)


def basic(command: str, depth: int, times: float, setup: Setup, connections: int = 50) -> Row:
    """GET or SET, with the line protocol and the floor server in the same rounds where they matter."""
    name = f"{command}-{depth}" + ("" if connections == 50 else "-crowd")
    work = f"{command.upper()}, {depth} in flight on each of {connections:,} connections"
    flags = {"work": command, "depth": depth, "connections": connections}

    def measure(bench: Bench) -> Iterator[Result]:
        fleet = list(bench.fleet(setup))
        # An echo is about as long as a GET's reply but far longer than a SET's, which tells in a deep batch.
        if command == "get" or depth == 1:
            fleet.append(bench.start("floor", setup))
        trials: dict[str, Trial] = {server.name: partial(bench.load, server, flags) for server in fleet}
        if connections == 50:
            trials |= {f"{build}-line": partial(bench.load, server, {**flags, "dialect": "line"})
                       for build, server in zip(bench.builds, fleet)}
        samples = bench.interleave(trials)
        line = {build: samples.pop(f"{build}-line") for build in bench.builds if f"{build}-line" in samples}
        yield verdict(name, work, samples)
        if line:
            yield verdict(f"{name}-line", f"{work}, line protocol", samples | line)

    def verdict(label: str, words: str, samples: dict[str, Sample]) -> Result:
        result = throughput(label, words, samples, times)
        if depth == 1:
            accept_floor(result, samples)
        return result

    return Row(name, measure)


def deleting(name: str, work: str, times: float, setup: Setup, count: int, script: bool = False) -> Row:
    """Each round deletes `count` keys, every one a hit, and then puts them back."""
    def trial(bench: Bench, server: Server) -> Sample:
        chosen = {"order": "once", "seed": bench.new_seed(), "count": count}
        sha = server.call("SCRIPT", "LOAD", COMPARE_AND_DELETE).decode() if script else ""
        sample = bench.load(server, {"work": "script" if sha else "del", "sha": sha, "depth": 64, **chosen})
        bench.fill(server, chosen)
        return sample

    def measure(bench: Bench) -> Iterator[Result]:
        fleet = speaking_resp(bench.fleet(setup)) if script else bench.fleet(setup)
        yield throughput(name, work, bench.compare(fleet, partial(trial, bench)), times)

    return Row(name, measure)


def scan(setup: Setup) -> Row:
    def trial(complete: set[int], server: Server) -> Sample:
        pages, cursor = [], b""
        with Client(server.address) as client:
            start, cpu = time.monotonic(), server.cpu_seconds()
            while cursor != b"0":
                expect(client.call("SCAN", cursor or 0, "COUNT", 1000), b"2", "SCAN's reply")
                cursor = client.reply()
                pages.append(client.input.read(int(client.reply()) * len(b"$16\r\nkey:000000000000\r\n")))
            sample = cost(setup.keys, time.monotonic() - start, server.cpu_seconds() - cpu)
        listing = b"".join(pages)
        if hash(listing) not in complete:  # counting takes longer than scanning
            expect(len(set(listing.split()) - {b"$16"}), setup.keys, f"keys in {server.name}'s SCAN")
            complete.add(hash(listing))
        return sample

    def measure(bench: Bench) -> Iterator[Result]:
        samples = bench.compare(speaking_resp(bench.fleet(setup)), partial(trial, set()))
        yield throughput("scan", "Keys of a full SCAN with COUNT 1000", samples, 2)

    return Row("scan", measure)


def rename_large() -> Row:
    """Each value goes back and forth between two names."""
    values = {"large": b"v" * 64 * MIB, "small": b"v" * 32}

    def nanoseconds_each(server: Server, key: str, seconds: float) -> float:
        batch = [encode("RENAME", key, "moved"), encode("RENAME", "moved", key)] * 16
        with Client(server.address) as client:
            renames, end, cpu = 0, time.monotonic() + seconds, server.cpu_seconds()
            while not renames or time.monotonic() < end:
                client.send(batch)
                expect({client.reply() for _ in batch}, {b"OK"}, "RENAME")
                renames += len(batch)
            used = server.cpu_seconds() - cpu
            expect(int(client.call("STRLEN", key)), len(values[key]), "the renamed value's length")
        return used * 1e9 / renames

    def measure(bench: Bench) -> Iterator[Result]:
        fleet = bench.empty_fleet(Setup(0, peers=("valkey", "redis")))
        for server in fleet:
            for key, value in values.items():
                expect(server.call("SET", key, value), b"OK", "SET")
            server.settle()
        samples = bench.compare(
            fleet, lambda server: {key: nanoseconds_each(server, key, bench.seconds) for key in values})
        large, small = column(samples, "large"), column(samples, "small")
        work = "CPU per RENAME of a 64 MiB value over that of a 32-byte one, 32 in flight"
        result = at_most("rename-large", work, "times (ns for the large one)",
                         {name: large[name] / small[name] for name in samples}, 1.1)
        for name in samples:
            result.cells[name] += f" ({number(large[name])})"
        yield result

    return Row("rename-large", measure)


def stock_benchmark(test: str, flags: str, count: int, server: Server) -> Sample:
    """One test of valkey-benchmark."""
    words = f"-p {server.address} -t {test} -n {count} {flags} --csv".split()
    cpu = server.cpu_seconds()
    output = run([find_program("valkey", "benchmark"), *words], f"benchmarking {server.name}")
    per_second = float(list(csv.reader(output.splitlines()))[-1][1])
    if math.isinf(per_second):
        raise BenchError(f"{test} was too short for valkey-benchmark to time; raise --seconds")
    return cost(count, count / per_second, server.cpu_seconds() - cpu)


def confirmation(setup: Setup) -> Row:
    """valkey-benchmark draws from the same keys, but writes values of its own."""
    def measure(bench: Bench) -> Iterator[Result]:
        fleet = speaking_resp(bench.borrow_fleet(setup))
        for command in ("get", "set"):
            for depth, waves in ((64, 500), (16, 1200), (1, 2500)):
                count = 50 * depth * max(1, int(waves * bench.seconds))
                flags = f"-P {depth} -c 50 -r {setup.keys} -d 32"
                samples = bench.compare(fleet, partial(stock_benchmark, command, flags, count))
                work = f"{command.upper()}, {depth} in flight, by valkey-benchmark"
                result = throughput(f"confirm-{command}-{depth}", work, samples, None)
                if samples["miftah"]["per_second"] * samples["miftah"]["server_ns_per_request"] < 0.9e9:
                    result.notes.append("the client is the bottleneck")
                yield result

    return Row("confirm", measure)


def reads_and_writes(label: str, words: str, setup: Setup, flags: Flags) -> list[Row]:
    return [timed(f"{command}-{label}", f"{command.upper()}, {words}", 1, setup, {"work": command, **flags})
            for command in ("get", "set")]


def rows(keys: int) -> list[Row]:
    """Rows with one set-up stand together, with any that spoils it last."""
    usual = Setup(keys)
    mixed = replace(usual, size=16, max_size=256)
    full = Setup(keys * 11 // 10, evict_mib=max(16, keys * 64 // MIB))
    pages = Setup(keys // 1500 + 1, 32_000, max_size=500_000)
    full_of_pages = replace(pages, evict_mib=max(64, pages.keys // 4), peers=("valkey", "redis"))
    few = {"connections": 8, "depth": 2}
    crowd = min(10_000, MOST_CLIENTS - 10)

    def deep(name: str, words: str, setup: Setup, spoils: bool = False, **flags: object) -> Row:
        return timed(name, f"{words}, 64 in flight", 2, setup, {"depth": 64, **flags}, spoils)

    return [
        *(basic(command, depth, times, usual)
          for depth, times in ((64, 3), (16, 2), (1, 1.3)) for command in ("get", "set")),
        *(basic(command, 1, 1.3, usual, crowd) for command in ("get", "set")),
        deep("miss", "GET of absent keys", usual, work="miss", first=keys),
        deep("mget", "MGET of 100", usual, work="mget"),
        deep("mset", "MSET of 100", usual, work="mset"),
        deep("multi", "Whole transactions of MULTI, GET, SET and EXEC", usual, work="multi", depth=16),
        deep("skewed", "90% GET, 10% SET, keys by Zipf's law", usual, work="mix", reads=90, order="skewed"),
        timed("pipeline", "Half GET and half SET, one connection with 4,096 in flight", 2, usual,
              {"work": "mix", "connections": 1, "depth": 512, "batches": 8}),
        timed("reconnect", "Connect, one GET, close", 1, usual, {"work": "get", "reconnect": True}),
        scan(usual),
        deleting("del", "DEL, 64 in flight", 2, usual, keys // 8),
        deleting("evalsha", "Compare-and-delete by EVALSHA, 64 in flight", 2.5, usual, keys // 25,
                 script=True),
        confirmation(usual),
        deep("mixed-sizes", "Half GET and half SET, values of 16 to 256 B", mixed, work="mix"),
        deep("resize", "SET to a new size of 16 to 256 B", mixed, spoils=True, work="resize"),
        deep("incr", "INCR", replace(usual, size=15, counters=True), work="incr"),
        deep("set-ex", "SET EX", replace(usual, ttl=3600), work="set"),
        deep("evicting", f"SET of new keys, evicting at {full.evict_mib} MiB", full,
             work="set", keys=FRESH_KEYS),
        *reads_and_writes("4k", "4 KiB values, 16 in flight", Setup(keys // 60, 4096), {"depth": 16}),
        *reads_and_writes("100k", "100 KiB values, 1 in flight", Setup(keys // 1500 + 1, 102_400), {}),
        timed("resize-large", "SET to a new size of 32 to 500 kB, 2 in flight on 8 connections", 1, pages,
              {"work": "resize", **few}, spoils=True),
        timed("evicting-large", f"The same sizes for new keys, evicting at {full_of_pages.evict_mib} MiB", 1,
              full_of_pages, {"work": "set", "keys": FRESH_KEYS, **few}),
        *reads_and_writes("10m", "10 MiB values, 1 in flight on 4 connections",
                          Setup(keys // 150_000 + 1, 10 * MIB), {"connections": 4}),
        rename_large(),
        *reads_and_writes("few-keys", "1,000 keys, 64 in flight", Setup(1000), {"depth": 64}),
        *reads_and_writes("unix", "a Unix socket, 64 in flight", replace(usual, unix=True), {"depth": 64}),
    ]
