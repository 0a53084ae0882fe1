"""A small blocking RESP client, for what is not a load: set-up, INFO, SCAN and traces."""

import socket
from collections.abc import Iterable
from io import BufferedReader

Address = int | str  # a port on 127.0.0.1, or the path of a Unix socket
Word = bytes | str | int


class BenchError(Exception):
    """A row cannot be measured: a server failed, or a reply was wrong."""


def expect(got: object, wanted: object, what: str) -> None:
    if got != wanted:
        raise BenchError(f"{what}: expected {wanted!r:.80} but got {got!r:.80}")


def connect(address: Address) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET)
    connection.settimeout(60)
    try:
        connection.connect(address if isinstance(address, str) else ("127.0.0.1", address))
    except OSError:
        connection.close()
        raise
    return connection


def encode(*words: Word) -> bytes:
    parts = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(parts) + b"".join(b"$%d\r\n%b\r\n" % (len(part), part) for part in parts)


class Client:
    def __init__(self, address: Address) -> None:
        self._socket = connect(address)
        if isinstance(address, int):
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = BufferedReader(self._socket.makefile("rb", buffering=0), 1 << 16)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.input.close()
        self._socket.close()

    def send(self, requests: Iterable[bytes]) -> None:
        self._socket.sendall(b"".join(requests))

    def reply(self) -> bytes:
        """A status, a number, a string or an array's length as its text; a null as no bytes."""
        line = self.input.readline()
        kind, text = line[:1], line[1:-2]
        if kind in (b"", b"-"):
            raise BenchError(text.decode(errors="replace") or "the server closed the connection")
        if kind != b"$":
            return text
        return b"" if text == b"-1" else self.input.read(int(text) + 2)[:-2]

    def call(self, *words: Word) -> bytes:
        self.send([encode(*words)])
        return self.reply()
