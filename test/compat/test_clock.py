"""A step of the wall clock moves no deadline. libfaketime steps the server's clock alone."""

import contextlib
import glob
import os
import subprocess
import time

import pytest
import redis

from processes import HOST, SERVER, free_ports, wait_until

HOUR = 3600


class Stepped:
    def __init__(self, directory):
        self._directory = directory
        self.step_to(0)

    def step_to(self, seconds):
        (self._directory / "next").write_text(f"{seconds:+}\n")
        (self._directory / "next").rename(self._directory / "time")

    @contextlib.contextmanager
    def server(self):
        """Ends in a kill."""
        port = free_ports()
        fake = {"LD_PRELOAD": glob.glob("/usr/lib/*/faketime/libfaketime.so.1")[0], "FAKETIME_NO_CACHE": "1",
                "FAKETIME_TIMESTAMP_FILE": str(self._directory / "time"), "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
        command = [SERVER, "--port", str(port), "--dir", self._directory / "data"]
        with subprocess.Popen(command, env=os.environ | fake, stderr=subprocess.PIPE) as process:
            try:
                assert any(b"listening" in line for line in process.stderr)
                yield redis.Redis(HOST, port)
            finally:
                process.kill()


@pytest.mark.parametrize("step", [HOUR, -HOUR], ids=["forwards", "backwards"])
def test_a_step_moves_no_deadline_even_after_a_restart(tmp_path, step):
    clock = Stepped(tmp_path)
    with clock.server() as client:
        client.set("lock", 1, ex=600)
        client.set("brief", 1, px=200)
        clock.step_to(step)
        now = client.time()[0]
        assert now == pytest.approx(time.time() + step, abs=60)
        assert 540 < client.ttl("lock") <= 600
        assert client.expiretime("lock") == pytest.approx(now + 600, abs=60)
        client.set("dated", 1, exat=now + 2000)
        assert client.expiretime("dated") == now + 2000
        assert client.ttl("dated") == pytest.approx(2000, abs=60)
        assert int(client.xadd("s", {"f": 1}).split(b"-")[0]) / 1000 == pytest.approx(now, abs=60)
        wait_until(lambda: not client.exists("brief"))

    with clock.server() as client:
        assert 540 < client.ttl("lock") <= 600
        client.bgrewriteaof()
        wait_until(lambda: client.info()["journal_compactions"] and not client.info()["journal_compacting"])

    clock.step_to(step + 1000)  # time that passes while it is down
    with clock.server() as client:
        assert not client.exists("lock")
        assert client.ttl("dated") == pytest.approx(1000, abs=60)
