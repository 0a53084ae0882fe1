"""A cluster, as stock clients, Sentinel and its operator see it."""

import random
import signal
import subprocess
from contextlib import ExitStack, suppress

import pytest
import redis
from redis.crc import key_slot

from clusters import SCRIPT, Pair, ask, shards
from processes import HOST, PATIENCE, REDIS_BIN, ROOT, VALKEY_BIN, run, running, serving, wait_until
from test_tls import Identity
from wire import Reply, Wire

OK = Reply(b"+", b"OK")
CROSSSLOT = Reply(b"-", b"CROSSSLOT Keys in request don't hash to the same slot")
NODE = ROOT / "test/compat/node"
LIBRARIES = ["ioredis", "node-redis"]
REMAP = ROOT / "scripts/remap.sh"


def moved(key, port):
    return Reply(b"-", f"MOVED {key_slot(key.encode())} {HOST}:{port}".encode())


def subscriber(stack, port, command="SUBSCRIBE", channel="news"):
    wire = stack.enter_context(Wire(port))
    assert wire.call(command, channel).kind == b"*"
    return wire


def heard(wire):
    return wire.read().body[2].body


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    with shards(3, tmp_path_factory.mktemp("shards")) as ports:
        yield ports


@pytest.fixture
def ports(three):
    for port in three:
        assert ask(port, "FLUSHALL") == OK
    return three


@pytest.fixture
def pair(tmp_path):
    with Pair(tmp_path) as started:
        started.start(started.low)
        started.start(started.high)
        yield started


# Stock clients

@pytest.mark.parametrize("protocol", [2, 3])
def test_redis_py_spreads_keys_and_uses_everything_within_a_slot(ports, protocol):
    client = redis.RedisCluster(HOST, ports[1], protocol=protocol)
    pairs = {b"key:%d" % number: b"%d" % number for number in range(600)}
    client.mset_nonatomic(pairs)
    assert client.mget_nonatomic(list(pairs)) == list(pairs.values())
    assert set(client.scan_iter()) == set(pairs)
    assert all(redis.Redis(HOST, port).dbsize() > 150 for port in ports)
    assert client.pipeline(transaction=True).incr("{t}a").rpush("{t}b", "x").execute() == [1, 1]
    assert client.blmove("{t}b", "{t}c", 0) == b"x"
    assert client.zunion(["{t}y", "{t}z"]) == []
    with client.lock("lock", timeout=60):
        assert client.exists("lock")
    assert client.publish("news", "nobody listens") == client.spublish("news", "nor here") == 0


@pytest.mark.parametrize("library", LIBRARIES)
def test_node_clients_store_transact_block_and_subscribe(ports, library):
    run("node", NODE / "cluster.js", LIBRARY=library, PORT=ports[0])


def test_bullmq_runs_its_jobs(ports):
    run("node", NODE / "bullmq_jobs.js", PORT=ports[0], CLUSTER=1)


def test_redis_cli_follows_redirections(ports):
    typed = b"set a 1\nset b 2\nset c 3\nget a\nget b\nget c\n"
    lines = run(REDIS_BIN / "redis-cli", "-c", "-p", ports[0], stdin=typed).stdout.splitlines()
    assert [line for line in lines if "Redirected" not in line] == ["OK", "OK", "OK", "1", "2", "3"]


def test_valkey_benchmark_loads_every_shard(ports):
    run(VALKEY_BIN / "valkey-benchmark", "--cluster", "-p", ports[0], *"-t set,get -n 3000 -c 6 -q".split())
    assert all(redis.Redis(HOST, port).dbsize() > 0 for port in ports)


# Routing

def test_slots_are_the_ones_that_clients_work_out(ports):
    chance = random.Random(1)
    keys = [bytes(chance.choices(b"ab\0\xff{}" if size % 3 else range(256), k=size % 41))
            for size in range(1000)]
    with Wire(ports[0]) as wire:
        wire.send_all(["CLUSTER", "KEYSLOT", key] for key in keys)
        assert [int(wire.read().body) for _ in keys] == list(map(key_slot, keys))


