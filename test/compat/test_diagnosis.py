"""What an operator is told about commands, compared with Valkey where it has the same."""

import contextlib
import re

import pytest

from processes import (HOST, PATIENCE, SERVER, VALKEY_BIN, free_ports, is_listening, miftah, run, running,
                       wait_until)
from wire import CLOSED, Reply, Wire

OK = Reply(b"+", b"OK")
TRAFFIC = [
    ("SET", "k", b"a\r\n\"b\"\\\x00\x07\xff"), ("get", "k"), ("INCR", "k"), ("LPUSH", "k", 1),
    ("GET",), ("NOPE", 1),
    ("SELECT", 2), ("MULTI",), ("SET", "t", 1), ("LPOP", "t"), ("EXEC",), ("CLIENT", "SETNAME", "me"),
    ("EVAL", "return redis.call('incr', KEYS[1])", 1, "n"), ("BLPOP", "none", 0.01),
    ("CONFIG", "GET", "port"), ("ECHO", "e" * 200), ("DEL", *range(40)),
    ("AUTH", "default", "hush"), ("HELLO", 2, "AUTH", "default", "hush"),
]
PASSWORD_SLIPS = [
    "AUTH hush", "AUTH default hush", "AUTH a b hush", "AUHT hush", "AUTHhush", "hush", "CONFIG hush",
    "HELLO 2 AUTH default hush", "HELLO 2 AUHT default hush", "HELLO 2 AUTH hush", "HELLO hush",
    "CONFIG SET requirepass hush", "CONFIG SET requirepas hush", "CONFIG SET maxclients requirepass hush",
    "CONFIG STE requirepass hush", "CONFIG GET requirepass hush", "MULTI", "AUTH hush", "EXEC",
]


@contextlib.contextmanager
def logged_server(directory, *flags, **environment):
    port = free_ports()
    with open(directory / "log", "w") as log, running(
        SERVER, "--port", port, *flags, cwd=directory, stdout=log, stderr=log, environment=environment
    ) as process:
        wait_until(lambda: is_listening(port))
        yield port, process


def info(client, section):
    lines = client.call("INFO", section).body.decode().splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


def slow_commands(client):
    entries = client.call("SLOWLOG", "GET", -1).body
    return [[word.body for word in entry.body[3].body] for entry in reversed(entries)]


def monitored(port, commands):
    with Wire(port) as monitor, Wire(port) as client:
        assert monitor.call("MONITOR") == OK
        for command in [*commands, ("ECHO", "end")]:
            client.call(*command)
        lines = []
        while not lines or not lines[-1].endswith(b'"end"'):
            lines.append(re.sub(rb"^\d+\.\d{6} (\[\d+ )(?:127\.0\.0\.1:\d+)?", rb"\1", monitor.read().body))
        return lines


def test_monitors_see_the_same(port, valkey):
    assert monitored(port, TRAFFIC) == monitored(valkey, TRAFFIC)


def test_counts_and_a_slow_log_of_everything_agree(port, valkey):
    def observe(server):
        with Wire(server) as client:
            client.call("CONFIG", "SET", "slowlog-log-slower-than", 0)
            for command in [("CONFIG", "RESETSTAT"), *TRAFFIC]:
                client.call(*command)
            counts = {name: re.sub(r"usec\w*=[\d.]+,", "", row)
                      for name, row in info(client, "commandstats").items()}
            logged = [words for words in slow_commands(client) if words[0] != b"BLPOP"]
            return counts, info(client, "errorstats"), logged

    assert observe(port) == observe(valkey)


def test_replies_agree(port, valkey):
    commands = """SLOWLOG|SLOWLOG GET -2|SLOWLOG GET x|SLOWLOG GET 0|SLOWLOG RESET|SLOWLOG LEN
        |MULTI|MONITOR|EXEC
        |CONFIG SET slowlog-max-len -1|CONFIG SET slowlog-log-slower-than -2|CONFIG GET slowlog-max-len
        |SHUTDOWN ABORT|SHUTDOWN ABORT NOW|SHUTDOWN SAVE NOSAVE|SHUTDOWN soon|MULTI|SHUTDOWN|EXEC|BGREWRITEAOF
        |COMMAND INFO nope help|COMMAND GETKEYS nope|COMMAND GETKEYS ping
        |COMMAND GETKEYS get|COMMAND GETKEYS get a b
        |COMMAND GETKEYS mset a 1 b 2|COMMAND GETKEYS eval s 0|COMMAND GETKEYS eval s 1 a b
        |COMMAND GETKEYS zunionstore d 2 a b|COMMAND GETKEYS xread count 1 streams a b 0 0
        |COMMAND GETKEYS memory usage k|COMMAND GETKEYS lmpop 0 a b"""
    with Wire(port) as ours, Wire(valkey) as theirs:
        for command in commands.split("|"):
            assert ours.call(*command.split()) == theirs.call(*command.split()), command
        for name in ["get", "mset", "object|freq"]:
            mine, reference = (client.call("COMMAND", "INFO", name).body[0].body for client in (ours, theirs))
            assert mine[:2] + mine[3:6] == reference[:2] + reference[3:6]
        subcommands = ours.call("COMMAND", "INFO", "config").body[0].body[9].body
        assert b"config|rewrite" in [row.body[0].body for row in subcommands]
        assert ours.call("CONFIG", "REWRITE") == OK


