"""CLIENT TRACKING: the same replies and invalidations as Valkey's, and none lost."""

import contextlib
import random

import pytest

import processes
from wire import Reply, Wire

OK = Reply(b"+", b"OK")
EVERYTHING = "every key"
KEYS = ["a:1", "a:2", "ab", "b:1", "c"]


class Cache(Wire):
    """A connection that sets its invalidations aside."""

    def __init__(self, port, *tracking, protocol=3):
        super().__init__(port)
        self._heard = []
        self.call("HELLO", protocol)
        self.id = self.call("CLIENT", "ID").body.decode()
        if tracking:
            assert self.call("CLIENT", "TRACKING", *tracking) == OK

    def call(self, *words):
        reply = super().call(*words)
        while self._set_aside(reply):
            reply = self.read()
        return reply

    def _set_aside(self, reply):
        title = reply.body[0].body if reply.kind in (b">", b"*") and reply.body else None
        if title == b"tracking-redir-broken":
            self._heard.append("broken")
        elif (reply.kind, title) in ((b">", b"invalidate"), (b"*", b"message")):
            assert title == b"invalidate" or reply.body[1].body == b"__redis__:invalidate"
            names = reply.body[-1]
            self._heard += [name.body.decode() for name in names.body] if names.body else [EVERYTHING]
        else:
            return False
        return True

    def heard(self):
        """What has come since the last time. An invalidation may follow the reply to its cause."""
        self.call("PING")
        heard, self._heard = self._heard, []
        return heard

    def info(self, name):
        return int(self.call("INFO").body.split(name.encode() + b":")[1].split()[0])


def random_tracking(rng):
    modes = [[], [], ["OPTIN"], ["OPTOUT"], ["BCAST"], ["BCAST", "PREFIX", "a:", "PREFIX", "b"]]
    redirect = rng.choice([[], [], ["REDIRECT", 0], ["REDIRECT", 1]])
    mode = rng.choice(modes)
    # With BCAST, Valkey's NOLOOP does not cover a client's own scripts.
    quiet = [] if "BCAST" in mode else rng.choice([[], ["NOLOOP"]])
    return ["CLIENT", "TRACKING", "ON", *mode, *quiet, *redirect]


def random_command(rng):
    key, other = rng.sample(KEYS, 2)
    value = rng.randrange(10**9)
    return rng.choice([
        ["GET", key], ["GET", key], ["MGET", key, other], ["EXISTS", key], ["TYPE", key],
        ["LRANGE", key, 0, -1], ["DEL", key, other], ["HSET", key, "f", value],
        ["SET", key, value], ["SET", key, value, "NX"], ["MSET", key, value, other, value],
        ["RPUSH", key, 1, 2], ["LPOP", key], ["LMOVE", key, other, "LEFT", "RIGHT"],
        ["RENAME", key, other], ["COPY", key, other], ["EXPIRE", key, 1000 + value], ["PERSIST", key],
        ["EVAL", "return redis.pcall('strlen', ARGV[1]) == 0", 1, other, key],
        ["EVAL", "redis.call('exists', KEYS[1]) return redis.call('del', KEYS[2])", 2, key, other],
    ])


def random_requests(rng):
    """A few requests of one client."""
    caching = rng.choice([[], [["CLIENT", "CACHING", "YES"]], [["CLIENT", "CACHING", "NO"]]])
    kind = rng.randrange(40)
    if kind == 0:
        return [["SET", "c", 1], [rng.choice(["FLUSHALL", "FLUSHDB"])]]
    if kind < 3:
        return [["SELECT", rng.randrange(2)]]
    if kind < 6:
        return [*caching, ["CLIENT", "TRACKINGINFO"], ["CLIENT", "GETREDIR"]]
    if kind < 12:
        return [*caching, ["MULTI"], *(random_command(rng) for _ in range(3)), ["EXEC"]]
    return [*caching, *(random_command(rng) for _ in range(2))]


def episode(port, seed):
    """Yields each reply, and after each step the keys that every connection was told of."""
    rng = random.Random(seed)
    with contextlib.ExitStack() as stack:
        # The first two only listen, to what is redirected to them.
        clients = [stack.enter_context(Cache(port, protocol=protocol)) for protocol in (3, 2, 3, 3, 2)]
        clients[0].call("FLUSHALL")
        assert clients[1].call("SUBSCRIBE", "__redis__:invalidate").kind == b"*"
        for client in clients[2:]:
            words = random_tracking(rng)
            if "REDIRECT" in words:
                words[-1] = clients[words[-1]].id
            assert client.call(*words) == OK
        for _ in range(30):
            client = rng.choice(clients[2:])
            for words in random_requests(rng):
                reply = str(client.call(*words))
                for listener in clients[:2] if words[0] == "CLIENT" else []:
                    reply = "redirected".join(reply.rsplit(f":{listener.id},", 1))
                    reply = "redirected" if reply == f":{listener.id}" else reply
                yield words, reply
            client.call("PING")
            yield [set(each.heard()) for each in clients]


