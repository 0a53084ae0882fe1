"""A RESP connection that hides nothing: two replies are equal only if their bytes were."""

import socket
import struct
from typing import NamedTuple

from processes import HOST, PATIENCE


class Reply(NamedTuple):
    kind: bytes  # the type byte, or the whole line of a RESP2 null
    body: bytes | tuple = b""

    def __str__(self):
        if isinstance(self.body, tuple):
            return f"{self.kind.decode()}[{', '.join(map(str, self.body))}]"
        return repr(self.kind + self.body)[2:-1]


CLOSED = Reply(b"(connection closed)")


def to_bytes(word):
    return word if isinstance(word, bytes) else str(word).encode()


def encode(*words):
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%b\r\n" % (len(word), word)
                                              for word in map(to_bytes, words))


class Wire:
    def __init__(self, port):
        self._socket = socket.create_connection((HOST, port), PATIENCE)
        # Closing with a reset keeps thousands of short connections out of TIME_WAIT.
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self._input = self._socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._input.close()
        self._socket.close()

    def send(self, *words):
        self._socket.sendall(encode(*words))

    def send_all(self, commands):
        self._socket.sendall(b"".join(encode(*words) for words in commands))

    def call(self, *words):
        try:
            self.send(*words)
            return self.read()
        except ConnectionError:
            return CLOSED

    def read(self):
        line = self._input.readline()
        if not line:
            return CLOSED
        assert line.endswith(b"\r\n"), line
        kind, text = line[:1], line[1:-2]
        if kind not in b"$=*~%>":
            return Reply(kind, text)
        length = int(text)
        assert text == b"%d" % length, line
        if length < 0:
            return Reply(kind + text)
        if kind in b"$=":
            body = self._input.read(length)
            assert self._input.read(2) == b"\r\n", line + body
            return Reply(kind, body)
        return Reply(kind, tuple(self.read() for _ in range(length * 2 if kind == b"%" else length)))
