"""Rows for hashes, sets, sorted sets, lists and streams: speed, memory, growth and pauses."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from client import BenchError, expect
from collection_shapes import KEY_BYTES, Shape, Work, large, small
from harness import Bench, Flags, Row
from results import Result, at_most, column, number, plain, quicker, throughput
from servers import Server

ONLY_KEY = "key:000000000000"
# The logarithm grows by a sixth, and the rest allows for the caches. A linear cost would grow tenfold.
TENFOLD_RISE = 2


def timed_flags(bench: Bench, work: Work) -> Flags:
    """The rounds are short, because the rows are many."""
    return {"command": work.commands, "depth": 64, "hits": True, "seconds": bench.seconds / 3, **work.flags}


def timed(shape: Shape, work: Work) -> Row:
    name = f"collection-{shape.name}-{work.name}"

    def measure(bench: Bench) -> Iterator[Result]:
        samples = bench.compare(bench.fleet(shape.setup), partial(bench.load, flags=timed_flags(bench, work)))
        yield throughput(name, f"{work.words}, {shape.words}, 64 in flight", samples, work.times)

    return Row(name, measure)


def weighed(shape: Shape) -> Row:
    name, setup = f"collection-{shape.name}-memory", shape.setup
    payload = setup.keys * (KEY_BYTES + setup.fields * shape.payload)
    count, unit = (setup.keys, "key") if setup.keys > 1 else (setup.fields, "element")

    def measure(bench: Bench) -> Iterator[Result]:
        beyond = {server.name: (server.resident() - server.empty_resident - payload) / count
                  for server in bench.fleet(setup)}
        words = f"Resident memory beyond the key and {shape.payload} bytes an element, {shape.words}"
        # A ratio means nothing once a server holds less than the payload, as by packing scores.
        if min(beyond.values()) > 0:
            yield quicker(name, words, f"bytes per {unit}", beyond, 2)
        else:
            yield plain(name, words, f"bytes per {unit}", beyond)

    return Row(name, measure)


def grown(bench: Bench, shape: Shape, fsync: str = "") -> Server:
    server = bench.start("miftah", replace(shape.setup, fsync=fsync))
    bench.fill(server, {"batches": 1})
    server.settle()
    return server


def longest_step(name: str, during: str, server: Server) -> Result:
    """The server remembers its longest turn for life, so each figure includes those before it."""
    server.settle()
    info = server.info()
    result = at_most(name, f"The longest turn in CPU time, up to the end of {during}", "ms",
                     {"miftah": int(info["longest_busy_turn_cpu_usec"]) / 1e3}, 2)
    result.notes.append(f"longest idle turn {number(int(info['longest_idle_turn_usec']) / 1e3)} ms")
    return result


def removal(name: str, during: str, server: Server, *command: str) -> Result:
    """Asks DBSIZE all along, since only a turn with a client to serve counts as busy."""
    expect(server.call(*command), b"1", command[0])
    for _ in range(300):
        server.call("DBSIZE")
        time.sleep(0.001)
    expect(server.call("DBSIZE"), b"0", f"keys after {command[0]}")
    return longest_step(name, during, server)


def tenfold(shape: Shape, tenth: Shape) -> Row:
    """miftah alone grows a collection, is timed beside one of a tenth of the size, and lets it expire."""
    name = f"collection-{shape.name}-growth"

    def measure(bench: Bench) -> Iterator[Result]:
        bench.discard_fleet()
        big = grown(bench, shape)
        yield longest_step(f"{name}-step", f"growing {shape.words}", big)
        base = grown(bench, tenth)
        for work, lesser in zip(shape.works, tenth.works):
            if not work.scaled:
                continue
            samples = bench.interleave({"big": partial(bench.load, big, timed_flags(bench, work)),
                                        "base": partial(bench.load, base, timed_flags(bench, lesser))})
            cost = column(samples, "server_ns_per_request")
            words = f"CPU per {work.words} in {shape.words} over that in {tenth.words}"
            rise = {"miftah": cost["big"] / cost["base"]}
            result = at_most(f"{name}-{work.name}", words, "times", rise, TENFOLD_RISE)
            result.notes.append(f"{cost['base']:,.0f} ns, then {cost['big']:,.0f} ns")
            yield result
        yield removal(f"{name}-expiry", f"expiring {shape.words}", big, "PEXPIRE", ONLY_KEY, "1")

    return Row(name, measure)


def compact(bench: Bench, server: Server, work: Work) -> None:
    """Writes to the collection until a whole compaction has passed. A string beside it fills the journal."""
    commands = (*work.commands, "SET padding " + "p" * 4000)
    wanted = server.compactions() + 1
    for _ in range(math.ceil(120 / bench.seconds)):
        bench.load(server, {"command": commands, "connections": 4, "depth": 4 * len(commands)})
        if server.compactions() >= wanted:
            server.call("DEL", "padding")
            return
    raise BenchError("no compaction ended in two minutes")


def compacted(shape: Shape) -> Row:
    """miftah alone, with a journal, compacts a collection that is changing, and then deletes it."""
    name = f"collection-{shape.name}-journal"

    def measure(bench: Bench) -> Iterator[Result]:
        bench.discard_fleet()
        server = grown(bench, shape, "everysec")
        yield longest_step(f"{name}-step", f"growing {shape.words} with a journal", server)
        compact(bench, server, shape.works[-1])
        yield longest_step(f"{name}-compaction", f"compacting {shape.words} under writes", server)
        yield removal(f"{name}-del", f"deleting {shape.words}", server, "DEL", ONLY_KEY)

    return Row(name, measure)


def rows(keys: int) -> list[Row]:
    """The rows of a shape share its servers, which are weighed before anything changes them."""
    # The hash and the set have twice the elements of the other large shapes.
    shapes = [*small(keys // 10), *large(keys * 2 // 3)[:2], *large(keys // 3)[2:]]
    chosen = []
    for shape in shapes:
        chosen += [weighed(shape)] if shape.payload else []
        chosen += [timed(shape, work) for work in shape.works]
    for shape, tenth in zip(large(keys * 5 // 3), large(keys // 6)):
        chosen += [tenfold(shape, tenth), compacted(shape)]
    return chosen
