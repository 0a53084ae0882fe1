"""A client that works on keys of its own, changes dialect whenever it reconnects, and checks each reply."""

import random

from collection_requests import CollectionRequests
from connection import LineConnection, RespConnection
from model import Model

LINE_MIX = [b"GET"] * 8 + [b"SET"] * 5 + [b"SETEX"] * 2 + [b"DEL", b"EXPIRE", b"TTL", b"INCRBY"]
RESP_MIX = LINE_MIX + [b"APPEND", b"SETNX", b"GETDEL", b"PERSIST"]
RELAY_SCRIPT = b"return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))"
FILLER = random.Random(0).randbytes(100_000).hex().encode()
COUNTERS = 100


class Client:
    def __init__(self, name, database, key_count, evicting, seed):
        self.random = random.Random(f"{seed} {name}")
        self.database = database
        self.keys = [f"{name}:{number}".encode() for number in range(key_count)]
        self.counters = [f"{name}:count:{number}".encode() for number in range(COUNTERS)]
        self.collections = CollectionRequests(name, self.random, self.value)
        self.model = Model(evicting)
        self.resets = 0

    def run(self, port, stop):
        while not stop.is_set():
            connection = self.connect(port)
            for _ in range(self.random.randint(1, 60)):
                self.send_batch(connection)
            self.leave(connection)

    def check_every_key(self, port):
        connection = self.connect(port)
        for key in self.keys + self.counters:
            self.check(connection, [(b"GET", key), (b"TTL", key)])
        connection.close()
        connection = self.connect_in_resp(port, b"2")
        for requests in self.collections.read_every_key():
            self.check(connection, requests)
        connection.close()

    def connect(self, port):
        # The line protocol reaches only database 0.
        dialect = self.random.choice([b"2", b"3"] if self.database else [b"2", b"3", b"line", b"line"])
        return LineConnection(port) if dialect == b"line" else self.connect_in_resp(port, dialect)

    def connect_in_resp(self, port, version):
        connection = RespConnection(port)
        connection.call(b"HELLO", version)
        connection.call(b"SELECT", b"%d" % self.database)
        return connection

    def send_batch(self, connection):
        in_lines = isinstance(connection, LineConnection)
        mix = LINE_MIX if in_lines else RESP_MIX
        requests = [self.request(name) for name in self.random.choices(mix, k=self.random.randint(1, 64))]
        if not in_lines:
            requests += [self.collections.request() for _ in range(self.random.randint(0, 16))]
            self.random.shuffle(requests)
        wrappers = [None] if in_lines else [None, None, None, in_transaction, in_scripts]
        self.check(connection, requests, self.random.choice(wrappers))

    def check(self, connection, requests, wrapper=None):
        replies, window = wrapper(connection, requests) if wrapper else connection.exchange(requests)
        for request, reply in zip(requests, replies, strict=True):
            self.model.check(request, reply, window)

    def leave(self, connection):
        """Half the time with unread replies and writes that must never run, which the model leaves out."""
        if self.random.random() < 0.5:
            connection.close()
            return
        requests = [self.request(b"GET") for _ in range(self.random.randint(0, 200))]
        if isinstance(connection, RespConnection):
            requests += [(b"MULTI",), self.request(b"SET")]
        connection.reset_during(requests + [self.request(b"SET")])
        self.resets += 1

    def request(self, name):
        if name == b"INCRBY":
            return name, self.random.choice(self.counters), b"%d" % self.random.randint(1, 1000)
        key = self.keys[int(len(self.keys) * self.random.random() ** 2)]  # some keys are hot
        if name in (b"SET", b"SETNX", b"APPEND"):
            return name, key, self.value()
        if name == b"SETEX":
            return name, key, self.seconds(), self.value()
        if name == b"EXPIRE":
            return name, key, self.seconds()
        return name, key

    def seconds(self):
        return self.random.choice([b"1", b"2", b"5", b"3600"])

    def value(self):
        longest = self.random.choices([200, 4_000, 100_000], cum_weights=[80, 99, 100])[0]
        start = self.random.randrange(len(FILLER) - longest)
        return FILLER[start:start + self.random.randint(1, longest)]


def in_transaction(connection, requests):
    replies, window = connection.exchange([(b"MULTI",), *requests, (b"EXEC",)])
    return replies[-1], window


def in_scripts(connection, requests):
    return connection.exchange([(b"EVAL", RELAY_SCRIPT, b"1", key, name, *args)
                                for name, key, *args in requests])
