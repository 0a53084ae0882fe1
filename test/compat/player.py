"""Plays episodes on a reference server and on ours, and reports each distinct mismatch.

An episode is a list of (connection, words) that starts from an empty store. It ends at its first mismatch,
since the stores may differ from there on, and is then cut down to the steps that matter.
"""

import contextlib
import re
import time
from collections import defaultdict
from typing import NamedTuple

from differences import CURSOR_AT, agree, items, name, subject
from wire import Reply, Wire

QUEUED = Reply(b"+", b"QUEUED")


class Mismatch(NamedTuple):
    steps: list
    words: list
    expected: Reply
    actual: Reply

    def signature(self):
        """Equal for mismatches that differ only in their data."""
        def outline(reply):
            return re.sub(rb"'.*'|\d+", b"", reply.body) if reply.kind == b"-" else reply.kind
        words = subject(self.words)
        script = words[1:2] if name(words) == b"EVAL" else []
        return name(words), *script, outline(self.expected), outline(self.actual)

    def __str__(self):
        steps = [f"  {connection}> " + " ".join(repr(word[:200])[1:] for word in words)
                 for connection, words in self.steps]
        replies = [f"     reference: {str(self.expected)[:300]}", f"     ours:      {str(self.actual)[:300]}"]
        return "\n".join(steps + replies)


def ask(wire, words):
    """The reply to `words`. A scan is followed to its end, and answers with the set of items seen."""
    reply = wire.call(*words)
    if name(words) not in CURSOR_AT or reply.kind != b"*":
        return reply
    seen, at = set(), CURSOR_AT[name(words)]
    while True:
        cursor, page = reply.body
        seen.update(items(words, page.body))
        if cursor == Reply(b"$", b"0"):
            return Reply(b"+", tuple(sorted(seen)))
        reply = wire.call(*words[:at], cursor.body, *words[at + 1:])


class Player:
    def __init__(self, reference_port, our_port, password=None):
        self._ports = reference_port, our_port
        self._password = password

    def check(self, episodes, protocol):
        found = {}
        for episode in episodes:
            mismatch = self._play(episode, protocol)
            if mismatch and mismatch.signature() not in found:
                found[mismatch.signature()] = self._shrink(mismatch, protocol)
        by_command = defaultdict(list)
        for (command, *_), mismatch in found.items():
            by_command[command.decode(errors="replace")].append(str(mismatch))
        return "\n".join(f"{command}\n" + "\n\n".join(cases) for command, cases in sorted(by_command.items()))

    def _shrink(self, mismatch, protocol):
        for index in reversed(range(len(mismatch.steps) - 1)):
            shorter = self._play(mismatch.steps[:index] + mismatch.steps[index + 1:], protocol)
            if shorter and shorter.signature() == mismatch.signature():
                mismatch = shorter
        return mismatch

    def _empty(self, port):
        with Wire(port) as wire:
            if self._password:
                wire.call("AUTH", self._password)
            assert wire.call("FLUSHALL") == wire.call("SCRIPT", "FLUSH") == Reply(b"+", b"OK")

    def _play(self, episode, protocol):
        for port in self._ports:
            self._empty(port)
        started = time.monotonic()
        wires, queues = {}, defaultdict(list)
        with contextlib.ExitStack() as stack:
            for index, (connection, words) in enumerate(episode):
                if connection not in wires:
                    wires[connection] = [stack.enter_context(Wire(port)) for port in self._ports]
                    for wire in wires[connection] if protocol == 3 else []:
                        assert wire.call("HELLO", 3).kind == b"%"
                expected, actual = (ask(wire, words) for wire in wires[connection])
                for exchange in exchanges(queues[connection], words, expected, actual):
                    if not agree(*exchange, time.monotonic() - started):
                        return Mismatch(episode[:index + 1], *exchange)
        return None


def exchanges(queue, words, expected, actual):
    """Pairs replies with the commands that made them, which for EXEC are the ones in `queue`."""
    if expected == QUEUED:
        queue.append(words)
    elif name(words) == b"MULTI" and expected.kind == b"+":
        queue.clear()
    elif name(words) == b"EXEC" and expected.kind == actual.kind == b"*" and len(actual.body) == len(queue):
        return zip(queue, expected.body, actual.body)
    return [(words, expected, actual)]
