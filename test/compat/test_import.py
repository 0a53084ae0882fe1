"""scripts/import_from_redis.py moves keys between this server and a real Redis or Valkey."""

import shutil

import pytest
import redis

from processes import HOST, REDIS_BIN, ROOT, VALKEY_BIN, miftah, peer, run


def import_keys(source, target, **options):
    addresses = (f"{HOST}:{place}" if isinstance(place, int) else place for place in (source, target))
    return run(ROOT / "scripts/import_from_redis.py", *addresses, **options)


def contents(port, database):
    client = redis.Redis(HOST, port, database)
    readers = {b"string": client.get, b"hash": client.hgetall, b"set": client.smembers,
               b"zset": lambda key: client.zrange(key, 0, -1, withscores=True),
               b"list": lambda key: client.lrange(key, 0, -1), b"stream": client.xrange}
    kinds = {key: b"string" for key in client.scan_iter(count=1000, _type="string")}
    values = dict(zip(kinds, client.mget(kinds))) if kinds else {}
    return values | {key: readers[client.type(key)](key) for key in client.keys() if key not in kinds}


def add_collections(client, prefix, words):
    with client.pipeline(transaction=False) as pipeline:
        pipeline.hset(f"{prefix}:hash", mapping=dict(zip(words, reversed(words))))
        pipeline.sadd(f"{prefix}:set", *words)
        pipeline.zadd(f"{prefix}:zset", {word: 1 / n if n else "-inf" for n, word in enumerate(words)})
        pipeline.rpush(f"{prefix}:list", *words, *words)
        for number, word in enumerate(words):
            pipeline.xadd(f"{prefix}:stream", {"word": word}, id=f"{number // 3}-{number + 1}")
        pipeline.execute()


@pytest.fixture
def source():
    with peer(REDIS_BIN, "--databases", 20) as listening:
        yield listening


def test_strings_arrive_byte_for_byte_in_their_databases(source, port):
    data = {
        0: {b"key:%d" % number: b"%d" % number for number in range(5000)},
        1: {b"": b"", b"\x00\xff\r\n": bytes(range(256)), b"k" * 65535: b"longest key"},
        15: {b"large:%d" % number: bytes([number]) * (5 << 20) for number in range(4)},
    }
    for database, pairs in data.items():
        redis.Redis(HOST, source, database).mset(pairs)
    assert import_keys(source, port).stdout == "copied 5007 keys, skipped 0\n"
    for database, pairs in data.items():
        assert contents(port, database) == pairs == contents(source, database)


def test_collections_of_every_size_go_in_and_come_out_again(source, port):
    old, ours = redis.Redis(HOST, source), redis.Redis(HOST, port)
    add_collections(old, "small", [b"z", b"", b"\x00\xff\r\n", b"10", b"a"])
    add_collections(old, "long", [b"%d" % number for number in range(2000)])
    old.rpush("heavy", *(bytes([number]) * (3 << 20) for number in range(4)))
    timed = ["small:hash", "long:zset"]
    for key in timed:
        old.expire(key, 3600)
    ours.rpush("small:list", "stale")
    ours.set("long:set", "stale", ex=100)
    with peer(VALKEY_BIN) as valkey:
        for origin, target in (source, port), (port, valkey):
            assert import_keys(origin, target).stdout == "copied 11 keys, skipped 0\n"
            assert contents(target, 0) == contents(source, 0)
            new = redis.Redis(HOST, target)
            assert new.hkeys("small:hash") == old.hkeys("small:hash")
            assert {key.decode() for key in new.keys() if new.ttl(key) != -1} == set(timed)
            assert all(0 <= old.pexpiretime(key) - new.pexpiretime(key) < 60_000 for key in timed)


@pytest.mark.parametrize("length", [0, 2, 1500])
def test_a_stream_keeps_the_id_of_its_deleted_last_entry(source, port, length):
    old, new = redis.Redis(HOST, source), redis.Redis(HOST, port)
    for number in range(length):
        old.xadd("events", {"a": 1}, id=f"9-{number}")
    old.xdel("events", old.xadd("events", {"a": 1}, id="10-7"))
    import_keys(source, port)
    assert new.xlen("events") == length
    assert new.xadd("events", {"a": 1}, id="10-*") == b"10-8"


def test_consumer_groups_and_field_deadlines_are_reported(source, port):
    old = redis.Redis(HOST, source)
    old.xgroup_create("orders", "packers", mkstream=True)
    for length in 1, 1500:
        old.hset(f"cart:{length}", mapping=dict.fromkeys(range(length), "x"))
        old.execute_command("HEXPIRE", f"cart:{length}", 3600, "FIELDS", 1, 0)
    result = import_keys(source, port, check=False)
    assert result.returncode == 3
    assert result.stdout.splitlines() == [
        "copied 3 keys, skipped 0",
        "  1 copied without consumer groups, such as 'orders'",
        "  2 copied without deadlines on fields, such as 'cart:1'"]
    assert contents(port, 0) == contents(source, 0)


