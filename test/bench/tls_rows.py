"""Rows over TLS. The servers are set up through their Unix sockets, which stay plain."""

import contextlib
import ssl
import time
from collections.abc import Iterator
from dataclasses import replace

from client import connect, expect
from harness import Bench, Row, cost, run
from journal_rows import DURABLE_PEERS
from memory_rows import SMALL_EXCHANGE
from results import Result, Sample, column, judge, plain, throughput
from servers import Server, Setup, find_program

KEYS = 100_000
IDLE_CONNECTIONS = 2000
SECURED = Setup(0, unix=True, tls=True, peers=DURABLE_PEERS)


def drive(server: Server, command: str, requests: int) -> Sample:
    start, cpu = time.monotonic(), server.cpu_seconds()
    flags = f"-p {server.port} --tls -t {command} -n {requests} -r {KEYS} -d {SECURED.size} -P 16 -q"
    run([find_program("valkey", "benchmark"), "--cacert", str(server.certificate), *flags.split()],
        f"loading {server.name}")
    return cost(requests, time.monotonic() - start, server.cpu_seconds() - cpu)


def reading(bench: Bench) -> Iterator[Result]:
    fleet = bench.empty_fleet(SECURED)
    for server in fleet:
        drive(server, "set", 5 * KEYS)
        server.settle()
    samples = bench.compare(fleet, lambda server: drive(server, "get", int(1_000_000 * bench.seconds)))
    yield throughput("tls-get-16", "GET over TLS from valkey-benchmark, 16 in flight", samples, 1.5)


def hold(server: Server) -> Sample:
    context = ssl.create_default_context(cafile=server.certificate)
    request, reply = SMALL_EXCHANGE[server.dialect]
    with contextlib.ExitStack() as stack:
        def add(count: int) -> int:
            for _ in range(count):
                connection = context.wrap_socket(connect(server.port), server_hostname="localhost")
                stack.enter_context(connection).sendall(request)
                expect(connection.recv(100), reply, f"a connection to {server.name}")
            time.sleep(3)  # the peers shrink a client's buffers once it has been idle for two seconds
            return server.resident()

        before = add(1)
        after = add(IDLE_CONNECTIONS)
    return {"bytes": (after - before) / IDLE_CONNECTIONS}


def idle(bench: Bench) -> Iterator[Result]:
    # Redis 8.8, started under a soft limit of 1,024 descriptors, answers no handshake beyond that many.
    fleet = bench.empty_fleet(replace(SECURED, peers=("valkey",)))
    sizes = column({server.name: hold(server) for server in fleet}, "bytes")
    result = plain("tls-idle", f"{IDLE_CONNECTIONS:,} idle TLS connections", "resident bytes each", sizes)
    yield judge(result, {name: 1 / size for name, size in sizes.items()}, 1)


def rows() -> list[Row]:
    return [Row("tls-get-16", reading), Row("tls-idle", idle)]
