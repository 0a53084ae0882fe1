"""Failover by stock Sentinels, under load from redis-py and ioredis. With -rP, pytest shows the figures."""

import contextlib
import subprocess
import sys

import pytest

from processes import PATIENCE, ROOT, free_ports, run, running
from sentinels import PORTS, SENTINELS

RUNS = [("kills", "valkey"), ("kills", "debian"), ("upgrade", "valkey"), ("upgrade", "debian"),
        ("cut-off-always", "debian"), ("cut-off-auto", "valkey")]
# The namespaces, and the rules in them, end with the program.
OWN_NETWORK = ["unshare", "--map-root-user", "--net"]


@pytest.fixture(scope="module")
def finish(tmp_path_factory):
    """The scenarios mostly wait for timers, so all start at once. Gives a function that awaits one."""
    probe = run(*OWN_NETWORK, "/usr/sbin/nft", "add", "table", "ip", "probe", check=False)
    first_port = free_ports(PORTS * len(RUNS))
    started = {}

    def finish_one(scenario, sentinel):
        if (scenario, sentinel) not in started:
            pytest.skip(f"a network namespace with nftables is not permitted here: {probe.stdout.strip()}")
        process, output = started[scenario, sentinel]
        try:
            assert process.wait(3 * PATIENCE) == 0
        finally:
            print(output.read_text())

    with contextlib.ExitStack() as stack:
        for index, (scenario, sentinel) in enumerate(RUNS):
            wrapper = OWN_NETWORK if scenario.startswith("cut-off") else []
            if wrapper and probe.returncode != 0:
                continue
            directory = tmp_path_factory.mktemp(scenario)
            output = directory / "output"
            program = running(*wrapper, sys.executable, ROOT / "test/compat/failover_scenarios.py", scenario,
                              directory, first_port + index * PORTS, sentinel,
                              stdout=stack.enter_context(output.open("w")), stderr=subprocess.STDOUT)
            started[scenario, sentinel] = stack.enter_context(program), output
        yield finish_one


@pytest.mark.parametrize("sentinel", SENTINELS)
def test_what_was_acknowledged_outlives_one_primary_after_another(finish, sentinel):
    finish("kills", sentinel)


@pytest.mark.parametrize("sentinel", SENTINELS)
def test_an_upgrade_by_planned_failover_loses_nothing(finish, sentinel):
    finish("upgrade", sentinel)


def test_a_primary_that_is_cut_off_loses_nothing_under_always(finish):
    finish("cut-off-always", "debian")


def test_under_auto_it_loses_only_what_it_acknowledged_alone(finish):
    finish("cut-off-auto", "valkey")
