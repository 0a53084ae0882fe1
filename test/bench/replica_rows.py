"""Rows with one replica, beside Valkey with one. Two cores are assumed, so a replica shares the client's."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from client import BenchError, Client, expect
from harness import Bench, Row
from pause_rows import await_host, beside_valkey, bystander, watch
from results import Result, Sample, at_most, column, number, quicker, throughput
from servers import BUILDS, Server, Setup

PATIENCE = 120  # seconds
POLL = 0.005  # seconds between questions to a replica


def start_replica(bench: Bench, primary: Server) -> Server:
    """It follows nobody yet."""
    if primary.name not in BUILDS:
        primary.call("CONFIG", "SET", "repl-diskless-sync-delay", 0)
        # A replica that falls behind would be dropped and copied again.
        primary.call("CONFIG", "SET", "client-output-buffer-limit", "replica 0 0 0")
    replica = bench.start(primary.name, replace(primary.setup, keys=0))
    replica.join_client()
    if primary.name not in BUILDS:  # like miftah without a journal, it then needs no disk
        replica.call("CONFIG", "SET", "repl-diskless-load", "swapdb")
    return replica


def has_caught_up(primary: Server, replica: Server) -> bool:
    """The primary is asked, since a replica that is loading may be slow to answer."""
    info = primary.info("replication")
    fields = dict(field.split("=") for field in info.get("slave0", "state=absent").split(","))
    if fields["state"] != "online":
        return False
    own = replica.info("replication")
    return own["master_link_status"] == "up" and own["slave_repl_offset"] == info["master_repl_offset"]


def await_replica(primary: Server, replica: Server) -> None:
    give_up = time.monotonic() + PATIENCE
    while not has_caught_up(primary, replica):
        if time.monotonic() > give_up:
            raise BenchError(f"{primary.name}'s replica does not catch up")
        time.sleep(POLL)


def follow(primary: Server, replica: Server) -> None:
    replica.call("REPLICAOF", "127.0.0.1", primary.port)
    await_replica(primary, replica)


def writing(setup: Setup) -> Row:
    def trial(bench: Bench, replicas: dict[str, Server], mode: str, depth: int, primary: Server) -> Sample:
        replica, writes = replicas[primary.name], int(3_000_000 * bench.seconds)
        if primary.name in BUILDS:
            primary.call("CONFIG", "SET", "wait-for-replica", mode)
            expect("counts=1" in primary.info("replication")["slave0"], mode != "never", "the replica counts")
        before = primary.cpu_seconds(), replica.cpu_seconds()
        sample = bench.load(primary, {"work": "set", "depth": depth, "count": writes})
        await_replica(primary, replica)  # sending what is left is part of the cost
        spent = primary.cpu_seconds() - before[0], replica.cpu_seconds() - before[1]
        return sample | {"server_ns_per_request": spent[0] * 1e9 / sample["requests"],
                         "replica_ns": spent[1] * 1e9 / sample["requests"], "share": spent[1] / spent[0]}

    def measure(bench: Bench) -> Iterator[Result]:
        fleet = bench.borrow_fleet(setup)
        replicas = {primary.name: start_replica(bench, primary) for primary in fleet}
        for primary in fleet:
            follow(primary, replicas[primary.name])
            replicas[primary.name].settle()
        copies = [primary.info()["sync_full"] for primary in fleet]

        samples = bench.compare(fleet, partial(trial, bench, replicas, "never", 64))
        yield throughput("replica-set-never", "SET, 64 in flight, one replica that is not waited for",
                         samples, 2)
        result = at_most("replica-set-apply", "The replica's CPU time for those writes", "of the primary's",
                         column(samples, "share"), 1)
        result.notes.append(f"{samples['miftah']['replica_ns']:,.0f} ns each")
        yield result
        samples = bench.compare(fleet, partial(trial, bench, replicas, "auto", 16))
        yield throughput("replica-set-auto", "SET, 16 in flight, one replica that only miftah waits for",
                         samples, 1, by_wall_clock=True)
        expect([primary.info()["sync_full"] for primary in fleet], copies, "the counts of full copies")

    return Row("replica-set", measure)


def copying(setup: Setup) -> Row:
    def trial(bench: Bench, primary: Server) -> Sample:
        replica = start_replica(bench, primary)
        os.sched_setscheduler(replica.pid, os.SCHED_IDLE, os.sched_param(0))  # or it delays the bystander
        with Client(primary.address) as client, ThreadPoolExecutor() as aside:
            client.call("PING")
            copy = aside.submit(follow, primary, replica)
            sample = watch(client, lambda *_: copy.done(), PATIENCE)
        copy.result()
        expect(int(replica.call("DBSIZE")), setup.keys, f"the keys of {primary.name}'s replica")
        replica.call("REPLICAOF", "NO", "ONE")  # ending it would free memory, which stalls a virtual machine
        replica.settle()
        return sample

    def measure(bench: Bench) -> Iterator[Result]:
        fleet = bench.fleet(setup)
        await_host(bench)
        samples = bench.compare(fleet, partial(trial, bench))
        work = f"full copy of {number(setup.keys)} keys"
        yield quicker("replica-copy", f"A {work}, with no start delay", "seconds",
                      column(samples, "seconds"), 3)
        yield bystander("replica-copy-pause", f"a {work}", column(samples, "bystander_seconds", 1e3))

    return Row("replica-copy", measure)


def rows(keys: int) -> list[Row]:
    return [copying(beside_valkey(keys)), writing(beside_valkey(keys))]
