"""The collections that are measured: how each is filled, and the work that is done on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from harness import Flags
from results import number
from servers import Setup

KEY = "key:0000{key}"
KEY_BYTES, FIELD_BYTES, VALUE_BYTES, SCORE_BYTES = 16, 14, 20, 8
FEW: dict[str, object] = {"connections": 4}  # long replies on 50 connections would outlast a round
ZEROS: dict[str, object] = {"hits": False}  # for work whose right reply may be zero


@dataclass(frozen=True)
class Work:
    name: str
    words: str
    commands: tuple[str, ...]  # templates for the load generator, which leave the size as it was
    times: float | None  # the goal, over the best peer
    flags: Flags = field(default_factory=dict)
    scaled: bool = False  # whether it is also timed at ten times the size


@dataclass(frozen=True)
class Shape:
    name: str
    words: str
    setup: Setup
    payload: int  # bytes in one element; 0 if the shape is not weighed
    works: Sequence[Work]  # the last one writes, in a large shape


def work(name: str, times: float | None, *commands: str, detail: str = "", flags: Flags | None = None,
         scaled: bool = False) -> Work:
    words = " then ".join(command.split()[0] for command in commands)
    keyed = tuple(command.replace("KEY", KEY) for command in commands)
    return Work(name, f"{words} {detail}".strip(), keyed, times, flags or {}, scaled)


def ranges(name: str, command: str, detail: str = "") -> list[Work]:
    """LENGTH in the command stands for the range's length, and LAST for one less."""
    return [work(f"{name}-{count}", 1, command.replace("LAST", str(count - 1)).replace("LENGTH", str(count)),
                 detail=f"of {count:,} {detail}", flags=flags, scaled=count == 10)
            for count, flags in ((10, None), (1000, FEW))]


def holding(command: str, keys: int, fields: int, size: int = VALUE_BYTES, max_size: int = 0) -> Setup:
    return Setup(keys, size, max_size, command.replace("KEY", KEY), fields, peers=("valkey", "redis"))


HSET = "HSET KEY field:{field} {value}"
HGET = "HGET KEY field:{field}"
SADD = "SADD KEY field:{field}"
SISMEMBER = "SISMEMBER KEY field:{field}"
SADD_SREM = ("SADD KEY extra:{field}", "SREM KEY extra:{field}")
ZADD = "ZADD KEY {number} field:{field}"
ZSCORE = "ZSCORE KEY field:{field}"
ZINCRBY = "ZINCRBY KEY {number} field:{field}"
ZADD_ZREM = ("ZADD KEY {number} extra:{field}", "ZREM KEY extra:{field}")
RPUSH = "RPUSH KEY {value}"
LPUSH_RPOP = ("LPUSH KEY {value}", "RPOP KEY")
XADD = "XADD KEY {serial+1}-0 event {value}"


def algebra(keys: int, detail: str, flags: Flags) -> list[Work]:
    pairs: Flags = {"keys": keys - 1, **flags}
    return [work(command.lower(), 1, f"{command} KEY key:0000{{key+1}}", detail=detail, flags=pairs)
            for command in ("SINTER", "SUNION")]


def small(keys: int) -> list[Shape]:
    """Many keys of a few elements each."""
    def shape(name: str, kind: str, command: str, count: int, fields: int, payload: int,
              *works: Work) -> Shape:
        return Shape(name, f"{number(count)} {kind} of {fields:,}", holding(command, count, fields), payload,
                     works)

    sessions, few = keys // 10, max(2, keys // 1000)
    return [
        shape("hashes", "hashes", HSET, keys, 8, FIELD_BYTES + VALUE_BYTES,
              work("hget", 2, HGET), work("hset", 2, HSET, flags=ZEROS), work("hgetall", 2, "HGETALL KEY")),
        shape("wide", "hashes", HSET, keys // 30, 100, FIELD_BYTES + VALUE_BYTES,
              work("hget", 2, HGET), work("hset", 2, HSET, flags=ZEROS)),
        Shape("sessions", f"{number(sessions)} hashes of two short fields and one of 0.5 to 8 kB",
              holding("HSET KEY absexp -1 sldexp 12000000000 data {value}", sessions, 1, 500, 8000), 0,
              [work("hmget", 2, "HMGET KEY absexp sldexp data", flags=FEW),
               work("hset", 2, "HSET KEY absexp -1 sldexp 12000000000 data {value}", flags=FEW | ZEROS)]),
        shape("sets", "sets", SADD, keys, 8, FIELD_BYTES,
              work("sismember", 2, SISMEMBER), work("sadd-srem", 2, *SADD_SREM, flags=ZEROS),
              *algebra(keys, "of two", {})),
        Shape("tags", f"{few:,} sets of about 1,000, each pair sharing two thirds",
              holding("SADD KEY member:{number}", few, 1600), 0, algebra(few, "of two", {"connections": 1})),
        shape("zsets", "sorted sets", ZADD, keys, 8, FIELD_BYTES + SCORE_BYTES,
              work("zscore", 2, ZSCORE), work("zadd-zrem", 2, *ZADD_ZREM, flags=ZEROS)),
        shape("lists", "lists", RPUSH, keys, 4, VALUE_BYTES,
              work("lrange", 2, "LRANGE KEY 0 -1"), work("lpush-rpop", 2, *LPUSH_RPOP)),
        shape("streams", "streams", XADD, keys // 30, 50, VALUE_BYTES,
              work("xadd", 2, "XADD KEY MAXLEN 50 * event {value}", detail="with MAXLEN")),
    ]


def large(size: int) -> list[Shape]:
    """One key of `size` elements."""
    def shape(name: str, kind: str, command: str, payload: int, *works: Work) -> Shape:
        return Shape(name, f"one {kind} of {number(size)}", holding(command, 1, size), payload, works)

    return [
        shape("hash", "hash", HSET, FIELD_BYTES + VALUE_BYTES,
              work("hget", 1.5, HGET, scaled=True), work("hset", 1.5, HSET, flags=ZEROS, scaled=True)),
        shape("set", "set", SADD, FIELD_BYTES,
              work("sismember", 1.5, SISMEMBER, scaled=True),
              work("sadd-srem", 1.5, *SADD_SREM, flags=ZEROS, scaled=True)),
        shape("zset", "sorted set", ZADD, FIELD_BYTES + SCORE_BYTES,
              work("zscore", 1.5, ZSCORE, scaled=True),
              work("zrank", 1.5, "ZRANK KEY field:{field}", flags=ZEROS, scaled=True),
              *ranges("zrange", "ZRANGE KEY {number} {number+LAST}", "by rank"),
              work("byscore-10", 1, "ZRANGEBYSCORE KEY {number} +inf WITHSCORES LIMIT 0 10",
                   detail="of 10 with scores", flags=ZEROS),
              work("zincrby", 2, ZINCRBY, scaled=True)),
        shape("list", "list", RPUSH, VALUE_BYTES,
              work("lindex", 1.5, "LINDEX KEY {number}", flags=FEW, scaled=True),
              *ranges("lrange", "LRANGE KEY 0 LAST", "from the head"),
              work("lpush-rpop", 1.5, *LPUSH_RPOP, scaled=True)),
        shape("stream", "stream", XADD, VALUE_BYTES,
              *ranges("xrange", "XRANGE KEY {number} + COUNT LENGTH"),
              work("xadd", 2, f"XADD KEY MAXLEN ~ {size} * event {{value}}", detail="with MAXLEN ~",
                   scaled=True)),
    ]