def test_every_description_of_the_cluster_agrees_with_the_map(pair):
    pair.start_replica()
    low, spare, high = (ask(port, "CLUSTER", "MYID").body.decode()
                        for port in (pair.low, pair.spare, pair.high))
    assert len({low, spare, high}) == 3 and len(low) == 40
    server = redis.Redis(HOST, pair.high, decode_responses=True)
    assert server.execute_command("CLUSTER", "SLOTS") == [
        [0, 8191, [HOST, pair.low, low, []], [HOST, pair.spare, spare, []]],
        [8192, 16383, [HOST, pair.high, high, []]]]
    assert ask(pair.high, "CLUSTER", "NODES").body.decode().splitlines() == [
        f"{low} {HOST}:{pair.low}@0 master - 0 0 1 connected 0-8191",
        f"{spare} {HOST}:{pair.spare}@0 slave {low} 0 0 1 connected",
        f"{high} {HOST}:{pair.high}@0 myself,master - 0 0 1 connected 8192-16383"]
    client = redis.RedisCluster(HOST, pair.high, decode_responses=True)
    assert [(shard["slots"], [(node["id"], node["role"]) for node in shard["nodes"]])
            for shard in client.cluster_shards()] == [
        ([(0, 8191)], [(low, "master"), (spare, "replica")]), ([(8192, 16383)], [(high, "master")])]
    assert client.cluster_info()["cluster_known_nodes"] == "3"
    assert server.info()["redis_mode"] == "cluster"
    assert Reply(b"$", b"cluster") in ask(pair.high, "HELLO").body


def test_a_server_alone_is_no_cluster(port):
    assert ask(port, "CLUSTER", "SLOTS") == Reply(b"-", b"ERR This instance has cluster support disabled")


def test_keys_of_another_shard_or_of_two_slots_are_refused(pair):
    with Wire(pair.low) as wire:
        assert wire.call("SET", "a", 1) == moved("a", pair.high)
        assert wire.call("MEMORY", "USAGE", "a") == moved("a", pair.high)
        assert wire.call("XREAD", "STREAMS", "a", 0) == moved("a", pair.high)
        assert wire.call("MSET", "b", 1, "c", 2) == wire.call("BLPOP", "a", "b", 0) == CROSSSLOT
        assert wire.call("MSET", "{b}1", 1, "{b}2", 2) == wire.call("SELECT", 0) == OK
        for words in (["SELECT", 1], ["MOVE", "{b}1", 1], ["COPY", "{b}1", "{b}3", "DB", 1]):
            assert wire.call(*words) == Reply(b"-", b"ERR DB index is out of range")
        assert wire.call("DBSIZE").body == b"2"


def test_a_transaction_keeps_to_one_slot_or_does_nothing(pair):
    with Wire(pair.low) as wire:
        def transact(*keys):
            return [wire.call(*words) for words in (["MULTI"], *(["INCR", key] for key in keys), ["EXEC"])]

        assert transact("b", "c")[-1] == CROSSSLOT
        *_, queued, outcome = transact("b", "a")
        assert queued == moved("a", pair.high) and outcome.body.startswith(b"EXECABORT")
        assert str(transact("b", "{b}2")[-1]) == "*[:1, :1]"
        assert wire.call("DBSIZE").body == b"2"


def test_a_script_keeps_to_its_shard_and_with_a_shebang_to_its_slot(pair):
    def outcome(script, *keys):
        return ask(pair.low, "EVAL", script, len(keys), *keys)

    assert outcome("return 1", "a") == moved("a", pair.high)
    assert outcome("return 1", "b", "c") == CROSSSLOT
    assert b"non local key" in outcome("return redis.call('incr', 'a')", "b").body
    assert b"same slot" in outcome("return redis.call('del', 'b', 'c')").body
    assert b"same slot" in outcome("#!lua\nreturn redis.call('incr', 'c')", "b").body
    assert b"no-cluster" in outcome("#!lua flags=no-cluster\nreturn 1").body
    assert outcome("return redis.call('incr', 'c')", "b").body == b"1"
    assert outcome("#!lua flags=allow-cross-slot-keys\nreturn redis.call('incr', 'c')", "b").body == b"2"


