"""Rows for what an ordinary client sees: stock tools, a real library, light loads and common scripts."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from client import Client, encode, expect
from harness import Bench, Row, cost, run
from message_rows import JOURNALLED, ROOT, UNJOURNALLED
from results import Result, Sample, column, number, plain, quicker, throughput
from servers import MIB, PEERS, Server
from speed_rows import stock_benchmark

# The default tests of valkey-benchmark in its own order, which fills a list before it pops, each with about
# what a request costs in PINGs. Its two tests of FUNCTION are left out, since miftah has no such command.
STOCK_TESTS = {
    **dict.fromkeys("ping_inline ping_mbulk set get incr lpush rpush lpop rpop sadd hset spop".split(), 1),
    "zadd": 1, "zpopmin": 1, "lrange_100": 10, "lrange_300": 30, "lrange_500": 50, "lrange_600": 60,
    "mset": 4, "mget": 4, "xadd": 2,
}
# As in test/compat/run.sh, so that the two share one environment.
PYTHON_CLIENTS = "clients python=3.13 redis-py=7 django=6 django-redis=6 pytest"

TOKEN_BUCKET = """local now, rate, most = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local state = redis.call('hmget', KEYS[1], 'tokens', 'at')
local waited = math.max(0, now - (tonumber(state[2]) or now))
local tokens = math.min(most, (tonumber(state[1]) or most) + waited * rate)
local allowed = tokens >= 1 and 1 or 0
redis.call('hset', KEYS[1], 'tokens', tokens - allowed, 'at', now)
redis.call('expire', KEYS[1], 3600)
return allowed"""
SLIDING_WINDOW = """local now, window, most = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
redis.call('zremrangebyscore', KEYS[1], '-inf', now - window)
if redis.call('zcard', KEYS[1]) >= most then return 0 end
redis.call('zadd', KEYS[1], now, ARGV[1])
redis.call('expire', KEYS[1], 3600)
return 1"""


def one_client(bench: Bench) -> Iterator[Result]:
    bench.discard_fleet()
    fleet = [bench.start(name, JOURNALLED if name in bench.builds else UNJOURNALLED)
             for name in bench.names(JOURNALLED)]
    count = max(1000, int(40_000 * bench.seconds))
    for test in ("set", "get"):
        samples = bench.compare(fleet, partial(stock_benchmark, test, "-c 1", count))
        work = f"{test.upper()} by valkey-benchmark, one client, 1 in flight, only miftah's journal on"
        yield throughput(f"clock-one-{test}", work, samples, 2, by_wall_clock=True)


def peer_is_bottleneck(samples: Mapping[str, Sample]) -> bool:
    """The quickest peer tells, because a server that polls looks busy whatever it has to do."""
    peers = [sample for name, sample in samples.items() if name in PEERS]
    best = max(peers, key=lambda sample: sample["per_second"], default=None)
    return best is not None and best["per_second"] * best["server_ns_per_request"] >= 0.9e9


def stock_tests(depth: int, per_second: int) -> Row:
    name = f"clock-default-{depth}"

    def measure(bench: Bench) -> Iterator[Result]:
        fleet = bench.empty_fleet(replace(UNJOURNALLED, own_flags="--inline redis"))
        results = []
        for test, weight in STOCK_TESTS.items():
            # Without a pipeline, the kernel's share of a request hides most of the difference in cost.
            share = weight if depth > 1 else max(1, weight // 6)
            count = 50 * depth * max(2, int(per_second * bench.seconds / share / 50 / depth))
            samples = bench.compare(fleet, partial(stock_benchmark, test, f"-P {depth}", count))
            goal = 1 if peer_is_bottleneck(samples) else 0.95
            results.append(throughput(test, "", samples, goal, by_wall_clock=True))
        worst = min(results, key=lambda result: result.ratio or 0)
        notes = [f"{result.name} {result.ratio_text}{'*' * (result.wanted_ratio == 1)}"
                 f"{' short' * (result.met is False)}" for result in results]
        yield replace(worst, name=name, notes=[", ".join(notes)],
                      work=f"The worst default test of valkey-benchmark ({worst.name}), {depth} in flight",
                      goal="by wall clock, ahead where the peer is the bottleneck (*), else within 5%",
                      met=None if worst.met is None else all(result.met for result in results))

    return Row(name, measure)


def light_load(bench: Bench) -> Iterator[Result]:
    def trial(server: Server) -> Sample:
        with Client(server.address) as client:
            client.call("SET", "key", "value")
            start, cpu = time.monotonic(), server.cpu_seconds()
            for tick in range(1, max(20, int(2000 * bench.seconds))):
                expect(client.call("GET", "key"), b"value", "GET")
                time.sleep(max(0, start + tick / 1000 - time.monotonic()))
            return {"share": (server.cpu_seconds() - cpu) / (time.monotonic() - start)}

    samples = bench.compare(bench.empty_fleet(replace(UNJOURNALLED, peers=("valkey",))), trial)
    yield quicker("clock-light", "1,000 GETs a second from one client", "CPU ms per second",
                  column(samples, "share", 1e3), 1)


def one_core(bench: Bench) -> Iterator[Result]:
    bench.discard_fleet()
    trials = {}
    for name, flags in (("polling", ""), ("sleeping", "--no-polling")):
        server = bench.start("miftah", replace(UNJOURNALLED, own_flags=flags))
        server.join_client()
        trials[name] = partial(stock_benchmark, "get", "-c 1", max(1000, int(80_000 * bench.seconds)), server)
    rates = column(bench.interleave(trials), "per_second")
    share = rates["polling"] / rates["sleeping"]
    work = "GETs a second by one client of valkey-benchmark on the server's core, over that with --no-polling"
    result = plain("clock-one-core", work, "times", {"miftah": share})
    result.goal, result.met = "no slower, within 3% for noise", share >= 0.97
    result.notes.append(f"{number(rates['polling'])} against {number(rates['sleeping'])}")
    yield result


def limiter(name: str, words: str, script: str, arguments: str, keys: int) -> Row:
    """The count of requests serves as the script's clock, so each round begins with no keys."""
    def trial(bench: Bench, server: Server) -> Sample:
        server.call("FLUSHALL", "SYNC")
        sha = server.call("SCRIPT", "LOAD", script).decode()
        command = f"EVALSHA {sha} 1 limit:{{key}} {{serial}} {arguments}"
        count = max(3200, int(200_000 * bench.seconds))
        return bench.load(server, {"command": command, "depth": 64, "keys": keys, "count": count})

    def measure(bench: Bench) -> Iterator[Result]:
        samples = bench.compare(bench.empty_fleet(UNJOURNALLED), partial(trial, bench))
        yield throughput(name, f"EVALSHA of {words}, {number(keys)} keys, 64 in flight", samples, 2.5)

    return Row(name, measure)


