"""Runs BullMQ, socket.io's adapter and node-redis's client-side cache, from the programs in node/."""

import contextlib
import select
from subprocess import PIPE

import pytest

from processes import PATIENCE, ROOT, SERVER, free_ports, is_listening, run, running, wait_until

PROGRAMS = ROOT / "test/compat/node"
KILLS = 5


def test_bullmq_does_plain_delayed_and_retried_jobs(port):
    run("node", PROGRAMS / "bullmq_jobs.js", PORT=port)


@pytest.mark.parametrize("library", ["node-redis", "ioredis"])
def test_socket_io_joins_two_servers(port, library):
    run("node", PROGRAMS / "socket_io.js", LIBRARY=library, PORT=port)


def test_node_redis_caches_reads_until_they_change(port):
    run("node", PROGRAMS / "client_cache.js", LIBRARY="node-redis", PORT=port)


def test_every_acknowledged_bullmq_job_is_done_despite_kills(tmp_path):
    port = free_ports()
    with contextlib.ExitStack() as stack:
        def start_server():
            process = stack.enter_context(running(SERVER, "--port", port, cwd=tmp_path))
            wait_until(lambda: is_listening(port))
            return process

        server = start_server()
        queue = stack.enter_context(running("node", PROGRAMS / "bullmq_kills.js", stdin=PIPE, stdout=PIPE,
                                            environment={"PORT": str(port), "KILLS": str(KILLS)}, bufsize=0))
        for _ in range(KILLS):
            assert select.select([queue.stdout], [], [], PATIENCE)[0], "the queue stopped working"
            assert queue.stdout.readline() == b"kill\n"
            server.kill()
            server.wait()
            server = start_server()
            queue.stdin.write(b"restarted\n")
        queue.stdin.close()
        assert queue.wait(PATIENCE) == 0
