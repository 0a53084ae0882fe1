"""The command-line client, the benchmark and the Prometheus exporter work unchanged."""

import csv
import http.client
import os
import pty
import re
import select
import termios
from contextlib import contextmanager
from pathlib import Path

import pytest
import redis

from processes import HOST, PATIENCE, REDIS_BIN, VALKEY_BIN, free_ports, run, running, serving
from wire import encode


@pytest.fixture(params=[Path("/usr/bin"), REDIS_BIN, VALKEY_BIN], ids=["debian", "redis", "valkey"])
def tools(request):
    return request.param


@pytest.fixture
def cli(tools, port):
    return tools / "redis-cli", "-p", port


@pytest.fixture
def stocked(port):
    client = redis.Redis(HOST, port)
    client.mset({f"key:{number}": "x" * number for number in range(500)})
    return client


@contextmanager
def on_terminal(*command):
    """Yields a function that types some text, then reads until the screen shows a pattern."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 200))

    def converse(typed, pattern):
        os.write(ours, typed.encode())
        screen = ""
        while not re.search(pattern, screen, re.DOTALL):
            assert select.select([ours], [], [], PATIENCE)[0], screen
            screen += os.read(ours, 65536).decode()

    environment = {"TERM": "xterm", "REDISCLI_HISTFILE": os.devnull, "VALKEYCLI_HISTFILE": os.devnull}
    try:
        with running(*command, environment=environment, stdin=theirs, stdout=theirs, stderr=theirs):
            yield converse
    finally:
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize("flags", [[], ["-3"]], ids=["resp2", "resp3"])
def test_cli_converses_on_a_terminal(cli, port, flags):
    with on_terminal(*cli, *flags) as converse:
        converse("", f"{port}> ")
        converse('set greeting "hello world"\r', r"\nOK\r.*> ")
        converse("get greeting\r", r'\n"hello world"\r.*> ')
        converse("incr greeting\r", r"\(error\) ERR value is not an integer.*> ")
        converse("select 1\r", r"\[1\]> ")
        converse("get greeting\r", r"\(nil\)")


def test_cli_scans(cli, stocked):
    found = run(*cli, "--scan", "--pattern", "key:4?").stdout.split()
    assert set(found) == {f"key:{number}" for number in range(40, 50)}


def test_cli_loads_through_a_pipe(cli, port):
    requests = b"".join(encode("SET", f"key:{number}", number) for number in range(20_000))
    assert "errors: 0, replies: 20000" in run(*cli, "--pipe", stdin=requests).stdout
    assert redis.Redis(HOST, port).dbsize() == 20_000


def test_cli_finds_the_biggest_key(cli, stocked):
    report = run(*cli, "--bigkeys").stdout
    assert re.search(r"Biggest +string found \W+key:499\W+ has 499 bytes", report), report


def test_cli_shows_running_statistics(cli, stocked):
    with on_terminal(*cli, "--stat", "-i", "0.05") as converse:
        converse("", r"\n500 +[\d.]+[BKM] +2 +0 +\d+ \(\+1\) +\d+")


@pytest.mark.parametrize("depth", [1, 16])
def test_benchmark_runs_without_complaint(tools, port, depth):
    output = run(tools / "redis-benchmark", "-p", port, "-t", "set,get,incr,mset", "-n", 3200, "-P", depth,
                 "--csv").stdout
    assert [row[0] for row in csv.reader(output.splitlines())] == [
        "test", "SET", "GET", "INCR", "MSET (10 keys)"]
    assert int(redis.Redis(HOST, port).get("counter:__rand_int__")) >= 3200


def test_prometheus_exporter_reports_true_figures(port, stocked):
    stocked.expire("key:1", 600)
    stocked.mget("key:2", "key:3", "absent")
    web = free_ports()
    with serving(web, "prometheus-redis-exporter", f"-redis.addr=redis://{HOST}:{port}",
                 f"-web.listen-address={HOST}:{web}"):
        connection = http.client.HTTPConnection(HOST, web, timeout=PATIENCE)
        connection.request("GET", "/metrics")
        lines = connection.getresponse().read().decode().splitlines()
    metrics = dict(line.rsplit(" ", 1) for line in lines if line.startswith("redis_"))
    expected = {"redis_up": "1", 'redis_exporter_last_scrape_error{err=""}': "0",
                'redis_db_keys{db="db0"}': "500", 'redis_db_keys_expiring{db="db0"}': "1",
                "redis_keyspace_hits_total": "2", "redis_keyspace_misses_total": "1",
                "redis_connected_clients": "2", 'redis_commands_total{cmd="mget"}': "1"}
    assert {name: metrics.get(name) for name in expected} == expected
    assert float(metrics["redis_memory_used_rss_bytes"]) > 0
