"""Random requests for one client's collections: of each type, many small ones and a large one."""

SMALL_KEYS, SMALL, LARGE = 40, 12, 2000
READ_ALL = {"hash": (b"HGETALL",), "set": (b"SMEMBERS",), "zset": (b"ZRANGE", b"0", b"-1"),
            "list": (b"LRANGE", b"0", b"-1"), "stream": (b"XRANGE", b"-", b"+")}
# Every addition names this element too, so that its reply tells whether the key had expired or been evicted.
ANCHOR = b"anchor"


class CollectionRequests:
    def __init__(self, name, random, make_value):
        self.random, self.make_value = random, make_value
        self.keys = {kind: [f"{name}:{kind}:{number}".encode() for number in range(1 + SMALL_KEYS)]
                     for kind in READ_ALL}

    def read_every_key(self):
        return [[read_all(kind, key), (b"TTL", key)] for kind, keys in self.keys.items() for key in keys]

    def request(self):
        kind = self.random.choice(list(self.keys))
        large = self.random.random() < 0.4
        key = self.keys[kind][0 if large else self.random.randint(1, SMALL_KEYS)]
        size = LARGE if large else SMALL
        # The larger the collection, the more rarely is it removed or read whole.
        if self.random.randrange(size) < 2:
            ends = [(b"DEL", key), (b"EXPIRE", key, b"1"), (b"PERSIST", key)]
            return self.random.choice(ends + [read_all(kind, key)] * 3)
        name, *args = getattr(self, f"on_{kind}")(size)
        return name, key, *args

    def number(self, size):
        return b"%d" % self.random.randrange(size)

    def members(self, size):
        count = self.random.randint(1, 2 + size // 50)
        return [b"member:" + self.number(2 * size) for _ in range(count)]

    def values(self, size):
        """Only the first may be long."""
        return [self.make_value(), *self.members(size)[1:]]

    def on_hash(self, size):
        members = self.members(size)
        fields = [word for pair in zip(members, self.values(size)) for word in pair]
        return self.random.choice([(b"HSET", ANCHOR, b"", *fields), (b"HDEL", *members),
                                   (b"HGET", members[0]), (b"HLEN",)])

    def on_set(self, size):
        members = self.members(size)
        return self.random.choice([(b"SADD", ANCHOR, *members), (b"SREM", *members),
                                   (b"SISMEMBER", members[0]), (b"SCARD",)])

    def on_zset(self, size):
        members = self.members(size)
        scored = [word for member in members for word in (self.number(size), member)]
        return self.random.choice([(b"ZADD", b"0", ANCHOR, *scored), (b"ZREM", *members),
                                   (b"ZRANGE", *self.span(size)), (b"ZCARD",)])

    def on_list(self, size):
        values = self.values(size)
        return self.random.choice([(b"LPUSH", *values), (b"RPUSH", *values), (b"LPOP",), (b"RPOP",),
                                   (b"LTRIM", b"1", b"%d" % size), (b"LRANGE", *self.span(size))])

    def on_stream(self, size):
        add = (b"XADD", b"MAXLEN", b"%d" % (size // 4), b"1-*", b"event", self.make_value()[:200])
        return self.random.choice([add, add, add, (b"XLEN",)])

    def span(self, size):
        start = self.random.randrange(size)
        return b"%d" % start, b"%d" % (start + 9)


def read_all(kind, key):
    name, *args = READ_ALL[kind]
    return name, key, *args
