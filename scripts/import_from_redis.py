#!/usr/bin/env python3
"""Copies the keys of every database, with their deadlines, between miftah and Redis or Valkey, either way.

The source is only read. A key that the target already has is overwritten, so a run can be repeated.
The address of any server in a cluster stands for the whole cluster.
Credentials come from the environment: SOURCE_PASSWORD, SOURCE_USERNAME, TARGET_PASSWORD (or else
MIFTAH_PASSWORD) and TARGET_USERNAME.
The exit status is 0 if everything was copied, 3 if something was left behind, and 1 after an error.
"""

import argparse
import binascii
import contextlib
import functools
import itertools
import os
import re
import socket
import sys
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

DATABASES = 16
SLOTS = 16384
MAX_KEY_BYTES = 65535
MAX_VALUE_BYTES = 64 << 20
PART_ELEMENTS = 1000
BATCH_BYTES = 8 << 20
GUESSED_ELEMENT_BYTES = 1000
TIMEOUT_SECONDS = 60
UNFINISHED_SECONDS = 600  # how long the parts of a key outlive a run that was killed
EXIT_SKIPPED = 3  # argparse takes 2
TOO_LARGE = f"with a value over {MAX_VALUE_BYTES >> 20} MiB"
NO_FIELD_DEADLINES = "copied without deadlines on fields"
FIRST_STREAM_ID = b"0-1"
LAST_STREAM_ID = b"%d-%d" % (2**64 - 1, 2**64 - 1)

Request = Sequence[bytes | str | int]
Element = list[bytes]  # the words that add it to a key
T = TypeVar("T")


class Commands(NamedTuple):
    length: str
    read_whole: Request  # the key goes after the first word
    add: str
    scan: str = ""


TYPES = {
    "string": Commands("STRLEN", ["GET"], "SET"),
    "hash": Commands("HLEN", ["HGETALL"], "HSET", "HSCAN"),
    "set": Commands("SCARD", ["SMEMBERS"], "SADD", "SSCAN"),
    "zset": Commands("ZCARD", ["ZRANGE", 0, -1, "WITHSCORES"], "ZADD", "ZSCAN"),
    "list": Commands("LLEN", ["LRANGE", 0, -1], "RPUSH"),
    "stream": Commands("XLEN", ["XRANGE", "-", "+"], "XADD"),
}