def test_replies_and_invalidations_are_valkeys(port, valkey, request):
    for number in range(request.config.getoption("episodes") // 10):
        seed = f"{request.config.getoption('seed')}/{number}"
        history = []
        for ours, theirs in zip(episode(port, seed), episode(valkey, seed), strict=True):
            history.append(theirs)
            assert ours == theirs, (seed, history[-12:])


@pytest.mark.parametrize("protocol", [2, 3])
def test_options_are_judged_as_in_valkey(port, valkey, protocol):
    requests = """CACHING yes; TRACKINGINFO; GETREDIR; TRACKING; TRACKING maybe; TRACKING on x;
        TRACKING on PREFIX;
        TRACKING on PREFIX a; TRACKING off PREFIX a; TRACKING on REDIRECT x; TRACKING on REDIRECT 0;
        TRACKING on REDIRECT -1; TRACKING on REDIRECT 9223372036854775807; TRACKING on BCAST OPTIN;
        TRACKING on OPTIN OPTOUT; TRACKING on OPTIN NOLOOP; TRACKING on OPTOUT; TRACKING on BCAST; CACHING no;
        CACHING x; CACHING yes; TRACKINGINFO; TRACKINGINFO; TRACKING on; TRACKINGINFO;
        CACHING yes; TRACKING off;
        TRACKING on BCAST PREFIX z PREFIX ab PREFIX a; TRACKING on BCAST PREFIX b PREFIX aa; TRACKING on;
        TRACKING on BCAST PREFIX a; TRACKING on BCAST PREFIX bb; TRACKING on BCAST PREFIX c; TRACKINGINFO;
        TRACKING on BCAST; TRACKINGINFO; GETREDIR; TRACKING off; TRACKINGINFO"""
    with Cache(port, protocol=protocol) as ours, Cache(valkey, protocol=protocol) as theirs:
        for words in map(str.split, requests.split(";")):
            assert ours.call("CLIENT", *words) == theirs.call("CLIENT", *words), words


def test_a_client_hears_that_its_redirect_is_broken(port):
    with Cache(port) as listener, Cache(port, "ON", "REDIRECT", listener.id) as reader:
        reader.call("GET", "k")
        assert reader.call("CLIENT", "KILL", "ID", listener.id) == Reply(b":", b"1")
        reader.call("SET", "k", 1)
        assert reader.heard() == ["broken"]
        assert "broken_redirect" in str(reader.call("CLIENT", "TRACKINGINFO"))


def test_a_broadcast_names_a_key_once_for_each_command(port):
    with Cache(port, "ON", "BCAST") as client:
        client.call("HSET", "h", *range(2000))
        client.call("HDEL", "h", *range(2000))
        client.call("MSET", "a", 1, "b", 1, "a", 2)
        client.call("MOVE", "a", 1)
        client.call("FLUSHALL")
        assert client.heard() == ["h", "h", "a", "b", "a", EVERYTHING]


def test_expiry_and_eviction_invalidate_even_with_noloop():
    with processes.miftah("--maxmemory", "32mb", "--evict") as port, Cache(port, "ON", "NOLOOP") as client:
        for words in ["MULTI"], ["SET", "brief", 1, "PX", 1], ["GET", "brief"], ["EXEC"]:
            client.call(*words)
        processes.wait_until(lambda: client.heard() == ["brief"])
        names = [f"k{i}" for i in range(200)]
        for name in names:
            assert client.call("SET", name, b"x" * 200_000) == OK
            client.call("STRLEN", name)
        gone = {name for name in names if client.call("EXISTS", name).body == b"0"}
        assert gone and set(client.heard()) == gone


def test_a_key_that_leaves_the_full_table_is_invalidated():
    with processes.miftah("--maxmemory", "32mb") as port, Cache(port, "ON") as client:
        names = [f"k{i}" for i in range(8000)]
        client.call("MGET", *names[:6000])
        client.call("EVAL", "for _, key in ipairs(ARGV) do redis.call('get', key) end", 0, *names[6000:])
        dropped = client.heard()
        assert 4000 < client.info("tracking_total_keys") == len(names) - len(dropped) < 6000
        client.call("MSET", *(word for name in names for word in (name, 1)))
        assert sorted(dropped + client.heard()) == sorted(names)
        assert client.info("tracking_total_keys") == 0


def test_what_is_undone_leaves_tracking_as_it_was():
    script = """redis.call('set', 'old', 2) redis.call('get', 'new') redis.call('flushall')
                redis.call('get', 'kept') while true do end"""
    with processes.miftah("--script-timeout", "0.02") as port, Cache(port, "ON") as client:
        client.call("MGET", "old", "kept")
        assert client.call("EVAL", script, 0).kind == b"-"
        for words in ["MULTI"], ["CLIENT", "TRACKING", "OFF"], ["EVAL", script, 0]:
            client.call(*words)
        assert client.call("EXEC").kind == b"-"
        assert client.heard() == [] and client.info("tracking_total_keys") == 2
        client.call("MSET", "old", 3, "new", 3, "kept", 3)
        assert client.heard() == ["old", "kept"]


def test_a_client_that_leaves_or_stops_tracking_leaves_nothing_behind(port):
    with Cache(port, "ON") as staying:
        with Cache(port, "ON") as leaving:
            leaving.call("MGET", "a", "b")
            staying.call("MGET", "b", "c")
            assert (staying.info("tracking_clients"), staying.info("tracking_total_keys")) == (2, 3)
        processes.wait_until(lambda: staying.info("tracking_clients") == 1)
        assert staying.info("tracking_total_keys") == 2
        staying.call("CLIENT", "TRACKING", "OFF")
        assert (staying.info("tracking_clients"), staying.info("tracking_total_keys")) == (0, 0)


@pytest.mark.parametrize("write", [["SET"], ["EVAL", "return redis.call('set', KEYS[1], ARGV[1])", 1]])
def test_a_client_that_stops_reading_is_dropped_alone(write):
    name = "k" * 60_000
    with processes.miftah("--maxmemory", "32mb") as port, Cache(port, "ON", "BCAST"):
        with Cache(port, "ON", "BCAST") as writer:
            for _ in range(1000):
                assert writer.call(*write, name, 1) == OK
            assert writer.heard() == [name] * 1000
            assert (writer.info("evicted_clients"), writer.info("tracking_clients")) == (1, 1)