def from_redis_py(work: str, words: str) -> Row:
    def trial(bench: Bench, python: str, server: Server) -> Sample:
        cpu = server.cpu_seconds()
        output = run([python, "-B", str(ROOT / "test/bench/redis_py_load.py"), work, str(server.address),
                      str(bench.seconds)], f"redis-py on {server.name}")
        turns, seconds = map(float, output.split())
        return cost(turns, seconds, server.cpu_seconds() - cpu)

    def measure(bench: Bench) -> Iterator[Result]:
        programs = run([str(ROOT / "scripts/conda-env.sh"), *PYTHON_CLIENTS.split()], "installing redis-py")
        python = f"{programs.strip()}/python"
        samples = bench.compare(bench.empty_fleet(JOURNALLED), partial(trial, bench, python))
        yield throughput(f"clock-{work}", f"Journal on, from redis-py: {words}", samples, 1, True)

    return Row(f"clock-{work}", measure)


def appending(size: int, step: int = 512, depth: int = 64) -> Row:
    batches = max(1, size // (step * depth))
    batch = [encode("APPEND", "log", b"v" * step)] * depth

    def trial(server: Server) -> Sample:
        with Client(server.address) as client:
            start, cpu = time.monotonic(), server.cpu_seconds()
            for _ in range(batches):
                client.send(batch)
                lengths = [client.reply() for _ in batch]
            sample = cost(batches * depth, time.monotonic() - start, server.cpu_seconds() - cpu)
            expect(int(lengths[-1]), batches * depth * step, "the length after the last APPEND")
            client.call("DEL", "log")
        return sample

    def measure(bench: Bench) -> Iterator[Result]:
        work = f"APPEND of {step} bytes until the value has {number(size / MIB)} MiB, {depth} in flight"
        yield throughput("clock-append", work, bench.compare(bench.empty_fleet(UNJOURNALLED), trial), 1)

    return Row("clock-append", measure)


def rows(keys: int) -> list[Row]:
    users = keys // 1000
    return [
        Row("clock-one", one_client),
        stock_tests(1, 40_000),
        stock_tests(16, 320_000),
        Row("clock-light", light_load),
        Row("clock-one-core", one_core),
        limiter("clock-token-bucket", "a token bucket on a hash", TOKEN_BUCKET, f"{1 / users:f} 10", users),
        limiter("clock-sliding-window", "a sliding window on a sorted set", SLIDING_WINDOW,
                f"{users * 8} 10", users),
        from_redis_py("session", "a session read, changed and written"),
        from_redis_py("job", "a job pushed, taken by BLMOVE and acknowledged"),
        appending(64 * MIB * keys // 3_000_000),
    ]