def test_a_replica_serves_reads_only_after_readonly(pair):
    pair.start_replica()
    assert ask(pair.low, "SET", "b", 1) == OK
    with Wire(pair.spare) as wire:
        for undo in ("READWRITE", "RESET"):
            assert wire.call("GET", "b") == moved("b", pair.low)
            assert wire.call("READONLY") == OK and wire.call("GET", "b").body == b"1"
            assert wire.call("SET", "b", 2) == moved("b", pair.low)
            assert wire.call("GET", "a") == moved("a", pair.high)
            wire.call(undo)
        assert wire.call("GET", "b") == moved("b", pair.low)
        wire.call("READONLY")
    assert ask(pair.spare, "GET", "b") == moved("b", pair.low)


# Messages

def test_a_message_reaches_every_server_once_and_in_order(pair):
    pair.start_replica()
    everywhere = pair.low, pair.high, pair.spare
    listeners = [subscriber(pair, port) for port in everywhere]
    for port in (*everywhere, pair.low):
        messages = [b"%d from %d" % (number, port) for number in range(200)] + [b"x" * 1_000_000]
        with Wire(port) as wire:
            assert {wire.call("PUBLISH", "news", message).body for message in messages} == {b"1"}
        for listener in listeners:
            assert [heard(listener) for _ in messages] == messages


def test_a_shard_channel_belongs_to_its_slot(pair):
    pair.start_replica()
    assert ask(pair.high, "SSUBSCRIBE", "b") == ask(pair.high, "SPUBLISH", "b", 1) == moved("b", pair.low)
    assert ask(pair.low, "SSUBSCRIBE", "b", "c") == CROSSSLOT
    listeners = [subscriber(pair, port, "SSUBSCRIBE", "b") for port in (pair.low, pair.spare)]
    ask(pair.low, "SPUBLISH", "b", "hello")
    assert list(map(heard, listeners)) == [b"hello", b"hello"]


def test_an_undone_script_publishes_to_no_shard(pair):
    listener = subscriber(pair, pair.high)
    assert ask(pair.low, "CONFIG", "SET", "lua-time-limit", 20) == OK
    assert ask(pair.low, "EVAL", "redis.call('publish', 'news', 'undone') while true do end", 0).kind == b"-"
    ask(pair.low, "PUBLISH", "news", "kept")
    assert heard(listener) == b"kept"


def test_a_message_waits_for_the_writes_before_it(pair):
    pair.start_replica()
    listener = subscriber(pair, pair.high)
    pair.processes[pair.spare].send_signal(signal.SIGSTOP)
    pair.callback(pair.processes[pair.spare].send_signal, signal.SIGCONT)
    writer = pair.enter_context(Wire(pair.low))
    writer.send_all([["MULTI"], ["SET", "b", 1], ["PUBLISH", "news", "written"], ["EXEC"]])
    wait_until(lambda: "cmdstat_publish" in redis.Redis(HOST, pair.low).info("commandstats"))
    ask(pair.high, "PUBLISH", "news", "meanwhile")
    pair.processes[pair.spare].send_signal(signal.SIGCONT)
    assert [heard(listener), heard(listener)] == [b"meanwhile", b"written"]


