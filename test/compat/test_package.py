"""What `make install` and the Debian package hold works away from the checkout."""

import re

import pytest
import redis

from processes import HOST, REDIS_BIN, ROOT, SERVER, free_ports, peer, run, serving


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    run(ROOT / "scripts/package/install.sh", SERVER, root, "/usr")
    return root / "usr"


def test_every_tool_that_the_docs_name_is_installed_with_a_manual(prefix):
    docs = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    tools = {"miftah", *re.findall(r"`(miftah-[a-z]+)[` ]", docs)} - {"miftah-data"}
    assert {path.name for path in (prefix / "bin").iterdir()} == tools
    assert {path.stem for path in (prefix / "share/man/man1").iterdir()} == tools


@pytest.mark.parametrize("tool", ["miftah-backup", "miftah-import", "miftah-remap", "miftah-shards"])
def test_help_shows_the_installed_name(prefix, tool):
    assert run(prefix / "bin" / tool, "--help").stdout.startswith(f"usage: {tool} ")


def test_the_installed_importer_copies(prefix, port):
    with peer(REDIS_BIN) as source:
        redis.Redis(HOST, source).set("a", 1)
        run(prefix / "bin/miftah-import", f"{HOST}:{source}", f"{HOST}:{port}")
    assert redis.Redis(HOST, port).get("a") == b"1"


def test_the_installed_shards_find_their_server_and_template(prefix):
    port = free_ports(4)
    with serving(port, prefix / "bin/miftah-shards", 2, "--maxmemory", "32mb", PORT=str(port), SERVER=""):
        assert redis.Redis(HOST, port, driver_info=redis.DriverInfo(name="", lib_version="")).incr("a") == 1