def test_a_collection_that_does_not_fit_leaves_the_old_key_and_no_parts(source):
    redis.Redis(HOST, source).rpush("queue", *[b"x" * 10_000] * 4000)
    with miftah("--maxmemory", "40mb") as port:
        redis.Redis(HOST, port).set("queue", "old")
        result = import_keys(source, port, check=False)
        assert result.returncode == 1 and "OOM" in result.stdout
        assert contents(port, 0) == {b"queue": b"old"}


def test_deadlines_arrive_and_are_never_lengthened(source, port):
    old, new = redis.Redis(HOST, source), redis.Redis(HOST, port)
    old.set("session", "s", ex=3600)
    old.set("forever", "f")
    new.set("forever", "stale", ex=100)
    import_keys(source, port)
    assert 0 <= old.pexpiretime("session") - new.pexpiretime("session") < 60_000
    assert (new.get("forever"), new.ttl("forever")) == (b"f", -1)


def test_what_cannot_be_copied_is_reported(source, port):
    old = redis.Redis(HOST, source)
    old.mset({"kept": 1, "k" * 65536: 1})
    old.setrange("huge", 64 << 20, "x")
    old.rpush("queue", "job", b"x" * ((64 << 20) + 1))
    redis.Redis(HOST, source, 16).set("far", 1)
    result = import_keys(source, port, check=False)
    assert result.returncode == 3
    assert result.stdout.splitlines() == [
        "copied 1 keys, skipped 4",
        "  1 in database 16 (the last is 15), such as 'far'",
        f"  1 with a key over 65535 bytes, such as '{'k' * 60}'",
        "  2 with a value over 64 MiB, such as 'huge'"]
    assert contents(port, 0) == {b"kept": b"1"}


def test_credentials_come_from_the_environment(tmp_path):
    path = tmp_path / "s"
    with peer(REDIS_BIN, "--unixsocket", path, password="old") as source, miftah(password="new") as port:
        old = redis.Redis(HOST, source, password="old")
        old.set("a", 1)
        old.execute_command("ACL", "SETUSER", "reader", "on", ">read", "%R~*", "+@all")
        refused = import_keys(source, port, check=False, SOURCE_PASSWORD="old")
        assert refused.returncode == 1 and f"{port}: NOAUTH" in refused.stdout
        import_keys(path, port, SOURCE_USERNAME="reader", SOURCE_PASSWORD="read", MIFTAH_PASSWORD="new")
        assert redis.Redis(HOST, port, password="new").get("a") == b"1"
        old.delete("a")
        import_keys(port, source, SOURCE_PASSWORD="new", TARGET_USERNAME="default", TARGET_PASSWORD="old")
        assert old.get("a") == b"1"


@pytest.fixture(params=["7.0", "8.8"])
def redis_directory(request, tmp_path):
    if request.param == "8.8":
        return REDIS_BIN
    # Debian's redis-server is this same link into redis-tools, so no service needs installing.
    (tmp_path / "redis-server").symlink_to(shutil.which("redis-check-rdb"))
    return tmp_path


def test_a_full_source_is_copied(redis_directory, port):
    pairs = {b"key:%d" % number: b"x" * 10_000 for number in range(500)}
    with peer(redis_directory) as source:
        old = redis.Redis(HOST, source)
        old.mset(pairs)
        old.config_set("maxmemory", "2mb")
        with pytest.raises(redis.OutOfMemoryError):
            old.set("one more", 1)
        assert import_keys(source, port).stdout == "copied 500 keys, skipped 0\n"
    assert contents(port, 0) == pairs


def test_a_source_that_refuses_a_read_stops_the_run(source, port):
    old = redis.Redis(HOST, source)
    old.set("a", 1)
    old.execute_command("ACL", "SETUSER", "default", "-get")
    result = import_keys(source, port, check=False)
    assert result.returncode == 1 and f"{source}: NOPERM" in result.stdout


def test_a_full_target_stops_the_run_with_a_true_count(source):
    redis.Redis(HOST, source).mset({f"key:{number}": b"x" * 100_000 for number in range(300)})
    with miftah("--maxmemory", "32mb") as port:
        result = import_keys(source, port, check=False)
        assert result.returncode == 1 and "OOM" in result.stdout
        assert result.stdout.startswith(f"copied {redis.Redis(HOST, port).dbsize()} keys")
