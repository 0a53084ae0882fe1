"""Replays an access trace against --evict, beside exact LRU holding as many keys."""

import lzma
import struct
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from pathlib import Path

from client import Client, encode, expect
from harness import Bench, Row
from results import Result, note_baseline, number
from servers import MIB, Server, Setup

WINDOW = 32
PROBE_SIZE = 4096


def read_trace(path: Path) -> Sequence[int]:
    data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    return struct.unpack_from(f">{len(data) // 4}I", data)


def lru_misses(trace: Sequence[int], capacity: int) -> int:
    cache: OrderedDict[int, None] = OrderedDict()
    misses = 0
    for key in trace:
        if key in cache:
            cache.move_to_end(key)
            continue
        misses += 1
        cache[key] = None
        if len(cache) > capacity:
            cache.popitem(last=False)
    return misses


def replay(server: Server, trace: Sequence[int], size: int) -> int:
    """Reads a window of keys at a time, and writes those that missed. Returns the misses."""
    filler = b"v" * (size - 16)
    names = {key: b"key:%012d" % key for key in set(trace)}
    gets = {key: encode("GET", name) for key, name in names.items()}
    misses, position = 0, 0
    missed: list[int] = []
    too_early: list[int] = []  # reads that overtook their key's write, and are made again after it
    with Client(server.address) as client:
        while window := [*too_early, *trace[position:position + WINDOW]]:
            position += WINDOW
            sets = [encode("SET", names[key], names[key] + filler) for key in missed]
            client.send(sets + [gets[key] for key in window])
            for _ in sets:
                expect(client.reply(), b"OK", "SET while evicting")
            missed, too_early = [], []
            for key in window:
                if value := client.reply():
                    expect(value, names[key] + filler, "GET")
                else:
                    (too_early if key in missed else missed).append(key)
            misses += len(missed)
    return misses


def row(path: Path) -> Row:
    name = f"trace-{path.name.split('.')[0]}"

    def measure(bench: Bench) -> Iterator[Result]:
        bench.discard_fleet()
        trace = read_trace(path)
        distinct = len(set(trace))
        mib = max(16, distinct * 256 // MIB)
        # Overfilling a server shows how much of its limit is left for keys.
        probe = bench.start("miftah", Setup(2 * mib * MIB // PROBE_SIZE, PROBE_SIZE, evict_mib=mib))
        bench.fill(probe, {"connections": 1})
        room = int(probe.call("DBSIZE")) * PROBE_SIZE
        for percent in (5, 20):
            size = min(room // max(1, distinct * percent // 100), 64 * 1024)
            servers = {build: bench.start(build, Setup(0, evict_mib=mib)) for build in bench.builds}
            ratios = {build: replay(server, trace, size) / len(trace) for build, server in servers.items()}
            held = int(servers["miftah"].call("DBSIZE"))
            lru = lru_misses(trace, held) / len(trace)
            work = f"{path.name}, holding {held:,} of {distinct:,} keys: {size:,}-byte values in {mib} MiB"
            cells = {build: f"{ratio:.4f}" for build, ratio in ratios.items()}
            result = Result(f"{name}-{percent}", work, "miss ratio", cells,
                            goal=f"exact LRU's {lru:.4f} or less", met=ratios["miftah"] <= lru,
                            notes=[f"{held / distinct:.1%} of the keys held, {number(len(trace))} reads"])
            note_baseline(result, ratios, more_is_better=False)
            yield result

    return Row(name, measure)