def test_a_slow_command_in_a_pipeline_is_logged_under_its_own_name():
    with miftah("--no-journal", "--script-timeout", 0.06, "--slowlog-log-slower-than", 50000) as port:
        with Wire(port) as client, Wire(port) as monitor:
            client.call("CLIENT", "SETNAME", "me")
            monitor.call("MONITOR")
            endless = b"redis.call('set', 'undone', 1) while true do end"
            client.send_all([("GET", "a"), ("EVAL", endless, 0), ("GET", "b")])
            assert [client.read().kind for _ in range(3)] == [b"$-1", b"-", b"$-1"]
            entries = [entry.body for entry in client.call("SLOWLOG", "GET").body]
            (entry,) = [entry for entry in entries if entry[3].body[0].body == b"EVAL"]
            assert entry[4].body.startswith(HOST.encode()) and entry[5].body == b"me"
            assert [monitor.read().body.split(b"] ")[1] for _ in range(2)] == [b'"GET" "a"', b'"GET" "b"']
            assert "cmdstat_set" not in info(client, "commandstats")
            client.call("CONFIG", "SET", "slowlog-max-len", 0)
            assert slow_commands(client) == []


def test_passwords_are_shown_nowhere(tmp_path):
    with logged_server(tmp_path, "--slowlog-log-slower-than", 0, MIFTAH_PASSWORD="hush") as (port, _):
        with Wire(port) as client, Wire(port) as monitor:
            assert [monitor.call("AUTH", "hush"), monitor.call("MONITOR")] == [OK, OK]
            for command in [*PASSWORD_SLIPS, "ECHO end"]:
                client.call(*command.split())
            seen = str(slow_commands(client)) + str(info(client, "everything"))
            while not seen.endswith('"end"'):
                seen += monitor.read().body.decode()
    assert "(redacted)" in seen
    assert "hush" not in seen + (tmp_path / "log").read_text()


def test_unknown_commands_and_error_codes_are_bounded(tmp_path):
    with logged_server(tmp_path) as (port, _), Wire(port) as client:
        for command in [("SORT", "k"), ("sort", "k"), ("CLIENT", "PAUSE", 1), ("a\nb\x1b",)]:
            client.call(*command)
        for number in range(200):
            client.call("".join(chr(ord("a") + int(digit)) for digit in f"{number:04}"))
            client.call("EVAL", "return {err = ARGV[1]}", 0, f"E:{number} made up")
        codes = info(client, "errorstats")
    assert len(codes) == 129 and codes["errorstat_E_0"] == "count=1"
    names = re.findall(r"sent '(.*)', which", (tmp_path / "log").read_text())
    assert names[:3] == ["sort", "client pause", "(redacted)"] and len(names) == 64


def test_reset_ends_monitoring(port):
    with Wire(port) as monitor, Wire(port) as client:
        assert [monitor.call("MONITOR"), monitor.call("RESET")] == [OK, Reply(b"+", b"RESET")]
        client.call("GET", "k")
        assert monitor.call("ECHO", "next") == Reply(b"$", b"next")


def test_a_monitor_that_stops_reading_is_dropped_alone():
    with miftah("--no-journal", "--maxmemory", "16mb") as port, Wire(port) as monitor, Wire(port) as client:
        monitor.call("MONITOR")
        for _ in range(5000):
            assert client.call("SET", "k", b"v" * 16000) == OK
            if info(client, "stats")["evicted_clients"] == "1":
                break
        assert info(client, "clients")["connected_clients"] == "1"


def test_shutdown_keeps_and_answers_earlier_writes(tmp_path):
    with logged_server(tmp_path, "--fsync", "always") as (port, process), Wire(port) as client:
        client.send_all([("SET", "k", 1), ("BGREWRITEAOF",), ("SHUTDOWN", "NOSAVE"), ("SET", "k", 2)])
        assert [client.read() for _ in range(3)][::2] == [OK, CLOSED]
        assert process.wait(PATIENCE) == 0
    with logged_server(tmp_path) as (port, _), Wire(port) as client:
        wait_until(lambda: client.call("BGREWRITEAOF").kind == b"+")
        wait_until(lambda: info(client, "persistence")["journal_compactions"] != "0")
        assert client.call("GET", "k").body == b"1"


@pytest.mark.parametrize("option", ["--bigkeys", "--memkeys"])
def test_the_cli_finds_the_largest_key(port, option):
    with Wire(port) as client:
        client.call("MSET", "small", "v", "large", "v" * 1000)
    report = run(VALKEY_BIN / "redis-cli", "-p", port, option).stdout
    assert re.search(r"Biggest string found .*large.* has", report)
