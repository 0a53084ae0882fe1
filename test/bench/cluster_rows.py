"""What it costs a server to be a shard of a cluster."""

from collections.abc import Iterator
from functools import partial

from harness import Bench, Row
from results import Result, at_most
from servers import Setup


def rows(keys: int) -> list[Row]:
    def measure(bench: Bench) -> Iterator[Result]:
        bench.discard_fleet()
        pair = {"alone": bench.start("miftah", Setup(keys)),
                "shard": bench.start("miftah", Setup(keys, shard=True))}
        for server in pair.values():
            bench.fill(server)
            server.settle()
        for command in ("get", "set"):
            flags = {"work": command, "depth": 64}
            samples = bench.interleave({name: partial(bench.load, one, flags) for name, one in pair.items()})
            alone, shard = (samples[name]["server_ns_per_request"] for name in pair)
            result = at_most(f"cluster-shard-{command}", f"{command.upper()} on a shard, 64 in flight",
                             "CPU time, where a server alone takes 1", {"miftah": shard / alone}, 1.1)
            result.notes.append(f"{shard:,.0f} ns each, and {alone:,.0f} alone")
            yield result

    return [Row("cluster-shard", measure)]
