"""scripts/shards.sh spreads keys over several servers behind twemproxy."""

import os
import signal
from contextlib import contextmanager, suppress

import pytest
import redis
from django.core.cache.backends.redis import RedisCache

from processes import HOST, ROOT, free_ports, is_listening, run, serving, wait_until
from wire import CLOSED, Wire

SCRIPT = ROOT / "scripts/shards.sh"
SHARDS = 3
NO_SETINFO = redis.DriverInfo(name="", lib_version="")
PAIRS = {b"key:%d" % number: b"value:%d" % number for number in range(900)}


class Cluster:
    def __init__(self, directory):
        self.directory = directory
        self.port = free_ports(SHARDS + 2)
        self.environment = {"PORT": str(self.port), "DIR": str(directory)}
        self.shards = [redis.Redis(HOST, self.port + number) for number in range(1, SHARDS + 1)]

    @contextmanager
    def started(self, **environment):
        with serving(self.port, SCRIPT, SHARDS, "--maxmemory", "64mb",
                     **self.environment, **environment) as self.script:
            yield self

    def client(self, **options):
        """redis-py, with the settings that docs/sharding.md gives."""
        return redis.Redis(HOST, self.port, driver_info=NO_SETINFO, **options)


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path).started() as started:
        started.client().mset(PAIRS)
        yield started


def test_keys_spread_over_the_shards(cluster):
    sizes = [shard.dbsize() for shard in cluster.shards]
    assert sum(sizes) == len(PAIRS) and min(sizes) > len(PAIRS) / SHARDS * 0.7


def test_mget_and_del_span_shards(cluster):
    client = cluster.client()
    assert client.mget(*PAIRS, "absent") == [*PAIRS.values(), None]
    assert client.delete(*PAIRS) == len(PAIRS)


def test_keys_with_one_tag_share_a_shard_and_a_script(cluster):
    keys = [f"{{user:7}}:{number}" for number in range(20)]
    cluster.client().mset(dict.fromkeys(keys, 1))
    assert cluster.client().eval("return redis.call('exists', unpack(KEYS))", len(keys), *keys) == len(keys)


def test_a_killed_shard_comes_back_with_its_data_while_the_others_serve(cluster):
    client, victim_keys = cluster.client(), cluster.shards[0].keys()
    other_keys = [key for key in PAIRS if key not in victim_keys]
    cluster.script.send_signal(signal.SIGSTOP)  # holds off the restart while the outage is examined
    try:
        os.kill(int((cluster.directory / "shard-1.pid").read_text()), signal.SIGKILL)
        wait_until(lambda: not is_listening(cluster.port + 1))
        with pytest.raises(redis.ResponseError):
            client.set(victim_keys[0], "must not land on another shard")
        assert client.mget(other_keys) == [PAIRS[key] for key in other_keys]
        assert client.set(other_keys[0], "written during the outage")
    finally:
        cluster.script.send_signal(signal.SIGCONT)

    def victim_answers():
        with suppress(redis.RedisError):
            return client.get(victim_keys[0])

    wait_until(victim_answers)
    assert client.mget(*PAIRS) == [*(PAIRS | {other_keys[0]: b"written during the outage"}).values()]


def test_a_full_shard_fails_the_requests_of_other_clients_even_those_it_ran(cluster):
    shard, value = cluster.shards[0], b"x" * 5000
    refused_key, deleted_key = shard.keys()[:2]
    with pytest.raises(redis.OutOfMemoryError):
        for number in range(100_000):
            shard.set(f"filler:{number}", value)
    writer, bystander = (cluster.client().connection_pool.get_connection() for _ in range(2))
    pid = int((cluster.directory / "shard-1.pid").read_text())
    os.kill(pid, signal.SIGSTOP)  # keeps both requests in flight together
    try:
        for connection, request in (writer, ("SET", refused_key, value)), (bystander, ("DEL", deleted_key)):
            connection.send_command(*request)
            cluster.client().ping()  # the proxy has one thread, so by now it has passed the request on
    finally:
        os.kill(pid, signal.SIGCONT)
    for connection in writer, bystander:
        with pytest.raises(redis.ResponseError, match="^Invalid argument$"):
            connection.read_response()
    wait_until(lambda: not shard.exists(deleted_key))
    assert cluster.client().get(refused_key) == PAIRS[refused_key]


def test_the_proxy_drops_a_client_whose_key_is_over_the_documented_size(cluster):
    with Wire(cluster.port) as wire:
        assert wire.call("SET", "k" * 16335, 1).body == b"OK"
        assert wire.call("SET", "k" * 16336, 1) == CLOSED


def test_a_stop_ends_every_process_and_a_restart_needs_the_same_count(tmp_path):
    cluster = Cluster(tmp_path)
    with cluster.started():
        cluster.client().mset(PAIRS)
        assert "in use" in run(SCRIPT, SHARDS, check=False, **cluster.environment).stdout
    assert not any(is_listening(cluster.port + offset) for offset in range(SHARDS + 2))
    assert f"holds {SHARDS} shards" in run(SCRIPT, SHARDS - 1, check=False, **cluster.environment).stdout
    with cluster.started():
        assert cluster.client().mget(*PAIRS) == [*PAIRS.values()]


def test_a_shard_that_cannot_start_stops_the_script(tmp_path):
    result = run(SCRIPT, SHARDS, "--maxmemory", "plenty", check=False, **Cluster(tmp_path).environment)
    assert result.returncode == 1 and "shard-1 did not start" in result.stdout


def test_one_password_guards_the_proxy_and_the_shards(tmp_path):
    password = "it's: #secret"
    with Cluster(tmp_path).started(MIFTAH_PASSWORD=password) as cluster:
        assert cluster.client(password=password).incr("a") == 1
        for port in cluster.port, cluster.port + 1:
            with Wire(port) as wire:
                assert wire.call("GET", "a").body.startswith(b"NOAUTH")


def test_the_proxy_drops_clients_for_the_commands_that_the_docs_name(cluster):
    for request in ["HELLO 3", "CLIENT SETINFO LIB-NAME x", "MULTI", "WATCH a", "SCAN 0", "KEYS *", "INFO",
                    "DBSIZE", "FLUSHDB", "SELECT 1", "SCRIPT LOAD return", "MSETNX a 1", "RENAME a b",
                    "EXPIRETIME a", "DELIFEQ a 1", "DELEX a", "EXPIRE a 10 NX", "ECHO a", "TIME"]:
        with Wire(cluster.port) as wire:
            assert wire.call(*request.split()) == CLOSED, request


def test_redis_py_pipelines_without_a_transaction(cluster):
    pipeline = cluster.client().pipeline(transaction=False)
    for number in range(100):
        pipeline.incr(f"hits:{number}").expire(f"hits:{number}", 600)
    assert pipeline.execute() == [1, True] * 100


def test_django_caches_with_the_documented_settings(cluster):
    cache = RedisCache(f"redis://{HOST}:{cluster.port}", {"OPTIONS": {"driver_info": NO_SETINFO}})
    cache.set("a", 1)
    assert cache.incr("a") == 2 and cache.get_many(["a", "b"]) == {"a": 2}
    cache.delete_many(["a", "b"])
    assert cache.get("a") is None


@pytest.mark.parametrize("library", ["node-redis", "ioredis"])
def test_node_clients_work_with_the_documented_settings(cluster, library):
    run("node", ROOT / "test/compat/node/through_proxy.js", LIBRARY=library, PORT=cluster.port)
