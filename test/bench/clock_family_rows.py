"""One row that samples the command families which no other row times, and names any behind a peer."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from client import Client
from harness import Bench, Flags, Row
from message_rows import UNJOURNALLED
from results import Result, throughput
from servers import Server

# Commands are taken in turn where a comma parts them. Each sample leaves the keys as it needs them.
SMALL = {
    "setbit": "SETBIT bits 77 1,GETBIT bits 77",
    "bitcount": "BITCOUNT small",
    "bitfield": "BITFIELD bits INCRBY u8 8 1 GET u4 0",
    "bitop": "BITOP XOR result small bits",
    "exists": "EXISTS small,TYPE small",
    "rename": "RENAME small moved,RENAME moved small",
    "copy": "COPY small copied REPLACE",
    "expire": "EXPIRE timed 3600,TTL timed",
    "persist": "GETEX timed EX 3600,PERSIST timed",
    "getrange": "GETRANGE small 4 19,STRLEN small",
    "setrange": "SETRANGE small 4 patch",
    "incrbyfloat": "INCRBYFLOAT float 0.5",
    "xread": "XREAD COUNT 1 STREAMS events 0",
    "xrevrange": "XREVRANGE events + - COUNT 1,XLEN events",
    "publish": "PUBLISH nobody {value},SPUBLISH nobody {value}",
    "pubsub": "PUBSUB NUMSUB nobody",
    "connection": "PING,ECHO {value}",
}
LARGE = {
    "setbit": "SETBIT large {number} 1,GETBIT large {number}",
    "bitcount": "BITCOUNT large",
    "bitpos": "BITPOS zeros 1",
    "bitop": "BITOP XOR result large zeros",
    "copy": "COPY large copied REPLACE",
    "copy-stream": "COPY events copied REPLACE",
    "expire": "EXPIRE large 3600,PERSIST large",
    "getrange": "GETRANGE large 1000 66535",
    "setrange": "SETRANGE large {number} {value}",
    "xread": "XREAD COUNT 100 STREAMS events 0",
    "xrevrange": "XREVRANGE events + - COUNT 100",
    "publish": "PUBLISH nobody " + "m" * 4096,
}
ENTRIES = 1000


def prepare(server: Server, size: int) -> None:
    values = {"small": b"v" * 32, "timed": b"v" * 32, "large": b"v" * size, "zeros": bytes(size)}
    with Client(server.address) as client:
        for key, value in values.items():
            client.call("SET", key, value)
        for entry in range(ENTRIES):
            client.call("XADD", "events", f"{entry + 1}-0", "event", "v" * 20)


def batch(commands: str, protocol: int, turns: int) -> Flags:
    """The load generator has no greeting, so each long batch opens with HELLO, in either protocol."""
    templates = (f"HELLO {protocol}", *commands.split(",") * turns)
    return {"command": templates, "depth": len(templates)}


def row(keys: int) -> Row:
    size = keys // 12

    def measure(bench: Bench) -> Iterator[Result]:
        fleet = bench.empty_fleet(UNJOURNALLED)
        for server in fleet:
            prepare(server, size)
        common: Flags = {"connections": 1, "keys": 1, "numbers": size, "seconds": bench.seconds / 15}
        for protocol in (2, 3):
            results = []
            for label, samples, turns in (("", SMALL, 256), ("-large", LARGE, 32)):
                for name, commands in samples.items():
                    flags = {**common, **batch(commands, protocol, turns)}
                    figures = bench.compare(fleet, partial(bench.load, flags=flags))
                    results.append(throughput(name + label, "", figures, 1))
            results.sort(key=lambda result: result.ratio or 0)
            notes = [f"{verdict}: {', '.join(ratios)}"
                     for verdict, met in (("behind", False), ("ahead", True))
                     if (ratios := [f"{one.name} {one.ratio_text}" for one in results if one.met is met])]
            work = (f"The worst of {len(results)} samples of the other command families ({results[0].name}), "
                    f"RESP{protocol}; a large string has {size:,} bytes")
            yield replace(results[0], name=f"clock-families-resp{protocol}", work=work, notes=notes)

    return Row("clock-families", measure)
