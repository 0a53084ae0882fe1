"""Does an application's work through redis-py, and prints how often and for how many seconds.

Usage: redis_py_load.py session|job PORT SECONDS
"""

import importlib
import json
import sys
import time
from typing import Any

from client import expect

SESSIONS = 100


def session(client: Any, turn: int) -> None:
    key = f"session:{turn % SESSIONS}"
    state = json.loads(client.get(key) or "{}") or {"visits": 0, "cart": "c" * 500}
    expect(state["visits"], turn // SESSIONS, "a session's visits")
    state["visits"] += 1
    client.set(key, json.dumps(state), ex=3600)


def job(client: Any, turn: int) -> None:
    client.lpush("waiting", json.dumps({"id": turn, "arguments": "a" * 100}))
    taken = client.blmove("waiting", "active", 1, "RIGHT", "LEFT")
    expect(json.loads(taken)["id"], turn, "the job taken")
    expect(client.lrem("active", 1, taken), 1, "jobs acknowledged")


def main() -> None:
    name, port, seconds = sys.argv[1:]
    work = {"session": session, "job": job}[name]
    # By name, because the type checker runs where redis-py is not installed.
    client = importlib.import_module("redis").Redis("127.0.0.1", int(port))
    client.flushall()
    turns, start = 0, time.monotonic()
    while (elapsed := time.monotonic() - start) < float(seconds):
        work(client, turns)
        turns += 1
    print(turns, elapsed)


if __name__ == "__main__":
    main()
