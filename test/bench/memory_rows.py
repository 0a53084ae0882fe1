"""Rows that weigh keys and connections, and the long growths to ten times the usual keys."""

import contextlib
import math
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from client import connect, encode, expect
from harness import Bench, Row
from pause_rows import beside_valkey
from results import Result, Sample, at_most, column, number, throughput
from servers import MOST_CLIENTS, SOFT_DESCRIPTORS, Server, Setup

IP_BIND_ADDRESS_NO_PORT = 24
RETURN_TIMEOUT = 5
SMALL_EXCHANGE = {"resp": (encode("GET", "k"), b"$-1\r\n"), "memcached": (b"get k\r\n", b"END\r\n")}


def per_key(name: str, setup: Setup, keys: int, overheads: Mapping[str, float]) -> Result:
    work = f"Resident memory beyond key and value, {number(keys)} keys, {setup.size}-byte values"
    return at_most(name, work, "bytes per key", overheads, 16)


def weigh(fleet: list[Server], keys: int) -> dict[str, float]:
    return {server.name: server.overhead(keys) for server in fleet}


def grow(bench: Bench, fleet: list[Server], start: int, end: int) -> None:
    for server in fleet:
        bench.fill(server, {"first": start, "keys": end - start})
        server.settle()


def usual(keys: int) -> Row:
    """Weighs the servers that the first rows of speeds go on to use."""
    setup = Setup(keys)

    def measure(bench: Bench) -> Iterator[Result]:
        yield per_key("memory", setup, setup.keys, weigh(bench.fleet(setup), setup.keys))

    return Row("memory", measure)


