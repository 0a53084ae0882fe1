"""Commands about the connection itself, and inline commands, compared with Valkey."""

import random
import socket
import time

import pytest

from processes import HOST, PATIENCE, miftah
from wire import Reply, Wire, encode

CONVERSATIONS = [
    "READONLY|READWRITE|READWRITE now|RESET now",
    "SET k 1|SELECT 3|CLIENT SETNAME me|MULTI|SET k 2|RESET|EXEC|GET k|CLIENT GETNAME",
    "WATCH w|SET w 1|RESET|MULTI|PING|EXEC",
    "CLIENT REPLY SKIP|HELLO 3|GET none|RESET|GET none",
    "SUBSCRIBE a|PSUBSCRIBE b*|SSUBSCRIBE c|GET none|RESET|GET none|PUBLISH a 1|SPUBLISH c 1",
    "CLIENT REPLY OFF|INCR n|NOPE|CLIENT REPLY SKIP|INCR n|INCR n|CLIENT REPLY ON|GET n",
    "CLIENT REPLY SKIP|CLIENT REPLY SKIP|ECHO a|ECHO b|CLIENT REPLY SKIP|CLIENT REPLY ON|ECHO c",
    "CLIENT REPLY OFF|RESET|CLIENT REPLY SKIP|RESET|CLIENT REPLY maybe|CLIENT REPLY",
    "CLIENT REPLY SKIP|BLPOP none 0.01|CLIENT REPLY SKIP|MULTI|PING|EXEC",
    "MULTI|CLIENT REPLY OFF|PING|EXEC",
    "CLIENT UNBLOCK x y|CLIENT UNBLOCK x|CLIENT UNBLOCK -1|CLIENT UNBLOCK 99999 ERROR|CLIENT INFO x",
    "ECHO \"a b\"|ECHO ''|ECHO a'b c'd|ECHO \"\\x41\\xZ1\\n\\q\"|ECHO 'a\\'\\n'|\v|$4|ECHO \"open|PING",
    "MULTI|SET \"a key\" 'a value'|GET 'a key'|EXEC",
]


def replies_to(port, requests):
    """All that the server says to a connection that has opened in RESP, until it closes."""
    with socket.create_connection((HOST, port), PATIENCE) as connection:
        connection.sendall(encode("PING") + requests)
        return connection.makefile("rb").read()


def facts(client, *command):
    lines = client.call("CLIENT", *command).body.decode().removeprefix("txt:").splitlines()
    rows = [dict(field.split("=", 1) for field in line.split()) for line in lines]
    wanted = ["name", "flags", "db", "sub", "psub", "ssub", "multi", "watch", "cmd", "resp", "lib-name"]
    return sorted([row[name] for name in wanted] for row in rows)


def await_blocked(observer):
    deadline = time.monotonic() + PATIENCE
    while b" flags=b " not in observer.call("CLIENT", "LIST").body:
        assert time.monotonic() < deadline


def test_conversations_agree(port, valkey):
    for conversation in CONVERSATIONS:
        requests = conversation.replace("|", "\r\n").encode() + b"\nQUIT\n"
        assert replies_to(port, requests) == replies_to(valkey, requests), conversation


def test_inline_words_are_split_alike(port, valkey, pytestconfig):
    rng = random.Random(pytestconfig.getoption("seed"))
    # Without the byte 255, which Valkey loses inside quotes.
    pieces = [*(bytes([byte]) for byte in b"  \t\r\v\f\"\"''\\\\xnab4F-\xfe"), b"\\x", b"\\x4f"]
    for _ in range(500):
        line = b"".join(rng.choices(pieces, k=rng.randrange(12)))
        requests = b"DEL l\nRPUSH l first " + line + b"\nLRANGE l 0 -1\nQUIT\n"
        assert replies_to(port, requests) == replies_to(valkey, requests), line


def test_an_inline_command_has_at_most_64_kib(port, valkey):
    longest = b"ECHO ".ljust(2**16, b"x")
    for requests in [longest + b"\nQUIT\n", longest + b"x"]:
        assert replies_to(port, requests) == replies_to(valkey, requests)


@pytest.mark.parametrize("start", [b"POST / HTTP/1.1", b"host: localhost"])
def test_http_ends_the_connection(port, start):
    replies = replies_to(port, start + b"\r\nSET k v\r\n")
    assert replies == b"+PONG\r\n-ERR Protocol error: this is not an HTTP server\r\n"


def test_reset_asks_for_the_password_again():
    with miftah(password="secret") as port:
        replies = replies_to(port, b"AUTH secret\nDBSIZE\nRESET\nDBSIZE\nQUIT\n").splitlines()
    assert replies[1:] == [b"+OK", b":0", b"+RESET", b"-NOAUTH Authentication required.", b"+OK"]


@pytest.mark.parametrize("reason", [[], ["timeout"], ["ERROR"]])
def test_unblock_ends_a_wait(port, valkey, reason):
    def play(port):
        with Wire(port) as other, socket.create_connection((HOST, port), PATIENCE) as waiter:
            replies = waiter.makefile("rb")
            waiter.sendall(encode("CLIENT", "ID") + b"BLPOP 'a list' 0\nQUIT\n")
            unblock = ["CLIENT", "UNBLOCK", int(replies.readline()[1:]), *reason]
            await_blocked(other)
            return other.call(*unblock), replies.read(), other.call(*unblock)
    assert play(port) == play(valkey)


def test_clients_are_described_and_chosen_alike(port, valkey):
    def play(port):
        with Wire(port) as me, Wire(port) as listener, Wire(port) as queuer:
            for command in ["HELLO 3 SETNAME me", "CLIENT SETINFO lib-name mine", "SELECT 2"]:
                me.call(*command.split())
            for command in ["SUBSCRIBE a", "SUBSCRIBE b", "PSUBSCRIBE c*", "SSUBSCRIBE d"]:
                listener.call(*command.split())
            for command in ["WATCH a b", "MULTI", "PING"]:
                queuer.call(*command.split())
            seen = [facts(me, "INFO"), *(facts(me, "LIST", "TYPE", kind) for kind in ["normal", "pubsub"])]
            assert me.call("CLIENT", "KILL", "TYPE", "pubsub") == Reply(b":", b"1")
            me.call("RESET")
            return seen, facts(me, "LIST")
    assert play(port) == play(valkey)