def test_a_stopped_shard_costs_bounded_memory_and_hears_again_once_back(pair):
    pair.processes[pair.high].send_signal(signal.SIGSTOP)
    pair.callback(pair.processes[pair.high].kill)
    server = redis.Redis(HOST, pair.low)
    before = server.info()["used_memory"]
    for _ in range(400):
        server.publish("news", "x" * 100_000)
    assert server.info()["used_memory"] - before < 8 << 20
    assert b"cluster_messages_dropped:0" not in ask(pair.low, "CLUSTER", "INFO").body
    pair.stop(pair.high, signal.SIGKILL)
    pair.start(pair.high)
    listener = redis.Redis(HOST, pair.high).pubsub(ignore_subscribe_messages=True)
    listener.subscribe("again")
    wait_until(lambda: server.publish("again", "hello") == 0 and listener.get_message())


def test_shards_pass_messages_on_with_their_password(tmp_path):
    with shards(2, tmp_path, MIFTAH_PASSWORD="secret") as (first, second), Wire(second) as listener:
        listener.call("AUTH", "secret")
        listener.call("SUBSCRIBE", "news")
        redis.Redis(HOST, first, password="secret").publish("news", "hello")
        assert heard(listener) == b"hello"


def test_shards_pass_messages_on_over_tls(tmp_path):
    identity = Identity(tmp_path, "shard")
    with Pair(tmp_path) as pair:
        servers = []
        for port in (pair.low, pair.high):
            pair.start(port, *identity.flags, "--tls-ca-cert-file", identity.cert)
            servers.append(redis.Redis(HOST, port, ssl=True, ssl_ca_certs=identity.cert,
                                       ssl_certfile=identity.cert, ssl_keyfile=identity.key))
        listener = servers[1].pubsub()
        listener.subscribe("news")
        assert listener.get_message(timeout=PATIENCE)["type"] == "subscribe"
        for message in (b"hello", b"x" * 1_000_000):
            servers[0].publish("news", message)
            assert listener.get_message(timeout=PATIENCE)["data"] == message


# The map

@pytest.mark.parametrize("text, complaint", [
    ("0-16382 {low}", "slot 16383 has no shard"),
    ("0-16384 {low}", "line 1: '0-16384' is not a range"),
    ("0-9000 {low}\n8000-16383 {high}", "line 2: slot 8000 is given out twice"),
    ("0-8191 {low}\n8192-16383 {low}", "is named twice"),
    ("0-8191 {low}\n8192-16383", "the shard has no server"),
    ("0-8191 {low}\n8192-16383 nowhere", "'nowhere' is not HOST:PORT"),
    ("0-8191 127.0.0.1:1\n8192-16383 {high}", "does not name this server"),
])
def test_a_bad_map_is_refused_and_the_old_one_stays(pair, text, complaint):
    pair.map.write_text(text.format(low=f"{HOST}:{pair.low}", high=f"{HOST}:{pair.high}"))
    assert complaint in pair.reread(pair.low)
    assert ask(pair.low, "GET", "a") == moved("a", pair.high)
    pair.stop(pair.low)
    assert complaint in pair.refusal_to_start(pair.low)


def test_a_map_that_would_strand_keys_is_refused(pair):
    identity = ask(pair.low, "CLUSTER", "MYID")
    ask(pair.low, "SET", "b", 1)
    pair.write_map(split=100)
    assert "slots cannot move" in pair.reread(pair.low)
    pair.stop(pair.low)
    assert "has the keys of slots 0-8191, but the map gives it 0-99" in pair.refusal_to_start(pair.low)
    pair.write_map()
    pair.start(pair.low)
    assert ask(pair.low, "GET", "b").body == b"1" and ask(pair.low, "CLUSTER", "MYID") == identity


def test_keys_stored_outside_the_cluster_must_belong_to_the_shard(pair):
    def alone(*words):
        with serving(pair.low, *pair.command(pair.low)):
            assert ask(pair.low, *words).kind != b"-"

    pair.stop(pair.low)
    alone("MSET", "a", 1, "b", 2)
    assert "key 'a' to another shard" in pair.refusal_to_start(pair.low)
    alone("DEL", "a")
    pair.start(pair.low)
    assert ask(pair.low, "GET", "b").body == b"2"


# Resizing and failover

