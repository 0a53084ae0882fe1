"""Commands on bits and on whole keys, and string commands that meet other types."""

import random
from collections import Counter

import pytest
import redis

import grammar
from grammar import MAX, MIN, command, expand, mostly
from player import Player
from processes import HOST, REDIS_BIN, VALKEY_BIN, miftah, peer, run
from test_differential import expect_agreement, in_both_protocols
from wire import to_bytes

BITMAPS = [b"", b"\x00", b"\xff", b"\xff\xf0\x00", b"\x00" * 40 + b"\x10", b"\xff" * 17,
           b"\xff" * 33 + b"\xfe", b"\x00" * 1500 + b"\x04", b"\xff" * 1024]
grammar.DRAWS.update({
    "bitmap": lambda rng: rng.choice([*BITMAPS, rng.randbytes(rng.randrange(50)),
                                      rng.randbytes(rng.choice([70, 5000, 140_000]))]),
    "bit": lambda rng: mostly(rng, rng.randrange(2), [0, 1, 0, 1, 2, -1, "", "01"]),
    "bit-offset": lambda rng: mostly(rng, rng.randrange(150), [40_000, 2**20, 2**29, -1, MAX, "", "#1"]),
    "bit-index": lambda rng: mostly(rng, rng.randint(-50, 50), [0, -1, 300, -300, MAX, MIN, "x"]),
    "bit-unit": lambda rng: rng.choice(["BIT", "bit", "BIT", "BYTE", "byte", "nope"]),
    "bit-operation": lambda rng: rng.choice(["AND", "or", "XOR", "not"] * 3 + ["DIFF"]),
    "bit-type": lambda rng: rng.choice([f"{rng.choice('iu')}{rng.randint(1, 63)}"] * 20 + ["i64", "u63"] * 4
                                       + ["i1", "u8", "u64", "i0", "i65", "I8", "u", ""]),
    "bit-place": lambda rng: rng.choice([rng.randrange(80), f"#{rng.randrange(4)}"] * 15
                                        + [2**20, 2**29, -1, "#", "#-1", f"#{2**29}"]),
    "bit-amount": lambda rng: rng.choice([rng.randint(-3, 3), rng.randint(-300, 300), MAX, -2**62,
                                          rng.randint(-2**62, MAX)] * 5 + ["x"]),
})
grammar.OPTIONS.update({
    "bitfield": ["GET <bit-type> <bit-place>", "SET <bit-type> <bit-place> <bit-amount>",
                 "INCRBY <bit-type> <bit-place> <bit-amount>"] * 5 + ["OVERFLOW WRAP", "OVERFLOW NOPE"],
    "overflow": ["OVERFLOW SAT", "OVERFLOW FAIL"],
    "copy": ["REPLACE", "DB <database>"] * 4 + ["DB", "NOPE"],
    "samples": ["SAMPLES <integer>"] * 3 + ["SAMPLES", "NOPE 1"],
})

BITS = [
    "SET <key> <bitmap>", "SETBIT <key> <bit-offset> <bit>", "GETBIT <key> <bit-offset>",
    *(f"{start} {bounds}" for start in ["BITCOUNT <key>", "BITPOS <key> <bit>"] for bounds in [
        "", "<bit-index>", "<bit-index> <bit-index>", "<bit-index> <bit-index> <bit-unit>"]),
    "BITOP <bit-operation> <key> <key> {keys}", "BITFIELD <key> {bitfield} {bitfield}",
    "BITFIELD <key> {overflow} {bitfield}", "BITFIELD_RO <key> {bitfield}", "SUBSTR <key> <index> <index>"]
TRANSFERS = ["COPY <key> <key> {copy}"] * 3 + [
    "MOVE <key> <database>", "MOVE <key> <database>", "RENAME <key> <key>", "SELECT <database>", "TYPE <key>",
    "EXPIREAT <key> <second>", "MEMORY USAGE missing {samples}", "OBJECT FREQ missing"]
# Each makes a key, or changes it, which must leave its copies alone.
WRITES = ["APPEND <key> <value>", "HSET <key> <name> <value>", "SADD <key> <value>", "RPUSH <key> <value>",
          "ZADD <key> 1 <value>", "XADD <key> 1-* <name> <value>"]
NUMBERS = " ".join(map(str, range(1000)))
LARGE = [f"{name} <key> {NUMBERS}" for name in ["HSET", "SADD", "RPUSH", "ZADD"]] + [
    f"XADD <key> 1-* {NUMBERS}"]
READS = ["GET {}", "PEXPIRETIME {}", "HLEN {}", "HGET {} 998", "SCARD {}", "LRANGE {} -3 -1",
         "ZRANGE {} -3 -1", "XLEN {}"]
