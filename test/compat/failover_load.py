"""Clients that write through failovers and remember what was acknowledged, and the audit that follows."""

import collections
import contextlib
import itertools
import subprocess
import threading
import time

import redis

from processes import HOST, ROOT, running, wait_until
from sentinels import NAME

LANES = 2  # writers for each library
MOST_WRITES = 30_000  # for each
REST = 0.01  # seconds between two writes
TIMEOUT = 3  # seconds; longer than a primary waits for a silent replica


def write(client, name, number):
    """As in node/through_sentinel.js: even numbers are plain writes, and odd ones transactions."""
    if number % 2 == 0:
        return client.set(f"plain:{name}", name)
    return client.pipeline().rpush("order", name).hincrby("times", name, 1).sadd("seen", name).execute()


class Load:
    def __init__(self):
        self.acknowledged = collections.defaultdict(dict)  # by writer: when each number was
        self.refusals = set()
        self._threads = []
        self._over = threading.Event()

    def add_writer(self, writer, client):
        def keep_writing():
            for number in range(MOST_WRITES):
                if self._over.wait(REST):
                    return
                try:
                    write(client, f"{writer}:{number}", number)
                    self.acknowledged[writer][number] = time.monotonic()
                except redis.RedisError as error:
                    self.refusals.add(str(error).split(" ")[0])

        self._start(keep_writing)

    def add_reports(self, lines):
        def keep_reading():
            for writer, number in map(str.split, lines):
                self.acknowledged[writer][int(number)] = time.monotonic()

        self._start(keep_reading)

    def _start(self, work):
        self._threads.append(threading.Thread(target=work, daemon=True))
        self._threads[-1].start()

    def finish(self):
        self._over.set()
        for thread in self._threads:
            thread.join()

    def await_progress(self, *writers):
        """Until these writers, or all that use Sentinel, have had ten more writes acknowledged."""
        writers = writers or [f"{name}-{lane}" for name in ("redis-py", "ioredis") for lane in range(LANES)]
        goals = {writer: len(self.acknowledged[writer]) + 10 for writer in writers}
        wait_until(lambda: all(len(self.acknowledged[writer]) >= goal for writer, goal in goals.items()))

    def longest_gap(self, start, end):
        """Between two acknowledgements to one writer, of which the later falls in this period."""
        return max(later - earlier for times in self.acknowledged.values()
                   for earlier, later in itertools.pairwise(times.values()) if start <= later <= end)

    def count(self):
        return sum(map(len, self.acknowledged.values()))


@contextlib.contextmanager
def under_load(group):
    load = Load()
    ports = [sentinel.port for sentinel in group.sentinels]
    settings = {"PORTS": ",".join(map(str, ports)), "NAME": NAME, "LANES": LANES, "MOST_WRITES": MOST_WRITES,
                "REST": REST, "TIMEOUT": TIMEOUT}
    try:
        with running("node", ROOT / "test/compat/node/through_sentinel.js", stdout=subprocess.PIPE, text=True,
                     environment={name: str(value) for name, value in settings.items()}) as node:
            load.add_reports(node.stdout)
            for lane in range(LANES):
                sentinel = redis.Sentinel([(HOST, port) for port in ports], socket_timeout=TIMEOUT)
                load.add_writer(f"redis-py-{lane}", sentinel.master_for(NAME))
            load.await_progress()
            yield load
    finally:
        load.finish()


def contents(client):
    keys = sorted(client.keys())
    plain = [key for key in keys if key.startswith("plain:")]
    return {"keys": keys, "plain": client.mget(plain), "order": client.lrange("order", 0, -1),
            "times": client.hgetall("times"), "seen": client.smembers("seen")}


def audit(group, load):
    """Checks that the servers are equal and transactions whole. Returns when each lost write was answered."""
    group.settle()
    wait_until(lambda: len({server.client.info()["master_repl_offset"] for server in group.servers}) == 1)
    data, *copies = (contents(server.client) for server in group.servers)
    assert all(copy == data for copy in copies), "the servers differ"
    # A library may send a transaction again if its reply was lost, so it can have run twice.
    runs = {name: str(count) for name, count in collections.Counter(data["order"]).items()}
    assert runs == data["times"] and runs.keys() == data["seen"], "a transaction is torn"
    kept = data["seen"].union(data["plain"])
    return {(writer, number): when for writer, times in load.acknowledged.items()
            for number, when in times.items() if f"{writer}:{number}" not in kept}
