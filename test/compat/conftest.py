"""Options and fixtures that the tests share."""

import pytest

import processes


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=1, help="seed of the random episodes")
    parser.addoption("--episodes", type=int, default=400, help="random episodes per differential test")


@pytest.fixture
def port():
    """An empty server with its default settings."""
    with processes.miftah() as listening:
        yield listening


@pytest.fixture
def valkey():
    """The reference for replies, with our limit on a value's size."""
    with processes.peer(processes.VALKEY_BIN, "--proto-max-bulk-len", "64mb") as listening:
        yield listening
