"""Several clients that block are served what Valkey serves them, in the same order."""

import contextlib
import random
import select

import pytest

from grammar import DRAWS, RELAY, command, expand
from wire import Wire

DRAWS["queue"] = lambda rng: rng.choice("abc")
DRAWS["end"] = lambda rng: rng.choice(["LEFT", "RIGHT"] * 8 + ["UP"])
DRAWS["side"] = lambda rng: rng.choice(["MIN", "MAX"] * 8 + ["UP"])
DRAWS["wait"] = lambda rng: rng.choice([0, 0, 0, 1000, "99.5", "1e3"] * 5 + [-1, "x", "", "1e30", "nan"])
DRAWS["job"] = lambda rng: rng.randrange(1000)
BLOCKING = [
    "BLPOP <queue> <wait>", "BRPOP <queue> <queue> <wait>", "BLMOVE <queue> <queue> <end> <end> <wait>",
    "BRPOPLPUSH <queue> <queue> <wait>", "BLMPOP <wait> 2 <queue> <queue> <end> COUNT 2",
    "BZPOPMIN <queue> <queue> <wait>", "BZPOPMAX <queue> <wait>", "BZMPOP <wait> 1 <queue> <side>",
    "XREAD BLOCK 0 STREAMS <queue> $", "XREAD COUNT 1 BLOCK 0 STREAMS <queue> <queue> 500 $"]
FEEDING = ["RPUSH <queue> <job>", "LPUSH <queue> <job> <job> <job>", "ZADD <queue> <job> <job> 1 m",
           "XADD <queue> <job> f v", "DEL <queue>", "DEL a b c", "RENAME <queue> <queue>", "SET <queue> v"]


class Side:
    """One server, with a client that never blocks and five that do."""

    def __init__(self, stack, port, protocol):
        self.control, *self.clients = (stack.enter_context(Wire(port)) for _ in range(6))
        for wire in self.control, *self.clients:
            wire.call("HELLO", protocol)
        self.waiting = set()

    def ask(self, client, words):
        self.clients[client].send(*words)
        self.waiting.add(client)

    def settle(self):
        """The replies that come before all the other clients are blocked."""
        replies = {}
        while b"blocked_clients:%d\r" % len(self.waiting) not in self.control.call("INFO", "clients").body:
            sockets = {self.clients[client]._socket: client for client in self.waiting}
            for socket in select.select(sockets, [], [], 0.001)[0]:
                replies[sockets[socket]] = self.clients[sockets[socket]].read()
                self.waiting.remove(sockets[socket])
        return replies


def feeding(rng):
    """One command, a transaction or a script. Within the last two, nothing blocks."""
    luck = rng.random()
    if luck < 0.2:
        return [["MULTI"], *(expand(rng, rng.choice(FEEDING + BLOCKING)) for _ in range(3)), ["EXEC"]]
    if luck < 0.3:
        return [["EVAL", RELAY[-1], 0, *expand(rng, rng.choice(BLOCKING))]]
    return [command(rng, FEEDING)]


@pytest.mark.parametrize("protocol", [2, 3], ids=["resp2", "resp3"])
def test_blocked_clients_are_served_as_valkey_serves_them(valkey, port, protocol, pytestconfig):
    rng = random.Random(pytestconfig.getoption("seed"))
    history, served = [], 0
    with contextlib.ExitStack() as stack:
        reference, ours = Side(stack, valkey, protocol), Side(stack, port, protocol)
        for _ in range(3 * pytestconfig.getoption("episodes")):
            client = rng.randrange(5)
            if client not in ours.waiting:
                history.append(command(rng, BLOCKING))
                reference.ask(client, history[-1])
                ours.ask(client, history[-1])
            else:
                for words in feeding(rng):
                    history.append(words)
                    expected, actual = reference.control.call(*words), ours.control.call(*words)
                    assert expected == actual or expected.kind == actual.kind == b"-", history[-8:]
            replies = reference.settle()
            assert ours.settle() == replies, history[-8:]
            served += len(replies.keys() - {client})
    assert served > 20
