"""Rows for queues and messages: blocked clients, subscribers, BullMQ, and KEYS beside a bystander."""

import os
import socket
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from client import BenchError, encode, expect
from harness import Bench, Flags, Row, cost, run
from journal_rows import DURABLE_PEERS
from memory_rows import hold_connections
from pause_rows import await_host, beside_valkey
from results import Result, Sample, accept_floor, at_most, column, number, throughput
from servers import MOST_CLIENTS, Server, Setup

ROOT = Path(__file__).resolve().parents[2]
JOURNALLED = Setup(0, fsync="everysec", peers=DURABLE_PEERS)
UNJOURNALLED = Setup(0, peers=DURABLE_PEERS)
CONSUMERS = 50
PAGE = 1000


def feeding(bench: Bench) -> Iterator[Result]:
    """One producer has fewer jobs in flight than there are consumers, so each job wakes a blocked one."""
    producer: Flags = {"connections": 1, "depth": 16}

    def trial(server: Server) -> Sample:
        if server.name == "floor":  # a job is one consumer's round trip, and its share of the producer's
            parts = [bench.load(server, flags) for flags in (producer, {"connections": CONSUMERS})]
            return cost(1, sum(1 / part["per_second"] for part in parts),
                        sum(part["server_ns_per_request"] for part in parts) / 1e9)
        sample = bench.load(server, {**producer, "command": "LPUSH jobs {value}", "hits": True,
                                     "listeners": CONSUMERS, "listen": "BRPOP jobs 0"})
        expect(server.call("LLEN", "jobs"), b"0", f"jobs left in {server.name}")
        return sample

    samples = bench.compare([*bench.empty_fleet(JOURNALLED), bench.start("floor", JOURNALLED)], trial)
    work = f"Journal on: jobs from one client's LPUSH, 16 in flight, to {CONSUMERS} clients in BRPOP"
    result = throughput("queue-brpop", work, samples, 2)
    accept_floor(result, samples)
    yield result


def bullmq(bench: Bench) -> Iterator[Result]:
    node = run([str(ROOT / "scripts/conda-env.sh"), "node", "nodejs=24"], "installing Node.js").strip()
    packages = run([str(ROOT / "test/compat/node/install.sh")], "installing BullMQ",
                   PATH=f"{node}:{os.environ['PATH']}").strip()
    jobs = max(100, int(10_000 * bench.seconds))

    def trial(server: Server) -> Sample:
        cpu = server.cpu_seconds()
        seconds = run([f"{node}/node", str(ROOT / "test/bench/bullmq_load.js")], f"BullMQ on {server.name}",
                      NODE_PATH=packages, PORT=str(server.address), JOBS=str(jobs))
        sample = cost(jobs, float(seconds), server.cpu_seconds() - cpu)
        server.call("FLUSHALL")
        server.settle()
        return sample

    work = f"Journal on: {number(jobs)} BullMQ jobs added, taken and completed, 50 at once"
    yield throughput("queue-bullmq", work, bench.compare(bench.empty_fleet(JOURNALLED), trial), 1)


def blocked(name: str, where: str, key: str) -> Row:
    def block(server: Server, connections: list[socket.socket]) -> None:
        for index, connection in enumerate(connections):
            connection.sendall(encode("BRPOP", key.format(index), 3600))
        give_up = time.monotonic() + 60
        while int(server.info()["blocked_clients"]) < len(connections):
            if time.monotonic() > give_up:
                raise BenchError(f"{server.name} did not block every client")
            time.sleep(0.01)

    def measure(bench: Bench) -> Iterator[Result]:
        count = min(10_000, MOST_CLIENTS - 50)
        samples = {server.name: hold_connections(server, count, partial(block, server))
                   for server in bench.empty_fleet(UNJOURNALLED)}
        work = f"{count:,} clients in BRPOP with a timeout, {where}, their connections included"
        result = at_most(name, work, "resident bytes each", column(samples, "bytes"), 512)
        result.notes.append(f"{number(samples['miftah']['idle_cpu'] * 1e3)} CPU ms per second")
        yield result

    return Row(name, measure)


def publishing(subscribers: int) -> Row:
    name = f"message-publish-{subscribers}"
    flags = {"command": "PUBLISH news {value}", "depth": 64, "hits": True,
             "listeners": subscribers, "listen": "SUBSCRIBE news", "broadcast": True}

    def measure(bench: Bench) -> Iterator[Result]:
        samples = bench.compare(bench.empty_fleet(UNJOURNALLED), partial(bench.load, flags=flags))
        audience = "one subscriber" if subscribers == 1 else f"each of {subscribers} subscribers"
        yield throughput(name, f"PUBLISH, 64 in flight, read by {audience}", samples, 2)

    return Row(name, measure)


def listing(setup: Setup) -> Row:
    """SCAN reads as many pages as a whole walk would, each from a random cursor."""
    watched = {"connections": 1, "bystander": True, "hits": True}
    commands: dict[str, Flags] = {
        "keys": {"command": "KEYS *", "count": 1},
        "scan": {"command": f"SCAN {{number}} COUNT {PAGE}", "count": setup.keys // PAGE,
                 "numbers": 2**32 - 1},
    }

    def trial(bench: Bench, server: Server) -> Sample:
        return {name: bench.load(server, {**watched, **flags})["bystander_seconds"] * 1e3
                for name, flags in commands.items()}

    def measure(bench: Bench) -> Iterator[Result]:
        fleet = bench.borrow_fleet(setup)
        await_host(bench)
        samples = bench.compare(fleet, partial(trial, bench))
        scans = column(samples, "scan")
        work = f"A bystander's longest wait during KEYS * over {number(setup.keys)} keys"
        result = at_most("message-keys", work, f"ms (during SCAN with COUNT {PAGE})",
                         column(samples, "keys"), scans["miftah"])
        result.goal = "no longer than during SCAN"
        for name, wait in scans.items():
            result.cells[name] += f" ({number(wait)})"
        yield result

    return Row("message-keys", measure)


def rows(keys: int) -> list[Row]:
    return [
        Row("queue-brpop", feeding),
        Row("queue-bullmq", bullmq),
        blocked("queue-blocked-shared", "all on one key", "jobs"),
        blocked("queue-blocked-apart", "each on its own key", "jobs:{}"),
        publishing(1),
        publishing(100),
        listing(beside_valkey(keys * 10 // 3)),
    ]
