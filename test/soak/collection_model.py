"""What the commands on collections do. Each function takes the old value, or None, and the arguments after
the key. It returns the replies that are right and the new value, and leaves the old one as it was."""

from typing import NamedTuple


class AnyOrder:
    """The replies that hold these elements, each a tuple of `width` items, in any order."""

    def __init__(self, elements, width):
        self.elements, self.width = sorted(elements), width

    def __contains__(self, reply):
        return sorted(zip(*[iter(reply)] * self.width, strict=True)) == self.elements


class Stream(NamedTuple):
    entries: tuple = ()
    added: int = 0


def pairs(words):
    return zip(words[::2], words[1::2], strict=True)


def put(old, items):
    """Hashes, sets and sorted sets are all dictionaries here."""
    new = {**(old or {}), **dict(items)}
    return [len(new) - len(old or {})], new


def remove(old, *names):
    new = dict(old or {})
    for name in names:
        new.pop(name, None)
    return [len(old or {}) - len(new)], new or None


def count(old):
    return [len(old or ())], old


def part(items, start, stop):
    return list(items or ())[int(start):int(stop) + 1 or None]


def ranked(scores):
    return [member for _, member in sorted((int(score), member) for member, score in (scores or {}).items())]


def pushed(items):
    return [len(items)], items


def pop(old, index):
    new = list(old or ())
    return [new.pop(index) if new else None], new or None


def append_entry(old, _maxlen, most, _id, *fields):
    entries, added = old or Stream()
    entry = [b"1-%d" % added, list(fields)]
    return [entry[0]], Stream((*entries, entry)[-int(most):], added + 1)


COMMANDS = {
    b"HSET": lambda old, *words: put(old, pairs(words)),
    b"HDEL": remove,
    b"HGET": lambda old, field: ([(old or {}).get(field)], old),
    b"HLEN": count,
    b"HGETALL": lambda old: (AnyOrder((old or {}).items(), 2), old),
    b"SADD": lambda old, *members: put(old, dict.fromkeys(members)),
    b"SREM": remove,
    b"SISMEMBER": lambda old, member: ([int(member in (old or {}))], old),
    b"SCARD": count,
    b"SMEMBERS": lambda old: (AnyOrder(zip(old or {}), 1), old),
    b"ZADD": lambda old, *words: put(old, ((member, score) for score, member in pairs(words))),
    b"ZREM": remove,
    b"ZCARD": count,
    b"ZRANGE": lambda old, start, stop: ([part(ranked(old), start, stop)], old),
    b"LPUSH": lambda old, *items: pushed([*reversed(items), *(old or ())]),
    b"RPUSH": lambda old, *items: pushed([*(old or ()), *items]),
    b"LPOP": lambda old: pop(old, 0),
    b"RPOP": lambda old: pop(old, -1),
    b"LTRIM": lambda old, start, stop: (["OK"], part(old, start, stop) or None),
    b"LRANGE": lambda old, start, stop: ([part(old, start, stop)], old),
    b"XADD": append_entry,
    b"XLEN": lambda old: ([len((old or Stream()).entries)], old),
    b"XRANGE": lambda old, _start, _end: ([list((old or Stream()).entries)], old),
}
