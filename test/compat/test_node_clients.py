"""Runs node/clients.js: node-redis, ioredis and rate-limiter-flexible with their default settings."""

import pytest

from processes import ROOT, run


@pytest.mark.parametrize("library", ["node-redis", "ioredis"])
def test_node_clients_cache_count_and_limit(port, library):
    run("node", ROOT / "test/compat/node/clients.js", LIBRARY=library, PORT=port)
