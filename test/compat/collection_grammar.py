"""The forms of the commands on hashes, sets and lists."""

from grammar import DRAWS, INTEGERS, MAX, MIN, NOT_INTEGERS, OPTIONS, mostly

HASH_KEYS, SET_KEYS, LIST_KEYS = ["h", "h", "h2"], ["s", "s", "s2", "s3"], ["l", "l", "l2"]
STRANGERS = ["h", "s", "l", "", "absent"]
KEYS = list(dict.fromkeys(HASH_KEYS + SET_KEYS + LIST_KEYS + STRANGERS + ["single"]))
ELEMENTS = ["a", "a", "a", "b", "b", "c", "A", "", "1", "01", "-0", 7, MAX, b"\x00\r\n\xff", "x" * 300]


def key_among(usual):
    return lambda rng: rng.choice(usual if rng.random() < 0.9 else STRANGERS)


DRAWS.update({
    "hash": key_among(HASH_KEYS),
    "set": key_among(SET_KEYS),
    "list": key_among(LIST_KEYS),
    "collection": lambda rng: rng.choice(KEYS[:-1]),
    "element": lambda rng: rng.choice(ELEMENTS),
    "few": lambda rng: mostly(rng, rng.randint(0, 3), INTEGERS + NOT_INTEGERS[:4]),
    "end": lambda rng: rng.choice(["LEFT", "RIGHT", "left", "Right"] * 4 + ["UP", ""]),
    "picks": lambda rng: mostly(rng, rng.randint(-6, 6), [MAX, MAX // 2, MAX // 2 + 1, MIN, 1000, "x", ""]),
    # On a small list, Valkey's LSET drops all but 32 bits of its index.
    "index32": lambda rng: mostly(rng, rng.randint(-6, 6), [2**31 - 1, -2**31] + NOT_INTEGERS),
    # The two servers would pop different members, unless it is all or none.
    "all_or_none": lambda rng: rng.choice([0, 100, 100, MAX, -1, MIN, MAX + 1, "x"]),
})
OPTIONS.update({
    "elements": ["<element>"],
    "fields": ["<element> <value>"],
    "sets": ["<set>"],
    "element_scan": ["MATCH <glob>", "COUNT <count>"] * 4 + ["NOVALUES"] * 2 + ["NOSCORES", "TYPE set"],
    "sintercard": ["LIMIT <few>"] * 5 + ["LIMIT", "NOPE 1"],
    "lmpop": ["COUNT <few>"] * 5 + ["COUNT", "NOPE 1"],
    "lpos": ["RANK <index>", "COUNT <few>", "MAXLEN <few>"] * 4 + ["RANK", "NOPE 1"],
})

HASHES = ["HSET <hash> <element> <value> {fields}"] * 5 + [
    "HMSET <hash> <element> <value> {fields}", "HSETNX <hash> <element> <value>", "HGET <hash> <element>",
    "HMGET <hash> <element> {elements}", "HEXISTS <hash> <element>", "HSTRLEN <hash> <element>",
    "HLEN <hash>", "HGETALL <hash>", "HKEYS <hash>", "HVALS <hash>", "HDEL <hash> <element> {elements}",
    "HINCRBY <hash> <element> <integer>", "HINCRBYFLOAT <hash> <element> <float>",
    "HGETDEL <hash> FIELDS 2 <element> <element>", "HGETDEL <hash> FIELDS <few> {elements}",
    "HSCAN <hash> <cursor> {element_scan}", "HRANDFIELD <hash>", "HRANDFIELD <hash> <picks>",
    "HRANDFIELD <hash> <picks> WITHVALUES"]
SETS = ["SADD <set> <element> <element> {elements}"] * 6 + [
    "SADD <set> <element>", "SREM <set> <element> {elements}", "SISMEMBER <set> <element>",
    "SMISMEMBER <set> <element> {elements}", "SCARD <set>", "SMEMBERS <set>", "SMOVE <set> <set> <element>",
    "SINTER <set> {sets}", "SUNION <set> {sets}", "SDIFF <set> {sets}", "SINTERSTORE <set> <set> {sets}",
    "SUNIONSTORE <set> <set> {sets}", "SDIFFSTORE <set> <set> {sets}", "SINTERCARD <few> {sets}",
    "SINTERCARD 2 <set> <set> {sintercard}", "SSCAN <set> <cursor> {element_scan}", "SRANDMEMBER <set>",
    "SRANDMEMBER <set> <picks>", "SPOP <set> <all_or_none>", "SADD single m", "SPOP single", "SPOP single 1"]
LISTS = ["LPUSH <list> <element> {elements}", "RPUSH <list> <element> <element> {elements}"] * 4 + [
    "LPUSHX <list> <element> {elements}", "RPUSHX <list> <element> {elements}", "LPOP <list>", "RPOP <list>",
    "LPOP <list> <few>", "RPOP <list> <few>", "LLEN <list>", "LINDEX <list> <index>",
    "LSET <list> <index32> <element>", "LRANGE <list> <index> <index>", "LTRIM <list> <index> <index>",
    "LREM <list> <index> <element>", "LINSERT <list> BEFORE <element> <element>",
    "LINSERT <list> AFTER <element> <element>", "LINSERT <list> <end> <element> <element>",
    "LPOS <list> <element> {lpos}", "LPOS <list> a {lpos}", "LMOVE <list> <list> <end> <end>",
    "RPOPLPUSH <list> <list>", "LMPOP 2 <list> <list> <end> {lmpop}", "LMPOP <few> <list> <end> {lmpop}"]
KEYSPACE = [
    "SET <collection> v", "GET <collection>", "DEL <collection>", "TYPE <collection>", "EXISTS <collection>",
    "RENAME <collection> <collection>", "PEXPIREAT <collection> <milli>", "PEXPIREAT <collection> <milli>",
    "PERSIST <collection>", "SCAN 0 TYPE <type>", "DBSIZE"]
TRANSACTIONS = ["MULTI", "EXEC", "WATCH <collection> <collection>"]
