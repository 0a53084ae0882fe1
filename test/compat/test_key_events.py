"""Keyspace events are Valkey's, in Valkey's order."""

import contextlib
import random

import pytest
import redis

import collection_grammar
import grammar
import test_bits_and_keys
import test_collections
import test_sorted_sets
import test_streams
from differences import name, subject
from processes import HOST, miftah, wait_until
from steps import random_step, step
from wire import Wire

BLOCKING = ["RPUSH <list> a b", "ZADD <zkey> 1 a 2 b"] * 4 + [
    "BLPOP <list> <list> 0.001", "BRPOP <list> 0.001", "BRPOPLPUSH <list> <list> 0.001",
    "BLMOVE <list> <list> LEFT RIGHT 0.001", "BLMPOP 0.001 2 <list> <list> RIGHT COUNT 2",
    "BZPOPMIN <zkey> 0.001", "BZPOPMAX <zkey> <zkey> 0.001", "BZMPOP 0.001 1 <zkey> MAX"]
FAMILIES = {"strings": grammar.STRINGS + grammar.KEYSPACE, "sorted_sets": test_sorted_sets.FORMS,
            "streams": test_streams.FORMS, "bits": test_bits_and_keys.BITS, "blocking": BLOCKING,
            "keys": test_bits_and_keys.FORMS["keys"]} | {
    family: forms + collection_grammar.KEYSPACE for family, forms in test_collections.FAMILIES.items()}


class Observed:
    """A connection, and a subscriber that hears what it causes."""

    def __init__(self, client, subscriber):
        self.client, self._subscriber = client, subscriber
        subscriber.call("PSUBSCRIBE", "__key*")

    def events(self):
        """Those since the last call, as (channel, message). A PING is answered after them."""
        found = []
        reply = self._subscriber.call("PING")
        while reply.body[0].body == b"pmessage":
            found.append((reply.body[2].body, reply.body[3].body))
            reply = self._subscriber.read()
        return found

    def events_of(self, words):
        self.client.call(*words)
        return self.events()


@contextlib.contextmanager
def observed(port, classes):
    with Wire(port) as client, Wire(port) as subscriber:
        assert client.call("CONFIG", "SET", "notify-keyspace-events", classes).body == b"OK"
        yield Observed(client, subscriber)


def is_chancy(words):
    """Whether the two servers may hold different things afterwards, or are known to differ."""
    if name(subject(words)) == b"BITFIELD" and b"fail" in map(bytes.lower, words):
        return True  # one that only creates its key is a change here
    if name(subject(words)) == b"XREAD":
        return True  # Valkey tells of each miss twice
    return name(subject(words)) == b"SPOP" and b"single" not in words


def expect_same_events(valkey, port, classes, episodes):
    differences, count = {}, 0
    with observed(valkey, classes) as reference, observed(port, classes) as ours:
        for episode in episodes:
            for _, words in [step("DISCARD"), step("FLUSHALL"), *episode, step("EXEC")]:
                expected, actual = reference.events_of(words), ours.events_of(words)
                count += len(expected)
                if expected != actual:
                    differences[name(subject(words))] = f"{words!s:.200}\n{expected!s:.600}\n{actual!s:.600}"
                    break
    if differences:
        pytest.fail("\n".join(differences.values()), pytrace=False)
    assert count > 0


def episodes(config, forms, share):
    rng = random.Random(config.getoption("seed"))
    for _ in range(max(1, config.getoption("episodes") // share)):
        yield [each for each in (random_step(rng, forms) for _ in range(40)) if not is_chancy(each[1])]


@pytest.mark.parametrize("family", FAMILIES)
def test_random_commands_cause_valkeys_events(pytestconfig, valkey, port, family):
    share = 200 if family == "blocking" else 20
    expect_same_events(valkey, port, "KEAmn", episodes(pytestconfig, FAMILIES[family], share))


def test_only_the_chosen_classes_and_channels_are_published(valkey, port):
    commands = ["SET a 1 EX 100", "GET b", "RPUSH l x", "LPOP l", "SADD s x", "SPOP s", "HSET h f v",
                "ZADD z 1 m", "XADD t 1 f v", "PEXPIREAT a 1", "DEL h z"]
    for classes in ["Kg", "E$", "Kl", "Es", "Kh", "Ez", "Kt", "Ex", "Km", "En", "KA"]:
        expect_same_events(valkey, port, classes, [[step(*command.split()) for command in commands]])
    for classes in ["", "A", "KE"]:
        with observed(port, classes) as ours:
            assert ours.events_of(["SET", "a", 1]) == []


def test_a_key_that_nobody_touches_is_told_of_once_when_it_expires(port):
    with observed(port, "Ex") as ours:
        ours.client.call("SELECT", 3)
        heard = ours.events_of(["SET", "a", 1, "PX", 5])
        wait_until(lambda: heard.extend(ours.events()) or heard)
        assert heard + ours.events_of(["GET", "a"]) == [(b"__keyevent@3__:expired", b"a")]


def test_every_evicted_key_is_told_of():
    with miftah("--maxmemory", "32mb", "--evict") as port, observed(port, "Ee") as ours:
        keys = {b"%d" % number for number in range(200)}
        heard = [event for key in keys for event in ours.events_of(["SET", key, b"v" * 200_000])]
        missing = keys - set(redis.Redis(HOST, port).keys())
        assert missing
        assert sorted(heard + ours.events()) == sorted((b"__keyevent@0__:evicted", key) for key in missing)


def test_a_refused_script_causes_no_events():
    script = "for i = 1, 100 do redis.call('SETRANGE', i, 1000000, 'x') end"
    with miftah("--maxmemory", "32mb") as port, observed(port, "KEAn") as ours:
        assert ours.client.call("EVAL", script, 0).body.startswith(b"OOM")
        assert ours.events() == []
