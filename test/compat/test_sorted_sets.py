"""Sorted sets answer as Valkey's do."""

import random
import struct

import grammar
from grammar import MAX, MIN, mostly
from player import Player
from steps import expect_same_replies, random_step, step
from test_differential import expect_agreement, in_both_protocols
from wire import Wire, to_bytes

KEYS = ["a", "a", "a", "a", "b", "b", "c", b"\x00\xff\r\n"]
MEMBERS = ["", "a", "a", "b", "b", "c", "ab", "A", "1", "10", "nx", "-", b"a\x00", b"\xff\r\n"]
ODD_SCORES = ["inf", "-inf", "+inf", "Infinity", "nan", "1e308", "-1e308", "1e400", "1e-400", "5e-324", "-0",
              "+1", "+-1", "01", ".5", "5.", "1e", "1E3", "0x10", "", " 1", "1 ", "x", "0.1", "1e-7",
              2**53 + 1, 2**62, MAX, MIN]


def score(rng):
    return mostly(rng, rng.choice([0, 1, 1, 2, 3, -1, 1.5, -2.25, 300]), ODD_SCORES)


grammar.DRAWS.update({
    "zkey": lambda rng: rng.choice(KEYS),
    "zmember": lambda rng: rng.choice(MEMBERS),
    "zscore": score,
    "zbound": lambda rng: rng.choice(["", "", "("]) + str(mostly(rng, score(rng), ["-inf", "+inf"])),
    "zlex": lambda rng: mostly(rng, rng.choice([b"[", b"("]) + to_bytes(rng.choice(MEMBERS)),
                               ["-", "+"] * 5 + ["", "a", "-a", "++"]),
    "zcount": lambda rng: mostly(rng, rng.randint(0, 3), [-1, -2, 100, MAX, MIN, MAX + 1, "x", ""]),
})
grammar.OPTIONS.update({
    "zadd": ["NX", "XX", "GT", "LT", "CH", "CH", "INCR"],
    "zpairs": ["<zscore> <zmember>"],
    "zmembers": ["<zmember>"],
    "zrange": ["WITHSCORES", "LIMIT <zcount> <zcount>"] * 4 + ["REV", "REV", "BYSCORE", "LIMIT 1", "NOPE"],
    "zcombine": ["WEIGHTS <zscore> <zscore>", "WITHSCORES"] * 3 + [
        "AGGREGATE MIN", "AGGREGATE MAX", "AGGREGATE SUM", "AGGREGATE COUNT", "WEIGHTS 1", "LIMIT <zcount>"],
    "zpop": ["COUNT <zcount>"] * 5 + ["NOPE"],
})

# Ranges of members are defined only where all scores are equal, as they are in `lex`.
FORMS = ["ZADD <zkey> 1 a 2 b 2 c <zscore> <zmember>", "ZADD <zkey> <zscore> <zmember> {zpairs}",
         "ZADD <zkey> {zadd} <zscore> <zmember>", "ZADD lex 7 <zmember> 7 <zmember> 7 <zmember>"] * 4 + [
    "ZADD <zkey> {zadd} <zscore> <zmember> {zpairs}", "ZINCRBY <zkey> <zscore> <zmember>",
    "ZREM <zkey> <zmember> {zmembers}", "ZCARD <zkey>", "ZSCORE <zkey> <zmember>",
    "ZMSCORE <zkey> <zmember> {zmembers}", "ZRANK <zkey> <zmember>", "ZREVRANK <zkey> <zmember> WITHSCORE",
    "ZRANGE <zkey> <index> <index> {zrange}", "ZRANGE <zkey> <zbound> <zbound> BYSCORE {zrange}",
    "ZRANGE lex <zlex> <zlex> BYLEX {zrange}", "ZREVRANGE <zkey> <index> <index> {zrange}",
    "ZRANGEBYSCORE <zkey> <zbound> <zbound> {zrange}", "ZREVRANGEBYSCORE <zkey> <zbound> <zbound> {zrange}",
    "ZRANGEBYLEX lex <zlex> <zlex> {zrange}", "ZREVRANGEBYLEX lex <zlex> <zlex> {zrange}",
    "ZRANGESTORE <zkey> <zkey> <index> <index> {zrange}",
    "ZRANGESTORE <zkey> lex <zlex> <zlex> BYLEX {zrange}",
    "ZRANGESTORE <zkey> <zkey> <zbound> <zbound> BYSCORE {zrange}", "ZCOUNT <zkey> <zbound> <zbound>",
    "ZLEXCOUNT lex <zlex> <zlex>", "ZREMRANGEBYRANK <zkey> <index> <index>",
    "ZREMRANGEBYSCORE <zkey> <zbound> <zbound>", "ZREMRANGEBYLEX lex <zlex> <zlex>", "ZPOPMIN <zkey>",
    "ZPOPMAX <zkey>", "ZPOPMIN <zkey> <zcount>", "ZPOPMAX <zkey> <zcount>",
    "ZMPOP 2 <zkey> <zkey> MIN {zpop}", "ZMPOP <zcount> <zkey> MAX {zpop}",
    "ZUNION 2 <zkey> <zkey> {zcombine}", "ZINTER 2 <zkey> <zkey> {zcombine}",
    "ZDIFF 2 <zkey> <zkey> {zcombine}", "ZUNION <zcount> <zkey> lex <zkey> WITHSCORES",
    "ZINTERCARD 2 <zkey> <zkey> {zcombine}", "ZINTERCARD <zcount> <zkey> <zkey> LIMIT <zcount>",
    "ZUNIONSTORE <zkey> 2 <zkey> <zkey> {zcombine}", "ZINTERSTORE <zkey> 2 <zkey> <zkey> {zcombine}",
    "ZDIFFSTORE <zkey> <zcount> <zkey> <zkey>", "ZRANDMEMBER <zkey> 2 WITHSCORES", "ZSCAN <zkey> 0",
    "SADD b a c <zmember>", "SET c v", "DEL <zkey>", "TYPE <zkey>", "PEXPIREAT <zkey> 4102444800000"]

