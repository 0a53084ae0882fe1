"""What a server may answer. Times are known only within a window, so a key near its deadline may be
there or gone, and so may any key of an evicting server. The reply settles which it was."""

import math
from typing import NamedTuple

from collection_model import COMMANDS


class Window(NamedTuple):
    earliest: float
    latest: float

    def after(self, seconds):
        return Window(self.earliest + seconds, self.latest + seconds)


NEVER = Window(math.inf, math.inf)


class Entry(NamedTuple):
    value: object  # bytes, or a collection
    deadline: Window = NEVER


def outcome(entry, request, now):
    """Returns the replies that are right for a request on this entry, and the entry it leaves."""
    name, _key, *args = request
    if name in COMMANDS:
        replies, value = COMMANDS[name](entry and entry.value, *args)
        return replies, None if value is None else Entry(value, entry.deadline if entry else NEVER)
    if name == b"SET":
        return ["OK"], Entry(args[0])
    if name == b"SETEX":
        return ["OK"], Entry(args[1], now.after(int(args[0])))
    if name == b"SETNX":
        return ([0], entry) if entry else ([1], Entry(args[0]))
    if name == b"GET":
        return [entry and entry.value], entry
    if name == b"GETDEL":
        return [entry and entry.value], None
    if name == b"DEL":
        return [int(bool(entry))], None
    if name == b"APPEND":
        entry = entry._replace(value=entry.value + args[0]) if entry else Entry(args[0])
        return [len(entry.value)], entry
    if name == b"INCRBY":
        entry = entry or Entry(b"0")
        total = int(entry.value) + int(args[0])
        return [total], entry._replace(value=b"%d" % total)
    if name == b"EXPIRE":
        return [int(bool(entry))], entry and entry._replace(deadline=now.after(int(args[0])))
    if name == b"PERSIST":
        return [int(bool(entry) and entry.deadline != NEVER)], entry and entry._replace(deadline=NEVER)
    assert name == b"TTL", name
    if not entry or entry.deadline == NEVER:
        return [-1 if entry else -2], entry
    least, most = entry.deadline.earliest - now.latest, entry.deadline.latest - now.earliest
    return range(max(0, math.floor(least)), math.ceil(most) + 1), entry


class Model:
    """The keys of one client. Nobody else touches them, so the order of its requests is their history."""

    def __init__(self, evicting):
        self.evicting = evicting
        self.entries = {}
        self.checked = 0
        self.evictions_seen = 0

    def check(self, request, reply, now):
        key = request[1]
        entry = self.entries.get(key)
        may_be_there = entry and now.earliest <= entry.deadline.latest
        may_be_gone = not entry or now.latest >= entry.deadline.earliest
        self.checked += 1
        if may_be_there and self.accept(entry, request, reply, now):
            return
        if (may_be_gone or self.evicting) and self.accept(None, request, reply, now):
            self.evictions_seen += not may_be_gone
            return
        known = f"{entry.value!r:.40}, length {len(entry.value)}, due {entry.deadline}" if entry else "absent"
        raise AssertionError(f"{request!r:.120} got {reply!r:.80} in {now}; the key was {known}")

    def accept(self, entry, request, reply, now):
        replies, self.entries[request[1]] = outcome(entry, request, now)
        return reply in replies