KEYS = list(dict.fromkeys(grammar.KEYS))
# One request for each database, which gives every read's reply or error.
READ_ALL = """local replies = {}
for _, key in ipairs(KEYS) do
  for _, read in ipairs(ARGV) do
    local words = {}
    for word in read:gmatch('%S+') do words[#words + 1] = word == '{}' and key or word end
    replies[#replies + 1] = redis.pcall(unpack(words))
  end
end
return replies"""
AUDIT = [(1, [to_bytes(word) for word in words]) for database in grammar.DATABASES
         for words in [["SELECT", database], ["EVAL", READ_ALL, len(KEYS), *KEYS, *READS]]]


def episodes(config, forms, protocol, share=16):
    rng = random.Random(f"{config.getoption('seed')} {forms} {protocol}")
    for _ in range(max(1, config.getoption("episodes") // share)):
        start = [rng.choice(LARGE), *rng.choices(WRITES, k=3), *["SET <key> <bitmap>"] * 3]
        steps = [expand(rng, form) for form in start] + [command(rng, forms) for _ in range(50)]
        yield [(0, words) for words in steps] + AUDIT


# Deadlines are left to the other tests, which allow for the two clocks.
UNTIMED = [form for form in grammar.STRINGS if "EX " not in form and "{set}" not in form] + [
    "GETEX <key>", "GETEX <key> EXAT <second>", "GETEX <key> PERSIST", "SET <key> v GET",
    "SET <key> v NX GET", "SET <key> v IFEQ v", "SET <key> v IFEQ v GET", "SET <key> v XX KEEPTTL"]
FORMS = {"bits": BITS, "strings": UNTIMED + WRITES * 3, "keys": TRANSFERS + WRITES}


@in_both_protocols
@pytest.mark.parametrize("family", FORMS)
def test_commands_on_keys_of_every_type_get_valkeys_replies(pytestconfig, port, family, protocol):
    with peer(VALKEY_BIN, "--proto-max-bulk-len", "64mb") as valkey:
        expect_agreement(Player(valkey, port), episodes(pytestconfig, FORMS[family], protocol), protocol)


def test_delex_of_other_types_gets_redis_replies(pytestconfig, port):
    with peer(REDIS_BIN) as reference:
        expect_agreement(Player(reference, port), episodes(pytestconfig, grammar.DELEX, 2, share=40), 2)


def test_bits_reach_the_end_of_the_longest_string_and_no_further(port):
    client = redis.Redis(HOST, port)
    last = 2**29 - 1
    with pytest.raises(redis.ResponseError, match="maximum allowed size"):
        client.execute_command("BITFIELD", "k", "SET", "u1", 0, 1, "SET", "u2", last, 1)
    assert not client.exists("k")
    assert client.setbit("k", last, 1) == 0
    assert (client.strlen("k"), client.bitpos("k", 1), client.bitcount("k", -1, -1)) == (64 << 20, last, 1)


@pytest.mark.parametrize("count", [5, 100])
def test_randomkey_gives_every_live_key_its_turn(port, count):
    client = redis.Redis(HOST, port)
    assert client.randomkey() is None
    keys = {b"%d" % number for number in range(count)}
    client.mset(dict.fromkeys(keys, 1))
    with client.pipeline(transaction=False) as pipeline:
        for _ in range(40 * count):
            pipeline.randomkey()
        picks = Counter(pipeline.execute())
    assert set(picks) == keys
    assert max(picks.values()) < 120


def test_redis_cli_finds_the_large_key_and_the_busy_one():
    with miftah("--maxmemory", "64mb", "--evict") as port:
        client = redis.Redis(HOST, port)
        client.mset({"idle": 1, "busy": 1})
        client.rpush("short", "a")
        client.rpush("long", *[b"x" * 100] * 2000)
        for _ in range(200):
            client.get("busy")
        assert client.object("freq", "busy") > client.object("freq", "idle")
        assert client.memory_usage("short") < 100
        assert 200_000 < client.memory_usage("long", samples=5) < 400_000

        def report(option):
            return " ".join(run(REDIS_BIN / "redis-cli", "-p", port, option).stdout.split())
        assert 'Biggest list found "long" has 2000 items' in report("--bigkeys")
        assert f'Biggest list found "long" has {client.memory_usage("long")} bytes' in report("--memkeys")
        assert 'keyname: "busy"' in report("--hotkeys")


def test_object_freq_is_an_error_while_use_is_not_tracked(port):
    client = redis.Redis(HOST, port)
    client.set("k", 1)
    with pytest.raises(redis.ResponseError, match="only with --evict"):
        client.object("freq", "k")
