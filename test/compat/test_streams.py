"""Streams answer as Valkey's do."""

import random
import time

import grammar
from grammar import MAX, mostly
from player import Player
from steps import expect_same_replies, random_step, step
from test_differential import expect_agreement, in_both_protocols
from wire import Reply, Wire

TOP = 2**64 - 1
KEYS = ["a", "a", "a", "b", "streams"]
ODD_IDS = ["0", "0-0", "0-1", "-", "+", "", "x", "1-", "-1", "1-2-3", "1-x", "01-02", "+1-+1", " 1", "1 ",
           "1.5", "(", "$", ">", "1-*", "247-248", "256-255", TOP + 1, f"3-{TOP}", f"3-{TOP + 1}",
           f"{TOP}-{TOP}", "0" * 128]


def stream_id(rng):
    return mostly(rng, str(rng.randrange(8)) + rng.choice(["", "-0", "-1", "-2"]), ODD_IDS)


grammar.DRAWS.update({
    "xkey": lambda rng: rng.choice(KEYS),
    "xid": stream_id,
    "xnew": lambda rng: rng.choice([stream_id(rng), f"{rng.randrange(8)}-*", f"{stream_id(rng)}-*"]),
    "xbound": lambda rng: rng.choice(["", "", "("]) + str(stream_id(rng)),
    "xafter": lambda rng: rng.choice([stream_id(rng), stream_id(rng), 0, "$", "+"]),
    "xcount": lambda rng: mostly(rng, rng.randint(0, 3), [-1, 100, MAX, MAX + 1, "x", "", "~", "="]),
    "xname": lambda rng: rng.choice(["f", "f", "f", "g", "", "n" * 2000]),
})
# What `~` trims is up to the server, so here it is only asked to trim nothing.
grammar.OPTIONS.update({
    "xtrim": ["MAXLEN <xcount>", "MAXLEN = <xcount>", "MINID <xid>", "MINID = <xid>", "MAXLEN ~ 1000",
              "MINID ~ 0", "LIMIT <xcount>", "NOMKSTREAM"],
    "xpairs": ["<xname> <value>"],
    "xids": ["<xid>"],
    "xrange": ["COUNT <xcount>"] * 6 + ["NOPE"],
    "xread": ["COUNT <xcount>"] * 9 + ["BLOCK -1", "BLOCK 0.5", f"BLOCK {MAX}", "NOACK", "GROUP g c", "NOPE"],
})
FORMS = ["XADD <xkey> <xnew> f <value>", "XADD <xkey> <xnew> <xname> <value> {xpairs}"] * 4 + [
    "XADD <xkey> {xtrim} <xnew> f v", "XADD <xkey> {xtrim} <xnew> f v", "XTRIM <xkey> {xtrim}",
    "XDEL <xkey> <xid> {xids}", "XDEL <xkey> <xid>", "XLEN <xkey>",
    "XRANGE <xkey> <xbound> <xbound> {xrange}", "XRANGE <xkey> - <xbound>",
    "XREVRANGE <xkey> <xbound> <xbound> {xrange}", "XREVRANGE <xkey> + - {xrange}",
    "XREAD {xread} STREAMS <xkey> <xafter>", "XREAD {xread} STREAMS <xkey> <xkey> <xafter> <xafter>",
    "SET b v", "DEL b", "TYPE <xkey>"]
AUDIT = [step("DISCARD")] + [each for key in dict.fromkeys(KEYS) for each in [
    step("XRANGE", key, "-", "+"), step("EXISTS", key),
    *(step("XADD", key, f"{ms}-*", "f", "v") for ms in range(8))]]


@in_both_protocols
def test_random_commands_get_valkeys_replies(pytestconfig, valkey, port, protocol):
    rng = random.Random(f"{pytestconfig.getoption('seed')} {protocol}")
    episodes = ([random_step(rng, FORMS) for _ in range(40)] + AUDIT
                for _ in range(pytestconfig.getoption("episodes") // 4))
    expect_agreement(Player(valkey, port), episodes, protocol)


def growing_and_shrinking(rng):
    ids = []
    for ms in sorted({rng.getrandbits(rng.randint(1, 64)) for _ in range(40)}):
        for sequence in range(1, rng.choice([2, 20, 300])):
            ids.append(f"{ms}-{sequence}")
            value = "v" * (100_000 if len(ids) % 999 == 0 else 5000 if len(ids) % 99 == 0 else sequence % 30)
            yield step("XADD", "a", "MAXLEN", 3000, ids[-1], rng.choice("fffg"), value, "n", sequence)
    for done in range(1, 21):
        yield from [step("XRANGE", "a", rng.choice(ids), "+", "COUNT", 150),
                    step("XREVRANGE", "a", "(" + rng.choice(ids), "-", "COUNT", 150),
                    step("XREAD", "COUNT", 20, "STREAMS", "a", rng.choice(ids)),
                    step("XDEL", "a", *rng.sample(ids, 100), ids[-done]),
                    step("XTRIM", "a", "MINID", ids[len(ids) * done // 21]), step("XLEN", "a")]
    yield from [step("XTRIM", "a", "MAXLEN", 0), step("TYPE", "a"), step("XADD", "a", ids[-1], "f", "v")]


@in_both_protocols
def test_large_streams_get_valkeys_replies(pytestconfig, valkey, port, protocol):
    rng = random.Random(f"{pytestconfig.getoption('seed')} {protocol}")
    expect_same_replies(valkey, port, growing_and_shrinking(rng), protocol)


def test_rough_trimming_takes_whole_batches_within_its_limit(valkey, port):
    steps = [step("XADD", "a", "MAXLEN", "~", 750, ms, "f", "v") for ms in range(1, 1001)]
    for trim in ["MAXLEN ~ 750", "MAXLEN ~ 0 LIMIT 99", "MAXLEN ~ 0 LIMIT 250", "MINID ~ 650 LIMIT 0",
                 "MAXLEN ~ 0"]:
        steps += [step("XLEN", "a"), step("XTRIM", "a", *trim.split())]
    expect_same_replies(valkey, port, steps, protocol=2)


def test_block_does_not_wait_for_what_is_there_nor_in_a_transaction(valkey, port):
    expect_same_replies(valkey, port, [step(*line.split()) for line in [
        "XADD a 1 f v", "XREAD BLOCK 0 STREAMS a 0", "MULTI", "XREAD BLOCK 0 STREAMS a $", "EXEC"]], 2)


def test_chosen_ids_follow_the_clock_and_always_rise(port):
    with Wire(port) as wire:
        ids = [tuple(map(int, wire.call("XADD", "a", "*", "f", "v").body.split(b"-"))) for _ in range(100)]
        assert ids == sorted(set(ids))
        assert abs(ids[0][0] / 1000 - time.time()) < 3600
        wire.call("XADD", "a", "MAXLEN", 0, f"{MAX}-{TOP}", "f", "v")
        assert wire.call("XADD", "a", "*", "f", "v") == Reply(b"$", b"%d-0" % (MAX + 1))
