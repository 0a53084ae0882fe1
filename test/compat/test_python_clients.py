"""redis-py, Django's cache and django-redis do their usual jobs with their default settings."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
import redis.asyncio
from django.conf import settings
from django.contrib.sessions.backends.cache import SessionStore
from django.core.cache import caches
from django.test import override_settings

from processes import HOST, PATIENCE, miftah, wait_until

THREADS, ROUNDS = 8, 25
BUILT_IN, DJANGO_REDIS = "django.core.cache.backends.redis.RedisCache", "django_redis.cache.RedisCache"
settings.configure(SECRET_KEY="only for tests")


def contend(job):
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(lambda _: job(), range(THREADS * ROUNDS)))


@pytest.fixture(params=[2, 3], ids=["resp2", "resp3"])
def protocol(request):
    return request.param


@pytest.fixture
def client(port, protocol):
    with redis.Redis(host="localhost", port=port, protocol=protocol) as connected:
        yield connected


@pytest.fixture(params=[BUILT_IN, DJANGO_REDIS], ids=["django", "django-redis"])
def cache(request, port):
    backend = {"BACKEND": request.param, "LOCATION": f"redis://{HOST}:{port}/1"}
    with override_settings(CACHES={"default": backend}):
        yield caches["default"]


def test_redis_py_caches_values_until_their_deadline(client):
    assert client.set("page", bytes(range(256)), ex=600)
    assert client.set("page", "other", nx=True) is None
    assert client.mget("page", "absent") == [bytes(range(256)), None]
    assert 0 < client.ttl("page") <= 600
    assert client.pexpire("page", 20)
    wait_until(lambda: client.get("page") is None)


@pytest.mark.parametrize("transaction", [True, False])
def test_redis_py_sends_a_long_pipeline_before_reading(client, transaction):
    pipeline = client.pipeline(transaction=transaction)
    for number in range(10_000):
        pipeline.set(f"key:{number}", "x" * 1000).get(f"key:{number}")
    assert pipeline.execute() == [True, b"x" * 1000] * 10_000
    assert len(set(client.scan_iter("key:1???"))) == 1000


def test_redis_py_optimistic_transactions_lose_no_update(client):
    def add_one(pipeline):
        seen = int(pipeline.get("total") or 0)
        pipeline.multi()
        pipeline.set("total", seen + 1)

    contend(lambda: client.transaction(add_one, "total"))
    assert int(client.get("total")) == THREADS * ROUNDS


def test_redis_py_lock_admits_one_holder_at_a_time(client):
    def add_one():
        with client.lock("lock", timeout=PATIENCE, sleep=0.002, blocking_timeout=PATIENCE) as lock:
            seen = int(client.get("total") or 0)
            assert lock.extend(1000) and client.ttl("lock") > 1000
            time.sleep(0.001)
            client.set("total", seen + 1)

    contend(add_one)
    assert client.mget("total", "lock") == [b"%d" % (THREADS * ROUNDS), None]


def test_redis_py_lock_cannot_be_released_by_a_former_holder(client):
    former, current = client.lock("lock", timeout=0.02), client.lock("lock", timeout=PATIENCE)
    assert former.acquire() and current.acquire(blocking_timeout=PATIENCE)
    with pytest.raises(redis.exceptions.LockNotOwnedError):
        former.release()
    client.script_flush()
    assert current.reacquire() and current.owned()


def test_redis_py_reads_the_servers_description(client):
    client.set("a", 1, ex=600)
    client.client_setname("reader")
    info = client.info()
    assert (info["server_name"], info["db0"]["keys"], info["db0"]["expires"]) == ("miftah", 1, 1)
    assert client.config_get("databases") == {"databases": "16"}
    assert [(int(row["id"]), row["lib-name"]) for row in client.client_list() if row["name"] == "reader"] == [
        (client.client_id(), "redis-py")]
    commands = client.command()
    assert len(commands) == client.command_count() and commands["get"]["arity"] == 2


def test_redis_py_reconnects_after_its_connection_is_killed(client, port):
    client.set("a", 1)
    killed = client.client_id()
    assert redis.Redis(HOST, port).client_kill_filter(_id=killed) == 1
    assert client.get("a") == b"1" and client.client_id() != killed


def test_redis_py_authenticates(protocol):
    with miftah(password="secret") as port:
        assert redis.from_url(f"redis://:secret@{HOST}:{port}/2", protocol=protocol).incr("a") == 1
        with pytest.raises(redis.AuthenticationError):
            redis.Redis(HOST, port, password="wrong", protocol=protocol, retry=None).ping()


def test_redis_py_counts_from_asyncio(port, protocol):
    async def count():
        async with redis.asyncio.Redis(host=HOST, port=port, protocol=protocol) as client:
            return await asyncio.gather(*(client.incr("hits") for _ in range(50)))

    assert sorted(asyncio.run(count())) == list(range(1, 51))


def test_django_caches_objects(cache, port):
    cache.set("user", {"roles": ["admin"]})
    assert not cache.add("user", "other") and cache.get("user") == {"roles": ["admin"]}
    cache.set_many({"a": 1, "b": "two"}, timeout=600)
    assert cache.get_many(["a", "b", "c"]) == {"a": 1, "b": "two"}
    assert cache.touch("a", None) and redis.Redis(HOST, port, db=1).ttl(":1:a") == -1
    assert cache.get_or_set("c", lambda: 3) == 3 and cache.decr("c") == 2
    cache.delete_many(["a", "b"])
    assert "a" not in cache
    cache.clear()
    assert cache.get("user") is None


def test_django_keeps_web_sessions(cache):
    session = SessionStore()
    session["cart"] = [1, 2]
    session.save()
    assert session.cache_key in cache and SessionStore(session.session_key)["cart"] == [1, 2]
    former_key = session.session_key
    session.flush()
    assert "cart" not in SessionStore(former_key)


def test_django_incr_counts_every_increment(cache):
    cache.set("hits", 0)
    assert sorted(contend(lambda: cache.incr("hits"))) == list(range(1, THREADS * ROUNDS + 1))
    with pytest.raises(ValueError):
        cache.incr("absent")


@pytest.mark.parametrize("cache", [DJANGO_REDIS], ids=["django-redis"], indirect=True)
def test_django_redis_locks_and_deletes_by_pattern(cache):
    cache.set_many({f"page:{number}": number for number in range(100)} | {"other": 1})
    with cache.lock("rebuild", timeout=PATIENCE):
        assert cache.delete_pattern("page:*") == 100
    assert cache.keys("*") == ["other"]