class Key(NamedTuple):
    name: bytes
    kind: str
    elements: int
    size: int  # in bytes; an estimate for a collection

    def part_length(self) -> int:
        return max(1, min(PART_ELEMENTS, BATCH_BYTES * self.elements // max(self.size, 1)))

    def is_large(self) -> bool:
        return self.elements > self.part_length()


class Skip(Exception):
    """Gives up one key, for this reason."""


class Failure(Exception):
    """Ends the run with one line."""


class Refusal(str):
    """An error reply."""


class Connection:
    def __init__(self, address: str, username: str | None, password: str | None) -> None:
        self.address = address
        try:
            self._socket = connect(address)
        except (OSError, OverflowError) as error:
            raise Failure(f"{address}: {error}") from error
        self._input = self._socket.makefile("rb")
        if password:
            self.call("AUTH", *([username] if username else []), password)

    def call(self, *words: bytes | str | int) -> Any:
        return self.require(self.pipeline([words])[0])

    def pipeline(self, requests: Sequence[Request]) -> list[Any]:
        if not requests:
            return []
        # A server may stop reading until its replies are taken, so sending must not hold up reading.
        threading.Thread(target=self._send, args=[b"".join(map(encode, requests))], daemon=True).start()
        try:
            return [self._read() for _ in requests]
        except (OSError, ValueError) as error:
            raise Failure(f"{self.address}: {error}") from error

    def transact(self, requests: Sequence[Request]) -> Any:
        return self.require(self.pipeline(transaction(requests)))[-1]

    def require(self, reply: Any) -> Any:
        if isinstance(reply, Refusal):
            raise Failure(f"{self.address}: {reply}")
        if isinstance(reply, list):
            for part in reply:
                self.require(part)
        return reply

    def _send(self, data: bytes) -> None:
        with contextlib.suppress(OSError):  # the read fails too, and reports it
            self._socket.sendall(data)

    def _read(self) -> Any:
        line = self._input.readline()
        if not line.endswith(b"\r\n"):
            raise ConnectionError("the connection was closed")
        kind, text = line[:1], line[1:-2]
        if kind == b"+":
            return text.decode(errors="replace")
        if kind == b"-":
            return Refusal(text.decode(errors="replace"))
        if kind not in b":$*":
            raise ValueError("the reply is not RESP")
        number = int(text)
        if kind == b":":
            return number
        if number < 0:
            return None
        if kind == b"*":
            return [self._read() for _ in range(number)]
        value = self._input.read(number)
        if self._input.read(2) != b"\r\n":
            raise ConnectionError("the connection was closed")
        return value


class Servers:
    """One server, or the primaries of the cluster that it belongs to."""

    def __init__(self, address: str, username: str | None, password: str | None) -> None:
        given = Connection(address, username, password)
        facts = given.pipeline([["INFO", "cluster"]])[0]  # a user who only writes may not be allowed to ask
        self.is_cluster = isinstance(facts, bytes) and b"cluster_enabled:1" in facts
        self.databases = 1 if self.is_cluster else DATABASES
        self.primaries = [given]
        self._owners: dict[int, Connection] = {}
        if not self.is_cluster:
            return
        reached: dict[str, Connection] = {}
        for first, last, (host, port, *_), *_ in given.call("CLUSTER", "SLOTS"):
            # Redis gives no host where it means the one that was asked.
            primary = f"{host.decode() if host else address.rpartition(':')[0]}:{port}"
            if primary not in reached:
                reached[primary] = Connection(primary, username, password)
            self._owners |= dict.fromkeys(range(first, last + 1), reached[primary])
        if len(self._owners) < SLOTS:
            raise Failure(f"{address}: some of the cluster's slots have no shard")
        self.primaries = list(reached.values())

    def divide(self, names: list[bytes]) -> dict[Connection, list[bytes]]:
        """The names, by the server that is to hold them."""
        shares: dict[Connection, list[bytes]] = {}
        for name in names:
            owner = self._owners[slot_of(name)] if self.is_cluster else self.primaries[0]
            shares.setdefault(owner, []).append(name)
        return shares

    def beside(self, name: bytes, other: bytes) -> bytes:
        """A form of `other` that one command may use together with `name`."""
        return b"%b{%b}" % (other, tag_for(slot_of(name))) if self.is_cluster else other


def slot_of(name: bytes) -> int:
    tag, closed, _ = name.partition(b"{")[2].partition(b"}")
    return binascii.crc_hqx(tag if tag and closed else name, 0) % SLOTS


@functools.cache
def tag_for(slot: int) -> bytes:
    return next(tag for tag in (b"%d" % number for number in itertools.count()) if slot_of(tag) == slot)


def connect(address: str) -> socket.socket:
    if "/" in address and "://" not in address:
        local = socket.socket(socket.AF_UNIX)
        local.settimeout(TIMEOUT_SECONDS)
        local.connect(address)
        return local
    match = re.fullmatch(r"\[?([^/\[\]]+)\]?:(\d+)", address)
    if not match:
        raise Failure("an address is HOST:PORT or the path of a Unix socket")
    return socket.create_connection((match[1], int(match[2])), TIMEOUT_SECONDS)


def encode(request: Request) -> bytes:
    words = [word if isinstance(word, bytes) else os.fsencode(str(word)) for word in request]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%b\r\n" % (len(word), word) for word in words)


def transaction(requests: Sequence[Request]) -> list[Request]:
    return [["MULTI"], *requests, ["EXEC"]]


def batches(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """The items, in groups that fit in memory together."""
    batch: list[T] = []
    size = 0
    for item in items:
        if batch and size + size_of(item) > BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(item)
        size += size_of(item)
    if batch:
        yield batch


def stream_order(entry_id: bytes) -> list[int]:
    return [int(half) for half in entry_id.split(b"-")]


def unless_retyped(reply: Any) -> Any:
    if isinstance(reply, Refusal):
        raise Skip("changed in type during the run")
    return reply


def elements_in(kind: str, reply: Any) -> list[Element]:
    """The elements in the reply to a read of a key, or of a part of one."""
    words = unless_retyped(reply)
    if kind == "string":
        elements = [] if words is None else [[words]]
    elif kind == "stream":
        elements = [[entry_id, *fields] for entry_id, fields in words]
    elif kind == "hash":
        elements = [[field, value] for field, value in zip(words[::2], words[1::2])]
    elif kind == "zset":
        elements = [[score, member] for member, score in zip(words[::2], words[1::2])]
    else:
        elements = [[word] for word in words]
    if any(len(word) > MAX_VALUE_BYTES for element in elements for word in element):
        raise Skip(TOO_LARGE)
    return elements


def additions(kind: str, name: bytes, elements: list[Element]) -> list[Request]:
    if kind == "stream":
        return [["XADD", name, *entry] for entry in elements]
    return [[TYPES[kind].add, name, *(word for element in batch for word in element)]
            for batch in batches(elements, lambda element: sum(map(len, element)))]


class Source:
    """Reads keys. Never in a transaction: a Redis over its memory limit refuses to queue even reads."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._has_field_deadlines = True  # until it refuses to tell of them

    def ask(self, requests: Sequence[Request]) -> list[Any]:
        """The replies. Any refusal but WRONGTYPE ends the run."""
        replies = self.connection.pipeline(requests)
        for reply in replies:
            if isinstance(reply, Refusal) and not reply.startswith("WRONGTYPE"):
                self.connection.require(reply)
        return replies

    def scan(self, *command: bytes | str, count: int = PART_ELEMENTS) -> Iterator[list[bytes]]:
        cursor = None
        while cursor != b"0":
            cursor, page = unless_retyped(self.ask([[*command, cursor or 0, "COUNT", count]])[0])
            yield page

    def measure(self, kinds: dict[bytes, str]) -> Iterator[Key]:
        lengths = self.ask([[TYPES[kind].length, name] for name, kind in kinds.items()])
        collections = [name for name, kind in kinds.items() if kind != "string"]
        usages = self.connection.pipeline([["MEMORY", "USAGE", name] for name in collections])
        sizes = {name: usage for name, usage in zip(collections, usages) if isinstance(usage, int)}
        for (name, kind), reply in zip(kinds.items(), lengths):
            length = reply if isinstance(reply, int) else 0  # reading it will meet the same refusal
            if kind == "string":
                yield Key(name, kind, 1, length)
            else:
                yield Key(name, kind, length, sizes.get(name, length * GUESSED_ELEMENT_BYTES))

    def parts(self, key: Key) -> Iterator[list[Element]]:
        count = key.part_length()
        if TYPES[key.kind].scan:
            for page in self.scan(TYPES[key.kind].scan, key.name, count=count):
                yield elements_in(key.kind, page)
            return
        done, after = 0, b"-"
        while True:
            request: Request = (["LRANGE", key.name, done, done + count - 1] if key.kind == "list"
                                else ["XRANGE", key.name, after, "+", "COUNT", count])
            part = elements_in(key.kind, self.ask([request])[0])
            yield part
            if len(part) < count or (key.kind == "stream" and part[-1][0] == LAST_STREAM_ID):
                return
            done, after = done + count, b"(" + part[-1][0]

    def with_field_deadlines(self, contents: Sequence[tuple[Key, list[Element]]]) -> list[bytes]:
        """The names of the hashes in which one of the given fields has a deadline."""
        hashes = {key.name: [field for field, _ in elements] for key, elements in contents
                  if key.kind == "hash" and elements and self._has_field_deadlines}
        replies = self.connection.pipeline(
            [["HPTTL", name, "FIELDS", len(fields), *fields] for name, fields in hashes.items()])
        if any(isinstance(reply, Refusal) and "unknown command" in reply for reply in replies):
            self._has_field_deadlines = False
        return [name for name, times in zip(hashes, replies) if isinstance(times, list) and max(times) >= 0]

    def stream_facts(self, name: bytes) -> dict[bytes, Any]:
        """What XINFO says, which is nothing if the source is miftah."""
        reply = self.connection.pipeline([["XINFO", "STREAM", name]])[0]
        return dict(zip(reply[::2], reply[1::2])) if isinstance(reply, list) else {}


class Report:
    def __init__(self) -> None:
        self.copied = 0
        self._skipped = 0
        self._losses: Counter[str] = Counter()
        self._examples: dict[str, bytes] = {}

    def skip(self, name: bytes, reason: str) -> None:
        self._skipped += 1
        self.note(name, reason)

    def note(self, name: bytes, loss: str) -> None:
        self._losses[loss] += 1
        self._examples.setdefault(loss, name)

    def lost_any(self) -> bool:
        return bool(self._losses)

    def __str__(self) -> str:
        lines = [f"copied {self.copied} keys, skipped {self._skipped}"]
        for loss, count in sorted(self._losses.items()):
            lines.append(f"  {count} {loss}, such as {repr(self._examples[loss][:60])[1:]}")
        return "\n".join(lines)


class Importer:
    """A key that has expired or been deleted since the scan is no loss, so it is not a skip."""

    def __init__(self, source: Connection, targets: Servers, report: Report) -> None:
        self.report = report
        self._source = Source(source)
        self._targets = targets
        self._target = targets.primaries[0]  # of the keys in hand
        self._unfinished = f"miftah-import:{uuid.uuid4()}".encode()

    def copy_all(self) -> None:
        keyspace = self._source.connection.call("INFO", "keyspace")
        self._target.call("PING")
        for number in re.findall(rb"^db(\d+):", keyspace, re.MULTILINE):
            self._copy_database(int(number))

    def _copy_database(self, database: int) -> None:
        self._source.connection.call("SELECT", database)
        last = self._targets.databases - 1
        if database > last:
            for names in self._source.scan("SCAN"):
                for name in names:
                    self.report.skip(name, f"in database {database} (the last is {last})")
            return
        self._target.call("SELECT", database)
        for names in self._source.scan("SCAN"):
            for target, share in self._targets.divide(names).items():
                self._target = target
                self._copy(list(self._copyable(share)))

    def _copy(self, keys: list[Key]) -> None:
        for batch in batches((key for key in keys if not key.is_large()), lambda key: key.size):
            self._copy_whole(batch)
        for key in filter(Key.is_large, keys):
            with self._skipping(key):
                self._copy_in_parts(key)

    @contextlib.contextmanager
    def _skipping(self, key: Key) -> Iterator[None]:
        try:
            yield
        except Skip as reason:
            self.report.skip(key.name, str(reason))

    def _copyable(self, names: list[bytes]) -> Iterator[Key]:
        kinds = dict(zip(names, self._source.ask([["TYPE", name] for name in names])))
        for name, kind in kinds.items():
            if kind not in TYPES and kind != "none":
                self.report.skip(name, f"of type {kind}")
        for key in self._source.measure({name: kind for name, kind in kinds.items() if kind in TYPES}):
            if len(key.name) > MAX_KEY_BYTES:
                self.report.skip(key.name, f"with a key over {MAX_KEY_BYTES} bytes")
            elif key.kind == "string" and key.size > MAX_VALUE_BYTES:
                self.report.skip(key.name, TOO_LARGE)
            else:
                yield key

    def _expiries(self, keys: list[Key]) -> dict[bytes, list[Request]]:
        """For each key that still exists, what gives the copy its deadline."""
        # Time left is added to the target's clock as it stood before the read. So the machines' clocks
        # need not agree, and a slow copy never lengthens a key's life.
        seconds, micros = self._target.call("TIME")
        now = int(seconds) * 1000 + int(micros) // 1000
        return {key.name: [["PEXPIREAT", key.name, now + left]] if left >= 0 else []
                for key, left in zip(keys, self._source.ask([["PTTL", key.name] for key in keys]))
                if left >= -1}

    def _copy_whole(self, keys: list[Key]) -> None:
        reads = [(TYPES[key.kind].read_whole, key.name) for key in keys]
        contents = []
        for key, reply in zip(keys, self._source.ask([[read[0], name, *read[1:]] for read, name in reads])):
            with self._skipping(key):
                contents.append((key, elements_in(key.kind, reply)))
        for name in self._source.with_field_deadlines(contents):
            self.report.note(name, NO_FIELD_DEADLINES)
        expiries = self._expiries(keys)
        writes = [self._replacement(key, elements, expiries[key.name]) for key, elements in contents
                  if key.name in expiries and (elements or key.kind == "stream")]
        replies = iter(self._target.pipeline([request for write in writes for request in write]))
        outcomes = [[next(replies) for _ in write] for write in writes]
        self.report.copied += sum(not isinstance(outcome[-1], Refusal) for outcome in outcomes)
        self._target.require(outcomes)

    def _replacement(self, key: Key, elements: list[Element], expiry: list[Request]) -> list[Request]:
        writes = additions(key.kind, key.name, elements)
        if key.kind == "string":
            return transaction(writes + expiry) if expiry else writes
        return transaction([["DEL", key.name], *writes, *self._ending(key, elements), *expiry])

    def _copy_in_parts(self, key: Key) -> None:
        """Builds the key under another name, so that nobody sees half of it."""
        unfinished = self._targets.beside(key.name, self._unfinished)
        latest: list[Element] = []
        has_field_deadlines = False
        try:
            for part in filter(None, self._source.parts(key)):
                existed, *_ = self._target.transact([["EXISTS", unfinished],
                                                     *additions(key.kind, unfinished, part),
                                                     ["EXPIRE", unfinished, UNFINISHED_SECONDS]])
                if latest and not existed:
                    raise Failure(f"{self._target.address}: a key was evicted while it was being copied")
                latest = part
                has_field_deadlines |= bool(self._source.with_field_deadlines([(key, part)]))
            expiry = self._expiries([key]).get(key.name)
            if expiry is None or not latest:
                return
            self._target.transact([["PERSIST", unfinished], ["RENAME", unfinished, key.name],
                                   *self._ending(key, latest), *expiry])
            self.report.copied += 1
            if has_field_deadlines:
                self.report.note(key.name, NO_FIELD_DEADLINES)
        finally:
            with contextlib.suppress(Failure):
                self._target.call("UNLINK", unfinished)

    def _ending(self, key: Key, latest: list[Element]) -> list[Request]:
        """What makes a stream remember its last id, or exist at all, when that entry is gone."""
        if key.kind != "stream":
            return []
        facts = self._source.stream_facts(key.name)
        if facts.get(b"groups"):
            self.report.note(key.name, "copied without consumer groups")
        last_id = max(facts.get(b"last-generated-id", FIRST_STREAM_ID), FIRST_STREAM_ID, key=stream_order)
        if latest and stream_order(last_id) <= stream_order(latest[-1][0]):
            return []
        return [["XADD", key.name, last_id, "", ""], ["XDEL", key.name, last_id]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="HOST:PORT, or the path of a Unix socket")
    parser.add_argument("target", help="the same")
    arguments = parser.parse_args()
    setting = os.environ.get
    report = Report()
    try:
        sources = Servers(arguments.source, setting("SOURCE_USERNAME"), setting("SOURCE_PASSWORD"))
        password = setting("TARGET_PASSWORD", setting("MIFTAH_PASSWORD"))
        targets = Servers(arguments.target, setting("TARGET_USERNAME"), password)
        try:
            for source in sources.primaries:
                Importer(source, targets, report).copy_all()
        finally:
            print(report, flush=True)
    except (Failure, KeyboardInterrupt) as cause:
        print(f"import stopped: {str(cause) or 'interrupted'}", file=sys.stderr)
        return 1
    return EXIT_SKIPPED if report.lost_any() else 0


if __name__ == "__main__":
    sys.exit(main())
