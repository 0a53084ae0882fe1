#!/usr/bin/env python3
"""Copies the string keys of every database, with their deadlines, from a Redis or Valkey to miftah.

The source is only read. A key that the target already has is overwritten, so a run can be repeated.
Credentials come from the environment: SOURCE_PASSWORD, SOURCE_USERNAME and MIFTAH_PASSWORD.
The exit status is 0 if every key was copied, 3 if some were skipped, and 1 after an error.
"""

import argparse
import os
import re
import socket
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

DATABASES = 16
MAX_KEY_BYTES = 65535
MAX_VALUE_BYTES = 64 << 20
SCAN_COUNT = 1000
BATCH_BYTES = 8 << 20
TIMEOUT_SECONDS = 60
EXIT_SKIPPED = 3  # argparse takes 2

Request = Sequence[bytes | str | int]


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
        try:
            self._socket.sendall(b"".join(map(encode, requests)))
            return [self._read() for _ in requests]
        except (OSError, ValueError) as error:
            raise Failure(f"{self.address}: {error}") from error

    def require(self, reply: Any) -> Any:
        if isinstance(reply, Refusal):
            raise Failure(f"{self.address}: {reply}")
        return reply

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


class Importer:
    def __init__(self, source: Connection, target: Connection) -> None:
        self._source = source
        self._target = target
        self._copied = 0
        self._skipped: Counter[str] = Counter()
        self._examples: dict[str, bytes] = {}

    def copy_all(self) -> None:
        keyspace = self._source.call("INFO", "keyspace")
        self._target.call("PING")
        for number in re.findall(rb"^db(\d+):", keyspace, re.MULTILINE):
            self._copy_database(int(number))

    def skipped_any(self) -> bool:
        return bool(self._skipped)

    def report(self) -> str:
        lines = [f"copied {self._copied} keys, skipped {self._skipped.total()}"]
        for reason, count in sorted(self._skipped.items()):
            lines.append(f"  {count} {reason}, such as {repr(self._examples[reason][:60])[1:]}")
        return "\n".join(lines)

    def _skip(self, key: bytes, reason: str) -> None:
        self._skipped[reason] += 1
        self._examples.setdefault(reason, key)

    def _copy_database(self, database: int) -> None:
        self._source.call("SELECT", database)
        if database >= DATABASES:
            for keys in self._scan():
                for key in keys:
                    self._skip(key, f"in database {database} (the last is {DATABASES - 1})")
            return
        self._target.call("SELECT", database)
        for keys in self._scan():
            for batch in self._batches(keys):
                self._copy(batch)

    def _scan(self) -> Iterator[list[bytes]]:
        cursor = None
        while cursor != b"0":
            cursor, keys = self._source.call("SCAN", cursor or 0, "COUNT", SCAN_COUNT)
            yield keys

    def _ask(self, keys: list[bytes], first: str, second: str) -> Iterator[tuple[bytes, Any, Any]]:
        """Each key with the source's replies to two commands. Any refusal but WRONGTYPE ends the run."""
        # Not a transaction: a Redis that is over its memory limit refuses to queue even reads.
        replies = self._source.pipeline([(command, key) for key in keys for command in (first, second)])
        for reply in replies:
            if isinstance(reply, Refusal) and not reply.startswith("WRONGTYPE"):
                self._source.require(reply)
        return zip(keys, replies[::2], replies[1::2])

    def _batches(self, keys: list[bytes]) -> Iterator[list[bytes]]:
        """The keys that can be copied, in groups whose values fit in memory together."""
        batch: list[bytes] = []
        size = 0
        for key, kind, length in self._ask(keys, "TYPE", "STRLEN"):
            if kind not in ("string", "none"):
                self._skip(key, f"of type {kind}")
            elif isinstance(length, Refusal):
                self._skip(key, "changed in type during the run")
            elif len(key) > MAX_KEY_BYTES:
                self._skip(key, f"with a key over {MAX_KEY_BYTES} bytes")
            elif length > MAX_VALUE_BYTES:
                self._skip(key, f"with a value over {MAX_VALUE_BYTES >> 20} MiB")
            else:
                if batch and size + length > BATCH_BYTES:
                    yield batch
                    batch, size = [], 0
                batch.append(key)
                size += length
        if batch:
            yield batch

    def _copy(self, keys: list[bytes]) -> None:
        # Time left is added to the target's clock as it stood before the read. So the machines' clocks
        # need not agree, and a slow copy never lengthens a key's life.
        seconds, micros = self._target.call("TIME")
        now = int(seconds) * 1000 + int(micros) // 1000
        writes: list[Request] = []
        for key, value, time_left in self._ask(keys, "GET", "PTTL"):
            # A key that has expired or been deleted since the scan is no loss, so it is not a skip.
            if isinstance(value, Refusal):
                self._skip(key, "changed in type during the run")
            elif value is not None and time_left >= -1:
                writes.append(("SET", key, value, *(("PXAT", now + time_left) if time_left >= 0 else ())))
        outcomes = self._target.pipeline(writes)
        self._copied += outcomes.count("OK")
        for outcome in outcomes:
            self._target.require(outcome)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="HOST:PORT, or the path of a Unix socket")
    parser.add_argument("target", help="the same, for miftah")
    arguments = parser.parse_args()
    setting = os.environ.get
    try:
        source = Connection(arguments.source, setting("SOURCE_USERNAME"), setting("SOURCE_PASSWORD"))
        importer = Importer(source, Connection(arguments.target, None, setting("MIFTAH_PASSWORD")))
        try:
            importer.copy_all()
        finally:
            print(importer.report(), flush=True)
    except (Failure, KeyboardInterrupt) as cause:
        print(f"import stopped: {str(cause) or 'interrupted'}", file=sys.stderr)
        return 1
    return EXIT_SKIPPED if importer.skipped_any() else 0


if __name__ == "__main__":
    sys.exit(main())