def sized(setup: Setup) -> Row:
    def measure(bench: Bench) -> Iterator[Result]:
        fleet = bench.empty_fleet(setup)
        counts = [setup.keys * thirds // 3 for thirds in (0, 1, 3, 10, 30)]
        for start, end in zip(counts, counts[1:]):
            grow(bench, fleet, start, end)
            yield per_key(f"memory-{setup.size}b-{number(end)}", setup, end, weigh(fleet, end))

    return Row(f"memory-{setup.size}b", measure)


def deadline(setup: Setup) -> Row:
    def measure(bench: Bench) -> Iterator[Result]:
        without, within = (weigh(bench.fleet(replace(setup, ttl=ttl)), setup.keys) for ttl in (0, 3600))
        added = {name: round(within[name] - without[name]) for name in within}
        work = f"Added by a deadline, to the nearest byte, {number(setup.keys)} keys"
        yield at_most("memory-deadline", work, "bytes per key", added, 8)

    return Row("memory-deadline", measure)


def returned(setup: Setup) -> Row:
    def trial(bench: Bench, server: Server) -> Sample:
        full = server.resident() - server.empty_resident
        bench.load(server, {"work": "del", "order": "once", "count": setup.keys * 9 // 10, "depth": 64})
        start = time.monotonic()
        while True:
            share, seconds = (server.resident() - server.empty_resident) / full, time.monotonic() - start
            if share <= 1 / 3 or seconds > RETURN_TIMEOUT:
                return {"share": share, "seconds": seconds if share <= 1 / 3 else math.inf}
            time.sleep(0.05)

    def measure(bench: Bench) -> Iterator[Result]:
        samples = {server.name: trial(bench, server) for server in bench.borrow_fleet(setup)}
        work = f"Returning two thirds of the memory after DEL of 90% of {number(setup.keys)} keys, once"
        result = at_most("memory-return", work, "seconds", column(samples, "seconds"), RETURN_TIMEOUT)
        for name, sample in samples.items():
            result.cells[name] += f" ({sample['share']:.0%} held)"
        yield result

    return Row("memory-return", measure)


def hold_connections(server: Server, count: int,
                     prepare: Callable[[list[socket.socket]], None] | None = None) -> Sample:
    """`prepare` puts the connections in the state to be weighed, once each has been served."""
    request, reply = SMALL_EXCHANGE[server.dialect]

    def serve(connections: list[socket.socket]) -> None:
        for connection in connections:
            connection.sendall(request)
        for connection in connections:
            expect(connection.recv(100), reply, f"a connection to {server.name}")

    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(connect(server.address))]
        serve(held)
        before = server.resident()
        while len(held) < count:
            connection = stack.enter_context(socket.socket())
            connection.settimeout(60)
            # Several source addresses, because connect slows down once half of one's ports are taken.
            connection.setsockopt(socket.IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1)
            connection.bind((f"127.0.0.{1 + len(held) % 4}", 0))
            connection.connect(("127.0.0.1", server.address))
            held.append(connection)
            if len(held) % 128 == 0:
                serve([connection])  # keeps the accept queue from overflowing
        serve(held)
        if prepare:
            prepare(held)
        time.sleep(0.2)
        cpu = server.cpu_seconds()
        time.sleep(1)
        idle_cpu, added = server.cpu_seconds() - cpu, server.resident() - before
    return {"idle_cpu": idle_cpu, "bytes": added / (count - 1)}


def idle_connections(bench: Bench) -> Iterator[Result]:
    count = min(19_000, MOST_CLIENTS - 50)
    samples = {server.name: hold_connections(server, count) for server in bench.empty_fleet(Setup(0))}
    work = f"{count:,} idle connections, all served, from a soft limit of {SOFT_DESCRIPTORS:,} descriptors"
    yield at_most("connections", work, "resident bytes each", column(samples, "bytes"), 256)
    yield at_most("connections-cpu", work, "CPU ms per second", column(samples, "idle_cpu", 1e3), 0)


def costs(bench: Bench, command: str, large: list[Server], small: list[Server]) -> Iterator[Result]:
    """Both sizes share the rounds, so that the machine's drift cannot pass for a trend."""
    def label(server: Server) -> str:
        return f"{server.name}-{server.setup.keys}"

    flags = {"work": command, "depth": 64}
    samples = bench.interleave({label(one): partial(bench.load, one, flags) for one in large + small})
    many, few = (number(fleet[0].setup.keys) for fleet in (large, small))
    yield throughput(f"growth-{command}-{many}", f"{command.upper()}, 64 in flight, {many} keys",
                     {server.name: samples[label(server)] for server in large}, 3)
    cost = column(samples, "server_ns_per_request")
    rise = {grown.name: cost[label(grown)] / cost[label(base)] for grown, base in zip(large, small)}
    work = f"CPU per {command.upper()} at {many} keys over that at {few}, after idling"
    yield at_most(f"growth-{command}-flat", work, "times", rise, 1.2)


def growth(keys: int) -> Row:
    """One growth gives the memory at each count, and then the cost beside servers of the usual size."""
    counts = [keys * thirds // 3 for thirds in (0, 1, 2, 3, 5, 7, 10, 14, 20, 25, 30)]
    setup = beside_valkey(counts[-1])

    def measure(bench: Bench) -> Iterator[Result]:
        fleet = bench.empty_fleet(setup)
        for start, end in zip(counts, counts[1:]):
            grow(bench, fleet, start, end)
            yield per_key(f"growth-memory-{number(end)}", setup, end, weigh(fleet, end))
        small = bench.fleet(beside_valkey(keys))
        for command in ("get", "set"):
            yield from costs(bench, command, fleet, small)
        idle = int(fleet[0].info()["longest_idle_turn_usec"]) / 1e3
        work = "The longest turn while idle, as the grown store's pages were made huge"
        yield at_most("growth-idle-step", work, "ms", {"miftah": idle}, 2)

    return Row("growth", measure)


def rows(keys: int) -> list[Row]:
    return [
        Row("connections", idle_connections),
        *(sized(replace(beside_valkey(keys), size=size)) for size in (10, 50, 100)),
        deadline(Setup(keys // 3)),
        returned(beside_valkey(keys)),
        growth(keys),
    ]