AUDIT = [step("DISCARD")] + [each for key in dict.fromkeys(KEYS + ["lex"]) for each in [
    step("ZRANGE", key, 0, -1, "WITHSCORES"), step("PEXPIRETIME", key)]]


@in_both_protocols
def test_random_commands_get_valkeys_replies(pytestconfig, valkey, port, protocol):
    rng = random.Random(f"{pytestconfig.getoption('seed')} {protocol}")
    episodes = ([random_step(rng, FORMS) for _ in range(60)] + AUDIT
                for _ in range(pytestconfig.getoption("episodes") // 3))
    expect_agreement(Player(valkey, port), episodes, protocol)


def large_member(number):
    padding = 100_000 if number % 1999 == 0 else 5000 if number % 199 == 0 else number % 20
    return b"m%d" % number + b"." * padding


def probes(rng):
    low, rank, member = rng.randrange(-50, 50), rng.randrange(-3000, 3000), large_member(rng.randrange(6000))
    return [step("ZRANGE", "a", rank, rank + 200, "WITHSCORES"), step("ZREVRANGE", "a", rank, rank + 200),
            step("ZRANGE", "a", f"({low + 9}", low, "BYSCORE", "REV", "LIMIT", abs(rank) // 20, 150),
            step("ZRANGEBYLEX", "lex", b"[" + member, "+", "LIMIT", abs(rank) // 3, 50),
            step("ZCOUNT", "a", f"({low}", low + 20), step("ZLEXCOUNT", "lex", "-", b"(" + member),
            step("ZINCRBY", "a", 2.5, member), step("ZRANK", "a", member, "WITHSCORE"),
            step("ZREVRANK", "lex", member), step("ZINTERCARD", 2, "a", "lex")]


def growing_and_shrinking(rng):
    for _ in range(12):
        members = [large_member(rng.randrange(6000)) for _ in range(500)]
        pairs = [(rng.randrange(-200, 200) / 4, member) for member in members]
        yield step("ZADD", "a", *(word for pair in pairs for word in pair))
        yield step("ZADD", "lex", *(word for member in members[::2] for word in (0, member)))
        yield step("SADD", "set", *members[::3], rng.random())
        yield from probes(rng)
    for name in ["ZUNION", "ZINTER", "ZDIFF"]:
        yield step(name + "STORE", "b", 3, "a", "lex", "set")
        yield step("ZRANGE", "b", 0, -1, "WITHSCORES")
    yield step("ZRANGESTORE", "a", "a", 10, -10)
    for _ in range(12):
        low, members = rng.randrange(-50, 50), [large_member(rng.randrange(6000)) for _ in range(300)]
        yield from [step("ZREM", "a", *members), step("ZREMRANGEBYSCORE", "a", low, low + 4),
                    step("ZREMRANGEBYRANK", "a", 100, 200), step("ZPOPMAX", "a", 70),
                    step("ZPOPMIN", "lex", 150),
                    step("ZREMRANGEBYLEX", "lex", b"[m%d" % (low + 150), b"(m%d" % (low + 160)), *probes(rng)]
    yield from [step("ZMPOP", 1, "a", "MIN", "COUNT", MAX), step("ZPOPMAX", "lex", MAX),
                step("EXISTS", "a", "lex")]


@in_both_protocols
def test_large_sorted_sets_get_valkeys_replies(pytestconfig, valkey, port, protocol):
    rng = random.Random(f"{pytestconfig.getoption('seed')} {protocol}")
    expect_same_replies(valkey, port, growing_and_shrinking(rng), protocol)


@in_both_protocols
def test_scans_and_picks_of_one_member_get_valkeys_replies(valkey, port, protocol):
    expect_same_replies(valkey, port, [step(*line.split()) for line in [
        "ZADD a 1.5 m", "ZSCAN a 0", "ZSCAN a 0 NOSCORES", "ZSCAN a 0 MATCH x", "ZSCAN a 0 NOVALUES",
        "ZSCAN b 0", "ZRANDMEMBER a", "ZRANDMEMBER b", "ZRANDMEMBER a 5 WITHSCORES",
        "ZRANDMEMBER a -3 WITHSCORES", "ZRANDMEMBER a 1 WITHVALUES", "SET b v", "ZSCAN b 0",
        "ZRANDMEMBER b"]], protocol)


def test_scores_are_spelled_as_valkey_spells_them(valkey, port):
    scores = [f"{sign}{digits}e{exponent}" for sign in "+-" for digits in [1, 15, 1234567, 123456789]
              for exponent in [*range(-20, 10), 30, -100, 200]] + [2**62, 2**63, 2**64, "5e18", "1e19"]
    steps = [step("ZADD", "a", score, score) for score in scores]
    expect_same_replies(valkey, port, steps + [step("ZSCORE", "a", score) for score in scores], protocol=3)


def test_every_score_reads_back_exactly(port):
    rng = random.Random(1)
    scores = [struct.unpack("d", rng.randbytes(8))[0] for _ in range(500)]
    scores += [rng.random() * 10**rng.randint(-9, 26) for _ in range(500)]
    with Wire(port) as wire:
        for score in (score for score in scores if score == score):
            wire.call("ZADD", "a", repr(score), "m")
            assert float(wire.call("ZSCORE", "a", "m").body) == score
