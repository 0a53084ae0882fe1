"""What load balancers and service managers see, and the closing of idle clients."""

import contextlib
import csv
import resource
import socket
import subprocess
import time
from pathlib import Path

import pytest
import redis

import processes
from processes import HOST, PATIENCE, REDIS_BIN, SERVER, free_ports, run, running, serving, wait_until
from wire import CLOSED, Reply, Wire, encode

PONG = Reply(b"+", b"PONG")

HAPROXY = """
global
  maxconn 16
  stats socket ipv4@{host}:{stats}
defaults
  timeout connect 60s
  timeout client 60s
  timeout server 60s
  timeout check 500ms
backend miftah
  option tcp-check
  tcp-check send AUTH\\ secret\\r\\n
  tcp-check expect string +OK
  tcp-check send PING\\r\\n
  tcp-check expect string +PONG
  tcp-check send info\\ replication\\r\\n
  tcp-check expect string role:master
  tcp-check send QUIT\\r\\n
  tcp-check expect string +OK
  server one {host}:{port} check inter 50ms rise 1 fall 1
"""


def converse(port, text):
    with socket.create_connection((HOST, port), PATIENCE) as connection:
        connection.sendall(text)
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read()


@pytest.fixture
def inline():
    with processes.miftah("--inline", "redis", "--no-journal") as listening:
        yield listening


def test_plain_text_is_answered_as_valkey_answers_it(inline, valkey):
    text = b'\r\nPING\r\nSET k "a b" EX 100\nGET k\r\n' + encode("HSET", "h", "f", 1) + b"DEL k h\nGET\n"
    assert converse(inline, text) == converse(valkey, text)


def test_a_line_meant_for_redis_gets_one_hint_in_the_log():
    port = free_ports()
    with running(SERVER, "--port", port, "--no-journal", stderr=subprocess.PIPE) as server:
        assert any(b"listening" in line for line in server.stderr)
        replies = converse(port, b"nonsense\nGET\nGET a b\ninfo replication\r\nHSET h f secret\r\n")
        assert [line.split()[0] for line in replies.splitlines()] == [b"ERROR"] * 5
    hints = [line for line in server.stderr if b"--inline redis" in line]
    assert len(hints) == 1 and b"Redis's info;" in hints[0]


def test_cli_pipes_text(inline):
    text = b"".join(b"SET key:%d 'a value'\n" % number for number in range(1000))
    output = run(REDIS_BIN / "redis-cli", "-p", inline, "--pipe", stdin=text).stdout
    assert "errors: 0, replies: 1000" in output
    assert redis.Redis(HOST, inline).get("key:999") == b"a value"


@pytest.mark.parametrize("tools", [Path("/usr/bin"), REDIS_BIN], ids=["debian", "redis"])
def test_the_whole_benchmark_runs(tools, inline, valkey):
    def tests_run(port):
        output = run(tools / "redis-benchmark", "-p", port, "-n", 100, "-c", 4, "--csv").stdout
        return [row[0] for row in csv.reader(output.splitlines())]

    ours = tests_run(inline)
    assert "PING_INLINE" in ours and ours == tests_run(valkey)


def test_haproxy_marks_it_down_while_the_journal_fails(tmp_path):
    port = free_ports(2)
    stats = port + 1
    (tmp_path / "haproxy.cfg").write_text(HAPROXY.format(host=HOST, port=port, stats=stats))

    def health():
        rows = csv.DictReader(converse(stats, b"show stat\n").decode().splitlines())
        row = next(row for row in rows if row["svname"] == "one")
        return row["status"], row["check_status"].removeprefix("* ")

    with (serving(port, SERVER, "--port", port, "--inline", "redis", MIFTAH_PASSWORD="secret") as server,
          serving(stats, "/usr/sbin/haproxy", "-db", "-f", tmp_path / "haproxy.cfg")):
        wait_until(lambda: health() == ("UP", "L7OK"))
        limits = resource.prlimit(server.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
        converse(port, b"AUTH secret\nSET k v\n")
        assert converse(port, b"AUTH secret\nPING\n").startswith(b"+OK\r\n-MISCONF ")
        wait_until(lambda: health()[0] == "DOWN")
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, limits)
        wait_until(lambda: health() == ("UP", "L7OK"))


@pytest.mark.parametrize("prefix", ["", "@"], ids=["path", "abstract"])
def test_systemd_hears_when_it_is_ready_and_when_it_stops(tmp_path, prefix):
    port = free_ports()
    name = f"{prefix}{tmp_path}/notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(name.replace("@", "\0", len(prefix)))
        manager.settimeout(PATIENCE)
        with running(SERVER, "--port", port, "--dir", tmp_path / "data", environment={"NOTIFY_SOCKET": name}):
            assert manager.recv(256) == b"READY=1"
            assert converse(port, b"PING\n") == b"VALUE PONG\n"
        assert manager.recv(256) == b"STOPPING=1"


def test_only_idle_clients_time_out():
    with processes.miftah("--timeout", 500, "--no-journal") as port, contextlib.ExitStack() as stack:
        admin, blocked, subscriber, monitor, idle = (stack.enter_context(Wire(port)) for _ in range(5))
        uploader, stalled = (stack.enter_context(socket.create_connection((HOST, port), PATIENCE))
                             for _ in range(2))
        assert redis.Redis(HOST, port).config_get("timeout") == {"timeout": "500"}
        blocked.send("BLPOP", "queue", 0)
        subscriber.call("SUBSCRIBE", "news")
        assert monitor.call("MONITOR") == Reply(b"+", b"OK")
        upload = encode("SET", "large", "x" * 500_000)
        sent = uploader.send(upload[:1000])
        stalled.sendall(upload[:1000])
        assert idle.call("PING") == PONG
        assert admin.call("CONFIG", "SET", "timeout", 1) == Reply(b"+", b"OK")

        while b"connected_clients:5\r" not in admin.call("INFO", "clients").body:
            assert sent < 1000 + PATIENCE * 20, "timed out"
            sent += uploader.send(upload[sent:sent + 1])
            time.sleep(0.05)

        assert idle.read() == CLOSED and stalled.recv(1) == b""
        uploader.sendall(upload[sent:])
        assert uploader.recv(5) == b"+OK\r\n"
        admin.call("RPUSH", "queue", "job")
        assert blocked.read().body[1].body == b"job"
        assert admin.call("PUBLISH", "news", "hello") == Reply(b":", b"1")
        assert any(b"PUBLISH" in line.body for line in iter(monitor.read, CLOSED))


@pytest.mark.parametrize("value", ["-1", "soon", "2147483648", "30"])
def test_the_timeout_is_checked_as_in_valkey(port, valkey, value):
    with Wire(port) as ours, Wire(valkey) as theirs:
        for command in [("CONFIG", "SET", "timeout", value), ("CONFIG", "GET", "timeout")]:
            assert ours.call(*command) == theirs.call(*command)
