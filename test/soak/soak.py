#!/usr/bin/env python3
"""Keeps two servers under mixed load and checks every reply against a model.

The "store" has room for everything, so it may lose no key. The "cache" has to evict all the time. Both must
keep their memory, descriptors and journal flat, and still agree with the model after kill -9.
"""

import argparse
import statistics
import tempfile
import threading
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path

from client import Client
from server import Server, wait_until

MIB = 1 << 20
DATABASES = [0, 0, 0, 1, 15]  # one client in each
LEAST_SECONDS = 30  # less does not fill the cache or reach a steady size


class Soak:
    """One server, its clients, and the samples taken of it."""

    def __init__(self, name, scratch, seed, *, limit, keys_per_client, evicting):
        self.name, self.limit, self.evicting = name, limit, evicting
        self.server = Server(scratch / name, ["--maxmemory", str(limit)] + ["--evict"] * evicting)
        self.clients = [Client(f"{name}{number}", database, keys_per_client, evicting, seed)
                        for number, database in enumerate(DATABASES)]
        self.resident, self.descriptors, self.journal = [], [], []

    def start(self):
        self.server.start()
        self.idle_descriptors = self.server.descriptors()

    def sample(self):
        self.resident.append(self.server.memory("VmRSS"))
        self.descriptors.append(self.server.descriptors())
        self.journal.append(self.server.journal_bytes())

    def replies(self):
        return sum(client.model.checked for client in self.clients)

    def report(self, text):
        print(f"{self.name}: {text}", flush=True)

    def check_load_was_mixed(self):
        counters = self.server.counters()
        expired, evicted = counters["expired_keys"], counters["evicted_keys"]
        resets = sum(client.resets for client in self.clients)
        missed = sum(client.model.evictions_seen for client in self.clients)
        self.report(f"{self.replies():,} replies checked, {counters['total_connections_received']:,} "
                    f"connections, {resets:,} resets, {counters['journal_compactions']:,} compactions")
        self.report(f"{expired:,} keys expired, {evicted:,} evicted, {missed:,} found missing")
        assert resets and expired and counters["journal_compactions"], "the load was too light to tell"
        assert bool(evicted) == self.evicting, "only the cache should evict, and it must"
        assert missed <= evicted, "more keys went missing than were evicted"

    def check_memory_is_flat(self):
        quarter = len(self.resident) // 4  # the first is warm-up
        early = statistics.median(self.resident[quarter:2 * quarter])
        late = statistics.median(self.resident[-quarter:])
        peak = self.server.memory("VmHWM")
        self.report(f"resident {early / MIB:.1f} MiB in the second quarter, {late / MIB:.1f} in the last, "
                    f"peak {peak / MIB:.1f}, limit {self.limit // MIB}")
        assert late <= early * 1.1 + MIB, "memory grew"
        assert peak <= self.limit, "memory passed its limit"

    def check_descriptors_are_flat(self):
        wait_until(lambda: self.server.descriptors() <= self.idle_descriptors, "descriptors leaked")
        self.report(f"descriptors {self.idle_descriptors} before, at most {max(self.descriptors)} under "
                    f"load, {self.server.descriptors()} after")
        assert max(self.descriptors) <= self.idle_descriptors + 32, "descriptors piled up"

    def check_journal_is_bounded(self):
        self.report(f"journal at most {max(self.journal) / MIB:.1f} MiB")
        assert max(self.journal) <= 4 * max(self.resident) + 64 * MIB, "compaction fell behind"

    def check_keys_survive_a_kill(self):
        self.check_every_key()
        self.server.kill()
        self.server.start()
        for client in self.clients:
            client.model.evicting = False  # the model now knows just which keys were left
        self.check_every_key()
        self.server.stop()
        self.report("every key agrees with the model, before and after kill -9")

    def check_every_key(self):
        for client in self.clients:
            client.check_every_key(self.server.port)


def apply_load(soaks, seconds):
    stop = threading.Event()
    with ThreadPoolExecutor(len(soaks) * len(DATABASES)) as pool:
        running = [pool.submit(client.run, soak.server.port, stop)
                   for soak in soaks for client in soak.clients]
        started = time.monotonic()
        try:
            for second in range(1, seconds + 1):
                if wait(running, started + second - time.monotonic(), FIRST_EXCEPTION).done:
                    break
                for soak in soaks:
                    soak.sample()
                    if second % 60 == 0:
                        soak.report(f"{second} s, {soak.replies():,} replies, "
                                    f"{soak.resident[-1] / MIB:.1f} MiB resident")
        finally:
            stop.set()
    for client in running:
        client.result()


def run(soaks, seconds):
    for soak in soaks:
        soak.start()
    apply_load(soaks, seconds)
    for soak in soaks:
        soak.check_load_was_mixed()
        soak.check_memory_is_flat()
        soak.check_descriptors_are_flat()
        soak.check_journal_is_bounded()
        soak.check_keys_survive_a_kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="how long the load lasts (default: 600)")
    parser.add_argument("--seed", type=int, default=1, help="fixes each client's requests (default: 1)")
    options = parser.parse_args()
    if options.seconds < LEAST_SECONDS:
        parser.error(f"--seconds must be at least {LEAST_SECONDS}")
    print(f"soaking for {options.seconds} s with seed {options.seed}", flush=True)

    with tempfile.TemporaryDirectory(prefix="miftah-soak-") as directory:
        scratch, seed = Path(directory), options.seed
        soaks = [Soak("store", scratch, seed, limit=256 * MIB, keys_per_client=2_000, evicting=False),
                 Soak("cache", scratch, seed, limit=24 * MIB, keys_per_client=20_000, evicting=True)]
        try:
            run(soaks, options.seconds)
        except Exception:
            for log in scratch.glob("*.log"):
                print(f"--- {log.name}\n{log.read_text()[-4000:]}", flush=True)
            print(f"to repeat: make soak ARGS='--seconds {options.seconds} --seed {seed}'", flush=True)
            raise
        finally:
            for soak in soaks:
                soak.server.kill()
    print("the soak passed")


if __name__ == "__main__":
    main()
