"""Measures miftah beside its peers. SERVER names the program; `make bench ARGS=...` passes flags."""

import argparse
import os
import platform
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import clock_disk_rows
import clock_family_rows
import clock_rows
import cluster_rows
import collection_rows
import journal_rows
import memory_rows
import message_rows
import pause_rows
import replica_rows
import speed_rows
import tls_rows
import trace_rows
from chart import as_svg
from client import BenchError
from harness import Bench, Row, run
from results import Result, as_markdown, as_text
from servers import PEERS, find_program

HEADLINE = r"^(connections|memory|[gs]et-(64|16|1)|restart|journal-set|trace-.*)$"


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, default=Path("build"), help="where load and floor are, and where results go")
    add("--full", action="store_true", help="every row, not only the headline ones")
    add("--only", type=pattern, metavar="REGEX", help="the rows whose names match, or that give this result")
    add("--list", action="store_true", help="print the names of the chosen rows and stop")
    add("--peers", default=",".join(PEERS), metavar="LIST", help="may be empty (default: %(default)s)")
    add("--baseline", type=Path, metavar="PATH", help="another build of miftah, to run beside this one")
    add("--rounds", type=int, default=5, metavar="N", help="rounds behind each median (default: %(default)s)")
    add("--seconds", type=float, default=0.3, help="length of a timed round (default: %(default)s)")
    add("--keys", type=int, default=3_000_000, metavar="N",
        help="the usual number of keys, which the others follow (default: %(default)s)")
    add("--trace", type=Path, action="append", default=[], metavar="PATH",
        help="add a row for this file of big-endian 32-bit keys, plain or .xz; repeatable")
    arguments = parser.parse_args()
    arguments.peers = [peer for peer in arguments.peers.split(",") if peer]
    if not set(arguments.peers) <= set(PEERS):
        parser.error(f"the peers are {', '.join(PEERS)}")
    if arguments.rounds < 1 or arguments.seconds <= 0 or not 3000 <= arguments.keys <= 9_000_000:
        parser.error("--rounds and --seconds must be positive, and --keys from 3000 to 9000000")
    if arguments.baseline and not (arguments.baseline.is_file() and os.access(arguments.baseline, os.X_OK)):
        parser.error(f"no such program: {arguments.baseline}")
    for path in arguments.trace:
        if not path.is_file():
            parser.error(f"no such trace: {path}")
    return arguments


def choose_rows(arguments: argparse.Namespace) -> list[Row]:
    keys = arguments.keys
    rows = [memory_rows.usual(keys), *speed_rows.rows(keys), *journal_rows.rows(keys),
            *pause_rows.rows(keys), *memory_rows.rows(keys), *collection_rows.rows(keys),
            *message_rows.rows(keys), *tls_rows.rows(), *replica_rows.rows(keys),
            *cluster_rows.rows(keys), *clock_rows.rows(keys), *clock_disk_rows.rows(keys),
            clock_family_rows.row(keys), *map(trace_rows.row, arguments.trace)]
    wanted = arguments.only or re.compile("" if arguments.full else HEADLINE)
    if chosen := [row for row in rows if wanted.search(row.name)]:
        return chosen
    # A row may give several results, whose names begin with its own.
    owners = [row for row in rows if wanted.pattern.startswith(f"{row.name}-")]
    return sorted(owners, key=lambda row: len(row.name))[-1:]


def describe(bench: Bench) -> list[str]:
    def version(name: str, program: str) -> str:
        found = re.search(r"\d+\.\d+\.\d+", run([program, "--version"], f"asking {name}'s version"))
        return f"{name} {found[0] if found else 'of unknown version'}"

    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    programs = {**bench.builds, **{peer: find_program(peer) for peer in bench.peers}}
    return [
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, Linux {platform.release()}",
        ", ".join(version(name, program) for name, program in programs.items()),
        f"Unless a row says otherwise: {bench.keys:,} keys of 16 bytes drawn uniformly, 32-byte values, "
        f"RESP, 50 connections, no journal, medians of {bench.rounds} rounds of {bench.seconds} s",
        "A ratio is miftah's figure against the best peer's; above 1, miftah is ahead",
        *(["The baseline is no peer, and has a ratio of its own"] if "baseline" in bench.builds else []),
    ]


def measure(bench: Bench, rows: list[Row], output: Path) -> int:
    """Prints and saves each result as it comes. Returns how many rows failed; one that is short has not."""
    preamble = describe(bench)
    print(*preamble, "", sep="\n", flush=True)
    results: list[Result] = []
    failures, start = 0, time.monotonic()
    for row in rows:
        try:
            for result in row.measure(bench):
                results.append(result)
                print(as_text(result), flush=True)
        except (BenchError, OSError, subprocess.TimeoutExpired) as error:
            failures += 1
            results.append(Result(row.name, f"FAILED: {error}", "", {}, met=False))
            print(f"{row.name:<26} FAILED: {error}", flush=True)
            bench.discard_fleet()
        bench.end_row()
        output.with_suffix(".md").write_text(as_markdown(results, preamble))
        output.with_suffix(".svg").write_text(as_svg(results))
    verdicts = [result.verdict for result in results]
    print(f"\n{verdicts.count('met')} met, {verdicts.count('short') - failures} short, {failures} failed in "
          f"{time.monotonic() - start:.0f} s. See {output}.md and {output}.svg")
    return failures


def main() -> int:
    arguments = parse_arguments()
    rows = choose_rows(arguments)
    if not rows:
        raise BenchError("no row matches --only; --full --list names them all")
    if arguments.list:
        print(*(row.name for row in rows), sep="\n")
        return 0
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise BenchError("two cores are needed: one for the server and one for the client")
    os.sched_setaffinity(0, {cores[0]})  # the load generator inherits it
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    directory = arguments.build / "bench"
    directory.mkdir(parents=True, exist_ok=True)
    output = directory / ("partial" if arguments.only else "full" if arguments.full else "headline")
    # Not under /tmp, which is often memory: the journal rows need a disk.
    with tempfile.TemporaryDirectory(prefix="servers-", dir=directory) as scratch:
        builds = {"miftah": os.environ.get("SERVER", str(arguments.build / "miftah"))}
        if arguments.baseline:
            builds["baseline"] = str(arguments.baseline.resolve())
        bench = Bench(builds, arguments.build, Path(scratch), cores[-1],
                      arguments.peers, arguments.rounds, arguments.seconds, arguments.keys)
        try:
            return 1 if measure(bench, rows, output) else 0
        finally:
            bench.end_row()
            bench.discard_fleet()


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BenchError, OSError) as failure:
        sys.exit(f"bench: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
