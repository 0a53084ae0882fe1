"""A primary, two replicas and three stock Sentinels."""

import contextlib
import subprocess

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from processes import HOST, PATIENCE, SERVER, VALKEY_BIN, is_listening, wait_until

NAME = "main"
PORTS = 6  # that a group takes
SENTINELS = {"valkey": VALKEY_BIN / "valkey-sentinel", "debian": "/usr/bin/redis-sentinel"}

CONFIGURATION = """
bind {host}
port {port}
sentinel monitor {name} {host} {primary} 2
sentinel down-after-milliseconds {name} {down_after}
sentinel failover-timeout {name} 3000
"""
# In milliseconds. By default it takes Sentinel some 20 s to turn an old primary into a replica, and one that
# a busy machine holds up for 2 s does nothing for 30. It connects to a new primary only after a ping period,
# so with a down-after time that short it would take the new one for dead too.
TIMERS = "ping-period 200 info-period 300 publish-period 300 ask-period 200 tilt-trigger 60000"


class Member:
    """A server that can be started again with the same flags and directory."""

    def __init__(self, directory, port, *command):
        self.port, self.log = port, directory / "log"
        self.client = redis.Redis(HOST, port, decode_responses=True, socket_timeout=PATIENCE,
                                  retry=Retry(NoBackoff(), 1))
        self._command = [str(word) for word in command]
        directory.mkdir(exist_ok=True)
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self._command, cwd=self.log.parent, stdout=log, stderr=log)
        wait_until(lambda: self.process.poll() is not None or is_listening(self.port))
        assert self.process.poll() is None, self.log.read_text()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0

    def kill(self):
        self.process.kill()
        self.process.wait()

    def counted_replicas(self):
        """The ports of those that its replies wait for."""
        info = self.client.info("replication")
        replicas = (info[f"slave{index}"] for index in range(info["connected_slaves"]))
        return {replica["port"] for replica in replicas if replica["counts"]}


class Group:
    def __init__(self):
        self.servers, self.sentinels = [], []

    def primary(self):
        """The server that all Sentinels name, or None while they differ."""
        named = {sentinel.client.execute_command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", NAME)[1]
                 for sentinel in self.sentinels}
        return next((server for server in self.servers if named == {str(server.port)}), None)

    def others(self, server):
        return [other for other in self.servers if other is not server]

    def _is_ready(self, sentinel, primary):
        state = sentinel.client.sentinel_master(NAME)
        fit = {replica["port"]: replica["slave-priority"] for replica in sentinel.client.sentinel_slaves(NAME)
               if replica["flags"] == "slave" and replica["master-link-status"] == "ok"
               and replica["master-port"] == primary.port}
        return (state["flags"] == "master" and state["num-other-sentinels"] == 2 and
                fit == {replica.port: replica.client.info("replication").get("slave_priority")
                        for replica in self.others(primary)})

    def settle(self):
        """Waits until both replicas count and every Sentinel could promote either. Returns the primary."""
        def is_settled():
            nonlocal primary
            primary = self.primary()
            return (primary and len(primary.counted_replicas()) == 2 and
                    all(self._is_ready(sentinel, primary) for sentinel in self.sentinels))

        primary = None
        wait_until(is_settled)
        return primary

    def await_successor(self, old):
        wait_until(lambda: self.primary() not in (None, old))
        return self.primary()


@contextlib.contextmanager
def watched_group(directory, first_port, sentinel, *flags, down_after=1000):
    """If the block fails, it prints every log."""
    group = Group()
    try:
        for port in range(first_port, first_port + 3):
            role = ["--replicaof", f"{HOST}:{first_port}"] if group.servers else []
            group.servers.append(Member(directory / str(port), port, SERVER, "--port", port, *role, *flags))
        for port in range(first_port + 3, first_port + PORTS):
            file = directory / f"sentinel-{port}.conf"
            file.write_text(CONFIGURATION.format(host=HOST, port=port, name=NAME, primary=first_port,
                                                 down_after=down_after))
            group.sentinels.append(Member(directory / str(port), port, SENTINELS[sentinel], file))
            group.sentinels[-1].client.execute_command("SENTINEL", "DEBUG", *TIMERS.split())
        group.settle()
        yield group
    except BaseException:
        for member in group.servers + group.sentinels:
            print(f"--- {member.port}, status {member.process.poll()}\n{member.log.read_text()[-4000:]}")
        raise
    finally:
        for member in group.servers + group.sentinels:
            member.kill()