def test_the_importer_moves_data_to_a_cluster_of_another_size_and_out_again(ports, port, tmp_path):
    def copy(source, target):
        return run(ROOT / "scripts/import_from_redis.py", f"{HOST}:{source}", f"{HOST}:{target}", check=False)

    single = redis.Redis(HOST, port)
    pairs = {b"key:%d" % number: b"%d" % number for number in range(500)}
    single.mset(pairs)
    lists, elements = ["long", "{tag}long", "odd{}}"], [b"%d" % number for number in range(2500)]
    for name in lists:
        single.rpush(name, *elements)
    single.expire("long", 600)
    redis.Redis(HOST, port, db=1).set("elsewhere", 1)
    assert "copied 503 keys, skipped 1\n  1 in database 1" in copy(port, ports[0]).stdout
    single.flushall()
    with shards(2, tmp_path) as smaller:
        assert copy(ports[2], smaller[1]).stdout == "copied 503 keys, skipped 0\n"
        assert redis.RedisCluster(HOST, smaller[0]).mget_nonatomic(list(pairs)) == list(pairs.values())
        assert copy(smaller[0], port).returncode == 0
    assert single.dbsize() == 503 and single.mget(pairs) == list(pairs.values())
    assert all(single.lrange(name, 0, -1) == elements for name in lists) and 0 < single.ttl("long") <= 600
    for words in (["--cluster", 3], [2]):
        assert "holds 2 cluster shards" in run(SCRIPT, *words, DIR=tmp_path, check=False).stdout


def test_the_remap_script_leaves_a_map_without_that_shard_alone(pair):
    before = pair.map.read_text()
    for old, new in ((1, 2), (pair.low, pair.high)):
        result = run(REMAP, "s", "leader", "start", HOST, old, HOST, new, MIFTAH_CLUSTER_MAP=pair.map,
                     check=False)
        assert result.returncode == 2 and pair.map.read_text() == before


def test_stock_clients_carry_on_after_sentinel_fails_a_shard_over(pair):
    pair.start_replica()
    settings = pair.directory / "sentinel.conf"
    settings.write_text(f"bind {HOST}\nport {pair.sentinel}\nlogfile {pair.directory}/sentinel.log\n"
                        f"sentinel monitor low {HOST} {pair.low} 1\n"
                        "sentinel down-after-milliseconds low 1000\n"
                        f"sentinel client-reconfig-script low {REMAP}\n")
    pair.enter_context(serving(pair.sentinel, VALKEY_BIN / "valkey-sentinel", settings,
                               MIFTAH_CLUSTER_MAP=str(pair.map)))
    sentinel = redis.Redis(HOST, pair.sentinel)
    client = redis.RedisCluster(HOST, pair.high)
    assert client.set("b", "before")

    def carries_on():
        with suppress(redis.RedisError, redis.exceptions.RedisClusterException):
            return client.set("{b}failed-over", 1)

    with ExitStack() as stack:
        counters = [stack.enter_context(running(
            "node", NODE / "cluster_failover.js", stdout=subprocess.PIPE, text=True,
            environment={"LIBRARY": library, "PORT": str(pair.high), "TAG": "b"})) for library in LIBRARIES]
        wait_until(lambda: all(client.get("{b}" + library) for library in LIBRARIES))
        wait_until(lambda: any(one["master-link-status"] == "ok" for one in sentinel.sentinel_slaves("low")))
        pair.stop(pair.low, signal.SIGKILL)
        wait_until(carries_on)
        for counter in counters:
            assert counter.wait(PATIENCE) == 0, counter.stdout.read()
    assert client.get("b") == b"before"
    assert f"0-8191 {HOST}:{pair.spare} {HOST}:{pair.low} # tag b\n" in pair.map.read_text()

    listener = subscriber(pair, pair.spare)
    ask(pair.high, "PUBLISH", "news", "hello")
    assert heard(listener) == b"hello"
    pair.start(pair.low)
    assert ask(pair.low, "SET", "b", "stale") == moved("b", pair.spare)
