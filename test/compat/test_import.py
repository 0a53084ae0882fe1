"""scripts/import_from_redis.py moves strings out of a real Redis."""

import shutil

import pytest
import redis

from processes import HOST, REDIS_BIN, ROOT, miftah, peer, run


def import_keys(source, target, **options):
    addresses = (f"{HOST}:{place}" if isinstance(place, int) else place for place in (source, target))
    return run(ROOT / "scripts/import_from_redis.py", *addresses, **options)


def contents(port, database):
    client = redis.Redis(HOST, port, database)
    keys = client.keys()
    return dict(zip(keys, client.mget(keys)))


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
    old.hset("user", "name", "x")
    old.rpush(b"queue\n", "job")
    redis.Redis(HOST, source, 16).set("far", 1)
    result = import_keys(source, port, check=False)
    assert result.returncode == 3
    assert result.stdout.splitlines() == [
        "copied 1 keys, skipped 5",
        "  1 in database 16 (the last is 15), such as 'far'",
        "  1 of type hash, such as 'user'",
        "  1 of type list, such as 'queue\\n'",
        f"  1 with a key over 65535 bytes, such as '{'k' * 60}'",
        "  1 with a value over 64 MiB, such as 'huge'"]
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
