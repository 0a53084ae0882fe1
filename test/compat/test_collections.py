"""Hashes, sets and lists answer as Valkey's do, at any size."""

import random
from collections import Counter

import pytest

import collection_grammar as forms
from differences import FAR_FUTURE, name, subject
from grammar import MAX, command, relayed
from player import Player
from test_differential import expect_agreement, in_both_protocols
from wire import Wire, to_bytes

STEPS = 50
FAMILIES = {"hashes": forms.HASHES, "sets": forms.SETS, "lists": forms.LISTS}


def steps(*commands, connection=0):
    return [(connection, [to_bytes(word) for word in words]) for words in commands]


def audit(keys):
    """Shows a wrong write that nothing in the episode happened to read."""
    reads = [["HGETALL"], ["SMEMBERS"], ["LRANGE", 0, -1], ["PEXPIRETIME"]]
    return steps(*([read, key, *rest] for key in keys for read, *rest in reads), connection=2)


def draw(rng, family, make=command):
    """A command after which both servers hold the same, which rules out popping one member of many."""
    while True:
        words = make(rng, rng.choice([family] * 6 + [forms.KEYSPACE]))
        pops_one = name(subject(words)) == b"SPOP" and len(subject(words)) == 2
        is_chancy = b"extra" in words if b"single" in words else pops_one
        if not is_chancy:
            return words


def plain_step(rng, family):
    return 0, draw(rng, family)


def transaction_step(rng, family):
    return rng.randrange(2), command(rng, forms.TRANSACTIONS) if rng.random() < 0.3 else draw(rng, family)


def script_step(rng, family):
    return 0, draw(rng, family, relayed)


@pytest.fixture
def player(valkey, port):
    return Player(valkey, port)


