"""Publish and subscribe answer as Valkey's do, over several connections at once."""

import contextlib
import random

import pytest

from wire import Reply, Wire

CLIENTS = 4
CHANNELS = ["a", "b", "news.x", "news.y", "a*", b"\r\n\0"]
PATTERNS = ["*", "a", "a*", "news.?", "[ab]", "a\\*", "", "n*[^x]"]
MESSAGES = ["m", "", b"\r\n\0"] * 6 + ["v" * 20_000, "v" * 65_535, "v" * 65_536]
RELAY = "return redis.call(unpack(ARGV))"
UNSUBSCRIBES = ("UNSUBSCRIBE", "PUNSUBSCRIBE", "SUNSUBSCRIBE")


def some(rng, names, least):
    return rng.choices(names, k=rng.randint(least, 3))


def command(rng):
    form, names = rng.choice([("", CHANNELS), ("P", PATTERNS), ("S", CHANNELS)])
    shard = rng.choice(["", "SHARD"])
    publish = [rng.choice(["PUBLISH", "PUBLISH", "SPUBLISH"]), rng.choice(CHANNELS), rng.choice(MESSAGES)]
    return rng.choice([
        [form + "SUBSCRIBE", *some(rng, names, 0)],
        [form + "UNSUBSCRIBE", *some(rng, names, 1)],
        publish, publish, publish,
        [rng.choice(["EVAL", "EVAL", "EVAL_RO"]), "return redis.pcall(unpack(ARGV))", 0, *publish],
        ["EVAL", RELAY, 0, "PUBSUB", "NUMPAT"],
        ["PUBSUB", shard + "NUMSUB", *some(rng, CHANNELS, 0)],
        rng.choice([["PING"], ["PING", "x"], ["GET", "k"], ["PUBSUB", "NUMPAT"], ["PUBLISH", "a"]]),
    ])


def step(rng):
    """What one client sends in one piece."""
    return rng.choices([
        [command(rng)],
        [["MULTI"], *(command(rng) for _ in range(rng.randint(1, 4))), ["EXEC"]],
        [["PUBSUB", rng.choice(["CHANNELS", "SHARDCHANNELS"]), *some(rng, PATTERNS, 0)[:2]]],
        [[name] for name in rng.sample(UNSUBSCRIBES, rng.choice([1, 3, 3]))],
    ], [12, 3, 2, 2])[0]


def exchange(wire, commands):
    """All that arrives up to a closing PING, which a subscriber may send too."""
    for words in [*commands, ["PING", "done"]]:
        wire.send(*words)
    replies = []
    while (reply := wire.read()).body not in (b"done", (Reply(b"$", b"pong"), Reply(b"$", b"done"))):
        assert reply.kind != b"(connection closed)"
        replies.append(reply)
    return replies


def word_of(reply):
    return reply.body[0].body if isinstance(reply.body, tuple) and reply.body else None


def comparable(replies, commands):
    """Sorts what comes in the order of a hash table."""
    if commands and commands[0][0] in UNSUBSCRIBES and len(commands[0]) == 1:
        return ([(reply.kind, reply.body[0], reply.body[2]) for reply in replies],
                sorted(str(reply.body[1]) for reply in replies))
    if commands and commands[0][:2] in (["PUBSUB", "CHANNELS"], ["PUBSUB", "SHARDCHANNELS"]):
        return [sorted(reply.body) if reply.kind == b"*" else reply for reply in replies]
    matched = [reply for reply in replies if word_of(reply) == b"pmessage"]
    return ([reply._replace(body=reply.body[2:]) if reply in matched else reply for reply in replies],
            sorted(matched))


def counters(wire):
    lines = wire.call("INFO").body.split()
    return sorted(line for line in lines if line.startswith(b"pubsub"))


def play(port, protocols, steps):
    """Yields what each client gets after each step, the sender first."""
    with contextlib.ExitStack() as stack:
        observer, *wires = (stack.enter_context(Wire(port)) for _ in range(CLIENTS + 1))
        for wire, protocol in zip(wires, protocols):
            wire.call("HELLO", protocol)
        for sender, commands in steps:
            yield comparable(exchange(wires[sender], commands), commands)
            yield [comparable(exchange(wire, []), []) for wire in wires]
        yield counters(observer)


@pytest.mark.parametrize("protocols", [(2, 2, 2, 2), (3, 3, 3, 3), (2, 3, 2, 3)])
def test_random_steps_get_the_same_replies_and_messages(port, valkey, protocols, request):
    with Wire(valkey) as wire:  # or Valkey 9.1.0 garbles a large message that a client sends to itself
        assert wire.call("CONFIG", "SET", "min-string-size-avoid-copy-reply", 0).body == b"OK"
    rng = random.Random(f"{request.config.getoption('seed')} {protocols}")
    steps = [(rng.randrange(CLIENTS), step(rng)) for _ in range(500)]
    pairs = zip(play(port, protocols, steps), play(valkey, protocols, steps), strict=True)
    for number, (ours, theirs) in enumerate(pairs):
        assert ours == theirs, f"step {number // 2}: {str(steps[number // 2:][:1])[:500]}"
