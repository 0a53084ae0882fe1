"""The scenarios of test_failover.py. Each is a program, so that it can be given a network of its own.

Usage: failover_scenarios.py SCENARIO DIRECTORY FIRST_PORT SENTINEL
"""

import signal
import sys
import time
from functools import partial
from pathlib import Path

import redis

from failover_load import TIMEOUT, audit, under_load
from processes import HOST, run, wait_until
from sentinels import NAME, watched_group
from wire import Wire

# The primary stays within reach at this address while it is cut off at its usual one.
FAR_SIDE = "127.0.0.2"
PARTITION = """
table ip partition {{
  chain input {{
    type filter hook input priority filter
    ip daddr {host} tcp dport {port} drop
    ip saddr {host} tcp sport {port} drop
  }}
}}
"""


def assert_nothing_lost(group, load):
    lost = audit(group, load)
    assert not lost, f"{len(lost)} acknowledged writes are lost, such as {min(lost)}"
    print(f"all {load.count()} acknowledged writes were kept")


def kill_after_pausing(primary, replica):
    replica.process.send_signal(signal.SIGSTOP)
    with Wire(primary.port) as wire:
        # More than the link's buffers hold, or the kernel would deliver the later writes after the kill.
        wire.send("SET", "ballast", "x" * 8_000_000)
        time.sleep(0.3)  # in which a primary that did not wait for the replica would acknowledge writes
        primary.kill()


def rejoin(group, load, old):
    load.await_progress()
    old.start()
    group.settle().client.delete("ballast")
    load.await_progress()


def kills(start_group):
    with start_group() as group:
        with under_load(group) as load:
            old = group.settle()
            old.kill()
            new = group.await_successor(old)
            wait_until(new.counted_replicas)
            stats = new.client.info("stats")
            assert (stats["sync_partial_ok"], stats["sync_full"]) == (1, 0), "the other replica must resume"
            rejoin(group, load, old)

            # The worst case: Sentinel prefers the replica that has fallen behind.
            for index in range(2):
                behind = group.others(group.settle())[index]
                behind.client.config_set("replica-priority", 1)
                old = group.settle()
                kill_after_pausing(old, behind)
                behind.process.send_signal(signal.SIGCONT)
                assert group.await_successor(old) is behind
                behind.client.config_set("replica-priority", 100)
                rejoin(group, load, old)

            # A replica that sleeps through the failover.
            old = group.settle()
            asleep, awake = group.others(old)
            awake.client.config_set("replica-priority", 1)
            group.settle()
            kill_after_pausing(old, asleep)
            assert group.await_successor(old) is awake
            asleep.process.send_signal(signal.SIGCONT)
            rejoin(group, load, old)
        assert_nothing_lost(group, load)


def cut_off(mode, start_group):
    """One client stays with the primary, while the replicas, the Sentinels and the other clients lose it."""
    assert run("ip", "-brief", "link", "show", "up").stdout == "", "this needs a new network namespace"
    run("ip", "link", "set", "lo", "up")
    with start_group("--wait-for-replica", mode, "--bind", HOST, "--bind", FAR_SIDE) as group:
        with under_load(group) as load:
            old = group.settle()
            load.add_writer("stranded", redis.Redis(FAR_SIDE, old.port, socket_timeout=TIMEOUT, retry=None))
            load.await_progress("stranded")
            before = time.monotonic()
            run("/usr/sbin/nft", "-f", "-", stdin=PARTITION.format(host=HOST, port=old.port).encode())
            group.await_successor(old)
            load.await_progress()
            if mode == "always":
                wait_until(lambda: "NOREPLICAS" in load.refusals)
            else:
                load.await_progress("stranded")
            run("/usr/sbin/nft", "delete", "table", "ip", "partition")
            healed = time.monotonic()
            assert group.settle() is not old
            load.await_progress()
        if mode == "always":
            return assert_nothing_lost(group, load)
        lost = audit(group, load)
        first, last = min(lost.values()), max(lost.values())
        assert first > before
        stranded = load.acknowledged["stranded"]
        assert lost.keys() == {("stranded", number) for number, when in stranded.items() if when >= first}
        print(f"{len(lost)} writes were lost: those that the old primary acknowledged from "
              f"{first - before:.2f} to {last - before:.2f} s after a cut of {healed - before:.2f} s began")


def order_failover(group, old):
    group.sentinels[0].client.sentinel_failover(NAME)
    return group.await_successor(old)


def upgrade(start_group):
    """Restarts each server in turn. The Sentinels are patient, so they fail over only when told to."""
    with start_group(down_after=30_000) as group:
        with under_load(group) as load:
            moments = [time.monotonic()]
            old = group.settle()
            for replica in group.others(old):
                # Or replies would wait 2 s for it.
                replica.client.config_set("replica-priority", 0)
                wait_until(lambda: replica.port not in old.counted_replicas())
                replica.stop()
                load.await_progress()
                replica.start()
                group.settle()
            load.await_progress()
            moments.append(time.monotonic())

            old.stop()
            new = order_failover(group, old)
            rejoin(group, load, old)
            assert new.client.info("stats")["sync_full"] == 0, "both others must resume"
            moments.append(time.monotonic())

            # A primary that keeps running must not answer once its successor has left it.
            new.client.config_set("wait-for-replica", "always")
            order_failover(group, new)
            group.settle()
            load.await_progress()
            moments.append(time.monotonic())
        assert_nothing_lost(group, load)
    steps = "restarting the replicas", "replacing a stopped primary", "replacing a running primary"
    for step, start, end in zip(steps, moments, moments[1:]):
        print(f"longest gap while {step}: {load.longest_gap(start, end):.2f} s")


SCENARIOS = {"kills": kills, "upgrade": upgrade,
             "cut-off-always": partial(cut_off, "always"), "cut-off-auto": partial(cut_off, "auto")}

if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    scenario, directory, first_port, sentinel = sys.argv[1:]
    SCENARIOS[scenario](partial(watched_group, Path(directory), int(first_port), sentinel))
