"""Connections in both dialects. Either returns a reply as the value that RESP would give."""

import socket
import struct
import time

from model import Window

CLOCK_SLACK = 0.02
PATIENCE = 60


class Connection:
    def __init__(self, port):
        self.last_sent = time.time()
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = self.socket.makefile("rb")

    def exchange(self, requests):
        """Pipelines the requests. Returns their replies and the window in which they ran."""
        # The server may read its clock in a turn that began before these requests were sent.
        earliest, self.last_sent = self.last_sent, time.time()
        self.socket.sendall(b"".join(map(self.encode, requests)))
        replies = [self.read(request[0]) for request in requests]
        return replies, Window(earliest - CLOCK_SLACK, time.time() + CLOCK_SLACK)

    def call(self, *request):
        return self.exchange([request])[0][0]

    def read_line(self):
        line = self.input.readline()
        assert line.endswith(b"\n"), "the server closed a connection"
        return line.rstrip(b"\r\n")

    def reset_during(self, requests):
        """Sends all but the end of the last request, reads nothing, and resets the connection."""
        self.socket.sendall(b"".join(map(self.encode, requests))[:-3])
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def close(self):
        self.input.close()
        self.socket.close()


class LineConnection(Connection):
    @staticmethod
    def encode(request):
        return b" ".join(request) + b"\n"

    def read(self, command):
        form, _, text = self.read_line().partition(b" ")
        if form == b"OK":
            return "OK" if command in (b"SET", b"SETEX") else 1
        if form == b"NOT_FOUND":
            return {b"GET": None, b"TTL": -2}.get(command, 0)
        assert form == b"VALUE", f"{command} got {form} {text}"
        return text if command in (b"GET", b"PING") else int(text)


class RespConnection(Connection):
    @staticmethod
    def encode(request):
        return b"*%d\r\n" % len(request) + b"".join(b"$%d\r\n%b\r\n" % (len(word), word) for word in request)

    def read(self, command):
        line = self.read_line()
        kind, text = line[:1], line[1:]
        if line in (b"_", b"$-1"):
            return None
        if kind == b"+":
            return text.decode()
        if kind == b":":
            return int(text)
        if kind == b"$":
            return self.input.read(int(text) + 2)[:-2]
        assert kind in (b"*", b"%", b"~"), f"{command} got {line}"
        return [self.read(command) for _ in range(int(text) * (2 if kind == b"%" else 1))]