@in_both_protocols
@pytest.mark.parametrize("step", [plain_step, transaction_step, script_step])
def test_random_collection_commands_get_valkeys_replies(pytestconfig, player, step, protocol):
    rng = random.Random(f"{pytestconfig.getoption('seed')} {step.__name__} {protocol}")
    families = [*FAMILIES.values(), sum(FAMILIES.values(), [])]
    episodes = ([step(rng, families[i % len(families)]) for _ in range(STEPS)] + audit(forms.KEYS)
                for i in range(pytestconfig.getoption("episodes") // 10))
    expect_agreement(player, episodes, protocol)


FILLED = steps(["HSET", "h", "a", 1, "b", "x"], ["SADD", "s", "a", "b"], ["SADD", "s2", "a"],
               ["RPUSH", "l", "a", "b", "a"], ["RPUSH", "l2", "a"],
               *(["EXPIREAT", key, FAR_FUTURE] for key in ["h", "s", "s2", "l", "l2"]))
WRITES = [
    "HSET h a 1", "HSETNX h a 2", "HDEL h z", "HDEL h a b", "HINCRBY h a 0", "HINCRBY h b 1",
    "HGETDEL h FIELDS 1 z", "HGETDEL h FIELDS 2 a a", "SADD s a", "SADD s z", "SREM s z", "SPOP s 0",
    "SPOP s2", "SMOVE s s a", "SMOVE s s2 a", "SMOVE s2 s a", "SMOVE s s2 z", "SMOVE s l a",
    "SINTERSTORE s s s", "SDIFFSTORE s2 s2 s", "SUNIONSTORE l s s2", "LPOP l 0", "LPOP l2", "LREM l 0 z",
    "LREM l 0 a", "LSET l 0 a", "LTRIM l 0 -1", "LTRIM l 1 0", "LINSERT l AFTER z y",
    "LMOVE l2 l2 LEFT LEFT", "RPOPLPUSH l2 l2", "RPOPLPUSH l2 l", "RPOPLPUSH l s"]


def test_writes_disturb_the_same_watchers_and_deadlines_as_in_valkey(player):
    episodes = (FILLED + steps(["WATCH", key], ["MULTI"], connection=1) + steps(words)
                + steps(["EXEC"], connection=1) + audit([key])
                for words in map(str.split, WRITES) for key in dict.fromkeys(words) if key in forms.KEYS)
    expect_agreement(player, episodes, protocol=2)


def element(number):
    """Most are short, and a few are larger than a leaf."""
    padding = 100_000 if number % 1999 == 0 else 5000 if number % 199 == 0 else number % 9
    return b"%d" % number + b"." * padding


def some(rng, count):
    return [element(rng.randrange(4000)) for _ in range(count)]


def hash_round(rng, growing):
    pairs = [word for pair in zip(some(rng, 600), some(rng, 600)) for word in pair]
    return [["HSET", "h", *pairs] if growing else ["HDEL", "h", *some(rng, 1500)],
            ["HSET", "h", *some(rng, 2)], ["HINCRBY", "h", "n", 3], ["HMGET", "h", *some(rng, 30)],
            ["HGETDEL", "h", "FIELDS", 20, *some(rng, 20)], ["HRANDFIELD", "h", 9, "WITHVALUES"],
            ["HSCAN", "h", 0, "MATCH", "*7", "COUNT", 200], ["HLEN", "h"]]


def set_round(rng, growing):
    change, count = ("SADD", 600) if growing else ("SREM", 1500)
    return [
        [change, "s", *some(rng, count)], [change, "s2", *some(rng, count)],
        ["SMISMEMBER", "s", *some(rng, 30)], ["SMOVE", "s", "s2", *some(rng, 1)], ["SRANDMEMBER", "s", 9],
        ["SINTERCARD", 2, "s", "s2", "LIMIT", 500], ["SADD", "few", *some(rng, 5)],
        ["SDIFFSTORE", "s3", "s", *["few"] * 5], [rng.choice(["SINTER", "SUNION", "SDIFF"]), "s", "s2"],
        [rng.choice(["SINTERSTORE", "SUNIONSTORE", "SDIFFSTORE"]), "s3", "s", "s2"]]


def list_round(rng, growing):
    def index():
        return rng.randint(-1500, 1500)
    start, batch = index(), some(rng, 400) + ["a", "a", "a", "b"] * 100
    rng.shuffle(batch)
    changes = [[rng.choice(["LPUSH", "RPUSH"]), "l", *batch]] if growing else [
        [rng.choice(["LPOP", "RPOP"]), "l", 300], ["LTRIM", "l", 150, -150]]
    return changes + [
        ["LSET", "l", index(), *some(rng, 1)], ["LINDEX", "l", index()], ["LRANGE", "l", start, start + 300],
        ["LINSERT", "l", "AFTER", *some(rng, 2)], ["LINSERT", "l", "BEFORE", "b", element(1999)],
        ["LREM", "l", index() // 10, "a"], ["LPOS", "l", "b", "RANK", index() // 50, "COUNT", 0],
        ["LMOVE", "l", rng.choice(["l", "l2"]), "LEFT", "RIGHT"], ["LLEN", "l"]]


@pytest.mark.parametrize("make_round, keys", [(hash_round, ["h"]), (set_round, ["s", "s2", "s3"]),
                                              (list_round, ["l", "l2"])])
def test_collections_grow_to_thousands_and_shrink_as_valkeys_do(pytestconfig, player, make_round, keys):
    rng = random.Random(pytestconfig.getoption("seed"))
    episode = []
    for growing, rounds in (True, 8), (False, 12), (True, 1):
        for _ in range(rounds):
            played = make_round(rng, growing)
            episode += steps(*rng.choice([played, [["MULTI"], *played, ["EXEC"]]]))
        episode += audit(keys)
    expect_agreement(player, [episode], protocol=3)


def texts(reply):
    return [part.body for part in reply.body]


def test_a_small_hash_lists_its_fields_in_the_order_they_were_added(port):
    rng, model = random.Random(1), {}
    with Wire(port) as wire:
        for _ in range(600):
            field, value = b"%064d" % rng.randrange(128), b"v" * rng.randint(0, 64)
            if rng.random() < 0.9:
                model[field] = value
                wire.call("HSET", "h", field, value)
            else:
                model.pop(field, None)
                wire.call("HDEL", "h", field)
        assert texts(wire.call("HGETALL", "h")) == [word for pair in model.items() for word in pair]


@pytest.mark.parametrize("scan, add, remove, value", [("HSCAN", "HSET", "HDEL", ["v"]),
                                                      ("SSCAN", "SADD", "SREM", [])])
@pytest.mark.parametrize("growing", [True, False], ids=["growing", "shrinking"])
def test_a_scan_returns_every_element_that_stays(port, scan, add, remove, value, growing):
    stable = {b"stable%d" % i for i in range(1000)}
    batches = [[b"%d" % i for i in range(start, start + 500)] for start in range(0, 8000, 500)]
    with Wire(port) as wire:
        def fill(fields):
            wire.call(add, "k", *(word for field in fields for word in [field, *value]))
        for fields in [stable] + ([] if growing else batches):
            fill(fields)
        seen, cursor = set(), b"0"
        while True:
            next_cursor, page = wire.call(scan, "k", cursor).body
            seen.update(texts(page))
            if (cursor := next_cursor.body) == b"0":
                break
            assert int(cursor) < 2**53
            if batches:
                fill(batches.pop()) if growing else wire.call(remove, "k", *batches.pop())
        assert stable <= seen and len(batches) < 14


@pytest.mark.parametrize("pick", [["SRANDMEMBER", -100], ["SRANDMEMBER", 20], ["SRANDMEMBER", 100],
                                  ["SPOP", 20], ["SPOP", 100]], ids=str)
def test_every_member_is_as_likely_to_be_picked(port, pick):
    members, (how, count), picks = [b"%d" % i * (1 + i % 20) for i in range(300)], pick, Counter()
    with Wire(port) as wire:
        wire.call("SADD", "s", *members)
        for _ in range(15_000 // abs(count)):
            picked = texts(wire.call(how, "s", count))
            assert len(picked if count < 0 else set(picked)) == abs(count)
            assert int(wire.call("SADD", "s", *picked).body) == (count if how == "SPOP" else 0)
            picks.update(picked)
    # Chi-squared with 299 degrees of freedom passes 500 less than once in 10^11 runs.
    assert sum((picks[member] - 50) ** 2 / 50 for member in members) < 500


def test_an_endless_sample_is_refused(port):
    with Wire(port) as wire:
        wire.call("SADD", "s", "a")
        wire.call("HSET", "h", "a", 1)
        for words in ["SRANDMEMBER", "s", -MAX], ["HRANDFIELD", "h", -2**40, "WITHVALUES"]:
            assert wire.call(*words) == (b"-", b"ERR value is out of range")
